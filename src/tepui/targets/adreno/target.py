"""The Adreno 660 (a6xx) and Adreno 740 (a7xx) targets."""

from __future__ import annotations

from typing import Any, final

from tepui.cost.work import Workload
from tepui.ir.interface import FRAGMENT, Interface
from tepui.ir.nodes import Shader
from tepui.ir.state import in_words
from tepui.opt.profile import Profile
from tepui.targets.adreno.abi import Launch
from tepui.targets.adreno.architecture import ARCHITECTURES, MOST_WAVES
from tepui.targets.adreno.chips import MEDIUMP, PREAMBLE
from tepui.targets.adreno.generate import generate
from tepui.targets.adreno.listing import listing
from tepui.targets.adreno.profile import make_profile
from tepui.targets.adreno.registers import Occupancy, vec4s_of
from tepui.targets.adreno.statistics import statistics
from tepui.targets.base import Binary, Options, Row
from tepui.targets.description import Description
from tepui.targets.target import Target


def create(description: Description) -> Target:
    return AdrenoTarget(description)


@final
class AdrenoTarget(Target):
    def __init__(self, description: Description) -> None:
        super().__init__(description)
        self.arch = ARCHITECTURES[self.name]

    def profile(self, interface: Interface, options: Options) -> Profile:
        return make_profile(self.arch.generation, self.wave_size(options), options.on(MEDIUMP), options.state)

    def generate(self, shader: Shader, options: Options) -> Binary:
        return generate(self.name, self.arch, self.wave_size(options), shader, options)

    def statistics(self, binary: Binary) -> dict[str, object]:
        counted = {name: binary.counts[name] for name in ("loops", "spills")}
        return {**statistics(binary.code, _launch(binary)), **counted}

    def workloads(self, binary: Binary) -> list[Workload]:
        from tepui.targets.adreno.work import workload

        return [workload(binary.code, _launch(binary))]

    def disassemble(self, code: bytes, options: Options) -> list[Row]:
        return listing(code, self.arch.generation)

    def occupancy_steps_of(self, binary: Binary) -> list[tuple[int, float]]:
        occupancy = Occupancy(self.arch, Interface(FRAGMENT), _launch(binary).wave, False)
        return [
            (vec4s_of(level.step.units), level.lanes / occupancy.given / MOST_WAVES)
            for level in occupancy.levels()
        ]

    def arguments(self, binary: Binary) -> dict[str, object]:
        return dict(_plain(_launch(binary)))

    def assumptions(self, options: Options) -> str:
        precision = "mediump arithmetic in 16 bits" if options.on(MEDIUMP) else "mediump as 32 bits"
        uniform = "uniform work once a draw" if options.on(PREAMBLE) else "uniform work in every invocation"
        return f"Turnip's calling convention, {in_words(options.state)}, {precision}, {uniform}"


def _launch(binary: Binary) -> Launch:
    assert isinstance(binary.abi, Launch)
    return binary.abi


def _plain(value: Any) -> Any:
    """A launch, or a part of one, as JSON can hold it."""
    if isinstance(value, int | str):
        return value
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    names = [name for name in dir(value) if name[0] != "_" and name != "state"]
    return {name: _plain(getattr(value, name)) for name in names if not callable(getattr(value, name))}
