"""Chroma's SQLite file: its records, and the write log that outlives them."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from memstore.audit.entries import Entry, Passage, Place, SourceRecord, Unreadable
from memstore.audit.names import OWNER_KEYS
from memstore.audit.readers import mem0
from memstore.audit.readers.database import Database, Layout, Row, Table, cell_text, json_cell, quoted
from memstore.audit.values import as_text, namespace_of
from memstore.times import machine_time

_DOCUMENT = "chroma:document"
_DELETE = 3


def _read(database: Database, table: Table, tables: dict[str, Table]) -> Iterator[Entry]:
    collections = _collections(database, tables)
    segments = {row["id"]: row["collection"] for row in database.query("SELECT id, collection FROM segments")}
    lists = _lists(database) if "embedding_metadata_array" in tables else {}
    live: set[int] = set()
    joined = database.query(
        "SELECT m.*, e.id AS number, e.segment_id, e.embedding_id, e.created_at"
        f" FROM {quoted(table.name)} e LEFT JOIN embedding_metadata m ON m.id = e.id ORDER BY e.id"
    )
    for number, group in groupby(joined, lambda row: row["number"]):
        rows = list(group)
        metadata = {cell_text(row["key"]): _value(row) for row in rows if row["key"] is not None}
        metadata |= lists.get(number, {})
        collection = cell_text(segments.get(rows[0]["segment_id"]))
        record_id = cell_text(rows[0]["embedding_id"])
        live.update(hash((collection, record_id, key, as_text(value))) for key, value in metadata.items())
        fields = {"id": record_id, "created_at": rows[0]["created_at"], **_content(metadata)}
        fields["namespace"] = namespace_of([*collections.get(collection, ()), *_owners(metadata)])
        place = Place(table=table.name, row=number if isinstance(number, int) else None)
        yield SourceRecord(place, fields, "chroma", free_form=True)
    if "embeddings_queue" in tables:
        yield from _queue(database, tables["embeddings_queue"], live)


def _collections(database: Database, tables: dict[str, Table]) -> dict[str, list[str]]:
    """Each collection's path. Its name is unique only within a tenant's database."""
    above: dict[Any, list[str]] = {}
    for row in database.query("SELECT * FROM databases") if "databases" in tables else ():
        path = [cell_text(row.get("tenant_id")), cell_text(row.get("name"))]
        above[row.get("id")] = [] if path == ["default_tenant", "default_database"] else path
    return {
        cell_text(row.get("id")): [*above.get(row.get("database_id"), ()), cell_text(row.get("name"))]
        for row in database.query("SELECT * FROM collections")
    }


def _lists(database: Database) -> dict[Any, dict[str, list[Any]]]:
    lists: dict[Any, dict[str, list[Any]]] = {}
    for row in database.query("SELECT * FROM embedding_metadata_array"):
        lists.setdefault(row.get("id"), {}).setdefault(cell_text(row.get("key")), []).append(_value(row))
    return lists


def _value(row: Row) -> Any:
    if row.get("bool_value") is not None:
        return bool(row["bool_value"])
    cells = (row.get(column) for column in ("string_value", "int_value", "float_value"))
    value = next((cell for cell in cells if cell is not None), None)
    return cell_text(value) if isinstance(value, bytes) else value


def _content(metadata: dict[str, Any]) -> dict[str, Any]:
    if _DOCUMENT not in metadata and mem0.is_payload(metadata):
        return mem0.payload_fields(metadata)
    rest = {key: value for key, value in metadata.items() if key != _DOCUMENT}
    return {"text": metadata.get(_DOCUMENT), "metadata": rest}


def _owners(metadata: dict[str, Any]) -> list[Any]:
    # mem0 keeps the memories of every user in one collection.
    return [metadata.get(key) for key in OWNER_KEYS] if mem0.is_payload(metadata) else []


def _queue(database: Database, queue: Table, live: set[int]) -> Iterator[Entry]:
    for place, row in database.rows(queue):
        if row.get("metadata") is None or row.get("operation") == _DELETE:
            continue
        written = json_cell(row["metadata"], place, "metadata")
        if not isinstance(written, dict):
            yield Unreadable(place, "`metadata` is not a JSON object")
            continue
        collection, record_id = cell_text(row.get("topic")).rpartition("/")[2], cell_text(row.get("id"))
        gone = {}
        for key, value in written.items():
            version = hash((collection, record_id, key, as_text(value)))
            if version not in live and key not in ("hash", "text_lemmatized") and not machine_time(value):
                live.add(version)
                gone[key] = value
        yield Passage(place, as_text([gone.pop(_DOCUMENT, None), gone]), record_id, lingering=True)


_COMPANIONS = (
    "embedding_metadata", "embedding_metadata_array", "embedding_fulltext_search", "embeddings_queue",
    "embeddings_queue_config", "segments", "segment_metadata", "collections", "databases", "tenants",
    "migrations", "max_seq_id", "maintenance_log", "acquire_write",
)  # fmt: skip
LAYOUTS = (Layout("chroma", ("id", "segment_id", "embedding_id", "created_at"), _read, _COMPANIONS),)
