"""Makes a ray stage into a function of `convention.py`.

Hit attributes are passed in registers, and so are the first words of a payload or of callable data. The rest
stay in the frame of the shader that declares them, and callees get a pointer. So stages need not agree on a
size.
"""

from __future__ import annotations

from typing import Final, final

from tepui.backend.select.addresses import Arrays
from tepui.ir import interface as io
from tepui.ir.builder import Builder
from tepui.ir.nodes import NEVER, Instr, Shader
from tepui.ir.ops import alu, core, memory, rays, stage
from tepui.ir.ops.op import Op
from tepui.ir.rewrite import rewrite_only
from tepui.opt.pipeline import optimise_again, simplify_again
from tepui.targets.amd import ops as amd
from tepui.targets.amd.abi import Launch
from tepui.targets.amd.profile import make_profile
from tepui.targets.amd.rays import bvh, convention
from tepui.targets.amd.rays.calls import call, call_each, record_at
from tepui.targets.amd.rays.payloads import Carried
from tepui.targets.amd.rays.words import (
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
)
from tepui.targets.amd.stages.hardware import Hardware
from tepui.targets.base import Options

_STAGE_OPS: Final[list[Op]] = [
    rays.LAUNCH_ID, rays.LAUNCH_SIZE, rays.RAY_VALUE, rays.CURRENT_TMAX, rays.LOAD_RECORD, rays.LOAD_RAY_DATA,
    rays.STORE_RAY_DATA, rays.TRACE_RAY, rays.EXECUTE_CALLABLE, rays.REPORT_HIT, rays.IGNORE_HIT,
    rays.END_SEARCH,
]  # fmt: skip
_FRAME_OPS: Final[list[Op]] = [
    memory.LOAD_LOCAL, memory.STORE_LOCAL, rays.LOAD_RAY_DATA, rays.STORE_RAY_DATA, amd.DATA_ADDRESS,
]  # fmt: skip


