"""Float arithmetic, on the vector unit but for changes of sign and what `scalar_floats` takes."""

from __future__ import annotations

from typing import Final

from tepui.backend.mir import VECTOR, Group, MachineInstr, Value, constant
from tepui.ir.floats import decode
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, cubes
from tepui.ir.ops.op import Op
from tepui.targets.amd.constant_bus import fits_bus
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.opcode import Opcode
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.machine import inst_of
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.select.emitter import FLOAT_ONE, ZERO, tie
from tepui.targets.amd.select.scalar_floats import saturate_on_scalar_unit, select_on_scalar_unit
from tepui.targets.amd.select.sources import packed_source, sources, strip_modifiers, subword, vector_op


def _sized(stem: str) -> list[Opcode]:
    """At 32 bits, then at 16."""
    return [opcode(f"v_{stem}_f32"), opcode(f"v_{stem}_f16")]


_STEMS: Final = [
    (alu.FADD, "add"), (alu.FMUL, "mul"), (alu.FFMA, "fma"), (alu.FMIN, "min"), (alu.FMAX, "max"),
    (alu.FFLOOR, "floor"), (alu.FCEIL, "ceil"), (alu.FTRUNC, "trunc"), (alu.FROUND_EVEN, "rndne"),
    (alu.FFRACT, "fract"), (alu.FREXP_MANTISSA, "frexp_mant"), (alu.FRCP, "rcp"), (alu.FRSQ, "rsq"),
    (alu.FSQRT, "sqrt"), (alu.FEXP2, "exp"), (alu.FLOG2, "log"), (alu.FSIN_TURNS, "sin"),
    (alu.FCOS_TURNS, "cos"),
]  # fmt: skip
_ONLY_32: Final = [
    (alu.LDEXP, "v_ldexp_f32"), (alu.FREXP_EXPONENT, "v_frexp_exp_i32_f32"),
    (cubes.CUBE_FACE, "v_cubeid_f32"), (cubes.CUBE_S, "v_cubesc_f32"), (cubes.CUBE_T, "v_cubetc_f32"),
    (cubes.CUBE_MAJOR, "v_cubema_f32"),
]  # fmt: skip
_OPCODES: Final = {op.id: _sized(stem) for op, stem in _STEMS} | {
    op.id: [opcode(name)] for op, name in _ONLY_32
}
PLAIN_OPS: Final[list[Op]] = [op for op, _ in _STEMS + _ONLY_32]
_PACKED_NAMES: Final = [
    (alu.FADD, "add_f16"), (alu.FMUL, "mul_f16"), (alu.FFMA, "fma_f16"), (alu.FMIN, "min_f16"),
    (alu.FMAX, "max_f16"), (alu.IADD, "add_u16"), (alu.ISUB, "sub_u16"), (alu.IMUL, "mul_lo_u16"),
]  # fmt: skip
_PACKED: Final = {op.id: opcode("v_pk_" + name) for op, name in _PACKED_NAMES}
PACKED_OPS: Final[list[Op]] = [alu.FNEG] + [op for op, _ in _PACKED_NAMES]

_SUB: Final = _sized("sub")
_MIN3: Final = _sized("min3")
_MAX3: Final = _sized("max3")
_MED3: Final = _sized("med3")
_MIX: Final = opcode("v_fma_mix_f32")
_MIX_LOW: Final = opcode("v_fma_mixlo_f16")
_MIX_HIGH: Final = opcode("v_fma_mixhi_f16")
_FROM_BYTE: Final = [opcode(f"v_cvt_f32_ubyte{n}") for n in range(4)]
_OUTPUT_MODIFIERS: Final = {0x40000000: 1, 0x40800000: 2, 0x3F000000: 3}


def select_plain(s: Selector, instr: Instr) -> None:
    if select_on_scalar_unit(s, instr):
        return
    op, args, size = instr.op, instr.args, int(instr.args[0].bits == 16)
    if op is alu.FMIN or op is alu.FMAX:
        if _select_three_way(s, instr, size):
            return
    elif not size and _is_multiply_add(instr) and _reads_halves(instr):
        s.v.define(instr, mixed(s, instr, _MIX, None))
        return
    inst = Inst(_OPCODES[op.id][size])
    operands = sources(s, inst, args)
    if op is alu.FADD and (inst.neg == 1 or inst.neg == 2):
        subtract = _SUB[size] if inst.neg == 2 else _SUB[size].swapped
        assert subtract is not None
        inst.op, inst.neg = subtract, 0
    elif (op is alu.FMUL or op is alu.FFMA) and inst.neg & 3 == 3:
        inst.neg &= 4
    s.v.define(instr, s.e.vector(inst, operands))
    if op is alu.FFMA:
        s.e.block.instrs[-1].reuses = 2


