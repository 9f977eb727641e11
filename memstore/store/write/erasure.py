"""Erase one memory, and give back the space of all that were erased."""

from memstore.record import Record
from memstore.storage.state import note_compaction_begun
from memstore.store.core.engine import Engine
from memstore.store.core.session import Session


def erase(session: Session, actor: str, record: Record, event: str = "forget") -> None:
    session.index.remove(record)
    session.memories.erase(record)
    session.note(event, actor, record, changed=True, detail={"erased": True})


def compact(engine: Engine) -> bool:
    """False if a reader keeps old pages alive."""
    with engine.writing() as session:
        session.contents.drop_erased()
        note_compaction_begun(session.tx)
    engine.finish_compaction()
    return engine.backend.purge(wait=True)
