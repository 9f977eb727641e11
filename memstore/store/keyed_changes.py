"""The changes behind `Keyed`. Their callers have no place for labels, so those of a repair are kept."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from memstore.admission.decision import Decision, Outcome
from memstore.admission.judge import Draft, Judgement
from memstore.admission.parsing import canonical
from memstore.model.errors import VersionConflict
from memstore.model.fields import Put, StoredMemory
from memstore.model.record import Record
from memstore.store.changes import Change, Context, draft_new, judge_fields, refusal_to_touch
from memstore.store.saver import Saver, erase
from memstore.store.session import Principal, Session

_CHANGED = "the memory has changed; read it again"


def _nothing(namespace: str) -> Judgement:
    """For a change that stores no version."""
    return Judgement(Decision(Outcome.ADMITTED), Record(namespace, "", {"text": "", "status": "archived"}))


def _retained(session: Session, principal: Principal, memory_id: str, namespace: str) -> Record | None:
    stored = session.find(principal, memory_id, namespace)
    return None if stored and stored.is_past_retention(session.now) else stored


@dataclass
class Overwrite(Change):
    put: Put
    may_quote: bool

    def read(self, session: Session, principal: Principal) -> list[Record]:
        stored = session.find(principal, self.put.id, self.put.namespace)
        expected = self.put.expected_version
        if stored and self.put.fields is not None and stored.is_past_retention(session.now):
            # Its name is free. An edit would bring back its other fields, and the values behind its markers.
            expected, stored = (0 if expected == stored.version else expected), None
        if expected not in (None, stored.version if stored else 0):
            raise VersionConflict(_CHANGED)
        self.event = "forget" if self.put.fields is None else "update" if stored else "add"
        return [stored] if stored else []

    def judge(self, context: Context, versions: Sequence[Record]) -> Draft:
        put, stored = self.put, versions[-1] if versions else None
        if put.fields is None:
            return (stored and refusal_to_touch(context.principal, stored)) or _nothing(put.namespace)
        if stored:
            draft: Draft = judge_fields(context, stored, put.fields)
        else:
            memory = {**put.fields, "id": put.id, "namespace": put.namespace}
            draft = draft_new(context, memory, put.namespace, may_quote=self.may_quote)
        if (
            put.unescaped
            and context.mode.protective
            and not (isinstance(draft, Judgement) and draft.is_refused)
        ):
            # The values of a stored memory are left out, or a name could confirm a guess at one.
            content = (
                {"text": "-"} if stored else (draft if isinstance(draft, Record) else draft.record).fields
            )
            named = context.judge.inspector.inspect(Record(*put.unescaped, content, context.principal.name))
            if named.exposed_names or named.failure:
                return context.judge.decide(named, context.mode)
        return draft

    def save(self, saver: Saver, judgement: Judgement, versions: Sequence[Record]) -> Decision:
        if self.put.fields is not None and not versions:
            return saver.add(self.event, judgement)
        if self.put.fields is not None or judgement.is_refused:
            return saver.save(self.event, judgement, *versions)
        for stored in versions:
            erase(saver.session, saver.principal.name, stored)
        return judgement.decision


@dataclass
class Rename(Change):
    namespace: str
    old_id: str
    new_id: str
    event: str = "add"

    def read(self, session: Session, principal: Principal) -> list[Record]:
        stored, in_the_way = (
            _retained(session, principal, name, self.namespace) for name in (self.old_id, self.new_id)
        )
        if stored is None or stored.hold or in_the_way:
            raise VersionConflict(_CHANGED)
        return [stored]

    def judge(self, context: Context, versions: Sequence[Record]) -> Draft:
        [stored] = versions
        return refusal_to_touch(context.principal, stored) or judge_fields(
            context, replace(stored, id=self.new_id), {}, stored.approved_rules
        )

    def save(self, saver: Saver, judgement: Judgement, versions: Sequence[Record]) -> Decision:
        if not judgement.is_refused:
            erase(saver.session, saver.principal.name, versions[-1])
        return saver.add(self.event, judgement, supersede=False)


@dataclass
class Postpone(Change):
    memory: StoredMemory
    until: datetime
    event: str = "update"

    def read(self, session: Session, principal: Principal) -> list[Record]:
        stored = _retained(session, principal, self.memory.id, self.memory.namespace)
        is_due = stored and stored.version == self.memory.version and stored.is_open_to(principal.name)
        return [stored] if stored and is_due else []

    def judge(self, context: Context, versions: Sequence[Record]) -> Draft:
        for stored in versions:
            fields = canonical({**stored.fields, "expires_at": self.until})
            return Judgement(Decision(Outcome.ADMITTED), replace(stored, fields=fields))
        return _nothing(self.memory.namespace)

    def save(self, saver: Saver, judgement: Judgement, versions: Sequence[Record]) -> Decision:
        return (
            saver.save(self.event, judgement, *versions, keep_times=True) if versions else judgement.decision
        )
