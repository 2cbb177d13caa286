"""How a vertex or fragment shader hands over its outputs, and how any shader ends."""

from __future__ import annotations

from typing import Final, final

from tepui.backend import mir
from tepui.backend.mir import SCALAR, UNDEF, VECTOR, Group, MachineInstr, Value, constant
from tepui.errors import UnsupportedError
from tepui.ir import interface as io
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, core, stage
from tepui.opt.state import colour_format
from tepui.targets.amd import machine
from tepui.targets.amd.abi import ATTRIBUTE_RING
from tepui.targets.amd.formats import Packing, packing_for
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.machine import inst_of
from tepui.targets.amd.select.arguments import ring_table, scalar_load
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.select.control import IF_NO_LANES, ControlFlow
from tepui.targets.amd.select.emitter import FLOAT_ONE, ZERO
from tepui.targets.amd.select.extras import rate_to_export
from tepui.targets.amd.select.integers import binary, scalar_field
from tepui.targets.amd.select.lanes import lane_id
from tepui.targets.amd.select.memory import BUFFERS
from tepui.targets.amd.select.parts import pack

_NOTHING: Final = [UNDEF, UNDEF, UNDEF, UNDEF]
_ORIGIN: Final = [ZERO, ZERO, ZERO, FLOAT_ONE]
_MOST_PARAMETERS: Final = 32
_MOST_COLOURS: Final = 8
_WITH_PRIMITIVE_ID: Final = [io.VERTEX, io.TESS_EVALUATION]  # a later stage writes the id itself, if at all


@final
class Outputs:
    def __init__(self) -> None:
        self.by_location: dict[int, list[Value]] = {}
        self.lines: dict[int, int] = {}  # by location

    def store(self, s: Selector, instr: Instr) -> None:
        first = 4 * instr.get(stage.LOCATION) + instr.get(core.COMPONENT)
        self.lines[first >> 2] = instr.line
        for position, value in enumerate(pack(s, instr.args), first):
            self.by_location.setdefault(position >> 2, list(_NOTHING))[position & 3] = value

    def at(self, location: int) -> list[Value]:
        return self.by_location.get(location, _NOTHING)

    def user_locations(self) -> list[int]:
        return sorted([location for location in self.by_location if location < io.FIRST_BUILT_IN])


def _export(s: Selector, target: int, values: list[Value]) -> MachineInstr:
    inst = Inst(opcode("exp"))
    inst.control = target
    inst.mask = sum(1 << channel for channel, value in enumerate(values) if value is not UNDEF)
    if target - f.EXP_MRT0 in s.launch.packings and s.chip.has_compressed_export and inst.mask:
        inst.flags |= i.COMPRESSED
        inst.mask = 3 * (inst.mask & 1) | 6 * (inst.mask & 2)  # a bit for each half
    made = s.e.emit(inst, [], [value if value is UNDEF else s.e.vgpr(value) for value in values])
    made.flags, made.writes = mir.KEEP, machine.EXPORT_STATE
    return made


def export_all(s: Selector, targets: list[int], vectors: list[list[Value]]) -> list[MachineInstr]:
    """Any copies come first, so that no export's source is overwritten while it is being read."""
    vectors = [[value if value is UNDEF else s.e.vgpr(value) for value in vector] for vector in vectors]
    return [_export(s, target, vectors[position]) for position, target in enumerate(targets)]


def end_program(s: Selector) -> None:
    s.e.pinned(Inst(opcode("s_endpgm")), [], [])


def select_rounding(s: Selector, instr: Instr) -> None:
    """The value goes on as it is, since packing it rounds it."""
    s.v.define(instr, s.v.value(instr.args[0]))


def _pair(s: Selector, packing: Packing, low: Value, high: Value) -> Value:
    if low is UNDEF and high is UNDEF:
        return UNDEF
    return s.e.valu(
        opcode(packing.instruction), high if low is UNDEF else low, ZERO if high is UNDEF else high
    )


