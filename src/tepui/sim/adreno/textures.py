"""Category 5: reads through the texture unit, and questions about textures."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Final, NamedTuple, TypeAlias

import numpy as np

from tepui.errors import SimulationError
from tepui.ir import interface as io
from tepui.sim import cubes, samples, texture
from tepui.sim.adreno.bindings import BufferView
from tepui.sim.adreno.conversions import as_float, as_signed
from tepui.sim.adreno.lanes import Lanes, Reader
from tepui.sim.adreno.memory import InBuffer, element_bytes
from tepui.sim.adreno.step import Step
from tepui.sim.adreno.texels import to_registers
from tepui.sim.arrays import Array, Floats, Mask, Words, float_bits
from tepui.sim.machine.lanes import word
from tepui.sim.machine.watch import Kind
from tepui.sim.resources import Image, Sampler
from tepui.targets.adreno.isa import instruction as isa

Handles: TypeAlias = Callable[[Lanes], list[Array]]  # the texture's index; the sampler's set and index

_LOD_ONE: Final = 256  # `getlod` gives fixed point
_GRADIENTS_AT: Final = 4
_QUERIES: Final = ("getsize", "getbuf", "getinfo")
_IMPLICIT: Final = ("sam", "samb", "getlod")
_UNIFORM_MODES: Final = (isa.PAIR_UNIFORM, isa.PAIR_A1_UNIFORM)
_A1_MODES: Final = (isa.PAIR_A1_UNIFORM, isa.PAIR_A1_NONUNIFORM, isa.DIRECT_A1)


@dataclass
class Request:
    """An instruction's operands, each a list so that one which it lacks is empty."""

    name: str
    coords: list[Array]
    reference: list[Array] = field(default_factory=list)
    layer: list[Array] = field(default_factory=list)
    divisor: list[Array] = field(default_factory=list)
    sample: list[Array] = field(default_factory=list)
    ddx: list[Array] = field(default_factory=list)
    ddy: list[Array] = field(default_factory=list)
    offsets: list[Array] = field(default_factory=list)
    level: list[Array] = field(default_factory=list)  # or the bias
    floor: list[Array] = field(default_factory=list)


class Quads(NamedTuple):
    """A request as every lane of the running lanes' quads would make it, for the level of detail."""

    lanes: Lanes
    request: Request


def _operands(step: Step) -> dict[str, list[Reader]]:
    """Readers for the fields of a `Request`, from the two runs of registers."""
    name, given, (first, second, _) = step.name, step.field, step.instruction.srcs
    if name in _QUERIES:
        return {"coords": [], "level": step.run_reader(first, int(name == "getsize"))}
    axes = 1 if given("vector") else 3 if given("three_d") else 2
    runs = {
        "coords": axes, "reference": given("shadow"), "layer": given("array"), "divisor": given("project"),
        "sample": int(name == "isamm"),
    }  # fmt: skip
    readers, at = {}, 0
    for key, count in runs.items():
        readers[key], at = step.run_reader(first, count, at), at + count
    if name == "samgq":
        at = max(at, _GRADIENTS_AT)
        readers |= {"ddx": step.run_reader(first, axes, at), "ddy": step.run_reader(first, axes, at + axes)}
    runs = {
        "offsets": axes * given("offset"), "level": int(name in ("isaml", "saml", "samb")),
        "floor": given("clamp"),
    }  # fmt: skip
    at = 0
    for key, count in runs.items():
        readers[key], at = step.run_reader(second, count, at), at + count
    return readers


def _handles(step: Step) -> Handles:
    mode, base = step.field("mode"), word(step.field("base"))
    if not step.field("indexed") or mode in (isa.TABLE_UNIFORM, isa.TABLE_NONUNIFORM):
        raise step.error("must name a descriptor of a set")
    a1 = step.address_reader(isa.A1) if mode in _A1_MODES else None
    pair = step.run_reader(step.instruction.srcs[2], 2) if mode < isa.DIRECT else []

    def handles(lanes: Lanes) -> list[Array]:
        indices = [read(lanes) for read in pair] or [word(step.field(key)) for key in ("texture", "sampler")]
        if mode in _UNIFORM_MODES:
            for index in indices:
                lanes.require_uniform(index, "the descriptor")
        if a1 is None:
            return [indices[0], base, indices[1]]
        extra = a1(lanes) & 0xFFFF
        lanes.require_uniform(extra, "a1.x")
        if mode == isa.DIRECT_A1:
            indices = [word(step.field("index")), extra >> 3][
                :: 1 if step.generation.a1_holds_sampler else -1
            ]
        return [indices[0], extra & 7, indices[1]]

    return handles


