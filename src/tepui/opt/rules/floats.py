"""Float arithmetic.

An exact rule holds whether or not denormals are flushed, so `a * 1 -> a`, which may skip a flush, is
inexact. No rule folds a test for NaN or infinity.
"""

from typing import Final

from tepui.opt.rule import Rule, exact, inexact

_ROUNDINGS: Final = ("ffloor", "fceil", "ftrunc", "fround_even")

_SIGNS: Final[list[Rule]] = exact(
    "fneg(fneg(a)) -> a",
    "fabs(fneg(a)) -> fabs(a)",
    *[f"fabs({op}(a)) -> {op}(a)" for op in ("fabs", "fsat", "b2f", "u2f")],
    "fabs(fmul(a, a)) -> fmul(a, a)",
    "fmul(fneg(a), fneg(b)) -> fmul(a, b)",
    "fmul(fabs(a), fabs(a)) -> fmul(a, a)",
    "fmul(fneg(a), B) -> fmul(a, fneg(B))",
    "fneg(once(fmul(a, B))) -> fmul(a, fneg(B))",
    "fmul(once(fneg(a)), b) -> fneg(fmul(a, b))",
    "ffma(fneg(a), fneg(b), c) -> ffma(a, b, c)",
    "ffma(fneg(a), B, c) -> ffma(a, fneg(B), c)",
    "fmin(a, fneg(a)) -> fneg(fmax(a, fneg(a)))",
    *[f"{op}(fneg(a), fneg(b)) -> {op}(b, a)" for op in ("flt", "fge", "feq", "fneu")],
    *[f"{op}(fneg(a), B) -> {op}(fneg(B), a)" for op in ("flt", "fge", "feq", "fneu")],
    *[f"{op}(A, fneg(b)) -> {op}(b, fneg(A))" for op in ("flt", "fge")],
    "feq(fabs(a), 0.0) -> feq(a, 0.0)",
    "fneu(fabs(a), 0.0) -> fneu(a, 0.0)",
    "flt(fabs(a), 0.0) -> false",
    "fge(0.0, fabs(a)) -> feq(a, 0.0)",
    "flt(0.0, fsat(a)) -> flt(0.0, a)",
    "flt(0.0, fsign(a)) -> flt(0.0, a)",
    "flt(fsign(a), 0.0) -> flt(a, 0.0)",
) + inexact(
    "fmax(a, fneg(a)) -> fabs(a)",
    "bcsel(flt(a, 0.0), fneg(a), a) -> fabs(a)",
    "bcsel(fge(a, 0.0), a, fneg(a)) -> fabs(a)",
    "fmul(fsign(a), fabs(a)) -> a",
    "fmul(fsign(a), a) -> fabs(a)",
)

_ARITHMETIC: Final[list[Rule]] = exact(
    "ffma(a, 1.0, b) -> fadd(a, b)",
    "ffma(a, -1.0, b) -> fadd(fneg(a), b)",
    "ffma(a, b, -0.0) -> fmul(a, b)",
    "fadd(a, a) -> fmul(a, 2.0)",
) + inexact(
    "fadd(a, 0.0) -> a",
    "fadd(a, -0.0) -> a",
    "fmul(a, 1.0) -> a",
    "fmul(a, -1.0) -> fneg(a)",
    "fmul(a, 0.0) -> 0.0",
    "fmul(a, -0.0) -> 0.0",
    "ffma(a, 0.0, b) -> b",
    "ffma(a, b, 0.0) -> fmul(a, b)",
    "ffma(A, B, c) -> fadd(c, fmul(A, B))",
    "fadd(a, fneg(a)) -> 0.0",
    "fadd(fadd(a, b), fneg(a)) -> b",
    "fadd(fadd(fneg(a), b), a) -> b",
    "fadd(a, fneg(fadd(a, b))) -> fneg(b)",
    "fadd(a, fneg(ffloor(a))) -> ffract(a)",
    "fadd(a, fneg(ffract(a))) -> ffloor(a)",
    # Constants meet, unless that leaves the normal range or undoes a rounding by a magic number.
    "fmul(fmul(a, B), C) -> fmul(a, fmul(B, C))"
    " if flt(fabs(fmul(B, C)), 6e4) and flt(1e-4, fabs(fmul(B, C)))",
    "fmul(fmul(a[32], B), C) -> fmul(a, fmul(B, C))"
    " if flt(fabs(fmul(B, C)), 1e30) and flt(1e-30, fabs(fmul(B, C)))",
    "fmul(once(fmul(once(fmul(a[32], B)), c)), D) -> fmul(fmul(a, fmul(B, D)), c)"
    " if flt(fabs(fmul(B, D)), 6e4) and flt(1e-4, fabs(fmul(B, D)))",
    "fadd(fadd(a, B), C) -> fadd(a, fadd(B, C)) if flt(fabs(B), 1024.0)",
    "fadd(fneg(fadd(a, B)), C) -> fadd(fneg(a), fadd(fneg(B), C)) if flt(fabs(B), 1024.0)",
    "fmul(once(fadd(once(fmul(a, B)), C)), D) -> fadd(fmul(fmul(a, B), D), fmul(C, D))"
    " if flt(fabs(fmul(C, D)), 6e4)",
    "fadd(once(fmul(a, B)), once(fmul(a, C))) -> fmul(a, fadd(B, C)) if flt(fabs(fadd(B, C)), 6e4)",
    "fadd(once(fadd(once(fmul(a, B)), C)), once(fmul(a, D))) -> fadd(fmul(a, fadd(B, D)), C)"
    " if flt(fabs(fadd(B, D)), 6e4)",
    # mix() of several values towards one.
    "fadd(once(fadd(a, once(fneg(once(fmul(a, t)))))), t) -> fadd(fmul(a, fadd(fneg(t), 1.0)), t)",
    "fadd(once(fadd(a, once(fneg(once(fmul(a, t)))))), shared(fmul(t, B)))"
    " -> fadd(fmul(a, fadd(fneg(t), 1.0)), fmul(t, B))",
    "fmul(a, once(bcsel(b, -1.0, 1.0))) -> bcsel(b, fneg(a), a)",
    "fmul(a, once(bcsel(b, 1.0, -1.0))) -> bcsel(b, a, fneg(a))",
    "fmul(a, b2f(b)) -> bcsel(b, a, 0.0)",
    "fadd(a, fneg(bcsel(b, a, 0.0))) -> bcsel(b, 0.0, a)",
    "fadd(a, fneg(bcsel(b, 0.0, a))) -> bcsel(b, a, 0.0)",
    "fadd(once(bcsel(a, b, 0.0)), once(bcsel(a, c, 0.0))) -> bcsel(a, fadd(b, c), 0.0)",
    "fadd(bcsel(a, b, 0.0), bcsel(a, 0.0, c)) -> bcsel(a, b, c)",
    "fadd(a, once(bcsel(b, once(fadd(c, fneg(a))), 0.0))) -> bcsel(b, c, a)",  # mix() by a step
    *[f"{op}(once(fadd(a, B)), 0.0) -> {op}(a, fneg(B))" for op in ("flt", "fge")],
    *[f"{op}(0.0, once(fadd(a, B))) -> {op}(fneg(B), a)" for op in ("flt", "fge")],
    *[f"{op}(once(fadd(a, b)), 0.0) -> {op}(a, fneg(b))" for op in ("flt", "fge")],
    *[f"{op}(0.0, once(fadd(a, b))) -> {op}(fneg(b), a)" for op in ("flt", "fge")],
)

