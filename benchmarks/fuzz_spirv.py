"""Damages SPIR-V modules and checks that each gives well-formed IR or a clear error, quickly.

    python benchmarks/fuzz_spirv.py [--count N] [--seed N] [--compile TARGET] [--keep FOLDER] [FILE.spv...]

Most changes keep the instruction stream whole and swap operands or opcodes for others in the module, so
that they get past the first checks. With --compile, whatever is read must also optimise and compile.
"""

import argparse
import os
import random
import resource
import signal
import sys
import traceback
from array import array
from collections import Counter
from pathlib import Path

from tepui.errors import InternalError, TepuiError
from tepui.frontend.spirv import read_spirv
from tepui.ir.validate import validate
from tepui.opt.pipeline import optimise
from tepui.targets.base import Options
from tepui.targets.registry import find_target

CORPUS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tepui-corpus"
LARGEST_SEED = 8000  # bytes
SECONDS = 10
MEMORY = 2 << 30
EDGES = [0, 1, 2, 3, 4, 8, 16, 32, 64, 255, 1 << 16, (1 << 31) - 1, 1 << 31, (1 << 32) - 1]


def split(data):
    words = array("I", data).tolist()
    instructions, at = [words[:5]], 5
    while at < len(words):
        instructions.append(words[at : at + (words[at] >> 16)])
        at += words[at] >> 16
    return instructions


def change(rng, instructions):
    at = rng.randrange(len(instructions))
    own = instructions[at] = instructions[at].copy()
    alike = [other for other in instructions if other[0] & 0xFFFF == own[0] & 0xFFFF]
    index, kind = rng.randrange(min(1, len(own) - 1), len(own)), rng.randrange(12)
    if kind < 3:
        own[index] = rng.choice([other[index] for other in alike if index < len(other)])
    elif kind == 3:
        own[index] = rng.choice(EDGES)
    elif kind == 4:
        own[index] = (own[index] + rng.choice((-2, -1, 1, 2))) % (1 << 32)
    elif kind == 5:
        own[index] = rng.randrange(max(instructions[0][-2:]) + 1)
    elif kind == 6:
        own[index] ^= 1 << rng.randrange(32)
    elif kind == 7:
        own[0] = own[0] & ~0xFFFF | rng.choice((rng.randrange(370), rng.choice(instructions)[0] & 0xFFFF))
    elif kind == 8:
        own[1:] = own[1:-1] if rng.random() < 0.5 else [*own[1:], rng.choice(own)]
        own[0] = len(own) << 16 | own[0] & 0xFFFF
    elif kind == 9:
        del instructions[at]
    else:
        moved = instructions.pop(at) if kind == 10 else own
        instructions.insert(max(at + rng.randint(-20, 20), 1), moved)


def damage(rng, instructions):
    instructions = instructions.copy()
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        change(rng, instructions)
    data = array("I", [word for instruction in instructions for word in instruction]).tobytes()
    return data[: rng.randrange(len(data))] if rng.random() < 0.02 else data


def outcome(data, target=None):
    """Raises whatever a user should never see."""
    try:
        shader = read_spirv(data)
        validate(shader, "reading")
        if target is not None:
            optimise(shader, target.profile(shader.interface, Options()))
            target.generate(shader, Options())
    except InternalError:
        raise
    except TepuiError as error:
        return type(error).__name__
    return "accepted"


def time_out(*_):
    raise TimeoutError(f"still running after {SECONDS} s")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--compile", type=find_target, metavar="TARGET")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to save one input for each fault")
    arguments = parser.parse_args()
    paths = arguments.files or [
        path for path in sorted(CORPUS.glob("*/*.spv")) if path.stat().st_size < LARGEST_SEED
    ]
    seeds = [split(path.read_bytes()) for path in paths]
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    signal.signal(signal.SIGVTALRM, time_out)
    rng, tally, faults = random.Random(arguments.seed), Counter(faults=0), set()
    for number in range(arguments.count):
        data = damage(rng, rng.choice(seeds))
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
        try:
            tally[outcome(data, arguments.compile)] += 1
        except Exception as error:
            tally["faults"] += 1
            frame = traceback.extract_tb((error.__cause__ or error).__traceback__)[-1]
            fault = f"{frame.filename}:{frame.lineno}: {type(error).__name__}"
            if fault not in faults:
                faults.add(fault)
                print(f"input {number}: {fault}: {str(error)[:200]}", flush=True)
                if arguments.keep:
                    (arguments.keep / f"{arguments.seed}-{number}.spv").write_bytes(data)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    print(", ".join(f"{count} {name}" for name, count in tally.items()))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
