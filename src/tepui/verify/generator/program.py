"""A whole random program: its declarations, its inputs, and the test that runs it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from random import Random
from typing import Final

import numpy as np

from tepui.sim.resources import Buffer, Resources, Slot
from tepui.verify.generator.expressions import INPUT_WORDS, UNIFORM_WORDS, Scope, Variable, fill
from tepui.verify.generator.statements import OWN_WORDS, TYPES, Place, Statements, function, helpers_for
from tepui.verify.trials import Trial

_RESULT_WORDS: Final = 4  # of the output, after an invocation's own: every variable goes into one of them
_TOTALS: Final = 4
_SUBGROUP_EXTENSIONS: Final = (
    "basic",
    "vote",
    "ballot",
    "arithmetic",
    "shuffle",
    "shuffle_relative",
    "clustered",
    "quad",
)
_WIDE_FEATURES: Final = ("shaderInt8", "shaderInt16", "shaderInt64", "shaderFloat16")
_AS_WORD: Final = {
    "u": "{0}",
    "b": "uint({0})",
    "e": "uint(int({0} * 4.0))",
    "w": "uint({0}) + uint({0} >> 32)",
    "g": "uint(int({0} * 4.0lf))",
    "h": "uint({0})",
    "p": "pack32({0})",
    "y": "uint(int({0}))",
    "q": "packFloat2x16({0} + 16.0hf)",
}
# A 16-bit variable starts from the one before it, and they are summed in reverse, so all are live at once.
_CHAINED: Final = {
    "y": ["clamp({0} * {1} - $y, -15.0hf, 14.0hf)", "max(abs({0}) - abs({1}), $y)", "($b ? {0} : $y)"],
    "h": ["{0} * {1} + $h", "{0} ^ $h", "{0} - {1} * 7us"],
    "q": ["clamp({0} * {1}.yx + $q, -15.0hf, 15.0hf)", "f16vec2({0}.y, $y)"],
    "p": ["{0} * {1}.yx + $p", "u16vec2({0}.x + $h, {1}.y ^ $h)"],
}


@dataclass(frozen=True)
class RandomProgram:
    seed: int
    glsl: str
    groups: int
    inputs: list[int]  # binding 0
    output_bytes: int  # binding 1, which starts as zeros
    table: list[int]  # the uniform buffer at binding 2
    push_constants: list[int]
    features: tuple[str, ...]

    def trial(self) -> Trial:
        buffers = [
            Buffer(np.array(self.inputs, np.uint32)),
            Buffer(self.output_bytes),
            Buffer(np.array(self.table, np.uint32)),
        ]
        resources = Resources({Slot(0, binding): buffer for binding, buffer in enumerate(buffers)})
        resources.push_constants.view(np.uint32)[:UNIFORM_WORDS] = self.push_constants
        return Trial(resources, (self.groups, 1, 1))

    def shader_test(self) -> str:
        """In VkRunner's dialect. It has no probes: what is right depends on the subgroup size."""
        lines = [f"# Random program {self.seed}.", "", "[require]", "vulkan 1.1.0", *self.features, ""]
        lines += ["[compute shader]", self.glsl, "[test]"]
        lines += [
            f"ssbo 0 subdata uint 0 {_listed(self.inputs)}",
            f"ssbo 1 {self.output_bytes}",
            f"ubo 2 subdata uvec4 0 {_listed(self.table)}",
            *[f"push uint {4 * n} {word}" for n, word in enumerate(self.push_constants)],
            f"compute {self.groups} 1 1",
        ]
        return "\n".join([*lines, ""])


