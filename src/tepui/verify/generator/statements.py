"""Random statements, one a line: assignments, branches, bounded loops, switches, calls and memory traffic."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random
from typing import Final

from tepui.verify.generator.expressions import Scope, Variable, fill

OWN_WORDS: Final = 4  # of the output, which an invocation may read and write at any time
TYPES: Final = {
    "u": "uint",
    "b": "bool",
    "e": "float",
    "g": "double",
    "w": "uint64_t",
    "h": "uint16_t",
    "p": "u16vec2",
    "y": "float16_t",
    "q": "f16vec2",
    "r": "float",
    "v": "vec4",
}
# A float is brought back to a multiple of 1/4 below 64.
_VALUES: Final = {
    "e": "clamp(floor($f * 4.0) * 0.25, -63.0, 63.0)",
    "q": "clamp($z, -15.0hf, 15.0hf)",
    "g": "(fract(floor($d * 4.0lf) / 16777216.0lf) * 4194304.0lf - 2000000.0lf)",
}
_HELPERS: Final = {
    "high(": [
        "uint high(uint a, uint b) { uint h, l; umulExtended(a, b, h, l); return h; }",
        "int high(int a, int b) { int h, l; imulExtended(a, b, h, l); return h; }",
    ],
    "carry(": ["uint carry(uint a, uint b) { uint c; uint sum = uaddCarry(a, b, c); return sum + c; }"],
    "exponent(": ["uint exponent(double a) { int e; frexp(a, e); return uint(e); }"],
    # These round away the last bits, in which a quotient or a root may differ.
    "quotient(": [
        "double quotient(double a, uint b) "
        "{ double d = double(b & 1023u) + 3.0lf; return roundEven((floor(a / 16.0lf) * d + 1.0lf) / d); }"
    ],
    "root(": [
        "double root(double a) { double n = floor(a / 16.0lf); return roundEven(sqrt(n * n + 0.0625lf)); }"
    ],
    "precisely(": [
        "uint precisely(uint a, uint b) "
        "{ precise double x = double(a) * 0.3lf + double(b) + 0.7lf; return unpackDouble2x32(x).x; }"
    ],
    # Fusing or reordering these would change the result.
    "rounded(": [
        "uint rounded(uint a, uint b) "
        "{ precise float x = float(a >> 8) * 0.3 + float(b >> 20) + 0.7; return floatBitsToUint(x); }"
    ],
}
_MOST_NESTED: Final = 4
_MOST_LOOPS: Final = 3


@dataclass(frozen=True)
class Place:
    """Where a statement stands."""

    scope: Scope
    nesting: int = 0
    loops: int = 0
    exits: tuple[str, ...] = ()  # the jumps that may be made from here


class Statements:
    def __init__(self, rng: Random, invocations: int, array_length: int, shared: bool) -> None:
        self._rng, self._invocations, self._array_length, self._shared = (
            rng,
            invocations,
            array_length,
            shared,
        )
        self._names = 0
        self.effects: list[str] = []  # the forms that a fragment shader has in place of memory traffic
        self.functions: list[str] = []  # each takes a uint and an inout uint, and gives a uint

    def block(self, place: Place, size: int) -> list[str]:
        """About `size` statements."""
        lines: list[str] = []
        while size > 0:
            share = self._rng.randint(1, size)
            if share > 1 and place.nesting < _MOST_NESTED and self._rng.random() < 0.55:
                lines += self._compound(replace(place, nesting=place.nesting + 1), share - 1)
                size -= share
            else:
                lines += self._simple(place)
                size -= 1
        return lines

    def _fill(self, form: str, scope: Scope) -> str:
        return fill(self._rng, form, scope, self._rng.choice((1, 1, 2, 2, 3)))

    def _name(self, prefix: str) -> str:
        self._names += 1
        return f"{prefix}{self._names}"

    def _target(self, scope: Scope, kind: str = "") -> Variable:
        """A variable to assign. A uniform one stays uniform: it is written only where all lanes are."""
        usable = [v for v in scope.variables if v.writable and (scope.converged or not v.uniform)]
        return self._rng.choice([v for v in usable if not kind or (v.kind == kind and not v.uniform)])

    def _simple(self, place: Place) -> list[str]:
        scope, rng = place.scope, self._rng
        roll, word = rng.random(), self._target(scope, "u").name
        if roll < 0.2 and place.exits:
            condition = self._fill("$b", scope if rng.random() < 0.8 else scope.only_uniform())
            before = [self._fill(f"{word} += $u;", scope_apart(scope))] if rng.random() < 0.5 else []
            return _braced(
                f"if ({condition})", [*before, self._fill(rng.choice(place.exits), scope_apart(scope))]
            )
        if roll < 0.26 and self.functions:
            return [self._fill(f"{word} ^= {rng.choice(self.functions)}($u, scratch);", scope)]
        if roll < 0.45:
            return [self._fill(line, scope) for line in self._memory(scope, word)]
        target = self._target(scope)
        operator = rng.choice(("=", "+=", "^=", "-=")) if target.kind in "uwh" else "="
        value = self._fill(
            _VALUES.get(target.kind, f"${target.kind}"), scope.only_uniform() if target.uniform else scope
        )
        return [f"{target.name} {operator} {value};"]

    def _memory(self, scope: Scope, word: str) -> list[str]:
        if scope.fragment:
            return [self._rng.choice(self.effects)]
        own, length = f"dst[base + ($u & {OWN_WORDS - 1}u)]", self._array_length
        choices = [
            [f"{own} = $u;"],
            [f"{word} += {own};"],
            [f"{word} ^= atomicAdd(dst[base + $component], $u);"],
            ["atomicAdd(totals[$u & 1u], $u);"],
            ["atomicMax(totals[2], $u);"],
            [f"{word} ^= rounded($u, $u);"],
        ]
        if scope.halves:
            narrow, half = f"narrow_dst[base + ($u & {OWN_WORDS - 1}u)]", self._target(scope, "h").name
            choices += [["narrow_tile[index] = $h;"], [f"{half} ^= narrow_tile[index];"]] * self._shared
            choices += [[f"{narrow} = $h;"], [f"{narrow} = $p.y;"], [f"{half} = {narrow};"]] * 3
        if length:
            choices += [[f"array[$u % {length}u] = $u;"], [f"{word} += array[$u % {length}u];"]] * 2
        if self._shared:
            choices += [
                ["tile[index] = $u;"],
                [f"{word} ^= tile[index];"],
                ["atomicXor(tally[$u & 3u], $u);"],
            ]
        if self._shared and scope.converged:
            read = f"{word} += tile[$u % {self._invocations}u];"
            choices += [["tile[index] += $u;", "barrier();", read, "barrier();"]] * 6
        return self._rng.choice(choices)

    def _compound(self, place: Place, size: int) -> list[str]:
        kinds: list[Callable[[Place, Scope, int], list[str]]] = [self._if, self._if, self._if, self._switch]
        if place.loops < _MOST_LOOPS:
            kinds += [self._for, self._for, self._while]
        if self._rng.random() < 0.35:
            return self._rng.choice(kinds)(place, place.scope.only_uniform(), size)
        # The deciding expression stands before the lanes part, but a loop evaluates it again after.
        return self._rng.choice(kinds)(
            replace(place, scope=scope_apart(place.scope)), scope_apart(place.scope), size
        )

    def _if(self, place: Place, deciding: Scope, size: int) -> list[str]:
        first = self._rng.randint(1, size)
        lines = _braced(self._fill("if ($b)", deciding), self.block(place, first))
        return lines + _braced("else", self.block(place, size - first)) if first < size else lines

    def _switch(self, place: Place, deciding: Scope, size: int) -> list[str]:
        # Which lanes run a case together is left open, even under maximal reconvergence.
        inner = replace(place, scope=replace(place.scope, subgroups=False, converged=False))
        labels = [f"case {value}u:" for value in self._rng.sample(range(6), self._rng.randint(1, 3))]
        if self._rng.random() < 0.6:
            labels.insert(self._rng.randint(0, len(labels)), "default:")
        body: list[str] = []
        for label in labels:
            body += [label, *self.block(inner, max(1, size // len(labels)))]
            body += ["break;"] if self._rng.random() < 0.7 else []
        return _braced(self._fill("switch ($u % 6u)", deciding), body)

    def _loop_body(self, place: Place, counter: str, size: int) -> list[str]:
        """A loop either keeps its lanes together, or has jumps out of it."""
        together = place.scope.converged and self._rng.random() < 0.6
        scope = place.scope if together else scope_apart(place.scope)
        exits = () if together else (*place.exits, "break;", "continue;")
        counted = scope.with_variable(Variable(counter, "u", uniform=together, writable=False))
        return self.block(Place(counted, place.nesting, place.loops + 1, exits), size)

    def _for(self, place: Place, deciding: Scope, size: int) -> list[str]:
        counter = self._name("i")
        bound = self._fill(
            self._rng.choice(("2u", "3u", "($u & 3u)", "($u % 5u)", "($u & 1u) + 1u")), deciding
        )
        head = f"for (uint {counter} = 0u; {counter} < {bound}; {counter}++)"
        return _braced(head, self._loop_body(place, counter, size))

    def _while(self, place: Place, deciding: Scope, size: int) -> list[str]:
        counter = self._name("n")
        body = self._loop_body(place, counter, size)
        condition = self._fill(f"++{counter} < 4u && $b", deciding)
        if self._rng.random() < 0.5:
            return [f"uint {counter} = 0u;", *_braced(f"while ({condition})", body)]
        return [f"uint {counter} = 0u;", *_braced("do", body)[:-1], f"}} while ({condition});"]


def scope_apart(scope: Scope) -> Scope:
    return replace(scope, converged=False)


def _braced(head: str, body: list[str]) -> list[str]:
    return [f"{head} {{", *[f"    {line}" for line in body], "}"]


def function(head: str, body: list[str]) -> list[str]:
    return ["", *_braced(head, body)]


def helpers_for(code: str) -> list[str]:
    """The definitions of the functions that forms call, as far as `code` needs them."""
    return [line for call, lines in _HELPERS.items() if call in code for line in lines]
