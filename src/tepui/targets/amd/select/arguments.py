"""What the wave is launched with. Selection asks for arguments by name; this binds them afterwards."""

from __future__ import annotations

from typing import Final

from tepui.backend import mir
from tepui.backend.mir import SCALAR, UNDEF, VECTOR, Group, MachineInstr, Value
from tepui.targets.amd.abi import ADDRESS32_HI
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.select.context import Selector

PUSH_DWORD: Final = "push_constant@"
_POINTER: Final = "*"
_SMEM_LATENCY: Final = 30
_SCALAR_LOADS: Final = [opcode(f"s_load_b{32 << n}") for n in range(5)]
_SCALAR_BUFFER_LOADS: Final = [opcode(f"s_buffer_load_b{32 << n}") for n in range(5)]


def pointer(s: Selector, name: str) -> Value:
    """The 64-bit address whose low half is this argument."""
    if _POINTER + name not in s.arguments:
        s.arguments[_POINTER + name] = s.new(SCALAR, 2)
    return s.arguments[_POINTER + name]


def scalar_load(
    s: Selector, results: list[Value], base: Value, offset: Value, immediate: int
) -> MachineInstr:
    """`base` is a pointer or a buffer descriptor. What the load fetches past `results` goes unused."""
    size = sum([value.size for value in results])
    order = (size - 1).bit_length()
    results = results + [s.new(SCALAR) for _ in range((1 << order) - size)]
    inst = Inst((_SCALAR_LOADS if base.size == 2 else _SCALAR_BUFFER_LOADS)[order])
    inst.imm = immediate
    instr = s.emit(inst, results, [base, offset])
    if len(results) > 1:
        instr.add_group(Group(True, 0, len(results), min(1 << order, 4), SCALAR))
    instr.latency = _SMEM_LATENCY
    return instr


def bind_arguments(s: Selector, uses_scratch: bool) -> None:
    """Lay out the arguments that dead-code removal has left in use, and define them at the entry."""
    used = _values_in_use(s)
    wanted = {name: value for name, value in s.arguments.items() if used[value.id]}
    names = {name.removeprefix(_POINTER) for name in wanted}
    stems = {name.partition(".")[0] for name in names}
    push = sorted([int(name[len(PUSH_DWORD) :]) for name in wanted if name.startswith(PUSH_DWORD)])
    launch = s.launch
    launch.assign_arguments(names | stems, push, "push_constants" in names)

    entry = s.block = s.program.blocks[0]
    body, entry.instrs = entry.instrs, []
    s.line = 0
    if uses_scratch:
        set_up_scratch(s)
    for name, value in wanted.items():
        if name.startswith(_POINTER):
            _make_pointer(s, name[1:], value)
    _load_push_constants(s, [offset for offset in push if PUSH_DWORD + str(offset) not in launch.sgprs])
    # Whole-quad mode starts before anything can move a VGPR.
    first = 0
    while first < len(body) and body[first].flags & mir.PROLOGUE:
        first += 1
    setup, entry.instrs = entry.instrs, []
    entry.instrs = [MachineInstr(mir.ENTRY, [], [], 0), *body[:first], *setup, *body[first:]]
    _define_preloaded(s)


def _values_in_use(s: Selector) -> list[bool]:
    used = [False] * len(s.program.values)
    for block in s.program.blocks:
        for instr in block.phis + block.instrs:
            for value in instr.operands:
                if value.bank >= 0:
                    used[value.id] = True
    return used


def _define_preloaded(s: Selector) -> None:
    entry = s.program.blocks[0].instrs[0]
    for bank, names in ((SCALAR, s.launch.sgprs), (VECTOR, s.launch.vgprs)):
        for register, name in enumerate(names):
            if name in s.arguments:
                entry.add_group(Group(True, len(entry.results), 1, 1, bank)).fixed = register
                entry.results.append(s.arguments[name])


def _make_pointer(s: Selector, name: str, result: Value) -> None:
    if name == "ring_offsets":
        low, high = s.argument("ring_offsets.0"), s.argument("ring_offsets.1")
    elif name in s.launch.sgprs:
        low, high = s.argument(name), mir.constant(ADDRESS32_HI)
    else:
        low, high = s.new(SCALAR), mir.constant(ADDRESS32_HI)
        scalar_load(s, [low], s.join(s.argument("set_table"), high), UNDEF, 4 * int(name[len("set") :]))
    s.join(low, high)
    s.block.instrs[-1].results[0] = result


def _load_push_constants(s: Selector, offsets: list[int]) -> None:
    if not offsets:
        return
    if _POINTER + "push_constants" not in s.arguments or not _is_defined(s, pointer(s, "push_constants")):
        _make_pointer(s, "push_constants", pointer(s, "push_constants"))
    while offsets:
        run = [offset for offset in offsets if offset < offsets[0] + 64]
        names = [PUSH_DWORD + str(offset) for offset in range(run[0], run[-1] + 4, 4)]
        results = [
            s.argument(name) if int(name[len(PUSH_DWORD) :]) in run else s.new(SCALAR) for name in names
        ]
        scalar_load(s, results, pointer(s, "push_constants"), UNDEF, run[0])
        offsets = offsets[len(run) :]


def _is_defined(s: Selector, value: Value) -> bool:
    return any([value in instr.results for instr in s.block.instrs])


def set_up_scratch(s: Selector) -> None:
    """RDNA 2 leaves it to the shader to point FLAT_SCRATCH at the wave's own scratch memory."""
    if s.chip.gfx11:
        return
    base = [s.argument("ring_offsets.0"), s.argument("ring_offsets.1")]
    if s.launch.stage != "compute":
        table, base = s.join(base[0], base[1]), [s.new(SCALAR), s.new(SCALAR)]
        scalar_load(s, base, table, UNDEF, 0)
    low = s.salu(opcode("s_add_u32"), base[0], s.argument("scratch_offset"))
    high = s.salu(opcode("s_addc_u32"), base[1], mir.constant(0x7FFF0000))  # drops the descriptor's flags
    for register, value in ((f.HWREG_FLAT_SCR_LO, low), (f.HWREG_FLAT_SCR_HI, high)):
        s.pinned(Inst(opcode("s_setreg_b32"), imm=f.hwreg(register)), [], [value]).flags |= mir.PROLOGUE
