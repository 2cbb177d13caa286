"""Access chains and other arithmetic on pointers."""

from __future__ import annotations

from typing import Final

from tepui.frontend.spirv import enums, memory, open_arrays, types, values
from tepui.frontend.spirv import opcodes as spv
from tepui.frontend.spirv.context import NON_UNIFORM, Context, Handler
from tepui.frontend.spirv.types import Type
from tepui.frontend.spirv.values import Pointer
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, host
from tepui.ir.ops import memory as mem
from tepui.ir.ops.rays import LOAD_RECORD

_KEEP_INDICES: Final = (mem.LOAD_PUSH, LOAD_RECORD, mem.LOAD_CONSTANT)  # in a drop-in


def _access_chain(context: Context) -> None:
    cursor = context.cursor
    result = context.result_type()
    pointer = context.pointer(3).copy()
    first = 4
    if cursor.opcode == spv.PTR_ACCESS_CHAIN or cursor.opcode == spv.IN_BOUNDS_PTR_ACCESS_CHAIN:
        _step_over_neighbours(context, pointer)
        first = 5
    for index in range(first, cursor.size):
        if pointer.pointee.kind == types.STRUCT:
            pointer = _member(context, pointer, context.constant(index))
        elif pointer.pointee.kind == types.COOPERATIVE and pointer.candidates is None:
            pointer.matrix, pointer.pointee = pointer.pointee, pointer.pointee.element
            pointer.selector = context.word_operand(index)
        elif not pointer.pointee.is_sequence():
            raise cursor.invalid("it has too many indices")
        elif pointer.descriptor_levels:
            _descriptor(context, pointer, index)
        elif pointer.root.kind == values.MEMORY:
            _element_in_memory(context, pointer, index)
        else:
            _element(context, pointer, context.word_operand(index))
    if pointer.root.binding >= 0 and context.is_non_uniform(2):
        pointer.access |= NON_UNIFORM
    context.define_pointer(result, pointer)


def _member(context: Context, pointer: Pointer, number: int) -> Pointer:
    structure, root = pointer.pointee, pointer.root
    if number >= len(structure.members):
        raise context.cursor.invalid(f"the structure has no member {number}")
    if root.kind == values.SPLIT:
        return root.members[number].copy()
    if root.kind == values.MEMORY:
        memory.enter_member(context, pointer, number)
    else:
        pointer.base += structure.first_parts[number]
        pointer.pointee = structure.members[number]
    return pointer


def _descriptor(context: Context, pointer: Pointer, operand: int) -> None:
    b = context.builder
    index = context.word_operand(operand)
    if pointer.descriptor is not context.zero:
        index = b.alu(alu.IADD, b.alu(alu.IMUL, pointer.descriptor, b.u32(pointer.pointee.length)), index)
    pointer.descriptor = index
    pointer.descriptor_levels -= 1
    pointer.pointee = pointer.pointee.element
    if context.is_non_uniform(operand):
        pointer.access |= NON_UNIFORM


def _element(context: Context, pointer: Pointer, index: Instr) -> None:
    """Outside memory. A constant index out of range is undefined: it gets the last element."""
    b = context.builder
    length, element = pointer.pointee.length, pointer.pointee.element
    pointer.pointee = element
    if index.is_floating() or length == 1:
        pointer.base += min(index.imm, length - 1) * element.count
        return
    earlier = pointer.choices
    context.spend(length * (1 if earlier is None else len(earlier)))
    if earlier is not None:
        index = b.alu(alu.IADD, b.alu(alu.IMUL, pointer.offset, b.u32(length)), index)
    pointer.offset = index
    pointer.choices = [start + step * element.count for start in earlier or [0] for step in range(length)]


