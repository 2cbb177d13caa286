"""Integer arithmetic: on the scalar unit where it is uniform, else on the vector unit."""

from __future__ import annotations

from typing import Final

from tepui.backend.mir import CONSTANT, VECTOR, Value, constant
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, subgroup
from tepui.ir.ops.op import ALU, Op
from tepui.targets.amd.constant_bus import fits_bus
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.operands import VCC
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.select.booleans import mask, test
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.select.emitter import ZERO
from tepui.targets.amd.select.sources import sources, vector_op

# An op, its scalar opcode if it has one, and its vector opcode.
_FORMS: Final = [
    (alu.IADD, "s_add_i32", "v_add_nc_u32"), (alu.ISUB, "s_sub_i32", "v_sub_nc_u32"),
    (alu.IMUL, "s_mul_i32", "v_mul_lo_u32"), (alu.UMUL24, "", "v_mul_u32_u24"),
    (alu.IMUL24, "", "v_mul_i32_i24"), (alu.UMUL_HIGH, "s_mul_hi_u32", "v_mul_hi_u32"),
    (alu.IMUL_HIGH, "s_mul_hi_i32", "v_mul_hi_i32"), (alu.IAND, "s_and_b32", "v_and_b32"),
    (alu.IOR, "s_or_b32", "v_or_b32"), (alu.IXOR, "s_xor_b32", "v_xor_b32"),
    (alu.INOT, "s_not_b32", "v_not_b32"), (alu.ISHL, "s_lshl_b32", "v_lshlrev_b32"),
    (alu.USHR, "s_lshr_b32", "v_lshrrev_b32"), (alu.ISHR, "s_ashr_i32", "v_ashrrev_i32"),
    (alu.IMIN, "s_min_i32", "v_min_i32"), (alu.IMAX, "s_max_i32", "v_max_i32"),
    (alu.UMIN, "s_min_u32", "v_min_u32"), (alu.UMAX, "s_max_u32", "v_max_u32"),
    (alu.BIT_REVERSE, "s_brev_b32", "v_bfrev_b32"), (alu.FIND_LSB, "s_ctz_i32_b32", "v_ctz_i32_b32"),
    (alu.BIT_MASK, "s_bfm_b32", "v_bfm_b32"), (alu.BIT_SELECT, "", "v_bfi_b32"), (alu.UBFE, "", "v_bfe_u32"),
    (alu.IBFE, "", "v_bfe_i32"),
]  # fmt: skip
_SCALAR: Final = {op.id: opcode(name) for op, name, _ in _FORMS if name}
_VECTOR: Final = {op.id: opcode(name) for op, _, name in _FORMS}
PLAIN_OPS: Final[list[Op]] = [op for op, _, _ in _FORMS]

# outer(inner(a, b), c) as one vector instruction on a, b and c.
_FUSIONS: Final = [
    (alu.IADD, alu.UMUL24, "v_mad_u32_u24"), (alu.IADD, alu.IMUL24, "v_mad_i32_i24"),
    (alu.IADD, alu.ISHL, "v_lshl_add_u32"), (alu.IADD, alu.IADD, "v_add3_u32"),
    (alu.IADD, alu.IXOR, "v_xad_u32"), (alu.ISHL, alu.IADD, "v_add_lshl_u32"),
    (alu.IOR, alu.ISHL, "v_lshl_or_b32"), (alu.IOR, alu.IAND, "v_and_or_b32"),
    (alu.IOR, alu.IOR, "v_or3_b32"), (alu.IXOR, alu.IXOR, "v_xor3_b32"), (alu.IMIN, alu.IMIN, "v_min3_i32"),
    (alu.IMAX, alu.IMAX, "v_max3_i32"), (alu.UMIN, alu.UMIN, "v_min3_u32"),
    (alu.UMAX, alu.UMAX, "v_max3_u32"),
]  # fmt: skip
_FUSED: Final = {outer.id << 10 | inner.id: opcode(name) for outer, inner, name in _FUSIONS}
_CLAMPS: Final = {
    alu.IMIN.id << 10 | alu.IMAX.id: opcode("v_med3_i32"),
    alu.IMAX.id << 10 | alu.IMIN.id: opcode("v_med3_i32"),
    alu.UMIN.id << 10 | alu.UMAX.id: opcode("v_med3_u32"),
    alu.UMAX.id << 10 | alu.UMIN.id: opcode("v_med3_u32"),
}
_SHIFT_ADDS: Final = [opcode(f"s_lshl{n}_add_u32") for n in range(1, 5)]
_SHIFT_ADD: Final = opcode("v_lshl_add_u32")
_ADD_CARRY: Final = opcode("v_add_co_ci_u32")
_SUBTRACT_BORROW: Final = opcode("v_sub_co_ci_u32")


