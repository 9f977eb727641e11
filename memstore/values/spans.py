"""Parts of a text, given by their offsets: join those that overlap, and put something in their place."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def overlapping(items: Iterable[T], span: Callable[[T], tuple[int, int]]) -> list[tuple[int, int, list[T]]]:
    """In order and apart: the start and end of each group of items that overlap, and its items by start."""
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
    """`edits` are in order, and do not overlap."""
    parts, done = [], 0
    for start, end, new in edits:
        parts += [text[done:start], new]
        done = end
    return "".join([*parts, text[done:]])
