"""Take back what only an older detector found: its classes, what it withheld, its repairs and its holds."""

from collections.abc import Sequence
from dataclasses import replace

from memstore.admission.decision import Mode, Outcome
from memstore.admission.fix import without_classes, without_repair
from memstore.admission.judge import Judge
from memstore.classes import by_precedence
from memstore.record import HOST, Record
from memstore.store.core.principal import Principal
from memstore.store.core.session import Session
from memstore.store.results import Lifted
from memstore.store.write.amendment import Amendment
from memstore.store.write.saver import Saver


def drop_false_alarms(session: Session, judge: Judge) -> tuple[Lifted, ...]:
    """Amend each memory that has one. The index is left for the rescan that follows to rebuild."""
    lifted = []
    for page in session.memories.pages_by_age():
        for stored in page:
            versions = session.memories.versions(stored)
            if not (gone := _false_alarms(judge, versions)):
                continue
            amendment = Amendment(session)
            for version in versions:
                if gone.isdisjoint(version.classes):
                    continue
                cleared = without_classes(version, gone)
                cleared = judge.repaired(cleared) if version.repair and cleared.classes else cleared
                if version is stored:
                    stored = amendment.current(cleared, ungated=not session.configuration.mode.protective)
                else:
                    amendment.past(cleared)
            classes = by_precedence(gone)
            session.note("lift", HOST, stored, changed=True, detail={**amendment.detail(), "lifted": classes})
            lifted.append(Lifted(stored.id, stored.namespace, classes))
    return tuple(lifted)


def _false_alarms(judge: Judge, versions: Sequence[Record]) -> set[str]:
    """The classes that no version declares or shows today. An edit may have removed a true value's cue."""
    flagged = [version for version in versions if version.classes]
    fresh = judge.inspector.inspect_many([replace(without_repair(v), classes=(), spans=()) for v in flagged])
    if any(inspection.failure for inspection in fresh):
        return set()
    found = {name for inspection in fresh for name in inspection.record.classes}
    return {name for version in flagged for name in version.classes} - found


def release(session: Session, judge: Judge, lifted: Sequence[Lifted]) -> None:
    """Let out of quarantine those that now meet the rules."""
    saver = Saver(session, Principal())
    for memory in lifted:
        stored = session.memories.find(memory.namespace, memory.id)
        if stored and stored.hold:
            judgement = judge.judge(replace(stored, hold=None), Mode.QUARANTINE)
            if judgement.decision.outcome is Outcome.ADMITTED:
                saver.save("lift", judgement, stored, keep_times=True)
