"""Where a shader's interface is in the SPIR-V module that it was read from.

The `spirv` target copies that module's declarations and writes only the code anew, so an application and a
reflection tool find what they found before. Numbers here are that module's ids. IR text does not hold this.
"""

from __future__ import annotations

from typing import final

from tepui.ir.interface import DataType, Varying


@final
class Home:
    """Where `count` neighbouring numbers of an input or output are: at the end of `path` in a variable."""

    def __init__(self, storage: int, kind: str, bits: int, count: int, first: int) -> None:
        self.variable = 0
        self.path: list[int] = []
        self.strides: list[int] = []  # for each step of `path`: the locations of an array's element, else 0
        self.computed: list[int] = []  # the ids of indices that take the place of `path`, for one access
        self.storage = storage
        self.kind = kind
        self.bits = bits
        self.count = count
        self.first = first  # 4 * location + component
        self.is_array = False

    def in_element(self, index: int) -> Home:
        """Where the variable is an array of what `path` leads through."""
        home = Home(self.storage, self.kind, self.bits, self.count, self.first)
        home.variable, home.path, home.is_array = self.variable, [index, *self.path], self.is_array
        return home


@final
class OpenSize:
    """A size in bytes that is settled only when a pipeline is made: `unit` times some constants."""

    def __init__(self, unit: int, factors: list[int]) -> None:
        self.unit = unit
        self.factors = factors


@final
class OwnVariable:
    """A shared variable or a local array, as it was declared. Its layout is Tepui's own."""

    def __init__(self, layout: DataType) -> None:
        self.layout = layout
        self.variable = 0  # if it is shared
        self.start = -1  # in shared memory, unless that depends on an open length
        self.open_lengths: list[
            int
        ] = []  # of its outermost arrays, up to the last open one. 0 is a fixed one


@final
class Original:
    def __init__(self, data: bytes, entry_at: int) -> None:
        self.data = data
        self.entry_at = entry_at  # the word where its OpEntryPoint is
        self.functions: list[int] = []  # those that the entry point runs
        self.bindings: list[int] = []  # variables, in step with `Interface.bindings`
        self.push_constants = 0
        self.payload = 0  # of a task or mesh shader
        self.shader_record = 0
        self.ray_data: list[int] = []  # variables, in step with `Interface.ray_data`
        self.homes: dict[Varying, Home] = {}
        self.system_values: dict[int, Home] = {}  # by built-in
        self.spec_constants: list[int] = []  # in step with `Interface.spec_constants`
        self.frozen: dict[int, int] = {}  # the bits of each scalar constant that can no longer change
        # Arrays whose length is a specialization constant. Shared ones follow the rest of shared memory.
        self.open_locals: dict[int, OpenSize] = {}  # by their place in `Shader.local_arrays`
        self.open_shared: list[OpenSize] = []
        self.fixed_shared_bytes = 0
        self.shared: list[OwnVariable] = []
        self.locals: list[OwnVariable] = []  # in step with `Shader.local_arrays`
