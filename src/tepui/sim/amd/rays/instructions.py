"""The instructions that test each lane's ray against one node of a bounding volume hierarchy.

Boxes are tested exactly, widened by a few units in the last place as the hardware's are, and always sorted
nearest first. Triangles go by the model that the interpreter uses.

The nodes, by dword unless it says bits. `structures.py` writes them.

    4 wide   box         0-3 the children's ids; 4-27 each one's lowest and highest corner
             triangle    0-8 its corners; 15 which of them i and j are the weights of
    8 wide   box         0, 1 the ids of its first box and first leaf; 3-6 a frame; 7 its rotation;
                         8-31 children
             instance    0-11 world to object; 12, 13 its base; 15 its mask and the user's data;
                         16-19 a frame; 20-31 children
             primitive   bits 0-51 a header; 52-339 the corners; 356-383 the geometry; 384-411 the primitive;
                         995-1023 a pair of triangles: their opacity, and which corners each has

A *frame* is an origin, and then three exponents of its sides and the count of children less one. A child has
three dwords, each with two of its six coordinates in 12-bit steps. Above those, the second has its mask,
and the third its type and its size.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

import numpy as np

from tepui.sim import floats
from tepui.sim.amd.images import descriptor
from tepui.sim.amd.waves import Action, Waves
from tepui.sim.arrays import Array, Floats, Mask, Words, as_floats, float_bits
from tepui.sim.machine.fault import Fault
from tepui.sim.machine.watch import Kind
from tepui.sim.rays.intersect import Crossing, cross_triangles, to_object_space
from tepui.targets.amd.isa import opcode as o
from tepui.targets.amd.isa.inst import Inst

_TRIANGLE, _BOX, _INSTANCE, _PROCEDURAL = 0, 5, 6, 7
_NONE: Final = 0xFFFFFFFF
_INFINITY, _ONE = 0x7F800000, 0x3F800000
_GROWTH: Final = 1 + 2.0**-21
# The descriptor's last dword. Bits 0 to 9 are the top of its size.
_HAS_POINTER_FLAGS: Final = 1 << 23
_NEEDED: Final = 0x81000000  # its type, and that triangles give barycentrics
_NEEDED_FOR_8: Final = _NEEDED | 0x680000  # compressed nodes, sorting of all 8, and instance nodes
# A pointer's flags, from its bit 54.
_FLAGS_AT: Final = 22  # in the high dword
_OPAQUE, _NOT_OPAQUE, _NEVER_CULLED, _FLIPPED, _CULLS_BACK, _CULLS_FRONT = (1 << bit for bit in range(6))
_SKIPS_TRIANGLES: Final = 1 << 8


@dataclass
class _Rays:
    """Those of the active lanes, a row each."""

    inst: Inst
    waves: Waves
    addresses: Array  # of their nodes
    flags: Array
    tmax: Floats
    origin: Floats
    direction: Floats

    def node(self, chosen: Mask, size: int) -> Words:
        batch, addresses = self.waves.batch, self.addresses[chosen]
        rows, mapped = batch.space.load(addresses, size)
        if not mapped.all():
            batch.memory.check_scenes(addresses[~mapped])
            raise Fault(f"there is no acceleration structure at address {addresses[mapped.argmin()]:#x}")
        if batch.probe.watchers:
            lanes = self.waves.lane_numbers(self.waves.active)[chosen]
            batch.probe.addressed(Kind.LOAD, batch.space, lanes, addresses, size)
        return rows.view(np.uint32)


def _rays(inst: Inst, waves: Waves, pointer: Array, node: Array | int, tmax: Words, ray: Words) -> _Rays:
    words = descriptor(waves, inst.src2, 4)
    needed = _NEEDED_FOR_8 if inst.op.traits & o.MOVES_RAY else _NEEDED
    if words[3] & needed != needed or not words[1] >> 31:
        raise Fault("its descriptor is not of a BVH that sorts boxes and gives barycentrics")
    high = pointer[:, 1]
    flags: Array = np.zeros(len(pointer), np.uint32)
    if words[3] & _HAS_POINTER_FLAGS:
        high, flags = high & (1 << _FLAGS_AT) - 1, high >> _FLAGS_AT
    number = ((high.astype(np.uint64) << 32 | pointer[:, 0]) + node >> 3).astype(np.int64)  # of 64 bytes
    if (number > ((words[3] & 0x3FF) << 32 | words[2])).any():
        raise Fault("its node lies past the size in its descriptor")
    base = ((words[1] & 0xFF) << 32 | words[0]) << 8
    numbers = floats.flush(as_floats(np.ascontiguousarray(ray)))
    tmax = np.ascontiguousarray(tmax)
    return _Rays(inst, waves, base + 64 * number, flags, as_floats(tmax), numbers[:, :3], numbers[:, 3:6])


def _nearest_first(children: Array, bounds: Array, origin: Floats, inverse: Floats, tmax: Floats) -> Array:
    """The children that a ray meets, and then `_NONE`. `bounds` is (rays, children, 2, 3)."""
    planes = (bounds.astype(np.float64) - origin[:, None, None]) * inverse[:, None, None]
    backwards = np.signbit(inverse)[:, None]
    # A ray that runs within a face gives a NaN there, which counts as inside.
    entries, exits = (np.where(backwards, planes[:, :, 1 - n], planes[:, :, n]) for n in range(2))
    near = np.fmax(np.fmax(entries[..., 0], entries[..., 1]), np.fmax(entries[..., 2], 0))
    far = np.fmin(np.fmin(exits[..., 0], exits[..., 1]), np.fmin(exits[..., 2], tmax[:, None]))
    met = (near <= far * _GROWTH) & (near < np.inf) & (children != _NONE)
    met &= ~np.isnan(origin + np.sign(inverse)).any(axis=1, keepdims=True)
    order = np.argsort(np.where(met, near, np.inf), axis=1, kind="stable")
    return np.take_along_axis(np.where(met, children, _NONE), order, axis=1)


def _cross(rays: _Rays, chosen: Mask, corners: Words) -> tuple[Crossing, Mask, Mask]:
    """Also whether each triangle is hit and not culled, and whether that is on its back."""
    points = as_floats(np.ascontiguousarray(corners)).reshape(-1, 3, 3)
    crossing, flags = cross_triangles(rays.origin[chosen], rays.direction[chosen], points), rays.flags[chosen]
    back = (crossing.determinant < 0) ^ (flags & _FLIPPED != 0)
    culled = (flags & np.where(back, _CULLS_BACK, _CULLS_FRONT) != 0) & (flags & _NEVER_CULLED == 0)
    return crossing, crossing.inside & ~culled & (crossing.divided(crossing.t) >= 0), back


def _check_types(types: Array, known: list[int]) -> None:
    if not (is_known := np.isin(np.arange(16), known)[types]).all():
        raise Fault(f"the simulator has no BVH node of type {types[is_known.argmin()]}")


def _test_4(inst: Inst, waves: Waves, operands: Words) -> Words:
    """A box gives four ids. A triangle gives t, a divisor, i and j. The divisor's sign is its side."""
    rays, types = _rays(inst, waves, operands[:, :2], 0, operands[:, 2], operands[:, 3:9]), operands[:, 0] & 7
    _check_types(types, [_TRIANGLE, _BOX, _INSTANCE, _PROCEDURAL])
    results = np.full((len(types), 4), _NONE, np.uint32)  # the other types are the shader's to read
    if (boxes := types == _BOX).any():
        node, inverse = rays.node(boxes, 128), as_floats(operands[boxes, 9:])
        bounds = as_floats(node)[:, 4:28].reshape(-1, 4, 2, 3)
        results[boxes] = _nearest_first(node[:, :4], bounds, rays.origin[boxes], inverse, rays.tmax[boxes])
    if (triangles := types == _TRIANGLE).any():
        node, flags = rays.node(triangles, 64), rays.flags[triangles]
        if (node[:, 15] & 15 != 9).any():
            raise Fault("the simulator has no triangle whose corners are rotated")
        crossing, hit, _ = _cross(rays, triangles, node[:, :9])
        found = float_bits(np.stack([crossing.t, crossing.determinant, crossing.i, crossing.j], axis=1))
        found ^= (flags[:, None] & _FLIPPED != 0).astype(np.uint32) << 31
        hit &= flags & _SKIPS_TRIANGLES == 0
        results[triangles] = np.where(hit[:, None], found, [_INFINITY, _ONE, 0, 0])
    return results


