"""SPIR-V to machine code, in two steps, so that stages can be linked or checked between them."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Final, final

from tepui.cost.static import Cost
from tepui.errors import UnsupportedError
from tepui.frontend.spirv import read_spirv
from tepui.ir import extras, spread
from tepui.ir.builder import Builder
from tepui.ir.doubles import NO_DOUBLES_HERE, uses_doubles
from tepui.ir.interface import COMPUTE, Interface
from tepui.ir.nodes import Shader
from tepui.ir.positions import place_constants
from tepui.ir.tuning import Tuning
from tepui.opt import manager
from tepui.opt.pipeline import optimise
from tepui.opt.settle import settle
from tepui.opt.state import check_formats
from tepui.targets.base import Binary, Options
from tepui.targets.features import DOUBLES, MATRICES
from tepui.targets.registry import find_target


@final
class CollectorPaused:
    """Nearly all that a compile allocates is still in use, so looking for cycles in it is wasted time.

    Only the thread that finds the collector on turns it off, and on again, so that it is never left off.
    """

    def __enter__(self) -> None:
        self.was_enabled = gc.isenabled()
        if self.was_enabled:
            _PAUSES.append(self)
            gc.disable()

    def __exit__(self, *_: object) -> None:
        if self.was_enabled:
            gc.enable()
            _PAUSES.remove(self)


_PAUSES: Final[list[CollectorPaused]] = []


def _resume_collector() -> None:
    """In a forked child, where the thread that paused it is gone."""
    if _PAUSES:
        gc.enable()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_resume_collector)


@final
class Compiler:
    def __init__(
        self, target: str, options: Options | None = None, passes: manager.Options | None = None
    ) -> None:
        self.target = find_target(target)
        self.options = options or Options()
        self.passes = passes or manager.Options()
        self.passes.validate = self.passes.validate or self.options.verify
        self.target.check_options(self.options)
        self._profile = self.target.profile(Interface(COMPUTE), self.options)
        self.drop_in = self._profile.for_driver  # the result takes over the module's declarations
        self.has_doubles = DOUBLES <= self.target.description.features
        self.spread = spread.REPEATED if self._profile.repeats_factors else spread.PLAIN
        if not MATRICES <= self.target.description.features:
            self.spread = spread.REFUSED
        self.check_stage: Callable[[str], None] = self.target.description.check_stage
        self.keeps_spec = False  # a drop-in leaves open the specialization constants that are not given
        self.keeps_calls = False  # source positions say which inlined call they are in
        self.before_selection: Callable[[Shader], None] | None = None  # sees the optimised IR

    def read(
        self,
        spirv: bytes,
        entry: str = "",
        spec: Mapping[int, int | float | bool | str] | None = None,
        stage: str = "",
    ) -> Shader:
        """Unoptimised IR, folded in the target's float mode and at its subgroup size."""
        size, by_stage = self._profile.subgroup_size, self.target.description.fixed_waves(self.options.state)
        with CollectorPaused():
            return read_spirv(
                spirv,
                entry,
                spec,
                stage=stage,
                subgroup_size=size,
                stage_sizes=by_stage,
                prepare=self._set_float_mode,
                drop_in=self.drop_in,
                keep_spec=self.keeps_spec,
                keep_calls=self.keeps_calls,
                doubles=self.has_doubles,
                spread=self.spread,
                check_stage=self.check_stage,
            )

    def check_needs(self, interface: Interface) -> None:
        self.check_stage(interface.stage)
        for feature in interface.needs.split():
            if feature not in self.target.description.features:
                what = f"{extras.IN_WORDS[feature]} ({feature})"
                raise UnsupportedError(f"{what} are not supported on {self.target.name}")

    def compile(self, shader: Shader) -> Binary:
        """`shader` is optimised in place."""
        self.check_needs(shader.interface)
        shader.state = self.options.state
        check_formats(shader.interface, shader.state)
        if not self.has_doubles and uses_doubles(shader):  # IR text does not come through `read`
            raise UnsupportedError(NO_DOUBLES_HERE)
        self.tune(shader)
        with CollectorPaused():
            optimise(shader, self.target.profile(shader.interface, self.options), self.passes)
            if shader.constant_stores:
                place_constants(shader)
            if self.before_selection is not None:
                self.before_selection(shader)
            return self.target.generate(shader, self.options)

    def tune(self, shader: Shader) -> None:
        """With more than the usual effort, chooses how this unoptimised shader will be compiled."""
        if self.options.effort == 1 or self.drop_in:
            return
        from tepui.opt.effort import cheapest_tuning

        if shader.interface.formats:
            settle(shader)  # else a copy would, and it shares the interface
        shader.tuning = cheapest_tuning(self.options.effort, partial(self._cost_with, shader))

    def _cost_with(self, shader: Shader, tuning: Tuning) -> Cost | None:
        from tepui.cost.given import Given
        from tepui.ir.clone import clone

        options, copy = self.options.at_wave(self.options.wave), clone(shader)
        options.observe_machine, copy.tuning = None, tuning
        with CollectorPaused():
            optimise(copy, self.target.profile(copy.interface, options), self.passes.unwatched())
            return self.target.cost(self.target.generate(copy, options), Given())

    def _set_float_mode(self, builder: Builder) -> None:
        builder.shader.state = self.options.state
        builder.shader.flushed = self._profile.float_mode(builder.shader.interface)
