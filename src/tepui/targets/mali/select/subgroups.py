"""Selects derivatives and subgroup operations, all from CLPER and WMASK.

No instruction can wake an inactive lane, so partial results can be passed along only where the whole warp
is active. Elsewhere each lane reads every other itself, and combines them in the same order.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, stage, subgroup
from tepui.ir.ops.core import CONST
from tepui.ir.ops.op import OPS_BY_NAME, Op
from tepui.targets.mali.instruction import (
    MINUS_ZERO,
    NEG,
    NO_SOURCE,
    TRUE,
    ZERO,
    Source,
    constant,
    modified,
    special,
)
from tepui.targets.mali.select import idioms
from tepui.targets.mali.select.context import Selection
from tepui.targets.mali.select.integers import extreme
from tepui.targets.mali.select.sources import ALL_ONES

LANE: Final = special("lane_id")

# For each reduction: its identity as CLPER names it and as bits, for 32 bits and then for 16-bit floats.
_IDENTITIES: Final = {
    "iadd": [("zero", 0)],
    "imul": [("i1", 1)],
    "imin": [("smax", 0x7FFFFFFF)],
    "umin": [("umax", ALL_ONES)],
    "imax": [("smin", 0x80000000)],
    "umax": [("zero", 0)],
    "iand": [("umax", ALL_ONES)],
    "ior": [("zero", 0)],
    "ixor": [("zero", 0)],
    "fadd": [("smin", 0x80000000), ("v2smin", 0x80008000)],
    "fmul": [("f1", 0x3F800000), ("v2f1", 0x3C003C00)],
    "fmin": [("inf", 0x7F800000), ("v2inf", 0x7C007C00)],
    "fmax": [("infn", 0xFF800000), ("v2infn", 0xFC00FC00)],
}


def _of_lane(s: Selection, name: str, compute: Callable[[Selection, int], Source], number: int) -> Source:
    """A function of the lane's index and a constant, computed once."""
    key = f"{name} {number}"
    return (s.e.recall(key) or s.e.remember(key, [compute(s, number)]))[0]


def _lane_id(s: Selection) -> Source:
    """On Valhall it is on a page of uniforms that has no constants, so it is best read from a register."""
    return s.e.in_register(LANE)


def _masked_lane(s: Selection, mask: int) -> Source:
    return idioms.bit_and(s.e, _lane_id(s), constant(mask))


def _lane_with(s: Selection, bit: int) -> Source:
    return idioms.bit_or(s.e, _lane_id(s), constant(bit))


def _lane_below(s: Selection, distance: int) -> Source:
    return idioms.add(s.e, LANE, constant(-distance & ALL_ONES))


def _derivative(s: Selection, instr: Instr) -> None:
    e, value = s.e, s.v.word(instr.args[0])
    axis = 1 if instr.op is stage.DDX or instr.op is stage.DDX_FINE else 2
    if instr.op is stage.DDX_FINE or instr.op is stage.DDY_FINE:
        first = idioms.permute(e, value, _of_lane(s, "lane and", _masked_lane, 3 & ~axis), "", True)
        second = idioms.permute(e, value, _of_lane(s, "lane or", _lane_with, axis), "", True)
    else:
        first, second = _corner(s, value), idioms.permute(e, value, constant(axis), "", True)
    s.v.define(
        instr, e.op("FADD.v2f16" if instr.bits == 16 else "FADD.f32", "", [second, modified(first, NEG)])
    )


def _corner(s: Selection, value: Source) -> Source:
    """The value in the quad's first lane, which both coarse derivatives read."""
    key = f"corner {s.e.block.index} {value}"
    return (s.e.recall(key) or s.e.remember(key, [idioms.permute(s.e, value, ZERO, "", True)]))[0]


def _first_active(s: Selection, instr: Instr) -> Source:
    if s.has_every_lane(instr.block):
        return ZERO
    return s.e.op("CLZ.u32", "", [s.e.op("BITREV.i32", "", [idioms.ballot(s.e, TRUE)])])


def _elect(s: Selection, instr: Instr) -> None:
    s.v.define(instr, idioms.compare(s.e, "u32", "eq", _lane_id(s), _first_active(s, instr)))


def _vote(s: Selection, instr: Instr) -> None:
    e, condition = s.e, s.v.word(instr.args[0])
    if instr.op is subgroup.VOTE_ANY:
        s.v.define(instr, idioms.compare(e, "u32", "ne", idioms.ballot(e, condition), ZERO))
    else:
        s.v.define(
            instr, idioms.compare(e, "u32", "eq", idioms.ballot(e, idioms.subtract(e, TRUE, condition)), ZERO)
        )


def _ballot(s: Selection, instr: Instr) -> None:
    s.v.define_components(instr, [idioms.ballot(s.e, s.v.word(instr.args[0]))] + [ZERO] * (instr.comps - 1))


def _count_below(s: Selection, instr: Instr) -> None:
    e = s.e
    lanes_below = idioms.shift_logic(e, "LSHIFT_OR.i32", "not_result", TRUE, _lane_id(s), ZERO)
    s.v.define(instr, e.op("POPCOUNT.i32", "", [idioms.bit_and(e, lanes_below, s.v.word(instr.args[0]))]))


