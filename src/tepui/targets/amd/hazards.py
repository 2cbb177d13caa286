"""Separates the instruction sequences that the hardware gets wrong. The names are LLVM's and Mesa's."""

from __future__ import annotations

from typing import Final, final

from tepui.backend.code.blocks import CodeBlock
from tepui.backend.code.flow import Ages, rewrite_by_ages
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst, marker, registers_read, registers_written, source_dwords
from tepui.targets.amd.isa.operands import EXEC, EXEC_HI, M0, NULL, REGISTER_CODES, VCC, VGPR, ZERO
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.sgpr_hazard import separate_sgpr_reads

_FOR_EVER: Final = 0


@final
class _Watch:
    """One step towards a hazard, which a register can be in for `lifetime` vector instructions.

    In `Ages`, its key is `first` plus the register, and its age counts vector instructions.
    """

    def __init__(self, lifetime: int) -> None:
        self.first = len(_WATCHES) * REGISTER_CODES
        self.lifetime = lifetime
        _WATCHES.append(self)


_WATCHES: Final[list[_Watch]] = []


@final
class _Hazard:
    """An instruction meets a register that is `watched`. The `cure` goes before it."""

    def __init__(self, name: str, watched: _Watch, cure: str, counters: int = 0) -> None:
        self.name = name
        self.watched = watched
        self.cure = opcode(cure)
        self.counters = counters


_WAIT: Final = "s_waitcnt_depctr"

# A vector instruction reads a transcendental's result with under 6 others, and under 2 transcendentals,
# between. The second watch has the results that no other transcendental has followed yet.
_TRANS_USE: Final = _Hazard("VALUTransUseHazard", _Watch(6), _WAIT, f.DEPCTR_VALU_RESULTS)
_LATEST_TRANSCENDENTAL: Final = _Watch(6)

# Wave64: a vector instruction reads two VGPRs that were written on either side of a scalar write to exec,
# with under 3 vector instructions between the writes and under 5 since.
_JUST_WRITTEN: Final = _Watch(3)
_PARTIAL_FORWARDING: Final = _Hazard("VALUPartialForwardingHazard", _Watch(9), _WAIT, f.DEPCTR_VALU_RESULTS)

# Wave64: SGPRs that a vector instruction has used as a lane mask are written, and then read. A scalar
# write is waited for at once. A vector write's wait is put off, as many other instructions imply it.
_SCALAR_MASK_WRITE: Final = _Hazard("VALUMaskWriteHazard", _Watch(_FOR_EVER), _WAIT, f.DEPCTR_SALU_RESULTS)
_VECTOR_MASK_WRITE: Final = _Hazard("VALUMaskWriteHazard", _Watch(_FOR_EVER), _WAIT, f.DEPCTR_VALU_SGPRS)
_VECTOR_VCC_WRITE: Final = _Hazard("VALUMaskWriteHazard", _Watch(_FOR_EVER), _WAIT, f.DEPCTR_VALU_VCC)
_LANE_MASK: Final = _SCALAR_MASK_WRITE.watched

# A parameter load overwrites a VGPR that a memory access may still be reading.
_LDS_DIRECT_VMEM: Final = _Hazard("LdsDirectVMEMHazard", _Watch(1), _WAIT, f.DEPCTR_VMEM_SOURCES)

# v_permlane is the next vector instruction after v_cmpx. Any other between them cures it.
_CMPX_PERMLANE: Final = _Hazard("VcmpxPermlaneHazard", _Watch(1), "v_mov_b32")
_PERMUTES: Final = [opcode("v_permlane16_b32"), opcode("v_permlanex16_b32"), opcode("v_permlane64_b32")]

# A WMMA takes the result of the one before as A or B. Any other vector instruction between cures it.
_WMMA_FACTOR: Final = _Hazard("WMMAHazards", _Watch(1), "v_nop")

# RDNA 2's only one: an image instruction of four dwords or more, with non-sequential addresses (NSA),
# directly follows a scalar write to exec. That can hang. Any instruction between cures it.
_NSA_AFTER_EXEC: Final = _Hazard("SALU EXEC write followed by NSA MIMG", _Watch(_FOR_EVER), "s_nop")
_ADDRESSES_IN_THREE_DWORDS: Final = 5

# LdsDirectVALUHazard needs no watch: see `_time_parameter_loads`.
_LONGEST_VALU_WAIT: Final = 15


def avoid_hazards(blocks: list[CodeBlock[Inst]], chip: Chip, entered_by_jump: bool = False) -> None:
    """Clauses may have been marked: no cure goes inside one."""
    if chip.has_nsa_hazard:
        _separate_images_from_exec(blocks, chip)
    if chip.has_forwarding_hazards or chip.has_permlane_hazard:
        rewrite_by_ages(blocks, _Hazards(chip).run_block)
    if chip.has_sgpr_hazard:
        separate_sgpr_reads(blocks, chip, entered_by_jump)
    if chip.has_parameter_loads:
        for block in blocks:
            _time_parameter_loads(block.insts, block.index == 0, chip)


