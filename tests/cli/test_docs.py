"""Runs the examples in the README, the docs and each command's --help, in a folder that holds examples/.

In order down a page: a block fenced with `title="NAME"` is saved as that file; a `python` block is executed,
and the test functions that it defines are called; in a `sh` or `console` block, each command that starts with
`tepui` is run by the shell. It must exit 0, or as a comment `# exits 1` says. One marked `# slow` runs only
with TEPUI_SLOW_TESTS=1.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tepui
from tepui.cli.main import COMMANDS

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)(?: title=\"([^\"]+)\")?\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copytree(ROOT / "tests/cases", tmp_path / "tests/cases")
    (tmp_path / "benchmarks").symlink_to(ROOT / "benchmarks")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(tepui.__file__).parent.parent))
    return tmp_path


def run_commands(text):
    for line in text.replace("\\\n", " ").splitlines():
        command = line.strip().removeprefix("$ ")
        for script in re.findall(r"\b(?:benchmarks|scripts)/[\w/.-]*\w", command):
            assert (ROOT / script).exists(), command
        if not command.startswith("tepui "):
            continue
        if "# slow" in command and not os.environ.get("TEPUI_SLOW_TESTS"):
            continue
        if "-t vulkan" in command and not os.environ.get("VK_DRIVER_FILES"):
            continue
        program = f'tepui() {{ {shlex.quote(sys.executable)} -m tepui "$@"; }}\n{command}'
        done = subprocess.run(["bash", "-c", program], capture_output=True, text=True, errors="replace")
        expected = re.search(r"# exits (\d)", command)
        assert done.returncode == (int(expected[1]) if expected else 0), f"{command}\n{done.stderr}"
        assert "internal compiler error" not in done.stderr, command


def run_python(code, names):
    before = set(names)
    exec(compile(code, "<docs>", "exec"), names)
    for name in sorted(set(names) - before):
        if name.startswith("test_"):
            names[name]()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, folder):
    text, names = page.read_text(), {}
    for link in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", FENCE.sub("", text)):
        assert (page.parent / link).exists(), f"{page.name} links to {link}"
    for language, title, body in FENCE.findall(text):
        if title:
            (folder / title).parent.mkdir(parents=True, exist_ok=True)
            (folder / title).write_text(body)
        if language == "python":
            run_python(body, names)
        elif language in ("sh", "bash", "console"):
            run_commands(body)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_that_runs(cli, command, folder):
    example = cli(command, "--help").stdout.partition("Example")[2].partition("Options:")[0]
    assert f"tepui {command}" in example
    run_commands(example)


def test_the_api_page_names_every_export():
    page = (ROOT / "docs/api.md").read_text()
    for name in tepui.__all__:
        assert callable(getattr(tepui, name)), name
        assert re.search(rf"`(tepui\.)?{name}\b", page), name
