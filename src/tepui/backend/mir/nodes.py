"""Machine IR: what selection makes, and what the scheduler, spiller and allocator work on.

There are no vector values. An instruction that needs neighbouring registers says so with a `Group`
over its operands or results, and the allocator tries to put each value there from the start.

A value is normally defined once. It may be defined again (by a reload, or if it is `mutable`, like a
mask that gathers lanes over a loop), provided that some definition reaches every use along the edges of
its register file.
"""

from __future__ import annotations

from typing import Final, TypeVar, final

from tepui.backend.mir.registers import (
    CONSTANT,
    LINEAR,
    LOGICAL,
    PHYSICAL,
    UNDEFINED,
    VECTOR,
    RegisterClass,
    RegisterFile,
)
from tepui.ir.nodes import Block

_Item = TypeVar("_Item")

# Kinds of instruction.
MACHINE: Final = 0
# A phi's operands are in the order of the block's predecessors along its result's kind of edge. Only a
# VECTOR phi may read another file, because VECTOR moves are made before all others.
PHI: Final = 1
COPY: Final = 2  # from any operand, as if it were a move; from UNDEFINED it emits nothing
ENTRY: Final = 3  # defines the preloaded registers, each in a fixed group
SPILL: Final = 4  # `slot` is in units, and counted apart for each file
RELOAD: Final = 5
KIND_NAMES: Final = ["", "phi", "copy", "entry", "spill", "reload"]

# Flags of an instruction.
KEEP: Final = 1 << 0  # has an effect beyond its results
PINNED: Final = 1 << 1  # nothing is scheduled across it
REMAT: Final = 1 << 2  # reads no allocated value: repeat it rather than spill its result
EARLY_CLOBBER: Final = 1 << 3  # its results share no register with its operands, except tied ones
PROLOGUE: Final = 1 << 4  # stays ahead of any spill code at the start of its block
TERMINATOR: Final = 1 << 5  # ends its block; code for outgoing edges goes before the first one
CALL: Final = 1 << 6  # runs other code, so the target saves the registers that are `surviving`
PAIRS: Final = 1 << 7  # it may issue with another such, if one writes an odd register and one an even


@final
class Value:
    def __init__(self, id: int, regclass: RegisterClass, number: int) -> None:
        self.id = id  # dense over allocated values; -1 for other operands
        self.regclass = regclass
        self.bank = regclass.bank  # these two are the class's, kept here because every pass reads them
        self.size = regclass.size  # in units; for other operands, in 32-bit words
        self.number = number  # for an allocated value, the target's own note
        self.line = 0
        self.mutable = False  # selection defines it more than once
        self.preferred = -1  # a register that gives a shorter encoding

    def within(self, bank: int, reach: int) -> bool:
        """Whether it competes for the first `reach` units of this file, having nowhere else to go."""
        return self.bank == bank and self.regclass.reach <= reach

    def __repr__(self) -> str:
        if self.bank >= 0:
            return f"%{self.id}"
        width = "" if self.regclass.bits == 32 else f":{self.regclass.bits}"
        if self.bank == UNDEFINED:
            return "undef" + width
        return ("#" if self.bank == CONSTANT else "$") + hex(self.number) + width


# An operand that is not allocated has a width too, which says what class a copy of it needs.
MOST_OPERAND_BITS: Final = 512
_BY_HALVES: Final = [
    [RegisterClass("", bank, bits, 32) for bits in range(0, MOST_OPERAND_BITS + 1, 16)]
    for bank in (CONSTANT, PHYSICAL, UNDEFINED)
]


def unallocated(bank: int, number: int, bits: int) -> Value:
    """A CONSTANT, PHYSICAL or UNDEFINED operand, of a multiple of 16 bits."""
    return Value(-1, _BY_HALVES[CONSTANT - bank][bits >> 4], number)


def constant(number: int, words: int = 1) -> Value:
    return unallocated(CONSTANT, number, 32 * words)


def physical(number: int, words: int = 1) -> Value:
    return unallocated(PHYSICAL, number, 32 * words)


UNDEF: Final = unallocated(UNDEFINED, 0, 32)


@final
class Group:
    """`count` operands or results, from position `start`, that sit in neighbouring registers.

    Operands may be anything, constants and repeats included: the back end copies as needed. If widths
    are mixed, each member must fall on its own alignment, as it does when the widest come first.
    """

    def __init__(self, results: bool, start: int, count: int, align: int = 1, bank: int = VECTOR) -> None:
        self.results = results
        self.start = start
        self.count = count
        self.align = align  # in units; raised to the first member's if that is stricter
        self.bank = bank
        self.fixed = -1  # the first register, if it is prescribed
        self.lowest = 0  # of results that are not fixed or tied: they start no lower
        # Of results: the operand group that they overwrite. One may be longer than the other.
        self.tied: Group | None = None


