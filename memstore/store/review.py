"""Human review: list the memories that the gate held, and approve, reject or waive them.

Each answer is a `Change`, so what it releases passes the gate again. `answer_many` gives one answer to many
held memories and waiting tool calls.
"""

import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from operator import itemgetter
from typing import Any

from memstore.admission.decision import Decision, Mode, Outcome
from memstore.admission.edits import Editor, judge_edit
from memstore.admission.fix import without_classes
from memstore.admission.inspection import with_waiver
from memstore.admission.judge import Draft, Judge, Judgement
from memstore.admission.options import check_count
from memstore.admission.parsing import canonical
from memstore.admission.repeats import values_in, with_values
from memstore.authorize.call import ApprovalRequest
from memstore.model import errors
from memstore.model.namespaces import check_name
from memstore.model.record import HOST, Record
from memstore.storage.memories import Selection
from memstore.store import approvals
from memstore.store.attribution import given_reason
from memstore.store.changes import Change, Context, at_version, draft_new, judge_restored
from memstore.store.engine import Engine
from memstore.store.pipeline import write
from memstore.store.reading import read_cursor, standing, view, write_cursor
from memstore.store.results import TICKET_PREFIX, Answered, HeldMemory, Listing, Queued, paged, queue_position
from memstore.store.saver import Saver
from memstore.store.session import Principal, Session
from memstore.store.waivers import WaiverLookup, learn

_DONE = {"approve": "approved", "reject": "rejected", "waive": "waived"}
_STALE = "it has been answered, or has changed or expired, since it was listed"
_GONE = (errors.MemoryNotFound, errors.RequestNotFound, errors.VersionConflict)
# How many held memories are answered in one transaction. A commit costs more than judging one.
_BATCH = 100


def _as_read(stored: Record, version: int | None, row: int | None) -> Record:
    # A memory that is erased and written again is at version 1 again, but never in the same row.
    if row not in (None, stored.doc):
        raise errors.VersionConflict("the memory has changed; read it again")
    return at_version(stored, version)


def _answered_rules(judge: Judge, stored: Record) -> tuple[str, ...]:
    """The rules that ask only for a review, and that an approval therefore meets."""
    return tuple(rule.id for rule in judge.rulebook.broken_by(stored) if rule.effect == "quarantine")


@dataclass
class _Review(Change):
    id: str
    namespace: str | None
    expected_version: int | None
    expected_row: int | None = field(default=None, kw_only=True)

    def read(self, session: Session, principal: Principal) -> list[Record]:
        stored = session.require(principal, self.id, self.namespace)
        if stored.hold is None:
            raise errors.MemoryNotFound("that memory is not held for review")
        return session.memories.versions(_as_read(stored, self.expected_version, self.expected_row))


@dataclass
class Approve(_Review):
    """Release a held memory: with the host's edits, or with its fix if there are none."""

    edits: Mapping[str, Any]
    event: str = "approve"

    def judge(self, context: Context, versions: Sequence[Record]) -> Draft:
        stored, judge = replace(versions[-1], hold=None), context.judge
        # A reviewer always reads the withheld form, so an approval is gated whatever the store's mode.
        mode = Mode.ENFORCE if self.edits else Mode.REPAIR
        answered = _answered_rules(judge, stored)
        judgement = judge_edit(judge, stored, self.edits, Editor(stored.writer, is_host=True), mode, answered)
        if "status" in self.edits and judgement.record.is_retired:
            return replace(judgement, record=replace(judgement.record, retired_by=HOST))
        return judgement