def _colour(s: Selector, number: int, values: list[Value]) -> list[Value]:
    packing = packing_for(colour_format(s.shader.interface, s.launch.state, s.launch.colours[number]))
    if packing is None:
        return values
    s.launch.packings[number] = packing.name
    return [_pair(s, packing, values[0], values[1]), _pair(s, packing, values[2], values[3]), UNDEF, UNDEF]


def export_fragment(s: Selector, outputs: Outputs) -> None:
    s.launch.colours = outputs.user_locations()
    if len(s.launch.colours) > _MOST_COLOURS:
        raise UnsupportedError(f"more than {_MOST_COLOURS} colour targets")
    targets = [f.EXP_MRT0 + number for number in range(len(s.launch.colours))]
    vectors = [_colour(s, number, outputs.at(location)) for number, location in enumerate(s.launch.colours)]
    depth = [outputs.at(io.DEPTH)[0], outputs.at(io.STENCIL)[0], outputs.at(io.SAMPLE_MASK)[0], UNDEF]
    if depth != _NOTHING:
        targets, vectors = [f.EXP_MRTZ, *targets], [depth, *vectors]
    if not targets:
        targets, vectors = [_empty_target(s)], [_NOTHING]
    made = export_all(s, targets, vectors)
    _give_lines(made, [io.DEPTH] * (depth != _NOTHING) + s.launch.colours, outputs)
    _mark_last_of_fragment(s, made[-1])


def _give_lines(exports: list[MachineInstr], locations: list[int], outputs: Outputs) -> None:
    """An export belongs to the line that set its output."""
    for export, location in zip(exports, locations, strict=False):
        export.line = outputs.lines.get(location, export.line)


def export_no_fragment(s: Selector) -> None:
    s.e.pinned(Inst(s.masks.op("s_mov")), [s.masks.exec], [s.masks.no_lanes])
    _mark_last_of_fragment(s, _export(s, _empty_target(s), _NOTHING))


def _empty_target(s: Selector) -> int:
    """A fragment shader must export something, even with no outputs or no lanes."""
    return f.EXP_NULL if s.chip.has_null_export else f.EXP_MRT0


def _mark_last_of_fragment(s: Selector, export: MachineInstr) -> None:
    inst_of(export).flags |= i.DONE | (i.VALID_MASK if s.chip.has_valid_mask else 0)


def _distances(s: Selector, outputs: Outputs, location: int) -> list[Value]:
    declared = [v for v in s.shader.interface.outputs if location <= v.location < location + 2]
    count = max([4 * (v.location - location) + v.component + v.count for v in declared] + [0])
    written = outputs.at(location) + outputs.at(location + 1)
    return [ZERO if value is UNDEF else value for value in written[:count]]


def _positions(s: Selector, outputs: Outputs) -> list[list[Value]]:
    launch = s.launch
    position = outputs.at(io.POSITION)
    vectors = [[_ORIGIN[axis] if value is UNDEF else value for axis, value in enumerate(position)]]
    layer, viewport = outputs.at(io.LAYER)[0], outputs.at(io.VIEWPORT_INDEX)[0]
    if viewport is not UNDEF:
        layer = binary(
            s, alu.IOR, binary(s, alu.ISHL, viewport, constant(16)), ZERO if layer is UNDEF else layer
        )
    rate = outputs.at(io.SHADING_RATE)[0]
    misc = [outputs.at(io.POINT_SIZE)[0], rate if rate is UNDEF else rate_to_export(s, rate), layer, UNDEF]
    launch.exports_misc = misc != _NOTHING
    if launch.exports_misc:
        vectors.append(misc)
    clip, cull = _distances(s, outputs, io.CLIP_DISTANCE), _distances(s, outputs, io.CULL_DISTANCE)
    launch.clip_distances, launch.cull_distances = len(clip), len(cull)
    distances = clip + cull
    return vectors + [(distances[start:] + _NOTHING)[:4] for start in range(0, len(distances), 4)]


def select_primitive(s: Selector, instr: Instr) -> None:
    export_primitive(s, [s.v.value(word) for word in instr.args])


def export_primitive(s: Selector, words: list[Value]) -> None:
    inst_of(_export(s, f.EXP_PRIM, (words + _NOTHING)[:4])).flags |= i.DONE