def generate(seed: int, doubles: bool = False, basic: bool = False, halves: bool = False) -> RandomProgram:
    """The program for this seed, the same on every machine. A `basic` one has no subgroup operations.

    With `halves`, most of its variables have 16 bits, and it loads and stores them.
    """
    rng = Random(seed)
    size = rng.choice(
        [(64, 1, 1)] * 4 + [(8, 8, 1), (4, 4, 4), (128, 1, 1), (32, 1, 1), (20, 1, 1), (5, 3, 3)]
    )
    invocations, groups = size[0] * size[1] * size[2], rng.choice((1, 2, 2, 3))
    # Lanes make up subgroups in a known way only along x.
    subgroups, wide, shared = size[1] == 1 and rng.random() < 0.7, rng.random() < 0.25, rng.random() < 0.4
    subgroups, wide = subgroups and not basic, wide or halves
    array_length = rng.choice((0, 0, 0, 3, 8, 8, 70))
    statements = Statements(rng, invocations, array_length, shared)
    scope = Scope(
        _built_ins(subgroups), wide, subgroups, converged=True, full=invocations % 64 == 0, doubles=doubles
    )
    code = _functions(rng, statements, scope) + _main(
        rng, statements, replace(scope, halves=halves), invocations, array_length, shared
    )
    text = "\n".join(code)
    words = groups * invocations * (OWN_WORDS + _RESULT_WORDS)
    head = _declarations(size, subgroups, wide or doubles, shared, array_length, words if halves else 0)
    return RandomProgram(
        seed,
        "\n".join([*head, *helpers_for(text), text, ""]),
        groups,
        _words(rng, INPUT_WORDS),
        4 * (_TOTALS + words) + 2 * words * halves,
        _words(rng, 16),
        _words(rng, UNIFORM_WORDS),
        _WIDE_FEATURES * (wide or doubles)
        + ("shaderFloat64",) * doubles
        + ("storageBuffer16BitAccess",) * halves,
    )


def _listed(words: list[int]) -> str:
    return " ".join(map(str, words))


def _words(rng: Random, count: int) -> list[int]:
    edges = (0, 1, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF)
    kinds = [rng.choice((32, 32, 32, 32, 16, 4, 0)) for _ in range(count)]
    return [rng.getrandbits(bits) if bits else rng.choice(edges) for bits in kinds]


def _built_ins(subgroups: bool) -> list[Variable]:
    varying = ["index", "gl_SubgroupInvocationID" if subgroups else "gl_LocalInvocationID.y"]
    return [Variable(name, "u", writable=False) for name in varying] + [
        Variable(name, "u", uniform=True, writable=False) for name in ("gl_WorkGroupID.x", "push[0]")
    ]


def _declarations(
    size: tuple[int, int, int], subgroups: bool, wide: bool, shared: bool, length: int, halves: int
) -> list[str]:
    """`halves` counts the 16-bit elements of the output."""
    invocations, narrow = size[0] * size[1] * size[2], f"uint16_t narrow_dst[{halves}]; " * bool(halves)
    extensions = [f"GL_KHR_shader_subgroup_{name}" for name in _SUBGROUP_EXTENSIONS if subgroups]
    extensions += ["GL_EXT_shader_explicit_arithmetic_types"] * wide
    return [
        "#version 450",
        *[f"#extension {name} : require" for name in extensions],
        "layout(local_size_x = {}, local_size_y = {}, local_size_z = {}) in;".format(*size),
        "layout(std430, binding = 0) readonly buffer In { uint src[]; };",
        f"layout(std430, binding = 1) buffer Out {{ uint totals[{_TOTALS}]; {narrow}uint dst[]; }};",
        "layout(std140, binding = 2) uniform Table { uvec4 table[4]; };",
        f"layout(push_constant) uniform Push {{ uint push[{UNIFORM_WORDS}]; }};",
        *[f"shared uint tile[{invocations}], tally[4];"] * shared,
        *["layout(std430, binding = 0) readonly buffer Halves { uint16_t narrow_src[]; };"] * bool(halves),
        *[f"shared uint16_t narrow_tile[{invocations}];"] * bool(halves and shared),
        *[f"uint array[{length}];"] * bool(length),
        "uint index, base;",
    ]


def _functions(rng: Random, statements: Statements, scope: Scope) -> list[str]:
    """These return early, and may be called from a switch, so they leave subgroups alone."""
    parameters = [Variable("a", "u"), Variable("b", "u")]
    inner = replace(scope, variables=scope.variables + parameters, subgroups=False, converged=False)
    lines = []
    for number in range(rng.choice((0, 0, 1, 1, 2))):
        body = statements.block(Place(inner, nesting=2, loops=2, exits=("return $u;",)), rng.randint(2, 5))
        lines += function(
            f"uint f{number}(uint a, inout uint b)", ["uint scratch = a;", *body, "return a + b;"]
        )
        statements.functions.append(f"f{number}")
    return lines


