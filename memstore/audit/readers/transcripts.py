"""Conversations kept as memory: the OpenAI Agents SDK's sessions and LlamaIndex's `Memory`."""

from collections.abc import Iterator
from typing import Any

from memstore.audit.entries import Entry, Note, Passage, Place, SourceRecord, Unreadable
from memstore.audit.readers.database import Database, Layout, Row, Table, cell_text, json_cell
from memstore.audit.values import as_text, is_blank, namespace_of, unwrap_json

_BODY_KEYS = ("content", "blocks", "output", "arguments", "summary", "action", "result", "results")
_PART_TEXT_KEYS = ("text", "refusal", "content", "tool_kwargs")
_MEDIA_KEYS = ("image", "audio", "input_audio", "video", "data", "file_data")
_LABEL_KEYS = ("type", "block_type")


def _read_sessions(database: Database, table: Table, _: dict[str, Table]) -> Iterator[Entry]:
    for place, row in database.rows(table):
        known = {"created_at": row.get("created_at")}
        yield from _message(row, "message_data", "session_id", known, place, "openai-agents")


def _read_llamaindex(database: Database, table: Table, _: dict[str, Table]) -> Iterator[Entry]:
    # `archived` there means only that a message left the token window, so it does not become our status.
    for place, row in database.rows(table):
        yield from _message(row, "data", "key", {"created_at": row["timestamp"]}, place, "llamaindex")


def _message(
    row: Row, column: str, session: str, known: dict[str, Any], place: Place, format: str
) -> Iterator[Entry]:
    item = json_cell(row[column], place, column)
    if not isinstance(item, dict):
        yield item if isinstance(item, Unreadable) else Unreadable(place, f"`{column}` is not a JSON object")
        yield Passage(place, cell_text(row[column]))
        return
    if item.get("__enc__"):
        yield Unreadable(place, "the item is encrypted")
        return
    texts, details, opaque = _split(item)
    if opaque:
        yield Note("images, audio, files or sealed reasoning in messages were not examined")
    if not texts:
        yield Passage(place, as_text(details))
        return
    details.pop("status", None)  # It is the state of the API call.
    if isinstance(extra := details.pop("additional_kwargs", None), dict):
        details = extra | details
    fields = {
        "id": row.get("id"),
        "text": "\n".join(texts),
        "namespace": namespace_of([cell_text(row[session])]),
        **known,
        "metadata": {"session_id": cell_text(row[session]), **details},
    }
    yield SourceRecord(place, fields, format)


def _split(item: dict[str, Any]) -> tuple[list[str], dict[str, Any], bool]:
    """A message's texts, its other fields, and whether any part of it is not text."""
    texts: list[str] = []
    attachments = []
    opaque = bool(item.get("encrypted_content"))
    for key in _BODY_KEYS:
        body = item.get(key)
        for part in body if isinstance(body, list) else [body]:
            if isinstance(part, dict) and any(label in part for label in _LABEL_KEYS) and key != "action":
                rest = {name: value for name, value in part.items() if value and name not in _LABEL_KEYS}
                texts += [as_text(rest.pop(name)) for name in _PART_TEXT_KEYS if name in rest]
                readable = {name: value for name, value in rest.items() if not _is_opaque(name, value)}
                opaque = opaque or len(readable) < len(rest)
                attachments += [readable] if readable else []
            else:
                # A tool's arguments and results are often JSON inside a string, with escapes of their own.
                texts.append(as_text(part if key == "content" else unwrap_json(part)))
    hidden = (*_BODY_KEYS, "encrypted_content")
    details = {key: value for key, value in item.items() if key not in hidden and not is_blank(value)}
    if attachments:
        details["message_parts"] = attachments
    return [text for text in texts if text], details, opaque


def _is_opaque(name: str, value: object) -> bool:
    return name in _MEDIA_KEYS or (isinstance(value, str) and value.startswith("data:"))


LAYOUTS = (
    Layout("openai-agents", ("session_id", "message_data"), _read_sessions),
    Layout("llamaindex", ("key", "timestamp", "role", "status", "data"), _read_llamaindex),
)
