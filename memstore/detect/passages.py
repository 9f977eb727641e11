"""One decision about a text for each class, and the passages to withhold for it."""

import re
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from memstore.classes import VALUE_CLASSES
from memstore.detect.classifier import LABELS, shipped_classifier
from memstore.detect.fact_kinds import kinds_of_passage
from memstore.detect.finding import Extent, Finding
from memstore.detect.keywords import near
from memstore.detect.sentences import is_prose, sentences
from memstore.values.normalise import MASK, Normalised, Span

DETECTOR = "classifier"
_CLASSES = {"identifier": "pii", "private_fact": "pii"}

# Once a memory is sensitive, a doubt about another sentence costs no refusal, and a miss would leak.
_DOUBT = 0.15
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


def _is_around_a_mask(token: re.Match[str]) -> bool:
    """The user and the host of `postgres://app1:<value>@db:5432` are no further values."""
    text, (start, end) = token.string, token.span()
    return text.startswith(f":{MASK}", end) or (start > 0 and text.startswith(f"{MASK}@", start - 1))


class Passages:
    """The sentences of a text whose located values are masked. `credentials` are the masks of that class."""

    def __init__(self, view: Normalised, credentials: Sequence[Span]) -> None:
        self._view = view
        self._credentials = credentials
        self._classifier = shipped_classifier()
        self._spans = sentences(view.cased)
        texts = [view.cased[start:end] for start, end in self._spans]
        for index, heading in enumerate(texts[:-1]):
            if _NAMES_A_SECRET.search(heading[-20:].lower()):  # it may stand on the next line
                texts[index + 1] = _BULLET.sub("", f"{heading.rstrip(':*')}: {texts[index + 1]}")
        self._scores = self._classifier.scores(texts)

    def findings(self, counts: Callable[[str, float], bool], least: float) -> Iterator[Finding]:
        """`counts` says whether a confidence is enough for a class. None under `least` is."""
        if not self._scores or self._classifier.ceiling(self._scores) < least:
            return
        for label, scores in enumerate(zip(*self._scores, strict=True)):
            name, sensitivity = LABELS[label], _CLASSES.get(LABELS[label], LABELS[label])
            # Leaving sentences out can only lower a confidence, so first try with all of them.
            if not counts(sensitivity, self._confidence(label, scores)):
                continue
            read = {index: score for index, score in enumerate(scores) if self._could_hold(name, index)}
            if not (read and counts(sensitivity, confidence := self._confidence(label, [*read.values()]))):
                continue
            best = max(read.values())
            doubt = _DOUBT if sensitivity in VALUE_CLASSES else 0.5
            chosen = [
                index
                for index, score in read.items()
                if score == best or self._classifier.confidence(label, [score]) >= doubt
            ]
            facts = frozenset(chosen)
            for span, extent in self._places(name, chosen):
                kinds = self._kinds(span, facts) if name == "private_fact" else ()
                place = self._view.original(*span)
                yield Finding(DETECTOR, sensitivity, place, extent, confidence, kinds=kinds)

    def _kinds(self, passage: Span, facts: frozenset[int]) -> tuple[str, ...]:
        inside = range(*(bisect_left(self._spans, (edge,)) for edge in passage))
        return kinds_of_passage((self._view.cased[slice(*self._spans[at])], at in facts) for at in inside)

    def _confidence(self, label: int, scores: Sequence[float]) -> float:
        return self._classifier.confidence(label, scores, len(self._spans))

    def _could_hold(self, name: str, index: int) -> bool:
        """Whether the sentence is prose, and has a value left to hide if the label is about one."""
        start, end = self._spans[index]
        if not is_prose(self._view.cased, start, end):
            return False
        if self._is_located(name, index):
            return bool(self._values(name, index))
        sentence = self._view.cased[start:end]
        if name == "credential" and MASK in sentence:
            # The mask is another class's value, and the classifier may have taken it for the secret.
            return self._classifier.confidences(sentence.replace(MASK, ""))[name] >= 0.5
        return name not in _SIGN_OF or bool(_SIGN_OF[name].search(self._view.lower, start, end))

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
