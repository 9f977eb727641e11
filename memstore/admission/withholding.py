"""Replace the spans of a record with markers."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from memstore.classes import by_precedence, marker
from memstore.leaves import Leaf, Path, map_leaves
from memstore.record import Span


class Hole(NamedTuple):
    """One marker and what lies behind it. The spans are relative to `hidden`."""

    marker: str
    hidden: str
    spans: tuple[Span, ...]


class Masked(str):
    """A leaf as a reader sees it, which remembers what it hides so that an edit can put that back."""

    __slots__ = ("original", "pieces")
    pieces: tuple[str | Hole, ...]
    # The value as stored, which may be a number. None once an edit has changed the text around a marker.
    original: str | int | float | None

    def __new__(cls, pieces: Iterable[str | Hole], original: str | int | float | None = None) -> "Masked":
        kept = tuple(pieces)
        masked = super().__new__(cls, "".join(p.marker if isinstance(p, Hole) else p for p in kept))
        masked.pieces, masked.original = kept, original
        return masked


def by_path(spans: Iterable[Span]) -> dict[Path, list[Span]]:
    grouped: dict[Path, list[Span]] = defaultdict(list)
    for span in spans:
        grouped[span.path].append(span)
    return dict(grouped)


def cut(text: str, spans: Iterable[Span], cleared: Iterable[Span] = ()) -> list[str | Hole]:
    """Split a text into what shows and what does not. Overlapping spans share one marker.

    A `cleared` span hides nothing. One that lies behind a marker stays with it, or an edit would lose it.
    """
    groups: list[list[Span]] = []
    ends: list[int] = []
    for span in sorted(spans, key=lambda span: span.start):
        if groups and span.start < ends[-1]:
            groups[-1].append(span)
            ends[-1] = max(ends[-1], span.end)
        else:
            groups.append([span])
            ends.append(span.end)
    names = [marker(by_precedence(span.sensitivity for span in group)[0]) for group in groups]
    for span in cleared:
        at = bisect_left(ends, span.end)
        if at < len(groups) and groups[at][0].start <= span.start:
            groups[at].append(span)
    pieces: list[str | Hole] = []
    done = 0
    for group, end, name in zip(groups, ends, names, strict=True):
        start = group[0].start
        inner = tuple(span._replace(start=span.start - start, end=span.end - start) for span in group)
        pieces += [text[done:start], Hole(name, text[start:end], inner)]
        done = end
    return [*pieces, text[done:]]


def mask(
    fields: Mapping[str, Any], spans: Collection[Span], clearance: Collection[str] = ()
) -> dict[str, Any]:
    """The fields with a `Masked` string for each leaf that hides something from this reader."""
    hidden = by_path(span for span in spans if not span.is_shown_to(clearance))
    cleared = by_path(span for span in spans if span.is_shown_to(clearance))
    repeats: dict[tuple[Path, str], int] = defaultdict(int)

    def hide(leaf: Leaf) -> Any:
        if leaf.path not in hidden:
            return leaf.value
        masked = Masked(cut(leaf.text, hidden[leaf.path], cleared.get(leaf.path, ())), leaf.value)
        if leaf.is_key:
            # Two withheld keys of one object would otherwise collapse into one.
            repeats[leaf.path[:-2], masked] += 1
            if (count := repeats[leaf.path[:-2], masked]) > 1:
                return Masked([*masked.pieces, f" ({count})"], leaf.value)
        return masked

    return map_leaves(fields, hide)


def withhold(
    fields: Mapping[str, Any], spans: Collection[Span], clearance: Collection[str] = ()
) -> dict[str, Any]:
    """The fields as a reader with this clearance sees them, in plain strings that keep nothing back."""
    return in_plain_strings(mask(fields, spans, clearance)) if spans else dict(fields)


def in_plain_strings(masked: Mapping[str, Any]) -> dict[str, Any]:
    return map_leaves(masked, lambda leaf: str(leaf.value) if isinstance(leaf.value, Masked) else leaf.value)