@dataclass
class Reject(_Review):
    """Erase what is held. If that was an edit, the memory goes back to what it was before."""

    event: str = "reject"

    def judge(self, context: Context, versions: Sequence[Record]) -> Draft:
        stored, before = versions[-1], _before_the_edit(versions)
        if before is None:
            return Judgement(Decision(Outcome.ADMITTED), stored)
        # What the rejected edit claimed is no evidence about the version that comes back.
        kept = [version for version in versions if version.version <= before.version]
        if stored.retired_by:  # that was no part of the edit
            fields = canonical({**before.fields, "status": stored.fields.get("status")})
            before = replace(before, fields=fields, retired_by=stored.retired_by)
        judgement = judge_restored(context.judge, before, kept, context.reviewing_mode)
        if judgement.is_refused:
            why = judgement.decision.summary()
            raise errors.InvalidInput(f"the version before this edit cannot come back ({why}); use `forget`")
        return judgement

    def save(self, saver: Saver, judgement: Judgement, versions: Sequence[Record]) -> Decision:
        session, stored, before = saver.session, versions[-1], _before_the_edit(versions)
        if before is None:
            session.erase(HOST, stored, self.event)
            return judgement.decision
        # It has done its superseding, and had its pin before the edit.
        decision = saver.save("rollback", judgement, stored, supersede=False, limit_pins=False)
        rejected = [version for version in versions if version.version > before.version]
        for version in rejected:
            session.memories.erase_past(version)
        digests = dict.fromkeys(version.version for version in rejected)
        session.note(self.event, HOST, stored, changed=True, detail={"digests": digests})
        return decision


def _before_the_edit(versions: Sequence[Record]) -> Record | None:
    released = (version for version in reversed(versions) if version.hold is None)
    return next(released, None) if versions[-1].hold == "edit" else None


@dataclass
class Waive(Change):
    """Call one class a false alarm: in the stored memory with that id, or in a new one."""

    memory: str | Mapping[str, Any]
    namespace: str | None
    sensitivity: str
    expected_version: int | None = None
    expected_row: int | None = None
    event: str = "waive"

    def __post_init__(self) -> None:
        if given_reason() is None:
            raise errors.InvalidInput("a waiver needs a reason")
        if self.expected_version is not None and not isinstance(self.memory, str):
            raise errors.InvalidInput("`expected_version` goes with the id of a stored memory")

    def read(self, session: Session, principal: Principal) -> list[Record]:
        if not isinstance(self.memory, str):
            return []
        stored = session.require(principal, self.memory, self.namespace)
        return session.memories.versions(_as_read(stored, self.expected_version, self.expected_row))

    def judge(self, context: Context, versions: Sequence[Record]) -> Draft:
        judge = context.judge
        # As if nothing had been learned, so that the same waiver can be given twice.
        inspector = judge.consulting(None).inspector
        if versions:
            flagged = versions[-1]
            cleared = replace(without_classes(flagged, {self.sensitivity}), hold=None)
            # Its other classes may still need the repair.
            mode = Mode.REPAIR if flagged.repair and context.mode.protective else context.reviewing_mode
        else:
            namespace = context.principal.resolve(self.namespace)
            draft = draft_new(context, self.memory, namespace, may_quote=False)
            if isinstance(draft, Judgement):
                return draft
            flagged, cleared, mode = inspector.inspect(draft).record, draft, context.mode
        if self.sensitivity not in flagged.classes:
            classes = ", ".join(flagged.classes) or "none"
            raise errors.InvalidInput(f"nothing to waive: the memory's classes are {classes}")
        judgement = judge.judge(with_waiver(cleared, self.sensitivity), mode)
        self._lessons = inspector.lessons(judgement.record, self.sensitivity)
        if reason := given_reason():
            reason.conceal_values_of([flagged])  # what is saved no longer marks them
        return replace(judgement, detail={"waived": self.sensitivity})

    def save(self, saver: Saver, judgement: Judgement, versions: Sequence[Record]) -> Decision:
        decision = super().save(saver, judgement, versions) if versions else saver.add(self.event, judgement)
        if decision.outcome is not Outcome.REFUSED:
            learn(saver.session, judgement.record.namespace, self._lessons)
        return decision


def _check_names(selection: Selection) -> None:
    for name in ("sensitivity", "writer", "id"):
        if (value := getattr(selection, name)) is not None:
            check_name(value, f"`{name}`")


def _check_class(session: Session, sensitivity: str | None) -> None:
    """A class whose rule is gone may still be on a memory, so only an empty list is taken for a typo."""
    if sensitivity not in (None, *(known := session.configuration.classes)):
        raise errors.InvalidInput(f"the class must be one of {', '.join(known)}")