def _select_three_way(s: Selector, instr: Instr, size: int) -> bool:
    for side in range(2):
        inner, other = instr.args[side], instr.args[1 - side]
        if not s.v.folds(instr, inner):
            continue
        if inner.op is instr.op:
            op = (_MIN3 if instr.op is alu.FMIN else _MAX3)[size]
        elif instr.op is alu.FMIN and inner.op is alu.FMAX and _ordered(inner.args[1], other):
            op = _MED3[size]  # which, like this order of the two, gives the lower bound for a NaN
        elif s.chip.has_minmax and not size and (inner.op is alu.FMIN or inner.op is alu.FMAX):
            op = opcode("v_minmax_f32" if inner.op is alu.FMIN else "v_maxmin_f32")
        else:
            continue
        inst = Inst(op)
        operands = sources(s, inst, [inner.args[0], inner.args[1], other])
        if fits_bus(op, operands):
            s.v.define(instr, s.e.vector(inst, operands))
            return True
    return False


def _ordered(low: Instr, high: Instr) -> bool:
    return low.is_const() and high.is_const() and decode(low.imm, low.bits) < decode(high.imm, high.bits)


def _is_multiply_add(instr: Instr) -> bool:
    return instr.bits == 32 and (instr.op is alu.FFMA or instr.op is alu.FMUL or instr.op is alu.FADD)


def _reads_halves(instr: Instr) -> bool:
    for arg in instr.args:
        while arg.op is alu.FNEG or arg.op is alu.FABS:
            arg = arg.args[0]
        if arg.op is alu.F2F and arg.args[0].bits == 16:
            return True
    return False


def mixed(s: Selector, instr: Instr, op: Opcode, low_half: Value | None) -> Value:
    """A 32-bit multiply, add or both as one fma that converts its 16-bit operands and result."""
    inst = Inst(op)
    operands = [FLOAT_ONE, FLOAT_ONE, ZERO]
    inst.neg = 4 if instr.op is alu.FMUL else 0  # adding -0 changes nothing
    for index, arg in enumerate(instr.args):
        position = 2 * index if instr.op is alu.FADD else index
        arg = strip_modifiers(arg, inst, position)
        operands[position] = s.v.value(arg)
        if arg.op is alu.F2F and arg.args[0].bits == 16:
            half = strip_modifiers(arg.args[0], inst, position)
            if not half.is_floating():
                high = s.v.offsets[half.id] == 2
                operands[position] = s.v.holders[half.id] if high else s.v.value(half)
                inst.opsel |= int(high) << position
                inst.opsel_hi |= 1 << position
    result = s.e.vector(inst, operands)
    if low_half is not None:
        machine_instr = s.e.block.instrs[-1]
        machine_instr.operands.append(low_half)
        tie(machine_instr, Group(True, 0, 1), Group(False, 3, 1))
    return result


def narrowed_multiply_add(s: Selector, half: Instr) -> Instr | None:
    """The arithmetic that `half` is converted from, if one instruction can do both."""
    if half.op is alu.F2F and half.bits == 16:
        wide = half.args[0]
        if _is_multiply_add(wide) and s.v.folds(half, wide):
            return wide
    return None


def mix_into_high_half(s: Selector, wide: Instr, low_half: Value) -> Value:
    return mixed(s, wide, _MIX_HIGH, low_half)


def select_packed(s: Selector, instr: Instr) -> None:
    inst = Inst(_PACKED[instr.op.id])
    operands = [packed_source(s, inst, position, arg) for position, arg in enumerate(instr.args)]
    inst.opsel_hi |= 0 if len(operands) == 3 else 4
    s.v.define(instr, s.e.vector(inst, operands))
    if instr.op is alu.FFMA:
        s.e.block.instrs[-1].reuses = 2


def select_sign_change(s: Selector, instr: Instr) -> None:
    sign = 0x80008000 if instr.comps == 2 else 1 << (instr.bits - 1)
    source = instr.args[0]
    if (
        instr.op is alu.FNEG
        and source.op is alu.FMUL
        and instr.comps == 1
        and s.v.folds(instr, source)
        and s.v.in_vgpr(source)
    ):
        inst = Inst(_OPCODES[source.op.id][int(instr.bits == 16)])
        operands = sources(s, inst, source.args)
        inst.neg ^= 1
        s.v.define(instr, s.e.vector(inst, operands))
        return
    s.v.define(instr, changed_sign(s, instr, s.v.value(under_sign_change(instr)), sign))


