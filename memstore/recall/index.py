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
from memstore.recall.analyzer import ALL_BITS

Array = NDArray[Any]

# Small enough to rewrite whenever a memory leaves it, so there are no tombstones and no merge policy.
MAX_DOCS = 4096
MAX_POSTINGS = 200_000
_MAX_COUNT = np.iinfo(np.uint16).max
_CHECKSUM_BYTES = 8
_CORRUPT = "the search index is corrupt; `memstore rescan` rebuilds it"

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
            raise StoreCorrupt(_CORRUPT) from None
        terms = terms[order]
        # A length counts only what anyone may read, or a score would tell how long a value is.
        lengths -= np.bincount(positions[terms & ALL_BITS != 0], minlength=len(entries)).astype("<u4")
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

    def seen_by(self, cleared: int) -> "Segment":
        """As if the words that the reader is cleared for were in the open. No query can name the others."""
        if not (self.terms & cleared).any():
            return self
        terms = self._term_of_each_posting()
        kept = terms & (ALL_BITS ^ cleared) == 0
        terms, positions, counts = terms[kept] & ~ALL_BITS, self.positions[kept], self.counts[kept]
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
        wide = (sizes, self.docs, self.expiries, self.terms)
        narrow = (self.lengths, self.starts, self.positions, self.counts)
        data = b"".join(array.tobytes() for array in wide + narrow)
        return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES) + data

    @classmethod
    def from_bytes(cls, data: bytes) -> "Segment":
        if not isinstance(data, bytes) or len(data) <= _CHECKSUM_BYTES:
            raise StoreCorrupt(_CORRUPT)
        if int.from_bytes(data[:_CHECKSUM_BYTES]) != zlib.crc32(memoryview(data)[_CHECKSUM_BYTES:]):
            raise StoreCorrupt(_CORRUPT)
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


# Partitions are merged when more than this many are small. Merging larger ones would slow a process's first
# query by more than it speeds the next hundred.
MOST_SMALL_PARTITIONS = 16
SMALL_PARTITION = MAX_DOCS // 8


class Partition(NamedTuple):
    """Whole namespaces as a process holds them for searching, each in the order of writing.

    A query pays for each segment that it visits, so thousands of small namespaces share a few. One that
    changes is taken out and stands alone, where its next change costs little.
    """

    segments: Sequence[Segment]
    # How many memories each namespace has. Several namespaces always share a single segment.
    sizes: Mapping[str, int]

    @property
    def size(self) -> int:
        return sum(map(len, self.segments))

    def without(self, namespaces: Collection[str]) -> "Partition | None":
        if not any(name in self.sizes for name in namespaces):
            return self
        sizes = {name: size for name, size in self.sizes.items() if name not in namespaces}
        if not sizes:
            return None
        kept = np.repeat([name in sizes for name in self.sizes], list(self.sizes.values()))
        return Partition([self.segments[0].keeping(kept)], sizes)


def partitioned(
    segments: Mapping[str, list[Segment]], tails: Mapping[str, list[Entry]], cleared: int
) -> Iterator[Partition]:
    """A namespace is its segments and then its tail. It may lack either."""
    for name, parts in segments.items():
        whole = [*parts, Segment.build(tails[name]).seen_by(cleared)] if name in tails else parts
        yield Partition(whole, {name: sum(map(len, whole))})
    young = [name for name in tails if name not in segments]
    for run in _runs([len(tails[name]) for name in young]):
        entries = [entry for name in young[run] for entry in tails[name]]
        yield Partition(
            [Segment.build(entries).seen_by(cleared)], {name: len(tails[name]) for name in young[run]}
        )


def merged(partitions: Iterable[Partition]) -> list[Partition]:
    large: list[Partition] = []
    small: list[Partition] = []
    for partition in partitions:
        (small if partition.size < SMALL_PARTITION else large).append(partition)
    if len(small) > MOST_SMALL_PARTITIONS:
        small = [_joined(small[run]) for run in _runs([partition.size for partition in small])]
    return large + small


def _joined(partitions: Sequence[Partition]) -> Partition:
    segment = Segment.join([segment for partition in partitions for segment in partition.segments])
    return Partition(
        [segment], {name: size for partition in partitions for name, size in partition.sizes.items()}
    )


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