def queue(engine: Engine, kind: str | None, selection: Selection) -> list[Queued]:
    _check_names(selection)
    if kind not in (None, "memories", "calls"):
        raise errors.InvalidInput("`kind` must be memories or calls")
    calls = [] if kind == "memories" else approvals.queue(engine, selection.namespace, selection.writer)
    items = [call for call in calls if selection.sensitivity in (None, *call.classes)]
    names = cache(lambda classes: tuple(filter(None, classes.split(","))))
    with engine.reading() as session:
        rows = [] if kind == "calls" else session.memories.all_held(selection)
    items += [Queued(f"{TICKET_PREFIX}{doc}", False, home, names(classes)) for doc, home, classes in rows]
    if not items:
        _check_class(session, selection.sensitivity)
    return items


def held(
    engine: Engine, selection: Selection, oldest_first: bool, after: HeldMemory | str | None, limit: int
) -> Listing[HeldMemory, str]:
    _check_names(selection)
    cursor, limit = after.cursor if isinstance(after, HeldMemory) else after, check_count(limit, "limit")
    with engine.reading() as session:

        def fetch(most: int) -> list[tuple[str, Record]]:
            if oldest_first:
                return session.memories.queue(selection, queue_position(cursor, "held"), most)
            records = session.memories.page(selection, read_cursor(cursor, "held"), most)
            return [(write_cursor(record), record) for record in records]

        page = paged(fetch, limit, itemgetter(0))
        if not (page or cursor):
            _check_class(session, selection.sensitivity)
        found = [(_surrounded(session, record), cursor) for cursor, record in page]
    return Listing((_described(engine, session, *records, cursor) for records, cursor in found), page.cursor)


def described(engine: Engine, tickets: Sequence[str]) -> list[HeldMemory | ApprovalRequest]:
    with engine.reading() as session:
        found = [_surrounded(session, record) for one in tickets if (record := _held_under(session, one))]
    calls = approvals.described(engine, [one for one in tickets if not one.startswith(TICKET_PREFIX)])
    return [*calls, *(_described(engine, session, *records, "") for records in found)]


def _surrounded(session: Session, record: Record) -> tuple[Record, list[Record], Record | None]:
    """A held memory, the versions before it if it is an edit, and the memory that it would retire."""
    past = session.memories.past_versions(record) if record.hold == "edit" else []
    return record, past, Saver(session, Principal()).retired_on_release(record)


def _described(
    engine: Engine, session: Session, stored: Record, past: list[Record], target: Record | None, cursor: str
) -> HeldMemory:
    """It runs the detectors, so the session's transaction has ended by now."""
    judge = engine.judge(session.configuration).consulting(WaiverLookup(engine))
    inspection = judge.inspector.inspect(stored)
    record = inspection.record
    # An approval makes a new version, which starts its retention period again.
    released = replace(record, hold=None, approved_rules=_answered_rules(judge, record), retained_until=None)
    approved = judge.decide(replace(inspection, record=released), Mode.REPAIR)
    is_let_in = approved.decision.outcome in (Outcome.ADMITTED, Outcome.REPAIRED)
    before = _before_the_edit([*past, record])
    # A value may have been recognised in only one of them.
    related = [other for other in (before, target) if other]
    marked = with_values(related, values_in([*past, record])) if related else []
    return HeldMemory(
        view(record, gated=True),
        replace(judge.decide(inspection, Mode.QUARANTINE).decision, outcome=Outcome.QUARANTINED),
        on_approval=approved.decision,
        once_approved=standing(session, approved.record if is_let_in else record),
        before=view(marked[0], gated=True) if before else None,
        supersedes=view(marked[-1], gated=True) if target else None,
        ticket=f"{TICKET_PREFIX}{record.doc}",
        cursor=cursor,
    )


