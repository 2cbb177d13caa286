"""Textures, storage images and texel buffers."""

from __future__ import annotations

from typing import Final

from tepui.backend.mir import CONSTANT, SCALAR, UNDEF, VECTOR, Group, MachineInstr, Value, constant
from tepui.errors import UnsupportedError
from tepui.ir.interface import STORAGE_IMAGE
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, memory
from tepui.ir.ops import textures as tex
from tepui.ir.texture_operands import TextureOperands, texture_operands, uses_sampler
from tepui.targets.amd.abi import FMASK_IDENTITY, FMASK_OFFSET, TRUNCATE_COORDINATES
from tepui.targets.amd.isa import fields as f
from tepui.targets.amd.isa import inst as i
from tepui.targets.amd.isa.inst import Inst
from tepui.targets.amd.isa.table import opcode
from tepui.targets.amd.select.booleans import logic
from tepui.targets.amd.select.context import Selector
from tepui.targets.amd.select.descriptors import descriptor, load_words
from tepui.targets.amd.select.emitter import ZERO, tie
from tepui.targets.amd.select.integers import binary
from tepui.targets.amd.select.memory import atomic_name, finish_load, finish_store, group_data
from tepui.targets.amd.select.parts import define_dwords, pack

_ATOMICS: Final = "add smin umin smax umax and or xor swap cmpswap fadd fmin fmax".split()
_WHOLE: Final = [alu.I2F, alu.U2F, alu.FFLOOR, alu.FROUND_EVEN]  # RDNA 2 would round a half upward
_EIGHT: Final = 0x41000000  # a cube array's slice is 8.0 times the layer, plus the face


def _dimension(instr: Instr) -> int:
    dim, arrayed = instr.get(tex.DIM), instr.get(tex.ARRAYED)
    if instr.get(tex.HAS_SAMPLE):
        return f.DIM_2D_MSAA_ARRAY if arrayed else f.DIM_2D_MSAA
    if dim == tex.DIM_CUBE:
        return f.DIM_CUBE if uses_sampler(instr.op) else f.DIM_2D_ARRAY
    if dim == tex.DIM_3D:
        return f.DIM_3D
    return (f.DIM_1D_ARRAY if arrayed else f.DIM_1D) + int(dim == tex.DIM_2D)


def _asks_residency(s: Selector, instr: Instr) -> bool:
    return instr.get(tex.SPARSE) != 0 and s.survey.used_components(instr) >> instr.comps - 1 != 0


def _used_channels(s: Selector, instr: Instr) -> int:
    return s.survey.used_components(instr) & (1 << instr.comps - instr.get(tex.SPARSE)) - 1 or 1


def _results(s: Selector, instr: Instr, channels: int) -> list[Value]:
    """One register for each channel that is asked for, and then one for the residency if that is."""
    dwords = [s.e.new(VECTOR) if channels >> channel & 1 else UNDEF for channel in range(4)]
    if _asks_residency(s, instr):
        dwords.insert(instr.comps - 1, s.e.new(VECTOR))
    define_dwords(s, instr, dwords[: instr.comps])
    return [value for value in dwords if value is not UNDEF]


def _sampler(s: Selector, instr: Instr) -> Value:
    """A gather picks its texels as a linear filter does, even through a sampler set up for a nearest one."""
    loaded = descriptor(s, instr, True)
    if instr.op is not tex.GATHER or not s.chip.truncates_gathers:
        return loaded
    known = s.known.gathering_samplers.recall(loaded.id)
    if known is not None:
        return known
    cleared, keep = s.e.new(SCALAR, 4), constant(0xFFFFFFFF ^ TRUNCATE_COORDINATES)
    made = s.e.emit(Inst(opcode("s_and_b32")), [cleared], [loaded, keep])  # on the first of the four
    tie(made, Group(True, 0, 1, 4, SCALAR), Group(False, 0, 1, 4, SCALAR))
    return s.known.gathering_samplers.remember(loaded.id, cleared)


