"""The order of the passes, and their names."""

from __future__ import annotations

from typing import Final

from tepui.errors import UsageError
from tepui.ir.nodes import If, Shader
from tepui.opt.addresses import ADDRESSES
from tepui.opt.arrays import LOWER_ARRAYS, SPLIT_ARRAYS
from tepui.opt.dead_code import DEAD_CODE
from tepui.opt.dead_stores import DEAD_STORES
from tepui.opt.distribute import DISTRIBUTE
from tepui.opt.early_kills import EARLY_KILLS
from tepui.opt.factor import FACTOR
from tepui.opt.forward import FORWARD
from tepui.opt.from_ssa import FROM_SSA
from tepui.opt.fuse import FUSE
from tepui.opt.hoist import HOIST
from tepui.opt.input_arrays import INPUT_ARRAYS
from tepui.opt.lower import LOWER, LOWER_FLOATS, may_need_lowering
from tepui.opt.lower_booleans import BOOLEANS_TO_8, BOOLEANS_TO_16, BOOLEANS_TO_32, LOWER_BOOLEANS
from tepui.opt.lower_stage import LOWER_STAGE
from tepui.opt.manager import Context, Options, Pass
from tepui.opt.merge import MERGE
from tepui.opt.profile import Profile
from tepui.opt.reassociate import REASSOCIATE
from tepui.opt.settle import settle
from tepui.opt.shrink import SHRINK
from tepui.opt.simplify import ALGEBRA_ONLY, FLATTEN, SIMPLIFY, TO_SSA, UNROLL, may_reshape
from tepui.opt.sink import SINK
from tepui.opt.subgroups import SUBGROUPS
from tepui.opt.unflatten import UNFLATTEN
from tepui.opt.vectorise import VECTORISE
from tepui.opt.wave_atomics import WAVE_ATOMICS

_MOST_ROUNDS: Final = 6

PASSES: Final = [
    LOWER_FLOATS,
    LOWER_STAGE,
    SIMPLIFY,
    ALGEBRA_ONLY,
    FLATTEN,
    UNROLL,
    DEAD_CODE,
    SPLIT_ARRAYS,
    INPUT_ARRAYS,
    LOWER_ARRAYS,
    REASSOCIATE,
    FACTOR,
    DISTRIBUTE,
    SUBGROUPS,
    ADDRESSES,
    FORWARD,
    DEAD_STORES,
    SHRINK,
    MERGE,
    WAVE_ATOMICS,
    LOWER,
    FUSE,
    VECTORISE,
    HOIST,
    EARLY_KILLS,
    UNFLATTEN,
    LOWER_BOOLEANS,
    BOOLEANS_TO_8,
    BOOLEANS_TO_16,
    BOOLEANS_TO_32,
    SINK,
    FROM_SSA,
    TO_SSA,
]
_NAMES: Final = [step.name for step in PASSES]
_REQUIRED: Final = [LOWER_FLOATS, LOWER_STAGE, DEAD_CODE, MERGE, LOWER, LOWER_BOOLEANS, TO_SSA]


def find_pass(name: str, options: Options) -> Pass:
    known = {step.name: step for step in PASSES + options.passes}
    if name not in known:
        raise UsageError(f"there is no pass `{name}`; the passes are {', '.join(known)}")
    return known[name]


def run_passes(shader: Shader, profile: Profile, options: Options, names: list[str]) -> None:
    """Run just these passes, once each."""
    context = Context(shader, profile, options)
    steps = [find_pass(name, options) for name in names]
    context.report(LOWER_FLOATS.name)
    _run(context, steps)


