"""Bifrost machine code as blocks of steps, a block for each clause.

The decoder has already refused what ports and clauses cannot express. Here the bypasses become sources of
their own: FMA results alternate between two, so that the ADD instruction can read both `t` and `t0`.
"""

from __future__ import annotations

from functools import partial
from typing import Final

from tepui.errors import SimulationError, TepuiError
from tepui.sim.mali import alu, bifrost_operations
from tepui.sim.mali.hazards import COLOUR_SLOT, DEPTH_SLOT, GENERAL_SLOTS, NEEDED_FLAGS
from tepui.sim.mali.lanes import Lanes
from tepui.sim.mali.messages import blend_target
from tepui.sim.mali.operands import key_of, reader, writer
from tepui.sim.mali.program import EXIT, Action, Block, Operation, Step, register_mask
from tepui.targets.mali import instruction as isa
from tepui.targets.mali.abi import Launch
from tepui.targets.mali.bifrost.isa.clause import END, Clause, Tuple, is_branch, slot_address
from tepui.targets.mali.bifrost.isa.decoder import decode
from tepui.targets.mali.bifrost.isa.printer import format_header, format_instruction
from tepui.targets.mali.bifrost.isa.staging import dual_reads
from tepui.targets.mali.bifrost.isa.table import ADD, FMA, NO_MESSAGE, message_type
from tepui.targets.mali.instruction import BARRIER_SLOT, Instruction

_FMA_RESULTS: Final = (isa.T, isa.T0)
_ADD_RESULT: Final = isa.T1
_NEEDS_IDLE: Final = {
    "ATEST": DEPTH_SLOT,
    "BLEND": DEPTH_SLOT | COLOUR_SLOT,
    "LD_TILE": COLOUR_SLOT,
    "BARRIER": GENERAL_SLOTS,
}
_FIXED_SLOTS: Final = {"ATEST": 0, "ZS_EMIT": 0, "BARRIER": BARRIER_SLOT}


def build(code: bytes, start: int, launch: Launch) -> list[Block]:
    """`start` is the code's address in its binary. Clause n is block 2n + 1; block 2n ends its helpers."""
    clauses = decode(code)
    blocks = []
    for index, clause in enumerate(clauses):
        blocks.append(Block(following=2 * index + 1, ends_helpers=clause.terminate_discarded))
        blocks.append(_ClauseBuilder(clause, index, start + clause.address, launch).block)
    for block in blocks[1::2]:
        if len(blocks) in block.successors():
            raise block.steps[-1].error("runs past the end of the program")
        block.following, block.target = (
            _entry(blocks, index, launch) for index in (block.following, block.target)
        )
    return blocks


def _entry(blocks: list[Block], index: int, launch: Launch) -> int:
    needed = index == EXIT or (launch.stage == "fragment" and blocks[index].ends_helpers)
    return index if needed else index + 1


def _used_sources(op: Operation) -> list[isa.Source]:
    """Without those that the encoding has room for but the operation ignores."""
    if op.family in ("LD_VAR", "LD_VAR_IMM", "LD_VAR_SPECIAL") and "explicit" not in op.words:
        return op.sources[1:]
    if op.family == "ZS_EMIT":
        return [
            op.sources[2],
            *[op.sources[n] for n, name in enumerate(("z", "stencil")) if name in op.words],
        ]
    return op.sources[: {"ATEST": 1, "ATOM_CX": 2, "SHADDXH": 1, "CUBEFACE2": 0}.get(op.family, 4)]


def _register_reads(sources: list[isa.Source]) -> int:
    return sum({register_mask(s >> isa.VALUE_SHIFT) for s in sources if s & isa.KIND_MASK == isa.REGISTER})


def _port_writes(instruction: Instruction | None) -> int:
    if instruction is None or (instruction.writes and instruction.name != "ATEST"):
        return 0
    return register_mask(instruction.dest)


