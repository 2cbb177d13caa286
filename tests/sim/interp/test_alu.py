"""The kernels against the constant folder, which is written apart, on Python's own numbers."""

import itertools
import math
import random

import numpy as np
import pytest

from tepui.ir import floats
from tepui.ir.fold import fold
from tepui.ir.ops.op import ALU, CONVERSION, OPS
from tepui.sim.interp.alu import UNSIGNED, kernel

SIZES = {"f": (16, 32), "i": (8, 16, 32, 64), "x": (32,), "b": (1, 32)}
REALS = [0.0, 0.5, 1.0, 1.5, 2.5, 1e-7, 1e-40, 3e-9, 255.9, 2.0**31, 2.0**63, 3e38, math.inf, math.nan]


def shapes(op):
    shared = SIZES[op.operand_types[op.sized_by]] if op.sized_by >= 0 else (32,)
    if op.name in ("iand", "ior", "ixor", "inot", "ieq", "ine", "iadd", "ilt", "u2u", "i2i"):
        shared = (1, *shared)
    for size, truth in itertools.product(shared, SIZES["b"] if "b" in op.operand_types else (1,)):
        kinds = zip(op.operand_types, op.operand_bits, strict=True)
        sizes = tuple(bits or (truth if kind == "b" else size) for kind, bits in kinds)
        free = op.traits & CONVERSION or op.result_type == "b"
        for bits in (op.result_bits,) if op.result_bits else SIZES[op.result_type] if free else (size,):
            yield bits, sizes


def operand(rng, kind, bits):
    ones = (1 << bits) - 1
    if kind == "b":
        return rng.choice((0, ones))
    if rng.random() < 0.3:
        return rng.getrandbits(bits)
    if kind == "f":
        return floats.encode(rng.choice(REALS) * rng.choice((1, -1)), bits)
    return rng.choice((0, 1, 2, 7, 31, 32, 33, -1, -2, -140, ones >> 1, ~(ones >> 1))) & ones


@pytest.mark.parametrize("op", [op for op in OPS if op.traits & ALU], ids=str)
def test_kernel_agrees_with_the_folder(op):
    rng = random.Random(op.name)
    for (bits, sizes), flushed in itertools.product(shapes(op), (0, 48) if "f" in op.operand_types else (0,)):
        rows = [[operand(rng, *arg) for arg in zip(op.operand_types, sizes, strict=True)] for _ in range(120)]
        columns = zip(zip(*rows, strict=True), sizes, strict=True)
        with np.errstate(all="ignore"):
            results = kernel(op, bits, sizes, flushed)(*[np.array(c, UNSIGNED[size]) for c, size in columns])
        assert results.dtype == UNSIGNED[bits]
        for row, result in zip(rows, results.tolist(), strict=True):
            expected = fold(op, bits, sizes[0], row, flushed)
            if op.result_type == "f" and math.isnan(floats.decode(expected, bits)):
                assert math.isnan(floats.decode(result, bits))
            elif op.name == "pack_halves":  # either half may be any NaN
                halves = np.array([[result], [expected]], np.uint32).view(np.float16)
                assert np.array_equal(*halves, equal_nan=True)
            else:
                assert result == expected, (bits, sizes, flushed, [hex(value) for value in row])
