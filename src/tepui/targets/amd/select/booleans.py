"""Booleans and selects.

A boolean that the vector unit makes is a lane mask. One that the scalar unit makes is not selected
where it stands, but tested into SCC by each user; only a user that needs a register spreads it to
all ones or all zeros. Either may be held inverted, since most users can take that for free.
"""

from __future__ import annotations

from typing import Final

from tepui.backend.mir import CONSTANT, SCALAR, UNDEF, Value, constant
from tepui.ir.floats import encode
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu
from tepui.ir.ops.core import EXTRACT
from tepui.ir.ops.op import COMPARISON, Op
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.operands import VCC
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.machine import LANE_MASK, UNIFORM_BOOLEAN, inst_of
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.select.emitter import ZERO
from tepui.targets.amd.select.sources import sources, vector_op

_INTEGER: Final = [
    (alu.IEQ, "eq_u32", "eq_u32"), (alu.INE, "lg_u32", "ne_u32"), (alu.ILT, "lt_i32", "lt_i32"),
    (alu.IGE, "ge_i32", "ge_i32"), (alu.ULT, "lt_u32", "lt_u32"), (alu.UGE, "ge_u32", "ge_u32"),
]  # fmt: skip
_FLOAT: Final = [(alu.FEQ, "eq"), (alu.FNEU, "neq"), (alu.FLT, "lt"), (alu.FGE, "ge")]
COMPARISONS: Final[list[Op]] = [op for op, _, _ in _INTEGER] + [op for op, _ in _FLOAT]
_SCALAR: Final = {op.id: opcode("s_cmp_" + name) for op, name, _ in _INTEGER}
_SCALAR_FLOAT: Final = {op.id: opcode(f"s_cmp_{name}_f32") for op, name in _FLOAT}
_VECTOR: Final = {op.id: [opcode("v_cmp_" + name)] for op, _, name in _INTEGER} | {
    op.id: [opcode(f"v_cmp_{name}_f32"), opcode(f"v_cmp_{name}_f16")] for op, name in _FLOAT
}
_SELECT: Final = opcode("s_cselect_b32")
_ADD: Final = opcode("v_add_nc_u32")
_ADD_WITH_CARRY: Final = opcode("v_add_co_u32")
_CNDMASK: Final = opcode("v_cndmask_b32")
_LONGEST_CHAIN: Final = 8  # of uniform logic that is put off until it is tested


def is_deferred(s: Selector, value: Instr) -> bool:
    return s.v.values[value.id] is UNDEF and not value.is_floating()


def is_scalar(s: Selector, value: Instr) -> bool:
    """Whether the scalar unit made it, so that testing it needs no exec."""
    held = s.v.values[value.id]
    return held is UNDEF or held.bank == CONSTANT or held.number == UNIFORM_BOOLEAN


def define_boolean(s: Selector, instr: Instr, value: Value, inverted: bool = False) -> None:
    s.v.define(instr, value)
    s.v.offsets[instr.id] = int(inverted)


def define_from_scc(s: Selector, instr: Instr, inverted: bool) -> None:
    s.v.define(instr, _spread_scc(s, inverted))
    s.e.scc, s.e.scc_inverted = instr, inverted


def select_comparison(s: Selector, instr: Instr) -> None:
    a, b = instr.args
    if a.bits == 1:
        _combine(s, instr, alu.IXOR, instr.op is alu.IEQ)
    elif is_carry(instr) and s.v.in_vgpr(a) and _gives_carry(s, instr):
        return
    elif _has_scalar_form(s, instr) and _reaches_sgpr(s, instr, a) and _reaches_sgpr(s, instr, b):
        for operand in instr.args:
            if s.v.in_vgpr(operand):
                s.v.alias(operand, s.v.scalar(operand))
                s.v.producers[operand.id] = None
    else:
        s.v.define(instr, vector_op(s, _VECTOR[instr.op.id][int(a.bits == 16)], instr.args))


