"""A session is one transaction, with the tables that its steps use. A principal is whoever is calling."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from memstore.admission.decision import Mode
from memstore.model import namespaces
from memstore.model.errors import MemoryNotFound, PermissionDenied, StoreCorrupt
from memstore.model.namespaces import check_name
from memstore.model.record import HOST, Record
from memstore.recall.analyzer import ALL_BITS
from memstore.storage.backend import Claim, Transaction
from memstore.storage.cipher import Cipher
from memstore.storage.contents import Contents
from memstore.storage.index import IndexTables, VectorTable
from memstore.storage.log import Log
from memstore.storage.memories import Memories
from memstore.storage.requests import Requests
from memstore.storage.runs import RunRow, Runs
from memstore.storage.state import State
from memstore.storage.waivers import Waivers
from memstore.store.attribution import given_reason
from memstore.store.configuration import Configuration
from memstore.store.indexing import Analyzer, IndexWriter

if TYPE_CHECKING:
    from memstore.storage.grants import Grants


@dataclass(frozen=True, slots=True)
class Principal:
    """Who is calling, and how far they reach. Only the host makes one."""

    name: str = HOST
    namespace: str = namespaces.DEFAULT
    # None follows the store.
    mode: Mode | None = None
    clearance: frozenset[str] = frozenset()
    run: RunRow | None = None
    # Further namespaces that it can read, each with those below it, and whose policies bind it.
    reads: tuple[str, ...] = ()
    # Whether a write that would be refused with a fix is stored with that fix.
    protects: bool = False

    @property
    def is_host(self) -> bool:
        return self.name == HOST

    @property
    def reach(self) -> str:
        """The namespace that holds everything this principal can change."""
        return namespaces.ROOT if self.is_host else self.namespace

    def resolve(self, namespace: str | None) -> str:
        """The one namespace that a call names."""
        if namespace is None:
            return self.namespace
        if namespace == namespaces.ROOT and self.is_host:
            return namespace
        if not namespaces.contains(self.reach, namespaces.check_namespace(namespace)):
            confined = f"this agent is confined to the namespace {self.namespace} and those below it"
            raise PermissionDenied(
                confined + ("; that one it can only read" if self.can_read(namespace) else "")
            )
        return namespace

    def claim(self, *names: str, calls: Literal["one", "all"] | None = None) -> Claim:
        """For a write in these namespaces. A run's own rows are locked with its namespace."""
        return Claim({*names, self.run.namespace} if self.run else names, calls)

    def resolve_tree(self, namespace: str | None) -> str:
        """As `resolve`, for a call that also covers what is below. `/` is everything within reach."""
        return self.reach if namespace == namespaces.ROOT else self.resolve(namespace)

    def can_read(self, namespace: str) -> bool:
        return any(namespaces.contains(tree, namespace) for tree in (self.reach, *self.reads))

    def to_read(self, namespace: str | None) -> tuple[str, ...]:
        """Where a read looks: in the namespace that it names, or else in its own and then in `reads`."""
        if namespace is None or namespace == namespaces.ROOT:
            return self.resolve_tree(namespace), *self.reads
        return (
            namespace if self.can_read(namespaces.check_namespace(namespace)) else self.resolve(namespace),
        )

    def acting_in(self, namespace: str) -> str:
        """Where a call about that namespace is made. Readers of a shared one must not share approvals."""
        return namespace if namespaces.contains(self.reach, namespace) else self.namespace


def fingerprint_key(configuration: Configuration, cipher: Cipher | None) -> bytes:
    return cipher.fingerprint_key if cipher else configuration.salt.encode()


