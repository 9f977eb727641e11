"""A linear classifier of passages, for what has no pattern. `training/` makes its weights."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import chain, count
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
_BATCH = 128


class Vocabulary:
    """The words that the classifier knows, and for each the few clusters of meaning that it is closest to."""

    def __init__(
        self, words: dict[str, int], clusters: NDArray[np.uint16], closeness: NDArray[np.uint8]
    ) -> None:
        self.words = words
        self.features = Featuriser(words)
        self._clusters = clusters.astype(np.intp)
        self._closeness = closeness
        self.cluster_count = int(clusters.max()) + 1

    def closest(self, passages: Sequence[Features]) -> NDArray[np.float64]:
        """How close each passage's closest word is to each cluster. One telling word is not averaged away."""
        rows = np.fromiter(chain.from_iterable(features.words for features in passages), np.intp)
        cells = self._clusters.take(rows, axis=0)
        if len(passages) > 1:
            starts = np.arange(len(passages)) * self.cluster_count
            cells += starts.repeat([len(features.words) for features in passages])[:, None]
        pooled = np.zeros(len(passages) * self.cluster_count, dtype=np.uint8)
        np.maximum.at(pooled, cells.ravel(), self._closeness.take(rows, axis=0).ravel())
        return pooled.reshape(len(passages), -1).astype(np.float64)


class Classifier:
    """Scores a passage for each of `LABELS`."""

    name = "classifier"

    def __init__(self, tier: str = "core") -> None:
        self._vocabulary = vocabulary()
        with np.load(WEIGHTS) as arrays:
            words, named = arrays[f"{tier}_words"], arrays[f"{tier}_named"]
            # The last row is zero. It starts every sum, since `reduceat` cannot add up nothing.
            self._table = np.vstack([words, named, np.zeros_like(words[:1])])
            self._row_of = dict(zip(_lines(arrays["named"]), count(len(words))))
            # Floats hold these whole numbers and their sums exactly, and multiply faster than integers.
            self._clusters = arrays[f"{tier}_clusters"].astype(np.float64)
            self._bias: list[int] = arrays[f"{tier}_bias"].tolist()
            self.margins: list[float] = arrays[f"{tier}_margins"].tolist()
        # Most passages have one of a few sets of tags.
        self._pair_rows = lru_cache(maxsize=4096)(self._rows_of_pairs)

    def _rows_of_pairs(self, tags: frozenset[str]) -> tuple[list[int], float]:
        pairs, scale = tag_pairs(tags)
        return [-1, *filter(None, map(self._row_of.get, pairs))], scale

    def probabilities(self, passages: Sequence[str]) -> list[list[float]]:
        batches = (passages[start : start + _BATCH] for start in range(0, len(passages), _BATCH))
        return [softmax(scores) for batch in batches for scores in self._scores(batch)]

    def _scores(self, passages: Sequence[str]) -> list[list[float]]:
        features = list(map(self._vocabulary.features, passages))
        rows: list[int] = []
        starts, scales = [], []
        for each in features:
            pair_rows, pair_scale = self._pair_rows(each.tags)
            starts.append(len(rows))
            rows += [-1, *each.words, *filter(None, map(self._row_of.get, each.phrases))]
            starts.append(len(rows))
            rows += pair_rows
            scales.append((each.word_scale, pair_scale))
        taken = self._table.take(np.fromiter(rows, np.intp, len(rows)), axis=0)
        sums = np.add.reduceat(taken, starts, dtype=np.int64).tolist()
        clusters = (self._vocabulary.closest(features) @ self._clusters).tolist()
        return [
            [
                (word * word_scale + pair * pair_scale + cluster / 255 + bias) / UNIT
                for word, pair, cluster, bias in zip(*parts, self._bias, strict=True)
            ]
            for (word_scale, pair_scale), *parts in zip(scales, sums[::2], sums[1::2], clusters, strict=True)
        ]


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
