"""Terms as Z3 formulas in which floats are real numbers, for the rules that are marked inexact.

The stated assumptions are that nothing is NaN or infinite, that zero has no sign, that nothing
rounds, and that each operand is in its function's domain.
"""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Final

import z3

from tepui.ir import floats
from tepui.ir.expr import CALL, FLOAT, VARIABLE
from tepui.ir.ops import alu
from tepui.ir.ops.op import Op
from tepui.ir.terms import Term, meaning_of
from tepui.opt.matcher import involves_floats
from tepui.verify.prove.bitwise import Formula, UnmodelledError, bit, operation

_HIGHEST_POWER: Final = 16


def _floor(a: Formula) -> Formula:
    return z3.ToReal(z3.ToInt(a))


_TOTAL: Final[dict[Op, Callable[..., Formula]]] = {
    alu.FNEG: lambda a: -a,
    alu.FABS: lambda a: z3.If(a < 0, -a, a),
    alu.FADD: lambda a, b: a + b,
    alu.FMUL: lambda a, b: a * b,
    alu.FFMA: lambda a, b, c: a * b + c,
    alu.FMIN: lambda a, b: z3.If(a < b, a, b),
    alu.FMAX: lambda a, b: z3.If(a < b, b, a),
    alu.FFLOOR: _floor,
    alu.FCEIL: lambda a: -_floor(-a),
    alu.FTRUNC: lambda a: z3.If(a < 0, -_floor(-a), _floor(a)),
    alu.FFRACT: lambda a: a - _floor(a),
    alu.F2F: lambda a: a,
    alu.U2F: lambda a: z3.ToReal(z3.BV2Int(a)),
    alu.I2F: lambda a: z3.ToReal(z3.BV2Int(a, True)),
    alu.FEQ: lambda a, b: bit(a == b),
    alu.FNEU: lambda a, b: bit(a != b),
    alu.FLT: lambda a, b: bit(a < b),
    alu.FGE: lambda a, b: bit(a >= b),
}


class Reals:
    def __init__(self) -> None:
        self.domain: list[Formula] = []  # what the operands so far must satisfy
        self.laws: list[Formula] = []  # what is true of the roots, powers and logarithms so far
        self.complete = True  # those laws pin every value down, so a model is a counterexample
        self._exponentials: list[tuple[Formula, Formula]] = []  # x and 2 ** x

    def formula(self, term: Term, values: list[Formula], sizes: list[int], real: bool) -> Formula:
        bits = term.size(sizes)
        if term.kind == CALL:
            return self._call(term, values, sizes, real)
        if term.kind == VARIABLE:
            return _expected(values[term.value], real)
        if not real:
            return z3.BitVecVal(term.literal(sizes), bits)
        number = term.number if term.kind == FLOAT else floats.decode(term.literal(sizes), bits)
        if number - number != 0:
            raise UnmodelledError("infinity")
        return z3.RealVal(Fraction(number))

    def _call(self, term: Term, values: list[Formula], sizes: list[int], real: bool) -> Formula:
        op, bits, source_bits = term.op, term.size(sizes), term.args[0].size(sizes)
        kinds = zip(op.operand_types, term.args, strict=True)
        args = [
            self.formula(arg, values, sizes, kind == "f" or (kind == "x" and real)) for kind, arg in kinds
        ]
        if op is alu.BCSEL:
            return z3.If(args[0] == 1, args[1], args[2])
        if not involves_floats(op):
            return _expected(operation(op, bits, source_bits, args, 0), real)
        if op.meaning:
            return self.formula(meaning_of(op, bits, source_bits), args, [], real)
        return _expected(_TOTAL[op](*args) if op in _TOTAL else self._partial(op, args), real)

    def _partial(self, op: Op, args: list[Formula]) -> Formula:
        a = args[0]
        if op is alu.FDIV or op is alu.FRCP:
            self.domain.append(args[-1] != 0)
            return (a if op is alu.FDIV else 1) / args[-1]
        if op is alu.FRSQ:
            return self._partial(alu.FRCP, [self._partial(alu.FSQRT, args)])
        result = z3.FreshReal()
        if op is alu.FSQRT:
            self.domain.append(a >= 0)
            self.laws.append(z3.Implies(a >= 0, z3.And(result >= 0, result * result == a)))
        elif op is alu.FEXP2:
            self.laws.append(result > 0)
            self._relate(a, result)
        elif op is alu.FLOG2:
            self.domain.append(a > 0)
            self._relate(result, a)
        else:
            raise UnmodelledError(op.name)
        return result

    def _relate(self, x: Formula, power: Formula) -> None:
        """State the laws of exponents between `power = 2 ** x` and the others met so far."""
        self.complete = False
        laws = []
        for position, (y, other) in enumerate(self._exponentials):
            laws += [(x == -y) == (power * other == 1), (2 * x == -y) == (power * power * other == 1)]
            laws += [(2 * x == y) == (power * power == other)]
            ratio = z3.simplify(z3.substitute(x, (y, z3.RealVal(1)))) if z3.is_const(y) else None
            factors = {1, 2}
            if ratio is not None and z3.is_rational_value(ratio) and ratio.denominator_as_long() == 1:
                factors |= {ratio.numerator_as_long()} & set(range(1, _HIGHEST_POWER + 1))
            laws += [(x == n * y) == (power == z3.Product(*[other] * n)) for n in sorted(factors)]
            laws += [(x == y + z) == (power == other * third) for z, third in self._exponentials[:position]]
        self._exponentials.append((x, power))
        positive = z3.And(*[known > 0 for _, known in self._exponentials])
        self.laws.append(z3.Implies(positive, z3.And(*laws)))


def _expected(value: Formula, real: bool) -> Formula:
    if z3.is_real(value) != real:
        raise UnmodelledError("the bits of a real number")
    return value
