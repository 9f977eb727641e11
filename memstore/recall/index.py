"""An immutable inverted index over a few thousand memories, as arrays that load without parsing."""

import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memstore.model.errors import StoreCorrupt
from memstore.recall.clearance import EVERYTHING

Array = NDArray[Any]

# Small enough to rewrite whenever a memory leaves it, so there are no tombstones and no merge policy.
MAX_DOCS = 4096
MAX_POSTINGS = 200_000
_MAX_COUNT = np.iinfo(np.uint16).max
_CHECKSUM_BYTES = 8

# A memory's doc, when it expires, and its terms: little-endian 64-bit hashes, with repeats.
# The low bits of a term are the clearance that it needs, and are 0 for a word that anyone may read.
Entry = tuple[int, float | None, bytes]


@dataclass(frozen=True, eq=False)
class Segment:
    # One item for each memory, in the order of writing.
    docs: Array
    expiries: Array
    lengths: Array
    # Sorted. The postings of terms[i] are starts[i]:starts[i + 1].
    terms: Array
    starts: Array
    # One item for each posting: the memory's position in this segment, and how often it has the term.
    positions: Array
    counts: Array

    def __len__(self) -> int:
        return len(self.docs)

    @property
    def is_full(self) -> bool:
        return len(self) >= MAX_DOCS or len(self.positions) >= MAX_POSTINGS

    @cached_property
    def first_expiry(self) -> float:
        return float(self.expiries.min(initial=np.inf))

    @staticmethod
    def bounds_of(terms: Sequence[int]) -> Array:
        """What `find` takes: each term, and the number after it."""
        return np.array([bound for term in terms for bound in (term, term + 1)], np.int64)

    def find(self, bounds: Array) -> Iterator[slice]:
        """Where each term's postings are. For one that does not occur here the slice is empty."""
        edges = self.starts.take(self.terms.searchsorted(bounds)).tolist()
        return map(slice, edges[::2], edges[1::2])

    @classmethod
    def build(cls, entries: Sequence[Entry]) -> "Segment":
        try:
            lengths = np.array([len(packed) // 8 for _, _, packed in entries], "<u4")
            terms = np.frombuffer(b"".join([packed for _, _, packed in entries]), "<i8")
            order = np.argsort(terms, kind="stable")
            positions = np.repeat(np.arange(len(entries), dtype="<u2"), lengths)[order]
            docs = np.array([doc for doc, _, _ in entries], "<i8")
            expiries = np.array([np.inf if expiry is None else expiry for _, expiry, _ in entries], "<f8")
        except (TypeError, ValueError, IndexError):
            raise _corrupt() from None
        terms = terms[order]
        # A length counts only what anyone may read, or a score would tell how long a value is.
        lengths -= np.bincount(positions[terms & EVERYTHING != 0], minlength=len(entries)).astype("<u4")
        firsts = run_starts(terms, positions)
        counts = np.minimum(np.diff(firsts, append=len(terms)), _MAX_COUNT)
        return cls._from_postings((docs, expiries, lengths), terms[firsts], positions[firsts], counts)

    @classmethod
    def _from_postings(
        cls, memories: Sequence[Array], terms: Array, positions: Array, counts: Array
    ) -> "Segment":
        docs, expiries, lengths = memories
        firsts = run_starts(terms)
        starts = np.append(firsts, len(terms)).astype("<u4")
        return cls(
            docs, expiries, lengths, terms[firsts], starts, positions.astype("<u2"), counts.astype("<u2")
        )

    def _memories(self) -> tuple[Array, Array, Array]:
        return self.docs, self.expiries, self.lengths

    def _term_of_each_posting(self) -> Array:
        return np.repeat(self.terms, np.diff(self.starts))

    @classmethod
    def join(cls, parts: Sequence["Segment"]) -> "Segment":
        """The memories of each part, one part after another."""
        offsets = accumulate(map(len, parts), initial=0)
        terms = np.concatenate([part._term_of_each_posting() for part in parts])
        order = np.argsort(terms, kind="stable")
        return cls._from_postings(
            [np.concatenate(arrays) for arrays in zip(*(part._memories() for part in parts), strict=True)],
            terms[order],
            np.concatenate([part.positions + next(offsets) for part in parts])[order],
            np.concatenate([part.counts for part in parts])[order],
        )

    def seen_by(self, met: int) -> "Segment":
        """As if the words whose needs are met had been indexed in the open. No query can name the others."""
        if not (self.terms & met).any():
            return self
        terms = self._term_of_each_posting()
        kept = terms & (EVERYTHING ^ met) == 0
        terms, positions, counts = terms[kept] & ~EVERYTHING, self.positions[kept], self.counts[kept]
        order = np.lexsort((positions, terms))
        terms, positions, counts = terms[order], positions[order], counts[order]
        lengths = np.bincount(positions, counts, len(self)).astype("<u4")
        firsts = run_starts(terms, positions)
        counts = np.minimum(np.add.reduceat(counts, firsts, dtype=int), _MAX_COUNT) if len(firsts) else counts
        return self._from_postings(
            (self.docs, self.expiries, lengths), terms[firsts], positions[firsts], counts
        )

    def without(self, docs: Collection[int]) -> "Segment":
        return self.keeping(~np.isin(self.docs, list(docs)))

    def keeping(self, kept: Array) -> "Segment":
        """`kept` holds a boolean for each memory."""
        postings = kept[self.positions]
        return self._from_postings(
            [array[kept] for array in self._memories()],
            self._term_of_each_posting()[postings],
            (np.cumsum(kept) - 1)[self.positions[postings]],
            self.counts[postings],
        )

    def to_bytes(self) -> bytes:
        sizes = np.array([len(self.docs), len(self.terms), len(self.positions)], "<i8")
        # Widest first, so that every array is aligned.
        arrays = (
            sizes,
            self.docs,
            self.expiries,
            self.terms,
            self.lengths,
            self.starts,
            self.positions,
            self.counts,
        )
        data = b"".join(array.tobytes() for array in arrays)
        return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES) + data

    @classmethod
    def from_bytes(cls, data: bytes) -> "Segment":
        if not isinstance(data, bytes) or len(data) <= _CHECKSUM_BYTES:
            raise _corrupt()
        if int.from_bytes(data[:_CHECKSUM_BYTES]) != zlib.crc32(memoryview(data)[_CHECKSUM_BYTES:]):
            raise _corrupt()
        offset = _CHECKSUM_BYTES

        def take(dtype: str, count: int) -> Array:
            nonlocal offset
            array = np.frombuffer(data, dtype, count, offset)
            offset += array.nbytes
            return array

        n_docs, n_terms, n_postings = take("<i8", 3).tolist()
        docs, expiries, terms = take("<i8", n_docs), take("<f8", n_docs), take("<i8", n_terms)
        lengths, starts = take("<u4", n_docs), take("<u4", n_terms + 1)
        return cls(docs, expiries, lengths, terms, starts, take("<u2", n_postings), take("<u2", n_postings))


def run_starts(*columns: Array) -> Array:
    """Where a row differs from the one before it."""
    changes = np.zeros(len(columns[0]), bool)
    changes[:1] = True
    for column in columns:
        changes[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(changes)


def _corrupt() -> StoreCorrupt:
    return StoreCorrupt("the search index is corrupt; `memstore rescan` rebuilds it")


# Namespaces as a process holds them for searching.
#
# A query pays for each segment that it visits, so thousands of small namespaces share a few segments. One
# that changes is taken out and stands alone, where its next change costs little.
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
