"""Reads `.shader_test` files in the dialects of piglit, shader-db and VkRunner."""

from __future__ import annotations

import difflib
import os
import re
from dataclasses import dataclass, field
from typing import Final

from tepui.errors import TepuiError
from tepui.files import read_text
from tepui.frontend.shader import clean_text
from tepui.script.command_parser import CommandParser
from tepui.script.commands import Command, Unknown
from tepui.script.requirements import Requirements
from tepui.script.sections import Section, at_line, split_sections

SHADER_SECTION: Final = re.compile(r"([a-z ]+) shader(?: (spirv|binary|passthrough))?")
_BRACKETED_LINE: Final = re.compile(r"^[ \t]*\[([\w ]{1,40})\][ \t]*$", re.MULTILINE)
_USUAL_SECTIONS: Final = ("require", "test", "vertex shader", "fragment shader", "compute shader")


@dataclass
class Script:
    file: str
    requirements: Requirements = field(default_factory=Requirements)
    shader_sections: list[Section] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    vertex_data: Section | None = None
    indices: Section | None = None
    unknown_sections: list[Section] = field(default_factory=list)


def read_script(path: str | os.PathLike[str]) -> Script:
    file = os.fspath(path)
    return parse_script(read_text(file), file)


def parse_script(text: str, file: str = "<script>") -> Script:
    """Parse a script. Its shaders are compiled apart, by `tepui.script.shaders`."""
    script = Script(file)
    text = clean_text(text, file)
    sections = split_sections(text)
    if not sections:
        from tepui.script.amber.parser import is_amber

        if is_amber(text):
            raise TepuiError("AmberScript can only be run: use `tepui run`, or give a .shader_test", file)
        message = "not a shader test: it has no section such as [test], and does not start with #!amber"
        raise TepuiError(message, file)
    for section in sections:
        if section.name == "require":
            script.requirements.read(section)
    preface = "\n".join(text.split("\n", sections[0].first_line)[: sections[0].first_line - 2])
    parser = CommandParser(script.requirements.opengl)
    for section in [Section("comment", preface, 1), *sections]:
        if section.name in ("comment", "require") or section.name.endswith(" passthrough"):
            script.unknown_sections += _mistyped_headers(section)
        if section.name == "test":
            script.commands += _parse_commands(section, parser, script)
        elif section.name == "vertex data":
            script.vertex_data = _only(section, script.vertex_data, file)
        elif section.name == "indices":
            script.indices = _only(section, script.indices, file)
        elif SHADER_SECTION.fullmatch(section.name):
            script.shader_sections.append(section)
        elif section.name not in ("comment", "require"):
            script.unknown_sections.append(section)
    return script


def _only(section: Section, earlier: Section | None, file: str) -> Section:
    if earlier is not None:
        message = f"a script has one [{section.name}] section, and this is a second"
        raise TepuiError(message, file, str(section.first_line - 1))
    return section


def _mistyped_headers(section: Section) -> list[Section]:
    """In text that nothing else reads, `[Test]` would silently take every command with it."""
    return [
        Section(found[1], "", section.first_line + section.text.count("\n", 0, found.start()) + 1)
        for found in _BRACKETED_LINE.finditer(section.text)
        if difflib.get_close_matches(found[1].lower(), _USUAL_SECTIONS, cutoff=0.75)
    ]


def _parse_commands(section: Section, parser: CommandParser, script: Script) -> list[Command]:
    commands = []
    for number, line in section.lines():
        try:
            with at_line(number, script.file):
                command = parser.parse(line)
        except TepuiError:
            if not script.requirements.unmet:
                raise
            command = Unknown(line)  # What is required may bring types and commands of its own.
        if command:
            command.line = number
            commands.append(command)
    return commands
