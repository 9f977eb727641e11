"""What waits for a person: held memories and tool calls. Reading it takes no lock and logs nothing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from memstore.admission.decision import Mode, Outcome
from memstore.admission.inspection import Inspection
from memstore.admission.judge import Judge
from memstore.admission.repeats import values_in, with_values
from memstore.authorize.request import ApprovalRequest
from memstore.errors import InvalidInput
from memstore.namespaces import check_name
from memstore.record import Record
from memstore.storage.backend import ALL_CALLS, Position
from memstore.storage.memories import Selection
from memstore.storage.requests import RequestQuery
from memstore.store.calls import approvals, request_views
from memstore.store.core.engine import Engine
from memstore.store.core.principal import Principal
from memstore.store.read.counts import by_class_and_writer
from memstore.store.read.memories import read_cursor, view, write_cursor
from memstore.store.read.recall import check_count
from memstore.store.results import HeldMemory, Listing, paged
from memstore.store.write.review import answered_rules, before_the_edit
from memstore.store.write.saver import Saver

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
    judge = engine.judge(session.configuration)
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
            [request_views.exact(table, row) for row in rows] if withheld else approvals.show(session, query)
        )
    if withheld:
        found = [request_views.withheld(engine.judge(session.configuration), request) for request in found]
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
