"""Compiles the compile path with mypyc. The rest of the packaging is in pyproject.toml.

TEPUI_MYPYC=0 installs plain Python, and TEPUI_MYPYC=1 makes a failed build an error. Unset, the install
falls back to plain Python where the build fails, as it does with no C compiler.
"""

import ast
import os
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

CHOICE = os.environ.get("TEPUI_MYPYC", "")
OPTIMISATION = os.environ.get("TEPUI_MYPYC_OPT", "2")
CORES = os.cpu_count() or 1
PART_BYTES = 800_000
PACKAGE = Path("src/tepui")
TUNING = Path("mypyc_tuning.h")
# Each module's top level. Marked cold, it is compiled for size and kept apart from the hot code.
RUN_ONCE = re.compile(rb"^char CPyDef_\w+__top_level__\(void\) \{", re.MULTILINE)
COMPILED = ("ir", "frontend/spirv", "analysis", "opt", "backend", "targets")
# Only the compile path is checked here, so the build needs none of the libraries that the rest imports.
MYPY_FLAGS = ["--config-file=", "--follow-imports=silent", "--ignore-missing-imports", "--no-site-packages"]


def has_code(path):
    return any(not isinstance(node, ast.Expr) for node in ast.parse(path.read_bytes()).body)


def compile_path():
    paths = [PACKAGE / "compiler.py"]
    for folder in COMPILED:
        paths += sorted((PACKAGE / folder).rglob("*.py"))
    return [str(path) for path in paths if has_code(path)]


def merged(sources):
    """The modules' C in even parts: every part parses the same headers, but huge ones compile slowly."""
    modules = [source for source in sources if Path(source).name.startswith("__native_tepui___")]
    modules.sort(key=os.path.getsize, reverse=True)
    count = 1 + sum(map(os.path.getsize, modules)) // PART_BYTES
    parts = [Path(modules[0]).with_name(f"part{index}.c") for index in range(count)]
    for index, part in enumerate(parts):
        text = b"\n".join(Path(source).read_bytes() for source in [TUNING, *modules[index::count]])
        part.write_bytes(RUN_ONCE.sub(rb"CPy_COLD \g<0>", text))
    return [*map(str, parts), *(source for source in sources if source not in modules)]


class BuildNative(build_ext):
    """Generates the C only when it is about to be compiled, and compiles it on every core."""

    def run(self):
        if self.editable_mode or self.inplace:  # modules built inside src/ would hide edits to the source
            self.extensions = []
            return
        super().run()

    def build_extensions(self):
        self.extensions = []
        try:
            self.try_compiler([])
            self.extensions = self.generate_c()
            self.compile_in_parallel()
            super().build_extensions()
        except (BaseError, CCompilerError, SystemExit) as error:
            if CHOICE == "1":
                raise
            print(f"tepui: the mypyc build failed ({error}); installing plain Python", file=sys.stderr)
            for extension in self.extensions:
                Path(self.get_ext_fullpath(extension.name)).unlink(missing_ok=True)
            self.extensions = []

    def try_compiler(self, flags):
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <Python.h>\nint probe(void) { return 0; }\n")
            objects = self.compiler.compile([str(probe)], output_dir=folder, extra_postargs=flags)
            self.compiler.link_shared_object(objects, str(Path(folder, "probe.so")), extra_postargs=flags)

    def whole_program_flags(self):
        """Link-time optimisation, where there is any, inlines one module's functions in another."""
        flags = ["-flto=auto", "-fno-plt"]
        try:
            self.try_compiler(flags)
        except CCompilerError:
            return []
        return flags if self.compiler.compiler_type == "unix" and OPTIMISATION not in "01" else []

    def generate_c(self):
        from mypyc.build import mypycify

        self.distribution.ext_modules = self.extensions = mypycify(
            [*MYPY_FLAGS, *compile_path()],
            opt_level=OPTIMISATION,
            debug_level="0",
            multi_file=True,
            group_name="tepui",
        )
        for extension in self.extensions:  # what setuptools notes of each extension that it starts with
            extension._full_name = extension.name
            extension._file_name = self.get_ext_filename(extension.name)
            extension._links_to_dynamic = extension._needs_stub = False
        return self.extensions

    def compile_in_parallel(self):
        """Nearly all the C belongs to one library, whose files setuptools would compile one by one."""
        library, flags = self.extensions[0], self.whole_program_flags()
        library.sources = merged(library.sources)
        library.extra_compile_args = library.extra_compile_args + flags
        library.extra_link_args = [*flags, f"-O{OPTIMISATION}", "-g0"] if flags else []
        compile_files = self.compiler.compile

        def compile_each(sources, **options):
            with ThreadPoolExecutor(CORES) as pool:
                objects = pool.map(lambda source: compile_files([source], **options), sources)
                return [path for paths in objects for path in paths]

        self.compiler.compile = compile_each
        self.parallel = CORES


if CHOICE == "0":
    setup()
else:  # the placeholder makes this a platform wheel; BuildNative replaces it with the real modules
    setup(ext_modules=[Extension("tepui__mypyc", [])], cmdclass={"build_ext": BuildNative})
