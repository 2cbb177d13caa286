"""Variable declarations: each gets storage, and those that come from outside join the interface."""

from __future__ import annotations

from typing import Final

from tepui import limits
from tepui.frontend.spirv import (
    arrayed,
    enums,
    memory,
    meshes,
    names,
    open_arrays,
    ray_data,
    ray_numbers,
    types,
    values,
    varyings,
)
from tepui.frontend.spirv.context import Context, declared_access
from tepui.frontend.spirv.grammar import name_of
from tepui.frontend.spirv.module import NO_NOTES, Notes
from tepui.frontend.spirv.types import Type
from tepui.frontend.spirv.values import Pointer, Root
from tepui.ir import interface
from tepui.ir.interface import Binding, DataType, Member
from tepui.ir.nodes import Instr
from tepui.ir.ops import memory as mem
from tepui.ir.original import OwnVariable

_MAX_PARTS_IN_VARIABLES: Final = 1024  # a larger array lives in memory, however it is indexed


def declare(context: Context) -> None:
    cursor = context.cursor
    result = context.result_type()
    storage, pointee = cursor.word(3), result.element
    if result.kind != types.POINTER or result.storage != storage:
        raise context.mismatch(1)
    if storage == enums.FUNCTION or storage == enums.PRIVATE:
        pointer = _private(context, pointee)
        if context.has_queries and pointee.holds_queries():
            ray_data.number_queries(context, pointer)
        if context.builder.call >= 0:
            names.name_root(context, pointer.root, pointee, context.module.named_notes(cursor.id(2)).name)
    else:
        pointer = _global(context, storage, pointee, context.module.named_notes(cursor.id(2)))
    if cursor.size > 4:
        if pointer.root.kind == values.ARRAYED:
            arrayed.initialise(context, pointer, context.parts(4, pointee))
        elif storage != enums.WORKGROUP:
            memory.store(context, pointer, context.parts(4, pointee))
        else:
            _clear_shared(context, pointer)
    context.define_pointer(result, pointer)


def renew(context: Context, number: int) -> None:
    """Forgets what a local variable holds, and lets it end with the region being built."""
    item = None if number in context.first_queries else context.items[number]
    if item is not None and item.pointer is not None and item.pointer.root.kind == values.VARIABLES:
        item.pointer.root.variables = _in_variables(context, item.pointer.pointee).root.variables


def _global(context: Context, storage: int, pointee: Type, notes: Notes) -> Pointer:
    if context.in_function:
        raise context.cursor.invalid("a function can only declare variables of its own")
    if pointee.open_by and (storage == enums.INPUT or storage == enums.OUTPUT):
        raise context.cannot_keep(pointee.open_by, "sizes an input or output")
    context.interface.open_size = context.interface.open_size or pointee.open_by
    is_input = storage == enums.INPUT
    if (is_input or storage == enums.OUTPUT) and arrayed.is_arrayed(context, is_input, notes):
        return arrayed.declare(context, is_input, pointee, notes)
    if is_input:
        return _pointer(context, varyings.declare_input(context, pointee, notes), pointee)
    if storage == enums.OUTPUT:
        pointer = _in_variables(context, pointee)
        varyings.declare_output(context, pointer.root, pointee, notes)
        names.name_root(context, pointer.root, pointee, notes.name)
        return pointer
    if storage == enums.WORKGROUP:
        pointer = _shared(context, pointee)
        if pointee.size and not pointee.open_by:
            context.shader.shared_variables.append(Member(notes.name, pointer.base, _dimensions(pointee)))
        return context.as_declared(pointer)
    if storage in ray_numbers.DATA_KINDS:
        context.tables.pop(context.cursor.id(2), 0)  # other shaders write it too
        pointer = _private(context, pointee)
        names.name_root(context, pointer.root, pointee, notes.name)
        ray_data.declare(context, ray_numbers.DATA_KINDS[storage], pointer, notes)
        return pointer
    if storage == ray_numbers.SHADER_RECORD:
        return _pointer(context, ray_data.declare_record(context, pointee), pointee)
    if storage == enums.TASK_PAYLOAD:
        return meshes.declare_payload(context, pointee, notes.name)
    if storage == enums.PUSH_CONSTANT:
        return _push_constants(context, pointee)
    if storage in (enums.UNIFORM, enums.STORAGE_BUFFER, enums.UNIFORM_CONSTANT):
        return resource(context, storage, pointee, notes)
    raise context.cursor.unsupported(f"storage class {name_of('StorageClass', storage)}")


def _pointer(context: Context, root: Root, pointee: Type) -> Pointer:
    return Pointer(root, pointee, context.zero, context.zero)


def _require_size(context: Context, type: Type, limit: int, what: str) -> None:
    if type.is_unsized:
        raise context.cursor.invalid("only a buffer can hold an array without a length")
    if type.size > limit:
        raise context.cursor.too_large(f"{what} of more than {limit >> 10} KiB")


