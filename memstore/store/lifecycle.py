"""The host's verbs over what is stored: review, history, erasure, import and export."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from memstore.admission.decision import Decision
from memstore.admission.options import parse_mode
from memstore.namespaces import ROOT, check_namespace
from memstore.record import HOST
from memstore.store.handle import Handle
from memstore.store.read import export as exporting
from memstore.store.read import memories as reading
from memstore.store.read.recall import check_count
from memstore.store.results import Erasure, HeldMemory
from memstore.store.write import erasure
from memstore.stored import StoredMemory


class HostLifecycle(Handle):
    def reveal(self, id: str, *, namespace: str | None = None) -> StoredMemory:
        """One memory with its values. It is logged."""
        with self._engine.writing() as session:
            return reading.reveal(session, HOST, session.require(self._principal, id, namespace))

    def history(self, id: str, *, namespace: str | None = None) -> list[StoredMemory]:
        """Every version, oldest first, with values withheld."""
        return reading.history(self._engine, id, namespace)

    def rollback(self, id: str, version: int, *, namespace: str | None = None) -> Decision:
        """Make an earlier version the next one, through the gate."""
        from memstore.store.write.changes import rollback
        from memstore.store.write.saver import raise_if_refused

        return raise_if_refused(rollback(self._engine, id, version, namespace))

    def held(self, *, namespace: str = ROOT, limit: int = 1000) -> list[HeldMemory]:
        """What awaits review, each with the rules that it breaks and its fix."""
        from memstore.store.write.review import held

        return held(self._engine, self._principal.resolve_tree(namespace), check_count(limit, "limit"))

    def approve(
        self, /, id: str, *, namespace: str | None = None, expected_version: int | None = None, **edits: Any
    ) -> Decision:
        """Release a held memory through the gate: with these edits, or with its fix if there are none."""
        from memstore.store.write.review import approve
        from memstore.store.write.saver import raise_if_refused

        return raise_if_refused(approve(self._engine, id, namespace, edits, expected_version))

    def reject(
        self, id: str, *, namespace: str | None = None, expected_version: int | None = None
    ) -> Erasure:
        """Erase a held memory. If an edit was held, only the edit goes."""
        from memstore.store.write.review import reject

        reject(self._engine, id, namespace, expected_version)
        return Erasure(1, self._engine.purge(wait=False))

    def waive(
        self, memory: str | Mapping[str, Any], sensitivity: str, *, reason: str, namespace: str | None = None
    ) -> Decision:
        """Call one detected class a false alarm, in a stored memory (by id) or in a new one. It is logged."""
        from memstore.store.write.review import waive
        from memstore.store.write.saver import raise_if_refused

        return raise_if_refused(waive(self._engine, memory, sensitivity, reason, namespace))

    def forget_namespace(self, namespace: str) -> Erasure:
        """Erase every memory in a namespace and below it."""
        return erasure.forget_namespace(self._engine, check_namespace(namespace))

    def forget_expired(self, *, namespace: str = ROOT) -> Erasure:
        """Erase what has expired. Until then it is only left out of recall."""
        return erasure.forget_expired(self._engine, self._principal.resolve_tree(namespace))

    def find(self, value: str, *, namespace: str = ROOT) -> list[StoredMemory]:
        """The memories that hold a value in any field of any version, to answer an erasure request."""
        return erasure.find_value(self._engine, value, self._principal.resolve_tree(namespace))

    def export(self, *, namespace: str = ROOT) -> Iterator[dict[str, Any]]:
        """The current version of each memory as JSON, values included. It is logged."""
        return exporting.export(self._engine, self._principal.resolve_tree(namespace))

    def import_many(
        self, records: Iterable[Mapping[str, Any]], *, mode: str | None = None, trust_policies: bool = False
    ) -> list[Decision]:
        """As `add_many`, but records keep their `created_at` and `updated_at`, and none comes in twice."""
        from memstore.store.write.importing import import_many

        own_mode = None if mode is None else parse_mode(mode, protective=True)
        return import_many(self._engine, records, own_mode, trust_policies)
