"""Changes to a stored memory. Each goes through the gate again."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from memstore.admission import decision as ids
from memstore.admission.decision import Decision, Mode, Outcome, refusal
from memstore.admission.editing.edits import judge_edit
from memstore.admission.inspection import values_at
from memstore.admission.judge import Judge, Judgement
from memstore.classes import by_precedence
from memstore.errors import InvalidInput, MemoryNotFound, VersionConflict
from memstore.record import HOST, Record
from memstore.store.core.engine import Engine
from memstore.store.core.principal import Principal
from memstore.store.write.saver import Saver

HOST_OWNED = refusal(ids.HOST_OWNED, "an agent cannot change what the host wrote")


def check_version(stored: Record, expected: int | None) -> None:
    if expected is None:
        return
    if not isinstance(expected, int) or isinstance(expected, bool):
        raise InvalidInput("`expected_version` must be a whole number")
    if stored.version != expected:
        raise VersionConflict(f"the memory is at version {stored.version}, not {expected}; read it again")


def update(
    engine: Engine,
    principal: Principal,
    memory_id: str,
    namespace: str | None,
    changes: Mapping[str, Any],
    expected_version: int | None,
) -> Decision:
    with engine.writing() as session:
        stored = session.require(principal, memory_id, namespace)
        check_version(stored, expected_version)
        mode = session.mode_for(principal)
        saver = Saver(session, "update", principal.name, mode)
        if not stored.is_open_to(principal.name):
            return saver.save(Judgement(HOST_OWNED, stored))
        judgement = judge_edit(
            engine.judge(session.configuration),
            stored,
            changes,
            writer=principal.name,
            mode=mode,
            by_host=principal.is_host,
            clearance=principal.clearance,
        )
        return saver.save(keeping_hold(judgement, stored), stored)


def keeping_hold(judgement: Judgement, stored: Record) -> Judgement:
    """Only a review lets a held memory out, so an edit of one stays held."""
    if not stored.hold or judgement.decision.outcome is Outcome.REFUSED:
        return judgement
    decision = replace(judgement.decision, outcome=Outcome.QUARANTINED)
    return Judgement(decision, replace(judgement.record, hold=stored.hold))


def judge_restored(judge: Judge, earlier: Record, current: Record, mode: Mode) -> Judgement:
    """An earlier version as the next one. It keeps its writer, and what has been learnt since."""
    if earlier.fields["text"] == current.fields["text"]:
        earlier = replace(earlier, classes=by_precedence([*earlier.classes, *current.classes]))
    judgement = judge.judge(replace(earlier, hold=None), mode, values_at(current.fields, current.spans))
    return (
        replace(judgement, record=replace(judgement.record, hold="edit"))
        if judgement.record.hold
        else judgement
    )


def rollback(engine: Engine, memory_id: str, version: int, namespace: str | None) -> Decision:
    with engine.writing() as session:
        current = session.require(Principal(), memory_id, namespace)
        earlier = next(
            (past for past in session.memories.past_versions(current) if past.version == version), None
        )
        if earlier is None:
            raise MemoryNotFound(
                f"the memory has no such earlier version; it is at version {current.version}"
            )
        mode = session.configuration.mode
        judgement = judge_restored(engine.judge(session.configuration), earlier, current, mode)
        return Saver(session, "rollback", HOST, mode, {"to": earlier.version}).save(judgement, current)
