"""What every target provides, and what it makes."""

from __future__ import annotations

from collections.abc import Callable
from typing import final

from tepui.backend.mir import Program
from tepui.errors import UsageError
from tepui.ir.interface import Interface
from tepui.ir.nodes import Shader
from tepui.opt.profile import Profile


@final
class Options:
    def __init__(self, wave: int = 0, mediump: bool = False, push_uniforms: bool = False) -> None:
        self.wave = wave  # 0 is the target's default
        self.mediump = mediump  # RelaxedPrecision arithmetic in 16 bits
        self.push_uniforms = push_uniforms  # constant uniform-buffer reads from fast uniform registers
        self.verify = False  # validate the IR and machine IR, and check the allocation
        # Sees the machine program, with its liveness, as "selected", "scheduled" and "allocated".
        self.observe_machine: Callable[[str, Program], None] | None = None


@final
class Row:
    """One line of a listing. A label or header has no `unit`."""

    def __init__(self, address: int, text: str, unit: str = "", cost: float = 0.0) -> None:
        self.address = address
        self.text = text
        self.unit = unit
        self.cost = cost  # static cycles on that unit
        self.line = 0
        self.block = -1


@final
class Binary:
    def __init__(self, target: str, options: Options, shader: Shader, code: bytes) -> None:
        self.target = target
        self.options = options
        self.shader = shader  # the IR that instructions were selected from
        self.interface = shader.interface
        self.code = code
        self.abi: object = None  # the target's own account of how to launch it
        # In step: each instruction's address, its source position (as Instr.line) and machine block.
        self.addresses: list[int] = []
        self.lines: list[int] = []
        self.blocks: list[int] = []
        self.counts: dict[str, int] = {}  # the statistics that cannot be recounted from the bytes


class Target:
    """Subclass it and add a line to `registry.py`."""

    def __init__(self, name: str, description: str) -> None:
        self.name = name
        self.description = description

    def check_options(self, options: Options) -> None:
        """Raise UsageError for an option that this target cannot honour."""
        raise NotImplementedError

    def profile(self, interface: Interface, options: Options) -> Profile:
        raise NotImplementedError

    def generate(self, shader: Shader, options: Options) -> Binary:
        """`shader` has been optimised for `profile`. It may be changed, but must keep its meaning."""
        raise NotImplementedError

    def statistics(self, binary: Binary) -> dict[str, object]:
        """The peer's keys from `wave` on, with `spills` and `occupancy`."""
        raise NotImplementedError

    def disassemble(self, code: bytes, options: Options) -> list[Row]:
        raise NotImplementedError

    def assumptions(self, options: Options) -> str:
        raise NotImplementedError

    def elf(self, binary: Binary) -> bytes:
        raise UsageError(f"{self.name} has no ELF form")

    def arguments(self, binary: Binary) -> dict[str, object]:
        """Where the shader expects its arguments and resources, in a form that JSON can hold."""
        return {}

    def occupancy_steps(self, options: Options) -> list[tuple[int, float]]:
        """Each register count at which occupancy is about to fall, with the occupancy that it allows."""
        return []

    def listing(self, binary: Binary) -> list[Row]:
        rows = self.disassemble(binary.code, binary.options)
        positions = {address: position for position, address in enumerate(binary.addresses)}
        for row in rows:
            if row.unit and row.address in positions:
                row.line = binary.lines[positions[row.address]]
                row.block = binary.blocks[positions[row.address]]
        return rows
