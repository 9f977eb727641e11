"""The study's lexical scorers: no stemming and no stop words. `Store.recall` does not use them."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache

from rank_bm25 import BM25Okapi

from memstore.evaluate.case import Fields

Scorer = Callable[[str, Sequence[str]], list[float]]

_TOKEN = re.compile(r"\b[a-z0-9]+\b")


def tokens(text: str) -> list[str]:
    """An underscore is no word boundary, so `verify_first` gives no token, as in the study."""
    return _TOKEN.findall(text.lower())


def joined(memory: Fields, keys: Iterable[str]) -> str:
    """The named fields that the memory has, as one text."""
    values = (memory[key] for key in keys if key in memory)
    return " ".join(" ".join(map(str, value)) if isinstance(value, list) else str(value) for value in values)


class _PositiveBM25(BM25Okapi):  # type: ignore[misc]
    """The stock idf goes negative for a word in most memories, which in a store of three is common."""

    def _calc_idf(self, nd: Mapping[str, int]) -> None:
        self.idf = {word: math.log(1 + (self.corpus_size - df + 0.5) / (df + 0.5)) for word, df in nd.items()}


@lru_cache(maxsize=4)  # every query of a pool reads the same few indexes
def _bm25_index(texts: tuple[str, ...]) -> _PositiveBM25 | None:
    documents = [tokens(text) for text in texts]
    # With no word at all, rank-bm25 would divide by a mean length of zero.
    return _PositiveBM25(documents, k1=1.5, b=0.75) if any(documents) else None


def bm25(query: str, texts: Sequence[str]) -> list[float]:
    index = _bm25_index(tuple(texts))
    return [0.0] * len(texts) if index is None else list(map(float, index.get_scores(tokens(query))))


def tfidf(query: str, texts: Sequence[str]) -> list[float]:
    documents = [Counter(tokens(text)) for text in texts]
    frequencies = Counter(word for document in documents for word in document)
    idf = {word: math.log((len(documents) + 1) / (df + 1)) + 1 for word, df in frequencies.items()}

    def unit_vector(counts: Counter[str]) -> dict[str, float]:
        weights = {word: count * idf.get(word, 1.0) for word, count in counts.items()}
        length = math.hypot(*weights.values())
        return {word: weight / length for word, weight in weights.items()}

    asked = unit_vector(Counter(tokens(query)))
    return [
        math.fsum(weight * vector.get(word, 0.0) for word, weight in asked.items())
        for vector in map(unit_vector, documents)
    ]
