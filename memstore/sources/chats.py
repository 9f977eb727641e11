"""Read conversations that a framework saved as memory, and ChatGPT's export.

Google ADK, LangChain and Pydantic AI write JSON, in files or in table cells. The OpenAI Agents SDK and
LlamaIndex have tables of their own. The words of each message are one memory.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from memstore.sources import search
from memstore.sources.database import Layout, Row, by_row, cell_text, json_cell, readable_cells
from memstore.sources.entries import Entry, Location, Note, Passage, SourceRecord, Unreadable
from memstore.sources.fields import as_list, as_text, is_blank, namespace_of, unwrap_json, without

_LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "function", "chat", "AIMessageChunk")
_TEXT_KEYS = ("text", "content", "result", "user_profile", "user_instructions", "model_set_context")
_CALL_KEYS = ("args", "response")
_MEDIA_KEYS = ("inline_data", "inlineData", "image_url", "asset_pointer", "media_type", "base64")
_NOT_TEXT = Note("images, audio, files or sealed reasoning in messages were not examined")

_ADK_KEYS = ("app_name", "user_id", "session_id")


def format_of(value: object) -> str | None:
    """The tool that wrote a message, or a whole conversation, as JSON."""
    match value:
        case {"mapping": dict(), "title": _} | {"mapping": dict(), "current_node": _}:
            return "chatgpt"
        case {"type": kind, "data": {"content": _}} if kind in _LANGCHAIN_TYPES:
            return "langchain"
        case {"kind": "request" | "response", "parts": list()}:
            return "pydantic-ai"
        case {"events": list(), "appName": _} | {"events": list(), "app_name": _}:
            return "adk"
    return None


def read(fields: dict[str, Any], format: str, location: Location, **known: Any) -> Iterator[Entry]:
    if format == "chatgpt":
        yield from _chatgpt(fields, location)
    elif format == "adk":
        yield from _adk_session(fields, location)
    elif format == "langchain":
        data = fields["data"]
        rest, known = fields | {"data": without(data, "content", "id")}, {"id": data.get("id"), **known}
        yield from _message(data["content"], rest, fields["type"], location, format, known)
    else:
        listed = location.at("parts")
        for index, part in enumerate(_objects(fields["parts"])):
            when = {"created_at": part.get("timestamp") or fields.get("timestamp"), **known}
            yield from _message(part, None, part.get("part_kind"), listed.at(index), format, when)
        yield from search.in_value(fields | {"parts": None}, location, in_chat=True)


def _message(parts: Any, rest: Any, role: Any, at: Location, format: str, known: Row) -> Iterator[Entry]:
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
        else:
            if any(key in part and not is_blank(part[key]) for key in _MEDIA_KEYS):
                yield _NOT_TEXT
            part = dict(part)
            texts += [as_text(unwrap_json(part.pop(key))) for key in _CALL_KEYS if key in part]
            # What a tool returned is all content, whatever its keys.
            if part.get("part_kind") == "tool-return":
                texts.append(as_text(part.pop("content", None)))
            inner = (*_TEXT_KEYS, "parts", "function_call", "function_response")
            pending += reversed([part.pop(key) for key in inner if key in part])
            details.append(part)
    if text := "\n".join(text for text in texts if text.strip()):
        yield SourceRecord(at, {"text": text, **known, "metadata": {"role": role}}, format)
    yield from search.in_value(details, at, in_chat=True)


def _turn(turn: Row, time: str, location: Location, format: str, namespace: str | None) -> Iterator[Entry]:
    """ChatGPT and ADK both give a turn an `id`, an `author` and a `content`. `time` names a key too."""
    author = turn.get("author")
    role = author.get("role") if isinstance(author, dict) else author
    known = {"id": turn.get("id"), "namespace": namespace, "created_at": turn.get(time)}
    return _message(turn.get("content"), turn | {"content": None}, role, location, format, known)


def _objects(items: Any) -> Iterator[dict[str, Any]]:
    return (item if isinstance(item, dict) else {"content": item} for item in items)


def _chatgpt(conversation: dict[str, Any], location: Location) -> Iterator[Entry]:
    yield Passage(location, as_text(conversation.get("title")))
    namespace = namespace_of([conversation.get("conversation_id") or conversation.get("id")])
    nodes, mapping = conversation["mapping"], location.at("mapping")
    for key, node in zip(nodes, _objects(nodes.values()), strict=True):
        if isinstance(message := node.get("message"), dict):
            yield from _turn(message, "create_time", mapping.at(key, "message"), "chatgpt", namespace)
            node = without(node, "message")
        yield from search.in_value(node, mapping.at(key), in_chat=True)
    yield from search.in_value(conversation | {"mapping": None, "title": None}, location, in_chat=True)


def _adk_session(session: dict[str, Any], location: Location) -> Iterator[Entry]:
    owners = (("app_name", "appName"), ("user_id", "userId"), ("id", "id"))
    namespace = namespace_of(session.get(snake) or session.get(camel) for snake, camel in owners)
    events = location.at("events").sharing(location)
    for index, event in enumerate(_objects(session["events"])):
        yield from _turn(event, "timestamp", events.at(index), "adk", namespace)
    yield Passage(location, as_text(session | {"events": None}))


def _adk_row(row: Row, location: Location) -> Iterator[Entry]:
    # Today's sessions keep the event whole. Earlier ones, and the memory service, keep it in columns.
    column = next(name for name in ("event_data", "content_json", "content") if name in row)
    cell = json_cell(row, column, dict | None) if row[column] else {}
    cells = {name: cell_text(row[name]) for name in without(row, column, "search_text")}
    event = cells | ((cell or {}) if column == "event_data" else {"content": cell})
    event["id"] = row.get("event_id") or row.get("id")
    return _turn(event, "timestamp", location, "adk", namespace_of(cells[key] for key in _ADK_KEYS))


def column_of(row: Row) -> tuple[str, str] | None:
    """The column of a row that holds a message or a list of them, and their format."""
    for column, cell in row.items():
        formats = set(map(format_of, as_list(cell)))
        if len(formats) == 1 and (format := formats.pop()):
            return column, format
    return None


def read_row(row: Row, location: Location) -> Iterator[Entry]:
    """A row of the user's own table, with LangChain's or Pydantic AI's JSON in one of its cells."""
    row = readable_cells(row)[0]
    if found := column_of(row):
        column, format = found
        items, row = as_list(row[column]), row | {column: None}
        namespace = namespace_of([row.get("session_id") or row.get("conversation_id")])
        for index, item in enumerate(items):
            where = location._replace(part=f"[{index}]") if len(items) > 1 else location
            yield from read(item, format, where, namespace=namespace)
    yield Passage(location, as_text(row))


