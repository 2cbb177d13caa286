import pytest

import tepui
from tepui.errors import TepuiError
from tepui.frontend.shader import SourceOptions
from tepui.ir.ops import alu
from tepui.opt.manager import Pass
from tepui.script.backends import TargetBackend
from tepui.script.reader import parse_script
from tepui.script.runner import run_script
from tepui.verify.check import Pipeline
from tepui.verify.reduce import Reducer
from tepui.verify.shrink import shrink

TEST = """[compute shader]
#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { uint data[]; };
void main() {
    uint i = gl_LocalInvocationIndex, other = 3u;
    other += i * i;
    if (i > 0u) {
        data[i + 4u] = other;
        data[i] ^= 6u;
    }
}
[test]
ssbo 0 subdata uint 0 7 7 7 7 0 0 0 0
compute 1 1 1
probe ssbo uint 0 0 == 7 1 1 1
"""


def test_lines_blocks_and_operands_go():
    text = "a;\nif (b) {\nc;\nfor (d) {\nx = (f(1, bug(y + 2)) * (z - 4));\n}\n}\nelse {\ne;\n}\n"
    assert (
        shrink(text, lambda small: "bug(" in small and small.count("{") == small.count("}"))
        == "x = bug(y + 2);\n"
    )


def xor_becomes_or(context):
    wrong = [instr for block in context.blocks() for instr in block.instrs if instr.op is alu.IXOR]
    for instr in wrong:
        instr.op = alu.IOR
    return bool(wrong)


def test_a_miscompile_shrinks_to_a_test_with_the_right_answer(tool):
    tool("glslangValidator")
    pipeline = Pipeline("ir")
    with pytest.raises(TepuiError, match="nothing to reduce"):
        Reducer(pipeline, "wrong.shader_test", SourceOptions()).reduce(TEST)
    pipeline.passes.passes = [Pass("planted", xor_becomes_or)]
    small = Reducer(pipeline, "wrong.shader_test", SourceOptions()).reduce(TEST)
    assert small.startswith("# On ir, planted changes a result")
    assert "^=" in small
    assert "if (" not in small
    assert "other +=" not in small
    assert "probe ssbo uint 0:0 0 == 1" in small
    assert run_script(parse_script(small), TargetBackend("ir")).status == "PASS"


def test_plain_glsl_that_breaks_the_compiler_is_reduced(tmp_path):
    (tmp_path / "broken.py").write_text(
        "import tepui\n"
        "PASSES = [tepui.rewriting('odd', lambda _, instr: 1 // 0 if instr.op.name == 'fsqrt' else None)]\n"
    )
    body = "float y = 1.0;\nvec4 probe;\nprobe = sqrt(gl_FragCoord);\ngl_FragColor = probe;"
    (tmp_path / "a.frag").write_text(f"void main() {{\n{body}\n}}\n")
    text = tepui.reduce(tmp_path / "a.frag", "gfx1030", plugins=tmp_path / "broken.py")
    assert "the pass odd failed" in text
    assert ("sqrt" in text, "float y" in text) == (True, False)
