"""ALU ops. Where the IR defines a result that SPIR-V leaves undefined, the operands are masked."""

from __future__ import annotations

from typing import Final

from tepui.errors import UnsupportedError
from tepui.frontend.spirv import enums
from tepui.frontend.spirv import opcodes as spv
from tepui.ir import floats
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu, host
from tepui.opt.mediump import is_lost_in_16_bits
from tepui.targets.spirv import capabilities as caps
from tepui.targets.spirv import ops as spirv
from tepui.targets.spirv.function import Function

_CORE: Final = {
    alu.IAND: spv.BITWISE_AND,
    alu.IOR: spv.BITWISE_OR,
    alu.IXOR: spv.BITWISE_XOR,
    alu.INOT: spv.NOT,
    alu.BIT_COUNT: spv.BIT_COUNT,
    alu.BIT_REVERSE: spv.BIT_REVERSE,
    alu.IADD: spv.I_ADD,
    alu.ISUB: spv.I_SUB,
    alu.IMUL: spv.I_MUL,
    alu.UDIV: spv.U_DIV,
    alu.UMOD: spv.U_MOD,
    alu.IDIV: spv.S_DIV,
    alu.IMOD: spv.S_MOD,
    alu.INEG: spv.S_NEGATE,
    alu.IEQ: spv.I_EQUAL,
    alu.INE: spv.I_NOT_EQUAL,
    alu.ILT: spv.S_LESS_THAN,
    alu.IGE: spv.S_GREATER_THAN_EQUAL,
    alu.ULT: spv.U_LESS_THAN,
    alu.UGE: spv.U_GREATER_THAN_EQUAL,
    alu.FNEG: spv.F_NEGATE,
    alu.FADD: spv.F_ADD,
    alu.FMUL: spv.F_MUL,
    alu.FDIV: spv.F_DIV,
    host.FMOD: spv.F_MOD,
    alu.FEQ: spv.F_ORD_EQUAL,
    alu.FNEU: spv.F_UNORD_NOT_EQUAL,
    alu.FLT: spv.F_ORD_LESS_THAN,
    alu.FGE: spv.F_ORD_GREATER_THAN_EQUAL,
    alu.I2F: spv.CONVERT_S_TO_F,
    alu.U2F: spv.CONVERT_U_TO_F,
    alu.F2I: spv.CONVERT_F_TO_S,
    alu.F2U: spv.CONVERT_F_TO_U,
}
_LOGICAL: Final = {
    alu.IAND: spv.LOGICAL_AND,
    alu.IOR: spv.LOGICAL_OR,
    alu.IXOR: spv.LOGICAL_NOT_EQUAL,
    alu.INOT: spv.LOGICAL_NOT,
    alu.IEQ: spv.LOGICAL_EQUAL,
    alu.INE: spv.LOGICAL_NOT_EQUAL,
}
_EXTENDED: Final = {
    alu.FIND_LSB: "FindILsb",
    alu.UFIND_MSB: "FindUMsb",
    alu.IFIND_MSB: "FindSMsb",
    alu.IABS: "SAbs",
    alu.ISIGN: "SSign",
    alu.IMIN: "SMin",
    alu.IMAX: "SMax",
    alu.UMIN: "UMin",
    alu.UMAX: "UMax",
    alu.FABS: "FAbs",
    alu.FFMA: "Fma",
    alu.FMIN: "NMin",
    alu.FMAX: "NMax",
    alu.FSIGN: "FSign",
    alu.FFLOOR: "Floor",
    alu.FCEIL: "Ceil",
    alu.FTRUNC: "Trunc",
    alu.FROUND_EVEN: "RoundEven",
    alu.FFRACT: "Fract",
    alu.LDEXP: "Ldexp",
    alu.FRSQ: "InverseSqrt",
    alu.FSQRT: "Sqrt",
    alu.FEXP2: "Exp2",
    alu.FLOG2: "Log2",
    alu.FSIN: "Sin",
    alu.FCOS: "Cos",
    alu.FPOW: "Pow",
    host.MIX: "FMix",
    host.SMOOTH_STEP: "SmoothStep",
    host.FCLAMP: "FClamp",
}
_SHIFTS: Final = {
    alu.ISHL: spv.SHIFT_LEFT_LOGICAL,
    alu.ISHR: spv.SHIFT_RIGHT_ARITHMETIC,
    alu.USHR: spv.SHIFT_RIGHT_LOGICAL,
}
_RESIZES: Final = {alu.I2I: spv.S_CONVERT, alu.U2U: spv.U_CONVERT, alu.F2F: spv.F_CONVERT, alu.B2B: 0}

