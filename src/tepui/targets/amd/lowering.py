"""IR rewrites for what AMD's chips do in steps, or not at all."""

from __future__ import annotations

from typing import Final

from tepui.ir import interface as io
from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, amd, core, cubes, memory, stage, subgroup
from tepui.ir.ops import textures as tex
from tepui.ir.ops.op import ALU, SPACE_SHARED, TEXTURE, Op
from tepui.ir.rewrite import rewrite
from tepui.ir.texture_operands import TextureOperands, axis_count, texture_operands, uses_sampler
from tepui.opt.manager import Context

_FLOAT_ADD: Final = memory.ATOMIC.names.index("fadd")
_COMPARE_EXCHANGE: Final = memory.ATOMIC.names.index("cmpxchg")
_SCALES: Final = (0x40000000, 0x40800000, 0x3F000000)


def lower_textures(context: Context) -> bool:
    return context.census().traits & TEXTURE != 0 and rewrite(Builder(context.shader), _lower_texture)


def _is_non_uniform(instr: Instr) -> bool:
    if memory.NON_UNIFORM not in instr.op.fields or not instr.get(memory.NON_UNIFORM):
        return False
    return not instr.args[0].is_floating() or (instr.has(TEXTURE) and not instr.args[1].is_floating())


def _lower_texture(b: Builder, instr: Instr) -> Instr | None:
    if not instr.has(TEXTURE) or not uses_sampler(instr.op):
        return None
    needs_gradients = instr.op is tex.SAMPLE and _is_non_uniform(instr)
    on_cube = instr.get(tex.DIM) == tex.DIM_CUBE and not instr.get(tex.ON_FACE)
    if not needs_gradients and not on_cube:
        return None
    op, imm, operands = instr.op, instr.imm, texture_operands(instr)
    if needs_gradients:  # a quad's lanes will run it apart
        op = tex.SAMPLE_EXPLICIT
        _take_gradients(b, operands, axis_count(imm))
    if on_cube:
        imm |= tex.ON_FACE.of(1)
        _project_on_face(b, operands)
    return b.emit(op, instr.bits, instr.comps, operands.flatten(), operands.describe(imm))


def _take_gradients(b: Builder, operands: TextureOperands, axes: int) -> None:
    gradients = [
        b.emit(op, 32, 1, [value], 0)
        for op in (stage.DDX, stage.DDY)
        for value in operands.coordinates[:axes]
    ]
    if operands.bias is not None:
        scale = b.alu(alu.FEXP2, operands.bias)
        gradients = [b.alu(alu.FMUL, gradient, scale) for gradient in gradients]
    operands.gradients, operands.bias = gradients, None


def _project_on_face(b: Builder, operands: TextureOperands) -> None:
    x, y, z = operands.coordinates[:3]
    face, along_s, along_t = (b.alu(op, x, y, z) for op in (cubes.CUBE_FACE, cubes.CUBE_S, cubes.CUBE_T))
    scale = b.alu(alu.FRCP, b.alu(alu.FABS, b.alu(cubes.CUBE_MAJOR, x, y, z)))
    centre = b.real(32, 1.5)
    operands.coordinates[:3] = [
        b.alu(alu.FFMA, along_s, scale, centre),
        b.alu(alu.FFMA, along_t, scale, centre),
        face,
    ]
    for start in range(0, len(operands.gradients), 3):
        d_s, d_t, d_major = _along_face(b, face, operands.gradients[start : start + 3])
        shrink = b.alu(alu.FNEG, b.alu(alu.FMUL, b.alu(alu.FADD, d_major, d_major), scale))
        for axis, (slope, place) in enumerate(((d_s, along_s), (d_t, along_t))):
            operands.gradients[start + axis] = b.alu(alu.FMUL, b.alu(alu.FFMA, place, shrink, slope), scale)
        operands.gradients[start + 2] = b.u32(0)


def _along_face(b: Builder, face: Instr, vector: list[Instr]) -> list[Instr]:
    """A vector's components along the face's s, t and outward axes."""
    x, y = vector[:2]
    on_x, on_z = b.alu(alu.FLT, face, b.real(32, 2.0)), b.alu(alu.FGE, face, b.real(32, 4.0))
    negative = b.alu(alu.INE, b.alu(alu.IAND, b.convert(alu.F2U, 32, face), b.u32(1)), b.u32(0))
    out_x, out_y, out_z = (b.alu(alu.BCSEL, negative, b.alu(alu.FNEG, value), value) for value in vector)
    down = b.alu(alu.FNEG, y)
    choices = [(b.alu(alu.FNEG, out_z), x, out_x), (down, out_z, down), (out_x, out_y, out_z)]
    return [
        b.alu(alu.BCSEL, on_x, for_x, b.alu(alu.BCSEL, on_z, for_z, for_y)) for for_x, for_y, for_z in choices
    ]


def lower_accesses(context: Context) -> bool:
    """Loops for non-uniform descriptors and float sums in memory, and 32 bits for every varying."""
    for block in context.blocks():
        for instr in block.instrs:
            if not instr.has(ALU) and (
                _is_non_uniform(instr) or _is_float_sum(instr) or _is_narrow_varying(instr)
            ):
                return rewrite(Builder(context.shader), _lower_access)
    return False


def _is_float_sum(instr: Instr) -> bool:
    atomic = memory.ATOMIC in instr.op.fields
    return atomic and instr.get(memory.ATOMIC) >= _FLOAT_ADD and instr.op.space != SPACE_SHARED


def _is_narrow_varying(instr: Instr) -> bool:
    return stage.LOCATION in instr.op.fields and (instr.bits or instr.args[0].bits) < 32


