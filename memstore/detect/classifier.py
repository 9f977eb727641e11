"""Score sentences for what has no pattern. A score is log-odds. `training/` makes the weights.

A small network reads every sentence, in microseconds. A transformer takes milliseconds, so it reads only
those that the network is in doubt about, and their scores then come from both.
"""

import math
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memstore.detect.tokens import EDGE, Tokeniser
from memstore.detect.transformer import Transformer

# Personal data is two labels: once a phone number is withheld, only a private fact is left to hide.
LABELS = ("credential", "identifier", "private_fact", "money_movement", "safety_critical", "export")
DATA = Path(__file__).with_name("data")
# The network is in doubt between these scores, less the cost of the text's length.
DOUBT = -1.5, 3.0
# Other languages get no second opinion, and the network knows them less well. Their scores lose this much.
NOT_ENGLISH = 0.5
# Only a text's strongest sentences count, and length counts against them only so far. So no amount of
# ordinary text adds up to an alarm, or buries a clear sentence.
STRONGEST = 3
MOST_SENTENCES = 64
# BLAS shares a product of more rows among threads, which costs more than it saves.
_BLOCK = 24
# With more sentences at once, the transformer's arrays no longer fit the processor's cache.
_DOUBTS = 8


class Classifier:
    """The network has token vectors, a convolution over three tokens, pooling, and one hidden layer."""

    def __init__(self, folder: Path = DATA) -> None:
        self._folder = folder
        with np.load(folder / "network.npz") as saved:
            self._tokenise = Tokeniser(saved["pieces"].tobytes().decode().split("\n"))
            self._vectors, self._english = saved["vectors"], saved["english"]
            self._convolution = saved["convolution"].reshape(3, self._vectors.shape[1], -1)
            self._convolution_bias = saved["convolution_bias"]
            self._hidden, self._hidden_bias = saved["hidden"], saved["hidden_bias"]
            self._output, self._output_bias = saved["output"], saved["output_bias"]
            self._length_cost, self._network_weight = saved["calibration"].tolist()

    def scores(self, sentences: Sequence[str]) -> list[list[float]]:
        """By the network, each normalised sentence's score for each of `LABELS`."""
        scores: list[list[float]] = []
        for start in range(0, len(sentences), _BLOCK):
            hidden = np.maximum(
                self._pooled(sentences[start : start + _BLOCK]).dot(self._hidden) + self._hidden_bias, 0
            )
            scores += (hidden.dot(self._output) + self._output_bias).tolist()
        for index, sentence in enumerate(sentences):
            if max(scores[index]) >= DOUBT[0] and not self.is_english(sentence):
                scores[index] = [score - NOT_ENGLISH for score in scores[index]]
        return scores

    def second_opinions(self, sentences: Sequence[str]) -> list[list[float]]:
        """By both stages, the scores of English sentences."""
        blocks = (sentences[start : start + _DOUBTS] for start in range(0, len(sentences), _DOUBTS))
        together = self._network_weight * np.array(self.scores(sentences))
        together += np.concatenate(list(map(self._transformer.scores, blocks)))
        scores: list[list[float]] = together.tolist()
        return scores

    def is_english(self, sentence: str) -> bool:
        """Each token has a vote, by how much commoner it is in English than in other languages."""
        return bool(self._english[self._tokenise(sentence)].sum() > 0)

    def length_cost(self, sentences: int) -> float:
        """What a text of so many sentences loses from its score, since each is a chance to be wrong."""
        return float(self._length_cost * math.log(min(sentences, MOST_SENTENCES)))

    @cached_property
    def _transformer(self) -> Transformer:
        with np.load(self._folder / "transformer.npz") as saved:
            return Transformer(saved)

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
        # Each distinct token is multiplied once, for each of the three places that it takes in a window.
        distinct: dict[int, int] = {}
        at = np.array([distinct.setdefault(row, len(distinct)) for row in rows])
        vectors = self._vectors.take(list(distinct), axis=0).astype(np.float32)
        blocks = (vectors[start : start + 3 * _BLOCK] for start in range(0, len(vectors), 3 * _BLOCK))
        left, middle, right = np.concatenate([block @ self._convolution for block in blocks], axis=1)
        responses = left.take(at[:-2], axis=0) + middle.take(at[1:-1], axis=0) + right.take(at[2:], axis=0)
        strongest = np.array([np.maximum.reduce(responses[start:end]) for start, end in spans])
        # Every other stretch between these bounds is an edge.
        sums = np.add.reduceat(vectors[at[1:]], [bound for span in spans for bound in span])[::2]
        means = sums / np.array([[end - start] for start, end in spans], np.float32)
        return np.concatenate((np.maximum(strongest + self._convolution_bias, 0), means), axis=1)


@cache
def shipped_classifier() -> Classifier:
    return Classifier()
