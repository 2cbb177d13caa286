"""Writes machine IR as the text that `parser.py` reads. docs/machine-ir.md describes it.

What liveness works out is left out, since it can be worked out again.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.mir import nodes
from tepui.backend.mir.dialect import Dialect, with_fields
from tepui.backend.mir.nodes import Group, MachineBlock, MachineInstr, Move, Program, Value
from tepui.backend.mir.registers import CONSTANT, EDGES, LINEAR, LOGICAL

EDGE_NAMES: Final = ["logical", "linear"]
NO_PAYLOAD: Final = "none"
FLAGS: Final = {
    "keep": nodes.KEEP,
    "pinned": nodes.PINNED,
    "remat": nodes.REMAT,
    "pairs": nodes.PAIRS,
    "early_clobber": nodes.EARLY_CLOBBER,
    "prologue": nodes.PROLOGUE,
    "terminator": nodes.TERMINATOR,
    "call": nodes.CALL,
}


def print_program(program: Program, dialect: Dialect) -> str:
    return _Printer(program, dialect).run()


@final
class _Printer:
    def __init__(self, program: Program, dialect: Dialect) -> None:
        self.program = program
        self.dialect = dialect
        self.lines: list[str] = []

    def run(self) -> str:
        program = self.program
        for file in program.files:
            fields = _field("slots", program.spill_slots[file.bank], 0)
            fields += _mask("touched", program.registers_touched[file.bank])
            if fields:
                self.lines.append(" ".join(["file", file.name, *fields]))
        if program.spilled:
            self.lines.append("spilled " + ", ".join([repr(value) for value in program.spilled]))
        for block in program.blocks:
            self._block(block)
        return "\n".join(self.lines) + "\n"

    def _block(self, block: MachineBlock) -> None:
        self.lines.append(" ".join([f"block {block.index}", *_edge_fields(block), *_loop_fields(block)]))
        for instr in block.phis + block.instrs:
            self.lines += ["  " + self._move(move) for move in instr.moves]
            self.lines.append("  " + self._instr(instr))
        for edge in block.edge_moves:
            self.lines.append(f"  edge {edge.succ} {EDGE_NAMES[edge.edges]}")
            self.lines += ["    " + self._move(move) for move in edge.moves]

    def _move(self, move: Move) -> str:
        files = self.program.files
        if move.source_bank >= 0:
            source = f"{files[move.source_bank].name}{move.source}"
        else:
            source = ("#" if move.source_bank == CONSTANT else "$") + hex(move.source)
        text = f"{'swap' if move.swap else 'move'} {files[move.bank].name}{move.target}, {source}"
        return " ".join([text, *_field("size", move.size, 1)])

    def _instr(self, instr: MachineInstr) -> str:
        if instr.kind != nodes.MACHINE:
            text = nodes.KIND_NAMES[instr.kind]
        else:
            text = NO_PAYLOAD if instr.payload is None else self.dialect.show(instr.payload)
        if instr.results:
            results = [_definition(value, instr.line) for value in instr.results]
            text = f"{_placed(results, instr.result_registers)} = {text}"
        if instr.operands:
            text += " " + _placed([repr(value) for value in instr.operands], instr.operand_registers)
        fields = [name for name, flag in FLAGS.items() if instr.flags & flag]
        fields += [self._group(instr, group) for group in instr.groups]
        fields += _instr_fields(instr)
        return " ".join([text, "|", *fields]) if fields else text

    def _group(self, instr: MachineInstr, group: Group) -> str:
        fields = _field("align", group.align, 1) + _field("fixed", group.fixed, -1)
        fields += _field("lowest", group.lowest, 0)
        if group.bank:
            fields.append(f"file={self.program.files[group.bank].name}")
        if group.tied is not None:
            fields.append(f"tied={instr.groups.index(group.tied)}")
        side = "results" if group.results else "operands"
        return with_fields(f"{side}[{group.start}:{group.start + group.count}]", fields)


def _field(key: str, number: int, usual: int) -> list[str]:
    return [] if number == usual else [f"{key}={number}"]


def _mask(key: str, bits: int) -> list[str]:
    return [f"{key}={hex(bits)}"] if bits else []


def _indices(blocks: list[MachineBlock]) -> list[int]:
    return [block.index for block in blocks]


def _listed(key: str, blocks: list[MachineBlock]) -> str:
    return key + "=" + ",".join([str(block.index) for block in blocks])


def _edge_fields(block: MachineBlock) -> list[str]:
    """Predecessors follow from the other blocks' successors, and are listed only if they are out of order."""
    logical, linear = block.succs(LOGICAL), block.succs(LINEAR)
    if _indices(logical) == _indices(linear):
        fields = [_listed("to", logical)] if logical else []
    else:
        fields = [_listed(EDGE_NAMES[edges], block.succs(edges)) for edges in EDGES if block.succs(edges)]
    for edges in EDGES:
        if _indices(block.preds(edges)) != sorted(_indices(block.preds(edges))):
            fields.append(_listed(EDGE_NAMES[edges] + "_from", block.preds(edges)))
    return fields


def _loop_fields(block: MachineBlock) -> list[str]:
    fields = _field("loop_end", block.loop_end, -1) + _field("depth", block.loop_depth, 0)
    return fields + _field("divergent_line", block.divergent_line, -1)


def _definition(value: Value, line: int) -> str:
    if value.bank < 0:
        return repr(value)
    fields = ["mutable"] if value.mutable else []
    fields += _field("note", value.number, 0) + _field("prefers", value.preferred, -1)
    return with_fields(f"{value!r}:{value.regclass.name}", fields + _field("line", value.line, line))


def _placed(values: list[str], registers: list[int]) -> str:
    """Each with its register, once it has one."""
    if registers:
        values = [text if registers[at] < 0 else f"{text}@{registers[at]}" for at, text in enumerate(values)]
    return ", ".join(values)


def _instr_fields(instr: MachineInstr) -> list[str]:
    fields = _field("reuses", instr.reuses, -1) + _field("latency", instr.latency, 0)
    if instr.kind == nodes.SPILL or instr.kind == nodes.RELOAD:
        fields.append(f"slot={instr.slot}")
    fields += _mask("reads", instr.reads) + _mask("writes", instr.writes) + _mask("clobbers", instr.clobbers)
    if instr.address is not None:
        fields += [f"address={instr.address!r}", f"start={instr.start}", f"end={instr.end}"]
    return fields + _field("line", instr.line, 0)