def _reaches_sgpr(s: Selector, comparison: Instr, operand: Instr) -> bool:
    """A uniform integer that was loaded into a VGPR moves for its other uses, so that costs nothing here."""
    if not s.v.in_vgpr(operand):
        return True
    load = operand.args[0] if operand.op is EXTRACT else operand
    if not load.op.space or operand.block is not comparison.block or operand.uses == 1:
        return False
    return operand.bits == 32 and comparison.op.id in _SCALAR and s.v.uniform(comparison)


def _has_scalar_form(s: Selector, comparison: Instr) -> bool:
    return comparison.op.id in _SCALAR or (s.chip.has_scalar_floats and comparison.args[0].bits == 32)


def is_carry(value: Instr) -> bool:
    """`a + b < a`"""
    return value.op is alu.ULT and value.args[0].op is alu.IADD and value.args[1] in value.args[0].args


def _gives_carry(s: Selector, instr: Instr) -> bool:
    """Turn the addition into one with a carry out, if it is a plain one nearby."""
    add = s.v.producers[instr.args[0].id]
    if add is None or not s.e.since_exec_changed(add):
        return False
    inst = inst_of(add)
    if inst.op is not _ADD or inst.flags:
        return False
    inst.op = _ADD_WITH_CARRY
    add.results.append(s.e.new_mask())
    add.results[1].preferred = VCC
    s.v.values[instr.id] = add.results[1]
    return True


def select_logic(s: Selector, instr: Instr) -> None:
    if instr.op is alu.INOT or instr.op is alu.B2B:
        source = instr.args[0]
        if is_deferred(s, source):
            s.v.offsets[instr.id] = s.v.offsets[source.id]
            return
        value, inverted = held_mask(s, source)
        s.v.values[instr.id], s.v.offsets[instr.id] = value, int(inverted != (instr.op is alu.INOT))
        if s.v.offsets[instr.id] and _invert_comparison(s, source):
            s.v.offsets[instr.id], s.v.producers[instr.id] = 0, s.v.producers[source.id]
        return
    a, b = instr.args
    depth = 1 + max(_chain_length(s, a), _chain_length(s, b))
    if (
        instr.op is not alu.IXOR
        and instr.uses == 1
        and is_scalar(s, a)
        and is_scalar(s, b)
        and depth < _LONGEST_CHAIN
    ):
        s.v.offsets[instr.id] = depth  # a deferred value has no polarity to keep there
    else:
        _combine(s, instr, instr.op, False)


def _chain_length(s: Selector, value: Instr) -> int:
    return s.v.offsets[value.id] if is_deferred(s, value) else 0


def sole_comparison(s: Selector, value: Instr) -> Inst | None:
    """The comparison that makes this mask, if nothing else reads it."""
    producer = s.v.producers[value.id]
    if producer is None or value.uses != 1 or s.v.offsets[value.id]:
        return None
    inst = producer.payload
    return (
        inst if isinstance(inst, Inst) and inst.op.format == o.VOPC and inst.op.inverse is not None else None
    )


def _invert_comparison(s: Selector, value: Instr) -> bool:
    inst = sole_comparison(s, value)
    if inst is not None and inst.op.inverse is not None:
        inst.op = inst.op.inverse
    return inst is not None


def logic(s: Selector, stem: str, a: Value, b: Value | None = None) -> Value:
    """One scalar instruction on whole masks. SCC says whether any bit of the result is set."""
    result = s.e.salu(s.masks.op(stem), a, b)
    result.number = UNIFORM_BOOLEAN if _is_spread(a) and (b is None or _is_spread(b)) else LANE_MASK
    return result


def _is_spread(value: Value) -> bool:
    return value.bank == CONSTANT or (value.bank == SCALAR and value.number == UNIFORM_BOOLEAN)


