"""Small computations on sources, spelled for whichever architecture is being selected."""

from __future__ import annotations

from typing import Final

from tepui.backend.mir import Group, MachineInstr
from tepui.targets.mali.instruction import (
    CONSTANT,
    KIND_MASK,
    MINUS_ZERO,
    MODIFIER_MASK,
    NOT,
    SWIZZLE_MASK,
    TRUE,
    VALUE_SHIFT,
    ZERO,
    Source,
    constant,
    modified,
    swizzle,
    swizzled,
)
from tepui.targets.mali.operation import (
    ADDRESS,
    LIVE_LANES,
    NO_IMMEDIATES,
    Operation,
    bare,
    in_register,
    operation_of,
)
from tepui.targets.mali.select.emitter import Emitter, results_of
from tepui.targets.mali.select.sources import (
    ALL_ONES,
    BYTE_PAIRS,
    BYTES,
    H1,
    H10,
    fits_read_ports,
    valhall_constant,
)

_LOW_WORD: Final = swizzle("w0")


def is_constant(source: Source) -> bool:
    return source & KIND_MASK == CONSTANT


def add(e: Emitter, a: Source, b: Source) -> Source:
    """Valhall adds any constant to an unmodified source, and Bifrost a plain pair on either unit."""
    if is_constant(a):
        a, b = b, a
    if is_constant(a):
        return constant((a >> VALUE_SHIFT) + (b >> VALUE_SHIFT) & ALL_ONES)
    if b == ZERO:
        return a
    if e.arch.has_immediate_adds and is_constant(b):
        return e.op("IADD_IMM.i32", "", [a], [b >> VALUE_SHIFT])
    return e.op("IADD.u32", "", [a, b])


def subtract(e: Emitter, a: Source, b: Source) -> Source:
    return e.op("ISUB.u32", "", [a, b])


def scale(e: Emitter, a: Source, factor: int) -> Source:
    """An integer times a positive constant."""
    if is_constant(a):
        return constant((a >> VALUE_SHIFT) * factor & ALL_ONES)
    if factor <= 2:
        return a if factor == 1 else add(e, a, a)
    shift_reads_too_much = not e.arch.has_clauses and not in_register(a)  # three words, where two fit
    if factor & factor - 1 or shift_reads_too_much:
        return e.op("IMUL.i32", "", [a, constant(factor)])
    return shift_left(e, a, factor.bit_length() - 1)


def shift_logic(e: Emitter, name: str, modifiers: str, value: Source, count: Source, other: Source) -> Source:
    """A shift and then AND, OR or XOR with `other`, which may be inverted. `modifiers` are Valhall's."""
    if e.arch.has_valhall_forms:
        return e.op(name, modifiers, [value, count, other])
    if name == "LSHIFT_XOR.i32" or name == "RSHIFT_XOR.i32":
        modifiers, other = "not_result" if bool(modifiers) != bool(other & NOT) else "", Source(other & ~NOT)
    return e.op(name, "not" if modifiers else "", [value, other, count])


def shift_left(e: Emitter, value: Source, count: int) -> Source:
    return shift_logic(e, "LSHIFT_OR.i32", "", value, constant(count), ZERO)


def bit_field(e: Emitter, value: Source, offset: int, width: int) -> Source:
    return shift_logic(e, "RSHIFT_AND.i32", "", value, constant(offset), constant((1 << width) - 1))


def bit_and(e: Emitter, a: Source, b: Source) -> Source:
    return shift_logic(e, "LSHIFT_AND.i32", "", a, ZERO, b)


def bit_or(e: Emitter, a: Source, b: Source) -> Source:
    return shift_logic(e, "LSHIFT_OR.i32", "", a, ZERO, b)


def highest_bit(e: Emitter, value: Source) -> Source:
    """Its index, or -1."""
    return subtract(e, constant(31), e.op("CLZ.u32", "", [value]))


def compare_name(e: Emitter, kind: str, condition: str, combine: str = "OR") -> str:
    """`kind` is the type in the name, such as `f32` or `u32`."""
    family = "FCMP" if "f" in kind else "ICMP"
    if e.arch.has_combining_compares:
        return f"{family}_{combine}.{kind}"
    return f"{family}.{_bifrost_kind(kind, condition)}"


def _bifrost_kind(kind: str, condition: str) -> str:
    return "i32" if kind in ("u32", "s32") and condition in ("eq", "ne") else kind


def compare(e: Emitter, kind: str, condition: str, a: Source, b: Source) -> Source:
    """All ones where the condition holds."""
    return e.op(
        compare_name(e, kind, condition),
        condition + ".m1",
        [a, b, ZERO] if e.arch.has_combining_compares else [a, b],
    )


def choose(
    e: Emitter, kind: str, condition: str, a: Source, b: Source, if_true: Source, if_false: Source
) -> Source:
    return e.op(
        "CSEL." + (kind if e.arch.has_valhall_forms else _bifrost_kind(kind, condition)),
        condition,
        [a, b, if_true, if_false],
    )


def choose_by_mask(e: Emitter, mask: Source, if_true: Source, if_false: Source) -> Source:
    if e.arch.has_mux:
        return e.op("MUX.i32", "", [if_false, if_true, mask])
    # Compare with a constant that is being read anyway.
    if if_true == TRUE or if_false == TRUE:
        return choose(e, "u32", "eq", mask, TRUE, if_true, if_false)
    return choose(e, "u32", "ne", mask, ZERO, if_true, if_false)


