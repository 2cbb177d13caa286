"""Makes IR, folding constants, numbering values and turning variables into SSA as it goes.

Code that nothing reaches, such as the dead arm of a constant `if`, is dropped: `reachable` is then
false, and every method is still safe to call.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import final

from tepui import limits
from tepui.errors import LimitError
from tepui.ir import floats
from tepui.ir.fold import fold
from tepui.ir.nodes import BREAK, CONTINUE, FALL, Block, If, Instr, Loop, Shader
from tepui.ir.numbering import ValueTable
from tepui.ir.ops.alu import BCSEL
from tepui.ir.ops.core import CONST, EXTRACT, VEC
from tepui.ir.ops.op import ALU, COMMUTATIVE, PURE, Op
from tepui.ir.variables import Arm, Variables


@final
class _Open:
    """A construct being built. It has no node if its condition is constant or nothing reaches it."""

    def __init__(self, node: If | Loop | None, scope_size: int) -> None:
        self.node = node
        self.scope_size = scope_size
        self.arm: Arm | None = None
        self.arriving: list[Arm] = []
        self.in_else = False
        self.else_reachable = False
        self.end_reachable = False


@final
class Builder:
    def __init__(self, shader: Shader, expected: int = 0) -> None:
        """`expected` is about how many instructions will be placed."""
        self.shader = shader
        self.block = shader.entry
        self.reachable = True
        # Given to each new instruction.
        self.line = 0
        self.call = -1  # a reader's place in Shader.calls, if it keeps them
        self.exact = False
        self.relaxed = False
        # Sees each scalar ALU instruction before it is placed, and may return a value to use instead.
        self.simplify: Callable[[Builder, Instr], Instr | None] | None = None
        # Says whether an instruction from a closed arm may move up, to serve here too.
        self.may_lift: Callable[[Builder, Instr, Block], bool] | None = None
        self.scope: list[Block] = []
        self._numbered = ValueTable(expected)
        self._variables = Variables(shader)
        self._open: list[_Open] = []
        self._loops: list[Loop] = []
        self.enter(shader.entry)

    # Values

    def const(self, bits: int, value: int) -> Instr:
        return self.shader.const(bits, value)

    def u32(self, value: int) -> Instr:
        return self.shader.const(32, value)

    def boolean(self, value: bool) -> Instr:
        return self.shader.const(1, int(value))

    def real(self, bits: int, value: float) -> Instr:
        return self.shader.const(bits, floats.encode(value, bits))

    def alu(self, op: Op, a: Instr, b: Instr | None = None, c: Instr | None = None) -> Instr:
        """Any ALU op but a conversion. A comparison gives 1 bit."""
        args = [a] if b is None else [a, b] if c is None else [a, b, c]
        bits = op.result_bits or (1 if op.result_type == "b" else args[op.sized_by].bits)
        return self.emit(op, bits, 1, args, 0)

    def alu_with(self, op: Op, a: Instr, constant: int) -> Instr:
        return self.alu(op, a, self.const(op.operand_bits[1] or a.bits, constant))

    def convert(self, op: Op, bits: int, value: Instr) -> Instr:
        return self.emit(op, bits, 1, [value], 0)

    def extract(self, vector: Instr, component: int) -> Instr:
        if vector.comps == 1:
            return vector
        if vector.op is VEC:
            return vector.args[component].resolved()
        return self.emit(EXTRACT, vector.bits, 1, [vector], component)

    def vector(self, components: list[Instr]) -> Instr:
        if len(components) == 1:
            return components[0]
        return self.emit(VEC, components[0].bits, len(components), components, 0)

    def components(self, vector: Instr) -> list[Instr]:
        return [self.extract(vector, component) for component in range(vector.comps)]

    def emit(self, op: Op, bits: int, comps: int, args: list[Instr], imm: int) -> Instr:
        """The value of this operation, which may be a constant or one that exists already."""
        if not self.reachable:
            return self.shader.undef(bits or 32)
        if self.shader.next_id > limits.INSTRUCTIONS:
            raise LimitError(f"the shader grows past {limits.INSTRUCTIONS:,} instructions")
        instr = self.shader.new(op, bits, comps, args, imm, self.block)
        instr.line = self.line
        instr.exact = self.exact
        instr.relaxed = self.relaxed
        for arg in args:
            arg.uses += 1
        return self.place(instr)

    def place(self, instr: Instr) -> Instr:
        """Append `instr` and return it, unless something simpler has its value."""
        traits = instr.op.traits
        if traits & ALU and instr.comps == 1:
            simpler = self._simplified(instr)
            if simpler is not None:
                return _superseded(instr, simpler)
        elif instr.op is EXTRACT and instr.args[0].op is VEC:
            return _superseded(instr, instr.args[0].args[instr.imm].resolved())
        twin = self._numbered.find_or_add(instr) if traits & PURE else None
        if twin is not None:
            if twin.forward is None and self._reaches_here(twin):
                twin.exact = twin.exact or instr.exact
                twin.relaxed = twin.relaxed and instr.relaxed
                return _superseded(instr, twin)
            self._numbered.replace_found(instr)
        instr.block = self.block
        self.block.instrs.append(instr)
        return instr

    def _reaches_here(self, twin: Instr) -> bool:
        """Whether `twin` is in scope, or has now been lifted to the last block before both places."""
        if twin.block.in_scope:
            return True
        if self.may_lift is None:
            return False
        for arg in twin.args:
            if not arg.block.in_scope:
                return False
        block = twin.block
        while not block.in_scope and block.dominator is not None:
            block = block.dominator
        if not self.may_lift(self, twin, block):
            return False
        twin.block = block  # `finish` drops it from where it was
        block.instrs.append(twin)
        return True

    def _simplified(self, instr: Instr) -> Instr | None:
        op, args = instr.op, instr.args
        constants = 0
        for arg in args:
            if arg.op is CONST:
                constants += 1
        if constants == len(args):
            source_bits = args[max(op.sized_by, 0)].bits
            return self.const(
                instr.bits, fold(op, instr.bits, source_bits, [a.imm for a in args], self.shader.flushed)
            )
        if op is BCSEL and args[0].op is CONST:
            return args[1] if args[0].imm else args[2]
        if op.traits & COMMUTATIVE and _out_of_order(args[0], args[1]):
            args[0], args[1] = args[1], args[0]
        return None if self.simplify is None else self.simplify(self, instr)

    # Variables

    def variable(self, bits: int, outermost: bool = False) -> int:
        """A new scalar variable. It ends with the region being built, unless it is `outermost`."""
        return self._variables.declare(bits, outermost)

    def read(self, variable: int) -> Instr:
        return self._variables.read(variable)

    def write(self, variable: int, value: Instr) -> None:
        if self.reachable:
            self._variables.write(variable, value)

    # Control flow

    def begin_if(self, condition: Instr, flatten: int = 0) -> bool:
        """Start the then arm, and say whether it is reachable."""
        if not self.reachable or condition.is_floating():
            taken = condition.imm != 0
            self._push(None).else_reachable = self.reachable and not taken
            self.reachable = self.reachable and taken
            return self.reachable
        node = self.block.construct = If(condition, self.block)
        node.line = self.line
        node.flatten = flatten
        self._push(node).arm = self._variables.begin_arm()
        self.enter(node.then_block)
        return True

    def begin_else(self) -> bool:
        current = self._open[-1]
        current.in_else = True
        node = current.node
        if isinstance(node, If):
            self._end_arm(current, node)
            current.arm = self._variables.begin_arm()
            self.enter(node.else_block)
            self.reachable = True
        else:
            current.end_reachable = self.reachable
            self.reachable = current.else_reachable
        return self.reachable

    def end_if(self) -> None:
        if not self._open[-1].in_else:
            self.begin_else()
        current = self._open.pop()
        node = current.node
        if isinstance(node, If):
            self._end_arm(current, node)
            self.enter(node.after)
            self._variables.merge(current.arriving, node.after)
            self.reachable = bool(current.arriving)
        else:
            self.reachable = self.reachable or current.end_reachable

    def begin_loop(self, unroll: int = 0) -> None:
        if not self.reachable:
            self._push(None)
            return
        node = self.block.construct = Loop(self.block)
        node.line = self.line
        node.unroll = unroll
        self.block.link(node.header)
        self._push(node)
        self._loops.append(node)
        self._variables.begin_loop(node.header)
        self.enter(node.header)

    def end_loop(self) -> None:
        current = self._open.pop()
        node = current.node
        if isinstance(node, Loop):
            self._jump(FALL)
            self._loops.pop()
            self.leave(current.scope_size)
            self.enter(node.after)
            self._variables.end_loop(node.after)
            self.reachable = bool(node.after.preds)

    def break_loop(self) -> None:
        self._jump(BREAK)

    def break_if(self, condition: Instr) -> None:
        self.begin_if(condition)
        self.break_loop()
        self.end_if()

    def continue_loop(self) -> None:
        self._jump(CONTINUE)

    def finish(self) -> Shader:
        self.leave(0)
        self.shader.resolve()
        return self.shader

    def imitate(self, instr: Instr) -> None:
        """Give new instructions the source line and the precision of `instr`."""
        self.line, self.exact, self.relaxed = instr.line, instr.exact, instr.relaxed

    def absorb(self, part: Instr) -> None:
        """New instructions do the work of `part` too, so they are `mediump` only if it is."""
        self.relaxed = self.relaxed and part.relaxed

    def depth(self) -> int:
        return len(self._open)

    def enter(self, block: Block) -> None:
        """Append to `block` from now on. The blocks still in scope must dominate it."""
        self.block = block
        block.in_scope = True
        block.dominator = self.scope[-1] if self.scope else None
        self.scope.append(block)

    def leave(self, scope_size: int) -> None:
        while len(self.scope) > scope_size:
            self.scope.pop().in_scope = False

    def _push(self, node: If | Loop | None) -> _Open:
        if len(self._open) >= limits.NESTING:
            raise LimitError(f"control flow is nested more than {limits.NESTING} deep")
        self._open.append(_Open(node, len(self.scope)))
        return self._open[-1]

    def _end_arm(self, current: _Open, node: If) -> None:
        assert current.arm is not None
        self._variables.end_arm(current.arm)
        if self.reachable:
            self.block.link(node.after)
            current.arriving.append(current.arm)
        self.leave(current.scope_size)

    def _jump(self, jump: int) -> None:
        if self.reachable:
            loop = self._loops[-1]
            self.block.jump = jump
            self.block.link(loop.after if jump == BREAK else loop.header)
            self._variables.note_jump(jump == BREAK)
            self.reachable = False


def _superseded(instr: Instr, value: Instr) -> Instr:
    value.uses += instr.uses
    instr.release_args()
    return value


def _out_of_order(first: Instr, second: Instr) -> bool:
    """Commutative operands go oldest first, and a constant last."""
    return first.op is CONST or (second.op is not CONST and first.id > second.id)
