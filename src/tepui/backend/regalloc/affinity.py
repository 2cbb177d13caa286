"""Which register each value would like, so that phis and groups need no moves.

A *web* is a phi with the values that flow into it; they share a home register. A *plan* is a window
for one group of operands, chosen when its first member is defined. Both are only wishes: their
registers are reserved, which makes them the last choice of other values.
"""

from __future__ import annotations

from typing import final

from tepui.backend.mir import COPY, EDGES, Group, MachineBlock, MachineInstr, Program, Value
from tepui.backend.regalloc.file_state import FileState, lowest_window, reach_of, window


@final
class Web:
    def __init__(self) -> None:
        self.home = -1
        self.undefined = 0  # members still to come


@final
class Plan:
    def __init__(self, instr: MachineInstr, group: Group) -> None:
        self.members = instr.members(group)
        self.size = instr.size_of(group)
        self.align = group.align
        self.reach = reach_of(self.members)
        self.base = group.fixed
        self.whole: Value | None = None  # what its members become, if they are the halves of a register
        self.done = False


@final
class Affinities:
    def __init__(self, program: Program) -> None:
        count = len(program.values)
        # By value id. These are lists, not a record for each value, because most values have no wish.
        self._webs: list[Web | None] = [None] * count
        self._plans: list[Plan | None] = [None] * count
        self._offsets = [0] * count  # in its plan's window
        self._live_into = [-1] * count  # the block whose phis are being joined, if it is live there
        self._fixed_plans: list[Plan] = []
        for block in program.blocks:
            if block.loop_end >= 0:  # a move on a back edge costs the most
                self._join_phis(block, 1)
        for block in reversed(program.blocks):
            for instr in reversed(block.instrs):
                if instr.groups:
                    self._plan_groups(instr)
                elif instr.reuses >= 0 or instr.kind == COPY:
                    self._inherit_if_killed(instr, 0, max(instr.reuses, 0))
            self._join_phis(block, 0)

    def reserve_fixed(self, files: list[FileState]) -> None:
        for plan in self._fixed_plans:
            files[plan.members[0].bank].reserved |= window(plan.base, plan.size)

    def home(self, value: Value) -> int:
        web = self._webs[value.id]
        return -1 if web is None else web.home

    def wish(self, value: Value, file: FileState, busy: int) -> int:
        """A register outside `busy` that would save a move, or -1."""
        web, plan = self._webs[value.id], self._plans[value.id]
        if web is not None and file.suits(value, web.home, busy):
            return web.home
        if plan is None or plan.done:
            return -1
        offset = self._offsets[value.id]
        if plan.base < 0:
            self._choose_base(plan, file, busy, window(offset, value.size))
        fits = plan.base >= 0 and file.suits(value, plan.base + offset, busy)
        return plan.base + offset if fits else -1

    def defined(self, value: Value, file: FileState, is_phi: bool) -> None:
        web = self._webs[value.id]
        if web is None:
            if value.mutable:
                web = self._webs[value.id] = Web()
                web.home = file.where[value.id]
            return
        if web.home >= 0:
            file.reserved &= ~window(web.home, value.size)
        if web.home < 0 or is_phi:
            web.home = file.where[value.id]
        web.undefined -= 1
        if web.undefined > 0:
            file.reserved |= window(web.home, value.size)

    def grouped(self, members: list[Value], file: FileState) -> None:
        """The instruction that these were planned for has been reached."""
        for value in members:
            plan = self._plans[value.id]
            if plan is not None and not plan.done and plan.members == members:
                plan.done = True
                if plan.base >= 0:
                    file.reserved &= ~window(plan.base, plan.size)

    def _choose_base(self, plan: Plan, file: FileState, busy: int, needed: int) -> None:
        """Go by a member that has a place already, if the others can join it."""
        if plan.whole is not None:
            # A loop's old halves may be there still. They are in time if each dies where its heir is born.
            home = self.home(plan.whole)
            vacated = home >= 0 and not needed << home & busy
            plan.base = home if vacated else self.wish(plan.whole, file, busy)
            if plan.base >= 0:
                file.reserved |= window(plan.base, plan.size)
                return
        offset, in_place = 0, 0
        for member in plan.members:
            if file.holds(member):
                in_place |= window(file.where[member.id], member.size)
        for member in plan.members:
            known = file.where[member.id] if file.holds(member) else self.home(member)
            base = known - offset
            offset += member.size
            if known >= 0 and file.fits(
                base, plan.size, plan.align, plan.reach, busy & (~in_place | needed << max(base, 0))
            ):
                plan.base = base
                break
        else:
            plan.base = lowest_window(
                file.allowed & ~busy & ~file.reserved, plan.size, plan.align, plan.reach
            )
        if plan.base >= 0:
            file.reserved |= window(plan.base, plan.size)

    def _plan_groups(self, instr: MachineInstr) -> None:
        for group in instr.groups:
            if not group.results and (group.count > 1 or group.fixed >= 0):
                plan = Plan(instr, group)
                if group.fixed >= 0:
                    self._fixed_plans.append(plan)
                elif instr.payload is None and plan.members[0].regclass.bits == 16 and plan.size == 2:
                    plan.whole = instr.results[0]
                offset = 0
                for value in plan.members:
                    self._plans[value.id], self._offsets[value.id] = plan, offset
                    offset += value.size
        for group in instr.groups:
            tied = group.tied
            if tied is not None:
                for member in range(min(group.count, tied.count)):
                    self._inherit_if_killed(instr, group.start + member, tied.start + member)

    def _inherit_if_killed(self, instr: MachineInstr, result: int, operand: int) -> None:
        if instr.kills >> operand & 1:
            self._inherit(instr.operands[operand], instr.results[result])

    def _inherit(self, value: Value, heir: Value) -> None:
        """`value` dies where `heir` is born, so it should want what `heir` wants."""
        if value.bank != heir.bank or value.size != heir.size:
            return
        web = self._webs[heir.id]
        if web is not None and self._webs[value.id] is None:
            self._webs[value.id] = web
            web.undefined += 1
        self._inherit_plan(value, heir)

    def _inherit_plan(self, value: Value, heir: Value) -> None:
        if self._plans[value.id] is None:
            self._plans[value.id], self._offsets[value.id] = self._plans[heir.id], self._offsets[heir.id]

    def _join_phis(self, block: MachineBlock, first_edge: int) -> None:
        if not block.phis:
            return
        for edges in EDGES:
            for value in block.live_in(edges):
                self._live_into[value.id] = block.index
        for phi in block.phis:
            result = phi.results[0]
            if self._webs[result.id] is None:
                web = self._webs[result.id] = Web()
                web.undefined = 1
            if block.loop_end >= 0 and phi.operands[-1].bank == result.bank:
                self._inherit_plan(result, phi.operands[-1])
            for operand in phi.operands[first_edge:]:  # one that outlives the phi cannot share its register
                if operand.bank >= 0 and self._live_into[operand.id] != block.index:
                    self._inherit(operand, result)