_CLAMPS: Final[list[Rule]] = exact(
    "fmin(fmax(a, 0.0), 1.0) -> fsat(a)",
    *[f"{op}({op}(a, B), C) -> {op}(a, {op}(B, C))" for op in ("fmin", "fmax")],
    *[f"{op}({op}(a, b), b) -> {op}(a, b)" for op in ("fmin", "fmax")],
    "fsat(fsat(a)) -> fsat(a)",
    "fsat(b2f(a)) -> b2f(a)",
    "fsat(fmax(a, 0.0)) -> fsat(a)",
    "fmax(fsat(a), 0.0) -> fsat(a)",
    "fmin(fsat(a), 1.0) -> fsat(a)",
    "fsat(fmul(fsat(a), fsat(b))) -> fmul(fsat(a), fsat(b))",
    *[f"{outer}({inner}(a)) -> {inner}(a)" for outer in ("ffloor", "ftrunc") for inner in _ROUNDINGS],
) + inexact(
    "fmax(fmin(a, 1.0), 0.0) -> fsat(a)",
    "fsat(fmin(a, 1.0)) -> fsat(a)",
    "fmin(a, a) -> a",
    "fmax(a, a) -> a",
    *[f"fmax({value}, 0.0) -> {value}" for value in ("fabs(a)", "fmul(a, a)", "fexp2(a)", "fsqrt(a)")],
    *[f"fmin({value}, 1.0) -> fsat({value})" for value in ("fabs(a)", "fmul(a, a)", "fexp2(a)", "fsqrt(a)")],
    "bcsel(flt(a, b), a, b) -> fmin(a, b)",
    "bcsel(flt(a, b), b, a) -> fmax(a, b)",
    "bcsel(fge(a, b), b, a) -> fmin(a, b)",
    "bcsel(fge(a, b), a, b) -> fmax(a, b)",
    "ffract(ffract(a)) -> ffract(a)",
)

_POWERS: Final[list[Rule]] = inexact(
    "frcp(frcp(a)) -> a",
    "frcp(fsqrt(a)) -> frsq(a)",
    "frcp(frsq(a)) -> fsqrt(a)",
    "fsqrt(fmul(a, a)) -> fabs(a)",
    "fmul(fsqrt(a), fsqrt(a)) -> fabs(a)",
    "fexp2(flog2(a)) -> a",
    "flog2(fexp2(a)) -> a",
    "fexp2(fneg(flog2(a))) -> frcp(a)",
    "fexp2(fmul(flog2(a), 0.5)) -> fsqrt(a)",
    "fexp2(fmul(flog2(a), -0.5)) -> frsq(a)",
    "fexp2(fmul(flog2(a), 2.0)) -> fmul(a, a)",
    "fexp2(fmul(flog2(a), 3.0)) -> fmul(fmul(a, a), a)",
    "fexp2(fmul(flog2(a), 4.0)) -> fmul(fmul(a, a), fmul(a, a))",
    "fexp2(fmul(flog2(a), 5.0)) -> fmul(fmul(fmul(a, a), fmul(a, a)), a)",
    "fexp2(fmul(flog2(a), 8.0)) -> fmul(fmul(fmul(a, a), fmul(a, a)), fmul(fmul(a, a), fmul(a, a)))",
    "fmul(once(fexp2(a)), once(fexp2(b))) -> fexp2(fadd(a, b))",
    "flog2(once(fsqrt(a))) -> fmul(flog2(a), 0.5)",
    "flog2(once(frcp(a))) -> fneg(flog2(a))",
    "frcp(once(fexp2(a))) -> fexp2(fneg(a))",
    "fpow(a, 1.0) -> a",
    "fpow(a, 2.0) -> fmul(a, a)",
    "fdiv(a, 1.0) -> a",
)

RULES: Final[list[Rule]] = _SIGNS + _ARITHMETIC + _CLAMPS + _POWERS
