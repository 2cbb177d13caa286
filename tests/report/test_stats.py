import csv
import json
import shutil
import signal
import subprocess
import sys
import time

import pytest

import tepui
from tepui.report.records import complaints

# A pass that does something drastic to the shader whose workgroup has seven invocations.
PLUGIN = """
import os, pathlib, signal, time, tepui

def drastic(context):
    if context.shader.interface.workgroup_size[0] == 7:
        {}
    return False

PASSES = [tepui.Pass("drastic", drastic)]
"""


@pytest.fixture(scope="module")
def shaders(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shaders")
    (folder / "données").mkdir()
    saxpy = (root / "examples/saxpy.comp").read_text()
    for name, size in (("b.spv", "64"), ("a.spv", "7"), ("données/c.spv", "32")):
        (folder / name).write_bytes(tepui.compile(saxpy.replace("64", size), "spirv").binary)
    (folder / "notes.txt").write_text("not a shader")
    (folder / "common.glsl").write_text("float twice(float x) { return x + x; }")
    return folder


def parsed(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_records_come_in_a_stable_order(cli, shaders):
    result = cli("stats", shaders, "-t", "mali-g610", "-t", "gfx1030", "--json", "-j", "2")
    names = [str(shaders / name) for name in ("a.spv", "b.spv", "données/c.spv")]
    records = parsed(result)
    assert [(each["file"], each["target"]) for each in records] == [
        (name, target) for name in names for target in ("mali-g610", "gfx1030")
    ]
    assert {(each["format"], each["spills"], each["occupancy"]) for each in records} == {(1, 0, 1)}


@pytest.mark.parametrize("target", ["gfx1030", "gfx1100", "mali-g52", "mali-g610"])
def test_a_record_has_every_key_of_mesas(root, shaders, target):
    mesa = json.loads((root / f"benchmarks/peers/figures/{target}.jsonl").read_text().partition("\n")[0])
    (record,) = tepui.stats(shaders / "a.spv", target)
    not_ours = {"mesa", "spill_cost", "uniforms_used"}
    assert record.keys() >= mesa.keys() - not_ours | {"compile_ms"}


def test_csv_flattens_and_keeps_failures(cli, shaders, tmp_path):
    result = cli(
        "stats", tmp_path / "gone.spv", shaders / "a.spv", "-t", "mali-g610", "-o", tmp_path / "s.csv"
    )
    failed, compiled = csv.DictReader((tmp_path / "s.csv").read_text().splitlines())
    assert result.exit_code == 1
    assert "cannot read" in failed["error"]
    assert float(compiled["unit_cycles.load_store"]) > 0


def test_the_table_puts_the_worst_first(cli, root, shaders):
    result = cli(
        "stats", shaders / "a.spv", root / "examples/blur.comp", "-t", "gfx1030", "--sort", "lds_bytes"
    )
    heading, first, second, total = (line.split() for line in result.stdout.splitlines())
    assert (heading[-1], first[-1], second[-1], total[-1]) == ("lds_bytes", "1,024", "0", "1,024")


@pytest.mark.parametrize(
    ("budget", "status", "message"),
    [
        (["--max", "spills=0", "--min", "occupancy=50%"], 0, ""),
        (["--max", "instructions=2"], 1, "a.spv: gfx1030: instructions is"),
        (["--min", "waves_per_simd=17"], 1, "under the budget of 17"),
        (["--max", "tuples=9"], 2, "gfx1030 has no statistic 'tuples'"),
        (["--max", "spills"], 2, "such as spills=0"),
    ],
)
def test_budgets(cli, shaders, budget, status, message):
    result = cli("stats", shaders / "a.spv", "-t", "gfx1030", *budget)
    assert result.exit_code == status
    assert message in result.stderr


@pytest.mark.parametrize(
    ("deed", "error"),
    [("os.kill(os.getpid(), signal.SIGKILL)", "worker died"), ("1 / 0", "internal compiler error")],
)
def test_one_shader_costs_only_its_own_record(cli, shaders, tmp_path, deed, error):
    (tmp_path / "plugin.py").write_text(PLUGIN.format(deed))
    result = cli("stats", shaders, "-t", "gfx1030", "--json", "--plugin", tmp_path / "plugin.py")
    failed, *others = parsed(result)
    assert result.exit_code == 1
    assert error in failed["error"]
    assert ["instructions" in each for each in others] == [True, True]


def test_ctrl_c_leaves_the_old_file(shaders, tmp_path):
    started, output = tmp_path / "started", tmp_path / "out.jsonl"
    (tmp_path / "plugin.py").write_text(
        PLUGIN.format(f"pathlib.Path({str(started)!r}).touch(); time.sleep(600)")
    )
    output.write_text("before")
    arguments = ["stats", shaders, "-t", "gfx1030", "--plugin", tmp_path / "plugin.py", "-o", output]
    with subprocess.Popen(
        [sys.executable, "-m", "tepui", *arguments],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        while not started.exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=120)[1] == b"tepui: interrupted\n"
    assert (process.returncode, output.read_text()) == (130, "before")
    assert not list(tmp_path.glob("*.partial"))


def test_a_cluster_with_no_shared_disk_gives_the_same_records(root, shaders, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    folder = shutil.copytree(shaders, tmp_path / "here/shaders")
    shutil.copy(root / "examples/prefix_sum.shader_test", folder)
    (folder / "size.h").write_text("layout(local_size_x = 8) in;\n")
    (folder / "includes.comp").write_text('#version 450\n#include "size.h"\nvoid main() {}\n')
    (folder / "broken.comp").write_text("#version 450\nvoid main() { nothing(); }\n")
    monkeypatch.chdir(tmp_path)
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None, local_directory=tmp_path
    ) as cluster:
        monkeypatch.chdir(folder.parent)  # from where the worker started, these paths lead nowhere
        remote = tepui.stats(["shaders", "gone.spv"], "gfx1030", cluster=cluster.scheduler_address)
    local = tepui.stats(["shaders", "gone.spv"], "gfx1030")
    assert [each | {"compile_ms": 0} for each in remote] == [each | {"compile_ms": 0} for each in local]
    assert [each["file"] for each in remote if "error" in each] == ["shaders/broken.comp", "gone.spv"]


def test_a_budget_does_not_pass_on_a_folder_of_headers(cli, shaders, tmp_path):
    shutil.copy(shaders / "common.glsl", tmp_path)
    result = cli("stats", tmp_path, "-t", "gfx1030", "--max", "spills=0")
    assert result.exit_code == 1
    assert "holds no shaders" in result.stderr


def test_a_folder_names_the_stages_that_it_leaves_out(cli, shaders, tmp_path):
    shutil.copy(shaders / "a.spv", tmp_path / "A.SPV")
    (tmp_path / "lines.geom").write_text("#version 450\n")
    result = cli("stats", tmp_path, "-t", "mali-g52", "--json")
    assert (result.exit_code, len(parsed(result))) == (0, 1)
    assert result.stderr.startswith("tepui: warning: left out")
    assert "lines.geom" in result.stderr
    result = cli("stats", tmp_path, "-t", "gfx1030", "--json")  # which has the stage, so finds no `main`
    assert (result.exit_code, ["error" in each for each in parsed(result)]) == (1, [False, True])


def test_an_error_names_its_targets_unless_all_have_it():
    def failed(file, target, **variant):
        return {"file": file, "target": target, "variant": variant, "error": f"{file}: too large"}

    found = [failed(file, target) for file in "ab" for target in ("gfx1030", "mali-g52")]
    found += [failed("a", "apple-m1"), failed("c", "apple-m1", wave=64), failed("c", "apple-m1", samples=4)]
    assert complaints(found) == [
        "a: too large",
        "b: too large [-t gfx1030 -t mali-g52]",
        "c: too large [-t apple-m1 --wave 64, and 1 more permutation]",
    ]
