"""Float atomics, which the M1 lacks, and the writes that it would let a fragment's helper lanes make.

The hardware drops a helper's stores, but not its atomics. Nor does it know a lane for a helper when only the
sample being shaded is dead, or when it was discarded after early tests.
"""

from __future__ import annotations

from typing import Final

from tepui.ir.builder import Builder
from tepui.ir.interface import FRAGMENT
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, stage
from tepui.ir.ops.op import KILLS_LANES, READS_MEMORY, SPACE_LOCAL, SPACE_REGISTER, WRITES_MEMORY
from tepui.opt.float_atomics import by_compare_exchange, is_float_atomic
from tepui.opt.guards import only_if, repeated
from tepui.opt.manager import Context, Pass
from tepui.opt.state import shades_each_sample


def _write(b: Builder, instr: Instr) -> Instr:
    if is_float_atomic(instr):
        return by_compare_exchange(b, instr, instr.args, instr.imm)
    return repeated(b, instr)


def _unless_helper(b: Builder, instr: Instr) -> Instr:
    return only_if(b, b.alu(alu.INOT, b.emit(stage.IS_HELPER, 1, 1, [], 0)), instr, _write)


def _lower(context: Context) -> bool:
    shader, census = context.shader, context.census()
    ops = [op for op in census.having(WRITES_MEMORY) if not op.space & (SPACE_LOCAL | SPACE_REGISTER)]
    atomics = [op for op in ops if op.traits & READS_MEMORY]
    if shader.interface.stage != FRAGMENT or not ops:
        return bool(atomics) and context.rewrite_only(
            lambda b, instr: _write(b, instr) if is_float_atomic(instr) else None, atomics
        )
    kills_late = shader.interface.early_fragment_tests and census.traits & KILLS_LANES != 0
    guarded = ops if kills_late or (shader.state.samples > 1 and shades_each_sample(shader)) else atomics
    return bool(guarded) and context.rewrite_only(_unless_helper, guarded)


LOWER_WRITES: Final = Pass("apple_writes", _lower)
