"""Reorders a block after allocation so that results have time to arrive, and pairs VOPD instructions.

A list scheduler: of the oldest ready instructions it takes the one that stalls least, and among
equals the one with the longest chain behind it. Memory accesses keep their clauses, and
but for loads of parameters their order.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.code.blocks import CodeBlock
from tepui.targets.amd.cost import result_latency
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.operands import (
    EXEC,
    EXEC_HI,
    LITERAL,
    NONE,
    REGISTER_CODES,
    VGPR,
    ZERO,
    inline_value,
    is_inline,
)
from tepui.targets.amd.isa.rules import dual_violation, fits_short, has_literal
from tepui.targets.amd.isa.shorten import shorten, swap_sources
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.operand_walk import OperandWalk
from tepui.targets.amd.timing import LDS_LATENCY, SMEM_LATENCY, VMEM_LATENCY

_SIGNAL: Final = opcode("s_barrier_signal")
_FMA: Final = opcode("v_fma_f32")
_MOVE: Final = opcode("v_mov_b32")
_ADD: Final = opcode("v_add_nc_u32")
_CANDIDATES: Final = 16  # bounds the time that each choice takes
_SLOWEST_ALU: Final = 10
_MEMORY: Final = REGISTER_CODES  # a stand-in register that every access writes


@final
class _Node:
    """An instruction, or a run of accesses, by its place in the block."""

    def __init__(self, start: int, latency: int) -> None:
        self.start = start
        self.end = start + 1
        self.latency = latency
        self.edges: _Edge | None = None
        self.waiting = 0
        self.height = 0
        self.ready_at = 0
        self.may_pair = False
        self.next_ready: _Node | None = None


@final
class _Edge:
    """A link in a list of nodes. To a dependent, `delay` is 0 if it only overwrites a register."""

    def __init__(self, node: _Node, delay: int, rest: _Edge | None) -> None:
        self.node = node
        self.delay = delay
        self.rest = rest


@final
class _Graph(OperandWalk):
    def __init__(self, chip: Chip) -> None:
        super().__init__(chip)
        self.node = self.nothing = _Node(-1, 0)
        self.first = 0  # nodes before this place are from an earlier stretch
        self.writers = [self.nothing] * (REGISTER_CODES + 1)
        self.readers: list[_Edge | None] = [None] * (REGISTER_CODES + 1)

    def _depend(self, earlier: _Node, delay: int) -> None:
        """One edge serves for all the registers of a wide operand."""
        if earlier.start >= self.first and earlier is not self.node:
            last = earlier.edges
            if last is None or last.node is not self.node or last.delay != delay:
                earlier.edges = _Edge(self.node, delay, last)
                self.node.waiting += 1

    def read(self, register: int) -> None:
        writer = self.writers[register]
        self._depend(writer, writer.latency)
        self.readers[register] = _Edge(self.node, 0, self.readers[register])

    def write(self, register: int) -> None:
        reader = self.readers[register]
        if reader is None:
            self._depend(self.writers[register], 0)
        else:
            self.readers[register] = None
        while reader is not None and reader.node.start >= self.first:
            self._depend(reader.node, 0)
            reader = reader.rest
        self.writers[register] = self.node

    def build(self, insts: list[Inst], start: int, end: int) -> list[_Node]:
        nodes: list[_Node] = []
        self.first = start
        for position in range(start, end):
            inst = insts[position]
            accesses = not inst.op.is_valu and not inst.op.is_salu
            follows = accesses and position > start and insts[position - 1].op.format == inst.op.format
            if follows and not (inst.op.format == o.SMEM and self.writers[inst.src0] is self.node):
                self.node.end += 1
            else:
                self.node = _Node(position, _latency(inst.op, self.chip))
                nodes.append(self.node)
            self.walk(inst)
            if accesses and inst.op.format != o.LDSDIR:  # nothing writes a pixel's parameters
                self.write(_MEMORY)
        for node in reversed(nodes):
            node.height = node.latency if node.latency > _SLOWEST_ALU else 0
            edge = node.edges
            while edge is not None:
                node.height = max(node.height, edge.node.height + max(edge.delay, 1))
                edge = edge.rest
        return nodes


def interleave(blocks: list[CodeBlock[Inst]], chip: Chip, patience: int) -> None:
    """`patience` is the cycles of stall that an instruction saved by pairing is worth."""
    _Scheduler([inst for block in blocks for inst in block.insts], chip, patience).run(blocks)


def _latency(op: o.Opcode, chip: Chip) -> int:
    if op.is_valu or op.is_salu or op.format == o.EXP:
        return result_latency(op, chip)
    return VMEM_LATENCY if op.is_vmem else SMEM_LATENCY if op.format == o.SMEM else LDS_LATENCY


def _is_barrier(inst: Inst) -> bool:
    op = inst.op
    if (
        op.format == o.SOPP
        or op.traits & (o.WRITES_EXEC | o.JUMPS)
        or inst.dst == EXEC
        or inst.dst == EXEC_HI
    ):
        return True
    return op.format == o.EXP or (op.is_salu and (op.sources == 0 or op is _SIGNAL or op.format == o.SOPK))


@final
class _Scheduler:
    def __init__(self, insts: list[Inst], chip: Chip, patience: int) -> None:
        self.insts = insts
        self.chip = chip
        self.pairs = chip.has_dual_issue and chip.wave == 32
        # A partner that waits for memory is not waited for, as that may take far longer than is expected.
        self.patience = min(patience, _SLOWEST_ALU) if self.pairs else 0
        self.graph = _Graph(chip)
        self.head = _Node(-1, 0)  # of the ready nodes, oldest first
        self.now = 0

    def run(self, blocks: list[CodeBlock[Inst]]) -> None:
        end = 0
        for block in blocks:
            out: list[Inst] = []
            start, end = end, end + len(block.insts)
            for position in range(start, end):
                if _is_barrier(self.insts[position]):
                    self._schedule(start, position, out)
                    out.append(self.insts[position])
                    start = position + 1
            self._schedule(start, end, out)
            block.insts = out

    def _schedule(self, start: int, end: int, out: list[Inst]) -> None:
        insts = self.insts
        if end - start < (2 if self.pairs else 3):
            for position in range(start, end):
                out.append(insts[position])
            return
        for node in reversed(self.graph.build(insts, start, end)):
            if node.waiting == 0:
                self._make_ready(node)
            inst = insts[node.start]
            if self.pairs and inst.op.is_valu:
                shorten(inst, self.chip)
                if inst.op is _FMA:
                    _spell_out_constant(inst, self.chip)
                node.may_pair = inst.op.dual_code >= 0 and not inst.flags and fits_short(inst, self.chip)
        self.now = 0
        while self.head.next_ready is not None:
            node = self._take_after(self._before_best())
            self._release(node, False)
            if node.may_pair:
                self._pair(node)
            for position in range(node.start, node.end):
                out.append(insts[position])
            self._release(node, True)
            self.now += node.end - node.start

    def _make_ready(self, node: _Node) -> None:
        before = self.head
        for _ in range(4 * _CANDIDATES):  # further down, the order no longer matters
            following = before.next_ready
            if following is None or following.start > node.start:
                break
            before = following
        node.next_ready = before.next_ready
        before.next_ready = node

    def _take_after(self, before: _Node) -> _Node:
        node = before.next_ready
        assert node is not None
        before.next_ready = node.next_ready
        self.now = max(self.now, node.ready_at)
        return node

    def _before_best(self) -> _Node:
        best = before = self.head
        least_stall, greatest = 1 << 30, 0
        for _ in range(_CANDIDATES):
            node = before.next_ready
            if node is None:
                break
            stall = max(node.ready_at - self.now, 0)
            if node.may_pair:
                stall += self.patience  # the others go first, as they may bring it a partner
            if stall < least_stall or (stall == least_stall and node.height > greatest):
                best = before
                least_stall = stall
                greatest = node.height
            before = node
        return best

    def _release(self, node: _Node, users: bool) -> None:
        """Those that need its result, or those that only overwrite its registers and so may pair with it."""
        edge = node.edges
        while edge is not None:
            if (edge.delay > 0) == users:
                dependent = edge.node
                dependent.ready_at = max(dependent.ready_at, self.now + edge.delay)
                dependent.waiting -= 1
                if dependent.waiting == 0:
                    self._make_ready(dependent)
            edge = edge.rest

    def _pair(self, node: _Node) -> None:
        first, before = self.insts[node.start], self.head
        for _ in range(2 * _CANDIDATES):
            other = before.next_ready
            if other is None:
                return
            second = self.insts[other.start]
            if other.may_pair and (first.dst ^ second.dst) & 1 and other.ready_at <= self.now + self.patience:
                x = first if first.op.dual_code < 16 else second
                y = second if x is first else first
                if _can_pair(x, y, self.chip):
                    x.pair = y
                    self.insts[node.start] = x
                    self._take_after(before)
                    self._release(other, False)
                    self._release(other, True)
                    return
            before = other


def _spell_out_constant(fma: Inst, chip: Chip) -> None:
    """With its inline constant as a literal, a multiply-add is as long, and has a form that can pair."""
    if has_literal(fma) or fma.neg | fma.abs | fma.omod | fma.flags:
        return
    if fma.src0 >= VGPR and fma.src1 < VGPR:
        swap_sources(fma)
    if fma.src1 >= VGPR and is_inline(fma.src2):
        fma.literal, fma.src2 = inline_value(fma.src2), LITERAL
    elif fma.src1 >= VGPR and fma.src2 >= VGPR and is_inline(fma.src0):
        fma.literal, fma.src0 = inline_value(fma.src0), LITERAL
    shorten(fma, chip)


def _can_pair(x: Inst, y: Inst, chip: Chip) -> bool:
    """Exchanging one instruction's sources may settle a clash of register banks."""
    if not dual_violation(x, y, chip):
        return True
    for inst in (x, y):
        if inst.src0 >= VGPR and inst.src1 >= VGPR and swap_sources(inst):
            if not dual_violation(x, y, chip):
                return True
            swap_sources(inst)
    if y.op is _MOVE and y.src0 >= VGPR:  # as a sum with zero, it reads through the other port
        y.op, y.src0, y.src1 = _ADD, ZERO, y.src0
        if not dual_violation(x, y, chip):
            return True
        y.op, y.src0, y.src1 = _MOVE, y.src1, NONE
    return False
