"""Machine IR: what selection makes, and what the scheduler, spiller and allocator work on.

There are no vector values. An instruction that needs neighbouring registers says so with a `Group`
over its operands or results, and the allocator tries to put each value there from the start.

A value is normally defined once. It may be defined again (by a reload, or if it is `mutable`, like a
mask that gathers lanes over a loop), provided that some definition reaches every use along the edges of
its bank.
"""

from __future__ import annotations

from typing import Final, TypeVar, final

_Item = TypeVar("_Item")

# Banks. VECTOR values live on logical edges, which a lane follows, and SCALAR values on linear
# edges, which the wave follows. A target with one bank uses VECTOR and makes both edges alike.
VECTOR: Final = 0
SCALAR: Final = 1
BANKS: Final = [VECTOR, SCALAR]  # not a tuple, which mypyc would build for each loop over it
CONSTANT: Final = -1  # `number` is its bits
PHYSICAL: Final = -2  # `number` names a register or other operand that is not allocated
UNDEFINED: Final = -3

# Kinds of instruction.
MACHINE: Final = 0
PHI: Final = 1  # operands in the order of the block's predecessors for the result's bank
COPY: Final = 2  # from any operand, as if it were a move; from UNDEFINED it emits nothing
ENTRY: Final = 3  # defines the preloaded registers, each in a fixed group
SPILL: Final = 4  # `slot` is in registers, and counted apart for each bank
RELOAD: Final = 5

# Flags of an instruction.
KEEP: Final = 1 << 0  # has an effect beyond its results
PINNED: Final = 1 << 1  # nothing is scheduled across it
REMAT: Final = 1 << 2  # reads no allocated value: repeat it rather than spill its result
EARLY_CLOBBER: Final = 1 << 3  # its results share no register with its operands
PROLOGUE: Final = 1 << 4  # stays ahead of any spill code at the start of its block
TERMINATOR: Final = 1 << 5  # ends its block; code for outgoing edges goes before the first one


@final
class Value:
    def __init__(self, id: int, bank: int, size: int, number: int) -> None:
        self.id = id  # dense over allocated values; -1 for other operands
        self.bank = bank
        self.size = size  # in registers: 1 in the VECTOR bank; a power of two in the SCALAR bank
        self.number = number  # for an allocated value, the target's own note
        self.line = 0
        self.mutable = False  # selection defines it more than once
        self.preferred = -1  # a register that gives a shorter encoding

    def part(self, register: int, index: int) -> int:
        """One register's worth of it, as a move's source, given the register that it starts in."""
        if self.bank == CONSTANT:
            return self.number >> 32 * index & 0xFFFFFFFF
        return (register if self.bank >= 0 else self.number) + index

    def __repr__(self) -> str:
        if self.bank >= 0:
            return f"%{'vs'[self.bank]}{self.id}" + (f":{self.size}" if self.size > 1 else "")
        return (
            "undef" if self.bank == UNDEFINED else f"{'#' if self.bank == CONSTANT else '$'}{self.number:#x}"
        )


UNDEF: Final = Value(-1, UNDEFINED, 1, 0)


def constant(number: int, size: int = 1) -> Value:
    return Value(-1, CONSTANT, size, number)


def physical(number: int, size: int = 1) -> Value:
    return Value(-1, PHYSICAL, size, number)


@final
class Group:
    """`count` operands or results, from position `start`, that sit in neighbouring registers.

    Operands may be anything, constants and repeats included: the back end copies as needed.
    """

    def __init__(self, results: bool, start: int, count: int, align: int = 1, bank: int = VECTOR) -> None:
        self.results = results
        self.start = start
        self.count = count
        self.align = align
        self.bank = bank
        self.fixed = -1  # the first register, if it is prescribed
        # Of results: the operand group that they overwrite. One may be longer than the other.
        self.tied: Group | None = None


@final
class Move:
    """One register's worth of a parallel copy. A swap exchanges two registers of `bank`."""

    def __init__(self, bank: int, target: int, source_bank: int, source: int) -> None:
        self.bank = bank
        self.target = target
        self.source_bank = source_bank
        self.source = source  # a register, or the `number` of a CONSTANT or PHYSICAL operand
        self.swap = False


@final
class EdgeMoves:
    """The parallel copy on the way to one successor, along the edge of one bank."""

    def __init__(self, bank: int, succ: int, moves: list[Move]) -> None:
        self.bank = bank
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
        self.vector_demand = 0  # and the registers in use while it runs
        self.scalar_demand = 0
        # Set by the allocator: moves to make first, in order, and then the register of each operand
        # and result (-1 if not allocated). A COPY becomes its moves alone.
        self.moves = NO_MOVES
        self.operand_registers = NO_REGISTERS
        self.result_registers = NO_REGISTERS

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
        name = (
            str(self.payload)
            if self.kind == MACHINE
            else ("", "phi", "copy", "entry", "spill", "reload")[self.kind]
        )
        results = ", ".join([repr(value) for value in self.results])
        return (
            (f"{results} = " if results else "")
            + f"{name} "
            + ", ".join([repr(value) for value in self.operands])
        )