class _ClauseBuilder:
    def __init__(self, clause: Clause, index: int, address: int, launch: Launch) -> None:
        self.clause, self.address, self.launch = clause, address, launch
        self.block = Block(following=EXIT if clause.flow == END else 2 * index + 2)
        self.block.reconverges = clause.flow in (1, 2, 4, 6)
        self.position, self.previous = 0, Tuple(None, None)
        for position, pair in enumerate(clause.tuples):
            try:
                self._add_tuple(position, pair)
            except TepuiError as error:
                error.place = error.place or f"{address:#x}"
                raise
            self.previous = pair
        header = partial(format_header, index, clause)
        self.block.steps.append(
            Step(address, header, count=0, waits=clause.wait, staging_barrier=clause.staging_barrier)
        )
        if self.block.barrier and not clause.wait & 1 << BARRIER_SLOT:
            raise self.block.steps[-1].error("must wait for its barrier")

    def _add_tuple(self, position: int, pair: Tuple) -> None:
        self.position = position
        result = _FMA_RESULTS[position % 2]
        bypasses = {isa.T: result, isa.T0: _FMA_RESULTS[1 - position % 2], isa.T1: _ADD_RESULT}
        fma = None
        if pair.fma is not None:
            fma, step = self._operation(FMA, pair.fma, pair, bypasses)
            step.run = bifrost_operations.result(fma, None, result)
            step.results = {f"r{pair.fma.dest}" if pair.fma.dest >= 0 else "t0": result} if step.run else {}
            self.block.steps.append(step)
        if pair.add is not None:
            add, step = self._operation(ADD, pair.add, pair, bypasses)
            self._fill_add(add, fma, step)
            self.block.steps.append(step)
        if pair.fma is not None and pair.fma.dest >= 0:  # only now, as the ADD unit reads the old value
            describe = partial(format_instruction, FMA, pair.fma)
            self.block.steps.append(
                Step(self.address, describe, _commit(pair.fma, result), 0, 0, _port_writes(pair.fma))
            )

    def _operation(
        self, unit: int, instruction: Instruction, pair: Tuple, bypasses: dict[isa.Source, isa.Source]
    ) -> tuple[Operation, Step]:
        op = Operation(instruction, self.clause.flush_to_zero)
        step = Step(
            slot_address(self.address, 2 * self.position + unit),
            partial(format_instruction, unit, instruction),
            instruction=instruction,
        )
        used = _used_sources(op)
        step.reads = _register_reads(used)
        if step.reads & (_port_writes(self.previous.fma) | _port_writes(self.previous.add)):
            raise step.error("reads through a port a register that the previous tuple is still writing")
        last_add = self.previous.add if message_type(self.previous.add) == NO_MESSAGE else None
        for bypass, producer in ((isa.T, pair.fma), (isa.T0, self.previous.fma), (isa.T1, last_add)):
            if producer is None and bypass in map(key_of, used):
                raise step.error("reads a bypass that holds no result")
        op.sources = [
            isa.Source(source - key_of(source) + bypasses.get(key_of(source), key_of(source)))
            for source in op.sources
        ]
        return op, step

    def _fill_add(self, op: Operation, partner: Operation | None, step: Step) -> None:
        instruction = op.instruction
        if is_branch(op.name):
            self._branch(op, step)
        elif message_type(instruction) != NO_MESSAGE:
            self._message(op, partner, step)
        else:
            compute = bifrost_operations.result(op, partner, _ADD_RESULT)
            assert compute is not None
            step.run = _both(compute, _commit(instruction, _ADD_RESULT)) if instruction.dest >= 0 else compute
            step.writes = _port_writes(instruction)
            step.results = {} if step.writes else {"t1": _ADD_RESULT}

    def _message(self, op: Operation, partner: Operation | None, step: Step) -> None:
        instruction, slot = op.instruction, self.clause.slot
        if op.name == "BLEND":
            step.blends = blend_target(op.sources[1])
            instruction.reads = 2 if step.blends in self.launch.half_targets else 4
            step.loses, step.writes = register_mask(0, 16), register_mask(instruction.dest)
        if slot != _FIXED_SLOTS.get(op.name, min(slot, 5)):
            raise step.error(f"cannot use slot {slot}")
        self.block.barrier, self.block.discards = op.name == "BARRIER", op.family == "DISCARD"
        step.run = bifrost_operations.message(op, partner, self.launch)
        step.slot, step.is_texture = -1 if self.block.discards else slot, "TEX" in op.name
        step.sends = register_mask(instruction.staging, instruction.reads)
        step.receives = register_mask(instruction.dest, instruction.writes)
        for read in dual_reads(instruction):
            step.receives |= register_mask(read.dest, read.writes)
        step.needs_idle, step.flag = _NEEDS_IDLE.get(op.name, 0), NEEDED_FLAGS.get(op.family, "")
        if partner is not None and step.sends & _port_writes(partner.instruction):
            raise step.error("reads a staging register that its own tuple writes")

    def _branch(self, op: Operation, step: Step) -> None:
        if self.clause.target() < 0 and not self.clause.may_exit():
            raise SimulationError(f"{op.name} goes to an address that is not a clause of this program")
        target = EXIT if self.clause.may_exit() else 2 * self.clause.target()
        if op.name == "JUMP":
            self.block.following = target
        else:
            operands = [op.sources[0], isa.ZERO if op.family == "BRANCHZ" else op.sources[1]]
            holds = alu.comparison(op, operands)  # evaluated now, before the FMA unit's write lands
            step.run = writer(holds, _ADD_RESULT, isa.BOTH_HALVES)
            self.block.condition, self.block.target = lambda lanes: lanes[_ADD_RESULT] != 0, target


def _commit(instruction: Instruction, bypass: int) -> Action:
    dest = isa.register(instruction.dest)
    if instruction.halves != isa.BOTH_HALVES:
        return writer(reader(bypass), dest, instruction.halves)

    def run(lanes: Lanes) -> None:
        lanes[dest] = lanes[bypass]

    return run


def _both(first: Action, second: Action) -> Action:
    def run(lanes: Lanes) -> None:
        first(lanes)
        second(lanes)

    return run
