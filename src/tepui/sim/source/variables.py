"""A batch's variables by their source names."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np

from tepui.errors import UsageError
from tepui.ir import symbols
from tepui.ir.interface import MESH, TESS_EVALUATION
from tepui.ir.nodes import Instr
from tepui.ir.ops.core import UNDEF
from tepui.ir.symbols import DESCRIPTOR_STRIDE, Note, Symbol
from tepui.sim.arrays import Array, Bytes, Mask
from tepui.sim.executable import QuadBatch, VertexBatch
from tepui.sim.interp.launch import Launch
from tepui.sim.interp.patches import PrimitiveWork
from tepui.sim.interp.spaces import PAYLOAD
from tepui.sim.interp.stage import local_index
from tepui.sim.machine.launch import coordinates
from tepui.sim.machine.watch import Access
from tepui.sim.memory import gather
from tepui.sim.rays.batch import RayBatch
from tepui.sim.resources import Slot
from tepui.sim.source.values import Numbers, Reference, Space, Value


def _words(rows: Bytes, known: Mask) -> Numbers:
    return Numbers(rows.view(f"uint{8 * rows.shape[1]}")[:, 0], known)


def _over(data: Bytes) -> Space:
    return Space(lambda offsets, size: _words(*gather(data, offsets, size)))


class Variables:
    def __init__(self, launch: Launch) -> None:
        assert launch.shader.symbols
        self.launch, self._symbols = launch, launch.shader.symbols
        self._stores: dict[int, Numbers] = {}  # with a row for each scalar, and a column for each lane
        self._written: dict[str, Mask] = {}  # of private memories, with a row of bytes for each owner
        self._by_call: dict[int, list[Symbol]] = defaultdict(list)
        for symbol in self._symbols.variables:
            self._by_call[symbol.call].append(symbol)

    # Following the run

    def follow(self, instr: Instr, note: Note, lanes: Array) -> None:
        if note.kind == symbols.SET:
            bits, known = self._store(note.store)
            for row, part in enumerate(instr.args, note.first):
                bits[row, lanes], known[row, lanes] = self.launch.operand(part)[lanes], part.op is not UNDEF
        elif note.kind == symbols.ENTER:
            for symbol in self._by_call[note.call]:
                self._forget(symbol, lanes)

    def _forget(self, symbol: Symbol, lanes: Array) -> None:
        for member in symbol.members:
            self._forget(member, lanes)
        if symbol.space == symbols.LOCAL and not symbol.is_parameter:
            self._mask(f"local array {symbol.number}")[lanes] = False
        elif symbol.space == symbols.VALUES and symbol.number in self._stores:
            is_own = self._symbols.store_calls[symbol.number] == symbol.call
            self._stores[symbol.number].known[:, lanes] &= not is_own or symbol.data_type.kind == "opaque"

    def stored(self, access: Access) -> None:
        """To a workgroup's memory or a local array."""
        owners = self._owners(access.name, access.lanes)
        self._mask(access.name)[owners[:, None], access.offsets[:, None] + np.arange(access.size)] = True

    def _store(self, number: int) -> Numbers:
        if number not in self._stores:
            shape = self._symbols.store_sizes[number], self.launch.size
            self._stores[number] = Numbers(np.zeros(shape, np.uint64), np.zeros(shape, np.bool_))
        return self._stores[number]

    def _owners(self, name: str, lanes: Array) -> Array:
        return lanes // self.launch.layout.lanes_per_group if name in self._group_bytes() else lanes

    def _group_bytes(self) -> dict[str, int]:
        interface = self.launch.shader.interface
        return {"shared memory": interface.shared_bytes, PAYLOAD: interface.payload_bytes}

    def _mask(self, name: str) -> Mask:
        if name not in self._written:
            launch = self.launch
            if name in self._group_bytes():
                shape = len(launch.layout.groups), self._group_bytes()[name]
            else:
                shape = launch.size, launch.shader.local_arrays[int(name.split()[-1])]
            self._written[name] = np.full(shape, name == PAYLOAD and launch.shader.interface.stage == MESH)
        return self._written[name]

    # Reading

    def _read_store(self, number: int, lanes: Array, offsets: Array, _: int) -> Numbers:
        bits, known = self._store(number)
        rows = np.clip(offsets, 0, len(bits) - 1)
        return Numbers(bits[rows, lanes], known[rows, lanes])

    def _read_private(self, name: str, lanes: Array, offsets: Array, size: int) -> Numbers:
        written, data = self._mask(name), self.launch.spaces.private_memory().get(name)
        if data is None:
            return Numbers(np.zeros(len(lanes), np.uint64), np.zeros(len(lanes), np.bool_))
        bytes_at = np.clip(offsets, 0, written.shape[1] - size)[:, None] + np.arange(size)
        places = self._owners(name, lanes)[:, None], bytes_at
        return _words(np.ascontiguousarray(data[places]), written[places].all(axis=1))

    def _buffer(self, number: int) -> Space:
        binding, buffers = self.launch.shader.interface.bindings[number], self.launch.resources.buffers

        def data(element: int) -> Bytes:
            buffer = buffers.get(Slot(binding.set, binding.binding, element))
            return buffer.data if buffer else np.zeros(0, np.uint8)

        def read(offsets: Array, size: int) -> Numbers:
            elements, places = np.divmod(offsets, DESCRIPTOR_STRIDE)
            rows, known = np.zeros((len(offsets), size), np.uint8), np.zeros(len(offsets), np.bool_)
            for element in np.unique(elements).tolist():
                chosen = elements == element
                rows[chosen], known[chosen] = gather(data(element), places[chosen], size)
            return _words(rows, known)

        return Space(read, lambda at: len(data(at // DESCRIPTOR_STRIDE)) - at % DESCRIPTOR_STRIDE)

    def addressed(self) -> Space:
        buffers, memory = self.launch.resources.addressed, self.launch.spaces.addresses

        def size(address: int) -> int:
            base = max((base for base in buffers if base <= address), default=None)
            return 0 if base is None else base + len(buffers[base].data) - address

        return Space(lambda addresses, count: _words(*memory.load(addresses, count)), size)

    def value(self, symbol: Symbol, lanes: Array) -> Value:
        launch, number = self.launch, symbol.number
        if symbol.space == symbols.MEMBERS:
            return {member.name: self.value(member, lanes) for member in symbol.members}
        spaces: dict[str, Callable[[], Space]] = {
            symbols.VALUES: lambda: Space(partial(self._read_store, number, lanes)),
            symbols.LOCAL: lambda: Space(partial(self._read_private, f"local array {number}", lanes)),
            symbols.SHARED: lambda: Space(partial(self._read_private, "shared memory", lanes)),
            symbols.PAYLOAD: lambda: Space(partial(self._read_private, PAYLOAD, lanes)),
            symbols.CONSTANT: lambda: _over(np.frombuffer(launch.shader.constant_arrays[number], np.uint8)),
            symbols.PUSH: lambda: _over(launch.resources.push_constants),
            symbols.RECORD: lambda: _over(np.frombuffer(cast(RayBatch, launch.work).record, np.uint8)),
            symbols.BUFFER: lambda: self._buffer(number),
        }
        offsets = np.full(len(lanes), symbol.offset, np.int64)
        return Reference(symbol.data_type, spaces[symbol.space](), offsets, np.ones(len(lanes), np.bool_))

    # Names

    def locals(self, call: int, now: int) -> dict[str, Symbol]:
        """Those that the call has reached by the note `now`. Of two with one name, it is the one in scope."""
        reached = [
            each
            for each in self._by_call[call]
            if each.name and (each.is_parameter or 0 <= each.first <= now)
        ]
        ranked = sorted(reached, key=lambda each: (now <= each.last, each.first))
        chosen = {each.name: each for each in ranked}
        return {each.name: each for each in sorted(chosen.values(), key=lambda each: each.first)}

    def ambiguous(self, call: int, now: int, name: str) -> int:
        """If several variables have had this name by now, the position where the one that is shown began."""
        count = sum(each.name == name and 0 <= each.first <= now for each in self._by_call[call])
        return self.locals(call, now)[name].line if count > 1 and name else 0

    def globals(self, lanes: Array) -> dict[str, Value]:
        found: dict[str, Value] = {}
        for symbol in self._by_call[-1]:
            value = self.value(symbol, lanes)
            if symbol.name:
                found[symbol.name] = value
            elif isinstance(value, Reference):  # a block with no name of its own
                found |= value.members()
        return found

    def find(self, name: str, call: int, now: int, lanes: Array) -> Value:
        own, everywhere = self.locals(call, now), self.globals(lanes)
        if name in own:
            return self.value(own[name], lanes)
        blocks = [
            each for each in self._by_call[-1] if each.space in (symbols.BUFFER, symbols.PUSH, symbols.RECORD)
        ]
        values = [self.value(each, lanes) for each in blocks]  # HLSL names a cbuffer's members alone
        members = [each.members() for each in values if isinstance(each, Reference)]
        for names in (everywhere, self._built_in(lanes), *members):
            if name in names:
                return names[name]
        later = [each for each in self._by_call[call] if each.name == name]
        if later:
            return self.value(later[0], lanes)
        raise UsageError(f"nothing is called {name} here: see `locals` and `globals`")

    def _built_in(self, lanes: Array) -> dict[str, Value]:
        """These are known even where the shader does not use them."""
        launch, layout, work = self.launch, self.launch.layout, self.launch.work
        found = {"gl_SubgroupInvocationID": lanes % layout.wave_size}
        if isinstance(work, QuadBatch):
            found["gl_FragCoord"] = np.dstack([work.position, 1 / work.w]).reshape(-1, 4)[lanes]
        elif isinstance(work, PrimitiveWork):
            found |= _of_primitives(work, layout.invocation[lanes], work.primitive(layout)[lanes])
        elif isinstance(work, RayBatch):
            found["gl_LaunchIDEXT"] = np.stack(coordinates(work.invocation[lanes], work.launch_size), 1)
        elif isinstance(work, VertexBatch):
            found["gl_VertexIndex"] = work.vertex_index[lanes]
        else:
            size, index = launch.shader.interface.workgroup_size, local_index(launch)[lanes]
            local = np.stack(coordinates(index, size), 1)
            group = np.stack(coordinates(*work.place(layout.workgroup[lanes])), 1)
            found |= dict.fromkeys(("gl_LocalInvocationIndex", "SV_GroupIndex"), index)
            found |= dict.fromkeys(("gl_LocalInvocationID", "SV_GroupThreadID"), local)
            found |= dict.fromkeys(("gl_WorkGroupID", "SV_GroupID"), group)
            found |= dict.fromkeys(("gl_GlobalInvocationID", "SV_DispatchThreadID"), group * size + local)
        return {
            name: Numbers(
                data if data.dtype.kind == "f" else data.astype(np.uint32), np.ones(data.shape, np.bool_)
            )
            for name, data in found.items()
        }


def _of_primitives(work: PrimitiveWork, invocations: Array, rows: Array) -> dict[str, Array]:
    found = dict.fromkeys(
        ("gl_PrimitiveID", "gl_PrimitiveIDIn", "SV_PrimitiveID"), work.batch.primitive_id[rows]
    )
    if work.interface.stage != TESS_EVALUATION:
        return found | {"gl_InvocationID": invocations % work.each}
    return found | dict.fromkeys(("gl_TessCoord", "SV_DomainLocation"), work.coordinates()[invocations])
