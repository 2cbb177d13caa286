"""A trial is one set of inputs. This runs one, and compares what two runs left behind, bit for bit."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Final

import numpy as np

from tepui import limits
from tepui.sim import samples
from tepui.sim.arrays import Array, Mask, as_floats, float_bits
from tepui.sim.executable import Executable, Monitor, QuadBatch, QuadResult, VertexResult
from tepui.sim.interp import Audit, Interpreter
from tepui.sim.resources import Resources
from tepui.sim.work import Outputs, Work, launch
from tepui.verify.surroundings import RayWork, SurroundedCode

# For each size of float, in bytes: infinity, and the NaN that arithmetic makes, both without their sign.
_SPECIALS: Final = {2: (0x7C00, 0x7E00), 4: (0x7F800000, 0x7FC00000), 8: (0x7FF0 << 48, 0x7FF8 << 48)}


@dataclass(frozen=True)
class Trial:
    resources: Resources  # never changed: each run has its own copy
    work: Work | RayWork
    samples: int = 1  # of a pixel


@dataclass
class Results:
    arrays: dict[str, Array] = field(default_factory=dict)  # every buffer, image and output, by name
    poison: dict[str, Mask] = field(default_factory=dict)  # of those that have any
    monitor: Monitor = field(default_factory=Monitor)
    audit: Audit = field(default_factory=Audit)
    projected: bool = False  # these two as `VertexResult` has them
    times_w: tuple[int, ...] = ()

    def add_memory(self, resources: Resources) -> None:
        buffers = {str(slot): buffer for slot, buffer in resources.buffers.items()}
        buffers |= {f"the buffer at {address:#x}": buffer for address, buffer in resources.addressed.items()}
        for name, buffer in buffers.items():
            self._add(name, buffer.data, buffer.poison)
        for slot, image in resources.images.items():
            self._add(str(slot), image.texels, None if image.poison is None else image.poison[:, None])

    def add_outputs(self, outputs: Outputs, shaded: Array | int) -> None:
        """`shaded` has the samples that each fragment stands for."""
        if isinstance(outputs, VertexResult):
            self.projected, self.times_w = outputs.projected, outputs.times_w
        elif isinstance(outputs, QuadResult) and outputs.sample_mask is not None:
            # To some hardware, masking a pixel out is discarding it.
            doubts = [outputs.poison[name] for name in ("alive", "sample mask") if name in outputs.poison]
            marks = outputs.poison | ({"alive": np.logical_or.reduce(doubts)} if doubts else {})
            outputs = replace(
                outputs, alive=outputs.alive & (outputs.sample_mask & shaded != 0), poison=marks
            )
        for name, array in outputs.arrays().items():
            array = array & shaded if name == "sample mask" else array
            poison = outputs.poison.get(name)
            if isinstance(outputs, QuadResult) and name != "alive":
                dead = ~outputs.alive if array.ndim == 2 else ~outputs.alive[..., None]
                poison = dead if poison is None else poison | dead
            self._add(name, array.view(np.uint32) if array.dtype == np.float32 else array, poison)

    def _add(self, name: str, array: Array, poison: Mask | None) -> None:
        self.arrays[name] = array
        if poison is not None and poison.any():
            self.poison[name] = np.broadcast_to(poison, array.shape)


def run(
    executable: Executable | SurroundedCode, trial: Trial, step_limit: int = limits.SIMULATED_STEPS
) -> Results:
    results, resources = Results(monitor=Monitor(step_limit, weighs=False)), trial.resources.clone()
    outputs = None
    if isinstance(executable, SurroundedCode):
        assert isinstance(trial.work, RayWork)
        executable.run(trial.work, resources, results.monitor)
    elif isinstance(trial.work, RayWork):
        assert isinstance(executable, Interpreter)
        trial.work.interpret(executable, executable.audit is not None, resources, results.monitor)
    else:
        outputs = launch(executable, resources, trial.work, results.monitor)
    results.add_memory(resources)
    if outputs is not None:
        work, count = trial.work, trial.samples
        shaded = samples.invocation_masks(work, count) if isinstance(work, QuadBatch) and count > 1 else 1
        results.add_outputs(outputs, shaded)
    return results


def run_audited(
    interpreter: Interpreter, trial: Trial, audit: Audit, step_limit: int = limits.SIMULATED_STEPS
) -> Results:
    """Interpret with poison. If the audit finds races, a second run poisons them."""
    interpreter.audit = audit
    results = run(interpreter, trial, step_limit)
    if audit.find_races and audit.racy:
        interpreter.audit = Audit(racy=audit.racy)
        results = run(interpreter, trial, step_limit)
    results.audit = audit
    return results


def defined_values(trial: Trial, results: Results) -> int:
    """How many different defined values the run wrote: none shows nothing, and more show more."""
    before, total = Results(), 0
    before.add_memory(trial.resources)
    for name, array in results.arrays.items():
        written = array != before.arrays[name] if name in before.arrays else np.ones(array.shape, np.bool_)
        if name in results.poison:
            written &= ~results.poison[name]
        if array.dtype == np.uint8:
            places = np.unique(np.flatnonzero(written[: len(array) // 4 * 4]) // 4)
            total += len(np.unique(array[: len(array) // 4 * 4].view(np.uint32)[places]))
        else:
            total += len(np.unique(array[written])) - (name == "alive" and not array.all())
    return total


def difference(expected: Results, actual: Results) -> str:
    """The first defined result that differs, in words, or nothing if they agree."""
    if actual.projected and not expected.projected:
        expected = as_projected(expected, actual)
    for name, wanted in expected.arrays.items():
        defined = ~expected.poison[name] if name in expected.poison else np.ones(wanted.shape, np.bool_)
        if name not in actual.arrays:
            if defined.any():
                return f"{name} is not written"
            continue
        found = actual.arrays[name]
        if found.shape != wanted.shape:
            return f"{name} has the shape {found.shape}, not {wanted.shape}"
        racy = actual.poison.get(name) if actual.audit.racy and not expected.audit.racy else None
        if racy is None and np.array_equal(wanted, found):
            continue
        compared = defined[..., None] & ~_both_nan(wanted, found)
        if (wrong := (compared & (_bytes(wanted) != _bytes(found))).any(axis=-1)).any():
            return _described(name, wanted, found, wrong)
        if racy is not None and (racy[..., None] & compared).any():
            return f"{name} now depends on a data race"
    return ""


def as_projected(expected: Results, actual: Results) -> Results:
    """A vertex's results after the division by w, with a 16-bit point size if `actual` has that."""
    arrays, poison = dict(expected.arrays), dict(expected.poison)
    varyings = {at: arrays[name] for at in actual.times_w if (name := f"location {at}") in arrays}
    divided = VertexResult(as_floats(arrays["position"]), varyings).project(actual.times_w)
    arrays |= divided.arrays() | {"position": float_bits(divided.position)}
    with np.errstate(all="ignore"):
        if (
            "point size" in arrays
            and not (actual.arrays.get("point size", np.ones(1, np.uint32)) & 0x1FFF).any()
        ):
            arrays["point size"] = float_bits(as_floats(arrays["point size"]).astype(np.float16))
    if "position" in poison:
        unknown_w = poison["position"][:, 3:].repeat(4, axis=1)
        poison |= {name: poison.get(name, False) | unknown_w for name in divided.arrays()}
    return replace(expected, arrays=arrays, poison=poison)


