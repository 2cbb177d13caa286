"""Reorders a block after allocation so that results have time to arrive, and pairs VOPD instructions.

A list scheduler: of the oldest ready instructions it takes the one that stalls least, and among
equals the one with the longest chain behind it. Memory accesses keep their order, and their clauses.
"""

from __future__ import annotations

from bisect import insort
from typing import Final, final

from tepui.targets.amd.cost import result_latency
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst, registers_read, registers_written
from tepui.targets.amd.isa.operands import EXEC, EXEC_HI, REGISTER_CODES, VGPR
from tepui.targets.amd.isa.rules import dual_violation
from tepui.targets.amd.isa.shorten import shorten, swap_sources

_CANDIDATES: Final = 16
_PAIRING_STALL: Final = 4  # cycles that an instruction may wait for a partner
_MEMORY: Final = REGISTER_CODES  # a stand-in register that every access writes


@final
class _Node:
    def __init__(self, inst: Inst) -> None:
        self.insts = [inst]  # several for a run of accesses
        self.latency = result_latency(inst.op)
        self.users: list[int] = []  # these need its result
        self.followers: list[int] = []  # these only overwrite what it reads or writes
        self.waiting = 0
        self.height = 0
        self.ready_at = 0


def interleave(insts: list[Inst], chip: Chip) -> list[Inst]:
    out: list[Inst] = []
    start = 0
    for position, inst in enumerate(insts):
        if _is_barrier(inst):
            _schedule(insts[start:position], inst, chip, out)
            out.append(inst)
            start = position + 1
    _schedule(insts[start:], None, chip, out)
    return out


def _is_barrier(inst: Inst) -> bool:
    op = inst.op
    if op.format == o.SOPP or op.traits & o.WRITES_EXEC or inst.dst == EXEC or inst.dst == EXEC_HI:
        return True
    return op.format == o.EXP or (op.is_salu and (op.sources == 0 or op.format == o.SOPK))


def _schedule(insts: list[Inst], barrier: Inst | None, chip: Chip, out: list[Inst]) -> None:
    pairs = chip.gfx11 and chip.wave == 32
    if len(insts) < (2 if pairs else 3):
        out.extend(insts)
        return
    nodes = _graph(insts, barrier, chip)
    ready = [index for index, node in enumerate(nodes) if node.waiting == 0]
    for inst in insts if pairs else []:
        if inst.op.is_valu:
            shorten(inst, chip)
    now = 0
    while ready:
        node = nodes[ready.pop(_best(nodes, ready, now))]
        now = max(now, node.ready_at)
        _release(nodes, node.followers, 0, ready)
        if pairs and node.insts[0].op.dual_code >= 0:
            partner = _take_partner(nodes, ready, node, now, chip)
            if partner is not None:
                now = max(now, partner.ready_at)
                _release(nodes, partner.followers, 0, ready)
                _release(nodes, partner.users, now + partner.latency, ready)
        out.extend(node.insts)
        _release(nodes, node.users, now + node.latency, ready)
        now += len(node.insts)


def _graph(insts: list[Inst], barrier: Inst | None, chip: Chip) -> list[_Node]:
    nodes: list[_Node] = []
    writer: dict[int, int] = {}
    readers: dict[int, list[int]] = {}
    for inst in insts:
        read, written = registers_read(inst, chip), registers_written(inst, chip)
        accesses = not inst.op.is_valu and not inst.op.is_salu
        if accesses and nodes and nodes[-1].insts[0].op.format == inst.op.format:
            nodes[-1].insts.append(inst)
        else:
            nodes.append(_Node(inst))
        index = len(nodes) - 1
        node = nodes[index]
        for register in read:
            source = writer.get(register, index)
            if source != index:
                nodes[source].users.append(index)
                node.waiting += 1
        if accesses:
            written.append(_MEMORY)
        for register in written:
            for earlier in readers.pop(register, None) or [writer.get(register, index)]:
                if earlier != index:
                    nodes[earlier].followers.append(index)
                    node.waiting += 1
            writer[register] = index
        for register in read:
            if writer.get(register, -1) != index:
                readers.setdefault(register, []).append(index)
    for register in [] if barrier is None else registers_read(barrier, chip):
        if register in writer:
            nodes[writer[register]].height = nodes[writer[register]].latency
    for node in reversed(nodes):
        height = max(node.height, node.latency if node.latency > 10 else 0)
        for user in node.users:
            height = max(height, nodes[user].height + node.latency)
        for follower in node.followers:
            height = max(height, nodes[follower].height + 1)
        node.height = height
    return nodes


def _best(nodes: list[_Node], ready: list[int], now: int) -> int:
    best, least_stall, greatest = 0, 1 << 30, 0
    for position in range(min(len(ready), _CANDIDATES)):
        node = nodes[ready[position]]
        stall = max(node.ready_at - now, 0)
        if stall < least_stall or (stall == least_stall and node.height > greatest):
            best, least_stall, greatest = position, stall, node.height
    return best


def _release(nodes: list[_Node], dependents: list[int], ready_at: int, ready: list[int]) -> None:
    for index in dependents:
        node = nodes[index]
        node.ready_at = max(node.ready_at, ready_at)
        node.waiting -= 1
        if node.waiting == 0:
            insort(ready, index)


def _take_partner(nodes: list[_Node], ready: list[int], node: _Node, now: int, chip: Chip) -> _Node | None:
    first = node.insts[0]
    for position in range(min(len(ready), 2 * _CANDIDATES)):
        other = nodes[ready[position]]
        second = other.insts[0]
        if (
            second.op.dual_code < 0
            or (first.dst ^ second.dst) & 1 == 0
            or other.ready_at > now + _PAIRING_STALL
        ):
            continue
        x, y = (first, second) if first.op.dual_code < 16 else (second, first)
        if _can_pair(x, y, chip):
            x.pair = y
            node.insts[0] = x
            del ready[position]
            return other
    return None


def _can_pair(x: Inst, y: Inst, chip: Chip) -> bool:
    """Exchanging one instruction's sources may settle a clash of register banks."""
    if not dual_violation(x, y, chip):
        return True
    for inst in (x, y):
        if inst.src0 >= VGPR and inst.src1 >= VGPR and swap_sources(inst):
            if not dual_violation(x, y, chip):
                return True
            swap_sources(inst)
    return False
