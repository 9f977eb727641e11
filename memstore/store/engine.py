"""What every handle on one store shares: the database, the key, and what is derived from its settings."""

from __future__ import annotations

import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from memstore.admission.options import saved_name
from memstore.model import errors
from memstore.model.fields import Embed
from memstore.storage import state
from memstore.storage.backend import Backend, Claim, Transaction
from memstore.storage.cipher import Cipher
from memstore.storage.log import Head, Kind
from memstore.store.attribution import OnEvent, publish
from memstore.store.configuration import Configuration
from memstore.store.session import Session

if TYPE_CHECKING:
    from memstore.admission.judge import Judge
    from memstore.detect.finding import Detector
    from memstore.recall.vectors import Calibration
    from memstore.store.index_cache import IndexCache


_RETRY_SECONDS = 0.1


def build_judge(configuration: Configuration, detectors: Sequence[Detector]) -> Judge:
    from memstore.admission.judge import Judge
    from memstore.admission.rules import Rulebook

    supplied = [saved_name(detector) for detector in detectors]
    required = configuration.detectors
    if missing := [name for name in required if supplied.count(name) < required.count(name)]:
        raise errors.DetectorUnavailable(
            f"this store requires the detector {missing[0]}; pass it as Store(..., detectors=[...]), "
            "or drop it with `configure`"
        )
    in_force = [detector for detector in detectors if saved_name(detector) in required]
    return Judge(Rulebook(configuration.strict, configuration.rules), in_force)


class Callables(NamedTuple):
    """What the host supplies to each process, since a store can save only their names."""

    detectors: Sequence[Detector] = ()
    embedder: Embed | None = None


def embedder_for(configuration: Configuration, callables: Callables) -> Embed:
    if configuration.semantic:
        from memstore.recall.embedding import shared_embedder

        return shared_embedder(configuration.semantic).embed
    if callables.embedder is None or saved_name(callables.embedder) != configuration.embedder:
        raise errors.ConfigurationError(
            f"this store requires the embedder {configuration.embedder}; pass it as "
            "Store(..., embedder=...), or drop it with `configure(semantic=False)`"
        )
    return callables.embedder


class Engine:
    def __init__(self, backend: Backend, callables: Callables, *ciphers: Cipher | None) -> None:
        self.backend, self.callables = backend, callables
        # By namespace, the log counted by the hour up to some entry. See reporting.py.
        self.hourly_counts: dict[str, tuple[Head, Mapping[int, Counter[Kind]]]] = {}
        # By revision of the settings and request id. See approvals.py.
        self.classes_of_calls: dict[tuple[str | None, str], tuple[str, ...]] = {}
        self.on_event: OnEvent | None = None
        # Weak references to the latest decisions' `similar`, which is looked up lazily, or else on closing.
        self.before_closing: deque[Callable[[], Callable[[], object] | None]] = deque(maxlen=100)
        self.calibration: tuple[Embed, Calibration] | None = None
        # By key id. After a rotation there are two, and the saved configuration says which is in use.
        self.ciphers = {cipher.key_id: cipher for cipher in ciphers if cipher}
        # Under these settings, no retention period ends before this time.
        self.next_erasure: tuple[Configuration | None, float] = (None, 0)
        self.has_met_waivers = False
        self._saved: tuple[str | None, Configuration] = (None, Configuration())
        self._judge: tuple[Configuration, Judge] | None = None

    @cached_property
    def index_cache(self) -> IndexCache:
        from memstore.store.index_cache import IndexCache  # NumPy is slow to import

        return IndexCache()

    @property
    def configuration(self) -> Configuration:
        """As of the last transaction. A write checks that it is still so."""
        return self._saved[1]

    @property
    def last_judged_under(self) -> Configuration | None:
        """The configuration, if this process has shown that it has the detectors for it."""
        return self.configuration if self._judge and self._judge[0] is self.configuration else None

    def judge(self, configuration: Configuration) -> Judge:
        """Built on first use, so that a process that only reads loads no detector."""
        built = self._judge
        if built is None or built[0] is not configuration:
            built = self._judge = (configuration, build_judge(configuration, self.callables.detectors))
        return built[1]

    def _session(self, tx: Transaction) -> Session:
        start = state.read_state(tx)
        revision, configuration = self._saved
        if start.revision is None or revision != start.revision:
            document = state.read_settings(tx)
            if state.revision_of(document) != start.revision:
                raise errors.StoreCorrupt(f"{self.backend.name}: its configuration is missing or corrupt")
            configuration = Configuration.from_json(document)
            self._saved = (start.revision, configuration)
        return self.session_under(tx, start, configuration)

    def session_under(self, tx: Transaction, start: state.State, configuration: Configuration) -> Session:
        cipher = self.ciphers.get(configuration.key_id or "")
        if configuration.key_id and cipher is None:
            wrong = "the key is not the one that this store is encrypted with"
            lacking = "the store is encrypted; set MEMSTORE_KEY or MEMSTORE_KEY_FILE"
            raise errors.WrongKey(f"{self.backend.name}: {wrong if self.ciphers else lacking}")
        return Session(tx, start, configuration, cipher, time.time(), self.origins_behind)

    def origins_behind(self, step: str) -> tuple[str, ...]:
        with self.reading() as session:
            return session.runs.origins(step)

    def close(self) -> None:
        for held in list(self.before_closing):
            if look_up := held():
                look_up()
        self.purge(wait=False)
        self.backend.close()

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with self.backend.read() as tx:
            yield self._session(tx)

    @contextmanager
    def writing(self, claim: Claim | None = None) -> Iterator[Session]:
        """With no claim it has the whole store to itself, as on SQLite it always does."""
        session = None
        try:
            with self.backend.write(claim) as tx:
                working = self._session(tx)
                yield working
                working.finish()
                if erased := working.contents.erased_any and self.backend.keeps_old_pages:
                    state.note_unpurged(tx, working.log.head.seq)
                session = working
        except errors.OutcomeUnknown as unknown:
            if session is None:  # not this commit's
                raise
            settle(self.backend, session, unknown)
        if erased or session.state.unpurged is not None:
            self.purge(wait=erased)
        publish(session.log, self.on_event)

    def compact(self) -> bool:
        """Give back the space of all that was erased. False if a reader keeps old pages alive."""
        with self.writing() as session:
            session.contents.drop_erased()
            state.note_compaction_begun(session.tx)
        state.finish_compaction(self.backend)
        return self.backend.purge(wait=True)

    def purge(self, *, wait: bool) -> bool:
        return state.finish_erasures(self.backend, wait=wait)


def settle(backend: Backend, session: Session, unknown: errors.OutcomeUnknown) -> None:
    """Return if the log has the session's entries, and otherwise raise what is known of its commit.

    It asks with the whole store locked, so a commit that was still on its way has ended by then. The
    server's transaction ids would not do: after a crash, one that never reached the disk is given out again.
    """
    deadline, committed = time.monotonic() + backend.timeout, None
    while session.log.entries:
        with suppress(errors.StorageError), backend.write() as tx:
            committed = session.log.was_committed(tx, session.state.head.seq)
        if committed:
            return
        if committed is not None:
            lost = f"{backend.name}: the connection was lost; nothing was written"
            raise errors.StoreUnreachable(lost) from None
        if time.monotonic() >= deadline:
            break
        time.sleep(_RETRY_SECONDS)
    raise unknown
