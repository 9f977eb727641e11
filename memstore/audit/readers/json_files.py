"""JSON Lines, read a line at a time, and JSON, read whole."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from memstore.audit.entries import Entry, Passage, Place, Unreadable
from memstore.audit.readers.documents import Documents
from memstore.audit.readers.located import LocatedDict, LocatedList
from memstore.audit.values import JSON, keep_repeats, unwrap_json

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]]|[^\s,:"{}\[\]]+', re.DOTALL)
_CONTENT = re.compile(r"[^ \t\r\n]")
# Each failed attempt may read to the end of the text.
_MAX_SALVAGE_FAILURES = 100


def read_lines(lines: Iterable[str], documents: Documents) -> Iterator[Entry]:
    for number, line in enumerate(lines, 1):
        if line.isspace() or not line:
            continue
        place = Place(number)
        try:
            value = JSON.decode(line)
        except (ValueError, RecursionError) as error:
            yield Unreadable(place, _cause(error))
            yield Passage(place, line)
        else:
            yield from documents.read(value, place)


def read_document(text: str, documents: Documents) -> Iterator[Entry]:
    """Read one value, or several in a row as `jq` prints them."""
    cursor = _Cursor(text)
    while content := _CONTENT.search(text, cursor.position):
        cursor.advance(content.start())
        place = Place(cursor.line)
        try:
            value = cursor.take_value()
        except (ValueError, RecursionError) as error:
            yield Unreadable(Place(getattr(error, "lineno", cursor.line)), _cause(error))
            yield from _salvage(cursor, documents)
            return
        # Some Letta files are a JSON string that holds the JSON.
        yield from documents.read(unwrap_json(value), place)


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


class _Cursor:
    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0
        self.line = 1

    def advance(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position

    def take_value(self) -> Any:
        value, end = JSON.raw_decode(self.text, self.position)
        if self.text.find("\n", self.position, end) >= 0:
            value = self._locate(value, end)
        self.advance(end)
        return value

    def _locate(self, value: Any, end: int) -> Any:
        """Build a value that is known to be valid again, with the lines that `json` does not give."""
        line, counted = self.line, self.position
        open_values: list[tuple[int, list[Any], list[int]]] = [(line, [], [])]
        for token in _TOKEN.finditer(self.text, self.position, end):
            line += self.text.count("\n", counted, token.start())
            counted = token.start()
            if token[0] in ("{", "["):
                open_values.append((line, [], []))
                continue
            start = line
            if token[0] == "}":
                start, items, _ = open_values.pop()
                value = LocatedDict(keep_repeats(list(zip(items[::2], items[1::2], strict=True))))
                value.line = start
            elif token[0] == "]":
                start, items, lines = open_values.pop()
                value = LocatedList(items)
                value.lines = lines
            else:
                value = JSON.raw_decode(token[0])[0]
            open_values[-1][1].append(value)
            open_values[-1][2].append(start)
        return value


def _salvage(cursor: _Cursor, documents: Documents) -> Iterator[Entry]:
    """Audit the whole objects of a broken document, and search the text between them."""
    text, failures = cursor.text, 0
    gap, gap_line = cursor.position, cursor.line
    search_from = cursor.position
    while failures < _MAX_SALVAGE_FAILURES and (start := text.find("{", search_from)) >= 0:
        cursor.advance(start)
        place = Place(cursor.line)
        try:
            value = cursor.take_value()
        except (ValueError, RecursionError):
            failures += 1
            search_from = start + 1
            continue
        search_from = cursor.position
        if documents.is_record(value):
            yield Passage(Place(gap_line), text[gap:start].strip(", \n"))
            yield from documents.read(value, place)
            gap, gap_line = cursor.position, cursor.line
    yield Passage(Place(gap_line), text[gap:])
