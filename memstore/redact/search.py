"""Find where values that are already known stand in a file's pieces."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from memstore.admission.repeats import Value
from memstore.detect import is_common_word
from memstore.redact.pieces import Piece
from memstore.redact.stretches import Stretch
from memstore.values.matcher import Matcher
from memstore.values.views import BARRIER

# Anything shorter, such as a PIN, stands elsewhere in a long file by chance.
_SHORTEST_REPEAT = 6
_ONE_MEMORY = 4000
_LINE_END = re.compile(r"\r\n?|\n")


class Sighting(NamedTuple):
    """A value that the audit finds, and the first and last lines that it can be on."""

    value: Value
    first: int
    last: int | None


class Lines:
    def __init__(self, text: str) -> None:
        self._starts = [0, *(end.end() for end in _LINE_END.finditer(text))]

    def at(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def start(self, line: int | None) -> float:
        return self._starts[line - 1] if line and line <= len(self._starts) else float("inf")


class Search:
    """The pieces as one text, to be searched at once."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._pieces = pieces
        self._text = BARRIER.join(piece.text for piece in pieces)
        self._starts = [0, *accumulate(len(piece.text) + len(BARRIER) for piece in pieces)]

    def _placed(self, start: int, end: int, value: Value) -> Iterator[tuple[Piece, Stretch]]:
        at = bisect_right(self._starts, start) - 1
        piece, start, end = self._pieces[at], start - self._starts[at], end - self._starts[at]
        if end <= len(piece.text):
            yield piece, Stretch(start, end, value.sensitivity, value.kind, value.extent != "value")

    def repeats(self, values: Sequence[Value]) -> Iterator[tuple[Piece, Stretch]]:
        for start, end, at in Matcher([value.text for value in values]).find(self._text):
            for piece, stretch in self._placed(start, end, values[at]):
                # Six digits of a timestamp or a vector are not the code that they happen to spell.
                around = self._text[max(start - 1, 0) : start] + " " + self._text[end : end + 1]
                by_chance = values[at].text.isdigit() and any(map(str.isdigit, around))
                if not (by_chance or (piece.is_number and end - start < len(piece.text))):
                    yield piece, stretch

    def sighted(
        self, sightings: Iterable[Sighting], lines: Lines, placed: Collection[str]
    ) -> Iterator[tuple[Piece, Stretch]]:
        """Those that a search of the whole file cannot be trusted with. `placed` are found already."""
        for value, first, last in dict.fromkeys(sightings):
            start, end = self._offset(lines.start(first)), self._offset(lines.start(last and last + 1))
            is_short = value.extent == "value" and not is_distinctive(value)
            # A PIN that stands again in its own memory is the PIN. An everyday word is there by chance.
            repeats = is_short and end - start < _ONE_MEMORY and len(value.text) > 3
            if value.text in placed and (is_common_word(value.text) or not repeats):
                continue
            # Any white space will do between its words, since a reader drops indents.
            words = r"\s+".join(map(re.escape, value.text.split()))
            pattern = re.compile(rf"(?<!\w){words}(?!\w)" if is_short else words, re.ASCII)
            for match in pattern.finditer(self._text, start, end):
                for piece, stretch in self._placed(*match.span(), value):
                    if not piece.is_number or (piece.text == value.text and value.text not in placed):
                        yield piece, stretch

    def _offset(self, in_file: float) -> int:
        """Where the line that starts there starts here. No piece but a whole text file has two lines."""
        if len(self._pieces) == 1 and self._pieces[0].text is self._pieces[0].written:
            return int(min(max(in_file - self._pieces[0].start, 0), len(self._text)))
        return self._starts[bisect_left(self._pieces, in_file, key=lambda piece: piece.in_file(0))]


def is_distinctive(value: Value) -> bool:
    return value.extent == "value" and len(value.text) >= _SHORTEST_REPEAT and not is_common_word(value.text)
