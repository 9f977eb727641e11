"""Forgetting, and finding what has to be forgotten."""

from collections.abc import Iterable

from memstore.errors import InvalidInput, PermissionDenied
from memstore.leaves import leaves
from memstore.limits import MAX_QUERY_CHARS
from memstore.record import HOST, Record
from memstore.storage.memories import Selection
from memstore.storage.state import note_compaction_begun
from memstore.store.core.engine import Engine
from memstore.store.core.principal import Principal
from memstore.store.core.session import Session
from memstore.store.read.memories import view
from memstore.store.results import Erasure
from memstore.stored import StoredMemory


def erase(session: Session, actor: str, record: Record, event: str = "forget") -> None:
    session.index.remove(record)
    session.memories.erase(record)
    session.note(event, actor, record, changed=True, detail={"erased": True})


def _erase_all(session: Session, records: Iterable[Record]) -> int:
    count = 0
    for record in records:
        erase(session, HOST, record)
        count += 1
    return count


def forget(engine: Engine, principal: Principal, memory_id: str, namespace: str | None) -> Erasure:
    with engine.writing() as session:
        record = session.require(principal, memory_id, namespace)
        allowed = record.is_open_to(principal.name)
        if allowed:
            erase(session, principal.name, record)
        else:
            session.note("forget", principal.name, record, outcome="refused")
    if not allowed:
        raise PermissionDenied("an agent cannot forget what the host wrote")
    return Erasure(1, engine.purge(wait=False))


def forget_namespace(engine: Engine, namespace: str) -> Erasure:
    with engine.writing() as session:
        count = sum(_erase_all(session, page) for page in session.memories.pages(Selection(namespace)))
    return Erasure(count, engine.purge(wait=False))


def forget_expired(engine: Engine, namespace: str) -> Erasure:
    with engine.writing() as session:
        count = _erase_all(session, session.memories.expired(namespace, session.now))
    return Erasure(count, engine.purge(wait=False))


def compact(engine: Engine) -> Erasure:
    with engine.writing() as session:
        session.contents.drop_erased()
        note_compaction_begun(session.tx)
    engine.finish_compaction()
    return Erasure(0, engine.backend.purge(wait=True))


def find_value(engine: Engine, value: str, namespace: str) -> list[StoredMemory]:
    """Values are in no index, so this reads every version of every memory."""
    from memstore.detect import BARRIER, find_spellings

    if not isinstance(value, str) or not value.strip() or len(value) > MAX_QUERY_CHARS:
        raise InvalidInput(f"the value must be a non-empty string of at most {MAX_QUERY_CHARS:,} characters")
    wanted = [" ".join(value.split())]

    def holds(record: Record) -> bool:
        texts = [record.id, record.namespace, *(leaf.text for leaf in leaves(record.fields))]
        return bool(find_spellings(BARRIER.join(" ".join(text.split()) for text in texts), wanted))

    with engine.reading() as session:
        found = [
            record
            for page in session.memories.pages(Selection(namespace))
            for record in page
            if holds(record) or any(map(holds, session.memories.past_versions(record)))
        ]
    with engine.writing() as session:
        session.log.append("find", HOST, detail={"found": len(found)})
    return [view(record, gated=True) for record in found]
