"""Addresses of memory accesses, shared between the accesses that differ only by a constant."""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.ranges import Ranges
from tepui.backend.mir import Group, MachineInstr
from tepui.backend.select.addresses import split_offset
from tepui.ir.interface import COMPUTE, Binding
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, memory
from tepui.ir.ops.core import CONST
from tepui.ir.ops.op import SPACE_CONSTANT, SPACE_GLOBAL, SPACE_LOCAL, SPACE_PUSH, SPACE_SHARED, WRITES_MEMORY
from tepui.targets.mali import abi
from tepui.targets.mali.instruction import (
    THREAD_MEMORY,
    VALUE_SHIFT,
    ZERO,
    Source,
    constant,
    high_word,
    special,
)
from tepui.targets.mali.operation import DESCRIPTOR, NO_IMMEDIATES, Operation
from tepui.targets.mali.select import idioms
from tepui.targets.mali.select.emitter import results_of
from tepui.targets.mali.select.sources import ALL_ONES, SIGN
from tepui.targets.mali.select.values import Values
from tepui.targets.mali.valhall.statistics import RATES

LARGEST_OFFSET: Final = 0x7FFF  # in a Valhall load or store
LARGEST_ATOMIC_OFFSET: Final = 0x7F

_NARROW_TABLES: Final = 12
_LARGEST_SHIFT: Final = 7
# Getting a pointer holds `load_store`, and each offset that it saves would hold `cvt`. In a compute shader
# the warp asks for it as one, and it is the wait for it that counts.
_LOADS_WORTH_A_POINTER: Final[int] = RATES["cvt"] // RATES["load_store"]
_LOADS_WORTH_A_WAIT: Final = 12
_WORKGROUP_MEMORY: Final = special("workgroup_local_pointer")


@final
class Address:
    """Two words, and on Valhall an offset for the instruction's own field."""

    def __init__(self, low: Source, high: Source, offset: int = 0) -> None:
        self.low = low
        self.high = high
        self.offset = offset


