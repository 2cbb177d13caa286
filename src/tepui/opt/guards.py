"""Makes an access to memory only in the lanes where a condition holds."""

from __future__ import annotations

from collections.abc import Callable

from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr


def repeated(b: Builder, access: Instr) -> Instr:
    return b.emit(access.op, access.bits, access.comps, access.args, access.imm)


def only_if(
    b: Builder, condition: Instr, access: Instr, make: Callable[[Builder, Instr], Instr] = repeated
) -> Instr:
    """What `make` builds for the access, inside an `if`. In the other lanes its results are zeros."""
    results = [b.variable(access.bits) for _ in range(access.comps if access.bits else 0)]
    for result in results:
        b.write(result, b.const(access.bits, 0))
    b.begin_if(condition)
    value = make(b, access)
    for component, result in enumerate(results):
        b.write(result, b.extract(value, component))
    b.end_if()
    return b.vector([b.read(result) for result in results]) if results else value
