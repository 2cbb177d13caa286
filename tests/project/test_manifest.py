import random
import re
from pathlib import Path

import pytest

import tepui
from tepui.driver.manifest.patterns import matches
from tepui.driver.manifest.project import Project
from tepui.driver.variants import as_options, request_of

TOP = 'format = 1\ntargets = ["gfx1030"]\n'
EXAMPLES = sorted((Path(__file__).parents[2] / "examples/manifests").glob("*.toml"))


def permutations(file="a.comp", **options):
    return [as_options(request_of(each)) for each in Project(options).recipe(file).permutations]


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("*.comp", "deep/a.comp", True),
        ("./*.comp", "deep/a.comp", False),
        ("post/*.frag", "post/a.frag", True),
        ("post/*.frag", "old/post/a.frag", False),
        ("post\\*.frag", "post/a.frag", True),
        ("post/**/a.*", "post/a.frag", True),
        ("post/**/a.*", "post/x/y/a.frag", True),
        ("vendor/", "x/vendor/a.frag", True),
        ("*.comp", "a.compute", False),
    ],
)
def test_patterns(pattern, path, expected):
    assert matches(pattern, path.split("/")) is expected


def test_products_exclusions_and_what_the_user_gives(write):
    write(
        "tepui.toml",
        TOP + "permute.defines = {A = [false, true], B = [1, 2, 2]}\nexclude = [{defines = {A = 1, B = 2}}]",
    )
    assert permutations() == ["-D B=1", "-D B=2", "-D A=1 -D B=1"]
    assert permutations(defines={"B": 2}) == ["-D B=2"]
    assert permutations(defines={"B": 7}) == ["-D B=7", "-D A=1 -D B=7"]
    assert permutations(defines={"A": 1, "B": 2}) == ["-D A=1 -D B=2"]
    assert permutations(manifest=False) == [""]