_ANY_SIGN: Final = {*_CORE, *_EXTENDED, *_SHIFTS} - {alu.BIT_REVERSE, alu.UDIV, alu.UMOD}

# What the optimiser must lower: these at every size, and the next at any size but 32.
MISSING: Final = [
    *[alu.BIT_MASK, alu.BIT_SELECT, alu.UADD_SAT, alu.USUB_SAT, alu.UMUL24, alu.IMUL24],
    *[alu.FSIN_TURNS, alu.FCOS_TURNS],
]
ONLY_32_BITS: Final = [alu.BIT_COUNT, alu.BIT_REVERSE, alu.FIND_LSB, alu.UFIND_MSB, alu.IFIND_MSB]


def write(function: Function, instr: Instr) -> None:
    op, module = instr.op, function.module
    if instr.comps > 1:
        raise UnsupportedError(f"a packed {op.name} cannot be written as SPIR-V")
    is_float = function.types.is_float(instr) if op is alu.BCSEL else op.result_type == "f"
    type = module.scalar(is_float, instr.bits)
    operands: list[int] = []
    for index, value in enumerate(instr.args):
        kind = op.operand_types[index]
        if kind == "i" and op in _ANY_SIGN:
            operands.append(function.any_integer(value))
        else:
            operands.append(function.use(value, is_float if kind == "x" else kind == "f"))
    negated = [index for index in range(2) if instr.args[index].op is alu.FNEG] if op is alu.FADD else []
    if negated:
        subtracted = function.use(instr.args[negated[-1]].args[0], True)
        result = function.emit(spv.F_SUB, type, [operands[1 - negated[-1]], subtracted])
    elif op in _CORE:
        opcode = _LOGICAL[op] if instr.args[0].bits == 1 else _CORE[op]
        result = function.emit(opcode, type, operands)
    elif op in _EXTENDED:
        result = function.glsl(_EXTENDED[op], type, operands)
    else:
        result = _special(function, instr, type, operands)
    # With these float controls NoContraction may be forbidden, and would not keep infinities and NaNs.
    has_controls = caps.FLOAT_CONTROLS_2 in module.capabilities
    is_plain = (op in _CORE or op in _EXTENDED) and op not in host.SPELT_OUT  # never `precise` in the source
    if has_controls and instr.exact and op.operand_types[0] == "f" and is_plain:
        function.decorate(result, enums.FP_FAST_MATH_MODE, 0)
    if is_float and result not in operands:
        if instr.exact and not has_controls and op in (alu.FADD, alu.FMUL, alu.FDIV, alu.FFMA, alu.FNEG):
            function.decorate(result, enums.NO_CONTRACTION)
        # Constants that have been folded together may no longer fit in 16 bits.
        if instr.relaxed and instr.bits == 32 and not any([is_lost_in_16_bits(arg) for arg in instr.args]):
            function.decorate(result, enums.RELAXED_PRECISION)
    function.define(instr, result, is_float)


def _special(function: Function, instr: Instr, type: int, operands: list[int]) -> int:
    op, module = instr.op, function.module
    if op is alu.BCSEL:
        return function.emit(spv.SELECT, type, operands)
    if op in _SHIFTS:
        return function.emit(_SHIFTS[op], type, [operands[0], _count(function, instr.args[1], instr.bits)])
    if op is alu.IREM:
        return _remainder(function, type, operands)
    if (op is alu.U2U or op is alu.HIGH_32) and function.is_carried_by_double(instr.args[0]):
        return function.piece_of_double(operands[0], 32, int(op is alu.HIGH_32))
    if op in _RESIZES:
        return (
            operands[0] if instr.bits == instr.args[0].bits else function.emit(_RESIZES[op], type, operands)
        )
    if op is alu.UBFE or op is alu.IBFE:
        return _bit_field(function, instr, type, operands[0])
    if op is alu.B2I or op is alu.B2F:
        one = _real(function, instr, 1.0) if op is alu.B2F else module.constant(False, instr.bits, 1)
        return function.emit(
            spv.SELECT, type, [*operands, one, module.constant(op is alu.B2F, instr.bits, 0)]
        )
    if op is alu.FSAT:
        bounds = [_real(function, instr, 0.0), _real(function, instr, 1.0)]
        return function.glsl("NClamp", type, [*operands, *bounds])
    if op is alu.FRCP:
        return function.emit(spv.F_DIV, type, [_real(function, instr, 1.0), *operands])
    if op is alu.UDOT4X8 or op is alu.IDOT4X8:
        module.need(caps.DOT_PRODUCT)
        module.need(caps.PACKED_DOT_INPUT)
        dot = function.emit(spv.U_DOT if op is alu.UDOT4X8 else spv.S_DOT, type, [*operands[:2], 0])
        adds_nothing = instr.args[2].is_const() and instr.args[2].imm == 0
        return dot if adds_nothing else function.emit(spv.I_ADD, type, [dot, operands[2]])
    return _paired(function, instr, type, operands)


