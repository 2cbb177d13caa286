"""Sampling, fetching, storage images and queries.

A handle's first part is a constant that holds the immediate fields of its binding. So handles pass through
variables, structures and calls like any value.
"""

from __future__ import annotations

from typing import Final, final

from tepui.frontend.spirv import enums, maths, memory, types, values
from tepui.frontend.spirv import opcodes as spv
from tepui.frontend.spirv.context import COHERENT, NON_UNIFORM, VOLATILE, Context, Handler
from tepui.frontend.spirv.types import FLOAT, INT, Type
from tepui.frontend.spirv.values import Item, Pointer, Root
from tepui.ir import extras, interface
from tepui.ir.interface import Binding, ImageType
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, core, stage
from tepui.ir.ops import memory as mem
from tepui.ir.ops import textures as tex
from tepui.ir.ops.op import Op
from tepui.ir.texture_operands import TextureOperands, axis_count, coordinate_count, uses_sampler

_HANDLE_FIELDS: Final = mem.BINDING.mask | NON_UNIFORM | COHERENT | VOLATILE
_STORAGE_KINDS: Final = (interface.STORAGE_IMAGE, interface.STORAGE_TEXEL_BUFFER)
_SAMPLER_KINDS: Final = (interface.SAMPLER, interface.COMBINED_IMAGE_SAMPLER)

_OFFSET: Final = enums.CONST_OFFSET | enums.TEXEL_OFFSET
_OFFSETS: Final = enums.CONST_OFFSETS | enums.TEXEL_OFFSETS
_VISIBILITY: Final = enums.MAKE_TEXEL_AVAILABLE | enums.MAKE_TEXEL_VISIBLE | enums.NON_PRIVATE_TEXEL
_SIGN_EXTEND: Final = 0x1000
_EXTENSIONS: Final = _SIGN_EXTEND | 0x2000  # and ZeroExtend
_ANYWHERE: Final = _VISIBILITY | enums.VOLATILE_TEXEL | _EXTENSIONS | 0x4000  # and Nontemporal

# From OpImageSampleImplicitLod on, these bits of the opcode's distance say what it does.
_EXPLICIT: Final = 1
_COMPARES: Final = 2
_PROJECTS: Final = 4

_PLAIN_FORMS: Final = {sparse: plain for plain, sparse in spv.SPARSE_FORMS.items()}

_WORK_FOR_A_CHOICE: Final = 16  # about the instructions that one more copy of an access makes


def _is_one_variable(origins: list[int]) -> bool:
    return 0 < len(origins) <= 2 and origins[0] | NON_UNIFORM == origins[-1] | NON_UNIFORM


def _binding_fields(context: Context, handle: Instr) -> int:
    origins = context.origins.of(handle)
    if not _is_one_variable(origins):
        raise context.cursor.unsupported("an image or sampler whose variable is not known here")
    fields = origins[-1] ^ memory.DECLARED
    if fields & ~_HANDLE_FIELDS or mem.BINDING.get(fields) >= len(context.interface.bindings):
        raise context.cursor.invalid("the image or sampler is not one that is declared")
    return fields


def _binding(context: Context, fields: int) -> Binding:
    return context.interface.bindings[mem.BINDING.get(fields)]


def _opcode(context: Context) -> int:
    """A sparse read has the operands of the plain one."""
    return _PLAIN_FORMS.get(context.cursor.opcode, context.cursor.opcode)


