"""Find the memories in a parsed JSON or YAML document."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from memstore.audit.entries import Entry, Passage, Place, ReadOptions, SourceRecord, Unreadable
from memstore.audit.names import LIST_KEYS, SURE_TEXT_KEYS, fold
from memstore.audit.readers import chats, histories, letta, mcp_memory, mem0
from memstore.audit.readers.located import inside, place_of
from memstore.audit.values import as_text, is_blank, keep_repeats
from memstore.limits import MAX_NESTING

# Any other key may be a value, such as an address, and stays out of places.
_PLAIN_KEY = re.compile(r"[a-z_]{1,32}")


@dataclass(frozen=True)
class Documents:
    """Reads the documents of one file. Every string ends up in a record or in a passage."""

    format: str
    options: ReadOptions
    free_form: bool = False
    # It lies where a coding agent keeps its sessions, so a line of an unknown kind is the agent's own.
    is_history: bool = False

    def read(self, document: Any, place: Place) -> Iterator[Entry]:
        if isinstance(document, list):
            yield from self._items(document, place, 0)
        elif isinstance(document, dict) and self.options.allows("letta") and letta.is_agent_file(document):
            yield from letta.read(document, place)
        else:
            yield from self.item(document, place)

    def item(self, item: Any, place: Place, depth: int = 0) -> Iterator[Entry]:
        """Read what stands where a memory is expected."""
        place = place_of(item, place)
        if isinstance(item, str):
            yield SourceRecord(place, {"text": item}, self.format)
        elif not isinstance(item, dict | list):
            yield Passage(place, as_text(item))
        elif isinstance(item, dict) and (entries := self._conversation(item, place)):
            yield from entries
        elif isinstance(item, list) or self._wraps_records(item, depth):
            yield from self._wrapper(item, place, depth)
        else:
            yield from self._record(item, place)

    def _conversation(self, fields: dict[str, Any], place: Place) -> Iterator[Entry] | None:
        if self.options.allows(histories.FORMAT) and (
            histories.is_event(fields) or (self.is_history and "text" not in fields)
        ):
            return histories.read_event(fields, place)
        format = chats.format_of(fields)
        return chats.read(fields, format, place) if format and self.options.allows(format) else None

    def _items(self, items: list[Any], place: Place, depth: int) -> Iterator[Entry]:
        for index, item in enumerate(items):
            yield from self.item(item, inside(place, f"[{index}]", items, index), depth + 1)

    def _record(self, fields: dict[str, Any], place: Place) -> Iterator[Entry]:
        if self.options.allows("mcp-memory") and mcp_memory.is_node(fields):
            yield from mcp_memory.read(fields, place)
        elif self.options.allows("mem0") and mem0.is_exported(fields):
            yield mem0.exported(fields, place)
        else:
            # LangGraph's items, saved as JSON, keep any object under `value`.
            stored = isinstance(fields.get("value"), dict) and "key" in fields
            if stored:
                renamed = {"key": "id", "value": "metadata"}
                fields = keep_repeats([(renamed.get(key, key), value) for key, value in fields.items()])
            yield SourceRecord(place, fields, self.format, self.free_form or stored)

    def _wrapper(self, wrapper: dict[str, Any] | list[Any], place: Place, depth: int) -> Iterator[Entry]:
        if depth > MAX_NESTING:
            yield Unreadable(place, f"nested deeper than the limit of {MAX_NESTING} levels")
            yield Passage(place, as_text(wrapper))
            return
        if isinstance(wrapper, list):
            yield from self._items(wrapper, place, depth)
            return
        rest = {}
        for key, value in wrapper.items():
            name = key if _PLAIN_KEY.fullmatch(key) else "*"
            below = place_of(value, replace(place, part=f"{place.part}.{name}".lstrip(".")))
            if self._is_record_list(key, value):
                yield from self._items(value, below, depth + 1)
            elif self._holds_records(value, depth + 1):
                yield from self.item(value, below, depth + 1)
            else:
                rest[key] = value
                continue
            yield Passage(below, key)
        if rest:
            yield Passage(place, as_text(rest))

    def _wraps_records(self, fields: dict[str, Any], depth: int) -> bool:
        if isinstance(fields.get("memories"), list):
            return True
        if self.is_record(fields):
            return False
        if any(self._is_record_list(key, value) for key, value in fields.items()):
            # A list of strings beside a text is that memory's own tags or notes.
            listed = (value for key, value in fields.items() if self._is_record_list(key, value))
            return not self._has_text(fields) or any(isinstance(item, dict) for v in listed for item in v)
        if self._has_text(fields) or ("key" in fields and "value" in fields):
            return False
        # A lone nested object is this record's text, and the keys beside it are its labels.
        nested = (
            value
            for key, value in fields.items()
            if not (fold(key) in self.options.text_keys and self.is_record(value))
        )
        return any(self._holds_records(value, depth + 1) for value in nested)

    def _has_text(self, fields: dict[str, Any]) -> bool:
        keys = self.options.text_keys
        return any(isinstance(v, str) and fold(key) in keys and not is_blank(v) for key, v in fields.items())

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
        return mcp_memory.is_node(value)

    def _holds_records(self, value: Any, depth: int) -> bool:
        if depth > MAX_NESTING or not isinstance(value, dict | list):
            return False
        if isinstance(value, list):
            return any(self._holds_records(item, depth + 1) for item in value)
        return (
            self.is_record(value)
            or chats.format_of(value) is not None
            or any(
                (fold(key) in ("memories", "facts") and isinstance(item, list))
                or self._holds_records(item, depth + 1)
                for key, item in value.items()
            )
        )
