"""Lowerings for pipeline state, of which each target picks those that its hardware needs.

They settle what the shader alone leaves open, so they go among a profile's `float_lowerings`.
"""

from __future__ import annotations

from typing import Final, final

from tepui.errors import UsageError
from tepui.ir import interface as io
from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr, Shader
from tepui.ir.ops import alu, core, memory, stage
from tepui.ir.ops.op import SPACE_SSBO, Op
from tepui.ir.rewrite import rewrite
from tepui.ir.state import DataFormat, PipelineState, sample_locations
from tepui.opt.guards import only_if
from tepui.opt.manager import Context, Pass


def colour_format(interface: io.Interface, state: PipelineState, location: int) -> DataFormat | None:
    """Both colours of dual-source blending go to target 0."""
    return state.colour_at(0 if interface.dual_source and location == 1 else location)


def check_formats(interface: io.Interface, state: PipelineState) -> None:
    """Vulkan leaves the value undefined where a variable and its format are of different kinds."""
    is_vertex = interface.stage == io.VERTEX
    for varying in (
        interface.inputs if is_vertex else interface.outputs if interface.stage == io.FRAGMENT else []
    ):
        at = varying.location
        given = state.attribute_at(at) if is_vertex else colour_format(interface, state, at)
        if given is not None and (given.read_as != varying.kind or varying.wide_kind == "float"):
            kind = "double" if varying.wide_kind == "float" else varying.kind
            what = f"{kind} {'input' if is_vertex else 'output'}"
            raise UsageError(f"the {what} at location {at} cannot have the format {given.name}")


def trim_to_formats(state: PipelineState) -> Pass:
    """A channel that an attribute lacks is as in (0, 0, 0, 1); one that a target lacks is not stored."""

    def visit(b: Builder, instr: Instr) -> Instr | None:
        interface = b.shader.interface
        if instr.op is stage.LOAD_INPUT and interface.stage == io.VERTEX:
            return _trimmed_attribute(b, instr, state.attribute_at(instr.get(stage.LOCATION)))
        if instr.op is stage.STORE_OUTPUT and interface.stage == io.FRAGMENT:
            given = colour_format(interface, state, instr.get(stage.LOCATION))
            # A blend factor may be the second colour's alpha, whatever the target has.
            kept = 4 if given is None or interface.dual_source else len(given.bits)
            kept -= instr.get(core.COMPONENT)
            if kept < len(instr.args):
                return b.emit(instr.op, 0, 1, instr.args[:kept], instr.imm) if kept > 0 else b.u32(0)
        return None

    return Pass("trim_to_formats", lambda context: rewrite(Builder(context.shader), visit))


def _trimmed_attribute(b: Builder, load: Instr, given: DataFormat | None) -> Instr | None:
    first = load.get(core.COMPONENT)
    if given is None or first + load.comps <= len(given.bits):
        return None
    kept = len(given.bits) - first
    parts = b.components(b.emit(load.op, load.bits, kept, [], load.imm)) if kept > 0 else []
    one = b.real(load.bits, 1.0) if given.read_as == "float" else b.const(load.bits, 1)
    absent = range(first + len(parts), first + load.comps)
    return b.vector(parts + [one if channel == 3 else b.const(load.bits, 0) for channel in absent])


def shades_each_sample(shader: Shader) -> bool:
    """Whether a fragment shader runs once for each sample, and not once for the pixel."""
    for block in shader.layout():
        for instr in block.instrs:
            if instr.op is stage.SAMPLE_ID or instr.op is stage.SAMPLE_POSITION:
                return True
    return any([varying.sampling == "sample" for varying in shader.interface.inputs])


