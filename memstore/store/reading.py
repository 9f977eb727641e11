"""Reads by id, listings and history; and `view`, which cuts a record down to what its reader may see."""

import base64
import json
from collections.abc import Collection, Iterator, Mapping
from datetime import date, datetime
from itertools import chain
from typing import Any

from memstore.model.actions import STATUSES, Action, recalled_action
from memstore.model.classes import MARKER
from memstore.model.errors import InvalidInput
from memstore.model.fields import StoredMemory
from memstore.model.namespaces import check_name, outermost
from memstore.model.origins import origins_of
from memstore.model.record import HOST, Record, with_tags
from memstore.model.times import from_epoch, parse_time
from memstore.storage.backend import LOG_ONLY, ONE_CALL
from memstore.storage.memories import Selection
from memstore.store import runs
from memstore.store.engine import Engine
from memstore.store.results import Page, Standing, paged
from memstore.store.session import Principal, Session
from memstore.values.refs import look_up, value_refs
from memstore.values.withholding import in_plain_strings, mask


class Filter:
    """`since`, `until` and `where`. They see a memory as its reader does, so never what is withheld."""

    def __init__(
        self, since: date | str | None, until: date | str | None, where: Mapping[str, Any] | None
    ) -> None:
        self._since = None if since is None else parse_time(since, "`since`")
        self._until = None if until is None else parse_time(until, "`until`")
        where = {} if where is None else where
        if not (isinstance(where, Mapping) and all(isinstance(key, str) for key in where)):
            raise InvalidInput('`where` must map keys of `metadata` to values, such as {"tags": "family"}')
        self._where = dict(where)
        if any(str(key).startswith("$") for v in where.values() if isinstance(v, dict) for key in v):
            raise InvalidInput("`where` takes no operators: a value must be equal, or a member of a list")

    def __bool__(self) -> bool:
        return bool(self._since or self._until or self._where)

    def keeps(self, memory: StoredMemory) -> bool:
        return (
            (self._since is None or memory.updated_at >= self._since)
            and (self._until is None or memory.updated_at < self._until)
            and all(_matches(memory.metadata, key, wanted) for key, wanted in self._where.items())
        )


def _matches(metadata: Any, key: str, wanted: Any) -> bool:
    """A key that is not there as written is a path, with dots between its steps."""
    if not isinstance(metadata, dict):
        return False
    if key not in metadata:
        outer, dot, inner = key.partition(".")
        return bool(dot) and _matches(metadata.get(outer), inner, wanted)
    value = metadata[key]
    return _equal(value, wanted) or (isinstance(value, list) and any(_equal(item, wanted) for item in value))


def _equal(value: Any, wanted: Any) -> bool:
    if isinstance(value, str) and MARKER.fullmatch(value):
        return False
    wanted = list(wanted) if isinstance(wanted, tuple) else wanted
    # Python holds 1 and True equal.
    return bool(value == wanted) and isinstance(value, bool) == isinstance(wanted, bool)


def get(engine: Engine, principal: Principal, memory_id: str, namespace: str | None) -> StoredMemory:
    with engine.reading() as session:
        record = session.require(principal, memory_id, namespace, to_read=True)
    gated = session.mode_for(principal).protective
    hand_over(engine, principal, [record], gated=gated)
    return view(record, gated=gated, clearance=principal.clearance)


def reveal(session: Session, actor: str, record: Record) -> StoredMemory:
    """The memory with its values, logged in the caller's write transaction."""
    session.note("reveal", actor, record, outcome="revealed", detail={"version": record.version})
    return view(record, gated=True, clearance=record.classes)


def resolve(engine: Engine, ref: str) -> str:
    with engine.writing(ONE_CALL) as session:
        found = look_up(ref, session.memories.numbered, Principal().can_read, session.now)
        session.note("resolve", HOST, found.record, outcome="revealed", detail={"ref": ref})
    return found.value


