"""mem0: its export, its change log, and the payloads that it keeps in a local Qdrant folder."""

from collections.abc import Iterator
from typing import Any

from memstore.audit.entries import Entry, Note, Passage, Place, SourceRecord, Unreadable
from memstore.audit.readers import inert
from memstore.audit.readers.database import Database, Layout, Row, Table, cell_text
from memstore.audit.values import as_text, is_blank

# Derived from the text. They would keep a trace of a value after the value itself is withheld.
_DERIVED = ("hash", "text_lemmatized", "score")
_TIMES = ("created_at", "updated_at")


def is_exported(fields: dict[str, Any]) -> bool:
    return "memory" in fields and "hash" in fields


def is_payload(payload: dict[str, Any]) -> bool:
    return "data" in payload and "hash" in payload


def exported(fields: dict[str, Any], place: Place) -> SourceRecord:
    return SourceRecord(place, {key: value for key, value in fields.items() if key not in _DERIVED}, "mem0")


def payload_fields(payload: dict[str, Any]) -> dict[str, Any]:
    """In a vector database, mem0's own keys and the user's metadata are siblings."""
    metadata = {key: value for key, value in payload.items() if key not in _DERIVED}
    times = {key: metadata.pop(key) for key in _TIMES if key in metadata}
    return {"text": metadata.pop("data"), **times, "metadata": metadata}


def _read_history(database: Database, table: Table, tables: dict[str, Table]) -> Iterator[Entry]:
    # The last event decides. `is_deleted` is set on the DELETE row alone, and `created_at` repeats.
    last: dict[str, tuple[Place, Row]] = {}
    for place, row in database.rows(table):
        last[cell_text(row["memory_id"])] = (place, row)
    seen = set()
    for memory_id, (place, row) in last.items():
        if cell_text(row["event"]).upper() != "DELETE":
            text = cell_text(row["new_memory"])
            seen.add(hash((memory_id, text)))
            metadata = {key: row[key] for key in ("role", "actor_id") if row.get(key)}
            times = {key: row.get(key) for key in _TIMES}
            yield SourceRecord(place, {"id": memory_id, "text": text, **times, "metadata": metadata}, "mem0")
    for place, row in database.rows(table):
        memory_id = cell_text(row["memory_id"])
        for text in (cell_text(row["old_memory"]), cell_text(row["new_memory"])):
            if text and hash((memory_id, text)) not in seen:
                seen.add(hash((memory_id, text)))
                yield Passage(place, text, memory_id, lingering=True)
    if "messages" in tables:
        for place, row in database.rows(tables["messages"]):
            yield Passage(place, cell_text(row.get("content")) or as_text(row), lingering=True)
    if last:
        yield Note(
            "mem0's history has no user ids and no metadata; migrate from an export or the Qdrant folder"
        )


def _read_points(database: Database, table: Table, _: dict[str, Table]) -> Iterator[Entry]:
    for place, row in database.rows(table):
        point = _point(row["point"])
        if point is None:
            yield Unreadable(place, "the point is not a pickle of plain data; it was not run")
            continue
        payload = point.get("payload")
        if not isinstance(payload, dict) or is_blank(payload):
            continue  # A bare vector holds no text.
        if "linked_memory_ids" in payload or payload.get("type") == "user_identity":
            # mem0 keeps extracted entities, and its telemetry id, in collections of their own.
            yield Passage(place, as_text(payload.get("data")))
        else:
            fields = payload_fields(payload) if is_payload(payload) else {"metadata": payload}
            yield SourceRecord(place, {"id": point.get("id"), **fields}, "mem0", free_form=True)


def _point(cell: object) -> dict[str, Any] | None:
    try:
        parts = inert.from_pickle(cell) if isinstance(cell, bytes) else None
    except ValueError:
        return None
    state = parts[-1] if isinstance(parts, list) and parts else parts
    fields = state.get("__dict__", state) if isinstance(state, dict) else None
    return fields if isinstance(fields, dict) and "payload" in fields else None


LAYOUTS = (
    Layout("mem0", ("memory_id", "old_memory", "new_memory", "event"), _read_history, ("messages",)),
    Layout("mem0", ("id", "point"), _read_points),
)