def _bits(node: Words, at: int, size: int) -> Array:
    pair = node[:, at // 32] | node[:, min(at // 32 + 1, 31)].astype(np.uint64) << 32
    return np.asarray(pair >> at % 32 & (1 << size) - 1, np.uint32)


def _children(frame: Words, packed: Words, firsts: Words, masks: Array) -> tuple[Array, Array]:
    """The ids and bounds of a quantised box's children. Boxes follow on from one id, and leaves another."""
    a, b, c = packed.reshape(len(packed), -1, 3).transpose(2, 0, 1)
    steps = np.stack([a, a >> 12, b, b >> 12, c, c >> 12], axis=2).reshape(*a.shape, 2, 3) & 0xFFF
    sides = np.ldexp(1.0, (frame[:, 3:] >> [0, 8, 16] & 0xFF) - 127 - 12)
    bounds = as_floats(frame)[:, None, None, :3] + (steps + np.arange(2)[:, None]) * sides[:, None, None]
    types, sizes = c >> 24 & 15, 16 * (c >> 28)
    is_box = types == _BOX
    ends = [
        first[:, None] + (sizes * kind).cumsum(axis=1)
        for first, kind in zip(firsts.T, (is_box, ~is_box), strict=True)
    ]
    wanted = (b >> 24 & masks[:, None] != 0) & (np.arange(a.shape[1]) <= frame[:, 3:] >> 28)
    return np.where(wanted, np.where(is_box, *ends) - sizes + types, _NONE), bounds


def _primitives_of_8(rays: _Rays, chosen: Mask) -> Words:
    """t, u, v and the primitive of two triangles, then the geometry of each. The second is never there."""
    node, flags = rays.node(chosen, 128), rays.flags[chosen]
    pair, results = _bits(node, 995, 29), np.zeros((len(node), 10), np.uint32)
    is_box = pair >> 17 & 0xFF == 0xFF
    # The header must state coordinates of 32 bits and indices of 28, and the pair have no second triangle.
    plain = (node[:, 0] == np.where(is_box, 0x0EE00000, 0x0EE07FFF)) & (_bits(node, 32, 20) == 0x6039C)
    if not (plain & (pair & 0x7FFF == 1) & (is_box | (pair >> 17 == 0x210))).all():
        raise Fault("the simulator has only primitive nodes of one triangle or box, with no compression")
    crossing, hit, back = _cross(
        rays, chosen, np.stack([_bits(node, 52 + 32 * n, 32) for n in range(9)], axis=1)
    )
    opaque = ((pair >> 16 & 1 != 0) | (flags & _OPAQUE != 0)) & (flags & _NOT_OPAQUE == 0)
    results[:, 0] = np.where(hit & ~is_box, float_bits(floats.flush(crossing.divided(crossing.t))), _INFINITY)
    for column, weight, sign in ((1, crossing.i, is_box), (2, crossing.j, ~opaque)):
        results[:, column] = (
            float_bits(np.abs(floats.flush(crossing.divided(weight)))) | sign.astype(np.uint32) << 31
        )
    results[:, 3], results[:, 4] = _bits(node, 384, 28) << 1 | back & ~is_box, _INFINITY
    results[:, 8:] = _bits(node, 356, 28)[:, None] << 2 | 3
    return results


def _enter_instances(rays: _Rays, chosen: Mask, masks: Array, results: Words) -> None:
    """The base with its flags, the user's data, a byte for each child, and the ray in its space."""
    node, flags = rays.node(chosen, 128), rays.flags[chosen]
    matrices = as_floats(node)[:, :12].reshape(-1, 3, 4)
    origin, direction = map(
        floats.flush, to_object_space(matrices, rays.origin[chosen], rays.direction[chosen])
    )
    wanted = masks * (node[:, 15] >> 24 & masks != 0)
    children, bounds = _children(node[:, 16:20], node[:, 20:], np.zeros((len(node), 2), np.uint32), wanted)
    met = _nearest_first(children, bounds, origin, floats.rcp(direction), rays.tmax[chosen])
    overruled = np.where(flags & (_OPAQUE | _NOT_OPAQUE), (_OPAQUE | _NOT_OPAQUE) << _FLAGS_AT, 0)
    results[chosen, 2], results[chosen, 3] = node[:, 12], node[:, 13] & ~overruled | flags << _FLAGS_AT
    results[chosen, 6] = node[:, 15] & 0xFFFFFF
    results[chosen, 7] = ((met.astype(np.int64) & 0xFF) << [0, 8, 16, 24]).sum(axis=1)
    results[chosen, 10:] = float_bits(np.hstack([origin, direction]))


def _test_8(inst: Inst, waves: Waves, operands: Words) -> Words:
    """Ten results, and then the ray. A box gives eight ids."""
    types, masks = operands[:, 10] & 15, operands[:, 3] & 0xFF
    _check_types(types, [_TRIANGLE, _BOX, _INSTANCE])
    rays = _rays(inst, waves, operands[:, :2], operands[:, 10] - types, operands[:, 2], operands[:, 4:10])
    results = np.hstack([np.full((len(types), 10), _NONE, np.uint32), operands[:, 4:10]])
    if (boxes := types == _BOX).any():
        node, inverse = rays.node(boxes, 128), floats.rcp(rays.direction[boxes])
        if (node[:, 7] & 0x7F != 0x7F).any():
            raise Fault("the simulator has no rotated boxes")
        children, bounds = _children(node[:, 3:7], node[:, 8:], node[:, :2], masks[boxes])
        results[boxes, :8] = _nearest_first(children, bounds, rays.origin[boxes], inverse, rays.tmax[boxes])
    if (primitives := types == _TRIANGLE).any():
        results[primitives, :10] = _primitives_of_8(rays, primitives)
    if (instances := types == _INSTANCE).any():
        _enter_instances(rays, instances, masks[instances], results)
    return results


def action(inst: Inst) -> Action:
    moves_ray = inst.op.traits & o.MOVES_RAY
    written = [
        *range(inst.dst, inst.dst + inst.op.dst_bits // 32),
        *(inst.addresses[4:10] if moves_ray else []),
    ]

    def run(waves: Waves) -> None:
        if waves.active.any():
            operands = np.stack([waves.of_active(waves[code]) for code in inst.addresses], axis=1)
            results = (_test_8 if moves_ray else _test_4)(inst, waves, operands)
            for code, column in zip(written, results.T, strict=True):
                waves.set_vector(code, waves.spread(column))

    return run