def prefers_scalar(s: Selector, instr: Instr) -> bool:
    """Uniform integers move to SGPRs where they are first computed with; floats' bits stay put."""
    if not s.v.uniform(instr):
        return False
    for arg in instr.args:
        if s.v.in_vgpr(arg) and arg.op is not alu.F2U and arg.op is not alu.F2I and arg.has(ALU):
            return False
    return True


def select_plain(s: Selector, instr: Instr) -> None:
    assert instr.bits != 1, "arithmetic on lane masks"
    result = _on_scalar_unit(s, instr) if prefers_scalar(s, instr) else None
    s.v.define(instr, result or _fused(s, instr) or _on_vector_unit(s, instr))
    if instr.op is alu.IADD and not s.v.in_vgpr(instr):
        s.e.block.instrs[-1].reuses = 0  # for s_addk


def _on_scalar_unit(s: Selector, instr: Instr) -> Value | None:
    op, args = instr.op, instr.args
    if (op is alu.UBFE or op is alu.IBFE) and args[1].is_const() and args[2].is_const():
        return scalar_field(s, s.v.scalar(args[0]), args[1].imm & 31, args[2].imm & 31, op is alu.IBFE)
    if op.id not in _SCALAR:
        return None
    if len(args) == 1:
        return s.e.salu(_SCALAR[op.id], s.v.scalar(args[0]))
    for side in range(2):
        inner, other = args[side], args[1 - side]
        if not s.v.folds(instr, inner) or s.v.in_vgpr(inner):
            continue
        if (
            op is alu.IADD
            and inner.op is alu.ISHL
            and inner.args[1].is_const()
            and 1 <= inner.args[1].imm <= 4
        ):
            return s.e.salu(_SHIFT_ADDS[inner.args[1].imm - 1], s.v.scalar(inner.args[0]), s.v.scalar(other))
        if inner.op is alu.B2I and instr.bits == 32 and (op is alu.IADD or (op is alu.ISUB and side == 1)):
            return _with_scalar_carry(s, instr, other, inner.args[0])
        if inner.op is alu.INOT and (op is alu.IAND or op is alu.IOR):
            inverting = opcode("s_and_not1_b32" if op is alu.IAND else "s_or_not1_b32")
            return s.e.salu(inverting, s.v.scalar(other), s.v.scalar(inner.args[0]))
    return s.e.salu(_SCALAR[op.id], s.v.scalar(args[0]), s.v.scalar(args[1]))


def _with_scalar_carry(s: Selector, instr: Instr, rest: Instr, carry: Instr) -> Value:
    whole = s.v.scalar(rest)
    a, b = whole, ZERO
    if (
        rest.op is instr.op
        and s.v.folds(instr, rest)
        and not s.v.in_vgpr(rest.args[0])
        and not s.v.in_vgpr(rest.args[1])
    ):
        a, b = s.v.value(rest.args[0]), s.v.value(rest.args[1])
    adds = instr.op is alu.IADD
    if not test(s, carry):
        return s.e.salu(opcode("s_addc_u32" if adds else "s_subb_u32"), a, b)
    return s.e.salu(opcode("s_subb_u32" if adds else "s_addc_u32"), whole, constant(0xFFFFFFFF))


def scalar_field(s: Selector, value: Value, offset: int, width: int, signed: bool) -> Value:
    return s.e.salu(opcode("s_bfe_i32" if signed else "s_bfe_u32"), value, constant(offset | width << 16))


