"""Builds a scene's acceleration structure, as a driver would: `targets/amd/rays/bvh.py` has the outline,
and `instructions.py` the fields that only the hardware reads.

Every tree is balanced, which bounds the stack that a shader needs. Each node's parent is recorded too, as
Mesa's traversal climbs back through the tree when its own stack overflows.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final
from weakref import WeakKeyDictionary

import numpy as np

from tepui.errors import LimitError
from tepui.sim.arrays import Array, Words, float_bits
from tepui.sim.rays import scene as scenes
from tepui.sim.rays.scene import Geometry, Instance, Scene
from tepui.targets.amd.isa.chip import Chip
from tepui.targets.amd.rays import bvh

_BOX_BYTES: Final = 128
_HEADER_BYTES: Final = 128
_STEPS: Final = 1 << 12  # across a box of 8, in which its children's corners are given
_NO_ROTATION: Final = 0x7F
_PLAIN_BARYCENTRICS: Final = 9  # i and j are the weights of the second and third corners
_INDEX_BITS: Final = 28
_INDICES_AT: Final = 384  # in bits: the geometry's index ends here, and the primitive's begins
_PAIR_AT: Final = 1024 - 29  # likewise: triangles are described in pairs, from the node's end back
# An instance's box is widened by this much of its coordinates, since rays are rounded on their way into it.
_SLACK: Final = 2.0**-18

_BUILT: Final[WeakKeyDictionary[Scene, dict[tuple[str, int], Words]]] = WeakKeyDictionary()


@dataclass
class _Leaves:
    nodes: Words  # a row each
    type: int
    bounds: Array  # (n, 2, 3)
    masks: Array | None = None  # of instances


@dataclass
class _Box:
    """Its children are boxes, numbered from `first_box`, and then leaves, placed from `first_leaf`."""

    parent: int
    first_box: int
    boxes: int
    first_leaf: int
    leaves: list[int]
    bounds: Array  # of each child


def _split(chosen: Array, centres: Array, parts: int) -> list[Array]:
    """Splits evenly, each time across the axis on which the centres are most spread."""
    if parts == 1 or len(chosen) < 2:
        return [chosen]
    order = chosen[np.argsort(centres[chosen, np.ptp(centres[chosen], axis=0).argmax()], kind="stable")]
    middle = len(order) // 2
    return _split(order[:middle], centres, parts // 2) + _split(order[middle:], centres, parts // 2)


def _around(bounds: Array) -> Array:
    """The box around some boxes."""
    return np.stack([bounds[:, 0].min(axis=0), bounds[:, 1].max(axis=0)])


def _tree(bounds: Array, width: int) -> list[_Box]:
    """Breadth first, so that each box's children of one kind lie together."""
    centres, pending = bounds.mean(axis=1), [(np.arange(len(bounds)), -1)]
    boxes: list[_Box] = []
    placed = 0
    for number, (chosen, parent) in enumerate(pending):
        parts = list(chosen[:, None]) if len(chosen) <= width else _split(chosen, centres, width)
        inner, leaves = [p for p in parts if len(p) > 1], [int(p[0]) for p in parts if len(p) == 1]
        children = np.array([*(_around(bounds[part]) for part in inner), *bounds[leaves]]).reshape(-1, 2, 3)
        boxes.append(_Box(parent, len(pending), len(inner), placed, leaves, children))
        pending += [(part, number) for part in inner]
        placed += len(leaves)
    return boxes


def _box_id(number: int) -> int:
    return bvh.NO_NODE if number < 0 else number * _BOX_BYTES // 8 + bvh.BOX


