"""Appends machine instructions, keeping each within what it may read besides registers.

An instruction reads at most 64 bits of uniforms and constants. The rest goes through registers, and
each such register is filled once: outside any loop, in a block that dominates all its uses. Where that
takes too many registers, the spiller fills it again instead.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend import mir
from tepui.backend.mir import MACHINE, REMAT, Group, MachineBlock, MachineInstr, Value
from tepui.backend.select.cursor import Cursor, ScopedCache
from tepui.targets.mali.architecture import Architecture
from tepui.targets.mali.instruction import (
    CONSTANT,
    KIND_MASK,
    MODIFIER_MASK,
    NEG,
    NO_SOURCE,
    REGISTER,
    TARGET,
    UNIFORM,
    VALUE_SHIFT,
    ZERO,
    Source,
    constant,
    high_word,
    modified,
    register,
)
from tepui.targets.mali.layout import Layout
from tepui.targets.mali.operation import NO_IMMEDIATES, REGISTER_FILES, WORD, Operation, bare
from tepui.targets.mali.select import sources as legal
from tepui.targets.mali.timing import BIFROST
from tepui.targets.mali.valhall.isa.encoder import may_share, message_may_read
from tepui.targets.mali.valhall.isa.table import form_named

_MESSAGE_LATENCY: Final = int(BIFROST["load latency"])  # Valhall's table has the same
_NEARBY: Final = 48  # when frugal, the values that may be made between two uses of one address
_DEEPEST_HOIST: Final = 8  # what leaves a nest of loops is live in all of it, so deeper in nothing does


@final
class _Hoisted:
    """An instruction that reads no register, and so can be anywhere above its uses."""

    def __init__(self, instr: MachineInstr, block: MachineBlock) -> None:
        self.instr = instr
        self.block = block


@final
class _Remembered:
    def __init__(self, sources: list[Source], last_use: int) -> None:
        self.sources = sources
        self.last_use = last_use  # how many values there were by then


@final
class Emitter(Cursor):
    def __init__(self, arch: Architecture, layout: Layout, frugal: bool) -> None:
        super().__init__(REGISTER_FILES)
        self.arch = arch
        self.layout = layout
        self.frugal = frugal  # registers are short, so addresses are computed afresh rather than kept
        self._entry = MachineInstr(mir.ENTRY, [], [], 0)
        self._preloaded: dict[int, Source] = {}
        self._hoisted: dict[int | str, _Hoisted] = {}
        self._remembered: ScopedCache[str, _Remembered] = ScopedCache(self.scope)
        self.block.instrs.append(self._entry)

    # Values and sources

    def new_value(self) -> Value:
        return self.program.new_value(WORD, self.line)

    def operand(self, source: Source) -> Value:
        """A source without modifiers, for a phi or a group: the allocator moves it into place."""
        if source & KIND_MASK == REGISTER:
            return self.program.values[source >> VALUE_SHIFT]
        return mir.constant(source >> VALUE_SHIFT) if source & KIND_MASK == CONSTANT else mir.physical(source)

    def preloaded(self, number: int) -> Source:
        """The value that a register holds when the shader starts."""
        if number not in self._preloaded:
            if number not in self.layout.launch.preloaded:
                self.layout.launch.preloaded.append(number)
            self._preloaded[number] = register(self.preload([self.new_value()], number)[0].id)
        return self._preloaded[number]

    def preload(self, values: list[Value], first: int) -> list[Value]:
        self._entry.add_group(Group(True, len(self._entry.results), len(values))).fixed = first
        self._entry.results += values
        return values

    def in_register(self, source: Source) -> Source:
        """The same source, read from a register."""
        if source & KIND_MASK == REGISTER:
            return source
        return modified(self.private_copy(bare(source), bare(source)), source & MODIFIER_MASK)

    def private_copy(self, key: Source | str, word: Source) -> Source:
        """A register holding a constant or uniform, shared by all who ask with this key."""
        instr = self.reuse(key)
        if instr is None:
            instr = mir.copy(self.new_value(), self.operand(word), self.line)
            instr.flags = REMAT
            self.hoist(key, instr)
        return register(instr.results[0].id)

    # Sharing

    def hoist(self, key: Source | str, instr: MachineInstr) -> MachineInstr:
        """Place an instruction without operands here or before the enclosing loops, for `reuse`."""
        block = self.scope[self.outside_loops - 1] if 0 < self.loop_depth <= _DEEPEST_HOIST else self.block
        block.instrs.insert(block.end_of_body(), instr)
        self._hoisted[key] = _Hoisted(instr, block)
        return instr

    def reuse(self, key: Source | str) -> MachineInstr | None:
        """What was hoisted under this key, moved up if it does not yet dominate the current block."""
        known = self._hoisted.get(key)
        if known is None:
            return None
        block = self.common_dominator(known.block)
        if block is not known.block:
            old = known.instr
            moved = MachineInstr(old.kind, old.results, old.operands, old.line)
            moved.payload, moved.flags, moved.groups = old.payload, old.flags, old.groups
            old.results, old.groups = [], mir.NO_GROUPS  # which leaves it dead
            block.instrs.insert(block.end_of_body(), moved)
            known.instr, known.block = moved, block
        return known.instr

    def remember(self, key: str, sources: list[Source]) -> list[Source]:
        """Note what has just been computed, as in `recall(key) or remember(key, ...)`."""
        self._remembered.remember(key, _Remembered(sources, len(self.program.values)))
        return sources

    def recall(self, key: str) -> list[Source]:
        """What was remembered under this key if it dominates the current block, or else nothing."""
        known = self._remembered.recall(key)
        if known is None:
            return []
        if self.frugal and len(self.program.values) - known.last_use > _NEARBY:
            return []
        known.last_use = len(self.program.values)
        return known.sources

    # Instructions

    def accepts(self, name: str, modifiers: str, sources: list[Source]) -> bool:
        """Whether the instruction can apply its sources' modifiers."""
        marks = 0
        for source in sources:
            marks |= source
        if not marks & MODIFIER_MASK:
            return True
        return (
            legal.valhall_accepts(name, sources)
            if not self.arch.has_clauses
            else legal.bifrost_accepts(name, modifiers, sources)
        )

    def op(
        self, name: str, modifiers: str, sources: list[Source], immediates: list[int] = NO_IMMEDIATES
    ) -> Source:
        """An arithmetic instruction with one result."""
        result = self.new_value()
        self.append(Operation(name, modifiers, sources, immediates), [result], [])
        return register(result.id)

    def two_results(self, operation: Operation, operands: list[Value]) -> MachineInstr:
        return self.append(operation, [self.new_value(), self.new_value()], operands)

    def append(self, operation: Operation, results: list[Value], staged: list[Value]) -> MachineInstr:
        instr = self.build(operation, results, staged)
        self.block.instrs.append(instr)
        return instr

    def build(self, operation: Operation, results: list[Value], operands: list[Value]) -> MachineInstr:
        """An instruction that is yet to be placed. `operands` are those that come before its sources'."""
        for source in operation.sources:
            if source & KIND_MASK != REGISTER:
                self._ration(operation)
                break
        for index, source in enumerate(operation.sources):
            if source & KIND_MASK == REGISTER and not operation.pairs >> index & 1:
                operands.append(self.program.values[source >> VALUE_SHIFT])
        instr = MachineInstr(MACHINE, results, operands, self.line)
        instr.payload = operation
        return instr

    def message(
        self, operation: Operation, staged: list[Source], count: int, pair: list[Source] | None = None
    ) -> MachineInstr:
        """A message that reads the `staged` sources and writes `count` registers.

        On Valhall, `pair` is the two words of a 64-bit source, which goes before the operation's own.
        """
        operands = [self.operand(source) for source in staged]
        if pair is not None:
            operands += self.put_pair_first(operation, pair[0], pair[1])
        operation.staged, operation.is_message = len(staged), True
        instr = self.append(operation, [self.new_value() for _ in range(count)], operands)
        reads = instr.add_group(self._staging(False, len(staged))) if staged else None
        if operation.pairs:
            instr.add_group(Group(False, len(staged), 2, 2))
        if count:
            writes = instr.add_group(self._staging(True, count))
            writes.tied = reads if self.arch.has_clauses else None  # a header names one run of registers
            instr.latency = _MESSAGE_LATENCY
        return instr

    def put_pair_first(self, operation: Operation, low: Source, high: Source) -> list[Value]:
        """Valhall: add a 64-bit source. Gives its operands, of which one uniform pair has none."""
        if low & KIND_MASK == UNIFORM and high & KIND_MASK == UNIFORM and not _is_pair(low, high):
            repeated = self.layout.together(low, high)
            if repeated != NO_SOURCE:
                low, high = repeated, Source(repeated ^ 1 << VALUE_SHIFT)
        if low & KIND_MASK not in (REGISTER, CONSTANT) and _is_pair(low, high):
            operation.sources.insert(0, low)
            return []
        operation.sources.insert(0, register(0))
        operation.pairs = 1
        return [self.operand(low), self.operand(high)]

    def _staging(self, results: bool, count: int) -> Group:
        return Group(results, 0, count, self.arch.pair_alignment if count > 1 else 1)

    def _ration(self, operation: Operation) -> None:
        """Move to registers the constants and uniforms that the instruction cannot read directly.

        Those that are in a register already are the first to give way.
        """
        sources = operation.sources
        taken: list[Source] = []
        if self.arch.has_clauses and operation.name.startswith("BRANCH"):
            taken.append(Source(TARGET))
        elif operation.name == "TEXC":  # its operation word must stay a constant
            taken.append(sources[2])
        waiting: list[int] = []
        for index, source in enumerate(sources):
            if source & KIND_MASK == REGISTER:
                continue
            if bare(source) in self._hoisted:
                waiting.append(index)
            else:
                self._admit(operation, index, taken)
        for index in waiting:
            self._admit(operation, index, taken)

    def _admit(self, operation: Operation, index: int, taken: list[Source]) -> None:
        sources = operation.sources
        source = direct = sources[index]
        if source & KIND_MASK == CONSTANT:
            if not self.arch.has_clauses:
                direct = legal.valhall_constant(operation.name, index, source)
            elif bare(source) == ZERO and legal.bifrost_has_zero(
                operation.name, operation.modifiers, sources, index
            ):
                return
        word = bare(direct)
        if direct == NO_SOURCE:
            sources[index] = self._from_register(operation.name, index, source)
        elif not self.arch.has_clauses and operation.is_message and not message_may_read(word):
            sources[index] = self.in_register(source)
        elif word in taken or self._joins(word, taken):
            if word not in taken:
                taken.append(word)
                if (
                    not self.arch.has_clauses
                    and word & KIND_MASK != CONSTANT
                    and form_named(operation.name).sources[index].pair
                ):
                    taken.append(high_word(word))
            sources[index] = direct
        elif not self._repeat_as_pair(sources, index, taken):
            sources[index] = self.in_register(source)

    def _joins(self, word: Source, taken: list[Source]) -> bool:
        if len(taken) != 1:
            return not taken
        if not self.arch.has_clauses:
            return may_share(taken[0], word)
        if word & KIND_MASK == CONSTANT:
            return taken[0] & KIND_MASK in (CONSTANT, TARGET)
        return _is_pair(min(word, taken[0]), max(word, taken[0]))

    def _repeat_as_pair(self, sources: list[Source], index: int, taken: list[Source]) -> bool:
        """Two uniforms from different pairs can be uploaded once more, side by side."""
        word = bare(sources[index])
        if len(taken) != 1 or word & KIND_MASK != UNIFORM or taken[0] & KIND_MASK != UNIFORM:
            return False
        if not self.arch.has_clauses and any([source & KIND_MASK == CONSTANT for source in sources]):
            return False
        first = self.layout.together(taken[0], word)
        if first == NO_SOURCE:
            return False
        second = Source(first ^ 1 << VALUE_SHIFT)
        for position, source in enumerate(sources):
            if bare(source) == taken[0] or bare(source) == word:
                sources[position] = modified(
                    second if bare(source) == word else first, source & MODIFIER_MASK
                )
        taken[:] = [first, second]
        return True

    def _from_register(self, name: str, index: int, source: Source) -> Source:
        """A Valhall constant outside the table. Its negation may be in a register already."""
        opposite = constant(source >> VALUE_SHIFT ^ legal.SIGN)
        if source not in self._hoisted and opposite in self._hoisted and not source & MODIFIER_MASK:
            if form_named(name).sources[index].kind in ("f32-", "-"):
                return modified(self.in_register(opposite), NEG)
        return self.in_register(source)


def _is_pair(low: Source, high: Source) -> bool:
    return not low >> VALUE_SHIFT & 1 and high == high_word(low)


def results_of(instr: MachineInstr) -> list[Source]:
    return [register(value.id) for value in instr.results]
