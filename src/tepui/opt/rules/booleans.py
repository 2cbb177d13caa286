"""Integer comparisons, booleans and selects."""

from typing import Final

from tepui.opt.rule import Rule, exact

_OPPOSITES: Final = {"ieq": "ine", "ine": "ieq", "ilt": "ige", "ige": "ilt", "ult": "uge", "uge": "ult"}
_FLOAT_TESTS: Final = ("feq", "fneu", "flt", "fge")

_COMPARISONS: Final[list[Rule]] = exact(
    *[f"inot(once({op}(a, b))) -> {opposite}(a, b)" for op, opposite in _OPPOSITES.items()],
    "inot(once(feq(a, b))) -> fneu(a, b)",
    "inot(once(fneu(a, b))) -> feq(a, b)",
    *[f"{op}(a, a) -> true" for op in ("ieq", "ige", "uge")],
    *[f"{op}(a, a) -> false" for op in ("ine", "ilt", "ult", "flt")],
    "ine(a[1], b) -> ixor(a, b)",
    "ieq(a[1], b) -> inot(ixor(a, b))",
    "ult(0, a) -> ine(a, 0)",
    "uge(0, a) -> ieq(a, 0)",
    "ult(a, 1) -> ieq(a, 0)",
    "uge(a, 1) -> ine(a, 0)",
    *[
        text.replace("EQ", op)
        for op in ("ieq", "ine")
        for text in (
            "EQ(once(iadd(a, B)), C) -> EQ(a, isub(C, B))",
            "EQ(once(isub(a, b)), 0) -> EQ(a, b)",
            "EQ(once(ixor(a, b)), 0) -> EQ(a, b)",
            "EQ(ineg(a), B) -> EQ(a, ineg(B))",
            "EQ(once(iand(ushr(a, B), C)), 0) -> EQ(iand(a, ishl(C, B)), 0)",
            "EQ(once(iand(ishl(a, B), C)), 0) -> EQ(iand(a, ushr(C, B)), 0)",
            "EQ(iadd(a, b), a) -> EQ(b, 0)",
        )
    ],
    *[
        f"{op}(once(iadd(a[32], B)), C) -> {op}(a, isub(C, B))"
        " if uge(C, B) and ige(C, 0) and ult(a, 0x40000000) and ult(B, 0x40000000)"
        for op in ("ult", "uge", "ilt", "ige")
    ],
    "iand(once(ieq(a, 0)), once(ieq(b[a], 0))) -> ieq(ior(a, b), 0)",
    "ior(once(ine(a, 0)), once(ine(b[a], 0))) -> ine(ior(a, b), 0)",
    "iand(once(ige(a, 0)), once(ilt(a, b))) -> ult(a, b) if ige(b, 0)",
    "ior(once(ilt(a, 0)), once(ige(a, b))) -> uge(a, b) if ige(b, 0)",
    "iand(once(ige(a, 0)), once(ige(b[a], 0))) -> ige(ior(a, b), 0)",
    "ior(once(ilt(a, 0)), once(ilt(b[a], 0))) -> ilt(ior(a, b), 0)",
    # Two tests against one bound.
    "iand(once(ult(a, c)), once(ult(b, c))) -> ult(umax(a, b), c)",
    "iand(once(ilt(a, c)), once(ilt(b, c))) -> ilt(imax(a, b), c)",
    "ior(once(uge(a, c)), once(uge(b, c))) -> uge(umax(a, b), c)",
    "ior(once(ige(a, c)), once(ige(b, c))) -> ige(imax(a, b), c)",
    "ior(once(flt(a, c)), once(flt(b, c))) -> flt(fmin(a, b), c)",
    "ior(once(flt(c, a)), once(flt(c, b))) -> flt(c, fmax(a, b))",
    "ior(once(fge(a, c)), once(fge(b, c))) -> fge(fmax(a, b), c)",
    "ior(once(fge(c, a)), once(fge(c, b))) -> fge(c, fmin(a, b))",
)

