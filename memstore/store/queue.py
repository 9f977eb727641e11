"""What waits for a person: held memories and tool calls. Reading it takes no lock and logs nothing."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from operator import itemgetter
from typing import Any, NamedTuple

from memstore.admission.decision import Mode, Outcome
from memstore.admission.inspection import Inspection
from memstore.admission.judge import Judge
from memstore.admission.repeats import Value, values_in, with_values
from memstore.authorize.call import ApprovalRequest
from memstore.authorize.grant import Grant
from memstore.model.errors import (
    InvalidInput,
    MemoryNotFound,
    MemstoreError,
    RequestNotFound,
    StoreCorrupt,
    StoreLocked,
    StoreUnreachable,
    VersionConflict,
)
from memstore.model.namespaces import check_name
from memstore.model.record import Record
from memstore.storage.backend import ALL_CALLS, Position
from memstore.storage.memories import Selection
from memstore.storage.requests import RequestQuery
from memstore.store import approvals, disclosure, grants
from memstore.store.attribution import given_reason
from memstore.store.changes import Change
from memstore.store.engine import Engine
from memstore.store.pipeline import write
from memstore.store.reading import read_cursor, view, write_cursor
from memstore.store.recalling import check_count
from memstore.store.reporting import by_class_and_writer
from memstore.store.results import Answered, HeldMemory, Listing, paged
from memstore.store.review import Approve, Reject, Waive, answered_rules, before_the_edit
from memstore.store.saver import Saver
from memstore.store.session import Principal, Session
from memstore.store.waivers import WaiverLookup

TICKET = "held-"
_EVERY_REQUEST = 2**30


def row_number(text: object) -> int | None:
    is_number = isinstance(text, str) and text.isascii() and text.isdecimal() and len(text) < 19
    return int(str(text)) if is_number else None


def _position(cursor: object, verb: str) -> Position:
    queued, _, doc = str(0 if cursor is None else cursor).rpartition(".")
    position = row_number(queued or "0"), row_number(doc)
    if position[0] is None or position[1] is None or not isinstance(cursor, str | None):
        raise InvalidInput(f"`after` is not a cursor that `{verb}` returned in this order")
    return position[0], position[1]


def held(
    engine: Engine, selection: Selection, oldest_first: bool, after: HeldMemory | str | None, limit: int
) -> Listing[HeldMemory, str]:
    for name in ("sensitivity", "writer", "id"):
        if (value := getattr(selection, name)) is not None:
            check_name(value, f"`{name}`")
    cursor, limit = after.cursor if isinstance(after, HeldMemory) else after, check_count(limit, "limit")
    with engine.reading() as session:

        def fetch(most: int) -> list[tuple[str, Record]]:
            if oldest_first:
                return session.memories.queue(selection, _position(cursor, "held"), most)
            return [
                (write_cursor(r), r)
                for r in session.memories.page(selection, read_cursor(cursor, "held"), most)
            ]

        page = paged(fetch, limit, itemgetter(0))
        records = [record for _, record in page]
        # A class whose rule is gone may still be on a memory, so only an empty list is taken for a typo.
        known = session.configuration.classes
        if not (records or cursor) and selection.sensitivity not in (None, *known):
            raise InvalidInput(f"the class must be one of {', '.join(known)}")
        pasts = [session.memories.past_versions(r) if r.hold == "edit" else [] for r in records]
        targets = list(map(Saver(session, Principal()).retired_on_release, records))
    if not records:
        return Listing()
    judge = engine.judge(session.configuration).consulting(WaiverLookup(engine))
    described = [
        _described(judge, inspection, past, target, cursor)
        for (cursor, _), inspection, past, target in zip(
            page, judge.inspector.inspect_many(records), pasts, targets, strict=True
        )
    ]
    return Listing(described, page.cursor)


def _described(
    judge: Judge, inspection: Inspection, past: Sequence[Record], target: Record | None, cursor: str
) -> HeldMemory:
    record = inspection.record
    released = replace(record, hold=None, approved_rules=answered_rules(judge, record))
    before = before_the_edit([*past, record])
    # A value may have been recognised in only one of them.
    related = [other for other in (before, target) if other]
    marked = with_values(related, values_in([*past, record])) if related else []
    return HeldMemory(
        view(record, gated=True),
        replace(judge.decide(inspection, Mode.QUARANTINE).decision, outcome=Outcome.QUARANTINED),
        on_approval=judge.decide(replace(inspection, record=released), Mode.REPAIR).decision,
        before=view(marked[0], gated=True) if before else None,
        supersedes=view(marked[-1], gated=True) if target else None,
        ticket=f"{TICKET}{record.doc}",
        cursor=cursor,
    )


def requests(
    engine: Engine,
    namespace: str,
    agent_id: str | None,
    after: ApprovalRequest | str | None,
    limit: int | None,
    withheld: bool,
) -> Listing[ApprovalRequest, str]:
    """Only the exact form is logged."""
    query = RequestQuery(
        namespace,
        None if agent_id is None else check_name(agent_id, "`agent_id`"),
        _position(after.cursor if isinstance(after, ApprovalRequest) else after, "requests"),
        None if limit is None else check_count(limit, "limit"),
    )
    with engine.reading() if withheld else engine.writing(ALL_CALLS) as session:
        table = session.requests
        rows = paged(
            lambda most: table.pending(session.now, query._replace(limit=most)),
            query.limit or _EVERY_REQUEST,
            lambda row: row.cursor,
        )
        found = (
            [disclosure.exact_request(table, row) for row in rows]
            if withheld
            else approvals.show(session, query)
        )
    if withheld:
        found = [
            disclosure.withheld_request(engine.judge(session.configuration), request) for request in found
        ]
    return Listing(found, rows.cursor)


def waiting(engine: Engine, namespace: str) -> dict[str, Any]:
    with engine.reading() as session:
        memories = session.memories.tally_held(namespace)
        calls = session.requests.tally(namespace, session.now)
    return {
        "held": {**by_class_and_writer(row[1:] for row in memories), "by_namespace": _sums(memories, 0)},
        "requests": {
            "total": sum(count for *_, count in calls),
            "by_namespace": _sums(calls, 0),
            "by_agent": _sums(calls, 1),
        },
    }


def _sums(rows: Sequence[tuple[Any, ...]], column: int) -> dict[str, int]:
    sums: Counter[str] = Counter()
    for row in rows:
        sums[row[column]] += row[-1]
    return dict(sorted(sums.items()))


# Keep out of a reason the values of all that a verb is about to touch.
#
# One memory that a verb names is seen to as it is read. A verb that logs many entries calls one of these
# first, or its first entry could quote a value of its last memory. They hold no lock while they scan.
def conceal_namespace(engine: Engine, namespace: str) -> None:
    if given_reason():
        with engine.reading() as session:
            for page in session.memories.pages(Selection(namespace)):
                session.conceal(page)
            requests = session.requests
            disclosure.conceal_requests(requests, requests.within(namespace))
            _conceal_recipients(grants.stored(session.grants.rows(namespace)))


def conceal_request(engine: Engine, request_id: str) -> None:
    if given_reason():
        with engine.reading() as session:
            requests = session.requests
            row = requests.get(check_name(request_id, "a request's id"))
            disclosure.conceal_requests(requests, [row] if row else [])


def conceal_grant(engine: Engine, grant_id: str) -> None:
    if given_reason():
        with engine.reading() as session:
            _conceal_recipients(filter(None, [grants.find(session, check_name(grant_id, "a grant's id"))]))


def _conceal_recipients(doomed: Iterable[Grant]) -> None:
    if reason := given_reason():
        reason.conceal([Value(grant.recipient, "pii", "value") for grant in doomed if not grant.bound_to])


def conceal_sought(value: object) -> None:
    """What `find` looks for is somebody's value, whether or not a detector knows it."""
    if (reason := given_reason()) and isinstance(value, str):
        reason.conceal([Value(value, "pii", "value")])


# The host's answers to calls that wait, and one answer to many things at once.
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