def _integers(values: list[Array]) -> list[Array]:
    return [as_signed(each).astype(np.int64) for each in values]


def _floats(values: list[Array]) -> list[Floats]:
    return [as_float(each).astype(np.float32) for each in values]


def _fetch(lanes: Lanes, request: Request, image: Image, chosen: Mask) -> Words:
    """A one-dimensional image is a row of a two-dimensional one."""
    coords = _integers(request.coords)
    for axis, offset in enumerate(_integers(request.offsets)):
        coords[axis] = coords[axis] + offset
    axes = image.axes
    if len(coords) < axes:
        raise SimulationError(f"it gives {len(coords)} coordinates for an image of {axes} dimensions")
    layer, level, sample = (
        _integers(given)[0] if given else 0 for given in (request.layer, request.level, request.sample)
    )
    if image.dim == "cube" and len(coords) == 3:
        layer = coords[2]
    rows, exists = texture.locate(image, coords[:axes], layer, level, sample if image.samples > 1 else 0)
    if axes == 1 and len(coords) > 1:
        exists &= coords[1] == 0
    if lanes.batch.probe.watchers:
        lanes.batch.probe.texels(Kind.LOAD, image, lanes.places[chosen], rows[chosen], exists[chosen])
    return texture.fetch(image, rows, exists)


def _lookup(lanes: Lanes, request: Request, image: Image) -> texture.Lookup:
    coords, reference = _floats(request.coords), _floats(request.reference)
    for divisor in _floats(request.divisor):
        coords, reference = [each / divisor for each in coords], [each / divisor for each in reference]
    if (len(coords) == 3) != (image.dim in ("3d", "cube")):
        raise SimulationError(f"`.3d` is for volumes and cubes, and this texture is {image.dim}")
    # The layer is truncated, so code adds a half to it first.
    layer = texture.array_layer(np.floor(_floats(request.layer)[0])) if request.layer else None
    if image.dim == "cube":
        face, *coords = cubes.project(coords)
        layer = face + (0 if layer is None else 6 * layer)
    offsets, taps = _integers(request.offsets), lanes.batch.probe.taps()
    return texture.Lookup(coords[: image.axes], layer, offsets, reference[0] if reference else None, taps)


def _level(lanes: Lanes, request: Request, image: Image, quads: Quads) -> Floats:
    if request.name == "saml":
        return _floats(request.level)[0]
    if request.name == "samgq":
        ddx, ddy = _floats(request.ddx), _floats(request.ddy)
        if image.dim == "cube":
            ddx, ddy = (cubes.project_gradient(_floats(request.coords), each) for each in (ddx, ddy))
        return texture.gradient_lod(image, ddx[: image.axes], ddy[: image.axes])
    lookup = _lookup(*quads, image)
    layer = None if lookup.layer is None else quads.lanes.by_place(lookup.layer)
    whole = replace(lookup, coords=[quads.lanes.by_place(axis) for axis in lookup.coords], layer=layer)
    lod: Floats = texture.implicit_lod(image, whole)[lanes.places]
    return lod + _floats(request.level)[0] if request.level else lod


def sample(
    lanes: Lanes, request: Request, quads: Quads, image: Image, sampler: Sampler, chosen: Mask
) -> Words:
    lookup = _lookup(lanes, request, image)
    if request.name.startswith("gather4"):
        texels = texture.gather(image, sampler, lookup, "rgba".index(request.name[-1]))
    elif request.name == "getlod":
        levels = np.column_stack(texture.query_lod(image, sampler, _level(lanes, request, image, quads)))
        fixed = np.rint(np.fmin(np.fmax(levels, -128), 127) * _LOD_ONE).astype(np.int32)
        texels = np.pad(fixed.view(np.uint32), ((0, 0), (0, 2)))
    else:
        floor = _floats(request.floor)[0] if request.floor else None
        texels = texture.sample(image, sampler, lookup, _level(lanes, request, image, quads), floor)
    if lookup.taps:
        lanes.batch.probe.sampled(image, lanes.places, lookup.taps, chosen)
    return texels


