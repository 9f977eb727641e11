"""`Store.viewer`: what a screen for a person needs to know, with every value withheld in every mode."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from memstore.admission.decision import Mode
from memstore.authorize.call import ApprovalRequest
from memstore.model.errors import InvalidInput, MemoryNotFound, StoreCorrupt, VersionConflict
from memstore.model.fields import StoredMemory
from memstore.model.namespaces import ROOT, check_name, contains
from memstore.recall.results import Recall
from memstore.storage.log import Kind, LogEntry
from memstore.storage.memories import Selection
from memstore.store import lazy, reading, reporting
from memstore.store.agent import Agent, Handle, require_agent
from memstore.store.engine import Engine
from memstore.store.results import HeldMemory, Standing
from memstore.store.session import Principal


class Viewer:
    """The host's `get`, `list`, `recall` and `history`, which withhold in every mode, and more for a screen.

    What was written while the mode was `off` has not been scanned, so none of it is known to be a value.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine, self._principal = engine, Principal(mode=Mode.ENFORCE)
        gated = Handle()
        gated._engine, gated._principal = self._engine, self._principal
        self.get, self.list, self.recall = gated.get, gated.list, gated.recall

    def history(self, id: str, *, namespace: str | None = None) -> list[StoredMemory]:
        return reading.history(self._engine, self._principal, id, namespace)

    def entries_of(self, id: str, *, namespace: str | None = None) -> dict[int, LogEntry]:
        """For each version of a memory, the log entry that made it."""
        with self._engine.reading() as session:
            return session.log.versions(session.require(self._principal, id, namespace).ref)

    def standing(self, id: str, *, namespace: str | None = None) -> Standing:
        """What an agent gets of a memory, in the store's mode."""
        with self._engine.reading() as session:
            return reading.standing(session, session.require(self._principal, id, namespace))

    def proposals(self, id: str, *, namespace: str | None = None) -> list[StoredMemory]:
        """The changes that untrusted runs have proposed for a memory, latest first."""
        with self._engine.reading() as session:
            found = session.memories.proposals([session.require(self._principal, id, namespace)], session.now)
        return [reading.view(record, gated=True) for record in found]

    def bar_to_endorsing(self, id: str, *, namespace: str | None = None) -> str | None:
        """Why `endorse` would raise an error now, if it would."""
        try:
            with self._engine.reading() as session:
                lazy.origins.Endorse(id, namespace, None).read(session, self._principal)
        except (InvalidInput, MemoryNotFound, VersionConflict) as error:
            return str(error)
        return None

    def search(
        self,
        words: str,
        limit: int = 100,
        *,
        namespace: str = ROOT,
        status: str | None = None,
        writer: str | None = None,
        sensitivity: str | None = None,
    ) -> list[StoredMemory]:
        """Any memories with `words` for their id, and then the live ones that match best."""

        def is_wanted(memory: StoredMemory) -> bool:
            has_class = sensitivity in (None, *memory.classes)
            return has_class and status in (None, memory.status) and writer in (None, memory.writer)

        for name in filter(None, (status, writer, sensitivity)):
            check_name(name, "a filter")
        selection, depth = Selection(namespace, None, status, writer, sensitivity, id=words), limit
        hits = self.recall(words, depth, namespace=namespace).hits
        with self._engine.reading() as session:
            named = session.memories.page(selection, None, limit) if words.isprintable() else []
        while True:
            found = {(record.namespace, record.id): reading.view(record, gated=True) for record in named}
            found |= {(hit.namespace, hit.id): hit.memory for hit in hits if is_wanted(hit.memory)}
            if len(found) >= limit or len(hits) < depth:
                return list(found.values())[:limit]
            hits = self.recall(words, depth := depth * 8, namespace=namespace).hits

    def queued(self, tickets: Sequence[str]) -> list[HeldMemory | ApprovalRequest]:
        """Of these items of `Store.queue`, those that still wait: as `held` and `requests` describe them."""
        return lazy.review.described(self._engine, tickets)

    def logged(self) -> dict[str, list[str]]:
        """Each `event`, `outcome` and `actor` that is in the log."""
        kinds = set[Kind]().union(*reporting.by_hour(self._engine, ROOT).values())
        names = ("event", "outcome", "actor")
        return {name: sorted({getattr(kind, name) for kind in kinds} - {None}) for name in names}

    def erased(self, entries: Sequence[LogEntry]) -> dict[int, str]:
        """By `seq`, the entries whose `memory`, or else whose `namespace`, has been erased since."""
        erased, first = {}, min((entry.seq for entry in entries), default=2**62)
        with self._engine.reading() as session:
            erasures = session.log.select({"event": "forget-namespace", "after": first}, 2**30)
            find = cache(session.memories.find)
            for entry, home in ((entry, entry.namespace) for entry in entries if entry.namespace):
                if any(later.seq > entry.seq and contains(str(later.namespace), home) for later in erasures):
                    erased[entry.seq] = "namespace"
                if entry.memory_id and entry.outcome != "refused":
                    with suppress(StoreCorrupt):  # the log must stay readable beside a damaged memory
                        stored = find(home, entry.memory_id)
                        # One that was made after the entry only has the same id. The log keeps microseconds.
                        if stored is None or stored.created_at > entry.at.timestamp() + 1e-5:
                            erased[entry.seq] = "memory"
        return erased

    def classes(self) -> tuple[str, ...]:
        """The built-in ones, and those of the store's rules."""
        with self._engine.reading() as session:
            return tuple(session.configuration.classes)

    def withhold(self, text: str) -> str:
        """Other text, such as a grant's recipient, with a marker for each value that the store would find."""
        return self._engine.judge(self._engine.configuration).inspector.withhold(text)

    def recall_as(self, agent: Agent, query: str, k: int = 5) -> Recall:
        """The hits, scores, actions and reasons that this agent would get, with every value withheld.

        A hit's `withheld` says whether the agent too would miss a value. The host's `preview` is logged.
        """
        principal, unfiltered = require_agent(agent)._principal, reading.Filter(None, None, None)
        return lazy.recalling.recall(self._engine, principal, query, k, None, unfiltered, preview=True)
