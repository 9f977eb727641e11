"""An immutable inverted index over a few thousand memories, as arrays that load without parsing."""

import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memstore.errors import StoreCorrupt
from memstore.recall.needs import EVERYTHING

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
