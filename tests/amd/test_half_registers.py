"""16-bit values share VGPRs where that pays, and give the same results when they do."""

import pytest

import tepui
from tepui.compiler import Compiler
from tepui.frontend.shader import SourceOptions
from tepui.frontend.source import shader_from_text
from tepui.ir.tuning import ALL_HALVES, USUAL
from tepui.ir_text import parse_ir
from tepui.report.pressure import Observer
from tepui.sim.interp import Interpreter
from tepui.sim.load import load
from tepui.targets.base import Options
from tepui.verify.generator import generate
from tepui.verify.trials import difference, run

TARGETS = ["gfx1030", "gfx1100", "gfx1201"]
HEAD = """tepui-ir 1
shader stage="compute" workgroup_size=[{},1,1] shared_bytes={}
binding kind="storage_buffer"
%i:32 = local_index
%at:32 = ishl %i, 2
"""


def crowd(count, invocations=64, shared_bytes=0):
    """A chain of halves that is then summed from its far end, so that all are live at once."""
    lines = ["%h0:16 = load_ssbo 0, %at align=1"]
    lines += [f"%h{n + 1}:16 = ffma %h{n}, %h{n}, -1.5:16" for n in range(count)]
    lines += [f"%s{count}:16 = ffract %h{count}"]
    lines += [f"%s{n}:16 = ffma %s{n + 1}, 0.5:16, %h{n}" for n in reversed(range(count))]
    return HEAD.format(invocations, shared_bytes) + "\n".join([*lines, "store_ssbo 0, %at, %s0 align=1\n"])


def checked(tmp_path, text, target, **options):
    path = tmp_path / "halves.tir"
    path.write_text(text)
    (verdict,) = tepui.check(path, target, effort=0.05, **options).values()
    assert verdict.status == "PASS", verdict.why
    return tepui.compile(path, target, **options)


@pytest.mark.parametrize("target", TARGETS)
def test_two_loads_fill_one_register_with_no_wait_between(tmp_path, target):
    body = """%a:16 = load_ssbo 0, %at base=256 align=1
%b:16 = load_ssbo 0, %at base=514 align=1
store_ssbo 0, %at, %a, %b align=2
"""
    listing = checked(tmp_path, HEAD.format(64, 0) + body, target).assembly
    loads = [n for n, line in enumerate(listing.splitlines()) if "d16" in line]
    assert loads == [loads[0], loads[0] + 1]
    assert "v_perm" not in listing


@pytest.mark.parametrize(("target", "wave"), [("gfx1030", 32), ("gfx1100", 64), ("gfx1201", 32)])
def test_a_crowd_of_halves_gets_all_the_waves(tmp_path, target, wave):
    count = {"gfx1030": 90, "gfx1100": 70, "gfx1201": 120}[target]
    figures = checked(tmp_path, crowd(count), target, wave=wave).stats
    assert (figures["waves_per_simd"], figures["copies"]) == (16, 0)
    assert figures["presched_vgprs"] <= count // 2 + 3


def test_halves_spill_as_halves(tmp_path):
    """A workgroup this large, with LDS, leaves 64 VGPRs."""
    text = crowd(140, 1024, 4) + "store_shared 0, 1 align=2\n"
    program = checked(tmp_path, text, "gfx1030")
    assert "scratch_store_short_d16_hi" in program.assembly
    assert 0 < program.stats["spilled_vgprs"] < 24


def test_a_report_sees_one_program_and_counts_whole_vgprs():
    observer, options = Observer(1), Options()
    options.observe_machine = observer.see
    Compiler("gfx1030", options).compile(parse_ir(crowd(90)))
    (part,) = observer.parts
    assert 45 < part.peak.registers <= part.registers <= 64


@pytest.mark.parametrize("seed", [100, 102])
def test_random_programs_with_every_half_shared(tool, seed):
    tool("glslangValidator")
    program = generate(seed, halves=True)
    spirv = shader_from_text(program.glsl, SourceOptions(stage="compute")).spirv
    expected = run(Interpreter(Compiler("gfx1030").read(spirv), 32), program.trial())
    for target in TARGETS:
        compiler = Compiler(target)
        compiler.options.verify = True
        shader = compiler.read(spirv)
        shader.tuning = USUAL._replace(halves=ALL_HALVES)
        assert not difference(expected, run(load(target, compiler.compile(shader)), program.trial()))
