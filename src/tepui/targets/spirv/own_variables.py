"""From an offset in shared memory or in a local array back to the variable that the source declared.

A driver unrolls a loop whose counter indexes a local array, to keep the array in registers, and it guesses
the trips from the array's length. One flat array in place of `a[i][j]` would hide both.
"""

from __future__ import annotations

from tepui.frontend.spirv import enums
from tepui.frontend.spirv import opcodes as spv
from tepui.ir.interface import DataType
from tepui.ir.original import Original, OwnVariable
from tepui.targets.spirv.cells import Offset
from tepui.targets.spirv.module import Module
from tepui.targets.spirv.paths import Step, add_indices, find
from tepui.targets.spirv.routes import Route


def route_in_shared(original: Original, offset: Offset, at: int, bits: int) -> Route | None:
    """See `open_arrays.place_shared` for the offset of an array whose length is open."""
    start = offset.start + at
    found: OwnVariable | None = None
    if offset.open_array >= 0:
        found, start = original.shared[offset.open_array], offset.base + at
    elif offset.start >= 0:
        for each in original.shared:
            if 0 <= each.start <= start and (found is None or each.start > found.start):
                found = each
        start -= 0 if found is None else found.start
    if found is None:
        return None
    route = Route(offset.function, offset.access, enums.WORKGROUP, found.variable)
    return route if _find_steps(route, found, offset, start, bits) else None


def route_in_local(local: OwnVariable, variable: int, offset: Offset, at: int, bits: int) -> Route | None:
    route = Route(offset.function, offset.access, enums.FUNCTION, variable)
    if offset.start < 0 or not _find_steps(route, local, offset, offset.start + at, bits):
        return None
    route.kind = "uint" if route.kind == "bool" else route.kind
    return route


def _find_steps(route: Route, own: OwnVariable, offset: Offset, start: int, bits: int) -> bool:
    """An array whose elements have an open size has an `element_offset` even for a constant index."""
    elements, layout, open_strides = offset.elements, own.layout, max(len(own.open_lengths) - 1, 0)
    if len(elements) < open_strides:
        return False
    for element in elements[:open_strides]:
        if element.args[2].is_const() or layout.element is None:
            return False
        route.steps.append(Step(layout, 0, 0))
        route.steps[-1].added, layout = element.args[1], layout.element
    inner: list[Step] = []
    route.kind = find(layout, start, bits, inner, not own.open_lengths)
    route.steps.extend(inner)
    return route.kind != "" and add_indices(inner, elements[open_strides:])


def local_type(module: Module, layout: DataType, open_lengths: list[int]) -> int:
    """Booleans are words, as in the IR, and a matrix is an array of its columns."""
    if layout.kind == "struct":
        members = [local_type(module, member.data_type, []) for member in layout.members]
        return module.type(spv.TYPE_STRUCT, members)
    if layout.element is None:
        return module.number(layout.kind, layout.bits)
    element = local_type(module, layout.element, open_lengths[1:])
    if open_lengths and open_lengths[0]:
        return module.type(spv.TYPE_ARRAY, [element, open_lengths[0]])
    return module.sequence(layout, element, 0)