# The OpenAI Agents SDK's sessions, and LlamaIndex's `Memory`

_BODY_KEYS = ("content", "blocks", "output", "arguments", "summary", "action", "result", "results")
_PART_TEXT_KEYS = ("text", "refusal", "content", "tool_kwargs")
_BINARY_KEYS = ("image", "audio", "input_audio", "video", "data", "file_data")
_LABEL_KEYS = ("type", "block_type")


def _item_row(format: str, column: str, session: str, time: str, row: Row, at: Location) -> Iterator[Entry]:
    """A row that holds one message. `column`, `session` and `time` name its columns."""
    item = json_cell(row, column, dict)
    if item.get("__enc__"):
        yield Unreadable(at, "the item is encrypted")
        return
    texts, details, opaque = _split(item)
    if opaque:
        yield _NOT_TEXT
    if not texts:
        yield Passage(at, as_text(details))
        return
    details.pop("status", None)  # It is the state of the API call.
    if isinstance(extra := details.pop("additional_kwargs", None), dict):
        details = extra | details
    name = cell_text(row[session])
    fields = {"id": row.get("id"), "text": "\n".join(texts), "namespace": namespace_of([name])}
    fields |= {"created_at": row.get(time), "metadata": {"session_id": name, **details}}
    yield SourceRecord(at, fields, format)


def _split(item: dict[str, Any]) -> tuple[list[str], dict[str, Any], bool]:
    """A message's texts, its other fields, and whether any part of it is not text."""
    texts: list[str] = []
    attachments = []
    opaque = bool(item.get("encrypted_content"))
    for key in _BODY_KEYS:
        for part in as_list(item.get(key)):
            if isinstance(part, dict) and any(label in part for label in _LABEL_KEYS) and key != "action":
                rest = {name: value for name, value in part.items() if value and name not in _LABEL_KEYS}
                texts += [as_text(rest.pop(name)) for name in _PART_TEXT_KEYS if name in rest]
                inline = (name for name, value in rest.items() if str(value).startswith("data:"))
                readable = without(rest, *_BINARY_KEYS, *inline)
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


_OPENAI = by_row(partial(_item_row, "openai-agents", "message_data", "session_id", "created_at"))
# `archived` there means only that a message left the token window, so it does not become our status.
_LLAMAINDEX = by_row(partial(_item_row, "llamaindex", "data", "key", "timestamp"))
LAYOUTS = (
    Layout("openai-agents", ("session_id", "message_data"), _OPENAI),
    Layout("llamaindex", ("key", "timestamp", "role", "status", "data"), _LLAMAINDEX),
    Layout("adk", (*_ADK_KEYS, "event_data"), by_row(_adk_row), ("adk_internal_metadata",)),
    Layout("adk", (*_ADK_KEYS, "invocation_id", "author", "content"), by_row(_adk_row)),
    Layout("adk", (*_ADK_KEYS, "event_id", "content_json"), by_row(_adk_row), ("adk_memory_metadata",)),
)
