"""Whether a private fact is about health or about the rest of a private life.

The classifier has one label for both, so the words decide. A word that is in neither list counts for the
list that it lies near among the classifier's word vectors, as `embezzlement` does near `fraud`.
"""

import re
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from memstore.detect.classifier import shipped_classifier
from memstore.detect.keywords import WORDS, Keywords, is_common_word, listed
from memstore.values.normalise import Normalised

_WORDS = {
    "health": "{health}, {more_health}".format_map(WORDS),
    "private": "{private_life}, {more_private_life}".format_map(WORDS),
}
# Cosines to the nearest listed word. It takes more to settle on a kind than to keep the other one open.
_CLEAR = 0.75
_POSSIBLE = 0.6
# Its vector lies near the words for pay, but it is as often a dose or an age.
_SMALL_NUMBER = re.compile(r"(?<!\S)\d\d?(?!\S)")
# Where a sentence goes on to a second thing that it says of somebody.
_FURTHER_CLAIM = re.compile(
    r"(?:[;,]|\b(?:and|but|who|y|pero|und|aber|et|mais)) +(?:(?:s?he|they|also|now|only|still|her|his) )*"
    r"(?=(?:is|was|are|am|has|had|have|can(?:not)?|got|went|spent|took|did|made|[a-z]{2,}(?:s|ed)"
    r"|ist|hat|est|tiene) \w)"
)
# An abbreviation, or what somebody takes or has: PrEP, TB, on Suboxone.
_TREATMENT = re.compile(
    r"\b(?:[A-Z][a-z]?[A-Z]{1,4}"
    r"|(?:(?<=\bon )|(?<=\bhas )|(?<=\btakes )|(?<=\btaking ))[A-Za-z]{5,}(?<!ed))\b"
)


def kinds_of_passage(sentences: Iterable[tuple[str, bool]]) -> tuple[str, ...]:
    """Given each sentence and whether it states a private fact. A fact of no clear kind may be of either."""
    kinds: set[str] = set()
    for sentence, is_fact in sentences:
        nearness = _lexicon().nearness(Normalised(sentence))
        kinds.update(kind for kind, cosine in nearness.items() if cosine >= _POSSIBLE)
        if len(kinds) == len(_WORDS) or (
            is_fact and (max(nearness.values()) < _CLEAR or _says_more(sentence))
        ):
            return tuple(_WORDS)
    return tuple(kinds)


def _says_more(sentence: str) -> bool:
    """Whether a part of a fact is of no known kind. No list has every drug, faith or turn of phrase."""
    nearness = _lexicon().nearness
    claims = _FURTHER_CLAIM.split(sentence)
    if len(claims) > 1 and any(max(nearness(Normalised(claim)).values()) < _CLEAR for claim in claims):
        return True
    # Most of these are drugs or conditions, so beside health they raise no doubt.
    unlisted = [name for name in _TREATMENT.findall(sentence) if not is_common_word(name)]
    return any(max(nearness(Normalised(name)).values()) < 1 for name in unlisted) and (
        nearness(Normalised(sentence))["health"] < _CLEAR
    )


class _Lexicon:
    def __init__(self) -> None:
        self._keywords = Keywords(_WORDS)
        self._classifier = shipped_classifier()
        # The vectors vary most in how sensitive a word is. Whitening lets what it is about count as much.
        sample = self._classifier.some_vectors()
        spread, axes = np.linalg.eigh(np.cov(sample.T))
        self._centre, self._whitening = sample.mean(axis=0), axes / np.sqrt(spread)
        self._typical = [self._directions(self._whole_words(words)) for words in _WORDS.values()]

    def nearness(self, view: Normalised) -> dict[str, float]:
        """For each kind, 1 if a word of its list is there, or else the best cosine of a word on its side."""
        words = self._directions(self._classifier.vectors(_SMALL_NUMBER.sub("", view.cased)))
        cosines = np.array([(words @ typical.T).max(axis=1) for typical in self._typical])
        best = np.where(cosines == cosines.max(axis=0), cosines, 0).max(axis=1)
        found = self._keywords.find(view)
        return {kind: 1 if kind in found else cosine for kind, cosine in zip(_WORDS, best, strict=True)}

    def _whole_words(self, words: str) -> NDArray[np.float32]:
        """Less any ending, and any word that is known only in pieces: those stand for other words too."""
        spelt = (Normalised(word.rstrip("*")).cased for word in listed(words) if word[0] != "*")
        return np.concatenate([rows for rows in map(self._classifier.vectors, spelt) if len(rows) == 1])

    def _directions(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        whitened = (vectors - self._centre) @ self._whitening
        directions: NDArray[np.float32] = whitened / np.linalg.norm(whitened, axis=1, keepdims=True)
        return directions


@cache
def _lexicon() -> _Lexicon:
    return _Lexicon()
