"""From optimised IR to Midgard machine code: select, vectorise, leave SSA, bundle, allocate and encode."""

from __future__ import annotations

from typing import Final

from tepui.analysis.types import ValueTypes, infer_types
from tepui.backend.code.statistics import count_loops
from tepui.backend.dead_code import remove_dead_code
from tepui.backend.mir import VECTOR
from tepui.backend.vector.leave_ssa import leave_ssa
from tepui.backend.vector.packs import Packs
from tepui.backend.vector.ports import fill_ports, gather_sources
from tepui.backend.vector.vectorise import vectorise
from tepui.errors import UnsupportedError
from tepui.ir.interface import FRAGMENT
from tepui.ir.nodes import Shader
from tepui.targets.base import Binary, Options, Origin
from tepui.targets.midgard import abi
from tepui.targets.midgard.emit import emit
from tepui.targets.midgard.isa.encode import encode, link
from tepui.targets.midgard.layout import ROW_BYTES, Layout
from tepui.targets.midgard.registers import STEPS, Fitter
from tepui.targets.midgard.rotate import rotate_loops
from tepui.targets.midgard.select.program import select
from tepui.targets.midgard.sums import find_sums
from tepui.targets.midgard.uniforms import Uniforms
from tepui.targets.midgard.words import SpillMemory
from tepui.targets.midgard.writeouts import compute_in_writeouts

# The limits of OpenGL ES 3.1, which are the driver's. Larger workgroups would leave a thread four registers.
MOST_INVOCATIONS: Final = 128
MOST_SHARED_BYTES: Final = 32768


def generate(target: str, shader: Shader, options: Options, types: ValueTypes | None = None) -> Binary:
    """Moves and selects are typed by `types`, which are inferred if they are not given."""
    most_registers = _most_registers(shader)
    layout = Layout(shader)
    emitter = select(shader, layout, types or infer_types(shader))
    program = emitter.program
    remove_dead_code(program)
    if options.observe_machine is not None:
        options.observe_machine("selected", program)

    packs = Packs(program)
    fill_ports(program, packs)
    vectorise(program, packs, find_sums(program, emitter.precise))
    gather_sources(program, packs)
    compute_in_writeouts(program)
    leave_ssa(program, packs)
    rotate_loops(program)
    uniforms, memory = Uniforms(program, packs, layout), SpillMemory(packs, layout.arrays.end_of_locals)
    fitter = Fitter(packs, uniforms, memory, options)
    launch = layout.launch
    launch.registers = fitter.fit(most_registers)
    launch.scratch_bytes = memory.start + ROW_BYTES * program.spill_slots[VECTOR]
    if options.observe_machine is not None:
        options.observe_machine("allocated", program)

    placed = emit(program, fitter.words, packs, uniforms)
    bundles = [each.bundle for each in placed]
    link(bundles, shader.interface.stage == FRAGMENT)
    binary = Binary(target, options, shader, encode(bundles))
    binary.abi = launch
    for each in placed:
        for slot, line in enumerate(each.lines):
            binary.addresses.append(each.bundle.address + slot)
            binary.lines.append(line)
            binary.blocks.append(each.block)
    binary.origins.append(Origin(shader, program))
    loops = count_loops(shader.layout())
    binary.counts = {"loops": loops, "spills": memory.stores, "fills": memory.loads}
    binary.counts["uniform_loads"] = uniforms.loads
    program.dismantle()
    return binary


def _most_registers(shader: Shader) -> int:
    """For each thread, such that a whole workgroup can start."""
    threads, shared_bytes = shader.interface.invocations(), shader.interface.shared_bytes
    if threads > MOST_INVOCATIONS:
        raise UnsupportedError(
            f"mali-t860 has at most {MOST_INVOCATIONS} invocations in a workgroup, and this has {threads:,}"
        )
    if shared_bytes > MOST_SHARED_BYTES:
        raise UnsupportedError(
            f"mali-t860 has {MOST_SHARED_BYTES:,} bytes of shared memory, and this needs {shared_bytes:,}"
        )
    return STEPS[-1] if threads <= abi.THREAD_STEP else STEPS[-2]