def export_vertex(s: Selector, outputs: Outputs) -> None:
    launch, positions = s.launch, _positions(s, outputs)
    launch.params = outputs.user_locations()
    # A fragment shader that is not known may read these.
    for location in (
        io.CLIP_DISTANCE,
        io.CLIP_DISTANCE + 1,
        io.CULL_DISTANCE,
        io.CULL_DISTANCE + 1,
        io.LAYER,
        io.VIEWPORT_INDEX,
        io.PRIMITIVE_ID,
    ):
        if location in outputs.by_location:
            launch.params.append(location)
    if len(launch.params) > _MOST_PARAMETERS:
        raise UnsupportedError(f"more than {_MOST_PARAMETERS} output locations")
    parameters = [outputs.at(location) for location in launch.params]
    targets = [f.EXP_POS0 + number for number in range(len(positions))]
    if launch.ngg:
        _store_parameters(s, parameters)
        if not (parameters and s.chip.awaits_attribute_stores):
            _await_stores(s)
        parameters = []
    elif len(parameters) < _MOST_PARAMETERS and launch.stage in _WITH_PRIMITIVE_ID:
        launch.params.append(io.PRIMITIVE_ID)
        parameters.append([s.argument("primitive_id", VECTOR), UNDEF, UNDEF, UNDEF])
    targets += [f.EXP_PARAM0 + number for number in range(len(parameters))]
    made = export_all(s, targets, positions + parameters)
    _give_lines(made, [io.POSITION] * len(positions) + launch.params, outputs)
    inst_of(made[len(positions) - 1]).flags |= i.DONE


def _first_lanes(s: Selector, counts: Value, byte: int) -> None:
    """Set exec from the count in this byte. A field's width is in bits 16 to 22 of `s_bfe`'s operand."""
    control = s.e.salu(opcode("s_lshl_b32"), counts, constant(16 - 8 * byte))
    s.e.pinned(Inst(opcode(f"s_bfe_u{s.chip.wave}")), [s.masks.exec], [s.masks.all_lanes, control])
    s.e.exec_changed()


def begin_ngg(flow: ControlFlow) -> None:
    """Pass the primitives through, then run the shader on the lanes that hold a vertex."""
    s = flow.s
    counts = s.argument("merged_wave_info")
    _first_lanes(s, counts, 1)
    export_primitive(s, [s.argument("primitive", VECTOR)])
    _first_lanes(s, counts, 0)
    flow.branch(IF_NO_LANES, flow.dead_end)


def _store_parameters(s: Selector, parameters: list[list[Value]]) -> None:
    if not parameters:
        return
    words = [s.e.new(SCALAR) for _ in range(4)]
    scalar_load(s, words, ring_table(s), UNDEF, ATTRIBUTE_RING)
    words = [words[0], binary(s, alu.IOR, words[1], constant(16 * len(parameters) << 16)), words[2], words[3]]
    wave = scalar_field(s, s.argument("merged_wave_info"), 24, 4, False)
    vertex = lane_id(s, binary(s, alu.IMUL, wave, constant(s.chip.wave)))
    offset = binary(
        s, alu.ISHL, binary(s, alu.IAND, s.argument("attribute_offset"), constant(0x7FFF)), constant(9)
    )
    for number, values in enumerate(parameters):
        inst = Inst(opcode("buffer_store_b128"), imm=16 * number)
        inst.flags = i.IDXEN | (i.SCOPE_DEVICE if s.chip.has_scopes else 0)
        made = s.e.emit(inst, [], [vertex, *values, *words, offset])
        made.add_group(Group(False, 1, 4))
        made.add_group(Group(False, 5, 4, 4, SCALAR))
        made.flags, made.writes = mir.KEEP, machine.EXPORT_STATE


def _await_stores(s: Selector) -> None:
    """With NGG, pixels may be shaded once the position is out, so attributes and stores must have landed."""
    fence = Inst(opcode("s_waitcnt"), imm=f.waitcnt(s.chip))
    fence.flags, fence.control = machine.FENCE, BUFFERS
    made = s.e.emit(fence, [], [])
    made.flags, made.writes = mir.KEEP, machine.EXPORT_STATE | BUFFERS
