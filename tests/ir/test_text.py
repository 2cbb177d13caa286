from pathlib import Path
from random import Random

import pytest

from tepui.errors import InternalError, TepuiError
from tepui.frontend.spirv import read_spirv
from tepui.ir.clone import clone
from tepui.ir.parser import is_ir_text, parse_shader
from tepui.ir.text import format_shader
from tepui.opt.pipeline import optimise
from tepui.opt.profile import Profile

SAMPLES = sorted((Path(__file__).parent.parent / "opt/passes").glob("*.tir"))
HEAD = 'tepui-ir 1\nshader stage="compute"\nbinding kind="storage_buffer"\n'


def assert_round_trip(shader):
    text = format_shader(shader, sources=True)
    assert format_shader(parse_shader(text), sources=True) == text
    assert format_shader(clone(shader), sources=True) == text


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_samples_parse_back(path):
    assert is_ir_text(path.read_bytes())
    assert_round_trip(parse_shader(path.read_text()))


def test_real_shaders_parse_back(corpus):
    for path in sorted(corpus.glob("*/*.spv"))[::25]:
        assert_round_trip(read_spirv(path.read_bytes()))


def test_lines_names_and_awkward_floats_survive():
    text = (
        'tepui-ir 1\nshader stage="compute"\nfile name="caf\\u00e9 // a.comp"\nfile name="b.h"\n\n'
        "%0:f32 = ffma -0.0, 1e-45, 0x7fc00001 exact  @7\n%1:f16 = fadd 0.1:16, 65500.0:16 relaxed  @1:9\n"
    )
    assert format_shader(parse_shader(text.replace("\n", "\r\n"))) == text


@pytest.mark.parametrize(
    ("body", "line", "message"),
    [
        ("%a:32 = iadd %b, 1", 4, "neither a constant nor a value"),
        ("%a:32 = plus 1, 1", 4, "unknown operation"),
        ("%a:32 = iadd 1", 4, "1 operands"),
        ("%a:32 = iadd 1, 1:16", 4, "needs 32 bits"),
        ("%a:8 = iadd 300:8, 1:8", 4, "does not fit"),
        ("%a:32 = load_ssbo 0, 0 binding=1", 4, "binding 1"),
        ("%a:32 = load_local 0", 4, "array 0"),
        ("%a:32 = load_register", 4, "register 0"),
        ("%a:32 = local_id component=3", 4, "component"),
        ("%a:32x4 = sample 0, 0 dim=2d coordinates", 4, "binding 0"),
        ("if true {\n%a:32 = lane_id\n}\nstore_ssbo 0, 0, %a", 7, "does not dominate"),
        ("loop {\nbreak\nbreak\n}", 6, "nothing reaches"),
        ("loop {", 4, "closing"),
        ("break", 4, "outside a loop"),
        ("binding colour=1", 4, "`colour` is not one of"),
        ('binding set="one"', 4, "whole number"),
    ],
)
def test_mistakes_are_named_with_their_line(body, line, message):
    with pytest.raises(TepuiError, match=message) as caught:
        parse_shader(HEAD + body, "bad.tir")
    assert (caught.value.file, caught.value.place) == ("bad.tir", str(line))


def test_another_version_is_refused():
    with pytest.raises(TepuiError, match="version 1"):
        parse_shader("tepui-ir 2\n")


def test_damaged_text_is_refused_or_optimised():
    random = Random(0)
    texts = [path.read_text().replace("\n", " \n ").split(" ") for path in SAMPLES]
    for _ in range(600):
        words = list(random.choice(texts))
        words[random.randrange(len(words))] = random.choice(
            random.choice([words, random.choice(texts), [""]])
        )
        try:
            optimise(parse_shader(" ".join(words)), Profile())
        except TepuiError as error:
            assert not isinstance(error, InternalError), " ".join(words)
