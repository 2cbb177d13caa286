"""Acceleration structures and their nodes, and the calls and returns of `rays/convention.py`."""

from __future__ import annotations

from tepui.backend import mir
from tepui.backend.mir import LINEAR, SCALAR, UNDEF, VECTOR, Group, MachineInstr, Value, constant
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, core, memory
from tepui.ir.ops.op import SPACE_LOCAL
from tepui.targets.amd import machine
from tepui.targets.amd.abi import ADDRESS32_HI
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.rays import bvh, convention
from tepui.targets.amd.select import booleans
from tepui.targets.amd.select.arguments import pointer_base
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.select.control import ControlFlow
from tepui.targets.amd.select.descriptors import load_words
from tepui.targets.amd.select.emitter import tie
from tepui.targets.amd.select.integers import binary
from tepui.targets.amd.select.memory import BUFFERS
from tepui.targets.amd.select.parts import define_dwords
from tepui.targets.amd.timing import VMEM_LATENCY


def select_scene(s: Selector, instr: Instr) -> None:
    """Its descriptor starts with its address. That is plain data, so each lane may load its own."""
    is_uniform = s.v.uniform(instr.args[0])
    words = [s.e.new(SCALAR if is_uniform else VECTOR) for _ in range(2)]
    if is_uniform:
        load_words(s, instr, list(words), 0)
    else:
        layout = s.launch.descriptors[instr.get(memory.BINDING)]
        start = binary(s, alu.IADD, s.argument(f"set{layout.set}"), constant(layout.offset))
        offset = binary(
            s, alu.IADD, binary(s, alu.IMUL, s.v.value(instr.args[0]), constant(layout.stride)), start
        )
        made = s.e.emit(
            Inst(opcode("global_load_b64")), list(words), [s.e.vgpr(offset), UNDEF, pointer_base(s)]
        )
        made.add_group(Group(True, 0, 2))
        made.latency = VMEM_LATENCY
    define_dwords(s, instr, words)


def select_node_test(s: Selector, instr: Instr) -> None:
    wide = s.chip.bvh_width == 8
    inst = Inst(opcode("image_bvh8_intersect_ray" if wide else "image_bvh64_intersect_ray"))
    inst.mask, inst.flags = 15, 0 if s.chip.has_wide_accesses else i.UNORM
    addresses = [s.v.value(arg) for arg in instr.args]
    results = [s.e.new(VECTOR) for _ in range(instr.comps)]
    descriptor = _bvh_descriptor(s)
    made = s.e.emit(inst, list(results), [UNDEF, UNDEF, descriptor, UNDEF, *addresses])
    made.latency = VMEM_LATENCY
    made.add_group(Group(True, 0, inst.op.dst_bits // 32))
    start = 4
    for length in f.ray_runs(inst.op, s.chip):
        if wide and length == 3:  # the origin and the direction, which are the last six results
            tie(made, Group(True, start + 2, 3), Group(False, start, 3))
        else:
            made.add_group(Group(False, start, length))
        start += length
    made.flags |= mir.EARLY_CLOBBER if wide else 0
    define_dwords(s, instr, results)


def _bvh_descriptor(s: Selector) -> Value:
    descriptor = s.e.new(SCALAR, 4)
    words = [constant(word) for word in bvh.descriptor(s.chip.bvh_width)]
    made = MachineInstr(mir.MACHINE, [descriptor], words, s.e.line)
    tie(made, Group(True, 0, 1, 4, SCALAR), Group(False, 0, 4, 4, SCALAR))
    s.e.block.instrs.append(made)
    return descriptor


def _pass_in_vgprs(s: Selector, made: MachineInstr, args: list[Instr]) -> None:
    """From v0 on. An undefined one takes no move."""
    for register, arg in enumerate(args):
        if arg.op is not core.UNDEF:
            made.add_group(Group(False, len(made.operands), 1)).fixed = register
            made.operands.append(s.v.value(arg))


def select_call(s: Selector, instr: Instr) -> None:
    """Emission saves and restores what is live across it."""
    results = [s.e.new(VECTOR) for _ in range(instr.imm)]
    operands = [s.v.scalar(instr.args[0]), constant(ADDRESS32_HI), s.v.scalar(instr.args[1])]
    made = s.e.pinned(Inst(opcode("s_swappc_b64")), list(results), operands)
    made.flags |= mir.CALL
    made.writes, made.clobbers, s.e.scc = BUFFERS | SPACE_LOCAL, machine.SCC_STATE, None
    made.add_group(Group(False, 0, 2, 2, SCALAR)).fixed = convention.CALLED_ADDRESS
    made.add_group(Group(False, 2, 1, 1, SCALAR)).fixed = convention.PAYLOAD
    _pass_in_vgprs(s, made, instr.args[2:])
    if results:
        made.add_group(Group(True, 0, len(results))).fixed = 0
        define_dwords(s, instr, results)
    # These are cheaper to make again than to save.
    s.e.exec_changed()
    s.e.forget_constants()
    while s.descriptors.recent:
        s.known.descriptors.forget(s.descriptors.recent.pop())


def _give(s: Selector, results: list[Instr]) -> None:
    made = MachineInstr(mir.MACHINE, [], [], s.e.line)
    made.flags = mir.KEEP | mir.PINNED
    _pass_in_vgprs(s, made, results)
    s.e.block.instrs.append(made)


def select_results(s: Selector, instr: Instr) -> None:
    _give(s, instr.args)


def select_leave(flow: ControlFlow, instr: Instr) -> None:
    """No vector work may come between setting the results and switching off the lanes that keep them."""
    s = flow.s
    leaving = booleans.active_lanes(s, instr.args[0])
    _give(s, instr.args[1:])
    flow.remove_lanes(leaving, 0, len(flow.frames))
    s.e.pinned(Inst(s.masks.op("s_and_not1")), [s.masks.exec], [s.masks.exec, leaving])
    s.e.exec_changed()
    flow.skip_if_empty()


def begin_function(s: Selector) -> Value:
    """Gives the lanes that it was called with, if some may leave early."""
    if not s.survey.kills:
        return UNDEF
    lanes = s.e.new_mask()
    s.e.pinned(Inst(s.masks.op("s_mov")), [lanes], [s.masks.exec])
    s.masks.exec_copy = lanes
    return lanes


def end_function(flow: ControlFlow, reached: bool, lanes: Value) -> None:
    s = flow.s
    if flow.dead_end.preds(LINEAR):
        if reached:
            s.e.block.link(flow.dead_end, LINEAR)
        s.e.source = None
        s.e.start(flow.dead_end)
    elif not reached:
        return
    if lanes is not UNDEF:
        s.e.pinned(Inst(s.masks.op("s_mov")), [s.masks.exec], [lanes])
    s.arguments["return_address"] = address = s.e.new(SCALAR, 2)
    s.e.pinned(Inst(opcode("s_setpc_b64")), [], [address])
