"""The prolog that fetches a vertex's attributes, and the epilog that stores a fragment's colours.

A driver adds them when it draws, for the formats of the moment, so they are made and counted apart.
"""

from __future__ import annotations

from typing import Final

from tepui.errors import UnsupportedError
from tepui.ir import floats
from tepui.ir.state import DataFormat
from tepui.targets.apple import abi
from tepui.targets.apple.abi import Launch
from tepui.targets.apple.expand import load_constant
from tepui.targets.apple.isa.instruction import NONE, ZERO, Instruction, Operand, immediate, register, uniform
from tepui.targets.apple.isa.names import FORMATS, ROUNDINGS
from tepui.targets.apple.select.tiles import ALL_SAMPLES, PACKED, element_bytes, memory_format

_VERTEX: Final = register(abi.VERTEX_INDEX)
_INDEX: Final = register(8)  # this and the four registers below it are free until the main program starts
_MINUS_ZERO: Final = immediate(0x80)


def prolog(launch: Launch, masks: list[int]) -> list[Instruction]:
    """`masks` has the components that are read of each attribute."""
    loads: list[Instruction] = []
    unpacking: list[Instruction] = []
    for number, location in enumerate(launch.attributes):
        given, first = launch.state.attribute_at(location), abi.FIRST_ATTRIBUTE + 8 * number
        count = masks[number].bit_length()
        if not count:
            continue
        if given is None:
            loads += _fetch(launch, number, first, "i32", count)
            continue
        form = memory_format(given)
        if not form or form in PACKED or _is_reordered(given):
            count = len(given.bits)
        loads += _fetch(launch, number, first, form or _raw_format(given), count if form else 1)
        unpacking += _unpack(given, first, count, bool(form))
    return loads + unpacking


def _is_reordered(given: DataFormat) -> bool:
    return given.order != tuple(sorted(given.order))


def _raw_format(given: DataFormat) -> str:
    if given.read_as == "float" and not given.kind.endswith("scaled"):
        raise UnsupportedError(f"an M1 cannot fetch an attribute as {given.name}")
    return f"i{sum(given.bits)}"


def _fetch(launch: Launch, number: int, first: int, form: str, count: int) -> list[Instruction]:
    shift, index, code = (abi.ATTRIBUTE_STRIDE // element_bytes(form)).bit_length() - 1, _VERTEX, []
    most = 0 if form in PACKED else abi.MOST_INDEX_SHIFT
    if shift > most:
        code.append(Instruction("iadd", _INDEX, [ZERO, _VERTEX], {"shift": shift - most}))
        shift, index = most, _INDEX
    modifiers = {
        "format": FORMATS["i16" if form == "f16" else form],
        "mask": (1 << count) - 1,
        "shift": shift,
    }
    base = uniform(launch.uniforms[f"attribute{number}"], 64)
    return [*code, Instruction("load", register(first, 32, count), [base, index], modifiers)]


def _unpack(given: DataFormat, first: int, count: int, separate: bool) -> list[Instruction]:
    """What a load leaves undone: fields of a packed word, the order of channels, signs and scaled formats."""
    code: list[Instruction] = []
    channels = [register(first + 2 * channel) for channel in range(count)]
    if not separate:
        code.append(Instruction("mov", _INDEX, [channels[0]]))
        start = 0
        for channel in given.order:
            code.append(
                Instruction(
                    "bfeil",
                    channels[channel],
                    [ZERO, _INDEX, immediate(start)],
                    {"width": given.bits[channel]},
                )
            )
            start += given.bits[channel]
    elif _is_reordered(given):
        moved = [(at, channel) for at, channel in enumerate(given.order) if at != channel]
        code += [Instruction("mov", register(2 * at), [channels[at]]) for at, _ in moved]
        code += [Instruction("mov", channels[channel], [register(2 * at)]) for at, channel in moved]
    for channel, value in enumerate(channels):
        signed = given.kind in ("sint", "sscaled")
        if signed and given.bits[channel] < 32:
            excess = immediate(32 - given.bits[channel])
            code += [
                Instruction("shl", value, [value, excess]),
                Instruction("asr", value, [value, excess, ZERO]),
            ]
        if memory_format(given) == "f16":  # a load cannot widen it
            code.append(Instruction("fadd", value, [register(first + 2 * channel, 16), _MINUS_ZERO]))
        if given.kind.endswith("scaled"):
            code.append(
                Instruction("s32_to_f" if signed else "u32_to_f", value, [value], {"round": ROUNDINGS["rte"]})
            )
    return code


def epilog(launch: Launch, masks: dict[int, int]) -> list[Instruction]:
    """`masks` has the components that are written at each location."""
    code: list[Instruction] = []
    samples = register(abi.SAMPLE_BIT, 16) if launch.per_sample else ALL_SAMPLES
    if launch.writes_depth or launch.writes_stencil:
        code += [_await(abi.BEFORE_TEST), Instruction("zs_emit", NONE, [samples, _depth_and_stencil(launch)])]
    if launch.masks_samples:
        samples = register(abi.KEPT_SAMPLES, 16)
    if any(masks.values()):
        code.append(_await(abi.BEFORE_TILE_STORE | abi.BEFORE_TILE_LOAD))
    for colour in launch.colours:
        first, bits = abi.FIRST_COLOUR + 8 * colour.location, colour.bits
        count = min(masks.get(colour.location, 0).bit_length(), colour.channels)
        if colour.location == 0 and launch.alpha0_is_one:
            code.append(load_constant(register(first + 3 * bits // 16, bits), bits, floats.encode(1.0, bits)))
        if count:
            modifiers = {"offset": colour.offset, "format": FORMATS[colour.format], "mask": (1 << count) - 1}
            code.append(
                Instruction("st_tile", NONE, [register(first, bits, count), ZERO, samples], modifiers)
            )
    return [*code, Instruction("stop", NONE, [])]


def _await(events: int) -> Instruction:
    return Instruction("pixwait", NONE, [], {"events": events})


def _depth_and_stencil(launch: Launch) -> Operand:
    if launch.writes_depth and launch.writes_stencil:
        return register(abi.DEPTH, 16, 3)
    return register(abi.DEPTH) if launch.writes_depth else register(abi.STENCIL, 16)
