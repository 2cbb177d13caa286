"""A function's control flow as a tree, and how jumps out of several levels are taken out of it.

The tree starts with `EXIT` statements, each leaving some enclosing `Scope`: a return leaves the function's,
a `continue` leaves the loop body's. Closing a scope rewrites its exits, cheapest way first:

    if (c) { A; exit }; B               ->  if (c) { A } else { B }
    if (c) { if (d) exit; A }; B        ->  if (c) { if (d) flag = 1 else A }; if (!flag) B
    loop { loop { exit }; A }; B        ->  loop { loop { flag = 1; break }; if (flag) break; A }; ...

What is left is ifs, loops and single-level breaks. No `continue` is ever needed, so lanes always
reconverge at a loop's continue target, and a loop counter stays uniform.
"""

from __future__ import annotations

from typing import Final, final

CODE: Final = 0  # run the instructions of block `operand`
IF_VALUE: Final = 1  # on the condition of the branch that ends block `operand`
IF_CASE: Final = 2  # on whether the switch that ends block `operand` picks or falls through to `case`
IF_FLAG: Final = 3  # on flag `operand`
LOOP: Final = 4  # with header `operand`, or 0 for one that runs once
BREAK: Final = 5
SET_FLAG: Final = 6
CLEAR_FLAG: Final = 7
EXIT: Final = 8  # gone once its scope is closed
DEAD_END: Final = 9  # no lane gets here, so control may go on anywhere
DECLARE: Final = 10  # the variable with id `operand` starts afresh, and lives to the end of this list

# Each exit nests the rest of its scope one level deeper. Past this many, a loop that runs once is used.
MAX_NESTED_EXITS: Final = 48
_EMPTY: Final[list[Statement]] = []


@final
class Statement:
    def __init__(self, kind: int, operand: int = 0) -> None:
        self.kind = kind
        self.operand = operand
        self.body: list[Statement] = [] if IF_VALUE <= kind <= LOOP else _EMPTY
        self.otherwise: list[Statement] = [] if IF_VALUE <= kind <= IF_FLAG else _EMPTY
        self.case = 0
        self.is_brief = False  # code that does no more than return a value that is at hand
        self.exits = 0  # one bit for each scope that is left from in here
        self.falls = kind != BREAK and kind != EXIT and kind != DEAD_END  # can the next statement run?


@final
class Scope:
    """A region that `EXIT` statements jump to the end of. It has one flag, numbered by its depth."""

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.bit = 1 << depth
        self.body: list[Statement] = []
        self.exit_count = 0
        self.flag_used = False

    def exit(self) -> Statement:
        self.exit_count += 1
        statement = Statement(EXIT)
        statement.exits = self.bit
        return statement

    def set_flag(self) -> Statement:
        self.flag_used = True
        return Statement(SET_FLAG, self.depth)


def falls(statements: list[Statement]) -> bool:
    return not statements or statements[-1].falls


def exits_of(statements: list[Statement]) -> int:
    exits = 0
    for statement in statements:
        exits |= statement.exits
    return exits


def append_if(out: list[Statement], branch: Statement) -> None:
    """Appends a finished if. Where just one arm goes on, it follows the if, to keep the tree flat."""
    after: list[Statement] = []
    body_falls = falls(branch.body)
    otherwise_falls = falls(branch.otherwise)
    if body_falls and not otherwise_falls:
        after = branch.body
        branch.body = []
    elif otherwise_falls and not body_falls:
        after = branch.otherwise
        branch.otherwise = []
    branch.falls = body_falls or otherwise_falls
    branch.exits = exits_of(branch.body) | exits_of(branch.otherwise)
    out.append(branch)
    out.extend(after)


def close_scope(out: list[Statement], scope: Scope) -> None:
    """Appends the scope's body to `out`, with every exit now arriving at the body's end."""
    if scope.exit_count > MAX_NESTED_EXITS:
        if falls(scope.body):
            scope.body.append(scope.exit())
        close_loop(out, scope, 0)
        return
    if scope.exit_count:
        _nest_exits(scope)
    if scope.flag_used:
        out.append(Statement(CLEAR_FLAG, scope.depth))
    out.extend(scope.body)


