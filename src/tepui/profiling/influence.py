"""Which of a shader's inputs decide its loops, branches and addresses.

Influence follows operands, memory, and the branches that choose between a phi's operands. It errs on the side
of naming too much: a profile must never rest on a made-up value without saying so.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Final, NamedTuple

from tepui.api.usage import PUSH
from tepui.ir.fold import fold
from tepui.ir.interface import HIT_ATTRIBUTES, INTERSECTION, Interface
from tepui.ir.nodes import BREAK, Block, If, Instr, Loop, Shader
from tepui.ir.ops import memory, op, primitives, rays, stage, textures
from tepui.ir.ops.core import COMPONENT, EXTRACT, PHI, REGISTER
from tepui.ir.texture_operands import uses_sampler

# What an `Input` belongs to, besides a binding's index or PUSH.
VARYING: Final = -2  # the part is its location
POINTED_AT: Final = -3  # memory that is reached by address
_GRID: Final = -4  # the part is an axis of the launch
_LOCAL: Final = -5
RAYS: Final = -6  # the ray that a stage is called for, and its hit
RECORD: Final = -7  # in the shader binding table. Below it are those of `ray_data_owner`
RAYS_NAME: Final = "the ray"
# Parts of a binding, besides the offset of one number.
CONTENTS: Final = -1
SIZE: Final = -2

TRIPS, SEARCH, BRANCH, ADDRESS = "trips", "search", "branch", "address"

_SIZES: Final = (memory.SSBO_SIZE, textures.QUERY_SIZE, textures.QUERY_LEVELS, textures.QUERY_SAMPLES)
_VARYINGS: Final = (
    stage.LOAD_INPUT, stage.LOAD_INPUT_AT_SAMPLE, stage.LOAD_INPUT_AT_OFFSET,
    primitives.LOAD_PER_VERTEX_INPUT, primitives.LOAD_PATCH_INPUT,
)  # fmt: skip
_TIMED_SPACES: Final = op.SPACE_SSBO | op.SPACE_GLOBAL | op.SPACE_SHARED | op.SPACE_IMAGE


class Input(NamedTuple):
    owner: int
    part: int


class Decision(NamedTuple):
    kind: str  # TRIPS, SEARCH, BRANCH or ADDRESS
    line: int
    inputs: list[Input]


def ray_data_owner(number: int) -> int:
    return RECORD - 1 - number


def meets_boxes(interface: Interface) -> bool:
    """Whether a stage is taken to be for procedural hits. A triangle's attributes are two floats."""
    sizes = [data.bytes for data in interface.ray_data if data.kind == HIT_ATTRIBUTES]
    return interface.stage == INTERSECTION or max(sizes, default=8) != 8


