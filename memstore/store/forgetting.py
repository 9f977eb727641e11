"""Find a value and forget it, in memories and in what tool calls leave, and say what remains."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from itertools import filterfalse
from typing import TYPE_CHECKING

from memstore.model.errors import InvalidInput, PermissionDenied, StorageError, StoreCorrupt
from memstore.model.limits import MAX_QUERY_CHARS
from memstore.model.namespaces import ROOT
from memstore.model.record import HOST, Record
from memstore.storage.backend import LOG_ONLY, Claim
from memstore.storage.memories import Selection
from memstore.store import lazy, saver, waivers
from memstore.store.engine import Engine
from memstore.store.reading import view
from memstore.store.results import Erasure, Found, Place
from memstore.store.session import Principal, Session
from memstore.values.leaves import leaves

if TYPE_CHECKING:
    from memstore.store.call_erasure import Erased

_OLD_PAGES = Place(
    "pages", "", ROOT, "another reader keeps old pages alive; the next use of the store erases them"
)


def outcome(engine: Engine, count: int, calls: Erased | None = None, left: Iterable[Place] = ()) -> Erasure:
    """Once the erasure is committed."""
    places = {
        (place.kind, place.namespace, place.id): place for place in (*left, *(calls.kept if calls else ()))
    }
    remaining = (*places.values(), *(() if engine.purge(wait=False) else [_OLD_PAGES]))
    return Erasure(
        count, not remaining, calls.requests if calls else 0, calls.grants if calls else 0, remaining
    )


def _versions(session: Session, record: Record) -> list[Record]:
    """A past version that cannot be read must not stand in the way of its erasure."""
    with suppress(StoreCorrupt):
        return session.memories.versions(record)
    return [record]


def _withheld(versions: Iterable[Record]) -> set[str]:
    values = set()
    for version in (version for version in versions if version.spans):
        texts = {leaf.path: leaf.text for leaf in leaves(version.fields)}
        values |= {texts[span.path][span.start : span.end] for span in version.spans}
    return values


def _left_over(engine: Engine, namespace: str, values: set[str], texts: Iterable[str]) -> list[Place]:
    """After the commit, so that it holds up no writer. An error now would say that nothing was erased."""
    with suppress(StorageError), engine.reading() as session:
        return lazy.call_erasure.left_over(session, namespace, values, texts)
    return [Place("unchecked", "", ROOT, "requests and grants could not be searched; use `find`")]


def forget(engine: Engine, principal: Principal, memory_id: str, namespace: str | None) -> Erasure:
    with engine.writing(Claim([principal.resolve(namespace)])) as session:
        record = session.require(principal, memory_id, namespace)
        allowed = record.is_open_to(principal.name)
        # An agent is not told what is left: it could test a guess at a value, or at a grant's recipient.
        values = _withheld(_versions(session, record)) if principal.is_host else set()
        if allowed:
            saver.erase(session, principal.name, record)
        else:
            session.note("forget", principal.name, record, outcome="refused")
    if not allowed:
        raise PermissionDenied("an agent cannot forget what the host wrote")
    return outcome(engine, 1, left=_left_over(engine, record.namespace, values, values) if values else ())


def forget_namespace(engine: Engine, namespace: str) -> Erasure:
    count, values, texts = 0, set[str](), set[str]()
    with engine.writing() as session:
        calls = lazy.call_erasure.forget_within(session, namespace)
        waivers.forget_within(session, namespace)
        keeper = lazy.call_erasure.PolicyKeeper(session, calls)
        for page in session.memories.pages(Selection(namespace)):
            for record in filterfalse(keeper.keeps, page):
                versions = _versions(session, record)
                values |= _withheld(versions)
                texts.update(leaf.text for version in versions for leaf in leaves(version.fields))
                saver.erase(session, HOST, record)
                count += 1
    return outcome(engine, count, calls, _left_over(engine, namespace, values, {*texts, *calls.texts}))


def forget_request(engine: Engine, request_id: str) -> Erasure:
    with engine.writing() as session:
        calls = lazy.call_erasure.forget_request(session, request_id)
    return outcome(engine, 0, calls)


def forget_grant(engine: Engine, grant_id: str) -> Erasure:
    with engine.writing() as session:
        calls = lazy.call_erasure.forget_grant(session, grant_id)
    return outcome(engine, 0, calls)


def forget_expired(engine: Engine, namespace: str) -> Erasure:
    with engine.writing() as session:
        due = session.memories.expired(namespace, session.now)
        # Behind an expired edit that awaits review, a policy's earlier version may still be in force.
        expired = [record for record in due if not lazy.call_erasure.blocks_calls(session, record)]
        for record in expired:
            saver.erase(session, HOST, record)
        lazy.retention.erase_old_versions(session, namespace)
        calls = lazy.call_erasure.forget_expired(session, namespace)
    return outcome(engine, len(expired), calls)


def compact(engine: Engine) -> Erasure:
    purged = saver.compact(engine)
    return Erasure(0, purged, left=() if purged else (_OLD_PAGES,))


def find_value(engine: Engine, value: str, namespace: str) -> Found:
    """Values are in no index, so this reads every version of every memory."""
    from memstore.values.matcher import Matcher

    if not isinstance(value, str) or not value.strip() or len(value) > MAX_QUERY_CHARS:
        raise InvalidInput(f"the value must be a non-empty string of at most {MAX_QUERY_CHARS:,} characters")
    matcher = Matcher([value.strip()])

    def holds(record: Record) -> bool:
        texts = [record.id, record.namespace, *(leaf.text for leaf in leaves(record.fields))]
        return any(matcher.find_in(texts))

    with engine.reading() as session:
        found = [
            record
            for page in session.memories.pages(Selection(namespace))
            for record in page
            if holds(record) or any(map(holds, session.memories.past_versions(record)))
        ]
        elsewhere = lazy.call_erasure.holding(session, value, namespace)
    with engine.writing(LOG_ONLY) as session:
        session.log.append("find", HOST, detail={"found": len(found), "elsewhere": len(elsewhere)})
    return Found([view(record, gated=True) for record in found], elsewhere)
