"""The line that a value stands on, with every value withheld."""

import re
from bisect import bisect_right
from dataclasses import replace
from itertools import accumulate

from memstore.audit.sightings import Sighting
from memstore.classes import MARKER
from memstore.record import Record
from memstore.values.leaves import leaves
from memstore.values.withholding import Marker, by_path, cut

_BEFORE, _AFTER = 60, 100
_WORD = re.compile(rf"{MARKER.pattern}|[^\s=:,;\"'`()\[\]{{}}<>|]+")
_PLAIN = re.compile(r"[\W_]*(?:\d{1,2}|[^\W\d_]{1,20}(?:[_./-][^\W\d_]{1,20}){0,3})?[\W_]*")
_ODD_CAPITALS = re.compile(r"(?:[a-z][A-Z].*?){3}")


def with_excerpts(sightings: list[Sighting], record: Record) -> list[Sighting]:
    spans, wanted = by_path(record.spans), {sighting.path for sighting in sightings}
    shown = {
        leaf.path: _Shown(cut(leaf.text, spans.get(leaf.path, ())))
        for leaf in leaves(record.fields)
        if leaf.path in wanted
    }
    return [replace(s, excerpt=shown[s.path].line_at(s.start)) if s.path in shown else s for s in sightings]


class _Shown:
    def __init__(self, pieces: list[str | Marker]) -> None:
        self._pieces = pieces
        visible = [piece.text if isinstance(piece, Marker) else piece for piece in pieces]
        self._text = "".join(visible)
        self._starts = [0, *accumulate(len(p.hidden if isinstance(p, Marker) else p) for p in pieces)]
        self._shown_starts = [0, *accumulate(map(len, visible))]

    def line_at(self, position: int) -> str:
        """`position` is in the text as it was written."""
        index = bisect_right(self._starts, position) - 1
        within = 0 if isinstance(self._pieces[index], Marker) else position - self._starts[index]
        at = self._shown_starts[index] + within
        before = self._text[max(at - _BEFORE, 0) : at].rpartition("\n")[2]
        after = self._text[at : at + _AFTER].partition("\n")[0]
        # Half of a secret could pass for a word, so a word that is cut is left out.
        if len(before) == _BEFORE:
            before = "… " + before.partition(" ")[2]
        if len(after) == _AFTER:
            after = after.rpartition(" ")[0] + " …"
        return _WORD.sub(_unless_odd, before + after).strip()


def _unless_odd(word: re.Match[str]) -> str:
    """A word with digits or symbols in it may be a secret that no detector knows."""
    is_plain = _PLAIN.fullmatch(word[0]) and not _ODD_CAPITALS.search(word[0])
    return word[0] if is_plain or MARKER.fullmatch(word[0]) else "…"
