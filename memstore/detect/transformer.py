"""The classifier's second stage: a fine-tuned MiniLM, on NumPy. It reads English, and is slow but careful."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from memstore.values.normalise import MASK

Floats = NDArray[np.float32]

HEADS = 12
MOST_TOKENS = 256  # no sentence of prose has more, since a long one is cut in several
_WORD = re.compile(rf"[a-z0-9]+|{MASK}+|\S")
_LONGEST_PIECE = 18
_MOST_PIECES = 6  # of one word: the rest of a hash says nothing more


class WordPieces:
    """BERT's tokeniser, for normalised text. A located value is one `[MASK]`."""

    def __init__(self, pieces: Sequence[str]) -> None:
        self._rows = {piece: row for row, piece in enumerate(pieces)}

    def __call__(self, sentence: str) -> list[int]:
        pieces = [piece for word in _WORD.findall(sentence.lower()) for piece in self._pieces(word)]
        return [self._rows[piece] for piece in ("[CLS]", *pieces[: MOST_TOKENS - 2], "[SEP]")]

    def _pieces(self, word: str) -> Iterator[str]:
        """The longest known pieces, from left to right. Every ASCII letter and digit is one."""
        if not word.isascii() or word[0] == MASK or word[0] not in self._rows:
            yield "[MASK]" if word[0] == MASK else word if word in self._rows else "[UNK]"
            return
        for joint in ("", *["##"] * (_MOST_PIECES - 1)):
            end = min(len(word), _LONGEST_PIECE)
            while joint + word[:end] not in self._rows:
                end -= 1
            yield joint + word[:end]
            if not (word := word[end:]):
                return


class Transformer:
    """BERT's layers, the mean of the last one, and a linear head.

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
