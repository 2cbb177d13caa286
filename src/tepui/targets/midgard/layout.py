"""Gives a shader's resources their places in the launch, as selection asks for them."""

from __future__ import annotations

from typing import Final, TypeVar, final

from tepui.backend.mir import Value, physical
from tepui.backend.select.addresses import Arrays, constant_data
from tepui.backend.vector.packs import WIDTH
from tepui.errors import LimitError
from tepui.ir.interface import VERTEX, Binding
from tepui.ir.nodes import Shader
from tepui.targets.midgard import abi

ROW_BYTES: Final = 16
WORDS: Final = abi.TABLE + "0"  # the uniform buffer of what the driver supplies
_UNSIZED_DESCRIPTORS: Final = 64  # the elements that an unsized descriptor array is given
_MOST_BUFFERS: Final = 256  # a word has eight bits for one
_MOST_SLOTS: Final = 256  # of the attributes' table; a word has nine bits and a sign
_MOST_TEXTURES: Final = 1 << 16
_ATTRIBUTES: Final = 16
_Key = TypeVar("_Key")


def descriptor(binding: Binding, element: int) -> str:
    return f"{binding.set}.{binding.binding}[{element}]"


def elements(binding: Binding) -> int:
    return binding.count or _UNSIZED_DESCRIPTORS


@final
class Row:
    """Four words that are the same for every thread: a uniform register, or else a load from `buffer`."""

    def __init__(self, words: list[str], buffer: str, offset: int) -> None:
        self.words = words
        self.buffer = buffer
        self.offset = offset  # or -1, if it is yet to be given a place among the driver's words
        self.values: list[Value] = []


@final
class Layout:
    def __init__(self, shader: Shader) -> None:
        self.launch = abi.Launch(shader.interface.stage)
        self.launch.workgroup_size = list(shader.interface.workgroup_size)
        self.launch.state = shader.state
        self.launch.shared_bytes = shader.interface.shared_bytes
        self.launch.constant_data = constant_data(shader)
        self.arrays = Arrays(shader)
        self.rows: list[Row] = []  # a PHYSICAL operand numbers their words
        self._rows: dict[str, Row] = {}
        self._table_offsets: dict[str, int] = {}
        self._firsts: dict[str, int] = {}

    def row(self, words: list[str], buffer: str = WORDS, offset: int = -1) -> list[Value]:
        found = self._rows.get(words[0])
        if found is None:
            found = self._rows[words[0]] = Row(words + [abi.UNUSED] * (WIDTH - len(words)), buffer, offset)
            found.values = [physical(WIDTH * len(self.rows) + word) for word in range(WIDTH)]
            self.rows.append(found)
        return found.values

    def vector(self, name: str) -> list[Value]:
        return self.row([f"{name}.{axis}" for axis in "xyz"])

    def table_offset(self, words: list[str]) -> int:
        """Where these lie in the buffer `WORDS`."""
        key = f"{words[0]} {len(words)}"
        if key not in self._table_offsets:
            self.launch.tables = self.launch.tables or [[]]
            self._table_offsets[key] = 4 * len(self.launch.tables[0])
            self.launch.tables[0] += words
        return self._table_offsets[key]

    def buffer(self, name: str) -> int:
        return _slot(self.launch.ubos, name, _MOST_BUFFERS, "uniform buffers")

    def texture(self, binding: Binding) -> int:
        return self._first(self.launch.textures, binding, _MOST_TEXTURES, "textures")

    def sampler(self, binding: Binding) -> int:
        return self._first(self.launch.samplers, binding, _MOST_TEXTURES, "samplers")

    def image(self, binding: Binding) -> int:
        if self.launch.stage == VERTEX and not self.launch.images:  # the attributes have the first slots
            self.launch.images += [abi.UNUSED] * (abi.INSTANCE_ID + 1)
        return self._first(self.launch.images, binding, _MOST_SLOTS, "storage images")

    def _first(self, names: list[str], binding: Binding, most: int, what: str) -> int:
        key = f"{what} {binding.set} {binding.binding} {binding.count}"
        if key not in self._firsts:
            if len(names) + elements(binding) > most:
                raise LimitError(f"a shader for mali-t860 has at most {most:,} {what}")
            self._firsts[key] = len(names)
            names += [descriptor(binding, element) for element in range(elements(binding))]
        return self._firsts[key]

    def attribute(self, location: int) -> int:
        return _slot(self.launch.attributes, location, _ATTRIBUTES, "vertex attributes")

    def varying(self, location: int) -> int:
        return _slot(self.launch.varyings, location, _MOST_SLOTS, "varyings")

    def note_noperspective(self, location: int) -> None:
        if location not in self.launch.noperspective:
            self.launch.noperspective.append(location)


def _slot(taken: list[_Key], key: _Key, most: int, what: str) -> int:
    if key not in taken:
        if len(taken) >= most:
            raise LimitError(f"a shader for mali-t860 has at most {most:,} {what}")
        taken.append(key)
    return taken.index(key)