def _on_vector_unit(s: Selector, instr: Instr) -> Value:
    op, args = instr.op, instr.args
    if op is alu.ISHL or op is alu.USHR or op is alu.ISHR:
        return vector_op(s, _VECTOR[op.id], [args[1], args[0]])
    if op is alu.IMUL and instr.bits <= 16:
        op = alu.UMUL24
    if op is alu.IMUL and args[1].is_const():
        shifted = _by_shifts(s, args[0], args[1].imm)
        if shifted is not None:
            return shifted
    return vector_op(s, _VECTOR[op.id], args)


def _by_shifts(s: Selector, value: Instr, factor: int) -> Value | None:
    """A whole product holds the unit for four cycles, so one or two shifts and sums are quicker."""
    places = [place for place in range(32) if factor >> place & 1]
    if 2 <= len(places) <= (3 if factor & 1 else 2):
        whole = product = s.v.value(value)
        for index in range(len(places) - 1, 0, -1):
            product = s.e.valu(_SHIFT_ADD, product, constant(places[index] - places[index - 1]), whole)
        return binary(s, alu.ISHL, product, constant(places[0]))
    if factor & factor + 1 == 0 and 0 < len(places) < 32:
        whole = s.v.value(value)
        shifted = s.e.valu(_VECTOR[alu.ISHL.id], constant(len(places)), whole)
        return s.e.valu(_VECTOR[alu.ISUB.id], shifted, whole)
    return None


def _fused(s: Selector, instr: Instr) -> Value | None:
    op, args = instr.op, instr.args
    if len(args) != 2 or instr.bits != 32:
        return None
    for side in range(2):  # first, since any other fusion would leave the boolean to be made a number
        if args[side].op is alu.B2I and (op is alu.IADD or (op is alu.ISUB and side == 1)):
            return _with_carry(s, instr, args[1 - side], args[side].args[0])
    for side in range(1 if op is alu.ISHL else 2):
        inner, other = args[side], args[1 - side]
        if not s.v.folds(instr, inner):
            continue
        if op is alu.IADD and inner.op is alu.BIT_COUNT:
            return s.e.valu(opcode("v_bcnt_u32_b32"), s.v.value(inner.args[0]), s.v.value(other))
        if op is alu.IADD and inner.op is subgroup.COUNT_BELOW:
            return count_below(s, [s.v.value(word) for word in inner.args], s.v.value(other))
        if op is alu.IAND and inner.op is alu.INOT:
            return s.e.valu(_VECTOR[alu.BIT_SELECT.id], s.v.value(inner.args[0]), ZERO, s.v.value(other))
        key = op.id << 10 | inner.op.id
        fused = _FUSED.get(key) or (_CLAMPS.get(key) if _bounds_are_ordered(instr, inner, other) else None)
        if fused is not None and not _is_fused(s, inner):
            operands = [s.v.value(inner.args[0]), s.v.value(inner.args[1]), s.v.value(other)]
            if fits_bus(fused, operands):
                return s.e.vector(Inst(fused), operands)
    return None


def _is_fused(s: Selector, instr: Instr) -> bool:
    """Taking such an instruction apart to fuse it with its user would save nothing."""
    producer = s.v.producers[instr.id]
    if producer is None:
        return False
    inst = producer.payload
    return len(producer.operands) > 2 or (isinstance(inst, Inst) and inst.flags & i.SDWA != 0)


def _bounds_are_ordered(outer: Instr, inner: Instr, bound: Instr) -> bool:
    if len(inner.args) != 2 or not bound.is_const() or not inner.args[1].is_const():
        return False
    signed = outer.op is alu.IMIN or outer.op is alu.IMAX
    first, second = (inner.args[1].signed(), bound.signed()) if signed else (inner.args[1].imm, bound.imm)
    return first <= second if outer.op is alu.IMIN or outer.op is alu.UMIN else first >= second


