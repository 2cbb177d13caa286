"""Random GLSL expressions that are defined for every input.

A form is a text with holes: `$u` is any uint, `$i` an int, `$b` a bool, `$f` a float, and the lower-case
names in `_LITERALS` are constants. Shift counts, divisors and indices are masked where they are used. Floats
stay multiples of 1/4 below 64 between statements, and expressions are shallow enough to be exact, so no
rounding, fusing or reordering changes them; they reach integers only by value, which hides the sign of zero.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from random import Random
from typing import Final

INPUT_WORDS: Final = 64
UNIFORM_WORDS: Final = 8


def _forms(text: str) -> list[str]:
    return [form.strip() for form in text.replace("\n", ";").split(";") if form.strip()]


_FORMS: Final = {
    "u": _forms("""
        ($u + $u); ($u + $u); ($u + $u); ($u - $u); ($u * $u); ($u ^ $u); ($u ^ $u); ($u & $u); ($u | $u)
        (~$u); ($u + $word); ($u * $word); ($u & $word); ($u * $small + $u); (($u << $shift) + $u)
        (($u & $u) | $u); ($u << $shift); ($u >> $shift); ($u << ($u & 31u)); ($u >> ($u & 31u))
        (($u >> $shift) & $mask); ($u / $divisor); ($u % $divisor); ($u / ($u | 1u))
        ($u % (($u & $mask) + 1u)); (($u & $mask) * ($u & $mask)); min($u, $u); max($u, $u)
        min(max($u, $u), $u); min($u, min($u, $word)); uint($i); uint($i); uint($b); ($b ? $u : $u)
        ($b ? $u : $u); mix($u, $u, $b); ($b ? $word : 0u); uint(abs($f)); uint(bitCount($u))
        uint(findLSB($u)); uint(findMSB($u)); bitfieldReverse($u); high($u, $u); carry($u, $u)
        bitfieldExtract($u, $field); bitfieldInsert($u, $u, $field)
        bitfieldExtract($u, int($u & 15u), int($u % 17u)); src[$u & $input]; src[$u & $input]
        table[$u & 3u][$component]; packHalf2x16(abs(vec2($e, $e)) + 0.5)
    """),
    "i": _forms("""
        int($u); int($u); int($u); (-$i); ($i >> $shift); ($i >> ($u & 31u)); min($i, $i); max($i, $i)
        abs($i | 1); sign($i); clamp($i, -100, 1000); ($i / $signed); (($i | 1) / ($i | 2))
        (($i & 0x7fffffff) % int($divisor)); findMSB($i); bitfieldExtract($i, $field); int($f * 4.0)
        high($i, $i); (($i >> 8) * ($i >> 20)); (-int($b))
    """),
    "b": _forms("""
        ($u < $u); ($u >= $word); ($i < $i); ($i <= 0); (($u & $small) == 0u); (($u & $small) != 0u)
        (($u & 3u) == ($u & 3u)); (($u & 7u) > ($u & 7u)); ($f < $f); ($f >= $f); ($e == $e); ($e != $e)
        (!$b); ($b && $b); ($b || $b); ($b != $b); ($b == $b); ($b ? $b : $b); all(bvec2($b, $b))
        any(bvec2($b, $b))
    """),
    # At most one product deep, over the small values `$e`.
    "f": _forms("""
        $e; ($e + $e); ($e - $e); ($e * $e); ($e * $e + $e); fma($e, $e, $e); ($e * $e - $e * $e); (-$f)
        abs($f); min($f, $f); max($f, $f); clamp($f, 0.0, 1.0); floor($f); ceil($f); trunc($f); roundEven($f)
        fract($f); sign($f); step($f, $f); ($b ? $f : $f); dot(vec2($e, $e), vec2($e, $e))
        ldexp($e, int($u & 3u))
    """),
    "e": _forms("""
        float($u & 31u); (float($i >> 24) * 0.25); float($b); (-$e); abs($e); min($e, $e); ($b ? $e : $e)
        (float(bitfieldExtract($u, 8, 8)) * 0.25); unpackHalf2x16($u & 0x87008700u | 0x40004000u).y
    """),
}
_WIDE_FORMS: Final = {
    "u": _forms("""
        uint($w); uint($w >> 32); uint($h); uint(int16_t($h)); uint($c); uint(int8_t($c)); uint($w); uint($h)
        pack32($p); pack32($p); uint(int($x)); pack32(u8vec4($c, $c, $c, $c))
    """),
    "b": _forms("""
        ($w < $w); (int64_t($w) < int64_t($w)); ($h < $h); (int16_t($h) >= int16_t($h)); ($c == $c); ($x < $x)
    """),
}
_WIDE_KINDS: Final = {
    "w": _forms("""
        pack64(uvec2($u, $u)); uint64_t($u); uint64_t(int64_t($i)); ($w + $w); ($w - $w); ($w * $w); ($w ^ $w)
        ($w << ($u & 63u)); ($w >> ($u & 63u)); uint64_t(int64_t($w) >> ($u & 63u)); min($w, $w)
        ($b ? $w : $w)
    """),
    "h": _forms("""
        uint16_t($u); uint16_t($u >> 16); ($h + $h); ($h - $h); ($h * $h); ($h | $h); max($h, $h)
        ($b ? $h : $h); ($h >> ($u & 15u)); ($h << ($u & 15u)); uint16_t(int16_t($h) >> ($u & 15u))
        ($h / ($h | 1us)); uint16_t(min(int16_t($h), int16_t($h))); uint16_t(int8_t($c))
    """),
    "c": _forms("""
        uint8_t($u); unpack8($u)[$component]; ($c + $c); ($c * $c); (~$c); ($c >> ($u & 7u)); min($c, $c)
        uint8_t(int8_t($c) >> ($u & 7u))
    """),
    "p": _forms(
        "unpack16($u); u16vec2($h, $h); ($p + $p); ($p - $p); ($p * $p); min($p, $p); $p.yx; ($p >> 3us)"
    ),
    "x": _forms(
        "($y * $y + $y); ($y - $y); dot(f16vec2($y, $y), f16vec2($y, $y)); max($x, $x); (-$x); floor($x)"
    ),
    "y": _forms("float16_t($u & 15u); float16_t($i >> 28); float16_t(float($b)); (-$y); abs($y)"),
}
# For programs that are mostly about 16-bit values. `$q` is a pair of `$y`s, and `$z` of `$x`s.
_NARROW_KINDS: Final = {
    "q": _forms("f16vec2($y, $y); f16vec2($y, $y); $q.yx; (-$q); min($q, $q); ($b ? $q : $q); f16vec2($y)"),
    "z": _forms("($q * $q + $q); ($q * $y + $q); ($q - $q); f16vec2($x, $x); max($z, $z)"),
}
_NARROW_FORMS: Final = {
    "y": _forms("""
        $q.x; $q.y; ($b ? $y : $y); ($b ? $y : 1.0hf); min($y, $y); max($y, max($y, $y)); float16_t(sign($e))
        clamp($x, -15.0hf, 13.0hf); clamp(floor($y * 0.375hf + $y), -9.0hf, 9.0hf)
        float16_t(float($y) * float($b) + 0.0); float16_t(int16_t($h & 7us)); round(sqrt(abs($y)))
    """),
    "x": _forms(
        "$z.x; $z.y; ($y * 3.0hf + $y); ($y * $y + 7.0hf); float16_t(float($y) * float($y) + float($y))"
    ),
    "h": _forms("""
        ($h ^ $h); ($h & 0x0ff1us); (~$h); ($b ? $h : 0x3c00us); $p.x; $p.y; uint16_t(int16_t($x))
        ($h + 999us); narrow_src[$u & $input]; narrow_src[$u & $input]
    """),
    "p": _forms("u16vec2($h, $h); u16vec2(narrow_src[$u & $input], narrow_src[$u & $input])"),
    "u": _forms(
        "uint(int($x)); uint(int(float($y) * $e)); pack32($p); packFloat2x16(abs($z) + 1.0hf); uint($h)"
    ),
    "b": _forms("($y < $y); ($x >= $y); ($y == 3.0hf)"),
}
# Doubles follow the same plan with more bits than a float has: `$g` is a multiple of 1/4 below 2**23.
_DOUBLE_KINDS: Final = {
    "d": _forms("""
        $g; ($g + $g); ($g - $g); ($g * $g); ($g * $g + $g); fma($g, $g, $g); ($g * $g - $g * $g); (-$d)
        abs($d); min($d, $d); max($d, $d); clamp($d, 0.0lf, 1.0lf); floor($d); ceil($d); trunc($d)
        roundEven($d); fract($d); sign($d); step($d, $d); ($b ? $d : $d); dot(dvec2($g, $g), dvec2($g, $g))
        ldexp($g, int($u & 15u)); double($u); double($i); double($f); ($g * 1234567.25lf); ($g / 8.0lf)
        determinant(dmat2($g, $g, $g, $g)); quotient($g, $u); root($g); double(pack64(uvec2($u, $u & 255u)))
        double(int64_t($i) << 9); double(int64_t($d))
    """),
    "g": _forms("""
        double($u >> 10); (double($i >> 8) * 0.25lf); double($b); double($e); (-$g); abs($g); min($g, $g)
        ($b ? $g : $g); packDouble2x32(uvec2($u & 0xc0000000u, $u & 0x800fffffu | 0x41400000u))
    """),
}
_DOUBLE_FORMS: Final = {
    "u": _forms("""
        uint(int64_t($d * 16.0lf)); uint(uint64_t(abs($d)) >> 20); uint(abs($g)); uint(int($g * 4.0lf))
        unpackDouble2x32(abs($d)).x; unpackDouble2x32(abs($d)).y; floatBitsToUint(float(abs($d)))
        precisely($u, $u); exponent($d); unpackDouble2x32(double(pack64(uvec2($u, $u)))).x
    """),
    "b": _forms("($d < $d); ($d >= $d); ($g == $g); ($g != $g); (!($d <= $d)); (abs($d) > 1000.5lf)"),
}
_DOUBLE_SUBGROUP_FORMS: Final = _forms("""
    subgroupAdd($g); subgroupMin($g); subgroupMax($g); subgroupInclusiveAdd($g); subgroupExclusiveAdd($g)
    subgroupInclusiveMax($g); subgroupClusteredAdd($g, $cluster); subgroupBroadcastFirst($g)
    subgroupMul($b ? -1.0lf : 1.0lf)
