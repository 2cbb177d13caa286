"""Instructions, blocks and the tree of ifs and loops that holds them.

A *region* is a chain: a block, then optionally a construct and the block after it, and so on. The
shader's body, each arm of an `If` and a `Loop`'s body are regions. The last block of a region
falls off its end (to the merge block, or back to the loop header), breaks or continues.

There are no use lists. To replace a value, set its `forward`; `resolve_args` catches up.
"""

from __future__ import annotations

from typing import Final, final

from tepui.ir.interface import Interface, Member
from tepui.ir.ops.core import CONST, UNDEF
from tepui.ir.ops.op import Field, Op
from tepui.ir.original import Original
from tepui.ir.state import NO_STATE
from tepui.ir.symbols import Symbols
from tepui.ir.tuning import USUAL

FALL: Final = 0
BREAK: Final = 1
CONTINUE: Final = 2

# For `If.flatten`, in code that a back end adds: it only leaves out idle lanes, so every busy wave enters.
ENTERED: Final = -2
NEVER: Final = -1  # as a hint to flatten or unroll
# For `Loop.unroll`, likewise: each trip takes a ray to one node of an acceleration structure.
SEARCHES: Final = -2

# A source position is `file << FILE_SHIFT | line`, the file indexing Shader.files; 0 is unknown.
FILE_SHIFT: Final = 24
# In a shader that was read with `keep_calls`, higher bits have a number from Shader.names, or 0, and then an
# index into Shader.calls.
NAME_SHIFT: Final = 36
MOST_NAMES: Final = (1 << 14) - 1
CALL_SHIFT: Final = 50
LINE_AND_FILE: Final = (1 << NAME_SHIFT) - 1


@final
class Call:
    """One inlined copy of a function. The first is the entry point, which nothing calls."""

    def __init__(self, function: str, caller: int, line: int) -> None:
        self.function = function
        self.caller = caller  # an index into Shader.calls
        self.line = line  # the position of the call


@final
class Instr:
    """An instruction, and the value that it defines: `comps` components of `bits` bits, or none."""

    def __init__(
        self, id: int, op: Op, bits: int, comps: int, args: list[Instr], imm: int, block: Block
    ) -> None:
        self.id = id  # dense, for indexing lists of Shader.next_id entries
        self.op = op
        self.bits = bits  # 0 if there is no result
        self.comps = comps
        self.args = args
        self.imm = imm
        self.block = block  # the entry block for a constant or undef, though it is not listed there
        self.line = 0
        self.exact = False  # `precise`: no inexact rewrite may touch it
        self.relaxed = False  # `mediump`: 16 bits would do
        self.forward: Instr | None = None
        self.hash = 0  # for `numbering.ValueTable`
        self.uses = 0  # right after `analysis.uses.count_uses`; an estimate once a pass has begun

    def get(self, field: Field) -> int:
        return field.get(self.imm)

    def has(self, traits: int) -> bool:
        return self.op.traits & traits != 0

    def is_const(self) -> bool:
        return self.op is CONST

    def is_floating(self) -> bool:
        return self.op is CONST or self.op is UNDEF

    def signed(self) -> int:
        """A constant's value as a two's complement number."""
        return self.imm - (self.imm >> (self.bits - 1) << self.bits)

    def resolved(self) -> Instr:
        """What this value has been replaced by, or itself."""
        last = self.forward
        if last is None:
            return self
        while last.forward is not None:
            last = last.forward
        step = self
        while step.forward is not None and step.forward is not last:
            following = step.forward
            step.forward = last
            step = following
        return last

    def resolve_args(self) -> None:
        args = self.args
        for position, arg in enumerate(args):
            if arg.forward is not None:
                args[position] = arg.resolved()

    def release_args(self) -> None:
        """Keep the estimates of `uses` near the truth when this instruction is replaced."""
        for arg in self.args:
            arg.uses -= 1

    def __repr__(self) -> str:
        return f"{self.imm:#x}:{self.bits}" if self.op is CONST else f"%{self.id}={self.op.name}"


@final
class Block:
    def __init__(self) -> None:
        self.phis: list[Instr] = []
        self.instrs: list[Instr] = []
        self.construct: If | Loop | None = None  # what follows; None ends the region
        self.jump = FALL  # how the region ends
        # Edges that phis can depend on: into a merge block, a loop header (the entry edge first) or
        # a loop exit. A block that nothing reaches is empty and has no edges.
        self.preds: list[Block] = []
        self.succ: Block | None = None
        self.edge = 0  # its place among the predecessors of `succ`
        self.is_header = False  # of a loop
        self.in_scope = False  # while building: its values may be used at the insertion point
        self.dominator: Block | None = None  # while building: the block before it in the scope
        # Set by Shader.layout.
        self.index = 0
        self.parent: If | Loop | None = None
        self.loop: Loop | None = None

    def link(self, succ: Block) -> None:
        self.succ, self.edge = succ, len(succ.preds)
        succ.preds.append(self)

    def is_empty(self) -> bool:
        """Whether this block is a whole region that does nothing."""
        return not self.instrs and self.construct is None and self.jump == FALL

    def last_in_region(self) -> Block:
        block = self
        while block.construct is not None:
            block = block.construct.after
        return block


