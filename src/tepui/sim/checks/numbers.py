"""The checks made on request: the first NaN or infinity, and what `mediump` does to the results."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from tepui.ir.builder import Builder
from tepui.ir.clone import clone
from tepui.ir.interface import DataType
from tepui.ir.nodes import Instr, Shader
from tepui.ir.ops import alu
from tepui.ir.ops.op import ALU
from tepui.ir.rewrite import rewrite
from tepui.sim.arrays import Array
from tepui.sim.checks import naming
from tepui.sim.executable import Bug, QuadBatch, QuadResult, VertexResult
from tepui.sim.interp.alu import FLOAT, is_true
from tepui.sim.interp.launch import Launch
from tepui.sim.interp.watching import ValueState
from tepui.sim.machine.launch import Layout
from tepui.sim.machine.registers import UNDEFINED
from tepui.sim.machine.watch import Moment, Watcher
from tepui.sim.primitives import PrimitiveResult, location_name
from tepui.sim.resources import Resources
from tepui.sim.work import Outputs


class NanWatcher(Watcher):
    """Finds the first operation that makes a NaN out of none, or an infinity out of finite numbers.

    It counts only if the number outlives its line: `pow(0, 2)` passes through an infinity, and is 0.
    """

    def __init__(self, shader: Shader) -> None:
        self.bug: Bug | None = None
        self._outliving = _outliving(shader)
        self._lanes = range(0)
        self._makers: dict[int, Array] = {}  # by value: for each lane, the id of what made it special, plus 1
        self._made: dict[int, tuple[Instr, list[Array]]] = {}  # by that number: its operands and result

    def begin_batch(self, layout: Layout) -> bool:
        self._lanes = range(self._lanes.stop, self._lanes.stop + layout.lanes)
        self._makers = {}
        return self.bug is None

    def after(self, moment: Moment) -> None:
        instr, state = moment.site.instruction, moment.state
        assert isinstance(instr, Instr) and isinstance(state, ValueState)
        self._makers.pop(instr.id, None)
        if self.bug or not instr.has(ALU):
            return
        launch = state.launch
        makers = self._find_makers(launch, instr)
        if makers is None:
            return
        self._makers[instr.id] = makers
        if instr.id in self._outliving and len(lanes := np.flatnonzero(makers * launch.writers().mask)):
            made = self._made[makers[lanes[0]]]
            *operands, result = (numbers[lanes[0]] for numbers in made[1])
            what = "a NaN" if np.isnan(result) else "an infinity"
            how = f"{made[0].op.name}({', '.join(f'{operand:g}' for operand in operands)}) is {result:g}"
            who = naming.invocation(launch, self._lanes.start + int(lanes[0]))
            self.bug = Bug("nan", f"{naming.line(launch.shader, made[0].line)} makes {what} in {who}: {how}")

    def _find_makers(self, launch: Launch, instr: Instr) -> Array | None:
        given = [self._makers.get(arg.id, 0) for arg in instr.args]
        if instr.op is alu.BCSEL:
            return np.where(is_true(launch.operand(instr.args[0])), given[1], given[2])
        if instr.op.result_type != "f":
            return None
        result = launch.operand(instr).view(FLOAT[instr.bits])
        special = ~np.isfinite(result) & launch.active.mask
        if not special.any():
            return None
        typed = zip(instr.args, instr.op.operand_types, strict=False)
        operands = [launch.operand(arg).view(FLOAT[arg.bits]) for arg, type in typed if type == "f"]
        fresh, makers = special.copy(), np.zeros(launch.size, np.int64)
        for operand in operands:
            fresh &= np.isfinite(operand) | (np.isnan(result) & ~np.isnan(operand))
        for each in given:
            makers = np.maximum(makers, each)
        if fresh.any():
            makers[fresh] = instr.id + 1
            self._made[instr.id + 1] = instr, [*operands, result]
        return makers * special


def _outliving(shader: Shader) -> set[int]:
    """The ids of the values that something other than their own line's arithmetic uses."""
    users = [instr for block in shader.layout() for instr in (*block.phis, *block.instrs)]
    return {arg.id for user in users for arg in user.args if arg.line != user.line or not user.has(ALU)}


def _is_mediump(instr: Instr) -> bool:
    is_float = instr.op.result_type == "f" and instr.bits == 32 and instr.has(ALU)
    return instr.relaxed and not instr.exact and is_float


def mediump_lines(shader: Shader) -> list[int]:
    return sorted({instr.line for block in shader.layout() for instr in block.instrs if _is_mediump(instr)})


def narrowed(shader: Shader, lines: Collection[int]) -> Shader:
    """A copy whose `mediump` operations on these lines round their operands and results to 16 bits."""

    def rounded(b: Builder, value: Instr) -> Instr:
        return b.convert(alu.F2F, 32, b.convert(alu.F2F, 16, value)) if value.bits == 32 else value

    def visit(b: Builder, instr: Instr) -> Instr | None:
        if not _is_mediump(instr) or instr.line not in lines:
            return None
        typed = zip(instr.args, instr.op.operand_types, strict=True)
        args = [rounded(b, arg) if type == "f" else arg for arg, type in typed]
        return rounded(b, b.emit(instr.op, 32, 1, args, instr.imm))

    copy = clone(shader)
    rewrite(Builder(copy), visit)
    return copy


class Outcome(NamedTuple):
    """What a launch left."""

    resources: Resources
    outputs: Outputs | None


class Change(NamedTuple):
    amount: float
    what: str
    exact: float
    narrow: float


