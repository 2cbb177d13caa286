"""A static guess at a binary's latency and throughput, from its bytes alone.

One wave issues in order, stalling for operands, busy units and wait counters. Each instruction's cycles are
weighted by how often it is guessed to run: 8, 4, 2, 2... times for each loop around it, half the time if a
uniform branch may skip it, and three quarters if only an empty `exec` does.
"""

from __future__ import annotations

from typing import Final, final

from tepui.targets.amd.isa import counters
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst, registers_read, registers_written
from tepui.targets.amd.isa.operands import EXEC, NONE, REGISTER_CODES
from tepui.targets.amd.isa.table import opcode

UNITS: Final = ["valu", "transcendental", "salu", "smem", "lds", "export", "vmem", "branch", "control"]
VALU: Final = 0
TRANSCENDENTAL: Final = 1
SALU: Final = 2
SMEM: Final = 3
LDS: Final = 4
EXPORT: Final = 5
VMEM: Final = 6
BRANCH: Final = 7
CONTROL: Final = 8
_LATENCIES: Final = [0, 10, 2, 0, 20, 16, 320, 0, 0]  # by unit, where the opcode makes no difference

_S_BRANCH: Final = opcode("s_branch")
_S_ENDPGM: Final = opcode("s_endpgm")
_V_FMA: Final = opcode("v_fma_f32")


def unit_of(op: o.Opcode) -> int:
    if op.is_valu:
        return TRANSCENDENTAL if op.traits & (o.TRANSCENDENTAL | o.DOUBLE) == o.TRANSCENDENTAL else VALU
    if op.is_salu:
        return SALU
    if op.is_vmem:
        return VMEM
    if op.format == o.SOPP:
        return BRANCH if op.traits & o.BRANCH else CONTROL
    return SMEM if op.format == o.SMEM else EXPORT if op.format == o.EXP else LDS


def result_latency(op: o.Opcode, chip: Chip, variable_offset: bool = False) -> int:
    """Cycles from issue to result. A scalar buffer load with a `variable_offset` is guessed to miss."""
    unit = unit_of(op)
    if op.traits & o.DOUBLE:
        return chip.double_cycles + (8 if op.traits & o.TRANSCENDENTAL else 6)
    if unit == VALU:
        return 8 if op.traits & o.QUARTER_RATE else 6 if op.traits & o.HALF_RATE else 5
    if unit == SALU and op.floats:
        return 4
    if unit == TRANSCENDENTAL and op.traits & o.SCALAR_RESULT:
        return 7
    if unit == SMEM:
        return 200 if variable_offset and op.src_bits[0] == 128 else 30
    return _LATENCIES[unit]


def _is_scalar_transcendental(op: o.Opcode) -> bool:
    return op.traits & o.TRANSCENDENTAL != 0 and op.traits & o.SCALAR_RESULT != 0


def _passes(op: o.Opcode, chip: Chip) -> int:
    """Wave64 issues a vector instruction twice, but for those that the chip has two units for."""
    if chip.wave == 32 or op.format <= o.SMEM or _is_scalar_transcendental(op):
        return 1
    return 1 if chip.has_dual_issue and (op is _V_FMA or (0 <= op.dual_code < 16 and op.floats & 8)) else 2


def _matrix_cycles(op: o.Opcode, chip: Chip) -> int:
    """A WMMA is 8,192 operations at either wave size, and a compute unit has two SIMDs.

    AMD gives a compute unit 512 a cycle on RDNA 3. RDNA 4 has 1,024 for halves, and 2,048 for bytes.
    """
    return 32 if chip.repeats_factors else 8 if op.name.endswith("iu8") else 16


def busy_cycles(op: o.Opcode, chip: Chip) -> int:
    """How long the instruction holds its unit."""
    if op.traits & o.MATRIX:
        return _matrix_cycles(op, chip)
    if _is_scalar_transcendental(op):
        return 1
    if op.traits & o.DOUBLE:
        return chip.double_cycles * chip.mask_dwords
    rate = 4 if op.traits & (o.QUARTER_RATE | o.TRANSCENDENTAL) else 2 if op.traits & o.HALF_RATE else 1
    return rate * _passes(op, chip)


def _enclosing_loops(code: list[Inst], index_at: dict[int, int]) -> tuple[list[int], list[int]]:
    """For each instruction: how many loops it is in, and the index after the innermost one."""
    ends: dict[int, int] = {}
    for index, inst in enumerate(code):
        if inst.op.traits & o.BRANCH and inst.branch_address() <= inst.address:
            ends[index_at.get(inst.branch_address(), index)] = index + 1
    depths: list[int] = []
    limits: list[int] = []
    stack = [len(code)]
    for index in range(len(code)):
        while stack[-1] <= index:
            stack.pop()
        if index in ends:
            stack.append(ends[index])
        depths.append(len(stack) - 1)
        limits.append(stack[-1])
    return depths, limits


