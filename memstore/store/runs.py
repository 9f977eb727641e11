"""A run is one conversation or task of an agent. This names it, and records what it reads from outside.

What it has read decides what its writes may do (saver.py) and which grants serve it (calls.py).
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

from memstore.model.errors import DetectorUnavailable
from memstore.model.namespaces import UNPRINTABLE, in_letters
from memstore.model.origins import Trail, origins_of
from memstore.model.record import Record
from memstore.storage.runs import RunRow, with_origin
from memstore.store.engine import Engine
from memstore.store.session import Principal, Session
from memstore.values.spans import overlapping, replaced

MAX_ORIGIN_CHARS = 200
# A longer one is scanned this far, so that cutting it leaves no half of a value.
_SCANNED_CHARS = 4000
_STAND_IN_LETTERS = 10


def _digest(engine: Engine, *parts: str) -> str:
    return hashlib.sha256(json.dumps([engine.configuration.salt, *parts]).encode()).hexdigest()


def safe_name(engine: Engine, given: object) -> str:
    """An origin or a run's id as it is stored and shown: bounded, printable and with no value in it.

    What has to go is replaced by a salted hash, so that two senders stay two origins.
    """
    whole = str(given).strip() or "unknown"

    def stand_in(part: str) -> str:
        return "#" + in_letters(_digest(engine, part)[:_STAND_IN_LETTERS])

    try:
        values_in = engine.judge(engine.configuration).inspector.values_in_name
    except DetectorUnavailable:  # any of it may be a value
        return stand_in(whole)
    text = UNPRINTABLE.sub(" ", whole[:_SCANNED_CHARS])
    if values_in(decoded := UNPRINTABLE.sub(" ", unquote(text))):  # a URL may hide an address as `%40`
        text = decoded
    places, kind = values_in(text), text.partition("/")[0]
    if places == [(0, len(text))] and kind != text and not values_in(kind):
        places = [(len(kind) + 1, len(text))]  # the value was not located, but `tool:get_token` holds none
    name = replaced(text, ((start, end, stand_in(text[start:end])) for start, end, _ in overlapping(places)))
    if len(name) > MAX_ORIGIN_CHARS or len(whole) > _SCANNED_CHARS:
        return name[: MAX_ORIGIN_CHARS - _STAND_IN_LETTERS - 1] + stand_in(whole)
    return name


def _is_storable(name: object) -> bool:
    return isinstance(name, str) and len(name) <= MAX_ORIGIN_CHARS and not UNPRINTABLE.search(name)


def run_of(engine: Engine, principal: Principal, run_id: str) -> RunRow:
    """The key is made from the id as given, so that other detectors cannot turn it into a new, clean run."""
    whose = principal.name, principal.namespace
    return RunRow(_digest(engine, *whose, run_id)[:32], safe_name(engine, run_id), *whose)


def run_name(engine: Engine, given: str) -> str:
    """A caller may name a run as it was given or as it is shown."""
    with engine.reading() as session:
        is_known = _is_storable(given) and session.runs.named(given)
    return given if is_known else safe_name(engine, given)


def origin_name(engine: Engine, given: str) -> str:
    """As `run_name`, for an origin or the start of one."""
    with engine.reading() as session:
        for name in (given, given.rstrip("/")) if _is_storable(given) else ():
            if session.runs.ids(with_origin(name), most=1):
                return name
    return safe_name(engine, given)


def origins(engine: Engine, run: RunRow) -> Sequence[str]:
    with engine.reading() as session:
        return origins_of(session.runs.trail(run.key), engine.origins_behind)


def saw(engine: Engine, principal: Principal, run: RunRow, given: Iterable[object]) -> None:
    """An adapter repeats all that a conversation has read, so only what is new is scanned or written."""
    names = list(map(str, given))
    with engine.reading() as session:
        new = session.runs.unread(run.key, filter(_is_storable, names), ())
    new += [name for name in names if not _is_storable(name)]
    _add(engine, principal, [safe_name(engine, name) for name in new], [])


def give(engine: Engine, principal: Principal, records: Iterable[Record]) -> None:
    """Call this before handing memories to a run: if their origins cannot be recorded, they are not shown."""
    if principal.run:
        _add(engine, principal, [], _untrusted(records))


def give_within(session: Session, principal: Principal, records: Iterable[Record]) -> None:
    """As `give`, in a write that has the principal's `claim`."""
    _extend(session, principal, [], _untrusted(records))


def _untrusted(records: Iterable[Record]) -> list[Trail]:
    return [record.trail for record in records if not record.is_trusted]


def _add(engine: Engine, principal: Principal, names: list[str], trails: list[Trail]) -> None:
    if principal.run and (names or trails):
        with engine.reading() as session:
            if not session.runs.unread(principal.run.key, names, trails):
                return
        with engine.writing(principal.claim()) as session:
            _extend(session, principal, names, trails)


def _extend(session: Session, principal: Principal, names: list[str], trails: list[Trail]) -> None:
    if (run := principal.run) and (new := session.runs.unread(run.key, names, trails)):
        session.runs.extend(run, new)
        # The log cannot be erased, so it has the number and not the origins.
        session.log.append("saw", run.agent_id, namespace=run.namespace, detail={"origins": len(new)})
