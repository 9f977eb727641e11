"""How long a namespace keeps what is written in it."""

from collections.abc import Mapping
from datetime import timedelta

from memstore.errors import InvalidInput
from memstore.namespaces import ancestors
from memstore.record import HOST, Record

_SHORTEST, _LONGEST = timedelta(seconds=1), timedelta(days=36_525)


def check_period(period: object) -> int:
    """In whole seconds. A bare number is refused: taken in the wrong unit, it would erase everything."""
    if not isinstance(period, timedelta) or not _SHORTEST <= period <= _LONGEST:
        raise InvalidInput("a retention period must be a timedelta, from a second to 100 years")
    return period // _SHORTEST


def period_in(periods: Mapping[str, int], namespace: str) -> int | None:
    """The shortest of the namespace's own and those above it."""
    names = (*ancestors(namespace), namespace) if periods else ()
    return min((periods[name] for name in names if name in periods), default=None)


def with_deadline(periods: Mapping[str, int], record: Record) -> Record:
    """Give a record that was just made its `retained_until`. In place: copies would slow a recall by a fifth.

    A period never lifts a policy, nor one behind a held edit.
    """
    period = period_in(periods, record.namespace)
    may_bind = (record.is_policy and not record.is_retired) or (
        record.writer == HOST and record.hold in ("edit", "rescan")
    )
    until = None if period is None or may_bind else record.updated_at + period
    object.__setattr__(record, "retained_until", until)
    return record
