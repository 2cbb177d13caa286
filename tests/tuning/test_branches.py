"""The hints for the C compiler reach only the code that they were recorded for."""

import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
MODULE = Path("__native_tepui___opt___sink.c")
C = """\
char CPyDef_sink___run(char a, char b) {
    if (unlikely(a == 2)) goto CPyL3;
    if (!a) goto CPyL1;
    if (b) {
        goto CPyL2;
    }
}
char CPyDef_sink___unused(void) {
}
char CPyDef_sink_____top_level__(void) {
}
"""


@pytest.fixture
def with_hints(tmp_path):
    (tmp_path / "branches.py").write_bytes((ROOT / "tuning/branches.py").read_bytes())
    branches = runpy.run_path(str(tmp_path / "branches.py"))
    functions = branches["functions_in"](C)
    letters = branches["letter"](3, 1) + branches["letter"](0, 0)
    shape = branches["shape"](functions["Def:run"]["body"])
    record = f"opt/sink {branches['checksum'](functions)}\n Def:run {shape} {letters}\n"
    (tmp_path / "branches.txt").write_text(record)
    return branches["with_hints"]


def test_recorded_code_is_hinted(with_hints):
    expected = C.replace("(!a)", "(CHANCE(!a, 0.25))")
    assert with_hints(MODULE, C) == expected.replace("}\nchar", "}\nNEVER_RUN char")


def test_edited_code_is_left_alone(with_hints):
    edited = C.replace("(b)", "(!b)").replace("unused", "added")
    assert with_hints(MODULE, edited) == edited
    assert with_hints(Path("__native_tepui___opt___new.c"), C) == C
