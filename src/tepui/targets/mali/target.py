"""The Mali-G52 (Bifrost) and Mali-G610 (Valhall) targets."""

from __future__ import annotations

from typing import Any, Final, final

from tepui.cost.work import Workload
from tepui.ir.interface import COMPUTE, Interface
from tepui.ir.nodes import Shader
from tepui.ir.state import in_words
from tepui.opt.profile import Profile
from tepui.targets.base import Binary, Options, Row
from tepui.targets.description import Description
from tepui.targets.mali.abi import FLAGS, Launch
from tepui.targets.mali.architecture import BIFROST, VALHALL
from tepui.targets.mali.bifrost import statistics as bifrost_statistics
from tepui.targets.mali.chips import MEDIUMP, PUSH_UNIFORMS
from tepui.targets.mali.generate import PARTS, generate
from tepui.targets.mali.listing import listing
from tepui.targets.mali.profile import make_profile
from tepui.targets.mali.registers import FEW, MANY
from tepui.targets.mali.valhall import statistics as valhall_statistics
from tepui.targets.target import Target

_ARCHITECTURES: Final = {"mali-g52": BIFROST, "mali-g610": VALHALL}
_API: Final[dict[str, object]] = {"api": "vulkan"}
# How the figures of a vertex shader's two programs combine, where they do not add up.
_LEAST: Final = ("threads", "occupancy")
_MOST: Final = ("registers", "registers_used")


def create(description: Description) -> Target:
    return MaliTarget(description)


@final
class MaliTarget(Target):
    def __init__(self, description: Description) -> None:
        super().__init__(description)
        (self.lanes,) = description.waves
        self.arch = _ARCHITECTURES[self.name]

    def profile(self, interface: Interface, options: Options) -> Profile:
        return make_profile(self.arch, self.lanes, options.on(MEDIUMP), options.state)

    def generate(self, shader: Shader, options: Options) -> Binary:
        return generate(self.name, self.arch, self.lanes, shader, options)

    def statistics(self, binary: Binary) -> dict[str, object]:
        launch = _launch(binary)
        programs = launch.programs(binary.code)
        if len(programs) == 1:
            return {**_API, **self._record(binary, launch, programs[0], "")}
        parts = {
            part: self._record(binary, launch, programs[index], part) for index, part in enumerate(PARTS)
        }
        return {**_API, **_combined(parts[PARTS[0]], parts[PARTS[1]]), "parts": parts}

    def _record(self, binary: Binary, launch: Launch, code: bytes, part: str) -> dict[str, object]:
        counted = (
            valhall_statistics.statistics(code)
            if not self.arch.has_clauses
            else bifrost_statistics.statistics(code, launch.preloads)
        )
        return {**counted, **{name: binary.counts[f"{part}.{name}"] for name in ("loops", "spills", "fills")}}

    def workloads(self, binary: Binary) -> list[Workload]:
        return self.workloads_of(binary.code, _launch(binary))

    def workloads_of(self, whole: bytes, launch: Launch) -> list[Workload]:
        from tepui.targets.mali.work import bifrost_workload, valhall_workload

        threads = self.arch.core_registers // launch.registers
        programs = zip(launch.programs(whole), (0, launch.varying_program), strict=False)
        is_compute = launch.stage == COMPUTE
        if self.arch.has_clauses:
            return [
                bifrost_workload(code, at, self.lanes, threads, is_compute, launch.preloads)
                for code, at in programs
            ]
        return [valhall_workload(code, at, self.lanes, threads, is_compute) for code, at in programs]

    def disassemble(self, code: bytes, options: Options) -> list[Row]:
        return listing(code, self.arch)

    def assumptions(self, options: Options) -> str:
        precision = "mediump arithmetic in 16 bits" if options.on(MEDIUMP) else "mediump as 32 bits"
        uniforms = (
            "constant uniform reads from FAU"
            if options.on(PUSH_UNIFORMS)
            else "uniform buffers read from memory"
        )
        return f"PanVK's calling convention, {in_words(options.state)}, {precision}, {uniforms}"

    def arguments(self, binary: Binary) -> dict[str, object]:
        launch = _launch(binary)
        tables = {
            "ubos": launch.ubos,
            "images": launch.images,
            "textures": launch.textures,
            "samplers": launch.samplers,
        }
        return {
            "fau": launch.fau,
            "sets": launch.sets,
            **({} if self.arch.has_resource_tables else tables),
            "varyings": launch.varyings,
            "workgroup_size": launch.workgroup_size,
            "scratch_bytes": launch.scratch_bytes,
            "shared_bytes": launch.shared_bytes,
            "varying_program": launch.varying_program,
            **({"tiles": launch.tiles} if launch.tiles else {}),
            "whole": launch.whole,
            "noperspective": launch.noperspective,
            "registers": launch.registers,
            "preloaded": sorted(launch.preloaded),
            **({"fetch_sampler": launch.fetch_sampler} if self.arch.has_resource_tables else {}),
            **{flag: flag in launch.flags for flag in FLAGS},
        }

    def occupancy_steps(self, options: Options) -> list[tuple[int, float]]:
        return [(FEW, 1.0), (MANY, 0.5)]


def _launch(binary: Binary) -> Launch:
    assert isinstance(binary.abi, Launch)
    return binary.abi


def _combined(first: dict[str, Any], second: dict[str, Any]) -> dict[str, object]:
    units = {
        unit: round(cycles + second["unit_cycles"][unit], 6) for unit, cycles in first["unit_cycles"].items()
    }
    record: dict[str, object] = {}
    for key, value in first.items():
        if key == "unit_cycles" or key == "limiting_unit":
            record[key] = units if key == "unit_cycles" else max(units, key=lambda unit: units[unit])
        else:
            values = [value, second[key]]
            record[key] = (
                min(values) if key in _LEAST else max(values) if key in _MOST else round(sum(values), 6)
            )
    return record