@final
class _Access:
    """One image instruction being put together."""

    def __init__(self, context: Context, op: Op, handle: list[Instr], index: int) -> None:
        context.builder.relaxed = False  # a `mediump` texel is still fetched from a precise place
        self.context = context
        self.op = op
        self.fields = _binding_fields(context, handle[0])
        binding = _binding(context, self.fields)
        if binding.image is None:
            raise context.mismatch(index)
        self.image = binding.image
        self.is_storage = binding.kind in _STORAGE_KINDS
        if mem.COHERENT not in op.fields:
            self.fields &= ~(COHERENT | VOLATILE)
        dim = tex.DIM_2D if self.image.dim == "subpass" else tex.DIM.names.index(self.image.dim)
        self.fields |= tex.DIM.of(dim) | tex.ARRAYED.of(int(self.image.arrayed))
        self.fields |= NON_UNIFORM if context.is_non_uniform(index) else 0
        self.operands = TextureOperands(handle[1], context.zero)
        self.gather_offsets: list[Instr] = []
        self.is_sparse = context.cursor.opcode in _PLAIN_FORMS
        if self.is_sparse:
            if self.image.dim in ("buffer", "subpass"):
                raise context.cursor.unsupported("the residency of a texel buffer or an input attachment")
            self.fields |= tex.SPARSE.of(1)
            extras.need(context.interface, extras.RESIDENCY)
        if uses_sampler(op):
            self._add_sampler(handle, index)

    def _add_sampler(self, handle: list[Instr], index: int) -> None:
        sampler = _binding_fields(self.context, handle[2])
        can_sample = self.image.dim not in ("buffer", "subpass") and not self.image.multisampled
        if _binding(self.context, sampler).kind not in _SAMPLER_KINDS or self.is_storage or not can_sample:
            raise self.context.mismatch(index)
        self.fields |= tex.SAMPLER.of(mem.BINDING.get(sampler)) | sampler & NON_UNIFORM
        self.operands.sampler_index = handle[3]

    def widened(self, index: int, kind: int, count: int, signed: bool = False) -> list[Instr]:
        """The first components of an operand, in 32 bits. Integers have their type's sign, or `signed`."""
        context = self.context
        parts = context.numbers(index, kind)
        if len(parts) < count:
            raise context.mismatch(index)
        if kind == FLOAT:
            return [context.resize_float(part, 32) for part in parts[:count]]
        signed = signed or context.item(index).type.signed
        return [context.saturated_word(part, signed) for part in parts[:count]]

    def read_coordinates(self, index: int) -> None:
        kind = FLOAT if uses_sampler(self.op) else INT
        self.operands.coordinates = self.widened(index, kind, coordinate_count(self.op, self.fields))

    def read_compare(self, index: int) -> None:
        """DXC and Slang leave it to the instruction to say that a texture holds depths."""
        self.operands.compare = self.widened(index, FLOAT, 1)[0]
        if not self.image.depth:
            shadow = ImageType(self.image.dim, self.image.arrayed, self.image.sampled_type)
            shadow.depth, shadow.format = True, self.image.format
            _binding(self.context, self.fields).image = shadow

    def read_optional(self, index: int, allowed: int) -> None:
        """The image operands. They follow their mask in the order of its bits."""
        cursor, operands = self.context.cursor, self.operands
        mask = cursor.word(index) if index < cursor.size else 0
        axes = axis_count(self.fields)
        if mask & ~(allowed | _ANYWHERE) or (mask & (_OFFSET | _OFFSETS) and self.image.dim == "cube"):
            raise cursor.invalid("it cannot have these image operands")
        if self.image.multisampled != bool(mask & enums.SAMPLE_NUMBER):
            raise cursor.invalid("a sample is named if and only if the image is multisampled")
        if mem.COHERENT in self.op.fields and mask & (_VISIBILITY | enums.VOLATILE_TEXEL):
            self.fields |= COHERENT | (VOLATILE if mask & enums.VOLATILE_TEXEL else 0)
        while mask:
            bit = mask & -mask
            mask ^= bit
            index += 1 if bit <= enums.MAKE_TEXEL_VISIBLE or bit & _OFFSETS else 0
            if bit == enums.BIAS:
                operands.bias = self.widened(index, FLOAT, 1)[0]
            elif bit == enums.LOD:
                operands.lod = self.widened(index, FLOAT if uses_sampler(self.op) else INT, 1)[0]
            elif bit == enums.GRAD:
                operands.gradients = self.widened(index, FLOAT, axes) + self.widened(index + 1, FLOAT, axes)
                index += 1
            elif bit & _OFFSET:
                offset = self.widened(index, INT, axes, True)
                operands.offset = offset if any(part is not self.context.zero for part in offset) else []
            elif bit & _OFFSETS:
                self._read_gather_offsets(index)
            elif bit == enums.SAMPLE_NUMBER:
                operands.sample = self.widened(index, INT, 1)[0]
            elif bit == enums.MIN_LOD:
                operands.min_lod = self.widened(index, FLOAT, 1)[0]

    def _read_gather_offsets(self, index: int) -> None:
        item = self.context.item(index)
        if item.type.length != 4 or item.type.element.numeric != INT or item.type.count != 8:
            raise self.context.mismatch(index)
        self.gather_offsets = [self.context.resize(part, 32, True) for part in item.parts]

    def emit(self, comps: int) -> Instr:
        operands = self.operands
        bits = 32 if self.op.result_type else 0
        return self.context.builder.emit(
            self.op, bits, comps + int(self.is_sparse), operands.flatten(), operands.describe(self.fields)
        )

    def texel(self, comps: int) -> list[Instr]:
        return self.context.builder.components(self.emit(comps))