def _read_first(s: Selection, instr: Instr) -> None:
    s.v.define(instr, idioms.permute(s.e, s.v.word(instr.args[0]), _first_active(s, instr)))


def _shuffle(s: Selection, instr: Instr) -> None:
    op, index = instr.op, instr.args[1]
    relative = op is subgroup.SHUFFLE_XOR or op is subgroup.QUAD_SWAP
    in_quad = op is subgroup.QUAD_BROADCAST or op is subgroup.QUAD_SWAP
    lane = constant(index.imm % s.lanes) if index.op is CONST else s.v.word(index)
    s.v.define(instr, idioms.permute(s.e, s.v.word(instr.args[0]), lane, "xor" if relative else "", in_quad))


def _combine(s: Selection, instr: Instr, a: Source, b: Source) -> Source:
    e, name = s.e, subgroup.REDUCTION.names[instr.get(subgroup.REDUCTION)]
    op, kind = OPS_BY_NAME[name], "v2f16" if instr.bits == 16 else "f32"
    if op is alu.FMUL:
        return e.op("FMA." + kind, "", [a, b, MINUS_ZERO])
    if op.result_type == "f":
        return e.op(f"{name.upper()}.{kind}", "", [a, b])
    if op is alu.IADD or op is alu.IMUL:
        return idioms.add(e, a, b) if op is alu.IADD else e.op("IMUL.i32", "", [a, b])
    if op is alu.IAND or op is alu.IOR or op is alu.IXOR:
        return idioms.shift_logic(e, f"LSHIFT_{name[1:].upper()}.i32", "", a, ZERO, b)
    return extreme(s.v, op, a, b)


def _identity(instr: Instr) -> tuple[str, int]:
    return _IDENTITIES[subgroup.REDUCTION.names[instr.get(subgroup.REDUCTION)]][-1 if instr.bits == 16 else 0]


def _tree(
    s: Selection, instr: Instr, read: Callable[[Selection, Instr, int], Source], first: int, count: int
) -> Source:
    """A balanced combination of what `read` gives for `count` distances."""
    if count == 1:
        return read(s, instr, first)
    low = _tree(s, instr, read, first, count // 2)
    return _combine(s, instr, low, _tree(s, instr, read, first + count // 2, count // 2))


def _partner(s: Selection, instr: Instr, mask: int, value: Source = NO_SOURCE) -> Source:
    value = s.v.word(instr.args[0]) if value == NO_SOURCE else value
    return idioms.permute(s.e, value, constant(mask), "xor." + _identity(instr)[0]) if mask else value


def _earlier(s: Selection, instr: Instr, distance: int, value: Source = NO_SOURCE) -> Source:
    value = s.v.word(instr.args[0]) if value == NO_SOURCE else value
    name, bits = _identity(instr)
    if distance == 0 or distance == s.lanes:
        return constant(bits) if distance else value
    lane = _of_lane(s, "lane minus", _lane_below, distance)
    return idioms.choose(s.e, "s32", "ge", lane, ZERO, idioms.permute(s.e, value, lane, name), constant(bits))


def _reduce(s: Selection, instr: Instr) -> None:
    size = min(instr.get(subgroup.CLUSTER) or s.lanes, s.lanes)
    if not s.has_every_lane(instr.block):
        s.v.define(instr, _tree(s, instr, _partner, 0, size))
        return
    value = s.v.word(instr.args[0])
    for step in range(size.bit_length() - 1):
        value = _combine(s, instr, value, _partner(s, instr, 1 << step, value))
    s.v.define(instr, value)


def _scan(s: Selection, instr: Instr) -> None:
    skipped = int(instr.op is subgroup.EXCLUSIVE_SCAN)
    if not s.has_every_lane(instr.block):
        s.v.define(instr, _tree(s, instr, _earlier, skipped, s.lanes))
        return
    value = s.v.word(instr.args[0])
    for step in range(s.lanes.bit_length() - 1):
        value = _combine(s, instr, value, _earlier(s, instr, 1 << step, value))
    s.v.define(instr, _earlier(s, instr, skipped, value))


SELECTORS: Final[dict[Op, Callable[[Selection, Instr], None]]] = {
    stage.DDX: _derivative,
    stage.DDY: _derivative,
    stage.DDX_FINE: _derivative,
    stage.DDY_FINE: _derivative,
    subgroup.ELECT: _elect,
    subgroup.VOTE_ANY: _vote,
    subgroup.VOTE_ALL: _vote,
    subgroup.BALLOT: _ballot,
    subgroup.COUNT_BELOW: _count_below,
    subgroup.READ_FIRST: _read_first,
    subgroup.READ_LANE: _shuffle,
    subgroup.SHUFFLE: _shuffle,
    subgroup.SHUFFLE_XOR: _shuffle,
    subgroup.QUAD_BROADCAST: _shuffle,
    subgroup.QUAD_SWAP: _shuffle,
    subgroup.REDUCE: _reduce,
    subgroup.INCLUSIVE_SCAN: _scan,
    subgroup.EXCLUSIVE_SCAN: _scan,
}
