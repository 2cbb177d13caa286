"""Texture and image messages, turned into requests to the shared texture unit."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Final

import numpy as np

from tepui.errors import SimulationError
from tepui.sim import texture
from tepui.sim.arrays import Array, Floats, Mask, Words, as_floats, float_bits
from tepui.sim.machine.lanes import word
from tepui.sim.machine.memory import by_descriptor
from tepui.sim.machine.watch import Kind
from tepui.sim.mali.alu import FACE_SHIFT
from tepui.sim.mali.lanes import Lanes
from tepui.sim.mali.memory import split_address
from tepui.sim.resources import Image, Sampler

_GATHER_ORDER: Final = [3, 2, 0, 1]  # Mali returns the top row first, each from left to right
_TEXEL_BYTES: Final = 16
_LOD_ONE: Final = 256  # levels of detail are 8.8 fixed point


@dataclass
class Request:
    """One texture message's operands, as words.

    `kind` is `filter`, `gather`, `fetch`, or `gradient`, which makes the two words that a later `filter`
    takes as its level of detail. Theirs is a model: the level in 8.8, as Mesa reads it, then as a float.
    """

    kind: str
    texture: Words
    sampler: Words
    coords: list[Words]
    cube: bool = False  # the first coordinate's top bits are the face
    layer: Array | None = None  # integers
    reference: Words | None = None
    offsets: Words | None = None  # a signed byte for each axis
    lod_mode: str = "zero"  # or computed, computed_bias, explicit, grdesc
    lod: Array = field(default_factory=lambda: word(0))  # a fetch's is the level itself
    sample: Array = field(default_factory=lambda: word(0))
    component: int = 0
    ddy: list[Words] | None = None  # of a gradient from derivatives, whose `coords` are ddx
    clamped: bool = False  # a gradient's level is kept within the sampler's and the image's


def _by_handle(*handles: Words) -> Iterator[tuple[list[int], Mask | slice]]:
    """Each combination of handles, and the lanes that have it."""
    columns = np.stack(np.broadcast_arrays(*handles), axis=1)
    for row, same in by_descriptor(columns):
        yield row, slice(None) if same.all() else same


def _fetch_at(lanes: Lanes, image: Image, place: tuple[Array, Mask], chosen: Mask | slice) -> Words:
    rows, exists = place
    if lanes.batch.probe.watchers:
        lanes.batch.probe.texels(Kind.LOAD, image, lanes.places[chosen], rows[chosen], exists[chosen])
    return texture.fetch(image, rows, exists)


def _fixed_point(words: Array) -> Floats:
    return words.astype(np.int16).astype(np.float32) / np.float32(_LOD_ONE)


def run_request(lanes: Lanes, request: Request) -> list[Words]:
    """The four channels, or a gradient's two words."""
    result = np.zeros((4, lanes.count), np.uint32)
    sampler_handle = word(0) if request.kind == "fetch" else request.sampler
    lanes.require_shared(request.texture, "the texture's descriptor")
    lanes.require_shared(sampler_handle, "the sampler's descriptor")
    for (texture_handle, sampler), chosen in _by_handle(request.texture, sampler_handle):
        image = lanes.bindings.texture(texture_handle)
        if request.kind == "fetch":
            texels = _fetch_at(lanes, image, _locate(lanes, request, image), chosen)
        else:
            lookup = _lookup(lanes, request, image)
            texels = _sample(lanes, request, image, lanes.bindings.sampler(sampler), lookup)
            if lookup.taps:
                lanes.batch.probe.sampled(image, lanes.places, lookup.taps, chosen)
        result[:, chosen] = texels.T[:, chosen]
    return list(result)


def _offsets(lanes: Lanes, request: Request, axes: int) -> list[Array]:
    if request.offsets is None:
        return []
    return [
        (lanes.spread(request.offsets) >> 8 * axis).astype(np.int8).astype(np.int64) for axis in range(axes)
    ]


def _signed(lanes: Lanes, words: Array) -> Array:
    return lanes.spread(words).astype(np.int32).astype(np.int64)


def _coords(lanes: Lanes, words: list[Words], image: Image) -> list[Words]:
    """A texture with more axes than the instruction has is read at zero along the others."""
    return [lanes.spread(value) for value in [*words, word(0), word(0)][: image.axes]]


def _locate(lanes: Lanes, request: Request, image: Image) -> tuple[Array, Mask]:
    coords = [_signed(lanes, value) for value in _coords(lanes, request.coords, image)]
    for axis, offset in enumerate(_offsets(lanes, request, len(coords))):
        coords[axis] = coords[axis] + offset
    layer = 0 if request.layer is None else _signed(lanes, request.layer)
    sample = _signed(lanes, request.sample) if image.samples > 1 else 0
    return texture.locate(image, coords, layer, _signed(lanes, request.lod), sample)


def _lookup(lanes: Lanes, request: Request, image: Image) -> texture.Lookup:
    coords = _coords(lanes, request.coords, image)
    layer = None if request.layer is None else lanes.spread(request.layer).astype(np.int64)
    if request.cube and request.ddy is None:
        layer = np.minimum(coords[0] >> FACE_SHIFT, 5).astype(np.int64) + (0 if layer is None else 6 * layer)
        rest = coords[0] & (1 << FACE_SHIFT) - 1  # s lies in 0..1, so its top bits are known
        coords[0] = np.where(rest == 0, rest, rest | 1 << FACE_SHIFT)
    reference = None if request.reference is None else as_floats(lanes.spread(request.reference))
    offsets = _offsets(lanes, request, len(coords))
    return texture.Lookup(list(map(as_floats, coords)), layer, offsets, reference, lanes.batch.probe.taps())