@final
class _Samples:
    def __init__(self, shader: Shader, samples: int, absent: list[Op]) -> None:
        self.locations = sample_locations(samples)
        self.absent = absent
        self.each_sample = shades_each_sample(shader)

    def visit(self, b: Builder, instr: Instr) -> Instr | None:
        op, axis = instr.op, instr.imm
        if op is stage.SAMPLE_MASK_IN and self.each_sample:  # the hardware gives the whole pixel's
            return b.alu(alu.IAND, b.emit(op, 32, 1, [], 0), b.alu(alu.ISHL, b.u32(1), _own_sample(b)))
        if op not in self.absent:
            return None
        if op is stage.LOAD_INPUT_AT_SAMPLE and instr.get(stage.INTERPOLATION) != stage.FLAT:
            offsets = [self._location(b, instr.args[0], along, -0.5) for along in range(2)]
            return b.emit(stage.LOAD_INPUT_AT_OFFSET, instr.bits, instr.comps, offsets, instr.imm)
        if op is stage.SAMPLE_POSITION:
            return self._location(b, _own_sample(b), axis, 0.0)
        if op is stage.FRAG_COORD and axis < 2 and self.each_sample:
            corner = b.alu(alu.FFLOOR, b.emit(op, 32, 1, [], axis))
            return b.alu(alu.FADD, corner, self._location(b, _own_sample(b), axis, 0.0))
        return None

    def _location(self, b: Builder, sample: Instr, axis: int, origin: float) -> Instr:
        """From a table of four bits a sample, which takes one word or two."""
        table = sum([place[axis] << 4 * number for number, place in enumerate(self.locations)])
        word = b.u32(table & 0xFFFFFFFF)
        if len(self.locations) > 8:
            word = b.alu(alu.BCSEL, b.alu_with(alu.ULT, sample, 8), word, b.u32(table >> 32))
        steps = b.alu_with(alu.IAND, b.alu(alu.USHR, word, b.alu_with(alu.ISHL, sample, 2)), 15)
        return b.alu(alu.FFMA, b.convert(alu.U2F, 32, steps), b.real(32, 1 / 16), b.real(32, origin))


def _own_sample(b: Builder) -> Instr:
    return b.emit(stage.SAMPLE_ID, 32, 1, [], 0)


def place_samples(samples: int, absent: list[Op]) -> Pass:
    """Works out, from the standard locations, those of these that the hardware cannot do for a sample:
    `load_input_at_sample`, `sample_position` and `frag_coord`.
    """

    def run(context: Context) -> bool:
        shader = context.shader
        return shader.interface.stage == io.FRAGMENT and rewrite(
            Builder(shader), _Samples(shader, samples, absent).visit
        )

    return Pass("place_samples", run)


def _guard_storage(b: Builder, access: Instr) -> Instr | None:
    return _guarded(b, access) if access.op.space == SPACE_SSBO else None


def _guard_uniforms(b: Builder, access: Instr) -> Instr | None:
    return _guarded(b, access) if access.op is memory.LOAD_UBO else None


def _guarded(b: Builder, access: Instr) -> Instr:
    op = access.op
    data = access.args[op.data_operand :]
    bits = len(data) * data[0].bits if op is memory.STORE_SSBO else access.comps * access.bits
    buffer = memory.BINDING.of(access.get(memory.BINDING)) | memory.NON_UNIFORM.of(
        access.get(memory.NON_UNIFORM)
    )
    size = b.emit(memory.SSBO_SIZE, 32, 1, [access.args[0]], buffer)
    start = b.alu_with(alu.IADD, access.args[1], access.get(memory.BASE))
    return only_if(b, b.alu(alu.ULT, start, b.alu_with(alu.USUB_SAT, size, bits // 8 - 1)), access)


# Robust buffer access, for hardware that reaches a buffer through a bare address: an access that is
# not wholly inside is skipped, and a load then gives zeros.
GUARD_BUFFERS: Final = Pass("guard_buffers", lambda context: rewrite(Builder(context.shader), _guard_storage))
GUARD_UNIFORMS: Final = Pass(
    "guard_uniforms", lambda context: rewrite(Builder(context.shader), _guard_uniforms)
)
