"""The form of a chip's timing table, and of a real GPU built from that chip. docs/timing.md explains both."""

from __future__ import annotations

from typing import Final, NamedTuple, final

GUESS: Final = "a guess"


class Fact(NamedTuple):
    value: float
    source: str  # who measured or published it, or GUESS


# What every table must say, as the timing model asks for it. A family adds what its instructions need.
# Times are in cycles, and rates are those of one core.
REQUIRED: Final = {
    "wave launch cycles": "between the starts of two waves",
    "start latency": "from a place falling free to the first instruction of the next workgroup",
    "barrier latency": "from the last wave's arrival to the next instruction",
    "banks": "of shared memory, each a word wide; 0 if it lies in the cache like any other memory",
    "bank pass cycles": "to serve one word from each bank",
    "line bytes": "of the core's own cache, which looks up one line a cycle",
    "cache bytes": "the size of that cache",
    "load bytes": "that it hands to the lanes in a cycle",
    "fill bytes": "that it takes from the next cache in a cycle",
    "load latency": "of a load that hits it",
    "sample latency": "of a texture read that hits it",
    "filtered texels": "bilinear results in a cycle",
    "fetched texels": "unfiltered results in a cycle",
    "filter bytes": "the widest texel that is filtered at the full rate",
    "atomic cycles": "for each lane of a wave that updates the same word of a buffer",
}


# What a table may leave out.
_DEFAULTS: Final = {
    # How many times as long memory takes to deliver a load whose lanes skip half or more of each line.
    "gapped read cost": Fact(1, GUESS),
    # From one of a wave's instructions to its next, on average, where no load is awaited.
    "issue cycles": Fact(2, GUESS),
}


@final
class Table:
    """One chip's constants, by name."""

    def __init__(self, facts: dict[str, Fact]) -> None:
        missing = [name for name in REQUIRED if name not in facts]
        if missing:
            raise ValueError(f"the timing table lacks {', '.join(missing)}")
        self.facts = {**_DEFAULTS, **facts}

    def __getitem__(self, name: str) -> float:
        return self.facts[name].value

    def but(self, facts: dict[str, Fact]) -> Table:
        """The table of a related chip."""
        return Table({**self.facts, **facts})


class Level(NamedTuple):
    """A cache that the cores share, or the memory behind them all."""

    name: str
    megabytes: float  # infinite for the memory
    gigabytes_a_second: float
    nanoseconds: float  # what a load from here takes beyond one from the core's own cache


class Gpu(NamedTuple):
    """One value of `--gpu`."""

    name: str
    title: str
    target: str
    table: Table
    cores: int
    megahertz: float  # under load
    levels: list[Level]  # the nearest first
    launch_microseconds: float  # to start a launch and see it end, however small
    source: str  # of all that the family's module does not mark as a guess
    unit_speeds: dict[str, float]  # beside the chip's rates, where its cores have or reach less of a unit
