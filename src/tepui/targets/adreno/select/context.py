"""What the selectors of one program share: where each IR value is, and what may be folded into its user."""

from __future__ import annotations

from typing import final

from tepui.analysis.divergence import Divergence
from tepui.analysis.ranges import Ranges
from tepui.backend.mir import MachineInstr, RegisterClass, Value
from tepui.backend.select.cursor import ScopedCache
from tepui.backend.select.survey import Survey
from tepui.ir import floats
from tepui.ir.nodes import Block, Instr, Shader
from tepui.ir.ops.op import Op
from tepui.opt.fuse import only_summed
from tepui.targets.adreno.layout import Layout
from tepui.targets.adreno.machine import PREDICATE, operation_of
from tepui.targets.adreno.select.emitter import Emitter, Source, number
from tepui.targets.adreno.select.preloads import Preloads


@final
class Selection:
    """A boolean is 0 or 1 in a full register. A byte is the low bits of a register of either size."""

    def __init__(
        self, shader: Shader, blocks: list[Block], survey: Survey, layout: Layout, lanes: int
    ) -> None:
        self.shader = shader
        self.interface = shader.interface
        self.blocks = blocks
        self.survey = survey
        self.layout = layout
        self.arch = layout.arch
        self.lanes = lanes
        self.e = Emitter(layout)
        self.preloads = Preloads(self.e, layout.launch)
        self.ranges = Ranges(shader, blocks, lanes)
        self.divergence = Divergence(shader, blocks) if len(blocks) > 1 else None
        self.block = shader.entry
        self.moved = [False] * shader.next_id  # by id: it is the preamble's work
        self.only_summed = only_summed(blocks, shader.next_id, exact_too=True)  # by id
        self.outputs: dict[int, Instr] = {}  # by 4 * location + component
        self.stopping_kills: set[int] = set()  # by id
        self.votes = False  # subgroup operations can tell whether a lane has stopped
        self.helpers_end: Instr | Block | None = None  # they must retire after it, or as it starts
        self.demoted: Value | None = None  # 1 in lanes that have become helpers, if the shader asks
        self.interpolations: dict[int, list[list[Value]]] = {}  # by its result: the sources of a `bary.f`
        self.sixteenths: dict[int, Source] = {}  # by the id of a pixel's x or y: sixteen times that
        self.widened: dict[int, Value] = {}  # by a 32-bit float: the 16-bit one that it was made from
        self.half_conditions: ScopedCache[int, Source] = ScopedCache(self.e.scope)  # by id
        self._sources: list[Source | None] = [None] * shader.next_id
        self._vectors: dict[int, list[Source]] = {}
        self._makers: list[MachineInstr | None] = [None] * shader.next_id

    def source(self, value: Instr) -> Source:
        if value.is_floating():
            return number(value.imm, value.bits == 16 or value.bits == 8)
        source = self._sources[value.id]
        assert source is not None, value
        return source

    def has(self, value: Instr) -> bool:
        return value.is_floating() or self._sources[value.id] is not None

    def bits(self, value: Instr) -> Source:
        """For an instruction that has no float modifiers."""
        source = self.source(value)
        return Source(self.e.plain(source)) if source.modifiers else source

    def all_bits(self, values: list[Instr]) -> list[Source]:
        return [self.bits(value) for value in values]

    def define(self, value: Instr, source: Source) -> None:
        self._sources[value.id] = source

    def define_made(self, value: Instr, source: Source) -> None:
        """By the last instruction, which a user may repeat with another kind of result."""
        self._sources[value.id] = source
        self._makers[value.id] = self.e.block.instrs[-1]

    def define_components(self, vector: Instr, sources: list[Source]) -> None:
        """Those after the last that is used may be left out."""
        if vector.comps == 1:
            self._sources[vector.id] = sources[0]
        else:
            self._vectors[vector.id] = sources

    def component(self, vector: Instr, index: int) -> Source:
        return self._vectors[vector.id][index]

    def used_count(self, vector: Instr) -> int:
        return self.survey.used_components(vector).bit_length()

    def folds(self, value: Instr, op: Op) -> bool:
        """Whether it is this op, and would go if its one user took over its work."""
        return value.op is op and value.uses == 1 and self.is_near(value)

    def is_near(self, value: Instr) -> bool:
        """Whether its operands are at hand, and reading them again keeps none alive for long."""
        return value.block is self.block and not self.moved[value.id]

    def remade(self, value: Instr, result: RegisterClass, flags: int = 0) -> Source | None:
        maker = self._makers[value.id] if not value.is_floating() and self.is_near(value) else None
        if maker is None or (result is PREDICATE and operation_of(maker).category != 2):
            return None
        return self.e.again(maker, result, flags)

    def is_plain_sum(self, total: Instr) -> bool:
        """Whether an `iadd` has not folded in one of its own operands."""
        return self._makers[total.id] is not None

    def narrower(self, source: Source) -> Source | None:
        """The same float in 16 bits, if that is at hand."""
        if source.is_number():
            bits = floats.exact_half(source.value.number)
            return number(bits, True) if bits >= 0 else None
        half = self.widened.get(source.value.id)
        return None if half is None else Source(half, source.modifiers)

    def highest(self, value: Instr) -> int:
        return self.ranges.of(value).high