def _cure(hazard: _Hazard, line: int) -> Inst:
    return marker(hazard.cure, hazard.counters, line)


def _writes_exec(written: list[int]) -> bool:
    return EXEC in written or EXEC_HI in written


def _is_long_nsa(inst: Inst) -> bool:
    addresses = inst.addresses
    return len(addresses) > _ADDRESSES_IN_THREE_DWORDS and addresses != list(
        range(addresses[0], addresses[0] + len(addresses))
    )


def _separate_images_from_exec(blocks: list[CodeBlock[Inst]], chip: Chip) -> None:
    """Only what falls through matters, since a branch is an instruction between."""
    previous = Inst(_NSA_AFTER_EXEC.cure)
    for block in blocks:
        insts, position = block.insts, 0
        while position < len(insts):
            inst = insts[position]
            if _is_long_nsa(inst) and previous.op.is_salu and _writes_exec(registers_written(previous, chip)):
                insts.insert(position, _cure(_NSA_AFTER_EXEC, inst.line))
            previous = insts[position]
            position += 1


@final
class _Hazards:
    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        self.forwards_badly = chip.has_forwarding_hazards
        self.ages: Ages = {}
        self.out: list[Inst] = []

    def run_block(self, block: CodeBlock[Inst], state: Ages) -> tuple[list[Inst], Ages]:
        self.ages, self.out = dict(state), []
        for inst in block.insts:
            if inst.op.traits & o.JUMPS and self.ages:
                self._end_all(inst.line)
            if inst.op.is_valu:
                self._vector(inst)
            elif inst.op.is_salu:
                self._scalar(inst)
            else:
                self._other(inst)
        return self.out, self.ages

    def _end_all(self, line: int) -> None:
        """Before a call or a return, since the code that it goes to was compiled apart."""
        if (
            self._watched(_LANE_MASK)
            or self._watched(_CMPX_PERMLANE.watched)
            or self._watched(_WMMA_FACTOR.watched)
        ):
            filler = Inst(opcode("v_cmp_eq_u32"), NULL, 0, ZERO)  # it reads an SGPR, and writes nothing
            filler.line = line
            self._vector(filler)
        if self.forwards_badly and len(self.ages) > len(self._watched(_LDS_DIRECT_VMEM.watched)):
            self.out.append(_cure(_TRANS_USE, line))
        self.ages = {}

    def _watch(self, watch: _Watch, register: int) -> None:
        self.ages[watch.first + register] = 0

    def _watches(self, watch: _Watch, registers: list[int]) -> bool:
        for register in registers:
            if watch.first + register in self.ages:
                return True
        return False

    def _watched(self, watch: _Watch) -> list[int]:
        return [key - watch.first for key in self.ages if 0 <= key - watch.first < REGISTER_CODES]

    def _clear(self, watch: _Watch) -> None:
        for register in self._watched(watch):
            del self.ages[watch.first + register]

    def _age(self) -> None:
        aged: Ages = {}
        for key, age in self.ages.items():
            lifetime = _WATCHES[key // REGISTER_CODES].lifetime
            if lifetime == _FOR_EVER:
                aged[key] = age
            elif age + 1 < lifetime:
                aged[key] = age + 1
        self.ages = aged

    def _vector_results_landed(self) -> None:
        for watch in (_TRANS_USE.watched, _LATEST_TRANSCENDENTAL, _JUST_WRITTEN, _PARTIAL_FORWARDING.watched):
            self._clear(watch)
        self._mask_writes_landed()

    def _mask_writes_landed(self) -> None:
        self._clear(_VECTOR_MASK_WRITE.watched)
        self._clear(_VECTOR_VCC_WRITE.watched)

    def _vector(self, inst: Inst) -> None:
        op = inst.op
        if self.ages:
            self._check_vector(inst)
            self._age()
        self.out.append(inst)
        if op.traits & o.TRANSCENDENTAL and self.forwards_badly:
            self._note_transcendental(inst.dst)
        if op.traits & o.WRITES_EXEC:
            self._watch(_CMPX_PERMLANE.watched, EXEC)
        if op.traits & o.MATRIX:
            for register in registers_written(inst, self.chip):
                self._watch(_WMMA_FACTOR.watched, register)
        if self.chip.wave == 64 and self.forwards_badly:
            self._note_wave64(inst)

    def _check_vector(self, inst: Inst) -> None:
        if inst.op in _PERMUTES and self._watches(_CMPX_PERMLANE.watched, [EXEC]):
            filler = _cure(_CMPX_PERMLANE, inst.line)
            filler.dst = filler.src0 = inst.src0
            self._vector(filler)
        read = registers_read(inst, self.chip)
        if inst.op.traits & o.MATRIX:
            if self._watches(_WMMA_FACTOR.watched, read[: 2 * source_dwords(inst, 0, self.chip)]):
                self._vector(_cure(_WMMA_FACTOR, inst.line))
        vgprs = [register for register in read if register >= VGPR]
        for hazard in (_TRANS_USE, _PARTIAL_FORWARDING):
            if self._watches(hazard.watched, vgprs) and (hazard is _TRANS_USE or min(vgprs) != max(vgprs)):
                self.out.append(_cure(hazard, inst.line))
                self._vector_results_landed()
        for hazard in (_VECTOR_MASK_WRITE, _VECTOR_VCC_WRITE):
            if self._watches(hazard.watched, read):
                self.out.append(_cure(hazard, inst.line))
                self._clear(hazard.watched)

    def _note_transcendental(self, result: int) -> None:
        for register in self._watched(_TRANS_USE.watched):
            if not self._watches(_LATEST_TRANSCENDENTAL, [register]):  # this is the second since
                del self.ages[_TRANS_USE.watched.first + register]
        self._clear(_LATEST_TRANSCENDENTAL)
        self._watch(_TRANS_USE.watched, result)
        self._watch(_LATEST_TRANSCENDENTAL, result)

    def _note_wave64(self, inst: Inst) -> None:
        if min(registers_read(inst, self.chip), default=VGPR) < EXEC:  # the next use of the port ends it
            self._clear(_LANE_MASK)
        written = registers_written(inst, self.chip)
        rewrites_mask = self._watches(_LANE_MASK, written)
        for register in written:
            if register >= VGPR:
                self._watch(_JUST_WRITTEN, register)
            elif rewrites_mask:
                self._watch(_mask_write(register).watched, register)
        if inst.op.src_bits[2] == o.MASK_BITS and inst.src2 < M0:
            self._watch(_LANE_MASK, inst.src2)
            self._watch(_LANE_MASK, inst.src2 + 1)

    def _scalar(self, inst: Inst) -> None:
        self.out.append(inst)
        if self.chip.wave == 32 or not self.ages:
            return
        written = registers_written(inst, self.chip)
        for register in registers_read(inst, self.chip) + written:
            if register < M0:  # the scalar unit waits by itself for vector writes to such registers
                self._clear(_mask_write(register).watched)
        if _writes_exec(written):
            for register in self._watched(_JUST_WRITTEN):
                self._watch(_PARTIAL_FORWARDING.watched, register)
        if self._watches(_LANE_MASK, written):
            self.out.append(_cure(_SCALAR_MASK_WRITE, inst.line))

    def _other(self, inst: Inst) -> None:
        form = inst.op.format
        if form == o.LDSDIR and self._watches(_LDS_DIRECT_VMEM.watched, [inst.dst]):
            if self.chip.has_wide_accesses:  # it has a bit for this
                inst.flags |= i.AWAITS_SOURCES
            else:
                self.out.append(_cure(_LDS_DIRECT_VMEM, inst.line))
            self._clear(_LDS_DIRECT_VMEM.watched)
        self.out.append(inst)
        if form == o.SMEM:
            self._mask_writes_landed()
        elif form >= o.DS:  # these wait for the vector unit by themselves
            self._vector_results_landed()
            for register in registers_read(inst, self.chip):
                if register >= VGPR:
                    self._watch(_LDS_DIRECT_VMEM.watched, register)


def _mask_write(register: int) -> _Hazard:
    return _VECTOR_VCC_WRITE if register >= VCC else _VECTOR_MASK_WRITE


def _time_parameter_loads(insts: list[Inst], is_entry: bool, chip: Chip) -> None:
    """LdsDirectVALUHazard: a parameter load overwrites a VGPR that a vector instruction is still using.

    So each load says how many vector instructions may still be running.
    """
    for position, load in enumerate(insts):
        if load.op.format != o.LDSDIR:
            continue
        between, transcendental, found = 0, False, False
        for index in range(position - 1, -1, -1):
            inst = insts[index]
            if inst.op.is_valu:
                transcendental = transcendental or inst.op.traits & o.TRANSCENDENTAL != 0
                found = load.dst in registers_read(inst, chip) or load.dst in registers_written(inst, chip)
                between += 0 if found else 1
                if found or between == _LONGEST_VALU_WAIT:
                    break
        if between == _LONGEST_VALU_WAIT or (is_entry and not found):
            load.imm = _LONGEST_VALU_WAIT
        else:
            load.imm = between if found and not transcendental else 0
