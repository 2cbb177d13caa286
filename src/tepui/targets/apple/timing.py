"""How fast the M1's cores are, and the GPUs built from them. Apple publishes only peak rates.

Arithmetic is measured. Nearly all that concerns memory and textures is a guess.
"""

from __future__ import annotations

import math
from typing import Final, NamedTuple

from tepui.cost.table import GUESS, Fact, Gpu, Level, Table

_OCCUPANCY: Final = "the first row of Mesa's table of occupancy"
_TURNER: Final = "philipturner/metal-benchmarks, on an M1 Max"

TABLE: Final = Table(
    {
        "schedulers": Fact(4, _TURNER),  # each has a simple pipe and a complex one
        "most threads": Fact(3072, _TURNER),  # with few registers. Mesa's table stops at a workgroup's 1,024
        "complex issue": Fact(
            2, f"fitted to the mixes of {_TURNER}"
        ),  # the simple pipe's cycles that one takes
        "arithmetic lanes": Fact(128, _TURNER),
        "special lanes": Fact(32, _TURNER),
        "resident waves": Fact(32, _OCCUPANCY),
        "register words": Fact(52 << 10, _OCCUPANCY),
        "uniform branch": Fact(
            5, GUESS
        ),  # an `if` with two arms changes the mask three times, and jumps twice
        "divergent branch": Fact(3, GUESS),
        "wave launch cycles": Fact(8, GUESS),
        "start latency": Fact(100, GUESS),
        "barrier latency": Fact(20, GUESS),
        "taken branch": Fact(8, GUESS),
        "banks": Fact(32, GUESS),
        "bank pass cycles": Fact(2, GUESS),  # which is the cache's rate
        "shared latency": Fact(30, GUESS),
        "line bytes": Fact(128, _TURNER),
        "cache bytes": Fact(8 << 10, _TURNER),
        "load bytes": Fact(64, _TURNER),
        "fill bytes": Fact(32, _TURNER),
        "load latency": Fact(60, GUESS),
        "sample latency": Fact(120, GUESS),
        "filtered texels": Fact(8, "the M1's published 82 gigatexels a second"),
        "fetched texels": Fact(8, GUESS),
        "filter bytes": Fact(4, GUESS),
        "atomic cycles": Fact(1, GUESS),
        "varying cycles": Fact(1, GUESS),  # for a SIMD-group's component, interpolated or stored
        "varying latency": Fact(12, GUESS),
    }
)


class Pace(NamedTuple):  # not a plain tuple: mypyc cannot read a constant one of floats
    cycles: float  # for which an instruction holds a scheduler's pipe
    latency: float


# All are by the same author, but that the two steps of a sine were measured only together.
SIMPLE: Final = Pace(1.0, 2.2)
SELECT_32: Final = Pace(1.0, 4.7)
ADD_64: Final = Pace(4.0, 10.0)
ACROSS_LANES: Final = Pace(2.0, 4.0)
REDUCTION: Final = Pace(16.0, 30.0)
COMPLEX: Final = Pace(4.0, 4.0)
MULTIPLY_64: Final = Pace(8.0, 9.8)
FUNCTIONS: Final[dict[str, Pace]] = {
    "rcp": Pace(6.0, 6.5),
    "rsqrt": Pace(8.0, 9.0),
    "rsqrts": Pace(8.0, 9.0),
    "sinr": Pace(5.0, 5.0),
    "sinc": Pace(5.0, 5.0),
}

# All guesses. The times are beyond a hit in the core's cache.
_L2_NANOSECONDS: Final = 60.0
_SYSTEM_CACHE_NANOSECONDS: Final = 190.0
_MEMORY_NANOSECONDS: Final = 300.0
_MEMORY_EFFICIENCY: Final = 0.9
_LAUNCH_MICROSECONDS: Final = 10.0

# Cores, MHz, the L2 cache in KB, the system's cache in MB, and memory in GB/s. The first is the default.
_CHIPS: Final[list[tuple[str, str, int, int, int, int, int]]] = [
    ("m1", "Apple M1, with 8 cores", 8, 1278, 768, 8, 68),
    ("m1-7", "Apple M1, with 7 cores (MacBook Air, iMac)", 7, 1278, 768, 8, 68),
    ("m1-pro", "Apple M1 Pro, with 16 cores", 16, 1296, 256, 24, 200),
    ("m1-max", "Apple M1 Max, with 32 cores", 32, 1296, 512, 48, 400),
    ("m1-ultra", "Apple M1 Ultra, with 64 cores", 64, 1296, 1024, 96, 800),
]


def _gpu(name: str, title: str, cores: int, clock: int, l2: int, system: int, speed: int) -> Gpu:
    levels = [
        Level("L2 cache", l2 / 1024, TABLE["fill bytes"] * cores * clock / 1000, _L2_NANOSECONDS),
        Level("system cache", float(system), 2.0 * speed, _SYSTEM_CACHE_NANOSECONDS),
        Level("memory", math.inf, _MEMORY_EFFICIENCY * speed, _MEMORY_NANOSECONDS),
    ]
    source = "published counts of cores and bandwidths; clocks and caches from philipturner/metal-benchmarks"
    return Gpu(name, title, "apple-m1", TABLE, cores, float(clock), levels, _LAUNCH_MICROSECONDS, source, {})


GPUS: Final = [_gpu(*chip) for chip in _CHIPS]
