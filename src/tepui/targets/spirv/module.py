"""A SPIR-V module being put together. Types and constants are made once, when first asked for."""

from __future__ import annotations

from array import array
from typing import Final, final

from tepui.frontend.spirv import enums
from tepui.frontend.spirv import opcodes as spv
from tepui.frontend.spirv.binary import MAGIC
from tepui.ir.interface import DataType
from tepui.targets.spirv import capabilities as caps
from tepui.targets.spirv.encoding import encode, literal_words, string_words
from tepui.targets.spirv.inherited import Inherited

_VERSION_1_3: Final = 0x10300
LISTS_EVERY_VARIABLE: Final = 0x10400  # from this version on, an entry point's interface does


@final
class Module:
    def __init__(self, inherited: Inherited | None) -> None:
        self.inherited = inherited
        self.version = _VERSION_1_3 if inherited is None else inherited.cursor.version
        self.bound = 1 if inherited is None else inherited.cursor.bound
        self.capabilities = {caps.SHADER}
        self.extensions: set[str] = set()
        self.entry_points: list[int] = []
        self.modes: list[int] = []
        self.names: list[int] = []
        self.decorations: list[int] = []
        self.declarations: list[int] = []
        self.functions: dict[int, list[int]] = {}
        self.new_interface: list[int] = []  # variables that the entry point being written must list
        self.doubles_carry_all = False  # see `doubles.py`
        self.type_of: dict[int, int] = {}  # of the values that the code makes or reads
        self.definitions: dict[int, tuple[int, ...]] = {}  # of types and constants: opcode and operands
        self.glsl = 0  # the import of GLSL.std.450, once it is needed
        self._imports: dict[str, int] = {}
        self._strings: dict[str, int] = {}
        self._reusable: dict[tuple[int, ...], int] = {}
        self._declared: dict[tuple[int, ...], int] = {}
        self._scalars: dict[int, int] = {}
        self._constants: dict[int, int] = {}
        if inherited is not None:
            self.capabilities |= inherited.capabilities
            self.extensions |= inherited.extensions
            self._reusable = inherited.reusable()

    def new_id(self) -> int:
        self.bound += 1
        return self.bound - 1

    def new_result(self, type: int) -> int:
        self.type_of[self.bound] = type
        return self.new_id()

    def need(self, capability: int) -> None:
        if capability not in self.capabilities:
            self.capabilities.add(capability)
            if capability in caps.EXTENSIONS:
                self.extensions.add(caps.EXTENSIONS[capability])
            if capability in caps.SINCE_1_3:
                self.version = max(self.version, _VERSION_1_3)

    def imported(self, name: str) -> int:
        if name not in self._imports:
            self._imports[name] = self.new_id()
        return self._imports[name]

    def string(self, text: str) -> int:
        if text not in self._strings:
            self._strings[text] = self.new_id()
        return self._strings[text]

    def _reused(self, key: tuple[int, ...]) -> int:
        number = self._reusable.get(key, 0)
        return self.inherited.use(number) if number and self.inherited is not None else 0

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
            self._declared[key] = self._reused(key) or self.new_type(opcode, operands)
            self.definitions[self._declared[key]] = key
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
        if bits == 64 and self.doubles_carry_all:
            kind = "float"
        if bits != 32:
            self.need((caps.FLOATS if kind == "float" else caps.INTEGERS)[bits])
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

    def block(self, member: int, offset: int = 0) -> int:
        """A block with one member."""
        number = self.new_type(spv.TYPE_STRUCT, [member])
        self.decorate(number, enums.BLOCK)
        self.decorate_member(number, 0, enums.OFFSET, offset)
        return number

    def pointer(self, storage: int, pointee: int) -> int:
        return self.type(spv.TYPE_POINTER, [storage, pointee])

    def value(self, opcode: int, type: int, operands: list[int]) -> int:
        """A constant or undefined value."""
        key = (opcode, type, *operands)
        if key not in self._declared:
            self._declared[key] = self._reused(key) or self.new_value(opcode, type, operands)
            self.definitions[self._declared[key]], self.type_of[self._declared[key]] = key, type
        return self._declared[key]

    def new_value(self, opcode: int, type: int, operands: list[int]) -> int:
        number = self.new_result(type)
        self.declarations.extend(encode(opcode, [type, number, *operands]))
        return number

    def constant(self, is_float: bool, bits: int, value: int) -> int:
        key = value << 8 | bits << 1 | int(is_float)
        if key not in self._constants:
            type = self.scalar(is_float, bits)
            if bits == 1:
                self._constants[key] = self.value(
                    spv.CONSTANT_TRUE if value else spv.CONSTANT_FALSE, type, []
                )
            else:
                self._constants[key] = self.value(spv.CONSTANT, type, literal_words(value, bits, False))
        return self._constants[key]

    def u32(self, value: int) -> int:
        return self.constant(False, 32, value)

    def variable(self, storage: int, pointee: int, initial: int = 0) -> int:
        operands = [self.pointer(storage, pointee), self.new_id(), storage, initial]
        self.declarations.extend(encode(spv.VARIABLE, operands if initial else operands[:3]))
        if storage == enums.STORAGE_BUFFER:
            self.version = max(self.version, _VERSION_1_3)
        if storage == enums.INPUT or storage == enums.OUTPUT or self.version >= LISTS_EVERY_VARIABLE:
            self.new_interface.append(operands[1])
        return operands[1]

    def assemble(self) -> bytes:
        words = [MAGIC, self.version, 0, self.bound, 0]
        for capability in sorted(self.capabilities):
            words.extend(encode(spv.CAPABILITY, [capability]))
        for name in sorted(self.extensions):
            words.extend(encode(spv.EXTENSION, string_words(name)))
        for name, number in self._imports.items():
            words.extend(encode(spv.EXT_INST_IMPORT, [number, *string_words(name)]))
        addressing = enums.PHYSICAL_ADDRESSING if caps.BUFFER_ADDRESSES in self.capabilities else 0
        words.extend(encode(spv.MEMORY_MODEL, [addressing, enums.GLSL_MEMORY_MODEL]))
        words.extend(self.entry_points + self.modes)
        for text, number in self._strings.items():
            words.extend(encode(spv.STRING, [number, *string_words(text)]))
        if self.inherited is None:
            words.extend(self.names + self.decorations)
        else:
            names, decorations, declarations = self.inherited.sections()
            words.extend(self.inherited.source + names + self.names + decorations + self.decorations)
            words.extend(declarations)
        for section in [self.declarations, *self.functions.values()]:
            words.extend(section)
        return array("I", words).tobytes()
