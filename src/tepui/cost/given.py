"""What the user says about a run: values of uniforms, and loops' trips. Neither changes the code."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Final, final

from tepui.errors import UsageError
from tepui.ir import floats
from tepui.ir.interface import COMPUTE, UNIFORM_BUFFER, DataType, Interface
from tepui.ir.nodes import FILE_SHIFT

# In place of a binding's index.
PUSH: Final = -1
GROUPS: Final = -2  # the three sizes of the dispatch
NO_BUFFER: Final = -3
OTHER_LOOPS: Final = "*"  # in place of a line
_STEP: Final = re.compile(r"\.([^.\[\]]+)|\[(\d{1,9})\]")
_SWIZZLES: Final = ("xyzw", "rgba")


@final
class Given:
    """`values` has numbers as text by a member's name. `trips` is by `LINE`, `FILE:LINE` or `*`."""

    def __init__(
        self, values: Mapping[str, str] | None = None, trips: Mapping[str, int] | None = None
    ) -> None:
        self.values: Mapping[str, str] = values or {}
        self.trips: Mapping[str, int] = trips or {}

    def place_of(self, position: int, files: list[str]) -> str:
        """The key of `trips` that names a source position, or nothing."""
        file, line = divmod(position, 1 << FILE_SHIFT)
        path = "/" + files[file].replace("\\", "/") if file < len(files) else ""
        for place in self.trips:
            name, _, number = place.replace("\\", "/").rpartition(":")
            if number == str(line) and (path.endswith("/" + name) if name else file == 0):
                return place
        return ""


@final
class _Place:
    def __init__(self, buffer: int, offset: int, data_type: DataType) -> None:
        self.buffer = buffer
        self.offset = offset
        self.data_type = data_type


@final
class Uniforms:
    """The given values, laid out in one shader's buffers. Names that it lacks are passed over."""

    def __init__(self, interface: Interface, values: Mapping[str, str]) -> None:
        self.bytes: dict[int, dict[int, int]] = {}  # by binding, then by offset
        self.used: list[str] = []
        for name, text in values.items():
            places = _find(interface, name)
            if places:
                self.used.append(name)
            for place in places:
                self._write(place, name, text)

    def read(self, buffer: int, offset: int, size: int) -> int:
        """-1 unless every byte was given."""
        known, value = self.bytes.get(buffer, {}), 0
        for at in range(size):
            if offset + at not in known:
                return -1
            value |= known[offset + at] << 8 * at
        return value

    def _write(self, place: _Place, name: str, text: str) -> None:
        words = text.split(",")
        scalars: list[_Place] = []
        _list_scalars(place, scalars, len(words) + 1)
        if not scalars:
            raise UsageError(f"--set {name}: the cost takes no matrix, and a struct's members one at a time")
        whole = place.data_type.kind == "array" or len(scalars) == len(words)
        if len(scalars) < len(words) or not whole:
            few = "few" if len(scalars) > len(words) else "many"
            raise UsageError(f"--set {name}={text} has too {few} numbers for its {place.data_type.kind}")
        known = self.bytes.setdefault(place.buffer, {})
        for index, word in enumerate(words):
            scalar = scalars[index]
            value = _encode(scalar.data_type, word.strip(), name)
            for at in range(scalar.data_type.bits // 8):
                known[scalar.offset + at] = value >> 8 * at & 255


def _blocks(interface: Interface) -> tuple[list[_Place], list[str]]:
    """Each block, and the name of its variable."""
    places: list[_Place] = []
    names: list[str] = []
    if interface.push_layout is not None:
        places.append(_Place(PUSH, 0, interface.push_layout))
        names.append("")
    for index, binding in enumerate(interface.bindings):
        if binding.layout is not None:
            places.append(_Place(index, 0, binding.layout))
            names.append(binding.name)
    return places, names


def _members(place: _Place) -> dict[str, _Place]:
    """A member whose name was stripped is `_m` and its position, as SPIRV-Cross calls it."""
    return {
        member.name or f"_m{index}": _Place(place.buffer, place.offset + member.offset, member.data_type)
        for index, member in enumerate(place.data_type.members)
    }


def _find(interface: Interface, name: str) -> list[_Place]:
    """A name may begin with its block's variable or type. Without one, uniforms go before storage buffers."""
    if name == "gl_NumWorkGroups" and interface.stage == COMPUTE:
        return [_Place(GROUPS, 0, DataType("vector", 0, DataType("uint", 32), 3))]
    places, variables = _blocks(interface)
    head, _, rest = name.partition(".")
    found: list[_Place] = []
    is_known = head in variables or any([head == block.data_type.name for block in places])
    for index, block in enumerate(places):
        # The IR does not keep the name of the push constants' variable, so it is any other name.
        may_be_push = block.buffer == PUSH and not is_known and head not in _members(block)
        named = bool(head and rest) and (may_be_push or head in (variables[index], block.data_type.name))
        place = (_follow(block, "." + rest) if named else None) or _follow(block, "." + name)
        if place is not None:
            found.append(place)
    bindings = interface.bindings
    return [at for at in found if at.buffer == PUSH or bindings[at.buffer].kind == UNIFORM_BUFFER] or found


def _follow(block: _Place, path: str) -> _Place | None:
    place: _Place | None = block
    while path and place is not None:
        step = _STEP.match(path)
        if step is None:
            return None
        path, member = path[step.end() :], step[1]
        if member is None:
            place = _element(place, int(step[2]))
        elif place.data_type.kind == "vector" and len(member) == 1:
            place = _element(place, max([letters.find(member) for letters in _SWIZZLES]))
        else:
            place = _members(place).get(member)
    return place


def _element(place: _Place, index: int) -> _Place | None:
    whole, element = place.data_type, place.data_type.element
    if element is None or whole.kind == "matrix" or index < 0 or index >= whole.length > 0:
        return None
    stride = element.bits // 8 if whole.kind == "vector" else whole.stride
    return _Place(place.buffer, place.offset + index * stride, element)


def _list_scalars(place: _Place, scalars: list[_Place], most: int) -> None:
    if place.data_type.element is None and not place.data_type.members:
        scalars.append(place)
    for index in range(most):
        element = _element(place, index)
        if element is None or len(scalars) >= most:
            break
        _list_scalars(element, scalars, most)


def _encode(scalar: DataType, word: str, name: str) -> int:
    word = {"true": "1", "false": "0"}.get(word, word)
    try:
        if scalar.kind == "float":
            return floats.encode(float(word), scalar.bits)
        number = int(word, 16 if "x" in word.lower() else 10)
    except ValueError:
        wanted = "a number" if scalar.kind == "float" else "a whole number"
        raise UsageError(f"--set {name} takes {wanted}, not {word!r}") from None
    lowest = -(1 << scalar.bits >> 1) if scalar.kind == "int" else 0
    if not lowest <= number < lowest + (1 << scalar.bits):
        raise UsageError(f"--set {name}: {word} does not fit a {scalar.bits}-bit {scalar.kind}")
    return number
