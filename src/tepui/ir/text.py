"""The text form of the IR, which docs/ir.md describes. `tepui.ir.parser` reads it back."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final, final

from tepui.ir import floats
from tepui.ir.declarations import format_declarations
from tepui.ir.nodes import BREAK, FALL, FILE_SHIFT, Block, If, Instr, Shader
from tepui.ir.ops.core import EXTRACT, PHI, UNDEF

MAGIC: Final = "tepui-ir"
VERSION: Final = 1


def format_shader(
    shader: Shader, is_float: Callable[[Instr], bool] | None = None, sources: bool = False
) -> str:
    """`is_float` says which untyped values to show as floats; `sources` includes the files' text."""
    body = [text + _position(line) for text, line in format_body(shader, is_float)]
    return "\n".join([f"{MAGIC} {VERSION}", *format_declarations(shader, sources), "", *body, ""])


def format_body(shader: Shader, is_float: Callable[[Instr], bool] | None = None) -> list[tuple[str, int]]:
    """Each line of the body, with the source position that it comes from."""
    return _Printer(shader, is_float).run()


def _position(line: int) -> str:
    file, number = line >> FILE_SHIFT, line & ((1 << FILE_SHIFT) - 1)
    return "" if not line else f"  @{file}:{number}" if file else f"  @{number}"


@final
class _Printer:
    def __init__(self, shader: Shader, is_float: Callable[[Instr], bool] | None) -> None:
        self.blocks = shader.layout()
        self.is_float = is_float
        self.lines: list[tuple[str, int]] = []
        self.depth = 0
        self.numbers: dict[int, int] = {}
        for block in self.blocks:
            for instr in block.phis + block.instrs:
                if instr.bits:
                    self.numbers[instr.id] = len(self.numbers)

    def run(self) -> list[tuple[str, int]]:
        for block in self.blocks:
            for instr in block.phis + block.instrs:
                self._add(self._instruction(instr), instr.line)
            self._end(block)
        return self.lines

    def _add(self, text: str, line: int = 0) -> None:
        self.lines.append(("  " * min(self.depth, 40) + text, line))

    def _end(self, block: Block) -> None:
        construct = block.construct
        if isinstance(construct, If):
            condition = self._operand(construct.condition, False)
            self._add(f"if {condition}{_hint('flatten', construct.flatten)} {{", construct.line)
        elif construct is not None:
            self._add(f"loop{_hint('unroll', construct.unroll)} {{", construct.line)
        elif block.jump != FALL:
            self._add("break" if block.jump == BREAK else "continue")
        self.depth += -1 if construct is None else 1
        parent = block.parent
        if construct is not None or parent is None:
            return
        if isinstance(parent, If) and block.index < parent.else_block.index:
            if not parent.else_block.is_empty():
                self._add("} else {")
            self.depth += 1
        else:
            self._add("}")

    def _instruction(self, instr: Instr) -> str:
        op, args = instr.op, instr.args
        shown_as_float = op.result_type == "f" or (self.is_float is not None and self.is_float(instr))
        if op is PHI and len(args) == len(instr.block.preds):
            order = sorted([(pred.index, edge) for edge, pred in enumerate(instr.block.preds)])
            args = [args[edge] for _, edge in order]
        operands = []
        for position, arg in enumerate(args):
            kind = op.operand_types[min(position, len(op.operand_types) - 1)]
            operands.append(self._operand(arg, kind == "f" or (kind == "x" and shown_as_float)))
        words = [op.name, ", ".join(operands)]
        for field in op.fields:
            value = instr.get(field)
            if value < len(field.names):
                words.append(f"{field.name}={field.names[value]}")
            elif field.mask == 1:
                words.append(field.name if value else "")
            elif value or op is EXTRACT:
                words.append(f"{field.name}={value}")
        words += ["exact" if instr.exact else "", "relaxed" if instr.relaxed else ""]
        text = " ".join([word for word in words if word])
        if not instr.bits:
            return text
        shape = (
            ("f" if shown_as_float else "") + str(instr.bits) + (f"x{instr.comps}" if instr.comps > 1 else "")
        )
        return f"%{self.numbers[instr.id]}:{shape} = {text}"

    def _operand(self, value: Instr, as_float: bool) -> str:
        if not value.is_floating():
            return f"%{self.numbers.get(value.id, '?')}"
        if value.bits == 1 and value.op is not UNDEF:
            return "true" if value.imm else "false"
        text = "undef" if value.op is UNDEF else _number(value, as_float and value.bits >= 16)
        return text if value.bits == 32 else f"{text}:{value.bits}"


def _hint(name: str, value: int) -> str:
    return "" if not value else f" {name}" if value > 0 else f" no_{name}"


def _number(constant: Instr, as_float: bool) -> str:
    if as_float and math.isfinite(number := floats.decode(constant.imm, constant.bits)):
        for digits in range(1, 18):
            rounded = float(f"{number:.{digits}g}")
            if floats.encode(rounded, constant.bits) == constant.imm:
                return repr(rounded)
    small = constant.imm < 65536 if constant.bits <= 16 else -65536 < constant.signed() < 65536
    return (
        hex(constant.imm)
        if as_float or not small
        else str(constant.signed() if constant.bits > 16 else constant.imm)
    )
