"""Compiling one shader, and what can be done with the result."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from tepui import files, limits
from tepui.api.sources import Source, modules_from, only, settings_for
from tepui.driver.building import configured_compiler, read_module, timed_build
from tepui.driver.modules import Module
from tepui.driver.settings import CompileOptions, Settings, check_target, settings_from, target_options
from tepui.errors import TepuiError, UsageError, blaming
from tepui.ir import nodes
from tepui.printable import one_line
from tepui.report.measuring import assumptions, check_taken, full_record
from tepui.report.summary import headline, summary, unset_size
from tepui.targets.base import Binary, Row
from tepui.targets.registry import description_of, descriptions, find_target
from tepui.targets.target import Target

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from tepui.api.driver_shader import DriverShader
    from tepui.api.launch import Launch, Run
    from tepui.sim.checks import Checks
    from tepui.sim.executable import Monitor


class Shader:
    """A compiled shader. `tepui.compile` makes one.

    It pickles as its code, its figures and the SPIR-V that it was made from. The compiler's own objects
    cannot be pickled in the mypyc build, so the copy compiles again when something needs them.
    """

    def __init__(self, module: Module, target: str, settings: Settings) -> None:
        self._module = module
        self._settings = settings
        self._folder = os.getcwd() if settings.plugins else ""  # where their paths start
        binary, self._milliseconds = timed_build(module, target, settings)
        self._built: Binary | None = binary
        self._unoptimised: nodes.Shader | None = None
        self._code = binary.code
        self.target = target
        self.file = module.file
        self.stage = binary.interface.stage

    def __getstate__(self) -> dict[str, Any]:
        return (
            {"stats": self.stats, "summary": self.summary}
            | self.__dict__
            | {"_built": None, "_unoptimised": None}
        )

    @property
    def _full_settings(self) -> Settings:
        """With plugins' paths that hold in any working directory."""
        plugins = tuple(os.path.join(self._folder, path) for path in self._settings.plugins)
        return self._settings._replace(plugins=plugins)

    @property
    def _binary(self) -> Binary:
        if self._built is None:
            binary = timed_build(self._module, self.target, self._full_settings)[0]
            if binary.code != self._code:
                problem = "Tepui or a plugin has changed since this shader was pickled: compile it again"
                raise TepuiError(problem, self.file)
            self._built = binary
        return self._built

    @property
    def _target(self) -> Target:
        return find_target(description_of(self.target).compiled_by)

    @property
    def binary(self) -> bytes:
        """The machine code; for the target `spirv`, the module."""
        return self._code

    @cached_property
    def stats(self) -> dict[str, Any]:
        """The record that `tepui stats --json` prints."""
        with blaming(self.file):
            record = full_record(self._module, self._binary, self._settings, self.target)
        return record | {"compile_ms": self._milliseconds}

    @cached_property
    def summary(self) -> str:
        """The statistics in a few lines, with the assumptions behind them."""
        return "\n".join(summary(self.stats, assumptions(self._module, self._binary), self._module.front_end))

    @cached_property
    def assembly(self) -> str:
        return _listing(self._target.listing(self._binary))

    @property
    def ir(self) -> str:
        """The optimised IR as text."""
        from tepui.ir.text import format_shader

        return format_shader(self._binary.shader)

    @property
    def arguments(self) -> dict[str, Any]:
        """Where the machine code expects its arguments and descriptors, as its target's page describes."""
        return dict(self._target.arguments(self._binary))

    def elf(self) -> bytes:
        """An ELF code object, on the targets that have such a form."""
        return self._target.elf(self._binary)

    def dispatch(
        self,
        groups: int | Iterable[int],
        resources: Mapping[Any, object] | None = None,
        /,
        *,
        trace_lane: int | None = None,
        trace_registers: bool = False,
        print_to: list[str] | None = None,
        step_limit: int = limits.SIMULATED_STEPS,
        allow_out_of_range: bool = False,
        allow_races: bool = False,
        allow_undefined: bool = False,
        find_nans: bool = False,
        mediump_error: float | None = None,
        **named: object,
    ) -> Run:
        """Run workgroups of a compute shader. Arrays that it writes change in place.

        A resource is given by its name, its binding number or its (set, binding), and a uniform or push
        constant by its name. An access outside a buffer raises `SimulationError` unless it is allowed.
        So does a race, and what is undefined: a divergent barrier or derivative, or a result that depends on
        memory never written. On request, so does making a NaN or an infinity, or a result that `mediump`
        changes by more than `mediump_error`.
        """
        from tepui.sim.checks import Checks
        from tepui.sim.executable import Monitor

        checks = Checks(allow_races, allow_undefined, find_nans, mediump_error)
        monitor, by_line = Monitor(step_limit, trace_lane), trace_lane is not None and not trace_registers
        launch = self._launch("compute", merged(resources, named), monitor, checks, by_line)
        with launch.printing(print_to):
            launch.dispatch(groups)
        return launch.finish(allow_out_of_range)

    def render(
        self,
        width: int,
        height: int,
        resources: Mapping[Any, object] | None = None,
        /,
        *,
        location: int = 0,
        print_to: list[str] | None = None,
        step_limit: int = limits.SIMULATED_STEPS,
        allow_out_of_range: bool = False,
        allow_races: bool = False,
        allow_undefined: bool = False,
        find_nans: bool = False,
        mediump_error: float | None = None,
        **named: object,
    ) -> NDArray[Any]:
        """Run a fragment shader on every pixel, and return output `location` shaped (height, width, 4).

        Resources are given as to `dispatch`. An input given by name is constant; any other float input is
        (u, v, 0, 1), from (0, 0) at the top left to (1, 1). Discarded pixels are zero.
        """
        from tepui.sim.checks import Checks
        from tepui.sim.executable import Monitor

        checks = Checks(allow_races, allow_undefined, find_nans, mediump_error)
        launch = self._launch("fragment", merged(resources, named), Monitor(step_limit), checks)
        with launch.printing(print_to):
            picture = launch.render(width, height, location)
        launch.finish(allow_out_of_range)
        return picture

    def _as_written(self) -> nodes.Shader:
        """The IR before any pass."""
        if self._unoptimised is None:
            module = self._module._replace(entry=self._module.entry or self._binary.interface.entry)
            self._unoptimised = read_module(
                module, configured_compiler(self.target, self._full_settings), self._settings
            )
        return self._unoptimised

    def _source(self, symbols: bool) -> nodes.Shader:
        """As written, with all that it prints. IR text has no symbols."""
        from tepui.sim.load import subgroup_size_of
        from tepui.sim.source.beside import read_again

        module, written = self._module, self._as_written()
        if isinstance(module.code, str):
            return written
        size, texts = subgroup_size_of(self.target, self._binary), {module.file: module.text}
        return read_again(module.code, self._settings.spec, size, written, texts, symbols)

    def _launch(
        self, stage: str, given: Mapping[Any, object], monitor: Monitor, checks: Checks, traces: bool = False
    ) -> Launch:
        from tepui.api.launch import Launch
        from tepui.sim.source.beside import Looking

        if self.stage != stage:
            raise UsageError(f"this needs a {stage} shader, not a {self.stage} shader", self.file)
        launch, looking = Launch(self._module, self.target, self._binary, given, monitor), Looking(traces)
        launch.look_for_bugs(self._as_written, checks)
        if looking.looks_at(self._module.code):
            launch.look_at_source(lambda: self._source(traces), looking)
        return launch

    def __repr__(self) -> str:
        return f"<tepui.Shader {self.file} on {self.target}: {headline(self.stats)}>"

    def _repr_html_(self) -> str:
        from html import escape

        title, figures, *details = map(escape, self.summary.splitlines())
        folded = (("Statistics", "\n".join(details)), ("Assembly", escape(self.assembly)))
        return f"<b>{title}</b><br>{figures}" + "".join(
            f"<details><summary>{name}</summary><pre>{text}</pre></details>" for name, text in folded
        )


