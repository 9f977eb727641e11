"""The screens that show what the store has been doing: the overview's charts, the grants and the log."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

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


def _dates(visit: Visit) -> tuple[datetime | None, datetime | None]:
    """The start of the day `from`, and the end of the day `to`."""
    first, last = (parse_time(d, "a date") if d else None for d in map(visit.params.get, ("from", "to")))
    if not all(1970 <= day.year < 9000 for day in (first, last) if day):
        raise InvalidInput("a date must be in the years from 1970 to 8999")
    if first and last and first > last:
        raise InvalidInput("the first day is after the last")
    return first, last and last + _DAY


def _span(visit: Visit) -> tuple[datetime, datetime, timedelta]:
    """Its start, its end, and the period that a chart has a bar for."""
    since, until = _dates(visit)
    if (preset := visit.params.get("span", "fortnight")) not in _PRESETS:
        raise InvalidInput(f"`span` must be one of {', '.join(_PRESETS)}")
    (periods, step), now = _PRESETS["fortnight" if since or until else preset], datetime.now(UTC)
    until = until or max(now - (now - EPOCH) % step, since or EPOCH) + step
    since = since or until - periods * step
    days = (until - since).days
    return since, until, _HOUR if days <= 2 else -(-days // _MOST_BARS) * _DAY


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


class Check(threading.Thread):
    """One run of `verify`, which reads the whole store. It ends with a `result`, or else a `failure`."""

    result: Verification | None = None
    failure = "it stopped with an error"

    def __init__(self, store: Store, by: str, last: "Check | None") -> None:
        super().__init__(daemon=True)
        self._store, self.by, self.at = store, by, datetime.now(UTC)
        # The log's head at the last sound run, which finds a log that has been cut since.
        self.against: str | None = (last.result.head if last.result else last.against) if last else None

    def run(self) -> None:
        try:
            self.result = self._store.verify(head=self.against)
        except MemstoreError as error:
            self.failure = str(error)
        except Exception as error:
            log_failure(error)


# How long a request waits for `verify`: enough for a small store's result to be on the next screen.
_WAIT_SECONDS = 3
# The events that count as writes. A review has the same outcomes, but brings nothing new.
_WRITES = ("add", "update", "import", "rollback")
_OUTCOMES = ("admitted", "repaired", "quarantined", "refused")
_MOST_ERASURES = 1000
_LOG_SIZE = 50
# The arguments of `Store.log`, and their names in a link.
_LOG_FILTERS = {name: name for name in ("event", "outcome", "actor", "by", "namespace", "would_be")}
_LOG_FILTERS |= {"memory_id": "id", "sensitivity": "class"}


def verify(visit: Visit) -> Response:
    check: Check | None = visit.request.app.state.check
    if not (check and check.is_alive()):
        (check := Check(visit.store, visit.session.name, check)).start()
        visit.request.app.state.check = check
    check.join(_WAIT_SECONDS)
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
    since, until, step = _span(visit)
    sensitivity, writer = visit.params.get("class"), visit.params.get("writer")
    per: Any = "day" if step.days else "hour"
    timeline, would_be = Timeline(), Counter[str]()
    by_class: dict[str, Timeline] = defaultdict(Timeline)
    by_writer: dict[str, Timeline] = defaultdict(Timeline)
    for write in visit.store.outcomes(namespace=visit.namespace, since=since, per=per):
        is_write = write.event in _WRITES and write.outcome in _OUTCOMES and write.start < until
        if is_write and sensitivity in (None, *write.classes) and writer in (None, write.actor):
            for one in (timeline, by_writer[write.actor], *(by_class[name] for name in write.classes)):
                one.add((write.start - since) // step, write)
            if write.would_be:
                would_be[write.would_be] += write.count
    writers, pages = visit.numbered(_sorted(visit, by_writer), PAGE_SIZE)
    # A namespace that was erased after the span still has its writes in it.
    erasures = visit.store.log(event="forget-namespace", since=since, limit=_MOST_ERASURES)
    above, tree = ancestors(visit.namespace), visit.namespace
    return {
        "starts": [since + step * at for at in range(-((since - until) // step))],
        "step": step,
        "last_day": (until - _HOUR).date(),
        "outcomes": [*_OUTCOMES, *(["shadow"] if would_be else [])],
        "timeline": timeline,
        "would_be": would_be,
        "by_class": _sorted(visit, by_class),
        "by_writer": writers,
        "pages": pages,
        "erasures": [e for e in erasures if e.namespace in above or contains(tree, str(e.namespace))],
        "waiting": visit.store.waiting(namespace=visit.namespace),
        "check": visit.request.app.state.check,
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
