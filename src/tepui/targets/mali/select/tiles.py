"""Framebuffer fetch: an input attachment that is read from tile memory, and not as a texture."""

from __future__ import annotations

from typing import Final

from tepui.backend.mir import PINNED
from tepui.errors import UnsupportedError
from tepui.ir.nodes import Instr
from tepui.ir.texture_operands import texture_operands
from tepui.limits import COLOUR_TARGETS
from tepui.targets.mali import abi
from tepui.targets.mali.instruction import constant
from tepui.targets.mali.operation import NO_IMMEDIATES, TYPE_LETTERS, Operation, vector_size
from tepui.targets.mali.select import idioms
from tepui.targets.mali.select.context import Selection
from tepui.targets.mali.select.emitter import results_of
from tepui.targets.mali.select.textures import sampled_type

_OWN_PIXEL: Final = 0xFF << 24  # from the low byte: the sample, the target, x, and y


def load_tile(s: Selection, instr: Instr) -> None:
    e, binding, operands = s.e, s.addresses.binding(instr), texture_operands(instr)
    if not operands.image_index.is_const():
        raise UnsupportedError("framebuffer fetch needs a constant index into an array of input attachments")
    element = operands.image_index.imm
    target = binding.attachment + element
    if target >= COLOUR_TARGETS:
        raise UnsupportedError(f"input attachment {target} is none of the {COLOUR_TARGETS} colour targets")
    e.layout.launch.tiles[target] = abi.descriptor_name(binding.set, binding.binding, element)
    place = constant(_OWN_PIXEL | target << 8)
    if operands.sample is not None:
        place = idioms.add(e, idioms.bit_and(e, s.v.word(operands.sample), constant(15)), place)
    coverage = idioms.bit_and(e, e.preloaded(abi.COVERAGE), constant(0x1F))
    count = s.v.used_components(instr).bit_length()
    kind = f"{TYPE_LETTERS[sampled_type(binding)]}32" if e.arch.has_valhall_forms else ""
    sources = [e.in_register(place), coverage, e.layout.word(f"{abi.TILE_CONVERSION}.{target}")]
    modifiers = (kind + vector_size(count)).lstrip(".")
    message = e.message(Operation("LD_TILE", modifiers, sources, NO_IMMEDIATES), [], count)
    message.flags |= PINNED  # before every BLEND
    s.v.define_components(instr, results_of(message))