def _paired(function: Function, instr: Instr, type: int, operands: list[int]) -> int:
    """Ops that go by way of a pair of values."""
    op, module = instr.op, function.module
    if op is alu.PACK_32 or op is alu.PACK_64:
        return function.emit(spv.BITCAST, type, [function.gather(instr.args, "uint")])
    if op is alu.HIGH_16 or op is alu.HIGH_32:
        high = function.emit(
            spv.SHIFT_RIGHT_LOGICAL, module.scalar(False, 2 * instr.bits), [*operands, module.u32(instr.bits)]
        )
        return function.emit(spv.U_CONVERT, type, [high])
    if op is spirv.PACK_HALVES:
        return function.glsl("PackHalf2x16", type, [function.gather(instr.args, "float")])
    if op is spirv.UNPACK_LOW_HALF or op is spirv.UNPACK_HIGH_HALF:
        pair = function.glsl("UnpackHalf2x16", module.vector(type, 2), operands)
        return function.emit(spv.COMPOSITE_EXTRACT, type, [pair, int(op is spirv.UNPACK_HIGH_HALF)])
    if op is alu.UMUL_HIGH or op is alu.IMUL_HIGH:
        opcode = spv.U_MUL_EXTENDED if op is alu.UMUL_HIGH else spv.S_MUL_EXTENDED
        pair = function.emit(opcode, module.type(spv.TYPE_STRUCT, [type, type]), operands)
    elif op is alu.FREXP_MANTISSA or op is alu.FREXP_EXPONENT:
        members = [module.scalar(True, instr.args[0].bits), module.scalar(False, 32)]
        pair = function.glsl("FrexpStruct", module.type(spv.TYPE_STRUCT, members), operands)
    else:
        raise UnsupportedError(f"{op.name} has no SPIR-V instruction, and was not lowered")
    return function.emit(spv.COMPOSITE_EXTRACT, type, [pair, int(op is not alu.FREXP_MANTISSA)])


def _real(function: Function, like: Instr, value: float) -> int:
    return function.module.constant(True, like.bits, floats.encode(value, like.bits))


def _count(function: Function, count: Instr, bits: int) -> int:
    if count.is_const():
        return function.module.u32(count.imm % bits)
    return function.word(spv.BITWISE_AND, function.any_integer(count), bits - 1)


def _remainder(function: Function, type: int, operands: list[int]) -> int:
    """Vulkan leaves OpSRem undefined for negative numbers."""
    whole = function.emit(spv.I_MUL, type, [function.emit(spv.S_DIV, type, operands), operands[1]])
    return function.emit(spv.I_SUB, type, [operands[0], whole])


def _bit_field(function: Function, instr: Instr, type: int, value: int) -> int:
    """A field that runs past the top bit ends there."""
    module = function.module
    offset, width = instr.args[1], instr.args[2]
    start = _count(function, offset, 32)
    if offset.is_const() and width.is_const():
        size = module.u32(min(width.imm % 32, 32 - offset.imm % 32))
    else:
        room = function.emit(spv.I_SUB, type, [module.u32(32), start])
        size = function.glsl("UMin", type, [_count(function, width, 32), room])
    opcode = spv.BIT_FIELD_U_EXTRACT if instr.op is alu.UBFE else spv.BIT_FIELD_S_EXTRACT
    return function.emit(opcode, type, [value, start, size])
