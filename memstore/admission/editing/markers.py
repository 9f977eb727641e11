"""Put values back behind the markers that an edit hands back, so that read-modify-write destroys none."""

import json
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from itertools import count
from typing import Any, NamedTuple, TypeVar

from memstore.admission.editing.pairing import keeps_order, pair, words
from memstore.admission.withholding import Hole, Masked, by_path
from memstore.classes import MARKER
from memstore.leaves import Leaf, leaves, map_leaves
from memstore.record import Span

T = TypeVar("T")
_as_json = json.JSONEncoder(sort_keys=True, ensure_ascii=False).encode

_CONTEXT_CHARS = 200


class StrayMarker(Exception):
    """A marker stands where no withheld value can be matched to it."""

    def __init__(self, field: object) -> None:
        super().__init__(
            f"`{field}` has a withheld marker that cannot be matched to one stored value; "
            "hand markers back as they were read, or remove them with their whole line"
        )


class Markers:
    """Tells the markers of known classes from prose such as `[name withheld]`."""

    def __init__(self, classes: Collection[str]) -> None:
        self._classes = classes

    def _find(self, text: str) -> list[tuple[int, int]]:
        return [match.span() for match in MARKER.finditer(text) if match[1] in self._classes]

    def refuse_any(self, fields: Mapping[str, Any]) -> None:
        for leaf in leaves(fields):
            if self._find(leaf.text):
                raise StrayMarker(leaf.path[0])

    def adopt(self, edited: Mapping[str, Any], shown: Mapping[str, Any]) -> dict[str, Any]:
        """The edited fields, with each marker tied to the value that it stood for in `shown`."""
        return {name: self._adopt(value, shown.get(name), name) for name, value in edited.items()}

    def _adopt(self, new: Any, old: Any, field: str) -> Any:
        if not self._has_marker(new):
            return new
        if isinstance(new, dict) and isinstance(old, dict):
            keys = {key: key for key in old}
            return {
                _clear_of(self._adopt(key, keys.get(key), field), new): self._adopt(
                    value, old.get(key), field
                )
                for key, value in new.items()
            }
        if isinstance(new, list) and isinstance(old, list):
            new_at, old_at = ([i for i, x in enumerate(items) if self._has_marker(x)] for items in (new, old))
            tests: list[Callable[[Any], Hashable]] = [
                _as_json,
                lambda item: (isinstance(item, dict), isinstance(item, list)),
            ]
            in_order = keeps_order(_as_json(old), _as_json(new))
            pairs = pair([new[i] for i in new_at], [old[i] for i in old_at], tests, in_order=in_order)
            partners = dict(zip(new_at, _paired(pairs, field), strict=True))
            return [self._adopt(item, partners.get(index), field) for index, item in enumerate(new)]
        if isinstance(new, str) and new == old:
            return old
        if isinstance(new, str) and isinstance(old, Masked):
            return self._adopt_text(new, old, field)
        raise StrayMarker(field)

    def _has_marker(self, node: Any) -> bool:
        if isinstance(node, dict):
            return any(map(self._has_marker, [*node, *node.values()]))
        if isinstance(node, list):
            return any(map(self._has_marker, node))
        return isinstance(node, str) and bool(self._find(node))

    def _adopt_text(self, new: str, old: Masked, field: str) -> Masked:
        old_holes: dict[int, Hole] = {}
        offset = 0
        for piece in old.pieces:
            length = len(piece.marker if isinstance(piece, Hole) else piece)
            if isinstance(piece, Hole):
                old_holes[offset] = piece
            offset += length
        old_places = [_Place.at(old, start, start + len(hole.marker)) for start, hole in old_holes.items()]
        found = self._find(new)
        tests: list[Callable[[_Place], Hashable]] = [
            lambda place: (place.marker, place.before, place.after),
            lambda place: (place.marker, place.line_above, place.before, place.after),
            lambda place: (place.marker, *words(place.before)),
            lambda place: (place.marker, *words(place.before)[-3:]),
            lambda place: place.marker,
        ]
        places = [_Place.at(new, *span) for span in found]
        partners = _paired(pair(places, old_places, tests, in_order=keeps_order(old, new)), field)
        pieces: list[str | Hole] = []
        done = 0
        for (start, end), partner in zip(found, partners, strict=True):
            pieces += [new[done:start], old_holes[partner.start]]
            done = end
        return Masked([*pieces, new[done:]])