def _bytes(array: Array) -> Array:
    """With one more axis, for each element's bytes."""
    return np.ascontiguousarray(array)[..., None].view(np.uint8)


def _both_nan(wanted: Array, found: Array) -> Mask:
    """For each byte. -1 and -2 look like NaNs too, so one of the two must have no payload."""
    raw = [_bytes(array).reshape(-1) for array in (wanted, found)]
    excused = np.zeros(len(raw[0]), np.bool_)
    for size, (infinity, fresh) in _SPECIALS.items():
        end, magnitude = len(excused) // size * size, (1 << 8 * size - 1) - 1
        one, other = (data[:end].view(f"u{size}") & magnitude for data in raw)
        nans = (one > infinity) & (other > infinity) & ((one == fresh) | (other == fresh))
        excused[:end] |= np.repeat(nans, size)
    return excused.reshape(*wanted.shape, wanted.itemsize)


def _described(name: str, wanted: Array, found: Array, wrong: Mask) -> str:
    first = tuple(np.argwhere(wrong)[0].tolist())
    if wanted.dtype == np.uint8:
        at = first[0] // 4 * 4
        words = [int.from_bytes(array[at : at + 4].tobytes(), "little") for array in (found, wanted)]
        where, count = f"byte {at} of {name}", len(np.unique(np.flatnonzero(wrong) // 4))
    else:
        words = [int(found[first]), int(wanted[first])]
        where, count = f"{name} {list(first)}", int(np.count_nonzero(wrong))
    return f"{where} is {_shown(words[0])}, not {_shown(words[1])}" + (
        f"; {count - 1} more differ" if count > 1 else ""
    )


def _shown(word: int) -> str:
    real = np.array(word, np.uint32).view(np.float32)
    return f"{word:#x} ({real:.9g})" if 1e-20 < abs(real) < 1e20 else f"{word:#x}"
