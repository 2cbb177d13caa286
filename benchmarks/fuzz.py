"""Damages inputs of every kind that Tepui parses, and checks that each gives a result or a clear error.

    python benchmarks/fuzz.py [--count 100000] [--kind ir] [--seed N] [--keep FOLDER]

Hypothesis chooses the damage. A shader that is read must also compile, and a script must run. A fault is a
traceback, an internal error, 10 seconds on one input, or 2 GB of memory. Inputs are made from the examples
and the tests' shaders, and from the corpus if it has been built.
"""

import contextlib
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import hypothesis
from hypothesis import strategies

import tepui
from damage import damaged_code, damaged_spirv, damaged_text
from harness import CORPUS, HERE, ROOT, parser_for, spread
from tepui.api.sources import modules_from
from tepui.compiler import Compiler
from tepui.driver.manifest.project import Project
from tepui.driver.settings import settings_from
from tepui.errors import InternalError, TepuiError, is_bug
from tepui.frontend.spirv import read_spirv
from tepui.ir.parser import parse_shader
from tepui.ir.text import format_shader
from tepui.ir_text import read_ir
from tepui.script import runner
from tepui.script.amber.runner import AmberTest
from tepui.script.amber.shaders import Shaders
from tepui.script.backends import TargetBackend
from tepui.script.reader import parse_script
from tepui.script.shaders import script_shaders
from tepui.sim.interp import Audit, Interpreter
from tepui.targets.base import Options
from tepui.targets.registry import target_names
from tepui.verify.inputs import Inputs, Recipe
from tepui.verify.trials import run_audited
from tepui.workers import cores, map_isolated

SECONDS = 10
MEMORY = 2 << 30
CHUNK = 1000  # inputs in one run of Hypothesis
LARGEST_MODULE = 4000  # bytes, of those taken from the corpus
STEPS = 2000
SCRIPTS = ("tests/samples/every_command.shader_test", "examples/prefix_sum.shader_test")
AMBER = "tests/samples/every_command.amber"
SOURCES = ("examples/blur.comp", "tests/samples/*.frag", "tests/mali/shaders/*")


@cache
def modules():
    sources = [path for pattern in SOURCES for path in sorted(ROOT.glob(pattern))]
    small = [path for path in sorted(CORPUS.glob("*/*.spv")) if path.stat().st_size < LARGEST_MODULE]
    return [modules_from(path, settings_from({}))[0].code for path in sources + spread(small, 40)]


@cache
def compiled(target):
    shaders = []
    for module in modules():
        with contextlib.suppress(tepui.UnsupportedError):
            shaders.append(tepui.compile(module, target))
    return shaders


def ir_texts():
    """As written by hand, as read from SPIR-V, and as lowered for a target."""
    written = [path.read_text() for path in sorted(ROOT.glob("tests/**/*.tir"))]
    lowered = [shader.ir for target in target_names() for shader in compiled(target)[:13]]
    texts = written + [format_shader(read_spirv(module)) for module in modules()] + lowered
    return [text for text in texts if text.count("\n") < 200]


def binaries(*targets):
    return [shader.binary for target in targets for shader in compiled(target) if len(shader.binary) < 1000]


def record_files():
    paths = sorted([*HERE.glob("peers/figures/*.jsonl"), *ROOT.glob("tests/samples/*.jsonl")])
    return ["".join(path.read_text().splitlines(keepends=True)[:5]) for path in paths]


def compile_for(rng, read):
    compiler = Compiler(rng.choice(target_names()), Options())
    compiler.options.verify = compiler.passes.validate = True
    binary = compiler.compile(read(compiler))
    compiler.target.statistics(binary)


def try_spirv(rng, data, _):
    compile_for(rng, lambda compiler: compiler.read(data))


def try_ir(rng, text, _):
    if rng.randrange(6) != 3:
        compile_for(
            rng, lambda compiler: read_ir(text, partial(compiler.target.profile, options=compiler.options))
        )
    else:
        shader = parse_shader(text)
        trial = Inputs(shader).trial(Recipe(0, (1, 2), 4, (0, 1), (1, 1, 1)))
        run_audited(Interpreter(shader), trial, Audit(find_races=True), STEPS)


