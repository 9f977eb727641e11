"""Parsed objects that remember their line."""

from dataclasses import replace
from typing import Any

from memstore.audit.entries import Place


class LocatedDict(dict[str, Any]):
    __slots__ = ("line",)
    line: int


class LocatedList(list[Any]):
    __slots__ = ("lines",)
    lines: list[int]


def place_of(value: Any, fallback: Place) -> Place:
    return replace(fallback, line=value.line) if isinstance(value, LocatedDict) else fallback


def inside(place: Place, part: str, items: list[Any], index: int) -> Place:
    """The place of one item of a list."""
    line = items.lines[index] if isinstance(items, LocatedList) else place.line
    return Place(line, place.table, place.row, place.part + part)
