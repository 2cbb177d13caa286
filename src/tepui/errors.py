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


def is_bug(error: Exception) -> bool:
    return isinstance(error, InternalError) or not isinstance(error, TepuiError | OSError | MemoryError)


def describe(error: Exception) -> str:
    """One message for any error, which says so if the fault is Tepui's."""
    if isinstance(error, MemoryError):
        return "out of memory"
    if not is_bug(error):
        return str(error)
    kind = "" if isinstance(error, InternalError) else f"{type(error).__name__}: "
    return f"internal compiler error: {kind}{error}"
