"""One decision about a text for each class, and the passages to withhold for it.

The classifier has one label for health and for the rest of a private life, so a passage's words decide its
kind. A word that is in neither list counts for the list that it lies near among the classifier's word
vectors, as `embezzlement` does near `fraud`.
"""

import math
import re
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from heapq import nlargest
from itertools import chain, islice, pairwise

import numpy as np

from memstore.detect.classifier import DOUBT, LABELS, STRONGEST, Floats, shipped_classifier
from memstore.detect.finding import Extent, Finding
from memstore.detect.keywords import WORDS, Keywords, either, is_common_word, listed, near
from memstore.detect.sentences import Quota, is_prose, sentences
from memstore.detect.shapes import is_reference
from memstore.model.classes import VALUE_CLASSES
from memstore.values.normalise import MASK, Normalised, Span

_CLASSES = {"identifier": "pii", "private_fact": "pii"}

# Once a memory is sensitive, a doubt about another sentence costs no refusal, and a miss would leak.
_WITHHELD_FROM = math.log(0.15 / 0.85)
# Up to so many sentences between two private facts are taken to be about the same thing.
_GAP = 3
_REFERS_BACK = re.compile(r"(?:it|that|this|they)(?:'s|'re| is| was| are)\b")
_NAMES_A_SECRET = re.compile(r"(?:pass(?:wor[dt]|code|phrase|e)|\bpin|contrasena)s?[:*]*$")
_BULLET = re.compile(r"(?<!\S)[#*-]+ ")
_TOKEN = re.compile(r"[^\x00-\x20\"'(`\x7f-\U0010ffff](?:[!-~]*[^\x00-\x20.,;:?\"')`\x7f-\U0010ffff])?")
_NUMBER = re.compile(r"(?:\D*\d){5}")
# Stars at the edge of a word are emphasis.
_PASSWORD = re.compile(r"(?=.{6})(?=.*[A-Za-z])(?=.*(?:\d|[!#$%^&]\w|\w\*+\w))")
_OTHER_SECRET = re.compile(
    r"(?<!\S)\d{3,}\b|phrase|answer|question|\bwords?\b|frase|respuesta|antwort|reponse|[답答]"
)
# A sentence with none of these only talks about a value.
_SIGN_OF = {
    "credential": re.compile(
        r'\d|\w[!#$%^&*]|\w-\w+-\w|["「]|pass[wc]|crypt|restor|recover|recuper|'
        rf"(?:\b(?:zero|one|two|three|four|five|six|seven|eight|nine)\W+){{3}}|{_OTHER_SECRET.pattern}"
    ),
    "identifier": re.compile(r"[\d@]"),
}
# In `week 5125` or `build 20412` the number says which, and is no such sign. In `this week 5125` it may be.
_NUMBERED = re.compile(rf"(?<!this )(?<!next )(?<!the )\b{either('numbered')} #?\d{{3,6}}(?![\w-]| \d)")

