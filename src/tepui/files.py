"""Reading input files within the size limit, and writing output files whole or not at all."""

from __future__ import annotations

import os

from tepui import limits
from tepui.errors import LimitError, TepuiError

AnyPath = str | os.PathLike[str]


def read_bytes(path: AnyPath, limit: int = limits.FILE_BYTES) -> bytes:
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise TepuiError(f"cannot read it: {error.strerror}", os.fspath(path)) from None
    return within_limit(data, os.fspath(path), limit)


def within_limit(data: bytes, file: str, limit: int = limits.FILE_BYTES) -> bytes:
    if len(data) > limit:
        raise LimitError(f"the file is over the limit of {limit >> 20} MiB", file)
    return data


def read_text(path: AnyPath, limit: int = limits.FILE_BYTES) -> str:
    """UTF-8 text with no byte-order mark and with plain newlines."""
    text = read_bytes(path, limit).decode("utf-8-sig", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def encoded(text: str) -> bytes:
    """UTF-8, with escapes for the bytes of a file name that was not."""
    return text.encode(errors="backslashreplace")


def write(path: AnyPath, content: bytes | str) -> None:
    """Replace the file in one step, so that an error or Ctrl-C leaves the old one as it was."""
    data = encoded(content) if isinstance(content, str) else content
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or device cannot be replaced
            with open(path, "wb") as stream:
                stream.write(data)
        else:
            _replace(os.path.realpath(path), data)
    except OSError as error:
        raise TepuiError(f"cannot write it: {error.strerror}", os.fspath(path)) from None


def _replace(path: str, data: bytes) -> None:
    partial = f"{path}.{os.getpid()}.partial"
    try:
        with open(partial, "wb") as file:
            file.write(data)
        os.replace(partial, path)
    finally:
        if os.path.exists(partial):
            os.unlink(partial)
