"""The screens that show what the store has been doing: the overview's charts, the grants and the log."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple

from starlette.responses import Response

from memstore.model.errors import InvalidInput, MemstoreError
from memstore.model.namespaces import ancestors, contains
from memstore.model.times import EPOCH, parse_time
from memstore.store.host import Store
from memstore.store.results import OutcomeCount, Verification
from memstore.web.protection import log_failure
from memstore.web.visit import PAGE_SIZE, Context, Visit

_LOWEST_TOP = 5
# Of the chart's height. One refusal must still show among thousands of writes.
_THINNEST = 0.04
_MOST_BARS = 120
_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_PRESETS = {"day": (24, _HOUR), "week": (7, _DAY), "fortnight": (14, _DAY), "quarter": (90, _DAY)}


class Span(NamedTuple):
    """A stretch of time, in the periods that a chart has a bar for."""

    since: datetime
    until: datetime
    step: timedelta

    @property
    def last_day(self) -> date:
        return (self.until - _HOUR).date()

    def starts(self) -> list[datetime]:
        return [self.since + self.step * at for at in range(-((self.since - self.until) // self.step))]


def _dates(visit: Visit) -> tuple[datetime | None, datetime | None]:
    """The start of the day `from`, and the end of the day `to`."""
    first, last = (parse_time(d, "a date") if d else None for d in map(visit.params.get, ("from", "to")))
    if not all(1970 <= day.year < 9000 for day in (first, last) if day):
        raise InvalidInput("a date must be in the years from 1970 to 8999")
    if first and last and first > last:
        raise InvalidInput("the first day is after the last")
    return first, last and last + _DAY


def _span(visit: Visit) -> Span:
    since, until = _dates(visit)
    if (preset := visit.params.get("span", "fortnight")) not in _PRESETS:
        raise InvalidInput(f"`span` must be one of {', '.join(_PRESETS)}")
    (periods, step), now = _PRESETS["fortnight" if since or until else preset], datetime.now(UTC)
    until = until or max(now - (now - EPOCH) % step, since or EPOCH) + step
    since = since or until - periods * step
    days = (until - since).days
    return Span(since, until, _HOUR if days <= 2 else -(-days // _MOST_BARS) * _DAY)


class Timeline:
    """The writes of each period, by outcome. One that only the mode `shadow` let in counts as `shadow`."""

    def __init__(self) -> None:
        self.periods: dict[int, Counter[str]] = defaultdict(Counter)
        self.totals: Counter[str] = Counter()

    def add(self, period: int, write: OutcomeCount) -> None:
        outcome = "shadow" if write.would_be else str(write.outcome)
        self.periods[period][outcome] += write.count
        self.totals[outcome] += write.count

    def top(self, outcomes: Sequence[str]) -> int:
        """The chart's scale. One stray write should not fill it."""
        heights = [sum(counts[name] for name in outcomes) for counts in self.periods.values()]
        return max([_LOWEST_TOP, *heights])

    def bars(self, outcomes: Sequence[str]) -> Iterator[tuple[int, str, float, float]]:
        """Each one's period, outcome, top and height, in hundredths from the top."""
        top = self.top(outcomes)
        for period, counts in self.periods.items():
            below = 0.0
            for name in filter(counts.get, outcomes):
                height = max(counts[name] / top, _THINNEST) * 100
                below += height
                yield period, name, round(max(100 - below, 0), 1), round(height, 1)


# How long a request waits for `verify`: enough for a small store's result to be on the next screen.
_WAIT_SECONDS = 3


class Check(NamedTuple):
    """One run of `verify`: its result, or why there is none."""

    by: str
    at: datetime
    # The head that it compared the log with.
    against: str | None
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
        check = Check(by, datetime.now(UTC), self._head)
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
_MOST_ERASURES = 1000
_LOG_SIZE = 50
# The arguments of `Store.log`, and their names in a link.
_LOG_FILTERS = {name: name for name in ("event", "outcome", "actor", "by", "namespace", "would_be")}
_LOG_FILTERS |= {"memory_id": "id", "sensitivity": "class"}


def verify(visit: Visit) -> Response:
    visit.request.app.state.verifier.run(visit.session.name)
    return visit.redirect(f"{visit.here}#verify")


def _sorted(visit: Visit, timelines: Mapping[str, Timeline]) -> list[tuple[str, Timeline]]:
    """By name, or by a column with the most first. Unless asked, by how many writes were stopped."""
    column, is_reversed = visit.params.get("sort"), "reverse" in visit.params

    def rank(name: str) -> tuple[int, int, str]:
        totals = timelines[name].totals
        most = totals[column] if column else totals.total() - totals["admitted"]
        return (0, 0, name.casefold()) if column == "name" else (-most, -totals.total(), name)

    return [(name, timelines[name]) for name in sorted(timelines, key=rank, reverse=is_reversed)]


def overview(visit: Visit) -> Context:
    span, sensitivity, writer = _span(visit), visit.params.get("class"), visit.params.get("writer")
    per: Any = "hour" if span.step == _HOUR else "day"
    timeline, would_be = Timeline(), Counter[str]()
    by_class: dict[str, Timeline] = defaultdict(Timeline)
    by_writer: dict[str, Timeline] = defaultdict(Timeline)
    for write in visit.store.outcomes(namespace=visit.namespace, since=span.since, per=per):
        is_write = write.event in _WRITES and write.outcome in _OUTCOMES and write.start < span.until
        if is_write and sensitivity in (None, *write.classes) and writer in (None, write.actor):
            for one in (timeline, by_writer[write.actor], *(by_class[name] for name in write.classes)):
                one.add((write.start - span.since) // span.step, write)
            if write.would_be:
                would_be[write.would_be] += write.count
    writers, pages = visit.numbered(_sorted(visit, by_writer), PAGE_SIZE)
    # A namespace that was erased after the span still has its writes in it.
    erasures = visit.store.log(event="forget-namespace", since=span.since, limit=_MOST_ERASURES)
    above, tree = ancestors(visit.namespace), visit.namespace
    return {
        "span": span,
        "outcomes": [*_OUTCOMES, *(["shadow"] if would_be else [])],
        "timeline": timeline,
        "would_be": would_be,
        "by_class": _sorted(visit, by_class),
        "by_writer": writers,
        "pages": pages,
        "erasures": [e for e in erasures if e.namespace in above or contains(tree, str(e.namespace))],
        "waiting": visit.store.waiting(namespace=visit.namespace),
        "verifier": visit.request.app.state.verifier,
    }


def grants(visit: Visit) -> Context | Response:
    wanted: dict[str, Any] = {"agent_id": visit.params.get("agent"), "before": visit.params.get("after")}
    found = visit.store.grants(**wanted, approvals="approved" in visit.params, limit=PAGE_SIZE, withheld=True)
    return visit.by_cursor(found, found.cursor)


def revoke(visit: Visit) -> Response:
    grant = visit.field("grant")
    with visit.with_reason(f"reason:{grant}"):
        if visit.store.revoke(grant):
            visit.notify("done", f"Revoked {grant}, with any that were delegated from it.")
        else:
            visit.notify("warning", f"Nothing changed: {grant} had been revoked already.")
    return visit.again()


def log(visit: Visit) -> Context | Response:
    filters: dict[str, Any] = {name: visit.params.get(parameter) for name, parameter in _LOG_FILTERS.items()}
    filters["since"], filters["until"] = _dates(visit)
    entries = visit.store.log(**filters, before=visit.number("after"), limit=_LOG_SIZE)
    return visit.by_cursor(entries, entries.cursor, erased=visit.viewer.erased(entries))