def _combine(s: Selector, instr: Instr, op: Op, invert: bool) -> None:
    a, b = instr.args
    if is_deferred(s, a) and not is_deferred(s, b):
        a, b = b, a
    first, not_first = held_mask(s, a)
    if op is not alu.IXOR and is_deferred(s, b) and s.known.masks.recall(b.id) is None:
        decided = s.masks.all_lanes if (op is alu.IOR) != not_first else s.masks.no_lanes
        keeps = test(s, b) != (op is alu.IAND)
        result = logic(s, "s_cselect", first if keeps else decided, decided if keeps else first)
        if first.id in s.masks.clean and decided is s.masks.no_lanes:
            s.masks.clean.add(result.id)
        define_boolean(s, instr, result, not_first)
        return
    second, not_second = held_mask(s, b)
    if not_first and not not_second:
        first, second, not_first, not_second = second, first, False, True
    if op is alu.IXOR:
        stem = "s_xnor" if (not_first != not_second) != invert else "s_xor"
    elif not_first:
        stem = "s_nor" if op is alu.IAND else "s_nand"
    else:
        stem = ("s_and" if op is alu.IAND else "s_or") + ("_not1" if not_second else "")
    result = logic(s, stem, first, second)
    first_clean, second_clean = first.id in s.masks.clean, second.id in s.masks.clean and not not_second
    if not not_first and (
        first_clean or second_clean if op is alu.IAND else first_clean and second_clean and not invert
    ):
        s.masks.clean.add(result.id)
    define_boolean(s, instr, result)
    if result.number == UNIFORM_BOOLEAN or (result.id in s.masks.clean and s.v.uniform(instr)):
        s.e.scc, s.e.scc_inverted = instr, False


def held_mask(s: Selector, value: Instr) -> tuple[Value, bool]:
    """A mask, and whether it holds the inverse."""
    if value.is_floating():
        return s.masks.all_lanes if value.imm else s.masks.no_lanes, False
    if is_deferred(s, value):
        return s.known.masks.recall(value.id) or s.known.masks.remember(
            value.id, _spread_scc(s, test(s, value))
        ), False
    return s.v.values[value.id], s.v.offsets[value.id] != 0


def mask(s: Selector, value: Instr) -> Value:
    held, inverted = held_mask(s, value)
    return logic(s, "s_not", held) if inverted else held


def active_lanes(s: Selector, value: Instr, negate: bool = False) -> Value:
    """The mask of the active lanes where `value` is true, or false."""
    held, inverted = held_mask(s, value)
    if inverted == negate and (held.id in s.masks.clean or s.masks.exec_copy is s.masks.all_lanes):
        return held
    return logic(s, "s_and" if inverted == negate else "s_and_not1", s.masks.exec, held)


def uniform_boolean(s: Selector, value: Instr) -> Value:
    return mask(s, value) if is_scalar(s, value) else _spread_scc(s, test(s, value))


def _spread_scc(s: Selector, inverted: bool) -> Value:
    return logic(
        s,
        "s_cselect",
        s.masks.no_lanes if inverted else s.masks.all_lanes,
        s.masks.all_lanes if inverted else s.masks.no_lanes,
    )


def test_any(s: Selector, lanes: Value) -> None:
    """Set SCC if any bit is."""
    last = s.e.block.instrs[-1] if s.e.block.instrs else None
    if last is None or not last.results or last.results[0] is not lanes or not last.writes:
        s.e.salu(opcode("s_cmp_lg_u32" if s.masks.size == 1 else "s_cmp_lg_u64"), lanes, s.masks.no_lanes)


def test(s: Selector, value: Instr) -> bool:
    """Put a uniform boolean in SCC, and say whether it is inverted there. Fetch other operands first."""
    if s.e.scc is value:
        return s.e.scc_inverted
    if not is_deferred(s, value):
        held, inverted = held_mask(s, value)
        test_any(
            s,
            held
            if is_scalar(s, value) or held.id in s.masks.clean
            else logic(s, "s_and", s.masks.exec, held),
        )
    elif value.op is alu.INOT or value.op is alu.B2B:
        inverted = test(s, value.args[0]) != (value.op is alu.INOT)
    elif value.has(COMPARISON):
        inverted = _test_comparison(s, value)
    else:
        inverted = _test_logic(s, value)
    s.e.scc, s.e.scc_inverted = value, inverted
    return inverted


