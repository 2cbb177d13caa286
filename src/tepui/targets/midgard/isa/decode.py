"""Bytes to bundles. A bundle is accepted only if it encodes back to the same bytes, so no bit goes unread."""

from __future__ import annotations

from typing import Final

from tepui.errors import TepuiError
from tepui.targets.midgard.isa import instruction as isa
from tepui.targets.midgard.isa import layout, table
from tepui.targets.midgard.isa.encode import encode_bundle
from tepui.targets.midgard.isa.instruction import (
    Alu,
    Branch,
    Bundle,
    EncodingError,
    LoadStore,
    Source,
    Texture,
)

_ALU: Final = {op.code: op for op in table.ALU.values()}
_LOAD_STORE: Final = {op.code: op for op in table.LOAD_STORE.values()}
_TEXTURE: Final = {code: name for name, code in table.TEXTURE.items()}
_BRANCH: Final = {code: name for name, code in table.BRANCH.items()}


def decode(code: bytes) -> list[Bundle]:
    """Up to the zeros that pad a program. A branch that lands between bundles is left with target -1."""
    bundles: list[Bundle] = []
    indices: dict[int, int] = {}
    address, size = 0, len(code.rstrip(b"\0"))
    while address < size:
        try:
            bundle = _bundle(code, address)
        except EncodingError as error:
            raise TepuiError(str(error), place=f"byte {address}") from None
        indices[address] = len(bundles)
        bundles.append(bundle)
        address += isa.QUADWORD * bundle.quadwords()
    indices[address] = len(bundles)
    for bundle in bundles:
        branch = bundle.branch
        if branch is not None and branch.op != "discard":
            after = bundle.address + isa.QUADWORD * (bundle.quadwords() + branch.offset)
            branch.target = indices.get(after, -1)
    return bundles


def _bundle(code: bytes, address: int) -> Bundle:
    bundle = Bundle()
    bundle.address, bundle.tag, bundle.next_tag = address, code[address] & 15, code[address] >> 4
    bundle.ends = bundle.next_tag == isa.TAG_END
    size = isa.QUADWORD * (1 + (bundle.tag & 3) if bundle.tag >= isa.TAG_ALU else 1)
    data = code[address : address + size]
    if len(data) < size:
        raise EncodingError("the bundle is cut short")
    body = int.from_bytes(data[1 : isa.QUADWORD], "little")
    if bundle.tag >= isa.TAG_ALU:
        _arithmetic(bundle, data)
    elif bundle.tag == isa.TAG_LOAD_STORE:
        for packed in (body & (1 << layout.LOAD_STORE_BITS) - 1, body >> layout.LOAD_STORE_BITS):
            if packed != layout.NO_LOAD_STORE:
                bundle.load_store.append(_load_store(packed))
    elif isa.TAG_TEXTURE_ALONE <= bundle.tag <= isa.TAG_BARRIER:
        bundle.texture = _texture(body)
    else:
        raise EncodingError(f"{bundle.tag} is no bundle's tag")
    if encode_bundle(bundle) != data:
        raise EncodingError("the bundle has bits that mean nothing, or the wrong size for its tag")
    return bundle


def _number(data: bytes, at: int, size: int) -> int:
    return int.from_bytes(data[at : at + size], "little")


def _arithmetic(bundle: Bundle, data: bytes) -> None:
    control = _number(data, 0, 4)
    units = [unit for unit, bit in enumerate(layout.UNIT_BITS) if control >> bit & 1]
    at = 4 + 2 * len(units)
    for index, unit in enumerate(units):
        size = 4 if table.is_scalar(unit) else 6
        bundle.alu.append(_alu(unit, _number(data, 4 + 2 * index, 2), _number(data, at, size)))
        at += size
    if control >> layout.COMPACT_BRANCH_BIT & 3:
        bundle.branch = _branch(_number(data, at, 6), bool(control >> layout.COMPACT_BRANCH_BIT & 1))
    if isa.QUADWORD * bundle.quadwords() < len(data):
        bundle.constants = [_number(data, len(data) - isa.QUADWORD + 4 * index, 4) for index in range(4)]