def multiply(e: Emitter, a: Source, b: Source) -> Source:
    return e.op("FMA.f32", "", [a, b, MINUS_ZERO])


def float_add(e: Emitter, a: Source, b: Source) -> Source:
    """Of 32-bit floats. Any constant comes second."""
    if (
        e.arch.has_immediate_adds
        and is_constant(b)
        and not a & MODIFIER_MASK
        and valhall_constant("FADD.f32", 1, b) < 0
    ):
        return e.op("FADD_IMM.f32", "", [a], [b >> VALUE_SHIFT])
    return e.op("FADD.f32", "", [a, b])


def low_lane(e: Emitter, source: Source) -> Source:
    """A 16-bit source where one lane is read. Valhall spells the high half as a swap."""
    return swizzled(source, H10) if e.arch.has_valhall_forms and source & SWIZZLE_MASK == H1 else source


def widen_half(e: Emitter, source: Source) -> Source:
    return e.op("U16_TO_U32", "", [low_lane(e, source)])


def pack_halves(e: Emitter, low: Source, high: Source) -> Source:
    """A word of two 16-bit sources."""
    if is_constant(low) and is_constant(high):
        return constant(low >> VALUE_SHIFT & 0xFFFF | (high >> VALUE_SHIFT & 0xFFFF) << 16)
    if low == bare(low) and high == low | H1:
        return low
    return e.op("MKVEC.v2i16", "", [low_lane(e, low), low_lane(e, high)])


def pack_bytes(e: Emitter, parts: list[Source]) -> Source:
    """A word of up to four 8-bit sources, zeros above them."""
    if all([is_constant(part) for part in parts]):
        return constant(sum([(part >> VALUE_SHIFT & 0xFF) << 8 * lane for lane, part in enumerate(parts)]))
    padded = parts + [ZERO] * (4 - len(parts))
    if e.arch.has_valhall_forms:
        return e.op("MKVEC.v2i8", "", [padded[0], padded[1], pack_bytes(e, parts[2:])])
    odd = (BYTES[1], BYTES[3])  # Bifrost's MKVEC picks only even bytes
    even = [e.op("U8_TO_U32", "", [part]) if part & SWIZZLE_MASK in odd else part for part in padded]
    if not fits_read_ports(even):
        pair = e.op("MKVEC.v4i8", "", [even[0], ZERO, even[1], ZERO])
        even[:2] = [pair, modified(pair, BYTES[2])]
    return e.op("MKVEC.v4i8", "", even)


def byte_count(e: Emitter, source: Source) -> Source:
    """A shift count that is a byte of a register."""
    lane = BYTES.index(source & SWIZZLE_MASK)
    return modified(bare(source), BYTE_PAIRS[lane]) if e.arch.has_valhall_forms else source


def offset_address(
    e: Emitter, low: Source, high: Source, offset: Source, shift: int, signed: bool
) -> list[Source]:
    """The two words of a 64-bit address plus a shifted 32-bit offset."""
    if not e.arch.has_wide_arithmetic:
        return results_of(
            e.two_results(Operation(ADDRESS, "s32" if signed else "u32", [low, high, offset], [shift]), [])
        )
    name = "SHADDX.s64" if signed else "SHADDX.u64"
    operation = Operation(name, "", [modified(e.in_register(offset), _LOW_WORD)], [shift])
    return _aligned(e.two_results(operation, e.put_pair_first(operation, low, high)))


def multiply_wide(e: Emitter, a: Source, b: Source) -> list[Source]:
    """Valhall: the two words of an unsigned product."""
    sources = [modified(e.in_register(a), _LOW_WORD), modified(e.in_register(b), _LOW_WORD)]
    return _aligned(e.two_results(Operation("IMULD.u64", "", sources, NO_IMMEDIATES), []))


def _aligned(instr: MachineInstr) -> list[Source]:
    """Each source of a 64-bit instruction starts at an even register, even if only one word of it is read."""
    last = len(instr.operands) - 1
    if last:
        instr.add_group(Group(False, 0, last, 2))
    instr.add_group(Group(False, last, 1, 2))
    instr.add_group(Group(True, 0, 2, 2))
    return results_of(instr)


def across_lanes(
    e: Emitter, name: str, modifiers: str, sources: list[Source], immediates: list[int]
) -> Source:
    """An instruction whose result depends on which lanes are active."""
    result = e.op(name, modifiers, sources, immediates)
    instr = e.block.instrs[-1]
    operation = operation_of(instr)
    operation.crosses_lanes = operation.needs_helpers = True
    instr.reads = LIVE_LANES
    return result


def permute(e: Emitter, value: Source, lane: Source, modifiers: str = "", in_quad: bool = False) -> Source:
    """Another lane's value. `modifiers` may name a lane operation and what an inactive lane gives."""
    words = [word for word in modifiers.split(".") if word]
    if in_quad or not e.arch.has_default_subgroup:
        words.append("subgroup4" if in_quad else "subgroup8")
    if not e.arch.has_valhall_forms and modifiers in ("", "xor"):
        words.append("zero")
    return across_lanes(e, "CLPER.i32", ".".join(words), [e.in_register(value), lane], NO_IMMEDIATES)


def ballot(e: Emitter, condition: Source) -> Source:
    if e.arch.has_default_subgroup:
        return across_lanes(e, "WMASK", "", [condition], NO_IMMEDIATES)
    return across_lanes(e, "WMASK", "subgroup8", [condition], [0])