@final
class If:
    def __init__(self, condition: Instr, before: Block) -> None:
        self.condition = condition
        self.before = before
        self.then_block = Block()
        self.else_block = Block()
        self.after = Block()
        self.line = 0
        self.flatten = 0  # the author's hint: 1 to flatten it, -1 not to


@final
class Loop:
    def __init__(self, before: Block) -> None:
        self.before = before
        self.header = Block()
        self.header.is_header = True
        self.after = Block()
        self.line = 0
        self.unroll = 0  # the author's hint: 1 to unroll it, -1 not to
        self.depth = 1  # set by Shader.layout


@final
class Shader:
    def __init__(self, interface: Interface) -> None:
        self.interface = interface
        self.entry = Block()
        self.next_id = 0
        self.registers: list[int] = []  # the bit size of each
        self.local_arrays: list[int] = []  # the bytes in each, private to a lane
        self.constant_arrays: list[bytes] = []
        self.files: list[str] = []
        self.sources: list[str] = []  # each file's text, or "" where the module doesn't hold it
        self.calls: list[Call] = []
        self.names: dict[str, int] = {}  # of variables, numbered from 1
        self.constant_stores: dict[tuple[int, int], list[int]] = {}  # their positions, by name and value
        self.shared_variables: list[Member] = []  # only as read from SPIR-V, to name them in messages
        self.payload: Member | None = None  # likewise: a task or mesh shader's, with its layout
        self.state = NO_STATE  # of its pipeline; an option of the compile, and so no part of the text form
        self.tuning = USUAL  # likewise
        self.flushed = 0  # an OR of the float sizes whose denormals are flushed
        self.spread = 0  # what its target does with cooperative matrices, as in `spread.py`
        self.kept_module: Original | None = None  # in place of `original`, if it has matrices or heaps
        self.original: Original | None = None  # only where it was read to be written as SPIR-V
        self.symbols: Symbols | None = None  # only where it was read for the debugger
        self._floating: dict[int, Instr] = {}

    def new(self, op: Op, bits: int, comps: int, args: list[Instr], imm: int, block: Block) -> Instr:
        """An instruction that the caller will put in `block`."""
        self.next_id += 1
        return Instr(self.next_id - 1, op, bits, comps, args, imm, block)

    def duplicate(self, instr: Instr, args: list[Instr], block: Block) -> Instr:
        copy = self.new(instr.op, instr.bits, instr.comps, args, instr.imm, block)
        copy.line, copy.exact, copy.relaxed, copy.uses = instr.line, instr.exact, instr.relaxed, instr.uses
        return copy

    def const(self, bits: int, value: int) -> Instr:
        """The one constant of this size and value."""
        value &= (1 << bits) - 1
        key = value << 7 | bits
        found = self._floating.get(key)
        if found is None:
            found = self._floating[key] = self.new(CONST, bits, 1, [], value, self.entry)
        return found

    def undef(self, bits: int) -> Instr:
        key = bits << 7  # that of a constant with no bits
        found = self._floating.get(key)
        if found is None:
            found = self._floating[key] = self.new(UNDEF, bits, 1, [], 0, self.entry)
        return found

    def layout(self) -> list[Block]:
        """Every block in program order, with `index`, `parent` and `loop` brought up to date."""
        blocks: list[Block] = []
        pending = [self.entry]
        while pending:
            block = pending.pop()
            block.index = len(blocks)
            blocks.append(block)
            construct = block.construct
            if construct is None:
                continue
            pending.append(_placed(construct.after, block.parent, block.loop))
            if isinstance(construct, If):
                construct.before = block
                pending.append(_placed(construct.else_block, construct, block.loop))
                pending.append(_placed(construct.then_block, construct, block.loop))
            else:
                construct.before = block
                construct.depth = 1 if block.loop is None else block.loop.depth + 1
                pending.append(_placed(construct.header, construct, construct))
        return blocks

    def restart(self) -> None:
        """Drop the body, to build another."""
        self.entry = Block()
        for constant in self._floating.values():
            constant.block = self.entry

    def restart_ids(self) -> None:
        """Number the constants from zero. The caller then gives every instruction a new id."""
        self.next_id = 0
        for constant in self._floating.values():
            constant.id = self.next_id
            self.next_id += 1

    def resolve(self) -> None:
        """Make every operand skip the values that have been replaced, and drop those that have gone."""
        for block in self.layout():
            _resolve(block.phis, block)
            _resolve(block.instrs, block)
            construct = block.construct
            if isinstance(construct, If):
                construct.condition = construct.condition.resolved()


def _placed(block: Block, parent: If | Loop | None, loop: Loop | None) -> Block:
    block.parent = parent
    block.loop = loop
    return block


def _resolve(instrs: list[Instr], block: Block) -> None:
    kept = 0
    for instr in instrs:
        if instr.forward is None and instr.block is block:
            instr.resolve_args()
            instrs[kept] = instr
            kept += 1
    while len(instrs) > kept:
        instrs.pop()
