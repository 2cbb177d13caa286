"""Decides whether a rule holds, and says how surely.

An exact rule is first run on awkward inputs, which finds most mistakes. Each instance is then proved,
smallest first: by running every input where there are few, else with Z3. Z3 gets a fixed amount of
work rather than of time, so the verdicts do not depend on the machine.
"""

from __future__ import annotations

from itertools import product
from typing import Final

import z3

from tepui.ir import floats
from tepui.opt.rule import Rule
from tepui.verify.prove import sampling
from tepui.verify.prove.bitwise import Formula, UnmodelledError, formula, same
from tepui.verify.prove.instances import Instance, instances_of
from tepui.verify.prove.proof import EXHAUSTED, OVER_REALS, PROVED, SAMPLED, WRONG, Proof
from tepui.verify.prove.reals import Reals

_WORK: Final = 700_000  # in Z3's resource units: about a sixth of a second
_FIRST_INSTANCE_FACTOR: Final = 10  # it alone stands between the rule and being merely sampled
_BACKSTOP_MS: Final = 30_000  # for the parts of Z3 that do not count their work


class _RefutedError(Exception):
    def __init__(self, instance: Instance, values: list[int]) -> None:
        super().__init__(instance.describe(values))


def prove(rule: Rule, effort: float = 1.0) -> Proof:
    instances = instances_of(rule.bound())
    try:
        if rule.exact:
            return _prove_exact(instances, int(_WORK * effort))
        holds = all(_holds_over_reals(instance, int(_WORK * effort)) for instance in instances)
        _run(instances[-1:])  # this also catches a replacement that leaves its domain
        return Proof(rule.text, OVER_REALS if holds else SAMPLED)
    except _RefutedError as error:
        return Proof(rule.text, WRONG, str(error))


def _run(instances: list[Instance]) -> None:
    for instance in instances:
        if (values := sampling.counterexample(instance, sampling.samples(instance))) is not None:
            raise _RefutedError(instance, values)


def _prove_exact(instances: list[Instance], work: int) -> Proof:
    _run(instances)
    text = instances[0].rule.text
    for instance in instances:
        smallest = instance.sizes == instances[0].sizes
        if not _holds_exactly(instance, work * _FIRST_INSTANCE_FACTOR if smallest else work):
            if smallest:
                return Proof(text, SAMPLED)
            return Proof(text, EXHAUSTED, f"sampled from {max(instance.sizes)} bits up")
    return Proof(text, PROVED)


def _holds_exactly(instance: Instance, work: int) -> bool:
    if sum(instance.variable_bits) <= sampling.EXHAUSTIBLE_BITS:
        if (values := sampling.counterexample(instance, sampling.every_input(instance))) is not None:
            raise _RefutedError(instance, values)
        return True
    # Booleans are taken case by case, which leaves most rules about selects with nothing to prove.
    choices = [
        [z3.BitVecVal(0, 1), z3.BitVecVal(1, 1)] if bits == 1 else [z3.BitVec(name, bits)]
        for name, bits in zip(instance.rule.names, instance.variable_bits, strict=True)
    ]
    return all(_holds_for(instance, list(variables), work) for variables in product(*choices))


def _holds_for(instance: Instance, variables: list[Formula], work: int) -> bool:
    rule, sizes, flush = instance.rule, instance.sizes, instance.flush
    try:
        sides = [formula(side, variables, sizes, flush) for side in (rule.pattern, rule.replacement)]
        assumed = [] if rule.guard is None else [formula(rule.guard, variables, sizes, flush) == 1]
    except UnmodelledError:
        return False
    outcome, model = _solve([*assumed, z3.Not(same(*sides))], work)
    if model is not None:
        values = [model.eval(variable, True).as_long() for variable in variables]
        if instance.refuted_by(values):  # else Z3 invented a transcendental
            raise _RefutedError(instance, values)
    return outcome


def _holds_over_reals(instance: Instance, work: int) -> bool:
    rule, sizes, reals = instance.rule, instance.sizes, Reals()
    variables = [
        z3.Real(name) if number in instance.float_variables else z3.BitVec(name, bits)
        for number, (name, bits) in enumerate(zip(rule.names, instance.variable_bits, strict=True))
    ]
    try:
        left = reals.formula(rule.pattern, variables, sizes, instance.float_result)
        guard = [] if rule.guard is None else [reals.formula(rule.guard, variables, sizes, False) == 1]
        right = reals.formula(rule.replacement, variables, sizes, instance.float_result)
    except UnmodelledError:
        return False
    outcome, model = _solve([*guard, *reals.domain, *reals.laws, left != right], work)
    if model is not None and reals.complete:
        found = zip(variables, instance.variable_bits, strict=True)
        raise _RefutedError(
            instance, [_encoded(model.eval(variable, True), bits) for variable, bits in found]
        )
    return outcome


def _encoded(value: Formula, bits: int) -> int:
    if z3.is_bv(value):
        return int(value.as_long())
    return floats.encode(float(value.as_decimal(17).rstrip("?")), bits)


def _solve(facts: list[Formula], work: int) -> tuple[bool, Formula | None]:
    """Whether the facts are shown to be impossible, and a model if they are shown possible."""
    goal = z3.simplify(z3.And(*facts))
    if z3.is_false(goal):
        return True, None
    solver = z3.Solver()
    solver.set(rlimit=work, timeout=_BACKSTOP_MS)
    solver.add(goal)
    answer = solver.check()
    return answer == z3.unsat, solver.model() if answer == z3.sat else None