def list_page(
    engine: Engine,
    principal: Principal,
    namespace: str | None,
    selection: Selection,
    memory_type: str | None,
    wanted: Filter,
    limit: int,
    cursor: str | None,
) -> Page:
    if selection.status not in (None, *STATUSES):
        raise InvalidInput(f"`status` must be one of {', '.join(STATUSES)}")
    after, sensitivity = read_cursor(cursor, "list"), selection.sensitivity
    trees = outermost(principal.to_read(namespace))
    with engine.reading() as session:
        gated, known = session.mode_for(principal).protective, session.configuration.classes
        # A view has its record's classes, so the database can pass over the others.
        selection = selection if sensitivity in known else selection._replace(sensitivity=None)

        def fetch(most: int) -> Iterator[tuple[Record, StoredMemory]]:
            selections = (selection._replace(namespace=tree) for tree in trees)
            pages = (
                page for one in selections for page in session.memories.pages(one, after, min(most, 500))
            )
            for record in chain.from_iterable(pages):
                # Filters see the view, so they cannot match what is withheld.
                memory = view(record, gated=gated, clearance=principal.clearance)
                if (
                    memory_type in (None, memory.memory_type)
                    and sensitivity in (None, *memory.classes)
                    and wanted.keeps(memory)
                    and session.is_retained(record)
                    and (selection.live_at is None or session.subject_of(record).is_live(selection.live_at))
                ):
                    yield record, memory

        page = paged(fetch, limit, lambda last: write_cursor(last[0]))
    # A class whose rule is gone may still be on a memory, so only an empty list is taken for a typo.
    if not (page or cursor) and sensitivity not in (None, *known):
        raise InvalidInput(f"the class must be one of {', '.join(known)}")
    hand_over(engine, principal, [record for record, _ in page], gated=gated)
    return Page([memory for _, memory in page], page.cursor)


def write_cursor(last: Record) -> str:
    return base64.urlsafe_b64encode(json.dumps([last.namespace, last.id]).encode()).decode()


def read_cursor(cursor: str | None, verb: str) -> tuple[str, str] | None:
    if cursor is None:
        return None
    try:
        namespace, memory_id = json.loads(base64.urlsafe_b64decode(cursor))
        return check_name(namespace, "cursor"), check_name(memory_id, "cursor")
    except (ValueError, TypeError, RecursionError):
        raise InvalidInput(f"the cursor is not one that `{verb}` returned in this order") from None


def history(
    engine: Engine, principal: Principal, memory_id: str, namespace: str | None
) -> list[StoredMemory]:
    from memstore.admission.repeats import values_in, with_values

    with engine.reading() as session:
        versions = session.memories.versions(session.require(principal, memory_id, namespace))
    gated = session.mode_for(principal).protective
    return [view(version, gated=gated) for version in with_values(versions, values_in(versions))]


def standing(session: Session, record: Record) -> Standing:
    seen = view(record, gated=session.configuration.mode.protective)
    if record.is_live(session.now):
        return Standing("live", seen.action, seen.withheld)
    return Standing(
        "held" if record.hold else seen.status if record.is_retired else "expired", None, seen.withheld
    )


def view(record: Record, *, gated: bool, clearance: Collection[str] = ()) -> StoredMemory:
    """`gated` is False in the modes that change no result."""
    # A span that was found only now, as in `history`, has no tag yet.
    spans = with_tags(record.spans, record.salt) if gated and record.spans else ()
    hidden = [span for span in spans if not span.is_shown_to(clearance)]
    masked = mask(record.fields, hidden) if hidden else {}
    fields = in_plain_strings(masked) if hidden else record.fields
    if "expires_at" in fields:
        fields = {**fields, "expires_at": datetime.fromisoformat(fields["expires_at"])}
    updated_at = from_epoch(record.updated_at)
    action = recalled_action(record.fields, sensitive=gated and bool(record.classes))
    return StoredMemory(
        id=record.id,
        namespace=record.namespace,
        **fields,
        classes=record.classes,
        action=Action.ANSWER_CONTEXT if action is Action.ANSWER and not record.is_trusted else action,
        withheld=bool(hidden),
        values=value_refs(record.ref, masked) if hidden else [],
        held=record.hold is not None,
        writer=record.writer,
        version=record.version,
        created_at=updated_at if record.created_at == record.updated_at else from_epoch(record.created_at),
        updated_at=updated_at,
        retained_until=None if record.retained_until is None else from_epoch(record.retained_until),
        run=record.run,
        origins=origins_of(record.trail, record.origins_behind),
        trusted=record.is_trusted,
        proposes=record.proposes,
        undone=record.is_undone,
    )


def hand_over(engine: Engine, principal: Principal, records: Collection[Record], *, gated: bool) -> None:
    """Record the origins that a run takes on, and the values that a cleared agent sees.

    Call this before giving out the views: what cannot be recorded is not shown.
    """
    runs.give(engine, principal, records)
    if not (gated and principal.clearance):
        return
    disclosed = {
        record.ref: record
        for record in records
        if any(span.is_shown_to(principal.clearance) for span in record.spans)
    }
    if disclosed:
        with engine.writing(LOG_ONLY) as session:
            for record in disclosed.values():
                session.note("disclose", principal.name, record, detail={"version": record.version})
