"""Set a namespace's retention period, and erase what has reached the end of it.

A period hides every memory that is past it. It erases unasked only the versions that were written under
it, which have an `erase_at`. Setting a period, an upgrade, an import or a restore thus destroys nothing:
those memories wait for `forget_expired`.
"""

import logging
import time
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from memstore.model.errors import StorageError
from memstore.model.namespaces import contains
from memstore.model.record import HOST, Record, period_in
from memstore.storage.backend import ALL_CALLS, Claim
from memstore.store.attribution import unattributed
from memstore.store.engine import Engine
from memstore.store.opening import save_configuration
from memstore.store.session import Session

# How many more versions a write erases than it wrote, so that erasing always catches up.
_ERASED_PER_WRITE = 100
# An erasure rewrites part of the index and empties the WAL, which is too slow for every write.
_PAUSE_SECONDS = 1
# With no retention period, how often a writer looks for requests that were filed or answered since.
_LONGEST_PAUSE_SECONDS = 3600


def set_period(session: Session, namespace: str, seconds: int | None) -> int:
    """Returns how many memories are past retention there."""
    before = session.configuration
    periods = {name: period for name, period in before.retention.items() if name != namespace}
    periods |= {namespace: seconds} if seconds else {}
    if periods != before.retention:
        save_configuration(session, replace(before, retention=dict(sorted(periods.items()))), "configure")
        outcome, detail = "set" if seconds else "removed", {"seconds": seconds}
        session.log.append("retention", HOST, outcome=outcome, namespace=namespace, detail=detail)
        # Each memory's new deadline goes in the index, as an `expires_at` does, so a recall costs no more.
        for record in chain.from_iterable(session.index.rebuild(namespace, gated=before.mode.protective)):
            session.memories.move_deadlines(record)
        if seconds:
            session.requests.shorten(namespace, seconds)
    expired = session.memories.expired(namespace, session.now)
    return sum(record.is_past_retention(session.now) for record in expired)


def erase_due(engine: Engine, written: int) -> None:
    """After a write of that many memories, erase expired requests and the versions that are past retention.

    The write has succeeded, so a failure here is left to the next one.
    """
    configuration, now = engine.configuration, time.time()
    checked_under, due_at = engine.next_erasure
    if checked_under is configuration and now < due_at:
        return
    limit = written + _ERASED_PER_WRITE
    engine.next_erasure = (configuration, now + _PAUSE_SECONDS)
    try:
        with engine.reading() as session:
            soonest = session.memories.next_to_erase(limit) if configuration.retention else []
            first_request = session.requests.first_expiry()
        if due := [namespace for moment, namespace, _ in soonest if moment <= now]:
            with unattributed(), engine.writing(Claim(set(due))) as session:
                rows = session.memories.next_to_erase(limit)  # another process may have been first
                docs = [doc for moment, namespace, doc in rows if moment <= now and namespace in due]
                for version in session.memories.load(docs):
                    _erase_version(session, version)
        if first_request <= now:
            from memstore.store.calls import erase_expired_requests  # slow to import

            with engine.writing(ALL_CALLS) as session:
                erase_expired_requests(session)
    except StorageError as error:
        logging.getLogger("memstore").warning("could not erase what is past retention: %s", error)
        return
    # Whatever any process writes from now on lasts at least the shortest period.
    shortest = min([_LONGEST_PAUSE_SECONDS, *configuration.retention.values()])
    later = [now + shortest, first_request, *(row[0] for row in soonest[len(due) :])]
    due_at = now if len(due) == limit else max(now + _PAUSE_SECONDS, min(later))
    engine.next_erasure = (configuration, due_at)


def _erase_version(session: Session, version: Record) -> None:
    """`erase_at` has no checksum, and a supersession outdates it, so the record itself has the last word."""
    memories = session.memories
    record = memories.numbered(version.ref)
    if record is None:
        return  # it went with its memory, a moment ago
    if not version.is_past_retention(session.now):
        memories.erase_at(version, version.retained_until)
    elif version.version == record.version:
        session.erase(HOST, record)
    else:
        _blank(session, record, [] if record.is_policy else [version])
        memories.erase_at(version, None)


def erase_old_versions(session: Session, namespace: str) -> None:
    """Erase past versions by their own age, or a memory that keeps changing would keep them for ever."""
    periods = session.configuration.retention
    if not any(contains(name, namespace) or contains(namespace, name) for name in periods):
        return
    for record in chain.from_iterable(session.memories.pages_by_age(namespace, edited=True)):
        period = period_in(periods, record.namespace)
        # A review may bring an earlier version back.
        if period and record.created_at + period <= session.now and not (record.is_policy or record.hold):
            past = session.memories.past_versions(record)
            _blank(session, record, (each for each in past if each.updated_at + period <= session.now))


def _blank(session: Session, record: Record, past: Iterable[Record]) -> None:
    blanks = [version.blanked() for version in past if not version.is_blank]
    session.amend("retention", record, blanks, outcome="erased")
