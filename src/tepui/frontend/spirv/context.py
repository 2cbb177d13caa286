"""The state of one reading, and checked access to the current instruction's operands."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from tepui import limits
from tepui.errors import TepuiError, UnsupportedError
from tepui.frontend.spirv import enums, types, values
from tepui.frontend.spirv.grammar import name_of
from tepui.frontend.spirv.module import Module, Notes
from tepui.frontend.spirv.origins import Origins
from tepui.frontend.spirv.types import Type
from tepui.frontend.spirv.values import Emit, Item, Pointer, RayVariable, Region, Root
from tepui.ir.builder import Builder
from tepui.ir.interface import FRAGMENT
from tepui.ir.nodes import Block, Instr
from tepui.ir.ops import alu
from tepui.ir.ops import memory as mem
from tepui.ir.ops.op import ALU, MODIFIER
from tepui.ir.original import Original

MAX_PARTS: Final = 1 << 16  # in one value

PHYSICAL: Final = -1
# In an access's fields.
NON_UNIFORM: Final = mem.NON_UNIFORM.of(1)
COHERENT: Final = mem.COHERENT.of(1)
VOLATILE: Final = mem.VOLATILE.of(1)

# Decorations that are looked at for every instruction.
EXACT: Final = 1
RELAXED: Final = 2
_MARKED_NON_UNIFORM: Final = 4

# Bits of a fast-math mode.
ALLOWS_REARRANGING: Final = 0x30000  # AllowContract, AllowReassoc
IGNORES_SPECIAL_VALUES: Final = 0x7  # NotNaN, NotInf, NSZ
_FAST: Final = ALLOWS_REARRANGING | IGNORES_SPECIAL_VALUES


@final
class Context:
    def __init__(self, module: Module, builder: Builder, subgroup_size: int) -> None:
        self.module = module
        self.cursor = module.cursor
        self.builder = builder
        self.shader = builder.shader
        self.interface = builder.shader.interface
        self.subgroup_size = subgroup_size  # 0 if it is not known
        self.zero = builder.u32(0)
        self.all_exact = False
        self.in_function = False
        self.clears_shared = False
        self.has_matrices = False  # a cooperative matrix type has been declared
        self.size_ids: list[int] = []  # the constants that give the workgroup's size
        self.outermost = Region(None)
        self.region = self.outermost
        self.time = 0  # counts the edges that have left regions
        # By id.
        self.types: list[Type | None] = [None] * self.cursor.bound
        self.items: list[Item | None] = [None] * self.cursor.bound
        self.flags = _flags(module)
        self._defined_at = [0] * self.cursor.bound
        self.refused: dict[int, TepuiError] = {}  # declarations that are an error only if they are used
        self.file_numbers: dict[int, int] = {}
        self.indexed: set[int] = set()  # private variables that are indexed dynamically
        self.tables: dict[int, int] = {}  # those of them that only ever hold one constant, to its id
        self.private_arrays: dict[int, list[Pointer]] = {}
        self.outputs: list[Root] = []
        self.emits: list[Emit] = []
        # Of a task shader: see `meshes.py`.
        self.mesh_grid: list[int] = []
        self.emits_in_call = False
        self.launch_line = 0
        self.invariant: list[Instr] = []  # what is stored to invariant outputs
        self.ray_variables: list[RayVariable] = []
        # For `heaps.py`, by id: what a size is of; a heap's arrays; a buffer's heap, index and block.
        self.descriptor_sizes: dict[int, Type] = {}
        self.heap_views: dict[int, dict[Type, Pointer]] = {}
        self.heap_buffers: dict[int, tuple[int, Instr, Block]] = {}
        self.has_queries = False  # the type of ray queries has been declared
        self.first_queries: dict[int, int] = {}  # by the id of the variable that holds them
        self.loads: list[Instr] = []  # from buffers and images, which may turn out to be read-only
        self.written: set[int] = set()  # bindings, and PHYSICAL for anything reached by its address
        self.origins = Origins(self.cursor)
        self.roots: list[Root] = []
        self.shared = Root(values.MEMORY, self.outermost)
        self.physical = Root(values.MEMORY, self.outermost)
        self.physical.load, self.physical.store = mem.LOAD_GLOBAL, mem.STORE_GLOBAL
        self.physical.atomic = mem.ATOMIC_GLOBAL
        self.physical.explicit_layout = True
        self.format_numbers: dict[int, int] = {}  # by the position of a debugPrintf
        # For a module that will be written out again: see `specialization.py`.
        self.original: Original | None = None
        self.keeps_spec = False
        self.has_doubles = True  # the target does
        self.open: dict[int, str] = {}  # constants, to the name of one that the application sets
        self.open_declarations: list[int] = []  # their positions
        self.shared_end = self.zero  # where the next shared array of an open length goes
        self._work_left = limits.INSTRUCTIONS * 4

    def spend(self, parts: int) -> None:
        """Accounts for work on a composite, which few words can make very large."""
        self._work_left -= parts
        if parts > MAX_PARTS:
            raise self.cursor.too_large(f"a value has more than {MAX_PARTS:,} components")
        if self._work_left < 0:
            raise self.cursor.too_large("the shader copies too many components of arrays and structures")

    def require_fragment(self) -> None:
        if self.interface.stage != FRAGMENT:
            raise self.cursor.invalid("it is for fragment shaders only")

    def require_derivatives(self) -> None:
        if not self.interface.derivative_group:
            self.require_fragment()

    def keeps_functions(self) -> bool:
        """Whether `mix` and the like stay whole, for a driver to expand: see `ir/ops/host.py`."""
        return self.original is not None and not self.builder.exact

    def cannot_keep(self, name: str, why: str) -> UnsupportedError:
        return UnsupportedError(
            f"specialization constant {name} cannot be kept, as it {why}: "
            "set it with --spec, or use --freeze-spec",
            place=self.cursor.place(),
        )

    # Results

    def claim(self, index: int) -> int:
        """The id that this instruction defines. Inlining reads an instruction again, but no other may."""
        cursor = self.cursor
        number = cursor.id(index)
        if self._defined_at[number] and self._defined_at[number] != cursor.at:
            raise cursor.invalid(f"%{number} is defined twice")
        self._defined_at[number] = cursor.at
        return number

    def defines(self, number: int) -> bool:
        """Whether this instruction has claimed that word as its id."""
        return number < len(self._defined_at) and self._defined_at[number] == self.cursor.at

    def result_type(self) -> Type:
        """Also gives what is built from now on the result's decorations."""
        flags = self.flags[self.claim(2)]
        self.builder.exact = self.all_exact or flags & EXACT != 0
        self.builder.relaxed = flags & RELAXED != 0
        return self.type_at(1)

    def numeric_result(self, kind: int) -> Type:
        result = self.result_type()
        if result.numeric != kind:
            raise self.cursor.invalid(f"the result must be {types.KIND_NAMES[kind]} or a vector of them")
        return result

    def vector_result(self) -> Type:
        """Or a scalar, of any kind."""
        result = self.result_type()
        if not result.numeric:
            raise self.mismatch(1)
        return result

    def define(self, type: Type, parts: list[Instr]) -> None:
        if len(parts) != type.count or (parts and type.bits and parts[0].bits != type.bits):
            raise self.cursor.invalid("the result's type does not match the operands")
        self.items[self.cursor.id(2)] = Item(type, parts, self.region, self.time)

    def define_pointer(self, type: Type, pointer: Pointer) -> None:
        if type.kind not in (types.POINTER, types.ADDRESS) or type.element.shape != pointer.pointee.shape:
            raise self.cursor.invalid("the result's type is not a pointer to what is reached")
        if (type.kind == types.ADDRESS) != (pointer.root is self.physical):
            raise self.cursor.invalid("the result's storage class is not that of the base")
        item = Item(type, values.NO_PARTS, self.region, self.time)
        item.pointer = pointer
        self.items[self.cursor.id(2)] = item

    def undefined(self, type: Type) -> list[Instr]:
        return [self.shader.undef(bits) for bits in self.part_bits(type)]

    def part_bits(self, type: Type) -> list[int]:
        self.spend(type.count)
        return type.part_bits()

    # Operands

    def type_at(self, index: int) -> Type:
        found = self.types[self.cursor.id(index)]
        if found is None:
            raise self._missing(index, "a type")
        return found

    def item(self, index: int) -> Item:
        found = self.items[self.cursor.id(index)]
        if found is None:
            raise self._missing(index, "a value that is defined before this use")
        if not found.region.open:
            number = self.cursor.word(index)
            found = self.items[number] = values.carry_out(self.shader, found)
            if found is None:
                raise self.cursor.invalid(f"the definition of %{number} does not dominate this use")
        return found

    def _missing(self, index: int, wanted: str) -> TepuiError:
        number = self.cursor.word(index)
        return self.refused.get(number) or self.cursor.invalid(f"%{number} is not {wanted}")

    def mismatch(self, index: int) -> TepuiError:
        return self.cursor.invalid(f"%{self.cursor.word(index)} has the wrong type")

    def parts(self, index: int, type: Type) -> list[Instr]:
        """An operand that must be of this type. The list is shared: do not change it."""
        item = self.item(index)
        if item.type.shape != type.shape:
            raise self.mismatch(index)
        return item.parts if item.pointer is None else self._pointer_parts(item.pointer)

    def numbers(self, index: int, kind: int, count: int = 0, bits: int = 0) -> list[Instr]:
        """A scalar or vector operand. A count or size of 0 accepts any."""
        item = self.item(index)
        found = item.type
        if found.numeric != kind or (count and found.count != count) or (bits and found.bits != bits):
            raise self.mismatch(index)
        return item.parts

    def condition(self, index: int) -> Instr:
        return self.numbers(index, types.BOOL, 1)[0]

    def word_operand(self, index: int) -> Instr:
        """An integer scalar of any size, in 32 bits."""
        return self.resize(self.numbers(index, types.INT, 1)[0], 32, False)

    def constant(self, index: int) -> int:
        value = self.numbers(index, types.INT, 1)[0]
        if not value.is_const():
            if self.cursor.word(index) in self.open:
                name = self.open[self.cursor.word(index)]
                raise self.cannot_keep(name, f"is an operand of {name_of('Op', self.cursor.opcode)}")
            raise self.cursor.invalid(f"%{self.cursor.word(index)} is not a constant")
        return value.imm

    def resize(self, value: Instr, bits: int, signed: bool) -> Instr:
        if value.bits == bits:
            return value
        return self.builder.convert(alu.I2I if signed and bits > value.bits else alu.U2U, bits, value)

    def saturated_word(self, value: Instr, signed: bool) -> Instr:
        """The nearest signed 32-bit integer. For an operand where cutting would make a huge value small."""
        b = self.builder
        if value.bits == 64:
            if signed:
                value = b.alu(alu.IMAX, value, b.const(64, -1 << 31))
            value = b.alu(alu.IMIN if signed else alu.UMIN, value, b.const(64, (1 << 31) - 1))
        return self.resize(value, 32, signed)

    def flushed(self, value: Instr) -> Instr:
        """A float result as DenormFlushToZero requires it. A negation or select would keep a denormal."""
        flushes = value.has(ALU) and value.op.result_type == "f" and not value.has(MODIFIER)
        if flushes or not self.interface.denormals_flushed & value.bits:
            return value
        return self.builder.alu(alu.FMUL, value, self.builder.real(value.bits, 1.0))

    def resize_float(self, value: Instr, bits: int) -> Instr:
        return value if value.bits == bits else self.builder.convert(alu.F2F, bits, value)

    def is_non_uniform(self, index: int) -> bool:
        return self.flags[self.cursor.id(index)] & _MARKED_NON_UNIFORM != 0

    # Pointers as values

    def pointer(self, index: int) -> Pointer:
        """The pointer is shared: copy it to change it."""
        item = self.item(index)
        if item.pointer is not None:
            return item.pointer
        if item.type.kind == types.ADDRESS:
            pointer = Pointer(self.physical, item.type.element, item.parts[0], self.zero)
        elif item.type.kind == types.POINTER:
            pointer = self._from_parts(item)
        else:
            raise self.mismatch(index)
        pointer.alignment = pointer.pointee.alignment
        for root in pointer.candidates or [pointer.root]:
            pointer.access |= root.escaped_access
        return pointer

    def as_declared(self, pointer: Pointer) -> Pointer:
        """The pointer, with what the decorations of this instruction's result say about its accesses."""
        if pointer.root.kind == values.VARIABLES:
            return pointer
        declared = pointer.copy()
        declared.access |= declared_access(self.module.notes_of(self.cursor.id(2)))
        if pointer.root.binding >= 0 and self.is_non_uniform(2):
            declared.access |= NON_UNIFORM
        return declared

    def _from_parts(self, item: Item) -> Pointer:
        numbers = self.origins.of(item.parts[0])
        if not numbers or numbers[-1] > len(self.roots):
            raise self.cursor.unsupported(
                "a pointer that is not known to point into a buffer or shared memory"
            )
        pointer = Pointer(self.roots[numbers[0] - 1], item.type.element, item.parts[1], item.parts[2])
        if len(numbers) > 1:
            pointer.candidates = [self.roots[number - 1] for number in numbers]
            pointer.selector = item.parts[0]
        return pointer

    def full_offset(self, pointer: Pointer) -> Instr:
        if not pointer.base:
            return pointer.offset
        return self.builder.alu(
            alu.IADD, pointer.offset, self.builder.const(pointer.offset.bits, pointer.base)
        )

    def _pointer_parts(self, pointer: Pointer) -> list[Instr]:
        root = pointer.root
        root.escaped_access |= pointer.access
        if root is self.physical:
            if pointer.row_major and pointer.pointee.kind == types.VECTOR:  # an address has no stride
                raise self.cursor.unsupported("the address of a row-major matrix's column")
            return [self.full_offset(pointer)]
        in_matrix = pointer.matrix_stride != 0 or pointer.matrix is not None
        if root.kind != values.MEMORY or in_matrix or pointer.descriptor_levels:
            raise self.cursor.unsupported("a variable pointer to a matrix, or to anything outside memory")
        if not pointer.descriptor.is_const():
            root.escaped_access |= NON_UNIFORM
        if root.number < 0:
            self.roots.append(root)
            root.number = len(self.roots)
        number = pointer.selector if pointer.candidates else self.builder.u32(root.number)
        return [number, self.full_offset(pointer), pointer.descriptor]


Handler = Callable[[Context], None]


def declared_access(notes: Notes) -> int:
    if notes.has(enums.VOLATILE):
        return VOLATILE | COHERENT
    return COHERENT if notes.has(enums.COHERENT) else 0


def _flags(module: Module) -> list[int]:
    flags = [0] * module.cursor.bound
    for number, notes in module.notes.items():
        if notes.decorations:
            exact = (
                notes.has(enums.NO_CONTRACTION) or notes.get(enums.FP_FAST_MATH_MODE, _FAST) & _FAST != _FAST
            )
            flags[number] = (
                (EXACT if exact else 0)
                | (RELAXED if notes.has(enums.RELAXED_PRECISION) else 0)
                | (_MARKED_NON_UNIFORM if notes.has(enums.NON_UNIFORM) else 0)
            )
    return flags
