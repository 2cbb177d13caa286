"""Where a mesh shader's outputs wait until they are exported.

Thread n exports vertex n and primitive n, while the shader may write any of them from any invocation. So an
output stays in registers if each invocation writes only its own, and otherwise goes through LDS. Where there
is an attribute ring, what only the fragment shader reads is stored straight to that.
"""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.types import varying_at
from tepui.errors import UnsupportedError
from tepui.ir import interface as io
from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, core, memory, primitives, stage
from tepui.ir.varyings import data_of, offset_of
from tepui.targets.amd import ops, rings
from tepui.targets.amd.patches import SLOT_BYTES
from tepui.targets.amd.stages.hardware import Hardware

_MOST_PARAMETERS: Final = 32
_ONLY_EXPORTED: Final = [io.POSITION, io.POINT_SIZE, io.SHADING_RATE, io.PRIMITIVE_INDICES, io.CULL_PRIMITIVE]


@final
class _Output:
    def __init__(self, per_primitive: bool) -> None:
        self.per_primitive = per_primitive
        self.words = 0  # up to the last that is written
        self.is_own = True  # each invocation writes only the element with its own index
        self.registers: list[int] = []
        self.constants: dict[int, int] = {}  # by word: all that is ever stored to it, or -1
        self.place = -1  # in LDS, that of the first element
        self.stride = 0


def _is_local_index(index: Instr, size: list[int]) -> bool:
    invocations = size[0] * size[1] * size[2]
    if invocations == 1:
        return index.is_const() and index.imm == 0
    return index.op is stage.LOCAL_ID and size[index.imm] == invocations


@final
class MeshOutputs:
    """Making it allots the registers, the parameters and LDS, which then ends at `lds_end`."""

    def __init__(self, hw: Hardware, interface: io.Interface, stores: list[Instr], lds_start: int) -> None:
        self.hw = hw
        self.interface = interface
        self.lds_end = lds_start
        self._outputs: dict[int, _Output] = {}
        self._ring = -1
        for store in stores:
            self._note(store)
        read = [at for at in sorted(self._outputs) if at not in _ONLY_EXPORTED]
        hw.launch.params = self._of_kind(read, False) + self._of_kind(read, True)
        if len(read) > _MOST_PARAMETERS:
            raise UnsupportedError(f"more than {_MOST_PARAMETERS} output locations")
        if read and hw.chip.needs_ngg:
            self._ring = memory.BINDING.get(hw.ring(rings.attribute_ring(SLOT_BYTES * len(read))))
            offset = hw.b.alu_with(alu.ISHL, hw.bits(hw.scalar("attribute_offset"), 0, 15), 9)
            hw.b.emit(ops.OPEN_RING, 0, 0, [offset], self._ring)
        kept = [at for at in sorted(self._outputs) if self._is_exported(at)]
        for location in kept:
            output = self._outputs[location]
            output.registers = [hw.register() for _ in range(output.words if output.is_own else 0)]
        in_lds = [at for at in kept if not self._outputs[at].is_own]
        self._lay_out(self._of_kind(in_lds, False), interface.output_vertices)
        self._lay_out(self._of_kind(in_lds, True), interface.output_primitives)
        self.uses_lds = bool(in_lds)

    def _note(self, store: Instr) -> None:
        first, reach = store.get(stage.LOCATION), store.get(primitives.REACH)
        declared = varying_at(self.interface.outputs, first, store.get(core.COMPONENT))
        for location in range(first, first + reach + 1):
            output = self._outputs.setdefault(
                location, _Output(declared is not None and declared.per_primitive)
            )
            output.words = 4 if reach else max(output.words, store.get(core.COMPONENT) + len(data_of(store)))
            if reach or not _is_local_index(store.args[0], self.interface.workgroup_size):
                output.is_own = False
            for word, value in enumerate(data_of(store), store.get(core.COMPONENT)):
                bits = value.imm if value.is_const() and location != io.CULL_PRIMITIVE else -1
                output.constants[word] = bits if output.constants.get(word, bits) == bits else -1

    def _of_kind(self, locations: list[int], per_primitive: bool) -> list[int]:
        return [at for at in locations if self._outputs[at].per_primitive == per_primitive]

    def _is_exported(self, location: int) -> bool:
        return self._ring < 0 or (io.is_built_in(location) and location != io.PRIMITIVE_ID)

    def _lay_out(self, locations: list[int], count: int) -> None:
        """An element's outputs lie together, the widest first, so that each is aligned if it can be."""
        outputs = [
            self._outputs[at] for _, at in sorted([(-self._outputs[at].words, at) for at in locations])
        ]
        if not outputs:
            return
        start, stride = self.lds_end + -self.lds_end % SLOT_BYTES, 0
        for output in outputs:
            output.place = start + stride
            stride += 4 * output.words
        stride += -stride % SLOT_BYTES if outputs[0].words > 2 else 0
        for output in outputs:
            output.stride = stride
        self.lds_end = start + stride * count

    def has(self, location: int) -> bool:
        return location in self._outputs

    def exported_parameters(self, per_primitive: bool) -> list[int]:
        """The locations of those that go by export, in the order of their numbers."""
        return self._of_kind(self.hw.launch.params if self._ring < 0 else [], per_primitive)

    def store(self, b: Builder, store: Instr) -> None:
        hw, location, first = self.hw, store.get(stage.LOCATION), store.get(core.COMPONENT)
        output, data = self._outputs[location], data_of(store)
        further = b.alu_with(alu.IMUL, offset_of(store), SLOT_BYTES)
        if self._ring >= 0 and location in hw.launch.params:
            base = SLOT_BYTES * hw.launch.params.index(location) + 4 * first
            fields = memory.BINDING.of(self._ring) | memory.BASE.of(base)
            b.emit(ops.STORE_PARAMETER, 0, 0, [store.args[0], further, *data], fields)
        if output.place >= 0:
            offset = b.alu(alu.IADD, self._offset(output, store.args[0]), further)
            hw.store_shared(data, offset, output.place + 4 * first, _alignment(output, first))
        for register, value in zip(output.registers[first:], data, strict=False):
            hw.write(register, value)

    def load(self, location: int, thread: Instr) -> list[Instr]:
        """Four words, of which those that nothing writes are undefined."""
        hw, words = self.hw, [self.hw.shader.undef(32)] * 4
        output = self._outputs.get(location)
        if output is not None and output.place >= 0:
            loaded = hw.load_shared(
                output.words, self._offset(output, thread), output.place, _alignment(output, 0)
            )
            words[: output.words] = hw.b.components(loaded)
        elif output is not None:
            for word, register in enumerate(output.registers):
                bits = output.constants.get(word, -1)
                words[word] = hw.read(register) if bits < 0 else hw.b.u32(bits)
        return words

    def _offset(self, output: _Output, index: Instr) -> Instr:
        is_shift = output.stride & output.stride - 1 == 0
        return self.hw.b.alu_with(alu.IMUL if is_shift else alu.UMUL24, index, output.stride)


def _alignment(output: _Output, component: int) -> int:
    both = output.place + 4 * component | output.stride | SLOT_BYTES
    return (both & -both).bit_length() - 1
