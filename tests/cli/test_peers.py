"""The harness that compares Tepui with Mesa, on the binaries in tests/mesa."""

import pytest

import mesa_fixtures
from executed import Comparison
from launches import find_evidence
from peer import all_peers, find_peer
from ratios import Pair, print_worst, summary
from tepui.targets.registry import target_names


def pairs(key, *figures):
    return [Pair(f"m{n}", "compute", {key: ours}, {key: theirs}) for n, (ours, theirs) in enumerate(figures)]


def test_a_summary_is_the_geometric_mean_and_the_median_of_what_is_not_zero():
    assert summary(pairs("n", (1, 2), (3, 3), (16, 1), (5, 0), (0, 5)), "n").split() == [
        "2.000",
        "1.000",
        "(3)",
    ]


@pytest.mark.parametrize(("key", "worst"), [("instructions", "m0"), ("threads", "m1")])
def test_the_worst_module_is_the_one_furthest_behind(key, worst, capsys):
    print_worst(pairs(key, (2, 1), (1, 2), (1, 1)), key, 1)
    *_, heading, line = capsys.readouterr().out.splitlines()
    assert "1 of 3 modules" in heading and line.endswith(worst)


@pytest.mark.parametrize("target", sorted({peer.target for peer in all_peers()} & {*target_names()}))
def test_both_binaries_run_on_the_same_inputs(target):
    comparison = Comparison(find_peer(target))
    binary = mesa_fixtures.fixture(comparison.peer, "depth")
    spirv, lanes = mesa_fixtures.spirv_of("depth"), comparison.peer.tepui_backend().device.subgroup_size
    comparison.add_module("depth", spirv, find_evidence("depth", spirv, lanes), binary)
    (pair,) = comparison.pairs
    assert pair.ours.keys() == pair.theirs.keys()
    assert 0.25 < pair.ours["executed"] / pair.theirs["executed"] < 4
    assert comparison.differences == {}


def test_a_binary_of_an_edited_shader_is_refused(monkeypatch):
    monkeypatch.setitem(mesa_fixtures.BODIES, "depth", "c = p;")
    with pytest.raises(mesa_fixtures.StaleFixtureError, match=r"mesa_fixtures\.py"):
        mesa_fixtures.fixture(find_peer("gfx1030"), "depth")