""")
# Any float at all, for programs that are checked bit for bit against their own IR. `$v` is a vec4.
_ROUNDED_KINDS: Final = {
    "r": _forms("""
        ($r + $r); ($r - $r); ($r * $r); ($r * $r + $r); ($r * $any + $r); ($r * $r - $any)
        ($r / (abs($r) + 1.0)); (-$r); abs($r); (-abs($r)); ($r * 2.0); ($r * 0.5); ($r * 4.0)
        clamp($r, 0.0, 1.0); clamp($r, -1.5, $any); min($r, $r); max($r, $r); max($r, max($r, $r))
        mix($r, $r, $r); smoothstep(0.0, 1.0, $r); step($r, $r); floor($r); fract($r); sign($r); mod($r, 3.0)
        sin($r); cos($r); sqrt(abs($r)); exp2(min($r, 4.0)); atan($r, 1.5); log2(abs($r) + 0.1)
        inversesqrt(abs($r) + 0.5); pow(abs($r), 1.5); ($b ? $r : $r); ($b ? -$r : $any); $e; float($i >> 20)
        $v.x; $v.y; $v.w; dot($v, $v); length($v.xyz); unpackHalf2x16(packHalf2x16(vec2($r, $r))).y
    """),
    "v": _forms("""
        vec4($r, $r, $r, $r); ($v * $r); ($v + $v); ($v * $v + $v); $v.wxzy; (turn * $v); ($b ? $v : $v)
        unpackUnorm4x8($u); textureLod(flat2, $v.xy, $r); textureLodOffset(flat2, $v.xy, 1.0, ivec2(-2, 1))
        textureGather(flat2, $v.xy, 1); texelFetch(flat2, ivec2($u & 7u, $u & 3u), int($u & 1u))
        textureGrad(flat2, $v.xy, $v.xy * 0.1, $v.zw * 0.1); textureLod(cube, $v.xyz, $r)
        textureLod(layers, $v.xyz, $r); textureLod(volume, $v.xyz, $r); vec4(textureLod(shadow, $v.xyz, 0.0))
        textureGather(shadow, $v.xy, $r); vec4(textureSize(layers, 1), $r)
        textureLod(several[nonuniformEXT($u % 3u)], $v.xy, 0.0)
    """),
}
_ROUNDED_FORMS: Final = {
    "u": _forms("uint(clamp($r, 0.0, 9.0) * 100.0); uint(int(clamp($r, -9.0, 9.0) * 7.0)); packUnorm4x8($v)"),
    "b": _forms("($r < $r); ($r >= $any); (abs($r) > 0.5); (!($r <= $r)); ($r != $r); gl_FrontFacing"),
}
_HALF_FORMS: Final = _forms("""
    float(float16_t($r) * float16_t($r) + float16_t($r)); (float(float16_t($r)) * $r + $r)
    float(-abs(float16_t($r))); float(dot(f16vec2($v.xy) * f16vec2($v.zw) - f16vec2($v.yx), f16vec2($r, $r)))
    float(fract(float16_t($r))); float(clamp(f16vec2($v.xy) + 0.25hf, 0.0hf, 1.0hf).y)
    float(sqrt(abs(float16_t($r))))