class _Place(NamedTuple):
    """A marker with the rest of its line, by which it is recognised after lines have moved."""

    start: int
    marker: str
    line_above: str
    before: str
    after: str

    @classmethod
    def at(cls, text: str, start: int, end: int) -> "_Place":
        above, _, before = text[max(0, start - _CONTEXT_CHARS) : start].rpartition("\n")
        after = text[end : end + _CONTEXT_CHARS].partition("\n")[0]
        return cls(start, text[start:end], above.rstrip().rpartition("\n")[2], before, after)


def _paired(partners: list[T] | None, field: str) -> list[T]:
    if partners is None:
        raise StrayMarker(field)
    return partners


def _clear_of(key: str, others: Collection[str]) -> str:
    """A withheld key, padded if the edit adds the same one in the open: a clash would confirm a guess."""
    if not isinstance(key, Masked) or key.original not in others:
        return key
    pieces = list(key.pieces)
    at, hole = next((at, piece) for at, piece in enumerate(pieces) if isinstance(piece, Hole))
    real = str(key.original)
    end = sum(len(str(piece)) for piece in pieces[:at]) + len(hole.hidden)
    padding = next(" " * n for n in count(1) if real[:end] + " " * n + real[end:] not in others)
    spans = tuple(span._replace(end=len(hole.hidden + padding)) for span in hole.spans)
    pieces[at] = Hole(hole.marker, hole.hidden + padding, spans)
    return Masked(pieces, real[:end] + padding + real[end:])


def hidden_spans(fields: Mapping[str, Any]) -> list[Span]:
    """The spans that lie behind the markers of adopted fields."""
    masked = (leaf.value for leaf in leaves(fields) if isinstance(leaf.value, Masked))
    return [span for text in masked for p in text.pieces if isinstance(p, Hole) for span in p.spans]


def unmask(fields: Mapping[str, Any], spans: Iterable[Span]) -> tuple[dict[str, Any], list[Span]]:
    """The real fields behind adopted ones, with the old spans and the given new ones moved to fit."""

    def real(leaf: Leaf) -> Any:
        if not isinstance(leaf.value, Masked):
            return leaf.value
        if leaf.value.original is not None:
            return leaf.value.original
        return "".join(p.hidden if isinstance(p, Hole) else p for p in leaf.value.pieces)

    restored = map_leaves(fields, real)
    shown_leaves, real_leaves = leaves(fields), leaves(restored)
    if len(shown_leaves) != len(real_leaves):
        raise StrayMarker("metadata")
    new_spans = by_path(spans)
    moved: list[Span] = []
    for shown, leaf in zip(shown_leaves, real_leaves, strict=True):
        own = new_spans.get(shown.path, [])
        if isinstance(shown.value, Masked):
            own = _through_holes(shown.value, own)
        moved += [
            span._replace(path=leaf.path, end=min(span.end, len(leaf.text)))
            for span in own
            if span.start < len(leaf.text)
        ]
    return restored, moved


def _through_holes(masked: Masked, spans: Iterable[Span]) -> list[Span]:
    """Offsets in the masked text as offsets in the real one. A span that touches a marker takes it all."""
    starts: list[int] = []
    ends: list[int] = []
    moved: list[Span] = []
    at = 0
    for piece in masked.pieces:
        if isinstance(piece, Hole):
            moved += [span._replace(start=span.start + at, end=span.end + at) for span in piece.spans]
            starts += [at] * len(piece.marker)
            at += len(piece.hidden)
            ends += [at] * len(piece.marker)
        else:
            starts += range(at, at + len(piece))
            ends += range(at + 1, at + len(piece) + 1)
            at += len(piece)
    return moved + [span._replace(start=starts[span.start], end=ends[span.end - 1]) for span in spans]
