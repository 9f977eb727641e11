"""Score sentences for what has no pattern. A score is log-odds. `training/` makes the weights.

A small network reads every sentence, in microseconds. A transformer takes milliseconds, so it reads only
those that the network is in doubt about, and their scores then come from both.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from memstore.detect.tokens import EDGE, Tokeniser, WordPieces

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
HEADS = 12

Floats = NDArray[np.float32]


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
            pooled = self._pooled(sentences[start : start + _BLOCK])
            hidden = np.maximum(pooled.dot(self._hidden) + self._hidden_bias, 0)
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
    def _transformer(self) -> "Transformer":
        with np.load(self._folder / "transformer.npz") as saved:
            return Transformer(saved)

    def vectors(self, text: str) -> Floats:
        """One for each token of a normalised text."""
        return np.array(self._vectors[self._tokenise(text)], np.float32)

    def some_vectors(self) -> Floats:
        """An even sample of the vocabulary."""
        return np.array(self._vectors[::16], np.float32)

    def _pooled(self, sentences: Sequence[str]) -> Floats:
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


shipped_classifier = cache(Classifier)


class Transformer:
    """A fine-tuned MiniLM, on NumPy: BERT's layers, the mean of the last one, and a linear head.

    Each matrix is saved as bytes, with a scale for each row. A layer's arrays are stacked with the others'.
    """

    def __init__(self, saved: Mapping[str, NDArray[np.generic]]) -> None:
        self._tokenise = WordPieces(saved["pieces"].tobytes().decode().split("\n"))
        self._words = saved["words"].astype(np.int8, copy=False)  # left as bytes: a sentence needs few
        self._arrays: dict[str, Floats] = {
            name: saved[name].astype(np.float32) for name in saved if name not in ("pieces", "words")
        }
        for name in ("ask", "merge", "widen", "narrow"):
            self._arrays[name] *= self._arrays.pop(f"{name}_scale")[:, None]

    def scores(self, sentences: Sequence[str]) -> Floats:
        """Each sentence's score for each label. Their tokens share the products, and nothing is padded."""
        tokens = list(map(self._tokenise, sentences))
        bounds = list(pairwise(accumulate(map(len, tokens), initial=0)))
        rows, arrays = np.concatenate(tokens), self._arrays
        places = np.concatenate([arrays["places"][: len(each)] for each in tokens])
        states = self._normed(self._words[rows] * arrays["words_scale"][rows, None] + places, 0)
        for layer in range(len(arrays["ask"])):
            asked = self._linear("ask", layer, states)
            attended = np.concatenate([_attention(asked[start:end]) for start, end in bounds])
            states = self._normed(states + self._linear("merge", layer, attended), 2 * layer + 1)
            widened = _gelu(self._linear("widen", layer, states))
            states = self._normed(states + self._linear("narrow", layer, widened), 2 * layer + 2)
        means = np.array([states[start:end].mean(axis=0) for start, end in bounds])
        scores: Floats = means @ arrays["head"] + arrays["head_bias"]
        return scores

    def _linear(self, name: str, layer: int, states: Floats) -> Floats:
        result: Floats = states @ self._arrays[name][layer]
        result += self._arrays[f"{name}_bias"][layer]
        return result

    def _normed(self, states: Floats, index: int) -> Floats:
        states -= states.mean(axis=1, keepdims=True)
        states /= np.sqrt(np.einsum("ij,ij->i", states, states)[:, None] / states.shape[1] + 1e-12)
        states *= self._arrays["norm"][index]
        states += self._arrays["norm_bias"][index]
        return states


def _attention(asked: Floats) -> Floats:
    """Of one sentence, given each token's queries, keys and values side by side."""
    queries, keys, values = asked.reshape(len(asked), 3, HEADS, -1).transpose(1, 2, 0, 3)
    scores = queries @ keys.transpose(0, 2, 1) * keys.shape[2] ** -0.5
    weights = np.exp(scores - scores.max(axis=2, keepdims=True))
    attended: Floats = weights @ values / weights.sum(axis=2, keepdims=True)
    return attended.transpose(1, 0, 2).reshape(len(asked), -1)


def _gelu(states: Floats) -> Floats:
    """x (1 + tanh(x (a + b x²))) / 2, in one array: a new one for each step takes longer than the sums."""
    result = np.square(states)
    result *= 0.0356774
    result += 0.7978846
    result *= states
    np.tanh(result, out=result)
    result += 1
    result *= states
    result *= 0.5
    return result
