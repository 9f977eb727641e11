"""Open a store that an earlier release wrote: upgrade it in one transaction, or read it as it is.

An upgrade locks the earlier release's processes out, so a command that only reads must not cause one.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

from memstore.model.namespaces import DEFAULT
from memstore.model.record import HOST, Record
from memstore.recall.analyzer import INDEX_VERSION
from memstore.storage.backend import Claim
from memstore.storage.copying import temporary_copy
from memstore.storage.log import Head, Log
from memstore.storage.schema import format_version
from memstore.storage.state import note_compaction_begun, note_unpurged, read_state
from memstore.store.configuration import Configuration
from memstore.store.engine import Engine
from memstore.store.opening import save_configuration
from memstore.store.session import Session, amend

# A memory that broke this rule had no `governs` and no authority, so a repair gave it all of these.
_DEFAULT_RULE = "sensitive-needs-authority"
_SET_BY_REPAIR = (
    "verification_required",
    "allowed_action_hint",
    "priority",
    "governs",
    "resource_sensitivity",
)


def _up_to_date(configuration: Configuration) -> Configuration:
    return replace(configuration, index_version=INDEX_VERSION, records_format=format_version())


def is_current(configuration: Configuration) -> bool:
    return configuration == _up_to_date(configuration)


def upgrade(engine: Engine) -> None:
    if is_current(engine.configuration):
        return
    with engine.writing() as session:
        saved = session.configuration
        if is_current(saved):
            return  # another process was first
        save_configuration(session, _up_to_date(saved), "reindex")
        if saved.records_format < 2:
            _recover_from_log(session)
            if session.grants.move_to_contents():
                # Their old rows have left copies in other pages, which only a rewrite removes.
                note_compaction_begun(session.tx)
                note_unpurged(session.tx, session.state.head.seq)
        if saved.records_format < 3:
            _withhold_doubts(session)
        session.index_tables.clear()
        widened = []
        for page in session.memories.pages_by_age():
            for record in page:
                session.memories.refresh_fingerprint(record)
                session.index.add(record, gated=saved.mode.protective)
                if (
                    saved.records_format < 3
                    and record.namespace == DEFAULT
                    and session.index.policy_keys(record)
                ):
                    session.note("upgrade", HOST, record, detail={"binds": "every agent"})
                    widened.append(record.name)
            session.index.flush()
    if widened:
        message = "the policies in `default` now bind every agent: %s"
        logging.getLogger("memstore").warning(message, ", ".join(widened))
    engine.purge(wait=True)


def _withhold_doubts(session: Session) -> None:
    """Before format 3, a second credential or a fact of a second kind was withheld only if it was certain."""
    from memstore.admission.inspection import with_doubts

    for stored in chain.from_iterable(session.memories.pages_by_age()):
        if stored.spans or stored.version > 1:
            versions = session.memories.versions(stored)
            amend(session, "upgrade", versions, map(with_doubts, versions))
    session.vectors.sweep(sensitive=False, everything=False)


def _recover_from_log(session: Session) -> None:
    """In format 1, only the log says which version was repaired, and who superseded which."""
    repaired: dict[int, set[int]] = {}
    retired: dict[int, dict[int, str]] = {}
    for ref, entry in session.log.changes(event="supersede", outcome="repaired"):
        for version in map(int, entry.detail.get("digests", ())):
            if entry.event == "supersede":
                retired.setdefault(ref, {})[version] = entry.actor
            elif _DEFAULT_RULE in entry.detail.get("rules", ()):
                repaired.setdefault(ref, set()).add(version)
    for stored in chain.from_iterable(session.memories.pages_by_age() if repaired or retired else ()):
        if stored.ref in repaired or stored.ref in retired:
            versions = session.memories.versions(stored)
            recovered = _recovered(versions, repaired.get(stored.ref, set()), retired.get(stored.ref, {}))
            amend(session, "upgrade", versions, recovered)


def _recovered(versions: list[Record], repaired: set[int], retired: Mapping[int, str]) -> Iterator[Record]:
    """Each version with its `repair` and `retired_by`, which a later version keeps until it changes them."""
    set_by_repair: dict[str, Any] = {}
    retired_by = None
    for version in versions:
        fields = version.fields
        if version.version in repaired:
            names = _SET_BY_REPAIR[:-1] if _writer_gave_label(version) else _SET_BY_REPAIR
            set_by_repair = {name: fields[name] for name in names if name in fields}
        set_by_repair = {name: value for name, value in set_by_repair.items() if fields.get(name) == value}
        retired_by = retired.get(version.version, retired_by) if version.is_retired else None
        yield replace(version, repair=dict.fromkeys(set_by_repair) or None, retired_by=retired_by)


def _writer_gave_label(version: Record) -> bool:
    """A repair named the first class, and all the text is withheld only if no detector found the class."""
    return version.is_withheld_whole or version.fields.get("resource_sensitivity") not in version.classes[:1]


def as_it_is(engine: Engine) -> Engine:
    """For a caller that only reads: any change that it made to an older store would be lost."""
    is_older = engine.backend.format() < format_version() or not is_current(engine.configuration)
    return OlderStore(engine) if is_older else engine


def upgraded(engine: Engine) -> Engine:
    return engine.copy if isinstance(engine, OlderStore) else engine


class OlderStore(Engine):
    """Reads an older store through an upgraded temporary copy. Its `backend` is still the store itself.

    A read that must be logged, such as an export, goes into the store's log, whose format never changes.
    """

    copied_head: Head

    def __init__(self, opened: Engine) -> None:
        vars(self).update(vars(opened))

    @cached_property
    def copy(self) -> Engine:
        """Made on first use, since a backup and a query of the log need none."""
        copy = Engine(temporary_copy(self.backend), None, self.callables)
        copy.ciphers = self.ciphers
        with copy.reading() as session:
            self.copied_head = session.log.head
        upgrade(copy)
        return copy

    def reading(self) -> AbstractContextManager[Session]:  # type: ignore[override]
        return self.copy.reading()

    @contextmanager
    def writing(self, claim: Claim | None = None) -> Iterator[Session]:
        with self.copy.writing(claim) as session:
            yield session
        if reads := session.log.reads():
            with self.backend.write() as tx:
                log = Log(tx, read_state(tx).head, session.now)
                for entry in reads:
                    log.append_row(entry)

    def close(self) -> None:
        if "copy" in vars(self):
            self.copy.backend.close()
        self.backend.close()
