"""The variables of a shader's bindings, declared as the source declared them.

The IR addresses buffers by bytes. An access that the declared layout cannot spell goes through a *view*:
another variable on the same binding, which holds a plain array.
"""

from __future__ import annotations

from typing import Final, final

from tepui.errors import UnsupportedError
from tepui.frontend.spirv import enums
from tepui.frontend.spirv import opcodes as spv
from tepui.frontend.spirv.ray_numbers import SHADER_RECORD, TYPE_SCENE
from tepui.ir import interface
from tepui.ir.interface import Binding, DataType, ImageType
from tepui.ir.nodes import Instr
from tepui.ir.ops import host, memory
from tepui.targets.spirv import capabilities as caps
from tepui.targets.spirv.function import Function
from tepui.targets.spirv.inherited import Inherited
from tepui.targets.spirv.module import Module

_STORAGE_CLASSES: Final = {
    interface.STORAGE_BUFFER: enums.STORAGE_BUFFER,
    interface.UNIFORM_BUFFER: enums.UNIFORM,
}
_NARROW_ORDER: Final = [enums.STORAGE_BUFFER, enums.UNIFORM, enums.PUSH_CONSTANT]
_BASIC_FORMATS: Final = [*range(6), *range(21, 25), *range(30, 34)]


def need_storage(module: Module, storage: int, bits: int) -> None:
    storage = enums.STORAGE_BUFFER if storage == SHADER_RECORD else storage
    if bits in caps.NARROW_STORAGE:
        module.need(caps.NARROW_STORAGE[bits][_NARROW_ORDER.index(storage)])


def declare_block(module: Module, layout: DataType, storage: int) -> int:
    block = _declare_layout(module, layout, storage)
    module.decorate(block, enums.BLOCK)
    return block


def _declare_layout(module: Module, layout: DataType, storage: int) -> int:
    element = layout.element
    if element is not None:
        return module.sequence(layout, _declare_layout(module, element, storage), layout.stride)
    if layout.kind != "struct":
        need_storage(module, storage, layout.bits)
        return module.number(layout.kind, layout.bits)
    members = [_declare_layout(module, member.data_type, storage) for member in layout.members]
    structure = module.structure(layout, members)
    for index, member in enumerate(layout.members):
        module.decorate_member(structure, index, enums.OFFSET, member.offset)
        matrix = member.data_type
        while matrix.kind == "array" and matrix.element is not None:
            matrix = matrix.element
        if matrix.kind == "matrix":
            module.decorate_member(structure, index, enums.ROW_MAJOR if matrix.row_major else enums.COL_MAJOR)
            module.decorate_member(structure, index, enums.MATRIX_STRIDE, matrix.stride)
    return structure


def image_type(module: Module, binding: Binding, image: ImageType) -> int:
    is_storage = binding.kind in (interface.STORAGE_IMAGE, interface.STORAGE_TEXEL_BUFFER)
    if image.format not in enums.FORMATS:
        raise UnsupportedError(f"SPIR-V has no image format {image.format}")
    image_format = enums.FORMATS.index(image.format)
    for capability, needed in (
        (caps.IMAGE_1D if is_storage else caps.SAMPLED_1D, image.dim == "1d"),
        (caps.IMAGE_BUFFER if is_storage else caps.SAMPLED_BUFFER, image.dim == "buffer"),
        (
            caps.IMAGE_CUBE_ARRAY if is_storage else caps.SAMPLED_CUBE_ARRAY,
            image.dim == "cube" and image.arrayed,
        ),
        (caps.INPUT_ATTACHMENT, image.dim == "subpass"),
        (caps.STORAGE_MULTISAMPLE, is_storage and image.multisampled),
        (caps.MULTISAMPLE_ARRAY, is_storage and image.multisampled and image.arrayed),
        (caps.EXTENDED_FORMATS, image_format not in _BASIC_FORMATS),
    ):
        if needed:
            module.need(capability)
    shape = [enums.DIMS.index(image.dim), int(image.depth), int(image.arrayed), int(image.multisampled)]
    sampled = 2 if is_storage or image.dim == "subpass" else 1
    return module.type(spv.TYPE_IMAGE, [module.number(image.sampled_type, 32), *shape, sampled, image_format])


