"""Query the log, and count what is stored, what waits for the host, and what has happened."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from typing import Any

from memstore.admission.options import check_count
from memstore.model.errors import InvalidInput, StoreCorrupt
from memstore.model.namespaces import check_name
from memstore.model.times import EPOCH, parse_time
from memstore.storage.backend import Row
from memstore.storage.log import Head, Kind, Log, LogEntry
from memstore.storage.memories import Selection
from memstore.storage.state import read_state
from memstore.store.engine import Engine
from memstore.store.results import Listing, OutcomeCount, paged

# How many namespaces' counts a process keeps.
_MOST_NAMESPACES = 64
_HOURS_IN = {"hour": 1, "day": 24}


@contextmanager
def reading_log(engine: Engine) -> Iterator[Log]:
    """The log is the same in every format, so that of an older store is read where it is."""
    with engine.backend.read() as tx:
        yield Log(tx, read_state(tx).head, 0)


def entries(
    engine: Engine,
    names: Mapping[str, str | None],
    times: Mapping[str, object],
    *,
    after: int | None,
    before: int | None,
    limit: int,
) -> Listing[LogEntry, int]:
    given = {name: value for name, value in names.items() if value is not None}
    filters: dict[str, Any] = {name: str(check_name(value, f"`{name}`")) for name, value in given.items()}
    if after is not None:
        if not isinstance(after, int) or isinstance(after, bool) or not 0 <= after < 2**63:
            raise InvalidInput("`after` must be an entry's `seq`, or 0 for the start of the log")
        filters["after"] = after
    if before is not None:
        filters["before"] = check_count(before, "before")
    filters |= {name: parse_time(value, f"`{name}`") for name, value in times.items() if value is not None}
    with reading_log(engine) as log:
        return paged(partial(log.select, filters), check_count(limit, "limit"), lambda entry: entry.seq)


def stats(engine: Engine, namespace: str, since: object) -> dict[str, Any]:
    start = None if since is None else parse_time(since, "`since`")
    with engine.reading() as session:
        stored, held = (session.memories.tally(Selection(namespace, held)) for held in (False, True))
    with reading_log(engine) as log:
        logged = log.tally(namespace, since=start)
    rows = {"stored": stored, "held": held, "repaired": [], "refused": [], "revealed": []}
    for _, kind, count in logged:
        outcome = "revealed" if kind.event == "disclose" else kind.outcome
        if outcome in ("repaired", "refused", "revealed"):
            rows[outcome].append((namespace, kind.actor, kind.classes, count))
    counts = {name: _by_class_and_writer(own) for name, own in rows.items()}
    return {"log_entries": sum(count for *_, count in logged), **counts}


def waiting(engine: Engine, namespace: str) -> dict[str, Any]:
    with engine.reading() as session:
        memories = session.memories.tally(Selection(namespace, held=True))
        calls = session.requests.tally(namespace, session.now)
        proposed = session.memories.tally_proposed(namespace, session.now)
    return {
        "held": {**_by_class_and_writer(memories), "by_namespace": _sums(memories, 0)},
        "requests": _by_namespace_and("by_agent", calls),
        "proposed": _by_namespace_and("by_writer", proposed),
    }


def _by_namespace_and(second: str, rows: Sequence[Row]) -> dict[str, Any]:
    return {"total": sum(row[-1] for row in rows), "by_namespace": _sums(rows, 0), second: _sums(rows, 1)}


def _sums(rows: Sequence[Row], column: int) -> dict[str, int]:
    sums: Counter[str] = Counter()
    for row in rows:
        sums[row[column]] += row[-1]
    return dict(sorted(sums.items()))


def _by_class_and_writer(rows: Sequence[Row]) -> dict[str, Any]:
    """Each row is (namespace, writer, classes, count). A memory counts once for each of its classes."""
    if not all(isinstance(writer, str) and isinstance(classes, str) for _, writer, classes, _ in rows):
        raise StoreCorrupt("a row of the memories is corrupt; run `memstore verify`")
    by_class = [(name, count) for classes, count in _sums(rows, 2).items() for name in _names(classes)]
    by_writer = _sums(rows, 1)
    return {"total": sum(by_writer.values()), "by_class": _sums(by_class, 0), "by_writer": by_writer}


def _names(classes: str) -> tuple[str, ...]:
    return tuple(filter(None, classes.split(",")))


def by_hour(engine: Engine, namespace: str) -> Mapping[int, Counter[Kind]]:
    """By hours since 1970. The log is only appended to, so a process counts each entry once.

    What the engine keeps is replaced and never changed, so threads need no lock.
    """
    # Taken before the snapshot, which is then no older than it.
    counted, hours = engine.hourly_counts.get(namespace, (Head(0, ""), {}))
    with reading_log(engine) as log:
        if not log.holds(counted):  # the database has gone back, as after a failover
            counted, hours = Head(0, ""), {}
        rows = log.tally(namespace, after=counted.seq)
    # An entry may be older than the one before it, so any hour can still grow.
    grown = {hour: Counter(hours.get(hour, ())) for hour in {hour for hour, _, _ in rows}}
    for hour, kind, count in rows:
        grown[hour][kind] += count
    hours = {**hours, **grown}
    others = [item for item in engine.hourly_counts.items() if item[0] != namespace]
    engine.hourly_counts = dict([*others[1 - _MOST_NAMESPACES :], (namespace, (log.head, hours))])
    return hours


def outcomes(engine: Engine, namespace: str, since: object, per: str) -> list[OutcomeCount]:
    if not isinstance(per, str) or per not in _HOURS_IN:
        raise InvalidInput("`per` must be hour or day")
    width, length = _HOURS_IN[per], timedelta(hours=_HOURS_IN[per])
    first = 0 if since is None else (parse_time(since, "`since`") - EPOCH) // length
    periods: dict[int, Counter[Any]] = {}
    for hour, kinds in by_hour(engine, namespace).items():
        if since is None or hour // width >= first:
            periods.setdefault(hour // width, Counter()).update(kinds)
    return [
        OutcomeCount(EPOCH + period * length, event, outcome, would_be, actor, _names(classes), count)
        for period, kinds in sorted(periods.items())
        for (event, outcome, would_be, actor, classes), count in sorted(kinds.items(), key=str)
    ]
