"""How fast the Mali-T860 is, and the GPUs built from it. Arm publishes no latencies, so those are guesses."""

from __future__ import annotations

import math
from typing import Final

from tepui.cost.table import GUESS, Fact, Gpu, Level, Table

_GUIDE: Final = "Arm's guide to the Midgard shader core"

T860: Final = Table(
    {
        # Two pipes. clpeak's 50.3 GFLOPS on an RK3399 is 1.96 bundles of a vec4 multiply and add.
        "arithmetic bundles": Fact(2, _GUIDE),
        "load/store words": Fact(1, _GUIDE),  # of up to 128 bits, varyings included
        "arithmetic latency": Fact(30, GUESS),  # a thread has one bundle in the pipes at a time
        "arithmetic lanes": Fact(8, GUESS),  # in scalars, of which a bundle does about four
        "special lanes": Fact(2, _GUIDE),
        "resident waves": Fact(256, _GUIDE),
        "register words": Fact(256 * 16, _GUIDE),
        "uniform branch": Fact(12, GUESS),  # a branch, a jump and the join each end a bundle
        "divergent branch": Fact(12, GUESS),
        "wave launch cycles": Fact(1, GUESS),  # a wave is one thread
        "start latency": Fact(50, GUESS),
        "barrier latency": Fact(30, GUESS),
        "banks": Fact(0, _GUIDE),
        "bank pass cycles": Fact(0, _GUIDE),
        "line bytes": Fact(64, GUESS),
        "cache bytes": Fact(16 << 10, GUESS),
        "load bytes": Fact(16, GUESS),
        "fill bytes": Fact(16, GUESS),
        "load latency": Fact(40, GUESS),
        "sample latency": Fact(60, GUESS),
        "filtered texels": Fact(1, GUESS),
        "fetched texels": Fact(1, GUESS),
        "filter bytes": Fact(4, GUESS),
        "atomic cycles": Fact(1, GUESS),
    }
)
TABLES: Final = {"mali-t860": T860}

# All guesses. The times are beyond a hit in the core's cache.
_L2_KILOBYTES_A_CORE: Final = 64
_L2_BYTES_A_CORE: Final = 16  # in a cycle
_L2_NANOSECONDS: Final = 60.0
_MEMORY_NANOSECONDS: Final = 300.0

_CLPEAK: Final = "clpeak's report for a Rock Pi 4B, with Arm's OpenCL driver; the L2 cache is a guess"
_PHONE: Final = "the published count of cores and clock; the rest is a guess"


def _gpu(name: str, title: str, cores: int, clock: float, speed: float, launch: float, source: str) -> Gpu:
    """`speed` is the GB/s that the GPU gets from memory, and `launch` is in microseconds."""
    megabytes, cached = _L2_KILOBYTES_A_CORE * cores / 1024, _L2_BYTES_A_CORE * cores * clock / 1000
    levels = [
        Level("L2 cache", megabytes, cached, _L2_NANOSECONDS),
        Level("memory", math.inf, speed, _MEMORY_NANOSECONDS),
    ]
    return Gpu(name, title, "mali-t860", T860, cores, clock, levels, launch, source, {})


GPUS: Final = [
    _gpu("rk3399", "Rockchip RK3399 (Rock Pi 4, Pinebook Pro)", 4, 800.0, 8.7, 260.0, _CLPEAK),
    _gpu("helio-p10", "MediaTek Helio P10 (Xperia XA)", 2, 700.0, 5.0, 260.0, _PHONE),
]
