"""The body of an entry point's function, and the SPIR-V values that stand for the IR's.

A value is defined in one type. The first use that needs the other puts a bitcast right after the
definition, where it serves every later use.
"""

from __future__ import annotations

from typing import final

from tepui.analysis.types import ValueTypes
from tepui.frontend.spirv import enums
from tepui.frontend.spirv import opcodes as spv
from tepui.ir.nodes import Instr, Shader
from tepui.ir.ops.core import CONST, EXTRACT, UNDEF
from tepui.ir.ops.host import ELEMENT_OFFSET
from tepui.opt.preamble import launch_uniform
from tepui.targets.spirv.encoding import encode
from tepui.targets.spirv.module import Module
from tepui.targets.spirv.vectors.code import Notes


@final
class Function:
    def __init__(self, shader: Shader, types: ValueTypes, module: Module) -> None:
        self.shader = shader
        self.blocks = blocks = shader.layout()
        self.types = types
        self.module = module
        self.touched: set[int] = set()  # the global variables that its code names
        self.replaced: set[int] = set()  # the inherited ones that it has its own in place of
        self.variables: list[int] = []
        self.chunks: list[list[int]] = [[]]  # a value's chunk ends just after its definition
        self.notes: dict[int, Notes] = {}  # of arithmetic, by result
        self.label = 0
        self.loaded: dict[tuple[int, ...], int] = {}  # what never changes, and this block has read or made
        self._as_float = [0] * shader.next_id
        self._as_integer = [0] * shader.next_id
        self._as_signed = [0] * shader.next_id  # where the interface declares it so
        self._chunk_of = [0] * shader.next_id
        self._extracts: dict[int, list[Instr]] = {}
        for block in blocks:
            for instr in block.instrs:
                if instr.op is EXTRACT:
                    self._extracts.setdefault(instr.args[0].id, []).append(instr)

    def add(self, opcode: int, operands: list[int]) -> None:
        """An instruction without a result."""
        self.chunks[-1].extend(encode(opcode, operands))

    def emit(self, opcode: int, type: int, operands: list[int]) -> int:
        result = self.module.new_result(type)
        self.add(opcode, [type, result, *operands])
        return result

    def emit_once(self, opcode: int, type: int, operands: list[int]) -> int:
        """For a result that depends on nothing but its operands."""
        key = (-opcode, type, *operands)
        if key not in self.loaded:
            self.loaded[key] = self.emit(opcode, type, operands)
        return self.loaded[key]

    def glsl(self, name: str, type: int, operands: list[int]) -> int:
        self.module.glsl = self.module.imported("GLSL.std.450")
        return self.emit(spv.EXT_INST, type, [self.module.glsl, enums.GLSL_FUNCTIONS.index(name), *operands])

    def word(self, opcode: int, left: int, constant: int) -> int:
        """32-bit integer arithmetic with a constant."""
        return self.emit_once(opcode, self.module.scalar(False, 32), [left, self.module.u32(constant)])

    def decorate(self, result: int, decoration: int, operand: int = -1) -> None:
        self.notes[result] = (*self.notes.get(result, ()), (decoration, operand))

    def uniform_floats(self) -> set[int]:
        """The results that are the same for the whole launch."""
        return {self._as_float[number] for number in launch_uniform(self.shader, self.blocks)}

    def begin_block(self, label: int) -> None:
        self.label = label
        self.loaded = {}
        self.add(spv.LABEL, [label])

    def local(self, pointee: int) -> int:
        variable = self.module.new_id()
        pointer = self.module.pointer(enums.FUNCTION, pointee)
        self.variables.extend(encode(spv.VARIABLE, [pointer, variable, enums.FUNCTION]))
        return variable

    def components(self, instr: Instr) -> list[Instr]:
        """The values that stand for the used components of a result. See `component_of`."""
        return [instr] if instr.comps == 1 else self._extracts.get(instr.id, [])

    def define(self, value: Instr, number: int, is_float: bool) -> None:
        self.define_scalar(value, number, "float" if is_float else "uint")

    def is_carried_by_double(self, value: Instr) -> bool:
        return value.bits == 64 and self.module.doubles_carry_all

    def piece_of_double(self, double: int, bits: int, index: int) -> int:
        type = self.module.scalar(False, bits)
        pieces = self.emit(spv.BITCAST, self.module.vector(type, 64 // bits), [double])
        return self.emit(spv.COMPOSITE_EXTRACT, type, [pieces, index])

    def define_scalar(self, value: Instr, number: int, kind: str) -> None:
        kind = "float" if self.is_carried_by_double(value) else kind
        (self._as_float if kind == "float" else self._as_signed if kind == "int" else self._as_integer)[
            value.id
        ] = number
        self._chunk_of[value.id] = len(self.chunks) - 1
        self.chunks.append([])

    def define_components(self, instr: Instr, vector: int, count: int, kind: str) -> None:
        """From a value of `count` components of this kind."""
        type = self.module.number(kind, instr.bits)
        for value in self.components(instr):
            scalar = (
                vector
                if count == 1
                else self.emit(spv.COMPOSITE_EXTRACT, type, [vector, component_of(value)])
            )
            self.define_scalar(value, scalar, kind)

    def use(self, value: Instr, as_float: bool) -> int:
        module, as_float = self.module, as_float or self.is_carried_by_double(value)
        if value.op is CONST:
            return module.constant(as_float, value.bits, value.imm)
        if value.op is UNDEF:
            return module.value(spv.UNDEF, module.scalar(as_float, value.bits), [])
        if value.op is ELEMENT_OFFSET and not self._as_integer[value.id]:
            self._compute_offset(value)
        wanted = self._as_float if as_float else self._as_integer
        if not wanted[value.id]:
            type = module.scalar(as_float, value.bits)
            wanted[value.id] = module.new_result(type)
            source = self._as_signed[value.id] or (self._as_integer if as_float else self._as_float)[value.id]
            cast = encode(spv.BITCAST, [type, wanted[value.id], source])
            self.chunks[self._chunk_of[value.id]].extend(cast)
        return wanted[value.id]

    def _compute_offset(self, value: Instr) -> None:
        """In its place, but only once it is asked for: an access chain takes the index instead."""
        type = self.module.scalar(False, 32)
        product, total = self.module.new_result(type), self.module.new_result(type)
        start, index, stride = [self.any_integer(arg) for arg in value.args]
        self.chunks[self._chunk_of[value.id]].extend(
            encode(spv.I_MUL, [type, product, index, stride])
            + encode(spv.I_ADD, [type, total, start, product])
        )
        self._as_integer[value.id] = total

    def integer(self, value: Instr) -> int:
        """Or a boolean."""
        return self.use(value, False)

    def any_integer(self, value: Instr) -> int:
        """For an instruction that takes either sign."""
        return (0 if value.is_floating() else self._as_signed[value.id]) or self.use(value, False)

    def has_integer(self, value: Instr) -> bool:
        return value.is_floating() or (self._as_integer[value.id] or self._as_signed[value.id]) != 0

    def gather(self, values: list[Instr], kind: str) -> int:
        """A scalar or vector of "float", "int" or "uint"."""
        module = self.module
        bits = values[0].bits
        parts = [self.use(value, kind == "float") for value in values]
        result = parts[0]
        if len(parts) > 1:
            type = module.vector(module.scalar(kind == "float", bits), len(parts))
            result = self.emit(spv.COMPOSITE_CONSTRUCT, type, parts)
        if kind == "int":
            return self.emit(spv.BITCAST, module.vector(module.number(kind, bits), len(parts)), [result])
        return result


def component_of(value: Instr) -> int:
    return value.imm if value.op is EXTRACT else 0
