from __future__ import annotations

from typing import Any

import click

from tepui.cli import options
from tepui.errors import UsageError


@click.command()
@click.argument("file")
@options.target()
@click.option(
    "--emit",
    type=click.Choice(["asm", "ir", "bin", "elf", "spirv"]),
    help="What to write.  [default: asm with a summary; for -t spirv -o OUT, spirv]",
)
@options.output
@options.compiling
def command(file: str, target: str, emit: str | None, output: str | None, **settings: Any) -> None:
    """Compile a shader, and print its assembly with what it costs.

    FILE is GLSL, HLSL, Slang, SPIR-V, a .shader_test or Tepui's IR text.

    \b
    Example:
      tepui compile examples/blur.comp -t gfx1030
    """
    from tepui.api.shader import compile_stages

    if emit is None:
        emit = "ir" if target == "ir" else "spirv" if target == "spirv" and output else "asm"
    shaders = compile_stages(file, "spirv" if emit == "spirv" else target, **settings)
    if emit == "asm":
        options.emit(
            "\n".join(f"{shader.assembly}\n{_comment(shader.summary)}" for shader in shaders), output
        )
    elif len(shaders) > 1:
        raise UsageError(f"{file} has several stages: choose one with --stage")
    elif emit == "ir":
        options.emit(shaders[0].ir, output)
    else:
        options.emit(shaders[0].elf() if emit == "elf" else shaders[0].binary, output)


def _comment(text: str) -> str:
    return "".join(f"; {line}\n" for line in text.splitlines())
