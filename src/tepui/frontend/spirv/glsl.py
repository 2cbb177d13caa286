"""The GLSL.std.450 instructions. Their operands begin at word 5."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from tepui.frontend.spirv import enums, maths, matrices, memory, types, varyings
from tepui.frontend.spirv.context import Context
from tepui.frontend.spirv.types import FLOAT, INT, Type
from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, host
from tepui.ir.ops.op import NO_DOUBLES

_OPS: Final = {
    "Round": alu.FROUND_EVEN,
    "RoundEven": alu.FROUND_EVEN,
    "Trunc": alu.FTRUNC,
    "FAbs": alu.FABS,
    "SAbs": alu.IABS,
    "FSign": alu.FSIGN,
    "SSign": alu.ISIGN,
    "Floor": alu.FFLOOR,
    "Ceil": alu.FCEIL,
    "Fract": alu.FFRACT,
    "Sin": alu.FSIN,
    "Cos": alu.FCOS,
    "Pow": alu.FPOW,
    "Exp2": alu.FEXP2,
    "Log2": alu.FLOG2,
    "Sqrt": alu.FSQRT,
    "InverseSqrt": alu.FRSQ,
    "FMin": alu.FMIN,
    "UMin": alu.UMIN,
    "SMin": alu.IMIN,
    "NMin": alu.FMIN,
    "FMax": alu.FMAX,
    "UMax": alu.UMAX,
    "SMax": alu.IMAX,
    "NMax": alu.FMAX,
    "Fma": alu.FFMA,
}
_CLAMPS: Final = {
    "FClamp": [alu.FMAX, alu.FMIN],
    "NClamp": [alu.FMAX, alu.FMIN],
    "UClamp": [alu.UMAX, alu.UMIN],
    "SClamp": [alu.IMAX, alu.IMIN],
}
# These promise that a NaN loses to a number, which an inexact rewrite may forget.
_DEFINED_FOR_NAN: Final = ("NMin", "NMax", "NClamp")
_SEARCHES: Final = {"FindILsb": alu.FIND_LSB, "FindSMsb": alu.IFIND_MSB, "FindUMsb": alu.UFIND_MSB}

_FUNCTIONS: Final[dict[str, Callable[[Builder, Instr], Instr]]] = {
    "Radians": maths.radians,
    "Degrees": maths.degrees,
    "Tan": maths.tan,
    "Exp": maths.exp,
    "Log": maths.log,
}
# Halves would overflow or lose too much inside these, so they are worked out in 32 bits.
_WIDE_FUNCTIONS: Final[dict[str, Callable[[Builder, Instr], Instr]]] = {
    "Asin": maths.asin,
    "Acos": maths.acos,
    "Atan": maths.atan,
    "Sinh": maths.sinh,
    "Cosh": maths.cosh,
    "Tanh": maths.tanh,
    "Asinh": maths.asinh,
    "Acosh": maths.acosh,
    "Atanh": maths.atanh,
}


def translate(context: Context) -> None:
    number = context.cursor.word(4)
    name = enums.GLSL_FUNCTIONS[number] if number < len(enums.GLSL_FUNCTIONS) else ""
    translator = _TRANSLATORS.get(name)
    if translator is None:
        raise context.cursor.unsupported(f"GLSL.std.450 instruction {name or number}")
    result = context.result_type()
    if result.bits == 64 and (translator in _NO_DOUBLES or (name in _OPS and _OPS[name].traits & NO_DOUBLES)):
        raise context.cursor.invalid(f"{name} takes only floats of 16 or 32 bits")
    if translator in _FULL_PRECISION:
        context.builder.relaxed = False
    if name in _DEFINED_FOR_NAN:
        context.builder.exact = True
    parts = translator(context, name, result)
    context.define(result, [context.flushed(x) for x in parts] if result.numeric == FLOAT else parts)


def translate_trinary(context: Context) -> None:
    """SPV_AMD_shader_trinary_minmax: the least, greatest and middle of three floats, unsigned or signed."""
    b = context.builder
    which, family = divmod(context.cursor.word(4) - 1, 3)
    if not 0 <= which < 3:
        raise context.cursor.invalid(f"the instruction set has no instruction {context.cursor.word(4)}")
    most, least = _CLAMPS[("FClamp", "UClamp", "SClamp")[family]]
    result = context.result_type()
    xs, ys, zs = [_operand(context, position, INT if family else FLOAT, result) for position in range(3)]
    parts: list[Instr] = []
    for x, y, z in zip(xs, ys, zs, strict=True):
        if which == 2:
            parts.append(b.alu(most, b.alu(least, x, y), b.alu(least, b.alu(most, x, y), z)))
        else:
            parts.append(maths.combine(b, most if which else least, [x, y, z]))
    context.define(result, parts)


def _operand(context: Context, position: int, kind: int, like: Type) -> list[Instr]:
    if like.numeric != kind:
        raise context.mismatch(1)
    return context.parts(5 + position, like)


def _one_op(context: Context, name: str, result: Type) -> list[Instr]:
    b = context.builder
    op = _OPS[name]
    kind = FLOAT if op.result_type == "f" else INT
    operands = [_operand(context, position, kind, result) for position in range(op.arity)]
    return [b.emit(op, result.bits, 1, [parts[i] for parts in operands], 0) for i in range(result.count)]


def _clamp(context: Context, name: str, result: Type) -> list[Instr]:
    b = context.builder
    at_least, at_most = _CLAMPS[name]
    kind = FLOAT if at_least is alu.FMAX else INT
    x, low, high = [_operand(context, position, kind, result) for position in range(3)]
    if name == "FClamp" and context.keeps_functions():
        return [b.alu(host.FCLAMP, x[i], low[i], high[i]) for i in range(result.count)]
    return [b.alu(at_most, b.alu(at_least, x[i], low[i]), high[i]) for i in range(result.count)]


def _search(context: Context, name: str, result: Type) -> list[Instr]:
    op = _SEARCHES[name]
    return [context.resize(context.builder.alu(op, x), result.bits, True) for x in context.numbers(5, INT)]


def _function(context: Context, name: str, result: Type) -> list[Instr]:
    return [_FUNCTIONS[name](context.builder, x) for x in _operand(context, 0, FLOAT, result)]


def _wide_function(context: Context, name: str, result: Type) -> list[Instr]:
    wide = [context.resize_float(x, 32) for x in _operand(context, 0, FLOAT, result)]
    return [context.resize_float(_WIDE_FUNCTIONS[name](context.builder, x), result.bits) for x in wide]


def _atan2(context: Context, name: str, result: Type) -> list[Instr]:
    ys, xs = [_operand(context, position, FLOAT, result) for position in range(2)]
    parts: list[Instr] = []
    for y, x in zip(ys, xs, strict=True):
        angle = maths.atan2(context.builder, context.resize_float(y, 32), context.resize_float(x, 32))
        parts.append(_keeping_nans(context, context.resize_float(angle, result.bits), [y, x]))
    return parts


def _keeping_nans(context: Context, value: Instr, operands: list[Instr]) -> Instr:
    """For a formula that drops a NaN operand: passes it on, if the shader asks for that."""
    b = context.builder
    if b.exact or context.interface.special_values_kept & value.bits:
        for operand in operands:
            value = b.alu(alu.BCSEL, b.alu(alu.FNEU, operand, operand), operand, value)
    return value


def _step(context: Context, name: str, result: Type) -> list[Instr]:
    edge, x = [_operand(context, position, FLOAT, result) for position in range(2)]
    return [maths.step(context.builder, edge[i], x[i]) for i in range(len(x))]


def _blend(context: Context, name: str, result: Type) -> list[Instr]:
    b = context.builder
    x, y, z = [_operand(context, position, FLOAT, result) for position in range(3)]
    keeps = context.keeps_functions()
    parts: list[Instr] = []
    for i in range(len(x)):
        if name == "FMix" and (not keeps or z[i].is_const() or (x[i].is_const() and y[i].is_const())):
            parts.append(maths.mix(b, x[i], y[i], z[i]))
        elif keeps:
            parts.append(b.alu(host.MIX if name == "FMix" else host.SMOOTH_STEP, x[i], y[i], z[i]))
        else:
            parts.append(maths.smooth_step(b, x[i], y[i], z[i]))
    return parts


def _ldexp(context: Context, name: str, result: Type) -> list[Instr]:
    x = _operand(context, 0, FLOAT, result)
    exponents = [context.saturated_word(part, True) for part in context.numbers(6, INT, result.count)]
    return [context.builder.alu(alu.LDEXP, x[i], exponents[i]) for i in range(len(x))]


def _split(context: Context, name: str, result: Type) -> list[Instr]:
    """Modf and Frexp, whose second result is stored or is a second member."""
    b = context.builder
    x = context.numbers(5, FLOAT)
    pointer = None if name.endswith("Struct") else context.pointer(6)
    if pointer is None and len(result.members) != 2:
        raise context.mismatch(1)
    first_type, second_type = result.members if pointer is None else [result, pointer.pointee]
    is_modf = name.startswith("Modf")
    if first_type.shape != context.item(5).type.shape or second_type.count != len(x):
        raise context.mismatch(5)
    if second_type.shape != first_type.shape if is_modf else second_type.numeric != INT:
        raise context.mismatch(5)
    if is_modf:
        second = [b.alu(alu.FTRUNC, part) for part in x]
        first = [_fraction(context, x[i], second[i]) for i in range(len(x))]
    else:
        first = [b.alu(alu.FREXP_MANTISSA, part) for part in x]
        second = [context.resize(b.alu(alu.FREXP_EXPONENT, part), second_type.bits, True) for part in x]
    if pointer is None:
        return first + second
    memory.store(context, pointer, second)
    return first


def _fraction(context: Context, x: Instr, whole: Instr) -> Instr:
    b = context.builder
    fraction = maths.subtract(b, x, whole)
    if not context.interface.special_values_kept & x.bits:
        return fraction
    signed_zero = b.alu(alu.IAND, x, b.const(x.bits, 1 << x.bits - 1))
    return b.alu(alu.BCSEL, b.alu(alu.FEQ, x, whole), signed_zero, fraction)


def _pack(context: Context, name: str, result: Type) -> list[Instr]:
    b = context.builder
    width = 8 if name.endswith("4x8") else 16
    parts = context.numbers(5, FLOAT, 32 // width, 32)
    if name == "PackHalf2x16":
        return maths.regroup(b, [b.convert(alu.F2F, 16, x) for x in parts], 32)
    fields: list[Instr] = []
    for index, x in enumerate(parts):
        if name.startswith("PackSnorm"):
            scaled = maths.scale(b, _within_unit(b, x), (1 << width - 1) - 1.0)
            field = b.convert(alu.F2I, 32, b.alu(alu.FROUND_EVEN, scaled))
            field = b.alu(alu.IAND, field, b.u32((1 << width) - 1))
        else:
            scaled = maths.scale(b, b.alu(alu.FSAT, x), (1 << width) - 1.0)
            field = b.convert(alu.F2U, 32, b.alu(alu.FROUND_EVEN, scaled))
        fields.append(b.alu(alu.ISHL, field, b.u32(index * width)) if index else field)
    return [maths.combine(b, alu.IOR, fields)]


def _pack_double(context: Context, name: str, result: Type) -> list[Instr]:
    if name == "PackDouble2x32":
        return maths.regroup(context.builder, context.numbers(5, INT, 2, 32), 64)
    return maths.regroup(context.builder, context.numbers(5, FLOAT, 1, 64), 32)


def _within_unit(b: Builder, x: Instr) -> Instr:
    return b.alu(alu.FMIN, b.alu(alu.FMAX, x, b.real(32, -1.0)), b.real(32, 1.0))


def _unpack(context: Context, name: str, result: Type) -> list[Instr]:
    b = context.builder
    width = 8 if name.endswith("4x8") else 16
    packed = context.numbers(5, INT, 1, 32)
    if name == "UnpackHalf2x16":
        return [b.convert(alu.F2F, 32, half) for half in maths.regroup(b, packed, 16)]
    signed = name.startswith("UnpackSnorm")
    op = alu.IBFE if signed else alu.UBFE
    fields = [b.alu(op, packed[0], b.u32(offset), b.u32(width)) for offset in range(0, 32, width)]
    parts = [_normalised(b, field, signed, (1 << width - int(signed)) - 1) for field in fields]
    return [b.alu(alu.FMAX, part, b.real(32, -1.0)) for part in parts] if signed else parts


def _normalised(b: Builder, field: Instr, signed: bool, highest: int) -> Instr:
    """A constant is divided exactly, as GLSL's constant expressions are; a product can be one ULP off."""
    if field.is_const():
        return b.real(32, field.signed() / highest)
    return maths.scale(b, b.convert(alu.I2F if signed else alu.U2F, 32, field), 1 / highest)


