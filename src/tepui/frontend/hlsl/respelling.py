"""Spells HLSL so that Slang's compiler reads it as DXC would, and refuses what it would misread."""

from __future__ import annotations

import re
from typing import Final

from tepui.errors import UnsupportedError
from tepui.frontend.hlsl.registers import writable_buffers

COUNTER_SUFFIX: Final = "_tepui_counter"
# Slang ignores `#pragma pack_matrix`, so it becomes one of these words, which show in preprocessed text.
PACKING_WORDS: Final = ("tepui_by_row", "tepui_by_column")
_PACK_MATRIX: Final = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+pack_matrix\W+(row|column)_major.*", re.M)
_PACKING: Final = re.compile(
    r"\btepui_by_(row|column)\b|\b(?:(?:float|double)\d*(?:_t)?[1-4]x[1-4]|u?int[1-4]x[1-4]|matrix)\b"
)

_INCLUDE_OR_CODE: Final = re.compile(r"(#[ \t]*include\b.*)|(?:[^#]++|#(?![ \t]*include\b))++")

# In HLSL these have 32 bits. Slang's `half` has 16, and it lacks the others.
_NARROW_TYPES: Final = re.compile(r"\b(?:half|min1[06]float|min1[26](u?int))(?=(?:[1-4](?:x[1-4])?)?\b)")
_UNSIGNED: Final = re.compile(r"\b(?:dword(?=[1-4]?[ \t]+\w)|unsigned[ \t]+int(?=[1-4]?\b))")
_HALF_LITERAL: Final = re.compile(r"(?<![\w.])((?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?)[hH]\b")
# Slang would subtract the first vertex or instance, and guess an 8-bit format from `unorm`.
_DRAW_INDEX: Final = re.compile(r"\bSV_(Vertex|Instance)ID\b", re.IGNORECASE)
_NORMALISED: Final = re.compile(r"\b[us]norm(?=\s+(?:float|half|min1))")
_SEMANTICS: Final = {
    "PointSize": "SV_PointSize",
    "BaseVertex": "SV_StartVertexLocation",
    "BaseInstance": "SV_StartInstanceLocation",
    "DrawIndex": "SV_DrawIndex",
}
_BUILT_IN: Final = re.compile(
    rf'\[\[ *vk::builtin *\( *"({"|".join(_SEMANTICS)})" *\) *\]\]([\w\s]{{1,200}}: *)\w+'
)
_IGNORED_ATTRIBUTE: Final = re.compile(r"\bvk\s*::\s*(builtin|ext_\w+|post_depth_coverage)\b")
_COUNTING: Final = re.compile(r"(?<![\w.])(\w+) *\. *(In|De)crementCounter *\( *\)")
_COUNT: Final = """
uint tepui_Increment(RWStructuredBuffer<uint> c) { uint n; InterlockedAdd(c[0], 1u, n); return n; }
uint tepui_Decrement(RWStructuredBuffer<uint> c) { uint n; InterlockedAdd(c[0], ~0u, n); return n - 1; }
"""
_PATCH_FUNCTION: Final = re.compile(r'\bpatchconstantfunc\s*\(\s*"(\w+)"')
_PATCH_NUMBER: Final = re.compile(r"\b(u?int[ \t]+\w+)[ \t]*:[ \t]*(?i:SV_PrimitiveID)\b")
_PRIMITIVE_ID: Final = (
    "uint tepui_primitive_id() { return spirv_asm { result:$$uint = OpLoad builtin(PrimitiveId:uint) }; }"
)
# HLSL shortens the vector to fit the matrix. Slang would shorten it to a scalar.
_SHORTENING_PRODUCTS: Final = """
float3 mul(float3x3 m, float4 v) { return mul(m, v.xyz); }
float3 mul(float4 v, float3x3 m) { return mul(v.xyz, m); }
"""
# HLSL's exponent is a float.
_FREXP: Final = "".join(
    f"float{n} frexp(float{n} x, out float{n} e) {{ int{n} i; x = frexp(x, i); e = i; return x; }}\n"
    for n in ("", "2", "3", "4")
)
# In `i *= 0.5` Slang would make the 0.5 an integer, and not the product.
_ASSIGNMENT: Final = "{0} operator{2}={3}(inout {0} a, {1} b) {{ a = {0}(a {2} b); return a; }}"
_MIXED_OPERANDS: Final = [
    operands
    for integer in ("int", "uint")
    for operands in (
        (integer, "float", ""),
        (f"vector<{integer}, N>", "float", "<let N : int>"),
        (f"vector<{integer}, N>", "vector<float, N>", "<let N : int>"),
    )
]


