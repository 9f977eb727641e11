"""Conversations as Google ADK, LangChain and Pydantic AI save them, and as ChatGPT exports them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from memstore.audit.entries import Entry, Note, Passage, Place, SourceRecord, Unreadable
from memstore.audit.readers import search
from memstore.audit.readers.database import Database, Layout, Row, Table, cell_text, json_cell
from memstore.audit.readers.located import place_of
from memstore.audit.values import as_text, is_blank, namespace_of, unwrap_json

_LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "function", "chat", "AIMessageChunk")
_TEXT_KEYS = ("text", "content", "result", "user_profile", "user_instructions", "model_set_context")
_CALL_KEYS = ("args", "response")
_MEDIA_KEYS = ("inline_data", "inlineData", "image_url", "asset_pointer", "media_type", "base64")


def format_of(fields: dict[str, Any]) -> str | None:
    """The tool that wrote a message, or a whole conversation, as JSON."""
    if isinstance(fields.get("mapping"), dict) and ("title" in fields or "current_node" in fields):
        return "chatgpt"
    data = fields.get("data")
    if fields.get("type") in _LANGCHAIN_TYPES and isinstance(data, dict) and "content" in data:
        return "langchain"
    if fields.get("kind") in ("request", "response") and isinstance(fields.get("parts"), list):
        return "pydantic-ai"
    if isinstance(fields.get("events"), list) and ("appName" in fields or "app_name" in fields):
        return "adk"
    return None


def read(fields: dict[str, Any], format: str, place: Place, **known: Any) -> Iterator[Entry]:
    if format == "chatgpt":
        yield from _chatgpt(fields, place)
    elif format == "adk":
        yield from _adk_session(fields, place)
    elif format == "langchain":
        data = dict(fields["data"])
        parts = data.pop("content")
        known = {"id": data.pop("id", None), **known}
        yield from _message(parts, fields | {"data": data}, fields["type"], place, format, known)
    else:
        for part in _objects(fields["parts"]):
            when = {"created_at": part.get("timestamp") or fields.get("timestamp"), **known}
            yield from _message(part, None, part.get("part_kind"), place_of(part, place), format, when)
        yield from search.in_value(fields | {"parts": None}, place, in_chat=True)


def _message(
    parts: Any, rest: Any, role: Any, place: Place, format: str, known: dict[str, Any]
) -> Iterator[Entry]:
    """The words are the memory. Ids, signatures and counts around them are searched for credentials."""
    texts: list[str] = []
    details = [rest]
    pending = [parts]
    while pending:
        part = pending.pop()
        if isinstance(part, list):
            pending += reversed(part)
        elif not isinstance(part, dict):
            texts.append(as_text(part))
        elif any(key in part and not is_blank(part[key]) for key in _MEDIA_KEYS):
            yield Note("images, audio, files or sealed reasoning in messages were not examined")
        else:
            part = dict(part)
            texts += [as_text(unwrap_json(part.pop(key))) for key in _CALL_KEYS if key in part]
            # What a tool returned is all content, whatever its keys.
            if part.get("part_kind") == "tool-return":
                texts.append(as_text(part.pop("content", None)))
            inner = (*_TEXT_KEYS, "parts", "function_call", "function_response")
            pending += reversed([part.pop(key) for key in inner if key in part])
            details.append(part)
    if text := "\n".join(text for text in texts if text.strip()):
        yield SourceRecord(place, {"text": text, **known, "metadata": {"role": role}}, format)
    yield from search.in_value(details, place, in_chat=True)


def _objects(items: Any) -> Iterator[dict[str, Any]]:
    return (item if isinstance(item, dict) else {"content": item} for item in items)


def _chatgpt(conversation: dict[str, Any], place: Place) -> Iterator[Entry]:
    yield Passage(place, as_text(conversation.get("title")))
    namespace = namespace_of([conversation.get("conversation_id") or conversation.get("id")])
    for node in _objects(conversation["mapping"].values()):
        message = node.get("message")
        if isinstance(message, dict):
            author = message.get("author")
            role = author.get("role") if isinstance(author, dict) else None
            known = {
                "id": message.get("id"),
                "namespace": namespace,
                "created_at": message.get("create_time"),
            }
            rest = message | {"content": None}
            yield from _message(
                message.get("content"), rest, role, place_of(message, place), "chatgpt", known
            )
    yield from search.in_value(conversation | {"mapping": None, "title": None}, place, in_chat=True)


def _adk_session(session: dict[str, Any], place: Place) -> Iterator[Entry]:
    owners = (("app_name", "appName"), ("user_id", "userId"), ("id", "id"))
    namespace = namespace_of(session.get(snake) or session.get(camel) for snake, camel in owners)
    for event in _objects(session["events"]):
        yield from _adk_event(event, place_of(event, place), namespace)
    yield Passage(place, as_text(session | {"events": None}))


def _adk_event(event: dict[str, Any], place: Place, namespace: str | None) -> Iterator[Entry]:
    known = {"id": event.get("id"), "namespace": namespace, "created_at": event.get("timestamp")}
    rest = event | {"content": None}
    return _message(event.get("content"), rest, event.get("author"), place, "adk", known)


def _read_adk(database: Database, table: Table, _: dict[str, Table]) -> Iterator[Entry]:
    for place, row in database.rows(table):
        # Today's sessions keep the event whole. Earlier ones, and the memory service, keep it in columns.
        column = next(name for name in ("event_data", "content_json", "content") if name in row)
        cell = json_cell(row[column] or "{}", place, column)
        if not isinstance(cell, dict | None):
            yield cell if isinstance(cell, Unreadable) else Unreadable(place, f"`{column}` is not an object")
            yield Passage(place, cell_text(row[column]))
            continue
        cells = {name: cell_text(row[name]) for name in row if name not in (column, "search_text")}
        event = cells | ((cell or {}) if column == "event_data" else {"content": cell})
        event["id"] = row.get("event_id") or row.get("id")
        namespace = namespace_of(cells[key] for key in ("app_name", "user_id", "session_id"))
        yield from _adk_event(event, place, namespace)


def in_row(row: Row, place: Place) -> Iterator[Entry] | None:
    """The messages of a row, if one of its cells holds LangChain's or Pydantic AI's JSON."""
    for column, cell in row.items():
        items = cell if isinstance(cell, list) else [cell]
        formats = {format_of(item) if isinstance(item, dict) else None for item in items}
        if len(formats) == 1 and (format := formats.pop()):
            return _row_messages(items, format, row | {column: None}, place)
    return None


def _row_messages(items: list[dict[str, Any]], format: str, rest: Row, place: Place) -> Iterator[Entry]:
    namespace = namespace_of([rest.get("session_id") or rest.get("conversation_id")])
    for index, item in enumerate(items):
        where = replace(place, part=f"[{index}]") if len(items) > 1 else place
        yield from read(item, format, where, namespace=namespace)
    yield Passage(place, as_text(rest))


_ADK_KEYS = ("app_name", "user_id", "session_id")
LAYOUTS = (
    Layout("adk", (*_ADK_KEYS, "event_data"), _read_adk, ("adk_internal_metadata",)),
    Layout("adk", (*_ADK_KEYS, "invocation_id", "author", "content"), _read_adk),
    Layout("adk", (*_ADK_KEYS, "event_id", "content_json"), _read_adk, ("adk_memory_metadata",)),
)
