"""Selects float arithmetic. Negation and magnitude ride on a source, and saturation on a result."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.ir.nodes import Instr
from tepui.ir.ops import alu
from tepui.ir.ops.op import Op
from tepui.targets.adreno.isa.instruction import ABS, SAT
from tepui.targets.adreno.select.context import Selection
from tepui.targets.adreno.select.emitter import Source, absolute, lane_class, negated

_NAMES: Final = {
    alu.FMUL: "mul.f",
    alu.FMIN: "min.f",
    alu.FMAX: "max.f",
    alu.FSIGN: "sign.f",
    alu.FFLOOR: "floor.f",
    alu.FCEIL: "ceil.f",
    alu.FTRUNC: "trunc.f",
    alu.FROUND_EVEN: "rndne.f",
}
_SPECIAL: Final = {
    alu.FRCP: "rcp",
    alu.FRSQ: "rsq",
    alu.FSQRT: "sqrt",
    alu.FEXP2: "exp2",
    alu.FLOG2: "log2",
    alu.FSIN: "sin",
    alu.FCOS: "cos",
}
_SHARED_MAGNITUDE: Final = 2  # uses
_WITH_HALF_FORMS: Final = ("rsq", "exp2", "log2")


def _simple(s: Selection, instr: Instr) -> None:
    s.define_made(instr, s.e.alu(_NAMES[instr.op], [s.source(arg) for arg in instr.args]))


def _special(s: Selection, instr: Instr) -> None:
    name = _SPECIAL[instr.op]
    prefix = "h" if instr.bits == 16 and name in _WITH_HALF_FORMS else ""
    s.define(instr, s.e.alu(prefix + name, [s.source(instr.args[0])]))


def _modifier(s: Selection, instr: Instr) -> None:
    source = s.source(instr.args[0])
    s.define(instr, negated(source) if instr.op is alu.FNEG else absolute(source))


def _saturate(s: Selection, instr: Instr) -> None:
    arg = instr.args[0]
    computed = arg.uses == 1 and (arg.op is alu.FADD or arg.op in _NAMES)
    result = s.remade(arg, lane_class(instr.bits == 16), SAT) if computed else None
    if result is None:
        source = s.source(arg)
        result = s.e.alu("max.f", [source, source], flags=SAT)
    s.define(instr, result)


def _factor(s: Selection, value: Instr) -> Source:
    """`mad` cannot take a magnitude. One that several products share is worth an instruction of its own."""
    source = s.source(value)
    if source.modifiers == ABS and value.uses >= _SHARED_MAGNITUDE:
        return Source(s.e.plain(source))
    return source


def _factors(s: Selection, term: Instr) -> list[Source]:
    """Those of a product, or of its negation, in the order that `mad` wants. None if it cannot take them."""
    negative = term.op is alu.FNEG and not s.moved[term.id]
    product = term.args[0] if negative else term
    if product.op is not alu.FMUL or s.moved[product.id] or product.block.loop is not s.block.loop:
        return []
    if not s.only_summed[product.id]:
        return []
    first, second = _factor(s, product.args[0]), _factor(s, product.args[1])
    if (first.modifiers | second.modifiers) & ABS:
        return []
    if not second.is_register():
        first, second = second, first
    return [negated(first) if negative else first, second]


def _add(s: Selection, instr: Instr) -> None:
    """Of two products the later is folded, so that a long sum is a chain through the addend."""
    earlier, later = instr.args[0], instr.args[1]
    for term, other in ((later, earlier), (earlier, later)):
        addend = s.source(other)
        factors = [] if addend.modifiers & ABS else _factors(s, term)
        if factors:
            s.define_made(instr, s.e.alu(f"mad.f{instr.bits}", [*factors, addend]))
            return
    s.define_made(instr, s.e.alu("add.f", [s.source(earlier), s.source(later)]))


SELECTORS: Final[dict[Op, Callable[[Selection, Instr], None]]] = {
    **{op: _simple for op in _NAMES},
    **{op: _special for op in _SPECIAL},
    alu.FADD: _add,
    alu.FNEG: _modifier,
    alu.FABS: _modifier,
    alu.FSAT: _saturate,
}
