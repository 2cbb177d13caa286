"""The Apple M1 target."""

from __future__ import annotations

from typing import final

from tepui.cost.work import Workload
from tepui.ir.interface import Interface
from tepui.ir.nodes import Shader
from tepui.ir.state import in_words
from tepui.opt.profile import Profile
from tepui.targets.apple.abi import OCCUPANCY, Launch
from tepui.targets.apple.generate import generate
from tepui.targets.apple.listing import listing
from tepui.targets.apple.profile import make_profile
from tepui.targets.apple.statistics import statistics
from tepui.targets.base import Binary, Options, Row
from tepui.targets.description import Description
from tepui.targets.target import Target


def create(description: Description) -> Target:
    return AppleTarget(description)


@final
class AppleTarget(Target):
    def profile(self, interface: Interface, options: Options) -> Profile:
        return make_profile(options.state)

    def generate(self, shader: Shader, options: Options) -> Binary:
        return generate(self.name, shader, options)

    def statistics(self, binary: Binary) -> dict[str, object]:
        return statistics(binary.code, _launch(binary))

    def workloads(self, binary: Binary) -> list[Workload]:
        from tepui.targets.apple.work import workload

        return [workload(binary.code, _launch(binary))]

    def disassemble(self, code: bytes, options: Options) -> list[Row]:
        return listing(code)

    def assumptions(self, options: Options) -> str:
        convention = "Honeykrisp's conventions (Metal's compiler will differ)"
        return f"{convention}, {in_words(options.state)}, mediump as 32 bits"

    def arguments(self, binary: Binary) -> dict[str, object]:
        launch = _launch(binary)
        return {
            "uniforms": launch.uniforms,
            "constants": {"first": launch.first_constant, "bytes": launch.constants.hex()},
            "descriptors": [
                {"set": each.set, "binding": each.binding, "offset": each.offset, "stride": each.stride}
                for each in launch.descriptors
            ],
            "programs": {
                "main": launch.prolog_bytes,
                "epilog": launch.main_end if launch.epilog_bytes else None,
                "preamble": launch.preamble_start or None,
            },
            "attributes": launch.attributes,
            "outputs": [
                {"location": each.location, "word": each.word, "count": each.count} for each in launch.outputs
            ],
            "coefficients": [[each.location, each.component, each.mode] for each in launch.coefficients],
            "tile": [
                {"location": each.location, "offset": each.offset, "format": each.format}
                for each in launch.colours
            ],
            "workgroup_size": launch.workgroup_size,
            "scratch_bytes": launch.scratch_bytes,
            "shared_bytes": launch.shared_bytes,
            "registers": launch.registers,
            "per_sample": launch.per_sample,
        }

    def occupancy_steps(self, options: Options) -> list[tuple[int, float]]:
        return [(registers, threads / OCCUPANCY[0][1]) for registers, threads in OCCUPANCY]


def _launch(binary: Binary) -> Launch:
    assert isinstance(binary.abi, Launch)
    return binary.abi
