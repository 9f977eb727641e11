"""`Store`, the handle of the host: the program that owns the store and sets the agents' limits.

Each verb checks its arguments and hands over to the module for its job. The verbs that an agent has too,
such as `add` and `recall`, are in agent.py.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

from memstore.admission.decision import Decision, Mode, ModeName, OwnMode
from memstore.admission.options import as_batch, check_count, parse_mode
from memstore.authorize.call import ApprovalRequest, read_call
from memstore.model.actions import Authorization
from memstore.model.classes import PII_CLEARANCES
from memstore.model.errors import ConfigurationError, InvalidInput, UnknownNamespace
from memstore.model.fields import EditedFields, Embed, StoredMemory
from memstore.model.namespaces import (
    DEFAULT,
    ROOT,
    check_name,
    check_namespace,
    contains,
    home_of,
    misspelling_of,
)
from memstore.model.record import HOST, IMPORT, check_period
from memstore.model.times import parse_time
from memstore.storage.backend import DEFAULT_TIMEOUT, ONE_CALL, Location
from memstore.storage.cipher import Cipher, Key, read_key
from memstore.storage.locations import copy_store
from memstore.storage.log import LogEntry
from memstore.storage.memories import Selection
from memstore.storage.state import namespaces_in_use
from memstore.storage.waivers import LearnedWaiver
from memstore.store import export, lazy, reading, reporting, waivers
from memstore.store.agent import Agent, Handle
from memstore.store.attribution import OnEvent, attributed
from memstore.store.engine import Callables
from memstore.store.opening import open_engine, requested
from memstore.store.results import (
    Answered,
    Erasure,
    Found,
    HeldMemory,
    Listing,
    OriginCount,
    OutcomeCount,
    Queued,
    Rescan,
    Undo,
    Verification,
)
from memstore.store.session import Principal
from memstore.store.viewer import Viewer

if TYPE_CHECKING:
    from memstore.admission.rules import Rules
    from memstore.authorize.grant import Grant, ListedGrant
    from memstore.authorize.issuer import Issuer
    from memstore.authorize.role import RoleProfile
    from memstore.detect.finding import Detector

Amount = float | str | Decimal
Time = datetime | str


class Store(Handle):
    """A gated memory store. One is safe across threads, and many processes can share its database.

    `mode`, `rules`, `detectors`, `semantic`, `embedder` and `languages` are saved in a new store, and must
    match later. `languages` are ISO 639-1 codes, whose words are stemmed beside those of English.
    `key` turns on encryption, and defaults to `MEMSTORE_KEY` or `MEMSTORE_KEY_FILE`.
    `timeout` is how many seconds a write waits for another. `on_event` gets each log entry after its commit.
    """

    def __init__(
        self,
        path_or_url: Location,
        *,
        mode: ModeName | None = None,
        rules: Rules | None = None,
        detectors: Sequence[Detector] | None = None,
        semantic: bool | str | None = None,
        embedder: Embed | None = None,
        languages: Collection[str] | None = None,
        key: Key | None = None,
        create: bool = True,
        timeout: float = DEFAULT_TIMEOUT,
        on_event: OnEvent | None = None,
    ) -> None:
        wanted = requested(mode, rules, detectors, semantic, embedder, languages)
        self._principal = Principal()
        self._engine = open_engine(
            path_or_url,
            wanted,
            callables=Callables(tuple(detectors or ()), embedder),
            key=key,
            create=create,
            timeout=timeout,
            on_event=on_event,
        )

    @classmethod
    def _to_read(cls, location: Location, key: Key | None = None) -> Self:
        """For a caller that only reads: a store of an older format is left in it."""
        store = cls.__new__(cls)
        store._principal = Principal()
        store._engine = open_engine(location, {}, callables=Callables(), key=key, only_reads=True)
        return store

    def agent(
        self,
        name: str,
        *,
        namespace: str | None = None,
        mode: OwnMode | None = None,
        clearance: Collection[str] = (),
        reads: Collection[str] = (),
    ) -> Agent:
        """A handle confined to a namespace, by default `agents/<name>`. It sees cleared classes' values.

        It also reads the namespaces in `reads` and obeys their policies, but changes nothing there.
        """
        if check_name(name, "an agent's name") in (HOST, IMPORT) or "/" in name:
            raise ConfigurationError(f"an agent's name cannot be `{HOST}` or `{IMPORT}`, or hold a `/`")
        cleared = frozenset([clearance] if isinstance(clearance, str) else clearance or ())
        if not cleared.issubset(self._engine.configuration.clearances):
            with self._engine.reading() as session:
                if not cleared.issubset(known := session.configuration.clearances):
                    raise ConfigurationError(f"a clearance must be one of {', '.join(known)}")
        if cleared.issuperset(PII_CLEARANCES):
            cleared |= {"pii"}
        home = check_namespace(home_of(name) if namespace is None else namespace)
        listed = reads if isinstance(reads, Iterable) and not isinstance(reads, str) else [reads]
        shared = tuple(dict.fromkeys(map(check_namespace, listed))) if reads else ()
        if any(contains(home, other) for other in shared):
            raise ConfigurationError(
                "`reads` cannot name the agent's namespace or one below it: it writes there"
            )
        return Agent(self._engine, Principal(name, home, _own_mode(mode), cleared, reads=shared))

    @property
    def location(self) -> str:
        """Its path as it was given, or its URL without a password."""
        return self._engine.backend.name

    def configuration(self) -> dict[str, Any]:
        """The saved mode, packs, rule ids, detectors, languages and retention, and if it is encrypted."""
        with self._engine.reading() as session:
            return session.configuration.summary()

    def configure(
        self,
        *,
        mode: ModeName | None = None,
        rules: Rules | None = None,
        detectors: Sequence[Detector] | None = None,
        semantic: bool | str | None = None,
        embedder: Embed | None = None,
        languages: Collection[str] | None = None,
    ) -> Rescan:
        """Change the given options for every process, rescan, and quarantine what now fails."""
        wanted = requested(mode, rules, detectors, semantic, embedder, languages)
        known = self._engine.callables
        in_force = Callables(
            known.detectors if detectors is None else tuple(detectors), embedder or known.embedder
        )
        return lazy.rescan.reconfigure(self._engine, wanted, in_force)

    def rescan(self, *, lift: bool = False, dry_run: bool = False) -> Rescan:
        """Apply today's detectors to what is stored, and rebuild the index. A dry run changes nothing.

        `lift` also drops the classes, and undoes the repairs and holds, that only an older detector gave.
        """
        return lazy.rescan.reconfigure(self._engine, {}, self._engine.callables, lift, dry_run)

    # Review, history, erasure, import and export

    def attributed(self, *, by: str | None = None, reason: str | None = None) -> AbstractContextManager[None]:
        """In this block, each entry that the thread or task logs says who acted and why, less any value."""
        return attributed(by, reason, lambda: self._engine.judge(self._engine.configuration))

    @property
    def viewer(self) -> Viewer:
        """Reads that withhold values in every mode, and a preview of an agent's recall."""
        return Viewer(self._engine)

    def reveal(self, id: str, *, namespace: str | None = None) -> StoredMemory:
        """One memory with its values. It is logged."""
        with self._engine.writing(ONE_CALL) as session:
            return reading.reveal(session, HOST, session.require(self._principal, id, namespace))

    def resolve(self, ref: str) -> str:
        """The value that a ref stands for, or `ValueNotFound`. It is logged."""
        return reading.resolve(self._engine, ref)

    def history(self, id: str, *, namespace: str | None = None) -> list[StoredMemory]:
        """Every version, oldest first, with values withheld."""
        return reading.history(self._engine, self._principal, id, namespace)

    def rollback(self, id: str, version: int, *, namespace: str | None = None) -> Decision:
        """Make an earlier version the next one, through the gate."""
        return self._write(lazy.changes.Rollback(id, namespace, version))

    def waiting(self, *, namespace: str = ROOT) -> dict[str, Any]:
        """How many memories are held, calls wait and changes are proposed, by namespace, class and writer."""
        return reporting.waiting(self._engine, self._principal.resolve_tree(namespace))

    def queue(
        self,
        *,
        kind: Literal["memories", "calls"] | None = None,
        namespace: str = ROOT,
        sensitivity: str | None = None,
        writer: str | None = None,
    ) -> list[Queued]:
        """All the calls and held memories that wait, oldest first, with their tickets for `answer_many`.

        A namespace or a class that looks misspelt is an error, since an empty list would pass for all done.
        """
        tree = self._principal.resolve_tree(namespace)
        selection = Selection(tree, held=True, writer=writer, sensitivity=sensitivity)
        if not (items := lazy.review.queue(self._engine, kind, selection)):
            try:
                self._refuse_misspelt(tree, force=False)
            except UnknownNamespace as error:  # its own message offers `force`
                raise InvalidInput(f"no such namespace; did you mean `{error.similar}`?") from None
        return items

    def held(
        self,
        *,
        namespace: str = ROOT,
        sensitivity: str | None = None,
        writer: str | None = None,
        id: str | None = None,
        oldest_first: bool = False,
        after: HeldMemory | str | None = None,
        limit: int = 1000,
    ) -> Listing[HeldMemory, str]:
        """What awaits review, by namespace and id or oldest first. `after` is one of them, or its cursor."""
        tree = self._principal.resolve_tree(namespace)
        selection = Selection(tree, held=True, writer=writer, sensitivity=sensitivity, id=id)
        return lazy.review.held(self._engine, selection, oldest_first, after, limit)

    def approve(
        self,
        /,
        id: str,
        *,
        namespace: str | None = None,
        expected_version: int | None = None,
        by: str | None = None,
        reason: str | None = None,
        **edits: Unpack[EditedFields],
    ) -> Decision:
        """Release a held memory through the gate: with these edits, or with its fix if there are none."""
        with self.attributed(by=by, reason=reason):
            return self._write(lazy.review.Approve(id, namespace, expected_version, edits))

    def reject(
        self,
        id: str,
        *,
        namespace: str | None = None,
        expected_version: int | None = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> Erasure:
        """Erase a held memory. If an edit was held, only the edit goes."""
        with self.attributed(by=by, reason=reason):
            self._write(lazy.review.Reject(id, namespace, expected_version))
        return lazy.forgetting.Erased(memories=1).report(self._engine)

    def waive(
        self,
        memory: str | Mapping[str, Any],
        sensitivity: str,
        *,
        reason: str,
        namespace: str | None = None,
        expected_version: int | None = None,
        by: str | None = None,
    ) -> Decision:
        """Call one detected class a false alarm, in a stored memory (by id) or in a new one. It is logged.

        Its flagged sentences are admitted from then on, in the memory's namespace and below it.
        """
        with self.attributed(by=by, reason=reason):
            return self._write(lazy.review.Waive(memory, namespace, sensitivity, expected_version))

    def waivers(self, *, namespace: str = ROOT) -> list[LearnedWaiver]:
        """The sentences that waivers have taught, in a namespace and below it, oldest first."""
        tree = self._principal.resolve_tree(namespace)
        with self._engine.reading() as session:
            return list(map(session.waivers.get, session.waivers.ids(tree)))

    def withdraw_waiver(self, id: str, *, by: str | None = None, reason: str | None = None) -> Erasure:
        """Erase one of `waivers`. The memories that it let in stay as they are until a `rescan`."""
        with self.attributed(by=by, reason=reason), self._engine.writing() as session:
            waivers.withdraw(session, id)
        return lazy.forgetting.Erased().report(self._engine)

    def answer_many(
        self,
        answer: Literal["approve", "reject", "waive"],
        items: Iterable[HeldMemory | ApprovalRequest | str],
        *,
        sensitivity: str | None = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> list[Answered]:
        """One result for each held memory or its ticket, and each request or its id. None stops another."""
        with self.attributed(by=by, reason=reason):
            return lazy.review.answer_many(self._engine, answer, items, sensitivity)

    def endorse(
        self,
        id: str,
        *,
        namespace: str | None = None,
        expected_version: int | None = None,
        by: str | None = None,
        reason: str | None = None,
    ) -> Decision:
        """Trust an untrusted memory, which keeps its origins. If it is a proposed change, make the change."""
        with self.attributed(by=by, reason=reason):
            return self._write(lazy.origins.Endorse(id, namespace, expected_version))

    def undo(
        self,
        *,
        run: str | None = None,
        origin: str | None = None,
        namespace: str | None = None,
        dry_run: bool = False,
        by: str | None = None,
        reason: str | None = None,
    ) -> Undo:
        """Take back what a run, or all that read an origin, added, edited or superseded, erasing nothing."""
        if (run is None) == (origin is None) or not isinstance(origin if run is None else run, str):
            raise InvalidInput("give either `run` or `origin`, as a string")
        tree = self._principal.resolve_tree(ROOT if namespace is None else namespace)
        with self.attributed(by=by, reason=reason):
            return lazy.origins.undo(self._engine, run, origin, tree, dry_run=dry_run)

    def origins(
        self, *, namespace: str = ROOT, under: str | None = None, after: str | None = None, limit: int = 100
    ) -> Listing[OriginCount, str]:
        """What runs there have read, in order. `under` is an origin's start, such as `tool:fetch`."""
        tree, start = self._principal.resolve_tree(namespace), check_name(after, "`after`") if after else ""
        return lazy.origins.listing(self._engine, tree, under, start, check_count(limit, "limit"))

    def _refuse_misspelt(self, namespace: str, force: bool) -> None:
        """Erasing a misspelt namespace would report success, and leave the real one untouched."""
        if force or namespace == ROOT:
            return
        with self._engine.reading() as session:
            if session.memories.page(Selection(namespace), None, 1):
                return
            similar = misspelling_of(
                namespace, {*namespaces_in_use(session.tx), *session.configuration.retention}
            )
            if similar and not session.log.has_used(namespace):
                raise UnknownNamespace(similar)

    def forget_namespace(self, namespace: str, *, force: bool = False, dry_run: bool = False) -> Erasure:
        """Erase every memory, request and grant in a namespace and below it, and say what is left.

        Without `force`, a name that was never used and resembles one that is raises `UnknownNamespace`.
        A dry run only counts, and says what would stay in the namespace.
        """
        self._refuse_misspelt(check_namespace(namespace), force)
        if dry_run:
            return lazy.forgetting.preview_namespace(self._engine, namespace)
        return lazy.forgetting.forget_namespace(self._engine, namespace)

    def forget_request(self, id: str) -> Erasure:
        """Erase a request with its arguments, unanswered. The agent's next attempt files a new one."""
        return lazy.forgetting.forget_request(self._engine, check_name(id, "a request's id"))

    def forget_grant(self, id: str) -> Erasure:
        """Erase a grant and its delegates. One that restricts is left until it is revoked or expires."""
        return lazy.forgetting.forget_grant(self._engine, check_name(id, "a grant's id"))

    def forget_expired(self, *, namespace: str = ROOT, force: bool = False) -> Erasure:
        """Erase all that has expired or is past retention, also what later writes would leave hidden."""
        self._refuse_misspelt(tree := self._principal.resolve_tree(namespace), force)
        return lazy.forgetting.forget_expired(self._engine, tree)

    def set_retention(self, namespace: str, period: timedelta | None, *, force: bool = False) -> int:
        """Keep a memory, here and below, for this long after its last change. None removes the period.

        The shortest period above a namespace holds. The host's policies are exempt. Later writes erase
        what is written under the period. Returns how many memories there are past it already: those are
        hidden, and wait for `forget_expired`.
        """
        name = namespace if namespace == ROOT else check_namespace(namespace)
        seconds = None if period is None else check_period(period)
        self._refuse_misspelt(name, force)
        with self._engine.writing() as session:
            return lazy.retention.set_period(session, name, seconds)

    def find(self, value: str, *, namespace: str = ROOT) -> Found:
        """The memories that hold a value in any field of any version; `elsewhere` has requests and grants."""
        return lazy.forgetting.find_value(self._engine, value, self._principal.resolve_tree(namespace))

    def export(self, *, namespace: str = ROOT) -> Iterator[dict[str, Any]]:
        """The current version of each memory as JSON, values included. It is logged."""
        return export.export(self._engine, self._principal.resolve_tree(namespace))

    def import_many(
        self,
        records: Iterable[Mapping[str, Any]],
        *,
        mode: OwnMode | None = None,
        trust_policies: bool = False,
        source: str | None = None,
        replace: bool = False,
    ) -> list[Decision]:
        """As `add_many`, but records keep their `created_at` and `updated_at`, and none comes in twice.

        A known id is updated only from the `source` that gave it, or with `replace`.
        """
        origin = lazy.importing.ImportSource(
            "" if source is None else check_name(source, "`source`"), replace
        )
        principal = Principal(mode=_own_mode(mode))
        return lazy.importing.import_all(self._engine, principal, as_batch(records), trust_policies, origin)

    # Grants, roles and tool calls

    def grant(
        self,
        /,
        *,
        agent_id: str,
        action_type: str,
        target_resource: str,
        recipient: str,
        scope: str,
        expires_at: Time | None,
        decision: str = "allow",
        namespace: str = ROOT,
        trusted_only: bool = False,
        **terms: Amount | None,
    ) -> Grant:
        """Decide the calls that match five fields, until `expires_at` (None for never).

        With `trusted_only` it serves only a run that has read nothing from outside.
        Further terms: the caps `max_amount` and `max_total` with their `currency`; `max_uses`; and, for an
        exception to a role, `granted_by` and `satisfies`.
        """
        grant = lazy.grants.new_grant(
            agent_id=agent_id,
            action_type=action_type,
            target_resource=target_resource,
            recipient=recipient,
            scope=scope,
            expires_at=expires_at,
            decision=decision,
            namespace=namespace,
            trusted_only=trusted_only,
            **terms,
        )
        with self._engine.writing() as session:
            return lazy.grants.issue(session, grant)

    def delegate(self, /, id: str, *, agent_id: str, **narrower: Any) -> Grant:
        """Pass a grant on to another agent, on its own terms or narrower ones. The two share its budget."""
        with self._engine.writing() as session:
            grant = lazy.grants.delegate(session, id, {"agent_id": agent_id, **narrower})
        lazy.grants.log_shown(self._engine, "grants", {grant.id: grant})  # it has its parent's recipient
        return grant

    def revoke(self, id: str) -> bool:
        """End a grant and all its delegates, for every process at once. False if it was revoked already."""
        with self._engine.writing() as session:
            return lazy.grants.revoke(session, id)

    def grants(
        self,
        *,
        agent_id: str | None = None,
        approvals: bool | None = None,
        before: str | None = None,
        limit: int = 100,
        withheld: bool = False,
    ) -> Listing[ListedGrant, str]:
        """Live and dead, newest first, with `state`, `uses` and `spent`. `before` is a grant's id.

        `approvals` asks for only the approvals of single calls, or if False for only the standing grants.
        Those that hold a value, such as a recipient's address, are logged as shown, unless `withheld`.
        """
        last = None if before is None else check_name(before, "a grant's id")
        return lazy.grants.listing(
            self._engine, _agent_or_any(agent_id), approvals, last, check_count(limit, "limit"), withheld
        )

    def trust_issuer(
        self,
        /,
        name: str,
        public_key_pem: str | bytes,
        *,
        audience: str,
        max_age: int = 300,
        **limits: Sequence[str] | Amount,
    ) -> Issuer:
        """Accept the grants that this key signs for `audience`, within `max_age` seconds and these limits.

        Trusting a name again replaces its key and limits, and leaves the grants that it has given.
        """
        terms = {**limits, "name": name, "audience": audience, "max_age": max_age}
        return lazy.grants.trust_issuer(self._engine, public_key_pem, terms)

    def drop_issuer(self, name: str) -> None:
        """Stop trusting an issuer, and revoke all that it allowed."""
        with self._engine.writing() as session:
            lazy.grants.drop_issuer(session, name)

    def issuers(self) -> list[Issuer]:
        return lazy.grants.issuers(self._engine)

    def accept_grant(self, token: str) -> Grant:
        """Save the grant in a signed token, or raise `GrantRefused`. The same token again changes nothing."""
        return lazy.grants.accept(self._engine, token)

    def authorize(
        self,
        call: Mapping[str, Any],
        *,
        namespace: str | None = None,
        principal: str | None = None,
        dry_run: bool = False,
        now: Time | None = None,
    ) -> Authorization:
        """Decide a call, log that, and spend what it uses. A dry run writes nothing.

        `principal` is who instructed the agent, for its role. `now` stands in for the clock against grants.
        """
        # If the call names its namespace, ignoring that would skip the blocks and policies there.
        named = call.get("namespace") if isinstance(call, Mapping) else None
        if None not in (named, namespace) and named != namespace:
            raise InvalidInput("the call names one namespace and `namespace` another")
        named = named if namespace is None else namespace
        place = DEFAULT if named is None else check_namespace(named)
        checked = read_call(call, namespace=place, principal=principal)
        # Whatever would stop the agent's own call stops this one.
        home = [home_of(checked.agent_id)] if named is None else []
        moment = None if now is None else parse_time(now, "`now`")
        return lazy.calls.authorize(
            self._engine, self._principal, checked, also_in=home, dry_run=dry_run, now=moment
        )

    def set_role(
        self, agent_id: str, profile: RoleProfile | Mapping[str, Any] | str | os.PathLike[str] | None
    ) -> None:
        """Hold an agent to a copy of a profile, or of a YAML or JSON file of one. None lifts its role."""
        checked = None if profile is None else lazy.grants.read_role(profile)
        with self._engine.writing() as session:
            lazy.grants.set_role(session, check_name(agent_id, "`agent_id`"), checked)

    def roles(self) -> dict[str, RoleProfile]:
        """By agent."""
        return lazy.grants.roles(self._engine)

    def requests(
        self,
        *,
        namespace: str = ROOT,
        agent_id: str | None = None,
        withheld: bool = False,
        after: ApprovalRequest | str | None = None,
        limit: int | None = None,
    ) -> Listing[ApprovalRequest, str]:
        """The calls that wait for approval, oldest first. With values, and logged, unless `withheld`."""
        tree = self._principal.resolve_tree(namespace)
        most = 2**30 if limit is None else check_count(limit, "limit")
        return lazy.approvals.listing(self._engine, tree, _agent_or_any(agent_id), after, most, withheld)

    def request(self, id: str) -> ApprovalRequest:
        """One call that waits for approval, or `RequestNotFound`."""
        return lazy.approvals.get(self._engine, id)

    def approve_request(
        self, id: str, *, expires_at: Time | None = None, by: str | None = None, reason: str | None = None
    ) -> Grant:
        """Allow that very call once, by default within an hour."""
        until = None if expires_at is None else parse_time(expires_at, "`expires_at`")
        with self.attributed(by=by, reason=reason):
            return lazy.approvals.approve(self._engine, id, until)

    def reject_request(self, id: str, *, by: str | None = None, reason: str | None = None) -> None:
        """The agent's next attempt at that call raises `CallBlocked`."""
        with self.attributed(by=by, reason=reason):
            lazy.approvals.reject(self._engine, id)

    # Upkeep

    def rotate_key(self, new_key: Key) -> int:
        """Encrypt the memories under a new key, or for the first time. Returns their number."""
        return lazy.rescan.rotate_key(self._engine, Cipher(read_key(new_key)))

    def stats(self, *, namespace: str = ROOT, since: Time | None = None) -> dict[str, Any]:
        """What is stored and held, and was repaired, refused and revealed `since`, by class and writer."""
        return reporting.stats(self._engine, self._principal.resolve_tree(namespace), since)

    def outcomes(
        self, *, namespace: str = ROOT, since: Time | None = None, per: Literal["hour", "day"] = "day"
    ) -> list[OutcomeCount]:
        """The log counted for each hour or day in UTC, oldest first, from the one that `since` falls in."""
        return reporting.outcomes(self._engine, self._principal.resolve_tree(namespace), since, per)

    def log(
        self,
        *,
        event: str | None = None,
        outcome: str | None = None,
        actor: str | None = None,
        namespace: str | None = None,
        memory_id: str | None = None,
        sensitivity: str | None = None,
        by: str | None = None,
        would_be: str | None = None,
        since: Time | None = None,
        until: Time | None = None,
        after: int | None = None,
        before: int | None = None,
        limit: int = 100,
    ) -> Listing[LogEntry, int]:
        """Newest first, or oldest first `after` an entry's `seq`. `namespace` covers those below it."""
        names = {
            "event": event,
            "outcome": outcome,
            "actor": actor,
            "namespace": namespace,
            "memory_id": memory_id,
            "sensitivity": sensitivity,
            "by": by,
            "would_be": would_be,
        }
        times = {"since": since, "until": until}
        return reporting.entries(self._engine, names, times, after=after, before=before, limit=limit)

    def verify(self, *, head: str | None = None) -> Verification:
        """Check the log and the store against each other, and against any head saved earlier."""
        return lazy.verify.verify(self._engine, head)

    def compact(self) -> Erasure:
        """Give back the space of erased memories, by rewriting the database."""
        return lazy.forgetting.compact(self._engine)

    def backup(self, destination: Location) -> None:
        """Write a consistent copy to a new file while the store is in use. It holds the values."""
        copy_store(self._engine.backend, destination)

    def copy(self, destination: Location) -> Verification:
        """Verify the store, copy all of it to a file or URL that holds none yet, and verify the copy."""
        return lazy.verify.copy(self._engine, destination)

    @classmethod
    def restore(cls, backup: Location, destination: Location, *, key: Key | None = None) -> Self:
        """Verify a backup, copy it to a place that holds no store yet, and open that."""
        with cls._to_read(backup, key) as source:
            lazy.verify.restore(source._engine, destination)
        restored = cls(destination, key=key, create=False)
        # Whoever restores a backup may be after the very memories that have run out since.
        with restored._engine.writing() as session:
            session.memories.cancel_erasures()
        return restored

    def close(self) -> None:
        self._engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Store({self._engine.backend.name!r})"


def _own_mode(mode: OwnMode | None) -> Mode | None:
    return None if mode is None else parse_mode(mode, protective=True)


def _agent_or_any(agent_id: str | None) -> str | None:
    return None if agent_id is None else check_name(agent_id, "`agent_id`")
