"""Where each IR value is, as selection goes.

Every value gets a plain source. One that only negates, widens or picks part of another also gets a
*view*: that other value's source with modifiers. A user takes the view if it can, and dead code
removal drops the plain form if all did.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.select.survey import Survey
from tepui.ir.nodes import Instr, Shader
from tepui.ir.ops.core import CONST, UNDEF
from tepui.targets.mali.instruction import (
    NO_SOURCE,
    SWIZZLE_MASK,
    VALUE_SHIFT,
    ZERO,
    Source,
    constant,
    modified,
    swizzled,
)
from tepui.targets.mali.operation import NO_IMMEDIATES, bare
from tepui.targets.mali.select import idioms
from tepui.targets.mali.select.emitter import Emitter
from tepui.targets.mali.select.sources import BYTES, H00, H1, H10, H11

# Kinds of view.
FLOAT: Final = 1
ZERO_EXTENDED: Final = 2
SIGN_EXTENDED: Final = 3
CUBE_FACE: Final = 4  # as the hardware numbers it


@final
class Values:
    """A value narrower than 32 bits is some lanes of a word, given by its source's swizzle."""

    def __init__(self, shader: Shader, emitter: Emitter, survey: Survey) -> None:
        self.e = emitter
        self._survey = survey
        self.sources = [NO_SOURCE] * shader.next_id
        self.views = [NO_SOURCE] * shader.next_id
        self.view_kinds = [0] * shader.next_id
        self.vectors: dict[int, list[Source]] = {}  # the components of loads

    def used_components(self, instr: Instr) -> int:
        return self._survey.used_components(instr)

    def define(self, instr: Instr, source: Source) -> None:
        self.sources[instr.id] = source

    def define_view(self, instr: Instr, kind: int, view: Source, plain: Source) -> None:
        self.sources[instr.id], self.views[instr.id], self.view_kinds[instr.id] = plain, view, kind

    def define_components(self, instr: Instr, components: list[Source]) -> None:
        """Unused ones may be left off the end."""
        components = components + [NO_SOURCE] * (instr.comps - len(components))
        self.sources[instr.id] = components[0]
        if instr.comps > 1:
            self.vectors[instr.id] = components
        if (
            instr.comps == 2
            and instr.bits == 16
            and components[1] != NO_SOURCE
            and components[0] != NO_SOURCE
        ):
            self.sources[instr.id] = self.packed(components[0], components[1])

    def packed(self, low: Source, high: Source) -> Source:
        """Two 16-bit sources as one, which is only a swizzle if they are of one word."""
        if bare(low) != bare(high) or idioms.is_constant(low):
            return idioms.pack_halves(self.e, low, high)
        return modified(
            bare(low), [H00, H10, 0, H11][int(low & SWIZZLE_MASK == H1) + 2 * int(high & SWIZZLE_MASK == H1)]
        )

    def source(self, value: Instr) -> Source:
        if value.op is CONST:
            return constant(value.imm * 0x10001 if value.bits == 16 else value.imm)
        return ZERO if value.op is UNDEF else self.sources[value.id]

    def word(self, value: Instr) -> Source:
        """A source without modifiers that has the value in its lowest lanes."""
        source = self.source(value)
        lanes = source & SWIZZLE_MASK
        if not lanes:
            return source
        if lanes in BYTES:
            return self.e.op("U8_TO_U32", "", [source])
        if lanes == H1:
            return idioms.widen_half(self.e, source)
        return idioms.pack_halves(self.e, component_of(source, 0), component_of(source, 1))

    def words(self, values: list[Instr]) -> list[Source]:
        return [self.word(value) for value in values]

    def view(self, value: Instr, kind: int) -> Source:
        """The value's view if it is of this kind, and else its source."""
        if value.op is not CONST and value.op is not UNDEF and self.view_kinds[value.id] == kind:
            return self.views[value.id]
        return self.source(value)

    def has_view(self, value: Instr, kind: int) -> bool:
        return self.view(value, kind) != self.source(value)

    def real(self, value: Instr) -> Source:
        """A float operand. A 16-bit scalar fills both lanes."""
        return _both_lanes(self.view(value, FLOAT), value)

    def fitted(self, name: str, modifiers: str, sources: list[Source], args: list[Instr]) -> Source:
        """Emit with as many of the first sources' views as the instruction takes. `args` are their values."""
        index = len(args)
        while not self.e.accepts(name, modifiers, sources):
            index -= 1
            assert index >= 0, name
            arg = args[index]
            sources[index] = _both_lanes(self.source(arg), arg) if "f16" in name else self.word(arg)
        return self.e.op(name, modifiers, sources, NO_IMMEDIATES)


def _both_lanes(source: Source, value: Instr) -> Source:
    if value.bits != 16 or value.comps != 1 or idioms.is_constant(source):
        return source
    return swizzled(source, H11 if source & SWIZZLE_MASK == H1 else H00)


def component_of(packed: Source, component: int) -> Source:
    """One lane of a source that holds two 16-bit components. Its other modifiers stay."""
    lanes = packed & SWIZZLE_MASK
    high = lanes == H11 or (lanes == H10 and component == 0) or (lanes == 0 and component == 1)
    return swizzled(packed, H1 if high else 0)


def part_of(source: Source, byte: int, bits: int) -> Source:
    """The `bits` that start `byte` bytes into a scalar source."""
    if idioms.is_constant(source):
        return constant((source >> VALUE_SHIFT + 8 * byte & (1 << bits) - 1) * (0x10001 if bits == 16 else 1))
    lanes = source & SWIZZLE_MASK
    byte += 2 if lanes == H1 else BYTES.index(lanes) if lanes in BYTES else 0
    return modified(bare(source), 0 if byte == 0 else H1 if bits == 16 else BYTES[byte])


def split_words(words: list[Source], bits: int, count: int) -> list[Source]:
    """The first `count` components that are packed in these words."""
    size = bits // 8
    return [part_of(words[at * size // 4], at * size % 4, bits) for at in range(count)]
