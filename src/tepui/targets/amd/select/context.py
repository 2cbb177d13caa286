"""What the selectors of one shader share."""

from __future__ import annotations

from typing import final

from tepui.analysis.divergence import Divergence
from tepui.backend.mir import SCALAR, MachineBlock, Value
from tepui.backend.select.addresses import Arrays
from tepui.backend.select.cursor import Cursor, ScopedCache
from tepui.backend.select.survey import Survey
from tepui.ir.nodes import Shader
from tepui.targets.amd.abi import Launch
from tepui.targets.amd.select.emitter import Emitter
from tepui.targets.amd.select.values import Values


@final
class DescriptorUses:
    """Descriptors at constant places, each keyed by its set, offset and size."""

    def __init__(self) -> None:
        self.by_block: dict[int, list[int]] = {}  # in order of use
        self.upcoming: list[int] = []  # in the rest of the current block, the next one last
        self.recent: list[int] = []  # those that may still be in registers, the latest last
        self.budget = 0  # in SGPRs

    def are_many(self) -> bool:
        return len({key for keys in self.by_block.values() for key in keys}) > 2


@final
class Known:
    """Values that are made once and used again wherever their block dominates."""

    def __init__(self, cursor: Cursor) -> None:
        scope = cursor.scope
        self.masks: ScopedCache[int, Value] = ScopedCache(scope)  # of booleans kept in SCC, by IR id
        self.descriptors: ScopedCache[int, Value] = ScopedCache(scope)
        self.gathering_samplers: ScopedCache[int, Value] = ScopedCache(scope)  # by the plain one's id
        self.sums: ScopedCache[tuple[int, int], Value] = ScopedCache(scope)  # by a value's id and a constant
        self.pairs: ScopedCache[tuple[int, int], Value] = ScopedCache(scope)  # by the ids of the halves
        self.lane_addresses: ScopedCache[int, Value] = ScopedCache(scope)  # for shuffles, by the lane's id
        self.named: ScopedCache[str, Value] = ScopedCache(scope)


@final
class Selector:
    def __init__(self, shader: Shader, launch: Launch, divergence: Divergence, survey: Survey) -> None:
        self.shader = shader
        self.launch = launch
        self.chip = launch.chip
        self.divergence = divergence
        self.survey = survey
        self.arrays = Arrays(shader)
        self.e = Emitter(launch.chip)
        self.program = self.e.program
        self.masks = self.e.masks
        self.v = Values(shader, self.e, divergence)
        self.known = Known(self.e)
        self.descriptors = DescriptorUses()
        self.makes_calls = False
        self.has_halves = False  # some value has 16 bits
        self.scalar_chains: list[int] = []  # see `scalar_floats.py`
        self.without_helpers: set[int] = set()  # the ids of texture reads that only real lanes need
        self.arguments: dict[str, Value] = {}  # see `arguments.py`
        self.system_values: list[str] = []  # those read from the trap handler's registers
        self.message_payload: Value | None = None  # what m0 was last given, and in which block
        self.message_block: MachineBlock | None = None

    def argument(self, name: str, bank: int = SCALAR) -> Value:
        if name not in self.arguments:
            self.arguments[name] = self.e.new(bank)
        return self.arguments[name]