_KINDS = {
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


def _is_around_a_mask(token: re.Match[str]) -> bool:
    """The user and the host of `postgres://app1:<value>@db:5432` are no further values."""
    text, (start, end) = token.string, token.span()
    return text.startswith(f":{MASK}", end) or (start > 0 and text.startswith(f"{MASK}@", start - 1))


def classify(
    masked: Iterable[tuple[Normalised, Sequence[Span]]],
    counts: Callable[[str, float], bool],
    least: float,
    quota: Quota | None,
) -> list[list[Finding]]:
    """Each text's findings, as if it were alone. Each stage reads the sentences of all at once, for speed.

    `counts` says whether a confidence is enough for a class. None under `least` is.
    """
    classifier, texts = shipped_classifier(), [Passages(*text) for text in masked]
    scores = iter(classifier.scores([sentence for text in texts for sentence in text.sentences]))
    for text in texts:
        text.scores = list(islice(scores, len(text.sentences)))
        text.best = max(map(max, text.scores), default=-math.inf)
    doubts = [text.doubts(quota or Quota()) for text in texts]
    asked = list(dict.fromkeys(chain(*doubts)))
    opinions = dict(zip(asked, classifier.second_opinions(asked), strict=True)) if asked else {}
    return [
        list(text.findings({one: opinions[one] for one in own}, counts)) if own or text.reaches(least) else []
        for text, own in zip(texts, doubts, strict=True)
    ]


class Passages:
    """The sentences of a text whose located values are masked. `credentials` are the masks of that class."""

    def __init__(self, view: Normalised, credentials: Sequence[Span]) -> None:
        self._view = view
        self._credentials = credentials
        self._classifier = shipped_classifier()
        self._spans = sentences(view.cased)
        self.sentences = texts = [view.cased[start:end] for start, end in self._spans]
        # A secret may stand on the line after its name. The two are read as one, and always doubted.
        self._named = [at for at, s in enumerate(texts[:-1], 1) if _NAMES_A_SECRET.search(s[-20:].lower())]
        for at in reversed(self._named):
            texts[at] = _BULLET.sub("", f"{texts[at - 1].rstrip(':*')}: {texts[at]}")
        # The network's, once `classify` has asked it.
        self.scores: list[list[float]] = []
        self.best = -math.inf
        self._cost = self._classifier.length_cost(len(texts) or 1)

    def reaches(self, least: float) -> bool:
        """Whether the network's scores could add up to this confidence. For most texts they cannot."""
        odds = min(len(self.scores), STRONGEST) * math.exp(min(self.best - self._cost, 30))
        return bool(self.scores) and round(odds / (1 + odds), 3) >= least

    def findings(
        self, second_opinions: Mapping[str, list[float]], counts: Callable[[str, float], bool]
    ) -> Iterator[Finding]:
        by_label = zip(*map(second_opinions.get, self.sentences, self.scores), strict=True)
        for name, scores, firsts in zip(LABELS, by_label, zip(*self.scores, strict=True), strict=True):
            sensitivity = _CLASSES.get(name, name)
            # Leaving sentences out can only lower a confidence, so first try with all of them.
            if not counts(sensitivity, self._confidence(nlargest(STRONGEST, scores))):
                continue
            ranked = sorted(range(len(scores)), key=scores.__getitem__, reverse=True)
            possible = (scores[at] for at in ranked if self._could_hold(name, at))
            strongest = list(islice(possible, STRONGEST))
            if not (strongest and counts(sensitivity, confidence := self._confidence(strongest))):
                continue
            is_value = sensitivity in VALUE_CLASSES
            chosen = [
                at
                for at, score in enumerate(scores)
                if score >= min(strongest[0], 0) or (is_value and max(score, firsts[at]) >= _WITHHELD_FROM)
                if self._could_hold(name, at)
            ]
            facts = frozenset(chosen)
            for span, extent in self._places(name, chosen):
                kinds = self._kinds(span, facts) if name == "private_fact" else ()
                place = self._view.original(*span)
                yield Finding("classifier", sensitivity, place, extent, confidence, kinds=kinds)

    def doubts(self, quota: Quota) -> list[str]:
        """The strongest of the doubtful sentences. The rest keep the network's scores."""
        low, high = DOUBT[0] + self._cost, DOUBT[1] + self._cost
        if self.best < low and not self._named:
            return []
        doubts = [
            (score, name, at)
            for at, scores in enumerate(self.scores)
            if max(scores) >= low
            for name, score in zip(LABELS, scores, strict=True)
            if low <= score < high
        ]
        doubts += [(low, "credential", at) for at in self._named]
        asked: list[str] = []
        for _, name, at in sorted(doubts, reverse=True):
            if not quota.left:
                break
            text = self.sentences[at]
            if text not in asked and self._could_hold(name, at) and self._classifier.is_english(text):
                asked.append(text)
                quota.left -= 1
        return asked

    def _confidence(self, scores: Iterable[float]) -> float:
        """The chance that the text has a label, given its strongest sentences' scores. Their odds add up."""
        odds = sum(math.exp(min(score - self._cost, 30)) for score in scores)
        return round(odds / (1 + odds), 3)

    def _kinds(self, passage: Span, facts: frozenset[int]) -> tuple[str, ...]:
        inside = range(*(bisect_left(self._spans, (edge,)) for edge in passage))
        return kinds_of_passage((self._view.cased[slice(*self._spans[at])], at in facts) for at in inside)

    def _could_hold(self, name: str, index: int) -> bool:
        """Whether the sentence is prose, and has a value left to hide if the label is about one."""
        start, end = self._spans[index]
        if not is_prose(self._view.cased, start, end):
            return False
        if self._is_located(name, index):
            return bool(self._values(name, index))
        sentence = self._view.cased[start:end]
        if name == "credential" and self._stands_out(index):
            values = (self._view.cased[slice(*value)] for value in self._values(name, index))
            if all(map(is_reference, values)):  # types and variables, as in `password: Float32Array`
                return False
        if name == "credential" and MASK in sentence:
            # The mask is another class's value, and the classifier may have taken it for the secret.
            return self._classifier.scores([sentence.replace(MASK, "")])[0][LABELS.index(name)] >= 0
        sign = _SIGN_OF.get(name)
        return not sign or bool(sign.search(_NUMBERED.sub("", self._view.lower[start:end])))

    def _is_located(self, name: str, index: int) -> bool:
        """Whether a pattern has found a value of this kind in the sentence."""
        start, end = self._spans[index]
        if name == "credential":
            return near(self._credentials, start + 1, end - 1, 0, 0)
        return name == "identifier" and MASK in self._view.cased[start:end]

    def _values(self, name: str, index: int) -> list[Span]:
        shape = _PASSWORD if name == "credential" else _NUMBER
        tokens = _TOKEN.finditer(self._view.cased, *self._spans[index])
        return [token.span() for token in tokens if shape.match(token[0]) and not _is_around_a_mask(token)]

    def _places(self, name: str, chosen: list[int]) -> Iterator[tuple[Span, Extent]]:
        if name == "private_fact":
            yield from ((span, Extent.UNSURE) for span in self._passages(chosen))
            return
        for index in chosen:
            span = self._spans[index]
            if name not in ("credential", "identifier"):
                yield span, Extent.NO_VALUE
            elif self._is_located(name, index) or (name == "credential" and self._stands_out(index)):
                yield from ((value, Extent.VALUE) for value in self._values(name, index))
            else:
                yield from ((passage, Extent.UNSURE) for passage in self._passages([index]))

    def _stands_out(self, index: int) -> bool:
        """Whether the secret is surely one of the tokens that look like passwords, and not words or a PIN."""
        span = self._spans[index]
        return bool(self._values("credential", index)) and not _OTHER_SECRET.search(self._view.lower, *span)

    def _passages(self, chosen: list[int]) -> Iterator[Span]:
        """Runs of these sentences, each with a next one that refers back: "It's her heart again"."""
        first = chosen[0]
        for index, following in pairwise([*chosen, sys.maxsize]):
            if following - index > _GAP + 1:
                after = self._spans[index + 1 : index + 2]
                last = index + bool(after and _REFERS_BACK.match(self._view.lower, after[0][0]))
                yield self._spans[first][0], self._spans[last][1]
                first = following


def kinds_of_passage(sentences: Iterable[tuple[str, bool]]) -> tuple[str, ...]:
    """Given each sentence and whether it states a private fact. A fact of no clear kind may be of either."""
    kinds: set[str] = set()
    for sentence, is_fact in sentences:
        nearness = _lexicon().nearness(sentence)
        kinds.update(kind for kind, cosine in nearness.items() if cosine >= _POSSIBLE)
        is_unclear = is_fact and max(nearness.values()) < _CLEAR
        if len(kinds) == len(_KINDS) or is_unclear or (is_fact and _says_more(sentence)):
            return tuple(_KINDS)
    return tuple(kinds)


def _says_more(sentence: str) -> bool:
    """Whether a part of a fact is of no known kind. No list has every drug, faith or turn of phrase."""
    nearness = _lexicon().nearness
    claims = _FURTHER_CLAIM.split(sentence)
    if len(claims) > 1 and any(max(nearness(claim).values()) < _CLEAR for claim in claims):
        return True
    # Most of these are drugs or conditions, so beside health they raise no doubt.
    unlisted = [name for name in _TREATMENT.findall(sentence) if not is_common_word(name)]
    has_unknown = any(max(nearness(name).values()) < 1 for name in unlisted)
    return has_unknown and nearness(sentence)["health"] < _CLEAR


class _Lexicon:
    def __init__(self) -> None:
        self._keywords = Keywords(_KINDS)
        self._classifier = shipped_classifier()
        # The vectors vary most in how sensitive a word is. Whitening lets what it is about count as much.
        sample = self._classifier.some_vectors()
        spread, axes = np.linalg.eigh(np.cov(sample.T))
        self._centre, self._whitening = sample.mean(axis=0), axes / np.sqrt(spread)
        self._typical = [self._directions(self._whole_words(words)) for words in _KINDS.values()]

    def nearness(self, text: str) -> dict[str, float]:
        """For each kind, 1 if a word of its list is there, or else the best cosine of a word on its side."""
        view = Normalised(text)
        words = self._directions(self._classifier.vectors(_SMALL_NUMBER.sub("", view.cased)))
        cosines = np.array([(words @ typical.T).max(axis=1) for typical in self._typical])
        best = np.where(cosines == cosines.max(axis=0), cosines, 0).max(axis=1)
        found = self._keywords.find(view)
        return {kind: 1 if kind in found else cosine for kind, cosine in zip(_KINDS, best, strict=True)}

    def _whole_words(self, words: str) -> Floats:
        """Less any ending, and any word that is known only in pieces: those stand for other words too."""
        spelt = (Normalised(word.rstrip("*")).cased for word in listed(words) if word[0] != "*")
        return np.concatenate([rows for rows in map(self._classifier.vectors, spelt) if len(rows) == 1])

    def _directions(self, vectors: Floats) -> Floats:
        whitened = (vectors - self._centre) @ self._whitening
        directions: Floats = whitened / np.linalg.norm(whitened, axis=1, keepdims=True)
        return directions


_lexicon = cache(_Lexicon)
