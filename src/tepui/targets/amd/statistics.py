"""A binary's statistics, counted by the rules that RADV reports its own by."""

from __future__ import annotations

from typing import Final

from tepui.ir import interface as io
from tepui.targets.amd.abi import Launch
from tepui.targets.amd.cost import estimate
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst, registers_read, registers_written
from tepui.targets.amd.isa.operands import SGPR_COUNT, VGPR
from tepui.targets.amd.isa.table import opcode

MAX_WAVES: Final = 16
MAX_VGPRS: Final = 256
_ALLOCATED_SGPRS: Final = 128
_LDS_PER_SIMD: Final = 32768
_ATTRIBUTE_BYTES: Final = 48
_S_WAITCNT_VSCNT: Final = opcode("s_waitcnt_vscnt")


def _round_up(value: int, step: int) -> int:
    return (value + step - 1) // step * step


def _vgpr_step(chip: Chip) -> int:
    return (24 if chip.gfx11 else 16) // chip.mask_dwords


def _vgpr_file(chip: Chip) -> int:
    return 64 * _vgpr_step(chip)


def allocated_vgprs(chip: Chip, used: int) -> int:
    return _round_up(used, _vgpr_step(chip))


def waves_for_vgprs(chip: Chip, vgprs: int) -> int:
    return min(MAX_WAVES, _vgpr_file(chip) // _round_up(max(vgprs, 1), _vgpr_step(chip)))


def vgprs_for_waves(chip: Chip, waves: int) -> int:
    """The most VGPRs with which this many waves fit."""
    return min(MAX_VGPRS, _vgpr_file(chip) // waves // _vgpr_step(chip) * _vgpr_step(chip))


def waves_for_lds(launch: Launch) -> int:
    """The most waves a SIMD that LDS allows, however few registers they take."""
    x, y, z = launch.workgroup_size
    used = launch.lds_bytes + (
        _ATTRIBUTE_BYTES * len(launch.attributes) if launch.stage == io.FRAGMENT else 0
    )
    per_wave = _round_up(used, 1024) // (_round_up(x * y * z, launch.chip.wave) // launch.chip.wave)
    return min(MAX_WAVES, _round_up(_LDS_PER_SIMD, per_wave) // per_wave) if per_wave else MAX_WAVES


def occupancy_steps(chip: Chip) -> list[tuple[int, float]]:
    """Each VGPR count at which occupancy is about to fall, with the occupancy that it allows."""
    counts = sorted({vgprs_for_waves(chip, waves) for waves in range(1, MAX_WAVES + 1)})
    return [(count, waves_for_vgprs(chip, count) / MAX_WAVES) for count in counts]


def registers_used(code: list[Inst], chip: Chip) -> tuple[int, int]:
    """The highest VGPR and the highest SGPR named, each plus one."""
    vgprs = sgprs = 0
    for inst in code:
        for register in registers_read(inst, chip) + registers_written(inst, chip):
            if register >= VGPR:
                vgprs = max(vgprs, register - VGPR + 1)
            elif register < SGPR_COUNT:
                sgprs = max(sgprs, register + 1)
    return vgprs, sgprs


def _same_clause(first: Inst, second: Inst) -> bool:
    """Accesses of one kind that are likely to touch neighbouring memory."""
    a, b = first.op, second.op
    if a.format != b.format or (first.dst < 0) != (second.dst < 0):
        return False
    if a.format == o.SMEM:
        return a.src_bits[0] == b.src_bits[0] and (a.src_bits[0] == 64 or first.src0 == second.src0)
    return a.format == o.GLOBAL or a.format == o.SCRATCH or first.src2 == second.src2


def _instruction_counts(code: list[Inst]) -> dict[str, int]:
    valu = salu = vmem = smem = vopd = branches = vmem_clauses = smem_clauses = 0
    for index, inst in enumerate(code):
        op = inst.op
        if op.is_valu:
            valu += 1
            vopd += inst.pair is not None
        elif op.is_salu and op is not _S_WAITCNT_VSCNT:
            salu += 1
        elif op.traits & o.BRANCH:
            branches += 1
        elif op.sources and (op.is_vmem or op.format == o.SMEM):
            starts = index == 0 or not _same_clause(code[index - 1], inst)
            if op.is_vmem:
                vmem, vmem_clauses = vmem + 1, vmem_clauses + starts
            else:
                smem, smem_clauses = smem + 1, smem_clauses + starts
    return {
        "valu": valu,
        "salu": salu,
        "vmem": vmem,
        "smem": smem,
        "vopd": vopd,
        "branches": branches,
        "vmem_clauses": vmem_clauses,
        "smem_clauses": smem_clauses,
    }


def statistics(code: list[Inst], launch: Launch, counts: dict[str, int]) -> dict[str, object]:
    """The record of decoded code. `counts` has what only the compiler knows: spills, copies and demand."""
    chip = launch.chip
    vgprs_used, sgprs_used = registers_used(code, chip)
    vgprs = _round_up(max(vgprs_used, len(launch.vgprs), 1), _vgpr_step(chip))
    waves = min(waves_for_vgprs(chip, vgprs), waves_for_lds(launch))
    latency, inverse_throughput = estimate(code, chip, waves)
    record: dict[str, object] = {"wave": chip.wave}
    if launch.stage == io.VERTEX:
        record["ngg"] = launch.ngg
    record["instructions"] = len(code)
    record["code_bytes"] = code[-1].address + code[-1].size
    record["vgprs"] = min(vgprs, MAX_VGPRS)
    record["sgprs"] = _ALLOCATED_SGPRS
    for key in ("presched_vgprs", "presched_sgprs", "spilled_vgprs", "spilled_sgprs", "copies"):
        record[key] = counts.get(key, 0)
    record["scratch_bytes"] = _round_up(launch.scratch_bytes, 256 if chip.gfx11 else 1024)
    record["lds_bytes"] = _round_up(launch.lds_bytes, 512)
    record["waves_per_simd"] = waves
    record["latency"] = latency
    record["inverse_throughput"] = inverse_throughput
    record.update(_instruction_counts(code))
    record["vgprs_used"] = vgprs_used
    record["sgprs_used"] = sgprs_used
    record["spills"] = counts.get("spilled_vgprs", 0) + counts.get("spilled_sgprs", 0)
    record["occupancy"] = waves / MAX_WAVES
    return record
