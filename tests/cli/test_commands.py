import subprocess
import sys

import pytest

import tepui

MACHINES = "gfx1030 gfx1100 gfx1201 mali-g52 mali-g610 adreno-660 adreno-740 apple-m1 mali-t860".split()


@pytest.fixture(scope="module")
def spirv(root, tmp_path_factory):
    path = tmp_path_factory.mktemp("spirv") / "blur.spv"
    path.write_bytes(tepui.compile(root / "examples/blur.comp", "spirv").binary)
    return path


@pytest.mark.parametrize("target", MACHINES)
def test_the_listing_is_the_binary_disassembled(cli, spirv, tmp_path, target):
    listing, _, summary = cli("compile", spirv, "-t", target).stdout.rpartition("\n\n; ")
    assert "occupancy 100%" in summary
    assert "Assumes" in summary
    assert cli("compile", spirv, "-t", target, "--emit", "bin", "-o", tmp_path / "blur.bin").exit_code == 0
    assert cli("disasm", tmp_path / "blur.bin", "-t", target).stdout.split() == listing.split()


def test_ir_text_compiles_again(cli, spirv, tmp_path):
    cli("compile", spirv, "-t", "gfx1030", "--emit", "ir", "-o", tmp_path / "blur.tir")
    assert "s_barrier" in cli("compile", tmp_path / "blur.tir", "-t", "gfx1030").stdout


@pytest.mark.parametrize("option", ["--no-mediump", "--mediump", "-DA"])
def test_records_take_no_option_for_compiling(cli, root, option):
    records = root / "tests/samples/records-1.jsonl"
    result = cli("diff", records, records, option)
    assert result.exit_code == 2 and "records are compiled already" in result.stderr


def test_elf_is_for_amd_only(cli, spirv):
    assert cli("compile", spirv, "-t", "gfx1030", "--emit", "elf").stdout_bytes.startswith(b"\x7fELF")
    assert cli("compile", spirv, "-t", "mali-g610", "--emit", "elf").exit_code == 2


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["-t", "gfx9000"],
        ["-t", "mali-g52", "--wave", "64"],
        ["-t", "gfx1030", "--spec", "size"],
        ["-t", "gfx1030", "--stage", "raster"],
        ["-t", "gfx1030", "-D", "1x"],
        ["-t", "gfx1030", "--disable", "nothing"],
    ],
)
@pytest.mark.parametrize("command", ["compile", "stats", "check", "explain"])
def test_wrong_usage_exits_2(cli, spirv, command, options):
    result = cli(command, spirv, *options)
    assert (result.exit_code, result.stdout) == (2, "")


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("missing.comp", None, "missing.comp: cannot read it"),
        ("typo.comp", b"#version 450\nvoid main() {\n  nothing();\n}\n", "typo.comp:3"),
        ("empty.spv", b"", "empty.spv"),
        ("headless.tir", b'shader stage="compute"\n', "headless.tir:1: IR text begins with `tepui-ir 1`"),
        ("huge.spv", bytes(17 << 20), "limit of 16 MiB"),
    ],
    ids=["missing", "typo", "empty", "headless", "huge"],
)
def test_bad_input_exits_1_and_leaves_the_output_alone(cli, tmp_path, name, contents, message):
    if contents is not None:
        (tmp_path / name).write_bytes(contents)
    output = tmp_path / "out.s"
    output.write_text("before")
    result = cli("compile", tmp_path / name, "-t", "gfx1030", "-o", output)
    assert (result.exit_code, output.read_text()) == (1, "before")
    assert message in result.stderr
    assert "internal" not in result.stderr


@pytest.mark.parametrize("command", ["compile", "stats", "explain", "disasm"])
def test_an_output_that_is_the_input_or_has_no_folder_is_refused_first(cli, tmp_path, command):
    (source := tmp_path / "a.comp").write_text("not even a shader")
    result = cli(command, source, "-t", "gfx1030", "-o", source)
    assert (result.exit_code, source.read_text()) == (2, "not even a shader")
    result = cli(command, source, "-t", "gfx1030", "-o", tmp_path / "gone/out")
    assert result.exit_code == 1
    assert "no such folder" in result.stderr


