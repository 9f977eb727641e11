"""The host's handle."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from memstore.admission.decision import Mode
from memstore.admission.options import parse_mode
from memstore.errors import ConfigurationError, StoreCorrupt
from memstore.namespaces import check_name, check_namespace
from memstore.record import HOST, IMPORT
from memstore.storage.backend import DEFAULT_TIMEOUT, Location
from memstore.storage.cipher import Cipher, Key, read_key
from memstore.storage.log import LogEntry
from memstore.store.agent import Agent
from memstore.store.authority import HostAuthority
from memstore.store.core.opening import open_engine, requested
from memstore.store.core.principal import Principal
from memstore.store.lifecycle import HostLifecycle
from memstore.store.read import memories as reading
from memstore.store.read.recall import check_count
from memstore.store.results import Erasure, Rescan, Verification
from memstore.store.write import erasure

if TYPE_CHECKING:
    from memstore.admission.rule_files import Rules
    from memstore.detect import Detector


class Store(HostLifecycle, HostAuthority):
    """A gated memory store. One is safe across threads, and many processes can share its database.

    `mode`, `rules`, `detectors` and `semantic` are saved in a new store, and must match an existing one.
    `key` turns on encryption, and defaults to `MEMSTORE_KEY` or `MEMSTORE_KEY_FILE`.
    `timeout` is how many seconds a write waits for another.
    """

    def __init__(
        self,
        path_or_url: Location,
        *,
        mode: str | None = None,
        rules: Rules | None = None,
        detectors: Sequence[Detector] | None = None,
        semantic: bool | str | None = None,
        key: Key | None = None,
        create: bool = True,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        wanted = requested(mode, rules, detectors, semantic)
        self._principal = Principal()
        self._engine = open_engine(
            path_or_url, wanted, detectors=tuple(detectors or ()), key=key, create=create, timeout=timeout
        )

    def agent(
        self,
        name: str,
        *,
        namespace: str | None = None,
        mode: str | None = None,
        clearance: Collection[str] = (),
    ) -> Agent:
        """A handle confined to a namespace, by default `agents/<name>`. It sees cleared classes' values."""
        if check_name(name, "an agent's name") in (HOST, IMPORT) or "/" in name:
            raise ConfigurationError(f"an agent's name cannot be `{HOST}` or `{IMPORT}`, or hold a `/`")
        cleared = frozenset([clearance] if isinstance(clearance, str) else clearance or ())
        if not cleared.issubset(self._engine.configuration.classes):
            with self._engine.reading() as session:
                if not cleared.issubset(known := session.configuration.classes):
                    raise ConfigurationError(f"a clearance must be one of {', '.join(known)}")
        home = check_namespace(f"agents/{name}" if namespace is None else namespace)
        own_mode = None if mode is None else parse_mode(mode, protective=True)
        return Agent(self._engine, Principal(name, home, own_mode, cleared))

    @property
    def mode(self) -> Mode:
        with self._engine.reading() as session:
            return session.configuration.mode

    def configuration(self) -> dict[str, Any]:
        """The saved mode, rule packs, rule ids and detectors, and whether the store is encrypted."""
        with self._engine.reading() as session:
            return session.configuration.summary()

    def configure(
        self,
        *,
        mode: str | None = None,
        rules: Rules | None = None,
        detectors: Sequence[Detector] | None = None,
        semantic: bool | str | None = None,
    ) -> Rescan:
        """Change the given options for every process, rescan, and quarantine what now fails."""
        from memstore.store.upkeep.rescan import reconfigure

        wanted = requested(mode, rules, detectors, semantic)
        in_force = self._engine.detectors if detectors is None else tuple(detectors)
        return reconfigure(self._engine, lambda saved: replace(saved, **wanted), in_force)

    def rescan(self) -> Rescan:
        """Apply today's detectors to what is stored, and rebuild the index. Nothing is lost."""
        return self.configure()

    def rotate_key(self, new_key: Key) -> int:
        """Encrypt the memories under a new key, or for the first time. Returns their number."""
        from memstore.store.upkeep.rescan import rotate_key

        return rotate_key(self._engine, Cipher(read_key(new_key)))

    def stats(self) -> dict[str, Any]:
        """What is stored, held, repaired, refused and revealed, by class and by writer."""
        return reading.stats(self._engine)

    def log(
        self,
        *,
        event: str | None = None,
        outcome: str | None = None,
        actor: str | None = None,
        namespace: str | None = None,
        memory_id: str | None = None,
        sensitivity: str | None = None,
        before: int | None = None,
        limit: int = 100,
    ) -> list[LogEntry]:
        """Entries that match every filter given, newest first. `before` is an entry's `seq`."""
        filters = {
            "event": event,
            "outcome": outcome,
            "actor": actor,
            "namespace": namespace,
            "memory_id": memory_id,
        }
        equal = {
            name: str(check_name(value, f"`{name}`")) for name, value in filters.items() if value is not None
        }
        with self._engine.reading() as session:
            return session.log.newest(
                equal,
                None if sensitivity is None else check_name(sensitivity, "`sensitivity`"),
                None if before is None else check_count(before, "before"),
                check_count(limit, "limit"),
            )

    def verify(self, *, head: str | None = None) -> Verification:
        """Check the log and the store against each other, and against any head saved earlier."""
        from memstore.store.upkeep.verify import verify

        return verify(self._engine, head)

    def compact(self) -> Erasure:
        """Give back the space of erased memories, by rewriting the database."""
        return erasure.compact(self._engine)

    def backup(self, destination: Location) -> None:
        """Write a consistent copy to a new file while the store is in use. It holds the values."""
        from memstore.store.upkeep.verify import copy_store

        copy_store(self._engine.backend, destination)

    def copy(self, destination: Location) -> Verification:
        """Verify the store, copy all of it to a file or URL that holds none yet, and verify the copy."""
        from memstore.store.upkeep.verify import copy

        return copy(self._engine, destination)

    @classmethod
    def restore(cls, backup: Location, destination: Location, *, key: Key | None = None) -> Self:
        """Verify a backup, copy it to a place that holds no store yet, and open that."""
        with closing(cls(backup, key=key, create=False)) as source:
            if problems := source.verify().problems:
                raise StoreCorrupt(f"{source._engine.backend.name}: not restored: {problems[0]}")
            source.backup(destination)
        return cls(destination, key=key, create=False)

    def close(self) -> None:
        self._engine.purge(wait=False)
        self._engine.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Store({self._engine.backend.name!r})"
