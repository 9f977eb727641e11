"""What a pattern is, and how one is matched. The patterns themselves are in data/."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from memstore.detect import shapes
from memstore.detect.keywords import WORDS, either, near, read_data
from memstore.model.classes import PII_KINDS
from memstore.values.normalise import Normalised, Span

_CUED = 0.85
_CUED_AND_CHECKED = 0.99
_VETO_REACH = 28
_JUST_BEFORE = 12
_CONTEXT = 80
_FIELD_DETECTORS = [f"{kind}-field" for kind in PII_KINDS]

# What comes before a made-up value in a manual: a word that says so, a prompt, a flag or a call.
_IN_EXAMPLE = re.compile(
    r"(?:\b(?:e\.g|example(?!\.[a-z])|for instance|such as|usage|sample|placeholder|curl)\b|>>> |```"
    r"|\s--?[a-z]|\w\((?:\w+=)?[\"'{])[^\n]*\n{0,2}[^\n]*$"
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Pattern:
    """A shape of value, and the evidence that makes a match count.

    A match counts beside one of its `cues`, even if its checksum fails, since people mistype. It counts
    `alone` if that is above zero, its checksum holds, and no word of `unless` is beside it.

    In a regex, line breaks and indentation are dropped, and `(?&name)` stands for one of the file's `parts`
    or for any word of a list in words.toml. In a word list, `{name}` stands for such a list. Every repeat in
    a regex is bounded or cannot be retried from within, which keeps a scan linear.
    """

    id: str
    sensitivity: str
    kind: str = ""  # of personal data
    regex: str  # marks its group `value`, or else the whole match
    parts: dict[str, str]
    cased: bool = False  # otherwise it sees lower-case text
    # The regex runs only if a keyword or the shape is in the text. With neither given, a cue must be.
    keywords: str = ""
    shape: str = ""  # one of those in scanner.py
    needs_digit: bool = True
    cues: str = ""
    reach: int = 48  # how far before the value a cue may end
    reach_after: int = 24
    unless: str = ""
    nearest_wins: bool = False  # an `unless` word just before the value beats an earlier cue
    alone: float = 0.0
    # These hold cue or no cue.
    digits: Sequence[int] = ()  # the fewest and the most in the value
    reject: str = ""  # a regex that is not found in the value
    not_in: str = ""  # nor this one in the lower-case text around it, where `…` stands for the value
    sample: str = ""  # a regex for the values that do not count in a manual
    accept: str = ""  # a function of shapes.py
    checksum: str = ""  # a function of shapes.py, or a module of python-stdnum such as `us.rtn`
    # Examples. ⟦⟧ enclose the value, and <a20> stands for 20 random characters (see tests/detect/samples.py).
    hits: Sequence[str]
    misses: Sequence[str]

    def _expanded(self, regex: str) -> str:
        def part(name: re.Match[str]) -> str:
            known = self.parts.get(name[1])
            return f"(?:{self._expanded(known)})" if known else f"(?i:{either(name[1])})"

        return re.sub(r"\(\?&(\w+)\)", part, re.sub(r"^ +|\n *", "", regex))

    def find(
        self, view: Normalised, cues: Sequence[Span] = (), vetoes: Sequence[Span] = ()
    ) -> Iterator[tuple[Span, float]]:
        """Each value in the text, with its confidence."""
        # Under re.ASCII, \b still holds between a value and the Hangul or kana that touches it.
        for match in _compiled(self, self.regex, re.ASCII).finditer(view.cased if self.cased else view.lower):
            start, end = value_span(match)
            cued = near(cues, start, end, self.reach, self.reach_after)
            veto = _last_end(vetoes, start)
            if not cued and (not self.alone or veto >= start - _VETO_REACH):
                continue
            if self.nearest_wins and veto >= max(_last_end(cues, start), start - _JUST_BEFORE):
                continue
            value = view.cased[start:end]
            before, after = view.lower[max(start - _CONTEXT, 0) : start], view.lower[end : end + _CONTEXT]
            if not self._accepts(value, before, after):
                continue
            checked = _passes(self.checksum, value) if self.checksum else None
            if cued:
                yield (start, end), _CUED_AND_CHECKED if checked else max(_CUED, self.alone)
            elif checked is not False:
                yield (start, end), self.alone

    def _accepts(self, value: str, before: str, after: str) -> bool:
        if self.digits and not self.digits[0] <= len(shapes.digits(value)) <= self.digits[1]:
            return False
        if self.reject and _compiled(self, self.reject).search(value):
            return False
        if self.not_in and _compiled(self, self.not_in).search(f"{before}…{after}"):
            return False
        if self.sample and re.fullmatch(self.sample, value) and _IN_EXAMPLE.search(before):
            return False
        return not self.accept or _passes(self.accept, value)


@cache
def _compiled(pattern: Pattern, regex: str, flags: int = 0) -> re.Pattern[str]:
    return re.compile(pattern._expanded(regex), flags)


def _passes(check: str, value: str) -> bool:
    if "." in check:
        return bool(import_module(f"stdnum.{check}").is_valid(value.upper()))
    return bool(getattr(shapes, check)(value))


def _last_end(spans: Sequence[Span], position: int) -> float:
    index = bisect_right(spans, position, key=lambda span: span[1])
    return spans[index - 1][1] if index else -math.inf


def value_span(match: re.Match[str]) -> Span:
    """The group `value` if the regex has one and it took part, or else the whole match."""
    if "value" in match.re.groupindex and match.start("value") >= 0:
        return match.span("value")
    return match.span()


def _read(name: str) -> Iterator[Pattern]:
    data = read_data(name)
    for detector, own in data["patterns"].items():
        fields: dict[str, Any] = data["defaults"] | own
        lists = {key: fields.get(key, "").format_map(WORDS) for key in ("keywords", "cues", "unless")}
        yield Pattern(id=detector, parts=data["parts"], **fields | lists)


# Of two that match the same characters, the more confident wins, then the earlier.
PATTERNS = {one.id: one for name in ("credentials", "personal", "addresses") for one in _read(name)}


def kind_of(detector: str) -> str:
    """The kind of personal data that it finds, so that a clearance for one does not show the others."""
    if detector in PATTERNS:
        return PATTERNS[detector].kind
    return detector.removesuffix("-field") if detector in _FIELD_DETECTORS else ""
