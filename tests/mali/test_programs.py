"""Whole shaders through the compiler and the simulators, against the interpreter."""

from pathlib import Path

import pytest

import tepui

SHADERS = Path(__file__).parent / "shaders"
TARGETS = ("mali-g52", "mali-g610")


@pytest.mark.parametrize("target", TARGETS)
def test_case_passes(cli, case, target):
    result = cli("run", case, "-t", target, "-j1")
    assert result.stdout.startswith("PASS"), result.stdout


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("shader", sorted(SHADERS.iterdir()), ids=lambda path: path.name)
def test_machine_code_gives_the_interpreters_bits(shader, target):
    (verdict,) = tepui.check(shader, target, effort=0.3).values()
    assert verdict.status == "PASS", verdict.why


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("option", ["mediump", "push_uniforms"])
def test_options_keep_results(option, target):
    (verdict,) = tepui.check(SHADERS / "functions.frag", target, effort=0.3, **{option: True}).values()
    assert verdict.status == "PASS", verdict.why
