"""How fast Arm's chips are, and the GPUs built from them. The units' rates are with the statistics.

Arm publishes no latencies, so all of those are guesses.
"""

from __future__ import annotations

import math
from typing import Final

from tepui.cost.prices import Prices
from tepui.cost.table import GUESS, Fact, Gpu, Level, Table
from tepui.targets.mali import abi
from tepui.targets.mali.architecture import Architecture
from tepui.targets.mali.bifrost import statistics as bifrost
from tepui.targets.mali.valhall import statistics as valhall

_GUIDES: Final = "Arm's guides to the Bifrost and Valhall shader cores"

BIFROST: Final = Table(
    {
        "arithmetic lanes": Fact(bifrost.RATES["arith"], _GUIDES),
        "special lanes": Fact(bifrost.RATES["arith"] / 2, GUESS),
        "resident waves": Fact(96, _GUIDES),
        "register words": Fact(abi.BIFROST_CORE_REGISTERS, _GUIDES),
        "uniform branch": Fact(2, GUESS),  # a branch and a jump
        "divergent branch": Fact(2, GUESS),  # lanes part and meet by themselves
        "wave launch cycles": Fact(8, _GUIDES),  # a thread a cycle
        "start latency": Fact(50, GUESS),
        "barrier latency": Fact(20, GUESS),
        "arithmetic latency": Fact(4, GUESS),  # a warp issues at most this often
        "issue cycles": Fact(4, GUESS),  # likewise
        "banks": Fact(0, _GUIDES),
        "bank pass cycles": Fact(0, _GUIDES),
        "line bytes": Fact(64, _GUIDES),
        "cache bytes": Fact(16 << 10, _GUIDES),
        "load bytes": Fact(64, _GUIDES),
        "fill bytes": Fact(32, GUESS),
        "load latency": Fact(40, GUESS),
        "sample latency": Fact(80, GUESS),
        "varying latency": Fact(20, GUESS),
        "filtered texels": Fact(bifrost.RATES["texture"], _GUIDES),
        "fetched texels": Fact(bifrost.RATES["texture"], _GUIDES),
        "filter bytes": Fact(4, _GUIDES),
        "atomic cycles": Fact(1, GUESS),
    }
)
VALHALL: Final = BIFROST.but(
    {
        "arithmetic lanes": Fact(valhall.RATES["fma"], _GUIDES),
        "special lanes": Fact(valhall.RATES["sfu"], _GUIDES),
        "resident waves": Fact(128, _GUIDES),
        "register words": Fact(abi.VALHALL_CORE_REGISTERS, _GUIDES),
        "wave launch cycles": Fact(4, GUESS),
        "cache bytes": Fact(32 << 10, GUESS),
        "gapped read cost": Fact(2, "clpeak on two RK3588 boards, at 32 and 64 bytes a lane"),
        "filtered texels": Fact(valhall.RATES["texture"], _GUIDES),
        "fetched texels": Fact(valhall.RATES["texture"], _GUIDES),
    }
)
TABLES: Final = {"mali-g52": BIFROST, "mali-g610": VALHALL}
_BIFROST_PRICES: Final = Prices(BIFROST, 8)
_VALHALL_PRICES: Final = Prices(VALHALL, 16)


def prices_of(arch: Architecture) -> Prices:
    return _BIFROST_PRICES if arch.has_clauses else _VALHALL_PRICES


# All guesses. The times are beyond a hit in the core's cache.
_L2_NANOSECONDS: Final = 60.0
_MEMORY_NANOSECONDS: Final = 300.0
_L2_BYTES_A_CORE: Final = 32  # in a cycle
_LAUNCH_MICROSECONDS: Final = 20.0

_CLPEAK: Final = "clpeak's report at clehaxze.tw; the size of its L2 cache is a guess"
_PHONE: Final = "published counts of cores and clocks (the Kirin's are unconfirmed); the rest is a guess"
# A G52's core has two or three execution engines of eight lanes. The phones' are taken to have two.
_TWO_ENGINES: Final = {"arith": 16 / bifrost.RATES["arith"]}
# Of a G610 core's 64 multiply-adds a cycle, clpeak reaches 59.
_SUSTAINED: Final = {"fma": 59 / valhall.RATES["fma"]}

# Cores, MHz, L2 in KB, and the GB/s that the GPU gets from memory. The first of each target is its default.
_CHIPS: Final[list[tuple[str, str, str, int, int, int, int, str]]] = [
    ("g52-mc2", "Mali-G52 MC2, with three engines a core", "mali-g52", 2, 850, 256, 11, GUESS),
    ("helio-g85", "MediaTek Helio G85 (Galaxy A05, Redmi 13C)", "mali-g52", 2, 1000, 256, 11, _PHONE),
    ("helio-g80", "MediaTek Helio G80 (Galaxy A14, Redmi 9)", "mali-g52", 2, 950, 256, 11, _PHONE),
    ("exynos-850", "Samsung Exynos 850 (Galaxy A13)", "mali-g52", 1, 820, 128, 8, _PHONE),
    ("kirin-810", "HiSilicon Kirin 810 (Huawei P40 lite)", "mali-g52", 6, 820, 512, 13, _PHONE),
    ("rk3588", "Rockchip RK3588", "mali-g610", 4, 1000, 1024, 27, _CLPEAK),
    (
        "dimensity-7200",
        "MediaTek Dimensity 7200 (Redmi Note 13 Pro+)",
        "mali-g610",
        4,
        1130,
        1024,
        27,
        _PHONE,
    ),
    ("dimensity-8100", "MediaTek Dimensity 8100 (Poco X4 GT)", "mali-g610", 6, 860, 2048, 40, _PHONE),
    ("dimensity-8200", "MediaTek Dimensity 8200 (Xiaomi 13T)", "mali-g610", 6, 950, 2048, 40, _PHONE),
]


def _gpu(name: str, title: str, target: str, cores: int, clock: int, l2: int, speed: int, source: str) -> Gpu:
    levels = [
        Level("L2 cache", l2 / 1024, _L2_BYTES_A_CORE * cores * clock / 1000, _L2_NANOSECONDS),
        Level("memory", math.inf, float(speed), _MEMORY_NANOSECONDS),
    ]
    table = TABLES[target]
    speeds = _SUSTAINED if table is VALHALL else _TWO_ENGINES if source == _PHONE else {}
    return Gpu(name, title, target, table, cores, float(clock), levels, _LAUNCH_MICROSECONDS, source, speeds)


GPUS: Final = [_gpu(*chip) for chip in _CHIPS]
