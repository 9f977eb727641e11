"""Run every detector over a string: patterns first, then the classifier on what they leave."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from types import MappingProxyType
from typing import NamedTuple

from memstore.detect.fields import FIELDS, as_keys, field_for
from memstore.detect.finding import CustomPattern, Detector, Extent, Finding
from memstore.detect.keywords import WORDS, Cue, Keywords, near
from memstore.detect.pattern import PATTERNS, Pattern, kind_of, value_span
from memstore.detect.sentences import Quota
from memstore.detect.vendors import CONFIDENCE, find_publishable, find_tokens
from memstore.detect.wallets import find_wallet_phrases
from memstore.model.classes import CLASS_NAME, MARKER, PII_KINDS, VALUE_REF
from memstore.values.normalise import MASK, Normalised, Span
from memstore.values.spans import overlapping

DEFAULT_THRESHOLD = 0.5

# No built-in pattern matches a short plain name, and most ids, keys and terms are one.
_PLAIN_NAME = re.compile(r"[A-Za-z]{0,15}|[a-z]{1,12}[_/-][a-z]{1,10}")
_LONGEST_NAME = 64
# What the patterns leave to the classifier: the text with its values masked, and which masks are credentials.
_Rest = tuple[Normalised, list[Span]]

# What makes a pattern run where no word does. They are sought only in text with a digit.
_SHAPES = {
    "long_number": re.compile(r"\d(?:[ ()./-]{0,3}\d){6}", re.ASCII),
    "postcode": re.compile(
        r"\d(?:\d{3}(?:-\d{3}| ?[A-Z]{2})? [A-Z]|[A-Z]{2}\b|[A-Z]\d\b|\d{4}(?<=[A-Z]{2} \d{5}))", re.ASCII
    ),
    "inner_symbol": re.compile(r"[!@#$%^&*](?<=\S.)\w", re.ASCII),
    "number_and_name": re.compile(r"\d\d [A-Z][a-z]", re.ASCII),
}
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
_TOKEN_STARTS = {pattern.keywords for pattern in PATTERNS.values()}

Hits = dict[str | Cue, list[Span]]
# The patterns that a word list or a shape makes run, each with its rank.
Triggers = dict[str | Cue, list[tuple[int, Pattern]]]


class Located(NamedTuple):
    span: Span  # in the normalised text
    detector: str
    sensitivity: str
    confidence: float


class Scanner:
    """Finds sensitive content. Cheap to construct, and safe to share between threads.

    `thresholds` (the least confidence that counts) and `disabled` are by class, and apply to every detector.
    An exception from one of `detectors` is not caught.
    """

    def __init__(
        self,
        *,
        thresholds: Mapping[str, float] = MappingProxyType({}),
        disabled: Collection[str] = (),
        patterns: Sequence[CustomPattern] = (),
        detectors: Sequence[Detector] = (),
    ) -> None:
        self._thresholds = dict(thresholds)
        self._least = min([DEFAULT_THRESHOLD, *thresholds.values()])
        self._disabled = frozenset(disabled)
        self._custom = [(pattern, re.compile(pattern.regex)) for pattern in patterns]
        self._detectors = tuple(detectors)
        # The same keys, owners and labels stand in memory after memory.
        self._in_name = lru_cache(maxsize=4096)(lambda name, key: self._by_patterns(name, key, False)[0])

    def scan(
        self, text: str, *, key: str | None = None, prose: bool = True, quota: Quota | None = None
    ) -> list[Finding]:
        """The findings, in order of position. Their spans index `text`.

        `key` is the metadata key that holds the text. With `prose=False` the classifier is not run.
        """
        if not (prose or key or self._custom or self._detectors) and _PLAIN_NAME.fullmatch(text):
            return []
        if not prose and len(text) <= _LONGEST_NAME:
            return self._finished(text, self._in_name(text, key))
        findings, rest = self._by_patterns(text, key, prose)
        return self._finished(text, findings + next(self._classify([rest], quota)) if rest else findings)

    def scan_many(self, texts: Sequence[str]) -> list[list[Finding]]:
        """What `scan` gives for each text, in less time."""
        located = [self._by_patterns(text, None, True) for text in texts]
        classified = self._classify([rest for _, rest in located if rest], None)
        return [
            self._finished(text, findings + next(classified) if rest else findings)
            for text, (findings, rest) in zip(texts, located, strict=True)
        ]

    def _classify(self, rests: list[_Rest], quota: Quota | None) -> Iterator[list[Finding]]:
        from memstore.detect.passages import classify  # NumPy is slow to import

        yield from classify(rests, self._counts, self._least, quota)

    def _finished(self, text: str, findings: list[Finding]) -> list[Finding]:
        """With what the user's detectors find, checked and in order."""
        for detector in self._detectors:
            findings = findings + [f for f in detector(text) if self._counts(f.sensitivity, f.confidence)]
        for finding in findings:
            start, end = finding.span
            if not (0 <= start < end <= len(text) and re.fullmatch(CLASS_NAME, finding.sensitivity)):
                raise ValueError("a finding needs a class name and a span inside the text")
            if not set(finding.kinds) <= set(PII_KINDS if finding.sensitivity == "pii" else ()):
                raise ValueError("only personal data has kinds, and there are five")
        return sorted(dict.fromkeys(findings), key=lambda finding: finding.span) if findings else []

    def _counts(self, sensitivity: str, confidence: float) -> bool:
        threshold = self._thresholds.get(sensitivity, DEFAULT_THRESHOLD)
        return sensitivity not in self._disabled and confidence >= threshold

    def _by_patterns(self, text: str, key: str | None, prose: bool) -> tuple[list[Finding], _Rest | None]:
        view = Normalised(text)
        if markers := _markers(view.cased):
            view = view.masked(span for span, _ in markers)
        whole = view  # a user's pattern may be for a publishable key
        if public := find_publishable(view):
            view = view.masked(public)
        matches = locate(view) + _by_key(key, view) if key else locate(view)
        findings: list[Finding] = []
        values: list[tuple[Span, str]] = []
        if matches:
            matches = [match for match in matches if self._counts(match.sensitivity, match.confidence)]
            for start, end, group in _overlapping(matches):
                named = _findings(group, (start, end), view)
                findings += named
                values.append(((start, end), named[0].sensitivity))
        if self._custom:
            marked = [view.original(*span) for span, _ in markers]
            findings += dict.fromkeys(self._custom_findings(text, whole, marked, values))
        # With no words around it, a password cannot be told from an id, so the classifier is not asked.
        if not prose or (view.cased.isascii() and len(view.cased.split(maxsplit=1)) < 2):
            return findings, None
        if values:
            view = view.masked(span for span, _ in values)
        credentials = sorted(span for span, sensitivity in markers + values if sensitivity == "credential")
        return findings, (view, credentials)

    def _custom_findings(
        self, text: str, view: Normalised, markers: Sequence[Span], values: list[tuple[Span, str]]
    ) -> Iterator[Finding]:
        """Matches of the user's patterns. Those that are values are also added to `values`."""
        for pattern, regex in self._custom:
            if pattern.sensitivity in self._disabled:
                continue
            spans = [span for span in map(value_span, regex.finditer(view.cased)) if span[0] < span[1]]
            spans = [span for span in spans if view.cased[slice(*span)].strip(MASK)]
            if pattern.extent is Extent.VALUE:
                values += [(span, pattern.sensitivity) for span in spans]
            spans = [view.original(*span) for span in spans]
            if not text.isascii():  # the pattern may spell out an accent that normalising drops
                as_written = map(value_span, regex.finditer(text))
                spans += [(a, b) for a, b in as_written if a < b and not near(markers, a + 1, b - 1, 0, 0)]
            yield from (Finding(pattern.id, pattern.sensitivity, span, pattern.extent) for span in spans)


