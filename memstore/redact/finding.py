"""Place every value in a file: what the detectors find in its pieces, what the audit finds, and repeats."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

from memstore.admission.inspection import Inspector
from memstore.admission.repeats import Value, values_at
from memstore.admission.rules import CheckFailed
from memstore.audit.entries import Entry, Passage, SourceRecord
from memstore.audit.field_map import FieldMap
from memstore.audit.values import as_text
from memstore.audit.vocabulary import BrokenRecord, Vocabulary
from memstore.classes import VALUE_REF
from memstore.detect import is_common_word
from memstore.errors import InvalidInput
from memstore.record import Record, Span
from memstore.redact.pieces import Piece
from memstore.redact.search import Lines, Search, Sighting, is_distinctive
from memstore.redact.stretches import Stretch, merged, value_at
from memstore.values.spans import replaced

_STAND_IN = "memref_" + "a" * 16
# The overlap is longer than a private key, so that one of two windows has all of it.
_WINDOW, _OVERLAP = 200_000, 16_000


class Placed(NamedTuple):
    # In order, and apart.
    moving: dict[Piece, list[Stretch]]
    # The passages that are only suspected.
    staying: dict[Piece, list[Stretch]]
    # Both, and whatever else may be a value again: none of it is shown, or stored in the open.
    hidden: dict[Piece, list[Stretch]]


class Finder:
    """With `unsure`, a passage that is only suspected to hold a value counts as one."""

    def __init__(self, inspector: Inspector, *, unsure: bool) -> None:
        self._inspector, self._unsure = inspector, unsure
        self._vocabulary = Vocabulary(FieldMap(), inspector.rulebook.classes)
        # Most strings of a JSON file are its keys, over and over.
        self._scan = lru_cache(maxsize=4096)(self._scan_text)

    def sightings(self, entries: Iterable[Entry]) -> list[Sighting]:
        """The audit's readers know what stands beside a value in each format, but not where it is written."""
        found: list[Sighting] = []
        closed = 0
        for entry in entries:
            if not isinstance(entry, SourceRecord | Passage):
                continue
            line = entry.place.line or 1
            while closed < len(found) and found[closed].first < line:
                found[closed] = found[closed]._replace(last=line)
                closed += 1
            found += (Sighting(value, line, None) for value in dict.fromkeys(self._values_in(entry)))
        return found

    def _values_in(self, entry: SourceRecord | Passage) -> Iterator[Value]:
        if isinstance(entry, Passage):
            yield from self._located(entry.text)
            return
        try:
            memory = self._vocabulary.translate(entry).memory
        except BrokenRecord:
            yield from self._located(as_text(entry.fields))
            return
        fields: dict[str, Any] = {name: memory[name] for name in ("text", "metadata") if name in memory}
        if len(fields["text"]) > _WINDOW:
            return  # the pieces have it
        yield from values_at(fields, self._spans(fields))
        if entry.context:
            yield from self._located(entry.context + fields["text"], len(entry.context))

    def _located(self, text: str, start: int = 0) -> Iterator[Value]:
        for found in self._scan(text, None, False):
            if not found.unsure and found.start >= start:
                yield Value(text[found.start : found.end], found.sensitivity, "value", found.kind)

    def _spans(self, fields: dict[str, Any]) -> list[Span]:
        try:
            return self._inspector.located(Record("", "", fields))
        except CheckFailed as error:
            raise InvalidInput(str(error)) from None

    def _scan_text(self, text: str, key: str | None, is_key: bool) -> list[Stretch]:
        found, start = [], 0
        while True:
            window = text[start : start + _WINDOW]
            fields = {"metadata": {window: None} if is_key else {key: window}} if key or is_key else None
            found += [
                Stretch(start + s.start, start + s.end, s.sensitivity, s.kind, s.extent != "value")
                for s in self._spans(fields or {"text": window})
                if is_key or s.path[-1] is not None
            ]
            if start + _WINDOW >= len(text):
                return found
            # From the start of a line, since the tail of a word can look like a value of its own.
            start += _WINDOW - _OVERLAP
            start = text.rfind("\n", start - _OVERLAP, start) + 1 or start

    def place(self, pieces: Sequence[Piece], sightings: Sequence[Sighting], lines: Lines) -> Placed:
        moving: dict[Piece, list[Stretch]] = {}
        staying: dict[Piece, list[Stretch]] = {}

        def add(found: Iterable[tuple[Piece, Stretch]]) -> list[Piece]:
            """Gives the pieces in which more is now to move."""
            touched: dict[Piece, list[Stretch]] = {}
            for piece, stretch in found:
                if fitted := _fitted(piece, stretch):
                    into = staying if fitted.unsure and not self._unsure else moving
                    if piece not in touched:
                        touched[piece] = list(moving.get(piece, ()))
                    into.setdefault(piece, []).append(fitted)
            moving.update({piece: merged(moving[piece]) for piece in touched if piece in moving})
            return [piece for piece, before in touched.items() if moving.get(piece, []) != before]

        search = Search(pieces)
        changed = add(self._detect(pieces, moving))
        placed = {value.text for value in (*_values(moving), *_values(staying))}
        changed += add(search.sighted(sightings, lines, placed))
        known = [sighting.value for sighting in sightings]
        changed += add(self._named_from_above(pieces, {value.text for value in known}))
        sought: set[str] = set()
        # Without a value, what stood beside it reads differently. A second run must find nothing.
        while True:
            known += (value_at(piece, stretch) for piece in changed for stretch in moving[piece])
            fresh = {v.text: v for v in known if v.text not in sought and is_distinctive(v)}
            sought.update(fresh)
            changed += add(search.repeats(list(fresh.values())))
            known = []
            if not (changed := add(list(self._detect(dict.fromkeys(changed), moving)))):
                break
        hidden = {piece: [*moving.get(piece, ()), *staying.get(piece, ())] for piece in moving | staying}
        short = {
            v for v in _values(moving) if len(v.text) > 2 and v.text not in sought and v.extent == "value"
        }
        for piece, stretch in search.repeats([v for v in short if not is_common_word(v.text)]):
            hidden.setdefault(piece, []).append(stretch)
        return Placed(moving, {piece: merged(found) for piece, found in staying.items()}, hidden)

    def _named_from_above(
        self, pieces: Iterable[Piece], sighted: set[str]
    ) -> Iterator[tuple[Piece, Stretch]]:
        """A number may equal a value by chance, but not if an outer key names it too."""
        for piece in pieces:
            for key in piece.keys[:-1] if piece.is_number and piece.text in sighted else ():
                yield from ((piece, found) for found in self._scan(piece.text, key.text, False))

    def _detect(
        self, pieces: Iterable[Piece], moving: dict[Piece, list[Stretch]]
    ) -> Iterator[tuple[Piece, Stretch]]:
        """In each piece as it will be, once what is to move has moved."""
        for piece in pieces:
            gone = list(moving.get(piece, ()))
            text = replaced(piece.text, ((s.start, s.end, _STAND_IN) for s in gone))
            shifts = [0, *accumulate(s.end - s.start - len(_STAND_IN) for s in gone)]
            starts = [s.start - shift for s, shift in zip(gone, shifts, strict=False)]
            for found in self._scan(text, piece.key, piece.is_key):
                first, last = bisect_right(starts, found.start), bisect_right(starts, found.end - 1)
                start, end = found.start + shifts[first], found.end + shifts[last]
                if first and found.start < starts[first - 1] + len(_STAND_IN):
                    start = gone[first - 1].start
                yield piece, found._replace(start=start, end=max(end, gone[last - 1].end if last else 0))


def _values(stretches: dict[Piece, list[Stretch]]) -> Iterator[Value]:
    return (value_at(piece, stretch) for piece, found in stretches.items() for stretch in found)


def _fitted(piece: Piece, stretch: Stretch) -> Stretch | None:
    """All of a number; no white space at either end; and never a part of a ref that is already there."""
    start, end = (0, len(piece.text)) if piece.is_number else stretch[:2]
    for ref in VALUE_REF.finditer(piece.text, max(start - len(_STAND_IN) + 1, 0), end + len(_STAND_IN) - 1):
        start, end = min(start, ref.start()), max(end, ref.end())
    text = piece.text[start:end]
    if not VALUE_REF.sub("", text).strip():
        return None
    return stretch._replace(start=end - len(text.lstrip()), end=start + len(text.rstrip()))
