"""The host's word on what the gate could not settle: held memories and false alarms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from memstore.admission.decision import Decision, Mode, Outcome
from memstore.admission.edits import Editor, judge_edit
from memstore.admission.fix import without_classes
from memstore.admission.inspection import with_waiver
from memstore.admission.judge import Draft, Judge, Judgement
from memstore.admission.parsing import canonical
from memstore.admission.waivers import lessons
from memstore.model.errors import InvalidInput, MemoryNotFound, VersionConflict
from memstore.model.record import HOST, Record
from memstore.store.attribution import given_reason
from memstore.store.changes import Change, Context, at_version, draft_new, judge_restored
from memstore.store.saver import Saver, erase
from memstore.store.session import Principal, Session
from memstore.store.waivers import learn


def _as_read(stored: Record, version: int | None, row: int | None) -> Record:
    # A memory that is erased and written again is at version 1 again, but never in the same row.
    if row not in (None, stored.doc):
        raise VersionConflict("the memory has changed; read it again")
    return at_version(stored, version)


def answered_rules(judge: Judge, stored: Record) -> tuple[str, ...]:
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
            raise MemoryNotFound("that memory is not held for review")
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
        answered = answered_rules(judge, stored)
        judgement = judge_edit(judge, stored, self.edits, Editor(stored.writer, is_host=True), mode, answered)
        if "status" in self.edits and judgement.record.is_retired:
            return replace(judgement, record=replace(judgement.record, retired_by=HOST))
        return judgement


@dataclass
class Reject(_Review):
    """Erase what is held. If that was an edit, the memory goes back to what it was before."""

    event: str = "reject"

    def judge(self, context: Context, versions: Sequence[Record]) -> Draft:
        stored, before = versions[-1], before_the_edit(versions)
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
            raise InvalidInput(f"the version before this edit cannot come back ({why}); use `forget`")
        return judgement

    def save(self, saver: Saver, judgement: Judgement, versions: Sequence[Record]) -> Decision:
        session, stored, before = saver.session, versions[-1], before_the_edit(versions)
        if before is None:
            erase(session, HOST, stored, self.event)
            return judgement.decision
        # It has done its superseding, and had its pin before the edit.
        decision = saver.save("rollback", judgement, stored, supersede=False, limit_pins=False)
        rejected = [version for version in versions if version.version > before.version]
        for version in rejected:
            session.memories.erase_past(version)
        digests = dict.fromkeys(version.version for version in rejected)
        session.note(self.event, HOST, stored, changed=True, detail={"digests": digests})
        return decision


def before_the_edit(versions: Sequence[Record]) -> Record | None:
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
            raise InvalidInput("a waiver needs a reason")
        if self.expected_version is not None and not isinstance(self.memory, str):
            raise InvalidInput("`expected_version` goes with the id of a stored memory")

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
            draft = draft_new(
                context, self.memory, context.principal.resolve(self.namespace), may_quote=False
            )
            if isinstance(draft, Judgement):
                return draft
            flagged, cleared, mode = inspector.inspect(draft).record, draft, context.mode
        if self.sensitivity not in flagged.classes:
            raise InvalidInput(
                f"nothing to waive: the memory's classes are {', '.join(flagged.classes) or 'none'}"
            )
        judgement = judge.judge(with_waiver(cleared, self.sensitivity), mode)
        self._lessons = lessons(inspector, judgement.record, self.sensitivity)
        if reason := given_reason():
            reason.conceal_values_of([flagged])  # what is saved no longer marks them
        return replace(judgement, detail={"waived": self.sensitivity})

    def save(self, saver: Saver, judgement: Judgement, versions: Sequence[Record]) -> Decision:
        decision = (
            saver.save(self.event, judgement, versions[-1]) if versions else saver.add(self.event, judgement)
        )
        if decision.outcome is not Outcome.REFUSED:
            learn(saver.session, judgement.record.namespace, self._lessons)
        return decision
