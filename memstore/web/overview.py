"""The screens that show what the store has been doing: the overview's charts, the grants and the log."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

from starlette.responses import Response

from memstore.model.errors import InvalidInput, MemstoreError
from memstore.store.host import Store
from memstore.store.results import OutcomeCount, Verification
from memstore.web.protection import log_failure
from memstore.web.visit import PAGE_SIZE, Visit

_LOWEST_TOP = 5
# Of the chart's height. One refusal must still show among thousands of writes.
_THINNEST = 0.04


class Timeline:
    """The writes of each period, by outcome. One that only the mode `shadow` let in counts as `shadow`."""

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

    def bars(self, outcomes: Sequence[str]) -> Iterator[tuple[int, datetime, str, float, float]]:
        """Each one's period (its number and start), outcome, top and height, in hundredths from the top."""
        top = self.top(outcomes)
        for place, (start, counts) in enumerate(self.periods.items()):
            below = 0.0
            for name in filter(counts.get, outcomes):
                height = max(counts[name] / top, _THINNEST) * 100
                below += height
                yield place, start, name, round(max(100 - below, 0), 1), round(height, 1)


# How long a request waits for `verify`: enough for a small store's result to be on the next screen.
_WAIT_SECONDS = 3


class Check(NamedTuple):
    """One run of `verify`: its result, or why there is none."""

    by: str
    at: datetime
    result: Verification | None = None
    failure: str = "it stopped with an error"


class Verifier:
    """`verify` reads the whole store, so it runs in a thread when asked, and its last result is kept."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._thread: threading.Thread | None = None
        # The log's head at the last run, so that the next one finds a log that has been cut since.
        self._head: str | None = None
        self.last: Check | None = None

    @property
    def is_running(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    def run(self, by: str) -> None:
        with self._lock:
            if not (self._thread and self.is_running):
                self._thread = threading.Thread(target=self._check, args=[by], daemon=True)
                self._thread.start()
        self._thread.join(_WAIT_SECONDS)

    def _check(self, by: str) -> None:
        check = Check(by, datetime.now(UTC))
        try:
            check = check._replace(result=self._store.verify(head=self._head))
        except MemstoreError as error:
            check = check._replace(failure=str(error))
        except Exception as error:
            log_failure(error)
        self._head = check.result.head if check.result else self._head
        self.last = check


# The events that count as writes. A review has the same outcomes, but brings nothing new.
_WRITES = ("add", "update", "import", "rollback")
_OUTCOMES = ("admitted", "repaired", "quarantined", "refused")
_MOST_ROWS = 12


class Span(NamedTuple):
    label: str
    per: Literal["hour", "day"]
    periods: int

    def starts(self) -> list[datetime]:
        now, step = datetime.now(UTC), timedelta(**{f"{self.per}s": 1})
        last = now - (now - datetime.fromtimestamp(0, UTC)) % step
        return [last - step * back for back in reversed(range(self.periods))]


_SPANS = {
    "day": Span("24 hours", "hour", 24),
    "fortnight": Span("14 days", "day", 14),
    "quarter": Span("90 days", "day", 90),
}


def verify(visit: Visit) -> Response:
    visit.request.app.state.verifier.run(visit.session.name)
    return visit.redirect(f"{visit.here}#verify")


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


_LOG_SIZE = 50
# The arguments of `Store.log`, and their names in a link.
_LOG_FILTERS = {name: name for name in ("event", "outcome", "actor", "by", "namespace", "would_be")}
_LOG_FILTERS |= {"memory_id": "id", "sensitivity": "class"}


def grants(visit: Visit) -> Response:
    found = visit.store.grants(
        agent_id=visit.params.get("agent"), before=visit.params.get("before"), limit=PAGE_SIZE, withheld=True
    )
    return visit.page("grants.html", grants=found)


def revoke(visit: Visit) -> None:
    with visit.with_reason():
        visit.store.revoke(visit.field("grant"))
    visit.notify("done", f"{visit.field('grant')} is revoked, with any that were delegated from it.")


def log(visit: Visit) -> Response:
    filters: dict[str, Any] = {name: visit.params.get(parameter) for name, parameter in _LOG_FILTERS.items()}
    entries = visit.store.log(**filters, before=visit.number("before"), limit=_LOG_SIZE)
    return visit.page("log.html", entries=entries)
