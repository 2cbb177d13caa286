"""Accesses through declared variables.

A vector is loaded and stored whole wherever the IR's access covers it. Not every driver merges neighbouring
numbers again: Honeykrisp made four loads of each `vec4` that was written as four.
"""

from __future__ import annotations

from typing import final

from tepui.frontend.spirv import enums
from tepui.frontend.spirv import opcodes as spv
from tepui.ir.interface import DataType
from tepui.ir.nodes import Instr
from tepui.ir.ops import memory as mem
from tepui.ir.ops.op import PURE
from tepui.opt.addresses import element_bits, element_count
from tepui.targets.spirv.cells import Cells, Offset
from tepui.targets.spirv.function import Function, component_of
from tepui.targets.spirv.paths import Step
from tepui.targets.spirv.resources import Resource


@final
class Route:
    """The way from a variable to the number that one part of an access reaches."""

    def __init__(self, function: Function, access: Instr, storage: int, variable: int) -> None:
        self.function = function
        self.access = access
        self.storage = storage
        self.variable = variable
        self.resource: Resource | None = None
        self.steps: list[Step] = []
        self.kind = ""  # of that number

    def declared_type(self) -> int:
        module, inherited = self.function.module, self.function.module.inherited
        if inherited is None or self.storage == enums.FUNCTION or self.storage == enums.PRIVATE:
            return module.number(self.kind, element_bits(self.access))
        type = inherited.pointee(self.variable) if self.resource is None else self.resource.type
        for step in self.steps:
            type = inherited.inner_type(type, step.index)
        return type

    def operands(self) -> list[int]:
        volatile = self.storage == enums.WORKGROUP and self.access.get(mem.VOLATILE)
        return [enums.ACCESS_VOLATILE] if volatile else []

    def pointer(self, type: int, levels_up: int = 0) -> int:
        """To the number, or to the vector or matrix that holds it."""
        function, access = self.function, self.access
        path = [self._index(step) for step in self.steps[: len(self.steps) - levels_up]]
        if self.resource is not None:
            return self.resource.reach(self.variable, access, access.args[0], path, type)
        function.touched.add(self.variable)
        if not path:
            return self.variable
        return function.emit_once(
            spv.ACCESS_CHAIN, function.module.pointer(self.storage, type), [self.variable, *path]
        )

    def _index(self, step: Step) -> int:
        if step.computed:
            return step.computed
        if step.added is None:
            return self.function.module.u32(step.index)
        added = self.function.any_integer(step.added)
        return self.function.word(spv.I_ADD, added, step.index) if step.index else added

    def transfer_vector(self) -> bool:
        """All of the access at once, if it is to one vector. This is the route to its first number."""
        function, access = self.function, self.access
        last = self.steps[-1] if self.steps else None
        if last is None or last.within.kind != "vector" or last.added is not None or self.kind == "bool":
            return False
        count, bits = last.within.length, element_bits(access)
        type = function.module.vector(function.module.number(self.kind, bits), count)
        outer = self.steps[-2] if len(self.steps) > 1 else last
        by_rows = outer.within.row_major
        if (
            access.has(PURE)
            and outer.within.kind == "matrix"
            and outer.added is None
            and self.kind == "float"
        ):
            if not (access.comps == 1 or (not by_rows and last.index + access.comps <= count)):
                return False
            self._load_from_matrix(type, outer, last)
            return True
        if by_rows or last.index or element_count(access) != count:
            return False
        if not access.bits:
            data = function.gather(access.args[access.op.data_operand :], self.kind)
            function.add(spv.STORE, [self.pointer(type, 1), data, *self.operands()])
        elif len(function.components(access)) > 1:
            vector = function.emit(spv.LOAD, type, [self.pointer(type, 1), *self.operands()])
            function.define_components(access, vector, count, self.kind)
        else:
            return False
        return True

    def _load_from_matrix(self, column_type: int, column: Step, row: Step) -> None:
        """It never changes, so one load serves the block. The driver drops the columns that are not used."""
        function, module, access = self.function, self.function.module, self.access
        key = [self.variable, access.imm & 1 << mem.NON_UNIFORM.shift]
        key.append(0 if self.resource is None else access.args[0].id)
        for step in self.steps[:-2]:
            key.extend([step.index, step.computed, -1 if step.added is None else step.added.id])
        matrix = function.loaded.get(tuple(key), 0)
        if not matrix:
            type = module.type(spv.TYPE_MATRIX, [column_type, column.within.length])
            matrix = function.loaded[tuple(key)] = function.emit(spv.LOAD, type, [self.pointer(type, 2)])
        vector = function.emit(spv.COMPOSITE_EXTRACT, column_type, [matrix, column.index])
        for value in function.components(access):
            operands = [vector, row.index + component_of(value)]
            number = function.emit(spv.COMPOSITE_EXTRACT, module.scalar(True, value.bits), operands)
            function.define(value, number, True)


def route_in_rows(cells: Cells, offset: Offset, at: int) -> Route:
    """In a private array of vectors."""
    route = Route(cells.function, offset.access, cells.storage, cells.variable)
    route.kind, size = "float" if cells.is_float else "uint", cells.bits // 8
    row = DataType("vector", 0, DataType(route.kind, cells.bits), cells.width)
    component = (offset.start + at) // size % cells.width
    route.steps = [Step(DataType("array", 0, row), 0, size * cells.width), Step(row, component, size)]
    route.steps[0].computed = offset.index(at, size * cells.width)
    return route
