"""The `semantic` tier of recall: a sentence model reorders what the words found. It stores nothing."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from memstore.embedding import Embedder, shared_embedder
from memstore.recall.context import Match, best_in_context
from memstore.recall.ranking import Corpus
from memstore.recall.segment import Array

# How many memories the model reads for one query, unless k is larger.
POOL = 50
# The shares of a score: likeness token by token, likeness as a whole, and BM25 as a fraction of the best.
TOKENS, SENTENCE, WORDS = 0.65, 0.2, 0.15
# A memory that shares no word with the query is a hit only if its sentence is at least this alike.
LEAST_LIKENESS = 0.25
_MOST_REMEMBERED_TOKENS = 40_000  # 30 MB with a MiniLM


class _Reading(NamedTuple):
    """Unit vectors: one for the whole text, and one for each of its tokens."""

    sentence: Array
    tokens: Array


def candidates(corpus: Corpus, terms: Sequence[int], k: int, now: float) -> list[Match]:
    """The best matches with their BM25 scores, and if they are few, the newest of the other memories."""
    size = max(k, POOL)
    contenders = {match.doc: match for match in corpus.contenders(terms, size, now)}
    pool = [contenders[match.doc] for match in best_in_context(contenders.values(), size)]
    if len(pool) < POOL:
        pool += [match for match in corpus.newest(POOL, now) if match.doc not in contenders]
    return pool[:size]


class Reranker:
    """Threads may share one."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        # By digest of the text, least recently used first. Only ever in this process's memory.
        self._readings: OrderedDict[bytes, _Reading] = OrderedDict()
        self._remembered_tokens = 0
        self._lock = threading.Lock()

    def top(self, query: str, pool: Sequence[Match], texts: Sequence[str], k: int) -> list[Match]:
        """`texts` has one item for each match in the pool. The model reads them and the query, no more."""
        if not (pool and query.strip()):
            return []
        asked = _reading(self._embedder.embed_tokens([query])[0])
        best_bm25 = max(match.score for match in pool) or 1.0
        rescored = []
        for match, reading in zip(pool, self._read(texts), strict=True):
            by_sentence, by_tokens = _likeness(asked, reading)
            if match.score or by_sentence >= LEAST_LIKENESS:
                score = TOKENS * by_tokens + SENTENCE * by_sentence + WORDS * match.score / best_bm25
                rescored.append(match._replace(score=score))
        return best_in_context(rescored, k)

    def _read(self, texts: Sequence[str]) -> list[_Reading]:
        keys = [hashlib.blake2b(text.encode(), digest_size=16).digest() for text in texts]
        with self._lock:
            readings = {key: self._readings[key] for key in keys if key in self._readings}
        unread = {key: text for key, text in zip(keys, texts, strict=True) if key not in readings}
        states = self._embedder.embed_tokens(list(unread.values()))
        readings.update(zip(unread, map(_reading, states), strict=True))
        self._remember(readings)
        return [readings[key] for key in keys]

    def _remember(self, readings: dict[bytes, _Reading]) -> None:
        with self._lock:
            for key, reading in readings.items():
                if self._readings.pop(key, None) is None:
                    self._remembered_tokens += len(reading.tokens) + 1
                self._readings[key] = reading
            while self._remembered_tokens > _MOST_REMEMBERED_TOKENS:
                self._remembered_tokens -= len(self._readings.popitem(last=False)[1].tokens) + 1


@lru_cache(maxsize=2)
def shared_reranker(model: str) -> Reranker:
    return Reranker(shared_embedder(model))


def _likeness(asked: _Reading, memory: _Reading) -> tuple[float, float]:
    """From 0 to 1: of the two sentences, and of each asked token with the memory's closest, on average."""
    if not (len(asked.tokens) and len(memory.tokens)):
        return 0.0, 0.0
    pairs = asked.tokens.astype(np.float32) @ memory.tokens.astype(np.float32).T
    return max(float(asked.sentence @ memory.sentence), 0.0), max(float(pairs.max(axis=1).mean()), 0.0)


def _reading(states: Array) -> _Reading:
    # The first and the last token only mark the text's ends.
    return _Reading(_unit(states.mean(axis=0)), _unit(states[1:-1]).astype(np.float16))


def _unit(vectors: Array) -> Array:
    unit: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return unit
