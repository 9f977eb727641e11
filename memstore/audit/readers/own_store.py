"""A memstore database."""

from collections.abc import Iterator

from memstore.audit.entries import WHOLE_SOURCE, Entry, Place, SourceRecord, Unreadable
from memstore.errors import MemstoreError
from memstore.storage.backend import Location
from memstore.store.core.opening import saved_configuration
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