def respelled(text: str) -> str:
    """Every line stays where it is, and a header such as `half.h` keeps its name."""
    for name in _PATCH_FUNCTION.findall(text):
        text = re.sub(rf"(\b{name}\s*\()([^(){{}};]*)(\)\s*\{{)", _reading_primitive_id, text)
    return _INCLUDE_OR_CODE.sub(lambda found: found[1] or _respelled_code(found[0]), text)


def _reading_primitive_id(head: re.Match[str]) -> str:
    """Slang crashes if a patch constant function has SV_PrimitiveID as a parameter, so it becomes a local."""
    kept, local = [], ""
    for parameter in head[2].split(","):
        if found := _PATCH_NUMBER.search(parameter):
            local = "\n" * parameter.count("\n") + f" {found[1]} = tepui_primitive_id();"
        else:
            kept.append(parameter)
    return f"{head[1]}{','.join(kept)}{head[3]}{local}"


def _respelled_code(text: str) -> str:
    text = _NARROW_TYPES.sub(lambda found: found[1] or "float", _NORMALISED.sub("", text))
    text = _HALF_LITERAL.sub(r"\1f", _UNSIGNED.sub("uint", text))
    text = _DRAW_INDEX.sub(lambda found: f"SV_Vulkan{found[1].title()}ID", text)
    text = _BUILT_IN.sub(lambda found: found[2] + _SEMANTICS[found[1]], text)
    text = _COUNTING.sub(rf"tepui_\2crement(\1{COUNTER_SUFFIX})", text)
    return _PACK_MATRIX.sub(r"tepui_by_\1", text)


def appendix(preprocessed: str, file: str) -> str:
    """What respelled text lacks. Slang takes declarations in any order."""
    if ignored := _IGNORED_ATTRIBUTE.search(preprocessed):
        raise UnsupportedError(f"Slang would ignore this use of vk::{ignored[1]}: install DXC", file)
    for name in re.findall(r"(?<!sizeof)(?<!sizeof )\(\s*(\w+)\s*\)\s*[-~]?\s*0*\.?0*[1-9]", preprocessed):
        if re.search(rf"\bstruct\s+{name}\b", preprocessed):
            raise UnsupportedError(
                f"Slang would set only the first member in a cast to {name}: install DXC", file
            )
    parts = []
    if counted := sorted(set(re.findall(rf"\b(\w+){COUNTER_SUFFIX}\b", preprocessed))):
        parts.append(_COUNT)
        sets = writable_buffers(preprocessed)
        for name in counted:
            if name not in sets or len(re.findall(rf">\s*{name}\s*[,;:)=]", preprocessed)) > 1:
                raise UnsupportedError(
                    f"Slang has no counter for {name}, as it is no global: install DXC", file
                )
            parts.append(
                f"RWStructuredBuffer<uint> {name}{COUNTER_SUFFIX} : register(u0, space{sets[name]});"
            )
    if "tepui_primitive_id" in preprocessed:
        parts.append(_PRIMITIVE_ID)
    if "float3x3" in preprocessed and not re.search(r"\bfloat\w*\s+mul\s*\(", preprocessed):
        parts.append(_SHORTENING_PRODUCTS)
    if "frexp" in preprocessed and not re.search(r"\bfloat\w*\s+frexp\s*\(", preprocessed):
        parts.append(_FREXP)
    for symbol in sorted(set(re.findall(r"([-+*/%])=", preprocessed))):
        parts += [_ASSIGNMENT.format(a, b, symbol, f" {generic}") for a, b, generic in _MIXED_OPERANDS]
    # The source's macros still hold here, and one may well be called N, as a parameter is.
    letters = sorted(set(re.findall(r"(?<![\w.])[A-Za-z]\b", "".join(parts))))
    return "\n".join([*(f"#undef {letter}" for letter in letters), *parts])


def packs_by_rows(preprocessed: str, file: str) -> bool:
    layouts, current = set(), "column"
    for found in _PACKING.finditer(preprocessed):
        current = found[1] or current
        if not found[1]:
            layouts.add(current)
    if len(layouts) > 1:
        message = "Slang takes `#pragma pack_matrix` only before the first matrix: move it, or install DXC"
        raise UnsupportedError(message, file)
    return "row" in layouts