def test_a_bug_is_called_one_and_names_its_pass(cli, spirv, tmp_path):
    plugin = tmp_path / "broken.py"
    plugin.write_text("import tepui\nPASSES = [tepui.Pass('halve', lambda context: 1 // 0)]\n")
    result = cli("compile", spirv, "-t", "gfx1030", "--plugin", plugin)
    assert result.exit_code == 1
    for words in ("internal compiler error", "halve", "tepui reduce"):
        assert words in result.stderr


def test_the_stages_of_a_script_are_linked(cli, tmp_path):
    path = tmp_path / "pair.shader_test"
    path.write_text(
        "[vertex shader]\n#version 450\nlayout(location = 0) in vec4 p;\n"
        "layout(location = 0) out float unread;\n"
        "void main() { gl_Position = p; unread = sin(p.x); }\n"
        "[fragment shader]\n#version 450\nlayout(location = 0) out vec4 c; void main() { c = vec4(1); }\n"
    )
    result = cli("compile", path, "-t", "gfx1030", "--stage", "vertex")
    assert "linked to its fragment shader" in result.stdout
    assert "v_sin" not in result.stdout
    assert cli("compile", path, "-t", "gfx1030", "--emit", "bin").exit_code == 2


def test_compiling_imports_no_heavy_library(spirv):
    command = [sys.executable, "-X", "importtime", "-m", "tepui", "compile", spirv, "-t", "gfx1030"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.split()[-1] for line in log.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "z3", "rich", "jinja2", "scipy", "multiprocessing"}


def test_targets_and_version(cli):
    listed = [line.split()[0] for line in cli("targets").stdout.splitlines()]
    assert listed == [*MACHINES, "spirv", "ir", "vulkan"]
    assert cli("--version").stdout.endswith(("(mypyc build)\n", "(plain Python build)\n"))


@pytest.mark.parametrize("command", ["compile", "explain", "opt", "stats", "check"])
def test_every_command_that_compiles_takes_jobs(cli, root, command):
    assert cli(command, root / "tests/opt/passes/fuse.tir", "-t", "gfx1030", "-j", "1").exit_code == 0


@pytest.mark.parametrize("command", ["stats", "check", "run"])
def test_a_bug_in_one_of_many_files_says_how_to_reduce_it(cli, root, tmp_path, command):
    plugin = tmp_path / "broken.py"
    plugin.write_text("import tepui\nPASSES = [tepui.rewriting('halve', lambda builder, instr: 1 // 0)]\n")
    result = cli(command, root / "examples/quarters.shader_test", "-t", "gfx1030", "--plugin", plugin)
    assert result.exit_code == 1
    assert "internal compiler error: the pass halve failed" in result.output
    assert "tepui reduce" in result.stderr


@pytest.mark.parametrize("target", ["ir", "gfx1030", "mali-g610"])
def test_a_run_names_the_header_that_a_line_is_in(cli, tmp_path, target):
    (tmp_path / "stray.h").write_text("\nvoid stray() { data[gl_LocalInvocationIndex + 9u] = 1u; }\n")
    (tmp_path / "a.shader_test").write_text(
        "[compute shader]\n#version 450\nlayout(binding = 0) buffer Data { uint data[]; };\n"
        '#include "stray.h"\nvoid main() { data[0] = 2u; stray(); }\n[test]\nssbo 0 8\ncompute 1 1 1\n'
    )
    result = cli("run", tmp_path / "a.shader_test", "-t", target, "--trace", "0")
    assert f"{tmp_path / 'stray.h'}:2: warning: out of range" in result.stderr
    assert "stray.h:2 " in result.stdout
    outcome = tepui.run_test(tmp_path / "a.shader_test", target, trace_lane=0)
    assert outcome.trace == result.stdout.splitlines()[:-2]
    assert outcome.out_of_range[0].startswith(f"{tmp_path / 'stray.h'}:2: store")


@pytest.mark.parametrize("target", MACHINES)
def test_code_that_is_cut_short_is_refused_with_its_name(cli, target, tmp_path):
    (tmp_path / "cut.bin").write_bytes(b"\xff" * 7)
    result = cli("disasm", tmp_path / "cut.bin", "-t", target)
    assert result.exit_code == 1
    assert "cut.bin" in result.stderr
    assert "internal" not in result.stderr
