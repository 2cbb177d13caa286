"""Machine code to clauses. Bytes that are not a Bifrost program raise `TepuiError` with their address."""

from __future__ import annotations

from typing import Final, final

from tepui.errors import TepuiError, UnsupportedError
from tepui.targets.mali.bifrost.isa.clause import Clause, Tuple
from tepui.targets.mali.bifrost.isa.constants import (
    ATEST_SELECTOR,
    BRANCH_OFFSET,
    CONSTANT_SELECTORS,
    SPECIAL_SELECTORS,
    UNIFORM_SELECTOR,
)
from tepui.targets.mali.bifrost.isa.ports import RegisterBlock, unpack_block
from tepui.targets.mali.bifrost.isa.quadwords import RELATIVE, PackedClause, read_clause, size_in_bytes
from tepui.targets.mali.bifrost.isa.staging import count_staging
from tepui.targets.mali.bifrost.isa.table import (
    ADD,
    FAU_LOW,
    FMA,
    MESSAGES,
    NO_MESSAGE,
    PORT_2,
    PREVIOUS_ADD,
    PREVIOUS_FMA,
    STAGE,
    Encoding,
    all_encodings,
    message_type,
    placement,
)
from tepui.targets.mali.instruction import (
    FLAGS_BY_NAME,
    KIND_MASK,
    NO_REGISTER,
    T0,
    T1,
    TARGET,
    ZERO,
    Instruction,
    Source,
    T,
    constant,
    modified,
    register,
    special,
    swizzle,
    target,
    uniform,
)

_UNIT_NAMES: Final = ("FMA", "ADD")
_RESERVED_HEADER_BITS: Final = 0x401F
_FLOAT_MODE_BITS: Final = 0x7A0  # all but the one flush-to-zero mode that is modelled


@final
class _Operation:
    """What an instruction's bits say apart from its tuple."""

    def __init__(self, encoding: Encoding, words: list[str]) -> None:
        self.encoding = encoding
        self.modifiers = ".".join([word for word in words if ":" not in word])
        self.source_modifiers = [0] * len(encoding.letters)
        for word in words:
            name, _, index = word.partition(":")
            if index:
                self.source_modifiers[int(index)] |= FLAGS_BY_NAME.get(name) or swizzle(name)


@final
class _Operations:
    def __init__(self, unit: int) -> None:
        self.unit = unit
        self.encodings = all_encodings(unit)
        self.known: dict[int, _Operation] = {}

    def find(self, bits: int) -> _Operation:
        if bits not in self.known:
            for encoding in self.encodings:
                words = encoding.unpack(bits) if bits & encoding.mask == encoding.bits else None
                if words is not None:
                    self.known[bits] = _Operation(encoding, words)
                    break
            else:
                raise TepuiError(f"unknown {_UNIT_NAMES[self.unit]} instruction {bits:#x}")
        return self.known[bits]


