"""A linear classifier of passages, for what has no pattern. `training/` makes its weights."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memstore.detect.features import Features, Featuriser, tag_pairs

# Personal data is two labels: once a phone number is withheld, only a private fact is left to hide.
LABELS = (
    "ordinary",
    "credential",
    "identifier",
    "private_fact",
    "money_movement",
    "safety_critical",
    "export",
)
WEIGHTS = Path(__file__).with_name("weights.npz")
# Weights are whole numbers of 1/UNIT and similarities of 1/255, so a sum is the same in any order, on any
# machine.
UNIT = 1024


class Vocabulary:
    """The words that the classifier knows, and for each the few clusters of meaning that it is closest to."""

    def __init__(
        self, words: dict[str, int], clusters: NDArray[np.uint16], closeness: NDArray[np.uint8]
    ) -> None:
        self.words = words
        self.features = Featuriser(words)
        self._clusters = clusters
        self._closeness = closeness
        self.cluster_count = int(clusters.max()) + 1

    def closest(self, rows: NDArray[np.intp]) -> NDArray[np.uint8]:
        """For each cluster, how close the closest word is, so that one telling word is not averaged away."""
        pooled = np.zeros(self.cluster_count, dtype=np.uint8)
        np.maximum.at(
            pooled, self._clusters.take(rows, axis=0).ravel(), self._closeness.take(rows, axis=0).ravel()
        )
        return pooled


class Classifier:
    """Scores a passage for each of `LABELS`."""

    name = "classifier"

    def __init__(self, tier: str = "core") -> None:
        self._vocabulary = vocabulary()
        with np.load(WEIGHTS) as arrays:
            words, named = arrays[f"{tier}_words"], arrays[f"{tier}_named"]
            self._table = np.vstack([words, named])
            self._row_of = dict(zip(_lines(arrays["named"]), count(len(words))))
            # Floats hold these whole numbers and their sums exactly, and multiply faster than integers.
            self._clusters = arrays[f"{tier}_clusters"].astype(np.float64)
            self._bias = arrays[f"{tier}_bias"]
            self.margins: list[float] = arrays[f"{tier}_margins"].tolist()
        self._tag_scores = lru_cache(maxsize=4096)(self._score_tags)

    def probabilities(self, passages: Sequence[str]) -> list[list[float]]:
        return [softmax(self._scores(self._vocabulary.features(passage))) for passage in passages]

    def _scores(self, features: Features) -> list[float]:
        rows = np.array([*features.words, *self._rows(features.phrases)], dtype=np.intp)
        words = np.add.reduce(self._table.take(rows, axis=0), dtype=np.int64)
        clusters = self._vocabulary.closest(rows[: len(features.words)]) @ self._clusters
        scale = features.word_scale
        return [
            (word * scale + cluster / 255 + tags) / UNIT
            for word, cluster, tags in zip(
                words.tolist(), clusters.tolist(), self._tag_scores(features.tags), strict=True
            )
        ]

    def _score_tags(self, tags: frozenset[str]) -> list[float]:
        pairs, scale = tag_pairs(tags)
        total = self._table.take(list(self._rows(pairs)), axis=0).sum(axis=0, dtype=np.int64)
        scores: list[float] = (total * scale + self._bias).tolist()
        return scores

    def _rows(self, names: Iterable[str]) -> Iterator[int]:
        return filter(None, map(self._row_of.get, names))


def softmax(scores: list[float]) -> list[float]:
    top = max(scores)
    powers = [math.exp(score - top) for score in scores]
    total = sum(powers)
    return [power / total for power in powers]


@cache
def vocabulary() -> Vocabulary:
    with np.load(WEIGHTS) as arrays:
        words = dict(zip(_lines(arrays["vocabulary"]), arrays["vocabulary_rows"].tolist(), strict=True))
        return Vocabulary(words, arrays["word_clusters"], arrays["word_closeness"])


@cache
def core_classifier() -> Classifier:
    return Classifier()


def _lines(encoded: NDArray[np.uint8]) -> list[str]:
    return encoded.tobytes().decode().split("\n")
