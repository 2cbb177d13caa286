"""How fast AMD's chips are, and the GPUs built from them. A core is a compute unit."""

from __future__ import annotations

import math
from functools import cache
from typing import Final

from tepui.cost.prices import Prices
from tepui.cost.table import GUESS, Fact, Gpu, Level, Table
from tepui.targets.amd.isa.chip import Chip

_GUIDES: Final = "AMD's RDNA white paper and instruction set guides"
_TRACES: Final = "tinygrad's thread traces of a gfx1100 and a gfx1201"
_PERFTEST: Final = "sebbbi/perftest, on RDNA 1"
_CHIPS_AND_CHEESE: Final = "Chips and Cheese, Microbenchmarking AMD's RDNA 3 Graphics Architecture"
_RAY_RATES: Final = "AMD's RDNA 2 and RDNA 4 launch material: 4 boxes or 1 triangle a cycle, then 8 or 2"
_CONVOLUTION: Final = "fitted to AutoTuningAssociation/benchmark_hub's convolution on a W7800"

# The latencies of arithmetic are in `cost.py`, as the compiler's scheduler asks for them by opcode.
_RDNA2: Final = Table(
    {
        "simds": Fact(2, _GUIDES),  # each has its own vector and scalar ALU
        "arithmetic lanes": Fact(64, _GUIDES),
        "special lanes": Fact(16, _GUIDES),
        "resident waves": Fact(32, _GUIDES),
        "register words": Fact(64 << 10, _GUIDES),
        # Three and four scalar instructions, half of whose time is taken to pass beside vector work.
        "uniform branch": Fact(1.5, GUESS),
        "divergent branch": Fact(2, GUESS),
        "wave launch cycles": Fact(16, GUESS),  # a wave a cycle for each shader engine
        "start latency": Fact(200, GUESS),
        "barrier latency": Fact(20, GUESS),
        "taken branch": Fact(9, _TRACES),
        "branch condition": Fact(9, _TRACES),  # beyond the latency of the compare
        "vector to memory": Fact(13, _TRACES),  # beyond the latency of what computes an access's operand
        "banks": Fact(32, _GUIDES),
        "bank pass cycles": Fact(1.7, _CONVOLUTION),  # the guides' peak is 1
        "shared latency": Fact(31, _TRACES),
        "line bytes": Fact(128, _GUIDES),
        "cache bytes": Fact(16 << 10, _GUIDES),
        "load bytes": Fact(128, _PERFTEST),
        "fill bytes": Fact(64, GUESS),
        "load latency": Fact(90, GUESS),
        "sample latency": Fact(130, GUESS),
        "usual latency": Fact(160, GUESS),  # for the static cost, which cannot tell hits from misses
        "filtered texels": Fact(4, _GUIDES),
        "fetched texels": Fact(16, _PERFTEST),
        "filter bytes": Fact(8, _GUIDES),
        "nodes tested": Fact(1, _RAY_RATES),  # each for one ray
        "atomic cycles": Fact(1, GUESS),
        "scalar load cycles": Fact(2.8, _PERFTEST),  # 9.0 ms at any width, where 4 cycles take 12.9
        "scalar latency": Fact(42, _CHIPS_AND_CHEESE),  # 17.4 ns
        "export channel cycles": Fact(1, GUESS),
        "export latency": Fact(16, GUESS),
    }
)
_RDNA3: Final = _RDNA2.but(
    {
        "register words": Fact(96 << 10, _GUIDES),
        "cache bytes": Fact(32 << 10, _CHIPS_AND_CHEESE),
        "scalar latency": Fact(38, _CHIPS_AND_CHEESE),  # 15.4 ns
    }
)
# No time of a whole kernel on RDNA 4 was at hand. Its first cache is as large as RDNA 3's.
TABLES: Final = {"gfx1030": _RDNA2, "gfx1100": _RDNA3, "gfx1201": _RDNA3}
# What the schedulers expect, on any of them.
VMEM_LATENCY: Final[int] = int(_RDNA2["usual latency"])
LDS_LATENCY: Final[int] = int(_RDNA2["shared latency"])
SMEM_LATENCY: Final[int] = int(_RDNA2["scalar latency"])
SIMDS: Final[int] = int(_RDNA2["simds"])


@cache
def prices_of(chip: Chip) -> Prices:
    prices = Prices(TABLES[chip.name], chip.wave)
    prices.double = chip.double_cycles * prices.arithmetic
    return prices


@cache
def worth_a_skip(chip: Chip) -> int:
    """The issue cycles that cost as much to run with no lanes as a branch round them does."""
    prices, table = prices_of(chip), TABLES[chip.name]
    branch = table["divergent branch"] / 4 * prices.arithmetic  # one of an `if`'s four instructions
    stall = prices.stall(table["branch condition"], prices.waves)
    return round(prices.worth_skipping(branch + stall) / prices.arithmetic)