class Influence:
    """A set of inputs is a bit mask here. The first four bits are the invocation's own ids."""

    def __init__(self, shader: Shader) -> None:
        self._inputs = [*(Input(_GRID, axis) for axis in range(3)), Input(_LOCAL, 0)]
        self._bits = {each: 1 << index for index, each in enumerate(self._inputs)}
        self._ids = sum(self._bits.values())
        self._blocks, self._interface = shader.layout(), shader.interface
        self._values = [0] * shader.next_id
        self._stored: dict[tuple[int, int], int] = defaultdict(int)
        self._exits: dict[Loop, list[If]] = defaultdict(list)
        for block in self._blocks:
            if block.jump == BREAK and block.loop:
                self._exits[block.loop] += _guards(block, block.loop)
        while self._sweep():
            pass
        self.decisions = [each for each in self._decisions() if each.inputs]
        # What each is compared with that comes from the invocation's place, and along which axes.
        self.bounds: dict[Input, list[tuple[Instr, set[int]]]] = defaultdict(list)
        self.strides: set[Input] = set()  # an id is multiplied by it
        self.pointers: set[Input] = set()  # it is part of a device address
        self.sampled: set[int] = set()  # bindings that are read through a sampler
        self.read = set(self._inputs)
        self.sized = {each.owner for each in self._inputs if each.part == SIZE and each.owner >= 0}
        for block in self._blocks:
            for instr in block.instrs:
                self._note_role(instr)

    def _bit(self, owner: int, part: int) -> int:
        wanted = Input(owner, part)
        if wanted not in self._bits:
            self._bits[wanted] = 1 << len(self._inputs)
            self._inputs.append(wanted)
        return self._bits[wanted]

    def _named(self, mask: int) -> list[Input]:
        mask &= ~self._ids
        return [each for index, each in enumerate(self._inputs) if mask >> index & 1] if mask else []

    def _of(self, values: list[Instr]) -> int:
        mask = 0
        for value in values:
            mask |= self._values[value.id]
        return mask

    def _sweep(self) -> bool:
        before = list(self._values), dict(self._stored)
        chosen_by: dict[Block, list[If]] = {}
        for block in self._blocks:
            control = self._of([branch.condition for branch in chosen_by.get(block, [])]) & ~self._ids
            for phi in block.phis:
                self._values[phi.id] |= self._of(phi.args) | control
            for instr in block.instrs:
                self._values[instr.id] |= self._flow(instr)
            if (construct := block.construct) is not None:
                chosen_by[construct.after] = (
                    [construct] if isinstance(construct, If) else self._exits[construct]
                )
        return before != (self._values, self._stored)

    def _flow(self, instr: Instr) -> int:
        kind, mask = instr.op, self._of(instr.args)
        if kind is EXTRACT and _is_at_known_place(load := instr.args[0]):
            return self._number(load, instr.get(COMPONENT)) | self._stored.get(_memory_of(load), 0)
        if kind in (stage.GLOBAL_ID, stage.WORKGROUP_ID, rays.LAUNCH_ID):
            return self._bit(_GRID, instr.get(COMPONENT))
        if kind in (rays.RAY_VALUE, rays.CURRENT_TMAX):
            return self._bit(RAYS, CONTENTS)
        if kind is rays.LOAD_SCENE:
            return mask | self._bit(instr.get(memory.BINDING), CONTENTS)
        if kind is rays.LOAD_RAY_DATA:
            return self._ray_data(instr)
        if kind in (stage.LOCAL_ID, stage.LOCAL_INDEX):
            return self._bit(_LOCAL, 0)
        if kind in _VARYINGS:
            return mask | self._bit(VARYING, instr.get(stage.LOCATION))
        if kind in _SIZES:
            return self._bit(instr.get(memory.BINDING), SIZE)
        if not kind.space:
            return mask
        if instr.has(op.WRITES_MEMORY):
            guards = [branch.condition for branch in _guards(instr.block, None)]
            self._stored[_memory_of(instr)] |= mask | self._of(guards) & ~self._ids
        mask |= self._stored.get(_memory_of(instr), 0)
        if kind.space == op.SPACE_REGISTER:
            return mask
        mask &= ~self._ids  # what is found at an id's place is not that id
        if _is_at_known_place(instr):
            return mask | sum(self._number(instr, index) for index in range(instr.comps))
        owner = _owner(instr)
        return mask if owner is None else mask | self._bit(owner, CONTENTS)

    def _ray_data(self, load: Instr) -> int:
        number = load.get(rays.DATA)
        if self._interface.ray_data[number].kind == HIT_ATTRIBUTES and not meets_boxes(self._interface):
            return self._bit(RAYS, CONTENTS)
        return self._bit(ray_data_owner(number), load.get(memory.BASE))

    def _number(self, load: Instr, component: int) -> int:
        offset = load.get(memory.BASE) + load.args[-1].imm + component * load.bits // 8
        owner = _owner(load)
        assert owner is not None
        return self._bit(owner, offset)

    def _decisions(self) -> Iterator[Decision]:
        leaving = {branch: loop for loop, branches in self._exits.items() for branch in branches}
        for block in self._blocks:
            for instr in block.instrs:
                if instr.has(op.KILLS_LANES):
                    yield Decision(BRANCH, instr.line, self._named(self._of(instr.args)))
                elif instr.op in (rays.TRACE_RAY, rays.QUERY_BEGIN):
                    yield Decision(SEARCH, instr.line, self._named(self._of(instr.args)))
                elif instr.op.space & _TIMED_SPACES and instr.op not in _SIZES:
                    yield Decision(ADDRESS, instr.line, self._named(self._of(_address(instr))))
            if isinstance(branch := block.construct, If):
                inputs = self._named(self._values[branch.condition.id])
                if branch in leaving:
                    yield Decision(TRIPS, leaving[branch].line or branch.line, inputs)
                else:
                    yield Decision(BRANCH, branch.line, inputs)

    def _note_role(self, instr: Instr) -> None:
        if uses_sampler(instr.op):
            self.sampled.add(instr.get(memory.BINDING))
        elif instr.op.space == op.SPACE_GLOBAL:
            self.pointers.update(self._named(self._of(_address(instr))))
        compares = instr.has(op.COMPARISON) or instr.op.name in ("imin", "umin")
        if len(instr.args) < 2 or not (compares or "mul" in instr.op.name or "mad" in instr.op.name):
            return
        for value, place in (instr.args[:2], instr.args[1::-1]):
            one, other = self._values[value.id], self._values[place.id]
            axes = {axis for axis in range(3) if other >> axis & 1}
            if axes and not one & self._ids:
                for each in self._named(one):
                    if compares:
                        self.bounds[each].append((place, axes))
                    else:
                        self.strides.add(each)