def _begin(context: Context, op: Op, index: int) -> _Access:
    item = context.item(index)
    if item.type.kind != (types.SAMPLED_IMAGE if uses_sampler(op) else types.IMAGE):
        raise context.mismatch(index)
    return _Access(context, op, item.parts, index)


def _define_texel(context: Context, result: Type, parts: list[Instr]) -> None:
    if context.cursor.opcode not in _PLAIN_FORMS:
        context.define(result, _as_type(context, result, parts))
    elif len(result.members) == 2 and result.members[0].kind == INT:
        code = _as_type(context, result.members[0], parts[-1:])
        context.define(result, code + _as_type(context, result.members[1], parts[:-1]))
    else:
        raise context.mismatch(1)


def _as_type(context: Context, type: Type, parts: list[Instr]) -> list[Instr]:
    if type.numeric == FLOAT:
        return [context.resize_float(part, type.bits) for part in parts[: type.count]]
    if type.numeric != INT:
        raise context.mismatch(1)
    return [context.resize(part, type.bits, type.signed) for part in parts[: type.count]]


def _texels_resident(context: Context) -> None:
    result = context.numeric_result(types.BOOL)
    context.define(result, [context.builder.alu(alu.IEQ, context.word_operand(3), context.zero)])


def _sample(context: Context) -> None:
    b = context.builder
    result = context.result_type()
    form = _opcode(context) - spv.IMAGE_SAMPLE_IMPLICIT_LOD
    if not form & _EXPLICIT:
        context.require_derivatives()
    access = _begin(context, tex.SAMPLE_EXPLICIT if form & _EXPLICIT else tex.SAMPLE, 3)
    operands = access.operands
    access.read_coordinates(4)
    if form & _COMPARES:
        access.read_compare(5)
    if form & _PROJECTS:
        factor = b.alu(alu.FRCP, access.widened(4, FLOAT, len(operands.coordinates) + 1)[-1])
        operands.coordinates = [b.alu(alu.FMUL, part, factor) for part in operands.coordinates]
        if operands.compare is not None:
            operands.compare = b.alu(alu.FMUL, operands.compare, factor)
    level = enums.LOD | enums.GRAD if form & _EXPLICIT else enums.BIAS
    access.read_optional(6 if form & _COMPARES else 5, level | _OFFSET | enums.MIN_LOD)
    if form & _EXPLICIT and (operands.lod is not None) == bool(operands.gradients):
        raise context.cursor.invalid("it needs either a level or gradients")
    if operands.lod is not None and operands.min_lod is not None:
        raise context.cursor.invalid("MinLod cannot go with a level")
    _define_texel(context, result, access.texel(1 if form & _COMPARES else 4))


def _gather(context: Context) -> None:
    result = context.result_type()
    access = _begin(context, tex.GATHER, 3)
    if access.image.dim not in ("2d", "cube"):
        raise context.mismatch(3)
    access.read_coordinates(4)
    if _opcode(context) == spv.IMAGE_DREF_GATHER:
        access.read_compare(5)
    else:
        access.fields |= tex.CHANNEL.of(context.constant(5) & 3)
    access.read_optional(6, _OFFSET | _OFFSETS)
    if not access.gather_offsets:
        _define_texel(context, result, access.texel(4))
        return
    b = context.builder
    gathers: list[Instr] = []
    for first in range(0, 8, 2):
        access.operands.offset = access.gather_offsets[first : first + 2]
        gathers.append(access.emit(4))
    parts = [b.extract(gather, 3) for gather in gathers]  # the texel at the offset itself
    if access.is_sparse:
        parts.append(maths.combine(b, alu.IOR, [b.extract(gather, 4) for gather in gathers]))
    _define_texel(context, result, parts)