@final
class Resource:
    def __init__(self, function: Function, binding: Binding, variable: int) -> None:
        """`variable` is the inherited one, or 0."""
        self.function = function
        self.module = module = function.module
        self.binding = binding
        self.storage = self.view_storage = _STORAGE_CLASSES.get(binding.kind, enums.UNIFORM_CONSTANT)
        self.access = 0  # an OR of the immediates of its accesses
        self.views: dict[int, int] = {}  # variables, by the type of their elements
        self.view_blocks: dict[int, int] = {}  # their types, likewise
        self.is_array = False
        self.length = 0  # the constant that counts its descriptors, unless it is unsized
        self.type = self.image_type = 0
        self.variable = variable
        self.inherited = module.inherited
        if self.inherited is not None and self._inherit(self.inherited):
            return
        self.inherited = None
        if not self.is_array and binding.count != 1:
            self.is_array, self.length = True, binding.count and module.u32(binding.count)
        self.image_type = 0 if binding.image is None else image_type(module, binding, binding.image)
        if binding.layout is not None:
            self.type = declare_block(module, binding.layout, self.storage)
        elif self.storage != enums.UNIFORM_CONSTANT:
            self.type = module.block(module.vector(module.scalar(False, 32), 4))
        elif binding.kind == interface.ACCELERATION_STRUCTURE:
            module.need(
                caps.RAY_TRACING
                if function.shader.interface.stage in interface.RAY_STAGES
                else caps.RAY_QUERY
            )
            self.type = module.type(TYPE_SCENE, [])
        elif binding.kind == interface.COMBINED_IMAGE_SAMPLER:
            self.type = module.type(spv.TYPE_SAMPLED_IMAGE, [self.image_type])
        else:
            self.type = self.image_type or module.type(spv.TYPE_SAMPLER, [])
        self.variable = self._declare(self.type, self.storage)
        module.name(self.variable, binding.name)

    def _inherit(self, inherited: Inherited) -> bool:
        """An image of 16-bit texels is declared anew, as the IR reads every texel in 32 bits."""
        self.storage = inherited.declaration(self.variable)[3]
        self.type = inherited.pointee(self.variable)
        lengths: list[int] = []
        while inherited.opcode(self.type) in (spv.TYPE_ARRAY, spv.TYPE_RUNTIME_ARRAY):
            words = inherited.declaration(self.type)
            lengths.append(inherited.use(words[3]) if len(words) > 3 else 0)
            self.type = words[2]
        if lengths:
            self.is_array, self.length = True, self._product(inherited, lengths)
        is_narrow = False
        if self.binding.image is not None:
            is_combined = inherited.opcode(self.type) == spv.TYPE_SAMPLED_IMAGE
            self.image_type = inherited.inner_type(self.type, 0) if is_combined else self.type
            is_narrow = inherited.declaration(inherited.inner_type(self.image_type, 0))[2] != 32
        if is_narrow or len(lengths) > 1:
            inherited.replace(self.variable)
            self.function.replaced.add(self.variable)
        if len(lengths) > 1 and not is_narrow:  # OpenGL has arrays of arrays of descriptors, but not Vulkan
            self.variable = inherited.use(self._declare(inherited.use(self.type), self.storage))
            self.module.name(self.variable, self.binding.name)
        return not is_narrow

    def _product(self, inherited: Inherited, lengths: list[int]) -> int:
        """Only the outermost can be unsized or a specialization constant."""
        module, outer, inner = self.module, lengths[0], 1
        for length in lengths[1:]:
            inner *= inherited.declaration(length)[3]
        if not outer or inner == 1:
            return outer
        if inherited.opcode(outer) == spv.CONSTANT:
            return module.u32(self.binding.count)
        operands = [spv.I_MUL, outer, module.u32(inner)]
        return module.value(spv.SPEC_CONSTANT_OP, module.scalar(False, 32), operands)

    def _declare(self, type: int, storage: int) -> int:
        module, binding = self.module, self.binding
        if self.length:
            type = module.type(spv.TYPE_ARRAY, [type, self.length])
        elif self.is_array:
            module.need(caps.RUNTIME_DESCRIPTOR_ARRAY)
            type = module.array(type, 0)
        variable = module.variable(storage, type)
        module.decorate(variable, enums.DESCRIPTOR_SET, binding.set)
        module.decorate(variable, enums.BINDING, binding.binding)
        if binding.kind == interface.INPUT_ATTACHMENT:
            module.decorate(variable, enums.INPUT_ATTACHMENT_INDEX, binding.attachment)
        return variable

    def view(self, element: int, stride: int, length: int) -> int:
        if element not in self.views:
            self.view_blocks[element] = self.module.block(self.module.array(element, length, stride))
            self.views[element] = self._declare(self.view_blocks[element], self.view_storage)
        return self.views[element]

    def reach(self, variable: int, access: Instr, descriptor: Instr, path: list[int], pointee: int) -> int:
        """A pointer to what `path` leads to, in the element of the binding that `descriptor` picks."""
        self.access |= access.imm
        self.function.touched.add(variable)
        if self.is_array:
            path = [self.function.integer(descriptor), *path]
            if not (descriptor.is_const() or descriptor.op is host.SPEC_CONSTANT):
                self.module.need(caps.INDEXING[self.binding.kind][0])
        if not path:
            return variable
        pointer = self.module.pointer(
            self.storage if variable == self.variable else self.view_storage, pointee
        )
        if access.get(memory.NON_UNIFORM):
            return self.mark(self.function.emit(spv.ACCESS_CHAIN, pointer, [variable, *path]), access)
        return self.function.emit_once(spv.ACCESS_CHAIN, pointer, [variable, *path])

    def mark(self, value: int, access: Instr) -> int:
        """Says that the descriptor in this value may differ between lanes, if it may."""
        if access.get(memory.NON_UNIFORM):
            self.module.need(caps.NON_UNIFORM)
            self.module.need(caps.INDEXING[self.binding.kind][1])
            self.module.decorate(value, enums.NON_UNIFORM)
        return value

    def finish(self, overlaps: bool) -> None:
        """Decorates its variables, now that every access is known."""
        binding = self.binding
        if binding.kind not in (
            interface.STORAGE_BUFFER,
            interface.STORAGE_IMAGE,
            interface.STORAGE_TEXEL_BUFFER,
        ):
            return
        overlaps = overlaps and self.inherited is None  # an inherited module has said all it meant to
        aliased = binding.aliased or overlaps or (bool(self.views) and not binding.readonly)
        for decoration, applies in (
            (enums.NON_WRITABLE, binding.readonly),
            (enums.NON_READABLE, binding.writeonly),
            (enums.COHERENT, memory.COHERENT.get(self.access) != 0),
            (enums.VOLATILE, memory.VOLATILE.get(self.access) != 0),
            (enums.ALIASED, aliased),
            (enums.RESTRICT, binding.restrict and not aliased),
        ):
            if applies:
                self._decorate(decoration)

    def _decorate(self, decoration: int) -> None:
        inherited = self.inherited
        for view in self.views.values():
            self.module.decorate(view, decoration)
        if inherited is None:
            self.module.decorate(self.variable, decoration)
        elif not self._is_declared(inherited, decoration):
            inherited.decorate(self.variable, decoration)
            if decoration == enums.ALIASED:
                inherited.undecorate(self.variable, enums.RESTRICT)

    def _is_declared(self, inherited: Inherited, decoration: int) -> bool:
        """Memory operands and atomics can ask for what the declaration does not."""
        enough = [decoration, enums.VOLATILE] if decoration == enums.COHERENT else [decoration]
        return any([inherited.has(number, each) for number in (self.variable, self.type) for each in enough])
