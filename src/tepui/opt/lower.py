"""Replaces the ALU ops that a target lacks. What replaces them is simplified, and lowered, in turn.

Float ops go first of all, since they alone can change a result; `check` starts from there. The rest
go late, once nothing more can be learnt from them.
"""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.divergence import looks_uniform
from tepui.errors import UnsupportedError
from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu
from tepui.ir.ops.op import ALU, CONVERSION, EXPENSIVE, MODULAR, SHIFT, SIGN_EXTENDS, ZERO_EXTENDS, Op
from tepui.ir.rewrite import rewrite, rewrite_only
from tepui.ir.terms import meaning_of
from tepui.opt import division
from tepui.opt.lower_sizes import SizeLowerer
from tepui.opt.manager import Context, Pass
from tepui.opt.matcher import Matcher, instantiate, involves_floats
from tepui.opt.profile import Profile
from tepui.opt.rule_set import rule_set
from tepui.opt.rules import lowering
from tepui.opt.simplify import Simplifier, algebra


def is_native(profile: Profile, instr: Instr) -> bool:
    op = instr.op
    source_bits = instr.args[max(op.sized_by, 0)].bits
    if profile.has(op, instr.bits if op.traits & CONVERSION else source_bits, source_bits):
        return True
    # Every target can make a wide value and take it apart, and has booleans.
    return (
        op is alu.PACK_64 or op is alu.HIGH_32 or (op is alu.U2U and instr.bits == 32 and source_bits == 64)
    )


@final
class _Lowerer:
    def __init__(self, context: Context) -> None:
        self.profile = context.profile
        self.ranges = context.ranges()
        self.simplifier = Simplifier(context, algebra(context), self.ranges)
        self.recipes = Matcher(context, rule_set("lowering", lowering.RULES, []), self.ranges)
        self.recipes.lowering = True
        self.divisions: dict[int, division.Division] = {}

    def lower_float(self, builder: Builder, instr: Instr) -> Instr | None:
        lacking = _computes_floats(instr.op) and not is_native(self.profile, instr)
        return self._lower(builder, instr) if lacking else None

    def simplify_or_lower(self, builder: Builder, instr: Instr) -> Instr | None:
        if self.divisions and instr.op is alu.ISUB:
            remainder = division.known_remainder(instr, self.divisions)
            if remainder is not None and remainder.block.in_scope:
                return remainder
        simpler = self.simplifier.simplify(builder, instr)
        return (
            simpler if simpler is not None or is_native(self.profile, instr) else self._lower(builder, instr)
        )

    def _lower(self, builder: Builder, instr: Instr) -> Instr:
        op, args = instr.op, instr.args
        bits = args[max(op.sized_by, 0)].bits
        if op.traits & CONVERSION and bits == instr.bits and op.operand_types == op.result_type:
            return args[0]
        if bits < 32 and op.traits & (MODULAR | SIGN_EXTENDS | ZERO_EXTENDS):
            return _widened_integer(builder, instr, bits)
        if bits == 16 and op.operand_types[0] == "f" and not op.traits & CONVERSION and op is not alu.FFRACT:
            if self.profile.has(op, 32, 32):
                return _widened_float(builder, instr)
        if op.traits & EXPENSIVE and not op.meaning:
            quotient = self._divided(builder, instr)
            if quotient is not None:
                return quotient
        if op is alu.FSIGN and bits == 32 and builder.shader.flushed & 32:
            return _sign_by_scaling(builder, args[0])
        if op is alu.UMUL_HIGH and bits >= 32:
            return division.high_product(builder, args[0], args[1])
        value = self.recipes.apply(builder, instr)
        if value is None and op.meaning:
            value = instantiate(builder, meaning_of(op, instr.bits, args[0].bits), args, [])
        if value is None:
            raise UnsupportedError(f"this target has no {op.name} from {args[0].bits} to {instr.bits} bits")
        return value

    def _divided(self, builder: Builder, instr: Instr) -> Instr | None:
        op, a, b = instr.op, instr.args[0], instr.args[1]
        unsigned, remainder = op.traits & ZERO_EXTENDS != 0, op is alu.UMOD or op is alu.IREM
        if b.is_const():
            if b.imm == 0:
                return b
            if unsigned:
                quotient = division.unsigned_by_constant(builder, a, b.imm, self.ranges.of(a).high)
            else:
                quotient = division.signed_by_constant(builder, a, b.signed())
            return builder.alu(alu.ISUB, a, builder.alu(alu.IMUL, quotient, b)) if remainder else quotient
        if not unsigned:
            return None
        if a.bits == 32:
            is_cheap = (self.profile.scalar_unit or self.profile.has_preamble) and looks_uniform(b)
            found = division.unsigned_32(builder, a, b, is_cheap)
            self.divisions[found.quotient.id] = found
            return found.remainder if remainder else found.quotient
        return division.unsigned_64(builder, a, b, remainder)


