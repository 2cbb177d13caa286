"""Deep nests and crowds of values take short cuts that keep compile time linear."""

import numpy as np
import pytest

import growth
import tepui
from growth import lines

TARGETS = [("gfx1030", {}), ("gfx1100", {"wave": 64}), ("mali-g52", {}), ("mali-g610", {})]
WORD = 2**32


def assert_runs_as(model, body, target, options, inputs):
    """`model` gives the shader's `x ^ y`."""
    shader = tepui.compile(growth.shader(body), target, stage="compute", **options)
    data = np.array([*inputs, *range(64)], dtype=np.uint32)
    shader.dispatch(1, data=data)
    assert data[:64].tolist() == [model(x, y) % WORD for y, x in enumerate(inputs)]
    return shader.stats


@pytest.mark.parametrize(("target", "options"), TARGETS)
def test_a_value_kept_across_each_of_many_ifs(target, options):
    depth = 300 if target.startswith("gfx") else 170
    opening = lines(depth, lambda i: f"uint v{i} = y; y = y * y + {i}u; if (x > {i}u) {{ data[id] = y;")
    closing = lines(depth, lambda i: f"}} y = y * 3u + v{depth - 1 - i};")

    def model(x, y):
        kept = []
        for level in range(min(x + 1, depth)):
            kept.append(y)
            y = (y * y + level) % WORD
        for value in reversed(kept):
            y = y * 3 + value
        return x ^ y

    stats = assert_runs_as(model, opening + closing, target, options, [5 * lane for lane in range(64)])
    assert stats.get("fills", stats["spills"]) > depth - 32  # more than lack of room alone would spill


@pytest.mark.parametrize(("target", "options"), TARGETS)
def test_a_counter_in_each_of_many_loops(target, options):
    """Each lane goes twice round one loop of its own, and once round the others."""
    depth = 160
    opening = lines(depth, lambda i: f"for (uint i{i} = 0u; i{i} <= uint(x == {i}u); i{i}++) {{")
    closing = lines(depth, lambda i: f"y = y * 3u + i{depth - 1 - i}; }}")

    def model(x, y):
        for trip in range(2):
            for _ in range(x + 1, depth):
                y *= 3
            y = y * 3 + trip
        return x ^ y * 3**x

    stats = assert_runs_as(model, opening + closing, target, options, [25 * (lane % 7) for lane in range(64)])
    assert stats["spills"] > 128


def test_values_that_only_else_arms_read_are_not_spilled():
    opening = lines(150, lambda i: f"x = data[x]; if (x > {i}u) {{")
    source = growth.shader(opening + "data[y] = x; } else { y ^= x; }" * 150)
    assert tepui.compile(source, "mali-g610", stage="compute").stats["spills"] == 0


@pytest.mark.parametrize("wave", [32, 64])
@pytest.mark.parametrize("jump", ["break", "continue"])
def test_a_jump_from_each_of_many_ifs(jump, wave):
    depth = 40
    level = "if (x > {0}u) {{ y = y * 3u + i; if ((y & 31u) == 5u) {1};"
    nest = (
        lines(depth, lambda i: level.format(i, jump)) + "y += 7u; } else { data[id] = y; y ^= 1u; }" * depth
    )

    def trip(x, y, i):
        for _ in range(min(x, depth)):
            y = y * 3 + i
            if y & 31 == 5:
                return y, True
        return (y ^ (x < depth)) + 7 * min(x, depth) + 100, False

    def model(x, y):
        for i in range(2 + y % 3):
            y, jumped = trip(x, y, i)
            if jumped and jump == "break":
                break
        return x ^ y

    body = f"for (uint i = 0u, n = 2u + y % 3u; i < n; i++) {{ {nest} y += 100u; }}"
    assert_runs_as(model, body, "gfx1030", {"wave": wave}, range(64))


@pytest.mark.parametrize(
    ("declared", "inside", "after", "expected"),
    [
        ("uint v;", "v = i + x; y += v;", "", lambda x: 3 * x + 3),
        ("uint v;", "if (i == 0u) v = x; v += i; y += v;", "", lambda x: 3 * x + 4),
        ("uvec2 v;", "v.x = i; if (i == 0u) v.y = x; y += v.y++ + v.x;", "", lambda x: 3 * x + 6),
        ("uint v;", "v = i + x;", "y += v;", lambda x: x + 2),
        ("uint v = 5u;", "y += v; v = x;", "", lambda x: 2 * x + 5),
    ],
)
def test_a_local_that_is_used_deep_inside_keeps_its_value(declared, inside, after, expected):
    nest = lines(12, lambda i: f"if (x > {i}u) {{") + inside + "}" * 12
    body = f"{declared} for (uint i = 0u; i < x / 100u; i++) {{ {nest} }} {after}"
    assert_runs_as(lambda x, y: x ^ y + expected(x), body, "spirv", {}, range(300, 364))


def test_more_phis_than_registers_leave_a_loop_without_copies():
    count = 300
    start = lines(count, lambda i: f"uint v{i} = x * {i + 2}u;")
    steps = lines(count, lambda i: f"v{i} += v{(i + 1) % count} ^ y;")
    body = f"{start} while (y % 4u != 0u) {{ y++; {steps} }}" + lines(count, lambda i: f"x = x * 3u + v{i};")

    def model(x, y):
        values = [x * (i + 2) for i in range(count)]
        while y % 4:
            y += 1
            for i in range(count):
                values[i] += values[(i + 1) % count] ^ y
        for value in values:
            x = x * 3 + value
        return x ^ y

    assert assert_runs_as(model, body, "gfx1030", {}, range(7, 71))["spills"] < 100