def _variables(rng: Random, scope: Scope) -> list[Variable]:
    """Now and then, enough to outgrow the vector or the scalar registers of some target."""
    varying = rng.choices((3, 6, 28, 70, 270), (45, 40, 10, 4, 1))[0]
    uniform = rng.choices((1, 3, 120), (50, 48, 2))[0]
    kinds = ["u"] * varying + rng.choices("bbeeuwhp" if scope.wide else "bbee", k=rng.randint(1, 4))
    kinds += ["g"] * rng.choice((2, 4, 4, 40)) if scope.doubles else []
    if scope.halves:
        kinds = [*"uuueh", *rng.choices("yyyyhhqp", k=rng.choices((6, 30, 110, 420), (40, 35, 20, 5))[0])]
    variables = [Variable(f"v{n}", kind) for n, kind in enumerate(kinds)]
    return variables + [
        Variable(f"s{n}", kind, uniform=True)
        for n, kind in enumerate("u" * uniform + "b" + "g" * scope.doubles)
    ]


def _main(
    rng: Random, statements: Statements, scope: Scope, invocations: int, length: int, shared: bool
) -> list[str]:
    words = OWN_WORDS + _RESULT_WORDS
    body = [
        "index = gl_LocalInvocationIndex;",
        f"base = (gl_WorkGroupID.x * {invocations}u + index) * {words}u;",
    ]
    body += ["uint scratch = index;"]
    body += [f"for (uint i = 0u; i < {length}u; i++) array[i] = src[(i + index) % {INPUT_WORDS}u];"] * bool(
        length
    )
    body += ["tile[index] = index;", "if (index < 4u) tally[index] = 0u;", "barrier();"] * shared
    body += ["narrow_tile[index] = 0us;"] * (shared and scope.halves)
    variables = _variables(rng, scope)
    for number, variable in enumerate(variables):
        body.append(f"{TYPES[variable.kind]} {variable.name} = {_first_value(rng, variable, number, scope)};")
        scope = scope.with_variable(variable)
    body += statements.block(Place(scope), rng.choice((4, 8, 12, 16, 24)) * (1 + scope.halves))
    variables = variables[::-1] if scope.halves else variables
    results = [_AS_WORD[variable.kind].format(variable.name) for variable in variables] + ["scratch"]
    if shared:
        body.append("barrier();")
        results += ["tile[index]", "tally[index & 3u]"]
    results += [f"array[index % {length}u]"] if length else []
    sums = [f"r{n}" for n in range(_RESULT_WORDS)]
    body += [f"uint {', '.join(f'{name} = 0u' for name in sums)};"]
    body += [
        f"{sums[n % len(sums)]} = {sums[n % len(sums)]} * 3u + {value};" for n, value in enumerate(results)
    ]
    body += [f"dst[base + {OWN_WORDS + n}u] = {name};" for n, name in enumerate(sums)]
    return function("void main()", body)


def _first_value(rng: Random, variable: Variable, number: int, scope: Scope) -> str:
    alike = [known.name for known in scope.variables if known.kind == variable.kind]
    if scope.halves and variable.kind in _CHAINED and len(alike) > 1:
        return fill(rng, rng.choice(_CHAINED[variable.kind]).format(alike[-1], rng.choice(alike)), scope, 1)
    if variable.kind != "u":
        return fill(rng, f"${variable.kind}", scope.only_uniform() if variable.uniform else scope, 0)
    if variable.uniform:
        return f"push[{number % UNIFORM_WORDS}] * {2 * number + 1}u"
    # Past the first few, each comes from two others, so that none can be made again cheaply.
    earlier = [known.name for known in scope.variables if known.kind == "u" and known.writable]
    if len(earlier) < 6:
        return f"src[(index + {7 * number}u) % {INPUT_WORDS}u]"
    return f"{earlier[-1]} * {earlier[-5]} + (index ^ {number}u)"