""")
# These need the whole quad.
_QUAD_FORMS: Final = {
    "r": _forms("dFdx($r); dFdy($r); dFdxFine($r); dFdyFine($r); fwidth($r); texture(shadow, $v.xyz)"),
    "v": _forms("""
        texture(flat2, $v.xy); texture(flat2, $v.xy); texture(flat2, $v.xy, $r); textureProj(flat2, $v.xyw)
        texture(cube, $v.xyz); texture(layers, $v.xyz); texture(volume, $v.xyz)
        textureQueryLod(flat2, $v.xy).xyxy
    """),
}
# What any set of active lanes may do together.
_SUBGROUP_FORMS: Final = {
    "u": _forms("""
        subgroup$reduce($u); subgroup$reduce($u); subgroupInclusive$reduce($u); subgroupExclusive$reduce($u)
        subgroupBroadcastFirst($u); subgroupBallot($b).x; subgroupBallot($b).y; uint(subgroupMax($i))
        subgroupBallotBitCount(subgroupBallot($b)); subgroupBallotExclusiveBitCount(subgroupBallot($b))
        subgroupShuffle($u, subgroupBallotFindMSB(subgroupBallot(true))); uint(int(subgroupAdd($e)))
        uint(int(subgroupMin($e))); uint(int(subgroupInclusiveAdd($e)))
        subgroupClustered$reduce($u, $cluster)
    """),
    "b": _forms(
        "subgroupAny($b); subgroupAll($b); subgroupElect(); subgroupAllEqual($u & 1u); subgroupXor($b)"
    ),
}
# These read lanes that must be active.
_SHUFFLE_FORMS: Final = _forms("""
    subgroupShuffle($u, $u & (gl_SubgroupSize - 1u)); subgroupShuffleXor($u, $lane)
    subgroupBroadcast($u, $lane); subgroupShuffle($u, gl_SubgroupInvocationID ^ ($u & 7u))
    subgroupQuadBroadcast($u, $component); subgroupQuadSwapHorizontal($u); subgroupQuadSwapVertical($u)
    subgroupQuadSwapDiagonal($u); uint(subgroupShuffleXor($b, $lane))
    mix(subgroupShuffleUp($u, 1u), $word, gl_SubgroupInvocationID == 0u)
