"""CrewAI's SQLite files: the last run's outputs, and the long-term memory that it kept before LanceDB."""

from collections.abc import Iterator

from memstore.audit.entries import Entry, SourceRecord
from memstore.audit.readers.database import Database, Layout, Table, cell_text
from memstore.audit.values import as_text, unwrap_json


def _read_long_term(database: Database, table: Table, _: dict[str, Table]) -> Iterator[Entry]:
    for place, row in database.rows(table):
        fields = {
            "id": row.get("id"),
            "text": cell_text(row["task_description"]),
            "created_at": row["datetime"],
            "metadata": {"evaluation": unwrap_json(cell_text(row["metadata"])), "score": row["score"]},
        }
        yield SourceRecord(place, fields, "crewai")


def _read_outputs(database: Database, table: Table, _: dict[str, Table]) -> Iterator[Entry]:
    for place, row in database.rows(table):
        output, inputs = (unwrap_json(cell_text(row[column])) for column in ("output", "inputs"))
        details = output if isinstance(output, dict) else {"raw": output}
        fields = {
            "id": row["task_id"],
            "text": as_text(details.pop("raw", None)),
            "created_at": row.get("timestamp"),
            "metadata": {"expected_output": row["expected_output"], "inputs": inputs, "output": details},
        }
        yield SourceRecord(place, fields, "crewai")


LAYOUTS = (
    Layout("crewai", ("task_description", "metadata", "datetime", "score"), _read_long_term),
    Layout("crewai", ("task_id", "expected_output", "output", "inputs"), _read_outputs),
)