def weights(code: list[Inst]) -> list[float]:
    """How often each instruction is guessed to run.

    A wave's chance of being somewhere flows along the forward branches. Those that leave a loop take none
    with them, and a loop ends with the chance that it began with. Of several uniform branches to one
    place, such as the exits of an unrolled loop, only the first takes any.
    """
    index_at = {inst.address: index for index, inst in enumerate(code)}
    depths, limits = _enclosing_loops(code, index_at)
    arriving = [0.0] * (len(code) + 1)
    before_loops: list[float] = []
    result: list[float] = []
    chance = 1.0
    for index, inst in enumerate(code):
        while len(before_loops) > depths[index]:
            chance = before_loops.pop()
        chance += arriving[index]
        if len(before_loops) < depths[index]:
            before_loops.append(chance)
        depth = min(depths[index], 32)
        result.append(chance * (1 if depth == 0 else 8 if depth == 1 else 8 << depth))
        target = index_at.get(inst.branch_address(), 0) if inst.op.traits & o.BRANCH else 0
        if inst.op is _S_ENDPGM or (inst.op is _S_BRANCH and target <= index):
            chance = 0.0
        elif index < target < limits[index] and not _enters_loop(index, target, depths, limits):
            if inst.op is _S_BRANCH:
                arriving[target], chance = arriving[target] + chance, 0.0
            elif not _discards_wave(code, target):
                taken = chance * (0.25 if inst.op.traits & o.READS_EXEC else 0.0 if arriving[target] else 0.5)
                arriving[target], chance = arriving[target] + taken, chance - taken
    return result


def _enters_loop(index: int, target: int, depths: list[int], limits: list[int]) -> bool:
    """Whether a branch goes into the middle of a loop, as ACO's do where its first block lies last."""
    return depths[target - 1] > depths[index] and limits[target - 1] > target


def _discards_wave(code: list[Inst], index: int) -> bool:
    """Whether this is where a wave goes once all its pixels are discarded, to export nothing."""
    for inst in code[index : index + 3]:
        if inst.op.format == o.EXP:
            return inst.mask == 0 and code[index - 1].op is _S_ENDPGM
    return False


@final
class _Timeline:
    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        self.now = 0
        self.ready = [0] * REGISTER_CODES
        self.free = [0] * len(UNITS)
        self.ends: list[list[int]] = [[] for _ in range(counters.COUNTERS)]  # of each access, oldest first

    def wait(self, counter: list[int], left: int) -> None:
        if len(counter) > left:
            self.now = max(self.now, max(counter[: len(counter) - left]))
            del counter[: len(counter) - left]

    def wait_for_counters(self, inst: Inst) -> None:
        for counter, left in counters.awaited(inst, self.chip):
            self.wait(self.ends[counter], left)

    def count(self, inst: Inst, end: int) -> None:
        counter = self.ends[counters.counter_of(inst, self.chip)]
        self.wait(counter, f.MAX_VM)
        counter.append(end)

    def issue(self, inst: Inst) -> None:
        op, chip = inst.op, self.chip
        unit, passes = unit_of(op), _passes(op, chip)
        self.wait_for_counters(inst)
        start = max(self.now, self.free[unit], self.free[VALU] if unit == TRANSCENDENTAL else 0)
        for register in registers_read(inst, chip):
            start = max(start, self.ready[register])
        if op.format > o.SMEM:
            start = max(start, self.ready[EXEC])
        self.now = start + passes
        self.free[unit] = start + busy_cycles(op, chip)
        end = start + passes - 1 + result_latency(op, self.chip, inst.src1 != NONE)
        if op.traits & o.MATRIX:
            end += busy_cycles(op, chip) - passes
        if op.is_valu or op.is_salu:
            for register in registers_written(inst, chip):
                self.ready[register] = end
        elif op.sources or inst.dst != NONE:
            self.count(inst, end)


def estimate(code: list[Inst], chip: Chip, waves: int) -> tuple[int, int]:
    """The latency of one wave, and the cycles that a SIMD holding `waves` takes for 64 invocations."""
    timeline, latency, busy = _Timeline(chip), 0.0, [0.0] * len(UNITS)
    for inst, weight in zip(code, weights(code), strict=True):
        before, unit = timeline.now, unit_of(inst.op)
        timeline.issue(inst)
        latency += weight * (timeline.now - before)
        busy[SALU if unit == SMEM else unit] += weight * busy_cycles(inst.op, chip)
        if unit == TRANSCENDENTAL:
            busy[VALU] += weight * chip.mask_dwords
    return round(latency), round(max(latency / waves, max(busy[:CONTROL])) * 64 / chip.wave)
