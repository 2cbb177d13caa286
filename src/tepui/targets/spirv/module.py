"""A SPIR-V module being put together. Types and constants are made once, when first asked for."""

from __future__ import annotations

from array import array
from typing import Final, final

from tepui.frontend.spirv import enums
from tepui.frontend.spirv import opcodes as spv
from tepui.frontend.spirv.binary import MAGIC
from tepui.ir.interface import DataType
from tepui.targets.spirv import capabilities as caps

_VERSION: Final = 0x10300


def encode(opcode: int, operands: list[int]) -> list[int]:
    return [len(operands) + 1 << 16 | opcode, *operands]


def string_words(text: str) -> list[int]:
    data = text.encode("utf-8", "replace")[:4096]
    return array("I", data + bytes(4 - len(data) % 4)).tolist()


@final
class Module:
    def __init__(self) -> None:
        self.bound = 1
        self.capabilities = {caps.SHADER}
        self.extensions: set[str] = set()  # besides those that the capabilities come from
        self.glsl = self.new_id()
        self.entry_point: list[int] = []  # with its modes
        self.strings: list[int] = []
        self.names: list[int] = []
        self.decorations: list[int] = []
        self.declarations: list[int] = []
        self._declared: dict[tuple[int, ...], int] = {}
        self._scalars: dict[int, int] = {}
        self._constants: dict[int, int] = {}

    def new_id(self) -> int:
        self.bound += 1
        return self.bound - 1

    def need(self, capability: int) -> None:
        self.capabilities.add(capability)

    def name(self, target: int, name: str) -> None:
        if name:
            self.names.extend(encode(spv.NAME, [target, *string_words(name)]))

    def decorate(self, target: int, decoration: int, operand: int = -1) -> None:
        self.decorations.extend(
            encode(spv.DECORATE, [target, decoration, operand][: 2 if operand < 0 else 3])
        )

    def decorate_member(self, target: int, member: int, decoration: int, operand: int = -1) -> None:
        operands = [target, member, decoration, operand]
        self.decorations.extend(encode(spv.MEMBER_DECORATE, operands[: 3 if operand < 0 else 4]))

    def new_type(self, opcode: int, operands: list[int]) -> int:
        """An aggregate type apart from any like it, so that it can have its own layout."""
        number = self.new_id()
        self.declarations.extend(encode(opcode, [number, *operands]))
        return number

    def type(self, opcode: int, operands: list[int]) -> int:
        key = (opcode, *operands)
        if key not in self._declared:
            self._declared[key] = self.new_type(opcode, operands)
        return self._declared[key]

    def scalar(self, is_float: bool, bits: int) -> int:
        """Integers are unsigned: it is the instructions that have a sign."""
        key = -bits if is_float else bits
        if key not in self._scalars:
            self._scalars[key] = self.number("float" if is_float else "uint", bits)
        return self._scalars[key]

    def number(self, kind: str, bits: int) -> int:
        if bits == 1:
            return self.type(spv.TYPE_BOOL, [])
        if bits != 32:
            self.need(caps.FLOAT16 if kind == "float" else caps.INTEGERS[bits])
        if kind == "float":
            return self.type(spv.TYPE_FLOAT, [bits])
        return self.type(spv.TYPE_INT, [bits, int(kind == "int")])

    def vector(self, element: int, count: int) -> int:
        return element if count == 1 else self.type(spv.TYPE_VECTOR, [element, count])

    def array(self, element: int, length: int, stride: int = 0) -> int:
        opcode = spv.TYPE_ARRAY if length else spv.TYPE_RUNTIME_ARRAY
        operands = [element, self.u32(length)] if length else [element]
        if not stride:
            return self.type(opcode, operands)
        number = self.new_type(opcode, operands)
        self.decorate(number, enums.ARRAY_STRIDE, stride)
        return number

    def sequence(self, layout: DataType, element: int, stride: int) -> int:
        """A vector, matrix or array."""
        if layout.kind == "array":
            return self.array(element, layout.length, stride)
        return self.type(
            spv.TYPE_VECTOR if layout.kind == "vector" else spv.TYPE_MATRIX, [element, layout.length]
        )

    def structure(self, layout: DataType, members: list[int]) -> int:
        number = self.new_type(spv.TYPE_STRUCT, members)
        self.name(number, layout.name)
        for index, member in enumerate(layout.members):
            if member.name:
                self.names.extend(encode(spv.MEMBER_NAME, [number, index, *string_words(member.name)]))
        return number

    def block(self, member: int) -> int:
        """A block with one member."""
        number = self.new_type(spv.TYPE_STRUCT, [member])
        self.decorate(number, enums.BLOCK)
        self.decorate_member(number, 0, enums.OFFSET, 0)
        return number

    def pointer(self, storage: int, pointee: int) -> int:
        return self.type(spv.TYPE_POINTER, [storage, pointee])

    def value(self, opcode: int, type: int, operands: list[int]) -> int:
        """A constant or undefined value."""
        key = (opcode, type, *operands)
        if key not in self._declared:
            number = self._declared[key] = self.new_id()
            self.declarations.extend(encode(opcode, [type, number, *operands]))
        return self._declared[key]

    def constant(self, is_float: bool, bits: int, value: int) -> int:
        key = value << 8 | bits << 1 | int(is_float)
        if key not in self._constants:
            type = self.scalar(is_float, bits)
            if bits == 1:
                self._constants[key] = self.value(
                    spv.CONSTANT_TRUE if value else spv.CONSTANT_FALSE, type, []
                )
            else:
                words = [value & 0xFFFFFFFF, value >> 32] if bits == 64 else [value]
                self._constants[key] = self.value(spv.CONSTANT, type, words)
        return self._constants[key]

    def u32(self, value: int) -> int:
        return self.constant(False, 32, value)

    def variable(self, storage: int, pointee: int, initial: int = 0) -> int:
        operands = [self.pointer(storage, pointee), self.new_id(), storage, initial]
        self.declarations.extend(encode(spv.VARIABLE, operands if initial else operands[:3]))
        return operands[1]

    def assemble(self, function: list[int]) -> bytes:
        words = [MAGIC, _VERSION, 0, self.bound, 0]
        for capability in sorted(self.capabilities):
            words.extend(encode(spv.CAPABILITY, [capability]))
        implied = {caps.EXTENSIONS[number] for number in self.capabilities if number in caps.EXTENSIONS}
        for name in sorted(self.extensions | implied):
            words.extend(encode(spv.EXTENSION, string_words(name)))
        words.extend(encode(spv.EXT_INST_IMPORT, [self.glsl, *string_words("GLSL.std.450")]))
        addressing = enums.PHYSICAL_ADDRESSING if caps.BUFFER_ADDRESSES in self.capabilities else 0
        words.extend(encode(spv.MEMORY_MODEL, [addressing, enums.GLSL_MEMORY_MODEL]))
        for section in (
            self.entry_point,
            self.strings,
            self.names,
            self.decorations,
            self.declarations,
            function,
        ):
            words.extend(section)
        return array("I", words).tobytes()
