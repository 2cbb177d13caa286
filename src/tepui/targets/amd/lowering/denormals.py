"""The transcendental unit always flushes 32-bit denormals. Where a shader asks to keep them, operands
and results are scaled out of that range and back.
"""

from __future__ import annotations

from typing import Final

from tepui.ir.builder import Builder
from tepui.ir.nodes import Instr
from tepui.ir.ops import alu
from tepui.ir.ops.op import Op
from tepui.ir.rewrite import rewrite
from tepui.opt.manager import Context

_SMALLEST_NORMAL: Final = 2.0**-126
_SHIFT: Final = 24
_FLUSHING: Final = [alu.FRCP, alu.FRSQ, alu.FSQRT, alu.FLOG2, alu.FEXP2]


def keep_denormals(context: Context) -> bool:
    return not context.shader.flushed & 32 and rewrite(Builder(context.shader), _visit)


def _visit(b: Builder, instr: Instr) -> Instr | None:
    if instr.bits != 32:
        return None
    b.exact = True
    if instr.op is alu.FDIV:
        return b.alu(alu.FMUL, instr.args[0], _scaled(b, alu.FRCP, instr.args[1]))
    if instr.op is alu.FPOW:
        return _scaled(b, alu.FEXP2, b.alu(alu.FMUL, _scaled(b, alu.FLOG2, instr.args[0]), instr.args[1]))
    return _scaled(b, instr.op, instr.args[0]) if instr.op in _FLUSHING else None


def _either(b: Builder, condition: Instr, yes: float, no: float) -> Instr:
    return b.alu(alu.BCSEL, condition, b.real(32, yes), b.real(32, no))


def _scaled(b: Builder, op: Op, x: Instr) -> Instr:
    if op is alu.FEXP2:
        tiny = b.alu(alu.FLT, x, b.real(32, -126.0))
        raised = b.alu(op, b.alu(alu.FADD, x, _either(b, tiny, float(_SHIFT), 0.0)))
        return b.alu(alu.FMUL, raised, _either(b, tiny, 2.0**-_SHIFT, 1.0))
    tiny = b.alu(alu.FLT, b.alu(alu.FABS, x), b.real(32, _SMALLEST_NORMAL))
    scale = _either(b, tiny, 2.0**_SHIFT, 1.0)
    if op is alu.FRCP:
        huge = b.alu(alu.FLT, b.real(32, 1 / _SMALLEST_NORMAL), b.alu(alu.FABS, x))
        scale = b.alu(alu.BCSEL, huge, b.real(32, 2.0**-_SHIFT), scale)
    result = b.alu(op, b.alu(alu.FMUL, x, scale))
    if op is alu.FLOG2:
        return b.alu(alu.FADD, result, _either(b, tiny, float(-_SHIFT), -0.0))
    root = 2.0 ** (_SHIFT // 2 if op is alu.FRSQ else -_SHIFT // 2)
    return b.alu(alu.FMUL, result, scale if op is alu.FRCP else _either(b, tiny, root, 1.0))