def _image(
    s: Selector,
    instr: Instr,
    name: str,
    mask: int,
    results: list[Value],
    data: list[Value],
    addresses: list[Value],
) -> MachineInstr:
    inst = Inst(opcode(name))
    inst.mask, inst.control = mask, _dimension(instr)
    resources = [descriptor(s, instr), _sampler(s, instr) if uses_sampler(instr.op) else UNDEF]
    inst.flags = 0 if uses_sampler(instr.op) or s.chip.has_wide_accesses else i.UNORM
    scattered = f.scattered_addresses(inst.op, s.chip)
    scattered = (
        len(addresses) if len(addresses) <= scattered else scattered - 1 if s.chip.has_partial_nsa else 0
    )
    addresses = [s.e.vgpr(value) for value in addresses[:scattered]] + addresses[scattered:]
    if _asks_residency(s, instr):  # the hardware may leave any of the results unwritten
        inst.flags |= i.TFE
        data = [s.e.copy(VECTOR, ZERO) for _ in results]
    data = s.e.vgprs(data) or [UNDEF]
    made = s.e.emit(inst, results, [UNDEF, *data, *resources, *addresses])
    if inst.flags & i.TFE:
        tie(made, Group(True, 0, len(results)), Group(False, 1, len(data)))
    if scattered < len(addresses):
        made.add_group(
            Group(False, len(made.operands) - len(addresses) + scattered, len(addresses) - scattered)
        )
    return made


def _texel_buffer(
    s: Selector, instr: Instr, name: str, results: list[Value], data: list[Value]
) -> MachineInstr:
    inst = Inst(opcode(name))
    inst.flags = i.IDXEN
    data = s.e.vgprs(data) or [UNDEF]
    return s.e.emit(inst, results, [s.e.vgpr(s.v.value(instr.args[2])), *data, descriptor(s, instr), ZERO])


def _is_zero(level: Instr | None) -> bool:
    return level is None or (level.is_floating() and level.imm & 0x7FFFFFFF == 0)


def _packed_offsets(s: Selector, offsets: list[Instr]) -> Value:
    """Six bits each, a byte apart."""
    packed = constant(sum([(o.imm & 63) << 8 * axis for axis, o in enumerate(offsets) if o.is_floating()]))
    for axis, offset in enumerate(offsets):
        if not offset.is_floating():
            field = binary(
                s, alu.ISHL, binary(s, alu.IAND, s.v.value(offset), constant(63)), constant(8 * axis)
            )
            packed = binary(s, alu.IOR, field, packed)
    return packed


def _sampled_coordinates(s: Selector, instr: Instr, operands: TextureOperands) -> list[Value]:
    coordinates = [s.v.value(value) for value in operands.coordinates]
    if instr.get(tex.ARRAYED):
        if instr.op is tex.QUERY_LOD:
            return coordinates if instr.get(tex.DIM) == tex.DIM_CUBE else [*coordinates, ZERO]
        layer = coordinates.pop()
        if instr.get(tex.DIM) == tex.DIM_CUBE or not (
            s.chip.rounds_layers or operands.coordinates[-1].op in _WHOLE
        ):
            layer = s.e.valu(opcode("v_rndne_f32"), layer)
        if instr.get(tex.DIM) == tex.DIM_CUBE:
            layer = s.e.valu(opcode("v_max_f32"), ZERO, layer)
            layer = s.e.valu(opcode("v_fma_f32"), layer, constant(_EIGHT), coordinates.pop())
        coordinates.append(layer)
    return coordinates


def select_sample(s: Selector, instr: Instr) -> None:
    operands = texture_operands(instr)
    offsets = _packed_offsets(s, operands.offset)
    has_offsets = offsets.bank != CONSTANT or offsets.number != 0
    name = "image_gather4" if instr.op is tex.GATHER else "image_sample"
    addresses = [offsets] if has_offsets else []
    addresses += [s.v.value(value) for value in (operands.bias, operands.compare) if value is not None]
    gradients = operands.gradients
    if gradients and instr.get(tex.DIM) == tex.DIM_CUBE:
        gradients = gradients[0:2] + gradients[3:5]
    addresses += [s.v.value(value) for value in gradients] + _sampled_coordinates(s, instr, operands)
    name += "_c" if operands.compare is not None else ""
    if gradients:
        name += "_d"
    elif operands.bias is not None:
        name += "_b"
    elif instr.op is not tex.SAMPLE and operands.lod is not None and not _is_zero(operands.lod):
        name += "_l"
        addresses.append(s.v.value(operands.lod))
    elif instr.op is not tex.SAMPLE:
        name += "_lz"
    if operands.min_lod is not None:
        name += "_cl"
        addresses.append(s.v.value(operands.min_lod))
    name = "image_get_lod" if instr.op is tex.QUERY_LOD else name + ("_o" if has_offsets else "")
    channels = 15 if instr.op is tex.GATHER else _used_channels(s, instr)
    mask = 1 << instr.get(tex.CHANNEL) if instr.op is tex.GATHER else channels
    finish_load(s, _image(s, instr, name, mask, _results(s, instr, channels), [], addresses), instr)


