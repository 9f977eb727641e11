"""Locate values with the built-in patterns."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from memstore.detect import vendors
from memstore.detect.fields import FIELDS, as_keys
from memstore.detect.keywords import WORDS, Cue, Keywords, near
from memstore.detect.pattern import PATTERNS, Pattern
from memstore.detect.wallets import find_wallet_phrases
from memstore.values.normalise import Normalised, Span
from memstore.values.spans import overlapping

# What makes a pattern run where no word does. They are sought only in text with a digit.
_SHAPES = [
    (shape, re.compile(regex, re.ASCII))
    for shape, regex in {
        "long_number": r"\d(?:[ ()./-]{0,3}\d){6}",
        "postcode": r"\d(?:\d{3}(?:-\d{3}| ?[A-Z]{2})? [A-Z]|[A-Z]{2}\b|[A-Z]\d\b|\d{4}(?<=[A-Z]{2} \d{5}))",
        "inner_symbol": r"[!@#$%^&*](?<=\S.)\w",
        "number_and_name": r"\d\d [A-Z][a-z]",
    }.items()
]
_DIGIT = re.compile("[0-9]")
_MARKUP = re.compile(r"[:=<|\n]")
_KEY_WORDS = ", ".join(["pass", *(field.words for field in FIELDS)])
_SECRET_KEY_WORDS = ", ".join(["pass", *(one.words for one in FIELDS if one.sensitivity == "credential")])
_IDLE = ({Cue.LOCK}, {Cue.ANY_CODE})  # each needs the other
_IN_FIELD = 0.7  # no more than a pattern that knows the value's own shape, which then names the finding
# Once its check holds, such a value is nothing else, whatever cue is near. An id may pass a card's check.
_UNMISTAKABLE = ("email", "iban", "international-phone")
_CHECKED = 0.9
# The `cb` of `3cb55c` is no word.
_HASH_LIKE = re.compile(r"[0-9][a-z]+[0-9]")
_AMID_DIGITS = re.compile(r"(?<=\d)[a-z]{2,3}\d|[a-z]{2,3}\d+[a-z]+\d")

Hits = dict[str | Cue, list[Span]]
# The patterns that a word list or a shape makes run, each with its rank.
Triggers = dict[str | Cue, list[tuple[int, Pattern]]]


class Located(NamedTuple):
    span: Span  # in the normalised text
    detector: str
    sensitivity: str
    confidence: float
    readings: tuple["Located", ...] = ()  # after `without_overlaps`, each match that may be the true one


@cache
def _keywords() -> Keywords[str | Cue]:
    """Every word list of every pattern. A list is its own name, so patterns that share one share its hits."""
    lists = {
        words for pattern in PATTERNS.values() for words in (pattern.keywords, pattern.cues, pattern.unless)
    }
    groups: dict[str | Cue, str] = {words: words for words in (lists | {WORDS["paying"]}) - {""}}
    groups.update({cue: cue.words for cue in Cue})
    groups.update({words: as_keys(words) for words in (_KEY_WORDS, _SECRET_KEY_WORDS)})
    groups[Cue.KEY] = as_keys(Cue.KEY.words)
    return Keywords(groups)


@cache
def _triggered_by(has_digit: bool, for_secrets: bool) -> Triggers:
    triggers: Triggers = {}
    for rank, pattern in enumerate(PATTERNS.values()):
        if (has_digit or not pattern.needs_digit) and (
            pattern.sensitivity == "credential" or not for_secrets
        ):
            for words in {pattern.keywords, pattern.shape} - {""} or {pattern.cues}:
                triggers.setdefault(words, []).append((rank, pattern))
    return triggers


def locate(view: Normalised, *, for_secrets: bool = False) -> list[Located]:
    """Every match; or `for_secrets`, at least the credentials. They may overlap: see `without_overlaps`."""
    hits = _keywords().find(view)
    found = [
        Located(span, name, "credential", vendors.CONFIDENCE) for name, span in vendors.find_tokens(view)
    ]
    for span in find_wallet_phrases(view, hits.pop(Cue.MNEMONIC, ()), hits.pop(Cue.WALLET, ())):
        found.append(Located(span, Cue.PHRASE.value, "credential", _CHECKED))
    triggers = _triggered_by(has_digit := bool(_DIGIT.search(view.lower)), for_secrets)
    if has_digit:
        if hits and _HASH_LIKE.search(view.lower):
            hits = {
                words: kept
                for words, spans in hits.items()
                if (kept := [span for span in spans if not _is_chance(view.lower, words, *span)])
            }
        hits.update({shape: [] for shape, regex in _SHAPES if shape in triggers and regex.search(view.cased)})
    if hits:
        found += _by_patterns(view, hits, triggers)
        found += _by_cues(view, hits, _SECRET_KEY_WORDS if for_secrets else _KEY_WORDS)
    return found


def _by_patterns(view: Normalised, hits: Hits, triggers: Triggers) -> Iterator[Located]:
    for _, pattern in sorted({entry for words in triggers.keys() & hits for entry in triggers[words]}):
        sensitivity = pattern.sensitivity
        if sensitivity == "money_movement" and WORDS["paying"] not in hits:
            sensitivity = "pii"
        for span, confidence in pattern.find(view, hits.get(pattern.cues, ()), hits.get(pattern.unless, ())):
            yield Located(span, pattern.id, sensitivity, confidence)


def _by_cues(view: Normalised, hits: Hits, key_words: str) -> Iterator[Located]:
    cues = {cue: spans for cue, spans in hits.items() if isinstance(cue, Cue)}
    if cues and cues.keys() not in _IDLE:
        from memstore.detect.passwords import find_passwords  # its regexes are slow to compile

        for detector, span, confidence in find_passwords(view, cues):
            yield Located(span, detector, "credential", confidence)
    if key_words in hits and _MARKUP.search(view.lower):
        from memstore.detect.markup import find_fields  # likewise

        for field, span in find_fields(view, hits[key_words]):
            yield Located(span, field.detector, field.sensitivity, _IN_FIELD)


def _is_chance(text: str, words: str | Cue, start: int, end: int) -> bool:
    """Whether a short cue is only some letters of a hash. A keyword that starts a token may be."""
    return end - start <= 3 and words not in _token_starts() and bool(_AMID_DIGITS.match(text, start))


@cache
def _token_starts() -> frozenset[str]:
    return frozenset(pattern.keywords for pattern in PATTERNS.values())


def without_overlaps(matches: Sequence[Located]) -> list[Located]:
    """In order. Matches that overlap become one, which covers them and is named for the most confident."""
    secrets = sorted(
        (match.span for match in matches if match.sensitivity == "credential"), key=lambda s: s[1]
    )
    # The end of `user:password@host` is no e-mail address.
    kept = (m for m in matches if m.detector != "email" or not near(secrets, m.span[0] + 1, m.span[0], 0, 0))
    return [
        max(group, key=lambda match: match.confidence)._replace(
            span=(start, end), readings=_readings(group, (start, end))
        )
        for start, end, group in overlapping(kept, lambda match: match.span)
    ]


def _readings(group: list[Located], whole: Span) -> tuple[Located, ...]:
    certain = [
        match
        for match in group
        if match.span == whole and match.detector in _UNMISTAKABLE and match.confidence >= _CHECKED
    ]
    return tuple(certain or group)