def _private(context: Context, pointee: Type) -> Pointer:
    """A function's arrays are shared by its inlined copies, as no two of those run at once."""
    _require_size(context, pointee, limits.PRIVATE_BYTES, "a private variable")
    number = context.cursor.id(2)
    if pointee.open_by:
        return _split(context, pointee, context.private_arrays.setdefault(number, []), [])
    if number not in context.indexed and pointee.count <= _MAX_PARTS_IN_VARIABLES:
        return _in_variables(context, pointee)
    arrays = context.private_arrays.setdefault(number, [])
    table = context.items[context.tables[number]] if number in context.tables else None
    if table is not None and table.type.shape == pointee.shape and _all_floating(table.parts):
        if not arrays:
            arrays.append(_table(context, pointee, table.parts))
        return arrays[0]
    return _split(context, pointee, arrays, [])


def _all_floating(parts: list[Instr]) -> bool:
    return bool(parts) and all(part.is_floating() for part in parts)


def _in_variables(context: Context, pointee: Type) -> Pointer:
    root = Root(values.VARIABLES, context.region)
    root.variables = [context.builder.variable(bits) for bits in context.part_bits(pointee)]
    return _pointer(context, root, pointee)


def _split(context: Context, type: Type, arrays: list[Pointer], taken: list[Pointer]) -> Pointer:
    """Each outermost array goes to memory, reusing `arrays` in order; the rest stays in variables."""
    if type.kind == types.STRUCT:
        context.spend(len(type.members))
        root = Root(values.SPLIT, context.region)
        root.members = [_split(context, member, arrays, taken) for member in type.members]
        return _pointer(context, root, type)
    if type.kind != types.ARRAY or not type.count or type.names_variables():
        if type.open_by:
            raise context.cannot_keep(type.open_by, "sizes a local array of pointers, images or samplers")
        return _in_variables(context, type)
    if len(taken) == len(arrays):
        root = _array_root(context, len(context.shader.local_arrays))
        root.load, root.store = mem.LOAD_LOCAL, mem.STORE_LOCAL
        if type.open_by:
            open_arrays.note_local(context, type, len(context.shader.local_arrays))
        if context.original is not None:
            root.keeps_indices = True
            context.original.locals.append(_as_declared(context, type))
        context.shader.local_arrays.append(types.round_up(type.size, 4))
        arrays.append(_pointer(context, root, type))
    taken.append(arrays[len(taken)])
    return taken[-1]


def _array_root(context: Context, number: int) -> Root:
    if number > mem.ARRAY.mask:
        raise context.cursor.too_large(f"more than {mem.ARRAY.mask + 1:,} arrays are indexed dynamically")
    root = Root(values.MEMORY, context.outermost)
    root.immediate = mem.ARRAY.of(number)
    return root


def _table(context: Context, type: Type, parts: list[Instr]) -> Pointer:
    content = memory.constant_bytes(context, type, parts)
    tables = context.shader.constant_arrays
    if content not in tables:
        tables.append(content)
    root = _array_root(context, tables.index(content))
    root.load = mem.LOAD_CONSTANT
    root.is_table = True
    return _pointer(context, root, type)


def _shared(context: Context, pointee: Type) -> Pointer:
    """Blocks have a layout of their own, and all overlap."""
    stage = context.interface
    if stage.stage not in interface.WORKGROUP_STAGES:
        raise context.cursor.invalid("only a compute shader has shared memory, and task and mesh shaders")
    _require_size(context, pointee, limits.SHARED_BYTES, "shared memory")
    root = context.shared
    root.load, root.store, root.atomic = mem.LOAD_SHARED, mem.STORE_SHARED, mem.ATOMIC_SHARED
    pointer = _pointer(context, root, pointee)
    if pointee.open_by:
        open_arrays.place_shared(context, pointer)
    elif pointee.notes.has(enums.BLOCK):
        root.explicit_layout = True
        stage.shared_bytes = max(stage.shared_bytes, types.extent(types.reflect(pointee, NO_NOTES)))
    elif pointee.size:
        # Vulkan lets a cooperative matrix count on 16 bytes, in an array of any length.
        holds_matrices = context.has_matrices and pointee.size > 16
        alignment = 16 if holds_matrices else min(pointee.size & -pointee.size, 16)
        pointer.base = types.round_up(stage.shared_bytes, alignment)
        stage.shared_bytes = pointer.base + pointee.size
    stage.shared_bytes = types.round_up(stage.shared_bytes, 4)
    if stage.shared_bytes > limits.SHARED_BYTES:
        raise context.cursor.too_large(f"shared memory of more than {limits.SHARED_BYTES >> 10} KiB")
    if context.original is not None and pointee.size and not root.explicit_layout:
        root.keeps_indices = True
        shared = _as_declared(context, pointee)
        shared.variable = context.cursor.id(2)
        shared.start = pointer.base + pointer.offset.imm if pointer.offset.is_const() else -1
        context.original.shared.append(shared)
    return pointer


def _as_declared(context: Context, type: Type) -> OwnVariable:
    declared = OwnVariable(memory.own_layout(context, type))
    while type.kind == types.ARRAY and type.open_by:
        declared.open_lengths.append(type.open_length)
        type = type.element
    return declared


