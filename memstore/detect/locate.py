"""Locate values with the built-in patterns."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from memstore.detect.keywords import Keywords
from memstore.detect.normalise import Normalised, Span
from memstore.detect.pattern import LONG_NUMBER, Pattern
from memstore.detect.patterns import PATTERNS
from memstore.detect.patterns.banking import PAYING
from memstore.detect.patterns.secret_words import CUES, Cue

_LONG_NUMBER = re.compile(r"\d(?:[ ()./-]{0,3}\d){6}")
_DIGIT = re.compile(r"\d")


class Located(NamedTuple):
    span: Span  # in the normalised text
    detector: str
    sensitivity: str
    confidence: float


@cache
def _keywords() -> Keywords[str | Cue]:
    """Every word list of every pattern. A list is its own name, so patterns that share one share its hits."""
    lists = {words for pattern in PATTERNS for words in (pattern.keywords, pattern.cues, pattern.unless)}
    groups: dict[str | Cue, str] = {words: words for words in (lists | {PAYING}) - {"", LONG_NUMBER}}
    groups.update(CUES.items())
    return Keywords(groups)


@cache
def _triggered_by() -> dict[str | Cue, list[tuple[int, Pattern]]]:
    triggers: dict[str | Cue, list[tuple[int, Pattern]]] = {}
    for rank, pattern in enumerate(PATTERNS):
        for words in (pattern.keywords, pattern.cues):
            triggers.setdefault(words, []).append((rank, pattern))
    return triggers


def locate(view: Normalised) -> Iterator[Located]:
    """Every match. They may overlap: see `without_overlaps`."""
    hits = _keywords().find(view)
    has_digit = _DIGIT.search(view.lower)
    if has_digit and _LONG_NUMBER.search(view.lower):
        hits[LONG_NUMBER] = []
    if not hits:
        return
    triggers = _triggered_by()
    for _, pattern in sorted({entry for words in hits for entry in triggers.get(words, ())}):
        if pattern.needs_digit and not has_digit:
            continue
        sensitivity = pattern.sensitivity
        if sensitivity == "money_movement" and PAYING not in hits:
            sensitivity = "pii"
        for span, confidence in pattern.find(view, hits.get(pattern.cues, ()), hits.get(pattern.unless, ())):
            yield Located(span, pattern.id, sensitivity, confidence)
    if cues := {cue: spans for cue, spans in hits.items() if isinstance(cue, Cue)}:
        from memstore.detect.passwords import find_passwords  # its regexes are slow to compile

        for detector, span, confidence in find_passwords(view, cues):
            yield Located(span, detector, "credential", confidence)


def without_overlaps(matches: Iterable[Located]) -> list[Located]:
    """In order. Matches that overlap become one, which covers them and is named for the most confident."""
    merged: list[Located] = []
    for match in sorted(matches, key=lambda match: match.span[0]):
        if merged and match.span[0] < merged[-1].span[1]:
            if match.detector == "email" and merged[-1].sensitivity == "credential":
                continue  # the tail of user:password@host
            last = merged.pop()
            best = match if match.confidence > last.confidence else last
            match = best._replace(span=(last.span[0], max(last.span[1], match.span[1])))
        merged.append(match)
    return merged
