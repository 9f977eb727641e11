"""Read what coding agents keep of their sessions: Claude Code, Codex, SpecStory and aider.

What the user typed is read as memory. The rest is mostly source code and the output of tools, so it is only
searched for credentials.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from memstore.sources import search
from memstore.sources.entries import Entry, Location, SourceRecord
from memstore.sources.fields import as_text, is_blank, namespace_of

FORMAT = "history"

_CLAUDE_BOOKKEEPING = frozenset({"sessionId", "leafUuid", "isSnapshotUpdate"})
_CODEX_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
# Both tools add text of their own to the user's turn, inside a tag.
_INJECTED = re.compile(r"\s*(?:<[a-z]+[_-][\w-]+>|# AGENTS\.md instructions)")
_SPEAKER = re.compile(r"_\*\*(User|Assistant|Agent)\b.*\*\*_\s*$")
_LAYOUT = re.compile(r"<!--.*-->\s*$|#{1,3} |---\s*$")
# What begins a line that the user typed. In aider's log of what went to the model, those hold whole files.
_AIDER_MARKS = {".aider.chat.history.md": "#### ", ".aider.input.history": "+"}
_LONGEST_PROMPT = 100_000


def is_event(fields: dict[str, Any]) -> bool:
    """Whether it is a line of a Claude Code or Codex transcript."""
    if fields.get("type") in _CODEX_TYPES and "payload" in fields:
        return True
    if "display" in fields and "pastedContents" in fields:
        return True
    is_others = "text" in fields or "memory" in fields or "content" in fields
    if fields.get("type") == "queue-operation" or ("parentUuid" in fields and "type" in fields):
        return True
    is_turn = fields.get("type") in ("user", "assistant") and isinstance(fields.get("message"), dict)
    return not is_others and (is_turn or ("type" in fields and not _CLAUDE_BOOKKEEPING.isdisjoint(fields)))


def read_event(event: dict[str, Any], location: Location) -> Iterator[Entry]:
    typed = [text for text in _typed(event) if not _INJECTED.match(text) and len(text) < _LONGEST_PROMPT]
    if not is_blank(text := "\n".join(typed)):
        fields = {
            "id": event.get("uuid"),
            "text": text,
            "namespace": namespace_of([event.get("sessionId")]),
            "created_at": event.get("timestamp"),
        }
        yield SourceRecord(location, fields, FORMAT)
    rest = as_text(event)
    for text in typed:
        rest = rest.replace(text, "")
    yield from search.in_value(rest, location, in_chat=True)


def _typed(event: dict[str, Any]) -> list[str]:
    message = event.get("payload") if event.get("type") == "response_item" else event.get("message")
    is_users = isinstance(message, dict) and message.get("role") == "user"
    content = message.get("content") if isinstance(message, dict) and is_users else event.get("display")
    if event.get("isMeta") or event.get("isSidechain") or event.get("isCompactSummary"):
        return []
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return [text for text in texts if isinstance(text, str) and text.strip()]


def read_text(lines: Iterable[str], name: str, file_fields: dict[str, Any]) -> Iterator[Entry]:
    """`name` is the file's, and tells aider's layouts from SpecStory's."""
    mark = _AIDER_MARKS.get(name, "")
    is_aiders = name.startswith(".aider")
    marked = (
        ((bool(mark) and line.startswith(mark), line) for line in lines) if is_aiders else _specstory(lines)
    )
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
