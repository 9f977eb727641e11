"""What a pattern is. The patterns themselves are data, in `patterns/`."""

import math
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from memstore.detect.finding import Extent
from memstore.detect.keywords import near
from memstore.values.normalise import Normalised, Span

# In `Pattern.keywords`, these stand for a shape in place of words. They are sought only in text with a digit.
LONG_NUMBER = r"\d(?:[ ()./-]{0,3}\d){6}"
POSTCODE = r"\d(?:\d{3}(?:-\d{3}| ?[A-Z]{2})? [A-Z]|[A-Z]{2}\b|[A-Z]\d\b|\d{4}(?<=[A-Z]{2} \d{5}))"
INNER_SYMBOL = r"[!@#$%^&*](?<=\S.)\w"
NUMBER_AND_NAME = r"\d\d [A-Z][a-z]"
SHAPES = (LONG_NUMBER, POSTCODE, INNER_SYMBOL, NUMBER_AND_NAME)

_CUED = 0.85
_CUED_AND_CHECKED = 0.99
_VETO_REACH = 28
_JUST_BEFORE = 12
_CONTEXT = 80


@dataclass(frozen=True, slots=True)
class CustomPattern:
    """A user's pattern. It marks its group `value` if it has one, and otherwise the whole match."""

    id: str
    sensitivity: str
    regex: str
    extent: Extent = Extent.VALUE


@dataclass(frozen=True, kw_only=True, eq=False)
class Pattern:
    """A shape of value, and the evidence that makes a match count.

    A match counts beside one of its `cues`, even if its checksum fails, since people mistype. It counts
    `alone` if that is above zero, its checksum holds, and no word of `unless` is beside it.
    Word lists are in the form that `Keywords` takes. Every repeat in `regex` is bounded or cannot be
    retried from within, which keeps a scan linear.
    """

    id: str
    sensitivity: str
    regex: str  # marks its group `value`, or else the whole match
    cased: bool = False  # otherwise it sees lower-case text
    keywords: str = ""  # the regex runs only if one of these, or a cue, is in the text
    needs_digit: bool = True  # and, as a rule, a digit
    cues: str = ""
    reach: int = 48  # how far before the value a cue may end
    reach_after: int = 24
    unless: str = ""
    nearest_wins: bool = False  # an `unless` word just before the value beats an earlier cue
    alone: float = 0.0
    accept: Callable[[str], object] | None = None  # must hold, cue or no cue
    is_example: Callable[[str, str], object] | None = None  # of the text before the value, and the value
    checksum: Callable[[str], bool] | None = None
    # Examples. ⟦⟧ enclose the value, and <a20> stands for 20 random characters (see tests/detect/samples.py).
    hits: tuple[str, ...]
    misses: tuple[str, ...]

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        # Under re.ASCII, \b still holds between a value and the Hangul or kana that touches it.
        return re.compile(self.regex, re.ASCII)

    def find(
        self, view: Normalised, cues: Sequence[Span], vetoes: Sequence[Span]
    ) -> Iterator[tuple[Span, float]]:
        """Each value in the text, with its confidence."""
        for match in self._compiled.finditer(view.cased if self.cased else view.lower):
            start, end = value_span(match)
            cued = near(cues, start, end, self.reach, self.reach_after)
            if not cued and (not self.alone or _last_end(vetoes, start) >= start - _VETO_REACH):
                continue
            if self.nearest_wins and _last_end(vetoes, start) >= max(
                _last_end(cues, start), start - _JUST_BEFORE
            ):
                continue
            value = view.cased[start:end]
            if self.accept and not self.accept(value):
                continue
            if self.is_example and self.is_example(view.lower[max(start - _CONTEXT, 0) : start], value):
                continue
            checked = self.checksum(value) if self.checksum else None
            if cued:
                yield (start, end), _CUED_AND_CHECKED if checked else max(_CUED, self.alone)
            elif checked is not False:
                yield (start, end), self.alone


def _last_end(spans: Sequence[Span], position: int) -> float:
    index = bisect_right(spans, position, key=lambda span: span[1])
    return spans[index - 1][1] if index else -math.inf


def value_span(match: re.Match[str]) -> Span:
    """The group `value` if the regex has one and it took part, or else the whole match."""
    if "value" in match.re.groupindex and match.start("value") >= 0:
        return match.span("value")
    return match.span()
