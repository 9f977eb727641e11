"""What a pattern is. The patterns themselves are data, in `patterns/`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from memstore.detect.finding import Extent
from memstore.detect.normalise import Normalised


@dataclass(frozen=True, slots=True)
class CustomPattern:
    """A user's pattern. It marks its group `value` if it has one, and otherwise the whole match."""

    id: str
    sensitivity: str
    regex: str
    extent: Extent = Extent.VALUE


@dataclass(frozen=True)
class Pattern:
    id: str
    sensitivity: str
    regex: str
    keywords: tuple[str, ...]
    check: Callable[[str], bool] | None = None
    confidence: float = 0.9

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self.regex, re.ASCII)

    def find(self, view: Normalised) -> Iterator[tuple[int, int]]:
        for match in self._compiled.finditer(view.lower):
            start, end = match.span("value" if "value" in match.re.groupindex else 0)
            if self.check is None or self.check(view.cased[start:end]):
                yield start, end
