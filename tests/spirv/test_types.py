"""Float and integer inference, which must cover registers as well as SSA values."""

import pytest

from tepui.analysis.types import FLOAT, INTEGER, UNKNOWN, ValueTypes, infer_types
from tepui.ir.parser import parse_shader
from tepui.targets.spirv.listing import disassemble
from tepui.targets.spirv.writer import write_spirv

HEAD = """tepui-ir 1
shader stage="fragment"
binding kind="storage_buffer"
binding binding=1 kind="combined_image_sampler" image={"dim":"2d","sampled_type":"uint"}
input count=1 kind="float"
output count=1 kind="float"
register bits=32
register bits=32
%a:32 = load_ssbo 0, 0 align=2
%b:32 = load_ssbo 0, 4 align=2
%c:1 = front_facing
"""

# The only evidence about %a is two registers and a back edge away.
THROUGH_REGISTERS = """
store_register %a register=0
store_register 0x3f800000 register=1
loop {
  %old:32 = load_register register=1
  %sum:32 = fadd %old, 1.0
  store_ssbo 0, 8, %sum align=2
  %again:1 = flt %sum, 0.0
  %next:32 = load_register register=0
  store_register %next register=1
  store_register %sum register=0
  if %again {
  } else {
    break
  }
}
"""


def evidence(body):
    """About %a and %b."""
    shader = parse_shader(HEAD + body)
    values = infer_types(shader).values
    return [values[load.id] for load in shader.entry.instrs[:2]]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("store_ssbo 0, 8, %a", [UNKNOWN, UNKNOWN]),
        ("%r:32 = ldexp %a, %b", [FLOAT, INTEGER]),
        ("store_ssbo 0, %a, %b", [INTEGER, UNKNOWN]),
        ("store_output %b", [UNKNOWN, FLOAT]),
        ("%s:32 = bcsel %c, %a, %b\n%r:32 = fneg %s", [FLOAT, FLOAT]),
        ("%s:32 = shuffle %a, %b\n%r:32 = fneg %s", [FLOAT, INTEGER]),
        ("%r:32 = reduce %a op=fmax\n%s:32 = reduce %b op=umax", [FLOAT, INTEGER]),
        ("%i:32 = load_input\nif %c {\n}\n%p:32 = phi %a, %i", [FLOAT, UNKNOWN]),
        ("%v:32x2 = vec %a, %b\n%e:32 = extract %v component=1\n%r:32 = fneg %e", [UNKNOWN, FLOAT]),
        (
            "%t:32x4 = sample 0, 0, %a, %a, %b, 0 binding=1 sampler=1 dim=2d coordinates offset",
            [FLOAT, INTEGER],
        ),
        (
            "%t:32x4 = fetch 0, 0, %a, 0 binding=1 dim=2d coordinates\n"
            "%e:32 = extract %t\n%s:32 = bcsel %c, %e, %b",
            [INTEGER, INTEGER],
        ),
        ("%r:32 = fneg %a\n%s:32 = ineg %a", [FLOAT | INTEGER, UNKNOWN]),
        ("%s:32 = bcsel %c, %a, 0\n%t:32 = bcsel %c, %b, 0\n%r:32 = fneg %s", [FLOAT, UNKNOWN]),
        ("%s:32 = bcsel %c, %a, 1\n%r:32 = fneg %s", [FLOAT | INTEGER, UNKNOWN]),
        (THROUGH_REGISTERS, [FLOAT, UNKNOWN]),
    ],
)
def test_evidence_reaches_a_value(body, expected):
    assert evidence(body) == expected


def bitcasts(shader, types):
    return sum("OpBitcast" in row.text for row in disassemble(write_spirv(shader, types)))


def test_registers_are_typed_and_need_no_bitcast():
    shader = parse_shader(HEAD + THROUGH_REGISTERS)
    types = infer_types(shader)
    assert types.registers == [FLOAT, FLOAT]
    assert bitcasts(shader, types) == 0


def test_planted_fault_untyped_registers_show_as_bitcasts():
    shader = parse_shader(HEAD + THROUGH_REGISTERS)
    stopgap = ValueTypes(infer_types(shader).values, [UNKNOWN] * len(shader.registers))
    assert bitcasts(shader, stopgap) == 3


def test_a_long_chain_is_typed_from_its_far_end():
    chain = "".join(f"%s{n + 1}:32 = bcsel %c, %s{n}, 0\n" for n in range(5000))
    assert evidence(f"%s0:32 = bcsel %c, %a, 0\n{chain}store_output %s5000") == [FLOAT, UNKNOWN]
