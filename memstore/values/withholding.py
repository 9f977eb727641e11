"""Withhold values: replace the spans of a record with markers such as `[pii withheld]`.

Further markers of a class are numbered, `[pii withheld 2]`, counting those that this reader sees across all
fields. Two copies of one value get different numbers, or a reader could confirm a guess by writing it into
the memory.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count
from operator import itemgetter
from typing import Any, NamedTuple

from memstore.model.classes import MARKER, by_precedence, marker
from memstore.model.record import Span
from memstore.values.leaves import Leaf, Path, leaves, map_leaves
from memstore.values.spans import overlapping


class Marker(NamedTuple):
    """The text of one marker, and the text that it hides. The spans' offsets are into `hidden`."""

    text: str
    hidden: str
    spans: tuple[Span, ...]


class Masked(str):
    """A leaf's text with markers in it. Its `pieces` remember the hidden values, for an edit to put back."""

    __slots__ = ("original", "pieces")
    # Visible text and markers in turn. The first and the last are text, which may be empty.
    pieces: tuple[str | Marker, ...]
    # The value as stored, which may be a number. None once an edit has changed the text around a marker.
    original: str | int | float | None

    def __new__(cls, pieces: Iterable[str | Marker], original: str | int | float | None = None) -> "Masked":
        kept = tuple(pieces)
        masked = super().__new__(cls, "".join(p.text if isinstance(p, Marker) else p for p in kept))
        masked.pieces, masked.original = kept, original
        return masked

    @property
    def unmasked(self) -> str:
        return "".join(piece.hidden if isinstance(piece, Marker) else piece for piece in self.pieces)


def markers_in(masked: Mapping[str, Any]) -> Iterator[tuple[Leaf, Marker]]:
    """Each marker that hides a value, with its leaf. Text that only looks like a marker is left out."""
    return ((leaf, marker) for leaf, _, marker, _ in markers_in_context(masked))


def markers_in_context(masked: Mapping[str, Any]) -> Iterator[tuple[Leaf, str, Marker, str]]:
    """As `markers_in`, with the visible text before and after each marker."""
    for leaf in leaves(masked):
        pieces = leaf.value.pieces if isinstance(leaf.value, Masked) else ()
        for at, piece in enumerate(pieces):
            if isinstance(piece, Marker):
                yield leaf, str(pieces[at - 1]), piece, str(pieces[at + 1])


def by_path(spans: Iterable[Span]) -> dict[Path, list[Span]]:
    grouped: dict[Path, list[Span]] = defaultdict(list)
    for span in spans:
        grouped[span.path].append(span)
    return dict(grouped)


def cut(text: str, spans: Iterable[Span], cleared: Iterable[Span] = ()) -> list[str | Marker]:
    """Split a text into visible pieces and unnumbered markers. Spans that overlap share one marker.

    A `cleared` span hides nothing. If it lies behind a marker it is kept there, or an edit would lose it.
    """
    groups = overlapping(spans, lambda span: (span.start, span.end))
    names = [marker(by_precedence(span.sensitivity for span in group)[0]) for *_, group in groups]
    for span in cleared:
        at = bisect_left(groups, span.end, key=itemgetter(1))
        if at < len(groups) and groups[at][0] <= span.start:
            groups[at][2].append(span)
    pieces: list[str | Marker] = []
    done = 0
    for (start, end, group), name in zip(groups, names, strict=True):
        inner = tuple(span._replace(start=span.start - start, end=span.end - start) for span in group)
        pieces += [text[done:start], Marker(name, text[start:end], inner)]
        done = end
    return [*pieces, text[done:]]


def mask(
    fields: Mapping[str, Any],
    spans: Collection[Span],
    clearance: Collection[str] = (),
    *,
    taken: Iterable[str] = (),
    sort_keys: bool = False,
    apart: int = 0,
) -> dict[str, Any]:
    """The fields as a reader with this clearance sees them, with a `Masked` for each leaf that has a marker.

    Numbering skips the markers in `taken`, and any that are stored as plain text. With `sort_keys` it does
    not depend on the order of a mapping's keys. It restarts wherever the first `apart` steps of the path
    differ.
    """
    hidden = by_path(span for span in spans if not span.is_shown_to(clearance))
    cleared = by_path(span for span in spans if span.is_shown_to(clearance))
    in_use: set[tuple[Path, str]] = {((), text) for text in taken}
    pieces = {}
    for leaf in leaves(fields):
        parts: Sequence[str | Marker] = [leaf.text]
        if leaf.path in hidden:
            parts = pieces[leaf.path] = cut(leaf.text, hidden[leaf.path], cleared.get(leaf.path, ()))
        quoted = (found for part in parts if isinstance(part, str) for found in MARKER.finditer(part))
        in_use.update((leaf.path[:apart], found[0]) for found in quoted)
    numbers: dict[tuple[Path, str], Iterator[int]] = defaultdict(lambda: count(1))

    def numbered(piece: Marker, scope: Path) -> Marker:
        texts = (f"{piece.text[:-1]} {n}]" if n > 1 else piece.text for n in numbers[scope, piece.text])
        return piece._replace(text=next(text for text in texts if (scope, text) not in in_use))

    def position(path: Path) -> list[tuple[bool, str | int]]:
        # Withheld keys go last. Their place among the other keys would tell a reader how they are spelt.
        return [((*path[:n], None) in hidden, step) for n, step in enumerate(path, 1) if step is not None]

    for path in sorted(pieces, key=position) if sort_keys else pieces:
        pieces[path] = [numbered(p, path[:apart]) if isinstance(p, Marker) else p for p in pieces[path]]
    return map_leaves(
        fields, lambda leaf: Masked(pieces[leaf.path], leaf.value) if leaf.path in pieces else leaf.value
    )


def withhold(fields: Mapping[str, Any], spans: Collection[Span]) -> dict[str, Any]:
    """The fields with every value withheld, in plain strings, so that they are safe to hand out."""
    return in_plain_strings(mask(fields, spans)) if spans else dict(fields)


def in_plain_strings(masked: Mapping[str, Any]) -> dict[str, Any]:
    return map_leaves(masked, lambda leaf: str(leaf.value) if isinstance(leaf.value, Masked) else leaf.value)
