import math
from fractions import Fraction

import numpy as np
import pytest

from tepui.sim import floats

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def nearest(exact, dtype):
    """Round a rational to nearest even, without floating-point arithmetic."""
    guess = dtype(float(exact))
    candidates = [np.nextafter(guess, dtype(-np.inf)), guess, np.nextafter(guess, dtype(np.inf))]
    return min(candidates, key=lambda x: (abs(Fraction(float(x)) - exact), x.tobytes()[0] & 1))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_fma_rounds_once(dtype):
    rng = np.random.default_rng(1)
    a, b, c = (rng.standard_normal((3, 1500)) * 2.0 ** rng.integers(-6, 6, (3, 1500))).astype(dtype)
    c[:500] = -(a * b)[:500]
    exact = [
        Fraction(float(x)) * Fraction(float(y)) + Fraction(float(z)) for x, y, z in zip(a, b, c, strict=True)
    ]
    assert floats.fma(a, b, c).tolist() == [nearest(value, dtype) for value in exact]


def test_fma_breaks_a_tie_that_float64_would_round_twice():
    a = np.array([1 + 2.0**-12], np.float32)  # a x a lies halfway between two floats
    tiny = np.array([2.0**-80], np.float32)
    assert floats.fma(a, a, tiny)[0] == 1 + 2.0**-11 + 2.0**-23
    assert floats.fma(a, a, -tiny)[0] == 1 + 2.0**-11


def test_fma_special_values():
    a, b, c = np.array([[np.inf, np.inf, -0.0, 3e38], [0, 1, 1, 2], [1, 1, -0.0, -3e38]], np.float32)
    result = floats.fma(a, b, c)
    assert np.isnan(result[0])
    assert result[1:].tobytes() == np.array([np.inf, -0.0, 3e38], np.float32).tobytes()


@pytest.mark.parametrize(
    ("model", "reference", "low", "high", "ulps"),
    [
        (floats.rcp, lambda x: 1 / x, 1e-3, 1e3, 2.5),
        (floats.rsq, lambda x: x**-0.5, 1e-3, 1e3, 2),
        (floats.sqrt, math.sqrt, 1e-3, 1e3, 2),
        (floats.exp2, lambda x: 2**x, -100, 100, 3),
        (floats.log2, math.log2, 2, 1e6, 3),
    ],
)
def test_relative_bounds_of_vulkan(model, reference, low, high, ulps):
    x = np.random.default_rng(2).uniform(low, high, 2000).astype(np.float32)
    result = model(x)
    assert result.dtype == np.float32
    assert (np.abs(result - [reference(v) for v in x.tolist()]) <= ulps * np.spacing(result)).all()


@pytest.mark.parametrize(
    ("model", "reference"),
    [
        (floats.sin, math.sin),
        (floats.cos, math.cos),
        (floats.sin_turns, lambda x: math.sin(math.tau * x)),
        (floats.cos_turns, lambda x: math.cos(math.tau * x)),
    ],
)
def test_absolute_bounds_of_vulkan(model, reference):
    x = np.linspace(-math.pi, math.pi, 2001, dtype=np.float32)
    assert np.abs(model(x) - [reference(v) for v in x.tolist()]).max() < 2**-23


def test_quarter_turns_are_exact():
    turns = np.array([0, 0.25, 0.5, 0.75, 1000], np.float32)
    assert floats.sin_turns(turns).tolist() == [0, 1, 0, -1, 0]
    assert floats.cos_turns(turns).tolist() == [1, 0, -1, 0, 1]


def test_flush_keeps_signs_and_special_values():
    flushed = floats.flush(np.array([1e-39, -1e-39, 1.2e-38, np.inf, np.nan], np.float32))
    assert flushed[:4].tobytes() == np.array([0.0, -0.0, 1.2e-38, np.inf], np.float32).tobytes()
    assert np.isnan(flushed[4])


def test_half_toward_zero():
    x = np.array([1.0009, -1.0009, 1e6, np.inf], np.float32)
    assert floats.to_half_toward_zero(x).tolist() == [1, -1, 65504, np.inf]
