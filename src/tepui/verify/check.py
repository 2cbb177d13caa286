"""Checks the compilation of one shader for one target."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

from tepui.driver.building import compiler_for
from tepui.errors import UsageError, describe_caught
from tepui.ir.clone import clone
from tepui.ir.interface import COMPUTE, RAY_STAGES, Interface
from tepui.ir.nodes import Shader
from tepui.ir_text import parse_ir, read_ir
from tepui.opt import manager
from tepui.opt.pipeline import optimise
from tepui.opt.profile import Profile
from tepui.opt.settle import settle
from tepui.opt.state import check_formats
from tepui.sim.checks import Checks
from tepui.sim.executable import Executable
from tepui.sim.interp import Audit, Interpreter
from tepui.sim.load import DEFAULT_SUBGROUP_SIZE, driver_subgroup_size, load
from tepui.targets.base import Options
from tepui.targets.registry import description_of
from tepui.verify.bugs import with_bugs
from tepui.verify.checker import Checker, MismatchError, Verdict, step_limit_after
from tepui.verify.surroundings import SurroundedCode
from tepui.verify.trials import Results, Trial, difference, run, run_audited


class Pipeline:
    """A target to run on (`ir` is the optimiser alone), and how to compile for it."""

    def __init__(
        self,
        target: str,
        options: Options | None = None,
        passes: manager.Options | None = None,
        spec: Mapping[int, str] | None = None,
        freeze_spec: bool = True,
    ) -> None:
        self.target, self.spec = target, spec or {}
        self.chip = description_of(target)
        self._compiler = compiler_for(target, options or Options(), passes or manager.Options(), freeze_spec)
        self._compiler.options.verify = True
        self.passes = self._compiler.passes

    def _profile(self, interface: Interface) -> Profile:
        compiler = self._compiler
        return Profile() if self.chip.interprets else compiler.target.profile(interface, compiler.options)

    @cached_property
    def subgroup_size(self) -> int:
        if self.chip.on_driver:
            return driver_subgroup_size(self.target)
        return self._profile(Interface(COMPUTE)).subgroup_size or DEFAULT_SUBGROUP_SIZE

    def read(self, code: bytes | str, entry: str | None = None, stage: str | None = None) -> Shader:
        """SPIR-V or IR text, in the target's float mode."""
        if isinstance(code, bytes):
            shader = self._compiler.read(code, entry or "", self.spec, stage or "")
        elif self.chip.interprets:
            shader = parse_ir(code)
        else:
            shader = read_ir(code, self._profile)
            shader.state = self._compiler.options.state
        self._compiler.check_needs(shader.interface)
        if shader.interface.formats and not self._profile(shader.interface).for_driver:
            settle(shader)  # else the optimiser would, in a copy that shares the interface
        return shader

    def optimised(self, shader: Shader, checker: Checker | None = None) -> Shader:
        """A copy, as the real pipeline leaves it; or, for a checker to follow, with no inexact rewrite."""
        options = self.passes.unwatched()
        if checker:
            options.inexact, options.validate, options.observer = False, True, checker.observe
        check_formats(shader.interface, shader.state)
        copy = clone(shader)
        if not self.chip.interprets:
            self._compiler.tune(copy)
        optimise(copy, self._profile(shader.interface), options)
        return copy

    def executable(self, optimised: Shader) -> Executable | SurroundedCode:
        if self.chip.interprets:
            return Interpreter(optimised, self.subgroup_size)
        binary = self._compiler.target.generate(optimised, self._compiler.options)
        if self.chip.portable:  # read back, so that what was written is what runs
            return Interpreter(self.read(binary.code), self.subgroup_size)
        if optimised.interface.stage in RAY_STAGES:
            return SurroundedCode(binary, lambda text: self._compiler.compile(self.read(text)))
        return load(self.target, binary)


def check(
    pipeline: Pipeline,
    shader: Shader,
    given: Sequence[Trial] = (),
    seed: int = 0,
    effort: float = 1.0,
    checks: Checks | None = None,
) -> Verdict:
    """Bit for bit: through each pass with inexact rewrites off, then from the real last IR to the code.

    With `checks`, the same inputs are also searched for the shader's own bugs.
    """
    checker = Checker(pipeline.subgroup_size, given, seed, effort)
    try:
        pipeline.optimised(shader, checker)
        if not pipeline.chip.interprets:
            last = pipeline.optimised(shader)
            checker.expect(last)
            checker.observe_code(pipeline.executable(last))
        verdict = checker.verdict()
        if checks is None:
            return verdict
        return with_bugs(verdict, shader, pipeline.subgroup_size, given, checker.generated, checks)
    except MismatchError as error:
        return Verdict("MISMATCH", error.message, error.stage)
    except UsageError:
        raise
    except Exception as error:
        return failure(error)


def compare(pipeline: Pipeline, shader: Shader, trial: Trial) -> tuple[Verdict, Results, Results | None]:
    """The unoptimised interpreter against the target, where floats are exact; and both results."""
    expected = run_audited(Interpreter(shader, pipeline.subgroup_size), trial, Audit(find_races=True))
    try:
        actual = run(pipeline.executable(pipeline.optimised(shader)), trial, step_limit_after(expected))
    except Exception as error:
        return failure(error), expected, None
    detail = difference(expected, actual)
    return Verdict("MISMATCH" if detail else "PASS", detail), expected, actual


def failure(error: Exception) -> Verdict:
    return Verdict("FAIL", describe_caught(error))