def _test_comparison(s: Selector, value: Instr) -> bool:
    a, b = value.args
    if (value.op is alu.IEQ or value.op is alu.INE) and b.is_const() and b.imm == 0:
        if a.op is alu.IAND and a.uses == 1 and not s.v.in_vgpr(a.args[0]) and not s.v.in_vgpr(a.args[1]):
            s.e.salu(opcode("s_and_b32"), s.v.value(a.args[0]), s.v.value(a.args[1]))
            return value.op is alu.IEQ
    s.e.salu(_SCALAR.get(value.op.id) or _SCALAR_FLOAT[value.op.id], s.v.value(a), s.v.value(b))
    return False


def _test_logic(s: Selector, value: Instr) -> bool:
    """`a && x < y` is `(a ? x : y) < y`: the first test forces the outcome of the second."""
    for side in range(2):
        first, second = value.args[side], value.args[1 - side]
        forcing = _forcing_operand(s, second, value.op is alu.IOR)
        if forcing is not None:
            own = s.v.value(second.args[0])
            keeps = test(s, first) != (value.op is alu.IAND)
            chosen = s.e.salu(_SELECT, own if keeps else forcing, forcing if keeps else own)
            s.e.salu(_SCALAR[second.op.id], chosen, s.v.value(second.args[1]))
            return False
    logic(s, "s_and" if value.op is alu.IAND else "s_or", mask(s, value.args[0]), mask(s, value.args[1]))
    return False


def _forcing_operand(s: Selector, comparison: Instr, outcome: bool) -> Value | None:
    """A first operand that gives this outcome, if the comparison is deferred and one is known."""
    if not is_deferred(s, comparison) or comparison.op.id not in _SCALAR:
        return None
    op, bound = comparison.op, comparison.args[1]
    if outcome == (op is alu.IEQ or op is alu.IGE or op is alu.UGE):
        return s.v.value(bound)
    lowest = 1 << 31 if op is alu.ILT or op is alu.IGE else 0
    return constant((bound.imm - 1) & 0xFFFFFFFF) if bound.is_const() and bound.imm != lowest else None


def select_choice(s: Selector, instr: Instr) -> None:
    condition, a, b = instr.args
    if instr.bits == 1:
        _choose_boolean(s, instr)
    elif (
        s.v.uniform(instr)
        and not s.v.in_vgpr(a)
        and not s.v.in_vgpr(b)
        and (is_scalar(s, condition) or instr.uses > 1)
    ):
        s.v.define(instr, _choose_scalar(s, condition, s.v.value(a), s.v.value(b)))
    else:
        held, inverted = held_mask(s, condition)
        inst = Inst(_CNDMASK)
        operands = sources(s, inst, [a, b] if inverted else [b, a])
        s.v.define(instr, s.e.vector(inst, [*operands, _in_register(s, held)]))


def _in_register(s: Selector, lanes: Value) -> Value:
    return s.e.copy(SCALAR, lanes) if lanes.bank == CONSTANT else lanes


def _choose_scalar(s: Selector, condition: Instr, a: Value, b: Value) -> Value:
    return s.e.salu(_SELECT, b, a) if test(s, condition) else s.e.salu(_SELECT, a, b)


def _choose_boolean(s: Selector, instr: Instr) -> None:
    condition, a, b = instr.args[0], mask(s, instr.args[1]), mask(s, instr.args[2])
    if is_scalar(s, condition):
        inverted = test(s, condition)
        s.v.define(instr, logic(s, "s_cselect", b if inverted else a, a if inverted else b))
    else:
        lanes = mask(s, condition)
        s.v.define(instr, logic(s, "s_or", logic(s, "s_and", a, lanes), logic(s, "s_and_not1", b, lanes)))


def select_to_number(s: Selector, instr: Instr) -> None:
    condition = instr.args[0]
    one = constant(1 if instr.op is alu.B2I else encode(1.0, instr.bits))
    if is_scalar(s, condition):
        s.v.define(instr, _choose_scalar(s, condition, one, ZERO))
    else:
        held, inverted = held_mask(s, condition)
        s.v.define(instr, s.e.valu(_CNDMASK, one if inverted else ZERO, ZERO if inverted else one, held))
