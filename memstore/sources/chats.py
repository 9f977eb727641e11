"""Read conversations that a framework saved as memory, and ChatGPT's export.

Google ADK, LangChain and Pydantic AI write JSON, in files or in table cells. The OpenAI Agents SDK and
LlamaIndex have tables of their own. The words of each message are one memory.
"""

from collections.abc import Iterator
from typing import Any

from memstore.sources import search
from memstore.sources.database import Database, Layout, Row, Table, cell_text, json_cell
from memstore.sources.entries import Entry, Location, Note, Passage, SourceRecord, Unreadable
from memstore.sources.fields import as_text, is_blank, namespace_of, unwrap_json

_LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "function", "chat", "AIMessageChunk")
_TEXT_KEYS = ("text", "content", "result", "user_profile", "user_instructions", "model_set_context")
_CALL_KEYS = ("args", "response")
_MEDIA_KEYS = ("inline_data", "inlineData", "image_url", "asset_pointer", "media_type", "base64")
_NOT_TEXT = Note("images, audio, files or sealed reasoning in messages were not examined")

_ADK_KEYS = ("app_name", "user_id", "session_id")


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


def read(fields: dict[str, Any], format: str, location: Location, **known: Any) -> Iterator[Entry]:
    if format == "chatgpt":
        yield from _chatgpt(fields, location)
    elif format == "adk":
        yield from _adk_session(fields, location)
    elif format == "langchain":
        data = dict(fields["data"])
        parts = data.pop("content")
        known = {"id": data.pop("id", None), **known}
        yield from _message(parts, fields | {"data": data}, fields["type"], location, format, known)
    else:
        listed = location.at("parts")
        for index, part in enumerate(_objects(fields["parts"])):
            when = {"created_at": part.get("timestamp") or fields.get("timestamp"), **known}
            yield from _message(part, None, part.get("part_kind"), listed.at(index), format, when)
        yield from search.in_value(fields | {"parts": None}, location, in_chat=True)


def _message(
    parts: Any, rest: Any, role: Any, location: Location, format: str, known: dict[str, Any]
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
            yield _NOT_TEXT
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
        yield SourceRecord(location, {"text": text, **known, "metadata": {"role": role}}, format)
    yield from search.in_value(details, location, in_chat=True)


def _objects(items: Any) -> Iterator[dict[str, Any]]:
    return (item if isinstance(item, dict) else {"content": item} for item in items)


def _chatgpt(conversation: dict[str, Any], location: Location) -> Iterator[Entry]:
    yield Passage(location, as_text(conversation.get("title")))
    namespace = namespace_of([conversation.get("conversation_id") or conversation.get("id")])
    nodes, mapping = conversation["mapping"], location.at("mapping")
    for key, node in zip(nodes, _objects(nodes.values()), strict=True):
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
                message.get("content"), rest, role, mapping.at(key, "message"), "chatgpt", known
            )
    yield from search.in_value(conversation | {"mapping": None, "title": None}, location, in_chat=True)


def _adk_session(session: dict[str, Any], location: Location) -> Iterator[Entry]:
    owners = (("app_name", "appName"), ("user_id", "userId"), ("id", "id"))
    namespace = namespace_of(session.get(snake) or session.get(camel) for snake, camel in owners)
    events = location.at("events").sharing(location)
    for index, event in enumerate(_objects(session["events"])):
        yield from _adk_event(event, events.at(index), namespace)
    yield Passage(location, as_text(session | {"events": None}))


def _adk_event(event: dict[str, Any], location: Location, namespace: str | None) -> Iterator[Entry]:
    known = {"id": event.get("id"), "namespace": namespace, "created_at": event.get("timestamp")}
    rest = event | {"content": None}
    return _message(event.get("content"), rest, event.get("author"), location, "adk", known)