def try_code(targets, rng, code, _):
    tepui.disassemble(code, rng.choice(targets))


def try_glsl(rng, text, _):
    script_shaders(parse_script(text))


@cache
def whole_shaders(text):
    return script_shaders(parse_script(text), complete=True)


def damaged_commands(rng, text, donor):
    """The shaders stay whole, so that glslang runs only once. Their damage is the kind `glsl`."""
    head, shaders, rest = split_script(text)
    if rng.randrange(8) == 4:
        return damaged_text(rng, head) + shaders + rest
    return head + shaders + damaged_text(rng, rest, split_script(donor)[2])


def split_script(text):
    start = text.rindex("\n[", 0, text.index(" shader]"))
    end = text.index("\n[", text.rindex(" shader]"))
    return text[: start + 1], text[start + 1 : end + 1], text[end + 1 :]


class RememberingBackend(TargetBackend):
    """Compiles the same shaders once."""

    stages = {}  # noqa: RUF012

    def __call__(self, shaders):
        key = tuple((shader.spirv, shader.entry) for shader in shaders)
        if key not in self.stages:
            self.stages[key] = super().__call__(shaders)
        return self.stages[key]


def try_script(rng, text, original):
    with mock.patch.object(runner, "script_shaders", lambda *_, **__: whole_shaders(original)):
        raise_unless_passed(runner.run_script(parse_script(text), RememberingBackend("ir")))


def damaged_amber(rng, text, _):
    """As in `damaged_commands`, the shaders stay whole."""
    start, end = text.index("SHADER"), text.index("\nSTRUCT")
    if rng.randrange(16) == 4:
        return damaged_text(rng, text[:start]) + text[start:]
    return text[:end] + damaged_text(rng, text[end:])


def compile_once(shaders, text, entry, whole=Shaders._compile, modules={}):  # noqa: B006
    key = text.code, text.stage, text.language, entry
    if key not in modules:
        modules[key] = whole(shaders, text, entry)
    return modules[key]


def try_amber(rng, text, _):
    with mock.patch.object(Shaders, "_compile", compile_once):
        script = AmberTest(text, "<script>", runner.RunOptions(step_limit=STEPS, picture=True))
        raise_unless_passed(script.run(RememberingBackend("ir")))


def raise_unless_passed(outcome):
    if outcome.status != "PASS":
        raise InternalError(outcome.why) if "internal" in outcome.why else TepuiError(outcome.why)


def try_records(rng, text, original):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("old.jsonl", "new.jsonl")]
        for path, contents in zip(paths, (text, original), strict=True):
            path.write_text(contents)
        comparison = tepui.diff(*rng.choice((paths, paths[::-1])))
    comparison.report(markdown=rng.choice((False, True)), fail_on="instructions=1%")


def manifests():
    page = (ROOT / "docs/manifest.md").read_text()
    examples = [path.read_text() for path in sorted((ROOT / "examples/manifests").glob("*.toml"))]
    return [*examples, *(block.partition("\n")[2].partition("```")[0] for block in page.split("```toml")[1:])]


def try_manifest(rng, text, _):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tepui.toml").write_text(text)
        name = rng.choice(("lit.frag", "matmul.comp", "a_pass.glsl", "dequant_q4_0.comp"))
        return Project({}).recipe(str(Path(folder, name))).permutations


class Kind(NamedTuple):
    share: int  # of every thousand inputs
    originals: Callable  # () -> whole inputs
    damage: Callable  # (rng, input, another input) -> a damaged one
    attempt: Callable  # (rng, damaged input, its original); raises what a user would see


def decoder(share, *targets):
    damage = lambda rng, code, _: damaged_code(rng, code)  # noqa: E731
    return Kind(share, partial(binaries, *targets), damage, partial(try_code, targets))


def scripts():
    return [(ROOT / path).read_text() for path in SCRIPTS]


