"""A ray's search through an acceleration structure, as IR. Ray queries and pipelines both use it.

Each trip of the loop has the hardware test one node. A box gives the children that the ray meets, nearest
first: the search goes on with the first, and the rest go on a stack in scratch memory as one entry. Taking
an entry off gives such a list again, so the stack never holds more than one entry for each level of the tree.
"""

from __future__ import annotations

from typing import Final, final

from tepui.ir.builder import Builder
from tepui.ir.nodes import NEVER, SEARCHES, Instr
from tepui.ir.ops import alu, core, memory, rays
from tepui.targets.amd import ops as amd
from tepui.targets.amd.rays import bvh, convention
from tepui.targets.amd.rays.words import (
    Words,
    choose,
    halves,
    has_bits,
    hit_value,
    joined,
    load_words,
    local_fields,
    new_array,
    packed_flags,
    plus,
    transformed,
)

# A hit's type. A query numbers its candidate's one lower.
NO_HIT: Final = 0
TRIANGLE_HIT: Final = 1
BOX_HIT: Final = 2

# `record` has the instance's record offset, and above it the flags that `bvh` describes.
_HIT: Final[list[str]] = ["type", "t", "opaque", "record", *convention.HIT, *convention.ATTRIBUTES]
# `near` is the ray in the space of the tree being searched, whose base is `base`. The search goes back to
# `top` when it takes from the stack at the depth `entered`.
_STATE: Final[list[str]] = [
    *convention.RAY,
    *[f"near.{n}" for n in range(6)],
    "ray flags", "mask", "top.0", "top.1", "base.0", "base.1", "node", "depth", "entered",
    *[f"{which} {name}" for which in ("candidate", "committed") for name in _HIT],
]  # fmt: skip
_FORCING: Final[int] = rays.OPAQUE | rays.NO_OPAQUE
_FACING: Final[int] = rays.CULL_BACK_FACING | rays.CULL_FRONT_FACING
_UPPER_HALF: Final = 0xFFFF0000  # of the address space, where drivers put structures


@final
class Searches:
    """The memory of some searches that may be under way at once."""

    def __init__(self, b: Builder, width: int, count: int) -> None:
        self.nodes = bvh.Format(width)
        self.entry_bytes = 4 * (width - 1)
        self.stack_bytes = 2 * self.nodes.levels * self.entry_bytes
        self.states = new_array(b, count * 4 * len(_STATE))
        self.stacks = new_array(b, count * self.stack_bytes)