def _with_carry(s: Selector, instr: Instr, rest: Instr, carry: Instr) -> Value:
    """`rest` plus or minus a boolean."""
    operands = [s.v.value(rest), ZERO, mask(s, carry)]
    if rest.op is instr.op and s.v.folds(instr, rest) and not _is_fused(s, rest):
        operands[0], operands[1] = s.v.value(rest.args[0]), s.v.value(rest.args[1])
    op = _ADD_CARRY if instr.op is alu.IADD else _SUBTRACT_BORROW
    s.e.legalise(op, operands)
    result, unused = s.e.new(VECTOR), s.e.new_mask()
    unused.preferred = VCC
    s.e.emit(Inst(op), [result, unused], operands)
    return result


def count_below(s: Selector, words: list[Value], start: Value) -> Value:
    total = s.e.valu(opcode("v_mbcnt_lo_u32_b32"), words[0], start)
    if s.chip.wave == 64 and len(words) > 1:
        total = s.e.valu(opcode("v_mbcnt_hi_u32_b32"), words[1], total)
    return total


def _unary(s: Selector, instr: Instr, scalar: str, vector: str) -> Value:
    if prefers_scalar(s, instr):
        return s.e.salu(opcode(scalar), s.v.scalar(instr.args[0]))
    return vector_op(s, opcode(vector), instr.args)


def binary(s: Selector, op: Op, a: Value, b: Value) -> Value:
    """Arithmetic that selection needs for itself, on whichever unit the operands allow."""
    if b.bank == CONSTANT and b.number == 0 and (op is alu.IADD or op is alu.IOR or op is alu.ISHL):
        return a
    if a.bank != VECTOR and b.bank != VECTOR:
        return s.e.salu(_SCALAR[op.id], a, b)
    if op is alu.ISHL or op is alu.USHR or op is alu.ISHR:
        return s.e.valu(_VECTOR[op.id], b, a)
    return s.e.valu(_VECTOR[op.id], a, b)


def select_negate(s: Selector, instr: Instr) -> None:
    s.v.define(instr, binary(s, alu.ISUB, ZERO, s.v.value(instr.args[0])))


def select_absolute(s: Selector, instr: Instr) -> None:
    value = s.v.value(instr.args[0])
    if prefers_scalar(s, instr):
        s.v.define(instr, s.e.salu(opcode("s_abs_i32"), s.v.scalar(instr.args[0])))
    else:
        s.v.define(instr, binary(s, alu.IMAX, value, binary(s, alu.ISUB, ZERO, value)))


def select_bit_count(s: Selector, instr: Instr) -> None:
    if prefers_scalar(s, instr):
        s.v.define(instr, s.e.salu(opcode("s_bcnt1_i32_b32"), s.v.scalar(instr.args[0])))
    else:
        s.v.define(instr, s.e.valu(opcode("v_bcnt_u32_b32"), s.v.value(instr.args[0]), ZERO))


def select_find_msb(s: Selector, instr: Instr) -> None:
    """The hardware counts from the top, and gives -1 for no bit; an OR with the sign keeps that."""
    if instr.op is alu.UFIND_MSB:
        count = _unary(s, instr, "s_clz_i32_u32", "v_clz_i32_u32")
    else:
        count = _unary(s, instr, "s_cls_i32", "v_cls_i32")
    position = binary(s, alu.IXOR, count, constant(31))
    s.v.define(instr, binary(s, alu.IOR, position, binary(s, alu.ISHR, count, constant(31))))


def select_saturating(s: Selector, instr: Instr) -> None:
    inst = Inst(_VECTOR[(alu.IADD if instr.op is alu.UADD_SAT else alu.ISUB).id])
    inst.flags = i.CLAMP
    s.v.define(instr, s.e.vector(inst, sources(s, inst, instr.args)))


def select_dot(s: Selector, instr: Instr) -> None:
    signed = instr.op is alu.IDOT4X8
    name = (
        "v_dot4_u32_u8" if not signed else "v_dot4_i32_iu8" if s.chip.has_mixed_sign_dot else "v_dot4_i32_i8"
    )
    inst = Inst(opcode(name))
    inst.opsel_hi = 7
    inst.neg = 3 if signed and s.chip.has_mixed_sign_dot else 0
    s.v.define(instr, s.e.vector(inst, [s.v.value(arg) for arg in instr.args]))
    s.e.block.instrs[-1].reuses = 2
