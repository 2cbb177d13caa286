"""The state of a pipeline that can change its shaders' code, in terms that belong to no target."""

from __future__ import annotations

import re
from typing import Final, NamedTuple

from tepui.errors import UsageError
from tepui.ir.interface import GEOMETRY, INPUT_ATTACHMENT, TESS_CONTROL, TESS_EVALUATION, VERTEX, Binding

VERTEX_LOCATIONS: Final = 32
# It begins the name of an input attachment that is always a colour target.
LAST_COLOUR: Final = "gl_LastFragData"
# Vulkan's standard sample locations, in sixteenths of a pixel: a hex digit for x, then one for y.
_LOCATIONS: Final = {
    1: "88",
    2: "cc 44",
    4: "62 e6 2a ae",
    8: "95 7b d9 53 3d 17 bf f1",
    16: "99 75 5a c7 36 ad db b3 6e 81 42 2c 08 f4 ef 10",
}

_EIGHT: Final = "unorm snorm uscaled sscaled uint sint srgb"
_TEN: Final = "unorm snorm uscaled sscaled uint sint"
_SIXTEEN: Final = "unorm snorm uscaled sscaled uint sint sfloat"
_WIDE: Final = "uint sint sfloat"
# Each run of VkFormat: its first number, its channels, its kinds in order, and the bits it is packed in.
_RUNS: Final = [
    (2, "r4g4b4a4", "unorm", 16), (3, "b4g4r4a4", "unorm", 16), (4, "r5g6b5", "unorm", 16),
    (5, "b5g6r5", "unorm", 16), (6, "r5g5b5a1", "unorm", 16), (7, "b5g5r5a1", "unorm", 16),
    (8, "a1r5g5b5", "unorm", 16), (9, "r8", _EIGHT, 0), (16, "r8g8", _EIGHT, 0), (23, "r8g8b8", _EIGHT, 0),
    (37, "r8g8b8a8", _EIGHT, 0), (44, "b8g8r8a8", _EIGHT, 0), (51, "a8b8g8r8", _EIGHT, 32),
    (58, "a2r10g10b10", _TEN, 32), (64, "a2b10g10r10", _TEN, 32), (70, "r16", _SIXTEEN, 0),
    (77, "r16g16", _SIXTEEN, 0), (84, "r16g16b16", _SIXTEEN, 0), (91, "r16g16b16a16", _SIXTEEN, 0),
    (98, "r32", _WIDE, 0), (101, "r32g32", _WIDE, 0), (104, "r32g32b32", _WIDE, 0),
    (107, "r32g32b32a32", _WIDE, 0), (122, "b10g11r11", "ufloat", 32),
]  # fmt: skip
_GLSL_KINDS: Final = {"": "_unorm", "f": "_sfloat", "ui": "_uint", "i": "_sint", "_float": "_sfloat"}
_GLSL_NAMES: Final = {
    "r11f_g11f_b10f": "b10g11r11_ufloat",
    "rgb10_a2": "a2b10g10r10_unorm",
    "rgb10_a2ui": "a2b10g10r10_uint",
}


class DataFormat(NamedTuple):
    """The format of a colour target or a vertex attribute."""

    name: str  # Vulkan's, in lower case and without VK_FORMAT_
    number: int  # its VkFormat
    kind: str  # unorm, snorm, uscaled, sscaled, uint, sint, sfloat, ufloat or srgb
    bits: tuple[int, ...]  # of red, green, blue and alpha, as far as it has them
    order: tuple[int, ...]  # those channels, from the lowest bit in memory

    @property
    def read_as(self) -> str:
        """The kind of a shader's variable: "float", "int" or "uint"."""
        return "uint" if self.kind == "uint" else "int" if self.kind == "sint" else "float"


