"""Counts of what is stored, and of what the log says has happened."""

from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from memstore.errors import InvalidInput, StoreCorrupt
from memstore.storage.backend import Row
from memstore.store.core.engine import Engine
from memstore.store.read.log import reading_log
from memstore.store.results import OutcomeCount
from memstore.times import EPOCH, parse_time

_HOURS_IN = {"hour": 1, "day": 24}


def stats(engine: Engine, namespace: str, since: object) -> dict[str, Any]:
    start = None if since is None else parse_time(since, "`since`")
    with engine.reading() as session:
        memories = session.memories.tally(namespace)
    with reading_log(engine) as log:
        logged = log.tally(namespace, since=start)
    rows: list[Row] = [("held" if held else "stored", *rest) for held, *rest in memories]
    for _, kind, count in logged:
        if kind.event == "disclose" or kind.outcome == "revealed":
            rows.append(("revealed", kind.actor, kind.classes, count))
        elif kind.outcome in ("refused", "repaired"):
            rows.append((kind.outcome, kind.actor, kind.classes, count))
    report: dict[str, Any] = {"log_entries": sum(count for *_, count in logged)}
    for name in ("stored", "held", "repaired", "refused", "revealed"):
        report[name] = by_class_and_writer(row[1:] for row in rows if row[0] == name)
    return report


def by_class_and_writer(rows: Iterable[Row]) -> dict[str, Any]:
    """Each row is (writer, classes, count). A memory counts once for each of its classes."""
    by_classes: Counter[str] = Counter()
    by_writer: Counter[str] = Counter()
    for writer, classes, count in rows:
        if not (isinstance(writer, str) and isinstance(classes, str)):
            raise StoreCorrupt("a row of the memories is corrupt; run `memstore verify`")
        by_writer[writer] += count
        by_classes[classes] += count
    by_class: Counter[str] = Counter()
    for classes, count in by_classes.items():
        for name in filter(None, classes.split(",")):
            by_class[name] += count
    return {
        "total": by_writer.total(),
        "by_class": dict(sorted(by_class.items())),
        "by_writer": dict(sorted(by_writer.items())),
    }


def outcomes(engine: Engine, namespace: str, since: object, per: str) -> list[OutcomeCount]:
    if not isinstance(per, str) or per not in _HOURS_IN:
        raise InvalidInput("`per` must be hour or day")
    width = _HOURS_IN[per]
    first = 0 if since is None else (parse_time(since, "`since`") - EPOCH) // timedelta(hours=width)
    periods: dict[int, Counter[Any]] = {}
    for hour, kinds in engine.tallies.by_hour(namespace, engine.backend).items():
        if since is None or hour // width >= first:
            periods.setdefault(hour // width, Counter()).update(kinds)
    return [
        OutcomeCount(
            EPOCH + timedelta(hours=period * width),
            kind.event,
            kind.outcome,
            kind.would_be,
            kind.actor,
            tuple(filter(None, kind.classes.split(","))),
            count,
        )
        for period, kinds in sorted(periods.items())
        for kind, count in sorted(kinds.items(), key=lambda counted: [part or "" for part in counted[0]])
    ]