def _box_of_4(children: list[int], bounds: Array) -> Words:
    """Four ids, and then each child's lowest and highest corner."""
    words = np.zeros(_BOX_BYTES // 4, np.uint32)
    words[:4], words[4:28] = bvh.NO_NODE, float_bits(np.nan)
    words[: len(children)], words[4 : 4 + bounds.size] = children, float_bits(bounds).reshape(-1)
    return words


def _quantised(bounds: Array, types: Array, sizes: Array, masks: Array, room: int) -> tuple[Words, Words]:
    """A frame (its origin, its sides as powers of two, and the count), and three words for each child."""
    children = np.tile(np.array([0xFFFFFFFF, 0xFFF, 0], np.uint32), (room, 1))
    if not len(bounds):
        return np.zeros(4, np.uint32), children.reshape(-1)
    origin, end = _around(bounds).astype(np.float64)
    exponents = np.clip(np.frexp(np.nextafter(end - origin, 0))[1] + 127, 1, 254)
    exponents[end == origin] = 1
    steps = (bounds - origin) / np.ldexp(1 / _STEPS, exponents - 127)
    low = np.clip(np.floor(steps[:, 0]), 0, _STEPS - 1).astype(np.int64).T
    high = np.clip(np.ceil(steps[:, 1]) - 1, 0, _STEPS - 1).astype(np.int64).T
    children[: len(bounds), 0] = low[0] | low[1] << 12
    children[: len(bounds), 1] = low[2] | high[0] << 12 | masks << 24
    children[: len(bounds), 2] = high[1] | high[2] << 12 | types << 24 | sizes << 28
    packed = sum(int(exponent) << 8 * axis for axis, exponent in enumerate(exponents)) | len(bounds) - 1 << 28
    return np.array([*float_bits(origin), packed], np.uint32), children.reshape(-1)


def _box_of_8(box: _Box, first_leaf: int, leaves: _Leaves) -> Words:
    is_leaf = np.arange(len(box.bounds)) >= box.boxes
    masks = np.full(len(is_leaf), 0xFF)
    if leaves.masks is not None:
        masks[is_leaf] = leaves.masks[box.leaves]
    types, sizes = np.where(is_leaf, leaves.type, bvh.BOX), np.where(is_leaf, leaves.nodes.shape[1] // 32, 1)
    frame, children = _quantised(box.bounds, types, sizes, masks, 8)
    firsts = [box.first_box * _BOX_BYTES // 8, first_leaf - leaves.type, _box_id(box.parent)]
    return np.array([*firsts, *frame, _NO_ROTATION, *children], np.uint32)


def _structure(leaves: _Leaves, width: int) -> Words:
    """The header, each node's parent counting back from the root, the boxes and the leaves."""
    if len(leaves.nodes) > bvh.MOST_LEAVES:
        raise LimitError(f"a scene or an instance holds at most {bvh.MOST_LEAVES:,} things")
    boxes, step = _tree(leaves.bounds, width), leaves.nodes.shape[1] // 2  # in ids
    start = len(boxes) * _BOX_BYTES // 8
    parents = np.zeros((start + len(leaves.nodes) * step) // 8, np.uint32)
    encoded = []
    for number, box in enumerate(boxes):
        first_leaf = start + box.first_leaf * step + leaves.type
        children = [_box_id(box.first_box + n) for n in range(box.boxes)]
        children += range(first_leaf, first_leaf + len(box.leaves) * step, step)
        parents[[child // 8 for child in children]] = _box_id(number)
        encoded.append(_box_of_4(children, box.bounds) if width == 4 else _box_of_8(box, first_leaf, leaves))
        if width == 8 and leaves.type == bvh.INSTANCE:
            leaves.nodes[box.leaves, 14] = _box_id(number)  # with 8 children, a node names its own parent
    parents[0] = bvh.NO_NODE
    links = parents[::-1] if width == 4 else parents[:0]
    header = np.zeros(_HEADER_BYTES // 4 + -len(links) % (_BOX_BYTES // 4), np.uint32)
    header[0] = header.nbytes + links.nbytes
    order = [leaf for box in boxes for leaf in box.leaves]
    return np.concatenate([header, links, *encoded, leaves.nodes[order].reshape(-1)])


def _put_bits(nodes: Words, at: int, values: Array | int) -> None:
    """ORs a field of up to 32 bits into every node."""
    shifted = np.asarray(values).astype(np.uint64) << np.uint64(at % 32)
    for word in range(at // 32, min(at // 32 + 2, nodes.shape[1])):
        nodes[:, word] |= (shifted >> np.uint64(32 * (word - at // 32))).astype(np.uint32)


def _primitives_of_4(corners: Array, primitive: Array, geometry: Array, opaque: Array) -> Words:
    nodes, at = np.zeros((len(corners), 16), np.uint32), 0
    if corners.shape[1] == 3:
        at = bvh.TRIANGLE_INDICES_AT // 4
        nodes[:, :9], nodes[:, 15] = float_bits(corners).reshape(-1, 9), _PLAIN_BARYCENTRICS | opaque << 7
    nodes[:, at], nodes[:, at + 1] = primitive, geometry | opaque * bvh.FORCES_OPAQUE
    return nodes


def _primitives_of_8(corners: Array, primitive: Array, geometry: Array, opaque: Array) -> Words:
    """The format can compress many triangles into a node. Here each has its own."""
    nodes, is_triangle = np.zeros((len(corners), 32), np.uint32), corners.shape[1] == 3
    # The header has the sizes of coordinates, and then of the two kinds of index.
    for at, size in ((0, 31), (5, 31), (10, 31)) if is_triangle else ():
        _put_bits(nodes, at, size)
    for at, size in ((20, _INDEX_BITS // 2), (24, _INDEX_BITS // 2), (32, _INDEX_BITS), (37, _INDEX_BITS)):
        _put_bits(nodes, at, size)
    _put_bits(nodes, 42, _INDICES_AT)
    for n, words in enumerate(float_bits(corners).reshape(-1, 3 * corners.shape[1]).T):
        _put_bits(nodes, bvh.Format(8).corners_at + 32 * n, words)
    _put_bits(nodes, _INDICES_AT - _INDEX_BITS, geometry)
    _put_bits(nodes, _INDICES_AT, primitive)
    # The last pair: no second triangle, and the first's opacity and three vertices. Two of 15 mark a box.
    _put_bits(nodes, _PAIR_AT, 1 | opaque << 16 | (0x210 if is_triangle else 0x0FF) << 17)
    return nodes


def _primitives(geometries: tuple[Geometry, ...], width: int) -> _Leaves:
    corners = np.concatenate([geometry.corners for geometry in geometries])
    counts = [len(geometry) for geometry in geometries]
    primitive = np.concatenate([np.arange(count) for count in counts])
    geometry = np.arange(len(counts)).repeat(counts)
    opaque = np.array([int(each.opaque) for each in geometries]).repeat(counts)
    active = ~np.isnan(corners).any(axis=(1, 2))
    corners = corners[active]
    encode = _primitives_of_4 if width == 4 else _primitives_of_8
    nodes = encode(corners, primitive[active], geometry[active], opaque[active])
    kind = bvh.PROCEDURAL if width == 4 and corners.shape[1] == 2 else bvh.TRIANGLE
    return _Leaves(nodes, kind, _finite(np.stack([corners.min(axis=1), corners.max(axis=1)], axis=1)))


def _finite(bounds: Array) -> Array:
    """Small enough that a box's side is a float."""
    return np.asarray(np.clip(bounds, -(2.0**126), 2.0**126), np.float32)


def _pointer_flags(instance: Instance) -> int:
    flags = instance.flags
    named = [
        flags & scenes.FORCE_OPAQUE,
        flags & scenes.FORCE_NO_OPAQUE,
        flags & scenes.CULL_DISABLE or instance.has_boxes,
        flags & scenes.FLIP_FACING,
    ]
    lacks = 256 if instance.has_boxes else 512  # as the ray flags that skip triangles and boxes
    return sum(bool(flag) << bit for bit, flag in enumerate(named)) | lacks


def _flags_for_shaders(flags: int) -> int:
    return (
        bool(flags & scenes.FORCE_OPAQUE) * bvh.FORCES_OPAQUE
        | (not flags & scenes.FORCE_NO_OPAQUE) * bvh.ALLOWS_OPAQUE
        | bool(flags & scenes.CULL_DISABLE) * bvh.NEVER_CULLED
        | bool(flags & scenes.FLIP_FACING) * bvh.FLIPS_FACING
    )


def _instance_node(instance: Instance, number: int, base: int, bounds: Array, chip: Chip) -> Words:
    at, wide = bvh.Format(chip.bvh_width), chip.bvh_width == 8
    base |= _pointer_flags(instance) << bvh.POINTER_FLAGS_AT if bvh.HAS_POINTER_FLAGS[chip.gen] else 0
    above_offset = instance.mask << 24 if wide else _flags_for_shaders(instance.flags)
    fields: dict[int, Array | list[int]] = {
        at.base_at: [base & 0xFFFFFFFF, base >> 32],
        at.world_to_object_at: float_bits(instance.world_to_object).reshape(-1),
        at.object_to_world_at: float_bits(instance.object_to_world).reshape(-1),
        at.custom_index_at: [instance.custom_index | (0 if wide else instance.mask << 24)],
        at.record_offset_at: [instance.record_offset | above_offset],
        at.instance_id_at: [number],
    }
    if wide:  # it is a box too, whose one child is the root
        types, sizes, masks = np.array([[bvh.BOX], [1], [0xFF]])
        fields[64] = np.concatenate(_quantised(bounds[None], types, sizes, masks, 4))
    words = np.zeros(64 if wide else 32, np.uint32)
    for start, values in fields.items():
        words[start // 4 : start // 4 + len(values)] = values
    return words


def _in_world(instance: Instance, bounds: Array) -> Array:
    matrix = instance.object_to_world.astype(np.float64)
    terms = matrix[:, :3] * bounds[:, None, :]
    slack = _SLACK * (np.abs(terms).max(axis=0).sum(axis=1) + np.abs(matrix[:, 3]))
    low, high = terms.min(axis=0).sum(axis=1) - slack, terms.max(axis=0).sum(axis=1) + slack
    return _finite(np.stack([low, high]) + matrix[:, 3])


def _build(scene: Scene, address: int, chip: Chip) -> Words:
    """The top level comes last, and the header that the scene's address points at says where."""
    width, parts, size = chip.bvh_width, [np.zeros(_HEADER_BYTES // 4, np.uint32)], _HEADER_BYTES
    shared: dict[tuple[Geometry, ...], tuple[int, Array] | None] = {}  # a base, and the box around it all
    nodes, bounds, masks = [], [], []
    for number, instance in enumerate(scene.instances):
        geometries = instance.geometries
        if geometries and geometries not in shared:
            leaves, shared[geometries] = _primitives(geometries, width), None
            if len(leaves.nodes):
                words = _structure(leaves, width)
                shared[geometries] = (address + size + int(words[0])) // 8, _around(leaves.bounds)
                parts.append(np.pad(words, (0, -len(words) % (_BOX_BYTES // 4))))
                size += parts[-1].nbytes
        if (below := shared.get(geometries)) is not None:
            nodes.append(_instance_node(instance, number, *below, chip))
            bounds.append(_in_world(instance, below[1]))
            masks.append(instance.mask)
    rows = np.array(nodes, np.uint32).reshape(-1, 8 * width)
    top = _structure(_Leaves(rows, bvh.INSTANCE, np.reshape(bounds, (-1, 2, 3)), np.array(masks, int)), width)
    parts[0][0] = size + int(top[0])
    return np.concatenate([*parts, top])


def structure_of(scene: Scene, address: int, chip: Chip) -> Words:
    """The memory to map at `address`. It is built once, and kept for as long as the scene."""
    built = _BUILT.setdefault(scene, {})
    if (chip.name, address) not in built:
        built[chip.name, address] = _build(scene, address, chip)
    return built[chip.name, address]