@final
class Search:
    def __init__(self, b: Builder, searches: Searches, number: Instr) -> None:
        self.b = b
        self.searches = searches
        self.nodes = searches.nodes
        self.state = Words(b, _STATE, searches.states, b.alu_with(alu.IMUL, number, 4 * len(_STATE)))
        self.bottom = b.alu_with(alu.IMUL, number, searches.stack_bytes)

    def begin(self, scene: Instr, flags: Instr, mask: Instr, ray: list[Instr]) -> None:
        """`ray` is the origin, tmin, the direction and tmax."""
        b, state = self.b, self.state
        for name, value in zip(convention.RAY, [*ray, packed_flags(b, flags, mask)], strict=True):
            state.set(name, value)
        state.set("ray flags", flags)  # apart too, so that tests of constant ones fold
        state.set("mask", b.alu_with(alu.IAND, mask, 0xFF))
        state.set("committed t", state.get("t"))
        state.set("committed type", b.u32(NO_HIT))
        state.set_all("committed instance", halves(b, scene))  # so that asking after a miss cannot fault
        state.set("depth", self.bottom)
        state.set("entered", self.bottom)
        offset, exists = b.variable(32), b.alu_with(alu.INE, scene, 0)
        b.write(offset, b.u32(0))
        b.begin_if(exists)
        b.write(offset, load_words(b, scene, 0, 1)[0])
        b.end_if()
        state.set("node", choose(b, exists, bvh.ROOT, bvh.NO_NODE))
        low, high = halves(b, b.alu_with(alu.USHR, plus(b, scene, b.read(offset)), 3))
        high = b.alu_with(alu.IAND, high, 0x1FFF)  # an address has 48 bits
        if self.nodes.width == 8:
            flags = b.alu_with(alu.IAND, flags, _FORCING | _FACING)
            high = b.alu(alu.IOR, high, b.alu_with(alu.ISHL, flags, bvh.POINTER_FLAGS_AT - 32))
        state.set_all("top", [low, high])
        self._leave_instance()

    def terminate(self) -> None:
        self.state.set("node", self.b.u32(bvh.NO_NODE))
        self.state.set("depth", self.bottom)

    def commit(self, changes: dict[str, Instr]) -> None:
        """The candidate, with these of its words changed, becomes the closest hit."""
        b, state = self.b, self.state
        for name in _HIT:
            state.set(f"committed {name}", changes.get(name) or state.get(f"candidate {name}"))
        b.begin_if(self._has_flag(rays.TERMINATE_ON_FIRST_HIT))
        self.terminate()
        b.end_if()

    def words(self, which: str) -> dict[str, Instr]:
        """The ray, with its "candidate" or "committed" hit."""
        found = {name: self.state.get(name) for name in convention.RAY}
        found.update({name: self.state.get(f"{which} {name}") for name in _HIT})
        return found

    def value(self, immediate: int) -> Instr:
        b, name, committed = self.b, rays.value_name(immediate), rays.COMMITTED.get(immediate)
        words = self.words("committed" if committed else "candidate")
        if name == "type":
            return b.alu_with(alu.ISUB, words["type"], 1 - committed)
        if name == "box_opaque":
            return b.alu(alu.BCSEL, b.alu_with(alu.IEQ, words["type"], BOX_HIT), words["opaque"], b.u32(0))
        if name == "record_offset":
            return b.alu_with(alu.IAND, words["record"], bvh.INDEX_BITS)
        if not committed and (name == "object_origin" or name == "object_direction"):
            return self.state.get(f"near.{core.COMPONENT.get(immediate) + 3 * int(name != 'object_origin')}")
        return hit_value(b, self.nodes, immediate, words)

    def proceed(self) -> Instr:
        """Searches on, committing opaque triangles. Gives whether it stopped at any other candidate."""
        b, state = self.b, self.state
        found = b.variable(1)
        b.begin_loop(SEARCHES)
        for name in _HIT:  # so that no register carries the last candidate round the loop
            if name != "record" and not name.startswith("instance"):
                state.set(f"candidate {name}", b.shader.undef(32))
        b.begin_if(b.alu_with(alu.IEQ, state.get("node"), bvh.NO_NODE))
        b.write(found, b.boolean(False))
        b.break_if(b.alu(alu.IEQ, state.get("depth"), self.bottom))
        self._pop()
        b.end_if()
        node = state.get("node")
        pointer = plus(b, joined(b, state.get_all("base", 2)), node)
        results, kind = self._test(pointer), b.alu_with(alu.IAND, node, bvh.TYPE_BITS)
        b.begin_if(b.alu_with(alu.IEQ, kind, bvh.BOX))
        self._follow(results[: self.nodes.width])
        b.begin_else()
        address = self._address(pointer)
        b.begin_if(b.alu_with(alu.IEQ, kind, bvh.INSTANCE))
        self._enter_instance(address, results)
        b.begin_else()
        state.set("node", b.u32(bvh.NO_NODE))
        b.write(found, b.boolean(True))
        if self.nodes.width == 8:
            self._leaf_of_8(address, results)
        else:
            self._leaf_of_4(address, results, b.alu_with(alu.IEQ, kind, bvh.PROCEDURAL))
        b.end_if()
        b.end_if()
        b.end_loop()
        return b.read(found)

    def _has_flag(self, flags: int) -> Instr:
        return has_bits(self.b, self.state.get("ray flags"), flags)

    def _address(self, pointer: Instr) -> Instr:
        b = self.b
        low, high = halves(b, b.alu_with(alu.ISHL, pointer, 3))
        return joined(
            b, [b.alu_with(alu.IAND, low, ~(bvh.TYPE_BITS << 3)), b.alu_with(alu.IOR, high, _UPPER_HALF)]
        )

    def _test(self, pointer: Instr) -> list[Instr]:
        b, state = self.b, self.state
        tmax, near = state.get("committed t"), state.get_all("near", 6)
        if self.nodes.width == 4:
            inverse = [b.alu(alu.FRCP, component) for component in near[3:]]
            return b.components(b.emit(amd.TEST_NODE, 32, 4, [*halves(b, pointer), tmax, *near, *inverse], 0))
        operands = [*state.get_all("base", 2), tmax, state.get("mask"), *near, state.get("node")]
        results = b.components(b.emit(amd.TEST_NODE, 32, 16, operands, 0))
        state.set_all("near", results[10:])
        return results

    def _follow(self, children: list[Instr]) -> None:
        b, state = self.b, self.state
        state.set("node", children[0])
        b.begin_if(b.alu_with(alu.INE, children[1], bvh.NO_NODE))
        depth = state.get("depth")
        for start in range(1, self.nodes.width, 4):
            fields = local_fields(self.searches.stacks, 4 * (start - 1))
            b.emit(memory.STORE_LOCAL, 0, 0, [depth, *children[start : start + 4]], fields)
        state.set("depth", b.alu_with(alu.IADD, depth, self.searches.entry_bytes))
        b.end_if()

    def _pop(self) -> None:
        b, state, count = self.b, self.state, self.nodes.width - 1
        b.begin_if(b.alu(alu.IEQ, state.get("depth"), state.get("entered")), NEVER)
        self._leave_instance()
        b.end_if()
        depth = b.alu_with(alu.ISUB, state.get("depth"), self.searches.entry_bytes)
        state.set("depth", depth)
        children: list[Instr] = []
        for start in range(0, count, 4):
            fields = local_fields(self.searches.stacks, 4 * start)
            children += b.components(b.emit(memory.LOAD_LOCAL, 32, min(count - start, 4), [depth], fields))
        children.append(b.u32(bvh.NO_NODE))
        self._follow(children)

    def _leave_instance(self) -> None:
        """It does no harm outside one, so `entered` is never cleared."""
        state = self.state
        state.set_all("near", state.get_all("origin", 3) + state.get_all("direction", 3))
        state.set_all("base", state.get_all("top", 2))

    def _enter_instance(self, address: Instr, results: list[Instr]) -> None:
        """One that is culled or missed is entered too, with no node to visit."""
        b, state = self.b, self.state
        state.set("entered", state.get("depth"))
        state.set_all("candidate instance", halves(b, address))
        if self.nodes.width == 8:
            state.set_all("base", results[2:4])
            state.set("candidate record", results[6])
            first = b.alu_with(alu.ISHL, results[7], 24)  # of four ids of a byte, where all ones is none
            state.set("node", b.alu_with(alu.ISHR, first, 24))
            return
        low, high, custom, record = load_words(b, address, 0, 4)
        state.set_all("base", [low, b.alu_with(alu.IAND, high, (1 << bvh.POINTER_FLAGS_AT - 32) - 1)])
        state.set("candidate record", record)
        shared = b.alu(alu.IAND, b.alu_with(alu.USHR, custom, 24), state.get("mask"))
        state.set("node", choose(b, b.alu_with(alu.INE, shared, 0), bvh.ROOT, bvh.NO_NODE))
        origin, direction = state.get_all("origin", 3), state.get_all("direction", 3)
        for axis in range(3):
            row = load_words(b, address, self.nodes.world_to_object_at + 16 * axis, 4)
            state.set(f"near.{axis}", transformed(b, row, origin, True))
            state.set(f"near.{3 + axis}", transformed(b, row, direction, False))

    def _in_range(self, t: Instr) -> Instr:
        b, state = self.b, self.state
        return b.alu(
            alu.IAND, b.alu(alu.FLT, state.get("tmin"), t), b.alu(alu.FLT, t, state.get("committed t"))
        )

    def _unless(self, condition: Instr, flags: int) -> Instr:
        return self.b.alu(alu.IAND, condition, self.b.alu(alu.INOT, self._has_flag(flags)))

    def _either(self, is_box: Instr, triangle_hit: Instr) -> Instr:
        box, triangle = self._unless(is_box, rays.SKIP_BOXES), self._unless(triangle_hit, rays.SKIP_TRIANGLES)
        return self.b.alu(alu.IOR, box, triangle)

    def _culled_by(self, condition: Instr, if_true: int, if_false: int) -> Instr:
        return self.b.alu(alu.BCSEL, condition, self._has_flag(if_true), self._has_flag(if_false))

    def _leaf_of_4(self, address: Instr, results: list[Instr], is_box: Instr) -> None:
        b, record = self.b, self.state.get("candidate record")
        scale = b.alu(alu.FRCP, results[1])
        t = b.alu(alu.FMUL, results[0], scale)
        front = b.alu(alu.FLT, b.u32(0), results[1])
        front = b.alu(alu.IXOR, front, has_bits(b, record, bvh.FLIPS_FACING))
        culled = self._culled_by(front, rays.CULL_FRONT_FACING, rays.CULL_BACK_FACING)
        kept = b.alu(alu.IOR, b.alu(alu.INOT, culled), has_bits(b, record, bvh.NEVER_CULLED))
        kept = b.alu(alu.IAND, kept, b.alu(alu.INOT, is_box))
        b.begin_if(self._either(is_box, b.alu(alu.IAND, self._in_range(t), kept)))
        low, high = halves(b, address)
        indices = joined(b, [b.alu(alu.IOR, low, choose(b, is_box, 0, bvh.TRIANGLE_INDICES_AT)), high])
        primitive, geometry = load_words(b, indices, 0, 2)
        opaque = b.alu_with(alu.UGE, b.alu(alu.IOR, geometry, record), bvh.FORCES_OPAQUE | bvh.ALLOWS_OPAQUE)
        opaque = self._unless(b.alu(alu.IOR, opaque, self._has_flag(rays.OPAQUE)), rays.NO_OPAQUE)
        hit = {
            "t": t,
            "kind": choose(b, front, rays.FRONT_FACE, rays.BACK_FACE),
            "primitive": primitive,
            "geometry": b.alu_with(alu.IAND, geometry, bvh.INDEX_BITS),
            "attribute.0": b.alu(alu.FMUL, results[2], scale),
            "attribute.1": b.alu(alu.FMUL, results[3], scale),
        }
        self._offer(hit, address, is_box, opaque)
        b.end_if()

    def _leaf_of_8(self, address: Instr, results: list[Instr]) -> None:
        """The hardware has applied the flags for opacity and facing. A box's t is infinite."""
        b = self.b
        is_box = b.alu_with(alu.ILT, results[1], 0)
        b.begin_if(self._either(is_box, self._in_range(results[0])))
        hit = {
            "t": results[0],
            "kind": b.alu_with(alu.IOR, b.alu_with(alu.IAND, results[3], 1), rays.FRONT_FACE),
            "primitive": b.alu_with(alu.USHR, results[3], 1),
            "geometry": b.alu_with(alu.USHR, results[8], 2),
            "attribute.0": results[1],
            "attribute.1": b.alu_with(alu.IAND, results[2], 0x7FFFFFFF),
        }
        self._offer(hit, address, is_box, b.alu_with(alu.IGE, results[2], 0))
        b.end_if()

    def _offer(self, hit: dict[str, Instr], address: Instr, is_box: Instr, opaque: Instr) -> None:
        b, state = self.b, self.state
        b.begin_if(b.alu(alu.INOT, self._culled_by(opaque, rays.CULL_OPAQUE, rays.CULL_NO_OPAQUE)))
        hit["leaf.0"], hit["leaf.1"] = halves(b, address)
        b.begin_if(b.alu(alu.IOR, is_box, b.alu(alu.INOT, opaque)))
        for name, value in hit.items():
            state.set(f"candidate {name}", value)
        state.set("candidate type", choose(b, is_box, BOX_HIT, TRIANGLE_HIT))
        state.set("candidate opaque", choose(b, opaque, 1, 0))
        b.break_loop()
        b.end_if()
        hit["type"] = b.u32(TRIANGLE_HIT)
        self.commit(hit)
        b.end_if()
