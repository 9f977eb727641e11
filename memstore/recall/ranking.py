"""Rank memories for a query: by their words, by their meaning, and by what was written beside them.

`Searcher` is the way in. Words are scored by BM25 over every posting of every term, so the top k is exact.
"""

import math
from collections.abc import Callable, Collection, Sequence
from itertools import accumulate, chain
from operator import sub
from typing import NamedTuple

import numpy as np

from memstore.recall.index import Array, Partition, Segment
from memstore.recall.similar import LEAST_ALIKE, PAGE, Ranked
from memstore.recall.vectors import QueryVector, SegmentVectors, VectorIndex
from memstore.recall.wording import picked, shows

# Gentler than the usual 1.2 and 0.75: among short notes, a longer one says more; it is not just wordier.
K1 = 0.9
B = 0.4

# How many postings a `Scorer` caches, at 16 bytes each.
MOST_KEPT_POSTINGS = 2_000_000


class Question(NamedTuple):
    text: str
    terms: list[int]
    # Those of its terms that say who or what it is about.
    names: Collection[int]

    @classmethod
    def read(cls, text: str, terms_of: Callable[[str], list[int]]) -> "Question":
        terms, names = terms_of(text), picked("name", text)
        return cls(text, terms, set(terms_of(names)).intersection(terms) if names else ())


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

    def shares(self, positions: Array, names: Collection[int]) -> tuple[Array, Array, Array, Array]:
        """How much of the query each memory has, whatever its length: `Ranked.covered` and the next three."""
        covered, named, others = np.zeros((3, len(positions)))
        known = 0.0
        for term, (weight, holders, _) in self.postings.items():
            has = holders.take(holders.searchsorted(positions), mode="clip") == positions
            covered += weight * has
            counts = named if term in names else others
            counts += has
            known += weight
        whole = known + self._unknown_terms * _idf(0, len(self._docs))
        named = named / len(names) if names else named + 1
        return covered / (known or 1), covered / (whole or 1), named, others


# Memories written one after another tend to share a subject: "Which team?", "The Wolves!".
# So a match closes this share of its gap to the best match within this many memories of it.
PULL = 0.4
REACH = 2


def best_in_context(docs: Array, places: Array, scores: Array, k: int) -> tuple[Array, Array]:
    """The numbers and scores of the top k matches, once each is drawn towards its best neighbour.

    `places` rise, by one from a live memory to the next and by more than REACH between namespaces.
    No match reaches the neighbour that draws it, so the best is the best by itself. Ties go to the later doc.
    """
    best = scores.copy()
    for step in range(1, REACH + 1):
        within = places[step:] - places[:-step] <= REACH
        np.maximum(best[step:], scores[:-step] * within, out=best[step:])
        np.maximum(best[:-step], scores[step:] * within, out=best[:-step])
    pulled = scores + PULL * (best - scores)
    order = np.lexsort((docs, pulled))[::-1][:k]
    return order, pulled[order]


# Meaning alone finds something only if the nearest memory is at least this alike.
LEAST_LIKENESS = 0.25
# The others that it finds then reach these shares of the nearest one's likeness, and of what that one needed.
_SHARE_OF_BEST = 0.5
_SHARE_OF_LEAST = 0.75
# An embedder of a few dimensions can reach any likeness by chance, and its synonyms should still be found.
_SURE = 0.9


def fuse(words: Array, likeness: Array, query: QueryVector, memories: int) -> Array:
    """Each candidate's score, or 0 if it is no match. `words` is the share of the query's weight that it has.

    Words count for as much as the query is put in the terms of some memory, which shows in either measure.
    "When did Ana sell the boat?" is, and the exact words pick among many memories that are alike.
    "What should I cook?" is not, and a word in common is then mostly chance.
    """
    best_words, best_likeness = float(words.max()), float(likeness.max())
    trust = min(max(best_words, best_likeness), 1) ** 2
    scores = likeness + trust * words / (best_words or 1)
    # A query that shares a word is about the store. Any other must show that its nearest is no accident.
    needed = max(LEAST_LIKENESS, min(query.by_chance(1 if best_words else memories), _SURE))
    is_alike = (best_likeness >= needed) & (
        likeness >= max(_SHARE_OF_BEST * best_likeness, _SHARE_OF_LEAST * needed)
    )
    return np.where((words > 0) | is_alike, scores, 0)