def _formats() -> dict[str, DataFormat]:
    formats = {}
    for first, channels, kinds, packed in _RUNS:
        fields = [("rgba".index(letter), int(bits)) for letter, bits in re.findall(r"(\D)(\d+)", channels)]
        order = tuple([channel for channel, _ in (fields[::-1] if packed else fields)])
        sizes = tuple([bits for _, bits in sorted(fields)])
        for number, kind in enumerate(kinds.split(), first):
            name = f"{channels}_{kind}"
            formats[name] = DataFormat(f"{name}_pack{packed}" if packed else name, number, kind, sizes, order)
    return formats


def data_format(name: str) -> DataFormat:
    """By Vulkan's name, such as `r8g8b8a8_unorm`, or GLSL's, such as `rgba8` or `rg16f`."""
    spelled = re.sub(r"^vk_format_|_pack(16|32)$", "", name.lower())
    if short := re.fullmatch(r"(r|rg|rgb|rgba|bgra)(8|16|32)(f|ui|i|_[a-z]+|)", spelled):
        spelled = "".join([letter + short[2] for letter in short[1]]) + _GLSL_KINDS.get(short[3], short[3])
    found = _formats().get(_GLSL_NAMES.get(spelled, spelled))
    if found is None:
        raise UsageError(
            f"{name!r} is no format that Tepui knows: use Vulkan's name, such as r8g8b8a8_unorm, "
            "or GLSL's, such as rgba16f"
        )
    return found


def sample_locations(samples: int) -> list[tuple[int, int]]:
    """Each sample's x and y, in sixteenths from the pixel's top left corner."""
    if samples not in _LOCATIONS:
        raise UsageError(f"a pixel has 1, 2, 4, 8 or 16 samples, not {samples}")
    return [(int(pair[0], 16), int(pair[1], 16)) for pair in _LOCATIONS[samples].split()]


class PipelineState(NamedTuple):
    """A location with no format has 32 bits for each component that the shader declares."""

    color_formats: tuple[tuple[int, DataFormat], ...] = ()  # by location, sorted
    vertex_formats: tuple[tuple[int, DataFormat], ...] = ()
    samples: int = 1
    robust_buffer_access: bool = False
    framebuffer_fetch: bool = False  # input attachment N is the colour target N of the same pass
    next_stage: str = ""  # one of NEXT_STAGES, if the rasteriser does not come next

    def given(self) -> list[str]:
        """The fields that are not at their defaults."""
        if self == NO_STATE:
            return []
        return [name for name, value, default in zip(FIELDS, self, NO_STATE, strict=True) if value != default]

    def colour_at(self, location: int) -> DataFormat | None:
        return dict(self.color_formats).get(location)

    def attribute_at(self, location: int) -> DataFormat | None:
        return dict(self.vertex_formats).get(location)


NO_STATE: Final = PipelineState()
FIELDS: Final = (
    "color_formats",
    "vertex_formats",
    "samples",
    "robust_buffer_access",
    "framebuffer_fetch",
    "next_stage",
)
NEXT_STAGES: Final[tuple[str, ...]] = (TESS_CONTROL, GEOMETRY)


def is_in_tile(state: PipelineState, binding: Binding) -> bool:
    """Whether a tiler reads it from the pixel's own colour target, and not as a texture."""
    fetches = state.framebuffer_fetch or binding.name.startswith(LAST_COLOUR)
    return fetches and binding.kind == INPUT_ATTACHMENT


def stage_after(stage: str, state: PipelineState) -> str:
    """The state's `next_stage`, if it can follow this one."""
    follows = stage == VERTEX or (stage == TESS_EVALUATION and state.next_stage == GEOMETRY)
    return state.next_stage if follows else ""


def in_words(state: PipelineState) -> str:
    """For a summary's assumptions. It leaves out the formats that were not given."""
    words = ["robust buffer access" if state.robust_buffer_access else "no robust buffer access"]
    words += [f"colour target {at} as {each.name}" for at, each in state.color_formats]
    words += [f"attribute {at} as {each.name}" for at, each in state.vertex_formats]
    words.append("one sample" if state.samples == 1 else f"{state.samples} samples at the standard locations")
    words += [f"a {state.next_stage} shader next"] if state.next_stage else []
    return ", ".join(words + ["input attachments in tile memory"] * state.framebuffer_fetch)
