"""The tile, which holds each sample's colours: where they lie in it, and framebuffer fetch."""

from __future__ import annotations

from typing import Final

from tepui.backend.mir import KEEP, PINNED
from tepui.errors import UnsupportedError
from tepui.ir import interface as io
from tepui.ir.nodes import Instr
from tepui.ir.ops import memory
from tepui.ir.state import DataFormat, PipelineState, is_in_tile
from tepui.ir.texture_operands import texture_operands
from tepui.limits import COLOUR_TARGETS
from tepui.opt.state import colour_format
from tepui.targets.apple import abi
from tepui.targets.apple.isa.instruction import ZERO, immediate
from tepui.targets.apple.isa.names import FORMATS
from tepui.targets.apple.machine import SAMPLE_BIT, constant
from tepui.targets.apple.select.context import Selection
from tepui.targets.apple.select.emitter import results_of
from tepui.targets.apple.select.floats import real, resized

ALL_SAMPLES: Final = immediate(0xFF)
PACKED: Final = ("rgb10a2", "rg11b10f", "srgba8")  # four bytes, whatever the channels
_ELEMENT_BYTES: Final = {
    "i8": 1,
    "u8norm": 1,
    "s8norm": 1,
    "srgba8": 4,
    "i32": 4,
    "rgb10a2": 4,
    "rg11b10f": 4,
}


def memory_format(given: DataFormat) -> str:
    """The format that loads and the tile convert it as, or "" if there is none."""
    bits, kind = given.bits, given.kind
    if bits == (10, 10, 10, 2) or bits == (11, 11, 10):
        return "rgb10a2" if kind == "unorm" else "rg11b10f" if kind == "ufloat" else ""
    if len(set(bits)) > 1 or bits[0] < 8:
        return ""
    if kind == "unorm" or kind == "snorm":
        return f"{kind[0]}{bits[0]}norm"
    return "srgba8" if kind == "srgb" else "f16" if kind == "sfloat" and bits[0] == 16 else f"i{bits[0]}"


def element_bytes(form: str) -> int:
    """What an index counts, for a load in this format."""
    return _ELEMENT_BYTES.get(form, 2)


def _tile_format(given: DataFormat | None) -> str:
    """Others are kept wider, and are converted when the tile is written out."""
    if given is None:
        return "i32"
    if given.kind == "uscaled" or given.kind == "sscaled":
        raise UnsupportedError(f"an M1 cannot render to {given.name}")
    return memory_format(given) or ("i32" if given.read_as == "float" else "i16")


def lay_out_tile(interface: io.Interface, state: PipelineState, written: dict[int, int]) -> list[abi.Colour]:
    """`written` has the number of components of each location. A target that is only read has none."""
    colours = {location: abi.Colour(location) for location in written}
    for binding in interface.bindings:
        for element in range(binding.count if is_in_tile(state, binding) else 0):
            target = binding.attachment + element
            if target >= COLOUR_TARGETS or element:
                raise UnsupportedError(f"input attachment {target} cannot be read from an M1's tile")
            colours.setdefault(target, abi.Colour(target)).attachment = f"{binding.set}.{binding.binding}"
    end = 0
    for location in sorted(colours):
        colour, given = colours[location], colour_format(interface, state, location)
        colour.format = _tile_format(given)
        colour.channels = len(given.bits) if given else 4 if colour.attachment else written[location]
        element = 4 if colour.format in PACKED else element_bytes(colour.format)
        colour.offset = end + -end % element
        end = colour.offset + element * (1 if colour.format in PACKED else colour.channels)
    if end > abi.TILE_BYTES:
        raise UnsupportedError(
            f"the colour targets take {end} bytes a sample, and an M1's tile has {abi.TILE_BYTES}: "
            "give them smaller formats with --color-format"
        )
    return [colours[location] for location in sorted(colours)]


def load_tile(s: Selection, instr: Instr) -> None:
    e, binding, sample = s.e, s.interface.bindings[instr.get(memory.BINDING)], texture_operands(instr).sample
    (colour,) = [each for each in s.launch.colours if each.location == binding.attachment]
    samples = SAMPLE_BIT if s.launch.per_sample else ALL_SAMPLES
    if sample is not None:
        samples = e.op("shl", 16, [constant(1), s.v.unsigned(sample)])
    e.effect("pixwait", [], {"events": abi.BEFORE_TILE_LOAD}, KEEP | PINNED)
    modifiers = {
        "offset": colour.offset,
        "format": FORMATS[colour.format],
        "mask": (1 << colour.channels) - 1,
    }
    bits = 16 if colour.format == "f16" else 32
    parts = results_of(e.emit("ld_tile", [ZERO, samples], modifiers, bits, colour.channels))
    parts = parts if bits == 32 else [resized(e, 32, part) for part in parts]
    kind = "float" if binding.image is None else binding.image.sampled_type
    if kind == "int" and colour.format != "i32":
        sign = constant(0x80 if colour.format == "i8" else 0x8000)
        parts = [e.op("isub", 32, [e.op("xor", 32, [part, sign]), sign]) for part in parts]
    absent = [constant(0)] * 3 + [real(1.0) if kind == "float" else constant(1)]
    s.v.define_parts(instr, parts + absent[len(parts) :])
