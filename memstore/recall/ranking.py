"""BM25 over segments. Every posting of every query term is scored, so the top k is exact."""

import math
from collections.abc import Callable, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from memstore.recall.alike import PAGE, Ranked
from memstore.recall.context import REACH, best_in_context
from memstore.recall.fusion import fuse
from memstore.recall.segment import Array, Segment, run_starts
from memstore.recall.shelf import Shelf
from memstore.recall.vectors import Block, Meanings
from memstore.recall.yardstick import Probe

# Gentler than the usual 1.2 and 0.75: among short notes, a longer one says more; it is not just wordier.
K1 = 0.9
B = 0.4

_BY_WORDS = 50
# A term of more than this share of the memories, and this many, says nothing of their subject: "user".
_COMMONPLACE = 0.1
_LEAST_COMMONPLACE = 10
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

    def best(self, positions: Array, scores: Array, k: int) -> tuple[Array, list[float]]:
        """The top k of these sorted positions and their scores, once context has had its say."""
        places = positions + REACH * self.ends.searchsorted(positions, side="right")
        order, pulled = best_in_context(self.docs[positions], places, scores, k)
        return positions[order], pulled.tolist()

    def near(self, meanings: Meanings, vector: Array, k: int) -> Array:
        if self.positions is None:
            return meanings.near(vector, k, None)
        return self.positions.take(meanings.near(vector, k, self.positions >= 0))

    def on_shelves(self, positions: Array) -> Array:
        return positions if self.positions is None else np.flatnonzero(self.positions >= 0)[positions]


class _Postings(NamedTuple):
    """Term after term, the sorted positions of its live memories and its counts there."""

    positions: Array
    counts: Array
    # The terms that occur on the shelves, and how many live memories have each.
    terms: list[int]
    frequencies: list[int]