""")
_LITERALS: Final = {
    "word": [f"{n}u" for n in (0, 1, 2, 3, 5, 8, 64, 65, 255, 1000, 65535, 65536, 16777215, 2654435761)]
    + ["0x7fffffffu", "0x80000000u", "0xfffffff0u", "0xffffffffu", "0x3f800000u", "0xff00ff00u"],
    "small": [f"{n}u" for n in (1, 1, 2, 3, 4, 6, 8, 16)],
    "shift": [f"{n}u" for n in (1, 2, 3, 4, 7, 8, 13, 16, 24, 31)],
    "mask": [f"{(1 << n) - 1}u" for n in (1, 3, 4, 8, 12, 16, 24)],
    "divisor": [f"{n}u" for n in (1, 2, 3, 6, 7, 10, 16, 25, 641, 1000003, 2147483647)],
    "signed": ["2", "3", "7", "-4", "-5", "16", "1000"],
    "field": ["0, 8", "8, 8", "16, 16", "0, 32", "5, 0", "3, 11", "31, 1", "4, 28"],
    "component": ["0u", "1u", "2u", "3u"],
    "lane": [f"{n}u" for n in range(1, 8)],
    "cluster": ["1u", "2u", "4u", "8u"],
    "reduce": ["Add", "Add", "Min", "Max", "And", "Or", "Xor", "Mul"],
    "input": [f"{INPUT_WORDS - 1}u"],
    "any": ["0.0", "1.0", "0.5", "2.0", "0.15915494", "0.3", "7.77", "(-1.0)", "(-0.6)"],
    "real": ["0.0", "1.0", "(-1.0)", "0.5", "2.0", "(-4.0)", "3.25", "17.0"],
}
_HOLE: Final = re.compile(r"\$([a-z]+)")
# Each kind's plainest form, in terms of the kinds that have variables.
_LEAVES: Final = {
    "i": "int($u)",
    "f": "$e",
    "w": "pack64(uvec2($u, $u))",
    "h": "uint16_t($u)",
    "c": "uint8_t($u)",
} | {
    "p": "unpack16($u)",
    "x": "$y",
    "q": "f16vec2($y, $y)",
    "z": "$q",
    "d": "$g",
    "g": "double($u >> 10)",
    "y": "float16_t($u & 15u)",
    "u": "$word",
    "e": "$real",
    "r": "$any",
    "v": "vec4($r, $r, $r, $r)",
    "b": "(($u & $small) != 0u)",
}


@dataclass(frozen=True)
class Variable:
    name: str
    kind: str  # the letter of its holes
    uniform: bool = False  # the same throughout a workgroup
    writable: bool = True


@dataclass(frozen=True)
class Scope:
    """What an expression may use where it stands."""

    variables: list[Variable] = field(default_factory=list)
    wide: bool = False  # 8, 16 and 64-bit types
    subgroups: bool = False  # which lanes are active here is defined
    converged: bool = False  # every lane of the workgroup is here
    full: bool = False  # and they fill their subgroups
    fragment: bool = False  # rounded floats, textures and derivatives
    doubles: bool = False
    halves: bool = False  # mostly 16-bit values

    def only_uniform(self) -> Scope:
        return Scope(
            [variable for variable in self.variables if variable.uniform], self.wide, doubles=self.doubles
        )

    def with_variable(self, variable: Variable) -> Scope:
        return replace(self, variables=[*self.variables, variable])


def fill(rng: Random, form: str, scope: Scope, depth: int) -> str:
    """`form` with its holes filled by expressions up to `depth` forms deep."""
    if any(mark in form for mark in ("?", "&&", "||")):
        scope = replace(scope, converged=False)  # only some lanes evaluate these operands
    return _HOLE.sub(lambda hole: _expression(rng, hole[1], scope, depth), form)


def _expression(rng: Random, kind: str, scope: Scope, depth: int) -> str:
    if kind in _LITERALS:
        return rng.choice(_LITERALS[kind])
    if depth <= 0 or rng.random() < 0.3:
        names = [variable.name for variable in scope.variables if variable.kind == kind]
        return rng.choice(names) if names and rng.random() < 0.9 else fill(rng, _LEAVES[kind], scope, 0)
    if scope.halves and (kind in _NARROW_KINDS or (kind in _NARROW_FORMS and rng.random() < 0.6)):
        return fill(rng, rng.choice(_NARROW_KINDS.get(kind) or _NARROW_FORMS[kind]), scope, depth - 1)
    forms = _FORMS.get(kind) or _WIDE_KINDS.get(kind) or _DOUBLE_KINDS.get(kind) or _ROUNDED_KINDS[kind]
    if scope.fragment and kind in _ROUNDED_FORMS and rng.random() < 0.3:
        forms = _ROUNDED_FORMS[kind]
    if scope.fragment and scope.converged and kind in _QUAD_FORMS and rng.random() < 0.2:
        forms = _QUAD_FORMS[kind]
    if scope.wide and kind == "r" and rng.random() < 0.2:
        forms = _HALF_FORMS
    if scope.wide and kind in _WIDE_FORMS and rng.random() < 0.3:
        return fill(rng, rng.choice(_WIDE_FORMS[kind]), scope, depth)
    if scope.doubles and kind in _DOUBLE_FORMS and rng.random() < 0.4:
        return fill(rng, rng.choice(_DOUBLE_FORMS[kind]), scope, depth)
    if scope.subgroups and kind == "d" and rng.random() < 0.15:
        forms = _DOUBLE_SUBGROUP_FORMS
    if scope.subgroups and kind in _SUBGROUP_FORMS and rng.random() < 0.12:
        shuffles = kind == "u" and scope.converged and scope.full and rng.random() < 0.5
        forms = _SHUFFLE_FORMS if shuffles else _SUBGROUP_FORMS[kind]
    return fill(rng, rng.choice(forms), scope, depth - 1)
