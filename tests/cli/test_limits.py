"""Input past each stated limit is refused with a message that names it."""

import numpy as np
import pytest

import tepui
from tepui import limits

HEAD = "#version 450\nlayout(binding = 0) buffer Data { uint d[]; };\n"
SCRIPT = f"[compute shader]\n{HEAD}void main() {{ d[0] = 1u; }}\n[test]\n"


def doubling(first, link, count=40):
    return first + "".join(link.format(n + 1, n) for n in range(count))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (HEAD + "/" * limits.FILE_BYTES, "limit of 16 MiB"),
        (HEAD + "void main() {" + "if (d[0] > 1u) {" * 2000 + "}" * 2001, "nested past"),
        ("tepui-ir 1\n" + "loop {\n" * 2000, "nested more than 1023"),
        ("tepui-ir 1\n" + "barrier\n" * limits.INSTRUCTIONS, "1,000,000 lines"),
    ],
    ids=["size", "nested source", "nested IR", "long IR"],
)
def test_a_shader(source, message):
    with pytest.raises(tepui.LimitError, match=message):
        tepui.compile(source, "gfx1030", stage="compute")


@pytest.mark.skipif("sys.platform != 'linux'")
def test_macros_that_never_stop_expanding(monkeypatch):
    monkeypatch.setattr(limits, "PREPROCESSOR_SECONDS", 1)
    source = doubling("#define A0 x++;\n", "#define A{0} A{1} A{1}\n") + "void main() { A40 }\n"
    with pytest.raises(tepui.LimitError, match="1 seconds"):
        tepui.compile(source, "gfx1030", stage="fragment")


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ("ssbo 0 4000000000", "buffers are over the limit of 512 MiB"),
        ("".join(f"texture rgbw {unit} (4096, 4096)\n" for unit in range(3)), "textures are over the limit"),
        ("ssbo 0 4\ncompute 65535 65535 1", "67,108,864 invocations"),
    ],
)
def test_a_script(tmp_path, commands, message):
    (tmp_path / "big.shader_test").write_text(SCRIPT + commands)
    assert message in tepui.run_test(tmp_path / "big.shader_test", "ir").why


@pytest.mark.parametrize("target", ["ir", "gfx1030", "mali-g52", "mali-g610"])
def test_an_access_counts_as_several_steps(target):
    shader = tepui.compile(HEAD + "void main() { while (d[0] == 0u) d[1]++; }\n", target, stage="compute")
    data = np.zeros(2, np.uint32)
    with pytest.raises(tepui.LimitError, match="limit of 1,000 steps"):
        shader.dispatch(1, d=data, step_limit=1000)
    assert 20 <= data[1] <= 1000 // (2 * limits.ACCESS_STEPS)