def under_sign_change(instr: Instr) -> Instr:
    """The `x` of `-x`, `abs(x)` or `-abs(x)`."""
    source = instr.args[0]
    return source.args[0] if instr.op is alu.FNEG and source.op is alu.FABS else source


def changed_sign(s: Selector, instr: Instr, word: Value, sign: int) -> Value:
    """`word` is the part of `under_sign_change` that has the bit `sign`."""
    if instr.op is alu.FABS:
        name, bits = "and_b32", sign - 1
    else:
        name, bits = "or_b32" if instr.args[0].op is alu.FABS else "xor_b32", sign
    if word.bank == VECTOR:
        return s.e.valu(opcode("v_" + name), constant(bits), word)
    return s.e.salu(opcode("s_" + name), word, constant(bits))


def _modifiable(s: Selector, source: Instr) -> MachineInstr | None:
    """The instruction that makes `source`, if its result is a float that nothing else reads."""
    producer = s.v.producers[source.id]
    if producer is None or source.uses != 1 or source.op.result_type != "f":
        return None
    inst = producer.payload
    if not isinstance(inst, Inst) or not inst.op.floats & 8 or not o.VOP1 <= inst.op.format <= o.VOP3P:
        return None
    return None if inst.flags & (i.DPP | i.CLAMP) else producer


def _take_over(s: Selector, instr: Instr, producer: MachineInstr) -> None:
    s.v.alias(instr, producer.results[0])
    s.v.producers[instr.id] = producer


def select_saturate(s: Selector, instr: Instr) -> None:
    source = instr.args[0]
    producer = _modifiable(s, source)
    if producer is None:
        if saturate_on_scalar_unit(s, instr):
            return
        s.v.define(instr, vector_op(s, _OPCODES[alu.FMAX.id][int(instr.bits == 16)], [source, source]))
        producer = s.e.block.instrs[-1]
    inst_of(producer).flags |= i.CLAMP
    _take_over(s, instr, producer)


def select_scale(s: Selector, instr: Instr) -> None:
    source = instr.args[0]
    producer = _modifiable(s, source)
    if producer is None or inst_of(producer).omod or inst_of(producer).op.format == o.VOP3P:
        s.v.define(instr, vector_op(s, _OPCODES[alu.FMAX.id][0], [source, source]))
        producer = s.e.block.instrs[-1]
    inst_of(producer).omod = _OUTPUT_MODIFIERS[instr.args[1].imm]
    _take_over(s, instr, producer)


def select_resize(s: Selector, instr: Instr) -> None:
    source = instr.args[0]
    wide = narrowed_multiply_add(s, instr)
    if source.bits == instr.bits:
        s.v.define(instr, s.v.value(source))
    elif wide is not None:
        s.v.define(instr, mixed(s, wide, _MIX_LOW, None))
    else:
        s.v.define(
            instr, vector_op(s, opcode("v_cvt_f16_f32" if instr.bits == 16 else "v_cvt_f32_f16"), [source])
        )


def select_to_float(s: Selector, instr: Instr) -> None:
    if select_on_scalar_unit(s, instr):
        return
    source, signed = instr.args[0], instr.op is alu.I2F
    part = subword(s, source)
    if instr.bits == 16:
        s.v.define(instr, vector_op(s, opcode("v_cvt_f16_i16" if signed else "v_cvt_f16_u16"), [source]))
    elif part is not None and part.bits == 8 and not part.signed:
        s.v.define(instr, s.e.valu(_FROM_BYTE[part.offset], part.holder))
    else:
        s.v.define(instr, vector_op(s, opcode("v_cvt_f32_i32" if signed else "v_cvt_f32_u32"), [source]))


def select_to_integer(s: Selector, instr: Instr) -> None:
    if select_on_scalar_unit(s, instr):
        return
    source, signed = instr.args[0], instr.op is alu.F2I
    if instr.bits == 16:
        name = "v_cvt_i16_f16" if signed else "v_cvt_u16_f16"
    elif signed and source.op is alu.FFLOOR:
        name, source = "v_cvt_floor_i32_f32", source.args[0]
    else:
        name = "v_cvt_i32_f32" if signed else "v_cvt_u32_f32"
    s.v.define(instr, vector_op(s, opcode(name), [source]))
