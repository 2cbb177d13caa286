"""Fragment shaders give the same picture from the interpreter, from ACO's binary and from ours."""

import pytest

from amd_peer import CHIPS, aco_binary, label, prefetch, tepui_simulator
from pictures import BODIES, picture_scene, picture_spirv, share_different
from tepui.verify import trials


@pytest.fixture(scope="module")
def modules(aco, tool):
    tool("glslangValidator", "glslang")
    modules = {name: picture_spirv(name) for name in BODIES}
    for chip in CHIPS:
        prefetch(list(modules.values()), chip)
    return modules


@pytest.fixture(scope="module", params=BODIES)
def scene(request, modules):
    return modules[request.param], *picture_scene(request.param)


@pytest.mark.parametrize("chip", CHIPS, ids=label)
def test_the_same_picture(scene, chip):
    spirv, trial, reference = scene
    theirs = trials.run(aco_binary(spirv, chip).simulator(), trial)
    assert theirs.arrays.keys() >= reference.arrays.keys()
    assert share_different(reference, reference, theirs) == 0
    ours = trials.run(tepui_simulator(spirv, chip), trial)
    assert ours.arrays.keys() == theirs.arrays.keys()
    assert share_different(reference, ours, theirs) == 0
