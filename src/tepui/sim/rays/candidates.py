"""Everything in a scene that some rays meet, after the culling that their flags and masks ask for.

This follows the chapter "Ray Traversal" of the Vulkan specification. A tree of bounds saves time, and changes
no result.
"""

from __future__ import annotations

from typing import Final
from weakref import WeakKeyDictionary

import numpy as np

from tepui.ir.ops import rays as ops
from tepui.sim.arrays import Array, Floats, Mask
from tepui.sim.rays import scene as scenes
from tepui.sim.rays.intersect import cross_triangles, to_object_space
from tepui.sim.rays.scene import Geometry, Instance, Scene
from tepui.sim.rays.values import Rays

_BRANCHES: Final = 4
_MARGIN: Final = 1e-5  # of a bound's size and distance, by which the tree errs on the safe side
_RAYS_AT_ONCE: Final = 1 << 13


def _span(origin: Array, direction: Array, corners: Array) -> tuple[Array, Array]:
    """The t at which each ray's line enters its box, and that at which it leaves."""
    enters, leaves = np.full(len(origin), -np.inf), np.full(len(origin), np.inf)
    with np.errstate(all="ignore"):
        for axis in range(3):
            start, step = origin[:, axis].astype(np.float64), direction[:, axis]
            low, high = (corners[:, 0, axis] - start) / step, (corners[:, 1, axis] - start) / step
            # 0 / 0, of a ray that runs along a face, sets no bound.
            enters, leaves = np.fmax(enters, np.minimum(low, high)), np.fmin(leaves, np.maximum(low, high))
    return enters, leaves


def _nearby_order(centres: Array) -> Array:
    """Along a Morton curve."""
    size = np.ptp(centres, axis=0).max() or 1
    cells = ((centres - centres.min(axis=0)) / size * 1023).astype(np.int64)
    return np.argsort(sum((cells >> bit & 1) @ [1, 2, 4] << 3 * bit for bit in range(10)), kind="stable")


class _Tree:
    """Over things with these points each. Those with a point that is not finite are left out."""

    def __init__(self, points: Array) -> None:
        kept = np.flatnonzero(np.isfinite(points).all(axis=(1, 2)))
        self.levels: list[Array] = []  # bounds, from the root down
        self._order = kept
        if len(kept):
            finite = points[kept].astype(np.float64)
            low, high = finite.min(axis=1), finite.max(axis=1)
            order = _nearby_order(low + high)
            margin = _MARGIN * (np.abs(low) + np.abs(high)).max(axis=1, keepdims=True)
            self._order, self.levels = kept[order], [np.stack([low - margin, high + margin], axis=1)[order]]
        while self.levels and len(below := self.levels[0]) > 1:
            starts = np.arange(0, len(below), _BRANCHES)
            merged = np.minimum.reduceat(below[:, 0], starts), np.maximum.reduceat(below[:, 1], starts)
            self.levels.insert(0, np.stack(merged, axis=1))

    def corners(self) -> Array:
        """Of the root's bounds."""
        root = self.levels[0][0] if self.levels else np.full((2, 3), np.nan)
        return np.asarray(root[np.arange(8)[:, None] >> np.arange(3) & 1, np.arange(3)])

    def near(self, origin: Floats, direction: Floats, tmax: Floats) -> tuple[Array, Array]:
        """Pairs of a ray and a thing that it may meet."""
        usable = np.isfinite(origin.sum(axis=1) + direction.sum(axis=1))  # else it would meet everything
        origin, direction, rays = origin.copy(), direction.copy(), np.flatnonzero(usable & bool(self.levels))
        nodes = np.zeros_like(rays)
        for depth, bounds in enumerate(self.levels):
            if depth:
                rays = rays.repeat(_BRANCHES)
                nodes = (nodes[:, None] * _BRANCHES + np.arange(_BRANCHES)).ravel()
                rays, nodes = rays[nodes < len(bounds)], nodes[nodes < len(bounds)]
            enters, leaves = _span(origin.take(rays, 0), direction.take(rays, 0), bounds.take(nodes, 0))
            met = np.maximum(enters, 0) <= np.minimum(leaves, tmax[rays]) * (1 + _MARGIN)
            rays, nodes = rays[met], nodes[met]
        return rays, self._order[nodes]


class _Bottom:
    """The primitives of some geometries of one kind, in one list."""

    def __init__(self, geometries: tuple[Geometry, ...]) -> None:
        counts = [len(geometry) for geometry in geometries]
        self.corners = np.concatenate([geometry.corners for geometry in geometries])
        self.is_box = self.corners.shape[1] == 2
        self.geometry = np.arange(len(counts)).repeat(counts)
        self.primitive = np.concatenate([np.arange(count) for count in counts])
        self.opaque = np.array([geometry.opaque for geometry in geometries], np.bool_)[self.geometry]
        self.tree = _Tree(self.corners)


