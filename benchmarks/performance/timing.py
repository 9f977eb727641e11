"""Time rivals in turns, so that whatever else the machine is doing slows them alike."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

Clock = Callable[[], float]


class Timing(NamedTuple):
    """Milliseconds."""

    median: float
    p95: float

    @classmethod
    def of(cls, samples: Sequence[float]) -> "Timing":
        return cls(statistics.median(samples), statistics.quantiles(samples, n=20, method="inclusive")[-1])


class Comparison(NamedTuple):
    work: str
    beside: str
    ours: Timing
    theirs: Timing

    @property
    def ratio(self) -> float:
        return self.ours.median / self.theirs.median


def elapsed(call: Callable[..., object], *arguments: Any, clock: Clock = time.perf_counter) -> float:
    start = clock()
    call(*arguments)
    return (clock() - start) * 1000


def race(
    rivals: Mapping[str, Callable[[Any], object]],
    items: Sequence[Any],
    turn: int,
    clock: Clock = time.perf_counter,
) -> dict[str, Timing]:
    """Give each rival every item, `turn` items at a time. The first turn is a warm-up and is not counted."""
    samples: dict[str, list[float]] = {name: [] for name in rivals}
    for start in range(0, len(items), turn):
        for name, call in rivals.items():
            samples[name] += [elapsed(call, item, clock=clock) for item in items[start : start + turn]]
    return {name: Timing.of(times[turn:]) for name, times in samples.items()}
