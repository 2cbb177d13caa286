"""Loads, stores and atomics, from byte offsets back to access chains."""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.types import FLOAT
from tepui.errors import UnsupportedError
from tepui.frontend.spirv import enums
from tepui.frontend.spirv import opcodes as spv
from tepui.frontend.spirv.atomics import OPERATIONS
from tepui.frontend.spirv.ray_numbers import SHADER_RECORD
from tepui.frontend.spirv.types import extent
from tepui.ir.interface import DataType
from tepui.ir.nodes import Instr
from tepui.ir.ops import memory as mem
from tepui.ir.ops import op as traits
from tepui.ir.original import OwnVariable
from tepui.opt.addresses import element_count
from tepui.targets.spirv import capabilities as caps
from tepui.targets.spirv import host, meshes
from tepui.targets.spirv.cells import ROW_BYTES, Cells, Offset
from tepui.targets.spirv.function import Function, component_of
from tepui.targets.spirv.module import LISTS_EVERY_VARIABLE
from tepui.targets.spirv.own_variables import local_type, route_in_local, route_in_shared
from tepui.targets.spirv.paths import Step, add_indices, find
from tepui.targets.spirv.resources import Resource, declare_block, need_storage
from tepui.targets.spirv.routes import Route, route_in_rows

_ATOMIC_OPCODES: Final = {name: opcode for opcode, name in OPERATIONS.items()}
_STORAGE_CLASSES: Final = {
    traits.SPACE_LOCAL: enums.FUNCTION,
    traits.SPACE_SHARED: enums.WORKGROUP,
    traits.SPACE_PUSH: enums.PUSH_CONSTANT,
    traits.SPACE_CONSTANT: enums.PRIVATE,
    traits.SPACE_RECORD: SHADER_RECORD,
}
_LARGEST_UNIFORM_BUFFER: Final = 1 << 16
_PAYLOAD: Final = -1  # among the keys of arrays
_MAX_CONSTITUENTS: Final = 65532


def atomic(function: Function, instr: Instr, pointer: int, kind: str, data: list[Instr]) -> None:
    """Ordering is left to the barriers around it."""
    module = function.module
    name = _operation(instr)
    if name.startswith("f"):
        module.need(caps.FLOAT_ATOMIC_ADD if name == "fadd" else caps.FLOAT_ATOMIC_MIN_MAX)
    if instr.bits == 64:
        module.need(caps.INT64_ATOMICS)
    scope = enums.SCOPE_WORKGROUP if instr.op is mem.ATOMIC_SHARED else enums.SCOPE_DEVICE
    opcode, operands = _ATOMIC_OPCODES[name], [pointer, module.u32(scope), *[module.u32(0)] * len(data)]
    if _is_texel_load(instr, data):
        opcode = spv.ATOMIC_LOAD
    else:
        operands.extend([function.gather([value], kind) for value in data])
    function.define_scalar(instr, function.emit(opcode, module.number(kind, instr.bits), operands), kind)


def _is_texel_load(instr: Instr, data: list[Instr]) -> bool:
    """The IR spells it as an `or` of zero, which neither a float image nor a read-only one allows."""
    return instr.has(traits.TEXTURE) and _operation(instr) == "or" and data[0].is_const() and data[0].imm == 0


def _operation(instr: Instr) -> str:
    return mem.ATOMIC.names[instr.get(mem.ATOMIC)] if mem.ATOMIC in instr.op.fields else ""