# A request for advice that no memory matches this well is served by preferences, so the nearest are read.
_DIRECT_MATCH = 0.55
_READ_FOR_PREFERENCES = 30
_WORDS_OF_A_REQUEST = 0.2
_PREFERRED = 0.08


def _preference(text: str) -> float:
    """What a note gains in likeness for stating a preference. The speaker's own counts twice."""
    return _PREFERRED * (1 + shows("speaker", text)) if shows("preference", text) else 0


def _with_successor(docs: Array, scores: Array, rows: Array, query: QueryVector) -> Array:
    """The later memory that is most like the best match is a match too, with at least a share of its score.

    An update is often more like the note that it replaces than like the query: "Sold the Focus, got a Kia."
    """
    best, drawn = np.lexsort((docs, scores))[-1], scores.copy()
    likeness = query.likeness(np.einsum("ij,j->i", rows, rows[best])) * (docs > docs[best])
    if likeness[nearest := np.lexsort((docs, likeness))[-1]] >= LEAST_ALIKE:
        drawn[nearest] = max(scores[nearest], PULL * scores[best])
    return drawn


# Up to so many, it is quicker to rank every match than to pick out the best first.
_FEW_POSTINGS = 200
# With vectors, at least this many of the best matches by words are also compared by meaning.
_BY_WORDS = 50
# A term of more than this share of the memories, and this many, says nothing of their subject: "user".
_COMMONPLACE = 0.1
_LEAST_COMMONPLACE = 10
_NOTHING = np.empty(0, np.int64)


class _Unexpired(NamedTuple):
    """The memories that are live from one expiry to the next, in the order of the partitions."""

    since: float
    until: float
    docs: Array
    # Where each namespace ends.
    ends: Array
    # For each memory in the partitions, its position here or -1. None while nothing has expired.
    positions: Array | None
    scorer: Scorer

    def with_neighbours(self, words: Scores, k: int) -> Array:
        """The top k, and the matches near them. Context can lift no other into the top k."""
        near = {at for best in words.best(k).tolist() for at in range(best - REACH, best + REACH + 1)}
        positions = np.array([at for at in sorted(near) if 0 <= at < len(self.docs)], int)
        return positions.compress(words.of[positions] > 0)

    def best(self, positions: Array, scores: Array, k: int) -> tuple[Array, Array]:
        """The top k of these sorted positions and their scores, once neighbours have drawn them up."""
        places = positions + REACH * self.ends.searchsorted(positions, side="right")
        order, pulled = best_in_context(self.docs[positions], places, scores, k)
        return positions[order], pulled

    def near(self, vectors: VectorIndex, vector: Array, k: int) -> Array:
        if self.positions is None:
            return vectors.near(vector, k, None)
        return self.positions.take(vectors.near(vector, k, self.positions >= 0))

    def among_all(self, positions: Array) -> Array:
        return positions if self.positions is None else np.flatnonzero(self.positions >= 0)[positions]


