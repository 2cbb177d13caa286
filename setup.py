"""Compiles the compile path with mypyc. The rest of the packaging is in pyproject.toml.

TEPUI_MYPYC=0 installs plain Python, and TEPUI_MYPYC=1 makes a failed build an error. Unset, the install
falls back to plain Python where the build fails, as it does with no C compiler.
"""

import ast
import os
import runpy
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

CHOICE = os.environ.get("TEPUI_MYPYC", "")
OPTIMISATION = os.environ.get("TEPUI_MYPYC_OPT", "2")
CORES = os.cpu_count() or 1
PART_BYTES = 800_000
PACKAGE = Path("src/tepui")
TUNING = Path("tuning")
# What no macro can reach is rewritten to one from tuning/tuning.h. The C is right without these.
REWRITES = {
    "type->tp_alloc(type, 0)": "NEW_INSTANCE(type, sizeof *self)",
    "Py_TYPE(self)->tp_free((PyObject *)self)": "FREE_INSTANCE(self)",
}
COUNTS_BRANCHES = "TEPUI_MYPYC_COUNT" in os.environ  # for tuning/record.py
# Link-time optimisation inlines one module's functions in another. A small compile runs most code only once,
# so padding for alignment only gives it more to fetch. The passes turned off take long and gain nothing here.
WHOLE_PROGRAM = ["-flto=auto", "-fno-plt"]
FOR_GCC = """-Wno-error -fno-align-functions -fno-align-jumps -fno-align-labels -fno-align-loops -fno-gcse
    -fno-schedule-insns2 -fno-tree-vectorize -fno-rerun-cse-after-loop -fno-code-hoisting"""
COMPILED = ("ir", "frontend/spirv", "analysis", "cost", "opt", "backend", "targets")
# Left as Python: mypyc's classes cannot be subclassed from outside, and nothing in these is hot.
PLAIN = ("target.py", "chips.py", "description.py", "features.py", "registry.py", "ops/__init__.py")
# Optimised less, which more than halves their share of an install: few compiles spend any time in them.
SELDOM_RUN = """parser printer text dialect listing check validate *_rules rules/* blame notebook symbols
    symbol_types printing extension glossary timing elf rays ray_* rays/* stages/* arrayed geometry meshes
    patches frames rings cooperative shares specialization open_arrays link_pipeline opcodes enums"""
# Only the compile path is checked here, so the build needs none of the libraries that the rest imports.
MYPY_FLAGS = ["--config-file=", "--follow-imports=silent", "--ignore-missing-imports", "--no-site-packages"]


def has_code(path):
    return any(not isinstance(node, ast.Expr) for node in ast.parse(path.read_bytes()).body)


def compile_path():
    paths = [PACKAGE / "compiler.py"]
    for folder in COMPILED:
        paths += sorted((PACKAGE / folder).rglob("*.py"))
    return [str(path) for path in paths if has_code(path) and not any(map(path.match, PLAIN))]


@cache
def branch_rewriter():
    return runpy.run_path(str(TUNING / "branches.py"))["with_counters" if COUNTS_BRANCHES else "with_hints"]


def tuned(module):
    text = module.read_text(encoding="utf-8")
    for call, macro in REWRITES.items():
        text = text.replace(call, macro)
    return branch_rewriter()(module, text)


def is_seldom_run(module):
    path = Path(*module.stem.split("___"))
    return any(map(path.match, SELDOM_RUN.split()))


