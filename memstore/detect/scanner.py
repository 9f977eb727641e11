"""Run every detector over a string: patterns first, then the classifier on what they leave."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType

from memstore.detect.fields import field_for
from memstore.detect.finding import CustomPattern, Detector, Extent, Finding
from memstore.detect.keywords import near
from memstore.detect.locate import Located, locate, without_overlaps
from memstore.detect.pattern import kind_of, value_span
from memstore.detect.sentences import Quota
from memstore.detect.vendors import find_publishable
from memstore.model.classes import MARKER, VALUE_REF
from memstore.model.errors import ConfigurationError
from memstore.values.normalise import MASK, Normalised, Span

DEFAULT_THRESHOLD = 0.5

# No built-in pattern matches a short plain name, and most ids, keys and terms are one.
_PLAIN_NAME = re.compile(r"[A-Za-z]{0,15}|[a-z]{1,12}[_/-][a-z]{1,10}")
_LONGEST_NAME = 64
# What the patterns leave to the classifier: the text with its values masked, and which masks are credentials.
_Rest = tuple[Normalised, list[Span]]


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
        for sensitivity, threshold in thresholds.items():
            if not 0 <= threshold <= 1:
                raise ConfigurationError(f"the threshold for {sensitivity} must be between 0 and 1")
        self._thresholds = dict(thresholds)
        self._least = min([DEFAULT_THRESHOLD, *thresholds.values()])
        self._disabled = frozenset(disabled)
        self._custom = [(pattern, _compile(pattern)) for pattern in patterns]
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
        """With what the user's detectors find, and in order."""
        for detector in self._detectors:
            findings = findings + [f for f in detector(text) if self._counts(f.sensitivity, f.confidence)]
        return sorted(dict.fromkeys(findings), key=lambda finding: finding.span) if findings else []

    def _counts(self, sensitivity: str, confidence: float) -> bool:
        return sensitivity not in self._disabled and confidence >= self._thresholds.get(
            sensitivity, DEFAULT_THRESHOLD
        )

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
            located = without_overlaps([m for m in matches if self._counts(m.sensitivity, m.confidence)])
            findings += (finding for match in located for finding in _findings(match, view))
            values += ((match.span, match.sensitivity) for match in located)
        if self._custom:
            marked = [view.original(*span) for span, _ in markers]
            findings += dict.fromkeys(self._custom_findings(text, whole, marked, values))
        if not prose or _is_one_token(view.cased):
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


def _findings(match: Located, view: Normalised) -> Iterator[Finding]:
    """A value that could be of several kinds has them all, so that no clearance shows it by mistake."""
    span = view.original(*match.span)
    kinds = tuple(sorted({kind_of(reading.detector) for reading in match.readings} - {""}))
    own = kinds if match.sensitivity == "pii" else ()
    yield Finding(match.detector, match.sensitivity, span, confidence=match.confidence, kinds=own)
    if match.sensitivity == "money_movement":  # which covers an account, but not the id that it may be
        for other in match.readings:
            if other.sensitivity == "pii" and kind_of(other.detector) != "financial":
                yield Finding(other.detector, "pii", span, confidence=other.confidence, kinds=kinds)
                break


def _is_one_token(text: str) -> bool:
    """With no words around it, a password cannot be told from an id, so the classifier is not asked."""
    return text.isascii() and len(text.split(maxsplit=1)) < 2


def _by_key(key: str, view: Normalised) -> list[Located]:
    value = view.cased.strip()
    field = field_for(key, value)
    if field is None:
        return []
    start = view.cased.index(value)
    detector = "metadata-key" if field.sensitivity == "credential" else field.detector
    return [Located((start, start + len(value)), detector, field.sensitivity, 0.9)]


def _compile(pattern: CustomPattern) -> re.Pattern[str]:
    try:
        return re.compile(pattern.regex)
    except (re.error, OverflowError, RecursionError):
        raise ConfigurationError(f"the pattern {pattern.id} is not a valid regular expression") from None
