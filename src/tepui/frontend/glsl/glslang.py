"""The glslang command line."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Final, NamedTuple

from tepui.frontend.shader import SUFFIXES, Source
from tepui.frontend.words import Module
from tepui.frontend.workspace import Workspace, find_tool

TARGET_ENVIRONMENT: Final = "vulkan1.1"
_COMMENT_OR_STRING: Final = re.compile(r'//(?:\\\n|[^\n])*|/\*.*?(?:\*/|\Z)|"[^"\n]*"', re.DOTALL)
_VERSION: Final = re.compile(r"^[ \t]*#[ \t]*version[ \t]+(\d{1,4})\b[ \t]*(\w*).*$", re.MULTILINE)
_INCLUDE: Final = re.compile(r"^[ \t]*#[ \t]*include\b", re.MULTILINE)


class Version(NamedTuple):
    number: int
    profile: str = ""

    @property
    def es(self) -> bool:
        return self.profile == "es" or self.number == 100

    @property
    def line_bias(self) -> int:
        """Before GLSL 3.30, `#line` gave the number of its own line and not of the next."""
        return int(self.number < 330 and not self.es)


def find_glslang(file: str) -> str:
    advice = "install Debian's glslang-tools, conda-forge's glslang or the Vulkan SDK"
    return find_tool(["glslangValidator", "glslang"], advice, file)


def without_comments(text: str) -> str:
    """`text` with blanks for comments, and every other line where it was."""
    return _COMMENT_OR_STRING.sub(_blanked, text)


def _blanked(found: re.Match[str]) -> str:
    text = found[0]
    unclosed = text.startswith("/*") and not text[2:].endswith("*/")  # left for glslang to report
    return text if unclosed or text.startswith('"') else " " + "\n" * text.count("\n")


def version_of(text: str) -> Version | None:
    """The `#version` of a text that has no comments."""
    found = _VERSION.search(text)
    return Version(int(found[1]), found[2]) if found else None


def numbered(source: Source, version: Version, preamble: str = "") -> str:
    """A text that has no comments, put under `version` with its lines numbered as in its file."""
    if _INCLUDE.search(source.text):
        preamble += "#extension GL_GOOGLE_include_directive : enable\n"
    line = source.first_line - version.line_bias
    body = _VERSION.sub("", source.text, count=1)
    return f"#version {version.number} {version.profile}\n{preamble}#line {line}\n{body}"


def link(workspace: Workspace, units: Sequence[Source], *flags: str) -> dict[str, Module]:
    """Compile and link the units in one process, since glslang's start-up is most of its time."""
    names = [workspace.add(unit.text, unit.file, SUFFIXES[unit.stage]) for unit in units]
    workspace.run(find_glslang(workspace.file), "--target-env", TARGET_ENVIRONMENT, "-g", *flags, *names)
    return {stage: workspace.module(f"{SUFFIXES[stage]}.spv") for stage in {u.stage: u for u in units}}
