"""What the shared allocator may give an AMD shader."""

from __future__ import annotations

from typing import Final

from tepui.backend.mir import SCALAR, VECTOR, Program
from tepui.backend.regalloc.fit import Budget, Share, Step
from tepui.ir.interface import RAY_STAGES
from tepui.ir.tuning import ALL_HALVES, EARLIER_LOADS, LATE_LOADS
from tepui.targets.amd.isa.operands import VCC
from tepui.targets.amd.machine import SCC_STATE, SGPR_LIMIT
from tepui.targets.amd.occupancy import allocated_vgprs, fewest_waves, vgprs_for_waves, waves_for_lds
from tepui.targets.amd.pair_lds import pair_lds_accesses
from tepui.targets.amd.rays.convention import KEPT
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.timing import SIMDS, VMEM_LATENCY, prices_of

_SGPR_SLACK: Final = 8
_SLACK_AMONG_HALVES: Final = 8  # VGPRs that early loads leave free: scattered halves break up the rest
_HOISTING_SGPRS: Final = 80


def _wave_counts(s: Selector) -> list[int]:
    """The numbers of waves that a SIMD might hold, the most first."""
    fewest = fewest_waves(s.launch)
    most = max(fewest, waves_for_lds(s.launch))
    if s.shader.tuning.loads == EARLIER_LOADS:
        most = max(fewest, most // 2)
    return list(range(most, fewest - 1, -1))


def vgpr_steps(s: Selector) -> list[int]:
    return [vgprs_for_waves(s.chip, waves) for waves in _wave_counts(s)]


def budget_for(s: Selector) -> Budget:
    launch, chip, whole_wave_vgprs = s.launch, s.chip, s.e.whole_wave_vgprs
    word = s.program.files[VECTOR].word  # units in a VGPR

    def reserved_vgprs(program: Program) -> int:
        """Spilled SGPRs live in the lanes of VGPRs."""
        return word * (whole_wave_vgprs + -(-program.spill_slots[SCALAR] // chip.wave))

    sgprs = Share(SGPR_LIMIT, _SGPR_SLACK)
    if launch.stage in RAY_STAGES:  # its frame needs a second spare pair
        sgprs = Share(SGPR_LIMIT - 2, _SGPR_SLACK + KEPT.bit_count())
        sgprs.allowed &= ~KEPT
    sgprs.allowed |= ((1 << s.masks.size) - 1) << VCC
    sgprs.load_limit = _HOISTING_SGPRS
    steps = [Step(word * vgprs_for_waves(chip, waves), waves=SIMDS * waves) for waves in _wave_counts(s)]
    budget = Budget(steps, [sgprs])
    budget.prices, budget.invocations = prices_of(chip), s.shader.interface.invocations()
    budget.reserved = reserved_vgprs
    budget.granule = word * allocated_vgprs(chip, 1)
    budget.fewest = word * len(launch.vgprs)
    budget.rotate = True
    budget.local_state = SCC_STATE
    in_flight = int(VMEM_LATENCY / budget.prices.word)  # more VGPRs would only queue for the data path
    budget.load_limit = 0 if s.shader.tuning.loads == LATE_LOADS else word * in_flight
    budget.load_slack = word * (
        _SLACK_AMONG_HALVES if s.shader.tuning.halves == ALL_HALVES else budget.load_slack
    )
    if launch.uses_lds:
        budget.after_scheduling = pair_lds_accesses
    return budget