@final
class Move:
    """Up to 32 bits of a parallel copy. A swap exchanges two registers of `bank`."""

    def __init__(self, bank: int, target: int, source_bank: int, source: int, size: int = 1) -> None:
        self.bank = bank
        self.target = target
        self.source_bank = source_bank
        self.source = source  # a register, or the `number` of a CONSTANT or PHYSICAL operand
        self.size = size  # in units: 2 for a whole register of a file that counts halves
        self.swap = False


@final
class EdgeMoves:
    """The parallel copy on the way to one successor, for all the files on one kind of edge."""

    def __init__(self, edges: int, succ: int, moves: list[Move]) -> None:
        self.edges = edges
        self.succ = succ  # its index
        self.moves = moves


# Shared by everything that has none, so never changed.
NO_GROUPS: Final[list[Group]] = []
NO_MOVES: Final[list[Move]] = []
NO_REGISTERS: Final[list[int]] = []
NO_EDGE_MOVES: Final[list[EdgeMoves]] = []
_NO_VALUES: Final[list[Value]] = []
_NO_BLOCKS: Final[list[MachineBlock]] = []


@final
class MachineInstr:
    def __init__(self, kind: int, results: list[Value], operands: list[Value], line: int) -> None:
        self.kind = kind
        self.results = results  # PHYSICAL ones are allowed
        self.operands = operands
        self.line = line
        self.payload: object = None  # the target's opcode, modifiers and immediates
        self.flags = 0
        self.groups = NO_GROUPS
        self.reuses = -1  # an operand whose register the first result would best take
        self.slot = 0
        # For scheduling. `latency` is above zero only for loads worth starting early, and those of
        # one latency are kept together. The others are sets of the target's own bits, for state
        # such as memory and flags. Clobbering is a write whose value nothing reads.
        self.latency = 0
        self.reads = 0
        self.writes = 0
        self.clobbers = 0
        # An access may say that it touches only the bytes from `address + start` to `address + end`.
        self.address: Value | None = None
        self.start = 0
        self.end = 0
        # Set by liveness: a bit for each operand that dies here, and each result that is never used.
        self.kills = 0
        self.unused = 0
        # Set by the allocator: moves to make first, in order, and then the register of each operand
        # and result (-1 if not allocated). A COPY becomes its moves alone.
        self.moves = NO_MOVES
        self.operand_registers = NO_REGISTERS
        self.result_registers = NO_REGISTERS
        self.surviving = NO_REGISTERS  # of a CALL: by bank, a mask of the units that are live across it

    def add_group(self, group: Group) -> Group:
        self.groups = [*self.groups, group]
        return group

    def is_fixed(self) -> bool:
        """Whether nothing may be scheduled across it."""
        return self.flags & (PINNED | PROLOGUE | TERMINATOR) != 0 or self.kind == ENTRY

    def is_apart_from(self, other: MachineInstr) -> bool:
        same_base = self.address is not None and self.address is other.address
        return same_base and (self.end <= other.start or other.end <= self.start)

    def members(self, group: Group) -> list[Value]:
        return (self.results if group.results else self.operands)[group.start : group.start + group.count]

    def size_of(self, group: Group) -> int:
        values, size = self.results if group.results else self.operands, 0
        for position in range(group.start, group.start + group.count):
            size += values[position].size
        return size

    def __repr__(self) -> str:
        """For messages. `printer.py` has the full form."""
        name = str(self.payload) if self.kind == MACHINE else KIND_NAMES[self.kind]
        results = ", ".join([repr(value) for value in self.results])
        operands = ", ".join([repr(value) for value in self.operands])
        return f"{results} = {name} {operands}" if results else f"{name} {operands}"


