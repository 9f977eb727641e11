"""What a change is, and the everyday ones: a new memory, an edit, and a return to an earlier version."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar

from memstore.admission import decision as ids
from memstore.admission.decision import Decision, Mode, Outcome
from memstore.admission.edits import Editor, judge_edit
from memstore.admission.judge import Draft, Judge, Judgement
from memstore.admission.parsing import canonical
from memstore.admission.repeats import values_in
from memstore.admission.waivers import Learned
from memstore.model.classes import by_precedence
from memstore.model.errors import InvalidInput, MemoryNotFound, VersionConflict
from memstore.model.fields import Put, StoredMemory
from memstore.model.namespaces import contains
from memstore.model.record import HOST, Record
from memstore.store.configuration import Configuration
from memstore.store.engine import Engine
from memstore.store.saver import Saver
from memstore.store.session import Principal, Session
from memstore.values.putting_back import is_misnumbered
from memstore.values.withholding import mask


class Context:
    """What a change is judged with."""

    def __init__(
        self, engine: Engine, principal: Principal, configuration: Configuration, learned: Learned
    ) -> None:
        self.engine, self._configuration, self._learned = engine, configuration, learned
        self.principal = principal
        self.mode = principal.mode or configuration.mode

    @cached_property
    def judge(self) -> Judge:
        """Asked for only by a change with content, so the others work in a process that lacks a detector."""
        judge = self.engine.judge(self._configuration).consulting(self._learned)
        judge.protects = self.principal.protects
        return judge

    @property
    def reviewing_mode(self) -> Mode:
        """For what is already stored: if it fails the rules it is held, since a refusal would strand it."""
        return Mode.QUARANTINE if self.mode.protective else self.mode


class Change(ABC):
    """One kind of write, as its part in steps 1, 2 and 5 of the pipeline. The first two may run again."""

    # Its name in the log.
    event: str
    # False if it depends on no stored version, which saves a transaction.
    reads: ClassVar[bool] = True
    # Whether its decision lists the memories that it may repeat or replace.
    names_similar: ClassVar[bool] = False

    def read(self, session: Session, principal: Principal) -> list[Record]:
        """The stored versions that it depends on, the current one last. It raises if they will not do."""
        return []

    @abstractmethod
    def judge(self, context: Context, versions: Sequence[Record]) -> Draft:
        """The next version. It stays held if its record keeps the `hold` of the stored one."""

    def save(self, saver: Saver, judgement: Judgement, versions: Sequence[Record]) -> Decision:
        return saver.save(self.event, judgement, versions[-1])


@dataclass
class Add(Change):
    memory: object
    namespace: str
    event: str = "add"
    reads = False
    names_similar = True

    def judge(self, context: Context, versions: Sequence[Record]) -> Draft:
        self._judge = context.judge
        return draft_new(context, self.memory, self.namespace)

    def save(self, saver: Saver, judgement: Judgement, versions: Sequence[Record]) -> Decision:
        given = judgement.as_given
        # With one class waived and another left, the stored memory has the repair for the other.
        forms = self._judge.repairs(given) if given and len(given.classes) > 1 else ()
        return saver.add(self.event, judgement, other_forms=forms)


def record_of(draft: Draft) -> Record:
    return draft if isinstance(draft, Record) else draft.record


def draft_new(context: Context, memory: object, namespace: str, *, may_quote: bool = True) -> Draft:
    principal = context.principal
    draft = context.judge.draft(
        memory, context.mode, writer=principal.name, namespace=namespace, may_quote=may_quote
    )
    named = record_of(draft).namespace
    if named and not contains(principal.reach, named):
        message = f"this agent writes only in {principal.namespace} and below it"
        return Judgement.refusing(ids.OUTSIDE_NAMESPACE, message)
    return draft


@dataclass
class Edit(Change):
    id: str
    namespace: str | None
    fields: Mapping[str, Any]
    expected_version: int | None = None
    event: str = "update"
    names_similar = True

    def read(self, session: Session, principal: Principal) -> list[Record]:
        return [at_version(session.require(principal, self.id, self.namespace), self.expected_version)]

    def judge(self, context: Context, versions: Sequence[Record]) -> Draft:
        return judge_fields(context, versions[-1], self.fields)

    def save(self, saver: Saver, judgement: Judgement, versions: Sequence[Record]) -> Decision:
        return _save_edit(saver, self.event, judgement, versions[-1], self.expected_version)


def _save_edit(
    saver: Saver, event: str, judgement: Judgement, stored: Record, expected: int | None
) -> Decision:
    """With no expected version, the markers may have been read before the last edit renumbered them."""

    def shown(record: Record) -> dict[str, Any]:
        return mask(record.fields, record.spans, saver.principal.clearance)

    def earlier() -> dict[str, Any]:
        return shown(saver.session.memories.past_versions(stored)[-1])

    may_be_stale = expected is None and stored.spans and stored.version > 1 and not judgement.is_refused
    if may_be_stale and is_misnumbered(shown(judgement.record), shown(stored), earlier):
        judgement = judgement.refused(
            ids.MARKER, "a withheld marker has its number from before the last edit; read the memory again"
        )
    return saver.save(event, judgement, stored)


def at_version(stored: Record, expected: int | None) -> Record:
    if expected is not None and (not isinstance(expected, int) or isinstance(expected, bool)):
        raise InvalidInput("`expected_version` must be a whole number")
    if expected not in (None, stored.version):
        raise VersionConflict(f"the memory is at version {stored.version}, not {expected}; read it again")
    return stored


def refusal_to_touch(principal: Principal, stored: Record) -> Judgement | None:
    if stored.is_open_to(principal.name):
        return None
    return Judgement.refusing(ids.HOST_OWNED, "an agent cannot change what the host wrote", stored)


def judge_fields(
    context: Context, stored: Record, fields: Mapping[str, Any], approved_rules: tuple[str, ...] = ()
) -> Judgement:
    """The caller's own edit, which makes the memory the caller's."""
    principal = context.principal
    if refusal := refusal_to_touch(principal, stored):
        return refusal
    editor = Editor(principal.name, principal.is_host, principal.clearance)
    judgement = judge_edit(context.judge, stored, fields, editor, context.mode, approved_rules)
    if stored.retired_by == HOST and judgement.record.retired_by is None and not principal.is_host:
        return judgement.refused(
            ids.HOST_OWNED, "the host retired this memory, so only the host changes its status"
        )
    return judgement


@dataclass
class Rollback(Change):
    id: str
    namespace: str | None
    version: int
    event: str = "rollback"

    def read(self, session: Session, principal: Principal) -> list[Record]:
        return session.memories.versions(session.require(principal, self.id, self.namespace))

    def judge(self, context: Context, versions: Sequence[Record]) -> Draft:
        *past, current = versions
        earlier = next((version for version in past if version.version == self.version), None)
        if earlier is None:
            raise MemoryNotFound(
                f"the memory has no such earlier version; it is at version {current.version}"
            )
        if earlier.is_blank:
            raise MemoryNotFound("that version was past its retention period, and is erased")
        earlier = replace(earlier, retired_by=HOST if earlier.is_out_of_use else None)
        return judge_restored(context.judge, earlier, versions, context.mode)


def judge_restored(judge: Judge, earlier: Record, versions: Sequence[Record], mode: Mode) -> Judgement:
    """An earlier version as the next one. It keeps its writer, and gains what any version has shown since."""
    waived = {waiver.sensitivity for waiver in earlier.waivers}
    current = versions[-1]
    learnt = set(current.classes) - waived if earlier.fields["text"] == current.fields["text"] else ()
    restored = replace(earlier, classes=by_precedence([*earlier.classes, *learnt]), hold=None)
    known = [value for value in values_in(versions) if value.sensitivity not in waived]
    return replace(judge.judge(restored, mode, known), detail={"to": earlier.version})


# The changes below are those of `Keyed`, which adapters use. An adapter's caller cannot pass labels, so an
# overwrite keeps those that a repair added.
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
        self._undone = stored if stored and stored.is_undone and stored.is_open_to(principal.name) else None
        if stored and self.put.fields is not None and (self._undone or stored.is_past_retention(session.now)):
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
        is_refused = isinstance(draft, Judgement) and draft.is_refused
        if put.unescaped and context.mode.protective and not is_refused:
            # The values of a stored memory are left out, or a name could confirm a guess at one.
            content = {"text": "-"} if stored else record_of(draft).fields
            named = context.judge.inspector.inspect(Record(*put.unescaped, content, context.principal.name))
            if named.exposed_names or named.failure:
                return context.judge.decide(named, context.mode)
        return draft

    def save(self, saver: Saver, judgement: Judgement, versions: Sequence[Record]) -> Decision:
        if self.put.fields is not None and not versions:
            if self._undone and not judgement.is_refused:
                if saver.trail.origins:  # an untrusted run cannot erase it
                    return saver.save("update", judgement, self._undone)
                saver.forget(self._undone)
            return saver.add(self.event, judgement)
        if self.put.fields is not None or judgement.is_refused:
            return _save_edit(saver, self.event, judgement, versions[-1], self.put.expected_version)
        return saver.forget(versions[-1]) if versions else judgement.decision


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
        if judgement.is_refused:
            return saver.add(self.event, judgement)
        # If the old name can only be proposed for forgetting, the new one is a copy, and the caller is told.
        warnings = saver.forget(versions[-1]).warnings
        return saver.add(self.event, judgement.warned(*warnings), supersede=False)


@dataclass
class Postpone(Change):
    memory: StoredMemory
    until: datetime
    event: str = "update"

    def read(self, session: Session, principal: Principal) -> list[Record]:
        stored = _retained(session, principal, self.memory.id, self.memory.namespace)
        is_due = stored and stored.version == self.memory.version and stored.is_open_to(principal.name)
        # Only a later expiry is a postponement. An earlier one would let any run hide the memory.
        is_later = self.memory.expires_at is not None and self.until > self.memory.expires_at
        return [stored] if stored and is_due and is_later else []

    def judge(self, context: Context, versions: Sequence[Record]) -> Draft:
        for stored in versions:
            fields = canonical({**stored.fields, "expires_at": self.until})
            return Judgement(Decision(Outcome.ADMITTED), replace(stored, fields=fields))
        return _nothing(self.memory.namespace)

    def save(self, saver: Saver, judgement: Judgement, versions: Sequence[Record]) -> Decision:
        if not versions:
            return judgement.decision
        return saver.save(self.event, judgement, *versions, keep_times=True)
