"""A small network that scores a sentence, for what has no pattern. `training/` makes its weights."""

import math
from collections.abc import Sequence
from functools import cache
from heapq import nlargest
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memstore.detect.tokens import EDGE, Tokeniser
from memstore.values.normalise import Normalised

# Personal data is two labels: once a phone number is withheld, only a private fact is left to hide.
LABELS = ("credential", "identifier", "private_fact", "money_movement", "safety_critical", "export")
WEIGHTS = Path(__file__).with_name("weights.npz")
# BLAS shares a product of more rows among threads, which costs more than it saves.
_BLOCK = 8
# Only a memory's strongest sentences count, and length counts against them only so far. So no amount of
# ordinary text adds up to an alarm, or buries a clear sentence.
_STRONGEST = 3
_MOST_SENTENCES = 64


class Classifier:
    """Token vectors, a convolution over three tokens, pooling, and one hidden layer."""

    def __init__(self, weights: Path = WEIGHTS) -> None:
        with np.load(weights) as saved:
            self._tokenise = Tokeniser(saved["pieces"].tobytes().decode().split("\n"))
            self._vectors = saved["vectors"]
            self._convolution, self._convolution_bias = saved["convolution"], saved["convolution_bias"]
            self._hidden, self._hidden_bias = saved["hidden"], saved["hidden_bias"]
            self._output, self._output_bias = saved["output"], saved["output_bias"]
            self._slope, self._length_cost, *self._offsets = saved["calibration"].tolist()

    def confidences(self, text: str) -> dict[str, float]:
        """For a short text, read as one sentence, the confidence of each label."""
        [scores] = self.scores([Normalised(text).cased])
        return {name: self.confidence(label, [scores[label]]) for label, name in enumerate(LABELS)}

    def scores(self, sentences: Sequence[str]) -> list[list[float]]:
        """Each normalised sentence's score for each of `LABELS`. `confidence` says what they amount to."""
        scores: list[list[float]] = []
        for start in range(0, len(sentences), _BLOCK):
            hidden = np.maximum(
                self._pooled(sentences[start : start + _BLOCK]).dot(self._hidden) + self._hidden_bias, 0
            )
            scores += (hidden.dot(self._output) + self._output_bias).tolist()
        return scores

    def vectors(self, text: str) -> NDArray[np.float32]:
        """One for each token of a normalised text."""
        vectors: NDArray[np.float32] = self._vectors[self._tokenise(text)].astype(np.float32)
        return vectors

    def some_vectors(self) -> NDArray[np.float32]:
        """An even sample of the vocabulary."""
        sample: NDArray[np.float32] = self._vectors[::16].astype(np.float32)
        return sample

    def _pooled(self, sentences: Sequence[str]) -> NDArray[np.float32]:
        """For each sentence, each filter's strongest response and then the mean of its tokens' vectors."""
        rows, spans = [EDGE], []
        for tokens in map(self._tokenise, sentences):
            spans.append((len(rows) - 1, len(rows) - 1 + len(tokens)))
            rows += [*tokens, EDGE]
        rows += [EDGE] * ((2 - len(rows)) % _BLOCK)
        vectors = self._vectors.take(rows, axis=0).astype(np.float32)
        windows = np.concatenate((vectors[:-2], vectors[1:-1], vectors[2:]), axis=1)
        blocks = windows.reshape(-1, _BLOCK, windows.shape[1]) @ self._convolution
        responses = blocks.reshape(len(windows), -1)
        strongest = np.array([np.maximum.reduce(responses[start:end]) for start, end in spans])
        # Every other stretch between these bounds is an edge.
        sums = np.add.reduceat(vectors[1:], [bound for span in spans for bound in span])[::2]
        means = sums / np.array([[end - start] for start, end in spans], np.float32)
        return np.concatenate((np.maximum(strongest + self._convolution_bias, 0), means), axis=1)

    def ceiling(self, scores: Sequence[Sequence[float]]) -> float:
        """No label's confidence for these sentences is higher. It costs less than any one of them."""
        strength = max(map(max, scores)) + math.log(min(len(scores), _STRONGEST))
        return _chance(self._slope * strength + max(self._offsets))

    def confidence(self, label: int, scores: Sequence[float], sentences: int = 1) -> float:
        """The chance that a memory of so many sentences has the label, given their scores for it."""
        strength, length = evidence(scores, sentences)
        return _chance(self._slope * strength - self._length_cost * length + self._offsets[label])


def _chance(log_odds: float) -> float:
    return round(0.5 + 0.5 * math.tanh(log_odds / 2), 3)


def evidence(scores: Sequence[float], sentences: int) -> tuple[float, float]:
    """What a confidence rests on: the strength of the best sentences, and the log of their number."""
    if sentences == 1:
        return scores[0], 0.0
    best = nlargest(_STRONGEST, scores)
    strength = best[0] + math.log(sum([math.exp(score - best[0]) for score in best]))
    return strength, math.log(min(sentences, _MOST_SENTENCES))


@cache
def shipped_classifier() -> Classifier:
    return Classifier()
