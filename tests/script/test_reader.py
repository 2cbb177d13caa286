import struct

import pytest

from tepui.errors import TepuiError
from tepui.script import commands as c
from tepui.script.reader import parse_script, read_script
from tepui.script.values import Layout, parse_scalar, parse_type


def commands(text):
    return parse_script(f"[test]\n{text}", "t").commands


@pytest.mark.parametrize(
    ("type_name", "count", "layout", "offsets"),
    [
        ("float", 3, Layout(), [0, 4, 8]),
        ("float", 3, Layout(std140=True), [0, 16, 32]),
        ("vec3", 6, Layout(), [0, 4, 8, 16, 20, 24]),
        ("u8vec2", 4, Layout(), [0, 1, 2, 3]),
        ("mat2x3", 6, Layout(), [0, 4, 8, 16, 20, 24]),
        ("mat2x3", 6, Layout(row_major=True), [0, 8, 16, 4, 12, 20]),
        ("mat2", 8, Layout(std140=True), [0, 4, 16, 20, 32, 36, 48, 52]),
    ],
)
def test_layouts(type_name, count, layout, offsets):
    assert parse_type(type_name).offsets(count, layout) == offsets


@pytest.mark.parametrize(
    ("word", "code", "value"),
    [
        ("0x3f800000", "f", 1),
        ("0x1.8p1", "f", 3),
        ("1.5f", "e", 1.5),
        ("1e99", "f", float("inf")),
        ("010", "i", 8),
        ("7u", "I", 7),
        ("0xffffffff", "i", -1),
    ],
)
def test_numbers(word, code, value):
    assert struct.unpack(code, parse_scalar(word, code)) == (value,)


def test_a_long_line_continues_and_keeps_its_first_number():
    write, dispatch = commands("\nssbo 1:2 subdata uint8_t 4 \\\n  1 2 # why\ncompute 1 2 3")
    assert (write.line, write.values.buffer, write.values.data) == (3, c.BufferName("ssbo", 1, 2), b"\1\2")
    assert dispatch == c.Dispatch((1, 2, 3), line=5)


def test_uniform_is_a_push_constant_by_offset_and_a_uniform_by_name():
    assert [type(each) for each in commands("uniform int 4 1\nuniform int four 1")] == [
        c.WriteBuffer,
        c.SetUniform,
    ]


def test_glsl_that_starts_with_a_bracket_is_no_section():
    (section,) = parse_script("[compute shader]\n[[unroll]]\n[i]\n").shader_sections
    assert section.text == "[[unroll]]\n[i]\n"


def test_a_file_saved_on_windows_reads_the_same(cases, tmp_path):
    original = cases["prefix_sum"]
    (saved := tmp_path / "é.shader_test").write_bytes(
        original.read_text().replace("\n", "\r\n").encode("utf-8-sig")
    )
    assert read_script(saved).commands == read_script(original).commands
    assert read_script(saved).shader_sections == read_script(original).shader_sections


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#!amber\nBUFFER b DATA_TYPE float DATA 1 END\n", "t: AmberScript can only be run"),
        ("[indices]\n0 1 2\n[indices]\n3\n", "t:3: a script has one [indices] section"),
        ("[vertex data]\n[test]\n[vertex data]\n", "t:3: a script has one [vertex data] section"),
    ],
)
def test_a_script_that_would_be_misread_is_refused(text, message):
    with pytest.raises(TepuiError) as caught:
        parse_script(text, "t")
    assert str(caught.value).startswith(message)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ssbo 0 subdata vec3 0 1 2", "expected a multiple of 3 values, found 2"),
        ("ssbo 0 subdata uint8_t 0 256", "256 does not fit in 8 bits"),
        ("ssbo 0 subdata float 0 1,5", "'1,5' is not a number"),
        ("push quaternion 0 1", "unknown type 'quaternion'"),
        ("compute 1 1", "expected 3 numbers, found 2"),
        ("compute 1 -1 1", "expected whole numbers from 0 to 4294967295"),
        ("tolerance 1% 1 1 1", "either all tolerances are percentages or none is"),
    ],
)
def test_a_malformed_command_is_located(line, message):
    with pytest.raises(TepuiError) as caught:
        commands(f"clear\n{line}")
    assert str(caught.value) == f"t:3: {message}"