def attribute_words(interface: io.Interface) -> int:
    return max([data.bytes // 4 for data in interface.ray_data if data.kind == io.HIT_ATTRIBUTES], default=0)


def lower_function(shader: Shader, launch: Launch, options: Options, calls_any_hit: bool = False) -> Shader:
    """An intersection shader `calls_any_hit` only where its hit group has one, so that is left to linking."""
    convention.arrange(launch)
    hw = Hardware(shader, launch)
    hw.shader.interface.ray_data = shader.interface.ray_data
    function = _Function(hw, shader.interface, calls_any_hit)
    function.surround()
    return finish_function(hw, hw.finish(function.visit, _STAGE_OPS), options)


def finish_function(hw: Hardware, shader: Shader, options: Options) -> Shader:
    """The frame is laid out only once the optimiser has taken what it can out of memory."""
    chip = hw.chip
    profile = make_profile(chip, options.state)
    simplify_again(shader, profile)
    hw.b = Builder(shader)
    rewrite_only(hw.b, shader.layout(), _Frame(hw).visit, _FRAME_OPS)
    optimise_again(hw.b.finish(), profile, options.verify)
    return shader


@final
class _Frame:
    """Moves private accesses to where the function's frame is. Ray generation's is the first."""

    def __init__(self, hw: Hardware) -> None:
        self.hw = hw
        self.arrays: dict[int, int] = {}  # of the data that this function owns
        self.is_first = hw.launch.stage == io.RAY_GENERATION
        for number, data in enumerate(hw.shader.interface.ray_data):
            if data.kind == io.PAYLOAD or data.kind == io.CALLABLE_DATA:
                self.arrays[number] = new_array(hw.b, max(data.bytes - convention.CARRIED_BYTES, 0))
        if not hw.shader.local_arrays:  # a caller's data counts from the start of the first array
            new_array(hw.b, 0)
        self.starts = Arrays(hw.shader)

    def visit(self, b: Builder, instr: Instr) -> Instr | None:
        op, hw = instr.op, self.hw
        stack = b.u32(0) if self.is_first else hw.scalar("stack")
        if op is memory.LOAD_LOCAL or op is memory.STORE_LOCAL:
            if self.is_first:
                return None
            offset, fields = instr.args[0], instr.imm
            if offset.is_floating() and offset.imm + instr.get(memory.BASE) < 1 << 31:
                offset, fields = stack, memory.BASE.replace(fields, offset.imm + instr.get(memory.BASE))
            else:
                offset = b.alu(alu.IADD, offset, stack)
            return b.emit(op, instr.bits, instr.comps, [offset, *instr.args[1:]], fields)
        array = self.arrays.get(rays.DATA.get(instr.imm), -1)
        if op is amd.DATA_ADDRESS:
            return (
                hw.scalar("payload")
                if array < 0
                else b.alu_with(alu.IADD, stack, self.starts.of_local(array))
            )
        offset, bits = hw.scalar("payload") if array < 0 else stack, instr.bits or instr.args[0].bits
        fields = local_fields(max(array, 0), instr.get(memory.BASE) - convention.CARRIED_BYTES, bits)
        if op is rays.LOAD_RAY_DATA:
            return b.emit(memory.LOAD_LOCAL, bits, 1, [offset], fields)
        return b.emit(memory.STORE_LOCAL, 0, 0, [offset, instr.args[0]], fields)


@final
class _Function:
    def __init__(self, hw: Hardware, interface: io.Interface, calls_any_hit: bool) -> None:
        self.hw = hw
        self.stage = interface.stage
        self.data = interface.ray_data
        self.calls_any_hit = calls_any_hit
        self.words = attribute_words(interface)
        self.attributes = new_array(hw.b, 4 * self.words)
        # An intersection shader's results so far: whether a hit is accepted, and its t, kind and attributes.
        self.results: list[int] = []
        is_first = self.stage == io.RAY_GENERATION
        self.ids = [
            hw.register(self._place_in_launch(axis) if is_first else hw.vector(name))
            for axis, name in enumerate(convention.LAUNCH_IDS)
        ]
        self.incoming = Carried(hw, self.ids, 0 if is_first else convention.CARRIED_WORDS, True)
        self.own: dict[int, Carried] = {}
        for number, data in enumerate(self.data):
            if data.kind == io.PAYLOAD or data.kind == io.CALLABLE_DATA:
                self.own[number] = Carried(hw, self.ids, data.bytes // 4, False)

    def surround(self) -> None:
        hw, b = self.hw, self.hw.b
        if self.stage == io.RAY_GENERATION:  # tiles at the edges reach past the launch
            x, y = [b.alu(alu.ULT, hw.read(self.ids[n]), hw.scalar(f"launch_size.{n}")) for n in range(2)]
            hw.begin_lanes(b.alu(alu.IAND, x, y))
        elif self.stage == io.INTERSECTION:
            self.results = [hw.register(b.u32(convention.IGNORED)), hw.register(hw.vector("t"))]
            self.results += [hw.register() for _ in range(1 + self.words)]
        else:
            for n in range(self.words):
                value = hw.vector(convention.ATTRIBUTES[n])
                b.emit(memory.STORE_LOCAL, 0, 0, [b.u32(0), value], local_fields(self.attributes, 4 * n))
        hw.run_shader()
        if self.stage == io.RAY_GENERATION:
            b.end_if()
        else:
            verdict = [b.u32(convention.ACCEPTED)] if self.stage == io.ANY_HIT else []
            verdict += [hw.read(register) for register in self.results]
            b.emit(amd.RESULTS, 0, 0, self.incoming.words() + verdict, 0)

    def visit(self, b: Builder, instr: Instr) -> Instr | None:
        hw, op, args = self.hw, instr.op, instr.args
        if op is rays.LAUNCH_ID:
            return hw.read(self.ids[instr.imm]) if instr.imm < 2 else self._place_in_launch(2)
        if op is rays.LAUNCH_SIZE:
            return hw.scalar(f"launch_size.{instr.imm}")
        if op is rays.RAY_VALUE:
            return hit_value(b, bvh.Format(hw.chip.bvh_width), instr.imm, self._arguments())
        if op is rays.CURRENT_TMAX:
            return hw.read(self.results[1])
        if op is rays.LOAD_RECORD:
            base = memory.BASE.of(instr.get(memory.BASE) + convention.HANDLE_BYTES)
            fields = memory.READONLY.of(1) | memory.ALIGN.of(min(instr.get(memory.ALIGN), 5)) | base
            return b.emit(
                memory.LOAD_GLOBAL, instr.bits, instr.comps, [plus(b, self._record(), args[0])], fields
            )
        if op is rays.LOAD_RAY_DATA or op is rays.STORE_RAY_DATA:
            is_attribute = self.data[instr.get(rays.DATA)].kind == io.HIT_ATTRIBUTES
            return self._attribute(instr) if is_attribute else self._payload(instr)
        if op is rays.REPORT_HIT:
            return self._report(args[0], args[1])
        if op is rays.IGNORE_HIT or op is rays.END_SEARCH:
            outcome = convention.IGNORED if op is rays.IGNORE_HIT else convention.ENDS_SEARCH
            return self._leave(args[0], [b.u32(outcome)])
        carried = self.own.get(instr.get(rays.DATA), self.incoming)
        rest = b.emit(amd.DATA_ADDRESS, 32, 1, [], instr.get(rays.DATA))
        if op is rays.TRACE_RAY:
            self._trace(carried, rest, args)
        else:
            record = record_at(hw, convention.CALLABLE_TABLE, args[0])
            target = load_words(b, record, convention.SHADER_AT, 1)[0]
            call_each(hw, target, carried, rest, halves(b, record), [])
        return args[0]

    def _leave(self, condition: Instr, results: list[Instr]) -> Instr:
        return self.hw.b.emit(amd.LEAVE, 0, 0, [condition, *self.incoming.words(), *results], 0)

    def _payload(self, instr: Instr) -> Instr | None:
        """What is not carried is left for `_Frame`."""
        carried, at = self.own.get(instr.get(rays.DATA), self.incoming), instr.get(memory.BASE)
        if instr.op is rays.LOAD_RAY_DATA:
            return carried.load(at, instr.bits) if at < convention.CARRIED_BYTES else None
        value = instr.args[0]
        if value.op is core.UNDEF:
            return value
        if at >= convention.CARRIED_BYTES:
            return None
        carried.store(at, value)
        return value

    def _place_in_launch(self, axis: int) -> Instr:
        """Lanes never change waves, so it follows from the wave's tile."""
        hw, b = self.hw, self.hw.b
        tile = b.emit(stage.WORKGROUP_ID, 32, 1, [], axis)
        if axis == 2:
            return tile
        within = hw.bits(hw.lane(), 0, 3) if axis == 0 else b.alu_with(alu.USHR, hw.lane(), 3)
        return b.alu(alu.IADD, b.alu_with(alu.IMUL, tile, hw.launch.workgroup_size[axis]), within)

    def _arguments(self) -> dict[str, Instr]:
        return {name: self.hw.vector(name) for name in self.hw.launch.vgprs[len(convention.CARRIED) :]}

    def _record(self) -> Instr:
        hw = self.hw
        if self.stage == io.RAY_GENERATION:
            return record_at(hw, convention.GENERATION_TABLE, hw.b.u32(0))
        return joined(hw.b, [hw.vector(name) for name in convention.RECORD])

    def _attribute(self, instr: Instr) -> Instr:
        b, bits = self.hw.b, instr.bits or instr.args[0].bits
        op = memory.LOAD_LOCAL if instr.bits else memory.STORE_LOCAL
        fields = local_fields(self.attributes, instr.get(memory.BASE), bits)
        return b.emit(op, instr.bits, instr.comps, [b.u32(0), *instr.args], fields)

    def _trace(self, carried: Carried, rest: Instr, args: list[Instr]) -> None:
        hw, b = self.hw, self.hw.b
        indices = b.alu(alu.IOR, hw.bits(args[3], 0, 4), b.alu_with(alu.ISHL, hw.bits(args[4], 0, 4), 4))
        indices = b.alu(alu.IOR, indices, b.alu_with(alu.ISHL, args[5], 16))
        arguments = halves(b, args[0]) + args[6:] + [packed_flags(b, args[1], args[2]), indices]
        call(hw, hw.scalar("traversal"), carried, rest, arguments)

    def _report(self, t: Instr, kind: Instr) -> Instr:
        hw, b = self.hw, self.hw.b
        attributes = [
            b.emit(memory.LOAD_LOCAL, 32, 1, [b.u32(0)], local_fields(self.attributes, 4 * n))
            for n in range(self.words)
        ]
        in_range = b.alu(
            alu.IAND, b.alu(alu.FGE, t, hw.vector("tmin")), b.alu(alu.FGE, hw.read(self.results[1]), t)
        )
        accepted, ends = in_range, has_bits(b, hw.vector("flags"), rays.TERMINATE_ON_FIRST_HIT)
        if self.calls_any_hit:
            outcome = self._any_hit(in_range, t, kind, attributes)
            accepted = b.alu_with(alu.INE, outcome, convention.IGNORED)
            ends = b.alu(alu.IOR, ends, b.alu_with(alu.IEQ, outcome, convention.ENDS_SEARCH))
        hit = [t, kind, *attributes]
        self._leave(b.alu(alu.IAND, accepted, ends), [b.u32(convention.ENDS_SEARCH), *hit])
        b.begin_if(accepted)
        for register, value in zip(self.results, [b.u32(convention.ACCEPTED), *hit], strict=True):
            hw.write(register, value)
        b.end_if()
        return accepted

    def _any_hit(self, in_range: Instr, t: Instr, kind: Instr, attributes: list[Instr]) -> Instr:
        hw, b = self.hw, self.hw.b
        outcome, words = b.variable(32), self._arguments()
        b.write(outcome, choose(b, in_range, convention.ACCEPTED, convention.IGNORED))
        b.begin_if(b.alu(alu.IAND, in_range, b.alu_with(alu.IEQ, words["kind"], 0)), NEVER)
        words["t"], words["kind"] = t, kind
        target = load_words(b, self._record(), convention.ANY_HIT_AT, 1)[0]
        call_each(
            hw, target, self.incoming, hw.scalar("payload"), list(words.values()) + attributes, [outcome]
        )
        b.end_if()
        return b.read(outcome)
