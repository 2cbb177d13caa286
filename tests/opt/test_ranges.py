"""Whatever an op can give on members of two ranges is in the range that the analysis gives."""

from functools import reduce
from itertools import product
from random import Random

import pytest

from tepui.analysis.intervals import apply, exactly, union
from tepui.ir.fold import fold
from tepui.ir.ops import alu
from tepui.ir.ops.op import CONVERSION, OPS
from tepui.opt.matcher import involves_floats

INTEGER_OPS = [op for op in vars(alu).values() if op in OPS and not involves_floats(op)]


def members(random, bits):
    if bits == 1:
        return random.choice([[0], [1], [0, 1]])
    start = random.choice([0, 0, 1, -3, 1 << bits - 1, (1 << bits - 1) - 2, random.getrandbits(bits)])
    spread, step = random.randrange(bits), random.choice([0, 0, 1, 3])
    return [
        start + (random.getrandbits(spread) << step) & (1 << bits) - 1 for _ in range(random.randint(1, 3))
    ]


@pytest.mark.parametrize("op", INTEGER_OPS, ids=str)
def test_results_lie_in_the_range(op):
    random = Random(op.name)
    for _ in range(250):
        shared = random.choice([8, 32])
        sizes = [
            1 if kind == "b" else bits or shared
            for kind, bits in zip(op.operand_types, op.operand_bits, strict=True)
        ]
        free = random.choice([8, 16, 32]) if op.traits & CONVERSION else shared
        bits = 1 if op.result_type == "b" else op.result_bits or free
        operands = [members(random, size) for size in sizes]
        known = apply(op, bits, sizes[0], [reduce(union, map(exactly, values)) for values in operands])
        for values in product(*operands):
            result = fold(op, bits, sizes[0], list(values), 0)
            assert known.low <= result <= known.high and not result & ~known.ones, values