def _texel_addresses(s: Selector, operands: TextureOperands) -> list[Value]:
    addresses = [s.v.value(value) for value in operands.coordinates]
    for axis, offset in enumerate(operands.offset):
        addresses[axis] = binary(s, alu.IADD, addresses[axis], s.v.value(offset))
    if operands.sample is not None:
        addresses.append(s.v.value(operands.sample))
    elif operands.lod is not None and _has_level(operands):
        addresses.append(s.v.value(operands.lod))
    return addresses


def _has_level(operands: TextureOperands) -> bool:
    level = operands.lod
    return level is not None and operands.sample is None and not (level.is_floating() and level.imm == 0)


def _colour_of_sample(s: Selector, instr: Instr, pixel: list[Value], sample: Value) -> Value:
    """Which of a pixel's stored colours a sample has. An absent FMASK has a null descriptor."""
    fmask, second_word, loaded = s.e.new(SCALAR, 8), s.e.new(SCALAR), s.e.new(VECTOR)
    load_words(s, instr, [fmask], FMASK_OFFSET)
    load_words(s, instr, [second_word], FMASK_OFFSET + 4)
    inst = Inst(opcode("image_load"))
    inst.mask, inst.flags = 1, i.UNORM
    inst.control = f.DIM_2D_ARRAY if instr.get(tex.ARRAYED) else f.DIM_2D
    addresses = [s.e.vgpr(value) for value in pixel]
    finish_load(s, s.e.emit(inst, [loaded], [UNDEF, UNDEF, fmask, UNDEF, *addresses]), instr)
    s.e.salu(opcode("s_cmp_lg_u32"), second_word, ZERO)
    exists = logic(s, "s_cselect", s.masks.all_lanes, s.masks.no_lanes)
    colours = s.e.valu(opcode("v_cndmask_b32"), constant(FMASK_IDENTITY), loaded, exists)
    colour = s.e.valu(opcode("v_bfe_u32"), colours, binary(s, alu.ISHL, sample, constant(2)), constant(3))
    return s.e.valu(opcode("v_bfi_b32"), constant(7), colour, sample)  # a sample out of range stays so


def select_fetch(s: Selector, instr: Instr) -> None:
    channels = _used_channels(s, instr)
    if instr.get(tex.DIM) == tex.DIM_BUFFER:
        count = channels.bit_length()
        made = _texel_buffer(
            s, instr, "buffer_load_format_" + "xyzw"[:count], _results(s, instr, (1 << count) - 1), []
        )
    else:
        operands = texture_operands(instr)
        name = "image_load_mip" if _has_level(operands) else "image_load"
        addresses = _texel_addresses(s, operands)
        kind = s.launch.descriptors[instr.get(memory.BINDING)].kind
        if operands.sample is not None and s.chip.has_fmask and kind != STORAGE_IMAGE:
            addresses[-1] = _colour_of_sample(s, instr, addresses[:-1], addresses[-1])
        made = _image(s, instr, name, channels, _results(s, instr, channels), [], addresses)
    finish_load(s, made, instr)


def select_image_store(s: Selector, instr: Instr) -> None:
    operands = texture_operands(instr)
    data = pack(s, operands.data)
    if instr.get(tex.DIM) == tex.DIM_BUFFER:
        made = _texel_buffer(s, instr, "buffer_store_format_" + "xyzw"[: len(data)], [], data)
    else:
        name = "image_store_mip" if _has_level(operands) else "image_store"
        made = _image(s, instr, name, (1 << len(data)) - 1, [], data, _texel_addresses(s, operands))
    group_data(made, len(data), 0)
    finish_store(s, made, instr)


def select_image_atomic(s: Selector, instr: Instr) -> None:
    operands = texture_operands(instr)
    data, name = pack(s, operands.data), _ATOMICS[instr.get(memory.ATOMIC)]
    if instr.bits != 32 or name.startswith("f"):
        raise UnsupportedError(f"{instr.bits}-bit image atomic {name} is not supported on {s.chip.name}")
    if instr.get(tex.DIM) == tex.DIM_BUFFER:
        results = _results(s, instr, 1) if instr.uses else []
        made = _texel_buffer(s, instr, f"buffer_atomic_{atomic_name(instr)}32", results, data)
    else:
        mask = (1 << len(data)) - 1
        results = _results(s, instr, mask) if instr.uses else []
        made = _image(s, instr, "image_atomic_" + name, mask, results, data, _texel_addresses(s, operands))
    group_data(made, len(data), len(results))
    finish_store(s, made, instr)