@final
class MachineBlock:
    """A block with several VECTOR predecessors is each one's only VECTOR successor. The same holds
    of SCALAR edges into a loop header or a block with SCALAR phis; others may be critical.

    What goes by bank is kept in two fields, since lists of lists were most of a small block's memory.
    """

    def __init__(self) -> None:
        self.index = -1
        self.phis: list[MachineInstr] = []
        self.instrs: list[MachineInstr] = []
        self._vector_preds = self._scalar_preds = self._vector_succs = self._scalar_succs = _NO_BLOCKS
        self._vector_edge = self._scalar_edge = 0  # its place among the predecessors of its last successor
        self.loop_depth = 0
        self.loop_end = -1  # of a loop header: the index of the loop's last block
        self.divergent_line = -1  # the source line of the divergent branch that ends it, if one does
        # Set by liveness. Phi operands are live out; phi results are not live in.
        self._vectors_in = self._scalars_in = self._vectors_out = self._scalars_out = _NO_VALUES
        self.vector_peak = self.scalar_peak = 0
        self.edge_moves = NO_EDGE_MOVES  # set by the allocator; VECTOR moves are made first

    def preds(self, bank: int) -> list[MachineBlock]:
        """A header's entry edge is first."""
        return self._vector_preds if bank == VECTOR else self._scalar_preds

    def succs(self, bank: int) -> list[MachineBlock]:
        return self._vector_succs if bank == VECTOR else self._scalar_succs

    def live_in(self, bank: int) -> list[Value]:
        return self._vectors_in if bank == VECTOR else self._scalars_in

    def live_out(self, bank: int) -> list[Value]:
        return self._vectors_out if bank == VECTOR else self._scalars_out

    def peak(self, bank: int) -> int:
        return self.vector_peak if bank == VECTOR else self.scalar_peak

    def moves_to(self, succ: MachineBlock, bank: int) -> list[Move]:
        for edge in self.edge_moves:
            if edge.bank == bank and edge.succ == succ.index:
                return edge.moves
        return NO_MOVES

    def link(self, succ: MachineBlock, bank: int) -> None:
        if bank == VECTOR:
            self._vector_edge = len(succ._vector_preds)
            self._vector_succs = _with(self._vector_succs, succ)
            succ._vector_preds = _with(succ._vector_preds, self)
        else:
            self._scalar_edge = len(succ._scalar_preds)
            self._scalar_succs = _with(self._scalar_succs, succ)
            succ._scalar_preds = _with(succ._scalar_preds, self)

    def link_both(self, succ: MachineBlock) -> None:
        self.link(succ, VECTOR)
        self.link(succ, SCALAR)

    def unlink(self) -> None:
        self._vector_preds = self._scalar_preds = self._vector_succs = self._scalar_succs = _NO_BLOCKS

    def clear_live_sets(self) -> None:
        self._vectors_in = self._scalars_in = self._vectors_out = self._scalars_out = _NO_VALUES

    def add_live_in(self, value: Value) -> None:
        if value.bank == VECTOR:
            self._vectors_in = _with(self._vectors_in, value)
        else:
            self._scalars_in = _with(self._scalars_in, value)

    def add_live_out(self, value: Value) -> None:
        if value.bank == VECTOR:
            self._vectors_out = _with(self._vectors_out, value)
        else:
            self._scalars_out = _with(self._scalars_out, value)

    def operand_for(self, phi: MachineInstr) -> Value:
        """What it gives to a phi of a successor."""
        if len(phi.operands) == 1:
            return phi.operands[0]
        return phi.operands[self._vector_edge if phi.results[0].bank == VECTOR else self._scalar_edge]

    def phi_operands(self, bank: int) -> list[Value]:
        """What it gives to all the phis of this bank."""
        return [
            self.operand_for(phi)
            for succ in self.succs(bank)
            for phi in succ.phis
            if phi.results[0].bank == bank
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
    def __init__(self) -> None:
        self.blocks: list[MachineBlock] = []  # in structured order: only back edges go backward
        self.values: list[Value] = []
        # Set by the spiller. The last two are by bank.
        self.spilled: list[Value] = []
        self.spill_slots = [0, 0]
        self.registers_touched = [0, 0]  # set by the allocator: a mask for each bank

    @property
    def registers_used(self) -> list[int]:
        """By bank, the highest register plus one."""
        return [mask.bit_length() for mask in self.registers_touched]

    def new_value(self, bank: int, size: int = 1, line: int = 0) -> Value:
        value = Value(len(self.values), bank, size, 0)
        value.line = line
        self.values.append(value)
        return value

    def like(self, original: Value) -> Value:
        value = self.new_value(original.bank, original.size, original.line)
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

    def dump(self) -> str:
        lines: list[str] = []
        for block in self.blocks:
            logical, linear = ([pred.index for pred in block.preds(bank)] for bank in BANKS)
            lines.append(f"block {block.index}: logical {logical}, linear {linear}")
            lines.extend([f"  {instr!r}" for instr in block.phis + block.instrs])
        return "\n".join(lines)


def copy(target: Value, source: Value, line: int) -> MachineInstr:
    instr = MachineInstr(COPY, [target], [source], line)
    if source.bank == CONSTANT or source.bank == UNDEFINED:
        instr.flags = REMAT
    return instr
