"""RDNA 3's hazards: sequences that the hardware gets wrong unless the code separates them.

Each is a pattern over a short stretch of any path through the code, so they are found before it runs. From
an instruction that can begin one, a small state is carried along every path until the danger has passed.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import Final, TypeVar

from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst, registers_read, registers_written
from tepui.targets.amd.isa.operands import EXEC, EXEC_HI, VGPR
from tepui.targets.amd.isa.printer import register_name

_State = TypeVar("_State", bound=Hashable)

_VALU_AFTER_TRANSCENDENTAL: Final = 6
_TRANSCENDENTALS_AFTER_TRANSCENDENTAL: Final = 2
_VALU_BETWEEN_WRITES: Final = 3
_VALU_SINCE_WRITE: Final = 5


class Hazard(Exception):
    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


def _is_depctr(inst: Inst, wait: int) -> bool:
    return inst.op.name == "s_waitcnt_depctr" and inst.imm & ~wait == 0


def _drains_valu(inst: Inst) -> bool:
    form = inst.op.format
    return form >= o.DS or (form == o.LDSDIR and inst.imm == 0) or _is_depctr(inst, f.DEPCTR_VALU_RESULTS)


class _Search:
    def __init__(self, code: list[Inst], successors: list[list[int]], chip: Chip) -> None:
        self.code, self.successors, self.chip = code, successors, chip
        self.reads = [frozenset(registers_read(inst, chip)) for inst in code]
        self.writes = [frozenset(registers_written(inst, chip)) for inst in code]
        self.predecessors: list[list[int]] = [[] for _ in code]
        for index, following in enumerate(successors):
            for successor in following:
                self.predecessors[successor].append(index)

    def walk(
        self,
        edges: list[list[int]],
        start: int,
        state: _State,
        step: Callable[[int, _State], Iterator[_State]],
    ) -> None:
        """`step` yields the states in which the danger goes on past an instruction."""
        seen = {(index, state) for index in edges[start]}
        work = [(index, state) for index in edges[start]]
        while work:
            index, before = work.pop()
            for after in step(index, before):
                new = [(other, after) for other in edges[index] if (other, after) not in seen]
                seen.update(new)
                work += new

    def hazard(self, index: int, source: int, what: str, cure: str) -> Hazard:
        return Hazard(index, f"{what} at {self.code[source].address:#x}, and needs {cure}")

    def transcendental_use(self, source: int) -> None:
        result = self.code[source].dst

        def step(index: int, between: tuple[int, int]) -> Iterator[tuple[int, int]]:
            inst, (valu, transcendentals) = self.code[index], between
            if inst.op.is_valu:
                if result in self.reads[index]:
                    what = f"it reads {register_name(result)} too soon after the transcendental"
                    raise self.hazard(index, source, what, "s_waitcnt_depctr 0xfff")
                valu, transcendentals = valu + 1, transcendentals + bool(inst.op.traits & o.TRANSCENDENTAL)
            close = (
                valu < _VALU_AFTER_TRANSCENDENTAL and transcendentals < _TRANSCENDENTALS_AFTER_TRANSCENDENTAL
            )
            if close and not _drains_valu(inst):
                yield valu, transcendentals

        self.walk(self.successors, source, (0, 0), step)

    def permlane_after_cmpx(self, source: int) -> None:
        def step(index: int, _: None) -> Iterator[None]:
            op = self.code[index].op
            if op.name.startswith("v_permlane"):
                raise self.hazard(index, source, "it follows the v_cmpx", "another VALU instruction between")
            if not op.is_valu:
                yield None

        self.walk(self.successors, source, None, step)

    def partial_forwarding(self, source: int, first: int) -> None:
        """The state is (second VGPR or 0, whether `exec` has been written, VALU since the last VGPR)."""

        def step(index: int, state: tuple[int, bool, int]) -> Iterator[tuple[int, bool, int]]:
            inst, writes, (second, exec_written, valu) = self.code[index], self.writes[index], state
            if not inst.op.is_valu:
                if not _drains_valu(inst):
                    yield second, exec_written or EXEC in writes or EXEC_HI in writes, valu
                return
            if {first, second} <= self.reads[index] and second:
                what = "it reads VGPRs written on both sides of a change of exec, the first"
                raise self.hazard(index, source, what, "s_waitcnt_depctr 0xfff")
            if first in writes or (second and second in writes):
                return
            if exec_written and not second:
                yield from ((code, True, 0) for code in sorted(writes) if code >= VGPR)
            if valu + 1 < (_VALU_SINCE_WRITE if second else _VALU_BETWEEN_WRITES):
                yield second, exec_written, valu + 1

        self.walk(self.successors, source, (0, False, 0), step)

    def mask_write(self, source: int) -> None:
        """The state is the register that a scalar instruction has since written, or None."""
        mask = {self.code[source].src2, self.code[source].src2 + 1}

        def step(index: int, written: int | None) -> Iterator[int | None]:
            inst, reads = self.code[index], self.reads[index]
            if written is None:
                if inst.op.is_salu:
                    yield from sorted(mask & self.writes[index])
                if not (inst.op.is_valu and min(reads, default=VGPR) < EXEC):
                    yield None
            elif written in reads and (inst.op.is_valu or inst.op.is_salu):
                what = f"it reads {register_name(written)}, which was rewritten after being the lane mask"
                raise self.hazard(index, source, what, "s_waitcnt_depctr 0xfffe")
            elif not (_is_depctr(inst, f.DEPCTR_SALU_RESULTS) or inst.op.is_vmem or inst.op.format == o.SMEM):
                yield written

        self.walk(self.successors, source, None, step)

    def parameter_load_after_valu(self, load: int) -> None:
        """Going back, the state is how many VALU instructions lie between, and if any is transcendental."""
        dst, wait = self.code[load].dst, self.code[load].imm

        def step(index: int, state: tuple[int, bool]) -> Iterator[tuple[int, bool]]:
            inst, (valu, transcendental) = self.code[index], state
            if inst.op.is_valu:
                transcendental |= bool(inst.op.traits & o.TRANSCENDENTAL)
                if dst in self.reads[index] | self.writes[index]:
                    cure = f"wait_vdst:{0 if transcendental else valu}"
                    raise self.hazard(load, index, "it overwrites a VGPR of the instruction", cure)
                valu += 1
            if valu < wait and not _drains_valu(inst):
                yield valu, transcendental

        if wait:
            self.walk(self.predecessors, load, (0, False), step)

    def parameter_load_after_memory(self, load: int) -> None:
        """Going back, the state is the counters that have since been waited to zero."""
        dst = self.code[load].dst

        def step(index: int, drained: frozenset[str]) -> Iterator[frozenset[str]]:
            inst, op = self.code[index], self.code[index].op
            if (op.is_vmem or op.format == o.DS) and dst in self.reads[index]:
                if ("lgkm" if op.format == o.DS else "vs" if inst.dst < 0 else "vm") not in drained:
                    what = "it overwrites a source of the access"
                    raise self.hazard(load, index, what, "s_waitcnt_depctr 0xffe3")
            elif op.name == "s_waitcnt":
                counts = zip(("vm", "exp", "lgkm"), f.waited_counts(self.chip, inst.imm), strict=True)
                drained |= {name for name, count in counts if count == 0}
            elif op.name == "s_waitcnt_vscnt" and inst.imm == 0:
                drained |= {"vs"}
            if not (op.is_valu or op.format == o.EXP or _is_depctr(inst, f.DEPCTR_VMEM_SOURCES)):
                yield drained

        self.walk(self.predecessors, load, frozenset[str](), step)

    def check(self, index: int) -> None:
        inst, op = self.code[index], self.code[index].op
        if op.traits & o.TRANSCENDENTAL:
            self.transcendental_use(index)
        elif op.is_valu and op.traits & o.WRITES_EXEC:
            self.permlane_after_cmpx(index)
        elif op.format == o.LDSDIR:
            self.parameter_load_after_valu(index)
            self.parameter_load_after_memory(index)
        elif op.name == "s_sendmsg" and inst.imm == f.MSG_DEALLOC_VGPRS:
            if self.code[index - 1].op.name != "s_nop" or self.predecessors[index] != [index - 1]:
                raise Hazard(index, "it needs s_nop 0 before it")
        if op.is_valu and self.chip.wave == 64:
            for code in sorted(self.writes[index]):
                if code >= VGPR:
                    self.partial_forwarding(index, code)
            if op.src_bits[2] == o.MASK_BITS and inst.src2 < EXEC:
                self.mask_write(index)


def check_hazards(code: list[Inst], successors: list[list[int]], chip: Chip) -> None:
    if chip.gfx11:
        search = _Search(code, successors, chip)
        for index in range(len(code)):
            search.check(index)
