"""Wait counters. Results arrive at once in the simulator, so this finds code that would not have waited.

Operations of one kind end in order, so one is over when a wait leaves no more outstanding than were issued
after it. Scalar loads end in any order, and need a wait for zero.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Final

import numpy as np

from tepui.ir.interface import GEOMETRY, MESH, TESS_EVALUATION, VERTEX
from tepui.sim.amd.generations import generation_of
from tepui.sim.amd.waves import Waves
from tepui.sim.arrays import Array, Mask
from tepui.sim.machine.fault import Fault
from tepui.targets.amd.abi import Launch
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst, registers_read, registers_written
from tepui.targets.amd.isa.operands import EXEC, NONE, VGPR
from tepui.targets.amd.isa.printer import register_name

_KINDS: Final = range(10)
_LOADS, _RAYS, _SAMPLES, _STORES, _LDS, _SCALAR, _PARAMETERS, _COLOURS, _POSITIONS, _VARYINGS = _KINDS
_EXPORTS: Final = (_PARAMETERS, _COLOURS, _POSITIONS, _VARYINGS)
_COUNTERS: Final = ["vmcnt", "vmcnt", "vmcnt", "vscnt", "lgkmcnt", "lgkmcnt", *["expcnt"] * 4]
_SPLIT_COUNTERS: Final = ["loadcnt", "bvhcnt", "samplecnt", "storecnt", "dscnt", "kmcnt", *["expcnt"] * 4]
_LIMITS: Final = [f.MAX_VM, f.MAX_BVH, f.MAX_VM, f.MAX_VS, f.MAX_LGKM, 1 << 60, *[f.MAX_EXP] * 4]
# Stand-ins for registers, so that one test finds every conflict.
_LDS_CONTENTS: Final = -2
_SCRATCH_CONTENTS: Final = -3
_STORED_BY_VERTEX: Final = -4
_BEFORE_PIXELS: Final = (VERTEX, TESS_EVALUATION, GEOMETRY, MESH)


def _kind(inst: Inst, splits_counters: bool) -> int | None:
    op = inst.op
    if op.traits & (o.SAMPLER | o.RAY) and splits_counters:
        return _SAMPLES if op.traits & o.SAMPLER else _RAYS
    if op.is_vmem and op.sources:
        return _STORES if inst.dst == NONE else _LOADS
    if op.name == "s_sendmsg_rtn_b64":
        return _SCALAR
    if op.format == o.EXP:
        return (
            _COLOURS
            if inst.control < f.EXP_POS0
            else _POSITIONS
            if inst.control < f.EXP_PARAM0
            else _VARYINGS
        )
    return {o.DS: _LDS, o.SMEM: _SCALAR, o.LDSDIR: _PARAMETERS}.get(op.format)


def _waits(inst: Inst, chip: Chip) -> list[tuple[int, int]]:
    """Each kind that the instruction waits for, with how many it leaves outstanding."""
    if inst.op.name == "s_waitcnt":
        vm, exp, lgkm = f.waited_counts(chip, inst.imm)
        waits = [(_LOADS, vm), (_LDS, lgkm), *((kind, exp) for kind in _EXPORTS)]
        return [wait for wait in waits if wait[1] < _LIMITS[wait[0]]] + [(_SCALAR, 0)] * (lgkm == 0)
    if inst.op.name == "s_waitcnt_vscnt":
        return [(_STORES, inst.imm & f.MAX_VS)]
    if inst.op.name.startswith("s_wait_"):  # where it names two counters, the first has the high byte
        counts = dict(
            zip(reversed(inst.op.name.split("_")[2:]), (inst.imm & 63, inst.imm >> 8 & 63), strict=False)
        )
        waits = [(kind, counts[name]) for kind, name in enumerate(_SPLIT_COUNTERS) if name in counts]
        return [(kind, left) for kind, left in waits if left < (1 if kind == _SCALAR else _LIMITS[kind])]
    return [(kind, inst.imm) for kind in _EXPORTS] if inst.op.format == o.VINTERP else []


class Effects:
    """What one instruction means to the counters."""

    def __init__(self, inst: Inst, launch: Launch) -> None:
        op, chip, generation = inst.op, launch.chip, generation_of(launch.chip)
        self.inst = inst
        self.kind = _kind(inst, generation.splits_counters)
        self.counters = _SPLIT_COUNTERS if generation.splits_counters else _COUNTERS
        self.writes_in_order = generation.loads_write_in_order or not op.is_vmem
        self.waits = _waits(inst, chip)
        self.awaits_stores = (_STORES, 0) in self.waits
        self.reads = frozenset(registers_read(inst, chip))
        self.writes = frozenset(registers_written(inst, chip))
        if op.name in ("s_barrier", "s_barrier_signal") or (op.traits & o.JUMPS and launch.next_stage):
            self.reads |= {_LDS_CONTENTS}
        if op.name == "s_sendmsg" and inst.imm == f.MSG_DEALLOC_VGPRS and generation.frees_vgprs_early:
            self.reads |= {_SCRATCH_CONTENTS}
        # Pixels may be shaded once the last position is out, unless parameters are still to come.
        starts_pixels = launch.stage in _BEFORE_PIXELS and not (
            generation.awaits_parameters and launch.params
        )
        if launch.stage == GEOMETRY and not launch.ngg:  # the copy shader starts once this one is done
            starts_pixels = True
            if op.name == "s_sendmsg" and inst.imm == f.MSG_GS_DONE:
                self.reads |= {_STORED_BY_VERTEX}
        if starts_pixels and op.format == o.EXP and inst.flags & i.DONE and inst.control < f.EXP_PRIM:
            self.reads |= {_STORED_BY_VERTEX}
        # On one compute unit LDS keeps all waves' accesses in order, so they need only have been sent.
        self.sends_lds = (
            not launch.wgp_mode and op.name == "s_waitcnt_depctr" and inst.imm & ~f.DEPCTR_VMEM_SOURCES == 0
        )
        self.touches = self.reads | self.writes
        reads_any_lane = (op.traits & o.CROSS_LANE and op.name != "v_readfirstlane_b32") or inst.flags & i.DPP
        self.by_lane = generation.loads_spare_other_lanes and not reads_any_lane
        # While it is outstanding: what may not be touched, and what may not be written.
        self.results, self.held = self.writes, frozenset[int]()
        if op.format == o.DS and not op.traits & o.CROSS_LANE:
            self.results |= {_LDS_CONTENTS}
        elif op.format == o.SCRATCH and op.traits & o.STORE and generation.frees_vgprs_early:
            self.results |= {_SCRATCH_CONTENTS}
        elif starts_pixels and self.kind == _STORES:
            self.results |= {_STORED_BY_VERTEX}
        elif op.format == o.EXP:
            self.held = self.reads | {EXEC + n for n in range(chip.mask_dwords)}


@dataclass(slots=True)
class _Outstanding:
    effects: Effects
    ticket: int  # how many of its kind had been issued, itself included
    waves: Array  # by number
    lanes: Mask
    sent: bool = False  # of an LDS access: it has left the wave


class Scoreboard:
    """The outstanding operations of waves that are running together."""

    def __init__(self) -> None:
        self._queues: list[list[_Outstanding]] = [[] for _ in _KINDS]
        self._issued = [0 for _ in _KINDS]
        self.guarded: set[int] = set()  # an instruction that touches none of these needs no `check`

    def _entries(self) -> list[_Outstanding]:
        return [entry for queue in self._queues for entry in queue]

    def _guard(self) -> None:
        self.guarded = set().union(*[entry.effects.results | entry.effects.held for entry in self._entries()])

    def wait(self, waits: list[tuple[int, int]]) -> None:
        changed = False
        for kind, left in waits:
            queue, last = self._queues[kind], self._issued[kind] - left
            if queue and queue[0].ticket <= last:
                self._queues[kind], changed = [entry for entry in queue if entry.ticket > last], True
        if changed:
            self._guard()

    def send_lds(self) -> None:
        for entry in self._queues[_LDS]:
            entry.sent = True

    def issue(self, effects: Effects, kind: int, waves: Waves) -> None:
        self._issued[kind] += 1
        self.wait([(kind, _LIMITS[kind])])
        if kind == _STORES:  # whoever must wait for an earlier one like it must wait for this one too
            self._queues[kind] = [old for old in self._queues[kind] if old.effects.results != effects.results]
        if effects.results or effects.held:
            self._queues[kind].append(_Outstanding(effects, self._issued[kind], waves.numbers, waves.active))
            self.guarded.update(effects.results, effects.held)

    def check(self, effects: Effects, waves: Waves) -> None:
        for kind, queue in enumerate(self._queues):
            for entry in queue:
                for code in sorted(_conflicts(entry.effects, effects)):
                    if code == _LDS_CONTENTS and entry.sent:
                        continue
                    # On every chip, two loads may fill different lanes of one VGPR.
                    both_load = kind == effects.kind and kind <= _SAMPLES and code not in effects.reads
                    by_lane = (effects.by_lane or both_load) and code >= VGPR and kind < _PARAMETERS
                    if _overlap(entry, waves, by_lane):
                        raise Fault(_complaint(code, entry.effects.inst, effects.counters[kind]))

    def part(self, numbers: Array) -> Scoreboard:
        """The scoreboard of some of the waves."""
        board = Scoreboard()
        board._issued = list(self._issued)
        for queue, kept in zip(self._queues, board._queues, strict=True):
            for entry in queue:
                chosen = np.isin(entry.waves, numbers, kind="table")
                if chosen.any():
                    kept.append(replace(entry, waves=entry.waves[chosen], lanes=entry.lanes[chosen]))
        board._guard()
        return board

    def join(self, other: Scoreboard) -> None:
        for kind, queue in enumerate(self._queues):
            shift = self._issued[kind] - other._issued[kind]
            merged: dict[tuple[int, int], _Outstanding] = {}
            for entry in queue + [replace(e, ticket=e.ticket + shift) for e in other._queues[kind]]:
                key = (entry.ticket, entry.effects.inst.address)
                if key in merged:
                    entry.waves = np.concatenate([merged[key].waves, entry.waves])
                    entry.lanes = np.concatenate([merged[key].lanes, entry.lanes])
                    entry.sent &= merged[key].sent
                merged[key] = entry
            self._queues[kind] = [merged[key] for key in sorted(merged)]
        self.guarded |= other.guarded


def _fill_other_halves(first: o.Opcode, second: o.Opcode) -> bool:
    return first.dst_bits == second.dst_bits == 16 and bool((first.traits ^ second.traits) & o.HIGH_HALF)


def _conflicts(earlier: Effects, later: Effects) -> frozenset[int]:
    same_path = (earlier.inst.op.traits ^ later.inst.op.traits) & (o.SAMPLER | o.RAY) == 0
    in_order = earlier.kind == later.kind != _SCALAR and same_path
    in_order &= earlier.writes_in_order or _fill_other_halves(earlier.inst.op, later.inst.op)
    return earlier.results & (later.reads if in_order else later.touches) | earlier.held & later.writes


def _overlap(entry: _Outstanding, waves: Waves, by_lane: bool) -> bool:
    _, theirs, ours = np.intersect1d(entry.waves, waves.numbers, assume_unique=True, return_indices=True)
    return bool((entry.lanes[theirs] & waves.active[ours]).any()) if by_lane else len(ours) > 0


def _complaint(code: int, earlier: Inst, counter: str) -> str:
    what = f"{earlier.op.name} at {earlier.address:#x}"
    if code < 0:
        return f"it needs a wait on {counter} for {what}"
    return f"it uses {register_name(code)} before a wait on {counter} for {what}"