class _Words:
    """BM25 of one query, for every live memory."""

    def __init__(self, postings: _Postings, live: _Live) -> None:
        self._postings, self._docs = postings, live.docs
        self._weights = [self._idf(df) if df else 0 for df in postings.frequencies]
        gains = live.lengths.take(postings.positions) * (K1 * B * len(live.docs) / (live.total_length or 1))
        gains += K1 * (1 - B)
        gains += postings.counts
        np.divide(postings.counts, gains, out=gains)
        gains *= np.repeat([(K1 + 1) * weight for weight in self._weights], postings.frequencies)
        self.scores = np.bincount(postings.positions, gains, len(live.docs))

    def _idf(self, df: int) -> float:
        return math.log(1 + (len(self._docs) - df + 0.5) / (df + 0.5))

    def weight_of(self, terms: int) -> float:
        """The score of a memory of average length that has each of the query's terms once."""
        return sum(self._weights) + (terms - sum(map(bool, self._weights))) * self._idf(0) or 1

    def best(self, k: int) -> Array:
        positions = self._postings.positions
        scores = self.scores.take(positions)
        # A position is listed once for each term that it has.
        if len(scores) > (enough := k * len(self._weights)):
            contending = np.flatnonzero(scores >= np.partition(scores, -enough)[-enough])
            scores, positions = scores[contending], positions[contending]
        return _distinct(positions[np.lexsort((-self._docs[positions], -scores))])[:k]

    def contenders(self, k: int) -> Array:
        """The top k, and the matches near them. Context can lift no other into the top k."""
        near = _distinct(np.sort((self.best(k)[:, None] + _AROUND).clip(0, len(self._docs) - 1), axis=None))
        return near[self.scores[near] > 0]

    def shares(self, positions: Array, terms: int) -> tuple[list[float], list[float]]:
        """Each memory's share of the weight of the terms that occur, and of all, whatever its length."""
        covered, end = np.zeros(len(positions)), 0
        for weight, df in zip(self._weights, self._postings.frequencies, strict=True):
            holders, end = self._postings.positions[end : end + df], end + df
            if df:
                covered[holders.take(holders.searchsorted(positions), mode="clip") == positions] += weight
        return (covered / (sum(self._weights) or 1)).tolist(), (covered / self.weight_of(terms)).tolist()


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

    def top(self, terms: Sequence[int], k: int, now: float) -> list[Ranked]:
        """Best first. Only a memory that has one of the terms is a match."""
        live = self._live(now)
        words = _Words(self._postings(terms, live), live)
        contenders = words.contenders(k)
        positions, scores = live.best(contenders, words.scores[contenders], k)
        docs, own = live.docs[positions].tolist(), words.scores[positions].tolist()
        return list(map(Ranked, docs, scores, own, *words.shares(positions, len(terms))))

    def top_by_meaning(
        self, terms: Sequence[int], probe: Probe, meanings: Meanings, k: int, now: float
    ) -> list[Ranked]:
        """Best first, among the best by their words and the nearest to the query's vector."""
        live = self._live(now)
        words = _Words(self._postings(terms, live), live)
        candidates = np.union1d(words.contenders(max(k, _BY_WORDS)), live.near(meanings, probe.vector, k))
        if not len(candidates):
            return []
        cosines, rows = meanings.nearest_passages(probe.vector, live.on_shelves(candidates))
        # Not BM25, by which the shorter of two memories with the same words beats the one that is meant.
        shares = np.array(words.shares(candidates, len(terms))[1])
        fused = fuse(shares, probe.likeness(cosines), probe, len(live.docs))
        positions, scores = live.best(candidates[fused > 0], fused[fused > 0], k)
        chosen = candidates.searchsorted(positions)
        vectors = meanings.unit_rows(rows[chosen])
        pages = (vectors[start : start + PAGE] for start in range(0, len(vectors), PAGE))
        mutual = chain.from_iterable(probe.likeness(page @ page.T) for page in pages)
        docs, own = live.docs[positions].tolist(), fused[chosen].tolist()
        return list(map(Ranked, docs, scores, own, *words.shares(positions, len(terms)), mutual))

    def resembling(
        self, terms: Sequence[int], meaning: tuple[Probe, Meanings] | None, k: int, now: float
    ) -> tuple[dict[int, float | None], set[int]]:
        """The k best docs by words and the k nearest, each with its likeness; and the commonplace terms."""
        live = self._live(now)
        postings = self._postings(terms, live)
        most = max(_COMMONPLACE * len(live.docs), _LEAST_COMMONPLACE)
        common = {term for term, df in zip(postings.terms, postings.frequencies, strict=True) if df > most}
        best = _Words(postings, live).best(k)
        if meaning is None:
            return dict.fromkeys(live.docs[best].tolist()), common
        probe, meanings = meaning
        candidates = np.union1d(best, live.near(meanings, probe.vector, k))
        likeness = probe.likeness(meanings.nearest_passages(probe.vector, live.on_shelves(candidates))[0])
        kept = np.union1d(candidates.searchsorted(best), np.argsort(-likeness, kind="stable")[:k])
        return dict(zip(live.docs[candidates[kept]].tolist(), likeness[kept].tolist(), strict=True)), common

    def _live(self, now: float) -> _Live:
        if now < self._all.until:
            return self._all
        live = self._latest
        if not live.since <= now < live.until:
            expiries = np.concatenate([segment.expiries for segment in self._segments])
            live = self._latest = self._all.at(now, expiries)
        return live

    def _postings(self, terms: Sequence[int], live: _Live) -> _Postings:
        wanted = np.array(terms, np.int64)
        found: list[list[tuple[int, Array, Array]]] = [[] for _ in terms]
        for segment, offset in zip(self._segments, self._offsets, strict=False):
            for term, start, end in segment.find(wanted):
                found[term].append((offset, segment.positions[start:end], segment.counts[start:end]))
        if not any(found):
            return _Postings(_NOTHING, np.empty(0), [], [])
        offsets, position_parts, count_parts = zip(*chain.from_iterable(found), strict=True)
        positions = np.repeat(offsets, list(map(len, position_parts)))
        positions += np.concatenate(position_parts)
        counts = np.concatenate(count_parts, dtype=np.float64)
        frequencies = [sum(len(part[1]) for part in parts) for parts in found if parts]
        present = [term for term, parts in zip(terms, found, strict=True) if parts]
        if live.positions is None:
            return _Postings(positions, counts, present, frequencies)
        positions = live.positions.take(positions)
        kept = positions >= 0
        firsts = list(accumulate(frequencies[:-1], initial=0))
        return _Postings(
            positions[kept], counts[kept], present, np.add.reduceat(kept, firsts, dtype=int).tolist()
        )


def _distinct(grouped: Array) -> Array:
    return grouped[run_starts(grouped)]
