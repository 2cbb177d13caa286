"""Loops that serve one descriptor at a time, for hardware that takes a single one from a whole subgroup.

A target says which operands of an access must be the same in all lanes. Each trip takes one lane's values
of them, and serves the lanes that agree. Run this as a lowering: the optimiser does not know why the access
has to stay in its loop.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from tepui.ir.builder import Builder
from tepui.ir.nodes import NEVER, Instr
from tepui.ir.ops import alu, memory, subgroup
from tepui.ir.ops.op import NEEDS_HELPERS, TEXTURE
from tepui.ir.rewrite import rewrite
from tepui.opt.manager import Context

_WITH_HELPERS: Final = subgroup.WITH_HELPERS.of(1)  # they need their results too, for later derivatives


def descriptor_operands(instr: Instr) -> list[int]:
    """The positions of an access's indices into arrays of descriptors, where they are not constants."""
    if memory.NON_UNIFORM not in instr.op.fields:
        return []
    return [at for at in range(2 if instr.has(TEXTURE) else 1) if not instr.args[at].is_floating()]


def serve_in_loops(context: Context, shared_operands: Callable[[Instr], list[int]]) -> bool:
    """`shared_operands` gives the positions that must agree. Those that surely do need no loop."""
    looped: dict[int, list[int]] = {}
    for block in context.blocks():
        for instr in block.instrs:
            if memory.NON_UNIFORM in instr.op.fields:
                positions = [at for at in shared_operands(instr) if context.divergent()[instr.args[at].id]]
                if positions:
                    looped[instr.id] = positions

    def visit(b: Builder, instr: Instr) -> Instr | None:
        if instr.id not in looped:
            return None
        loop = _Loop(b, instr, looped[instr.id])
        if instr.has(NEEDS_HELPERS):
            return loop.with_whole_quads(context.profile.subgroup_size)
        return loop.leaving_when_served()

    return bool(looped) and rewrite(Builder(context.shader), visit)


@final
class _Loop:
    def __init__(self, b: Builder, access: Instr, positions: list[int]) -> None:
        self.b = b
        self.access = access
        self.positions = positions
        self.args = list(access.args)
        self.results = [b.variable(access.bits) for _ in range(access.comps if access.bits else 0)]

    def leaving_when_served(self) -> Instr:
        b = self.b
        b.begin_loop(NEVER)
        b.begin_if(self._share(None), NEVER)
        value = self._emit_access()
        for component, variable in enumerate(self.results):
            b.write(variable, b.extract(value, component))
        b.break_loop()
        b.end_if()
        b.end_loop()
        return b.vector([b.read(variable) for variable in self.results] or [value])

    def with_whole_quads(self, subgroup_size: int) -> Instr:
        """A read that takes derivatives needs its neighbours, so every lane makes every trip's read.

        Each keeps the one that was meant for it.
        """
        b = self.b
        waiting = [b.variable(32) for _ in range(2 if subgroup_size > 32 else 1)]  # a mask of lanes
        for word, lanes in zip(waiting, self._ballot(b.boolean(True), len(waiting)), strict=True):
            b.write(word, lanes)
        for variable in self.results:
            b.write(variable, b.const(self.access.bits, 0))
        b.begin_loop(NEVER)
        first = b.alu(alu.FIND_LSB, b.read(waiting[0]))
        if len(waiting) > 1:  # an empty word gives all ones
            first = b.alu(alu.UMIN, first, b.alu_with(alu.IOR, b.alu(alu.FIND_LSB, b.read(waiting[1])), 32))
        served = self._share(first)
        value = self._emit_access()
        for component, variable in enumerate(self.results):
            b.write(variable, b.alu(alu.BCSEL, served, b.extract(value, component), b.read(variable)))
        for word, lanes in zip(waiting, self._ballot(served, len(waiting)), strict=True):
            b.write(word, b.alu(alu.IAND, b.read(word), b.alu(alu.INOT, lanes)))
        left = b.read(waiting[0])
        if len(waiting) > 1:
            left = b.alu(alu.IOR, left, b.read(waiting[1]))
        b.break_if(b.alu_with(alu.IEQ, left, 0))
        b.end_loop()
        return b.vector([b.read(variable) for variable in self.results])

    def _share(self, lane: Instr | None) -> Instr:
        """Take the operands from this lane, or else the first. Gives whether they are a lane's own."""
        b, served = self.b, self.b.boolean(True)
        taken: dict[int, Instr] = {}  # a combined image and sampler has one index twice
        for at in self.positions:
            own = self.access.args[at]
            if own.id not in taken:
                taken[own.id] = (
                    b.emit(subgroup.READ_FIRST, own.bits, 1, [own], _WITH_HELPERS)
                    if lane is None
                    else b.emit(subgroup.READ_LANE, own.bits, 1, [own, lane], _WITH_HELPERS)
                )
                served = b.alu(alu.IAND, served, b.alu(alu.IEQ, taken[own.id], own))
            self.args[at] = taken[own.id]
        return served

    def _ballot(self, condition: Instr, words: int) -> list[Instr]:
        return self.b.components(self.b.emit(subgroup.BALLOT, 32, words, [condition], _WITH_HELPERS))

    def _emit_access(self) -> Instr:
        access = self.access
        immediate = memory.NON_UNIFORM.replace(access.imm, 0)
        return self.b.emit(access.op, access.bits, access.comps, self.args, immediate)