def answer_many(
    engine: Engine, answer: str, items: Iterable[HeldMemory | ApprovalRequest | str], sensitivity: str | None
) -> list[Answered]:
    if not isinstance(answer, str) or answer not in _DONE:
        raise errors.InvalidInput(f"the answer must be one of {', '.join(_DONE)}")
    if answer == "waive" and not sensitivity:
        raise errors.InvalidInput("a waiver needs its class: choose the `sensitivity` that is a false alarm")
    if answer != "waive" and sensitivity is not None:
        raise errors.InvalidInput("`sensitivity` names the class to waive, and goes with no other answer")
    if answer == "waive" and given_reason() is None:
        raise errors.InvalidInput("a waiver needs a reason")
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise errors.InvalidInput("`items` must be a list of held memories, requests or their tickets")
    # All are looked up first, since the one reason goes into each entry and may quote a value of any.
    with engine.reading() as session:
        found = [_look_up(session, item) for item in items]
    # A memory that supersedes changes another, so it is answered after the rest, and alone.
    together = {
        record.doc: at
        for at, (_, record) in reversed(list(enumerate(found)))
        if record and "supersedes" not in record.fields and sensitivity in (None, *record.classes)
    }
    places, results = sorted(together.values()), [item for item, _ in found]
    turns = deque(places[start : start + _BATCH] for start in range(0, len(places), _BATCH))
    turns += ([at] for at in sorted(set(range(len(found))) - set(places)))
    while turns:
        turn = turns.popleft()
        try:
            outcomes = _answer(engine, answer, [found[at] for at in turn], sensitivity or "")
        except (errors.StoreLocked, errors.StoreUnreachable) as error:  # each of the rest would wait as long
            turn, turns = [*turn, *chain(*turns)], deque()
            outcomes = [("failed", str(error))] + [("failed", f"not tried: {error}")] * len(turn[1:])
        except errors.MemstoreError as error:
            if len(turn) > 1:  # one of them has stopped the others
                turns.extendleft([at] for at in reversed(turn))
                continue
            outcomes = [("stale", _STALE) if isinstance(error, _GONE) else ("failed", str(error))]
        for at, (outcome, message) in zip(turn, outcomes, strict=True):
            results[at] = replace(results[at], outcome=outcome, message=message)
    return results


def _look_up(session: Session, given: HeldMemory | ApprovalRequest | str) -> tuple[Answered, Record | None]:
    """The item's result, as yet with no outcome, and its memory. This keeps its values out of the reason."""
    if isinstance(given, HeldMemory):
        item = Answered(given.ticket, given.id, given.namespace, "")
    elif isinstance(given, ApprovalRequest):
        item = Answered(given.id, given.id, given.call["namespace"], "")
    else:
        item = Answered(check_name(given, "a ticket"), None, None, "")
    if not item.ticket.startswith(TICKET_PREFIX):
        rows = list(filter(None, [session.requests.get(item.ticket)]))
        approvals.conceal(session, rows)
        return replace(item, id=item.ticket, namespace=rows[0].namespace if rows else item.namespace), None
    with suppress(errors.StoreCorrupt):  # damage is reported in the item's turn
        if record := _held_under(session, item.ticket):
            session.conceal([record])
            return replace(item, id=record.id, namespace=record.namespace), record
        if item.id:
            session.find(Principal(), item.id, item.namespace)
    return item, None


def _held_under(session: Session, ticket: str) -> Record | None:
    row = re.fullmatch(TICKET_PREFIX + "([0-9]{1,18})", ticket)
    return session.memories.held_in_row(int(row[1])) if row else None


def _answer(
    engine: Engine, answer: str, items: Sequence[tuple[Answered, Record | None]], sensitivity: str
) -> list[tuple[str, str]]:
    """The outcome and a message for each: of one call, or of held memories in one transaction."""
    if not (ticket := items[0][0].ticket).startswith(TICKET_PREFIX):
        if answer == "waive":
            raise errors.InvalidInput("a call can be approved or rejected, but not waived")
        (approvals.approve if answer == "approve" else approvals.reject)(engine, ticket)
        return [(_DONE[answer], "")]
    if items[0][1] is None:
        with engine.reading() as session:
            _held_under(session, ticket)  # it raises if the memory is damaged
        return [("stale", _STALE)]

    def change(held: Record) -> Change:
        if answer == "approve":
            return Approve(held.id, held.namespace, held.version, {}, expected_row=held.doc)
        if answer == "reject":
            return Reject(held.id, held.namespace, held.version, expected_row=held.doc)
        return Waive(held.id, held.namespace, sensitivity, held.version, expected_row=held.doc)

    decisions = write(engine, Principal(), [change(record) for _, record in items if record])
    is_purged = answer != "reject" or engine.purge(wait=False)

    def outcome(decision: Decision) -> tuple[str, str]:
        if decision.outcome is Outcome.REFUSED:
            return "failed", decision.summary()
        if not is_purged:
            return "rejected", "a reader keeps old pages alive; the next use of the store erases them"
        is_held = decision.outcome is Outcome.QUARANTINED
        return _DONE[answer], f"still held: {decision.summary()}" if is_held else ""

    return list(map(outcome, decisions))
