"""The declarations of the module that was read, which the written module takes over with their ids.

Applications and reflection tools rely on more than the IR holds: names, member decorations, HLSL semantics,
unused variables. Copying keeps all of it. What goes is whatever only the old code needed.
"""

from __future__ import annotations

from typing import Final, final

from tepui.frontend.spirv import enums
from tepui.frontend.spirv import opcodes as spv
from tepui.frontend.spirv.binary import HEADER_WORDS, Cursor, is_specialized, operand_ids
from tepui.frontend.spirv.grammar import name_of
from tepui.frontend.spirv.module import Module
from tepui.frontend.spirv.ray_numbers import TYPE_QUERY, TYPE_SCENE
from tepui.ir.original import Original
from tepui.targets.spirv import capabilities as caps
from tepui.targets.spirv.encoding import encode, literal_words, opcode_of

_DECORATIONS: Final = (
    *(spv.DECORATE, spv.DECORATE_ID, spv.DECORATE_STRING),
    *(spv.MEMBER_DECORATE, spv.MEMBER_DECORATE_STRING),
)
_OF_ONE_TYPE: Final = (spv.TYPE_VECTOR, spv.TYPE_MATRIX, spv.TYPE_IMAGE)
# Instructions whose third operand may be a variable.
_USES_POINTER: Final = frozenset(
    [
        *[spv.LOAD, spv.IMAGE_TEXEL_POINTER, spv.COPY_OBJECT, spv.ARRAY_LENGTH],
        *[spv.ACCESS_CHAIN, spv.IN_BOUNDS_ACCESS_CHAIN, spv.PTR_ACCESS_CHAIN],
    ]
)


def _declares_type(opcode: int) -> bool:
    if opcode > spv.UNREACHABLE:
        return name_of("Op", opcode).startswith("OpType")
    return spv.TYPE_VOID <= opcode <= spv.TYPE_FORWARD_POINTER


def _result(words: list[int]) -> int:
    return words[1 if _declares_type(opcode_of(words)) else 2]


def _references(words: list[int]) -> list[int]:
    opcode = opcode_of(words)
    if opcode == spv.TYPE_INT or opcode == spv.TYPE_FLOAT:
        return []
    if _declares_type(opcode):
        return words[2:3] if opcode in _OF_ONE_TYPE else words[3 if opcode == spv.TYPE_POINTER else 2 :]
    if is_specialized(opcode):
        return [words[1], *operand_ids(words)]
    return [words[1], *([] if opcode == spv.CONSTANT else words[4 if opcode == spv.VARIABLE else 3 :])]


