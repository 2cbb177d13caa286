"""What one run of `stats` may take from earlier runs, and from its own other permutations."""

from __future__ import annotations

import contextlib
import hashlib
import json
import tempfile
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tepui.driver.cache import fingerprints
from tepui.driver.cache.sources import cached_entries, with_warnings
from tepui.driver.cache.store import Store, digest, users_store
from tepui.driver.entries import Failure, load_entries, standing_alone
from tepui.driver.modules import Module
from tepui.driver.settings import Settings
from tepui.errors import TepuiError
from tepui.frontend.shader import SourceOptions
from tepui.frontend.spirv import opcodes
from tepui.frontend.spirv.binary import HEADER_WORDS, Cursor


class Memory(NamedTuple):
    """With the defaults, it remembers nothing."""

    of_run: Store | None = None
    lasting: Store | None = None
    code: str = ""  # the fingerprint of Tepui
    tools: str | None = None

    def entries(self, file: str, settings: Settings, included: bool = False) -> list[Module | Failure]:
        if self.lasting is None or self.tools is None:
            return load_entries(file, settings, included=included)
        entries = cached_entries(self.lasting, self.code + self.tools, file, settings)
        return standing_alone(file, entries) if included else entries

    def record(
        self, module: Module, target: str, settings: Settings, measure: Callable[[], dict[str, Any]]
    ) -> dict[str, Any]:
        """What `measure` gives, or gave for the same code. Its `variant` may then have other defines."""
        if self.of_run is None:
            return measure()
        # A plugin can read anything.
        store = self.lasting if self.lasting and not settings.plugins else self.of_run
        key = digest("record", self.code, _essence(module), target, settings._replace(source=SourceOptions()))
        if (stored := store.get(key)) is None:
            with self.of_run.turn(key):
                if (stored := store.get(key)) is None:
                    store.put(key, stored := json.dumps(with_warnings(measure)).encode())
        record, said = json.loads(stored)
        for message in said:
            warnings.warn(message, stacklevel=1)
        return dict(record)


@contextlib.contextmanager
def remembering(lasting: bool, shader_folders: list[str]) -> Iterator[Memory]:
    with tempfile.TemporaryDirectory(prefix="tepui-") as folder:
        store = users_store(shader_folders) if lasting else None
        if store is None or (code := fingerprints.own_code()) is None:
            yield Memory(Store(folder))
            return
        try:
            yield Memory(Store(folder), store, code, fingerprints.source_tools())
        finally:
            store.trim()


def _essence(module: Module) -> tuple[object, ...]:
    code = hashlib.sha256(_without_source(module.code)).hexdigest()
    return module.file, code, module.stage, module.entry, module.partner and _essence(module.partner)


def _without_source(code: bytes | str) -> bytes:
    """Debugging information quotes the defines, so it differs between permutations that are the same."""
    if isinstance(code, str):
        return code.encode(errors="backslashreplace")
    kept, at = [code[: 4 * HEADER_WORDS]], HEADER_WORDS
    try:
        cursor = Cursor(code)
        while (opcode := cursor.step(at)) != opcodes.FUNCTION:
            if opcode not in (opcodes.SOURCE_CONTINUED, opcodes.MODULE_PROCESSED):
                size = min(cursor.size, 4) if opcode == opcodes.SOURCE else cursor.size
                kept.append(code[4 * (at + (opcode == opcodes.SOURCE)) : 4 * (at + size)])
            at += cursor.size
    except TepuiError:
        return code
    return b"".join([*kept, code[4 * at :]])
