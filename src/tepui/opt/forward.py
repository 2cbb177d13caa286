"""Load and store forwarding: a load takes each component from the last access that had it.

One sweep keeps the known contents of memory. Entries carry the time at which they were made, and a
store that could be anywhere in a space only notes its own time, so forgetting costs nothing. Stores
that differ only in their constant offsets leave each other's entries alone.
"""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.motion import WRITTEN, effects, is_coherent, is_volatile, loop_effects, may_move
from tepui.ir.builder import Builder
from tepui.ir.nodes import Block, Instr
from tepui.ir.ops.op import BARRIER, PURE, READS_MEMORY, WRITES_MEMORY
from tepui.opt.addresses import Places, element_keys
from tepui.opt.manager import LAYOUT, Context, Pass

_SPACES: Final = WRITTEN.bit_length()


@final
class _Known:
    def __init__(self, vector: Instr, component: int, block: Block, time: int) -> None:
        self.vector = vector
        self.component = component
        self.block = block
        self.time = time


@final
class _Forwarder:
    def __init__(self, context: Context) -> None:
        self._loop_effects = loop_effects(context.blocks())
        self._places = Places()
        self._known: dict[int, _Known] = {}
        self._time = 0
        self._entered = 0  # the index of the last block looked at
        self._blocks = context.blocks()
        # For each space: the place of the latest store, its time, and that of the last one elsewhere.
        self._latest_place = [-1] * _SPACES
        self._latest = [0] * _SPACES
        self._elsewhere = [0] * _SPACES

    def visit(self, builder: Builder, instr: Instr) -> Instr | None:
        while self._entered < instr.block.index:
            self._entered += 1
            self._clobber(self._loop_effects[self._entered], -1)
        op, traits = instr.op, instr.op.traits
        atomic = traits & READS_MEMORY and traits & WRITES_MEMORY
        if op.offset_operand < 0 or atomic or is_volatile(instr) or is_coherent(instr):
            if not traits & PURE:
                self._clobber(effects(instr), -1)
            return None
        place = self._places.of(instr)
        if not traits & WRITES_MEMORY:
            return self._load(builder, instr, place)
        self._clobber(effects(instr), place)
        for position, key in enumerate(element_keys(instr, place)):
            self._known[key] = _Known(instr.args[op.data_operand + position], 0, builder.block, self._time)
        return None

    def _clobber(self, crossed: int, place: int) -> None:
        if crossed & WRITTEN:
            self._time += 1
            for space in range(_SPACES):
                if crossed >> space & 1:
                    if self._latest_place[space] != place:
                        self._elsewhere[space] = self._latest[space]
                    self._latest[space], self._latest_place[space] = self._time, place

    def _load(self, builder: Builder, instr: Instr, place: int) -> Instr | None:
        space = instr.op.space.bit_length() - 1
        written = self._elsewhere[space] if self._latest_place[space] == place else self._latest[space]
        found: list[_Known] = []
        for component, key in enumerate(element_keys(instr, place)):
            known = self._known.get(key)
            if (
                known
                and known.block.in_scope
                and may_move(instr, instr.op.space if known.time < written else 0)
            ):
                found.append(known)
            else:
                self._known[key] = _Known(instr, component, builder.block, self._time)
        if len(found) < instr.comps:
            return None
        return builder.vector([builder.extract(known.vector.resolved(), known.component) for known in found])


def forward(context: Context) -> bool:
    census = context.recent_census()
    if len(context.blocks()) == 1 and not census.traits & READS_MEMORY:
        return False  # `merge` joins all that there is to join
    ops = [op for op in census.ops if op.offset_operand >= 0 or op.traits & (WRITES_MEMORY | BARRIER)]
    return bool(ops) and context.rewrite_only(_Forwarder(context).visit, ops)


FORWARD: Final = Pass("forward", forward, LAYOUT)
