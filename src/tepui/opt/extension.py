"""A user's own passes and rules: what they are written with, and loading their file."""

from __future__ import annotations

import traceback
from collections.abc import Callable

from tepui import files
from tepui.errors import TepuiError
from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops.op import OPS_BY_NAME, Op
from tepui.ir.rewrite import rewrite
from tepui.ir.validate import validate
from tepui.opt.manager import Context, Options, Pass
from tepui.opt.rule import Rule


def operation(name: str) -> Op:
    """The op that IR text calls `name`."""
    if name not in OPS_BY_NAME:
        raise TepuiError(f"there is no operation `{name}`")
    return OPS_BY_NAME[name]


def rewriting(name: str, visit: Callable[[Builder, Instr], Instr | None]) -> Pass:
    """A pass that offers each instruction to `visit`, which may build and return its replacement."""

    def run(context: Context) -> bool:
        context.census()
        shader, first_new = context.shader, context.shader.next_id
        changed = rewrite(Builder(shader), visit) or shader.next_id != first_new
        if changed:  # later passes trust the IR, and would compile a misfit without a word
            validate(shader, name)
        return changed

    return Pass(name, run)


def load_extension(path: str, options: Options) -> None:
    """Run the file, and add its lists `PASSES` and `RULES` to `options`."""
    names: dict[str, object] = {"__name__": "tepui_extension", "__file__": path}
    source = files.read_text(path)
    try:
        exec(compile(source, path, "exec"), names)
    except SyntaxError as error:
        raise TepuiError(error.msg, path, str(error.lineno or "")) from None
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path
        ]
        raise TepuiError(f"{type(error).__name__}: {error}", path, str(lines[-1]) if lines else "") from None
    passes, rules = names.get("PASSES", []), names.get("RULES", [])
    if not isinstance(passes, list) or not all([isinstance(step, Pass) for step in passes]):
        raise TepuiError("PASSES must be a list of Pass objects", path)
    if not isinstance(rules, list) or not all([isinstance(rule, Rule) for rule in rules]):
        raise TepuiError("RULES must be made by exact(...) and inexact(...)", path)
    if not passes and not rules:
        raise TepuiError("it defines neither PASSES nor RULES", path)
    for rule in rules:
        try:
            rule.bound()
        except TepuiError as error:
            raise TepuiError(error.message, path) from None
    options.passes += passes
    options.rules += rules
