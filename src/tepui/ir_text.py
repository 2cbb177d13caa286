"""IR text as a compiler's input. It may have been written by hand, or lowered for another target."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tepui.errors import UnsupportedError
from tepui.ir.interface import Interface
from tepui.ir.nodes import Block, If, Instr, Shader
from tepui.ir.ops import host
from tepui.ir.ops.op import ALU
from tepui.ir.parser import parse_shader
from tepui.opt.profile import Profile
from tepui.opt.settle import settle
from tepui.targets.registry import load_target_ops

_HINT = "was this IR lowered for another?"


def parse_ir(text: str) -> Shader:
    """As it is written. It may name any target's own ops."""
    load_target_ops()
    return parse_shader(text)


def read_ir(text: str, profile_of: Callable[[Interface], Profile]) -> Shader:
    """The shader, in the float mode of the target that `profile_of` describes."""
    shader = parse_ir(text)
    profile = profile_of(shader.interface)
    shader.flushed = profile.float_mode(shader.interface)
    for block in shader.layout():
        for instr in block.instrs:
            if instr.comps > 1 and instr.has(ALU) and instr.op not in profile.packed:
                raise UnsupportedError(f"the target has no packed `{instr.op.name}`; {_HINT}")
        for boolean in _booleans(block):
            if boolean.bits not in (1, profile.boolean_bits):
                raise UnsupportedError(f"the target has no {boolean.bits}-bit booleans; {_HINT}")
    if not profile.for_driver and _is_for_driver(shader):
        settle(shader)
    return shader


def _is_for_driver(shader: Shader) -> bool:
    ops = (host.PRINTF, host.SPEC_CONSTANT, *host.SPELT_OUT)
    found = any(instr.op in ops for block in shader.layout() for instr in block.instrs)
    return found or shader.interface.open_axes != 0


def _booleans(block: Block) -> Iterator[Instr]:
    for instr in block.instrs:
        kinds = instr.op.result_type.ljust(1) + instr.op.operand_types
        yield from (value for value, kind in zip([instr, *instr.args], kinds, strict=False) if kind == "b")
    if isinstance(block.construct, If):
        yield block.construct.condition
