"""The memories that a run touches, with their poison and their logs of races."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Final

import numpy as np

from tepui.ir.interface import GEOMETRY, RAY_STAGES
from tepui.ir.nodes import Instr, Shader
from tepui.ir.ops import memory as ops
from tepui.ir.ops.op import (
    CONVERGENT,
    NEEDS_HELPERS,
    SPACE_GLOBAL,
    SPACE_IMAGE,
    SPACE_OUTPUT,
    SPACE_SHARED,
    SPACE_SSBO,
    WRITES_MEMORY,
)
from tepui.sim.arrays import Array, Bytes, Mask
from tepui.sim.interp.audit import Audit
from tepui.sim.interp.lanes import Lanes
from tepui.sim.interp.races import WHOLE_RUN, Access, RaceLog
from tepui.sim.memory import AddressSpace, allocate
from tepui.sim.resources import Buffer, Image, Resources, Slot

PAYLOAD: Final = "the payload"
_COMMON: Final = SPACE_SSBO | SPACE_GLOBAL | SPACE_SHARED | SPACE_IMAGE | SPACE_OUTPUT


def stride_of(size: int) -> int:
    """From one owner's private memory to the next's, so that each is aligned for 64 bits."""
    return size + -size % 8


@dataclass
class Memory:
    """Bytes that lanes address from 0 to `size`, each from its own start if there are `starts`."""

    name: str
    data: Bytes
    size: int
    starts: Array | None = None
    poison: Mask | None = None
    log: RaceLog | None = None
    slot: Slot | None = None
    writable: bool = False  # of a buffer or image: the shader may write it
    given: bool = False  # a workgroup's own, which it starts with and can only read


class Spaces:
    """Made for one run, which may take several batches."""

    def __init__(
        self,
        shader: Shader,
        effects: list[Instr],
        resources: Resources,
        audit: Audit | None,
        sizes: tuple[int, int],
    ) -> None:
        """`effects` are the shader's instructions other than ALU ops; `sizes`, a subgroup's and a group's."""
        self._shader, self._resources, self._audit = shader, resources, audit
        writes = [instr for instr in effects if instr.has(WRITES_MEMORY) and instr.op.space & _COMMON]
        self._writes_by_address = any(instr.op.space == SPACE_GLOBAL for instr in writes)
        self._written = {self._slot(instr, 0)[:2] for instr in writes if ops.BINDING in instr.op.fields}
        votes = any(instr.has(CONVERGENT) and not instr.has(NEEDS_HELPERS) for instr in effects)
        self.lanes_interact = bool(writes) or votes or shader.interface.stage in (GEOMETRY, *RAY_STAGES)
        accesses = [instr for instr in effects if instr.op.space & _COMMON and instr.op.offset_operand >= 0]
        self.cell_bytes = min([4] + [(instr.bits or instr.args[-1].bits) // 8 for instr in accesses])
        if any(instr.op.space == SPACE_OUTPUT for instr in writes):
            self.cell_bytes = min(self.cell_bytes, *(each.bits // 8 for each in shader.interface.outputs))
        self._sizes = sizes
        self._scopes = sorted({self.barrier_lanes(instr) for instr in effects if instr.op is ops.SYNC})
        self._outside: dict[int, Memory] = {}  # by the id of a buffer or image
        self._batch: dict[str, Memory] = {}
        self._accesses = audit.begin_run() if audit else 0
        self.lanes = range(0)  # those of the running batch, numbered over the whole run

    def begin_batch(self, lanes: int) -> None:
        self.lanes = range(self.lanes.stop, self.lanes.stop + lanes)

    def barrier_lanes(self, barrier: Instr) -> int:
        """How many lanes it joins. A subgroup runs in step, so any barrier orders its own accesses."""
        return self._sizes[barrier.get(ops.EXECUTION_SCOPE) >= ops.SCOPE_WORKGROUP]

    def _slot(self, instr: Instr, element: int) -> Slot:
        binding = self._shader.interface.bindings[instr.get(ops.BINDING)]
        return Slot(binding.set, binding.binding, element)

    @cached_property
    def addresses(self) -> AddressSpace:
        return self._resources.address_space()

    def bound(self, instr: Instr, element: int) -> Memory:
        slot = self._slot(instr, element)
        return self._buffer(self._resources.buffer(slot), str(slot), slot)

    def addressed(self, base: int) -> Memory:
        return self._buffer(self._resources.addressed[base], f"the buffer at {base:#x}", None)

    @cached_property
    def writable(self) -> set[int]:
        """The ids of the buffers and images that the shader may write, through any slot or address."""
        resources = self._resources
        bound = [*resources.buffers.items(), *resources.images.items()]
        addressed = resources.addressed.values() if self._writes_by_address else ()
        return {id(held) for slot, held in bound if slot[:2] in self._written} | set(map(id, addressed))

    def _buffer(self, buffer: Buffer, name: str, slot: Slot | None) -> Memory:
        if id(buffer) not in self._outside:
            written, size = id(buffer) in self.writable, len(buffer.data)
            if written and self._audit and buffer.poison is None:
                buffer.poison = np.zeros(size, np.bool_)
            log = self._log(size // self.cell_bytes + 1, WHOLE_RUN) if written else None
            self._outside[id(buffer)] = Memory(
                name, buffer.data, size, None, buffer.poison, log, slot, written
            )
        return self._outside[id(buffer)]

    def image(self, instr: Instr, element: int) -> tuple[Image, Memory]:
        """The image, and a memory that has its poison and log, with a cell for each texel."""
        slot = self._slot(instr, element)
        image = self._resources.image(slot)
        if id(image) not in self._outside:
            written, size = id(image) in self.writable, len(image.texels)
            if written and self._audit and image.poison is None:
                image.poison = np.zeros(size, np.bool_)
            log = self._log(size, WHOLE_RUN) if written else None
            self._outside[id(image)] = Memory(
                str(slot), allocate(0), size, None, image.poison, log, slot, written
            )
        return image, self._outside[id(image)]

    def fixed(self, name: str, data: Callable[[], Bytes]) -> Memory:
        """Read-only bytes."""
        if name not in self._batch:
            contents = data()
            self._batch[name] = Memory(name, contents, len(contents))
        return self._batch[name]

    def private(self, name: str, size: int, shared: bool) -> Memory:
        """`size` undefined bytes for each lane of the batch, or for each workgroup if `shared`."""
        if name not in self._batch:
            sharers, stride = self._sizes[1] if shared else 1, stride_of(size)
            data = allocate(stride * (len(self.lanes) // sharers))
            poison = np.ones(len(data), np.bool_) if self._audit else None
            log = self._log(len(data) // self.cell_bytes + 1, sharers) if shared else None
            starts = np.arange(len(self.lanes)) // sharers * stride
            self._batch[name] = Memory(name, data, size, starts, poison, log)
        return self._batch[name]

    def give(self, name: str, rows: Bytes) -> None:
        """Make what `private` will find, from a row for each workgroup."""
        memory = self.private(name, rows.shape[1], True)
        memory.data.reshape(len(rows), -1)[:, : memory.size] = rows
        memory.poison, memory.log, memory.given = None, None, True

    def private_memory(self) -> dict[str, Array]:
        """The private memories used so far, with a row for each owner."""
        private = [memory for memory in self._batch.values() if memory.starts is not None and memory.size]
        return {m.name: m.data.reshape(-1, stride_of(m.size))[:, : m.size] for m in private}

    def _log(self, cells: int, widest: int) -> RaceLog | None:
        if not self._audit or not self._audit.find_races:
            return None
        return RaceLog(
            cells, [scope for scope in self._scopes if scope < widest] + [widest], self._audit.racy
        )

    def access(
        self,
        memory: Memory,
        lanes: Lanes,
        touched: Callable[[], tuple[Array, Array | None]],
        write: bool,
    ) -> Mask | None:
        """Note an access, `touched` giving its cells and values. Returns the lanes known to race."""
        self._accesses += 1
        if memory.log is not None:
            memory.log.add(Access(self._accesses, lanes.index + self.lanes.start, *touched(), self.lanes))
            return None
        return self._audit.racy.get((self._accesses, write)) if self._audit else None

    def synchronise(self, active: Lanes, barrier: Instr) -> None:
        """Orders every space, whichever the barrier names: shaders count on `barrier()` for buffers too."""
        logs = [memory.log for memory in (*self._outside.values(), *self._batch.values()) if memory.log]
        if logs:
            scope = self.barrier_lanes(barrier)
            arrived = active.mask.reshape(-1, scope).any(axis=1)
            waiting = None if arrived.all() else np.flatnonzero(arrived) + self.lanes.start // scope
            for log in logs:
                log.synchronise(scope, waiting)

    def end_batch(self) -> None:
        self._close(self._batch)
        self._batch = {}

    def end_run(self) -> None:
        self._close(self._outside)

    @staticmethod
    def _close(memories: dict[str, Memory] | dict[int, Memory]) -> None:
        for memory in memories.values():
            if memory.log:
                memory.log.synchronise(WHOLE_RUN)
