"""gfx1030, gfx1100 and gfx1201 as targets."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import Any, final

from tepui.cost.work import Workload
from tepui.ir.interface import Interface
from tepui.ir.nodes import Shader
from tepui.ir.state import in_words
from tepui.ir.tuning import ALL_HALVES
from tepui.opt.profile import Profile
from tepui.targets.amd.abi import Launch
from tepui.targets.amd.generate import generate
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.occupancy import occupancy_steps
from tepui.targets.amd.profile import make_profile
from tepui.targets.amd.statistics import statistics
from tepui.targets.base import Binary, Options, Row
from tepui.targets.description import Description
from tepui.targets.target import Target


def create(description: Description) -> Target:
    return AmdTarget(description)


@cache
def _chip_named(name: str, wave: int) -> Chip:
    return Chip(name, wave)


def _launch(binary: Binary) -> Launch:
    assert isinstance(binary.abi, Launch)
    return binary.abi


@lru_cache(maxsize=1)
def _measured(binary: Binary) -> list[tuple[list[Inst], dict[str, Any]]]:
    """Each program's instructions and statistics. Decoding is dear, and a record and its cost need both."""
    from tepui.targets.amd.isa.decode import decode

    launch = _launch(binary)
    code = decode(binary.code, launch.chip)
    programs = [(code, statistics(code, launch, binary.counts))]
    if launch.copy is not None:
        code = decode(binary.code[launch.copy_start :], launch.chip)
        programs.append((code, statistics(code, launch.copy, launch.copy_counts)))
        for inst in code:
            inst.address += launch.copy_start
    return programs


@final
class AmdTarget(Target):
    def _chip(self, options: Options, stage: str = "") -> Chip:
        return _chip_named(
            self.name, self.description.fixed_waves(options.state).get(stage) or self.wave_size(options)
        )

    def profile(self, interface: Interface, options: Options) -> Profile:
        chip = self._chip(options, interface.stage)
        return make_profile(chip, options.state)

    def generate(self, shader: Shader, options: Options) -> Binary:
        chip = self._chip(options, shader.interface.stage)
        options = options if chip.wave == self.wave_size(options) else options.at_wave(chip.wave)
        if options.observe_machine is None:
            binary = generate(shader, chip, options)
            return self._cheaper_sharing(binary, chip) if _launch(binary).wastes_halves else binary
        if any([instr.bits == 16 for block in shader.layout() for instr in block.instrs]):
            unobserved = options.at_wave(options.wave)
            unobserved.observe_machine = None
            self.generate(shader, unobserved)  # it settles the tuning, so that only the winner is seen
        return generate(shader, chip, options)

    def _cheaper_sharing(self, binary: Binary, chip: Chip) -> Binary:
        """Tries it with two 16-bit values to a VGPR, and leaves the shader with the better tuning."""
        from tepui.cost.given import Given

        shader, usual = binary.shader, binary.shader.tuning
        before = self.cost(binary, Given())
        shader.tuning = usual._replace(halves=ALL_HALVES)
        shared = generate(shader, chip, binary.options)
        after = self.cost(shared, Given())
        if before is not None and after is not None and after.cost <= before.cost:
            return shared
        shader.tuning = usual
        return binary

    def statistics(self, binary: Binary) -> dict[str, object]:
        (_, record), *copies = _measured(binary)
        return record | ({"copy_shader": dict(copies[0][1])} if copies else {})

    def workloads(self, binary: Binary) -> list[Workload]:
        from tepui.targets.amd.work import workload

        chip = _launch(binary).chip
        return [workload(code, chip, record["waves_per_simd"]) for code, record in _measured(binary)]

    def disassemble(self, code: bytes, options: Options) -> list[Row]:
        from tepui.targets.amd.listing import disassemble

        return disassemble(code, self._chip(options))

    def rows_of(self, binary: Binary) -> list[Row]:
        from tepui.targets.amd.listing import disassemble

        launch = _launch(binary)
        rows = disassemble(binary.code, launch.chip)
        if launch.copy is not None:
            rows.append(Row(launch.copy_start, "copy_shader:"))
            for row in disassemble(binary.code[launch.copy_start :], launch.chip):
                row.address += launch.copy_start
                rows.append(row)
        return rows

    def assumptions(self, options: Options) -> str:
        others = (
            "no blending, other colour targets RGBA32"
            if options.state.color_formats
            else "RGBA32 colour targets"
        )
        return (
            f"wave{self.wave_size(options)}, {in_words(options.state)}, {others}, RADV's calling convention"
        )

    def elf(self, binary: Binary) -> bytes:
        from tepui.targets.amd.elf import code_object

        return code_object(
            binary.code, binary.counts["code_bytes"], _launch(binary).chip, binary.interface.entry
        )

    def arguments(self, binary: Binary) -> dict[str, object]:
        launch = _launch(binary)
        return {
            "sgprs": launch.sgprs,
            "vgprs": launch.vgprs,
            **({"system_values": launch.system_values} if launch.system_values else {}),
            "bindings": [
                {"set": d.set, "binding": d.binding, "type": d.kind, "count": d.count, "offset": d.offset}
                for d in launch.descriptors
            ],
            "float_mode": launch.float_mode,
            "workgroup_size": launch.workgroup_size,
            "wgp_mode": launch.wgp_mode,
            "params": (launch.copy or launch).params,
            "attributes": launch.attributes,
            "colors": launch.colours,
            **({"copy_shader": launch.copy_start} if launch.copy else {}),
            **({"packed_colors": launch.packings} if launch.packings else {}),
        }

    def occupancy_steps(self, options: Options) -> list[tuple[int, float]]:
        return occupancy_steps(self._chip(options))