def _widened_integer(builder: Builder, instr: Instr, bits: int) -> Instr:
    op = instr.op
    args = list(instr.args)
    for position, arg in enumerate(args):
        if op.traits & SHIFT and position == 1:
            args[position] = builder.alu_with(alu.IAND, arg, bits - 1)
        elif op.traits & MODULAR and arg.op is alu.U2U and arg.args[0].bits == 32:
            args[position] = arg.args[0]
        elif op.operand_types[position] != "b":
            args[position] = builder.convert(alu.I2I if op.traits & SIGN_EXTENDS else alu.U2U, 32, arg)
    if op.result_type == "b" or op.result_bits:
        return builder.emit(op, instr.bits, 1, args, 0)
    return builder.convert(alu.U2U, bits, builder.emit(op, 32, 1, args, 0))


def _widened_float(builder: Builder, instr: Instr) -> Instr:
    args = [builder.convert(alu.F2F, 32, arg) if arg.bits == 16 else arg for arg in instr.args]
    if instr.op.result_type != "f":
        return builder.emit(instr.op, instr.bits, 1, args, 0)
    return builder.convert(alu.F2F, 16, builder.emit(instr.op, 32, 1, args, 0))


def _sign_by_scaling(builder: Builder, value: Instr) -> Instr:
    """With no denormals, one product takes every number but zero past 1. The sign of NaN is undefined."""
    builder.exact = True
    scaled = builder.alu(alu.FMUL, value, builder.real(32, 2.0**127))
    return builder.alu(alu.FMIN, builder.alu(alu.FMAX, scaled, builder.real(32, -1.0)), builder.real(32, 1.0))


def _computes_floats(op: Op) -> bool:
    return involves_floats(op) and not op.traits & CONVERSION


def lower_floats(context: Context) -> bool:
    census, profile = context.census(), context.profile
    sizes = census.sizes | 32
    ops = [op for op in census.having(ALU) if _computes_floats(op) and profile.may_lack(op, sizes & ~(1 | 8))]
    if not ops:
        return False
    builder = Builder(context.shader)
    builder.simplify = lower_float = _Lowerer(context).lower_float
    return rewrite_only(builder, context.blocks(), lower_float, ops)


def may_need_lowering(context: Context) -> bool:
    census, profile = context.census(), context.profile
    if census.sizes & (8 | 16 | 64):
        return True
    for op in census.ops:
        source_bits = 1 if op.operand_types == "b" else 32
        if profile.may_lack(op, 1 | 32) or (op.traits & CONVERSION and not profile.has(op, 32, source_bits)):
            return True
    return False


def lower(context: Context) -> bool:
    context.lowered = True
    context.census()
    sizes = SizeLowerer(context)
    changed = sizes.lower_phis()
    if changed:
        context.invalidate()
        context.census()
    builder = Builder(context.shader, context.shader.next_id)
    builder.simplify = _Lowerer(context).simplify_or_lower
    return rewrite(builder, sizes.visit) or changed


LOWER_FLOATS: Final = Pass("lower_floats", lower_floats)
LOWER: Final = Pass("lower", lower)
