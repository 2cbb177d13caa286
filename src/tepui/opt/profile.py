"""What a target tells the optimiser. A new `Profile` has every op and asks for no lowering."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Final, final

from tepui.cost.prices import Prices
from tepui.ir.interface import Interface
from tepui.ir.ops.op import CONVERSION, OPS, Op
from tepui.opt.rule import Rule

if TYPE_CHECKING:
    from tepui.opt.manager import Pass

SIZES: Final = (1, 8, 16, 32, 64)
OPERAND_SIZED: Final = 0  # for `boolean_bits`: a comparison's result is as wide as its operands


def _up_to_four(op: Op, bits: int, comps: int, alignment: int, uniform: bool) -> bool:
    return comps <= 4


def _any_base(op: Op, base: int) -> bool:
    return True


@final
class Profile:
    def __init__(self) -> None:
        self.subgroup_size = 0  # 0 if it is unknown until the shader runs
        self.flushed = 0  # an OR of the float sizes flushed where the shader has no preference
        self.flushed_together = 0  # an OR of the float sizes that share one switch for that
        self.boolean_bits = 1  # or 8, 16, 32 or OPERAND_SIZED
        self.fuses = 0  # an OR of the float sizes at which fmul and fadd should become ffma
        self.packed: list[Op] = []  # the ops that can work on two 16-bit components at once
        self.joins_halves = False  # two 16-bit results can be put in one register with no further instruction
        self.repeats_factors = False  # its cooperative matrices have the repeated spread of `ir/spread.py`
        self.for_driver = False  # a driver compiles the result, and can use what `settle` would remove
        self.demotes_cheaply = False  # a wave ends once all its lanes are demoted, so kills should come early
        self.scalar_unit = False  # uniform values have their own registers and instructions
        self.has_preamble = False  # what is the same for a whole launch is worked out once, before it

        # Whether one instruction can make this access: op, bits, components, alignment in bytes,
        # and whether all lanes share the address. What fits is merged; what does not is split.
        self.access_fits: Callable[[Op, int, int, int, bool], bool] = _up_to_four
        self.base_fits: Callable[[Op, int], bool] = _any_base  # worth moving from the offset to BASE
        self.wrapping_spaces = 0  # the SPACE_ bits where the target's `offset + BASE` wraps as iadd does
        self.hole_bytes = 0  # what a merged load may fetch for nothing
        self.aligned_loads = False  # a load may start early, where only an aligned one can be wide
        self.select_array_bytes = 0  # indexed local arrays up to this size become selects
        self.register_array_bytes = 1 << 30  # no loop is unrolled for the sake of a larger local array

        self.prices = Prices()  # the cost model, which decides what to unroll, flatten and hoist
        self.unrolled_size = 2400  # bounds code and compile time: the most instructions that a loop becomes

        # The target's own steps, in the order that they run.
        self.float_lowerings: list[Pass] = []  # first of all; only these may change a result
        self.early_rules: list[Rule] = []  # beside the generic rules
        self.lowerings: list[Pass] = []  # after optimising, before the generic lowering
        self.late_rules: list[Rule] = []  # after it: these make the target's own ops
        self.late_passes: list[Pass] = []  # before booleans are lowered and code is sunk

        self._missing = [0] * len(OPS)  # for each op, the `_size_bit`s that the target lacks

    def lacks(self, ops: list[Op], sizes: int = 1 | 8 | 16 | 32 | 64) -> None:
        """Have these ops lowered at an OR of sizes: those of the operands that share a size.

        A conversion is lowered if it is from or to one of the sizes. Besides ALU ops, this takes
        phis, subgroup operations, and `local_index`, `global_id` and `subgroup_id`.
        """
        same = converted = 0
        for bits in SIZES:
            if bits & sizes:
                same |= _size_bit(bits, bits)
                for other in SIZES:
                    converted |= _size_bit(bits, other) | _size_bit(other, bits)
        for op in ops:
            self._missing[op.id] |= converted if op.traits & CONVERSION else same

    def set_native(self, op: Op, bits: int, source_bits: int, native: bool) -> None:
        """Say whether the target has one form of an op. The sizes differ only for a conversion."""
        bit = _size_bit(bits, source_bits)
        self._missing[op.id] = self._missing[op.id] & ~bit if native else self._missing[op.id] | bit

    def may_lack(self, op: Op, sizes: int) -> bool:
        """Whether it lacks the op at any of an OR of sizes."""
        if op.id >= len(self._missing) or not self._missing[op.id]:
            return False
        return any(not self.has(op, bits, bits) for bits in SIZES if bits & sizes)

    def has(self, op: Op, bits: int, source_bits: int) -> bool:
        missing = self._missing[op.id] if op.id < len(self._missing) else 0
        return missing == 0 or missing & _size_bit(bits, source_bits) == 0

    def float_mode(self, interface: Interface) -> int:
        """`Shader.flushed` for this shader. Set it before building, as folding depends on it."""
        flushed = self.flushed | interface.denormals_flushed
        if flushed & self.flushed_together:
            flushed |= self.flushed_together
        return flushed & ~interface.denormals_kept


def _rank(bits: int) -> int:
    return 4 if bits == 64 else 3 if bits == 32 else 2 if bits == 16 else 1 if bits == 8 else 0


def _size_bit(bits: int, source_bits: int) -> int:
    return 1 << (_rank(bits) * 5 + _rank(source_bits))