# A test of a value that is one of two constants is a test of what chose it.
_TESTS_OF_CHOICES: Final[list[Rule]] = exact(
    *[f"{op}(b2i(a), C) -> bcsel(a, {op}(1, C), {op}(0, C))" for op in _OPPOSITES],
    *[f"{op}(C, b2i(a)) -> bcsel(a, {op}(C, 1), {op}(C, 0))" for op in ("ilt", "ige")],
    *[f"{op}(b2f(a), C) -> bcsel(a, {op}(1.0, C), {op}(0.0, C))" for op in _FLOAT_TESTS],
    *[f"{op}(C, b2f(a)) -> bcsel(a, {op}(C, 1.0), {op}(C, 0.0))" for op in ("flt", "fge")],
    *[f"{op}(bcsel(a, B, C), D) -> bcsel(a, {op}(B, D), {op}(C, D))" for op in (*_OPPOSITES, *_FLOAT_TESTS)],
    *[f"{op}(D, bcsel(a, B, C)) -> bcsel(a, {op}(D, B), {op}(D, C))" for op in ("ilt", "ige", "flt", "fge")],
    "ine(b2i(a), b2i(b)) -> ixor(a, b)",
    "ieq(b2i(a), b2i(b)) -> inot(ixor(a, b))",
    *[f"{op}(once(b2i(a)), once(b2i(b))) -> b2i({op}(a, b))" for op in ("iand", "ior", "ixor")],
    "fmul(b2f(a), b2f(b)) -> b2f(iand(a, b))",
    "bcsel(a, once(b2f(b)), 0.0) -> b2f(iand(a, b))",
    "bcsel(a, 0.0, once(b2f(b))) -> b2f(iand(inot(a), b))",
    "fmax(once(b2f(a)), once(b2f(b))) -> b2f(ior(a, b))",
    "fmin(once(b2f(a)), once(b2f(b))) -> b2f(iand(a, b))",
    "fsat(fadd(b2f(a), b2f(b))) -> b2f(ior(a, b))",
    "fadd(fneg(b2f(a)), 1.0) -> b2f(inot(a))",
    "fneu(fadd(b2f(a), b2f(b)), 0.0) -> ior(a, b)",
    "feq(fadd(b2f(a), b2f(b)), 0.0) -> inot(ior(a, b))",
)

_SELECTS: Final[list[Rule]] = exact(
    "bcsel(a, b, b) -> b",
    "bcsel(inot(a), b, c) -> bcsel(a, c, b)",
    "bcsel(a, b[1], false) -> iand(a, b)",
    "bcsel(a, true, b[1]) -> ior(a, b)",
    "bcsel(a, false, b[1]) -> iand(inot(a), b)",
    "bcsel(a, b[1], true) -> ior(inot(a), b)",
    "bcsel(a, a, b) -> ior(a, b)",
    "bcsel(a, b, a) -> iand(a, b)",
    "bcsel(a, 1, 0) -> b2i(a)",
    "bcsel(a, 1.0, 0.0) -> b2f(a)",
    "bcsel(a, bcsel(a, b, c), d) -> bcsel(a, b, d)",
    "bcsel(a, b, bcsel(a, c, d)) -> bcsel(a, b, d)",
    "bcsel(a, once(bcsel(b, c, d)), d) -> bcsel(iand(a, b), c, d)",
    "bcsel(a, c, once(bcsel(b, c, d))) -> bcsel(ior(a, b), c, d)",
    "bcsel(ieq(a, b), a, b) -> b",
    "bcsel(ine(a, b), a, b) -> a",
    "bcsel(ieq(a, B), B, a) -> a",
    "bcsel(a, once(fneg(b)), once(fneg(c))) -> fneg(bcsel(a, b, c))",
    *[
        f"bcsel(a, once({op}(b, c)), once({op}(b, d))) -> {op}(b, bcsel(a, c, d))"
        for op in ("iadd", "fadd", "fmul")
    ],
    *[
        f"{op}(once(bcsel(a, B, C)), D) -> bcsel(a, {op}(B, D), {op}(C, D))"
        for op in ("iadd", "imul", "ishl", "iand", "ior", "fadd", "fmul")
    ],
    "ishl(once(b2i(a)), B) -> bcsel(a, ishl(1, B), 0)",
    "ineg(b2i(a)) -> bcsel(a, -1, 0)",
    "fmul(b2f(a), B) -> bcsel(a, fmul(1.0, B), fmul(0.0, B))",
    "fadd(once(b2f(a)), B) -> bcsel(a, fadd(1.0, B), fadd(0.0, B))",
)

RULES: Final[list[Rule]] = _COMPARISONS + _TESTS_OF_CHOICES + _SELECTS
