"""What the integrations need beyond an agent's public verbs. None of this is public.

Their interfaces write whole values and files under names of the caller's choice, and have no place for
labels. Each function keeps to the agent's confinement, and does all of its work or none of it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from memstore.admission.decision import Decision, Outcome, raise_if_refused
from memstore.admission.editing.edits import judge_edit
from memstore.admission.judge import Judge, Judgement
from memstore.admission.parsing import canonical
from memstore.detect import Extent
from memstore.errors import VersionConflict
from memstore.namespaces import check_name
from memstore.record import Record, Span
from memstore.storage.memories import Selection
from memstore.store.core.session import Session
from memstore.store.read.memories import view
from memstore.store.write.changes import HOST_OWNED, keeping_hold
from memstore.store.write.erasure import erase
from memstore.store.write.pipeline import parse_new
from memstore.store.write.saver import Saver
from memstore.stored import StoredMemory

if TYPE_CHECKING:
    from memstore.store.agent import Agent

# The `expected_version` of a memory that must not exist yet.
ABSENT = 0


class Put(NamedTuple):
    """Add a memory, or replace these fields of the one that has its id. No fields at all forgets it."""

    namespace: str
    id: str
    fields: Mapping[str, Any] | None
    expected_version: int | None = None
    # The caller's own namespace and id, if they had to be escaped: that must not hide a value.
    unescaped: tuple[str, str] | None = None


def put_all(agent: Agent, puts: Sequence[Put]) -> list[Decision]:
    """The decision on each write, or `AdmissionRefused` with nothing changed. No two may share a name."""
    with agent._engine.writing() as session:
        changes = _Changes(agent, session)
        for put in puts:
            stored = changes.find(put.namespace, put.id)
            if put.expected_version not in (None, stored.version if stored else ABSENT):
                raise VersionConflict("the memory has changed; read it again")
            if put.fields is not None:
                changes.write(put, put.fields, stored)
            elif stored:
                changes.forget(stored)
        decisions = changes.carry_out()
    return list(map(raise_if_refused, decisions))


def rename_all(agent: Agent, namespace: str, new_ids: Mapping[str, str]) -> list[Decision]:
    """Give memories other ids, withheld values and labels included. Their earlier versions are erased."""
    with agent._engine.writing() as session:
        changes = _Changes(agent, session)
        for old_id, new_id in new_ids.items():
            stored = changes.find(namespace, old_id)
            if stored is None or stored.hold or changes.find(namespace, new_id):
                raise VersionConflict("the memory has changed; read it again")
            changes.rename(stored, new_id)
        decisions = changes.carry_out()
    return list(map(raise_if_refused, decisions))


def postpone_all(agent: Agent, expiries: Sequence[tuple[StoredMemory, datetime]]) -> None:
    """Move the expiry of each memory that is still as it was read. Its content is not judged again."""
    with agent._engine.writing() as session:
        saver = Saver(session, "update", agent.name, session.mode_for(agent._principal))
        for memory, until in expiries:
            stored = session.memories.find(agent._principal.resolve(memory.namespace), memory.id)
            if stored and stored.version == memory.version and stored.is_open_to(agent.name):
                record = replace(stored, fields=canonical({**stored.fields, "expires_at": until}))
                saver.save(Judgement(Decision(Outcome.ADMITTED), record), stored, keep_times=True)


def with_prefix(agent: Agent, namespace: str, prefix: str = "") -> Iterator[StoredMemory]:
    """One namespace's memories whose ids go on from `prefix`, held ones included.

    Every value is withheld whatever the clearance, so looking a name up discloses nothing.
    """
    namespace = agent._principal.resolve(namespace)
    after, size = (namespace, prefix), 1
    while True:
        with agent._engine.reading() as session:
            records = session.memories.page(Selection(namespace), after, size)
        for record in records:
            if record.namespace != namespace or not record.id.startswith(prefix):
                return
            yield view(record, gated=session.mode_for(agent._principal).protective)
        if len(records) < size:
            return
        after, size = (namespace, records[-1].id), min(size * 16, 500)


def peek(agent: Agent, namespace: str, memory_id: str) -> StoredMemory | None:
    """As `with_prefix`, for one id."""
    with agent._engine.reading() as session:
        record = _Changes(agent, session).find(namespace, memory_id)
        return view(record, gated=session.mode_for(agent._principal).protective) if record else None


class _Changes:
    """Judges every change before it makes any, so that a refusal leaves only its log entry behind."""

    def __init__(self, agent: Agent, session: Session) -> None:
        self._agent = agent
        self._session = session
        self._mode = session.mode_for(agent._principal)
        # (the event in the log, the judgement, the version before)
        self._writes: list[tuple[str, Judgement, Record | None]] = []
        self._erasures: list[Record] = []

    @property
    def _judge(self) -> Judge:
        return self._agent._engine.judge(self._session.configuration)

    def find(self, namespace: str, memory_id: str) -> Record | None:
        namespace = self._agent._principal.resolve(namespace)
        return self._session.memories.find(namespace, check_name(memory_id, "`id`"))

    def forget(self, stored: Record) -> None:
        if stored.is_open_to(self._agent.name):
            self._erasures.append(stored)
        else:
            self._writes.append(("forget", Judgement(HOST_OWNED, stored), stored))

    def rename(self, stored: Record, new_id: str) -> None:
        self.forget(stored)
        judgement = self._edit(replace(stored, id=new_id), {}, stored.approved_rules)
        self._writes.append(("add", judgement, None))

    def write(self, put: Put, fields: Mapping[str, Any], stored: Record | None) -> None:
        judgement = self._overwrite(stored, fields) if stored else self._new(put, fields)
        if put.unescaped and self._mode.protective and judgement.decision.outcome is not Outcome.REFUSED:
            namespace, memory_id = put.unescaped
            # The values of a stored memory are left out, or a name could confirm a guess at one.
            content = {"text": "-"} if stored else judgement.record.fields
            named = self._judge.inspect(Record(namespace, memory_id, content, self._agent.name))
            if named.exposed_names or named.failure:
                judgement = self._judge.decide(named, self._mode)
        self._writes.append(("update" if stored else "add", judgement, stored))

    def _new(self, put: Put, fields: Mapping[str, Any]) -> Judgement:
        memory = {**fields, "id": put.id}
        parsed = parse_new(self._agent._principal, memory, self._judge, self._mode, put.namespace)
        if isinstance(parsed, Record):
            return self._judge.judge(parsed, self._mode)
        return Judgement(parsed, Record(put.namespace, put.id, {"text": ""}, anonymous=True))

    def _overwrite(self, stored: Record, fields: Mapping[str, Any]) -> Judgement:
        if not stored.is_open_to(self._agent.name):
            return Judgement(HOST_OWNED, stored)
        judgement = self._edit(stored, fields)
        if judgement.record.is_withheld_whole and not stored.is_withheld_whole:
            # A repair declares the class of the value that it found. With that value gone, the label would
            # hide all the ordinary content that is left. The class and the restrictions stay without it.
            unlabelled = canonical({**stored.fields, "resource_sensitivity": None})
            judgement = self._edit(replace(stored, fields=unlabelled), fields)
        if stored.spans and judgement.decision.outcome is not Outcome.REFUSED:
            judgement = replace(judgement, record=self._with_whole_blocks(judgement.record))
        return keeping_hold(judgement, stored)

    def _with_whole_blocks(self, record: Record) -> Record:
        """An edit is scanned with its markers in place, which hides that new lines go on with a private key.

        So the real text is scanned too. Only a value of several lines that starts where a withheld one does
        is taken from that: any other finding could depend on a guess at what is hidden.
        """
        text, path = record.fields["text"], ("text",)
        starts = {(span.start, span.sensitivity) for span in record.spans if span.path == path}
        if not starts or "\n" not in text:
            return record
        blocks = [
            Span(path, *finding.span, finding.sensitivity, "value")
            for finding in self._judge.inspect(Record("", "", {"text": text})).findings
            if finding.extent == Extent.VALUE
            and (finding.span[0], finding.sensitivity) in starts
            and "\n" in text[slice(*finding.span)]
        ]
        return replace(record, spans=tuple(dict.fromkeys([*record.spans, *blocks])))

    def _edit(self, stored: Record, fields: Mapping[str, Any], approved: tuple[str, ...] = ()) -> Judgement:
        return judge_edit(
            self._judge,
            stored,
            fields,
            writer=self._agent.name,
            mode=self._mode,
            by_host=False,
            clearance=self._agent.clearance,
            approved_rules=approved,
        )

    def carry_out(self) -> list[Decision]:
        refused = [write for write in self._writes if write[1].decision.outcome is Outcome.REFUSED]
        for record in () if refused else self._erasures:
            erase(self._session, self._agent.name, record)
        return [
            Saver(self._session, event, self._agent.name, self._mode).save(judgement, previous)
            for event, judgement, previous in refused or self._writes
        ]
