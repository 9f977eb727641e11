"""LangGraph's store, and the checkpoints that may share its database."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from memstore import item_names
from memstore.audit.entries import Entry, Passage, Place, SourceRecord, Unreadable
from memstore.audit.readers import inert
from memstore.audit.readers.database import Database, Layout, Row, Table, cell_text, json_cell
from memstore.audit.values import JSON, as_text, leaves, namespace_of, unwrap_json

_BOOKKEEPING = ("v", "id", "ts", "channel_versions", "versions_seen", "updated_channels")


def store_entries(row: Row, place: Place) -> Iterator[Entry]:
    """One row of the store table, from any database."""
    value = json_cell(row["value"], place, "value")
    if isinstance(value, Unreadable):
        yield value
        yield Passage(place, cell_text(row["value"]))
        return
    fields = {
        "id": cell_text(row["key"]),
        "namespace": namespace_of(cell_text(row["prefix"]).split(".")),
        **{key: row.get(key) for key in ("created_at", "updated_at", "expires_at")},
        "metadata" if isinstance(value, dict) else "text": value,
    }
    if isinstance(ttl := row.get("ttl_minutes"), int | float):
        fields["source"] = item_names.source_of(ttl)
    yield SourceRecord(place, fields, "langgraph", free_form=True)


def _read_store(database: Database, table: Table, _: dict[str, Table]) -> Iterator[Entry]:
    for place, row in database.rows(table):
        yield from store_entries(row, place)


def _read_history(database: Database, table: Table, tables: dict[str, Table]) -> Iterator[Entry]:
    writes = [other for other in tables.values() if other.name == "writes" and other.has("type", "value")]
    states = (
        (place, cell_text(row["type"]), row[column], column == "checkpoint")
        for history, column in [(table, "checkpoint"), *((other, "value") for other in writes)]
        for place, row in database.rows(history)
    )
    # What the caller put in its configuration is saved here, as JSON whatever the checkpoint's encoding.
    metadata = (
        (place, "metadata", row["metadata"], False)
        for place, row in (database.rows(table) if table.has("metadata") else ())
    )
    yield from history_entries(chain(states, metadata))


def history_entries(cells: Iterable[tuple[Place, str, object, bool]]) -> Iterator[Entry]:
    """Takes (place, encoding, data, whether it is a whole checkpoint), from any database.

    Each checkpoint repeats the state before it, so a string is reported where it first appears.
    """
    seen: set[int] = set()
    for place, kind, data, is_checkpoint in cells:
        try:
            state = _deserialise(kind, data)
        except (ValueError, RecursionError):
            yield Unreadable(place, "the checkpoint is encrypted, damaged, or in an unknown encoding")
            continue
        if is_checkpoint and isinstance(state, dict):
            state = {key: value for key, value in state.items() if key not in _BOOKKEEPING}
        fresh = []
        for key, leaf in leaves(state):
            if hash(leaf) not in seen:
                seen.add(hash(leaf))
                fresh.append({key: leaf})
        yield Passage(place, as_text(fresh), lingering=True)


def _deserialise(kind: str, data: object) -> Any:
    if kind == "null" or data is None:
        return None
    if kind == "json":
        return JSON.decode(cell_text(data))
    if kind == "metadata":
        return unwrap_json(cell_text(data))
    if kind in ("bytes", "bytearray"):
        return cell_text(data)
    if kind in ("msgpack", "pickle") and isinstance(data, bytes):
        return inert.from_msgpack(data) if kind == "msgpack" else inert.from_pickle(data)
    raise ValueError("unknown encoding")


LAYOUTS = (
    Layout("langgraph", ("prefix", "key", "value"), _read_store, ("store_migrations", "store_vectors")),
    Layout("langgraph", ("thread_id", "checkpoint_id", "type", "checkpoint"), _read_history, ("writes",)),
)
