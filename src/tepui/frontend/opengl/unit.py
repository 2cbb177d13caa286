"""One compilation unit, preprocessed and ready to be rewritten."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Final

from tepui import limits
from tepui.frontend.glsl import glslang
from tepui.frontend.glsl.glslang import Version
from tepui.frontend.opengl.declarations import global_declarations
from tepui.frontend.opengl.tokens import Token, joined, render, split, tokenize
from tepui.frontend.shader import SUFFIXES, Source
from tepui.frontend.workspace import Workspace

PREFIX: Final = "tepui_"  # of the names that the rewrite makes; taken off again in the SPIR-V and in messages
_NEEDS_PREPROCESSING: Final = re.compile(
    r"^[ \t]*#(?![ \t]*(?:version|extension|pragma)\b)|\b(?:__LINE__|__FILE__|__VERSION__|GL_ES)\b",
    re.MULTILINE,
)
_EXTENSION: Final = re.compile(r"^[ \t]*#[ \t]*extension[ \t]+(\w+)[ \t]*:[ \t]*(\w+)", re.MULTILINE)
_USERS_LINE: Final = re.compile(r"^[ \t]*#[ \t]*line\b.*", re.MULTILINE)
# glslang expands this macro, but says that it is not defined.
_VERSION_DEFINED: Final = re.compile(r"\b(?:ifdef|defined)\s+__VERSION__\b|\bdefined\s*\(\s*__VERSION__\s*\)")
_CONTINUED_LINES: Final = re.compile(r"^(?:.*\\\n)+.*", re.MULTILINE)
_BEFORE_EXPRESSIONS: Final = ("return", "else", "do", "case")
_FIRST_WITH_PASTING: Final = 130
_FIRST_WITH_COMPUTE: Final = 420


class Unit:
    def __init__(self, source: Source, default_version: Version, workspace: Workspace, number: int) -> None:
        self.source = source
        self.stage = source.stage
        self.number = number  # tells its helper functions from those of other units
        text = glslang.without_comments(_CONTINUED_LINES.sub(_joined_lines, source.text))
        self.version = glslang.version_of(text) or default_version
        self.tokens, directives = _preprocess(source._replace(text=text), self.version, workspace)
        self.words = {token.word for token in self.tokens}
        self.declarations = list(global_declarations(self.tokens))
        self.extensions = re.findall(r"pragma extension (\w+) (?:enable|require|warn)", "\n".join(directives))
        self.pragmas = [line for line in directives if re.match(r"#\s*pragma\s+STDGL", line)]
        self.prelude: dict[str, None] = {}  # declarations to put first, in order and once each
        self.macros: list[str] = []

    def declare(self, declaration: str) -> None:
        self.prelude[declaration] = None

    def word(self, index: int) -> str:
        return self.tokens[index].word if 0 <= index < len(self.tokens) else ""

    def each(self, *words: str) -> Iterator[Token]:
        wanted = self.words.intersection(words)
        return (token for token in self.tokens if token.word in wanted) if wanted else iter(())

    def matching(self, pattern: re.Pattern[str]) -> Iterator[Token]:
        return self.each(*filter(pattern.fullmatch, self.words))

    def is_declared(self, index: int) -> bool:
        """Whether the token is the name in a declaration: only there does one word follow another."""
        before = self.word(index - 1)
        return self.word(index).isidentifier() and before.isidentifier() and before not in _BEFORE_EXPRESSIONS

    def is_call(self, token: Token) -> bool:
        """Whether a name that no rewrite has claimed is followed by a whole argument list."""
        return token.text == token.word and self.word(token.index + 1) == "(" and len(self.call(token)) > 2

    def call(self, name: Token) -> Sequence[Token]:
        return self.tokens[name.index : self.tokens[name.index + 1].partner + 1]

    def arguments(self, name: Token) -> list[Sequence[Token]]:
        return split(self.call(name)[2:-1])

    def global_text(self) -> str:
        """The rewritten declarations, without the functions."""
        return " ".join(
            [*self.prelude, *(joined(each.tokens) for each in self.declarations if not each.is_function)]
        )

    def rewritten(self, version: int) -> str:
        extensions = [*self.extensions, "GL_GOOGLE_cpp_style_line_directive"]
        header = [
            f"#version {version}",
            *(f"#extension {name} : enable" for name in extensions if name != "all"),
            *(self.pragmas if self.stage == "vertex" else ()),
            *(f"#define {macro}" for macro in self.macros),
            f"#line {self.source.first_line}",
            " ".join(self.prelude),
        ]
        return "\n".join(header) + " " + render(self.tokens, self.source.first_line)


def _joined_lines(continued: re.Match[str]) -> str:
    """Old versions have no line continuation, though drivers allow it."""
    return continued[0].replace("\\\n", "") + "\n" * continued[0].count("\n")


def _preprocess(source: Source, version: Version, workspace: Workspace) -> tuple[list[Token], list[str]]:
    # As a pragma, an extension that glslang doesn't know passes, and one under a false `#if` doesn't.
    text = _EXTENSION.sub(r"#pragma extension \1 \2", source.text)
    if "__LINE__" not in text:  # Messages are more use with the file's real line numbers.
        text = _USERS_LINE.sub("", text)
    needed = workspace.define_flags or _NEEDS_PREPROCESSING.search(text)
    text = _VERSION_DEFINED.sub(lambda found: "if 1" if found[0].startswith("if") else "1", text)
    oldest = _FIRST_WITH_COMPUTE if source.stage == "compute" else _FIRST_WITH_PASTING if "##" in text else 0
    if not version.es and version.number < oldest:
        text, version = re.sub(r"\b__VERSION__\b", str(version.number), text), Version(oldest)
    text = glslang.numbered(source._replace(text=text), version)
    if needed:
        name = workspace.add(text, source.file, SUFFIXES[source.stage])
        command = [glslang.find_glslang(source.file), "-E", "-r", *workspace.define_flags, name]
        text = workspace.run(*command, seconds=limits.PREPROCESSOR_SECONDS)
        text = re.sub(
            r"#\s*pragma\s*extension\s*(GL_\w+?)\s*(enable|require|warn)\b", r"#pragma extension \1 \2", text
        )
    return tokenize(text, version.line_bias, source.file)
