"""What the wave is launched with. Selection asks for arguments by name; this binds them afterwards."""

from __future__ import annotations

from typing import Final

from tepui.backend import mir
from tepui.backend.mir import SCALAR, VECTOR, Group, MachineInstr, Value, constant
from tepui.ir.interface import RAY_STAGES, TASK
from tepui.targets.amd.abi import ADDRESS32_HI
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.timing import SMEM_LATENCY

PUSH_DWORD: Final = "push_constant@"
_BASE: Final = "base"
_RING_TABLE: Final = "ring table"
_SCALAR_LOADS: Final = [opcode(f"s_load_b{32 << n}") for n in range(5)]
_SCALAR_BUFFER_LOADS: Final = [opcode(f"s_buffer_load_b{32 << n}") for n in range(5)]


def pointer_base(s: Selector) -> Value:
    """What every 32-bit pointer is an offset from. One base for all saves widening each of them."""
    if _BASE not in s.arguments:
        s.arguments[_BASE] = s.e.new(SCALAR, 2)
    return s.arguments[_BASE]


def load_through(s: Selector, results: list[Value], pointer: Value, immediate: int) -> None:
    scalar_load(s, results, pointer_base(s), pointer, immediate)


def scalar_load(
    s: Selector, results: list[Value], base: Value, offset: Value, immediate: int
) -> MachineInstr:
    """`base` is a pointer or a buffer descriptor. What the load fetches past `results` goes unused.

    Only a descriptor's range check makes that safe: past a pointer's data there may be no page.
    """
    size = sum([value.size for value in results])
    order = (size - 1).bit_length()
    assert base.size == 4 or size == 1 << order
    results = results + [s.e.new(SCALAR) for _ in range((1 << order) - size)]
    inst = Inst((_SCALAR_LOADS if base.size == 2 else _SCALAR_BUFFER_LOADS)[order])
    inst.imm = immediate
    instr = s.e.emit(inst, results, [base, offset])
    if len(results) > 1:
        instr.add_group(Group(True, 0, len(results), min(1 << order, 4), SCALAR))
    instr.latency = SMEM_LATENCY
    return instr


def bind_arguments(s: Selector, used: list[bool]) -> None:
    """Lay out the arguments that dead-code removal has left in use, and define them at the entry."""
    names = [name for name, value in s.arguments.items() if used[value.id]]
    stems = {name.partition(".")[0] for name in names}
    push = sorted([int(name[len(PUSH_DWORD) :]) for name in names if name.startswith(PUSH_DWORD)])
    launch = s.launch
    launch.assign_arguments(stems.union(names, s.system_values), push, "push_constants" in names)

    entry = s.e.block = s.program.blocks[0]
    body, first = entry.instrs, entry.start_of_body()
    entry.instrs = [
        MachineInstr(mir.ENTRY, [], [], 0),
        *body[:first],
    ]  # whole-quad mode starts before any move
    s.e.line = 0
    in_memory = [name for name in names if name.startswith(("set", PUSH_DWORD)) and name not in launch.sgprs]
    if (_BASE in names or in_memory) and _BASE not in launch.sgprs:
        low_zeros = (ADDRESS32_HI & -ADDRESS32_HI).bit_length() + 31
        s.e.emit(
            Inst(opcode("s_bfm_b64")), [pointer_base(s)], [constant(64 - low_zeros), constant(low_zeros)]
        )
    for name in names:
        if name.startswith("set") and name not in launch.sgprs:
            number = int(name[len("set") :])
            place = -1 - number if launch.stage in RAY_STAGES else number  # see `rays/convention.py`
            load_through(s, [s.argument(name)], s.argument("set_table"), 4 * place)
    _load_push_constants(s, [offset for offset in push if PUSH_DWORD + str(offset) not in launch.sgprs])
    entry.instrs.extend(body[first:])
    _define_preloaded(s)


def _define_preloaded(s: Selector) -> None:
    entry = s.program.blocks[0].instrs[0]
    for bank, names in ((SCALAR, s.launch.sgprs), (VECTOR, s.launch.vgprs)):
        for register, name in enumerate(names):
            if name in s.arguments:
                entry.add_group(Group(True, len(entry.results), 1, 1, bank)).fixed = register
                entry.results.append(s.arguments[name])


def _load_push_constants(s: Selector, offsets: list[int]) -> None:
    """Those that are not passed in registers."""
    while offsets:
        start = offsets[0]
        wanted = max([offset for offset in offsets if offset < start + 64]) + 4 - start
        size = 1 << (wanted - 1).bit_length()
        if start + size > offsets[-1] + 4:  # the block may end with the last dword that is read
            size //= 2
        results = [
            s.argument(PUSH_DWORD + str(offset)) if offset in offsets else s.e.new(SCALAR)
            for offset in range(start, start + size, 4)
        ]
        load_through(s, results, s.argument("push_constants"), start)
        offsets = [offset for offset in offsets if offset >= start + size]


def ring_table(s: Selector) -> Value:
    known = s.known.named.recall(_RING_TABLE)
    name = "task_ring_offsets" if s.launch.stage == TASK else "ring_offsets"
    return known or s.known.named.remember(
        _RING_TABLE, s.e.join(s.argument(name + ".0"), s.argument(name + ".1"))
    )