def _element_in_memory(context: Context, pointer: Pointer, operand: int) -> None:
    index = context.numbers(operand, types.INT, 1)[0]
    stride = pointer.neighbour_stride = memory.enter_element(context, pointer)
    # SPIR-V takes every index as signed, but a negative one is out of bounds, and glslang 12 hands on
    # a `uint8_t` or `uint16_t` index as it is. So an unsigned type is believed.
    signed = context.item(operand).type.signed or (index.is_const() and index.bits >= 32)
    b, root = context.builder, pointer.root
    if pointer.pointee.open_by and not root.explicit_layout:
        size = open_arrays.open_size(context, pointer.pointee)
        index, open_stride = context.resize(index, 32, signed), open_arrays.size_value(context, size)
        if root.keeps_indices:
            pointer.offset = b.alu(host.ELEMENT_OFFSET, pointer.offset, index, open_stride)
        else:
            pointer.offset = b.alu(alu.IADD, pointer.offset, b.alu(alu.IMUL, index, open_stride))
        pointer.alignment = min(pointer.alignment, size.unit & -size.unit or pointer.alignment)
    elif index.is_const() and not (signed and index.signed() < 0):
        pointer.base += index.imm * stride
    elif context.original is not None and (
        root.binding >= 0 or root.keeps_indices or root.load in _KEEP_INDICES
    ):
        index = context.resize(index, 32, signed)
        pointer.offset = b.alu(host.ELEMENT_OFFSET, pointer.offset, index, b.u32(stride))
        pointer.alignment = min(pointer.alignment, stride & -stride)
    else:
        _advance(context, pointer, index, stride, signed)


def _advance(context: Context, pointer: Pointer, index: Instr, stride: int, signed: bool) -> None:
    b = context.builder
    bits = pointer.offset.bits
    distance = context.resize(index, bits, signed)
    if stride != 1:
        distance = b.alu(alu.IMUL, distance, b.const(bits, stride))
    pointer.offset = distance if pointer.offset is context.zero else b.alu(alu.IADD, pointer.offset, distance)
    pointer.alignment = min(pointer.alignment, stride & -stride or pointer.alignment)


def _neighbour_stride(context: Context, type: Type, pointer: Pointer) -> int:
    """The bytes between elements, from the pointer's type or else from the array that it points into."""
    if pointer.root.kind != values.MEMORY or pointer.descriptor_levels:
        raise context.cursor.unsupported("arithmetic on a pointer to anything outside memory")
    if not pointer.root.explicit_layout:
        if pointer.pointee.open_by:
            raise context.cannot_keep(pointer.pointee.open_by, "sizes what a pointer steps over")
        stride = pointer.pointee.size
    else:
        stride = type.notes.get(enums.ARRAY_STRIDE) or pointer.neighbour_stride
        stride = stride or _only_stride(context, pointer.pointee)
    if not stride:
        raise context.cursor.unsupported(
            "arithmetic on a pointer whose type has no ArrayStride, and whose array is not known,"
        )
    return stride


