"""How fast Qualcomm's chips are, and the GPUs built from them.

A core here is what Mesa counts waves on: half of a shader processor, with two schedulers of 64 lanes each.
Qualcomm publishes no latencies. Mesa found a few by counting idle slots, and the rest are guesses.
"""

from __future__ import annotations

import math
from typing import Final

from tepui.cost.table import GUESS, Fact, Gpu, Level, Table
from tepui.targets.adreno.isa.table import A6XX, A7XX

_MESA: Final = "Mesa's ir3.h, from counting idle slots on an a6xx"
_DEVICES: Final = "Mesa's table of devices"
_CLPEAK: Final = "clpeak on an Adreno 643, which has four cores: 807 GFLOPS in 32 bits and 1,535 in 16"
_ARCHPROBE: Final = "ArchProbe's report on an Adreno 640"

_TABLE: Final = Table(
    {
        "wave launch cycles": Fact(8, GUESS),
        "start latency": Fact(50, GUESS),
        "barrier latency": Fact(20, GUESS),
        "schedulers": Fact(2, _CLPEAK),
        # Of its scheduler. Other waves fill most: a chain with three idle slots a step is nearly as fast.
        "idle slot cycles": Fact(0.1, "fitted to the same clpeak's rates for scalars and pairs"),
        "arithmetic lanes": Fact(128, _CLPEAK),
        "resident waves": Fact(16, _DEVICES),
        "register words": Fact(32 << 10, _DEVICES),
        "uniform branch": Fact(3, GUESS),  # a branch, a jump, and the idle slots after a comparison
        "divergent branch": Fact(3, GUESS),
        "special lanes": Fact(16, GUESS),  # in a cycle, of category 4
        "special latency": Fact(10, _MESA),
        "scalar latency": Fact(6, "Mesa's ir3.h, from the idle slots in Qualcomm's own code"),
        "shared latency": Fact(10, GUESS),
        "constant latency": Fact(22, _MESA),
        "crossing lanes": Fact(32, GUESS),  # in a cycle, of shuffles and derivatives
        "banks": Fact(32, GUESS),
        "bank pass cycles": Fact(2, _ARCHPROBE),  # 146 GB/s is 62 bytes a cycle for each core
        "line bytes": Fact(64, _ARCHPROBE),
        "cache bytes": Fact(2 << 10, GUESS),
        "load bytes": Fact(41, _ARCHPROBE),  # 96 GB/s
        "fill bytes": Fact(41, _ARCHPROBE),
        "load latency": Fact(110, GUESS),  # Mesa's own
        "sample latency": Fact(64, _MESA),
        "filtered texels": Fact(8, GUESS),
        "fetched texels": Fact(8, GUESS),
        "filter bytes": Fact(4, GUESS),
        "atomic cycles": Fact(2, GUESS),
    }
)
# Nothing has been measured on an a7xx, so it has the older generation's table, with its own registers.
TABLES: Final = {A6XX: _TABLE, A7XX: _TABLE.but({"register words": Fact(48 << 10, _DEVICES)})}

# All guesses. The times are beyond a hit in the core's cache.
_L2_NANOSECONDS: Final = 40.0
_MEMORY_NANOSECONDS: Final = 250.0
_L2_BYTES_A_CORE: Final = 32  # in a cycle
_LAUNCH_MICROSECONDS: Final = 20.0
_SOURCE: Final = "cores from Mesa's table of devices; the clock is unconfirmed, and the rest is a guess"

# Cores, MHz, L2 in KB, and the GB/s that the GPU gets from memory. The first of each target is its default.
_CHIPS: Final[list[tuple[str, str, int, int, int, int, int]]] = [
    ("snapdragon-888", "Snapdragon 888 (Galaxy S21, OnePlus 9)", A6XX, 6, 840, 512, 40),
    ("qcm6490", "Qualcomm QCM6490, with an Adreno 643 (Fairphone 5)", A6XX, 4, 812, 256, 20),
    (
        "snapdragon-8cx-gen3",
        "Snapdragon 8cx Gen 3, with an Adreno 690 (ThinkPad X13s)",
        A6XX,
        16,
        690,
        512,
        50,
    ),
    ("snapdragon-8-gen2", "Snapdragon 8 Gen 2 (Galaxy S23, OnePlus 11)", A7XX, 12, 680, 1024, 52),
    ("quest-3", "Snapdragon XR2 Gen 2 (Meta Quest 3)", A7XX, 12, 545, 1024, 45),
    ("snapdragon-8s-gen3", "Snapdragon 8s Gen 3, with an Adreno 735 (Poco F6)", A7XX, 6, 1100, 512, 52),
    ("snapdragon-x-elite", "Snapdragon X Elite, with an Adreno X1-85", A7XX, 12, 1250, 1024, 105),
]


def _gpu(name: str, title: str, generation: int, cores: int, clock: int, l2: int, speed: int) -> Gpu:
    levels = [
        Level("L2 cache", l2 / 1024, _L2_BYTES_A_CORE * cores * clock / 1000, _L2_NANOSECONDS),
        Level("memory", math.inf, float(speed), _MEMORY_NANOSECONDS),
    ]
    target, table = "adreno-660" if generation == A6XX else "adreno-740", TABLES[generation]
    return Gpu(name, title, target, table, cores, float(clock), levels, _LAUNCH_MICROSECONDS, _SOURCE, {})


GPUS: Final = [_gpu(*chip) for chip in _CHIPS]