def close_loop(out: list[Statement], scope: Scope, header: int) -> None:
    """Appends a loop that repeats the scope's body until it is left."""
    loop = Statement(LOOP, header)
    loop.body = scope.body
    loop.exits = exits_of(scope.body)
    loop.falls = False
    if scope.exit_count:
        _break_out(loop, scope, False)
    if scope.flag_used:
        out.append(Statement(CLEAR_FLAG, scope.depth))
    out.append(loop)


def _nest_exits(scope: Scope) -> None:
    """Makes each exit the last thing on its path, by moving what follows it or guarding that by the flag."""
    lists = [scope.body]
    guarded = [False]  # does something after this list test the flag?
    while lists:
        statements = lists.pop()
        flagged = guarded.pop()
        first = 0
        while first < len(statements) and not statements[first].exits & scope.bit:
            first += 1
        if first == len(statements):
            continue
        statement = statements[first]
        rest = statements[first + 1 :]
        del statements[first + 1 :]
        if statement.kind == EXIT:
            statements.pop()
            if flagged:
                statements.append(scope.set_flag())
            continue
        if statement.kind == LOOP and scope.depth == 0 and rest and rest[0].is_brief:
            _copy_to_breaks(statement, rest[0], scope)
            rest = []
        needs_guard = bool(rest) and not _move_into_arm(statement, rest)
        if needs_guard:
            guard = Statement(IF_FLAG, scope.depth)
            guard.otherwise = rest
            guard.exits = exits_of(rest) & ~scope.bit
            statements.append(guard)
            lists.append(rest)
            guarded.append(flagged)
        if statement.kind == LOOP:
            _break_out(statement, scope, flagged or needs_guard)
            continue
        _absorb_exit(statement, scope)
        lists.extend([statement.body, statement.otherwise])
        guarded.extend([flagged or needs_guard] * 2)


def _copy_to_breaks(loop: Statement, code: Statement, scope: Scope) -> None:
    """Returns from each of the loop's own breaks, so that no flag need tell them from its other returns."""
    lists = [loop.body]
    while lists:
        statements = lists.pop()
        for statement in statements:
            if IF_VALUE <= statement.kind <= IF_FLAG:
                statement.exits |= scope.bit
                lists.extend([statement.body, statement.otherwise])
        if statements and statements[-1].kind == BREAK:
            statements[-1:] = [code, scope.exit()]


def _move_into_arm(branch: Statement, rest: list[Statement]) -> bool:
    """Moves `rest` to the end of the only arm of `branch` that reaches it, if there is just one."""
    if branch.kind == LOOP or (falls(branch.body) and falls(branch.otherwise)):
        return False
    (branch.body if falls(branch.body) else branch.otherwise).extend(rest)
    branch.exits |= exits_of(rest)
    return True


def _absorb_exit(statement: Statement, scope: Scope) -> None:
    statement.exits &= ~scope.bit
    statement.falls = True


def _break_out(loop: Statement, scope: Scope, flagged: bool) -> None:
    """Turns the scope's exits into breaks from `loop`. Those in inner loops climb out by the flag."""
    _absorb_exit(loop, scope)
    lists = [loop.body]
    needs_flag = [flagged]
    while lists:
        statements = lists.pop()
        flagged = needs_flag.pop()
        old = statements.copy()
        statements.clear()
        for statement in old:
            if not statement.exits & scope.bit:
                statements.append(statement)
            elif statement.kind == EXIT:
                if flagged:
                    statements.append(scope.set_flag())
                statements.append(Statement(BREAK))
            elif statement.kind == LOOP:
                statements.extend([statement, _break_after(statement, scope)])
                _absorb_exit(statement, scope)
                lists.append(statement.body)
                needs_flag.append(True)
            else:
                statements.append(statement)
                statement.exits &= ~scope.bit
                lists.extend([statement.body, statement.otherwise])
                needs_flag.extend([flagged] * 2)


def _break_after(inner: Statement, scope: Scope) -> Statement:
    if not inner.falls:
        return Statement(BREAK)
    guard = Statement(IF_FLAG, scope.depth)
    guard.body.append(Statement(BREAK))
    return guard
