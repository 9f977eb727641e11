"""The verbs that the host and an agent share. The principal behind the handle sets how far they reach."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Mapping
from datetime import date
from typing import TYPE_CHECKING, Any, Unpack

from memstore.admission.decision import Decision, Mode
from memstore.admission.options import as_batch
from memstore.fields import EditedFields, NewFields, Status
from memstore.namespaces import check_name
from memstore.recall.results import Recall
from memstore.storage.memories import Selection
from memstore.store import forgetting, lazy
from memstore.store.core.engine import Engine
from memstore.store.core.principal import Principal
from memstore.store.read import memories
from memstore.store.read.filters import Filter
from memstore.store.read.recall import check_count, recall
from memstore.store.results import Erasure, Page, raise_if_refused
from memstore.stored import StoredMemory

if TYPE_CHECKING:
    from memstore.store.write.changes import Change


class Handle:
    _engine: Engine
    _principal: Principal

    @property
    def mode(self) -> Mode:
        """The handle's own mode, or else the store's."""
        with self._engine.reading() as session:
            return session.mode_for(self._principal)

    def add(self, /, text: str, **fields: Unpack[NewFields]) -> Decision:
        """Store one memory, or raise `AdmissionRefused`."""
        return self._write(lazy.changes.Add({"text": text, **fields}, self._principal.namespace))

    def add_many(
        self, records: Iterable[Mapping[str, Any]], *, namespace: str | None = None
    ) -> builtins.list[Decision]:
        """One decision for each record, in one transaction. A refusal is a value here, and stops nothing."""
        home, add = self._principal.resolve(namespace), lazy.changes.Add
        return lazy.pipeline.write(
            self._engine, self._principal, [add(record, home) for record in as_batch(records)]
        )

    def _write(self, change: Change) -> Decision:
        return raise_if_refused(lazy.pipeline.write(self._engine, self._principal, [change])[0])

    def recall(
        self,
        query: str,
        k: int = 5,
        *,
        namespace: str | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
        where: Mapping[str, Any] | None = None,
    ) -> Recall:
        """The `k` most relevant live memories in the namespace and below it, and what may be done.

        Hits were last changed at or after `since`, and before `until`. `where` names keys of `metadata`, each
        with the value that it must be or hold. Pinned memories and policies are never filtered.
        """
        return recall(self._engine, self._principal, query, k, namespace, Filter(since, until, where))

    def get(self, id: str, *, namespace: str | None = None) -> StoredMemory:
        """One memory with its values withheld, or `MemoryNotFound`."""
        return memories.get(self._engine, self._principal, id, namespace)

    def update(
        self,
        /,
        id: str,
        *,
        namespace: str | None = None,
        expected_version: int | None = None,
        **fields: Unpack[EditedFields],
    ) -> Decision:
        """Replace fields, through the gate. None resets one; a marker handed back keeps its value."""
        return self._write(lazy.changes.Edit(id, namespace, fields, expected_version))

    def forget(self, id: str, *, namespace: str | None = None) -> Erasure:
        """Erase a memory and every version of it."""
        return forgetting.forget(self._engine, self._principal, id, namespace)

    def list(
        self,
        *,
        namespace: str | None = None,
        status: Status | None = None,
        memory_type: str | None = None,
        sensitivity: str | None = None,
        writer: str | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
        where: Mapping[str, Any] | None = None,
        limit: int = 100,
        cursor: str | None = None,
    ) -> Page:
        """A page of the namespace and those below it, by namespace and id. Held memories are left out."""
        for name, value in (("status", status), ("writer", writer)):
            if value is not None:
                check_name(value, f"`{name}`")
        return memories.list_page(
            self._engine,
            self._principal,
            Selection(self._principal.resolve_tree(namespace), held=False, status=status, writer=writer),
            memory_type=memory_type,
            sensitivity=sensitivity,
            wanted=Filter(since, until, where),
            limit=check_count(limit, "limit"),
            cursor=cursor,
        )

    def namespaces(self) -> builtins.list[str]:
        """Those within reach that hold a memory."""
        with self._engine.reading() as session:
            return session.memories.namespaces(self._principal.reach)

    def __len__(self) -> int:
        """The memories within reach, in any namespace, less those held for review."""
        with self._engine.reading() as session:
            return session.memories.count(self._principal.reach)

    def __bool__(self) -> bool:
        return True  # an empty store is still a store