def place_at(value: Instr, axis: int, invocation: int, workgroup: int, depth: int = 8) -> int:
    """A value on a loop's first trip, so far along one axis; -1 if it depends on more than that."""
    if value.op in (stage.GLOBAL_ID, stage.WORKGROUP_ID, rays.LAUNCH_ID):
        return (workgroup if value.op is stage.WORKGROUP_ID else invocation) * (value.get(COMPONENT) == axis)
    if value.is_const() or value.op in (stage.LOCAL_ID, stage.LOCAL_INDEX):
        return value.imm if value.is_const() else 0
    is_plain = value.has(op.MODULAR | op.ASSOCIATIVE) and value.comps == 1
    if not depth or not (value.op is PHI or is_plain):
        return -1
    sources = value.args[:1] if value.op is PHI else value.args
    operands = [place_at(each, axis, invocation, workgroup, depth - 1) for each in sources]
    if value.op is PHI or min(operands) < 0:
        return min(operands)
    return fold(value.op, value.bits, value.args[0].bits, operands, 0)


def _guards(block: Block, within: Loop | None) -> Iterator[If]:
    """The ifs around a block, out as far as a loop."""
    while (parent := block.parent) is not None and parent is not within:
        if isinstance(parent, If):
            yield parent
        block = parent.before


def _is_at_known_place(instr: Instr) -> bool:
    loads = (memory.LOAD_PUSH, memory.LOAD_UBO, memory.LOAD_SSBO, rays.LOAD_RECORD)
    return instr.op in loads and instr.args[-1].is_const()


def _owner(access: Instr) -> int | None:
    if memory.BINDING in access.op.fields:
        return access.get(memory.BINDING)
    return {op.SPACE_PUSH: PUSH, op.SPACE_GLOBAL: POINTED_AT, op.SPACE_RECORD: RECORD}.get(access.op.space)


def _memory_of(access: Instr) -> tuple[int, int]:
    fields = [each for each in (memory.BINDING, memory.ARRAY, REGISTER) if each in access.op.fields]
    return access.op.space, access.get(fields[0]) if fields else 0


def _address(access: Instr) -> list[Instr]:
    if not access.has(op.TEXTURE):
        return access.args[: access.op.offset_operand + 1]
    # The image's and the sampler's indices, and then the coordinates. A write's data comes last.
    data = {textures.IMAGE_STORE: 4, textures.IMAGE_ATOMIC: 1}.get(access.op, 0)
    return access.args[: len(access.args) - data]
