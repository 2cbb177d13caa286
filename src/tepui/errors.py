"""The errors that Tepui raises."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from tepui.printable import one_line, printable

BUG = "internal compiler error"


class TepuiError(Exception):
    """Bad input. `file` and `place` (a line number, a byte offset...) say where, once known."""

    def __init__(self, message: str, file: str = "", place: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.file = file
        self.place = place

    def __reduce__(self) -> tuple[object, ...]:
        """A subclass may take other arguments, and a process pool hangs on an error it cannot rebuild."""
        return _blank_error, (type(self), self.args), self.__dict__

    def __str__(self) -> str:
        where = ":".join(part for part in (self.file, self.place) if part)
        return f"{one_line(where)}: {printable(self.message)}" if where else printable(self.message)


def _blank_error(kind: type[TepuiError], args: tuple[object, ...]) -> TepuiError:
    return kind.__new__(kind, *args)


class UsageError(TepuiError):
    """A request that makes no sense whatever the shader, such as an unknown target or pass."""


class UnsupportedError(TepuiError):
    """Valid input that uses something Tepui refuses by name."""


class LimitError(TepuiError):
    """Input past one of the limits in `tepui.limits`."""


class InliningError(LimitError, UnsupportedError):
    """A small shader that is past a limit only because every call is inlined."""


class SimulationError(TepuiError):
    """A running shader broke a rule of the machine."""


class InternalError(TepuiError):
    """A bug in Tepui or in a user's pass. Bad input never raises it."""


@contextmanager
def blaming(file: str) -> Iterator[None]:
    """Name this file in any error that names none."""
    try:
        yield
    except TepuiError as error:
        error.file = error.file or file
        raise


def is_bug(error: Exception) -> bool:
    return isinstance(error, InternalError) or not isinstance(error, TepuiError | OSError | MemoryError)


def describe(error: Exception) -> str:
    """One message for any error, which says so if the fault is Tepui's."""
    if isinstance(error, MemoryError):
        return "out of memory"
    if not is_bug(error):
        return str(error)
    if isinstance(error, InternalError):
        return f"{BUG}: {error.message}{_origin(error.__cause__ or error)}"
    return f"{BUG}: {type(error).__name__}: {error}{_origin(error)}"


def describe_caught(error: Exception) -> str:
    """Likewise, for an error that costs only one item of a run, and so never reaches the command's end."""
    if is_bug(error) and os.environ.get("TEPUI_TRACEBACK"):
        import traceback

        traceback.print_exception(error)
    return describe(error)


def _origin(error: BaseException) -> str:
    """The last of Tepui's own files on the way to an error: a pass, or a step of a back end."""
    import traceback

    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{frame.filename}:{frame.lineno}".replace("\\", "/").rpartition("tepui/") for frame in frames]
    return next((f" (in {place})" for _, own, place in reversed(places) if own), "")
