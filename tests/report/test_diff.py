import json

import pytest

import tepui
from tepui.report.diff import compare, mean_interval
from tepui.report.record_files import load
from tepui.report.shader_diff import without_numbering


def record(file, **figures):
    return {"format": 1, "file": file, "stage": "compute", "target": "gfx1030", **figures}


@pytest.fixture
def diff(cli, tmp_path):
    def run(old, new, *options):
        for name, records in (("old", old), ("new", new)):
            (tmp_path / name).write_text("".join(json.dumps(each) + "\n" for each in records))
        return cli("diff", tmp_path / "old", tmp_path / "new", *options)

    return run


OLD = [record("a", instructions=100, occupancy=1.0), record("b", instructions=200, occupancy=0.5)]
OLD += [record("c", instructions=700, occupancy=0.5)]
NEW = [record("a", instructions=130, occupancy=1.0), record("b", instructions=190, occupancy=1.0), OLD[2]]


def test_totals_helped_and_hurt(diff):
    result = diff(OLD, NEW)
    assert result.exit_code == 0
    assert "total instructions in shared programs: 1,000 -> 1,020 (+2.00%)" in result.stdout
    assert "instructions in affected programs: 300 -> 320 (+6.67%)" in result.stdout
    assert "hurt   a: 100 -> 130 (+30.00%)" in result.stdout
    assert "helped b: 0.5 -> 1 (+100.00%)" in result.stdout


@pytest.mark.parametrize(
    ("old", "new", "gate", "status"),
    [
        (OLD, NEW, "instructions=1%", 1),
        (OLD, NEW, "instructions=2%", 0),
        (OLD, NEW, "instructions=19", 1),
        (NEW, OLD, "instructions=0", 0),
        (OLD, NEW, "occupancy=0", 0),
        (NEW, OLD, "occupancy=5%", 1),
        (OLD, NEW, "tuples=1%", 2),
        (OLD, NEW, "instructions", 2),
        ([record("a", spills=0)], [record("a", spills=1)], "spills=50%", 1),
        (OLD, [*OLD[:2], {"file": "c", "error": "broken"}], "instructions=99%", 1),
        (OLD, OLD[:2], "instructions=0", 1),
        (OLD[:2], OLD, "instructions=0", 0),
        (OLD, [*OLD, {"file": "d", "error": "broken"}], "instructions=99%", 1),
        ([*OLD, {"file": "d", "error": "no"}], [*OLD, {"file": "d", "error": "no"}], "instructions=0", 0),
        ([*OLD, record("a", instructions=1, target="mali-g52")], OLD, "instructions=0", 1),
        (OLD, [each | {"target": "gfx1100"} for each in OLD], "instructions=0", 1),
        (OLD, [record("z", instructions=1)], "instructions=0", 1),
    ],
)
def test_gates(diff, old, new, gate, status):
    assert diff(old, new, "--fail-on", gate).exit_code == status


def test_gained_and_lost():
    old = [record("a", spills=0), {"file": "b", "error": "no"}, record("c", spills=0)]
    new = [{"file": "a", "error": "why"}, record("b", spills=0), record("d", spills=0)]
    (part,) = compare(old, new).targets
    assert (part.lost, part.gained, part.removed, part.added) == ({"a": "why"}, ["b"], ["c"], ["d"])


def test_targets_and_stages_are_kept_apart():
    old = [record("a", spills=n, target=t, stage=s) for n, (t, s) in enumerate(["xv", "xf", "yv", "yf"])]
    parts = compare(old, old[::-1]).targets
    assert [(part.target, part.shared, part.statistics["spills"].affected) for part in parts] == [
        ("x", 2, []),
        ("y", 2, []),
    ]


def test_two_checkouts_pair_up():
    old = [record("base/fx/a", spills=1), record("base/ui/a", spills=2)]
    new = [record("/ci/head/ui/a", spills=2), record("/ci/head/fx/a", spills=1)]
    (part,) = compare(old, new).targets
    assert (part.shared, part.statistics["spills"].affected) == (2, [])


def test_confidence_interval_matches_the_t_table():
    assert mean_interval([1, 2, 3, 4, 5]) == pytest.approx((3 - 1.9632, 3 + 1.9632), abs=1e-4)


def test_reads_mesas_records(root):
    figures = root / "benchmarks/peers/figures"
    (part,) = compare(load(figures / "gfx1030.jsonl"), load(figures / "gfx1100.jsonl")).targets
    assert (part.target, part.shared) == ("gfx1030 -> gfx1100", 434)
    assert {"spills", "occupancy"} <= part.statistics.keys()