def _quad_lod(lanes: Lanes, image: Image, lookup: texture.Lookup) -> Floats:
    layer = None if lookup.layer is None else lanes.by_place(lookup.layer)
    whole = replace(lookup, coords=[lanes.by_place(axis) for axis in lookup.coords], layer=layer)
    lod: Floats = texture.implicit_lod(image, whole)[lanes.places]
    return lod


def _sample(lanes: Lanes, request: Request, image: Image, sampler: Sampler, lookup: texture.Lookup) -> Words:
    given = lanes.spread(request.lod)
    if request.kind == "gather":
        return texture.gather(image, sampler, lookup, request.component)[:, _GATHER_ORDER]
    if request.kind == "gradient":
        return _gradient(lanes, request, image, sampler, lookup)
    floor = None
    if request.lod_mode == "computed":
        lod = _quad_lod(lanes, image, lookup)
    elif request.lod_mode == "computed_bias":  # the high half is a lower bound, or zero
        lod = _quad_lod(lanes, image, lookup) + _fixed_point(given)
        floor = np.where(given >> 16, _fixed_point(given >> 16), np.float32(-np.inf))
    else:
        lod = as_floats(given) if request.lod_mode == "grdesc" else _fixed_point(given)
    return texture.sample(image, sampler, lookup, lod, floor)


def _gradient(
    lanes: Lanes, request: Request, image: Image, sampler: Sampler, lookup: texture.Lookup
) -> Words:
    if request.ddy is None:
        lod = _quad_lod(lanes, image, lookup)
    else:
        lod = texture.gradient_lod(
            image, lookup.coords, list(map(as_floats, _coords(lanes, request.ddy, image)))
        )
    unrounded = replace(sampler, mip_filter=sampler.mip_filter and "linear")
    reported = texture.query_lod(image, unrounded, lod)[0 if request.clamped else 1]
    fixed = np.rint(np.fmin(np.fmax(reported, -128), 127) * _LOD_ONE).astype(np.int16).view(np.uint16)
    return np.column_stack([fixed.astype(np.uint32), float_bits(lod), fixed * 0, fixed * 0])


def _texel(lanes: Lanes, image: Image, xy: Array, zw: Array) -> tuple[Array, Mask]:
    """Coordinates are 16 bits each, but for a lone x."""
    xy, zw = lanes.spread(xy).astype(np.int64), lanes.spread(zw).astype(np.int64)
    if lanes.bindings.generation.splits_layer_from_depth:
        third, layer = zw & 0xFFFF, zw >> 16
    else:
        layer, third = (zw * 0, zw) if image.dim == "3d" else np.divmod(zw, image.samples)
    coords = [xy] if image.axes == 1 else [xy & 0xFFFF, xy >> 16, third][: image.axes]
    return texture.locate(image, coords, layer, 0, 0 if image.dim == "3d" else third)


def load_texel(lanes: Lanes, handle: Words, xy: Words, zw: Words) -> list[Words]:
    lanes.require_shared(handle, "the image's descriptor")
    result = np.zeros((4, lanes.count), np.uint32)
    for (one,), chosen in _by_handle(handle):
        image = lanes.bindings.storage_image(one)
        result[:, chosen] = _fetch_at(lanes, image, _texel(lanes, image, xy, zw), chosen).T[:, chosen]
    return list(result)


def texel_address(lanes: Lanes, handle: Words, xy: Words, zw: Words) -> list[Words]:
    """The address, zero outside the image, and a conversion word. Here that word is the image's handle."""
    lanes.require_shared(handle, "the image's descriptor")
    addresses = np.zeros(lanes.count, np.int64)
    for (one,), chosen in _by_handle(handle):
        image = lanes.bindings.storage_image(one)
        rows, exists = _texel(lanes, image, xy, zw)
        addresses[chosen] = ((lanes.bindings.image_address(image) + _TEXEL_BYTES * rows) * exists)[chosen]
    return [*split_address(addresses), handle]


def store_texel(lanes: Lanes, addresses: Array, conversion: Words, words: list[Words]) -> None:
    texels = np.stack([lanes.spread(value) for value in [*words, word(0), word(0), word(0)][:4]], axis=1)
    addresses = lanes.spread(addresses)
    lanes.require_shared(conversion, "the conversion word")
    for (handle,), chosen in _by_handle(conversion):
        image = lanes.bindings.storage_image(handle)
        selected, writing = np.zeros((2, lanes.count), np.bool_)
        selected[chosen] = writing[lanes.writers()] = True
        writing &= selected & (addresses != 0)
        rows = (addresses - lanes.bindings.image_address(image)) // _TEXEL_BYTES
        if ((rows < 0) | (rows >= len(image.texels)))[writing].any():
            raise SimulationError("the address is not of the image that the conversion word describes")
        if lanes.batch.probe.watchers:
            lanes.batch.probe.texels(Kind.STORE, image, lanes.places, rows, writing)
        texture.store(image, rows, writing, texels)
