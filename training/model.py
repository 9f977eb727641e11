"""Multinomial logistic regression over the features of `memstore.detect.features`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax

from memstore.detect.classifier import LABELS, UNIT, Vocabulary
from memstore.detect.features import tag_pairs

# The scale of each block of features sets how freely its weights may grow. Chosen by cross-validation.
SCALES = {
    "word": 0.7,
    "meaning": 1.4,
    "phrase": 0.7,
    "concept": 0.6,
    "cluster": 0.8,
    "embedding": 2.0,
    "bias": 3.0,
}
INVERSE_PENALTY = 3.0


@dataclass
class Design:
    """The features of every example, in blocks of columns.

    A word has a weight of its own (`word`) and one that follows from its vector (`meaning`). The second is
    how a word that the corpus never uses gets a weight. Both fold into one number for each word and label.
    """

    blocks: dict[str, np.ndarray | sparse.csr_array]
    phrases: list[str]
    concepts: list[str]


def design(texts: Sequence[str], vocabulary: Vocabulary, vectors: np.ndarray) -> Design:
    features = [vocabulary.features(text) for text in texts]
    word_scales = [each.word_scale for each in features]
    words = _indicators([each.words for each in features], range(len(vectors)), word_scales)
    phrases = _seen_twice([each.phrases for each in features])
    pairs, pair_scales = zip(*(tag_pairs(each.tags) for each in features), strict=True)
    concepts = _seen_twice(pairs)
    blocks = {
        "word": words,
        "meaning": words @ vectors,
        "phrase": _indicators([each.phrases for each in features], phrases, word_scales),
        "concept": _indicators(pairs, concepts, pair_scales),
        "cluster": sparse.csr_array(vocabulary.closest(features).astype(np.float32) / 255),
        "bias": np.ones((len(texts), 1), dtype=np.float32),
    }
    return Design(blocks, phrases, concepts)


def fit(blocks: dict, labels: np.ndarray, importance: np.ndarray, rows: np.ndarray) -> dict[str, np.ndarray]:
    """The weights of each block, fitted on the given rows."""
    scaled = [block[rows] * SCALES[name] for name, block in blocks.items()]
    cuts = np.cumsum([block.shape[1] for block in scaled])
    truth = np.eye(len(LABELS), dtype=np.float32)[labels[rows]]
    counts_as = importance[rows, None].astype(np.float32)

    def split(flat: np.ndarray) -> list[np.ndarray]:
        return np.split(flat.reshape(-1, len(LABELS)).astype(np.float32), cuts[:-1])

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(sum(block @ part for block, part in zip(scaled, split(flat), strict=True)), axis=1)
        error = (np.exp(logs) - truth) * counts_as
        gradient = np.vstack([block.T @ error for block in scaled]).ravel() + flat / INVERSE_PENALTY
        return flat @ flat / (2 * INVERSE_PENALTY) - (logs * truth * counts_as).sum(
            dtype=np.float64
        ), gradient

    start = np.zeros(cuts[-1] * len(LABELS))
    best = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100, "maxcor": 5}).x
    return {name: part * SCALES[name] for name, part in zip(blocks, split(best), strict=True)}


def scores(blocks: dict, weights: dict[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
    return sum(block[rows] @ weights[name] for name, block in blocks.items())


def shipped(weights: dict[str, np.ndarray], vectors: np.ndarray) -> dict[str, np.ndarray]:
    """The arrays that `Classifier` reads."""
    parts = {
        "words": weights["word"] + vectors @ weights["meaning"],
        "named": np.vstack([weights["phrase"], weights["concept"]]),
        "clusters": weights["cluster"],
        "bias": weights["bias"][0],
    }
    arrays = {name: np.round(part * UNIT).astype(np.int16) for name, part in parts.items()}
    if "embedding" in weights:
        arrays["embedding"] = weights["embedding"]
    return arrays


def _seen_twice(names: Sequence) -> list[str]:
    counts = Counter(name for each in names for name in each)
    return sorted(name for name, count in counts.items() if count > 1)


def _indicators(present: Sequence, columns: Sequence, scales: Sequence[float]) -> sparse.csr_array:
    column_of = {name: column for column, name in enumerate(columns)}
    rows = [sorted(column_of[name] for name in names if name in column_of) for names in present]
    lengths = [len(row) for row in rows]
    values = np.repeat(scales, lengths).astype(np.float32)
    indices = [column for row in rows for column in row]
    return sparse.csr_array((values, indices, np.cumsum([0, *lengths])), shape=(len(rows), len(columns)))
