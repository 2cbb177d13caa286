"""Removes what only a Vulkan driver can use: specialization constants get their defaults, and printing goes.

It runs before linking and before any pass, so nothing that was only printed is counted in a statistic.
"""

from __future__ import annotations

from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr, Shader
from tepui.ir.ops import host
from tepui.ir.rewrite import rewrite
from tepui.ir.terms import meaning_of
from tepui.opt.matcher import instantiate


def settle(shader: Shader) -> None:
    if shader.interface.spec_constants or shader.interface.open_axes:
        freeze(shader)
    rewrite(Builder(shader), _settled)
    shader.interface.formats = []


def freeze(shader: Shader) -> None:
    """Only gives the specialization constants their defaults."""
    rewrite(Builder(shader), _frozen)
    interface = shader.interface
    interface.spec_constants, interface.open_axes, interface.open_size = [], 0, ""


def _frozen(b: Builder, instr: Instr) -> Instr | None:
    if instr.op is not host.SPEC_CONSTANT:
        return None
    return b.const(instr.bits, b.shader.interface.spec_constants[instr.imm].value())


def _settled(b: Builder, instr: Instr) -> Instr | None:
    if instr.op is host.PRINTF:
        return b.u32(0)
    if instr.op in host.SPELT_OUT:
        return instantiate(b, meaning_of(instr.op, instr.bits, instr.bits), instr.args, [])
    return None
