"""Reads `.shader_test` files in the dialects of piglit, shader-db and VkRunner."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from typing import Final

from tepui.errors import TepuiError
from tepui.files import read_text
from tepui.frontend.shader import clean_text
from tepui.script.command_parser import CommandParser
from tepui.script.commands import Command
from tepui.script.requirements import Requirements
from tepui.script.sections import Section, at_line, split_sections

SHADER_SECTION: Final = re.compile(r"([a-z ]+) shader(?: (spirv|binary|passthrough))?")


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
    parser = CommandParser()
    sections = split_sections(clean_text(text, file))
    if not sections:
        raise TepuiError("not a shader test: it has no section such as [compute shader] or [test]", file)
    for section in sections:
        if section.name == "require":
            script.requirements.read(section)
        elif section.name == "test":
            script.commands += _parse_commands(section, parser, file)
        elif section.name == "vertex data":
            script.vertex_data = section
        elif section.name == "indices":
            script.indices = section
        elif SHADER_SECTION.fullmatch(section.name):
            script.shader_sections.append(section)
        elif section.name != "comment":
            script.unknown_sections.append(section)
    return script


def _parse_commands(section: Section, parser: CommandParser, file: str) -> list[Command]:
    commands = []
    for number, line in section.lines():
        with at_line(number, file):
            command = parser.parse(line)
        if command:
            command.line = number
            commands.append(command)
    return commands
