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
from memstore.sources.fields import as_list, as_text, namespace_of

FORMAT = "history"

# Claude Code's own lines have one of the first, and none of the second.
_CLAUDE_KEYS = frozenset({"sessionId", "leafUuid", "isSnapshotUpdate"})
_OTHERS_KEYS = frozenset({"text", "memory", "content"})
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
    match fields:
        case {"payload": _, "type": kind} if kind in _CODEX_TYPES:
            return True
        case {"display": _, "pastedContents": _} | {"type": "queue-operation"} | {"parentUuid": _, "type": _}:
            return True
        case {"type": "user" | "assistant", "message": dict()}:
            return _OTHERS_KEYS.isdisjoint(fields)
    return "type" in fields and _OTHERS_KEYS.isdisjoint(fields) and not _CLAUDE_KEYS.isdisjoint(fields)


def read_event(event: dict[str, Any], location: Location) -> Iterator[Entry]:
    texts = (part.get("text") if isinstance(part, dict) else part for part in as_list(_typed(event)))
    typed = [text for text in texts if isinstance(text, str) and text.strip()]
    typed = [text for text in typed if not _INJECTED.match(text) and len(text) < _LONGEST_PROMPT]
    if typed:
        fields = {
            "id": event.get("uuid"),
            "text": "\n".join(typed),
            "namespace": namespace_of([event.get("sessionId")]),
            "created_at": event.get("timestamp"),
        }
        yield SourceRecord(location, fields, FORMAT)
    rest = as_text(event)
    for text in typed:
        rest = rest.replace(text, "")
    yield from search.in_value(rest, location, in_chat=True)


def _typed(event: dict[str, Any]) -> Any:
    """What the user typed, as a text or a list of parts."""
    if event.get("isMeta") or event.get("isSidechain") or event.get("isCompactSummary"):
        return None
    match event:
        case {"type": "response_item", "payload": {"role": "user", "content": content}}:  # Codex
            return content
        case {"message": {"role": "user", "content": content}} | {"display": content}:  # Claude Code
            return content
    return None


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