def test_names_stay_text_in_markdown(diff):
    name = "a|<img src=x>`b"
    result = diff([record(name, spills=1)], [record(name, spills=2)], "--markdown")
    assert "| `` a\\|<img src=x>`b `` |" in result.stdout


@pytest.mark.parametrize(
    "line",
    [
        "file,stage",
        "[1]",
        '{"file": "a", "stage": "Compute"}',
        '{"file": 3}',
        '{"file": "a", "format": 9}',
        '{"file": "a", "spills": NaN}',
    ],
)
def test_a_bad_record_is_named(cli, tmp_path, line):
    path = tmp_path / "bad.jsonl"
    path.write_text(f"\ufeff{json.dumps(OLD[0])}\r\n\r\n{line}\r\n")
    result = cli("diff", path, path)
    assert result.exit_code == 1
    assert f"{path}:3: not a stats record" in result.stderr


def test_a_shader_listed_twice_counts_twice():
    old = [record("a", wave=32, spills=1), record("a", wave=64, spills=2)]
    (part,) = compare(old, [record("a", wave=32, spills=5), old[1]]).targets
    assert (part.statistics["spills"].old, part.statistics["spills"].new) == (3, 7)


@pytest.mark.parametrize("record", [{"instructions": 3}, {"file": "a", "instructions": 1e308}, "a"])
def test_records_given_as_a_list_are_checked_too(record):
    with pytest.raises(tepui.TepuiError, match="item 0: not a stats record"):
        tepui.diff([record], [])


def test_a_removal_can_be_allowed_but_a_broken_rename_cannot(diff):
    gate = ("--fail-on", "instructions=0", "--allow-removed")
    assert diff([*OLD, record("a", instructions=1, target="mali-g52")], OLD[:2], *gate).exit_code == 0
    result = diff(OLD, [*OLD[:2], record("renamed", error="a typo")], *gate)
    assert result.exit_code == 1
    assert "BROKEN, new and does not compile: 1\n  renamed: a typo" in result.stdout


def test_entry_points_pair_by_name():
    old = [record("a", entry=name, spills=n) for n, name in enumerate(["blur", "copy", "gone", "sum"])]
    new = [record("a", entry="sum", error="no"), old[1], old[0], record("a", entry="fresh", error="bad")]
    (part,) = compare(old, new).targets
    assert (part.shared, part.statistics["spills"].affected) == (2, [])
    assert (part.lost, part.broken, part.removed) == ({"a (sum)": "no"}, {"a (fresh)": "bad"}, ["a (gone)"])


def test_a_record_with_no_entry_pairs_with_main_or_the_only_one():
    new = [record("a", entry="other", spills=9), record("a", entry="main", spills=1)]
    (part,) = compare(
        [record("a", spills=1), record("b", spills=2)], [*new, record("b", entry="cs", spills=2)]
    ).targets
    assert (part.shared, part.statistics["spills"].affected, part.added) == (2, [], ["a (other)"])


@pytest.mark.parametrize("form", [[], ["--markdown"]])
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ({"variant": {}}, {"variant": {"wave": 64}}, "options: the defaults -> --wave 64 (1 shader)"),
        ({}, {"variant": {"defines": {"N": "2"}, "mediump": True}}, "not recorded -> -D N=2 --mediump"),
        ({"wave": 64}, {"wave": 32, "variant": {}}, "wave size: 64 -> 32"),
        ({"compiler": "tepui 1"}, {"compiler": "tepui 2"}, "compiler: tepui 1 -> tepui 2"),
    ],
)
def test_a_difference_in_options_is_mentioned(diff, old, new, words, form):
    old, new = [record("a", spills=0, **old)], [record("a", spills=0, **new)]
    assert words in diff(old, new, *form).stdout
    assert "differ" not in diff(new, new, *form).stdout


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("global_load_dwordx2 v[0:1], v4, s[2:3]", "global_load_dwordx2 v[6:7], v9, s[4:5]", True),
        ("load r4_r5, du8, r1, i32, xy, a", "load r8_r9, du8, r2, i32, xy, a", True),
        ("jmp_any -740 ; at_2a0", "jmp_any -746 ; at_2b0", True),
        ("v_add_u32 v0, v1, v2", "v_add_u16 v0, v1, v2", False),
        ("LOAD.i32 @r0, r2", "LOAD.i128 @r0, r2", False),
        ("sam (u32)(x)r0.x", "sam (u16)(x)r0.x", False),
        ("load r4, du8, r1, i32, x, a", "load r4, du8, r1, i16, x, a", False),
        ("fadd r0, r1, r2", "fadd r0l, r1l, r2l", False),
    ],
)
def test_listings_differ_by_types_and_not_by_registers(old, new, is_same):
    assert (without_numbering(old) == without_numbering(new)) is is_same
