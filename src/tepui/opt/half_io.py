"""Lets the hardware convert `mediump` values where they enter and leave a shader.

A varying or a texel that is only ever narrowed is read in 16 bits, and the varying then takes half the time.
A colour that is only widened goes to the blender as it is. No value changes.
"""

from __future__ import annotations

from typing import Final, final

from tepui.analysis.types import varying_at
from tepui.ir import floats, interface
from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, stage
from tepui.ir.ops import textures as tex
from tepui.ir.ops.core import COMPONENT, EXTRACT
from tepui.ir.ops.memory import BINDING
from tepui.ir.rewrite import rewrite
from tepui.ir.texture_operands import texture_operands
from tepui.limits import COLOUR_TARGETS
from tepui.opt.manager import Context, Pass
from tepui.opt.mediump import is_widened, narrowed

_TEXTURE_READS: Final = (tex.SAMPLE, tex.SAMPLE_EXPLICIT, tex.FETCH)


def _narrows(instr: Instr) -> bool:
    return instr.op is alu.F2F and instr.bits == 16 and instr.imm == 0


def _holds_a_half(value: Instr) -> bool:
    if not value.is_const() or value.bits != 32:
        return is_widened(value)
    number = floats.decode(value.imm, 32)
    return floats.decode(floats.encode(number, 16), 16) == number


def _is_float_32(varyings: list[interface.Varying], instr: Instr) -> bool:
    declared = varying_at(varyings, instr.get(stage.LOCATION), instr.get(COMPONENT))
    return declared is not None and declared.kind == "float" and declared.bits == 32


@final
class _Narrowing:
    def __init__(self, context: Context, varyings: int) -> None:
        self.varyings = varyings
        self.interface = context.shader.interface
        self.needed_whole: set[int] = set()  # values, and the vectors that they are components of
        self.whole_targets: set[int] = set()  # a target's components all have one size
        for block in context.blocks():
            for instr in block.phis + block.instrs:
                self._note(instr)

    def _note(self, instr: Instr) -> None:
        if instr.op is stage.STORE_OUTPUT and not self._stores_halves(instr):
            self.whole_targets.add(instr.get(stage.LOCATION))
        if instr.op is not EXTRACT and not _narrows(instr):
            for arg in instr.args:
                self.needed_whole.add((arg.args[0] if arg.op is EXTRACT else arg).id)

    def _stores_halves(self, store: Instr) -> bool:
        return (
            self.interface.stage == interface.FRAGMENT
            and store.get(stage.LOCATION) < COLOUR_TARGETS
            and not self.interface.dual_source
            and _is_float_32(self.interface.outputs, store)
            and all([_holds_a_half(arg) for arg in store.args])
            and any([is_widened(arg) for arg in store.args])
        )

    def _loads_halves(self, load: Instr) -> bool:
        if load.bits != 32 or load.id in self.needed_whole:
            return False
        if load.op in _TEXTURE_READS:
            has_gradients = bool(texture_operands(load).gradients)  # their descriptor is read in 32 bits
            image = self.interface.bindings[load.get(BINDING)].image
            return not has_gradients and (image is None or image.sampled_type == "float")
        return (
            load.op is stage.LOAD_INPUT
            and self.interface.stage == interface.FRAGMENT
            and load.get(stage.INTERPOLATION) == stage.SMOOTH
            and load.get(stage.LOCATION) < self.varyings
            and _is_float_32(self.interface.inputs, load)
        )

    def visit(self, b: Builder, instr: Instr) -> Instr | None:
        if self._loads_halves(instr):
            halves = b.components(b.emit(instr.op, 16, instr.comps, instr.args.copy(), instr.imm))
            return b.vector([b.convert(alu.F2F, 32, half) for half in halves])
        if instr.op is stage.STORE_OUTPUT and instr.get(stage.LOCATION) not in self.whole_targets:
            return b.emit(instr.op, 0, instr.comps, [narrowed(b, arg) for arg in instr.args], instr.imm)
        return instr.args[0].args[0] if _narrows(instr) and is_widened(instr.args[0]) else None


def half_io(name: str, varyings: int) -> Pass:
    """A late pass. The hardware converts the varyings at locations below `varyings`."""

    def run(context: Context) -> bool:
        if not context.census().count(alu.F2F):
            return False
        return rewrite(Builder(context.shader), _Narrowing(context, varyings).visit)

    return Pass(name, run)
