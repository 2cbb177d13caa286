"""The main sweep: folding, copy propagation, value numbering, rules, ranges and control flow at once."""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.ranges import Ranges
from tepui.ir.builder import Builder
from tepui.ir.nodes import If, Instr, Loop
from tepui.ir.ops import alu, memory
from tepui.ir.ops.core import CONST, UNDEF
from tepui.ir.ops.op import COMPARISON, KILLS_LANES, ZERO_EXTENDS
from tepui.opt.close_loops import close_loops
from tepui.opt.flatten import plan_ifs
from tepui.opt.lift import Lifter
from tepui.opt.manager import Context, Pass
from tepui.opt.matcher import Matcher
from tepui.opt.rebuild import Rebuilder
from tepui.opt.rule_set import RuleSet, rule_set
from tepui.opt.rules.algebra import ALGEBRA
from tepui.opt.unroll import Unroller


@final
class Simplifier:
    """What a builder does with each ALU instruction, beyond folding it."""

    def __init__(self, context: Context, rules: RuleSet, ranges: Ranges) -> None:
        self.matcher = Matcher(context, rules, ranges)
        self.ranges = ranges

    def simplify(self, builder: Builder, instr: Instr) -> Instr | None:
        op = instr.op
        for arg in instr.args:
            if arg.op is UNDEF:
                return _without_undefs(builder, instr)
        if (op.traits & (COMPARISON | ZERO_EXTENDS) or op is alu.IAND) and op.operand_types[0] == "i":
            known = self.ranges.of(instr)
            if known.is_constant():
                return builder.const(instr.bits, known.low)
        return self.matcher.apply(builder, instr)


def _without_undefs(builder: Builder, instr: Instr) -> Instr:
    args = instr.args
    if instr.op is alu.BCSEL:
        return args[1] if args[2].op is UNDEF else args[2]
    defined = [builder.const(arg.bits, 0) if arg.op is UNDEF else arg for arg in args]
    return builder.emit(instr.op, instr.bits, 1, defined, 0)


def _simplify_other(builder: Builder, instr: Instr) -> Instr | None:
    if instr.has(KILLS_LANES) and instr.args[0].is_floating() and instr.args[0].imm == 0:
        return instr.args[0]
    if instr.op is memory.STORE_LOCAL and all([arg.op is UNDEF for arg in instr.args[1:]]):
        return instr.args[0]
    if instr.op is memory.LOAD_CONSTANT and instr.args[0].op is CONST:
        data, size = builder.shader.constant_arrays[instr.get(memory.ARRAY)], instr.bits // 8
        starts = [instr.args[0].imm + instr.get(memory.BASE) + size * n for n in range(instr.comps)]
        return builder.vector(
            [builder.const(instr.bits, int.from_bytes(data[n : n + size], "little")) for n in starts]
        )
    return None


def algebra(context: Context) -> RuleSet:
    return rule_set("algebra", ALGEBRA, context.options.rules + context.profile.early_rules)


def rebuild(context: Context, rules: bool, flatten: bool, unroll: bool) -> bool:
    blocks = context.blocks()
    if any([isinstance(block.construct, Loop) for block in blocks]):
        close_loops(context.shader, blocks)  # each way out of a dissolved loop brings its own values
    context.recent_census()
    ranges = context.ranges()
    plans = _plan_ifs(context) if flatten else plan_ifs(blocks, context.profile.prices, 0)
    rebuilder = Rebuilder(context, ranges, Unroller(context, ranges, unroll), plans, _simplify_other)
    if rules:
        rebuilder.builder.simplify = Simplifier(context, algebra(context), ranges).simplify
        rebuilder.builder.may_lift = Lifter(context.profile).may_lift
    rebuilder.run()
    context.invalidate()
    context.unsettled = rebuilder.unsettled
    return rebuilder.changed


def _plan_ifs(context: Context) -> list[int]:
    return plan_ifs(context.blocks(), context.profile.prices, context.shader.tuning.flattening)


def may_reshape(context: Context) -> bool:
    """Whether rebuilding would change the control flow. Asking costs far less than trying."""
    blocks, loops = context.blocks(), False
    for block in blocks:
        branch = block.construct
        loops = loops or isinstance(branch, Loop)
        if isinstance(branch, If):
            if branch.condition.is_floating() or (
                len(branch.after.preds) < 2 and not branch.else_block.is_empty()
            ):
                return True
    if any(_plan_ifs(context)):
        return True
    return loops and Unroller(context, context.ranges(), True).has_plans()


def _simplify(context: Context) -> bool:
    disabled = context.options.disabled
    return rebuild(context, "algebra" not in disabled, "flatten" not in disabled, "unroll" not in disabled)


SIMPLIFY: Final = Pass("simplify", _simplify)
# Its parts, each with the folding and numbering that any rebuilding does.
ALGEBRA_ONLY: Final = Pass("algebra", lambda context: rebuild(context, True, False, False))
FLATTEN: Final = Pass("flatten", lambda context: rebuild(context, False, True, False))
UNROLL: Final = Pass("unroll", lambda context: rebuild(context, False, False, True))
TO_SSA: Final = Pass("to_ssa", lambda context: rebuild(context, False, False, False))
