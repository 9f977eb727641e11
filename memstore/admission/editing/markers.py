"""Put values back behind the markers that an edit hands back, so that read-modify-write destroys none."""

import html
import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any
from urllib.parse import unquote

from memstore.admission.editing.pairing import Place, anchors, keeps_order, pair
from memstore.admission.withholding import Hole, Masked, by_path
from memstore.classes import MARKER
from memstore.leaves import Leaf, leaves, map_leaves
from memstore.record import Span

_as_json = json.JSONEncoder(sort_keys=True, ensure_ascii=False).encode

_CONTEXT_CHARS = 200
_PARAGRAPH_END = re.compile(r"\n\s*[\n#]")
# What wrapping, quoting or escaping puts between a marker's words.
_GAP = r"(?:\\[nrt]|<br ?/?>|[\W_]){0,24}"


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

    def refuse(self, fields: Mapping[str, Any], *, unless_quoted: bool) -> bool:
        """Raise for a marker in a new memory. True if there is one, but only inside a sentence."""
        marked = [leaf for leaf in leaves(fields) if self._find(leaf.text)]
        for leaf in marked:
            if not (unless_quoted and any(map(str.isalpha, MARKER.sub("", leaf.text)))):
                raise StrayMarker(leaf.path[0])
        return bool(marked)

    def mentions(self, fields: Mapping[str, Any]) -> list[Leaf]:
        """A leaf for each marker in it, also one that is wrapped, escaped or capitalised."""
        names = "|".join(name.replace("_", _GAP) for name in self._classes)
        loose = re.compile(f"(?:{names}){_GAP}withheld")
        return [
            leaf
            for leaf in leaves(fields)
            for _ in loose.finditer(unicodedata.normalize("NFKC", html.unescape(unquote(leaf.text))).lower())
        ]

    def adopt(self, edited: Mapping[str, Any], shown: Mapping[str, Any]) -> dict[str, Any]:
        """The edited fields, with each marker tied to the value that it stood for in `shown`."""
        adopted = {name: self._adopt(value, shown.get(name), name) for name, value in edited.items()}
        kept, read = (sum(1 for hole in _holes(fields) if hole.spans) for fields in (adopted, shown))
        if kept < read:
            # A value is about to go. That is not what its editor meant if its marker came back damaged.
            mentions = self.mentions(adopted)
            if len(mentions) - kept > max(len(self.mentions(shown)) - read, 0):
                raise StrayMarker(mentions[-1].path[0])
        return adopted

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
            new_items, old_items = self._item_places(new), self._item_places(old)
            partners = _paired(new_items, old_items, keeps_order(_as_json(old), _as_json(new)), field)
            return [
                self._adopt(item, old[partners[at]], field) if at in partners else item
                for at, item in enumerate(new)
            ]
        if isinstance(new, str) and isinstance(old, str):
            return old if new == old else self._adopt_text(new, old, field)
        raise StrayMarker(field)

    def _has_marker(self, node: Any) -> bool:
        if isinstance(node, dict):
            return any(map(self._has_marker, [*node, *node.values()]))
        if isinstance(node, list):
            return any(map(self._has_marker, node))
        return isinstance(node, str) and bool(self._find(node))

    def _item_places(self, items: Sequence[Any]) -> dict[int, Place]:
        texts = [item if isinstance(item, str) else _as_json(item) for item in items]
        plain = [
            "" if self._has_marker(item) else text[:_CONTEXT_CHARS]
            for item, text in zip(items, texts, strict=True)
        ]
        places, heading = {}, ""
        for at, item in enumerate(items):
            heading = plain[at] or heading
            if self._has_marker(item):
                kind = isinstance(item, dict), isinstance(item, list)
                places[at] = Place(
                    kind, texts[at], f"{heading}\n{texts[at]}", "".join(plain[at + 1 : at + 2])
                )
        return places

    def _adopt_text(self, new: str, old: str, field: str) -> Masked:
        # A marker that is stored as plain text stands for itself.
        holes = {start: Hole(old[start:end], old[start:end], ()) for start, end in self._find(old)}
        offset = 0
        for piece in old.pieces if isinstance(old, Masked) else ():
            if isinstance(piece, Hole):
                holes[offset] = piece
            offset += len(piece.marker if isinstance(piece, Hole) else piece)
        read = [(start, start + len(holes[start].marker)) for start in sorted(holes)]
        found = self._find(new)
        partners = _paired(_places(new, found), _places(old, read), keeps_order(old, new), field)
        pieces: list[str | Hole] = []
        done = 0
        for start, end in found:
            pieces += [new[done:start], holes[partners[start]]]
            done = end
        return Masked([*pieces, new[done:]])


def _places(text: str, markers: Sequence[tuple[int, int]]) -> dict[int, Place]:
    """By where each marker starts."""
    edges = [0, *(edge for marker in markers for edge in marker), len(text)]
    gaps = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    places, heading, anchored = {}, "", anchors(text, markers)
    for number, (start, end) in enumerate(markers):
        before, after = gaps[number : number + 2]
        *lines, left = before.split("\n")
        right, line_break, _ = after.partition("\n")
        # After another marker, the first of these lines is the rest of that one's.
        heading = "\n".join(lines[1:] if number else lines).strip()[-_CONTEXT_CHARS:] or heading
        is_alone = (lines or number == 0) and (line_break or number == len(markers) - 1)
        places[start] = Place(
            text[start:end],
            f"{left[-_CONTEXT_CHARS:]}\n{right[:_CONTEXT_CHARS]}" if is_alone else None,
            f"{heading}\n{before[-_CONTEXT_CHARS:]}",
            _PARAGRAPH_END.split(after[:_CONTEXT_CHARS])[0],
            anchored[start],
        )
    return places


def _paired(new: dict[int, Place], old: dict[int, Place], in_order: bool, field: str) -> dict[int, int]:
    partners = pair(list(new.values()), list(old.values()), in_order=in_order)
    if partners is None:
        raise StrayMarker(field)
    positions = list(old)
    return {position: positions[partner] for position, partner in zip(new, partners, strict=True)}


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


def _holes(fields: Mapping[str, Any]) -> Iterator[Hole]:
    masked = (leaf.value for leaf in leaves(fields) if isinstance(leaf.value, Masked))
    return (piece for text in masked for piece in text.pieces if isinstance(piece, Hole))


def hidden_spans(fields: Mapping[str, Any]) -> list[Span]:
    """The spans that lie behind the markers of adopted fields."""
    return [span for hole in _holes(fields) for span in hole.spans]


def marker_bytes(fields: Mapping[str, Any]) -> int:
    return sum(len(hole.marker) for hole in _holes(fields))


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