def _alu(unit: int, register_word: int, word: int) -> Alu:
    scalar = table.is_scalar(unit)
    registers = layout.REGISTERS.unpack(register_word)
    fields = (layout.SCALAR if scalar else layout.VECTOR).unpack(word)
    if fields["op"] not in _ALU:
        raise EncodingError(f"{fields['op']:#x} is no ALU operation")
    instruction = Alu(_ALU[fields["op"]], unit, registers["dest"], 0, [])
    instruction.modifier = fields["modifier"]
    if scalar:
        element = fields["element"]
        instruction.mask = 1 << (element >> 1 if fields["full"] else element & 3)
        instruction.shrink = isa.WHOLE if fields["full"] else element >> 2
    else:
        instruction.bits, instruction.shrink = layout.LANE_BITS[fields["bits"]], fields["shrink"]
        if instruction.bits == 8:
            raise EncodingError("lanes of 8 bits are not supported")
        for lane in range(128 // instruction.bits):
            instruction.mask |= (fields["mask"] >> lane * instruction.bits // 16 & 1) << lane
    if instruction.op.moves:
        instruction.ignored = fields["first"]
    else:
        instruction.sources.append(_source(instruction, registers["first"], fields["first"]))
    if not registers["immediate"]:
        instruction.sources.append(_source(instruction, registers["second"], fields["second"]))
        return instruction
    value = registers["second"] << 11
    for bit, place in enumerate(layout.SCALAR_IMMEDIATE if scalar else layout.VECTOR_IMMEDIATE):
        value |= (fields["second"] >> place & 1) << bit
    if value or len(instruction.sources) < instruction.op.arity:
        instruction.sources.append(isa.immediate(value))
    return instruction


def _source(instruction: Alu, register: int, packed: int) -> Source:
    if table.is_scalar(instruction.unit):
        fields = layout.SCALAR_SOURCE.unpack(packed)
        element = fields["element"] >> fields["full"]
        return Source(register, [element] * 4, fields["modifier"], not fields["full"])
    fields = layout.VECTOR_SOURCE.unpack(packed)
    expand, selectors = fields["expand"], layout.unpack_swizzle(fields["swizzle"])
    if expand not in layout.EXPANSIONS[instruction.bits]:
        raise EncodingError(f"lanes of {instruction.bits} bits have no expansion {expand}")
    low, high = layout.EXPANSIONS[instruction.bits][expand]
    if instruction.bits == 64:
        selectors = [selectors[0] >> 1, selectors[2] >> 1]
    swizzle = [low + selector for selector in selectors]
    if instruction.bits == 16:
        swizzle += [high + selector for selector in selectors]
    return Source(register, swizzle, fields["modifier"], expand >= layout.FIRST_HALF_MODE)


def _branch(packed: int, compact: bool) -> Branch:
    if packed & 7 not in _BRANCH:
        raise EncodingError(f"{packed & 7} is no kind of branch")
    op = _BRANCH[packed & 7]
    fields = (layout.JUMP if op == "jump" else layout.COMPACT_BRANCH if compact else layout.BRANCH).unpack(
        packed
    )
    branch = Branch(op, fields.get("condition", isa.ALWAYS) & 3)
    branch.compact, branch.offset, branch.tag = compact, fields["offset"], fields["tag"]
    return branch


def _load_store(packed: int) -> LoadStore:
    fields = layout.LOAD_STORE.unpack(packed)
    if fields["op"] not in _LOAD_STORE:
        raise EncodingError(f"{fields['op']:#x} is no load/store operation")
    op = _LOAD_STORE[fields["op"]]
    word = LoadStore(op, fields["register"] + (isa.LOAD_STORE_INPUT if op.stores else 0), fields["mask"])
    if op.form == table.ATOMIC:
        word.data = fields["swizzle"] & 31
    else:
        word.swizzle = layout.unpack_swizzle(fields["swizzle"])
    flag_bits = layout.FLAG_BITS[op.form]
    word.offset, word.flags = fields["offset"] >> flag_bits, fields["offset"] & (1 << flag_bits) - 1
    word.index, word.shift = fields["index"], fields["shift"]
    if op.form == table.UBO and not word.flags:
        word.buffer = fields["base"] | fields["wide"] << 5 | fields["index_format"] << 6
    else:
        word.base, word.wide, word.index_format = fields["base"], bool(fields["wide"]), fields["index_format"]
    return word


def _texture_source(packed: int) -> Source:
    fields = layout.TEXTURE_SOURCE.unpack(packed)
    half = not fields["full"]
    swizzle = [4 * fields["upper"] * half + selector for selector in layout.unpack_swizzle(fields["swizzle"])]
    return Source(isa.TEXTURE_REGISTER + fields["register"], swizzle, 0, half)


def _texture(packed: int) -> Texture:
    fields = layout.TEXTURE.unpack(packed)
    if fields["op"] not in _TEXTURE:
        raise EncodingError(f"{fields['op']:#x} is no texture operation")
    word = Texture(_TEXTURE[fields["op"]], isa.TEXTURE_REGISTER + fields["dest"])
    if word.op == "barrier":
        return word
    word.mode, word.dimensions, word.helpers = fields["mode"], fields["dimensions"], fields["helpers"]
    word.type, word.mask, word.clamp = fields["type"], fields["mask"], fields["clamp"]
    word.swizzle, word.overlap = layout.unpack_swizzle(fields["swizzle"]), fields["overlap"]
    word.shrink = isa.WHOLE if fields["full"] else fields["upper"]
    word.source = _texture_source(fields["source"])
    if fields["texture_register"]:
        word.texture_source = _texture_source(fields["texture"])
    else:
        word.texture = fields["texture"]
    if fields["sampler_register"]:
        word.sampler_source = _texture_source(fields["sampler"])
    else:
        word.sampler = fields["sampler"]
    if fields["lod_register"]:
        word.lod_source = _texture_source(fields["lod"])
    else:
        word.lod = fields["lod"]
    if fields["offset_register"]:
        word.offset_source = _texture_source(fields["offset"])
    else:
        word.offsets = list(layout.TEXTURE_OFFSETS.unpack(fields["offset"]).values())
    return word
