"""The verbs that the host and an agent share. The principal behind the handle sets how far they reach."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Mapping
from typing import Any

from memstore.admission.decision import Decision, raise_if_refused
from memstore.namespaces import check_name
from memstore.recall.results import Recall
from memstore.storage.memories import Selection
from memstore.store import lazy
from memstore.store.core.engine import Engine
from memstore.store.core.principal import Principal
from memstore.store.read import memories
from memstore.store.read.recall import check_count, recall
from memstore.store.results import Erasure, Page
from memstore.store.write import erasure
from memstore.stored import StoredMemory


class Handle:
    _engine: Engine
    _principal: Principal

    def add(self, /, text: str, **fields: Any) -> Decision:
        """Store one memory, or raise `AdmissionRefused`."""
        return raise_if_refused(self.add_many([{"text": text, **fields}])[0])

    def add_many(
        self, records: Iterable[Mapping[str, Any]], *, namespace: str | None = None
    ) -> builtins.list[Decision]:
        """One decision for each record, in one transaction. A refusal is a value here, and stops nothing."""
        return lazy.pipeline.add_many(self._engine, self._principal, records, namespace)

    def recall(self, query: str, k: int = 5, *, namespace: str | None = None) -> Recall:
        """The `k` most relevant live memories in the namespace and below it, and what may be done."""
        return recall(self._engine, self._principal, query, k, namespace)

    def get(self, id: str, *, namespace: str | None = None) -> StoredMemory:
        """One memory with its values withheld, or `MemoryNotFound`."""
        return memories.get(self._engine, self._principal, id, namespace)

    def update(
        self, /, id: str, *, namespace: str | None = None, expected_version: int | None = None, **fields: Any
    ) -> Decision:
        """Replace fields, through the gate. None resets one; a marker handed back keeps its value."""
        return raise_if_refused(
            lazy.changes.update(self._engine, self._principal, id, namespace, fields, expected_version)
        )

    def forget(self, id: str, *, namespace: str | None = None) -> Erasure:
        """Erase a memory and every version of it."""
        return erasure.forget(self._engine, self._principal, id, namespace)

    def list(
        self,
        *,
        namespace: str | None = None,
        status: str | None = None,
        memory_type: str | None = None,
        sensitivity: str | None = None,
        writer: str | None = None,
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
