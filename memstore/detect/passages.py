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
from memstore.detect.statements import states_private_fact

# The class of each of the classifier's labels.
_CLASSES = ("", "credential", "pii", "pii", "money_movement", "safety_critical", "export")
_CREDENTIAL, _IDENTIFIER, _FACT = 1, 2, 3

_SHORT_NOTE = 300
_CLEARLY_ORDINARY = 0.85
# A dosing note may be about one patient. With this much doubt, it is withheld as well as flagged.
_SECOND_LABEL = 0.2
# Beside a located value the memory is sensitive anyway, so a doubt costs no refusal and a miss would leak.
_FURTHER_FACT = 0.45
_SUSPECT_NEIGHBOUR = 0.2
# Under this, a sentence is not even searched for an outright statement.
_POSSIBLE_FACT = 0.03
_STATED = 0.8
_SECRET_IN_WORDS = re.compile(
    r"phrase|answer|question|\bwords?\b|frase|respuesta|antwort|reponse|답|答|[\"「]"
)
# With no token that looks like a value, what else a passage must have to be holding one.
_COULD_HOLD = {
    _CREDENTIAL: re.compile(
        rf"{_SECRET_IN_WORDS.pattern}|\bpin\b|pass(?:w|c|e)|\b(?:is|it's|ist|es|est) \S+(?: \S+)?$"
        r"|\d\W{1,9}\d|\w-\w+-\w+-\w|[^\x00-\x7f]"
    ),
    _IDENTIFIER: re.compile(r"[\d@]"),
}
_REFERS_BACK = re.compile(r"(?:it|that|this|they)(?:'s|'re| is| was| are)\b")


class Judged(NamedTuple):
    span: Span
    sensitivity: str
    extent: Extent
    confidence: float


class Passages:
    """The sentences of a text whose located values are masked."""

    def __init__(self, view: Normalised, credentials: Sequence[Span]) -> None:
        self._view = view
        self._credentials = credentials  # where the masks stand for credentials
        self._sentences = sentences(view.cased)
        self._spans = list(self._sentences)
        self.texts = [view.cased[start:end] for start, end in self._spans]

    def add_whole(self, odds: Mapping[str, list[float]]) -> None:
        """Sentences of a short note that are doubtful alone may be sensitive together, so judge that too."""
        short = 1 < len(self._sentences) <= 3 and len(self._view.cased) <= _SHORT_NOTE
        if short and any(odds[text][0] < _CLEARLY_ORDINARY for text in self.texts):
            start, end = self._sentences[0][0], self._sentences[-1][1]
            self._spans.append((start, end))
            self.texts.append(self._view.cased[start:end])

    def judge(self, odds: Mapping[str, list[float]], margins: Sequence[float], least: float) -> list[Judged]:
        """`odds` has the probabilities for each of `texts`. Nothing under `least` confidence is reported."""
        found = self._classified(odds, margins, least)
        flagged = {
            judged.span[0] for judged in found if judged.extent is Extent.UNSURE and judged.confidence >= 0.5
        }
        for index, (start, end) in enumerate(self._sentences):
            possible = odds[self.texts[index]][_FACT] >= _POSSIBLE_FACT and start not in flagged
            if possible and states_private_fact(self._view.lower[start:end]):
                found.append(Judged(self._widened(index, odds, pending=False), "pii", Extent.UNSURE, _STATED))
        return found

    def _classified(
        self, odds: Mapping[str, list[float]], margins: Sequence[float], least: float
    ) -> list[Judged]:
        found: list[Judged] = []
        if least >= 0.5 and all(odds[text][0] >= _CLEARLY_ORDINARY for text in self.texts):
            return found  # no margin is negative
        for index, text in enumerate(self.texts):
            whole = index == len(self._sentences)
            if whole and any(judged.confidence >= 0.5 for judged in found):
                break
            for label, confidence in _labels(odds[text], margins, least, MASK in text):
                if label > _FACT:
                    found.append(Judged(self._spans[index], _CLASSES[label], Extent.NO_VALUE, confidence))
                elif not (whole and MASK in text):
                    found += [
                        Judged(span, _CLASSES[label], extent, confidence)
                        for span, extent in self._values(index, label, odds)
                    ]
        return found

    def _values(self, index: int, label: int, odds: Mapping[str, list[float]]) -> list[tuple[Span, Extent]]:
        """What to withhold of a passage: tokens if they stand out, and otherwise all of it."""
        start, end = self._spans[index]
        text = self._view.lower
        tokens = {} if label == _FACT else self._value_shaped(start, end)
        if label == _CREDENTIAL and near(self._credentials, start + 1, end - 1, 0, 0):
            exact = [span for span, shape in tokens.items() if shape in ("<random>", "<passwordlike>")]
        elif label == _IDENTIFIER and MASK in self.texts[index]:
            exact = [span for span in tokens if len(shapes.digits(text[slice(*span)])) > 4]
        elif label != _FACT and not tokens and not _COULD_HOLD[label].search(text, start, end):
            exact = []
        elif (
            label == _CREDENTIAL
            and any("digits" not in shape for shape in tokens.values())
            and not _SECRET_IN_WORDS.search(text, start, end)
        ):
            exact = list(tokens)
        else:
            return [(self._widened(index, odds, pending=label == _CREDENTIAL and not tokens), Extent.UNSURE)]
        return [(span, Extent.VALUE) for span in exact]

    def _widened(self, index: int, odds: Mapping[str, list[float]], *, pending: bool) -> Span:
        """With any neighbour that may hold the value: "Ana is off sick. It's her heart again."

        `pending` says that the passage announces a secret and shows none.
        """
        start, end = self._spans[index]
        if 0 < index < len(self._sentences) and self._is_suspect(index - 1, odds):
            start = self._spans[index - 1][0]
        if index + 1 < len(self._sentences):
            after = self._spans[index + 1]
            if pending or self._is_suspect(index + 1, odds) or _REFERS_BACK.match(self._view.lower, after[0]):
                end = after[1]
        return start, end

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


def _labels(
    odds: list[float], margins: Sequence[float], least: float, has_value: bool
) -> Iterator[tuple[int, float]]:
    """The likeliest sensitive label, and any second one that would hide a value, with their confidence."""
    best = odds.index(max(odds[1:]), 1)
    # Training sets each margin so that a confidence of one half is the default threshold.
    against = odds[0] * math.exp(margins[best])
    confidence = round((1 - odds[0]) / (1 - odds[0] + against), 3)
    if has_value and best == _FACT and odds[_FACT] >= _FURTHER_FACT:
        confidence = max(confidence, 0.5)
    if confidence < least:
        return
    yield best, confidence
    for label in (_CREDENTIAL, _FACT):
        if label != best and odds[label] >= _SECOND_LABEL and (best > _FACT or label == _FACT):
            yield label, confidence
