"""Finds registers in one file for an instruction that has groups, moving other values if it must.

All the moves form one parallel copy, so only where each value starts and ends up matters. The
gentle way goes group by group. If that gets stuck, the file is packed afresh with the groups first.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.mir import EARLY_CLOBBER, MOST_UNITS, UNDEF, Group, MachineInstr, Move, Value
from tepui.backend.regalloc.affinity import Affinities
from tepui.backend.regalloc.file_state import FileState, reach_of, window
from tepui.backend.regalloc.parallel_copy import add_moves

# Kinds of group, and the orders in which they are placed.
_FIXED: Final = 1
_RESULTS: Final = 2
_OPERANDS_FIRST: Final = [_FIXED, 0, _RESULTS | _FIXED, _RESULTS]
_FIXED_FIRST: Final = [_FIXED, _RESULTS | _FIXED, 0, _RESULTS]

# What a place for a group costs, for each unit that must move. A stranger is worse than a member, since
# it may find no room, and worst if a later edge has to move it back.
_MEMBER_COST: Final = 2
_LOCAL_STRANGER_COST: Final = 3
_STRANGER_COST: Final = 5


@final
class Arrangement:
    def __init__(
        self, instr: MachineInstr, file: FileState, affinities: Affinities, local: list[bool]
    ) -> None:
        self.instr = instr
        self.file = file
        self.affinities = affinities
        self.local = local  # by value id: moving it for good costs nothing at a later edge
        self.groups = [group for group in instr.groups if group.bank == file.bank]
        for position, value in enumerate(instr.results):
            if value.bank == file.bank and not _covered(self.groups, position):
                self.groups.append(Group(True, position, 1, value.regclass.align, file.bank))
        self.bases = [-1] * len(self.groups)  # by group, the first register
        self.killed = [
            v for at, v in enumerate(instr.operands) if instr.kills >> at & 1 and v.bank == file.bank
        ]
        self.origins: dict[int, int] = {}  # by id, where each moved value began
        self.moved: list[Value] = []
        self.copies: list[Move] = []  # made for this instruction only
        self.operand_windows = 0
        self.result_windows = 0

    def solve(self) -> bool:
        """On success, the file holds what is live just before the instruction."""
        solved = self._place_groups()
        for move in self.copies:
            self.file.used &= ~window(move.target, move.size)
        return solved or self._repack(False) or self._repack(True)

    def moves(self) -> list[Move]:
        moves = self.copies
        for value in self.moved:
            add_moves(moves, value, self.file.where[value.id], value, self.origins[value.id])
        return moves

    def _ordered(self, kinds: list[int]) -> list[int]:
        return [at for kind in kinds for at, group in enumerate(self.groups) if _kind(group) == kind]

    def _place_groups(self) -> bool:
        for index in self._ordered(_OPERANDS_FIRST):
            if not self.groups[index].results:
                if not self._place_operands(index):
                    return False
            elif self.bases[index] < 0 and not self._place_results(index):
                return False
        return True

    def _span(self, operands: Group) -> int:
        """The registers that a group of operands needs, with the results that overwrite it."""
        size = self.instr.size_of(operands)
        for group in self.groups:
            if group.tied is operands:
                size = max(size, self.instr.size_of(group))
        return size

    def _reach(self, group: Group) -> int:
        reach = reach_of(self.instr.members(group))
        for results in self.groups:
            if results.tied is group:
                reach = min(reach, reach_of(self.instr.members(results)))
        return reach

    def _settle(self, index: int, base: int) -> None:
        group = self.groups[index]
        self.bases[index] = base
        if group.results:
            self.result_windows |= window(base, self.instr.size_of(group))
            return
        self.operand_windows |= window(base, self._span(group))
        for other, results in enumerate(self.groups):
            if results.tied is group:
                self._settle(other, base)

    def _place_operands(self, index: int) -> bool:
        file, group = self.file, self.groups[index]
        members, span = self.instr.members(group), self._span(group)
        base = self._cheapest_base(group, members, span)
        if base < 0:
            return False
        mask = window(base, span)
        strangers = [value for value in file.occupants(mask) if value not in members]
        roomy = not strangers
        arriving: list[Value] = []
        targets: list[int] = []
        register = base
        for value in members:
            source = file.where[value.id]
            if source != register:
                # Copying a long-lived value takes one move; moving it takes another to bring it back.
                stays = not self.local[value.id] and value not in self.killed
                if roomy and stays and not window(source, value.size) & mask:
                    add_moves(self.copies, value, register, value, self.origins.get(value.id, source))
                else:
                    self._lift(value)
                    arriving.append(value)
                    targets.append(register)
            register += value.size
        for value in strangers:
            self._lift(value)
        for position, value in enumerate(arriving):
            file.take(value, targets[position])
        for move in self.copies:
            file.used |= window(move.target, move.size)
            file.owners[move.target] = file.owners[move.target + move.size - 1] = UNDEF
        self._settle(index, base)
        return self._rehouse(strangers)

    def _cheapest_base(self, group: Group, members: list[Value], span: int) -> int:
        file = self.file
        if group.fixed >= 0:
            return group.fixed
        candidates: list[int] = []  # those that leave some member where it is
        offset, reach = 0, self._reach(group)
        for value in members:
            candidates.append(file.where[value.id] - offset)
            offset += value.size
        if file.fits(candidates[0], span, group.align, reach, self.operand_windows):
            if self._cost(members, candidates[0], span) == 0:
                return candidates[0]
        free = file.find(span, group.align, reach, file.used | self.operand_windows)
        candidates.extend([free] if free >= 0 else list(range(file.allowed.bit_length())))
        best, lowest = -1, 0
        for base in candidates:
            if file.fits(base, span, group.align, reach, self.operand_windows):
                cost = self._cost(members, base, span)
                if best < 0 or cost < lowest:
                    best, lowest = base, cost
        return best

    def _cost(self, members: list[Value], base: int, span: int) -> int:
        cost, register = 0, base
        in_the_way = self.file.used & window(base, span)
        for value in members:
            source = self.file.where[value.id]
            in_the_way &= ~window(source, value.size)
            cost += 0 if source == register else _MEMBER_COST * value.size
            register += value.size
        for value in self.file.occupants(in_the_way):
            cost += value.size * (_LOCAL_STRANGER_COST if self.local[value.id] else _STRANGER_COST)
        return cost

    def _dying(self) -> int:
        mask = 0
        if not self.instr.flags & EARLY_CLOBBER:
            for value in self.killed:
                mask |= window(self.file.where[value.id], value.size)
            for move in self.copies:
                mask |= window(move.target, move.size)
        return mask

    def _place_results(self, index: int) -> bool:
        file, group = self.file, self.groups[index]
        size, reach = self.instr.size_of(group), self._reach(group)
        surviving = file.used & ~self._dying()
        closed = self.result_windows | window(0, group.lowest)
        immovable = surviving & self.operand_windows | closed
        base = group.fixed
        if base < 0:
            base = self._wished_base(group, size, reach, surviving | closed)
        if base < 0:
            base = file.find(size, group.align, reach, surviving | closed)
        if base < 0:
            base = self._emptiest_base(size, group.align, reach, surviving, immovable)
        if base < 0 or window(base, size) & immovable:
            return False
        self._settle(index, base)
        strangers = file.occupants(surviving & window(base, size))
        strangers += self._making_way(strangers)
        for value in strangers:
            self._lift(value)
        return self._rehouse(strangers)

    def _making_way(self, strangers: list[Value]) -> list[Value]:
        """If too few registers are free for them, operands that die and so can change places with them."""
        found: list[Value] = []
        if strangers and not self.instr.flags & EARLY_CLOBBER:
            file, windows = self.file, self.operand_windows | self.result_windows
            lacking = (
                sum([value.size for value in strangers]) - (file.allowed & ~file.used & ~windows).bit_count()
            )
            for value in self.killed:
                if lacking > 0 and not window(file.where[value.id], value.size) & windows:
                    found.append(value)
                    lacking -= value.size
        return found

    def _wished_base(self, group: Group, size: int, reach: int, busy: int) -> int:
        offset = 0
        for value in self.instr.members(group):
            base = self.affinities.wish(value, self.file, busy) - offset
            if self.file.fits(base, size, group.align, reach, busy):
                return base
            offset += value.size
        return -1

    def _emptiest_base(self, size: int, align: int, reach: int, surviving: int, immovable: int) -> int:
        best, fewest = -1, size + 1
        for base in range(0, self.file.allowed.bit_length(), align):
            count = (surviving & window(base, size)).bit_count()
            if count < fewest and self.file.fits(base, size, align, reach, immovable):
                best, fewest = base, count
        return best

    def _lift(self, value: Value) -> None:
        if value.id not in self.origins:
            self.origins[value.id] = self.file.where[value.id]
            self.moved.append(value)
        self.file.release(value)

    def _rehouse(self, values: list[Value]) -> bool:
        for value in values:
            register = self.file.find_for(value, self._closed_to(value))
            if register < 0:
                return False
            self.file.take(value, register)
        return True

    def _closed_to(self, value: Value) -> int:
        shares = value in self.killed and not self.instr.flags & EARLY_CLOBBER
        return self.file.used | self.operand_windows | (0 if shares else self.result_windows)

    def _repack(self, tightly: bool) -> bool:
        """A file that is full has room only if, `tightly`, the dying values go where the results will."""
        file = self.file
        for value in file.occupants(file.used):
            self._lift(value)
        self.copies, self.bases = [], [-1] * len(self.groups)
        self.operand_windows = self.result_windows = 0
        for index in self._ordered(_FIXED_FIRST):
            if self.bases[index] < 0 and not self._repack_group(index):
                return False
        if tightly and not self.instr.flags & EARLY_CLOBBER:
            self._put_dying_under_results()
        loose = [value for value in self.moved if not file.holds(value)]
        reserved, file.reserved = file.reserved, 0  # wishes would leave gaps
        housed = all([self._repack_alike(values) for values in in_packing_order(loose)])
        file.reserved = reserved
        return housed

    def _put_dying_under_results(self) -> None:
        file = self.file
        for values in in_packing_order([value for value in self.killed if not file.holds(value)]):
            for value in values:
                register = file.find_for(value, file.used | self.operand_windows | ~self.result_windows)
                if register >= 0:
                    file.take(value, register)

    def _repack_alike(self, values: list[Value]) -> bool:
        """Single units that may go anywhere come last, and so leave no gap by staying where they are."""
        homeless: list[Value] = []
        for value in values:
            origin = self.origins[value.id]
            is_last = value.size == 1 and value.regclass.reach == MOST_UNITS
            if is_last and self.file.suits(value, origin, self._closed_to(value)):
                self.file.take(value, origin)
            else:
                homeless.append(value)
        return self._rehouse(homeless)

    def _repack_group(self, index: int) -> bool:
        group = self.groups[index]
        size = self.instr.size_of(group) if group.results else self._span(group)
        base = group.fixed
        if base < 0:
            closed = self.operand_windows | self.result_windows | window(0, group.lowest)
            base = self.file.find(size, group.align, self._reach(group), closed)
        if base < 0:
            return False
        self._settle(index, base)
        if not group.results:
            for value in self.instr.members(group):
                self.file.take(value, base)
                base += value.size
        return True


def in_packing_order(values: list[Value]) -> list[list[Value]]:
    """Sorts them into kinds that pack from the bottom with no gaps: the shortest reach, then the widest."""
    kinds: dict[tuple[int, int], list[Value]] = {}
    for value in values:
        kinds.setdefault((value.regclass.reach, -value.size), []).append(value)
    return [kinds[key] for key in sorted(kinds)]


def _kind(group: Group) -> int:
    return (_FIXED if group.fixed >= 0 else 0) | (_RESULTS if group.results else 0)


def _covered(groups: list[Group], result: int) -> bool:
    for group in groups:
        if group.results and group.start <= result < group.start + group.count:
            return True
    return False
