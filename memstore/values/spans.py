"""Parts of a text, given by their offsets: join those that overlap, and put something in their place."""

from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Any, TypeVar

T = TypeVar("T")
_ENDS: Callable[[Any], tuple[int, int]] = itemgetter(0, 1)


def overlapping(
    items: Iterable[T], span: Callable[[T], tuple[int, int]] = _ENDS
) -> list[tuple[int, int, list[T]]]:
    """Group the items that overlap, as (start, end, items) in order. `span` gives an item's two offsets."""
    groups: list[tuple[int, int, list[T]]] = []
    for item in sorted(items, key=lambda item: span(item)[0]):
        start, end = span(item)
        if groups and start < groups[-1][1]:
            first, last, members = groups[-1]
            members.append(item)
            groups[-1] = first, max(last, end), members
        else:
            groups.append((start, end, [item]))
    return groups


def replaced(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """The text with each (start, end, new text) applied. `edits` must be in order and must not overlap."""
    parts, done = [], 0
    for start, end, new in edits:
        parts += [text[done:start], new]
        done = end
    return "".join([*parts, text[done:]])