def _markers(text: str) -> list[tuple[Span, str]]:
    """Each marker and ref with its class. A ref has none, but beside "password" it is what that is about."""
    if "withheld" not in text and "memref_" not in text:
        return []
    markers = [(match.span(), match[1]) for match in MARKER.finditer(text)]
    return markers + [(match.span(), "credential") for match in VALUE_REF.finditer(text)]


def _overlapping(matches: Sequence[Located]) -> list[tuple[int, int, list[Located]]]:
    secrets = sorted((m.span for m in matches if m.sensitivity == "credential"), key=lambda span: span[1])
    # The end of `user:password@host` is no e-mail address.
    kept = (m for m in matches if m.detector != "email" or not near(secrets, m.span[0] + 1, m.span[0], 0, 0))
    return overlapping(kept, lambda match: match.span)


def _findings(group: list[Located], whole: Span, view: Normalised) -> list[Finding]:
    """Matches that overlap become one finding, which covers them and is named for the most confident."""
    best, span = max(group, key=lambda match: match.confidence), view.original(*whole)
    checked = [match for match in group if match.span == whole and match.confidence >= _CHECKED]
    readings = [match for match in checked if match.detector in _UNMISTAKABLE] or group
    # A value that could be of several kinds has them all, so that no clearance shows it by mistake.
    kinds = tuple(sorted({kind_of(reading.detector) for reading in readings} - {""}))
    named = [best]
    if best.sensitivity == "money_movement":  # which covers an account, but not the id that it may be
        named += [m for m in readings if m.sensitivity == "pii" and kind_of(m.detector) != "financial"][:1]
    return [
        Finding(detector, name, span, confidence=confidence, kinds=kinds if name == "pii" else ())
        for _, detector, name, confidence in named
    ]


