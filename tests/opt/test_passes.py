"""Each file in passes/ says how to run `tepui opt` on it, and what filecheck should then find."""

from pathlib import Path

import pytest
from filecheck.finput import FInput
from filecheck.matcher import Matcher
from filecheck.options import parse_argv_options
from filecheck.parser import Parser

FILES = sorted((Path(__file__).parent / "passes").glob("*.tir"))


def arguments(path):
    return path.read_text().partition("\n")[0].removeprefix("// RUN:").split()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_output(cli, path):
    result = cli("opt", path, *arguments(path))
    assert result.exit_code == 0, result.stderr
    options = parse_argv_options(["filecheck", str(path)])
    assert Matcher(options, FInput("output", result.stdout), Parser.from_opts(options)).run() == 0, (
        result.stdout
    )


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_results_are_unchanged(cli, path):
    result = cli("opt", path, "--check", *arguments(path))
    assert result.exit_code == 0, result.stderr
