"""Valid GLSL that glslang refuses or misreads."""

from __future__ import annotations

from tepui.frontend.opengl.tokens import split, wrap
from tepui.frontend.opengl.uniforms import length_used
from tepui.frontend.opengl.unit import Unit


def work_around_glslang(unit: Unit) -> None:
    _scope_do_bodies(unit)
    _size_local_arrays(unit)


def _scope_do_bodies(unit: Unit) -> None:
    """A declaration that is the whole body of a `do` must not be in scope in its `while`."""
    for token in unit.each("do"):
        first, second = unit.word(token.index + 1), unit.word(token.index + 2)
        if first.isidentifier() and second.isidentifier() and first not in ("do", "return"):
            body = split(unit.tokens[token.index + 1 :], ";")[0]
            wrap(unit.tokens[token.index + 1 : body[-1].index + 2], "{", "}")


def _size_local_arrays(unit: Unit) -> None:
    """`length()` may be asked of an array whose size follows from how it is indexed."""
    measured = {
        unit.word(token.index - 2) for token in unit.each("length") if unit.word(token.index - 1) == "."
    }
    for declaration in unit.declarations if measured else ():
        for token in declaration.tokens if declaration.is_function else ():
            if token.word in measured and [unit.word(token.index + n) for n in (1, 2, 3)] == ["[", "]", ";"]:
                unit.tokens[token.index + 1].text = f"[{length_used(token.word, [unit])}"
