"""What a change is, and the everyday ones: a new memory, an edit, and a return to an earlier version."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

from memstore.admission import decision as ids
from memstore.admission.decision import Decision, Mode
from memstore.admission.edits import Editor, judge_edit
from memstore.admission.judge import Draft, Judge, Judgement
from memstore.admission.repeats import values_in
from memstore.admission.waivers import Learned
from memstore.model.classes import by_precedence
from memstore.model.errors import InvalidInput, MemoryNotFound, VersionConflict
from memstore.model.namespaces import contains
from memstore.model.record import HOST, Record
from memstore.store.configuration import Configuration
from memstore.store.engine import Engine
from memstore.store.saver import Saver
from memstore.store.session import Principal, Session


class Context:
    """What a change is judged with."""

    def __init__(
        self, engine: Engine, principal: Principal, configuration: Configuration, learned: Learned
    ) -> None:
        self._engine, self._configuration, self._learned = engine, configuration, learned
        self.principal = principal
        self.mode = principal.mode or configuration.mode

    @cached_property
    def judge(self) -> Judge:
        """Asked for only by a change with content, so the others work in a process that lacks a detector."""
        return self._engine.judge(self._configuration).consulting(self._learned)

    @property
    def reviewing_mode(self) -> Mode:
        """For what is already stored: if it fails the rules it is held, since a refusal would strand it."""
        return Mode.QUARANTINE if self.mode.protective else self.mode


class Change(ABC):
    """One kind of write, as its part in steps 1, 2 and 5 of the pipeline. The first two may run again."""

    # Its name in the log.
    event: str
    reads: ClassVar[bool] = True
    # Whether its decision lists the memories that it may repeat or replace.
    names_similar: ClassVar[bool] = False

    @abstractmethod
    def read(self, session: Session, principal: Principal) -> list[Record]:
        """The stored versions that it depends on, the current one last. It raises if they will not do."""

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

    def read(self, session: Session, principal: Principal) -> list[Record]:
        return []

    def judge(self, context: Context, versions: Sequence[Record]) -> Draft:
        self._judge = context.judge
        return draft_new(context, self.memory, self.namespace)

    def save(self, saver: Saver, judgement: Judgement, versions: Sequence[Record]) -> Decision:
        given = judgement.as_given
        # With one class waived and another left, the stored memory has the repair for the other.
        forms = self._judge.repairs(given) if given and len(given.classes) > 1 else ()
        return saver.add(self.event, judgement, other_forms=forms)


def draft_new(context: Context, memory: object, namespace: str, *, may_quote: bool = True) -> Draft:
    principal = context.principal
    draft = context.judge.draft(
        memory, context.mode, writer=principal.name, namespace=namespace, may_quote=may_quote
    )
    named = (draft if isinstance(draft, Record) else draft.record).namespace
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
        earlier = replace(earlier, retired_by=HOST if earlier.is_retired else None)
        return judge_restored(context.judge, earlier, versions, context.mode)


def judge_restored(judge: Judge, earlier: Record, versions: Sequence[Record], mode: Mode) -> Judgement:
    """An earlier version as the next one. It keeps its writer, and gains what any version has shown since."""
    waived = {waiver.sensitivity for waiver in earlier.waivers}
    current = versions[-1]
    learnt = set(current.classes) - waived if earlier.fields["text"] == current.fields["text"] else ()
    restored = replace(earlier, classes=by_precedence([*earlier.classes, *learnt]), hold=None)
    known = [value for value in values_in(versions) if value.sensitivity not in waived]
    return replace(judge.judge(restored, mode, known), detail={"to": earlier.version})
