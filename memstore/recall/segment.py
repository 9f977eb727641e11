"""An immutable inverted index over a few thousand memories, as arrays that load without parsing."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memstore.errors import StoreCorrupt

Array = NDArray[Any]

# Small enough to rewrite whenever a memory leaves it, so there are no tombstones and no merge policy.
MAX_DOCS = 4096
MAX_POSTINGS = 200_000
_MAX_COUNT = np.iinfo(np.uint16).max
_CHECKSUM_BYTES = 8


class Entry(NamedTuple):
    doc: int
    expires_at: float | None
    # Little-endian 64-bit term hashes, with repeats.
    terms: bytes


@dataclass(frozen=True, eq=False)
class Segment:
    # One item for each memory, in order of doc.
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

    def has_room_for(self, docs: int) -> bool:
        return len(self) + docs <= MAX_DOCS and len(self.positions) < MAX_POSTINGS

    @classmethod
    def build(cls, entries: Sequence[Entry]) -> "Segment":
        try:
            lengths = np.array([len(entry.terms) // 8 for entry in entries], "<u4")
            terms = np.frombuffer(b"".join(entry.terms for entry in entries), "<i8")
            order = np.argsort(terms, kind="stable")
            positions = np.repeat(np.arange(len(entries), dtype="<u2"), lengths)[order]
            docs = np.array([entry.doc for entry in entries], "<i8")
            expiries = np.array([np.inf if e.expires_at is None else e.expires_at for e in entries], "<f8")
        except (TypeError, ValueError, IndexError):
            raise _corrupt() from None
        terms = terms[order]
        firsts = _run_starts(terms, positions)
        counts = np.minimum(np.diff(firsts, append=len(terms)), _MAX_COUNT)
        return cls._from_postings((docs, expiries, lengths), terms[firsts], positions[firsts], counts)

    @classmethod
    def _from_postings(
        cls, memories: Sequence[Array], terms: Array, positions: Array, counts: Array
    ) -> "Segment":
        docs, expiries, lengths = memories
        firsts = _run_starts(terms)
        starts = np.append(firsts, len(terms)).astype("<u4")
        return cls(
            docs, expiries, lengths, terms[firsts], starts, positions.astype("<u2"), counts.astype("<u2")
        )

    def _memories(self) -> tuple[Array, Array, Array]:
        return self.docs, self.expiries, self.lengths

    def _term_of_each_posting(self) -> Array:
        return np.repeat(self.terms, np.diff(self.starts))

    def followed_by(self, later: "Segment") -> "Segment":
        terms = np.concatenate([self._term_of_each_posting(), later._term_of_each_posting()])
        order = np.argsort(terms, kind="stable")
        return self._from_postings(
            [np.concatenate(pair) for pair in zip(self._memories(), later._memories(), strict=True)],
            terms[order],
            np.concatenate([self.positions, later.positions + len(self)])[order],
            np.concatenate([self.counts, later.counts])[order],
        )

    def without(self, docs: Collection[int]) -> "Segment":
        kept = ~np.isin(self.docs, list(docs))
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


def _run_starts(*columns: Array) -> Array:
    """Where a row differs from the one before it."""
    changes = np.zeros(len(columns[0]), bool)
    changes[:1] = True
    for column in columns:
        changes[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(changes)


def _corrupt() -> StoreCorrupt:
    return StoreCorrupt("the search index is corrupt; `memstore rescan` rebuilds it")