def _length(context: Context, name: str, result: Type) -> list[Instr]:
    b = context.builder
    x = context.numbers(5, FLOAT)
    if name == "Distance":
        y = context.numbers(6, FLOAT, len(x), x[0].bits)
        x = [maths.subtract(b, x[i], y[i]) for i in range(len(x))]
    return [b.alu(alu.FABS, x[0]) if len(x) == 1 else b.alu(alu.FSQRT, _squared_length(b, x))]


def _squared_length(b: Builder, x: list[Instr]) -> Instr:
    """The square of a `mediump` length does not fit in 16 bits."""
    was_relaxed, b.relaxed = b.relaxed, False
    square = maths.dot(b, x, x)
    b.relaxed = was_relaxed
    return square


def _normalize(context: Context, name: str, result: Type) -> list[Instr]:
    b = context.builder
    x = _operand(context, 0, FLOAT, result)
    if len(x) == 1:
        return [_keeping_nans(context, b.alu(alu.FSIGN, x[0]), x)]
    factor = b.alu(alu.FRSQ, _squared_length(b, x))
    return [b.alu(alu.FMUL, part, factor) for part in x]


def _cross(context: Context, name: str, result: Type) -> list[Instr]:
    b = context.builder
    x, y = context.numbers(5, FLOAT, 3, result.bits), _operand(context, 1, FLOAT, result)
    if len(y) != 3:
        raise context.mismatch(6)
    return [
        maths.subtract(b, b.alu(alu.FMUL, x[i - 2], y[i - 1]), b.alu(alu.FMUL, x[i - 1], y[i - 2]))
        for i in range(3)
    ]


