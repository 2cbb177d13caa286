"""Checks the compilation of one shader for one target."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tepui.errors import InternalError, TepuiError, UsageError
from tepui.frontend.spirv import read_spirv
from tepui.ir.builder import Builder
from tepui.ir.clone import clone
from tepui.ir.interface import COMPUTE, Interface
from tepui.ir.nodes import Shader
from tepui.opt import manager
from tepui.opt.pipeline import optimise
from tepui.opt.profile import Profile
from tepui.sim.executable import Executable
from tepui.sim.interp import Audit, Interpreter
from tepui.sim.load import DEFAULT_SUBGROUP_SIZE, load
from tepui.targets.base import Options
from tepui.targets.registry import find_target
from tepui.verify.checker import Checker, MismatchError, Verdict, step_limit_after
from tepui.verify.trials import Results, Trial, difference, run, run_audited


@dataclass
class Compiler:
    """A target to run on (`ir` is the optimiser alone), and how to compile for it."""

    target: str
    options: Options = field(default_factory=Options)
    optimiser: manager.Options = field(default_factory=manager.Options)
    spec: Mapping[int, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._target = (
            None if self.target == "ir" else find_target("spirv" if self.target == "vulkan" else self.target)
        )
        if self._target:
            self._target.check_options(self.options)
        self.options.verify = True

    def profile(self, interface: Interface) -> Profile:
        return self._target.profile(interface, self.options) if self._target else Profile()

    @property
    def subgroup_size(self) -> int:
        if self.target == "vulkan":
            from tepui.sim import vulkan

            return vulkan.subgroup_size()
        return self.profile(Interface(COMPUTE)).subgroup_size or self.options.wave or DEFAULT_SUBGROUP_SIZE

    def read(self, spirv: bytes, entry: str | None = None, stage: str | None = None) -> Shader:
        def prepare(builder: Builder) -> None:
            interface = builder.shader.interface
            builder.shader.flushed = self.profile(interface).float_mode(interface)

        size = self.profile(Interface(COMPUTE)).subgroup_size
        return read_spirv(
            spirv, entry or "", self.spec, stage=stage or "", subgroup_size=size, prepare=prepare
        )

    def optimised(self, shader: Shader, checker: Checker | None = None) -> Shader:
        """A copy, as the real pipeline leaves it; or, for a checker to follow, with no inexact rewrite."""
        options = manager.Options()
        options.disabled, options.passes, options.rules = (
            self.optimiser.disabled,
            self.optimiser.passes,
            self.optimiser.rules,
        )
        if checker:
            options.inexact, options.validate, options.observer = False, True, checker.observe
        copy = clone(shader)
        optimise(copy, self.profile(shader.interface), options)
        return copy

    def executable(self, optimised: Shader) -> Executable:
        if self._target is None:
            return Interpreter(optimised, self.subgroup_size)
        binary = self._target.generate(optimised, self.options)
        if self.target == "spirv":
            return Interpreter(self.read(binary.code), self.subgroup_size)
        return load(self.target, binary)


def check(
    compiler: Compiler, shader: Shader, given: Sequence[Trial] = (), seed: int = 0, effort: float = 1.0
) -> Verdict:
    """Bit for bit: through each pass with inexact rewrites off, then from the real last IR to the code."""
    checker = Checker(compiler.subgroup_size, given, seed, effort)
    try:
        compiler.optimised(shader, checker)
        if compiler.target != "ir":
            last = compiler.optimised(shader)
            checker.expect(last)
            checker.observe_code(compiler.executable(last), last)
    except MismatchError as error:
        return Verdict("MISMATCH", error.message, error.stage)
    except UsageError:
        raise
    except Exception as error:
        return failure(error)
    return checker.verdict()


def compare(compiler: Compiler, shader: Shader, trial: Trial) -> tuple[Verdict, Results, Results | None]:
    """The unoptimised interpreter against the target, where floats are exact; and both results."""
    expected = run_audited(Interpreter(shader, compiler.subgroup_size), trial, Audit(find_races=True))
    try:
        actual = run(compiler.executable(compiler.optimised(shader)), trial, step_limit_after(expected))
    except Exception as error:
        return failure(error), expected, None
    detail = difference(expected, actual, shader)
    return Verdict("MISMATCH" if detail else "PASS", detail), expected, actual


def failure(error: Exception) -> Verdict:
    if isinstance(error, TepuiError) and not isinstance(error, InternalError):
        return Verdict("FAIL", str(error))
    return Verdict(
        "FAIL", f"internal compiler error: {error if isinstance(error, InternalError) else repr(error)}"
    )
