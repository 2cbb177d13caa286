"""The same operation as another instruction, for the unit that lacks the one that was selected."""

from __future__ import annotations

from typing import Final

from tepui.targets.mali.instruction import (
    CONSTANT,
    KIND_MASK,
    MINUS_ZERO,
    MODIFIER_MASK,
    TRUE,
    VALUE_SHIFT,
    ZERO,
    Instruction,
    Source,
    constant,
)

_WITH_CARRY: Final = {
    "IADD.u32": "IADDC.i32",
    "IADD.s32": "IADDC.i32",
    "ISUB.u32": "ISUBB.i32",
    "ISUB.s32": "ISUBB.i32",
}
_SELECTS: Final = {"ICMP.i32": "CSEL.i32", "ICMP.s32": "CSEL.s32", "ICMP.u32": "CSEL.u32"}
_ONE: Final = constant(1)
_TWO: Final = constant(0x40000000)


def on_fma(given: Instruction) -> Instruction | None:
    """For an instruction that only the ADD unit has."""
    name, modifiers, sources = given.name, given.modifiers, given.sources
    if _has_modifiers(sources):
        return None
    if name in _WITH_CARRY and not modifiers:
        return Instruction(_WITH_CARRY[name], "", given.dest, [sources[0], sources[1], ZERO])
    if name == "MUX.i32" and modifiers in ("", "neg"):
        select, condition = ("CSEL.s32", "lt") if modifiers else ("CSEL.i32", "eq")
        return Instruction(select, condition, given.dest, [sources[2], ZERO, sources[0], sources[1]])
    if name in _SELECTS:
        truth = TRUE if "m1" in modifiers else _ONE
        condition = modifiers.replace("m1", "").replace("i1", "").strip(".")
        return Instruction(_SELECTS[name], condition, given.dest, [sources[0], sources[1], truth, ZERO])
    return None


def on_add(given: Instruction) -> Instruction | None:
    """For an instruction that only the FMA unit has."""
    name, sources = given.name, given.sources
    if name == "FMA.f32":
        return _scaling(given) if sources[2] == MINUS_ZERO else None
    if _has_modifiers(sources):
        return None
    if name == "CSEL.i32" or name == "CSEL.s32":
        return _mux(given) if sources[1] == ZERO else None
    if given.modifiers:
        return None
    if name == "LSHIFT_OR.i32" and sources[1] == ZERO and sources[2] == _ONE:
        return Instruction("IADD.s32", "", given.dest, [sources[0], sources[0]])
    if (name == "LSHIFT_AND.i32" or name == "LSHIFT_OR.i32") and sources[2] == ZERO:
        mask = sources[1] if name == "LSHIFT_AND.i32" else sources[0]
        return Instruction("MUX.i32", "bit", given.dest, [sources[0], sources[1], mask])
    return None


def _has_modifiers(sources: list[Source]) -> bool:
    for source in sources:
        if source & MODIFIER_MASK:
            return True
    return False


def _mux(select: Instruction) -> Instruction | None:
    """A selection on how a value compares with zero."""
    tested, _, chosen, other = select.sources
    condition = select.modifiers
    if condition not in ("eq", "ne", "lt", "ge"):
        return None
    sources = [chosen, other, tested] if condition in ("eq", "lt") else [other, chosen, tested]
    return Instruction("MUX.i32", "neg" if condition in ("lt", "ge") else "", select.dest, sources)


def _scaling(product: Instruction) -> Instruction | None:
    """A multiplication by a power of two."""
    value, factor = product.sources[0], product.sources[1]
    if value & KIND_MASK == CONSTANT:
        value, factor = factor, value
    if factor == _TWO:
        return Instruction("FADD.f32", product.modifiers, product.dest, [value, value])
    bits = factor >> VALUE_SHIFT
    if factor != constant(bits) or bits & 0x7FFFFF or not 0 < bits >> 23 < 255:
        return None
    if product.modifiers or value & MODIFIER_MASK:
        return None
    return Instruction("LDEXP.f32", "", product.dest, [value, constant((bits >> 23) - 127 & 0xFFFFFFFF)])
