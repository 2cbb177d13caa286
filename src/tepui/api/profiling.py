"""How long a launch takes on a GPU, and which lines take the time."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Unpack

from tepui import files, limits
from tepui.api.notebook import framed
from tepui.api.sources import Source, modules_from, name_and_contents, only, settings_for
from tepui.driver.settings import CompileOptions, Settings, check_target
from tepui.errors import UsageError
from tepui.profiling import causes, tables, text
from tepui.profiling.given import taken_from, with_files_read
from tepui.profiling.launches import Launch, Timed
from tepui.profiling.programs import compile_program
from tepui.profiling.rays import time_alone
from tepui.script.amber.parser import is_amber
from tepui.targets.registry import descriptions, find_gpu, gpus_of


class Profile:
    """What `profile` found. Printing it gives the terminal's report, and a notebook shows the page."""

    def __init__(
        self, file: str, launches: list[Timed], settings: Settings, warnings: list[str], inputs: Iterable[str]
    ) -> None:
        report = tables.tabulate(file, launches)
        self.data: dict[str, Any] = {  # the object that `tepui profile --json` prints
            **report,
            "guessed": any(launch.guesses for launch in launches),
            "warnings": [*causes.warnings_of(launches), *warnings],
            "findings": causes.findings_of(report),
        }
        self.milliseconds: float = report["milliseconds"]
        self.cycles: float = report["cycles"]
        self.limit: str = report["limit"]
        self.lines: list[dict[str, Any]] = report["lines"]
        self.functions: list[dict[str, Any]] = report["functions"]
        self.instructions: list[dict[str, Any]] = report["instructions"]
        self.findings: list[str] = [finding["text"] for finding in self.data["findings"]]
        self.warnings: list[str] = self.data["warnings"]
        # Only what pickles: the page compiles again.
        programs = dict.fromkeys(launch.program for launch in launches)
        self._shaders = [(each.module, each.binary.code, each.binary.options.wave) for each in programs]
        self._settings, self._inputs = settings, tuple(inputs)

    @cached_property
    def html(self) -> str:
        """The explain page, with this profile on it. Of a script, it shows the dearest shader."""
        from tepui.profiling.page import render

        with_source = [index for index, (module, _, _) in enumerate(self._shaders) if module.code]
        number = max(with_source, key=lambda index: self.data["shaders"][index]["cycles"])
        module, code, wave = self._shaders[number]
        return render(self.data, number, module, code, self._settings._replace(wave=wave))

    def save(self, path: files.AnyPath) -> None:
        """Write the page. It may not replace the shader, or a file that the profile needed."""
        files.write(path, self.html, self._inputs)

    def __repr__(self) -> str:
        return text.to_text(self.data)

    def _repr_html_(self) -> str:
        return framed(self.html)


def is_script(file: str, contents: bytes | None, settings: Settings) -> bool:
    """With a stage, one shader of a .shader_test is launched by itself."""
    if contents is not None:
        return False
    if file.lower().endswith(".shader_test"):
        return not settings.source.stage
    return file.lower().endswith(".amber") or is_amber(files.peek(file).decode(errors="replace"))


def refuse_launch_options(script: str, *options: object) -> None:
    if any(each is not None for each in options):
        problem = "a script has its own launches and data, so it takes no --groups, --size or --set"
        raise UsageError(problem, script)


def profile(
    source: Source,
    target: str,
    *,
    gpu: str | None = None,
    groups: int | Iterable[int] | None = None,
    size: Iterable[int] | None = None,
    step_limit: int = limits.SIMULATED_STEPS,
    progress: Callable[[int, int], None] | None = None,
    **options: Unpack[CompileOptions],
) -> Profile:
    """Time a script, a fragment or ray stage over `size`, or another shader over `groups`.

    `set` gives uniforms and resources by name, as `dispatch` takes them, and its arrays are left unchanged.
    What it leaves out is made up.
    """
    file, contents = name_and_contents(source)
    with files.recording() as ledger:
        settings = settings_for(source, {name: value for name, value in options.items() if name != "set"})
        chosen = find_gpu(target, gpu or "")
        check_target(target, settings)
        settings = settings._replace(trips=())  # a manifest's
        if options.get("trips"):
            raise UsageError(
                "a profile runs the loops, so it takes no trips: set the values that decide them"
            )
        if is_script(file, contents, settings):
            from tepui.profiling.scripts import time_script

            refuse_launch_options(file, options.get("set") or None, groups, size)
            launches, warnings = time_script(file, target, chosen, settings, step_limit, progress)
        else:
            given = with_files_read(options.get("set"))
            program = compile_program(only(modules_from(source, settings)), target, settings)
            given = taken_from(settings.values, program.binary.interface) | given
            launch = Launch(program, groups, size, given, step_limit)
            launches, warnings = time_alone(launch, chosen, settings, progress), []
            settings = settings._replace(values=tuple(launch.made_up.given.texts.items()))
    return Profile(file, launches, settings, warnings, ledger.read)


def list_gpus() -> list[dict[str, Any]]:
    """Each GPU that can be named. A target's first is its default."""
    keys = ("name", "target", "title", "cores", "megahertz")
    return [{key: getattr(gpu, key) for key in keys} for target in descriptions() for gpu in gpus_of(target)]
