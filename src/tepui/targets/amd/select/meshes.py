"""The ops with which task and mesh shaders reach their rings and export."""

from __future__ import annotations

from tepui.backend import mir
from tepui.backend.mir import SCALAR, UNDEF, Group, Value
from tepui.ir.interface import Interface
from tepui.ir.nodes import Instr
from tepui.ir.ops import core, memory
from tepui.targets.amd import machine
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.machine import inst_of
from tepui.targets.amd.rings import RING_BYTES
from tepui.targets.amd.select.addressing import in_sgpr
from tepui.targets.amd.select.arguments import ring_table, scalar_load
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.select.exports import export_all
from tepui.targets.amd.select.extras import rate_to_export
from tepui.targets.amd.select.hardware import ring_descriptor
from tepui.targets.amd.select.memory import BUFFERS


def wake_lanes(s: Selector) -> None:
    """The hardware starts a mesh shader's waves with too few lanes active."""
    s.e.pinned(Inst(opcode(f"s_mov_b{s.chip.wave}")), [s.masks.exec], [s.masks.all_lanes])


def in_hardware_order(interface: Interface, locations: set[int]) -> list[int]:
    """A fragment shader's attributes: those of the primitive come last."""
    late = {each.location for each in interface.inputs if each.per_primitive}
    return sorted(locations - late) + sorted(locations & late)


def select_ring_size(s: Selector, instr: Instr) -> None:
    size = s.e.new(SCALAR)
    scalar_load(s, [size], ring_table(s), UNDEF, RING_BYTES * instr.imm + 8)
    s.v.define(instr, size)


def select_opening(s: Selector, instr: Instr) -> None:
    """The offset takes the place of an argument, and the descriptor is loaded once for all that follows."""
    ring = s.launch.rings[instr.imm]
    s.arguments[ring.offset] = in_sgpr(s, s.v.scalar(instr.args[0]))
    ring_descriptor(s, ring)


def select_parameter(s: Selector, instr: Instr) -> None:
    ring, index, offset = s.launch.rings[instr.get(memory.BINDING)], instr.args[0], instr.args[1]
    data = s.e.vgprs([s.v.value(value) for value in instr.args[2:]])
    inst = Inst(opcode(f"buffer_store_b{32 * len(data)}"), imm=instr.get(memory.BASE))
    inst.flags = i.IDXEN | (i.SCOPE_DEVICE if s.chip.has_scopes else 0)
    if offset.is_floating():
        address = [s.e.vgpr(s.v.value(index))]
        inst.imm += offset.imm & 0x1F0
    else:
        address = [s.v.value(index), s.v.value(offset)]
        inst.flags |= i.OFFEN
    made = s.e.emit(inst, [], [*address, *data, ring_descriptor(s, ring), s.argument(ring.offset)])
    for start, count in ((0, len(address)), (len(address), len(data))):
        if count > 1:
            made.add_group(Group(False, start, count))
    made.flags, made.writes = mir.KEEP, machine.EXPORT_STATE | BUFFERS


def select_rate(s: Selector, instr: Instr) -> None:
    s.v.define(instr, rate_to_export(s, s.v.value(instr.args[0])))


def select_row(s: Selector, instr: Instr) -> None:
    words: list[Value] = [UNDEF if word.op is core.UNDEF else s.v.value(word) for word in instr.args[1:]]
    words += [UNDEF] * (-len(words) % 4)
    vectors = [words[first : first + 4] for first in range(0, len(words), 4)]
    if s.chip.exports_rows:
        s.e.set_m0(s.v.scalar(instr.args[0]))
        s.message_payload = None
    made = export_all(s, [instr.imm + number for number in range(len(vectors))], vectors)
    for export in made:
        export.reads |= BUFFERS | machine.M0_STATE  # it stays after the wait for stores
        inst_of(export).flags |= i.ROW if s.chip.exports_rows else 0
    if instr.imm < f.EXP_PARAM0:
        inst_of(made[-1]).flags |= i.DONE
