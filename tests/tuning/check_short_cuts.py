"""Holds the short cuts of tuning/ to what plain Python does. It needs a C compiler, so it is run by name:

pytest tests/tuning/check_short_cuts.py
"""

import gc
import importlib
import itertools
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
OPERATIONS = Path(__file__).with_name("operations.py")
PLAIN = runpy.run_path(str(OPERATIONS))
EDGES = [0, 5, 16, 256, 16368, *(1 << bits for bits in (30, 31, 60, 61, 62, 63, 64, 90, 200))]
NUMBERS = [sign * edge + step for edge in EDGES for sign in (1, -1) for step in (-1, 0, 1)] + [7**40, 7**23]
LISTS = [list(range(size)) for size in (0, 1, 2, 4, 5, 16, 100, 4096, 4097, 8192, 8193)]
INDEXES = [*range(-6, 7), 99, 100, -100, -101, 1 << 61, -1 << 61, 1 << 62, 1 << 70]
# Among them are keys of one hash, equal keys of different types, and equal strings that are two objects.
KEYS = [*NUMBERS, -2, (1 << 61) - 1, True, 1.0, None, (1, 2), object(), object(), "", "é", "k7", f"k{7 + 0}"]


def thinned(keys):
    table = {key: number for number, key in enumerate(keys)}
    for key in list(table)[::3]:
        del table[key]
    return table


NAMES = [f"k{number}" for number in range(300)]
KEY_SETS = [
    [],
    [0, 1, 2],
    KEYS,
    KEYS[::-1],
    NAMES[:8],
    NAMES,
    range(-90, 90),
    range(0, 1 << 18, 16),
    range(40_000),
]
TABLES = [thinned(keys) for keys in KEY_SETS]
CASES = {
    "in_place": (NUMBERS, NUMBERS),
    "look_up": (TABLES, KEYS + NAMES[:40]),
    "entry": (TABLES, [*KEYS, *NAMES, *range(300), []]),
    "contains": ([list(keys) for keys in KEY_SETS[:7]] + [KEYS[-6:-4]], KEYS),
    "call_held": (range(3), range(4)),
    "arithmetic": (NUMBERS, NUMBERS),
    "shifts": (NUMBERS, [-1, *range(70), 89, 90, 130, 139, 140, 199, 200, 201, 300]),
    "get": (LISTS, INDEXES),
    "ends": (LISTS,),
    "put": (LISTS, INDEXES),
    "part": (LISTS[:7], INDEXES, INDEXES),
    "grow": (LISTS, [-1, 0, 1, 3, 4, 5, 1000, 8192, 8193]),
}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """Built by the project's own setup.py, in the place of the compile path."""
    folder = tmp_path_factory.mktemp("tuning")
    shutil.copytree(ROOT / "tuning", folder / "tuning")
    (folder / "src/tepui").mkdir(parents=True)
    (folder / "src/tepui/__init__.py").touch()
    shutil.copy(OPERATIONS, folder / "src/tepui/compiler.py")
    environment = os.environ | {"TEPUI_MYPYC": "1", "PYTHONPATH": ""}
    command = [sys.executable, ROOT / "setup.py", "-q", "build", "--build-lib", "built"]
    subprocess.run(command, cwd=folder, env=environment, check=True)
    (folder / "built/tepui/__init__.py").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder / "built")
        for name in [name for name in sys.modules if name.startswith("tepui")]:
            patch.delitem(sys.modules, name)
        module = importlib.import_module("tepui.compiler")
        assert module.__file__.endswith(".so")
        yield module


def outcome(function, arguments):
    try:
        return function(*arguments)
    except (LookupError, ArithmeticError, ValueError, TypeError) as error:
        return IndexError if isinstance(error, OverflowError) else type(error)


@pytest.mark.parametrize("name", CASES)
def test_same_as_python(compiled, name):
    for arguments in itertools.product(*CASES[name]):
        assert outcome(getattr(compiled, name), arguments) == outcome(PLAIN[name], arguments), arguments


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("length", [0, 10, 500_000])
def test_chains_and_cycles_are_freed(compiled, length, closed):
    end = compiled.chain(0, [], False)
    before = sys.getrefcount(end)
    for _ in range(2):  # the second is made from the pools
        compiled.chain(length, [end], closed)
        if closed:
            gc.collect()
        assert sys.getrefcount(end) == before


@pytest.mark.parametrize("size", [0, 47, 48, 53, 1000, 9000])
@pytest.mark.parametrize("step", [1, 2, 7, 52, 5000])
def test_tables_release_their_items(compiled, size, step):
    filler, other = object(), object()
    before = sys.getrefcount(filler), sys.getrefcount(other)
    for _ in range(2):
        compiled.table_of(filler, other, size, step)
    assert (sys.getrefcount(filler), sys.getrefcount(other)) == before