def optimise(shader: Shader, profile: Profile, options: Options | None = None) -> None:
    """Optimise `shader` in place and lower it to what `profile` has."""
    if shader.interface.formats and not profile.for_driver:
        settle(shader)
    context = Context(shader, profile, options or Options())
    for step in _REQUIRED:
        if step.name in context.options.disabled:
            raise UsageError(f"the pass `{step.name}` cannot be disabled: the targets depend on it")
    _run(context, [*profile.float_lowerings, LOWER_FLOATS], False)
    context.report(LOWER_FLOATS.name)
    _run(context, [DEAD_CODE, LOWER_STAGE])
    _simplify(context)
    while context.run(INPUT_ARRAYS):  # one copy may have been made from another
        _simplify(context)
    if _run(context, [LOWER_ARRAYS, *[own for own in context.options.passes if own.name not in _NAMES]]):
        _simplify(context)
    _lower(context, _run_local_passes(context))
    _run(context, [FUSE, *profile.late_passes])
    _tidy(context)
    if context.run(VECTORISE):
        context.run(DEAD_CODE)
    _run(context, [HOIST, EARLY_KILLS, UNFLATTEN, LOWER_BOOLEANS])
    if not profile.for_driver:  # a driver has its own scheduler, and does better from the source's order
        context.run(SINK)


def simplify_again(shader: Shader, profile: Profile) -> None:
    """Before `optimise_again`, where a back end has added control flow and local arrays. No value changes."""
    options = Options()
    options.inexact, options.disabled = False, [UNROLL.name]
    context = Context(shader, profile, options)
    _simplify(context)
    _run(context, [ADDRESSES, FORWARD, DEAD_CODE, SHRINK])


def optimise_again(shader: Shader, profile: Profile, validate: bool) -> None:
    """For the addresses and accesses that a back end has added to an optimised shader. No value changes."""
    options = Options()
    options.inexact, options.validate = False, validate
    context = Context(shader, profile, options)
    context.report("the stage's lowering")
    context.lowered = True
    _run(context, [TO_SSA, DEAD_CODE, LOWER])
    _tidy(context)
    _run(context, [MERGE, DEAD_CODE, LOWER, DEAD_CODE, FUSE])
    _tidy(context)
    _run(context, [HOIST, SINK])


def _run(context: Context, steps: list[Pass], observed: bool = True) -> bool:
    changed = False
    for step in steps:
        changed = context.run(step, observed) or changed
    return changed


def _simplify(context: Context) -> None:
    """Another round is worth it only if control flow or memory changed: the rules finish in one."""
    context.run(SPLIT_ARRAYS)
    for _ in range(_MOST_ROUNDS):
        changed = _run(context, [SIMPLIFY, DEAD_CODE])
        if context.shader.registers:  # `simplify` has been disabled or replaced
            break
        if not (context.run(SPLIT_ARRAYS) or context.unsettled or (changed and may_reshape(context))):
            return
    _tidy(context)


def _run_local_passes(context: Context) -> bool:
    """Say whether that may have given the rules more to do."""
    _run(context, [REASSOCIATE, FACTOR])
    exposed = context.run(SUBGROUPS)
    if exposed and may_reshape(context):
        _simplify(context)
    exposed = _run(context, [DISTRIBUTE, ADDRESSES]) or exposed
    if _run(context, [FORWARD, DEAD_STORES]):
        exposed = True
        context.run(DEAD_CODE)
        if context.run(SPLIT_ARRAYS):  # forwarding may have left an array that nothing reads
            _tidy(context)
    _run(context, [SHRINK, MERGE])
    return exposed


def _lower(context: Context, exposed: bool) -> None:
    """Lowering is also the rules' last sweep. Many shaders need it for neither reason."""
    exposed = _run(context, context.profile.lowerings) or exposed
    context.lowered = True
    context.run(DEAD_CODE)
    if exposed or context.unsettled or may_need_lowering(context):
        context.run(LOWER)
        _tidy(context)


def _tidy(context: Context) -> None:
    """Leave no dead code, no constant or empty `if` and no register."""
    context.run(DEAD_CODE)
    while _needs_rebuilding(context) and context.run(TO_SSA):
        context.run(DEAD_CODE)


def _needs_rebuilding(context: Context) -> bool:
    for block in context.blocks():
        branch = block.construct
        if isinstance(branch, If):
            if branch.condition.is_floating() or (
                branch.then_block.is_empty() and branch.else_block.is_empty()
            ):
                return True
    return bool(context.shader.registers)