def _query(lanes: Lanes, request: Request, image: Image, is_storage: bool) -> Words:
    if request.name == "getinfo":
        return np.tile(word([0, 0, image.levels, image.samples]), (lanes.count, 1))
    sizes = texture.query_size(image, (_integers(request.level) or [np.zeros(lanes.count, np.int64)])[0])
    if image.dim == "cube" and not is_storage:  # for storage, it is an array of faces
        sizes[:, 3] //= 6
    return sizes


def _from_buffer(step: Step, lanes: Lanes, request: Request, view: BufferView, chosen: Mask) -> Array:
    """`isam.v` reads a vector of the instruction's type, and a plain `isam` one element."""
    if step.name != "isam" or view.element == 1:
        raise SimulationError("only `isam` reads a storage buffer, and not through its view of bytes")
    size, count = element_bytes(step.field("type")), step.field("mask").bit_length()
    count = count if step.field("vector") else 1
    offsets = (request.coords[0].astype(np.int64) + step.field("element") & 0xFFFFFFFF) * size
    rows = np.zeros((lanes.count, 4), np.uint32)
    rows[chosen, :count] = InBuffer(lanes, chosen, view, offsets, size).load(Kind.LOAD, count)
    return rows


def _results(
    step: Step, lanes: Lanes, request: Request, quads: Quads, handles: list[Array]
) -> Iterator[tuple[Array, Mask]]:
    bindings, base, name = lanes.bindings, step.field("base"), step.name
    filters = name not in _QUERIES and not name.startswith("isam")

    def find(index: int, *sampler: int) -> tuple[int, Image | BufferView, Sampler | None]:
        return index, bindings.texture(base, index), bindings.sampler(*sampler) if sampler else None

    for (index, view, sampler), chosen in lanes.each(find, *handles[: 3 if filters else 1]):
        if isinstance(view, BufferView):
            yield _from_buffer(step, lanes, request, view, chosen), chosen
            continue
        if step.field("vector"):
            raise SimulationError("`.v` is for storage buffers")
        if sampler is not None:
            texels = sample(lanes, request, quads, view, sampler, chosen)
        elif name in _QUERIES:
            texels = _query(lanes, request, view, bindings.described(base, index).kind == io.STORAGE_IMAGE)
        else:
            texels = _fetch(lanes, request, view, chosen)
        yield to_registers(texels, step.field("type")), chosen


def texture_instruction(step: Step) -> None:
    (result,), mask = step.instruction.dsts, step.field("mask")
    if result.value == isa.NOWHERE:  # it only warms the cache of descriptors
        return
    if step.field("vector") and not step.field("not_1d"):
        raise step.error("does not work with `.1d`")
    readers, handles = _operands(step), _handles(step)
    writers = {channel: step.writer(result, channel) for channel in range(4) if mask >> channel & 1}

    def request_of(lanes: Lanes) -> Request:
        given = {key: [lanes.spread(read(lanes)) for read in each] for key, each in readers.items()}
        return Request(step.name, **given)

    def run(lanes: Lanes) -> None:
        request, around = request_of(lanes), lanes.with_quads() if step.name in _IMPLICIT else lanes
        quads = Quads(around, request if around is lanes else request_of(around))
        channels = np.zeros((4, lanes.count), np.uint32)
        for rows, chosen in _results(step, lanes, request, quads, handles(lanes)):
            channels[:, chosen] = rows[chosen].T
        for channel, write in writers.items():
            write(lanes, channels[channel])

    step.actions.append(run)


def sample_position(step: Step) -> None:
    """From the pixel's centre."""
    (result,), (source,), count = step.instruction.dsts, step.instruction.srcs, step.launch.state.samples
    read, writers = step.reader(source), step.run_writer(result, min(step.field("mask").bit_length(), 2))
    offsets = to_registers(float_bits(samples.locations(count) - 0.5), step.field("type"))

    def run(lanes: Lanes) -> None:
        for write, values in zip(writers, offsets[read(lanes) % count].T, strict=False):
            write(lanes, values)

    step.actions.append(run)
