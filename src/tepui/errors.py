"""The errors that Tepui raises."""

from __future__ import annotations


class TepuiError(Exception):
    """Bad input. `file` and `place` (a line number, a byte offset...) say where, once known."""

    def __init__(self, message: str, file: str = "", place: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.file = file
        self.place = place

    def __str__(self) -> str:
        where = ":".join(part for part in (self.file, self.place) if part)
        return f"{where}: {self.message}" if where else self.message


class UsageError(TepuiError):
    """A request that makes no sense whatever the shader, such as an unknown target or pass."""


class UnsupportedError(TepuiError):
    """Valid input that uses something Tepui refuses by name."""


class LimitError(TepuiError):
    """Input past one of the limits in `tepui.limits`."""


class SimulationError(TepuiError):
    """A running shader broke a rule of the machine."""


class InternalError(TepuiError):
    """A bug in Tepui or in a user's pass. Bad input never raises it."""