def _dimensions(type: Type) -> DataType:
    """Of a shared variable: its arrays, around an element that is not looked into."""
    if type.kind != types.ARRAY:
        return DataType("struct")
    array = DataType("array", 0, _dimensions(type.element), type.length)
    array.stride = type.element.size
    return array


def _clear_shared(context: Context, pointer: Pointer) -> None:
    if any(part.imm for part in context.parts(4, pointer.pointee)):
        raise context.cursor.invalid("shared memory can only start as zeros")
    context.clears_shared = True


def _push_constants(context: Context, pointee: Type) -> Pointer:
    if pointee.kind != types.STRUCT or pointee.is_unsized:
        raise context.mismatch(1)
    layout = types.reflect(pointee, NO_NOTES)
    size = types.round_up(types.extent(layout), 4)
    if size > limits.PUSH_CONSTANT_BYTES:
        raise context.cursor.too_large(f"push constants of more than {limits.PUSH_CONSTANT_BYTES} bytes")
    if size >= context.interface.push_bytes:
        context.interface.push_layout = layout
        context.interface.push_bytes = size
        if context.original is not None:
            context.original.push_constants = context.cursor.id(2)
    root = Root(values.MEMORY, context.outermost)
    root.load = mem.LOAD_PUSH
    root.explicit_layout = True
    return _pointer(context, root, pointee)


def resource(context: Context, storage: int, pointee: Type, notes: Notes) -> Pointer:
    bindings = context.interface.bindings
    if len(bindings) > mem.BINDING.mask:
        raise context.cursor.too_large(f"the shader has more than {len(bindings):,} resources")
    root = Root(values.HANDLE if storage == enums.UNIFORM_CONSTANT else values.MEMORY, context.outermost)
    root.binding = len(bindings)
    root.immediate = mem.BINDING.of(root.binding)
    pointer = _pointer(context, root, pointee)
    pointer.access = declared_access(notes)
    count, inner = 1, pointee
    while inner.kind == types.ARRAY:
        if inner.open_length and pointer.descriptor_levels:
            raise context.cannot_keep(inner.open_by, "is an inner length of an array of descriptors")
        count *= inner.length
        inner = inner.element
        pointer.descriptor_levels += 1
    if count > limits.DESCRIPTORS:
        raise context.cursor.too_large(f"a binding has more than {limits.DESCRIPTORS:,} descriptors")
    binding = Binding(notes.get(enums.DESCRIPTOR_SET), notes.get(enums.BINDING), "", count, notes.name)
    if root.kind == values.HANDLE:
        binding.kind = _handle_kind(context, inner)
        binding.image = inner.image
        binding.attachment = notes.get(enums.INPUT_ATTACHMENT_INDEX)
    else:
        _buffer(context, root, binding, inner, storage)
    binding.readonly = _applies(enums.NON_WRITABLE, notes, inner)
    binding.writeonly = _applies(enums.NON_READABLE, notes, inner)
    binding.restrict = _applies(enums.RESTRICT, notes, inner)
    binding.aliased = notes.has(enums.ALIASED)
    bindings.append(binding)
    if context.original is not None:
        context.original.bindings.append(context.cursor.id(2))
    return pointer


def _applies(decoration: int, notes: Notes, block: Type) -> bool:
    """To the variable, or to every member of its block."""
    members = len(block.members)
    return notes.has(decoration) or (
        members > 0 and all(block.notes.member(index).has(decoration) for index in range(members))
    )


def _buffer(context: Context, root: Root, binding: Binding, block: Type, storage: int) -> None:
    if block.kind != types.STRUCT:
        raise context.mismatch(1)
    context.spend(block.weight)
    binding.layout = types.reflect(block, NO_NOTES)
    root.explicit_layout = True
    if storage == enums.STORAGE_BUFFER or block.notes.has(enums.BUFFER_BLOCK):
        binding.kind = interface.STORAGE_BUFFER
        root.load, root.store, root.atomic = mem.LOAD_SSBO, mem.STORE_SSBO, mem.ATOMIC_SSBO
    else:
        binding.kind = interface.UNIFORM_BUFFER
        root.load = mem.LOAD_UBO


def _handle_kind(context: Context, type: Type) -> str:
    image = type.image
    if type.kind == types.SCENE:
        return interface.ACCELERATION_STRUCTURE
    if image is None:
        if type.kind != types.SAMPLER:
            raise context.cursor.unsupported("a uniform outside a block that is not an image or sampler")
        return interface.SAMPLER
    if image.dim == "buffer":
        return interface.STORAGE_TEXEL_BUFFER if type.is_storage_image else interface.UNIFORM_TEXEL_BUFFER
    if image.dim == "subpass":
        return interface.INPUT_ATTACHMENT
    if type.kind == types.SAMPLED_IMAGE:
        return interface.COMBINED_IMAGE_SAMPLER
    return interface.STORAGE_IMAGE if type.is_storage_image else interface.SAMPLED_IMAGE