def in_parts(modules, name):
    """Files that share out the modules' C: each parses the same headers, but huge ones compile slowly."""
    modules = sorted(modules, key=os.path.getsize, reverse=True)
    count = -(-sum(map(os.path.getsize, modules)) // PART_BYTES)
    parts = [modules[0].with_name(f"{name}{index}.c") for index in range(count)]
    for index, part in enumerate(parts):
        texts = ['#include "tuning.h"', *map(tuned, modules[index::count])]
        part.write_text("\n".join(texts), encoding="utf-8")
    return parts


def lighten(starters):
    """Each module has an extension of its own, which only starts it in the library."""
    for starter in starters:
        source = Path(starter.sources[0])
        source.write_text(source.read_text().replace("#include <Python.h>", '#include "starter.h"'))
        starter.include_dirs = [str(TUNING)]


def generate_c():
    from mypyc.build import mypycify

    sources = [*MYPY_FLAGS, *compile_path()]
    return mypycify(sources, opt_level=OPTIMISATION, debug_level="0", multi_file=True, group_name="tepui")


class BuildNative(build_ext):
    """Generates the C only when it is about to be compiled, and compiles it on every core."""

    def run(self):
        if self.editable_mode or self.inplace:  # modules built inside src/ would hide edits to the source
            self.extensions = []
            return
        super().run()

    def build_extensions(self):
        self.extensions = self.distribution.ext_modules = []
        finish = build_ext(self.distribution)
        finish.parallel = CORES
        try:
            self.try_compiler([])
            self.distribution.ext_modules = generate_c()
            library, *starters = self.distribution.ext_modules
            self.compile_in_parallel(library)
            if self.compiler.compiler_type == "unix" and os.name == "posix":
                lighten(starters)
            finish.ensure_finalized()
            finish.run()
        except (BaseError, CCompilerError, SystemExit) as error:
            if CHOICE == "1":
                raise
            print(f"tepui: the mypyc build failed ({error}); installing plain Python", file=sys.stderr)
            for extension in self.distribution.ext_modules:
                Path(self.get_ext_fullpath(extension.name)).unlink(missing_ok=True)

    def try_compiler(self, flags):
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <Python.h>\nint probe(void) { return 0; }\n")
            objects = self.compiler.compile(
                [str(probe)], output_dir=folder, extra_postargs=["-Werror", *flags]
            )
            self.compiler.link_shared_object(objects, str(Path(folder, "probe.so")), extra_postargs=flags)

    def if_optimising(self, flags):
        """The flags, if this is an optimised build and its compiler knows them."""
        if self.compiler.compiler_type != "unix" or OPTIMISATION in "01":
            return []
        try:
            self.try_compiler(flags)
        except CCompilerError:
            return []
        return flags

    def compile_in_parallel(self, library):
        """Nearly all the C belongs to one library, whose files setuptools would compile one by one."""
        flags = self.if_optimising(WHOLE_PROGRAM) + self.if_optimising(FOR_GCC.split())
        modules = [path for path in map(Path, library.sources) if path.name.startswith("__native_tepui___")]
        seldom_run = list(filter(is_seldom_run, modules))
        hot_parts = in_parts([path for path in modules if path not in seldom_run], "hot")
        jobs = dict.fromkeys([*hot_parts, *sorted(TUNING.glob("*.c"))], flags)
        jobs |= dict.fromkeys(in_parts(seldom_run, "cold"), self.if_optimising(["-Og", "-Wno-error"]))

        def compile_part(part):
            options = {
                "include_dirs": [*library.include_dirs, str(TUNING)],
                "extra_postargs": library.extra_compile_args + jobs[part],
            }
            return self.compiler.compile([str(part)], output_dir=self.build_temp, **options)[0]

        with ThreadPoolExecutor(CORES) as pool:
            library.extra_objects = list(pool.map(compile_part, jobs))
        library.sources = [source for source in library.sources if Path(source) not in modules]
        library.extra_compile_args = library.extra_compile_args + flags
        library.extra_link_args = [*flags, f"-O{OPTIMISATION}", "-g0"] if flags else []


if CHOICE == "0":
    setup()
else:  # the placeholder makes this a platform wheel; BuildNative replaces it with the real modules
    setup(ext_modules=[Extension("tepui__mypyc", [])], cmdclass={"build_ext": BuildNative})
