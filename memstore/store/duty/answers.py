"""The host's answers to calls that wait, and one answer to many things at once."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from memstore.admission.decision import Outcome
from memstore.authorize.grant import Grant
from memstore.authorize.request import ApprovalRequest
from memstore.errors import (
    InvalidInput,
    MemoryNotFound,
    MemstoreError,
    RequestNotFound,
    StoreCorrupt,
    StoreLocked,
    StoreUnreachable,
    VersionConflict,
)
from memstore.namespaces import check_name
from memstore.record import Record
from memstore.store.calls import approvals, request_views
from memstore.store.core.attribution import given_reason
from memstore.store.core.engine import Engine
from memstore.store.core.principal import Principal
from memstore.store.duty.queue import TICKET, row_number
from memstore.store.results import Answered, HeldMemory
from memstore.store.write.changes import Change
from memstore.store.write.pipeline import write
from memstore.store.write.review import Approve, Reject, Waive

_DONE = {"approve": "approved", "reject": "rejected", "waive": "waived"}
_STALE = "it has been answered, or has changed or expired, since it was listed"


def approve_request(engine: Engine, request_id: str, expires_at: datetime | None) -> Grant:
    _conceal_arguments(engine, request_id)
    with engine.writing() as session:
        return approvals.approve(session, request_id, expires_at)


def reject_request(engine: Engine, request_id: str) -> None:
    _conceal_arguments(engine, request_id)
    with engine.writing() as session:
        approvals.reject(session, request_id)


def _conceal_arguments(engine: Engine, request_id: str) -> None:
    """Keep the call's values out of the reason. A call never changes, so it is scanned before the lock."""
    if reason := given_reason():
        with engine.reading() as session:
            request = approvals.read(session, request_id)
        reason.conceal(request_views.values_of(engine.judge(session.configuration), request))


class _Item(NamedTuple):
    ticket: str
    # None for a request, and for a ticket that names nothing any more.
    record: Record | None


def answer_many(
    engine: Engine, answer: str, items: Iterable[HeldMemory | ApprovalRequest | str], sensitivity: str | None
) -> list[Answered]:
    if not isinstance(answer, str) or answer not in _DONE:
        raise InvalidInput(f"the answer must be one of {', '.join(_DONE)}")
    if (answer == "waive") != (sensitivity is not None):
        raise InvalidInput("`sensitivity` names the class to waive, and goes with that answer alone")
    if answer == "waive" and given_reason() is None:
        raise InvalidInput("a waiver needs a reason")
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise InvalidInput("`items` must be a list of held memories, requests or their tickets")
    results: list[Answered] = []
    gave_up = None
    for item in _look_up(engine, list(map(_ticket_of, items))):
        try:
            results.append(
                _result(item, "failed", f"not tried: {gave_up}")
                if gave_up
                else _answer(engine, answer, item, sensitivity or "")
            )
        except (MemoryNotFound, RequestNotFound, VersionConflict):
            results.append(_result(item, "stale", _STALE))
        except MemstoreError as error:
            results.append(_result(item, "failed", str(error)))
            if isinstance(error, StoreLocked | StoreUnreachable):  # each of the rest would wait as long
                gave_up = str(error)
    return results


def _ticket_of(item: object) -> str:
    if isinstance(item, HeldMemory):
        return item.ticket
    return item.id if isinstance(item, ApprovalRequest) else check_name(item, "a ticket")


def _look_up(engine: Engine, tickets: list[str]) -> list[_Item]:
    """All of them first, since the one reason goes into each entry and may quote a value of any."""
    items = []
    for ticket in tickets:
        record = None
        # What is wrong with one item is reported in its turn.
        with suppress(RequestNotFound, StoreCorrupt):
            if ticket.startswith(TICKET):
                record = _held_under(engine, ticket)
            else:
                _conceal_arguments(engine, ticket)
        items.append(_Item(ticket, record))
    return items


def _held_under(engine: Engine, ticket: str) -> Record | None:
    with engine.reading() as session:
        record = session.memories.held_in_row(row_number(ticket.removeprefix(TICKET)) or 0)
        session.conceal([record] if record else [])
    return record


def _answer(engine: Engine, answer: str, item: _Item, sensitivity: str) -> Answered:
    if not item.ticket.startswith(TICKET):
        if answer == "waive":
            raise InvalidInput("a call can be approved or rejected, but not waived")
        with engine.writing() as session:
            if answer == "approve":
                approvals.approve(session, item.ticket, None)
            else:
                approvals.reject(session, item.ticket)
        return _result(item, _DONE[answer])
    if (record := item.record or _held_under(engine, item.ticket)) is None:
        return _result(item, "stale", _STALE)
    change: Change
    if answer == "approve":
        change = Approve(record.id, record.namespace, record.version, {}, expected_row=record.doc)
    elif answer == "reject":
        change = Reject(record.id, record.namespace, record.version, expected_row=record.doc)
    else:
        change = Waive(record.id, record.namespace, sensitivity, record.version, expected_row=record.doc)
    decision = write(engine, Principal(), [change])[0]
    if decision.outcome is Outcome.REFUSED:
        return _result(item, "failed", decision.summary())
    still_held = decision.outcome is Outcome.QUARANTINED
    return _result(item, _DONE[answer], f"still held: {decision.summary()}" if still_held else "")


def _result(item: _Item, outcome: str, message: str = "") -> Answered:
    ticket, record = item
    if record:
        return Answered(ticket, record.id, record.namespace, outcome, message)
    return Answered(ticket, None if ticket.startswith(TICKET) else ticket, None, outcome, message)
