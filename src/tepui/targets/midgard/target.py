"""The Mali-T860 (Midgard) target."""

from __future__ import annotations

from typing import final

from tepui.cost.work import Workload
from tepui.ir.interface import Interface
from tepui.ir.nodes import Shader
from tepui.ir.state import in_words
from tepui.opt.profile import Profile
from tepui.targets.base import Binary, Options, Row
from tepui.targets.description import Description
from tepui.targets.midgard import abi
from tepui.targets.midgard.chips import MEDIUMP, MOST_THREADS, PUSH_UNIFORMS
from tepui.targets.midgard.generate import generate
from tepui.targets.midgard.isa.decode import decode
from tepui.targets.midgard.listing import listing
from tepui.targets.midgard.profile import make_profile
from tepui.targets.midgard.registers import STEPS
from tepui.targets.midgard.work import unit_cycles, workload
from tepui.targets.target import Target


def create(description: Description) -> Target:
    return MidgardTarget(description)


@final
class MidgardTarget(Target):
    def profile(self, interface: Interface, options: Options) -> Profile:
        return make_profile(options.on(MEDIUMP), options.state)

    def generate(self, shader: Shader, options: Options) -> Binary:
        return generate(self.name, shader, options)

    def statistics(self, binary: Binary) -> dict[str, object]:
        launch, bundles = _launch(binary), decode(binary.code)
        cycles, threads = unit_cycles(bundles), abi.threads(launch.registers)
        return {
            "api": "gl",
            "instructions": sum(bundle.count() for bundle in bundles),
            "bundles": len(bundles),
            "cycles": max(cycles.values()),
            "unit_cycles": cycles,
            "limiting_unit": max(cycles, key=lambda unit: cycles[unit]),
            "registers": launch.registers,
            "threads": threads,
            "occupancy": threads / MOST_THREADS,
            "uniform_registers": len(launch.uniforms) // 4,
            "arithmetic_bundles": sum(bool(bundle.alu) for bundle in bundles),
            "arithmetic_instructions": sum(len(bundle.alu) for bundle in bundles),
            "code_bytes": len(binary.code),
            "padded_bytes": len(binary.code),
            **binary.counts,
        }

    def workloads(self, binary: Binary) -> list[Workload]:
        return [workload(decode(binary.code), _launch(binary).registers)]

    def disassemble(self, code: bytes, options: Options) -> list[Row]:
        return listing(code)

    def assumptions(self, options: Options) -> str:
        precision = "mediump arithmetic in 16 bits" if options.on(MEDIUMP) else "mediump as 32 bits"
        uniforms = (
            "uniforms in registers" if options.on(PUSH_UNIFORMS) else "uniform buffers read from memory"
        )
        return f"Panfrost's calling convention, {in_words(options.state)}, {precision}, {uniforms}"

    def arguments(self, binary: Binary) -> dict[str, object]:
        names = """uniforms ubos tables textures samplers images attributes varyings noperspective tiles
            workgroup_size scratch_bytes shared_bytes registers flags"""
        return {name: getattr(_launch(binary), name) for name in names.split()}

    def occupancy_steps(self, options: Options) -> list[tuple[int, float]]:
        return [(step, abi.threads(step) / MOST_THREADS) for step in STEPS]


def _launch(binary: Binary) -> abi.Launch:
    assert isinstance(binary.abi, abi.Launch)
    return binary.abi