def _only_stride(context: Context, element: Type) -> int:
    """A pointer that has been through a select or phi has lost its array. All candidates may agree."""
    strides: set[int] = set()
    context.spend(len(context.types) // 64)
    for type in context.types:
        if type is not None and type.kind == types.ARRAY and type.element is element:
            strides.add(type.notes.get(enums.ARRAY_STRIDE))
    strides.discard(0)  # an array that is not in a buffer
    return strides.pop() if len(strides) == 1 else 0


def _step_over_neighbours(context: Context, pointer: Pointer) -> None:
    """The step may be backwards, so `base` cannot stay apart from the offset."""
    index = context.numbers(4, types.INT, 1)[0]
    if index.is_const() and not index.imm:
        return
    notes = pointer.pointee.notes
    if pointer.root.binding >= 0 and (notes.has(enums.BLOCK) or notes.has(enums.BUFFER_BLOCK)):
        # A block's neighbours are the other buffers of its binding.
        step = context.resize(index, 32, True)
        pointer.descriptor = context.builder.alu(alu.IADD, pointer.descriptor, step)
        pointer.access |= NON_UNIFORM if context.is_non_uniform(4) else 0
        return
    stride = _neighbour_stride(context, context.item(3).type, pointer)
    memory.fold_base(context, pointer)
    _advance(context, pointer, index, stride, True)


def _array_length(context: Context) -> None:
    b = context.builder
    result = context.numeric_result(types.INT)
    pointer = context.pointer(3).copy()
    root = pointer.root
    if root.load is not mem.LOAD_SSBO or pointer.descriptor_levels:
        raise context.mismatch(3)
    if pointer.candidates:
        raise context.cursor.unsupported("the length of an array that may be in one of several buffers")
    pointer = _member(context, pointer, context.cursor.word(4))
    if pointer.pointee.kind != types.ARRAY:
        raise context.mismatch(3)
    stride = memory.enter_element(context, pointer)
    size = b.emit(mem.SSBO_SIZE, 32, 1, [pointer.descriptor], root.immediate | pointer.access & NON_UNIFORM)
    if pointer.base:
        size = b.alu(alu.USUB_SAT, size, b.u32(pointer.base))
    context.define(result, [context.resize(b.alu(alu.UDIV, size, b.u32(stride)), result.bits, False)])


def _compared_type(context: Context) -> Type:
    type = context.item(3).type
    if type.kind != types.POINTER and type.kind != types.ADDRESS:
        raise context.mismatch(3)
    return type


def _difference(context: Context) -> None:
    b = context.builder
    result, type = context.numeric_result(types.INT), _compared_type(context)
    left, right = context.parts(3, type), context.parts(4, type)
    pointer = context.pointer(3)
    if pointer.pointee.notes.has(enums.BLOCK) and pointer.root.binding >= 0:
        distance = b.alu(alu.ISUB, left[2], right[2])  # between the buffers of one binding
    else:
        # Both point into one array, so either may say which.
        stride = _neighbour_stride(context, type, pointer if pointer.neighbour_stride else context.pointer(4))
        offset = 1 if type.kind == types.POINTER else 0
        distance = b.alu(alu.ISUB, left[offset], right[offset])
        distance = b.alu(alu.IDIV, distance, b.const(distance.bits, stride))
    context.define(result, [context.resize(distance, result.bits, True)])


def _without_aliases(context: Context, parts: list[Instr]) -> list[Instr]:
    """A pointer's parts, with one number for all the variables that share a set and binding."""
    b = context.builder
    number = parts[0]
    first_at: dict[int, int] = {}
    context.spend(len(context.roots))
    for root in context.roots:
        if root.binding >= 0:
            binding = context.interface.bindings[root.binding]
            first = first_at.setdefault(binding.set << 32 | binding.binding, root.number)
            if first != root.number:
                number = b.alu(alu.BCSEL, b.alu(alu.IEQ, number, b.u32(root.number)), b.u32(first), number)
    return [number, *parts[1:]]


def _compare(context: Context) -> None:
    b = context.builder
    result, type = context.numeric_result(types.BOOL), _compared_type(context)
    left, right = context.parts(3, type), context.parts(4, type)
    if type.kind == types.POINTER:
        left, right = _without_aliases(context, left), _without_aliases(context, right)
    equal = b.boolean(True)
    for index in range(type.count):
        equal = b.alu(alu.IAND, equal, b.alu(alu.IEQ, left[index], right[index]))
    context.define(result, [equal if context.cursor.opcode == spv.PTR_EQUAL else b.alu(alu.INOT, equal)])


def _convert_address(context: Context) -> None:
    result = context.result_type()
    source = context.item(3).type
    kinds = (
        (source.kind, result.kind)
        if context.cursor.opcode == spv.CONVERT_U_TO_PTR
        else (result.kind, source.kind)
    )
    if kinds != (types.INT, types.ADDRESS):
        raise context.mismatch(3)
    context.define(result, [context.resize(context.parts(3, source)[0], result.bits, False)])


HANDLERS: Final[dict[int, Handler]] = {
    spv.ACCESS_CHAIN: _access_chain,
    spv.IN_BOUNDS_ACCESS_CHAIN: _access_chain,
    spv.PTR_ACCESS_CHAIN: _access_chain,
    spv.IN_BOUNDS_PTR_ACCESS_CHAIN: _access_chain,
    spv.ARRAY_LENGTH: _array_length,
    spv.PTR_EQUAL: _compare,
    spv.PTR_NOT_EQUAL: _compare,
    spv.PTR_DIFF: _difference,
    spv.CONVERT_PTR_TO_U: _convert_address,
    spv.CONVERT_U_TO_PTR: _convert_address,
}
