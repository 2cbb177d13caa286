"""A user's own passes and rules, from the command line."""

import pytest

SHADER = """tepui-ir 1
shader stage="compute"
binding kind="storage_buffer"
%a:32 = load_ssbo 0, 0
%b:32 = load_ssbo 0, 4
%both:32 = iand %a, %b
%either:32 = ior %a, %b
%sum:32 = iadd %both, %either
%r:32 = imul %sum, 3
store_ssbo 0, 8, %r
"""


@pytest.fixture
def shader(tmp_path):
    path = tmp_path / "shader.tir"
    path.write_text(SHADER)
    return path


def test_the_pipeline_uses_them(cli, root, shader):
    result = cli("opt", shader, "--check", "--plugin", root / "examples/my_rules.py")
    assert result.exit_code == 0, result.stderr
    assert "ishl" in result.stdout
    assert not any(op in result.stdout for op in ("iand", "ior", "imul"))


def test_check_names_a_wrong_pass(cli, shader, tmp_path):
    plugin = tmp_path / "hasty.py"
    plugin.write_text(
        "from tepui import rewriting\n"
        "PASSES = [rewriting('hasty', lambda _, op: op.args[0] if op.op.name == 'ior' else None)]\n"
    )
    result = cli("opt", shader, "--check", "--plugin", plugin, "--passes", "dead_code,hasty,algebra")
    assert result.exit_code == 1
    assert "hasty changes a result" in result.stderr


def test_check_names_a_pass_that_builds_but_returns_nothing(cli, shader, tmp_path):
    plugin = tmp_path / "quiet.py"
    plugin.write_text(
        "from tepui import operation, rewriting\n"
        "def visit(builder, instr):\n"
        "    if instr.op.name == 'ior':\n"
        "        instr.args[0] = builder.alu(operation('inot'), instr.args[0])\n"
        "PASSES = [rewriting('quiet', visit)]\n"
    )
    result = cli("opt", shader, "--check", "--plugin", plugin, "--passes", "quiet,algebra")
    assert result.exit_code == 1
    assert "quiet changes a result" in result.stderr


def test_a_replacement_of_the_wrong_size_is_not_compiled(cli, root, tmp_path):
    plugin = tmp_path / "narrow.py"
    plugin.write_text(
        "from tepui import rewriting\n"
        "PASSES = [rewriting('narrow', lambda b, op: b.const(16, 1) if op.op.name == 'fmul' else None)]\n"
    )
    result = cli("compile", root / "examples/blur.comp", "-t", "gfx1030", "--plugin", plugin)
    assert result.exit_code == 1
    assert "invalid IR after narrow" in result.stderr


def test_rules_that_undo_each_other_end(cli, shader, tmp_path):
    plugin = tmp_path / "loop.py"
    plugin.write_text(
        "from tepui import exact\nRULES = exact('iand(a, b) -> iand(iand(a, b), iand(b, a))')\n"
    )
    assert cli("opt", shader, "--check", "--plugin", plugin).exit_code == 0


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("RULES = [", "bad.py:1"),
        ("\n1 / 0", "bad.py:2: ZeroDivisionError"),
        ("RULES = ['a']", "exact"),
        ("", "neither"),
    ],
)
def test_a_bad_file_gets_a_message(cli, shader, tmp_path, source, message):
    (tmp_path / "bad.py").write_text(source)
    result = cli("opt", shader, "--plugin", tmp_path / "bad.py")
    assert result.exit_code == 1
    assert message in result.stderr


def test_an_unknown_pass_is_wrong_usage(cli, shader):
    result = cli("opt", shader, "--passes", "polish")
    assert result.exit_code == 2
    assert "dead_code" in result.stderr


def test_a_pass_that_targets_need_cannot_be_disabled(cli, shader):
    result = cli("compile", shader, "-t", "gfx1030", "--disable", "lower")
    assert result.exit_code == 2
    assert "cannot be disabled" in result.stderr
