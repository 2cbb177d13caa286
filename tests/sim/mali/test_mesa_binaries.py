"""The simulators earn their trust on code that another compiler wrote."""

import pytest

import mali_peer as peer
from pictures import BODIES, picture_scene, picture_spirv, share_different
from tepui.compiler import Compiler
from tepui.frontend.shader import SourceOptions
from tepui.script.reader import read_script
from tepui.script.runner import run_file
from tepui.script.shaders import script_shaders
from tepui.sim.mali import load
from tepui.targets.mali.bifrost.isa.decoder import decode
from tepui.targets.mali.bifrost.isa.encoder import encode
from tepui.targets.mali.bifrost.statistics import statistics
from tepui.verify import trials

TOO_SLOW_FOR_MESA = "pressure_320_divergent"
# Mesa 25.0's pressure scheduler moves a load of shared memory below a store to the same place.
MISCOMPILED = "prefix_sum"
# Mesa has no demote, and rounds the level that textureQueryLod reports whatever the sampler.
PICTURES = [name for name in BODIES if name not in ("demote", "query_level")]

pytestmark = [pytest.mark.parametrize("chip", peer.TARGETS), pytest.mark.usefixtures("panfrost")]


def test_cases_pass_from_mesas_binaries(chip, cases):
    paths = [path for name, path in cases.items() if name not in (TOO_SLOW_FOR_MESA, MISCOMPILED)]
    modules = [script_shaders(read_script(str(path)), SourceOptions())["compute"].spirv for path in paths]
    peer.prefetch(modules, chip)
    outcomes = [run_file(str(path), peer.mesa_backend(chip)) for path in paths]
    assert [str(outcome) for outcome in outcomes if outcome.status != "PASS"] == []
    if chip == "mali-g52":
        for binary in (peer.mesa_binary(module, chip) for module in modules):
            assert encode(decode(binary.code)) == binary.code
            ours = statistics(binary.code, [])
            for key in ("instructions", "tuples", "clauses", "cycles", "threads", "code_bytes"):
                assert ours[key] == pytest.approx(binary.record[key], abs=1e-4)


def test_mesas_prefix_sum_is_right_only_without_its_pressure_scheduler(chip, cases, monkeypatch):
    assert "expected 1, actual 0" in run_file(str(cases[MISCOMPILED]), peer.mesa_backend(chip)).why
    monkeypatch.setenv("BIFROST_MESA_DEBUG", "nopsched")
    assert run_file(str(cases[MISCOMPILED]), peer.mesa_backend(chip)).status == "PASS"


@pytest.mark.parametrize("name", PICTURES)
def test_the_same_picture_from_mesas_binary_and_ours(chip, name):
    peer.prefetch([picture_spirv(each) for each in PICTURES], chip)
    trial, reference = picture_scene(name)
    theirs = trials.run(peer.mesa_binary(picture_spirv(name), chip).simulator(), trial)
    compiler = Compiler(chip)
    ours = trials.run(load(compiler.compile(compiler.read(picture_spirv(name)))), trial)
    assert ours.arrays.keys() == theirs.arrays.keys() >= reference.arrays.keys()
    shares = [
        share_different(reference, *pair) for pair in ((reference, ours), (reference, theirs), (ours, theirs))
    ]
    assert shares == [0, 0, 0]
