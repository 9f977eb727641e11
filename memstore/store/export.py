"""Memories as plain JSON, values included, in the form that an import takes back."""

from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from memstore.model.classes import by_precedence
from memstore.model.errors import DetectorUnavailable
from memstore.model.namespaces import ROOT
from memstore.model.origins import LATEST
from memstore.model.record import HOST, Record
from memstore.model.times import format_time, from_epoch
from memstore.storage.backend import DEFAULT_TIMEOUT, LOG_ONLY, Location
from memstore.storage.cipher import cipher_for
from memstore.storage.locations import open_backend
from memstore.storage.memories import Selection
from memstore.storage.schema import format_version
from memstore.storage.sql import unchecked
from memstore.store.engine import Callables, Engine
from memstore.store.session import Session
from memstore.store.waivers import WaiverLookup

# Under this key, what the store knows of a memory beyond its writer's fields.
STORE_KEY = "memstore"


def to_export(session: Session, record: Record) -> dict[str, Any]:
    """A held edit takes along what still binds, and what a rejection would bring back."""
    _, *past = session.memories.versions_in_review(record)
    retained = (version for version in reversed(past) if not version.is_past_retention(session.now))
    earlier = [_version(session, version) for version in retained if version.is_policy or not version.hold]
    return {"id": record.id, "namespace": record.namespace, **_version(session, record, earlier)}


def _with_learned(engine: Engine, session: Session, waivers: WaiverLookup, record: Record) -> Record:
    """A memory that an earlier waiver let in takes one of its own along, or an import would refuse it."""
    if not waivers(record.namespace):
        return record
    from memstore.admission.inspection import with_waiver  # it loads the detectors

    with suppress(DetectorUnavailable):
        inspection = engine.judge(session.configuration).consulting(waivers).inspector.inspect(record)
        for name in inspection.unwaived.classes if inspection.unwaived else ():
            record = record if name in inspection.record.classes else with_waiver(record, name)
    return record


def _version(session: Session, record: Record, earlier: list[dict[str, Any]] | None = None) -> dict[str, Any]:
    step, origins = record.trail
    known = {
        **{name: getattr(record, name) for name in ("writer", "repair", "retired_by", "run", "endorsed")},
        "held": record.hold is not None,
        "held_by_rescan": record.hold == "rescan",
        "classes": list(record.classes),
        "spans": [[list(span.path), *span[1:5]] for span in record.spans],
        "kinds": [span.kind for span in record.spans] if any(span.kind for span in record.spans) else None,
        "waivers": [list(waiver) for waiver in record.waivers],
        "approved_rules": list(record.approved_rules),
        "origins": list(session.runs.origins(step) if len(origins) > LATEST else origins),
        "proposes": record.proposes and list(record.proposes),
        "earlier": earlier,
    }
    return {
        **record.fields,
        "created_at": format_time(from_epoch(record.created_at)),
        "updated_at": format_time(from_epoch(record.updated_at)),
        STORE_KEY: {name: value for name, value in known.items() if value},
    }


def export(engine: Engine, namespace: str) -> Iterator[dict[str, Any]]:
    """Each page is logged before it is given out, and no transaction waits on the consumer."""
    after = None
    while True:
        with engine.reading() as session:
            page = session.memories.page(Selection(namespace), after)
            retained = list(filter(session.is_retained, page))
            waivers = WaiverLookup(engine, session)
            exported = [to_export(session, _with_learned(engine, session, waivers, r)) for r in retained]
        if not page:
            return
        with engine.writing(LOG_ONLY) as session:
            classes = by_precedence(name for record in retained for name in record.classes)
            named = None if namespace == ROOT or any(record.anonymous for record in page) else namespace
            detail = {"memories": len(retained)}
            session.log.append("export", HOST, namespace=named, classes=classes, detail=detail)
        yield from exported
        after = page[-1].namespace, page[-1].id


def stored_records(copy: Location) -> Iterator[dict[str, Any]]:
    """Every memory, as `Store.export` gives it. Opening a file may write to it, so pass a copy."""
    with closing(open_backend(copy, create=False, timeout=DEFAULT_TIMEOUT)) as backend:
        engine = Engine(backend, Callables(), cipher_for(None))
        is_current = backend.format() == format_version()
        with engine.reading() as session:
            pages, waivers = session.memories.pages(Selection(ROOT)), WaiverLookup(engine, session)
            while True:
                with unchecked():  # an older format has no copies, and no table of waivers
                    records = next(pages, [])
                    if is_current:
                        records = [_with_learned(engine, session, waivers, record) for record in records]
                    page = [(record, to_export(session, record)) for record in records]
                if not page:
                    return
                for record, exported in page:
                    # An audit must see all that is in the file, but an import must not bring this back.
                    if record.is_past_retention(session.now):
                        exported["expires_at"] = format_time(from_epoch(record.expires_at or 0))
                    yield exported