@final
class _ClauseDecoder:
    def __init__(self, packed: PackedClause, operations: list[_Operations]) -> None:
        self.packed = packed
        self.operations = operations
        self.constants = packed.constants.copy()
        self.offset: int | None = None  # of its branch
        self.message = NO_MESSAGE

    def decode(self) -> Clause:
        packed, header = self.packed, self.packed.header
        if header & _RESERVED_HEADER_BITS:
            raise TepuiError("reserved bits are set in the clause's header")
        if header & _FLOAT_MODE_BITS:
            raise UnsupportedError("the clause sets a floating-point mode other than flush-to-zero")
        count = len(packed.low)
        blocks = [unpack_block(packed.registers(index), index == 0) for index in range(count)]
        clause = Clause(
            [self._tuple(index, blocks[index], blocks[(index + 1) % count]) for index in range(count)]
        )
        if header >> 35 & 31 != max(self.message, 0):
            raise TepuiError(f"the header must announce a message of type {MESSAGES[max(self.message, 0)]}")
        clause.constants = self.constants
        clause.flush_to_zero = header >> 6 & 1 != 0
        clause.flow = header >> 11 & 7
        clause.terminate_discarded = header >> 15 & 1 != 0
        clause.staging_barrier = header >> 17 & 1 != 0
        clause.wait = header >> 24 & 0xFF
        clause.slot = header >> 32 & 7
        return clause

    def _tuple(self, index: int, block: RegisterBlock, writes: RegisterBlock) -> Tuple:
        fma = self._instruction(FMA, index, block, writes.fma_register)
        add = self._instruction(ADD, index, block, writes.add_register)
        fma.halves = writes.fma_halves or fma.halves
        add.halves = writes.add_halves or add.halves
        if message_type(add) != NO_MESSAGE:
            count_staging(add, fma)
            if max(add.staging + add.reads, add.dest + add.writes) > 64:
                raise TepuiError(f"the staging registers of {add.name} run past r63")
        if add.name == "ATEST" and block.selector != ATEST_SELECTOR:
            raise TepuiError("ATEST's tuple must select atest_datum")
        pair = Tuple(None if fma.name == "NOP" else fma, None if add.name == "NOP" else add)
        pair.ports = block.reads
        pair.selector = block.selector
        return pair

    def _instruction(self, unit: int, index: int, block: RegisterBlock, dest: int) -> Instruction:
        bits = self.packed.fma(index) if unit == FMA else self.packed.add(index)
        operation = self.operations[unit].find(bits)
        encoding = operation.encoding
        codes = [bits >> position & 7 for position in encoding.source_positions]
        sources = [
            modified(self._source(unit, code, block), operation.source_modifiers[n])
            for n, code in enumerate(codes)
        ]
        instruction = Instruction(
            encoding.name, operation.modifiers, dest, sources, encoding.immediates(bits)
        )
        placed = placement(unit, instruction)
        assert placed is not None
        for number, code in enumerate(codes):
            if not placed.accepts(number, code):
                raise TepuiError(f"source {number} of {encoding.name} cannot come from there")
        if encoding.last and index != len(self.packed.low) - 1:
            raise TepuiError(f"{encoding.name} must be in its clause's last tuple")
        if dest != NO_REGISTER and not encoding.writes_port:
            raise TepuiError(f"{encoding.name} has no result for the port that writes r{dest}")
        if placed.message != NO_MESSAGE:
            self._attach_staging(instruction, encoding, placed.message)
        return instruction

    def _attach_staging(self, instruction: Instruction, encoding: Encoding, message: int) -> None:
        if self.message != NO_MESSAGE:
            raise TepuiError("the clause has two messages")
        self.message = message
        staging = self.packed.header >> 18 & 63
        if encoding.reads_staging:
            instruction.staging = staging
        if encoding.writes_staging:
            if encoding.writes_port and instruction.dest != staging:
                raise TepuiError(f"{encoding.name} must also write its staging register through a port")
            instruction.dest = staging

    def _source(self, unit: int, code: int, block: RegisterBlock) -> Source:
        if code <= PORT_2:
            if block.reads[code] == NO_REGISTER:
                raise TepuiError(f"a source names port {code}, which reads nothing")
            return register(block.reads[code])
        if code == STAGE:
            return ZERO if unit == FMA else T
        if code == PREVIOUS_FMA:
            return T0
        return T1 if code == PREVIOUS_ADD else self._fau(block.selector, code - FAU_LOW)

    def _fau(self, selector: int, word: int) -> Source:
        if selector & UNIFORM_SELECTOR:
            return uniform(2 * (selector - UNIFORM_SELECTOR) + word)
        if selector & 0xF0 in CONSTANT_SELECTORS:
            return self._constant(CONSTANT_SELECTORS.index(selector & 0xF0), selector & 15, word)
        if selector >= len(SPECIAL_SELECTORS) or SPECIAL_SELECTORS[selector] == "reserved":
            raise TepuiError(f"FAU selector {selector:#x} is reserved")
        return ZERO if selector == 0 and word == 0 else special(SPECIAL_SELECTORS[selector], word)

    def _constant(self, index: int, low_bits: int, word: int) -> Source:
        words = self.packed.constants
        if 2 * index >= len(words):
            raise TepuiError(f"the clause has no constant {index}")
        modifier = self.packed.modifier(index)
        if modifier not in (0, RELATIVE):
            raise UnsupportedError(f"a constant has address modifier {modifier}")
        if word == 0:
            return constant(words[2 * index] | low_bits)
        if modifier == 0:
            return constant(words[2 * index + 1])
        self.offset = (words[2 * index + 1] & 0xFFFFFFF ^ 0x8000000) - 0x8000000
        self.constants[2 * index + 1] = BRANCH_OFFSET
        return target(0)


def decode(code: bytes) -> list[Clause]:
    """The clauses up to the zeros that pad a program."""
    operations = [_Operations(FMA), _Operations(ADD)]
    clauses: list[Clause] = []
    targets: list[int | None] = []
    address = 0
    while any(code[address : address + 4]):
        decoder = _ClauseDecoder(read_clause(code, address), operations)
        try:
            clause = decoder.decode()
        except TepuiError as error:
            error.place = f"{address:#x}"
            raise
        clause.address = address
        clauses.append(clause)
        targets.append(None if decoder.offset is None else address + decoder.offset)
        address += size_in_bytes(len(clause.tuples), len(decoder.constants) // 2)
    _link(clauses, targets)
    return clauses


def _link(clauses: list[Clause], targets: list[int | None]) -> None:
    indices = {clause.address: index for index, clause in enumerate(clauses)}
    for clause, address in zip(clauses, targets, strict=True):
        if address is None:
            continue
        if address not in indices or clause.target() < 0:
            raise TepuiError(
                f"address {address:#x} is not a branch to a clause", place=f"{clause.address:#x}"
            )
        for pair in clause.tuples:  # a source that is ignored may name the address too
            for instruction in (pair.fma, pair.add):
                if instruction is not None:
                    instruction.sources = [
                        modified(source, target(indices[address])) if source & KIND_MASK == TARGET else source
                        for source in instruction.sources
                    ]
