"""Blocks of instructions to a binary: code, `s_code_end` padding, then constant data."""

from __future__ import annotations

import struct
from typing import Final, final

from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.encode import encode
from tepui.targets.amd.isa.inst import DATA_OFFSET, Inst
from tepui.targets.amd.isa.shorten import shorten
from tepui.targets.amd.isa.table import opcode

CODE_END: Final = 0xBF9F0000
_PREFETCHED_DWORDS: Final = 5
_REACH: Final = 0x7FFF * 4  # of a branch, in bytes
_HOP: Final = _REACH * 3 // 4  # leaves room for the other branches' stepping stones
_S_BRANCH: Final = opcode("s_branch")
_S_GETPC: Final = opcode("s_getpc_b64")


@final
class Assembled:
    def __init__(self, data: bytes, code: list[Inst], code_bytes: int) -> None:
        self.data = data
        self.code = code  # in order, each with its address and size
        self.code_bytes = code_bytes


def _encode_all(code: list[Inst], chip: Chip) -> list[int]:
    words: list[int] = []
    for inst in code:
        inst.address = 4 * len(words)
        encode(inst, chip, words)
        inst.size = 4 * len(words) - inst.address
    return words


def _jump(target: int, line: int) -> Inst:
    jump = Inst(_S_BRANCH)
    jump.target, jump.line = target, line
    return jump


def _is_seam(code: list[Inst], index: int) -> bool:
    """Whether a jump may go before this instruction without splitting a clause or a delay from its user."""
    before = code[index - 1].op
    return before.traits & o.BRANCH != 0 or before.is_valu or before.is_salu


def _add_stepping_stones(code: list[Inst], labels: list[Inst]) -> list[Inst]:
    """Sends each branch that cannot reach its target along jumps on the way there, which other code skips."""
    stones: dict[int, list[Inst]] = {}  # by the index of the instruction that they precede
    shared: dict[tuple[int, int], int] = {}
    seams: list[int] = []  # one in every eighth of a hop
    for index in range(1, len(code)):
        if code[index].address * 8 >= len(seams) * _HOP and _is_seam(code, index):
            seams.append(index)
    branches = [inst for inst in code if inst.target >= 0]
    for inst in branches:
        if abs(labels[inst.target].address - inst.address) < _REACH:
            continue
        hop = 7 if labels[inst.target].address > inst.address else -6
        index = seams[max(0, min(len(seams) - 1, inst.address * 8 // _HOP + hop))]
        if index not in stones:
            stones[index] = [_jump(len(labels), inst.line)]
            labels.append(code[index])
        if (index, inst.target) not in shared:
            shared[index, inst.target] = len(labels)
            labels.append(_jump(inst.target, inst.line))
            labels[-1].address = code[index].address
            stones[index].append(labels[-1])
            branches.append(labels[-1])
        inst.target = shared[index, inst.target]
    longer: list[Inst] = []
    for index, inst in enumerate(code):
        longer.extend(stones.get(index, []))
        longer.append(inst)
    return longer


def _resolve(code: list[Inst], labels: list[Inst], words: list[int]) -> bool:
    """Fills in branches and data offsets, unless a branch is out of reach."""
    data_start, pc = 4 * len(words), 0
    for inst in code:
        if inst.target >= 0:
            distance = labels[inst.target].address - inst.address
            if abs(distance) >= _REACH:
                return False
            inst.imm = (distance // 4 - 1) & 0xFFFF
            words[inst.address >> 2] = words[inst.address >> 2] & 0xFFFF0000 | inst.imm
        elif inst.op is _S_GETPC:
            pc = inst.address + 4
        elif inst.flags & DATA_OFFSET:
            words[(inst.address >> 2) + 1] = inst.literal + data_start - pc
    return True


def assemble(blocks: list[list[Inst]], chip: Chip, constants: bytes = b"") -> Assembled:
    """A branch's `target` indexes `blocks`, which may be empty but for the last."""
    code: list[Inst] = []
    starts: list[int] = []
    for block in blocks:
        starts.append(len(code))
        for inst in block:
            if inst.pair is None:
                shorten(inst, chip)
            code.append(inst)
    labels = [code[min(start, len(code) - 1)] for start in starts]
    while True:
        words = _encode_all(code, chip)
        code_bytes = 4 * len(words)
        words.extend([CODE_END] * (_PREFETCHED_DWORDS + -(len(words) + _PREFETCHED_DWORDS) % 4))
        if _resolve(code, labels, words):
            break
        code = _add_stepping_stones(code, labels)
    for inst in code:
        if inst.flags & DATA_OFFSET:
            inst.literal = words[(inst.address >> 2) + 1]
    return Assembled(struct.pack(f"<{len(words)}I", *words) + constants, code, code_bytes)
