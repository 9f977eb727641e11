"""Agno's user memories."""

from collections.abc import Iterator

from memstore.audit.entries import Entry, SourceRecord
from memstore.audit.readers.database import Database, Layout, Table, cell_text
from memstore.audit.values import is_blank, namespace_of, unwrap_json


def _read(database: Database, table: Table, _: dict[str, Table]) -> Iterator[Entry]:
    for place, row in database.rows(table):
        cells = {key: cell_text(cell) if isinstance(cell, bytes) else cell for key, cell in row.items()}
        # Both are JSON: the memory with its quotes, and missing topics as the word null.
        text = unwrap_json(cells.pop("memory"), '"{')
        cells["topics"] = unwrap_json(cells["topics"], "[n")
        fields = {key: cells.pop(key, None) for key in ("memory_id", "created_at", "updated_at")}
        fields["namespace"] = namespace_of(cells.get(key) for key in ("user_id", "agent_id", "team_id"))
        metadata = {key: cell for key, cell in cells.items() if not is_blank(cell)}
        yield SourceRecord(place, {"text": text, **fields, "metadata": metadata}, "agno")


LAYOUTS = (Layout("agno", ("memory_id", "memory", "topics", "user_id"), _read, ("agno_schema_versions",)),)