def _face_forward(context: Context, name: str, result: Type) -> list[Instr]:
    b = context.builder
    normal, incident, reference = [_operand(context, position, FLOAT, result) for position in range(3)]
    facing = maths.is_negative(b, maths.dot(b, reference, incident))
    return [b.alu(alu.BCSEL, facing, part, b.alu(alu.FNEG, part)) for part in normal]


def _reflect(context: Context, name: str, result: Type) -> list[Instr]:
    b = context.builder
    incident, normal = [_operand(context, position, FLOAT, result) for position in range(2)]
    twice = maths.scale(b, maths.dot(b, normal, incident), 2.0)
    return [maths.subtract(b, incident[i], b.alu(alu.FMUL, twice, normal[i])) for i in range(len(normal))]


def _refract(context: Context, name: str, result: Type) -> list[Instr]:
    b = context.builder
    incident, normal = [_operand(context, position, FLOAT, result) for position in range(2)]
    eta = context.resize_float(context.numbers(7, FLOAT, 1)[0], result.bits)
    cosine = maths.dot(b, normal, incident)
    sine_squared = maths.taken_from(b, 1.0, b.alu(alu.FMUL, cosine, cosine))
    k = maths.taken_from(b, 1.0, b.alu(alu.FMUL, b.alu(alu.FMUL, eta, eta), sine_squared))
    bend = b.alu(alu.FADD, b.alu(alu.FMUL, eta, cosine), b.alu(alu.FSQRT, k))
    reflected = maths.is_negative(b, k)
    parts: list[Instr] = []
    for index in range(len(normal)):
        ray = maths.subtract(b, b.alu(alu.FMUL, eta, incident[index]), b.alu(alu.FMUL, bend, normal[index]))
        parts.append(b.alu(alu.BCSEL, reflected, b.real(result.bits, 0.0), ray))
    return parts


