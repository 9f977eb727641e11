"""What the gate has done with writes over time, and whether the store still verifies."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from starlette.responses import Response

from memstore.errors import InvalidInput
from memstore.web.charts import Timeline
from memstore.web.visit import Visit

# Reviews have these outcomes too, but are no new writes.
_WRITES = ("add", "update", "import", "rollback")
_OUTCOMES = ("admitted", "repaired", "quarantined", "refused")
_MOST_ROWS = 12


class Span(NamedTuple):
    label: str
    per: Literal["hour", "day"]
    periods: int

    def starts(self) -> list[datetime]:
        last = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
        last, step = (
            (last, timedelta(hours=1)) if self.per == "hour" else (last.replace(hour=0), timedelta(1))
        )
        return [last - step * back for back in reversed(range(self.periods))]


_SPANS = {
    "day": Span("24 hours", "hour", 24),
    "fortnight": Span("14 days", "day", 14),
    "quarter": Span("90 days", "day", 90),
}


def verify(visit: Visit) -> Response:
    visit.request.app.state.verifier.run(visit.session.name)
    return visit.go(f"{visit.here}#verify")


def _most_stopped_first(timelines: Mapping[str, Timeline]) -> list[tuple[str, Timeline]]:
    def rank(name: str) -> tuple[int, int, str]:
        totals = timelines[name].totals
        return totals["admitted"] - totals.total(), -totals.total(), name

    return [(name, timelines[name]) for name in sorted(timelines, key=rank)]


def overview(visit: Visit) -> Response:
    if (span := _SPANS.get(visit.params.get("span", "fortnight"))) is None:
        raise InvalidInput(f"`span` must be one of {', '.join(_SPANS)}")
    starts, sensitivity, writer = span.starts(), visit.params.get("class"), visit.params.get("writer")
    writes = [
        counted
        for counted in visit.store.outcomes(namespace=visit.namespace, since=starts[0], per=span.per)
        if counted.event in _WRITES
        and counted.start <= starts[-1]  # another host's clock may be ahead
        and counted.outcome in _OUTCOMES
        and sensitivity in (None, *counted.classes)
        and writer in (None, counted.actor)
    ]
    timeline, would_be = Timeline(starts), Counter[str]()
    by_class: dict[str, Timeline] = defaultdict(lambda: Timeline(starts))
    by_writer: dict[str, Timeline] = defaultdict(lambda: Timeline(starts))
    for write in writes:
        for one in (timeline, by_writer[write.actor], *(by_class[name] for name in write.classes)):
            one.add(write)
        if write.would_be:
            would_be[write.would_be] += write.count
    return visit.page(
        "overview.html",
        spans=_SPANS,
        span=span,
        starts=starts,
        outcomes=[*_OUTCOMES, *(["shadow"] if would_be else [])],
        timeline=timeline,
        would_be=would_be,
        by_class=_most_stopped_first(by_class),
        by_writer=_most_stopped_first(by_writer),
        most_rows=_MOST_ROWS,
        waiting=visit.store.waiting(namespace=visit.namespace),
        verifier=visit.request.app.state.verifier,
    )
