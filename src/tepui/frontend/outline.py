"""What source includes and where it may start, told from its text alone.

No preprocessor runs, so every branch of an `#if` counts. That is enough to tell a shader from a header, and
to know which entry points to ask a compiler for.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from tepui import files
from tepui.errors import TepuiError
from tepui.frontend.directives import INCLUDE, find_header, without_comments
from tepui.frontend.shader import HLSL_STAGES

_IMPORT: Final = re.compile(r'^[ \t]*(?:__exported )?(?:import|__include)[ \t]+"?([\w./-]+)"?;', re.MULTILINE)
_STRUCTURE: Final = re.compile(r"^[ \t]*#[ \t]*(\w*)(?:\\\n|[^\n])*|\"[^\"\n]*\"|[{};]", re.MULTILINE)
_SIGNATURE: Final = re.compile(r"\b(\w+)>?\s+(\w+)\s*\(((?:[^()]|\([^()]*\))*+)\)\s*(?::\s*(\w+)\s*)?\Z")
_LONGEST_HEAD: Final = 8192  # of a function, with its attributes

# In the order in which they decide: a mesh shader has numthreads too.
_MARKS: Final = {
    "patchconstantfunc": "tessellation_control",
    "domain": "tessellation_evaluation",
    "maxvertexcount": "geometry",
    "outputtopology": "mesh",
    "numthreads": "compute",
}
_OUTPUTS: Final = {
    r"SV_(Target|Depth)\w*": "fragment",
    r"SV_Position|POSITION0?": "vertex",
    r"COLOR\d?": "fragment",
}


class Outline(NamedTuple):
    own: str  # the file's text without comments
    whole: str  # and that of all that it includes
    needs: frozenset[str]  # the real paths of what it includes or imports, at any depth


class Outliner:
    """It reads each header once, however many files include it."""

    def __init__(self, include_dirs: Sequence[str]) -> None:
        self._include_dirs = include_dirs
        self._headers: dict[str, tuple[str, list[str]]] = {}

    def outline(self, file: str, text: str) -> Outline:
        own = without_comments(text)
        texts, needs = [own], {os.path.realpath(file)}
        pending = self._find(file, INCLUDE.findall(own))
        while pending:
            path = pending.pop()
            if (real := os.path.realpath(path)) not in needs:
                needs.add(real)
                code, includes = self._header(path, real)
                texts.append(code)
                pending += includes
        stems = [name.removesuffix(".slang").replace(".", "/") for name in _IMPORT.findall(own)]
        modules = self._find(file, [each for stem in stems for each in module_files(stem)])
        needs.update(map(os.path.realpath, modules))
        return Outline(own, "\n".join(reversed(texts)), frozenset(needs - {os.path.realpath(file)}))

    def _header(self, path: str, real: str) -> tuple[str, list[str]]:
        if real not in self._headers:
            code = ""
            with contextlib.suppress(TepuiError):  # compiling reports it
                code = without_comments(files.read_text(path))
            self._headers[real] = code, self._find(path, INCLUDE.findall(code))
        return self._headers[real]

    def _find(self, file: str, names: Sequence[str]) -> list[str]:
        folders = (os.path.dirname(file), *self._include_dirs)
        return [path for name in names if (path := find_header(name, folders))]


def module_files(path: str) -> list[str]:
    """Slang's module a/b_c is the file a/b_c.slang or a/b-c.slang."""
    stem = path.removesuffix(".slang")
    return [f"{stem}.slang", f"{stem.replace('_', '-')}.slang"]


def _definitions(code: str) -> Iterator[tuple[str, str]]:
    """What comes before each outermost pair of braces, and what is between them."""
    depth, start, head = 0, 0, ""
    depths_at_if: list[int] = []
    for token in _STRUCTURE.finditer(code):
        directive = token[1]
        if directive is not None:
            if directive.startswith("if"):
                depths_at_if.append(depth)
            elif directive.startswith("el") and depths_at_if:
                depth = depths_at_if[-1]  # each branch may open the same function
            elif directive == "endif" and depths_at_if:
                depths_at_if.pop()
        elif token[0] == "{":
            if not depth:
                head, start = code[start : token.start()], token.end()
            depth += 1
        elif token[0] == "}" and depth:
            depth -= 1
            if not depth:
                yield _STRUCTURE.sub(_unless_directive, head)[-_LONGEST_HEAD:], code[start : token.start()]
                start = token.end()
        elif token[0] == ";" and not depth:
            start = token.end()


def _unless_directive(token: re.Match[str]) -> str:
    return token[0] if token[1] is None else ""


def entry_points(outline: Outline) -> dict[str, str]:
    """The name and stage of each entry point of HLSL or Slang. The stage is '' where the text doesn't say.

    They are `main`, functions with an attribute such as `[numthreads]`, and functions of the file itself
    that have a stage's semantics and that nothing calls.
    """
    definitions = list(_definitions(outline.whole))
    structures = {
        found[1]: body for head, body in definitions if (found := re.search(r"\bstruct\s+(\w+)", head))
    }
    called = {name for _, body in definitions for name in re.findall(r"\b(\w+)\s*\(", body)}
    own = set(re.findall(r"\b(\w+)\s*\(", outline.own))
    stages: dict[str, str] = {}
    for head, body in definitions:
        if signature := _SIGNATURE.search(head):
            name, marked = signature[2], _marked_stage(head)
            if marked == "compute" and signature[1] != "void" and name in called:
                continue  # Compilers ignore a stray `[numthreads]` on a helper.
            if marked == "compute" and re.search(r"\bDispatchMesh\s*\(", body):
                marked = "task"
            stage = marked or _stage_by_semantics(signature, structures)
            if marked or name == "main" or (stage and name in own and name not in called):
                stages[name] = stage if stages.get(name, stage) == stage else ""
    if "main" not in stages and re.search(r"\bmain\b", outline.whole):  # a macro may define it
        stages["main"] = ""
    return stages


def _marked_stage(head: str) -> str:
    if named := re.search(r'\[\s*shader\s*\(\s*"(\w+)"', head, re.IGNORECASE):
        return next((own for own, name in HLSL_STAGES.items() if name == named[1].lower()), named[1].lower())
    marks = {name.lower() for name in re.findall(r"[\[,]\s*(\w+)\s*\(", head)}
    return next((stage for mark, stage in _MARKS.items() if mark in marks), "")


def _stage_by_semantics(signature: re.Match[str], structures: dict[str, str]) -> str:
    def with_members(declaration: str) -> str:
        return " ".join(
            [declaration, *(structures.get(word, "") for word in re.findall(r"\w+", declaration))]
        )

    inputs: list[str] = []
    outputs = [with_members(signature[1]), f": {signature[4]}" if signature[4] else ""]
    for parameter in re.sub(r"<[^<>]*>|\([^()]*\)", "", signature[3]).split(","):
        declaration = with_members(parameter)
        if ":" not in declaration and not re.match(r"\s*(\Z|void\b|uniform\b)", parameter):
            return ""  # only a caller could give it
        (outputs if re.search(r"\b(in)?out\b", parameter) else inputs).append(declaration)
    for semantic, stage in _OUTPUTS.items():
        if re.search(rf":\s*({semantic})\b", " ".join(outputs), re.IGNORECASE):
            return stage
    only_tests_depth = signature[1] == "void" and re.search(r":\s*SV_Position\b", " ".join(inputs), re.I)
    return "fragment" if only_tests_depth else ""
