"""Find a value's own line and column in the text of its file.

A reader gives the line on which a record starts, and strings that are already unquoted, unescaped and
joined. So the value is sought from that line on, however JSON, YAML, CSV or Markdown would spell it.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate, islice

from memstore.audit.entries import Written
from memstore.audit.sightings import Sighting

_HEAD_CHARS = 48
_NEAR = 400
_MOST_CANDIDATES = 1000
# How far apart a chance match and the value itself can be.
_REACH = 1 << 20
# Each search that fails reads to the end of the file.
_MOST_CHARS_IN_VAIN = 1 << 30
_BREAK = r"(?:\s|\\{1,4}(?:[nrt_]|u00[aA]0|\s)){1,200}"
# YAML may break a line after an escape.
_CONTINUED = r"(?:\\\n *)?"
_ESCAPE_OR_SYMBOL = re.compile(r"\\+(?:[nrt]|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|x[0-9a-fA-F]{2})|[^A-Za-z0-9]")


class Finder:
    """Finds values in one text, which is best asked in the order of its records."""

    def __init__(self, written: Written) -> None:
        self.written = written
        self._text = "".join(written.lines)
        self._starts = [0, *accumulate(map(len, written.lines))]
        self._above: dict[str, int | None] = {}
        self._chars_in_vain = 0
        self._line = self._from = self._furthest = 0

    def locate(self, sightings: Iterable[Sighting], line: int) -> list[tuple[int, int] | None]:
        """The line and column, both from 1, of each sighting in the record that starts on `line`."""
        index = line - self.written.first_line
        if not 0 <= index < len(self.written.lines):
            return [None for _ in sightings]
        # One line of JSON may hold a million records.
        self._from = self._furthest + 1 if line == self._line else self._starts[index]
        self._line, self._furthest = line, self._from - 1
        offsets = [self._offset(sighting, index) for sighting in sightings]
        return [None if offset is None else self._position(offset) for offset in offsets]

    def _position(self, offset: int) -> tuple[int, int]:
        index = bisect_right(self._starts, offset) - 1
        return self.written.first_line + index, offset - self._starts[index] + 1

    def _offset(self, sighting: Sighting, index: int) -> int | None:
        head = sighting.text.strip().partition("\n")[0][:_HEAD_CHARS].rstrip()
        if not head or self._chars_in_vain > _MOST_CHARS_IN_VAIN:
            return None
        lead, (start, end) = sighting.lead, self._starts[index : index + 2]
        # Most values are written as they are, on the record's first line.
        if (plain := self._text.find(lead + head, self._from, min(end, self._from + _NEAR))) >= 0:
            found: int | None = plain + len(lead)
        elif sighting.path != ("text",) and head in self._above:
            return self._above[head]
        else:
            found = self._search(head, lead, self._from, end) if self._from > start else None
            found = found or self._search(head, lead, start, len(self._text))
        if found is None:
            # Front matter, a YAML anchor and an entity's name stand above the memories that they belong to.
            self._above[head] = self._search(head, lead, 0, start)
            return self._above[head]
        self._furthest = max(self._furthest, found)
        return found

    def _search(self, head: str, lead: str, start: int, end: int) -> int | None:
        spellings = re.compile(_BREAK.join("".join(map(_spellings, word)) for word in head.split()))
        if not (first := spellings.search(self._text, start, end)):
            self._chars_in_vain += end - start
            return None
        lead = _letters(lead)
        candidates = spellings.finditer(self._text, first.start(), min(end, first.end() + _REACH))
        for match in islice(candidates, _MOST_CANDIDATES):
            if _letters(self._text[max(match.start() - _NEAR, 0) : match.start()]).endswith(lead):
                return match.start()
        return first.start()


def _spellings(character: str) -> str:
    """As it is, escaped with backslashes, or doubled as a quote is in CSV and YAML."""
    if character.isascii() and character.isalnum():
        return character
    code, units = ord(character), character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escapes = ["".join(rf"\\{{1,4}}u{unit}" for unit in units), rf"\\U{code:08x}", rf"\\x{code:02x}"]
    doubled = "{1,2}" if character in "\"'" else ""
    spelt = rf"(?:\\{{0,7}}{re.escape(character)}{doubled}|(?i:{'|'.join(escapes)}))"
    return f"{spelt}{_CONTINUED}"


def _letters(text: str) -> str:
    return _ESCAPE_OR_SYMBOL.sub("", text)
