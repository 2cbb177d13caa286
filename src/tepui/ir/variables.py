"""SSA construction for structured control flow.

Writes go to a table of current values and to an undo log, so leaving an arm costs only what the arm
changed. A loop header's phi is made when its variable is first touched in the loop, and is filled
once every edge exists.
"""

from __future__ import annotations

from typing import final

from tepui.ir.nodes import Block, Instr, Shader
from tepui.ir.ops.core import PHI


@final
class Arm:
    """What one arm of an `if` left in the variables that it wrote."""

    def __init__(self, log_start: int) -> None:
        self.log_start = log_start
        self.values: dict[int, Instr] = {}


@final
class LoopState:
    def __init__(self, header: Block, log_start: int) -> None:
        self.header = header
        self.log_start = log_start
        self.carried: list[int] = []  # variables, in step with `phis`
        self.phis: list[Instr] = []
        # For each edge, the values of the variables that were carried by then.
        self.back_edges: list[list[Instr]] = []
        self.exits: list[list[Instr]] = []


@final
class Variables:
    def __init__(self, shader: Shader) -> None:
        self.shader = shader
        self.nesting = 0
        self._values: list[Instr] = []
        self._born_at: list[int] = []  # the nesting of the region that it lives in
        self._loops_entered: list[int] = []  # how many of the open loops its value accounts for
        self._loops: list[LoopState] = []
        self._logged: list[int] = []
        self._overwritten: list[Instr] = []

    def declare(self, bits: int, outermost: bool) -> int:
        self._values.append(self.shader.undef(bits))
        self._born_at.append(0 if outermost else self.nesting)
        self._loops_entered.append(0 if outermost else len(self._loops))
        return len(self._values) - 1

    def read(self, variable: int) -> Instr:
        while self._loops_entered[variable] < len(self._loops):
            self._carry(variable, self._loops[self._loops_entered[variable]])
        return self._values[variable].resolved()

    def write(self, variable: int, value: Instr) -> None:
        old = self.read(variable)
        if old is not value:
            self._logged.append(variable)
            self._overwritten.append(old)
            self._values[variable] = value

    def begin_arm(self) -> Arm:
        self.nesting += 1
        return Arm(len(self._logged))

    def end_arm(self, arm: Arm) -> None:
        self.nesting -= 1
        for position in range(arm.log_start, len(self._logged)):
            variable = self._logged[position]
            if self._born_at[variable] <= self.nesting:
                arm.values[variable] = self._values[variable].resolved()
        self._undo(arm.log_start)

    def merge(self, arms: list[Arm], block: Block) -> None:
        """Join the arms that reach `block`, given in the order of its predecessors."""
        written: dict[int, Instr] = {}
        for arm in arms:
            written.update(arm.values)
        for variable in written:
            before = self.read(variable)
            self.write(variable, self._join(block, [arm.values.get(variable, before) for arm in arms]))

    def begin_loop(self, header: Block) -> None:
        self.nesting += 1
        self._loops.append(LoopState(header, len(self._logged)))

    def note_jump(self, leaves: bool) -> None:
        loop = self._loops[-1]
        (loop.exits if leaves else loop.back_edges).append([self.read(v) for v in loop.carried])

    def end_loop(self, after: Block) -> None:
        self.nesting -= 1
        loop = self._loops.pop()
        self._undo(loop.log_start)
        for position, phi in enumerate(loop.phis):
            phi.args.extend(_on_edges(loop.back_edges, position, phi))
            entry = phi.args[0].resolved()
            if all(arg is phi or arg.resolved() is entry for arg in phi.args):
                phi.forward = entry
            else:
                loop.header.phis.append(phi)
        for position, variable in enumerate(loop.carried):
            phi = loop.phis[position]
            self._values[variable] = phi.args[0]
            self._loops_entered[variable] = len(self._loops)
            if loop.exits:
                self.write(variable, self._join(after, _on_edges(loop.exits, position, phi)))

    def _carry(self, variable: int, loop: LoopState) -> None:
        """Not logged: it is as if the variable had held the phi since the loop began."""
        entry = self._values[variable].resolved()
        phi = self.shader.new(PHI, entry.bits, entry.comps, [entry], 0, loop.header)
        loop.carried.append(variable)
        loop.phis.append(phi)
        self._values[variable] = phi
        self._loops_entered[variable] += 1

    def _undo(self, log_start: int) -> None:
        while len(self._logged) > log_start:
            self._values[self._logged.pop()] = self._overwritten.pop()

    def _join(self, block: Block, values: list[Instr]) -> Instr:
        first, comps = values[0], 1
        if all(value is first for value in values):
            return first
        for value in values:
            comps = max(comps, value.comps)
        phi = self.shader.new(PHI, first.bits, comps, values, 0, block)
        block.phis.append(phi)
        return phi


def _on_edges(edges: list[list[Instr]], position: int, phi: Instr) -> list[Instr]:
    return [(edge[position] if position < len(edge) else phi).resolved() for edge in edges]