def merged(resources: Mapping[Any, object] | None, named: Mapping[str, object]) -> dict[Any, object]:
    """A keyword may replace a number in the mapping. An array that it replaced might be awaiting results."""
    given = dict(resources or {})
    for name, value in named.items():
        if getattr(given.get(name), "ndim", 0) and given[name] is not value:
            raise UsageError(f"{name!r} is given both in the mapping and as a keyword")
    return {**given, **named}


def _listing(rows: Iterable[Row]) -> str:
    return "".join(f"    {row.text.lstrip()}\n" if row.unit else f"{row.text}\n" for row in rows)


def _checked_settings(source: Source, target: str, options: CompileOptions) -> Settings:
    settings = settings_for(source, options)
    check_target(description_of(target).compiled_by, settings)
    return settings


@overload
def compile(
    source: Source, target: str, *, driver: Literal[False] = False, **options: Unpack[CompileOptions]
) -> Shader: ...
@overload
def compile(
    source: Source, target: str, *, driver: Literal[True], **options: Unpack[CompileOptions]
) -> DriverShader: ...
def compile(
    source: Source, target: str, *, driver: bool = False, **options: Unpack[CompileOptions]
) -> Shader | DriverShader:
    """Compile a path, source text (a string with a line break) or SPIR-V bytes.

    With `driver`, an installed Vulkan driver compiles it instead.
    """
    if driver:
        from tepui.api.driver_shader import compile_on_driver

        return compile_on_driver(source, target, options, several=False)[0]
    settings = _checked_settings(source, target, options)
    return _shaders([only(modules_from(source, settings))], target, settings)[0]


def compile_stages(source: Source, target: str, **options: Unpack[CompileOptions]) -> list[Shader]:
    settings = _checked_settings(source, target, options)
    return _shaders(modules_from(source, settings), target, settings)


def _shaders(modules: Iterable[Module], target: str, settings: Settings) -> list[Shader]:
    shaders = [Shader(module, target, settings) for module in modules]
    if settings.values or settings.trips:
        check_taken([shader.stats["variant"] for shader in shaders if "cost" in shader.stats], settings)
    for shader in shaders:
        if ids := shader._binary.interface.unset_size.split():
            warnings.warn(f"{one_line(shader.file)}: {unset_size(ids)}", stacklevel=3)
    return shaders


def disassemble(code: files.AnyPath | bytes, target: str, *, wave: int = 0) -> str:
    """The assembly of raw machine code, given as bytes or a path."""
    machine, options = find_target(target), target_options(settings_from({"wave": wave}), target)
    machine.check_options(options)
    with blaming(os.fspath(code) if isinstance(code, str | os.PathLike) else ""):
        data = files.read_bytes(code) if isinstance(code, str | os.PathLike) else bytes(code)
        if data.startswith(b"\x7fELF"):
            raise TepuiError("this is an ELF object, and not raw code: read it with llvm-objdump -d")
        return _listing(machine.disassemble(data, options))


def list_targets() -> dict[str, str]:
    """Each target's name and description."""
    return {name: chip.title for name, chip in descriptions().items()}