def _fetch(context: Context) -> None:
    result = context.result_type()
    access = _begin(context, tex.FETCH, 3)
    if access.is_storage or access.image.dim in ("cube", "subpass"):
        raise context.mismatch(3)
    access.read_coordinates(4)
    access.read_optional(5, enums.LOD | _OFFSET | enums.SAMPLE_NUMBER)
    if access.image.multisampled or access.image.dim == "buffer":
        access.operands.lod = None
    elif access.operands.lod is None:
        access.operands.lod = context.zero
    _define_texel(context, result, access.texel(4))


def _read(context: Context) -> None:
    b = context.builder
    result = context.result_type()
    access = _begin(context, tex.IMAGE_LOAD, 3)
    access.read_coordinates(4)
    access.read_optional(5, enums.SAMPLE_NUMBER)
    if access.image.dim == "subpass":
        context.require_fragment()
        for axis, distance in enumerate(access.operands.coordinates):
            pixel = b.convert(alu.F2I, 32, b.emit(stage.FRAG_COORD, 32, 1, [], core.COMPONENT.of(axis)))
            access.operands.coordinates[axis] = (
                pixel if distance is context.zero else b.alu(alu.IADD, pixel, distance)
            )
    elif not access.is_storage:
        raise context.mismatch(3)
    context.loads.append(access.emit(4))
    _define_texel(context, result, b.components(context.loads[-1]))


def _write(context: Context) -> None:
    access = _begin(context, tex.IMAGE_STORE, 1)
    if not access.is_storage:
        raise context.mismatch(1)
    access.read_coordinates(2)
    access.read_optional(4, enums.SAMPLE_NUMBER)
    if access.image.sampled_type == "float":
        data = [context.resize_float(part, 32) for part in context.numbers(3, FLOAT)]
    else:
        extension = context.cursor.word(4) & _EXTENSIONS if context.cursor.size > 4 else 0
        signed = extension == _SIGN_EXTEND if extension else access.image.sampled_type == "int"
        data = [context.resize(part, 32, signed) for part in context.numbers(3, INT)]
    access.operands.data = data + [context.zero] * (4 - len(data))
    access.emit(1)
    context.written.add(mem.BINDING.get(access.fields))


def _texel_pointer(context: Context) -> None:
    result = context.result_type()
    image = context.pointer(3)
    if image.pointee.kind != types.IMAGE or result.element.bits != 32 or result.element.count != 1:
        raise context.mismatch(3)
    access = _Access(context, tex.IMAGE_ATOMIC, memory.load(context, image), 2)
    if not access.is_storage:
        raise context.mismatch(3)
    access.read_coordinates(4)
    if access.image.multisampled:
        access.operands.sample = context.word_operand(5)
    root = Root(values.TEXEL, context.region)
    root.texel = access.operands.flatten()
    root.immediate = access.operands.describe(access.fields)
    context.define_pointer(result, Pointer(root, result.element, context.zero, context.zero))


def _query_size(context: Context) -> None:
    result = context.numeric_result(INT)
    access = _begin(context, tex.QUERY_SIZE, 3)
    image = access.image
    if context.cursor.opcode == spv.IMAGE_QUERY_SIZE_LOD:
        access.operands.lod = context.word_operand(4)
    count = (2 if image.dim == "cube" else axis_count(access.fields)) + int(image.arrayed)
    _define_texel(context, result, access.texel(count))


def _query_count(context: Context) -> None:
    result = context.numeric_result(INT)
    op = tex.QUERY_LEVELS if context.cursor.opcode == spv.IMAGE_QUERY_LEVELS else tex.QUERY_SAMPLES
    _define_texel(context, result, _begin(context, op, 3).texel(1))


