"""Machine code as the rows of a listing. A split vertex shader's two programs are listed in turn."""

from __future__ import annotations

from typing import Final

from tepui.targets.base import Row
from tepui.targets.mali.bifrost import statistics as bifrost_statistics
from tepui.targets.mali.bifrost.isa.clause import slot_address
from tepui.targets.mali.bifrost.isa.decode import decode as decode_clauses
from tepui.targets.mali.bifrost.isa.quadwords import size_in_bytes
from tepui.targets.mali.bifrost.isa.table import ADD, FMA
from tepui.targets.mali.bifrost.isa.text import format_header, format_slot
from tepui.targets.mali.valhall import statistics as valhall_statistics
from tepui.targets.mali.valhall.isa.decoder import decode as decode_instructions
from tepui.targets.mali.valhall.isa.printer import format_instruction

_INDENT: Final = "    "
_NEXT_PROGRAM: Final = "; the next program"


def _next_program(code: bytes, end: int, word_bytes: int) -> int:
    """Where code starts again after the zeros that follow `end`."""
    rest = code[end:].lstrip(b"\0")
    return (len(code) - len(rest)) // word_bytes * word_bytes if rest else len(code)


def valhall_rows(code: bytes) -> list[Row]:
    rows: list[Row] = []
    start = 0
    while start < len(code):
        rows += [Row(start, _NEXT_PROGRAM)] if rows else []
        program = decode_instructions(code[start:])
        targets = {index + 1 + i.immediates[0] for index, i in enumerate(program) if i.name == "BRANCHZ"}
        for index, instruction in enumerate(program):
            address = start + 8 * index
            rows += [Row(address, f"at_{index}:")] if index in targets else []
            text = format_instruction(instruction)
            if instruction.name == "BRANCHZ":
                text += f" ; at_{index + 1 + instruction.immediates[0]}"
            unit, amount = valhall_statistics.work(instruction)
            rows.append(Row(address, _INDENT + text, unit, amount / valhall_statistics.RATES.get(unit, 1)))
        start = _next_program(code, start + 8 * len(program), 8)
    return rows


def bifrost_rows(code: bytes) -> list[Row]:
    rows: list[Row] = []
    start = 0
    while start < len(code):
        rows += [Row(start, _NEXT_PROGRAM)] if rows else []
        end = start + 16
        for index, clause in enumerate(decode_clauses(code[start:])):
            address = start + clause.address
            end = address + size_in_bytes(len(clause.tuples), len(clause.constants or []) // 2)
            rows.append(Row(address, format_header(index, clause)))
            for position, pair in enumerate(clause.tuples):
                cycles = {
                    unit: amount / bifrost_statistics.RATES[unit]
                    for unit, amount in bifrost_statistics.tuple_work(pair).items()
                }
                arithmetic = cycles.pop("arith", 0.0)
                on_fma = 0.0 if pair.fma is None else arithmetic
                unit = max(cycles, key=lambda name: cycles[name]) if cycles else "arith"
                first = slot_address(address, 2 * position)
                rows.append(Row(first, _INDENT + format_slot(FMA, pair.fma), "arith", on_fma))
                rows.append(
                    Row(
                        first + 1,
                        _INDENT + format_slot(ADD, pair.add),
                        unit,
                        cycles.get(unit, arithmetic - on_fma),
                    )
                )
        start = _next_program(code, end, 16)
    return rows