def _by_key(key: str, view: Normalised) -> list[Located]:
    value = view.cased.strip()
    if (field := field_for(key, value)) is None:
        return []
    start = view.cased.index(value)
    detector = "metadata-key" if field.sensitivity == "credential" else field.detector
    return [Located((start, start + len(value)), detector, field.sensitivity, 0.9)]


@cache
def _keywords() -> Keywords[str | Cue]:
    """Every word list of every pattern. A list is its own name, so patterns that share one share its hits."""
    lists = {words for one in PATTERNS.values() for words in (one.keywords, one.cues, one.unless)}
    groups: dict[str | Cue, str] = {words: words for words in (lists | {WORDS["paying"]}) - {""}}
    groups.update({cue: cue.words for cue in Cue})
    groups.update({words: as_keys(words) for words in (_KEY_WORDS, _SECRET_KEY_WORDS)})
    groups[Cue.KEY] = as_keys(Cue.KEY.words)
    return Keywords(groups)


@cache
def _triggered_by(has_digit: bool, for_secrets: bool) -> Triggers:
    triggers: Triggers = {}
    for rank, pattern in enumerate(PATTERNS.values()):
        is_wanted = pattern.sensitivity == "credential" or not for_secrets
        if is_wanted and (has_digit or not pattern.needs_digit):
            for words in {pattern.keywords, pattern.shape} - {""} or {pattern.cues}:
                triggers.setdefault(words, []).append((rank, pattern))
    return triggers


def locate(view: Normalised, *, for_secrets: bool = False) -> list[Located]:
    """Every match; or `for_secrets`, at least the credentials. They may overlap."""
    hits = _keywords().find(view)
    found = [Located(span, name, "credential", CONFIDENCE) for name, span in find_tokens(view)]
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
        hits |= {shape: [] for shape in _SHAPES if shape in triggers and _SHAPES[shape].search(view.cased)}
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
    return end - start <= 3 and words not in _TOKEN_STARTS and bool(_AMID_DIGITS.match(text, start))