@final
class MachineBlock:
    """A block with several LOGICAL predecessors is each one's only LOGICAL successor. The same holds
    of LINEAR edges into a loop header or a block with phis on those edges; others may be critical.

    What goes by kind of edge is kept in two fields, since lists of lists were most of a small block's memory.
    """

    def __init__(self) -> None:
        self.index = -1
        self.phis: list[MachineInstr] = []
        self.instrs: list[MachineInstr] = []
        self._logical_preds = self._linear_preds = self._logical_succs = self._linear_succs = _NO_BLOCKS
        self._logical_edge = self._linear_edge = 0  # its place among the predecessors of its last successor
        # The IR block that it runs as often as, whose `parent` and `loop` give its arm and loop. For the
        # code between two arms that is the block before the `if`, and for a latch the loop's header.
        self.source: Block | None = None
        self.divergent = False  # the innermost arm or loop around it is one where lanes may part
        self.loop_depth = 0
        self.loop_end = -1  # of a loop header: the index of the loop's last block
        self.divergent_line = -1  # the source line of the divergent branch that ends it, if one does
        # Set by liveness. Phi operands are live out; phi results are not live in.
        self._logical_in = self._linear_in = self._logical_out = self._linear_out = _NO_VALUES
        self.vector_peak = self.scalar_peak = 0
        self.edge_moves = NO_EDGE_MOVES  # set by the allocator; LOGICAL moves are made first

    def preds(self, edges: int) -> list[MachineBlock]:
        """A header's entry edge is first."""
        return self._logical_preds if edges == LOGICAL else self._linear_preds

    def succs(self, edges: int) -> list[MachineBlock]:
        return self._logical_succs if edges == LOGICAL else self._linear_succs

    def live_in(self, edges: int) -> list[Value]:
        """The values of all the files on this kind of edge."""
        return self._logical_in if edges == LOGICAL else self._linear_in

    def live_out(self, edges: int) -> list[Value]:
        return self._logical_out if edges == LOGICAL else self._linear_out

    def moves_to(self, succ: MachineBlock, edges: int) -> list[Move]:
        for edge in self.edge_moves:
            if edge.edges == edges and edge.succ == succ.index:
                return edge.moves
        return NO_MOVES

    def link(self, succ: MachineBlock, edges: int) -> None:
        if edges == LOGICAL:
            self._logical_edge = len(succ._logical_preds)
            self._logical_succs = _with(self._logical_succs, succ)
            succ._logical_preds = _with(succ._logical_preds, self)
        else:
            self._linear_edge = len(succ._linear_preds)
            self._linear_succs = _with(self._linear_succs, succ)
            succ._linear_preds = _with(succ._linear_preds, self)

    def link_both(self, succ: MachineBlock) -> None:
        self.link(succ, LOGICAL)
        self.link(succ, LINEAR)

    def unlink(self) -> None:
        self._logical_preds = self._linear_preds = self._logical_succs = self._linear_succs = _NO_BLOCKS

    def clear_live_sets(self) -> None:
        self._logical_in = self._linear_in = self._logical_out = self._linear_out = _NO_VALUES

    def add_live_in(self, value: Value) -> None:
        if value.regclass.edges == LOGICAL:
            self._logical_in = _with(self._logical_in, value)
        else:
            self._linear_in = _with(self._linear_in, value)

    def add_live_out(self, value: Value) -> None:
        if value.regclass.edges == LOGICAL:
            self._logical_out = _with(self._logical_out, value)
        else:
            self._linear_out = _with(self._linear_out, value)

    def operand_for(self, phi: MachineInstr) -> Value:
        """What it gives to a phi of a successor."""
        if len(phi.operands) == 1:
            return phi.operands[0]
        is_logical = phi.results[0].regclass.edges == LOGICAL
        return phi.operands[self._logical_edge if is_logical else self._linear_edge]

    def phi_operands(self, edges: int) -> list[Value]:
        """What it gives to all the phis on this kind of edge."""
        return [
            self.operand_for(phi)
            for succ in self.succs(edges)
            for phi in succ.phis
            if phi.results[0].regclass.edges == edges
        ]

    def start_of_body(self) -> int:
        """The position after the last PROLOGUE instruction."""
        start = 0
        for position, instr in enumerate(self.instrs):
            if instr.flags & PROLOGUE:
                start = position + 1
        return start

    def end_of_body(self) -> int:
        """The position of the first terminator."""
        position = len(self.instrs)
        while position > 0 and self.instrs[position - 1].flags & TERMINATOR:
            position -= 1
        return position


def _with(items: list[_Item], item: _Item) -> list[_Item]:
    """Appends, but not to an empty list, which is shared."""
    if not items:
        return [item]
    items.append(item)
    return items


@final
class Program:
    def __init__(self, files: list[RegisterFile]) -> None:
        self.files = files  # by bank
        self.blocks: list[MachineBlock] = []  # in structured order: only back edges go backward
        self.values: list[Value] = []
        self.spilled: list[Value] = []  # set by the spiller
        self.spill_slots = [0] * len(files)  # by bank, in units
        self.registers_touched = [0] * len(files)  # set by the allocator: by bank, a mask of units

    @property
    def registers_used(self) -> list[int]:
        """By bank, the highest unit plus one."""
        return [mask.bit_length() for mask in self.registers_touched]

    def new_value(self, regclass: RegisterClass, line: int = 0) -> Value:
        value = Value(len(self.values), regclass, 0)
        value.line = line
        self.values.append(value)
        return value

    def like(self, original: Value) -> Value:
        value = self.new_value(original.regclass, original.line)
        value.number = original.number
        return value

    def place(self, block: MachineBlock) -> MachineBlock:
        block.index = len(self.blocks)
        self.blocks.append(block)
        return block

    def enclosing_headers(self) -> list[int]:
        """For each block, the header of the innermost loop that began before it and holds it, or -1."""
        headers: list[int] = []
        header = -1
        for block in self.blocks:
            while header >= 0 and self.blocks[header].loop_end < block.index:
                header = headers[header]
            headers.append(header)
            if block.loop_end >= 0:
                header = block.index
        return headers

    def dismantle(self) -> None:
        """Break its cycles, so that it is freed at once and not by a costly collection."""
        for block in self.blocks:
            block.unlink()


def copy(target: Value, source: Value, line: int) -> MachineInstr:
    instr = MachineInstr(COPY, [target], [source], line)
    if source.bank == CONSTANT or source.bank == UNDEFINED:
        instr.flags = REMAT
    return instr
