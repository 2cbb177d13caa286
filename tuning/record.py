"""Writes branches.txt again: builds with a counter on each branch, and compiles some of the corpus.

    python tuning/record.py

It takes about seven processor minutes. Run it before a release, as edited functions lose their hints.
"""

import contextlib
import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import branches

ROOT = Path(__file__).resolve().parents[1]
MODULES = 75
USUAL_BYTES = 30_000  # a smaller module is compiled several times, so that large ones do not decide alone


def build(folder):
    for name in ("src", "tuning"):
        shutil.copytree(ROOT / name, folder / name)
    settings = {"TEPUI_MYPYC": "1", "TEPUI_MYPYC_OPT": "0", "TEPUI_MYPYC_COUNT": "1", "PYTHONPATH": ""}
    settings["CFLAGS"] = "-DNDEBUG -DNO_SHORT_CUTS"  # unoptimised, they are slow to compile
    command = [sys.executable, ROOT / "setup.py", "-q", "build", "--build-lib", "src"]
    subprocess.run(command, cwd=folder, env=os.environ | settings, check=True)


def train():
    """Tepui is imported only now, from the build."""
    import tepui
    from harness import CORPUS, spread
    from tepui.errors import LimitError, UnsupportedError
    from tepui.targets.registry import target_names

    paths = sorted(CORPUS.rglob("*.spv"))
    if not paths:
        sys.exit("there is no corpus: run benchmarks/corpus/build")
    for path in spread(paths[1:], MODULES):  # out of step with the benchmarks' samples
        repeat = min(1 + USUAL_BYTES // path.stat().st_size, 4)
        for target in target_names():
            with contextlib.suppress(LimitError, UnsupportedError):
                for _ in range(repeat):
                    shader = tepui.compile(path, target)
                dict(shader.stats)


def lines_for(source, library):
    functions = branches.functions_in(source.read_text(encoding="utf-8"))
    yield f"{branches.module_name(source)} {branches.checksum(functions)}"
    for name, function in functions.items():
        array, length = branches.counters(function)
        *counts, calls = (ctypes.c_size_t * length).in_dll(library, array)
        if calls and not name.endswith("__top_level__"):
            letters = "".join(map(branches.letter, counts[::2], counts[1::2]))
            yield f" {name} {branches.shape(function['body'])} {letters}".rstrip()


def record(folder):
    sys.path[:0] = [str(folder / "src"), str(ROOT / "benchmarks")]
    train()
    library = ctypes.CDLL(sys.modules["tepui__mypyc"].__file__)
    sources = sorted(folder.glob("build/__native_tepui___*.c"))
    lines = [line for source in sources for line in lines_for(source, library)]
    branches.RECORD.write_text("\n".join(lines) + "\n", encoding="ascii")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        build(Path(name))
        record(Path(name))
