"""The rest of a pipeline, made up around one ray-tracing stage.

The stand-ins do as little as they can, so that they hardly add to the time. Those of `verify/surroundings.py`
would: they log all that they see, and their rays scatter. These log only for `tune`, in a run that
is not timed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from itertools import count
from typing import Final, NamedTuple

import numpy as np

from tepui.ir import interface as io
from tepui.ir.nodes import Instr, Shader
from tepui.ir.ops import rays as ops
from tepui.ir.ops.op import Op
from tepui.profiling import influence
from tepui.profiling.made_up import MadeUp
from tepui.profiling.scenery import wall
from tepui.sim.rays.pipeline import Code, Record, Table
from tepui.sim.resources import Buffer, Resources, Slot

# So many records of each kind are for the stage's own calls to reach. Its own record comes after them.
_RECORDS: Final = 256
_DISTANCE: Final = 3.0  # from the rays' origins to the wall
_TESTED: Final = ""  # among IR texts, it stands for the stage itself
_LOGGED: Final = 1 << 21  # invocations. In a larger launch, some share a place in the logs
_FLOATS: Final = io.DataType("float", 32)
_RAY: Final = [f"what={name} component={n}" for name in ("world_origin", "world_direction") for n in range(3)]


class Log(NamedTuple):
    """A buffer with an element for each invocation."""

    name: str
    layout: io.DataType


def _log(name: str, element: io.DataType | None, size: int) -> Log:
    layout = io.DataType("array", 0, element or _FLOATS)
    layout.stride = size
    return Log(name, layout)


class StandIns:
    """Every invocation of the launch reaches the stage once. What the `logged` first hand on is kept."""

    def __init__(self, shader: Shader, made_up: MadeUp, logged: int = 0) -> None:
        self._interface = interface = shader.interface
        self._blocks = made_up.ray_blocks
        self._instrs = [instr for block in shader.layout() for instr in block.instrs]
        self._set = next(n for n in count() if all(each.set != n for each in interface.bindings))
        self._in_boxes = influence.meets_boxes(interface)
        self.logs: dict[Slot, Log] = {}
        self._log_length = min(logged, _LOGGED)

    def bind(self, resources: Resources) -> None:
        resources.scenes[Slot(self._set, 0)] = wall(self._in_boxes, _RECORDS)
        resources.buffers |= {
            slot: Buffer(self._log_length * log.layout.stride) for slot, log in self.logs.items()
        }

    def descriptions(self) -> dict[str, str]:
        stage, found = self._interface.stage, {}
        if stage == io.CALLABLE:
            found["its caller"] = "calls it once in each invocation, and is not timed"
        elif stage != io.RAY_GENERATION:
            met = "nothing" if stage == io.MISS else f"a wall of {'boxes' if self._in_boxes else 'triangles'}"
            found[influence.RAYS_NAME] = (
                f"one for each invocation, along z to {met}, in a search that is not timed"
            )
        if any(instr.op in (ops.TRACE_RAY, ops.EXECUTE_CALLABLE) for instr in self._instrs):
            found["the shaders that it calls"] = "each only writes the same values to the payload"
        return found

    def table(self, tested: Code, compile: Callable[[str], Code]) -> Table[Code]:
        """`compile` is given the IR text of each stand-in."""
        stage, data = self._interface.stage, self._blocks[influence.RECORD].tobytes()
        misses = self._callees(io.MISS, ops.TRACE_RAY, 5)
        hits = self._callees(io.CLOSEST_HIT, ops.TRACE_RAY, 3)
        callables = self._callees(io.CALLABLE, ops.EXECUTE_CALLABLE, 0)
        reporter = self._reporter() if self._in_boxes else None
        decides = stage in (io.ANY_HIT, io.INTERSECTION)
        witness = self._witness() if decides and self._log_length else None
        records, own = {
            io.RAY_GENERATION: ([], Record(_TESTED, data=data)),
            io.MISS: (misses, Record(_TESTED, data=data)),
            io.CALLABLE: (callables, Record(_TESTED, data=data)),
            io.CLOSEST_HIT: (hits, Record(_TESTED, None, reporter, data)),
            io.ANY_HIT: (hits, Record(witness, _TESTED, reporter, data)),
            io.INTERSECTION: (hits, Record(witness, None, _TESTED, data)),
        }[stage]
        records.append(own)
        misses.append(Record())  # for the rays whose hits the stage refuses
        first = own if stage == io.RAY_GENERATION else Record(self._caller())
        table = Table(first, misses, hits, callables, 2)
        return table.map(lambda text: tested if text == _TESTED else compile(text))

    def _text(self, stage: str, kind: str, number: int | None, *lines: str, fills: bool = True) -> str:
        """It `fills` its `kind` of data with the values made up for that `number` of the stage's."""
        interface = self._interface
        block = np.zeros(4, np.uint8) if number is None else self._blocks[influence.ray_data_owner(number)]
        words = block.view(np.uint32).tolist() if fills else []
        head = [
            "tepui-ir 1",
            f'shader stage="{stage}" denormals_kept={interface.denormals_kept} '
            f"denormals_flushed={interface.denormals_flushed}",
            f'binding set={self._set} kind="{io.ACCELERATION_STRUCTURE}" count=1',
            *(f'binding set={at.set} binding={at.binding} kind="{io.STORAGE_BUFFER}"' for at in self.logs),
            f'ray_data kind="{kind}" bytes={len(block)}',
        ]
        stores = [f"store_ray_data {word} base={4 * at}" for at, word in enumerate(words)]
        return "\n".join([*head, *stores, *(self._place() if self.logs else []), *lines, ""])

    def _place(self) -> list[str]:
        """Makes `%place`, the invocation's in the logs."""
        return [
            "%x:32 = launch_id component=0",
            "%y:32 = launch_id component=1",
            "%width:32 = launch_size component=0",
            "%above:32 = imul %y, %width",
            "%number:32 = iadd %above, %x",
            f"%place:32 = iand %number, {_LOGGED - 1}",
        ]

    def _logged(self, log: Log, sources: list[str], adds: bool = False) -> list[str]:
        """Lines that write the words which `sources` make to a log, or that add those floats to it."""
        if not self._log_length or not sources:
            return []
        known = (at for at, each in self.logs.items() if each.name == log.name)
        slot = next(known, Slot(self._set, 1 + len(self.logs)))
        self.logs[slot] = log
        n = slot.binding
        lines = [f"%start{n}:32 = imul %place, {log.layout.stride}"]
        for at, source in enumerate(sources):
            word, fields = f"%word{n}_{at}", f"binding={n} align=2 base={4 * at}"
            lines.append(f"{word}:32 = {source}")
            if adds:
                lines.append(f"{word}_was:32 = load_ssbo 0, %start{n} {fields}")
                lines.append(f"{word}_sum:32 = fadd {word}_was, {word}")
            lines.append(f"store_ssbo 0, %start{n}, {word}{'_sum' * adds} {fields}")
        return lines

    def _logged_data(self, name: str, number: int | None) -> list[str]:
        """Likewise, for a stand-in's own data, which is laid out as that `number` of the stage's."""
        if number is None:
            return []
        data = self._interface.ray_data[number]
        loads = [f"load_ray_data base={at}" for at in range(0, data.bytes, 4)]
        return self._logged(_log(name, data.layout, data.bytes), loads)

    def _declared(self, *kinds: str) -> int | None:
        return next((n for n, data in enumerate(self._interface.ray_data) if data.kind in kinds), None)

    def _caller(self) -> str:
        given = self._declared(io.INCOMING_PAYLOAD, io.INCOMING_CALLABLE_DATA)
        if self._interface.stage == io.CALLABLE:
            lines = [f"execute_callable {_RECORDS}", *self._logged_data("the callable data", given)]
            return self._text(io.RAY_GENERATION, io.CALLABLE_DATA, given, *lines)
        lines = ["%scene:64 = load_scene 0"]
        for n in range(2):  # the launch spans the wall. No ray is quite along an edge
            lines += [f"%id{n}:32 = launch_id component={n}", f"%size{n}:32 = launch_size component={n}"]
            lines += [f"%at{n}:32 = u2f %id{n}", f"%side{n}:32 = u2f %size{n}"]
            lines += [f"%in{n}:32 = fadd %at{n}, {(0.43, 0.61)[n]}", f"%part{n}:32 = fdiv %in{n}, %side{n}"]
            lines += [f"%origin{n}:32 = ffma %part{n}, 2.0, -1.0"]
        scene = "0:64" if self._interface.stage == io.MISS else "%scene"
        flags = ops.NO_OPAQUE if self._interface.stage == io.ANY_HIT else 0
        ray = f"%origin0, %origin1, {-_DISTANCE}, 0.001, 0.0, 0.0, 1.0, 1000.0"
        lines.append(f"trace_ray {scene}, {flags}, 255, 0, 0, {_RECORDS}, {ray}")
        lines += self._logged_data("the payloads", given)
        return self._text(io.RAY_GENERATION, io.PAYLOAD, given, *lines)

    def _witness(self) -> str:
        """A closest-hit shader, which sees what an any-hit or intersection shader has decided."""
        attributes = self._declared(io.HIT_ATTRIBUTES)
        lines = self._logged(_log("the hits' distances", _FLOATS, 4), ["ray_value what=t"])
        lines += self._logged(
            _log("the hits' kinds", io.DataType("uint", 32), 4), ["ray_value what=hit_kind"]
        )
        lines += self._logged_data("the hits' attributes", attributes)
        return self._text(io.CLOSEST_HIT, io.HIT_ATTRIBUTES, attributes, *lines, fills=False)

    def _reporter(self) -> str:
        report = f"%taken:1 = report_hit {_DISTANCE}, 0"
        return self._text(io.INTERSECTION, io.HIT_ATTRIBUTES, self._declared(io.HIT_ATTRIBUTES), report)

    def _callees(self, stage: str, op: Op, operand: int) -> list[Record[str]]:
        """Each record fills the smallest payload that may reach it. That `operand` of a call picks one."""
        reaching: dict[int, set[int]] = defaultdict(set)
        for call in self._instrs:
            if call.op is op and not (stage == io.CLOSEST_HIT and _skips_closest_hit(call)):
                index = call.args[operand]
                for record in [index.imm] if index.is_const() else range(_RECORDS):
                    reaching[record].add(call.get(ops.DATA))
        kind = io.INCOMING_CALLABLE_DATA if stage == io.CALLABLE else io.INCOMING_PAYLOAD
        every = set().union(*reaching.values())
        ray = [f"ray_value {fields}" for fields in _RAY] if every and op is ops.TRACE_RAY else []
        lines = self._logged(
            _log("the sums of the rays that it traces", _FLOATS, 4 * len(ray)), ray, adds=True
        )
        records = {number: Record(self._text(stage, kind, number, *lines)) for number in every}
        return [
            records[min(reaching[n] or every, key=lambda number: self._interface.ray_data[number].bytes)]
            if every
            else Record()
            for n in range(_RECORDS)
        ]


def _skips_closest_hit(trace: Instr) -> bool:
    return trace.args[1].is_const() and trace.args[1].imm & ops.SKIP_CLOSEST_HIT != 0
