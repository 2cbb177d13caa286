"""Tells the C compiler which way the generated code's branches go, and which functions run at all.

A compile runs most of its code only a few times, so it is held up by fetching that code. With these hints,
what runs lies together. They come from branches.txt, which record.py writes, and change speed only.
A function that has been edited since then gets no hints for its branches.

In that file, each module has a line with a checksum of its functions' names. Indented under it is each
function that ran, with a checksum of its branches, and a letter from CHANCES for each one.
"""

import re
import zlib
from functools import cache
from pathlib import Path

RECORD = Path(__file__).with_name("branches.txt")
FUNCTION = re.compile(
    r"^(?P<head>\w[\w *]*?(?P<name>CPy(?:Def|Py)_\w+)\(.*\) \{\n)(?P<body>(?:.*\n)*?)\}\n", re.MULTILINE
)
# Those that handle errors have a hint already.
BRANCH = re.compile(r"^    if \((?!likely|unlikely)(?P<test>.*)\)(?P<rest> goto \w+;| \{|)$", re.MULTILINE)
# That a test holds: never, always, or in which tenth.
CHANCES = {"n": 0.0001, "y": 0.9999} | {str(tenth): (tenth + 0.5) / 10 for tenth in range(10)}
UNREACHED = "-"


def checksum(parts):
    return f"{zlib.crc32(' '.join(parts).encode()) & 0xFFFF:04x}"


def shape(body):
    """Labels that are numbered across the whole library are left out."""
    return checksum(re.sub(r"__LL\d+|CPyType_\w+", "", branch[0]) for branch in BRANCH.finditer(body))


def module_name(path):
    return path.stem.removeprefix("__native_tepui___").replace("___", "/")


def functions_in(text):
    """By a name without the module's part, which mypyc chooses in view of all the other modules."""
    prefix = re.search(r"CPyDef_(\w*)__top_level__\(", text)[1]
    return {found["name"][3:].replace(f"_{prefix}", ":", 1): found for found in FUNCTION.finditer(text)}


def letter(passed, taken):
    if not passed or not taken:
        return "y" if taken else "n" if passed else UNREACHED
    return str(10 * taken // (passed + taken))


@cache
def recorded():
    """By module, its checksum and its functions."""
    modules = {}
    for line in RECORD.read_text(encoding="ascii").splitlines():
        name, *fields = line.split()
        if line.startswith(" "):
            next(reversed(modules.values()))[1][name] = fields
        else:
            modules[name] = (fields[0], {})
    return modules


def with_tests(body, rewrite):
    """`rewrite` is given each branch's number and test."""
    numbers = iter(range(len(body)))
    return BRANCH.sub(lambda old: f"    if ({rewrite(next(numbers), old['test'])}){old['rest']}", body)


def with_functions(text, rewrite):
    names = {found["name"]: name for name, found in functions_in(text).items()}
    return FUNCTION.sub(lambda found: rewrite(names[found["name"]], found) + "}\n", text)


def with_hints(path, text):
    names, ran = recorded().get(module_name(path), ("", {}))
    has_new_functions = names != checksum(functions_in(text))

    def hinted(name, function):
        head, body = function["head"], function["body"]
        if name not in ran:
            return ("" if has_new_functions else "NEVER_RUN ") + head + body
        old_shape, *letters = ran[name]
        if letters and old_shape == shape(body) and len(letters[0]) == len(BRANCH.findall(body)):
            chances = [CHANCES.get(each) for each in letters[0]]
            body = with_tests(
                body, lambda at, test: f"CHANCE({test}, {chances[at]})" if chances[at] else test
            )
        return head + body

    return with_functions(text, hinted)


def counters(function):
    """The name and length of its array: two for each branch, and then one for its calls."""
    return f"counts_{function['name']}", 2 * len(BRANCH.findall(function["body"])) + 1


def with_counters(_, text):
    def counted(_, function):
        array, length = counters(function)
        body = with_tests(
            function["body"], lambda at, test: f"({test}) ? ++{array}[{2 * at + 1}] : !++{array}[{2 * at}]"
        )
        declared = f"Py_EXPORTED_SYMBOL size_t {array}[{length}];\n"
        return f"{declared}{function['head']}    ++{array}[{length - 1}];\n{body}"

    return with_functions(text, counted)