def _query_lod(context: Context) -> None:
    result = context.numeric_result(FLOAT)
    context.require_derivatives()
    access = _begin(context, tex.QUERY_LOD, 3)
    access.read_coordinates(4)
    _define_texel(context, result, access.texel(2))


def _combine(context: Context) -> None:
    result = context.result_type()
    image, sampler = context.item(3), context.item(4)
    if (
        image.type.kind != types.IMAGE
        or sampler.type.kind != types.SAMPLER
        or result.kind != types.SAMPLED_IMAGE
    ):
        raise context.mismatch(3)
    parts = image.parts + sampler.parts
    if context.is_non_uniform(2) or context.is_non_uniform(3) or context.is_non_uniform(4):
        parts[0] = context.builder.u32(_binding_fields(context, parts[0]) | memory.DECLARED | NON_UNIFORM)
    context.define(result, parts)


def _image_of(context: Context) -> None:
    result = context.result_type()
    both = context.item(3)
    if both.type.kind != types.SAMPLED_IMAGE or result.kind != types.IMAGE:
        raise context.mismatch(3)
    context.define(result, both.parts[:2])


def _use(context: Context) -> None:
    """An access through a handle that may be one of several variables is made once for each."""
    cursor = context.cursor
    handler = _ACCESSES[_opcode(context)]
    index = 1 if cursor.opcode == spv.IMAGE_WRITE else 3
    handle = context.item(index)
    choices = _choices(context, handle.parts) if handle.type.image is not None else []
    if len(choices) < 2:
        handler(context)
        return
    b = context.builder
    result = types.NOTHING if index == 1 else context.result_type()
    variables = [b.variable(bits) for bits in context.part_bits(result)]
    for parts in choices:
        matches = [b.alu(alu.IEQ, handle.parts[at], parts[at]) for at in range(0, len(parts), 2)]
        b.begin_if(maths.combine(b, alu.IAND, matches))
        context.items[cursor.id(index)] = Item(handle.type, parts, context.region, context.time)
        handler(context)
        for at, variable in enumerate(variables):
            b.write(variable, context.item(2).parts[at])
        b.end_if()
    context.items[cursor.id(index)] = handle
    if variables:
        context.define(result, [b.read(variable) for variable in variables])


def _choices(context: Context, handle: list[Instr]) -> list[list[Instr]]:
    """The handle with each variable that its image and sampler may be. Empty if there is just the one."""
    b = context.builder
    images = context.origins.of(handle[0])
    samplers = context.origins.of(handle[-2])
    if _is_one_variable(images) and _is_one_variable(samplers):
        return []
    context.spend(len(images) * len(samplers) * _WORK_FOR_A_CHOICE)
    if len(handle) == 2:
        return [[b.u32(image), handle[1]] for image in images]
    return [
        [b.u32(image), handle[1], b.u32(sampler), handle[3]]
        for image in images
        for sampler in samplers
        if images != samplers or image == sampler
    ]


_ACCESSES: Final[dict[int, Handler]] = {
    **dict.fromkeys(range(spv.IMAGE_SAMPLE_IMPLICIT_LOD, spv.IMAGE_FETCH), _sample),
    spv.IMAGE_GATHER: _gather,
    spv.IMAGE_DREF_GATHER: _gather,
    spv.IMAGE_FETCH: _fetch,
    spv.IMAGE_READ: _read,
    spv.IMAGE_WRITE: _write,
    spv.IMAGE_QUERY_SIZE: _query_size,
    spv.IMAGE_QUERY_SIZE_LOD: _query_size,
    spv.IMAGE_QUERY_LEVELS: _query_count,
    spv.IMAGE_QUERY_SAMPLES: _query_count,
    spv.IMAGE_QUERY_LOD: _query_lod,
}

HANDLERS: Final[dict[int, Handler]] = {
    **dict.fromkeys([*_ACCESSES, *_PLAIN_FORMS], _use),
    spv.IMAGE_SPARSE_TEXELS_RESIDENT: _texels_resident,
    spv.IMAGE_TEXEL_POINTER: _texel_pointer,
    spv.SAMPLED_IMAGE: _combine,
    spv.IMAGE: _image_of,
}
