"""BM25 over segments. Every posting of every query term is scored, so the top k is exact."""

import math
from collections.abc import Sequence

import numpy as np

from memstore.recall.segment import Array, Segment

K1 = 1.2
B = 0.75


class Corpus:
    """The memories that one recall can see. Its statistics come from them alone, never from other tenants."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        self._segments = [segment for segment in segments if len(segment.terms)]
        self._offsets = np.cumsum([0, *map(len, self._segments)]).tolist()
        nothing = [np.empty(0, np.int64)]
        self._docs = np.concatenate([segment.docs for segment in self._segments] or nothing)
        self._lengths = np.concatenate([segment.lengths for segment in self._segments] or nothing)
        self._expiries = np.concatenate([segment.expiries for segment in self._segments] or nothing)
        self._first_expiry = float(self._expiries.min()) if self._segments else math.inf
        self._size = int(np.count_nonzero(self._lengths))
        self._total_length = int(self._lengths.sum())

    def top(self, terms: Sequence[int], k: int, now: float) -> list[tuple[int, float]]:
        """(doc, score), best first. Ties go to the earlier memory."""
        live = self._expiries > now if now >= self._first_expiry else None
        size, total_length = self._size, self._total_length
        if live is not None:
            size, total_length = int(np.count_nonzero(self._lengths[live])), int(self._lengths[live].sum())
        if not (size and terms and k):
            return []
        scores = np.zeros(len(self._docs))
        for positions, counts in self._postings(terms):
            if live is not None:
                positions, counts = positions[live[positions]], counts[live[positions]]
            idf = math.log(1 + (size - len(positions) + 0.5) / (len(positions) + 0.5))
            damping = K1 * (1 - B) + (K1 * B * size / total_length) * self._lengths[positions]
            scores[positions] += (idf * (K1 + 1)) * counts / (counts + damping)
        matched = np.flatnonzero(scores > 0)
        if len(matched) > k:
            matched_scores = scores[matched]
            matched = matched[matched_scores >= np.partition(matched_scores, -k)[-k]]
        best = matched[np.lexsort((self._docs[matched], -scores[matched]))[:k]]
        return list(zip(self._docs[best].tolist(), scores[best].tolist(), strict=True))

    def _postings(self, terms: Sequence[int]) -> list[tuple[Array, Array]]:
        """For each term that occurs, the positions of its memories in this corpus, and its counts there."""
        wanted = np.array(terms, np.int64)
        found: list[list[tuple[int, Array, Array]]] = [[] for _ in terms]
        for offset, segment in zip(self._offsets, self._segments, strict=False):
            slots = segment.terms.searchsorted(wanted)
            for term in np.flatnonzero(segment.terms.take(slots, mode="clip") == wanted).tolist():
                start, end = segment.starts[slots[term] : slots[term] + 2].tolist()
                found[term].append((offset, segment.positions[start:end], segment.counts[start:end]))
        postings = []
        for parts in filter(None, found):
            offsets, positions, counts = zip(*parts, strict=True)
            shifts = np.repeat(offsets, [len(part) for part in positions])
            postings.append((np.concatenate(positions) + shifts, np.concatenate(counts).astype(np.float64)))
        return postings
