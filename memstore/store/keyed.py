"""Memories as a key-value store or a tree of files wants them: whole values, under the caller's own names."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from memstore.admission.decision import Decision
from memstore.errors import InvalidInput
from memstore.fields import Put
from memstore.record import Record
from memstore.storage.memories import Selection
from memstore.store import lazy
from memstore.store.core.engine import Engine
from memstore.store.core.principal import Principal
from memstore.store.core.session import Session
from memstore.store.read.memories import view
from memstore.store.results import raise_if_refused
from memstore.stored import StoredMemory

if TYPE_CHECKING:
    from memstore.store.write.changes import Change


class Keyed:
    """`Agent.keyed`, for adapters. It keeps to the agent's confinement, and a call does all or nothing."""

    def __init__(self, engine: Engine, principal: Principal) -> None:
        self._engine, self._principal = engine, principal

    def put(self, puts: Sequence[Put]) -> list[Decision]:
        """One decision for each, or `AdmissionRefused` with nothing changed."""
        if len({(put.namespace, put.id) for put in puts}) < len(puts):
            raise InvalidInput("two puts of one call cannot name the same memory")
        # Beside a removal, a marker under a new name is a move that would lose its value.
        may_quote = all(put.fields is not None for put in puts)
        return self._write([lazy.by_name.Overwrite(put, may_quote) for put in puts])

    def rename(self, namespace: str, new_ids: Mapping[str, str]) -> list[Decision]:
        """Give memories other ids, withheld values and labels included. Their earlier versions are erased."""
        with self._engine.reading() as session:
            for old_id, new_id in new_ids.items():
                if (record := session.find(self._principal, old_id, namespace)) and record.spans:
                    lazy.approvals.check_rename(session, self._principal.name, record, new_id)
        return self._write([lazy.by_name.Rename(namespace, *ids) for ids in new_ids.items()])

    def postpone(self, expiries: Sequence[tuple[StoredMemory, datetime]]) -> None:
        """Move the expiry of each memory that is still as it was read. Its content is not judged again."""
        latest = {(memory.namespace, memory.id): (memory, until) for memory, until in expiries}
        self._write([lazy.by_name.Postpone(*expiry) for expiry in latest.values()])

    def _write(self, changes: Sequence[Change]) -> list[Decision]:
        decisions = lazy.pipeline.write(self._engine, self._principal, changes, all_or_none=True)
        return list(map(raise_if_refused, decisions))

    def peek(self, namespace: str, id: str) -> StoredMemory | None:
        """The memory with this name, even if it is held.

        Every value is withheld whatever the clearance, so looking a name up discloses nothing.
        """
        with self._engine.reading() as session:
            record = session.find(self._principal, id, namespace)
        return self._view(session, record) if record else None

    def _view(self, session: Session, record: Record) -> StoredMemory:
        shown = record.blanked() if record.is_past_retention(session.now) else record
        return view(shown, gated=session.mode_for(self._principal).protective)

    def with_prefix(self, namespace: str, prefix: str = "") -> Iterator[StoredMemory]:
        """As `peek`, for each memory of one namespace whose id goes on from `prefix`, in order of id."""
        namespace = self._principal.resolve(namespace)
        after, size = (namespace, prefix), 1
        while True:
            with self._engine.reading() as session:
                records = session.memories.page(Selection(namespace), after, size)
            for record in records:
                if record.namespace != namespace or not record.id.startswith(prefix):
                    return
                yield self._view(session, record)
            if len(records) < size:
                return
            after, size = (namespace, records[-1].id), min(size * 16, 500)