class _Top:
    def __init__(self, scene: Scene) -> None:
        numbered = [(number, each) for number, each in enumerate(scene.instances) if each.geometries]
        shared = {key: at for at, key in enumerate(dict.fromkeys(each.geometries for _, each in numbered))}
        self.bottoms = [_Bottom(geometries) for geometries in shared]
        self.bottom_of = np.array([shared[each.geometries] for _, each in numbered], np.intp)
        self.rows = Rays.joined(_row(number, each) for number, each in numbered)
        self.flags = np.array([each.flags for _, each in numbered], np.uint32)
        self.masks = np.array([each.mask for _, each in numbered], np.uint32)
        local = np.array([bottom.tree.corners() for bottom in self.bottoms]).reshape(-1, 8, 3)[self.bottom_of]
        columns = self.rows["object_to_world"].reshape(-1, 4, 3)
        self.tree = _Tree(local @ columns[:, :3] + columns[:, 3:])

    def candidates(self, rays: Rays) -> tuple[Array, Rays]:
        """Whose each is, and the candidates."""
        owners, instances = self.tree.near(rays["world_origin"], rays["world_direction"], rays["t"])
        visible = self.masks[instances] & rays["cull_mask"][owners] != 0
        found = [(owners[:0], rays[:0])]
        for number in np.unique(self.bottom_of[instances[visible]]):
            chosen = visible & (self.bottom_of[instances] == number)
            found.append(self._within(self.bottoms[number], rays, owners[chosen], instances[chosen]))
        return np.concatenate([each for each, _ in found]), Rays.joined(each for _, each in found)

    def _within(self, bottom: _Bottom, rays: Rays, owners: Array, instances: Array) -> tuple[Array, Rays]:
        inverse = self.rows["world_to_object"][instances].reshape(-1, 4, 3).swapaxes(1, 2)
        origin, direction = to_object_space(
            inverse, rays["world_origin"][owners], rays["world_direction"][owners]
        )
        pairs, primitives = bottom.tree.near(origin, direction, rays["t"][owners])
        owners, instances = owners[pairs], instances[pairs]
        origin, direction = origin[pairs], direction[pairs]
        corners, tmax = bottom.corners[primitives], rays["t"][owners]
        flags, own_flags = rays["flags"][owners], self.flags[instances]
        if bottom.is_box:  # a box that ends before tmin is let through, as Vulkan allows and drivers do
            enters, leaves = _span(origin, direction, corners)
            t = np.maximum(enters, 0).astype(np.float32)
            kept = (np.maximum(enters, 0) <= np.minimum(leaves, tmax)) & (flags & ops.SKIP_BOXES == 0)
        else:
            crossing = cross_triangles(origin, direction, corners)
            t = crossing.divided(crossing.t)
            front = (crossing.determinant > 0) ^ (own_flags & scenes.FLIP_FACING != 0)
            kept = (
                crossing.inside & (rays["tmin"][owners] < t) & (t < tmax) & (flags & ops.SKIP_TRIANGLES == 0)
            )
            culled = flags & np.where(front, ops.CULL_FRONT_FACING, ops.CULL_BACK_FACING) != 0
            kept &= ~culled | (own_flags & scenes.CULL_DISABLE != 0)
        opaque = _forced(bottom.opaque[primitives], own_flags, scenes.FORCE_OPAQUE, scenes.FORCE_NO_OPAQUE)
        opaque = _forced(opaque, flags, ops.OPAQUE, ops.NO_OPAQUE)
        kept &= flags & np.where(opaque, ops.CULL_OPAQUE, ops.CULL_NO_OPAQUE) == 0
        hits, owners, primitives = self.rows[instances[kept]], owners[kept], primitives[kept]
        for name in ("world_origin", "world_direction", "tmin", "flags", "cull_mask"):
            hits[name] = rays[name][owners]
        hits["object_origin"], hits["object_direction"], hits["t"] = origin[kept], direction[kept], t[kept]
        hits["geometry_index"] = bottom.geometry[primitives]
        hits["primitive_index"] = bottom.primitive[primitives]
        hits["opaque"] = hits["box_opaque"] = opaque[kept]
        hits["is_box"] = hits["type"] = bottom.is_box
        if not bottom.is_box:
            weights = np.stack([crossing.divided(crossing.i), crossing.divided(crossing.j)], 1)
            hits["barycentrics"] = weights[kept]
            hits["positions"], hits["front_face"] = corners[kept].reshape(-1, 9), front[kept]
            hits["hit_kind"] = np.where(front[kept], ops.FRONT_FACE, ops.BACK_FACE)
        return owners, hits


def _row(number: int, instance: Instance) -> Rays:
    row = Rays(1)
    row["instance_id"], row["custom_index"] = number, instance.custom_index
    row["record_offset"] = instance.record_offset
    row["object_to_world"] = instance.object_to_world.T.ravel()
    row["world_to_object"] = instance.world_to_object.T.ravel()
    return row


def _forced(opaque: Mask, flags: Array, on: int, off: int) -> Mask:
    return np.asarray((opaque | (flags & on != 0)) & (flags & off == 0))


_TOPS: Final[WeakKeyDictionary[Scene, _Top]] = WeakKeyDictionary()


def find_candidates(scene: Scene, rays: Rays) -> tuple[Array, Rays]:
    """Whose each is, and the candidates. Those of one ray are together, the nearest first.

    A ray's `t` is its tmax, and a box's `t` is where the ray enters it.
    """
    if scene not in _TOPS:
        _TOPS[scene] = _Top(scene)
    all_owners, all_hits = [np.zeros(0, np.intp)], [rays[:0]]
    for first in range(0, len(rays), _RAYS_AT_ONCE):
        owners, hits = _TOPS[scene].candidates(rays[first : first + _RAYS_AT_ONCE])
        order = np.lexsort(
            (hits["primitive_index"], hits["geometry_index"], hits["instance_id"], hits["t"], owners)
        )
        all_owners.append(owners[order] + first)
        all_hits.append(hits[order])
    return np.concatenate(all_owners), Rays.joined(all_hits)
