"""Moves the start of a local variable's life down to the statements that use it.

SPIR-V declares them all at the top of their function. Left there, a variable that is written deep in a nest
gets a useless phi at every level around it, which is quadratic if each level has one.
"""

from __future__ import annotations

from typing import Final, final

from tepui.frontend.spirv import opcodes as spv
from tepui.frontend.spirv import tree
from tepui.frontend.spirv.context import Context
from tepui.frontend.spirv.lines import is_debug_information
from tepui.frontend.spirv.module import BasicBlock, Function
from tepui.frontend.spirv.tree import Statement

_SHALLOW: Final = 8  # up to this depth, the phis cost less than the search
_DERIVE_POINTERS: Final = (
    spv.ACCESS_CHAIN,
    spv.IN_BOUNDS_ACCESS_CHAIN,
    spv.PTR_ACCESS_CHAIN,
    spv.IN_BOUNDS_PTR_ACCESS_CHAIN,
    spv.COPY_OBJECT,
    spv.COPY_LOGICAL,
    spv.EXPECT,
)


@final
class _Level:
    """A list of statements."""

    def __init__(self, statements: list[Statement], parent: _Level | None, is_loop: bool) -> None:
        self.statements = statements
        self.parent = parent
        self.depth: int = 0 if parent is None else parent.depth + 1
        self.repeats: bool = is_loop or (parent is not None and parent.repeats)
        self.position = 0
        self.end = 0  # how many blocks have been read by its end


@final
class _Local:
    def __init__(self, number: int) -> None:
        self.number = number
        self.home: _Level | None = None  # the innermost level that holds every use so far
        self.overwritten_in: _Level | None = None  # where it is first used, if that stores all of it


def narrow_locals(context: Context, function: Function, statements: list[Statement]) -> None:
    """Adds a `DECLARE` statement for each variable that can start afresh below the top level."""
    if len(function.blocks) <= _SHALLOW:
        return
    order = _blocks_in_order(statements)
    if all([level.depth <= _SHALLOW for level, _ in order]):
        return
    search = _Search(context)
    for time, (level, label) in enumerate(order):
        search.read(function.blocks[label], level, time)
    for local in search.locals:
        home = local.home
        if home is not None and home.depth > 0 and (not home.repeats or local.overwritten_in is home):
            home.statements.insert(0, Statement(tree.DECLARE, local.number))


def _blocks_in_order(statements: list[Statement]) -> list[tuple[_Level, int]]:
    order: list[tuple[_Level, int]] = []
    levels = [_Level(statements, None, False)]
    while levels:
        level = levels[-1]
        if level.position == len(level.statements):
            levels.pop().end = len(order)
            continue
        statement = level.statements[level.position]
        level.position += 1
        if statement.kind == tree.CODE:
            order.append((level, statement.operand))
        if statement.otherwise:
            levels.append(_Level(statement.otherwise, level, False))
        if statement.body:
            levels.append(_Level(statement.body, level, statement.kind == tree.LOOP))
    return order


@final
class _Search:
    """Any word that equals a pointer's id counts as a use. A literal may add one too many, which is safe."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.locals: list[_Local] = []
        self._pointers: dict[int, _Local] = {}

    def read(self, block: BasicBlock, level: _Level, time: int) -> None:
        cursor, at = self.context.cursor, block.start
        while at < block.terminator:
            opcode = cursor.seek(at)
            at += cursor.size
            if opcode == spv.VARIABLE:
                if cursor.size == 4 and time == 0:  # with no initial value
                    self.locals.append(_Local(cursor.id(2)))
                    self._pointers[cursor.id(2)] = self.locals[-1]
            elif opcode != spv.LINE and not (opcode == spv.EXT_INST and is_debug_information(self.context)):
                for index in range(1, cursor.size):
                    local = self._pointers.get(cursor.word(index))
                    if local is not None:
                        self._use(local, index, level, time)

    def _use(self, local: _Local, index: int, level: _Level, time: int) -> None:
        cursor = self.context.cursor
        if index == 3 and cursor.opcode in _DERIVE_POINTERS:
            self._pointers[cursor.id(2)] = local
        if local.home is None:
            local.home = level
            local.overwritten_in = level if cursor.opcode == spv.STORE and index == 1 else None
        while local.home.end <= time and local.home.parent is not None:
            local.home = local.home.parent
