"""Read what coding agents keep of their sessions.

One rule covers every agent: each string of a record is searched for credentials, whatever its kind or key.
`_typed` says which are the user's own words, and those are read as memory too. The rest is mostly source code
and the output of tools, in which other classes would mostly be false alarms.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from memstore.sources import search
from memstore.sources.entries import Entry, Location, Searched, SourceRecord
from memstore.sources.fields import as_list, namespace_of, without

FORMAT = "history"
# A database with one of these is Cursor's or OpenClaw's, wherever it lies.
TABLES = frozenset({"cursorDiskKV", "transcript_events"})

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
    yield Searched(FORMAT)
    # Gemini CLI used to write a whole session as one document.
    turns, namespace = as_list(event.get("messages", [])), namespace_of([event.get("sessionId")])
    for index, turn in enumerate(turns):
        yield from _read_turn(turn, location.at("messages", index), namespace)
    yield from _read_turn(without(event, "messages") if turns else event, location, namespace)


def _read_turn(turn: Any, location: Location, namespace: str | None) -> Iterator[Entry]:
    parts = as_list(_typed(turn)) if isinstance(turn, dict) else []
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    short = (text for text in texts if isinstance(text, str) and len(text) < _LONGEST_PROMPT)
    said = (text.partition("<user_query>")[2].partition("</user_query>")[0].strip() or text for text in short)
    typed = "\n".join(text for text in said if text.strip() and not _INJECTED.match(text))
    if typed:
        known = {"id": turn.get("uuid"), "namespace": namespace, "created_at": turn.get("timestamp")}
        yield SourceRecord(location, {"text": typed, **known}, FORMAT)
    yield from search.in_value(turn, location, in_chat=True, judged=typed)


def read_transcript(lines: Iterable[str], name: str, file_fields: dict[str, Any]) -> Iterator[Entry]:
    """`name` is the file's, and tells aider's layouts from SpecStory's and from a tool's saved output."""
    yield Searched(FORMAT)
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
            yield SourceRecord(location, {"text": "".join(texts).strip(), **file_fields}, FORMAT)
        number += len(written)


def _specstory(lines: Iterable[str]) -> Iterator[tuple[bool, str]]:
    is_users, in_fence = True, False
    for line in lines:
        if speaker := _SPEAKER.match(line):
            is_users, in_fence = speaker[1] == "User", False
        is_fence = line.lstrip().startswith("```")
        in_fence ^= is_fence
        yield is_users and not (speaker or is_fence or in_fence or _LAYOUT.match(line)), line