def test_a_later_section_wins_and_the_nearest_manifest(write):
    write(
        "tepui.toml",
        """
        format = 1
        permute.defines.A = [1, 2]
        [[shaders]]
        files = "*.hlsl"
        except = "b.*"
        defines.A = 3
        entry = {VS = "vertex", PS = "frag"}
        [[shaders]]
        files = "b.hlsl"
        cases = [{defines.A = 5, wave = 64}, {defines.C = "x y"}]
        """,
    )
    write("own/tepui.toml", "format = 1")
    write("checkout/.git", "")
    assert permutations("x/a.hlsl") == [
        "-D A=3 --entry VS --stage vertex",
        "-D A=3 --entry PS --stage fragment",
    ]
    assert permutations("a.hlsl", entry="PS") == ["-D A=3 --entry PS --stage fragment"]
    for stage in ("frag", "fragment"):
        assert permutations("a.hlsl", stage=stage) == ["-D A=3 --entry PS --stage fragment"]
    assert permutations("a.hlsl", entry="Other") == ["-D A=3 --entry Other"]
    assert permutations("b.hlsl") == ["-D A=5 --wave 64", "-D A=1 -D C=x y", "-D A=2 -D C=x y"]
    assert permutations("own/a.hlsl") == permutations("checkout/a.hlsl") == [""]


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("stage = compute", 3, "not valid TOML"),
        ('\nplugins = ["x.py"]', 4, "unknown key 'plugins'"),
        ("driver = true", 3, "unknown key 'driver'"),
        ('[[shaders]]\nfiles = "a"\n[[shaders]]\nfiles = "b"\ndefine.A = 1', 7, "did you mean 'defines'"),
        ('[[shaders]]\nstage = "compute"', 3, "needs its files"),
        ('[shaders]\nfiles = "a"', 3, "double brackets"),
        ('files = "a"', 3, "belongs below"),
        ('permute.stage = [\n"vertex", # ]\n"pixle",\n]', 5, "unknown stage 'pixle'"),
        ("permute.defines.A = []", 3, "empty list"),
        ("defines.A = [1, 2]", 3, "go under `permute`"),
        ('defines."A B" = 1', 3, "a define is NAME"),
        ("defines.A = 1\npermute.defines.A = [1]", 4, "permuted too"),
        ("defines.A = 1\nexclude = [{defines.B = 1}]", 4, "nothing sets"),
        ("defines.A = 1\nexclude = [{defines.A = 1}]", 4, "leave no permutation"),
        ('include_dirs = ["nowhere"]', 3, "no folder"),
        ('include_dirs = ["a\\b"]', 3, "write paths with /"),
        ("max.spils = 0", 3, "did you mean 'spills'"),
        ("min.occupancy = 50", 3, "from 0 to 1"),
        ("wave = 48", 3, "waves of 48"),
        ("x = " + "[" * 5000, 3, "nested past"),
        ("a." * 5000 + "a = 1", 3, "nested past"),
        ("".join(f"permute.defines.A{n} = [0, 1]\n" for n in range(60)), 62, "the limit is 4,096"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_has_its_line(write, text, line, words):
    write("tepui.toml", TOP + text)
    with pytest.raises(tepui.TepuiError, match=rf"^tepui.toml:{line}: .*{re.escape(words)}"):
        permutations()


def test_the_format_is_checked(write):
    for text in ("", "format = 2", "format = true"):
        write("tepui.toml", text)
        with pytest.raises(tepui.UsageError, match=r"tepui.toml:1: .*format"):
            permutations()


def test_windows_saves_it_alike(write):
    Path("tepui.toml").write_bytes(b"\xef\xbb\xbfformat = 1\r\n# caf\xe9\r\ndefines.A = 1\r\n")
    assert permutations() == ["-D A=1"]


def test_damage_never_gives_a_traceback(write):
    chance = random.Random(1)
    words = re.findall(r'"[^"\n]*"|\w+|\s+|.', EXAMPLES[0].read_text())
    strays = [*words, *"[] {} nan 1979-05-27 cases entry spec max set trips true -1".split()]
    refused = 0
    for _ in range(200):
        damaged = list(words)
        for _ in range(chance.randint(1, 2)):
            damaged[chance.randrange(len(damaged))] = chance.choice(strays)
        write("tepui.toml", "".join(damaged))
        try:
            permutations("a.hlsl")
        except tepui.TepuiError as error:
            refused += error.place.isdecimal()
            assert error.place
    assert refused > 100


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_the_examples_read(example):
    counts = [
        len(permutations(name, manifest=example)) for name in ("a_pass.glsl", "a_luminance_pyramid_pass.glsl")
    ]
    assert counts == {"fsr2": [128, 64], "ggml": [1, 1]}[example.stem]


def test_stats_measures_every_permutation(write, kernel, stats, cli):
    write("a.comp", kernel)
    write("b.comp", kernel.replace("layout(constant_id = 3) ", ""))
    write("c.fx", '#include "size.h"\n[numthreads(SIZE, 1, 1)] void Go() {}')
    write("lib/size.h", "#define SIZE 8")
    write("old/d.comp", "broken")
    write(
        "tepui.toml",
        TOP
        + """shaders = [
            {files = "*.comp", permute.spec.STEPS = [1, 4], spec.TYPO = 1},
            {files = "*.fx", language = "hlsl", entry = "Go", include_dirs = "lib", targets = "mali-g610"},
            {files = "old", skip = true}, {files = "*.farg"},
        ]""",
    )
    one, four, plain, other = stats(".")
    assert [each["variant"] for each in (one, four, plain)] == [{"spec": {"STEPS": n}} for n in "14"] + [{}]
    assert four["instructions"] == one["instructions"] + 3
    assert (other["entry"], other["target"], other["workgroup"]) == ("Go", "mali-g610", [8, 1, 1])
    warnings = cli("stats", ".", "-j1").stderr
    assert "tepui.toml:4: none of these shaders has the specialization constant TYPO" in warnings
    assert "tepui.toml:6: no file matches '*.farg'" in warnings
    for given in ("3=4", "STEPS=4"):
        assert [each["instructions"] for each in stats("a.comp", "--spec", given)] == [four["instructions"]]
    assert "named NOPE; they are STEPS" in cli("stats", "a.comp", "--spec", "NOPE=1").stderr


def test_every_command_reads_it(write, kernel, cli):
    kernel = kernel.replace("0.5", "BIAS")
    write("a.comp", kernel)
    write(
        "a.shader_test",
        f"[compute shader]\n{kernel}[test]\nssbo 0 256\ncompute 1 1 1\nprobe ssbo float 0 0 ~= 2.0\n",
    )
    write("tepui.toml", TOP + 'defines.BIAS = "1.0"\nspec.STEPS = 2\nset.absent = 3')
    for command in ("compile", "explain", "opt", "check"):
        assert cli(command, "a.comp").exit_code == 0, command
        assert cli(command, "a.comp", "-t", "gfx1030", "--manifest", "none").exit_code == 1, command
    assert cli("run", "a.shader_test").exit_code == 0
    assert tepui.run_test("a.shader_test", "ir")
    assert not tepui.run_test("a.shader_test", "ir", spec={3: 1})
    variant = tepui.compile("a.comp", "gfx1030", defines={"BIAS": 2.0}).stats["variant"]
    assert variant == {"defines": {"BIAS": "2.0"}, "spec": {"STEPS": "2"}}
    assert "overwrite this input" in cli("stats", "a.comp", "-o", "tepui.toml").stderr


def test_profile_and_tune_read_it(write, kernel, cli):
    write("a.comp", kernel.replace("0.5", "BIAS").replace("STEPS;", "STEPS * WAYS;"))
    write("tepui.toml", TOP + "defines = {BIAS = 0.5, WAYS = 1}\nspec.STEPS = 2\nset.absent = 3\ntrips.7 = 9")
    profiled = cli("profile", "a.comp", "--groups", "1")
    assert profiled.exit_code == 0, profiled.stderr
    tuned = cli("tune", "a.comp", "--groups", "1", "--vary", "WAYS=1,2")
    assert tuned.exit_code == 0, tuned.stderr


def test_budgets_and_gates_name_the_permutation(write, kernel, cli):
    write("a.comp", kernel)
    write(
        "tepui.toml",
        TOP + "permute.defines = {SLOW = [false, true], IDLE = [0, 1]}\nmax = {cycles = 0, spills = 0}",
    )
    assert cli("stats", ".", "-o", "old.jsonl").exit_code == 0  # gfx1030 has no `cycles`
    over = cli("stats", ".", "-t", "mali-g610")
    assert over.exit_code == 1
    assert "a.comp [-D IDLE=1 -D SLOW=1]: mali-g610: cycles is" in over.stderr
    assert cli("stats", ".", "-t", "mali-g610", "--max", "cycles=99").exit_code == 0
    assert "first of its 4 permutations (-D IDLE=0)" in cli("compile", "a.comp").stderr

    write("a.comp", kernel.replace("x = sin(x);", "x = IDLE == 1 ? sin(cos(x)) : sin(x);"))
    cli("stats", ".", "-o", "new.jsonl", "-D", "SHARED")
    lines = Path("new.jsonl").read_text().splitlines()
    Path("new.jsonl").write_text("\n".join(reversed(lines)))
    gate = cli("diff", "old.jsonl", "new.jsonl", "--fail-on", "each:instructions=0")
    assert re.findall(r"a.comp \[(.*)\]: instructions", gate.stderr) == ["-D IDLE=1 -D SLOW=1"]

    write("a.comp", kernel.replace("x = sin(x);", "oops"))
    assert "[-D IDLE=0 -D SLOW=1, and 1 more" in cli("stats", ".", "-o", "new.jsonl").stderr
    gate = cli("diff", "old.jsonl", "new.jsonl", "--fail-on", "spills=0")
    assert re.findall(r"\[(.*)\] no longer", gate.stderr) == ["-D IDLE=0 -D SLOW=1", "-D IDLE=1 -D SLOW=1"]


def test_diff_of_one_shader_blames_the_edit(write, kernel, cli):
    write("old.comp", kernel)
    write("new.comp", kernel.replace("void main", "\n\nvoid main").replace("#ifdef", "x = sqrt(x);\n#ifdef"))
    result = cli("diff", "old.comp", "new.comp", "-t", "gfx1030", "--fail-on", "instructions=0")
    assert result.exit_code == 1
    assert re.search(r"^ *10 +0 -> [\d.]+ +0 -> 1  \+ x = sqrt\(x\);$", result.stdout, re.MULTILINE)
    assert re.findall(r"^([-+]) (\w+)", result.stdout, re.MULTILINE) == [("+", "v_sqrt_f32_e32")]


def test_init_drafts_and_never_overwrites(write, kernel, cli, stats):
    write("post/a.comp", kernel.replace("void main", '#include "lib/ü.h"\nvoid main'))
    write("cömmon/lib/ü.h", "")
    assert cli("init", "-t", "gfx1030").exit_code == 0
    drafted = Path("tepui.toml").read_text("utf-8")
    assert len(stats(".")) == 1
    write("tepui.toml", re.sub(r"# (permute|spec|max)", r"\1", drafted))
    assert [each["variant"].get("defines") for each in stats(".")] == [None, {"SLOW": "1"}]
    write("tepui.toml", "mine")
    assert cli("init").exit_code == 2
    assert Path("tepui.toml").read_text() == "mine"


@pytest.mark.parametrize(
    ("target", "variant"), [("gfx1030", {"wave": 64}), ("mali-g610", {"mediump": False}), ("spirv", {})]
)
def test_each_target_takes_the_options_that_it_has(write, target, variant):
    write("tepui.toml", TOP + "wave = 64\nmediump = false\npush_uniforms = true")
    write("a.tir", 'tepui-ir 1\nshader stage="compute"\n')
    assert tepui.compile("a.tir", target).stats["variant"] == variant
    assert tepui.stats("a.tir", target)[0]["variant"] == variant
    assert tepui.check("a.tir", target, effort=0)["compute"].status == "INCONCLUSIVE"
    with pytest.raises(tepui.UsageError, match="waves of 16"):
        tepui.compile("a.tir", "mali-g610", wave=64)