class Session:
    def __init__(
        self,
        tx: Transaction,
        state: State,
        configuration: Configuration,
        cipher: Cipher | None,
        now: float,
        origins_behind: Callable[[str], tuple[str, ...]],
    ) -> None:
        self.tx, self.state, self.now, self._cipher = tx, state, now, cipher
        self.origins_behind = origins_behind
        self.log = Log(tx, state.head, now)
        self.contents = Contents(tx, cipher, state.last_doc)
        self.memories = Memories(tx, self.contents, fingerprint_key(configuration, cipher), origins_behind)
        self.index_tables = IndexTables(tx)
        self.configure(configuration)

    def configure(self, configuration: Configuration) -> None:
        """The settings say how the index is made, so new ones hold for the rest of the transaction."""
        self.configuration = configuration
        self.memories.retention = configuration.retention
        self.analyzer = Analyzer(configuration, self._cipher)
        vectors = self.vectors if configuration.has_vectors else None
        self.index = IndexWriter(self.index_tables, self.memories, self.analyzer, vectors)

    @property
    def vectors(self) -> VectorTable:
        return VectorTable(self.tx, self.contents)

    @cached_property
    def grants(self) -> "Grants":
        from memstore.storage.grants import Grants  # pydantic is slow to import

        return Grants(self.tx, self.contents, self._cipher)

    @property
    def requests(self) -> Requests:
        return Requests(self.tx, self.contents)

    @property
    def runs(self) -> Runs:
        return Runs(self.tx)

    @property
    def waivers(self) -> Waivers:
        return Waivers(self.tx, self.contents, fingerprint_key(self.configuration, self._cipher))

    def finish(self) -> None:
        """The last step of a write, before its commit."""
        self.index.flush()
        if sharing := self.tx.sharing:
            # A tool call reads policies and values in any namespace, and they must stand still meanwhile.
            if self.contents.erased_any or self.index.touched_policy:
                sharing.wait_for_calls()
            self.log.chain_at_commit(sharing)

    def cleared_bits(self, principal: Principal) -> int:
        """Which withheld words of the index this reader can match."""
        gated = self.mode_for(principal).protective
        return self.analyzer.bits.of_reader(principal.clearance) if gated else ALL_BITS

    def mode_for(self, principal: Principal) -> Mode:
        return principal.mode or self.configuration.mode

    def find(self, principal: Principal, memory_id: str, namespace: str | None) -> Record | None:
        record = self.memories.find(principal.resolve(namespace), check_name(memory_id, "`id`"))
        self.conceal([record] if record else [])
        return record

    def conceal(self, stored: Iterable[Record]) -> None:
        """Keep every value that these memories have had out of the caller's reason, if it gave one."""
        if reason := given_reason():
            for record in stored:
                reason.conceal_values_of([record])
                with suppress(StoreCorrupt):  # a damaged past must not stand in the way of an erasure
                    reason.conceal_values_of(self.memories.past_versions(record))

    def require(
        self, principal: Principal, memory_id: str, namespace: str | None, *, to_read: bool = False
    ) -> Record:
        """The memory that a call names. An agent cannot read one that awaits review.

        Nor can it reach one that is past retention: an edit would bring it back.
        """
        found = []
        for name in principal.to_read(namespace) if to_read else [principal.resolve(namespace)]:
            record = self.find(Principal(), memory_id, name)
            is_hidden = record and (not self.is_retained(record) or (to_read and record.hold))
            if record and (principal.is_host or not is_hidden):
                found.append(record)
        if found:  # a trusted one first, or a planted note could take the id of a shared memory and hide it
            return max(found, key=lambda record: record.is_trusted)
        # The id is left out: whatever a caller passes may be a secret.
        raise MemoryNotFound("no memory has that id in this namespace")

    def subject_of(self, record: Record) -> Record:
        """The memory that a proposed edit or forgetting is for. Any other record is its own subject."""
        name = record.proposes and record.is_only_proposal and record.proposes.id
        return (self.memories.find(record.namespace, name) if name else None) or record

    def is_retained(self, record: Record) -> bool:
        """A proposed edit copies its memory, and so ends with that memory's retention period."""
        return not any(one.is_past_retention(self.now) for one in (record, self.subject_of(record)))

    def erase(self, actor: str, record: Record, event: str = "forget", **detail: str) -> None:
        """Erase a memory with all its versions, and log that."""
        if record.is_only_proposal and not self.memories.numbered(record.ref):
            return  # it was such an edit, and has just gone with its memory
        self.index.remove(record)
        self.memories.erase(record)
        self.note(event, actor, record, changed=True, detail={"erased": True, **detail})
        self.erase_proposals(actor, record)

    def erase_proposals(self, actor: str, record: Record) -> None:
        """A proposed edit is a copy of its memory. A proposed successor is a note of its own, and stays."""
        for proposal in self.memories.proposals([record]):
            if proposal.is_only_proposal:
                self.erase(actor, proposal)

    def amend(
        self,
        event: str,
        current: Record,
        versions: Iterable[Record],
        actor: str = HOST,
        *,
        outcome: str | None = None,
        source: "Session | None" = None,
        **detail: object,
    ) -> Record:
        """Rewrite some versions of a memory under their old numbers, log that, and return the current one.

        That is how a memory comes to withhold more or less, or moves from `source` to another key.
        """
        digests, replaced, ungated = {}, {}, not self.configuration.mode.protective
        for version in versions:
            # So that `verify` still finds a row that was tampered with before it was rewritten.
            replaced[version.version] = (source or self).memories.digest(version)
            is_past = version.version != current.version
            saved, digests[version.version] = self.memories.rewrite(version, ungated=ungated, is_past=is_past)
            current = current if is_past else saved
        if digests:
            detail = {"digests": digests, "replaced": replaced, **detail}
            self.note(event, actor, current, outcome=outcome, changed=True, detail=detail)
        return current

    def note(
        self,
        event: str,
        actor: str,
        record: Record,
        *,
        outcome: str | None = None,
        changed: bool = False,
        detail: Mapping[str, Any] | None = None,
    ) -> None:
        """Log something that happened to a memory."""
        if changed and self.tx.sharing and record.namespace not in self.tx.sharing.claim.namespaces:
            raise AssertionError("a write changed a namespace that it had not claimed")
        if record.spans and (reason := given_reason()):
            reason.conceal_values_of([record])
        self.log.append(
            event,
            actor,
            outcome=outcome,
            namespace=None if record.anonymous else record.namespace,
            memory_id=None if record.anonymous else record.id or None,
            ref=record.ref if changed else None,
            classes=record.classes,
            detail=detail,
        )


def differing(amended: Iterable[Record], versions: Sequence[Record]) -> list[Record]:
    """Of the amended form of each version, those that are not as it is stored."""
    return [new for new, stored in zip(amended, versions, strict=True) if new != stored]
