"""A linear classifier of passages, for what has no pattern. `training/` makes its weights."""

import math
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memstore.detect.features import Features, Featuriser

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
# Weights are whole numbers of 1/UNIT and similarities of 1/255, so a sum is the same in any order, on any machine.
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
        """For each cluster, how close the closest of these words is. One telling word is not averaged away."""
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
            self._row_of = {name: row for row, name in enumerate(_lines(arrays["named"]), start=1)}
            # Floats hold these whole numbers and their sums exactly, and multiply faster than integers.
            self._words, self._named, self._clusters = (
                arrays[f"{tier}_{part}"].astype(np.float64) for part in ("words", "named", "clusters")
            )
            self._bias = arrays[f"{tier}_bias"].astype(np.float64)
            self.margin = float(arrays[f"{tier}_margin"])

    def probabilities(self, passages: Sequence[str]) -> list[list[float]]:
        return [softmax(self._scores(self._vocabulary.features(passage)).tolist()) for passage in passages]

    def _scores(self, features: Features) -> NDArray[np.float64]:
        rows = np.fromiter(features.words, dtype=np.intp)
        words = self._words.take(rows, axis=0).sum(axis=0) + self._sum(features.phrases)
        scores: NDArray[np.float64] = (
            words * features.word_scale
            + self._sum(features.concepts) * features.concept_scale
            + self._vocabulary.closest(rows) @ self._clusters / 255
            + self._bias
        )
        return scores / UNIT

    def _sum(self, names: Collection[str]) -> NDArray[np.float64]:
        rows = list(filter(None, map(self._row_of.get, names)))
        total: NDArray[np.float64] = self._named.take(rows, axis=0).sum(axis=0)
        return total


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
