"""Turn the classifier's probabilities for a text's passages into findings."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from memstore.detect import shapes
from memstore.detect.features import NOT_A_WORD, VALUE_SHAPES, shape_of
from memstore.detect.finding import Extent
from memstore.detect.keywords import near
from memstore.detect.normalise import MASK, Normalised, Span
from memstore.detect.sentences import sentences

# The class of each of the classifier's labels.
_CLASSES = ("", "credential", "pii", "pii", "money_movement", "safety_critical", "export")
_CREDENTIAL, _IDENTIFIER, _FACT = 1, 2, 3

_SHORT_NOTE = 300
# A dosing note may be about one patient. With this much doubt, it is withheld as well as flagged.
_SECOND_LABEL = 0.25
_SUSPECT_NEIGHBOUR = 0.2
_SECRET_IN_WORDS = re.compile(
    r"phrase|answer|question|\bwords?\b|frase|respuesta|antwort|reponse|답|答|[\"「]"
)
_REFERS_BACK = re.compile(r"(?:it|that|this|they)(?:'s|'re| is| was| are)\b")


class Judged(NamedTuple):
    span: Span
    sensitivity: str
    extent: Extent
    confidence: float


class Passages:
    """The sentences of a text whose located values are masked, and then a short text as a whole."""

    def __init__(self, view: Normalised, credentials: Sequence[Span]) -> None:
        self._view = view
        self._credentials = credentials  # where the masks stand for credentials
        self._sentences = sentences(view.cased)
        self._spans = list(self._sentences)
        if 1 < len(self._spans) <= 3 and len(view.cased) <= _SHORT_NOTE:
            self._spans.append((self._spans[0][0], self._spans[-1][1]))
        self.texts = [view.cased[start:end] for start, end in self._spans]

    def judge(self, odds: Mapping[str, list[float]], margin: float, least: float) -> list[Judged]:
        """`odds` holds the probabilities for each of `texts`. Nothing under `least` confidence is reported."""
        found = []
        for index, text in enumerate(self.texts):
            whole = index == len(self._sentences)
            if whole and any(judged.confidence >= 0.5 for judged in found):
                break
            for label, confidence in _labels(odds[text], margin, least):
                if label > _FACT:
                    found.append(Judged(self._spans[index], _CLASSES[label], Extent.NO_VALUE, confidence))
                elif not (whole and MASK in text):
                    found += [
                        Judged(span, _CLASSES[label], extent, confidence)
                        for span, extent in self._values(index, label, odds)
                    ]
        return found

    def _values(self, index: int, label: int, odds: Mapping[str, list[float]]) -> list[tuple[Span, Extent]]:
        start, end = self._spans[index]
        tokens = {} if label == _FACT else self._value_shaped(start, end)
        if label == _CREDENTIAL and near(self._credentials, start + 1, end - 1, 0, 0):
            return [
                (span, Extent.VALUE)
                for span, shape in tokens.items()
                if shape in ("<random>", "<passwordlike>")
            ]
        if label == _IDENTIFIER and MASK in self.texts[index]:
            return [
                (span, Extent.VALUE)
                for span in tokens
                if len(shapes.digits(self._view.cased[slice(*span)])) > 4
            ]
        if label == _CREDENTIAL and not _SECRET_IN_WORDS.search(self._view.lower, start, end):
            if any("digits" not in shape for shape in tokens.values()):
                return [(span, Extent.VALUE) for span in tokens]
        if index < len(self._sentences):
            # The value may be in the sentence next door: "Ana is off sick. It's her heart again."
            if index and self._is_suspect(index - 1, odds):
                start = self._spans[index - 1][0]
            if index + 1 < len(self._sentences):
                after = self._spans[index + 1]
                pending = label == _CREDENTIAL and not tokens
                if (
                    pending
                    or self._is_suspect(index + 1, odds)
                    or _REFERS_BACK.match(self._view.lower, after[0])
                ):
                    end = after[1]
        return [((start, end), Extent.UNSURE)]

    def _is_suspect(self, index: int, odds: Mapping[str, list[float]]) -> bool:
        text = self.texts[index]
        return MASK not in text and sum(odds[text][_CREDENTIAL : _FACT + 1]) >= _SUSPECT_NEIGHBOUR

    def _value_shaped(self, start: int, end: int) -> dict[Span, str]:
        tokens = {}
        for match in NOT_A_WORD.finditer(self._view.cased, start, end):
            if (shape := shape_of(match[0])) in VALUE_SHAPES:
                first = match.end() - len(match[0].lstrip("\"'(`"))
                tokens[first, match.start() + len(match[0].rstrip(".,;:?\"')`"))] = str(shape)
        return tokens


def _labels(odds: list[float], margin: float, least: float) -> Iterator[tuple[int, float]]:
    """The likeliest sensitive label, and any second one that would hide a value, with their confidence."""
    best = odds.index(max(odds[1:]), 1)
    # Training sets the margin so that a confidence of one half is the default threshold.
    against = odds[0] * math.exp(margin)
    confidence = round((1 - odds[0]) / (1 - odds[0] + against), 3)
    if confidence < least:
        return
    yield best, confidence
    for label in (_CREDENTIAL, _FACT):
        if label != best and odds[label] >= _SECOND_LABEL and (best > _FACT or label == _FACT):
            yield label, confidence