def largest_change(shader: Shader, work: object, exact: Outcome, narrow: Outcome) -> Change:
    changes = [
        *_in_memory(shader, exact.resources, narrow.resources),
        *_in_outputs(shader, work, exact, narrow),
    ]
    return max(changes, default=Change(0, "", 0, 0))


def _worst(exact: Array, narrow: Array) -> tuple[int, float, float, float]:
    """Where the largest difference is, its size, and both numbers. A new NaN is infinitely far."""
    with np.errstate(all="ignore"):
        exact, narrow = exact.reshape(-1).astype(np.float64), narrow.reshape(-1).astype(np.float64)
        same = (exact == narrow) | (np.isnan(exact) & np.isnan(narrow))
        distance = np.where(same, 0, np.nan_to_num(abs(exact - narrow), nan=np.inf, posinf=np.inf))
    at = int(distance.argmax())
    return at, float(distance[at]), float(exact[at]), float(narrow[at])


def _scalars(layout: DataType, offsets: Array, within: Array) -> Iterator[tuple[np.dtype[np.generic], Array]]:
    """The type and start of the numbers that hold these bytes, which lie `within` this part of a buffer."""
    if not len(offsets):
        return
    if layout.kind == "struct":
        members = sorted(layout.members, key=lambda member: member.offset)
        which = np.searchsorted([member.offset for member in members], within, "right") - 1
        for index, member in enumerate(members):
            yield from _scalars(
                member.data_type, offsets[which == index], within[which == index] - member.offset
            )
    elif layout.element:
        yield from _scalars(layout.element, offsets, within % layout.stride if layout.stride else within)
    else:
        dtype = np.dtype(f"{layout.kind if layout.kind in ('float', 'int') else 'uint'}{layout.bits}")
        yield dtype, offsets - offsets % dtype.itemsize


def _in_memory(shader: Shader, exact: Resources, narrow: Resources) -> Iterator[Change]:
    """`exact` may have more: stand-ins for what only dead code reads."""
    for binding in shader.interface.bindings:
        for slot, buffer in narrow.buffers.items():
            if slot[:2] == (binding.set, binding.binding) and binding.layout and not binding.readonly:
                both = exact.buffers[slot].data, buffer.data
                changed = np.flatnonzero(both[0] != both[1])
                for dtype, starts in _scalars(binding.layout, changed, changed):
                    places = starts[:, None] + np.arange(dtype.itemsize)
                    at, amount, *numbers = _worst(*(data[places].view(dtype) for data in both))
                    yield Change(amount, naming.in_buffer(binding, slot.element, int(starts[at])), *numbers)
        for slot, image in narrow.images.items():
            if slot[:2] == (binding.set, binding.binding) and image is not exact.images[slot]:
                at, amount, *numbers = _worst(exact.images[slot].level(), image.level())
                yield Change(amount, naming.in_image(binding, image, at // 4), *numbers)


def _in_outputs(shader: Shader, work: object, exact: Outcome, narrow: Outcome) -> Iterator[Change]:
    one, other = exact.outputs, narrow.outputs
    if one is None or other is None:
        return
    if isinstance(one, VertexResult) and isinstance(other, VertexResult) and other.projected:
        # Both go through the same division and back, so that its rounding is no difference.
        one, other = _undivided(one if one.projected else one.project(other.times_w)), _undivided(other)
    pairs: list[tuple[str, tuple[Array, Array]]] = []
    for name in ("position", "depth"):
        if not isinstance(one, PrimitiveResult) and name in one.arrays().keys() & other.arrays().keys():
            pairs.append((f"the {name}", (_built_in(one, name), _built_in(other, name))))
    has_built_ins = isinstance(one, PrimitiveResult)
    counts = [len(each.arrays().get("primitives", ())) for each in (one, other)]
    if counts[0] != counts[1]:
        yield Change(np.inf, "the number of primitives emitted", *counts)
        return
    for varying in shader.interface.outputs:
        key = location_name(varying.location) if has_built_ins else f"location {varying.location}"
        if key in other.arrays() and key in one.arrays() and one.arrays()[key].size:
            sides = [_numbers(each, key, varying.kind, varying.bits) for each in (one, other)]
            # A word that neither wrote is 0 in the interpreter, and marked in a simulator.
            unwritten = (one.arrays()[key] == 0) & (other.arrays()[key] == UNDEFINED)
            is_own = np.isin(np.arange(4), range(varying.component, varying.component + varying.count))
            sides = [np.where(is_own & ~unwritten, side, 0) for side in sides]
            pairs.append((naming.output(shader, varying.location), (sides[0], sides[1])))
    for name, pair in pairs:
        at, amount, *numbers = _worst(*pair)
        if isinstance(work, QuadBatch):
            x, y = work.position[np.unravel_index(at, pair[0].shape)[:2]][:2]
            yield Change(amount, f"{name} of pixel ({int(x)}, {int(y)})", *numbers)
        else:
            yield Change(amount, f"{name} of a vertex", *numbers)


def _undivided(result: VertexResult) -> VertexResult:
    return VertexResult(result.clip_position(), result.plain_varyings())


def _built_in(outputs: Outputs, name: str) -> Array:
    values = outputs.arrays()[name]
    return np.where(outputs.alive, values, 0) if isinstance(outputs, QuadResult) else values


def _numbers(outputs: Outputs, key: str, kind: str, bits: int) -> Array:
    words = outputs.arrays()[key]
    if isinstance(outputs, QuadResult):
        words = words * outputs.alive[..., None]
    return words.astype(f"uint{bits}").view(f"{kind}{bits}")
