"""Find the memories in a JSON or YAML document, and read JSON and JSON Lines files.

People wrap their memories in all kinds of objects and lists, so `Documents` goes down until it meets
something that looks like a record. Every string on the way ends up in a record or a passage.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from memstore.model.limits import MAX_NESTING
from memstore.sources import chats, stores, transcripts
from memstore.sources.entries import Entry, Location, Passage, ReadOptions, SourceRecord, Unreadable, broken
from memstore.sources.fields import (
    JSON,
    LIST_KEYS,
    SURE_TEXT_KEYS,
    as_text,
    fold,
    keep_repeats,
    unwrap_json,
    without,
)
from memstore.sources.offsets import JsonRegion, Lines, Region

# Any other key may be a value, such as an address, and stays out of a location's `part`.
_PLAIN_KEY = re.compile(r"[a-z_]{1,32}")
# LangGraph's items, saved as JSON, keep any object under `value`.
_ITEM_KEYS = {"key": "id", "value": "metadata"}
_TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"

_CONTENT = re.compile(r"[^ \t\r\n]")
# Each failed attempt may read to the end of the text.
_MAX_SALVAGE_FAILURES = 100


@dataclass
class Documents:
    """Reads the parsed documents of one file."""

    format: str
    options: ReadOptions
    free_form: bool = False
    # Its place or an earlier record shows it to be a transcript. An unknown kind of record is part of that.
    is_history: bool = False

    def read(self, document: Any, location: Location) -> Iterator[Entry]:
        match document:
            case {"core_memory": list()} | {"agents": list(), "blocks": list()} if self.options.allows(
                "letta"
            ):
                return stores.read_letta(document, location)
        return self._item(document, location, 0)

    def _item(self, item: Any, location: Location, depth: int) -> Iterator[Entry]:
        """Read what stands where a memory is expected."""
        allows = self.options.allows
        if isinstance(item, str) and not self.is_history:
            yield SourceRecord(location, {"text": item}, self.format)
        elif isinstance(item, list):
            yield from self._wrapper(item, location, depth)
        elif not isinstance(item, dict):
            yield Passage(location, as_text(item))
        elif allows("history") and self._is_event(item):
            yield from transcripts.read_event(item, location)
        elif (format := chats.format_of(item)) and allows(format):
            yield from chats.read(item, format, location)
        elif allows("beads") and stores.is_bead(item):
            yield from stores.read_bead(item, location)
        elif self._wraps_records(item, depth):
            yield from self._wrapper(item, location, depth)
        elif allows("mcp-memory") and stores.is_mcp_node(item):
            yield from stores.read_mcp_node(item, location)
        elif allows("mem0") and "memory" in item and "hash" in item:
            yield SourceRecord(location, without(item, *stores.MEM0_DERIVED), "mem0")
        elif "key" in item and isinstance(item.get("value"), dict):
            fields = keep_repeats([(_ITEM_KEYS.get(key) or key, value) for key, value in item.items()])
            yield SourceRecord(location, fields, self.format, free_form=True)
        else:
            yield SourceRecord(location, item, self.format, self.free_form)

    def _is_event(self, item: dict[str, Any]) -> bool:
        self.is_history = self.is_history or transcripts.is_event(item)
        # Codex's history of prompts holds plain records.
        return (self.is_history and ("text" not in item or "type" in item)) or transcripts.resembles_event(
            item
        )

    def _items(self, items: list[Any], location: Location, depth: int) -> Iterator[Entry]:
        for index, item in enumerate(items):
            yield from self._item(item, location.at(index, part=f"{location.part}[{index}]"), depth + 1)

    def _wrapper(self, wrapper: Any, location: Location, depth: int) -> Iterator[Entry]:
        """A list, or an object that holds records."""
        if depth > MAX_NESTING:
            yield from broken(location, _TOO_DEEP, as_text(wrapper))
            return
        if isinstance(wrapper, list):
            yield from self._items(wrapper, location, depth)
            return
        rest = {}
        for key, value in wrapper.items():
            name = key if _PLAIN_KEY.fullmatch(key) else "*"
            below = location.at(key, part=f"{location.part}.{name}".lstrip("."))
            if self._is_record_list(key, value):
                yield from self._items(value, below, depth + 1)
            elif self._holds_records(value, depth + 1):
                yield from self._item(value, below, depth + 1)
            else:
                rest[key] = value
                continue
            yield Passage(below.sharing(location), key)
        if rest:
            region = location.region and location.region.without(wrapper.keys() - rest)
            yield Passage(location._replace(region=region), as_text(rest))

    def _wraps_records(self, fields: dict[str, Any], depth: int) -> bool:
        if isinstance(fields.get("memories"), list):
            return True
        if self.is_record(fields):
            return False
        keys = self.options.text_keys
        has_text = any(isinstance(v, str) and v.strip() and fold(key) in keys for key, v in fields.items())
        if lists := [value for key, value in fields.items() if self._is_record_list(key, value)]:
            # A list of strings beside a text is that memory's own tags or notes.
            return not has_text or any(isinstance(item, dict) for items in lists for item in items)
        if has_text or ("key" in fields and "value" in fields):
            return False
        # A lone nested object is this record's text, and the keys beside it are its labels.
        nested = (value for key, value in fields.items() if not (fold(key) in keys and self.is_record(value)))
        return any(self._holds_records(value, depth + 1) for value in nested)

    def _is_record_list(self, key: str, value: Any) -> bool:
        return (
            isinstance(value, list) and fold(key) in LIST_KEYS and fold(key) not in self.options.chosen_keys
        )

    def is_record(self, value: Any) -> bool:
        if not isinstance(value, dict):
            return False
        for key, item in value.items():
            name = fold(key)
            if name in self.options.chosen_keys or (name in SURE_TEXT_KEYS and isinstance(item, str)):
                return True
            if name == "content" and isinstance(item, list) and "role" in value:
                return True
        return stores.is_mcp_node(value)

    def _holds_records(self, value: Any, depth: int) -> bool:
        if depth > MAX_NESTING or not isinstance(value, dict | list):
            return False
        if isinstance(value, list):
            return any(self._holds_records(item, depth + 1) for item in value)
        if self.is_record(value) or chats.format_of(value):
            return True
        if any(fold(key) in ("memories", "facts") and isinstance(item, list) for key, item in value.items()):
            return True
        return any(self._holds_records(item, depth + 1) for item in value.values())


def read_json_lines(lines: Iterable[str], documents: Documents) -> Iterator[Entry]:
    for number, line in enumerate(lines, 1):
        if line.isspace() or not line:
            continue
        try:
            value = JSON.decode(line)
        except (ValueError, RecursionError) as error:
            yield from broken(Location.of_text(line, number), _cause(error), line)
        else:
            yield from documents.read(value, Location(number, region=JsonRegion(Lines(line, number))))


def read_json(text: str, documents: Documents) -> Iterator[Entry]:
    """Read one value, or several in a row as `jq` prints them."""
    lines, end = Lines(text), 0
    while content := _CONTENT.search(text, end):
        try:
            value, end = JSON.raw_decode(text, content.start())
        except (ValueError, RecursionError) as error:
            yield Unreadable(Location(lines.line_at(getattr(error, "pos", content.start()))), _cause(error))
            yield from _salvage(lines, content.start(), documents)
            return
        # Some Letta files are a JSON string that holds the JSON.
        yield from documents.read(unwrap_json(value), Location.of(JsonRegion(lines, content.start(), end)))


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 3]
        problem = error.msg.removesuffix(" at").lower()
        if after.startswith(("```", "//", "/*", "#")):
            problem = "a code fence" if after == "```" else "a comment"
        elif before.endswith(",") and after.startswith(("]", "}")):
            problem = "a comma after the last item"
        return f"not valid JSON: {problem} at column {error.colno}"
    return "the JSON is nested too deeply" if isinstance(error, RecursionError) else "a number is too long"


def _salvage(lines: Lines, gap: int, documents: Documents) -> Iterator[Entry]:
    """From `gap` on, audit the whole objects of a broken document, and search the text between them."""
    text, failures, end = lines.text, 0, gap
    while failures < _MAX_SALVAGE_FAILURES and (start := text.find("{", end)) >= 0:
        try:
            value, end = JSON.raw_decode(text, start)
        except (ValueError, RecursionError):
            failures, end = failures + 1, start + 1
            continue
        if documents.is_record(value):
            yield Passage(Location.of(Region(lines, gap, start)), text[gap:start].strip(", \n"))
            yield from documents.read(value, Location.of(JsonRegion(lines, start, end)))
            gap = end
    yield Passage(Location.of(Region(lines, gap)), text[gap:])
