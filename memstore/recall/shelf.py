"""Namespaces as a process holds them for searching.

A query pays for each segment that it visits, so thousands of small namespaces share a few segments.
One that changes is taken out and stands alone, where its next change costs little.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from memstore.recall.segment import MAX_DOCS, Entry, Segment

# Shelves are packed together when more than this many are small. Packing larger ones would slow a
# process's first query by more than it speeds the next hundred.
MOST_SMALL_SHELVES = 16
SMALL_SHELF = MAX_DOCS // 8


class Shelf(NamedTuple):
    """Whole namespaces, one after another, each in the order of writing."""

    segments: Sequence[Segment]
    # How many memories each namespace has. Several namespaces always share a single segment.
    sizes: Mapping[str, int]

    @property
    def size(self) -> int:
        return sum(map(len, self.segments))

    def without(self, namespaces: Collection[str]) -> "Shelf | None":
        if not any(name in self.sizes for name in namespaces):
            return self
        sizes = {name: size for name, size in self.sizes.items() if name not in namespaces}
        if not sizes:
            return None
        kept = np.repeat([name in sizes for name in self.sizes], list(self.sizes.values()))
        return Shelf([self.segments[0].keeping(kept)], sizes)


def shelve(
    segments: Mapping[str, list[Segment]], tails: Mapping[str, list[Entry]], met: int
) -> Iterator[Shelf]:
    """A namespace is its segments and then its tail. It may lack either. `met` is the reader's clearance."""
    for name, parts in segments.items():
        whole = [*parts, Segment.build(tails[name]).seen_by(met)] if name in tails else parts
        yield Shelf(whole, {name: sum(map(len, whole))})
    young = [name for name in tails if name not in segments]
    for run in _runs([len(tails[name]) for name in young]):
        entries = [entry for name in young[run] for entry in tails[name]]
        yield Shelf([Segment.build(entries).seen_by(met)], {name: len(tails[name]) for name in young[run]})


def packed(shelves: Iterable[Shelf]) -> list[Shelf]:
    large: list[Shelf] = []
    small: list[Shelf] = []
    for shelf in shelves:
        (small if shelf.size < SMALL_SHELF else large).append(shelf)
    if len(small) > MOST_SMALL_SHELVES:
        small = [_joined(small[run]) for run in _runs([shelf.size for shelf in small])]
    return large + small


def _joined(shelves: Sequence[Shelf]) -> Shelf:
    segment = Segment.join([segment for shelf in shelves for segment in shelf.segments])
    return Shelf([segment], {name: size for shelf in shelves for name, size in shelf.sizes.items()})


def _runs(sizes: Sequence[int]) -> Iterator[slice]:
    """Consecutive items that fit in a segment together."""
    start = total = 0
    for index, size in enumerate(sizes):
        if total and total + size > MAX_DOCS:
            yield slice(start, index)
            start, total = index, 0
        total += size
    if total:
        yield slice(start, None)