@final
class Inherited:
    def __init__(self, originals: list[Original]) -> None:
        """They are entry points of one module."""
        self._module = module = Module(originals[0].data)
        self.cursor = module.cursor
        self.capabilities: set[int] = set()
        self.extensions: set[str] = set()
        self.source: list[int] = []
        self._names: list[list[int]] = []
        self._decorations: dict[int, list[list[int]]] = {}  # by target
        self._order: list[list[int]] = []  # the declarations
        self._declarations: dict[int, list[int]] = {}  # by result
        self._used: set[int] = set()
        self._replaced: set[int] = set()
        self._offered: list[int] = []  # the variables that stay unless they are replaced
        self._scan(self.cursor)
        self._freeze({number: bits for each in originals for number, bits in each.frozen.items()})
        if len(originals) == len(module.entry_points):
            self._offered = list(self._declarations)
        for original in originals:
            self._offered.extend([*original.bindings, original.push_constants, *self._listed(original)])

    def _scan(self, cursor: Cursor) -> None:
        at = HEADER_WORDS
        while at < len(cursor.words) and cursor.seek(at) != spv.FUNCTION:
            opcode, words = cursor.opcode, cursor.words_from(0)
            if opcode == spv.CAPABILITY and cursor.word(1) not in caps.VULKAN_MEMORY_MODEL:
                self.capabilities.add(words[1])
            elif opcode == spv.EXTENSION and cursor.string(1) != "SPV_KHR_vulkan_memory_model":
                self.extensions.add(cursor.string(1))
            elif opcode == spv.SOURCE:
                self.source = self.source or encode(opcode, [cursor.word(1), cursor.word(2)])  # not its text
            elif opcode == spv.NAME or opcode == spv.MEMBER_NAME:
                self._names.append(words)
            elif opcode in _DECORATIONS:
                self._decorations.setdefault(cursor.id(1), []).append(words)
            elif opcode == spv.GROUP_DECORATE or opcode == spv.GROUP_MEMBER_DECORATE:
                self._apply_group(words)
            at += cursor.size
        for at in self._module.declarations:
            opcode = cursor.seek(at)
            if opcode != spv.EXT_INST and opcode != spv.EXT_INST_WITH_FORWARD_REFS:
                cursor.word(1 if _declares_type(opcode) else 3 if opcode == spv.VARIABLE else 2)
                self._order.append(cursor.words_from(0))
                self._declarations[_result(self._order[-1])] = self._order[-1]

    def _apply_group(self, words: list[int]) -> None:
        step = 2 if opcode_of(words) == spv.GROUP_MEMBER_DECORATE else 1
        for decoration in self._decorations.get(words[1], []).copy():
            opcode = spv.MEMBER_DECORATE if step == 2 else opcode_of(decoration)
            for index in range(2, len(words), step):
                copy = encode(opcode, words[index : index + step] + decoration[2:])
                self._decorations.setdefault(words[index], []).append(copy)

    def _freeze(self, values: dict[int, int]) -> None:
        """Turns the specialization constants that can no longer change into plain ones."""
        for words in self._order:
            if not is_specialized(opcode_of(words)):
                continue
            if words[2] in values:
                type, value = self._declarations[words[1]], values[words[2]]
                self.undecorate(words[2], enums.SPEC_ID)
                if opcode_of(type) == spv.TYPE_BOOL:
                    words[:] = encode(spv.CONSTANT_TRUE if value else spv.CONSTANT_FALSE, words[1:3])
                else:
                    signed = opcode_of(type) == spv.TYPE_INT and type[3] != 0
                    words[:] = encode(spv.CONSTANT, words[1:3] + literal_words(value, type[2], signed))
            elif opcode_of(words) == spv.SPEC_CONSTANT_COMPOSITE and not self._any_specialized(words[3:]):
                words[:] = encode(spv.CONSTANT_COMPOSITE, words[1:])
            elif opcode_of(words) <= spv.SPEC_CONSTANT or not self._used.isdisjoint(operand_ids(words)):
                self.use(words[2])  # it is open

    def _any_specialized(self, numbers: list[int]) -> bool:
        return any([is_specialized(self.opcode(number)) for number in numbers])

    # What was declared

    def declaration(self, number: int) -> list[int]:
        return self._declarations[number]

    def opcode(self, number: int) -> int:
        return opcode_of(self._declarations[number]) if number in self._declarations else spv.NOP

    def pointee(self, variable: int) -> int:
        return self._declarations[self._declarations[variable][1]][3]

    def inner_type(self, type: int, index: int) -> int:
        return self._declarations[type][2 + (index if self.opcode(type) == spv.TYPE_STRUCT else 0)]

    def has(self, number: int, decoration: int) -> bool:
        """On itself, or on any of its members."""
        for words in self._decorations.get(number, []):
            if words[3 if opcode_of(words) == spv.MEMBER_DECORATE else 2] == decoration:
                return opcode_of(words) != spv.MEMBER_DECORATE_STRING
        return False

    def reusable(self) -> dict[tuple[int, ...], int]:
        """Types that may not be declared twice, and plain pointers and constants, by opcode and operands."""
        found: dict[tuple[int, ...], int] = {}
        for words in self._order:
            opcode = opcode_of(words)
            if spv.TYPE_VOID <= opcode <= spv.TYPE_SAMPLED_IMAGE or opcode in (
                spv.TYPE_FUNCTION,
                TYPE_SCENE,
                TYPE_QUERY,
            ):
                found[(opcode, *words[2:])] = words[1]
            elif opcode == spv.TYPE_POINTER and words[1] not in self._decorations:
                found[(opcode, *words[2:])] = words[1]
            elif opcode == spv.CONSTANT and words[2] not in self._decorations:
                found.setdefault((opcode, words[1], *words[3:]), words[2])
        return found

    # Entry points

    def _listed(self, original: Original) -> list[int]:
        self.cursor.seek(original.entry_at)
        return self.cursor.words_from(self.cursor.after_string(3))

    def _is_external(self, number: int) -> bool:
        own = (enums.PRIVATE, enums.WORKGROUP)
        return self.opcode(number) == spv.VARIABLE and self._declarations[number][3] not in own

    def function_of(self, original: Original) -> int:
        return self.cursor.words[original.entry_at + 2]

    def entry_point(self, original: Original, function: int, added: list[int], gone: set[int]) -> list[int]:
        kept = [
            number for number in self._listed(original) if self._is_external(number) and number not in gone
        ]
        self._used.update(kept)
        name = self.cursor.words_from(3)[: self.cursor.after_string(3) - 3]
        return encode(spv.ENTRY_POINT, [self.cursor.word(1), function, *name, *kept, *added])

    def modes(self, original: Original, function: int) -> list[int]:
        """All of them: the reader has refused any that the optimiser might break."""
        words: list[int] = []
        for at in self._module.modes:
            opcode = self.cursor.seek(at)
            if self.cursor.word(1) == self.function_of(original):
                words.extend(encode(opcode, [function, *self.cursor.words_from(2)]))
                self._used.update(self.cursor.words_from(3) if opcode == spv.EXECUTION_MODE_ID else [])
        return words

    def statically_used(self, original: Original) -> list[int]:
        """The external variables that the entry point's code names, whether or not that code matters."""
        cursor, module = self.cursor, self._module
        named: set[int] = set()
        for number in original.functions:
            at = module.functions[number].at
            while at < module.functions[number].end:
                opcode, words = cursor.seek(at), cursor.words_from(0)
                if opcode in _USES_POINTER:
                    named.update(words[3:4])
                elif opcode == spv.STORE or opcode == spv.COPY_MEMORY:
                    named.update(words[1:3])
                elif opcode == spv.FUNCTION_CALL:
                    named.update(words[4:])
                elif opcode == spv.EXT_INST and module.instruction_sets.get(cursor.word(3)) == "GLSL.std.450":
                    named.update(words[5:6])
                at += cursor.size
        return sorted([number for number in named if self._is_external(number)])

    def shades_each_sample(self, variable: int) -> bool:
        """Whether a use of this input makes the shader run once for each sample."""
        built_in = self._module.notes_of(variable).get(enums.BUILT_IN, -1)
        is_sampled = self.has(variable, enums.SAMPLE) or self.has(self.pointee(variable), enums.SAMPLE)
        return is_sampled or built_in == enums.SAMPLE_ID or built_in == enums.SAMPLE_POSITION

    # Changes

    def use(self, number: int) -> int:
        self._used.add(number)
        return number

    def replace(self, variable: int) -> None:
        """It goes, unless another entry point uses it."""
        self._replaced.add(variable)

    def decorate(self, number: int, decoration: int) -> None:
        if not self.has(number, decoration):
            self._decorations.setdefault(number, []).append(encode(spv.DECORATE, [number, decoration]))

    def undecorate(self, number: int, decoration: int) -> None:
        gone = [words for words in self._decorations.get(number, []) if opcode_of(words) == spv.DECORATE]
        for words in gone:
            if words[2] == decoration:
                self._decorations[number].remove(words)

    # What is left

    def sections(self) -> tuple[list[int], list[int], list[int]]:
        """The names, decorations and declarations."""
        kept = self._reachable()
        names = [word for words in self._names if words[1] in kept for word in words]
        decorations: list[int] = []
        for number, listed in self._decorations.items():
            for words in listed if number in kept else []:
                if opcode_of(words) != spv.DECORATE_ID or kept.issuperset(words[3:]):
                    decorations.extend(words)
        return names, decorations, [word for words in self._order if _result(words) in kept for word in words]

    def _reachable(self) -> set[int]:
        pending = [each for each in self._offered if self._is_external(each) and each not in self._replaced]
        pending.extend(self._used)
        for number, notes in self._module.notes.items():
            if notes.get(enums.BUILT_IN) == enums.WORKGROUP_SIZE and self.opcode(number) != spv.VARIABLE:
                pending.append(number)  # it overrides the execution mode
        kept: set[int] = set()
        while pending:
            number = pending.pop()
            if number not in kept:
                kept.add(number)
                pending.extend(
                    _references(self._declarations[number]) if number in self._declarations else []
                )
        return kept