KINDS = {
    "spirv": Kind(250, modules, lambda rng, module, _: damaged_spirv(rng, module), try_spirv),
    "ir": Kind(250, ir_texts, damaged_text, try_ir),
    "script": Kind(57, scripts, damaged_commands, try_script),
    "amber": Kind(40, lambda: [(ROOT / AMBER).read_text()], damaged_amber, try_amber),
    "glsl": Kind(3, lambda: ["".join(split_script(text)[:2]) for text in scripts()], damaged_text, try_glsl),
    "amd": decoder(70, "gfx1030", "gfx1100", "gfx1201"),
    "bifrost": decoder(50, "mali-g52"),
    "valhall": decoder(50, "mali-g610"),
    "midgard": decoder(50, "mali-t860"),
    "adreno": decoder(50, "adreno-660", "adreno-740"),
    "apple": decoder(50, "apple-m1"),
    "stats": Kind(50, record_files, damaged_text, try_records),
    "manifest": Kind(30, manifests, damaged_text, try_manifest),
}


@cache
def originals(kind):
    return KINDS[kind].originals()


def fault_of(error):
    """Where it was raised, which tells one fault from another."""
    cause = error.__cause__ or error
    frame = traceback.extract_tb(cause.__traceback__)[-1]
    return f"{type(cause).__name__} at {Path(frame.filename).name}:{frame.lineno}"


def time_out(*_):
    raise TimeoutError(f"still running after {SECONDS} s")


def fuzz(kind, seed, count):
    """How many different inputs ended each way; and for each fault, its message and its shortest input."""
    tally, faults, seen = Counter(), {}, set()

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count, deadline=None, database=None, suppress_health_check=list(hypothesis.HealthCheck)
    )
    @hypothesis.given(strategies.randoms(use_true_random=False))
    def attempt(rng):
        original = rng.choice(originals(kind))
        data = KINDS[kind].damage(rng, original, rng.choice(originals(kind)))
        hypothesis.assume(data != original and data not in seen)
        seen.add(data)
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
        try:
            with warnings.catch_warnings(action="error"):
                KINDS[kind].attempt(rng, data, original)
            tally["gave a result"] += 1
        except Exception as error:
            is_fault = is_bug(error) or not isinstance(error, TepuiError)
            tally["faults" if is_fault else "were refused"] += 1
            if is_fault and len(data) <= len(faults.get(fault_of(error), ("", data))[1]):
                faults[fault_of(error)] = str(error)[:200], data
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    signal.signal(signal.SIGVTALRM, time_out)
    attempt()
    return tally, faults


def fuzz_capped(chunk):
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    return fuzz(*chunk)


def lost(chunk, why):
    """Compiled code is deaf to the timer, so a hang there ends the whole chunk."""
    return Counter(faults=1), {f"the chunk with seed {chunk[1]}": (why, "")}


def run_kind(kind, count, options):
    originals(kind)  # before the workers fork
    chunks = [(kind, options.seed + start, min(CHUNK, count - start)) for start in range(0, count, CHUNK)]
    total, known = Counter(), set()
    for tally, faults in map_isolated(fuzz_capped, chunks, lost, jobs=options.jobs, timeout=600):
        total += tally
        for fault in sorted(faults.keys() - known):
            message, data = faults[fault]
            known.add(fault)
            name = f"{kind}-{options.seed}-{len(known)}"
            print(f"FAULT {name}: {fault}: {message}", flush=True)
            if options.keep:
                options.keep.mkdir(parents=True, exist_ok=True)
                (options.keep / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return total


def summary(name, tally):
    ends = ", ".join(f"{tally[end]:,} {end}" for end in ("gave a result", "were refused", "faults"))
    return f"{name:8} {tally.total():7,} inputs: {ends}"


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--count", type=int, default=100_000, help="inputs in all")
    parser.add_argument("--kind", action="append", choices=KINDS, help="repeatable (default: all)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="save an input for each fault")
    parser.add_argument("-j", "--jobs", type=int, default=cores())
    options = parser.parse_args()
    shares = {kind: KINDS[kind].share for kind in options.kind or KINDS}
    total = Counter()
    for kind, share in shares.items():
        tally = run_kind(kind, -(-options.count * share // sum(shares.values())), options)
        print(summary(kind, tally), flush=True)
        total += tally
    print(summary("in all", total))
    return int(total["faults"] > 0)


if __name__ == "__main__":
    sys.exit(main())
