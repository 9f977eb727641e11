"""Read a private copy of a store for an audit, with no log entry and no gate."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from memstore.namespaces import ROOT
from memstore.storage.backend import DEFAULT_TIMEOUT, Location, open_backend
from memstore.storage.cipher import Cipher, key_from_environment, read_key
from memstore.storage.memories import Selection
from memstore.store.engine import Engine
from memstore.store.exporting import to_export


def stored_records(copy: Location) -> Iterator[dict[str, Any]]:
    """Every memory, as `Store.export` gives it. Opening a file may write to it, so pass a copy."""
    key = key_from_environment()
    with closing(open_backend(copy, create=False, timeout=DEFAULT_TIMEOUT)) as backend:
        engine = Engine(backend, Cipher(read_key(key)) if key else None, ())
        with engine.reading() as session:
            for page in session.memories.pages(Selection(ROOT)):
                yield from map(to_export, page)
