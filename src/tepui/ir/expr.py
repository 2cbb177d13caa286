"""Expression trees: the one notation for op meanings, rule patterns, replacements and guards.

The notation is a subset of Python's, such as `bcsel(ilt(a, b), a, b)`:

    name            a variable
    3, -1, 0xff     an integer, of the size that its place asks for (`true` and `false` are -1 and 0)
    0.5, -0.0, inf  a float, of the size that its place asks for
    op(x, y)        an operation
    a[32]           a variable that has 32 bits
    u2u[64](x)      an operation whose result has 64 bits; `u2u[a](x)` has the size of the variable a
    and, or, not    `iand`, `ior` and `inot`
"""

from __future__ import annotations

import ast
from typing import Final, final

from tepui.errors import TepuiError

VARIABLE: Final = 0
INTEGER: Final = 1
FLOAT: Final = 2
CALL: Final = 3

_NAMED_INTEGERS: Final = {"true": -1, "false": 0}


@final
class Expr:
    """A node of a tree. `bits` and `sized_like` hold a size in brackets, if there is one."""

    def __init__(self, kind: int, name: str = "", args: list[Expr] | None = None) -> None:
        self.kind = kind
        self.name = name  # of the variable or the operation
        self.args: list[Expr] = [] if args is None else args
        self.integer = 0
        self.number = 0.0
        self.bits = 0
        self.sized_like = ""


def parse(text: str) -> Expr:
    """The tree that `text` spells."""
    try:
        return _convert(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError) as error:
        reason = error.msg if isinstance(error, SyntaxError) else str(error)
        raise TepuiError(f"cannot read the expression `{text}`: {reason}") from None


def _convert(node: ast.expr) -> Expr:
    if isinstance(node, ast.Call) and not node.keywords:
        call = _convert(node.func)
        if call.kind == VARIABLE:
            call.kind = CALL
            call.args = [_convert(arg) for arg in node.args]
            return call
    if isinstance(node, ast.Name):
        return _name(node.id)
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        return _integer(node.value)
    if isinstance(node, ast.Constant) and isinstance(node.value, float):
        return _float(node.value)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return _negated(_convert(node.operand))
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return Expr(CALL, "inot", [_convert(node.operand)])
    if isinstance(node, ast.Subscript):
        return _annotated(_convert(node.value), _convert(node.slice))
    if isinstance(node, ast.BoolOp):
        tree = _convert(node.values[0])
        for value in node.values[1:]:
            tree = Expr(CALL, "iand" if isinstance(node.op, ast.And) else "ior", [tree, _convert(value)])
        return tree
    raise ValueError(f"`{ast.unparse(node)}` is not a variable, a number or an operation")


def _name(name: str) -> Expr:
    if name in _NAMED_INTEGERS:
        return _integer(_NAMED_INTEGERS[name])
    return _float(float(name)) if name == "inf" else Expr(VARIABLE, name)


def _integer(value: int) -> Expr:
    literal = Expr(INTEGER)
    literal.integer = value
    return literal


def _float(value: float) -> Expr:
    literal = Expr(FLOAT)
    literal.number = value
    return literal


def _negated(literal: Expr) -> Expr:
    if literal.kind == INTEGER:
        return _integer(-literal.integer)
    if literal.kind == FLOAT:
        return _float(-literal.number)
    raise ValueError("only a number takes a minus sign; use ineg or fneg")


def _annotated(tree: Expr, size: Expr) -> Expr:
    if size.kind == VARIABLE:
        tree.sized_like = size.name
    elif size.kind == INTEGER and size.integer in (1, 8, 16, 32, 64):
        tree.bits = size.integer
    else:
        raise ValueError("a size in brackets is 1, 8, 16, 32, 64 or a variable")
    return tree