def _square_matrix(context: Context, name: str, result: Type) -> list[Instr]:
    matrix = context.item(5)
    size = matrix.type.length
    if matrix.type.kind != types.MATRIX or matrix.type.count != size * size:
        raise context.mismatch(5)
    if name == "Determinant":
        return [matrices.determinant(context.builder, matrix.parts, size)]
    return matrices.inverse(context.builder, matrix.parts, size)


_TRANSLATORS: Final[dict[str, Callable[[Context, str, Type], list[Instr]]]] = {
    **dict.fromkeys(_OPS, _one_op),
    **dict.fromkeys(_CLAMPS, _clamp),
    **dict.fromkeys(_SEARCHES, _search),
    **dict.fromkeys(_FUNCTIONS, _function),
    **dict.fromkeys(_WIDE_FUNCTIONS, _wide_function),
    **dict.fromkeys(["FMix", "SmoothStep"], _blend),
    **dict.fromkeys(["Modf", "ModfStruct", "Frexp", "FrexpStruct"], _split),
    **dict.fromkeys(
        ["PackSnorm4x8", "PackUnorm4x8", "PackSnorm2x16", "PackUnorm2x16", "PackHalf2x16"], _pack
    ),
    **dict.fromkeys(["UnpackSnorm4x8", "UnpackUnorm4x8", "UnpackSnorm2x16", "UnpackUnorm2x16"], _unpack),
    **dict.fromkeys(["Length", "Distance"], _length),
    **dict.fromkeys(["Determinant", "MatrixInverse"], _square_matrix),
    **dict.fromkeys(
        ["InterpolateAtCentroid", "InterpolateAtSample", "InterpolateAtOffset"], varyings.interpolate
    ),
    **dict.fromkeys(["PackDouble2x32", "UnpackDouble2x32"], _pack_double),
    "UnpackHalf2x16": _unpack,
    "Atan2": _atan2,
    "Step": _step,
    "Ldexp": _ldexp,
    "Normalize": _normalize,
    "Cross": _cross,
    "FaceForward": _face_forward,
    "Reflect": _reflect,
    "Refract": _refract,
}
_NO_DOUBLES: Final = [_function, _wide_function, _atan2, varyings.interpolate]
# A `mediump` result may be coarse, but the steps of these cannot be taken in 16 bits.
_FULL_PRECISION: Final = [_wide_function, _atan2, _split, _pack, _unpack, _square_matrix]