def _lower_access(b: Builder, instr: Instr) -> Instr | None:
    if _is_non_uniform(instr):
        return _one_descriptor_at_a_time(b, instr)
    if _is_float_sum(instr):
        return _by_compare_exchange(b, instr, instr.args, instr.imm)
    return _widen_varying(b, instr) if _is_narrow_varying(instr) else None


def _one_descriptor_at_a_time(b: Builder, instr: Instr) -> Instr:
    results = [b.variable(instr.bits) for _ in range(instr.comps if instr.bits else 0)]
    args, served, imm = list(instr.args), b.boolean(True), memory.NON_UNIFORM.replace(instr.imm, 0)
    b.begin_loop(-1)
    for position in range(2 if instr.has(TEXTURE) else 1):
        if not args[position].is_floating():
            args[position] = b.emit(subgroup.READ_FIRST, 32, 1, [args[position]], 0)
            served = b.alu(alu.IAND, served, b.alu(alu.IEQ, args[position], instr.args[position]))
    b.begin_if(served, -1)
    value = (
        _by_compare_exchange(b, instr, args, imm)
        if _is_float_sum(instr)
        else b.emit(instr.op, instr.bits, instr.comps, args, imm)
    )
    for component, variable in enumerate(results):
        b.write(variable, b.extract(value, component))
    b.break_loop()
    b.end_if()
    b.end_loop()
    return _vector(b, [b.read(variable) for variable in results] or [value])


def _vector(b: Builder, components: list[Instr]) -> Instr:
    return (
        components[0]
        if len(components) == 1
        else b.emit(core.VEC, components[0].bits, len(components), components, 0)
    )


def _by_compare_exchange(b: Builder, instr: Instr, args: list[Instr], imm: int) -> Instr:
    combine = [alu.FADD, alu.FMIN, alu.FMAX][instr.get(memory.ATOMIC) - _FLOAT_ADD]
    guess = b.variable(instr.bits)
    b.write(guess, b.const(instr.bits, 0))
    b.begin_loop(-1)
    expected = b.read(guess)
    operands = [*args[:-1], b.alu(combine, expected, args[-1]), expected]
    found = b.emit(instr.op, instr.bits, 1, operands, memory.ATOMIC.replace(imm, _COMPARE_EXCHANGE))
    b.write(guess, found)
    b.begin_if(b.alu(alu.IEQ, found, expected))
    b.break_loop()
    b.end_if()
    b.end_loop()
    return b.read(guess)


def _conversion(varyings: list[io.Varying], instr: Instr) -> Op:
    for varying in varyings:
        if (
            varying.location == instr.get(stage.LOCATION)
            and 0 <= instr.get(core.COMPONENT) - varying.component < varying.count
        ):
            return alu.F2F if varying.kind == "float" else alu.I2I if varying.kind == "int" else alu.U2U
    return alu.U2U


def _widen_varying(b: Builder, instr: Instr) -> Instr:
    interface = b.shader.interface
    if instr.op is stage.STORE_OUTPUT:
        convert = _conversion(interface.outputs, instr)
        return b.emit(instr.op, 0, 1, [b.convert(convert, 32, arg) for arg in instr.args], instr.imm)
    convert, wide = (
        _conversion(interface.inputs, instr),
        b.emit(instr.op, 32, instr.comps, instr.args, instr.imm),
    )
    return _vector(b, [b.convert(convert, instr.bits, part) for part in b.components(wide)])


def lower_wide_shuffles(context: Context) -> bool:
    """In wave64, ds_bpermute reaches only a lane's own half of the wave."""
    census = context.census()
    if not census.count(subgroup.SHUFFLE) + census.count(subgroup.SHUFFLE_XOR):
        return False
    return rewrite(Builder(context.shader), _shuffle_lane_by_lane)


def _shuffle_lane_by_lane(b: Builder, instr: Instr) -> Instr | None:
    if instr.op is not subgroup.SHUFFLE and instr.op is not subgroup.SHUFFLE_XOR:
        return None
    value, wanted = instr.args
    if instr.op is subgroup.SHUFFLE_XOR:
        if wanted.is_const() and wanted.imm < 32:
            return None
        wanted = b.alu(alu.IXOR, b.emit(stage.LANE_ID, 32, 1, [], 0), wanted)
    elif wanted.is_const():
        return None
    result, counter = b.variable(instr.bits), b.variable(32)
    b.write(result, value)
    b.write(counter, b.u32(0))
    b.begin_loop(-1)
    lane = b.read(counter)
    offered = b.emit(subgroup.READ_LANE, instr.bits, 1, [value, lane], 0)
    b.write(result, b.alu(alu.BCSEL, b.alu(alu.IEQ, wanted, lane), offered, b.read(result)))
    b.write(counter, b.alu(alu.IADD, lane, b.u32(1)))
    b.begin_if(b.alu(alu.IEQ, b.read(counter), b.u32(64)))
    b.break_loop()
    b.end_if()
    b.end_loop()
    return b.read(result)


def form_output_modifiers(context: Context) -> bool:
    """Inexact only in the sign of a zero. The hardware applies them only while denormals are flushed."""
    if not context.inexact_sizes() & context.shader.flushed & 32:
        return False
    context.census()
    changed = False
    for block in context.blocks():
        for instr in block.instrs:
            if instr.op is alu.FMUL and instr.bits == 32 and not instr.exact and instr.args[1].is_const():
                source = instr.args[0]
                takes_one = (
                    source.has(ALU)
                    and source.op.result_type == "f"
                    and source.op not in (alu.FNEG, alu.FABS, alu.FSAT, alu.B2F)
                )
                if instr.args[1].imm in _SCALES and source.uses == 1 and takes_one:
                    instr.op, changed = amd.FSCALE, True
    return changed
