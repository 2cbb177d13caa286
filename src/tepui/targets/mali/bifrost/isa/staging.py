"""How many staging registers a message reads and writes, and the word that describes a TEXC."""

from __future__ import annotations

from typing import Final, final

from tepui.targets.mali.instruction import CONSTANT, KIND_MASK, NO_REGISTER, VALUE_SHIFT, Instruction

# Where each field of TEXC's word starts.
INDEX_AT: Final = 4  # of the texture
BOTH_INDICES_AT: Final = 11  # a flag: the low four bits are the sampler's index
OPERATION_AT: Final = 12
OFFSETS_AT: Final = 15
SHADOW_AT: Final = 16
ARRAY_AT: Final = 17
DIMENSIONS_AT: Final = 18
MODE_AT: Final = 20
FORMAT_AT: Final = 24
MASK_AT: Final = 28
NO_BIAS_AT: Final = OFFSETS_AT  # what a gradient reads those two flags as
NO_CLAMP_AT: Final = SHADOW_AT

# TEXC operations.
GRADIENT_FROM_DERIVATIVES: Final = 4
GRADIENT_FROM_QUAD: Final = 5
FETCH: Final = 6
FILTER: Final = 7
# FILTER's levels of detail.
LOD_FROM_GRADIENT: Final = 3
LOD_EXPLICIT: Final = 4
LOD_BIASED: Final = 5
LOD_ZERO: Final = 6
LOD_COMPUTED: Final = 7
# FETCH reads one texel, or gathers channel n with GATHER + n.
ONE_TEXEL: Final = 1
GATHER: Final = 4

CUBE: Final = 0
IN_REGISTER: Final = -1


@final
class TextureOperation:
    """TEXC's third source."""

    def __init__(self, word: int) -> None:
        index = word >> INDEX_AT & 127
        if word >> BOTH_INDICES_AT & 1:
            self.texture, self.sampler = index, word & 15
        else:
            self.texture = IN_REGISTER if word & 1 else index
            self.sampler = IN_REGISTER if word & 2 else index
        self.operation = word >> OPERATION_AT & 7
        self.offsets = word >> OFFSETS_AT & 1 != 0
        self.shadow = word >> SHADOW_AT & 1 != 0
        self.array = word >> ARRAY_AT & 1 != 0
        self.dimensions = word >> DIMENSIONS_AT & 3
        self.mode = word >> MODE_AT & 7
        self.format = word >> FORMAT_AT & 15
        self.mask = word >> MASK_AT

    def is_half(self) -> bool:
        return self.format < 4 or self.format in (12, 13)

    def operands(self) -> list[str]:
        """What the staging registers hold, in order."""
        names = ["z"] if self.dimensions == 3 else []
        if self.operation == GRADIENT_FROM_DERIVATIVES:
            names += ["ddy"] * (self.dimensions or 2)
        elif self.operation != GRADIENT_FROM_QUAD:
            if self.operation == FETCH or self.mode in (LOD_EXPLICIT, LOD_BIASED):
                names.append("lod")
            elif self.mode == LOD_FROM_GRADIENT:
                names += ["gradient", "gradient"]
            flags = (("reference", self.shadow), ("layer", self.array), ("offsets", self.offsets))
            names += [name for name, present in flags if present]
        indices = (("sampler", self.sampler), ("texture", self.texture))
        return names + [name for name, index in indices if index == IN_REGISTER]

    def result_registers(self) -> int:
        if self.operation < FETCH:
            return 2
        return (self.mask.bit_length() + 1) // 2 if self.is_half() else self.mask.bit_length()


@final
class DualRead:
    """One of the two 2D reads, at the same place, that a dual TEXC makes."""

    def __init__(self, texture: int, sampler: int, dest: int, format_and_mask: int) -> None:
        self.texture = texture
        self.sampler = sampler
        self.dest = dest
        self.half = format_and_mask & 7 < 4
        channels = (format_and_mask >> 3 & 15).bit_length()
        self.writes = (channels + 1) // 2 if self.half else channels


def dual_reads(message: Instruction) -> list[DualRead]:
    """Nothing, unless it is a dual TEXC. The second read's registers are named in its third source."""
    if message.name != "TEXC" or message.sources[2] & KIND_MASK != CONSTANT:
        return []
    word = message.sources[2] >> VALUE_SHIFT
    if word & 0x80C != 4:
        return []
    return [
        DualRead(word >> 4 & 3, word & 3, message.dest, word >> 25),
        DualRead(word >> 8 & 3, word >> 6 & 3, word >> 12 & 63, word >> 18),
    ]


def count_staging(message: Instruction, partner: Instruction | None) -> None:
    """Set `reads` and `writes`. `partner` is the FMA instruction of its tuple."""
    if message.name == "ATOM_CX":
        kind = "" if partner is None else partner.name
        message.reads, message.writes = 0 if "C1" in kind else 1, 2 if "RETURN" in kind else 0
    elif dual_reads(message):
        message.writes = dual_reads(message)[0].writes
    elif message.name == "TEXC":
        if message.sources[2] & KIND_MASK == CONSTANT:
            operation = TextureOperation(message.sources[2] >> VALUE_SHIFT)
            message.reads, message.writes = len(operation.operands()), operation.result_registers()
    else:
        count = _data_registers(message)
        message.reads = count if message.staging >= 0 else 0
        message.writes = 0 if message.name == "BLEND" or message.dest < 0 else count
        message.writes = 1 if message.name == "ACMPXCHG.i32" else message.writes
    if not message.reads:
        message.staging = NO_REGISTER
    if not message.writes and message.name != "BLEND":
        message.dest = NO_REGISTER


def _data_registers(message: Instruction) -> int:
    family, _, kind = message.name.partition(".")
    if family in ("LOAD", "STORE"):
        return (int(kind[1:]) + 31) // 32
    if family.startswith("LEA"):
        return 3
    if family == "ACMPXCHG":
        return 2
    count = 4 if family.startswith(("TEXS", "VAR_TEX", "BLEND")) else message.components()
    return (count + 1) // 2 if message.has_halves() else count
