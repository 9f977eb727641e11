"""Counts of writes over time, as the bars of a chart."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from memstore.store.results import OutcomeCount

_LOWEST_TOP = 5
# Of the chart's height. One refusal must still show among thousands of writes.
_THINNEST = 0.04


class Bar(NamedTuple):
    """`place` counts periods from the left. `y` and `height` are hundredths, from the top."""

    outcome: str
    start: datetime
    writes: int
    place: int
    y: float
    height: float


class Timeline:
    """The writes of each period, by outcome. One that only `shadow` let in is under that name."""

    def __init__(self, starts: Sequence[datetime]) -> None:
        self.periods: dict[datetime, Counter[str]] = {start: Counter() for start in starts}
        self.totals: Counter[str] = Counter()

    def add(self, write: OutcomeCount) -> None:
        outcome = "shadow" if write.would_be else str(write.outcome)
        self.periods[write.start][outcome] += write.count
        self.totals[outcome] += write.count

    def top(self, outcomes: Sequence[str]) -> int:
        """The chart's scale. One stray write should not fill it."""
        return max(_LOWEST_TOP, *(sum(counts[name] for name in outcomes) for counts in self.periods.values()))

    def bars(self, outcomes: Sequence[str]) -> Iterator[Bar]:
        top = self.top(outcomes)
        for place, (start, counts) in enumerate(self.periods.items()):
            below = 0.0
            for name in filter(counts.get, outcomes):
                height = max(counts[name] / top, _THINNEST) * 100
                below += height
                yield Bar(name, start, counts[name], place, round(max(100 - below, 0), 1), round(height, 1))