def _read_adk(database: Database, table: Table, _: dict[str, Table]) -> Iterator[Entry]:
    for location, row in database.rows(table):
        # Today's sessions keep the event whole. Earlier ones, and the memory service, keep it in columns.
        column = next(name for name in ("event_data", "content_json", "content") if name in row)
        cell = json_cell(row[column] or "{}", location, column)
        if not isinstance(cell, dict | None):
            yield (
                cell if isinstance(cell, Unreadable) else Unreadable(location, f"`{column}` is not an object")
            )
            yield Passage(location, cell_text(row[column]))
            continue
        cells = {name: cell_text(row[name]) for name in row if name not in (column, "search_text")}
        event = cells | ((cell or {}) if column == "event_data" else {"content": cell})
        event["id"] = row.get("event_id") or row.get("id")
        namespace = namespace_of(cells[key] for key in ("app_name", "user_id", "session_id"))
        yield from _adk_event(event, location, namespace)


def in_row(row: Row, location: Location) -> Iterator[Entry] | None:
    """The messages of a row, if one of its cells holds LangChain's or Pydantic AI's JSON."""
    for column, cell in row.items():
        items = cell if isinstance(cell, list) else [cell]
        formats = {format_of(item) if isinstance(item, dict) else None for item in items}
        if len(formats) == 1 and (format := formats.pop()):
            return _row_messages(items, format, row | {column: None}, location)
    return None


def _row_messages(items: list[dict[str, Any]], format: str, rest: Row, location: Location) -> Iterator[Entry]:
    namespace = namespace_of([rest.get("session_id") or rest.get("conversation_id")])
    for index, item in enumerate(items):
        where = location._replace(part=f"[{index}]") if len(items) > 1 else location
        yield from read(item, format, where, namespace=namespace)
    yield Passage(location, as_text(rest))


# The OpenAI Agents SDK's sessions, and LlamaIndex's `Memory`

_BODY_KEYS = ("content", "blocks", "output", "arguments", "summary", "action", "result", "results")
_PART_TEXT_KEYS = ("text", "refusal", "content", "tool_kwargs")
_BINARY_KEYS = ("image", "audio", "input_audio", "video", "data", "file_data")
_LABEL_KEYS = ("type", "block_type")


def _read_openai_sessions(database: Database, table: Table, _: dict[str, Table]) -> Iterator[Entry]:
    for location, row in database.rows(table):
        known = {"created_at": row.get("created_at")}
        yield from _row_message(row, "message_data", "session_id", known, location, "openai-agents")


def _read_llamaindex(database: Database, table: Table, _: dict[str, Table]) -> Iterator[Entry]:
    # `archived` there means only that a message left the token window, so it does not become our status.
    for location, row in database.rows(table):
        yield from _row_message(row, "data", "key", {"created_at": row["timestamp"]}, location, "llamaindex")


def _row_message(
    row: Row, column: str, session: str, known: dict[str, Any], location: Location, format: str
) -> Iterator[Entry]:
    item = json_cell(row[column], location, column)
    if not isinstance(item, dict):
        yield (
            item if isinstance(item, Unreadable) else Unreadable(location, f"`{column}` is not a JSON object")
        )
        yield Passage(location, cell_text(row[column]))
        return
    if item.get("__enc__"):
        yield Unreadable(location, "the item is encrypted")
        return
    texts, details, opaque = _split(item)
    if opaque:
        yield _NOT_TEXT
    if not texts:
        yield Passage(location, as_text(details))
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
    yield SourceRecord(location, fields, format)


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
    return name in _BINARY_KEYS or (isinstance(value, str) and value.startswith("data:"))


LAYOUTS = (
    Layout("openai-agents", ("session_id", "message_data"), _read_openai_sessions),
    Layout("llamaindex", ("key", "timestamp", "role", "status", "data"), _read_llamaindex),
    Layout("adk", (*_ADK_KEYS, "event_data"), _read_adk, ("adk_internal_metadata",)),
    Layout("adk", (*_ADK_KEYS, "invocation_id", "author", "content"), _read_adk),
    Layout("adk", (*_ADK_KEYS, "event_id", "content_json"), _read_adk, ("adk_memory_metadata",)),
)