class Searcher:
    """The memories that one recall can see. Its statistics come from them alone, never from other tenants."""

    def __init__(self, partitions: Sequence[Partition]) -> None:
        self._segments = segments = [segment for partition in partitions for segment in partition.segments]
        self._offsets = list(accumulate(map(len, segments), initial=0))
        self._vectors: VectorIndex | None = None
        self._lengths = np.concatenate([segment.lengths for segment in segments] or [_NOTHING])
        self._all = self._latest = _Unexpired(
            since=-math.inf,
            until=min((segment.first_expiry for segment in segments), default=math.inf),
            docs=np.concatenate([segment.docs for segment in segments] or [_NOTHING]),
            ends=np.fromiter(
                chain.from_iterable(partition.sizes.values() for partition in partitions), int
            ).cumsum(),
            positions=None,
            scorer=Scorer(segments, self._lengths, None),
        )

    def __len__(self) -> int:
        return len(self._lengths)

    def vectors(self, of_segment: Callable[[Segment], SegmentVectors]) -> VectorIndex | None:
        """Its vectors, loaded on first use. None if it has no memory."""
        if self._vectors is None and self._segments:
            self._vectors = VectorIndex(list(map(of_segment, self._segments)), self._offsets)
        return self._vectors

    def top(self, question: Question, k: int, now: float) -> list[Ranked]:
        """Best first. Only a memory that has one of the terms is a match."""
        live = self._live(now)
        words = Scores(live.scorer, question.terms, live.docs)
        are_few = sum(len(term.positions) for term in words.postings.values()) <= _FEW_POSTINGS
        matches = (words.of > 0).nonzero()[0] if are_few else live.with_neighbours(words, k)
        positions, scores = live.best(matches, words.of[matches], k)
        return _ranked(
            live.docs[positions], scores, words.of[positions], *words.shares(positions, question.names)
        )

    def top_by_meaning(
        self,
        question: Question,
        query: QueryVector,
        vectors: VectorIndex,
        k: int,
        now: float,
        texts: Callable[[list[int]], list[str]],
    ) -> list[Ranked]:
        """Best first, among the best by their words and the nearest to the query. `texts` reads docs."""
        live = self._live(now)
        words = Scores(live.scorer, question.terms, live.docs)
        by_words = live.with_neighbours(words, max(k, _BY_WORDS))
        candidates = np.union1d(by_words, live.near(vectors, query.vector, k))
        if not len(candidates):
            return []
        cosines, rows = vectors.nearest_passages(query.vector, live.among_all(candidates))
        # Not BM25, by which the shorter of two memories with the same words beats the one that is meant.
        covered, explained, named, others = words.shares(candidates, question.names)
        docs, likeness, unit_rows = live.docs[candidates], query.likeness(cosines), vectors.unit_rows(rows)
        if max(explained.max(), likeness.max()) < _DIRECT_MATCH and shows("request", question.text):
            nearest = np.lexsort((docs, likeness))[-_READ_FOR_PREFERENCES:]
            likeness[nearest] += list(map(_preference, texts(docs[nearest].tolist())))
            is_match = fuse(explained, likeness, query, len(live.docs)) > 0
            fused = is_match * (likeness + _WORDS_OF_A_REQUEST * explained)
            named[:] = 1  # a preference need not name Rome to bear on a trip there
        else:
            fused = fuse(explained, likeness, query, len(live.docs))
        drawn = _with_successor(docs, fused, unit_rows, query)
        positions, scores = live.best(candidates[drawn > 0], drawn[drawn > 0], k)
        chosen = candidates.searchsorted(positions)
        best = unit_rows[chosen]
        pages = (best[start : start + PAGE] for start in range(0, len(best), PAGE))
        mutual = chain.from_iterable(query.likeness(page @ page.T).tolist() for page in pages)
        columns = (column[chosen] for column in (fused, covered, explained, named, others, likeness))
        ranked = _ranked(docs[chosen], scores, *columns)
        return [hit._replace(likeness=row) for hit, row in zip(ranked, mutual, strict=True)]

    def resembling(
        self, terms: Sequence[int], meaning: tuple[QueryVector, VectorIndex] | None, k: int, now: float
    ) -> tuple[dict[int, float | None], set[int]]:
        """The k best docs by words and the k nearest, each with its likeness; and the commonplace terms."""
        live = self._live(now)
        words = Scores(live.scorer, terms, live.docs)
        most = max(_COMMONPLACE * len(live.docs), _LEAST_COMMONPLACE)
        common = {term for term, postings in words.postings.items() if len(postings.positions) > most}
        best = words.best(k)
        if meaning is None:
            return dict.fromkeys(live.docs[best].tolist()), common
        query, vectors = meaning
        candidates = np.union1d(best, live.near(vectors, query.vector, k))
        likeness = query.likeness(vectors.nearest_passages(query.vector, live.among_all(candidates))[0])
        kept = np.union1d(candidates.searchsorted(best), np.argsort(-likeness, kind="stable")[:k])
        return dict(zip(live.docs[candidates[kept]].tolist(), likeness[kept].tolist(), strict=True)), common

    def _live(self, now: float) -> _Unexpired:
        if now < self._all.until:
            return self._all
        live = self._latest
        if not live.since <= now < live.until:
            live = self._latest = self._unexpired(now)
        return live

    def _unexpired(self, now: float) -> _Unexpired:
        expiries = np.concatenate([segment.expiries for segment in self._segments])
        kept = expiries > now
        counted = np.cumsum(kept)
        positions = np.where(kept, counted - 1, -1)
        return _Unexpired(
            since=float(expiries[~kept].max()),
            until=float(expiries[kept].min(initial=math.inf)),
            docs=self._all.docs[kept],
            ends=counted[self._all.ends - 1],
            positions=positions,
            scorer=Scorer(self._segments, self._lengths[kept], positions),
        )


def _ranked(*columns: Array) -> list[Ranked]:
    return list(map(Ranked, *(column.tolist() for column in columns)))
