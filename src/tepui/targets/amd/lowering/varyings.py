"""Every input and output takes 32 bits a component, and some outputs go nowhere."""

from __future__ import annotations

from tepui.ir import interface as io
from tepui.ir.builder import Builder
from tepui.ir.clone import clone
from tepui.ir.nodes import Instr, Shader
from tepui.ir.ops import alu, core, primitives, stage
from tepui.ir.ops.op import Op
from tepui.ir.rewrite import rewrite
from tepui.ir.state import stage_after
from tepui.ir.varyings import data_of, declared_for
from tepui.opt.manager import Context
from tepui.targets.amd.patches import has_slot


def _has_narrow(interface: io.Interface) -> bool:
    return any(varying.bits < 32 for varying in interface.inputs + interface.outputs)


def widen_varyings(context: Context) -> bool:
    """Those with a vertex index, or of a patch, wait for `with_wide_accesses`."""

    def visit(b: Builder, instr: Instr) -> Instr | None:
        return None if primitives.is_access(instr.op) else _widen_varying(b, instr)

    return _has_narrow(context.shader.interface) and rewrite(Builder(context.shader), visit)


def with_wide_accesses(shader: Shader) -> Shader:
    """A copy, if any is needed: the interpreter could not run the result."""
    if not _has_narrow(shader.interface):
        return shader
    wide = clone(shader)
    rewrite(Builder(wide), _widen_varying)
    return wide


def drop_final_outputs(context: Context) -> bool:
    """Only the last stage before the rasteriser chooses the layer, the viewport and the shading rate."""

    def visit(b: Builder, store: Instr) -> Instr | None:
        return None if has_slot(store.get(stage.LOCATION)) else store.args[0]

    is_first_half = bool(stage_after(context.shader.interface.stage, context.shader.state))
    return is_first_half and context.rewrite_only(visit, [stage.STORE_OUTPUT])


def _conversion(varyings: list[io.Varying], instr: Instr) -> Op:
    for varying in varyings:
        if (
            varying.location == instr.get(stage.LOCATION)
            and 0 <= instr.get(core.COMPONENT) - varying.component < varying.count
        ):
            return alu.F2F if varying.kind == "float" else alu.I2I if varying.kind == "int" else alu.U2U
    return alu.U2U


def _widen_varying(b: Builder, instr: Instr) -> Instr | None:
    if stage.LOCATION not in instr.op.fields or (instr.bits or instr.args[-1].bits) >= 32:
        return None
    convert = _conversion(declared_for(instr, b.shader.interface), instr)
    if not instr.bits:
        data = [b.convert(convert, 32, value) for value in data_of(instr)]
        return b.emit(instr.op, 0, 1, instr.args[: instr.op.arity] + data, instr.imm)
    wide = b.emit(instr.op, 32, instr.comps, instr.args, instr.imm)
    return b.vector([b.convert(convert, instr.bits, part) for part in b.components(wide)])
