"""Read conversations: those that a framework saved as memory, ChatGPT's export, and coding agents' sessions.

Google ADK, LangChain and Pydantic AI write JSON, in files or in table cells. The OpenAI Agents SDK and
LlamaIndex have tables of their own. The words of each message are one memory.
"""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

from memstore.sources import search
from memstore.sources.database import Layout, Row, by_row, cell_text, json_cell, readable_cells
from memstore.sources.entries import Entry, Location, Note, Passage, Searched, SourceRecord, Unreadable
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


# Coding agents. One rule covers them all: each string of a record is searched for credentials, whatever its
# kind or key. `_typed` says which are the user's own words, and those are read as memory too. The rest is
# mostly source code and the output of tools, in which other classes would mostly be false alarms.

HISTORY = "history"
# A database with one of these is Cursor's or OpenClaw's, wherever it lies.
AGENT_TABLES = frozenset({"cursorDiskKV", "transcript_events"})

# Claude Code's own lines have one of the first, and none of the second.
_CLAUDE_KEYS = frozenset({"sessionId", "leafUuid", "isSnapshotUpdate"})
_OTHERS_KEYS = frozenset({"text", "memory", "content"})
_CODEX_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
# Agents add text of their own to the user's turn, inside a tag. Cursor puts the user's words in one.
_INJECTED = re.compile(r"\s*(?:<[a-z]+[_-][\w-]+>|# AGENTS\.md instructions)")
_SPEAKER = re.compile(r"_\*\*(User|Assistant|Agent)\b.*\*\*_\s*$")
_LAYOUT = re.compile(r"<!--.*-->\s*$|#{1,3} |---\s*$")
# What begins a line that the user typed. In aider's log of what went to the model, those hold whole files.
_AIDER_MARKS = {".aider.chat.history.md": "#### ", ".aider.input.history": "+"}
_LONGEST_PROMPT = 100_000


def is_event(record: Any) -> bool:
    """Whether only an agent's transcript has such a record."""
    match record:
        case (
            {"display": _, "pastedContents": _}  # Claude Code
            | {"type": "queue-operation"}
            | {"parentUuid": _, "type": _}
            | {"type": "session", "cwd": _}  # OpenClaw
            | {"type": "message", "message": {"role": _}}
            | {"type": "session.start" | "user.message" | "assistant.message", "data": dict()}  # Copilot CLI
            | {"bubbleId": _, "type": _}  # Cursor
            | {"role": _, "message": {"content": list()}}
            | {"sessionId": _, "projectHash": _}  # Gemini CLI
        ):
            return True
        case {"payload": _, "type": kind}:
            return kind in _CODEX_TYPES
    return False


def resembles_event(record: dict[str, Any]) -> bool:
    """Whether it looks like a line of Claude Code's. That says nothing of the lines around it."""
    is_turn = record.get("type") in ("user", "assistant") and isinstance(record.get("message"), dict)
    is_marked = "type" in record and not _CLAUDE_KEYS.isdisjoint(record)
    return (is_turn or is_marked) and _OTHERS_KEYS.isdisjoint(record)


def _typed(event: dict[str, Any]) -> Any:
    """What the user typed, as a text or a list of parts."""
    if event.get("isMeta") or event.get("isSidechain") or event.get("isCompactSummary"):
        return None
    match event:
        case (
            {"type": "user", "message": {"role": "user", "content": words}}  # Claude Code
            | {"display": words}
            | {"type": "message", "message": {"role": "user", "content": words}}  # OpenClaw
            | {"type": "response_item", "payload": {"role": "user", "content": words}}  # Codex
            | {"type": "user.message", "data": {"content": words}}  # Copilot CLI
            | {"bubbleId": _, "type": 1, "text": words}  # Cursor
            | {"role": "user", "message": {"content": words}}
            | {"type": "user", "content": words}  # Gemini CLI
            | {"type": "user", "message": str(words)}
        ):
            return words
    return None


def read_event(event: dict[str, Any], location: Location) -> Iterator[Entry]:
    yield Searched(HISTORY)
    # Gemini CLI used to write a whole session as one document.
    turns, namespace = as_list(event.get("messages", [])), namespace_of([event.get("sessionId")])
    for index, turn in enumerate(turns):
        yield from _read_record(turn, location.at("messages", index), namespace)
    yield from _read_record(without(event, "messages") if turns else event, location, namespace)


def _read_record(turn: Any, location: Location, namespace: str | None) -> Iterator[Entry]:
    parts = as_list(_typed(turn)) if isinstance(turn, dict) else []
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    short = (text for text in texts if isinstance(text, str) and len(text) < _LONGEST_PROMPT)
    said = (text.partition("<user_query>")[2].partition("</user_query>")[0].strip() or text for text in short)
    typed = "\n".join(text for text in said if text.strip() and not _INJECTED.match(text))
    if typed:
        known = {"id": turn.get("uuid"), "namespace": namespace, "created_at": turn.get("timestamp")}
        yield SourceRecord(location, {"text": typed, **known}, HISTORY)
    yield from search.in_value(turn, location, in_chat=True, judged=typed)


def read_transcript(lines: Iterable[str], name: str, file_fields: dict[str, Any]) -> Iterator[Entry]:
    """`name` is the file's, and tells aider's layouts from SpecStory's and from a tool's saved output."""
    yield Searched(HISTORY)
    mark = _AIDER_MARKS.get(name, "")
    if not (mark or name.endswith(".md")):
        yield from search.in_lines(lines, in_chat=True)
        return
    marked = ((line.startswith(mark), line) for line in lines) if mark else _specstory(lines)
    number = 1
    for is_typed, run in groupby(marked, key=lambda line: line[0]):
        written = [line for _, line in run]
        texts = [line.removeprefix(mark) for line in written]
        if not is_typed or sum(map(len, texts)) >= _LONGEST_PROMPT:
            yield from search.in_lines(written, number, in_chat=True)
        elif (first := next((index for index, text in enumerate(texts) if text.strip()), None)) is not None:
            location = Location.of_text("".join(written[first:]), number + first)
            yield SourceRecord(location, {"text": "".join(texts).strip(), **file_fields}, HISTORY)
        number += len(written)


def _specstory(lines: Iterable[str]) -> Iterator[tuple[bool, str]]:
    is_users, in_fence = True, False
    for line in lines:
        if speaker := _SPEAKER.match(line):
            is_users, in_fence = speaker[1] == "User", False
        is_fence = line.lstrip().startswith("```")
        in_fence ^= is_fence
        yield is_users and not (speaker or is_fence or in_fence or _LAYOUT.match(line)), line
