"""Checks the IR's invariants, so that a broken pass is named at once."""

from __future__ import annotations

from typing import final

from tepui.errors import InternalError
from tepui.ir.nodes import BREAK, CONTINUE, FALL, Block, If, Instr, Loop, Shader
from tepui.ir.ops.core import EXTRACT, PHI, VEC
from tepui.ir.ops.op import ALU, CONVERSION
from tepui.ir.references import reference_problem


def validate(shader: Shader, after: str) -> None:
    problems = find_problems(shader)
    if problems:
        raise InternalError(f"invalid IR after {after}: " + "; ".join(problems[:5]))


def find_problems(shader: Shader) -> list[str]:
    return _Validator(shader).run()


@final
class _Validator:
    def __init__(self, shader: Shader) -> None:
        self.shader = shader
        self.blocks = shader.layout()
        self.problems: list[str] = []
        self.defined_in: list[Block | None] = [None] * shader.next_id
        self.dominators = [0] * len(self.blocks)  # a bit for each block; 0 if nothing reaches it

    def run(self) -> list[str]:
        self.dominators[0] = 1
        arrivals: list[list[int]] = [[] for _ in self.blocks]
        for block in self.blocks:
            for instr in block.phis + block.instrs:
                self._check_instr(instr, block)
            target = self._check_exit(block)
            if target is not None:
                arrivals[target.index].append(block.index)
        for block in self.blocks:
            misplaced = any([pred.edge != edge for edge, pred in enumerate(block.preds)])
            if misplaced or sorted([pred.index for pred in block.preds]) != arrivals[block.index]:
                self.problems.append(f"block {block.index} lists the wrong predecessors")
                continue
            for phi in block.phis:
                for position in range(min(len(phi.args), len(block.preds))):
                    self._check_use(phi.args[position], block.preds[position], repr(phi))
        return self.problems

    def _reach(self, block: Block, source: Block) -> None:
        through = self.dominators[source.index] | 1 << block.index
        known = self.dominators[block.index]
        self.dominators[block.index] = known & through if known else through

    def _check_exit(self, block: Block) -> Block | None:
        construct, parent, loop = block.construct, block.parent, block.loop
        target: Block | None = None
        if not self.dominators[block.index]:
            if block.instrs or block.phis or construct is not None:
                self.problems.append(f"block {block.index} is unreachable but not empty")
        elif isinstance(construct, If):
            self._check_use(construct.condition, block, f"the if after block {block.index}")
            if construct.condition.comps != 1:
                self.problems.append(f"the if after block {block.index} needs a scalar condition")
            self._reach(construct.then_block, block)
            self._reach(construct.else_block, block)
        elif construct is not None:
            target = construct.header
            if not target.preds or target.preds[0] is not block:
                self.problems.append(f"block {target.index} does not list its entry edge first")
        elif block.jump == FALL and parent is not None:
            target = parent.header if isinstance(parent, Loop) else parent.after
        elif block.jump in (BREAK, CONTINUE):
            if loop is None:
                self.problems.append(f"block {block.index} jumps outside a loop")
            else:
                target = loop.after if block.jump == BREAK else loop.header
        if block.succ is not target:
            self.problems.append(f"block {block.index} has the wrong successor")
        if target is not None and target.index > block.index:
            self._reach(target, block)
        return target

    def _check_use(self, value: Instr, block: Block, user: str) -> None:
        if value.is_floating():
            return
        home = self.defined_in[value.id]
        if home is None or not self.dominators[block.index] >> home.index & 1:
            self.problems.append(f"{user} uses {value!r}, which does not dominate it")
        elif value.bits == 0:
            self.problems.append(f"{user} uses {value!r}, which has no result")

    def _check_instr(self, instr: Instr, block: Block) -> None:
        problem = _shape_problem(instr, block) or reference_problem(instr, self.shader)
        if instr.block is not block or self.defined_in[instr.id] is not None or instr.is_floating():
            problem = "is in the wrong block"
        if problem:
            self.problems.append(f"{instr!r} {problem}")
        if instr.op is not PHI:
            for arg in instr.args:
                self._check_use(arg, block, repr(instr))
        self.defined_in[instr.id] = block


def _shape_problem(instr: Instr, block: Block) -> str:
    op, args = instr.op, instr.args
    if instr.forward is not None:
        return "was replaced but not removed"
    if len(args) < op.arity or (len(args) > op.arity and not op.variadic):
        return f"has {len(args)} operands"
    if (instr.bits == 0) != (op.result_type == "") or instr.bits not in (0, 1, 8, 16, 32, 64):
        return f"has a result of {instr.bits} bits"
    if op.result_bits and instr.bits != op.result_bits:
        return f"must give {op.result_bits} bits"
    if op is PHI and len(args) != len(block.preds):
        return "needs one operand for each predecessor"
    if op is EXTRACT:
        return (
            ""
            if max(instr.imm, 1) < args[0].comps and instr.comps == 1 and instr.bits == args[0].bits
            else "reads no such component"
        )
    if op is VEC and len(args) != instr.comps:
        return "needs one operand for each component"
    lanewise = op is PHI or instr.has(ALU)
    if lanewise or op is VEC:
        shared = instr.bits if op.sized_by < 0 or op.variadic else args[op.sized_by].bits
        if (
            op.result_type != "b"
            and not op.result_bits
            and not instr.has(CONVERSION)
            and instr.bits != shared
        ):
            return "differs in size from its operands"
    for position, arg in enumerate(args):
        word = min(position, len(op.operand_bits) - 1)
        expected = op.operand_bits[word]
        if not expected and (lanewise or op is VEC) and op.operand_types[word] != "b":
            expected = shared
        if expected and arg.bits != expected:
            return f"needs {expected} bits in operand {position}"
        if arg.comps != (instr.comps if lanewise else 1) and not arg.is_floating():
            return f"has {arg.comps} components in operand {position}"
    return ""
