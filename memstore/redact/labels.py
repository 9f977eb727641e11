"""The words that stood around a value, to find it by in the store. They hold no other value."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from functools import cache

from memstore.classes import MARKER, VALUE_REF
from memstore.redact.pieces import Piece
from memstore.redact.stretches import Stretch, merged
from memstore.values.spans import replaced

_GAP = "…"
_SIDE_CHARS, _TITLE_CHARS = 160, 120
_NEIGHBOURS = 3
_NO_WORD = re.compile(rf"{MARKER.pattern}|{VALUE_REF.pattern}|[\x00\ufeff\ud800-\udfff]")
_LINE_END = re.compile(r"[\r\n]")
# A heading, or a line that introduces those below it.
_TITLE = re.compile(r"(?:^\ufeff?|(?<=[\r\n])) {0,3}(?:#{1,6}[ \t]+([^\r\n]+)|([^\r\n]+):[*_ \t]*(?=[\r\n]))")


class Labeller:
    """`hidden` is everything that holds a value or may, whether or not it is to move."""

    def __init__(self, hidden: Mapping[Piece, Sequence[Stretch]]) -> None:
        self._hidden = hidden
        self._blanked = cache(self._blank)

    def _blank(self, piece: Piece) -> tuple[str, list[tuple[int, str]]]:
        """The text, as long as it was but with NULs for what is hidden; and its titles, by where they end."""
        gaps = merged(self._hidden.get(piece, ()))
        text = replaced(piece.text, ((s.start, s.end, "\0" * (s.end - s.start)) for s in gaps))
        return text, [(title.end(), title[1] or title[2]) for title in _TITLE.finditer(text)]

    def around(self, piece: Piece, stretch: Stretch) -> tuple[str, str]:
        """What stands before and after it on its line, under its title or its neighbours and key."""
        text, titles = self._blanked(piece)
        before = _LINE_END.split(text[max(stretch.start - _SIDE_CHARS, 0) : stretch.start])[-1]
        after = _LINE_END.split(text[stretch.end : stretch.end + _SIDE_CHARS])[0]
        at = bisect_right(titles, stretch.start, key=lambda title: title[0])
        key, neighbours = self._beside(piece)
        title = _words(titles[at - 1][1] if at else neighbours)[: 2 * _TITLE_CHARS].strip()
        before = f"{_words(key)}: {_words(before).lstrip()}" if key else _words(before).lstrip()
        return f"{title}\n{before}" if title else before, _words(after).rstrip()

    def _beside(self, piece: Piece) -> tuple[str, str]:
        """In JSON: its key, and the strings beside it, such as the name of an account."""
        # A memory's text stands beside the key of its metadata.
        near = dict.fromkeys(other for one in (*piece.keys[-2:-1], piece) for other in _near(one))
        words = [self._blanked(other)[0][:_TITLE_CHARS] for other in near if other is not piece]
        keys = [self._blanked(key)[0][-_TITLE_CHARS:] for key in piece.keys]
        return " ".join(keys), ", ".join(filter(lambda word: word.strip("\0"), words))


def _near(piece: Piece) -> Sequence[Piece]:
    at = bisect_right(piece.siblings, piece.start, key=lambda other: other.start)
    return piece.siblings[max(at - _NEIGHBOURS - 1, 0) : at + _NEIGHBOURS]


def _words(text: str) -> str:
    return re.sub(f"{_GAP}+", _GAP, re.sub(r"\s+", " ", _NO_WORD.sub(_GAP, text)))
