"""BM25 over segments. Every posting of every query term is scored, so the top k is exact."""

import math
from collections.abc import Sequence
from itertools import accumulate
from operator import sub
from typing import NamedTuple

import numpy as np

from memstore.recall.index import Array, Segment

# Gentler than the usual 1.2 and 0.75: among short notes, a longer one says more; it is not just wordier.
K1 = 0.9
B = 0.4

# At 16 bytes each.
MOST_KEPT_POSTINGS = 2_000_000


class Postings(NamedTuple):
    """One term's weight, the sorted positions of the memories that have it, and what it adds to each."""

    weight: float
    positions: Array
    gains: Array


def _idf(holders: int, memories: int) -> float:
    return math.log(1 + (memories - holders + 0.5) / (holders + 0.5))


class Scorer:
    """Weighs terms for the live memories. `renumbered` gives each its position or -1, if any has expired.

    Most of a query's postings are those of common terms, which later queries have too, so it keeps them.
    """

    def __init__(self, segments: Sequence[Segment], lengths: Array, renumbered: Array | None) -> None:
        self._segments, self._lengths, self._renumbered = segments, lengths, renumbered
        self._offsets = np.fromiter(accumulate(map(len, segments[:-1]), initial=0), int)
        self._per_word = K1 * B * len(lengths) / (int(lengths.sum()) or 1)
        self._kept: dict[int, Postings] = {}
        self._kept_size = 0

    def postings(self, terms: Sequence[int]) -> dict[int, Postings]:
        """Of those terms that some live memory has, in their order."""
        if self._kept_size > MOST_KEPT_POSTINGS:
            self._kept, self._kept_size = {}, 0
        kept = self._kept  # another thread may start afresh meanwhile
        if new := [term for term in terms if term not in kept]:
            # A term's postings begin where it would be inserted, and end where the number after it would.
            bounds = np.array([bound for term in new for bound in (term, term + 1)], np.int64)
            edges = [part.starts.take(part.terms.searchsorted(bounds)).tolist() for part in self._segments]
            columns = list(zip(*edges, strict=True))
            for term, starts, ends in zip(new, columns[::2], columns[1::2], strict=False):
                if starts != ends and (postings := self._weigh(starts, ends)):
                    kept[term] = postings
                    self._kept_size += len(postings.positions)
        return {term: kept[term] for term in terms if term in kept}

    def _weigh(self, starts: Sequence[int], ends: Sequence[int]) -> Postings | None:
        """From where each segment has the term. None if only expired memories have it."""
        parts = [part for part in zip(self._segments, starts, ends, strict=True) if part[1] < part[2]]
        positions = self._offsets.repeat(list(map(sub, ends, starts)))
        positions += np.concatenate([segment.positions[start:end] for segment, start, end in parts])
        counts = np.concatenate([segment.counts[start:end] for segment, start, end in parts], dtype=float)
        if self._renumbered is not None:
            positions = self._renumbered.take(positions)
            positions, counts = positions[live := positions >= 0], counts[live]
        weight = _idf(len(positions), len(self._lengths))
        gains = self._lengths.take(positions) * self._per_word
        gains += K1 * (1 - B)
        gains += counts
        np.divide(counts, gains, out=gains)
        gains *= (K1 + 1) * weight
        return Postings(weight, positions, gains) if len(positions) else None


class Scores:
    """One query's, for every live memory."""

    def __init__(self, scorer: Scorer, terms: Sequence[int], docs: Array) -> None:
        self.postings, self._docs = scorer.postings(terms), docs
        self._unknown_terms = len(terms) - len(self.postings)
        self.of = np.zeros(len(docs))
        for term in self.postings.values():
            np.add.at(self.of, term.positions, term.gains)

    def best(self, k: int) -> Array:
        """The positions of the top k. Ties go to the later doc."""
        # Any k memories give a score that the top k reach, and those with the rarest term a high one.
        enough = [term.positions for term in self.postings.values() if len(term.positions) >= k]
        positions = (self.of >= self._kth(min(enough, key=len), k) if enough else self.of > 0).nonzero()[0]
        if len(positions) > k:
            positions = positions[self.of.take(positions) >= self._kth(positions, k)]
        return positions[np.lexsort((self._docs[positions], self.of[positions]))[::-1][:k]]

    def _kth(self, positions: Array, k: int) -> float:
        scores = self.of.take(positions)
        scores.partition(-k)
        return float(scores[-k])

    def shares(self, positions: Array) -> tuple[Array, Array]:
        """Each memory's share of the weight of the terms that occur, and of all, whatever its length."""
        covered, known = np.zeros(len(positions)), 0.0
        for weight, holders, _ in self.postings.values():
            covered += weight * (holders.take(holders.searchsorted(positions), mode="clip") == positions)
            known += weight
        whole = known + self._unknown_terms * _idf(0, len(self._docs))
        return covered / (known or 1), covered / (whole or 1)
