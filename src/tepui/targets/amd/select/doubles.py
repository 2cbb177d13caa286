"""Arithmetic on doubles. Each is two values, low word first, which an instruction takes as one group."""

from __future__ import annotations

from typing import Final

from tepui.backend.mir import CONSTANT, VECTOR, Group, Value, constant
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu
from tepui.targets.amd import ops as amd
from tepui.targets.amd.constant_bus import excess_scalar, is_literal
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.opcode import Opcode
from tepui.targets.amd.isa.operands import VCC
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.select.addressing import pair_of
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.select.emitter import ZERO
from tepui.targets.amd.select.floats import changed_sign, under_sign_change
from tepui.targets.amd.select.parts import define_dwords, dwords_of
from tepui.targets.amd.select.sources import strip_modifiers

_NAMES: Final = [
    (alu.FADD, "add_f64"), (alu.FMUL, "mul_f64"), (alu.FFMA, "fma_f64"), (alu.FMIN, "min_f64"),
    (alu.FMAX, "max_f64"), (alu.FSAT, "max_f64"), (alu.FFLOOR, "floor_f64"), (alu.FCEIL, "ceil_f64"),
    (alu.FTRUNC, "trunc_f64"), (alu.FROUND_EVEN, "rndne_f64"), (alu.FFRACT, "fract_f64"),
    (alu.LDEXP, "ldexp_f64"), (alu.FREXP_MANTISSA, "frexp_mant_f64"),
    (alu.FREXP_EXPONENT, "frexp_exp_i32_f64"), (amd.ESTIMATE_RCP, "rcp_f64"), (amd.ESTIMATE_RSQ, "rsq_f64"),
    (alu.FEQ, "cmp_eq_f64"), (alu.FNEU, "cmp_neq_f64"), (alu.FLT, "cmp_lt_f64"), (alu.FGE, "cmp_ge_f64"),
    (alu.I2F, "cvt_f64_i32"), (alu.U2F, "cvt_f64_u32"), (alu.F2I, "cvt_i32_f64"), (alu.F2U, "cvt_u32_f64"),
    (alu.F2F, "cvt_f32_f64"),
]  # fmt: skip
_OPCODES: Final = {op.id: opcode("v_" + name) for op, name in _NAMES}
_WIDEN: Final = opcode("v_cvt_f64_f32")
_SIGN: Final = 1 << 31


def select_double(s: Selector, instr: Instr) -> None:
    op, args = instr.op, instr.args
    if op is alu.FNEG or op is alu.FABS:
        low, high = words_of(s, under_sign_change(instr))
        define_dwords(s, instr, [low, changed_sign(s, instr, high, _SIGN)])
        return
    if op is alu.F2F and instr.bits == args[0].bits:
        define_dwords(s, instr, words_of(s, args[0]))
        return
    inst = Inst(_WIDEN if op is alu.F2F and instr.bits == 64 else _OPCODES[op.id])
    if op is alu.FSAT:
        inst.flags, args = i.CLAMP, [args[0], args[0]]
    sources = [
        words_of(s, strip_modifiers(arg, inst, position) if inst.op.floats >> position & 1 else arg)
        for position, arg in enumerate(args)
    ]
    results = compute(s, inst, sources)
    if len(results) == 1:
        s.v.define(instr, results[0])
    else:
        define_dwords(s, instr, results)


def words_of(s: Selector, scalar: Instr) -> list[Value]:
    """Only its own: a ballot, or a load that was rounded up, is defined with more."""
    return dwords_of(s, scalar)[: scalar.bits // 32]


def compute(s: Selector, inst: Inst, sources: list[list[Value]]) -> list[Value]:
    """Emit an instruction whose sources, like its result, have one word or two."""
    op = inst.op
    placed = _placed(s, op, _without_repeats(inst, sources))
    if op.format == o.VOPC:
        results = [s.e.new_mask()]
        results[0].preferred = VCC
        s.masks.clean.add(results[0].id)
    else:
        results = [s.e.new(VECTOR) for _ in range(op.dst_bits // 32)]
    made = s.e.emit(inst, results, [word for words in placed for word in words])
    if len(results) == 2:
        made.add_group(Group(True, 0, 2))
    start = 0
    for words in placed:
        if len(words) == 2:
            made.add_group(Group(False, start, 2))
        start += len(words)
    return results


def _without_repeats(inst: Inst, sources: list[list[Value]]) -> list[list[Value]]:
    """Two groups never share registers, so in `x * x` one would be a copy. See `machine.repeated_source`."""
    kept = sources.copy()
    for position, words in enumerate(sources):
        first = sources.index(words)
        if first < position and any([word.bank == VECTOR for word in words]):
            inst.control |= first + 1 << 2 * position
            kept[position] = [ZERO]
    return kept


def _placed(s: Selector, op: Opcode, sources: list[list[Value]]) -> list[list[Value]]:
    """Each source as a constant, in scalar registers or, where the constant bus is full, in VGPRs."""
    whole = [_as_one_value(s, words) for words in sources]
    placed = [words if value.bank == VECTOR else [value] for words, value in zip(sources, whole, strict=True)]
    position = excess_scalar(op, whole)
    while position >= 0:
        placed[position] = s.e.vgprs(sources[position])
        whole[position] = placed[position][0]
        position = excess_scalar(op, whole)
    return placed


def _as_one_value(s: Selector, words: list[Value]) -> Value:
    """For a source that has a word in a VGPR, that word stands for it."""
    for word in words:
        if word.bank == VECTOR:
            return word
    if len(words) == 1:
        return words[0]
    low, high = words
    if low.bank != CONSTANT or high.bank != CONSTANT:
        return pair_of(s, low, high)
    number = constant(high.number << 32 | low.number, 2)
    if low.number == 0 or not is_literal(number, 64, True):  # a literal gives only the high word
        return number
    known = s.known.named.recall(str(number.number))
    return known or s.known.named.remember(str(number.number), s.e.join(low, high))
