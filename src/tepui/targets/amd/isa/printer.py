"""Instructions as text, in LLVM's syntax."""

from __future__ import annotations

from typing import Final

from tepui.targets.amd.formats import buffer_formats
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa import operands as r
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.isa.inst import Inst, dst_dwords, source_dwords
from tepui.targets.amd.isa.rules import fits_short, has_short_form

_SPECIAL: Final = {
    r.NONE: "off", r.VCC: "vcc_lo", r.VCC_HI: "vcc_hi", r.M0: "m0", r.NULL: "null", r.EXEC: "exec_lo",
    r.EXEC_HI: "exec_hi", r.SCC: "src_scc",
}  # fmt: skip
_FLOATS: Final = ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"]
_SELECTIONS: Final = ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"]
_DIMENSIONS: Final = ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"]
_HWREGS: Final = {
    f.HWREG_MODE: "MODE",
    f.HWREG_FLAT_SCR_LO: "FLAT_SCR_LO",
    f.HWREG_FLAT_SCR_HI: "FLAT_SCR_HI",
    f.HWREG_CYCLES: "SHADER_CYCLES",
    f.HWREG_CYCLES_HI: "SHADER_CYCLES_HI",
}
DELAYS: Final = [
    "NO_DEP", "VALU_DEP_1", "VALU_DEP_2", "VALU_DEP_3", "VALU_DEP_4", "TRANS32_DEP_1", "TRANS32_DEP_2",
    "TRANS32_DEP_3", "FMA_ACCUM_CYCLE_1", "SALU_CYCLE_1", "SALU_CYCLE_2", "SALU_CYCLE_3",
]  # fmt: skip
SKIPS: Final = ["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"]
_ROW_PATTERNS: Final = {
    f.ROW_SHL: "row_shl", f.ROW_SHR: "row_shr", f.ROW_ROR: "row_ror", f.ROW_SHARE: "row_share",
    f.ROW_XMASK: "row_xmask",
}  # fmt: skip
_FLAG_NAMES: Final = [
    (i.UNORM, "unorm"), (i.GLC, "glc"), (i.SLC, "slc"), (i.DLC, "dlc"), (i.A16, "a16"), (i.TFE, "tfe"),
    (i.D16, "d16"), (i.DONE, "done"), (i.COMPRESSED, "compr"), (i.VALID_MASK, "vm"), (i.ROW, "row_en"),
]  # fmt: skip
_RDNA2_MESSAGES: Final = {
    f.MSG_GS_ALLOC_REQ: "GS_ALLOC_REQ",
    f.MSG_GS_DONE: "GS_DONE, GS_OP_NOP",
    f.MSG_GS_CUT: "GS, GS_OP_CUT, 0",
    f.MSG_GS_EMIT: "GS, GS_OP_EMIT, 0",
}
_LATER_MESSAGES: Final = {
    f.MSG_GS_ALLOC_REQ: "GS_ALLOC_REQ",
    f.MSG_DEALLOC_VGPRS: "DEALLOC_VGPRS",
    f.MSG_HS_TESSFACTOR: "HS_TESSFACTOR",
}
_MESSAGES: Final = [_RDNA2_MESSAGES, _LATER_MESSAGES, _LATER_MESSAGES]
_SCOPES: Final = ["CU", "SE", "DEV", "SYS"]
# RDNA 4's temporal hints: regular, not temporal, high priority, last use or write back. Of two, the
# first is for the near caches.
_LOAD_HINTS: Final = ["RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", "RESERVED"]
_STORE_HINTS: Final = ["RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"]
_ATOMIC_HINTS: Final = ["RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "RESERVED", "CASCADE_NT", "RESERVED"]


def register_name(code: int, count: int = 1) -> str:
    if code in _SPECIAL:
        return _SPECIAL[code].removesuffix("_lo") if count > 1 else _SPECIAL[code]
    bank, number = ("v", code - r.VGPR) if code >= r.VGPR else ("s", code)
    if r.TTMP <= code < r.M0:
        bank, number = "ttmp", code - r.TTMP
    return f"{bank}{number}" if count == 1 else f"{bank}[{number}:{number + count - 1}]"


def operand_text(code: int, count: int, literal: int) -> str:
    if code == r.LITERAL:
        return hex(literal)
    if not r.is_inline(code):
        return register_name(code, count)
    if code >= r.FIRST_FLOAT:
        return _FLOATS[code - r.FIRST_FLOAT]
    return str(code - r.ZERO if code <= r.ZERO + 64 else r.ZERO + 64 - code)


def _source(inst: Inst, n: int, chip: Chip) -> str:
    return operand_text(inst.source(n), source_dwords(inst, n, chip), inst.literal)


def _dst(inst: Inst, chip: Chip) -> list[str]:
    return [] if inst.dst == r.NONE else [register_name(inst.dst, dst_dwords(inst, chip))]


def _counters(imm: int, chip: Chip) -> str:
    vm, exp, lgkm = f.waited_counts(chip, imm)
    counters = [("vmcnt", vm, f.MAX_VM), ("expcnt", exp, f.MAX_EXP), ("lgkmcnt", lgkm, f.MAX_LGKM)]
    waited = [counter for counter in counters if counter[1] < counter[2]] or counters
    return " ".join([f"{name}({count})" for name, count, _ in waited])


def _delay(imm: int) -> str:
    parts: list[str] = []
    for name, value, names in (
        ("instid0", imm & 15, DELAYS),
        ("instskip", imm >> 4 & 7, SKIPS),
        ("instid1", imm >> 7, DELAYS),
    ):
        if value >= len(names):
            return hex(imm)
        if value:
            parts.append(f"{name}({names[value]})")
    return " | ".join(parts) or "0"


def _control_operands(inst: Inst, chip: Chip) -> list[str]:
    name, imm = inst.op.name, inst.imm
    if name == "s_waitcnt":
        return [_counters(imm, chip)]
    if name == "s_delay_alu":
        return [_delay(imm)]
    if name == "s_sendmsg" and imm in _MESSAGES[chip.gen]:
        return [f"sendmsg(MSG_{_MESSAGES[chip.gen][imm]})"]
    if name in ("s_endpgm", "s_barrier", "s_code_end"):
        return []
    if name == "s_barrier_wait" and imm == f.WORKGROUP_BARRIER:
        return [hex(imm)]
    in_hex = name.startswith("s_wait_") or name in (
        "s_clause",
        "s_waitcnt_depctr",
        "s_set_inst_prefetch_distance",
        "s_round_mode",
    )
    return [hex(imm) if in_hex else str(imm)]


def _hwreg(imm: int, chip: Chip) -> str:
    number, offset, size = imm & 63, imm >> 6 & 31, (imm >> 11) + 1
    name = "HW_REG_" + _HWREGS[number] if number in _HWREGS else str(number)
    if number == f.HWREG_CYCLES and chip.has_long_cycle_counter:
        name += "_LO"
    elif chip.has_scopes and number != f.HWREG_CYCLES_HI:
        name = name.replace("REG_", "REG_WAVE_").replace("FLAT_SCR", "SCRATCH_BASE")
    return f"hwreg({name})" if offset == 0 and size == 32 else f"hwreg({name}, {offset}, {size})"


def _scalar_operands(inst: Inst, chip: Chip) -> list[str]:
    op = inst.op
    if op.format == o.SOPP:
        return _control_operands(inst, chip)
    count = 2 if op.traits & o.ACCUMULATES else op.sources
    operands = _dst(inst, chip) + [_source(inst, n, chip) for n in range(count)]
    if op.name == "s_sendmsg_rtn_b64":
        is_time = inst.src0 == r.ZERO + f.MSG_GET_REAL_TIME
        return [operands[0], "sendmsg(MSG_RTN_GET_REALTIME)" if is_time else str(inst.src0)]
    if op.name == "s_setreg_b32":
        return [_hwreg(inst.imm, chip), *operands]
    if op.format == o.SOPK:
        operands.append(_hwreg(inst.imm, chip) if op.name == "s_getreg_b32" else hex(inst.imm))
    return operands


def _modified_source(inst: Inst, n: int, chip: Chip) -> str:
    text = _source(inst, n, chip)
    if inst.op.format == o.VOP3P and not inst.op.traits & o.MIX:
        return text
    if inst.abs >> n & 1:
        text = f"|{text}|"
    if inst.neg >> n & 1:
        return "-" + text if r.is_register(inst.source(n)) or inst.abs >> n & 1 else f"neg({text})"
    return (
        f"sext({text})" if inst.flags & i.SDWA and n < 2 and inst.control >> (16 + 8 * n) & f.SEXT else text
    )


def _valu_operands(inst: Inst, chip: Chip, name_halves: bool) -> list[str]:
    op = inst.op
    dst = [] if op.traits & o.WRITES_EXEC else _dst(inst, chip)
    sources = [_modified_source(inst, n, chip) for n in range(2 if op.traits & o.ACCUMULATES else op.sources)]
    if name_halves:
        for n, text in enumerate(sources):
            if op.halves >> n & 1 and inst.source(n) >= r.VGPR:
                plain = register_name(inst.source(n))
                sources[n] = text.replace(plain, plain + (".h" if inst.opsel >> n & 1 else ".l"))
        if op.halves & 8:
            dst[0] += ".h" if inst.opsel & 8 else ".l"
    return dst + ([] if inst.sdst == r.NONE else [register_name(inst.sdst, chip.mask_dwords)]) + sources


def _bit_list(name: str, bits: int, count: int) -> str:
    return f"{name}:[{','.join([str(bits >> n & 1) for n in range(count)])}]"


def _dpp_modifiers(inst: Inst) -> list[str]:
    control, pattern = inst.control, inst.control >> 8 & 511
    if inst.flags & i.DPP8:
        words = [f"dpp8:[{','.join([str(control >> 3 * n & 7) for n in range(8)])}]"]
    else:
        if pattern < f.ROW_SHL:
            text = f"quad_perm:[{','.join([str(pattern >> 2 * n & 3) for n in range(4)])}]"
        elif pattern == f.ROW_MIRROR or pattern == f.ROW_HALF_MIRROR:
            text = "row_mirror" if pattern == f.ROW_MIRROR else "row_half_mirror"
        else:
            text = f"{_ROW_PATTERNS.get(pattern & ~15, 'invalid')}:{pattern & 15}"
        words = [text, f"row_mask:{control >> 28:#x}", f"bank_mask:{control >> 24 & 15:#x}"]
        if inst.flags & i.BOUND_CTRL:
            words.append("bound_ctrl:1")
    return [*words, "fi:1"] if inst.flags & i.FETCH_INACTIVE else words


def _sdwa_modifiers(inst: Inst) -> list[str]:
    control, words = inst.control, []
    if inst.op.format != o.VOPC:
        unused = ["PAD", "SEXT", "PRESERVE"][control >> 11 & 3]
        words = [f"dst_sel:{_SELECTIONS[control >> 8 & 7]}", f"dst_unused:UNUSED_{unused}"]
    for n in range(min(inst.op.sources, 2)):
        words.append(f"src{n}_sel:{_SELECTIONS[control >> (16 + 8 * n) & 7]}")
    return words


def _selection_modifiers(inst: Inst) -> list[str]:
    op, count = inst.op, inst.op.sources
    if op.traits & o.CROSS_LANE and op.format == o.VOP3:
        bits = (1 if inst.flags & i.FETCH_INACTIVE else 0) | (2 if inst.flags & i.BOUND_CTRL else 0)
        return [_bit_list("op_sel", bits, 2)] if bits else []
    if op.format != o.VOP3P:
        bits = inst.opsel & ((1 << count) - 1) | (inst.opsel >> 3) << count
        return [_bit_list("op_sel", bits, count + int(not op.traits & o.WRITES_EXEC))] if bits else []
    every, mix = (1 << count) - 1, op.traits & o.MIX != 0
    lists = [("op_sel", inst.opsel, 0), ("op_sel_hi", inst.opsel_hi & every, 0 if mix else every)]
    if not mix:
        lists += [("neg_lo", inst.neg, 0), ("neg_hi", inst.abs, 0)]
    return [_bit_list(name, bits, count) for name, bits, default in lists if bits != default]


def _valu(inst: Inst, chip: Chip) -> str:
    op, flags = inst.op, inst.flags
    short = flags & i.SDWA != 0 or fits_short(inst, chip)
    name_halves = inst.opsel != 0 and op.format <= o.VOPC
    modifiers = [] if name_halves else _selection_modifiers(inst)
    if chip.names_every_half and op.format != o.VOP3P and not op.traits & o.SCALAR_RESULT:
        repeats_them = (
            not short and op.src_bits[2] != o.MASK_BITS
        )  # in op_sel, as LLVM does but for v_cndmask
        name_halves, modifiers = True, _selection_modifiers(inst) if repeats_them else []
    if flags & i.CLAMP:
        modifiers.append("clamp")
    if inst.omod:
        modifiers.append(["mul:2", "mul:4", "div:2"][inst.omod - 1])
    if op.format == o.VINTERP:
        modifiers.append(f"wait_exp:{inst.imm}")
    if flags & i.SDWA:
        suffix, modifiers = "_sdwa", modifiers + _sdwa_modifiers(inst)
    elif flags & i.DPP:
        suffix = "_e64_dpp" if not short else "" if op.format == o.VOPC else "_dpp"
        modifiers += _dpp_modifiers(inst)
    elif not has_short_form(op, chip) or not op.sources or op.traits & o.NO_VOP3:
        suffix = ""
    else:
        suffix = "_e32" if short else "_e64"
    return _line(op.names[chip.gen] + suffix, _valu_operands(inst, chip, name_halves), modifiers)


def _hint_and_scope(op: o.Opcode, flags: int) -> list[str]:
    hint, scope = flags // i.GLC & 7, flags // i.SCOPE_ENGINE & 3
    kind = "ATOMIC" if op.traits & o.ATOMIC else "STORE" if op.traits & o.STORE else "LOAD"
    names = _ATOMIC_HINTS if op.traits & o.ATOMIC else _STORE_HINTS if op.traits & o.STORE else _LOAD_HINTS
    return [f"th:TH_{kind}_{names[hint]}"] * bool(hint) + [f"scope:SCOPE_{_SCOPES[scope]}"] * bool(scope)


def _flag_words(inst: Inst, chip: Chip) -> list[str]:
    flags = inst.flags
    if inst.op.traits & o.ATOMIC and inst.op.format != o.DS:
        flags = flags & ~i.GLC if inst.dst == r.NONE else flags | i.GLC
    if not chip.has_scopes:
        return [name for flag, name in _FLAG_NAMES if flags & flag]
    others = [name for flag, name in _FLAG_NAMES[4:] if flags & flag]
    return ["unorm"] * bool(flags & i.UNORM) + _hint_and_scope(inst.op, flags) + others


def _offset(inst: Inst) -> list[str]:
    if inst.op.traits & o.TWO_ADDRESSES:
        return [f"offset{n}:{inst.imm >> 8 * n & 255}" for n in range(2) if inst.imm >> 8 * n & 255]
    return [f"offset:{inst.imm}"] if inst.imm else []


def _buffer_format(number: int, chip: Chip) -> str:
    for channels, first in enumerate(f.FORMAT_32_UINT[chip.gen]):
        if first <= number < first + 3:
            return f"format:[BUF_FMT{'_32' * (channels + 1)}_{['UINT', 'SINT', 'FLOAT'][number - first]}]"
    if number in (narrow := buffer_formats(chip.gen)):
        sizes, kind = narrow[number]
        kind = "FLOAT" if kind.endswith("float") else kind.upper()
        return f"format:[BUF_FMT_{'_'.join(map(str, reversed(sizes)))}_{kind}]"
    return f"format:{number}"


def _image_addresses(inst: Inst, chip: Chip) -> str:
    addresses, count = inst.addresses, len(inst.addresses)
    in_a_run = addresses == list(range(addresses[0], addresses[0] + count))
    if count == 1 or (in_a_run and not chip.has_wide_accesses):
        return register_name(addresses[0], count)
    if inst.op.traits & o.RAY:
        runs = zip(f.run_starts(inst, chip), f.ray_runs(inst.op, chip), strict=True)
        return f"[{', '.join([register_name(first, length) for first, length in runs])}]"
    last = min(count, f.scattered_addresses(inst.op, chip)) - 1
    names = [register_name(code) for code in addresses[:last]]
    return f"[{', '.join([*names, register_name(addresses[last], count - last)])}]"


def _export(inst: Inst, chip: Chip) -> str:
    target = inst.control
    name = {f.EXP_MRTZ: "mrtz", f.EXP_NULL: "null", f.EXP_PRIM: "prim"}.get(target, "")
    for first, count, stem in ((f.EXP_MRT0, 8, "mrt"), (f.EXP_POS0, 5, "pos"), (f.EXP_PARAM0, 32, "param")):
        if first <= target < first + count:
            name = f"{stem}{target - first}"
    shift = 1 if inst.flags & i.COMPRESSED else 0
    sources = [register_name(inst.source(n >> shift)) if inst.mask >> n & 1 else "off" for n in range(4)]
    return _line(
        f"{inst.op.names[chip.gen]} {name or f'invalid_target_{target}'}", sources, _flag_words(inst, chip)
    )


def _memory(inst: Inst, chip: Chip) -> str:
    op, form = inst.op, inst.op.format
    name, dst, flags = op.names[chip.gen], _dst(inst, chip), _flag_words(inst, chip)
    if not op.sources:
        return " ".join([name, *dst, *(flags if chip.has_scopes else [])])
    a, data, b, c = [_source(inst, n, chip) for n in range(4)]
    stored = [data] if op.src_bits[1] else []
    if form == o.SMEM:
        if inst.src1 == r.NONE:
            return _line(name, [*dst, a, hex(inst.imm) if inst.imm or chip.has_scopes else "null"], flags)
        offset = [f"offset:{inst.imm:#x}"] if inst.imm or chip.has_scopes else []
        return _line(name, [*dst, a, data], offset + flags)
    if form == o.DS:
        if op.sources == 3:
            stored = [b, data] if op.traits & o.ATOMIC and chip.compares_first_in_lds else [data, b]
        address = [] if op.traits & o.READS_M0 or not op.sources else [a]
        return _line(name, [*dst, *address, *stored], _offset(inst))
    if form == o.GLOBAL or form == o.SCRATCH:
        return _line(name, [*dst, a, *stored, b], _offset(inst) + flags)
    if form == o.MIMG:
        operands = [*(stored or dst), _image_addresses(inst, chip), b] + [c] * (op.sources - 3)
        if op.traits & o.RAY:  # its other fields have only one legal value
            return _line(name, operands, [])
        return _line(
            name, operands, [f"dmask:{inst.mask:#x}", f"dim:SQ_RSRC_IMG_{_DIMENSIONS[inst.control]}", *flags]
        )
    modifiers = [_buffer_format(inst.control, chip)] if form == o.MTBUF else []
    modifiers += [word for flag, word in ((i.IDXEN, "idxen"), (i.OFFEN, "offen")) if inst.flags & flag]
    if inst.src3 == r.NONE or inst.src3 == r.ZERO:
        c = "0" if chip.has_constant_buffer_offset else "null"
    return _line(name, [*(stored or dst), a, b, c], modifiers + _offset(inst) + flags)


def _parameter(inst: Inst, chip: Chip) -> str:
    attribute = f"attr{inst.control >> 2}.{'xyzw'[inst.control & 3]}"
    if inst.op.format == o.LDSDIR:
        waits = [f"wait_vdst:{inst.imm}"]
        if chip.has_wide_accesses:
            waits = [f"wait_va_vdst:{inst.imm}", f"wait_vm_vsrc:{int(not inst.flags & i.AWAITS_SOURCES)}"]
        return _line(inst.op.names[chip.gen], [*_dst(inst, chip), attribute], waits)
    source = _source(inst, 0, chip) if inst.op.sources else ["p10", "p20", "p0"][inst.imm]
    return _line(inst.op.name + "_e32", [*_dst(inst, chip), source, attribute], [])


def _dual_half(inst: Inst, chip: Chip) -> str:
    operands = _valu_operands(inst, chip, False)
    if inst.op.src_bits[2] == o.MASK_BITS:  # its vcc is implied
        operands = operands[:3]
    return _line("v_dual" + inst.op.names[chip.gen][1:], operands, [])


def _line(name: str, operands: list[str], modifiers: list[str]) -> str:
    return " ".join([name, ", ".join(operands), *modifiers]).rstrip()


def instruction_text(inst: Inst, chip: Chip) -> str:
    form = inst.op.format
    if inst.pair is not None:
        return f"{_dual_half(inst, chip)} :: {_dual_half(inst.pair, chip)}"
    if form <= o.SOPP:
        return _line(inst.op.names[chip.gen], _scalar_operands(inst, chip), [])
    if form == o.VINTRP or form == o.LDSDIR:
        return _parameter(inst, chip)
    if inst.op.is_valu:
        return _valu(inst, chip)
    return _export(inst, chip) if form == o.EXP else _memory(inst, chip)
