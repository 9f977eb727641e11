"""A memstore database."""

from collections.abc import Iterator
from contextlib import closing

from memstore.audit.entries import WHOLE_SOURCE, Entry, Place, SourceRecord, Unreadable
from memstore.errors import MemstoreError, NotAStore
from memstore.storage.backend import DEFAULT_TIMEOUT, Location
from memstore.storage.opening import open_backend
from memstore.storage.state import read_settings
from memstore.store.core.configuration import Configuration
from memstore.store.read.export import stored_records


def read(private_copy: Location) -> Iterator[Entry]:
    try:
        configuration = saved_configuration(private_copy)
        for number, fields in enumerate(stored_records(private_copy), 1):
            yield SourceRecord(
                Place(table="memories", row=number), fields, "memstore", configuration=configuration
            )
    except MemstoreError as error:
        yield Unreadable(WHOLE_SOURCE, str(error).replace(f"{private_copy}: ", ""))


def saved_configuration(location: Location) -> Configuration | None:
    """None if there is no store yet. Opening one may write to it, so a dry run passes a copy."""
    try:
        backend = open_backend(location, create=False, timeout=DEFAULT_TIMEOUT)
    except NotAStore:
        return None  # If something else is there, opening it as a store says what.
    with closing(backend), backend.read() as tx:
        document = read_settings(tx)
    return Configuration.from_json(document) if document else None
