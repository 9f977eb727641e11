"""Set a namespace's retention period, and erase what only the period has ended."""

from dataclasses import replace

from memstore.namespaces import contains
from memstore.record import ERASED_TEXT, HOST, Record
from memstore.retention import period_in
from memstore.store.core.opening import save_configuration
from memstore.store.core.session import Session
from memstore.store.upkeep.amendment import Amendment


def set_period(session: Session, namespace: str, seconds: int | None) -> int:
    """Returns how many memories are past retention there."""
    before = session.configuration
    periods = {name: period for name, period in before.retention.items() if name != namespace}
    periods |= {namespace: seconds} if seconds else {}
    if periods != before.retention:
        save_configuration(session, replace(before, retention=dict(sorted(periods.items()))), "configure")
        outcome = "set" if seconds else "removed"
        session.log.append(
            "retention", HOST, outcome=outcome, namespace=namespace, detail={"seconds": seconds}
        )
        _move_deadlines(session, namespace, seconds)
    return sum(
        record.is_past_retention(session.now) for record in session.memories.expired(namespace, session.now)
    )


def _move_deadlines(session: Session, namespace: str, seconds: int | None) -> None:
    """Each goes where an `expires_at` would, so that a recall pays nothing more for it."""
    session.index_tables.clear(namespace)
    for page in session.memories.pages_by_age(namespace):
        session.memories.refresh_expiries(page)
        for record in page:
            session.index.add(record, gated=session.configuration.mode.protective)
        session.index.flush()
    requests = session.requests
    for row in requests.within(namespace):
        if seconds and row.status == "pending":
            requests.end_by(row, row.created_at + seconds)


def erase_old_versions(session: Session, namespace: str) -> None:
    """Or a memory that keeps changing would keep all that it ever said."""
    periods = session.configuration.retention
    if not any(contains(name, namespace) or contains(namespace, name) for name in periods):
        return
    for page in session.memories.edited(namespace):
        for record in page:
            period = period_in(periods, record.namespace)
            # A review may bring an earlier version back.
            if period and record.created_at + period <= session.now and not (record.is_policy or record.hold):
                _blank_versions(session, record, session.now - period)


def _blank_versions(session: Session, record: Record, until: float) -> None:
    """A version keeps its number and its place in a supersession, so the history stays whole."""
    amendment = Amendment(session)
    for past in session.memories.past_versions(record):
        if past.updated_at <= until and not past.is_blank:
            fields = {name: value for name, value in past.fields.items() if name in ("status", "supersedes")}
            fields["text"] = ERASED_TEXT
            amendment.past(replace(past, fields=fields, classes=(), spans=(), waivers=(), repair=None))
    if amendment.digests:
        session.note("retention", HOST, record, outcome="erased", changed=True, detail=amendment.detail())
