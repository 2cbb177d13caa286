"""Passes, and the context that runs them and keeps their analyses up to date."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from tepui.analysis.divergence import Divergence
from tepui.analysis.ranges import Ranges
from tepui.analysis.uses import Census, count_uses
from tepui.errors import InternalError, TepuiError
from tepui.ir.builder import Builder
from tepui.ir.nodes import Block, Shader
from tepui.ir.ops.op import Op
from tepui.ir.rewrite import Visit, rewrite_only
from tepui.ir.validate import validate
from tepui.opt.profile import Profile
from tepui.opt.rule import Rule

# Analyses that a pass may declare that it preserves.
LAYOUT: Final = 1
USES: Final = 2
DIVERGENCE: Final = 4
PRUNING: Final = 8  # that there is no dead code


@final
class Pass:
    """A function that transforms `context.shader` and says whether it changed anything."""

    def __init__(self, name: str, function: Callable[[Context], bool], preserves: int = 0) -> None:
        self.name = name
        self.function = function
        self.preserves = preserves


@final
class Options:
    def __init__(self) -> None:
        self.inexact = True  # allow rewrites that may change a float result
        self.validate = False  # check the IR after every pass
        self.disabled: list[str] = []  # the names of passes to skip
        self.passes: list[Pass] = []  # each replaces the pass of its name, or else runs before lowering
        self.rules: list[Rule] = []  # tried before the built-in ones
        # Called with the pass's name after the float lowerings, and then after each change.
        self.observer: Callable[[str, Shader], None] | None = None

    def unwatched(self) -> Options:
        """A copy that makes the same code, with no validation and no observer."""
        options = Options()
        options.inexact, options.disabled = self.inexact, self.disabled
        options.passes, options.rules = self.passes, self.rules
        return options


@final
class Context:
    def __init__(self, shader: Shader, profile: Profile, options: Options) -> None:
        self.shader = shader
        self.profile = profile
        self.options = options
        self.lowered = False  # from now on, only ops that the target has may be made
        self.unsettled = False  # the last rebuilding left values that another would simplify
        self.is_pruned = False  # nothing has changed since dead code was removed
        self._blocks: list[Block] | None = None
        self._census: Census | None = None
        self._census_is_fresh = False
        self._divergent: list[bool] | None = None

    def blocks(self) -> list[Block]:
        if self._blocks is None:
            self._blocks = self.shader.layout()
        return self._blocks

    def census(self) -> Census:
        """Which ops occur. Asking also makes every `Instr.uses` right."""
        if self._census is None or not self._census_is_fresh:
            return self.adopt(count_uses(self.blocks()))
        return self._census

    def recent_census(self) -> Census:
        """The last one taken: enough to look for ops that no pass since then can have made."""
        return self._census or self.census()

    def adopt(self, census: Census) -> Census:
        self._census, self._census_is_fresh = census, True
        return census

    def divergent(self) -> list[bool]:
        """By id, whether a value may differ between lanes."""
        if self._divergent is None:
            self._divergent = Divergence(self.shader, self.blocks()).values
        return self._divergent

    def ranges(self) -> Ranges:
        """For one pass: it follows the values that the pass builds."""
        return Ranges(self.shader, self.blocks(), self.profile.subgroup_size)

    def rewrite_only(self, visit: Visit, ops: list[Op]) -> bool:
        return rewrite_only(Builder(self.shader), self.blocks(), visit, ops)

    def inexact_sizes(self) -> int:
        """An OR of the float sizes at which a result may change, outside `precise` code."""
        interface = self.shader.interface
        strict = interface.special_values_kept | interface.denormals_flushed
        return (16 | 32 | 64) & ~strict if self.options.inexact else 0

    def run(self, step: Pass, observed: bool = True) -> bool:
        options = self.options
        if step.name in options.disabled:
            return False
        for own in options.passes:
            if own.name == step.name:
                step = own
        try:
            changed = step.function(self)
        except (TepuiError, MemoryError):
            raise
        except Exception as error:
            raise InternalError(f"the pass {step.name} failed: {error!r}") from error
        if changed:
            self.invalidate(step.preserves)
            self.report(step.name, observed)
        return changed

    def report(self, name: str, observed: bool = True) -> None:
        if self.options.validate:
            validate(self.shader, name)
        if self.options.observer is not None and observed:
            self.options.observer(name, self.shader)

    def invalidate(self, preserved: int = 0) -> None:
        if not preserved & LAYOUT:
            self._blocks = None
        if not preserved & USES:
            self._census_is_fresh = False
        if not preserved & DIVERGENCE:
            self._divergent = None
        if not preserved & PRUNING:
            self.is_pruned = False
