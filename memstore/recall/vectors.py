"""Vectors as they are stored, and the search among them: by their signs first, then exactly."""

import math
import struct
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from memstore.model.errors import StoreCorrupt
from memstore.recall.analyzer import ALL_BITS
from memstore.recall.index import Array, run_starts
from memstore.recall.languages import word_lists

# How many memories near a vector by their signs are then compared exactly, unless k is larger.
POOL = 400
# The number of vectors and their size. Then come each one's clearance bits, and a byte for each number.
_HEADER = struct.Struct("<II")


def pack(required: Sequence[int], vectors: Array) -> bytes:
    largest = np.abs(vectors).max(axis=1, keepdims=True, initial=1e-12)
    rows: Array = np.rint(vectors * (127 / largest)).astype(np.int8)
    return _HEADER.pack(*rows.shape) + np.array(required, "<u2").tobytes() + rows.tobytes()


def size_of(data: bytes) -> int:
    """How many numbers each of these vectors has."""
    return int(_HEADER.unpack_from(data)[1])


def _signs(rows: Array) -> Array:
    """A column of 64-bit words for each row."""
    bits = np.packbits(rows > 0, axis=1)
    return np.pad(bits, ((0, 0), (0, -bits.shape[1] % 8))).view(np.uint64).T.copy()


class SegmentVectors(NamedTuple):
    """The vectors of one segment's memories that one reader may search."""

    rows: Array
    lengths: Array
    signs: Array
    # For each row, its memory's position in the segment. In order.
    owners: Array

    @classmethod
    def unpack(cls, stored: Sequence[bytes], cleared: int) -> "SegmentVectors":
        """`stored` has what `pack` gave for each memory."""
        try:
            counts, sizes = zip(*map(_HEADER.unpack_from, stored), strict=True)
            parts = [(data, _HEADER.size + 2 * count) for data, count in zip(stored, counts, strict=True)]
            required = np.frombuffer(b"".join(data[_HEADER.size : cut] for data, cut in parts), "<u2")
            numbers = np.frombuffer(b"".join(data[cut:] for data, cut in parts), np.int8)
            rows = numbers.reshape(len(required), sizes[0])
        except (struct.error, ValueError):
            raise StoreCorrupt("a vector is corrupt; `memstore rescan` rebuilds it") from None
        kept = required & (ALL_BITS ^ cleared) == 0
        rows, owners = rows[kept], np.repeat(np.arange(len(stored)), counts)[kept]
        return cls(rows, np.maximum(np.linalg.norm(rows.astype(np.float32), axis=1), 1), _signs(rows), owners)

    def unit_rows(self, chosen: Array | slice = slice(None)) -> Array:
        unit: Array = self.rows[chosen] / self.lengths[chosen, None]
        return unit


class VectorIndex:
    """The vectors of all that a recall can see. A position is a memory's, counted over all the segments."""

    def __init__(self, blocks: Sequence[SegmentVectors], offsets: Sequence[int]) -> None:
        self._blocks = blocks
        self._firsts = np.array([0, *accumulate(len(block.rows) for block in blocks)])
        self._signs = np.concatenate([block.signs for block in blocks], axis=1)
        self._owners = np.concatenate([block.owners + offsets[at] for at, block in enumerate(blocks)])
        self.size = blocks[0].rows.shape[1]

    def near(self, vector: Array, k: int, live: Array | None) -> Array:
        """Some hundred positions, or all, among which the k nearest almost surely are. `live` is a mask."""
        distances = np.zeros(len(self._owners), np.uint16)
        for words, word in zip(self._signs, _signs(vector[None])[:, 0], strict=True):
            distances += np.bitwise_count(words ^ word)
        owners: Array = self._owners
        if live is not None:
            distances, owners = distances[kept := live[owners]], owners[kept]
        wanted = count = max(k, POOL)
        while wanted < len(owners):
            # All that tie at the edge are taken, so the choice does not depend on where a row lies.
            found: Array = owners[distances <= np.partition(distances, wanted)[wanted]]
            if len(found := found[run_starts(found)]) >= count:
                return found
            wanted *= 2
        return np.unique(owners)

    def nearest_passages(self, vector: Array, positions: Array) -> tuple[Array, Array]:
        """For each sorted position, the cosine and the row of its nearest passage; -1 if it has none."""
        starts, ends = self._owners.searchsorted(positions), self._owners.searchsorted(positions, "right")
        counts = ends - starts
        firsts = counts.cumsum() - counts
        rows = np.repeat(starts - firsts, counts) + np.arange(counts.sum())
        # Not a matrix product, whose last bit can depend on a row's place among the others.
        cosines = np.einsum("ij,j->i", self._sorted_unit_rows(rows), vector)
        nearest = np.lexsort((-cosines, np.repeat(positions, counts)))[firsts[counts > 0]]
        best, best_rows = np.full(len(positions), -1.0), np.full(len(positions), -1)
        best[counts > 0], best_rows[counts > 0] = cosines[nearest], rows[nearest]
        return best, best_rows

    def unit_rows(self, rows: Array) -> Array:
        """Row -1 is all zeros."""
        order = np.argsort(rows)
        return self._sorted_unit_rows(rows[order]).take(np.argsort(order), axis=0)

    def _sorted_unit_rows(self, rows: Array) -> Array:
        found = np.zeros((len(rows), self.size), np.float32)
        bounds = rows.searchsorted(self._firsts).tolist()
        for block, first, start, end in zip(self._blocks, self._firsts, bounds, bounds[1:], strict=False):
            if start < end:
                found[start:end] = block.unit_rows(rows[start:end] - first)
        return found


UNRELATED: list[str] = word_lists("vectors")["unrelated"]
_DEVIATION_PER_MEDIAN = 1.4826
# A tiny embedder can give every text that it does not know one vector. Rounding is then no likeness.
_LEAST_RANGE = 0.02


class QueryVector(NamedTuple):
    """A text's unit vector, and how its cosines are to be read."""

    vector: Array
    # Its cosine with a text that has nothing to do with it.
    baseline: float
    # The standard deviation of the likeness of such texts.
    noise: float

    def likeness(self, cosines: Array) -> Array:
        """From 0, for an unrelated text, to 1, for the same one."""
        return ((cosines - self.baseline) / max(1 - self.baseline, _LEAST_RANGE)).clip(0, 1)

    def by_chance(self, texts: int) -> float:
        """The likeness that the nearest of so many unrelated texts seldom passes."""
        return self.noise * max(3, math.sqrt(2 * math.log(texts)))


class Calibration:
    """What a cosine means for one embedder: one gives 0.05 for unrelated texts, and another 0.75.

    A query may be about a few of the sentences that this is measured on, so only medians are taken.
    """

    def __init__(self, vectors: Array) -> None:
        """From an embedder's unit vectors for `UNRELATED`."""
        self._vectors, self.size = vectors, int(vectors.shape[1])
        pairs = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
        usual = float(np.median(pairs))
        deviation = _DEVIATION_PER_MEDIAN * float(np.median(np.abs(pairs - usual)))
        self._noise = deviation / max(1 - usual, _LEAST_RANGE)

    def scaled(self, vector: Array) -> QueryVector:
        return QueryVector(vector, float(np.median(self._vectors @ vector)), self._noise)