@final
class Addresses:
    def __init__(self, values: Values, bindings: list[Binding], ranges: Ranges) -> None:
        # Valhall checks an offset against its buffer's size only where the message is given both.
        self.checked = values.e.layout.launch.state.robust_buffer_access
        self.v = values
        self.e = values.e
        self.bindings = bindings
        self.ranges = ranges
        self._accesses: dict[int, int] = {}  # how many share a place and a variable offset
        self._written_places: dict[int, int] = {}  # for each buffer, at how many such places

    def note(self, instr: Instr) -> None:
        """Called for every access before any is selected."""
        key = _place_key(instr)
        count = self._accesses[key] = self._accesses.get(key, 0) + 1
        if instr.op.traits & WRITES_MEMORY and memory.BINDING in instr.op.fields:
            binding = instr.get(memory.BINDING)
            again = 1 if instr.block.loop is None and count == 1 else 2
            self._written_places[binding] = self._written_places.get(binding, 0) + again

    # Descriptors

    def binding(self, instr: Instr) -> Binding:
        return self.bindings[instr.get(memory.BINDING)]

    def handle(self, binding: Binding, index: Instr, sampler: bool = False) -> Source:
        """Valhall's name for a descriptor."""
        first = (binding.set + 1) << abi.TABLE_SHIFT | self.e.layout.descriptor(binding, sampler)
        return self.sum(idioms.scale(self.e, self.v.word(index), self.e.layout.stride(binding)), first)

    def sum(self, source: Source, amount: int) -> Source:
        """A source plus a constant, computed once."""
        if idioms.is_constant(source) or not amount:
            return idioms.add(self.e, source, constant(amount))
        key = f"sum {source} {amount}"
        return (self.e.recall(key) or self.e.remember(key, [idioms.add(self.e, source, constant(amount))]))[0]

    def read_descriptor(
        self, binding: Binding, index: Instr, byte: int, bits: int, sampler: bool = False
    ) -> list[Source]:
        """The words that hold `bits` of a descriptor, from a byte on."""
        e, count = self.e, (bits + 31) // 32
        first = abi.DESCRIPTOR_BYTES * e.layout.descriptor(binding, sampler) + byte
        offset = self.sum(
            idioms.scale(e, self.v.word(index), abi.DESCRIPTOR_BYTES * self.e.layout.stride(binding)), first
        )
        if e.arch.has_resource_tables:
            table = constant(abi.DESCRIPTOR_TABLE << abi.TABLE_SHIFT | binding.set + 1)
            load = Operation(f"LD_BUFFER.i{bits}", "unsigned", [offset, table], NO_IMMEDIATES)
        else:
            start = e.layout.address(f"set{binding.set}")
            address = self._plus(Address(start, high_word(start)), offset, 0, False)
            load = Operation(f"LOAD.i{bits}", "", [address.low, address.high], NO_IMMEDIATES)
        return results_of(e.message(load, [], count))

    def _buffer(self, binding: Binding, index: Instr) -> Address:
        """Where a buffer starts."""
        e = self.e
        key = f"buffer {binding.set} {binding.binding} {self.v.source(index)}"
        if index.op is CONST and not e.frugal:
            return _address(results_of(e.reuse(key) or e.hoist(key, self._fixed_buffer(binding, index.imm))))
        return _address(e.recall(key) or e.remember(key, self._fetch_buffer(binding, index)))

    def _fetch_buffer(self, binding: Binding, index: Instr) -> list[Source]:
        e = self.e
        if index.op is CONST:
            e.block.instrs.append(self._fixed_buffer(binding, index.imm))
            return results_of(e.block.instrs[-1])
        if e.arch.has_resource_tables:
            return self._in_buffer(binding, index, ZERO)
        return self.read_descriptor(binding, index, abi.BIFROST_BUFFER_ADDRESS, 64)

    def _in_buffer(self, binding: Binding, index: Instr, offset: Source) -> list[Source]:
        operation = Operation("LEA_BUFFER", "", [offset, self.handle(binding, index)], NO_IMMEDIATES)
        return results_of(self.e.message(operation, [], 2))

    def _fixed_buffer(self, binding: Binding, element: int) -> MachineInstr:
        """An instruction without operands, yet to be placed."""
        e = self.e
        descriptor = e.layout.descriptor(binding) + element
        if e.arch.has_resource_tables:
            operation = Operation(DESCRIPTOR, "", [], [(binding.set + 1) << abi.TABLE_SHIFT | descriptor])
        else:
            start = e.layout.address(f"set{binding.set}")
            operation = Operation(
                DESCRIPTOR, "", [start, high_word(start)], [abi.DESCRIPTOR_BYTES * descriptor]
            )
        instr = e.build(operation, [e.new_value(), e.new_value()], [])
        instr.add_group(Group(True, 0, 2, e.arch.pair_alignment))
        return instr

    # Accesses

    def offset(self, instr: Instr) -> Source:
        """An access's whole 32-bit offset in its buffer or memory."""
        return self.sum(self.v.word(instr.args[instr.op.offset_operand]), self._base(instr))

    def _base(self, instr: Instr) -> int:
        return self.e.layout.arrays.base_of(instr) & ALL_ONES

    def prefers_pointer(self, load: Instr) -> bool:
        """Valhall: whether loading through an address saves enough offsets to pay for getting it."""
        sharing = self._accesses[_place_key(load)]
        written = self._written_places.get(load.get(memory.BINDING), 0) > 1
        least = _LOADS_WORTH_A_WAIT if self.e.layout.launch.stage == COMPUTE else _LOADS_WORTH_A_POINTER
        return not self.checked and (sharing >= least or (written and sharing > 1))

    def of(self, instr: Instr, largest_offset: int) -> Address:
        """An access's 64-bit address."""
        e, space = self.e, instr.op.space
        offset = instr.args[instr.op.offset_operand]
        if space == SPACE_GLOBAL:
            return self._displaced(self._pointer(offset), instr.get(memory.BASE), largest_offset)
        if space == SPACE_SHARED or space == SPACE_LOCAL:
            low = _WORKGROUP_MEMORY if space == SPACE_SHARED else THREAD_MEMORY
            start = Address(low, high_word(low))
        elif space == SPACE_PUSH or space == SPACE_CONSTANT:
            low = e.layout.address("push_constants_address" if space == SPACE_PUSH else "constant_data")
            start = Address(low, high_word(low))
        elif e.arch.has_resource_tables and (
            self.checked
            or (self._written_places.get(instr.get(memory.BINDING), 0) == 1 and not self._is_shared(instr))
        ):
            return _address(self._in_buffer(self.binding(instr), instr.args[0], self.offset(instr)))
        else:
            start = self._buffer(self.binding(instr), instr.args[0])
        return self._within(start, instr, largest_offset)

    def _is_shared(self, instr: Instr) -> bool:
        return self._accesses[_place_key(instr)] > 1

    def _pointer(self, value: Instr) -> Address:
        if value.op is alu.PACK_64:
            return _address(self.v.words(value.args))
        return Address(constant(value.imm & ALL_ONES), constant(value.imm >> 32))

    def _within(self, start: Address, instr: Instr, largest_offset: int) -> Address:
        """The sum of offset and base wraps, so an offset that a small base follows may be negative."""
        offset, base = instr.args[instr.op.offset_operand], self._base(instr)
        if offset.op is CONST:
            return self._displaced(start, base + offset.imm & ALL_ONES, largest_offset)
        apart = self.e.arch.has_access_offsets or self._is_shared(instr)
        if base and (base > LARGEST_OFFSET or not apart):
            return self._plus(start, self.offset(instr), 0, False)
        shift = self._exact_shift(offset)
        index = self.v.word(offset.args[0] if shift else offset)
        return self._displaced(self._plus(start, index, shift, True), base, largest_offset)

    def _exact_shift(self, offset: Instr) -> int:
        """The shift that makes an offset, if it never wraps and so can be part of the 64-bit sum; or 0."""
        if offset.op is not alu.ISHL or offset.args[1].op is not CONST:
            return 0
        shift = offset.args[1].imm
        return shift if shift <= _LARGEST_SHIFT and self.ranges.of(offset.args[0]).high << shift < SIGN else 0

    def _displaced(self, address: Address, amount: int, largest_offset: int) -> Address:
        beyond, near = (
            split_offset(amount, largest_offset + 1) if self.e.arch.has_access_offsets else (amount, 0)
        )
        far = self._plus(address, constant(beyond), 0, False)
        return Address(far.low, far.high, near)

    def _plus(self, address: Address, offset: Source, shift: int, signed: bool) -> Address:
        if offset == ZERO:
            return address
        e, key = self.e, f"address {address.low} {address.high} {offset} {shift} {signed}"
        return _address(
            e.recall(key)
            or e.remember(key, idioms.offset_address(e, address.low, address.high, offset, shift, signed))
        )


def narrow_handle(handle: Source, indices: int) -> list[int]:
    """A Valhall handle's table and index, if it is constant and they fit fields of a few bits."""
    table, index = divmod(handle >> VALUE_SHIFT, 1 << abi.TABLE_SHIFT)
    return [table, index] if idioms.is_constant(handle) and table < _NARROW_TABLES and index < indices else []


def _address(words: list[Source]) -> Address:
    return Address(words[0], words[1])


def _place_key(instr: Instr) -> int:
    """Equal for accesses with one space, binding and variable offset. It is packed to be a quick key."""
    op = instr.op
    offset = instr.args[op.offset_operand]
    key = (0 if offset.op is CONST else offset.id + 1) << 12 | instr.imm & memory.BINDING.mask
    return key << 9 | op.space