# Beyond a hit in the core's cache. Only the Infinity Cache's is measured: 128.4 ns less 15.4, by Chips and
# Cheese on an RX 7900 XTX. The others, the caches' bandwidths and the launch's time are guesses.
_L2_NANOSECONDS: Final = 50.0
_INFINITY_NANOSECONDS: Final = 113.0
_MEMORY_NANOSECONDS: Final = 210.0
_L2_BYTES_A_CORE: Final = 32  # in a cycle
_INFINITY_SPEED: Final = 3.0  # times the memory's
_MEMORY_EFFICIENCY: Final = 0.9
_LAUNCH_MICROSECONDS: Final = 2.0

# Cores, boost clock in MHz, L2 and Infinity Cache in MB, and memory in GB/s. The first of each target is its
# default. The cards' cores and caches are from ROCm's table of GPU specifications.
_CARDS: Final[list[tuple[str, str, str, int, int, int, int, int]]] = [
    ("rx-6800", "Radeon RX 6800", "gfx1030", 60, 2105, 4, 128, 512),
    ("rx-6900-xt", "Radeon RX 6900 XT", "gfx1030", 80, 2250, 4, 128, 512),
    ("rx-6800-xt", "Radeon RX 6800 XT", "gfx1030", 72, 2250, 4, 128, 512),
    ("rx-6700-xt", "Radeon RX 6700 XT", "gfx1030", 40, 2581, 3, 96, 384),
    ("rx-6600", "Radeon RX 6600", "gfx1030", 28, 2491, 2, 32, 224),
    ("radeon-680m", "Radeon 680M, with LPDDR5-6400", "gfx1030", 12, 2200, 2, 0, 102),
    ("steam-deck", "Steam Deck", "gfx1030", 8, 1600, 1, 0, 88),
    ("rx-7900-xtx", "Radeon RX 7900 XTX", "gfx1100", 96, 2500, 6, 96, 960),
    ("rx-7900-xt", "Radeon RX 7900 XT", "gfx1100", 84, 2400, 6, 80, 800),
    ("w7800", "Radeon Pro W7800", "gfx1100", 70, 2525, 6, 64, 576),
    ("rx-7800-xt", "Radeon RX 7800 XT", "gfx1100", 60, 2430, 4, 64, 624),
    ("rx-7700-xt", "Radeon RX 7700 XT", "gfx1100", 54, 2544, 4, 48, 432),
    ("rx-7600", "Radeon RX 7600", "gfx1100", 32, 2655, 2, 32, 288),
    ("radeon-780m", "Radeon 780M, with LPDDR5-6400", "gfx1100", 12, 2700, 2, 0, 102),
    ("rx-9070-xt", "Radeon RX 9070 XT", "gfx1201", 64, 2970, 8, 64, 640),
    ("rx-9070", "Radeon RX 9070", "gfx1201", 56, 2520, 8, 64, 640),
    ("r9700", "Radeon AI Pro R9700", "gfx1201", 64, 2920, 8, 64, 640),
    ("rx-9060-xt", "Radeon RX 9060 XT", "gfx1201", 32, 3130, 4, 32, 320),
]
# What has not been found in a published specification or review.
_UNCONFIRMED: Final = {
    **dict.fromkeys(["rx-6600", "rx-7800-xt", "rx-7700-xt", "rx-7600"], "its clock and bandwidth are"),
    **dict.fromkeys(["radeon-680m", "radeon-780m"], "all its figures are"),
    "rx-6700-xt": "its bandwidth is",
    "w7800": "its clock is",
    "steam-deck": "the size of its L2 cache is",
}


def _gpu(
    name: str, title: str, target: str, cores: int, clock: int, l2: int, infinity: int, speed: int
) -> Gpu:
    levels = [Level("L2 cache", float(l2), _L2_BYTES_A_CORE * cores * clock / 1000, _L2_NANOSECONDS)]
    if infinity:
        levels.append(
            Level("Infinity Cache", float(infinity), _INFINITY_SPEED * speed, _INFINITY_NANOSECONDS)
        )
    levels.append(Level("memory", math.inf, _MEMORY_EFFICIENCY * speed, _MEMORY_NANOSECONDS))
    source = "published specifications"
    if name in _UNCONFIRMED:
        source += f", but {_UNCONFIRMED[name]} unconfirmed"
    return Gpu(
        name, title, target, TABLES[target], cores, float(clock), levels, _LAUNCH_MICROSECONDS, source, {}
    )


GPUS: Final = [_gpu(*card) for card in _CARDS]
