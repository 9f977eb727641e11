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
from memstore.store.calls import approvals
from memstore.store.core.attribution import given_reason
from memstore.store.core.engine import Engine
from memstore.store.core.principal import Principal
from memstore.store.core.session import Session
from memstore.store.duty.queue import TICKET, row_number
from memstore.store.duty.reasons import conceal_request
from memstore.store.results import Answered, HeldMemory
from memstore.store.write.changes import Change
from memstore.store.write.pipeline import write
from memstore.store.write.review import Approve, Reject, Waive

_DONE = {"approve": "approved", "reject": "rejected", "waive": "waived"}
_STALE = "it has been answered, or has changed or expired, since it was listed"


def approve_request(engine: Engine, request_id: str, expires_at: datetime | None) -> Grant:
    conceal_request(engine, request_id)
    with engine.writing() as session:
        return approvals.approve(session, request_id, expires_at)


def reject_request(engine: Engine, request_id: str) -> None:
    conceal_request(engine, request_id)
    with engine.writing() as session:
        approvals.reject(session, request_id)


class _Item(NamedTuple):
    ticket: str
    id: str | None = None
    namespace: str | None = None

    def result(self, outcome: str, message: str = "") -> Answered:
        return Answered(self.ticket, self.id, self.namespace, outcome, message)


def answer_many(
    engine: Engine, answer: str, items: Iterable[HeldMemory | ApprovalRequest | str], sensitivity: str | None
) -> list[Answered]:
    if not isinstance(answer, str) or answer not in _DONE:
        raise InvalidInput(f"the answer must be one of {', '.join(_DONE)}")
    if answer == "waive" and not sensitivity:
        raise InvalidInput("a waiver needs its class: choose the `sensitivity` that is a false alarm")
    if answer != "waive" and sensitivity is not None:
        raise InvalidInput("`sensitivity` names the class to waive, and goes with that answer alone")
    if answer == "waive" and given_reason() is None:
        raise InvalidInput("a waiver needs a reason")
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise InvalidInput("`items` must be a list of held memories, requests or their tickets")
    results: list[Answered] = []
    gave_up = None
    # All are looked up first, since the one reason goes into each entry and may quote a value of any.
    for item in [_look_up(engine, item) for item in map(_named, items)]:
        try:
            results.append(
                item.result("failed", f"not tried: {gave_up}")
                if gave_up
                else _answer(engine, answer, item, sensitivity or "")
            )
        except (MemoryNotFound, RequestNotFound, VersionConflict):
            results.append(item.result("stale", _STALE))
        except MemstoreError as error:
            results.append(item.result("failed", str(error)))
            if isinstance(error, StoreLocked | StoreUnreachable):  # each of the rest would wait as long
                gave_up = str(error)
    return results


def _named(item: object) -> _Item:
    if isinstance(item, HeldMemory):
        return _Item(item.ticket, item.id, item.namespace)
    if isinstance(item, ApprovalRequest):
        return _Item(item.id, item.id, item.call["namespace"])
    ticket = check_name(item, "a ticket")
    return _Item(ticket, None if ticket.startswith(TICKET) else ticket)


def _look_up(engine: Engine, item: _Item) -> _Item:
    if not item.ticket.startswith(TICKET):
        conceal_request(engine, item.ticket)
        return item
    with suppress(StoreCorrupt), engine.reading() as session:  # damage is reported in the item's turn
        if record := _held_under(session, item.ticket):
            item = _Item(item.ticket, record.id, record.namespace)
        if item.id:
            session.find(Principal(), item.id, item.namespace)  # which keeps its values out of the reason
    return item


def _held_under(session: Session, ticket: str) -> Record | None:
    return session.memories.held_in_row(row_number(ticket.removeprefix(TICKET)) or 0)


def _answer(engine: Engine, answer: str, item: _Item, sensitivity: str) -> Answered:
    if not item.ticket.startswith(TICKET):
        if answer == "waive":
            raise InvalidInput("a call can be approved or rejected, but not waived")
        with engine.writing() as session:
            if answer == "approve":
                approvals.approve(session, item.ticket, None)
            else:
                approvals.reject(session, item.ticket)
        return item.result(_DONE[answer])
    with engine.reading() as session:
        record = _held_under(session, item.ticket)
    if record is None:
        return item.result("stale", _STALE)
    change: Change
    if answer == "approve":
        change = Approve(record.id, record.namespace, record.version, {}, expected_row=record.doc)
    elif answer == "reject":
        change = Reject(record.id, record.namespace, record.version, expected_row=record.doc)
    else:
        change = Waive(record.id, record.namespace, sensitivity, record.version, expected_row=record.doc)
    decision = write(engine, Principal(), [change])[0]
    if decision.outcome is Outcome.REFUSED:
        return item.result("failed", decision.summary())
    if answer == "reject" and not engine.purge(wait=False):
        return item.result(
            "rejected", "a reader keeps old pages alive; the next use of the store erases them"
        )
    still_held = decision.outcome is Outcome.QUARANTINED
    return item.result(_DONE[answer], f"still held: {decision.summary()}" if still_held else "")
