import pytest

from tepui.errors import InternalError, TepuiError
from tepui.targets.mali.instruction import NEG, Instruction, constant, register, special, swizzle, uniform
from tepui.targets.mali.valhall.isa.decoder import decode, decode_one
from tepui.targets.mali.valhall.isa.encoder import broken_rule, encode, encode_one
from tepui.targets.mali.valhall.isa.printer import format_instruction
from tepui.targets.mali.valhall.isa.table import form_named, rows


def example(name):
    """The instruction with the last legal value in each of its fields."""
    form = form_named(name)
    words = [[word for word in choice.names if word != "-"][-1] for choice in form.modifiers]
    modifiers = ".".join(word for word in words if word and not word.startswith("slot"))
    sources = [register(2 + 2 * index) | max(field.encodings) for index, field in enumerate(form.sources)]
    instruction = Instruction(name, modifiers, 20, sources, [n.lowest + 1 for n in form.immediates])
    instruction.staging, instruction.reads, instruction.writes = 30, 2, 2
    return instruction


@pytest.mark.parametrize("name", rows())
def test_no_two_fields_of_an_instruction_overlap(name):
    instruction = example(name)
    decoded = decode_one(encode_one(instruction))
    assert (decoded.name, decoded.sources, decoded.immediates) == (
        name,
        instruction.sources,
        instruction.immediates,
    )
    assert format_instruction(decoded) == format_instruction(instruction)


def test_mesas_assembler_cases_round_trip(shared):
    lines = (shared / "isa/valhall-assembler-cases.txt").read_text().splitlines()
    # Three are of VAR_TEX_SINGLE, which neither Tepui nor Mesa emits on Valhall.
    known = [line for line in lines if line and "VAR_TEX" not in line]
    assert len(known) == 241
    for line in known:
        word = int.from_bytes(bytes.fromhex(line[:23]), "little")
        instruction = decode_one(word)
        assert encode_one(instruction) == word
        # Newer versions of Mesa, and Tepui, spell CLPER's lane as they spell a shift count.
        assert format_instruction(instruction) == line[23:].strip() + "0" * ("CLPER" in line)


@pytest.mark.parametrize(
    ("sources", "allowed"),
    [
        ([uniform(4), uniform(5), uniform(4)], True),
        ([uniform(4), constant(0), register(1)], True),
        ([uniform(5), uniform(6), register(1)], False),
        ([uniform(0), uniform(1), constant(0)], False),
        ([special("lane_id"), special("core_id"), register(1)], False),
        ([special("lane_id"), constant(0), register(1)], False),
    ],
)
def test_limits_on_uniforms(sources, allowed):
    assert (broken_rule(Instruction("FMA.f32", "", 0, sources)) == "") == allowed


@pytest.mark.parametrize(
    "instruction",
    [
        Instruction("IADD.u32", "", 0, [register(0) | NEG, register(1)]),
        Instruction("FADD.v2f16", "", 0, [register(0) | swizzle("b0"), register(1)]),
        Instruction("FADD.f32", "", 0, [register(0), constant(12345)]),
        Instruction("FROUND.f32", "rtn.clamp_m1_1", 0, [register(0)]),
        Instruction("CSEL.u32", "", 0, [register(0)] * 4),
    ],
)
def test_the_encoder_refuses_what_it_cannot_say(instruction):
    with pytest.raises(InternalError):
        encode([instruction])


@pytest.mark.parametrize("code", [b"\x01" * 7, b"\xff" * 8])
def test_bad_bytes_are_an_error(code):
    with pytest.raises(TepuiError):
        decode(code)