@final
class Memory:
    def __init__(self, function: Function, resources: list[Resource]) -> None:
        self.function = function
        self.module = function.module
        self.shader = function.shader
        self.resources = resources
        self._accesses: dict[int, list[Instr]] = {}  # by `_array_key`
        self._arrays: dict[int, Cells] = {}
        self._locals: dict[int, int] = {}  # likewise: the variable as it was declared, or 0
        self._global_blocks: dict[int, int] = {}
        for block in function.blocks:
            for instr in block.instrs:
                if instr.op.offset_operand >= 0:
                    self._accesses.setdefault(_array_key(instr), []).append(instr)
        interface, original = self.shader.interface, self.shader.original
        self._layouts = {
            traits.SPACE_PUSH: interface.push_layout,
            traits.SPACE_RECORD: interface.record_layout,
        }
        self._blocks: dict[int, int] = {}  # variables, likewise by space
        self._declare_block(traits.SPACE_PUSH, original.push_constants if original else 0)
        self._declare_block(traits.SPACE_RECORD, original.shader_record if original else 0)
        self._keeps_shared = self._keep_shared_variables()

    def write(self, instr: Instr) -> None:
        if instr.op.space == traits.SPACE_GLOBAL:
            self._global(instr)
            return
        offset, parts = Offset(self.function, instr), self._parts(instr)
        first = self._route(offset, 0, parts[0][1]) if parts and not _operation(instr) else None
        if first is not None and first.transfer_vector():
            return
        for at, value in parts:
            route = first if first is not None and at == 0 else self._route(offset, at, value)
            if route is None:
                self._through_cells(offset, at, value)
            else:
                self._follow(route, value)

    def _parts(self, instr: Instr) -> list[tuple[int, Instr]]:
        """Each value that is read or written, after its distance from the access's start."""
        if instr.bits:
            return [
                (component_of(value) * value.bits // 8, value) for value in self.function.components(instr)
            ]
        data = instr.args[instr.op.data_operand :]
        return [(index * value.bits // 8, value) for index, value in enumerate(data)]

    def _wants_float(self, access: Instr, value: Instr) -> bool:
        if _operation(access):
            return _operation(access).startswith("f")
        if access.bits or value.is_floating():
            return self.function.types.is_float(value)
        return not self.function.has_integer(value)

    def _transfer(self, access: Instr, value: Instr, pointer: int, kind: str, operands: list[int]) -> None:
        function = self.function
        if _operation(access):
            atomic(function, access, pointer, kind, access.args[access.op.data_operand :])
        elif access.bits:
            loaded = function.emit(spv.LOAD, self.module.number(kind, value.bits), [pointer, *operands])
            function.define_scalar(value, loaded, kind)
        else:
            function.add(spv.STORE, [pointer, function.gather([value], kind), *operands])

    # The declared layouts

    def _declare_block(self, space: int, declared: int) -> None:
        """A shader can use only one variable of push constants, or of its record, so this one serves every
        load or none. `declared` is the inherited one.
        """
        layout, inherited, storage = self._layouts[space], self.module.inherited, _STORAGE_CLASSES[space]
        if layout is None:
            return
        is_spelled = True
        for load in self._accesses.get(space, []):
            offset = Offset(self.function, load)
            for at, _ in self._parts(load):
                is_spelled = is_spelled and self._path(layout, offset, at, load.bits, []) != ""
        if is_spelled:
            self._blocks[space] = declared or self.module.variable(
                storage, declare_block(self.module, layout, storage)
            )
        elif inherited is not None:
            inherited.replace(declared)
            self.function.replaced.add(declared)

    def _path(self, layout: DataType, offset: Offset, at: int, bits: int, path: list[Step]) -> str:
        """As `paths.find`, with the offset's own indices."""
        if offset.start < 0:
            return ""
        kind = find(layout, offset.start + at, bits, path, self.shader.original is None)
        return kind if add_indices(path, offset.elements) else ""

    def _keep_shared_variables(self) -> bool:
        """They serve every access or none, since one array in their place is other memory."""
        original, inherited = self.shader.original, self.module.inherited
        if original is None or inherited is None:
            return False
        variables: set[int] = set()
        for access in self._accesses.get(traits.SPACE_SHARED, []):
            offset = Offset(self.function, access)
            for at, value in self._parts(access):
                route = route_in_shared(original, offset, at, value.bits)
                if route is None or not self._suits(route, value):
                    return False
                variables.add(route.variable)
        if self.module.version >= LISTS_EVERY_VARIABLE:
            self.module.new_interface.extend(sorted(variables))
        return True

    def _declared_local(self, access: Instr, local: OwnVariable) -> int:
        """It too serves every access or none."""
        key = _array_key(access)
        if key not in self._locals:
            self._locals[key] = 0
            for each in self._accesses[key]:
                offset = Offset(self.function, each)
                if not all(
                    [route_in_local(local, 0, offset, at, part.bits) for at, part in self._parts(each)]
                ):
                    return 0
            self._locals[key] = self.function.local(local_type(self.module, local.layout, local.open_lengths))
        return self._locals[key]

    def _suits(self, route: Route, value: Instr) -> bool:
        """An atomic cannot be cast."""
        access = route.access
        if not _operation(access):
            return route.kind != ""
        return route.kind in (("float",) if self._wants_float(access, value) else ("int", "uint"))

    def _route(self, offset: Offset, at: int, value: Instr) -> Route | None:
        access, original = offset.access, self.shader.original
        if original is not None and _is_to_payload(access):
            route = Route(self.function, access, enums.TASK_PAYLOAD, original.payload)
            route.kind = meshes.path_in_payload(self.function, offset, at, value.bits, route.steps)
            return route
        if original is not None and access.op.space == traits.SPACE_SHARED:
            return route_in_shared(original, offset, at, value.bits) if self._keeps_shared else None
        if original is not None and access.op.space == traits.SPACE_LOCAL:
            local = original.locals[access.get(mem.ARRAY)]
            variable = self._declared_local(access, local)
            if variable:
                return route_in_local(local, variable, offset, at, value.bits)
        if mem.ARRAY in access.op.fields:
            cells = self._array(access)
            return route_in_rows(cells, offset, at) if cells.width > 1 else None
        if mem.BINDING in access.op.fields:
            resource = self.resources[access.get(mem.BINDING)]
            route = Route(self.function, access, resource.storage, resource.variable)
            route.resource, layout = resource, resource.binding.layout
        elif access.op.space in self._blocks:
            space = access.op.space
            route = Route(self.function, access, _STORAGE_CLASSES[space], self._blocks[space])
            layout = self._layouts[space]
        else:
            return None
        if layout is None:
            return None
        array = None if offset.start >= 0 else _whole_array(layout, offset)
        if array is not None and array.element is not None:
            route.steps = [Step(layout, 0, 0), Step(array, 0, array.stride)]
            route.kind = find(array.element, at % array.stride, value.bits, route.steps, True)
            route.steps[1].computed = offset.index(at, array.stride)
        else:
            route.kind = self._path(layout, offset, at, value.bits, route.steps)
        return route if self._suits(route, value) else None

    def _follow(self, route: Route, value: Instr) -> None:
        inherited, type = self.module.inherited, route.declared_type()
        pointer = route.pointer(type)
        if inherited is not None and inherited.opcode(type) == spv.TYPE_POINTER:
            self._transfer_address(route.access, value, pointer, type)
        elif route.kind == "bool":
            meshes.transfer_boolean(self.function, route.access, value, pointer)
        else:
            self._transfer(route.access, value, pointer, route.kind, route.operands())

    def payload(self) -> list[int]:
        """The variable, if there is one."""
        original = self.shader.original
        if original is not None:
            return [original.payload] if original.payload else []
        return [self._array(access).variable for access in self._accesses.get(_PAYLOAD, [])[:1]]

    def _transfer_address(self, access: Instr, value: Instr, pointer: int, type: int) -> None:
        """The member is declared as a pointer, where the IR has an integer."""
        function = self.function
        if access.bits:
            loaded = function.emit(spv.LOAD, type, [pointer])
            function.define(
                value, function.emit(spv.CONVERT_PTR_TO_U, self.module.scalar(False, 64), [loaded]), False
            )
        else:
            function.add(
                spv.STORE, [pointer, function.emit(spv.CONVERT_U_TO_PTR, type, [function.integer(value)])]
            )

    # Plain arrays

    def _through_cells(self, offset: Offset, at: int, value: Instr) -> None:
        access = offset.access
        cells = self._view(access, value) if mem.BINDING in access.op.fields else self._array(access)
        if _operation(access):
            if cells.bits != value.bits or cells.is_float != self._wants_float(access, value):
                raise UnsupportedError(
                    "atomics of several sizes in shared memory cannot be written as SPIR-V"
                )
            self._transfer(
                access, value, cells.pointer(offset, at), "float" if cells.is_float else "uint", []
            )
        elif access.bits:
            cells.load(offset, at, value)
        else:
            cells.store(offset, at, value)

    def _view(self, access: Instr, value: Instr) -> Cells:
        resource = self.resources[access.get(mem.BINDING)]
        bits = 32 if access.op is mem.LOAD_UBO else value.bits
        cells = Cells(
            self.function,
            resource.view_storage,
            bits,
            bits == value.bits and self._wants_float(access, value),
        )
        cells.resource = resource
        if access.op is mem.LOAD_UBO:
            layout = resource.binding.layout
            rows = -(-(_LARGEST_UNIFORM_BUFFER if layout is None else extent(layout)) // ROW_BYTES)
            cells.variable = resource.view(self.module.vector(cells.type, 4), ROW_BYTES, rows or 1)
        else:
            need_storage(self.module, resource.view_storage, bits)
            cells.variable = resource.view(cells.type, bits // 8, 0)
        return cells

    def _array(self, access: Instr) -> Cells:
        key = _array_key(access)
        if key not in self._arrays:
            self._arrays[key] = self._declare_array(access, self._accesses[key])
        return self._arrays[key]

    def _declare_array(self, access: Instr, accesses: list[Instr]) -> Cells:
        function, module, shader = self.function, self.module, self.function.shader
        space = access.op.space
        storage = enums.TASK_PAYLOAD if _is_to_payload(access) else _STORAGE_CLASSES[space]
        bits, is_float = self._cell_type(accesses)
        cells = Cells(function, storage, bits, is_float)
        size = bits // 8
        original = shader.original
        cells.width = self._row_width(accesses, bits) if mem.ARRAY in access.op.fields else 1
        row, row_bytes = module.vector(cells.type, cells.width), size * cells.width
        if space == traits.SPACE_LOCAL:
            number = access.get(mem.ARRAY)
            if original is not None and number in original.open_locals:
                length = host.local_length(module, original.open_locals[number], row_bytes)
            else:
                length = module.u32(_length(shader.local_arrays[number], row_bytes))
            cells.variable = function.local(module.type(spv.TYPE_ARRAY, [row, length]))
        elif space == traits.SPACE_SHARED:
            if original is not None and original.open_shared:
                length = host.shared_length(module, original, size)
            else:
                whole = (
                    shader.interface.payload_bytes
                    if _is_to_payload(access)
                    else shader.interface.shared_bytes
                )
                length = module.u32(_length(whole, size))
            cells.variable = module.variable(storage, module.type(spv.TYPE_ARRAY, [cells.type, length]))
        elif space == traits.SPACE_RECORD:
            cells.variable = module.variable(storage, module.block(module.array(cells.type, 0, size)))
        elif space == traits.SPACE_PUSH:
            cells.start = (
                _first_offset(shader.interface.push_layout) & -size
            )  # where the stage's range begins
            array = module.array(cells.type, _length(shader.interface.push_bytes - cells.start, size), size)
            cells.variable = module.variable(storage, module.block(array, cells.start))
        else:
            content = shader.constant_arrays[access.get(mem.ARRAY)]
            starts = range(0, _length(len(content), row_bytes) * row_bytes, size)
            numbers = [
                module.constant(is_float, bits, int.from_bytes(content[at : at + size], "little"))
                for at in starts
            ]
            if cells.width > 1:
                rows = [numbers[at : at + cells.width] for at in range(0, len(numbers), cells.width)]
                numbers = [module.value(spv.CONSTANT_COMPOSITE, row, each) for each in rows]
            if len(numbers) > _MAX_CONSTITUENTS:
                raise UnsupportedError("a constant array is too long for one SPIR-V instruction")
            array = module.array(row, len(numbers))
            cells.variable = module.variable(
                storage, array, module.value(spv.CONSTANT_COMPOSITE, array, numbers)
            )
        return cells

    def _row_width(self, accesses: list[Instr], bits: int) -> int:
        """A private array holds vectors if every access stays within one, at a known component."""
        width, original = max([element_count(access) for access in accesses]), self.shader.original
        row_bytes = width * bits // 8
        if width > 4 or bits == 1 or not self._all_of_size(accesses, bits):
            return 1
        if original is not None and accesses[0].op.space == traits.SPACE_LOCAL:
            size = original.open_locals.get(accesses[0].get(mem.ARRAY))
            if size is not None and size.unit % row_bytes:
                return 1
        for access in accesses:
            offset = Offset(self.function, access)
            room = row_bytes - offset.start % row_bytes
            if (
                not offset.steps_by(row_bytes)
                or room % (bits // 8)
                or room < element_count(access) * bits // 8
            ):
                return 1
        return width

    def _cell_type(self, accesses: list[Instr]) -> tuple[int, bool]:
        """As wide as its atomics, or else its narrowest access; floats if it only ever holds those."""
        sizes: set[int] = set()
        evidence = 0
        for access in accesses:
            if _operation(access):
                return access.bits, _operation(access).startswith("f") and self._all_of_size(
                    accesses, access.bits
                )
            for _, value in self._parts(access):
                sizes.add(value.bits)
                evidence |= self.function.types.values[value.id]
        if accesses[0].op.space in self._layouts:
            sizes.add(32)
            return 32, len(sizes) == 1 and evidence == FLOAT
        return min(sizes), len(sizes) == 1 and evidence == FLOAT

    def _all_of_size(self, accesses: list[Instr], bits: int) -> bool:
        return all(value.bits == bits for access in accesses for _, value in self._parts(access))

    # Addresses

    def _global(self, access: Instr) -> None:
        function, module = self.function, self.module
        module.need(caps.BUFFER_ADDRESSES)
        storage = enums.PHYSICAL_STORAGE_BUFFER
        parts = self._parts(access)
        if not parts:
            return
        bits, count = parts[0][1].bits, element_count(access)
        need_storage(module, enums.STORAGE_BUFFER, bits)
        kind = "float" if all([self._wants_float(access, value) for _, value in parts]) else "uint"
        is_vector = len(parts) > 1 and not _operation(access) and count <= 4
        type = module.vector(module.number(kind, bits), count if is_vector else 1)
        for at, value in [(0, access)] if is_vector else parts:
            address = function.integer(access.args[0])
            if access.get(mem.BASE) + at:
                distance = module.constant(False, 64, access.get(mem.BASE) + at)
                address = function.emit(spv.I_ADD, module.scalar(False, 64), [address, distance])
            pointee = self._coherent(type) if access.get(mem.COHERENT) else type
            pointer = function.emit(spv.CONVERT_U_TO_PTR, module.pointer(storage, pointee), [address])
            if pointee != type:
                pointer = function.emit(
                    spv.ACCESS_CHAIN, module.pointer(storage, type), [pointer, module.u32(0)]
                )
            alignment = at | 1 << access.get(mem.ALIGN)
            operands = [
                enums.ACCESS_ALIGNED | access.get(mem.VOLATILE),
                max(alignment & -alignment, bits // 8),
            ]
            if not is_vector:
                self._transfer(access, value, pointer, kind, operands)
            elif access.bits:
                vector = function.emit(spv.LOAD, type, [pointer, *operands])
                function.define_components(access, vector, count, kind)
            else:
                data = function.gather(access.args[access.op.data_operand :], kind)
                function.add(spv.STORE, [pointer, data, *operands])

    def _coherent(self, type: int) -> int:
        """Only a member of a structure can say that what an address reaches is coherent."""
        if type not in self._global_blocks:
            self._global_blocks[type] = self.module.block(type)
            self.module.decorate_member(self._global_blocks[type], 0, enums.COHERENT)
        return self._global_blocks[type]

    def buffer_size(self, instr: Instr) -> None:
        function, module = self.function, self.module
        resource = self.resources[instr.get(mem.BINDING)]
        layout = resource.binding.layout
        if self.shader.original is not None and layout is not None and layout.members:
            last = layout.members[-1]  # the reader asks only in order to get this array's length
            block = resource.reach(resource.variable, instr, instr.args[0], [], resource.type)
            length = function.emit(
                spv.ARRAY_LENGTH, module.scalar(False, 32), [block, len(layout.members) - 1]
            )
            size = function.word(spv.I_MUL, length, last.data_type.stride)
            function.define(
                instr, function.word(spv.I_ADD, size, last.offset) if last.offset else size, False
            )
            return
        bits = 32 if layout is None else min(_narrowest(layout), 32)
        need_storage(module, resource.view_storage, bits)
        element = module.scalar(False, bits)
        variable = resource.view(element, bits // 8, 0)
        block = resource.reach(variable, instr, instr.args[0], [], resource.view_blocks[element])
        length = function.emit(spv.ARRAY_LENGTH, module.scalar(False, 32), [block, 0])
        function.define(instr, function.word(spv.I_MUL, length, bits // 8), False)


def _is_to_payload(access: Instr) -> bool:
    return access.op.space == traits.SPACE_SHARED and access.get(mem.PAYLOAD) != 0


def _array_key(access: Instr) -> int:
    if _is_to_payload(access):
        return _PAYLOAD
    return access.op.space | (access.get(mem.ARRAY) << 16 if mem.ARRAY in access.op.fields else 0)


def _length(total: int, size: int) -> int:
    return max(-(-total // size), 1)


def _first_offset(layout: DataType | None) -> int:
    return min([member.offset for member in layout.members] or [0]) if layout else 0


def _narrowest(layout: DataType) -> int:
    if layout.element is not None:
        return _narrowest(layout.element)
    return min([_narrowest(member.data_type) for member in layout.members] + [layout.bits or 64])


def _whole_array(layout: DataType, offset: Offset) -> DataType | None:
    """The array that is all of the block, if the access is known to begin at one of its elements."""
    if len(layout.members) != 1 or layout.members[0].offset:
        return None
    array = layout.members[0].data_type
    return array if array.kind == "array" and array.stride and offset.alignment % array.stride == 0 else None
