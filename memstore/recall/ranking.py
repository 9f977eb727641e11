"""BM25 over segments. Every posting of every query term is scored, so the top k is exact."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from memstore.recall.context import REACH, Match, best_in_context
from memstore.recall.fusion import POOL, fuse
from memstore.recall.segment import Array, Segment, run_starts
from memstore.recall.shelf import Shelf
from memstore.recall.vectors import Block, Meanings

# Gentler than the usual 1.2 and 0.75: among short notes, a longer one says more; it is not just wordier.
K1 = 0.9
B = 0.4

_BY_WORDS = 50
_AROUND = np.arange(-REACH, REACH + 1)
_NOTHING = np.empty(0, np.int64)


class _Live(NamedTuple):
    """The memories that are live from one expiry to the next, in the order of the shelves."""

    since: float
    until: float
    docs: Array
    lengths: Array
    total_length: int
    # Where each namespace ends.
    ends: Array
    # For each memory on the shelves, its position here or -1. None while nothing has expired.
    positions: Array | None

    def at(self, now: float, expiries: Array) -> "_Live":
        kept = expiries > now
        counted = np.cumsum(kept)
        lengths = self.lengths[kept]
        return _Live(
            since=float(expiries[~kept].max()),
            until=float(expiries[kept].min(initial=math.inf)),
            docs=self.docs[kept],
            lengths=lengths,
            total_length=int(lengths.sum()),
            ends=counted[self.ends - 1],
            positions=np.where(kept, counted - 1, -1),
        )

    def matches(self, positions: Array, scores: Array) -> list[Match]:
        places = positions + REACH * self.ends.searchsorted(positions, side="right")
        return list(map(Match, self.docs[positions].tolist(), places.tolist(), scores.tolist()))


class Corpus:
    """The memories that one recall can see. Its statistics come from them alone, never from other tenants."""

    def __init__(self, shelves: Sequence[Shelf]) -> None:
        self._segments = segments = [segment for shelf in shelves for segment in shelf.segments]
        self._offsets = list(accumulate(map(len, segments), initial=0))
        self._meanings: Meanings | None = None
        self._all = self._latest = _Live(
            since=-math.inf,
            until=min((segment.first_expiry for segment in segments), default=math.inf),
            docs=np.concatenate([segment.docs for segment in segments] or [_NOTHING]),
            lengths=np.concatenate([segment.lengths for segment in segments] or [_NOTHING]),
            total_length=sum(segment.total_length for segment in segments),
            ends=np.fromiter(chain.from_iterable(shelf.sizes.values() for shelf in shelves), int).cumsum(),
            positions=None,
        )

    def meanings(self, block_of: Callable[[Segment], Block]) -> Meanings | None:
        """Its vectors, loaded on first use. None if it has no memory."""
        if self._meanings is None and self._segments:
            self._meanings = Meanings(list(map(block_of, self._segments)), self._offsets)
        return self._meanings

    def top(self, terms: Sequence[int], k: int, now: float) -> list[Match]:
        """Best first. Only a memory that has one of the terms is a match."""
        live = self._live(now)
        scores, contenders = self._contenders(terms, k, live)
        return best_in_context(live.matches(contenders, scores[contenders]), k)

    def top_by_meaning(
        self, terms: Sequence[int], vector: Array, meanings: Meanings, k: int, now: float
    ) -> list[Match]:
        """Best first, among the best by their words and the nearest to the query's vector."""
        live = self._live(now)
        scores, contenders = self._contenders(terms, max(k, _BY_WORDS), live)
        is_live = None if live.positions is None else live.positions >= 0
        near = meanings.near(vector, max(k, POOL), is_live)
        candidates = np.union1d(contenders, near if live.positions is None else live.positions[near])
        if not len(candidates):
            return []
        likeness = meanings.likeness(
            vector, candidates if is_live is None else np.flatnonzero(is_live)[candidates]
        )
        fused = fuse(scores[candidates], likeness)
        return best_in_context(live.matches(candidates[fused > 0], fused[fused > 0]), k)

    def _contenders(self, terms: Sequence[int], k: int, live: _Live) -> tuple[Array, Array]:
        """Each live memory's BM25 score; and the top k with the matches near them, which context can lift."""
        positions, counts, frequencies = self._postings(terms, live)
        if not len(positions):
            return np.zeros(len(live.docs)), _NOTHING
        size = len(live.docs)
        weights = [(K1 + 1) * math.log(1 + (size - df + 0.5) / (df + 0.5)) for df in frequencies]
        gains = live.lengths.take(positions) * (K1 * B * size / live.total_length)
        gains += K1 * (1 - B)
        gains += counts
        np.divide(counts, gains, out=gains)
        gains *= np.repeat(weights, frequencies)
        scores = np.bincount(positions, gains, size)
        best = _best(scores.take(positions), positions, live.docs, k, len(frequencies))
        near = _distinct(np.sort((best[:, None] + _AROUND).clip(0, size - 1), axis=None))
        return scores, near[scores[near] > 0]

    def _live(self, now: float) -> _Live:
        if now < self._all.until:
            return self._all
        live = self._latest
        if not live.since <= now < live.until:
            expiries = np.concatenate([segment.expiries for segment in self._segments])
            live = self._latest = self._all.at(now, expiries)
        return live

    def _postings(self, terms: Sequence[int], live: _Live) -> tuple[Array, Array, list[int]]:
        """Term after term, the positions of its live memories and its counts there; and how many each has."""
        wanted = np.array(terms, np.int64)
        found: list[list[tuple[int, Array, Array]]] = [[] for _ in terms]
        for segment, offset in zip(self._segments, self._offsets, strict=False):
            for term, start, end in segment.find(wanted):
                found[term].append((offset, segment.positions[start:end], segment.counts[start:end]))
        if not any(found):
            return _NOTHING, _NOTHING, []
        offsets, position_parts, count_parts = zip(*chain.from_iterable(found), strict=True)
        positions = np.repeat(offsets, list(map(len, position_parts)))
        positions += np.concatenate(position_parts)
        counts = np.concatenate(count_parts, dtype=np.float64)
        frequencies = [sum(len(part[1]) for part in parts) for parts in found if parts]
        if live.positions is None:
            return positions, counts, frequencies
        positions = live.positions.take(positions)
        kept = positions >= 0
        firsts = list(accumulate(frequencies[:-1], initial=0))
        return positions[kept], counts[kept], np.add.reduceat(kept, firsts, dtype=int).tolist()


def _best(scores: Array, positions: Array, docs: Array, k: int, repeats: int) -> Array:
    """The k best positions. Each may be listed up to `repeats` times, with the same score."""
    if len(scores) > (enough := k * repeats):
        contending = np.flatnonzero(scores >= np.partition(scores, -enough)[-enough])
        scores, positions = scores[contending], positions[contending]
    return _distinct(positions[np.lexsort((docs[positions], -scores))])[:k]


def _distinct(grouped: Array) -> Array:
    return grouped[run_starts(grouped)]
