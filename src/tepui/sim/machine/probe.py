"""The one hook: all that a simulator, or the interpreter, says about a launch goes through its probe.

Counts and stray accesses always reach the monitor, as they cost nothing for each instruction. All else is
said only `if probe.watchers:`, so that a run which nobody watches never builds an event.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from tepui.sim.arrays import Array, Mask
from tepui.sim.executable import Monitor, OutOfRange
from tepui.sim.machine.launch import Layout
from tepui.sim.machine.memory import Window
from tepui.sim.machine.trace import Tracer
from tepui.sim.machine.watch import Access, Kind, Moment, Scope, Site, Space, State, Watcher
from tepui.sim.memory import AddressSpace
from tepui.sim.resources import Image, Resources


def _identity(array: Array) -> int:
    """The same for every view of an array that starts where it does."""
    return array.ctypes.data


class Probe:
    def __init__(self, monitor: Monitor, resources: Resources) -> None:
        self.monitor = monitor
        self.watchers: list[Watcher] = []  # of the running batch
        self.enlisted = list(monitor.watchers)
        if monitor.trace_lane is not None:
            self.enlisted.append(Tracer(monitor.trace_lane, monitor.trace))
        self.moment: Moment  # the latest
        self._layout: Layout
        self._readings = 0  # of the clock
        self._resources = resources
        self._numbers: dict[int | str, int] = {}  # of memories, by identity or a private one's name

    def begin_batch(self, layout: Layout) -> None:
        self._layout = layout
        self.watchers = [watcher for watcher in self.enlisted if watcher.begin_batch(layout)]

    def count(self, instructions: int, waves: int) -> None:
        self.monitor.executed += instructions * waves

    def tick(self) -> int:
        """For a shader's clock: the instructions counted so far, and one more for each reading."""
        self._readings += 1
        return self.monitor.executed + self._readings

    def stray(self, what: str, address: int | None, line: int) -> None:
        """The instruction there made an access out of range."""
        self.monitor.report(OutOfRange(what, "" if address is None else f"{address:#x}", line))

    def before(self, site: Site, waves: Array, lanes: Array, state: State) -> None:
        self.moment = Moment(self._layout, site, waves, lanes, state)
        for watcher in self.watchers:
            watcher.before(self.moment)

    def after(self) -> None:
        for watcher in self.watchers:
            watcher.after(self.moment)

    def barrier(self, scope: Scope) -> None:
        for watcher in self.watchers:
            watcher.barrier(self.moment, scope)

    def private(self, space: Space, kind: Kind, name: str, lanes: Array, offsets: Array, size: int) -> None:
        """An access, known to be in range, to memory of which each lane or workgroup has its own."""
        self._tell(space, kind, name, name, lanes, offsets, size)

    def addressed(self, kind: Kind, memory: AddressSpace, lanes: Array, addresses: Array, size: int) -> None:
        """An access by address. It is told once for each region that it reaches."""
        for _, data, chosen, offsets in memory.split(addresses):
            self.within(kind, data, lanes[chosen], offsets, size)

    def reached(
        self, kind: Kind, memory: AddressSpace | Window, lanes: Array, places: Array, size: int
    ) -> None:
        """An access to either. In a window, a lane that strayed has a negative place."""
        if isinstance(memory, Window):
            inside = places >= 0
            self.private(memory.space, kind, memory.name, lanes[inside], places[inside] % memory.size, size)
        else:
            self.addressed(kind, memory, lanes, places, size)

    def within(self, kind: Kind, data: Array, lanes: Array, offsets: Array, size: int) -> None:
        """An access to an array of bytes: a buffer's, an image's, or else one of the driver's."""
        key, inside = _identity(data), (offsets >= 0) & (offsets < len(data))
        if key in self._images:
            image = self._images[key][1]
            self.texels(kind, image, lanes, offsets // image.texels.strides[0], inside)
        elif key in self._buffers:
            self._tell(Space.BUFFER, kind, self._buffers[key], key, lanes[inside], offsets[inside], size)
        else:
            self._tell(Space.DRIVER, kind, "the driver's memory", key, lanes[inside], offsets[inside], size)

    def texels(self, kind: Kind, image: Image, lanes: Array, rows: Array, exists: Mask) -> None:
        """An access to what `texture.locate` gave."""
        self._tell_texels(Space.IMAGE, kind, image, lanes[exists], rows[exists])

    def taps(self) -> list[Array] | None:
        """For `Lookup.taps`, and then for `sampled`."""
        return [] if self.watchers else None

    def sampled(self, image: Image, lanes: Array, taps: list[Array], wanted: Mask | slice) -> None:
        """A read through a sampler, made for `lanes`. Those not `wanted` only lent their coordinates."""
        rows = np.stack(taps, axis=1)[wanted]
        owners = np.broadcast_to(lanes[wanted, None], rows.shape)
        self._tell_texels(Space.TEXTURE, Kind.LOAD, image, owners[rows >= 0], rows[rows >= 0])

    def _tell_texels(self, space: Space, kind: Kind, image: Image, lanes: Array, rows: Array) -> None:
        key, size = _identity(image.texels), -(-sum(image.format.bits) // 8)
        self._tell(space, kind, self._images[key][0], key, lanes, rows * size, size)

    def _tell(
        self, space: Space, kind: Kind, name: str, key: int | str, lanes: Array, offsets: Array, size: int
    ) -> None:
        if len(lanes):
            number = self._numbers.setdefault(key, len(self._numbers))
            access = Access(space, kind, name, number, lanes, offsets, size)
            for watcher in self.watchers:
                watcher.access(self.moment, access)

    @cached_property
    def _buffers(self) -> dict[int, str]:
        addressed, bound = self._resources.addressed.items(), self._resources.buffers.items()
        names = {_identity(buffer.data): f"the buffer at {at:#x}" for at, buffer in addressed}
        return names | {_identity(buffer.data): str(slot) for slot, buffer in bound}

    @cached_property
    def _images(self) -> dict[int, tuple[str, Image]]:
        return {_identity(image.texels): (str(slot), image) for slot, image in self._resources.images.items()}


@contextmanager
def launching(stage: str, monitor: Monitor, resources: Resources) -> Iterator[Probe]:
    """Surrounds one launch. Shaders overflow and divide by zero at will, so NumPy is kept quiet."""
    probe = Probe(monitor, resources)
    for watcher in probe.enlisted:
        watcher.begin_launch(stage)
    with np.errstate(all="ignore"):
        yield probe
    for watcher in probe.enlisted:
        watcher.end_launch()
