"""The host's judgement on what the gate could not settle: held memories and false alarms."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from memstore.admission.decision import Decision, Mode, Outcome
from memstore.admission.editing.edits import judge_edit
from memstore.admission.inspection import waiver_for
from memstore.admission.judge import Judge, names_of
from memstore.errors import InvalidInput, MemoryNotFound
from memstore.leaves import leaves
from memstore.record import HOST, Record
from memstore.storage.memories import Selection
from memstore.store.core.engine import Engine
from memstore.store.core.principal import Principal
from memstore.store.core.session import Session
from memstore.store.read.memories import view
from memstore.store.results import HeldMemory
from memstore.store.write.changes import check_version, judge_restored
from memstore.store.write.erasure import erase
from memstore.store.write.pipeline import admit_batch, parse_new, place_new
from memstore.store.write.saver import Saver

_HOST = Principal()
_LONGEST_REASON = 500


def held(engine: Engine, namespace: str, limit: int) -> list[HeldMemory]:
    with engine.reading() as session:
        records = session.memories.page(Selection(namespace, held=True), None, limit)
    if not records:
        return []
    verdicts = engine.judge(session.configuration).judge_many(records, Mode.QUARANTINE)
    return [
        HeldMemory(view(verdict.record, gated=True), replace(verdict.decision, outcome=Outcome.QUARANTINED))
        for verdict in verdicts
    ]


def _require_held(session: Session, memory_id: str, namespace: str | None, version: int | None) -> Record:
    record = session.require(_HOST, memory_id, namespace)
    if record.hold is None:
        raise MemoryNotFound("that memory is not held for review")
    check_version(record, version)
    return record


def approve(
    engine: Engine,
    memory_id: str,
    namespace: str | None,
    edits: Mapping[str, Any],
    expected_version: int | None,
) -> Decision:
    with engine.writing() as session:
        stored = _require_held(session, memory_id, namespace, expected_version)
        judge = engine.judge(session.configuration)
        # A reviewer always reads the withheld form, so an approval is gated whatever the store's mode.
        mode = Mode.ENFORCE if edits else Mode.REPAIR
        answered = tuple(rule.id for rule in judge.rulebook.broken_by(stored) if rule.effect == "quarantine")
        verdict = judge_edit(
            judge, stored, edits, writer=stored.writer, mode=mode, by_host=True, approved_rules=answered
        )
        return Saver(session, "approve", HOST, session.configuration.mode).save(verdict, stored)


def reject(engine: Engine, memory_id: str, namespace: str | None, expected_version: int | None) -> None:
    """Erase what is held. If that was an edit, the memory goes back to what it was before."""
    with engine.writing() as session:
        stored = _require_held(session, memory_id, namespace, expected_version)
        past = session.memories.past_versions(stored)
        before = next((version for version in reversed(past) if version.hold is None), None)
        if stored.hold != "edit" or before is None:
            erase(session, HOST, stored, "reject")
            return
        mode = Mode.QUARANTINE if session.configuration.mode.protective else session.configuration.mode
        verdict = judge_restored(engine.judge(session.configuration), before, before, mode)
        decision = Saver(session, "rollback", HOST, mode, {"to": before.version}).save(verdict, stored)
        if decision.outcome is Outcome.REFUSED:
            raise InvalidInput(
                f"the version before this edit cannot come back ({decision.summary()}); use `forget`"
            )
        rejected = [version for version in (*past, stored) if version.version > before.version]
        for version in rejected:
            session.memories.erase_past(version)
        digests = dict.fromkeys(version.version for version in rejected)
        session.note("reject", HOST, stored, changed=True, detail={"digests": digests})


def waive(
    engine: Engine, memory: str | Mapping[str, Any], sensitivity: str, reason: str, namespace: str | None
) -> Decision:
    if not isinstance(reason, str) or not reason.strip() or len(reason) > _LONGEST_REASON:
        raise InvalidInput(f"a waiver needs a reason, of at most {_LONGEST_REASON} characters")
    with engine.reading() as session:
        judge = engine.judge(session.configuration)
    detail = {"waived": sensitivity, "reason": judge.withhold(reason)}
    if isinstance(memory, str):
        return _waive_stored(engine, memory, namespace, sensitivity, detail)

    def parse(item: object, judge: Judge, mode: Mode) -> Record | Decision:
        record = parse_new(_HOST, item, judge, mode, _HOST.resolve(namespace))
        if not isinstance(record, Record):
            return record
        _check_has_class(judge.inspect(record).record, sensitivity)
        return _with_waiver(record, sensitivity)

    return admit_batch(
        engine,
        _HOST,
        [memory],
        event="waive",
        parse=parse,
        place=lambda saver, _, verdict: place_new(saver, _HOST, verdict),
        detail=detail,
    )[0]


def _waive_stored(
    engine: Engine, memory_id: str, namespace: str | None, sensitivity: str, detail: Mapping[str, Any]
) -> Decision:
    with engine.writing() as session:
        stored = session.require(_HOST, memory_id, namespace)
        _check_has_class(stored, sensitivity)
        # A repair declares the class that it found, so the false alarm may be in the label too.
        label = ("resource_sensitivity", sensitivity)
        cleared = replace(
            _with_waiver(stored, sensitivity),
            fields={name: value for name, value in stored.fields.items() if (name, value) != label},
            classes=tuple(name for name in stored.classes if name != sensitivity),
            spans=tuple(span for span in stored.spans if span.sensitivity != sensitivity),
            hold=None,
        )
        mode = session.configuration.mode
        verdict = engine.judge(session.configuration).judge(
            cleared, Mode.QUARANTINE if mode.protective else mode
        )
        if verdict.record.hold:
            verdict = replace(verdict, record=replace(verdict.record, hold=stored.hold or "edit"))
        return Saver(session, "waive", HOST, mode, detail).save(verdict, stored)


def _check_has_class(record: Record, sensitivity: str) -> None:
    if sensitivity not in record.classes:
        raise InvalidInput(
            f"nothing to waive: the memory's classes are {', '.join(record.classes) or 'none'}"
        )


def _with_waiver(record: Record, sensitivity: str) -> Record:
    """A waiver names each string as it is now, so it covers nothing that is written later."""
    texts = [*(leaf.text for leaf in leaves(record.fields)), *(name for _, name in names_of(record))]
    waivers = [*record.waivers, *(waiver_for(sensitivity, text) for text in texts)]
    return replace(record, waivers=tuple(dict.fromkeys(waivers)))
