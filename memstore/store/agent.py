"""The verbs that the host and an agent share. The principal behind the handle sets how far they reach."""

from __future__ import annotations

import builtins
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from itertools import chain
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, TypeVar, Unpack

from memstore.admission.decision import Decision, Mode
from memstore.admission.options import as_batch, check_count
from memstore.model.errors import InvalidInput, PermissionDenied
from memstore.model.fields import EditedFields, NewFields, Put, Status, StoredMemory
from memstore.model.namespaces import ROOT, check_name, new_id, outermost
from memstore.model.record import Record
from memstore.recall.results import Recall
from memstore.storage.memories import Selection
from memstore.storage.runs import RunRow, and_after, with_origin
from memstore.store import lazy, reading, runs
from memstore.store.engine import Engine
from memstore.store.reading import Filter, view
from memstore.store.results import Erasure, Page, raise_if_refused
from memstore.store.session import Principal, Session

if TYPE_CHECKING:
    from memstore.model.actions import Authorization
    from memstore.store.changes import Change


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
        home = self._principal.resolve(namespace)
        changes = [lazy.changes.Add(record, home) for record in as_batch(records)]
        return lazy.pipeline.write(self._engine, self._principal, changes)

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
        trusted_only: bool = False,
    ) -> Recall:
        """The `k` most relevant live memories in the namespace and below it, and what may be done.

        Hits were last changed at or after `since`, and before `until`. `where` names keys of `metadata`, each
        with the value that it must be or hold. Pinned memories and policies are never filtered.
        `trusted_only` leaves out the untrusted memories, and so keeps a run clean.
        """
        wanted = Filter(since, until, where)
        return lazy.recalling.recall(
            self._engine, self._principal, query, k, namespace, wanted, trusted_only=trusted_only
        )

    def get(self, id: str, *, namespace: str | None = None) -> StoredMemory:
        """One memory with its values withheld, or `MemoryNotFound`."""
        return reading.get(self._engine, self._principal, id, namespace)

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
        return lazy.forgetting.forget(self._engine, self._principal, id, namespace)

    def list(
        self,
        *,
        namespace: str | None = None,
        status: Status | None = None,
        memory_type: str | None = None,
        sensitivity: str | None = None,
        writer: str | None = None,
        proposed: bool | None = None,
        run: str | None = None,
        origin: str | None = None,
        live_only: bool = False,
        since: date | str | None = None,
        until: date | str | None = None,
        where: Mapping[str, Any] | None = None,
        limit: int = 100,
        cursor: str | None = None,
    ) -> Page:
        """A page of the namespace and those below it, by namespace and id. Held memories are left out.

        `origin` selects those below it too. `live_only` leaves out what is superseded, archived or expired.
        `proposed` says whether to list only the proposed changes, or none of them.
        """
        for name, value in (("status", status), ("writer", writer)):
            if value is not None:
                check_name(value, f"`{name}`")
        selection = Selection(
            ROOT, held=False, status=status, writer=writer, sensitivity=sensitivity
        )._replace(
            run=None if run is None else runs.run_name(self._engine, run),
            steps=None if origin is None else and_after(with_origin(runs.origin_name(self._engine, origin))),
            is_proposal=proposed,
            live_at=time.time() if live_only else None,
        )
        wanted, limit = Filter(since, until, where), check_count(limit, "limit")
        return reading.list_page(
            self._engine, self._principal, namespace, selection, memory_type, wanted, limit, cursor
        )

    def namespaces(self) -> builtins.list[str]:
        """Those that it can read, and that hold a memory."""
        with self._engine.reading() as session:
            return sorted(chain(*map(session.memories.namespaces, outermost(self._principal.to_read(ROOT)))))

    def __len__(self) -> int:
        """The memories that it can read, in any namespace, less those held for review."""
        trees = outermost(self._principal.to_read(ROOT))
        with self._engine.reading() as session:
            return sum(session.memories.count(Selection(tree, held=False)) for tree in trees)

    def __bool__(self) -> bool:
        return True  # an empty store is still a store


class Keyed:
    """`Agent.keyed`: memories as a key-value store wants them, whole and under the caller's own names.

    It keeps to the agent's confinement, and a call does all or nothing.
    """

    def __init__(self, engine: Engine, principal: Principal) -> None:
        self._engine, self._principal = engine, principal

    def put(self, puts: Sequence[Put]) -> list[Decision]:
        """One decision for each, or `AdmissionRefused` with nothing changed."""
        if len({(put.namespace, put.id) for put in puts}) < len(puts):
            raise InvalidInput("two puts of one call cannot name the same memory")
        # Beside a removal, a marker under a new name is a move that would lose its value.
        may_quote = all(put.fields is not None for put in puts)
        return self._write([lazy.changes.Overwrite(put, may_quote) for put in puts])

    def rename(self, namespace: str, new_ids: Mapping[str, str]) -> list[Decision]:
        """Give memories other ids, withheld values and labels included. Their earlier versions are erased."""
        with self._engine.reading() as session:
            for old, new in new_ids.items():
                if (record := session.find(self._principal, old, namespace)) and record.spans:
                    lazy.calls.check_rename(session, self._principal.name, record, new)
        return self._write([lazy.changes.Rename(namespace, *ids) for ids in new_ids.items()])

    def postpone(self, expiries: Sequence[tuple[StoredMemory, datetime]]) -> None:
        """Move the expiry of each memory that is still as it was read. Its content is not judged again."""
        latest = {(memory.namespace, memory.id): (memory, until) for memory, until in expiries}
        self._write([lazy.changes.Postpone(*expiry) for expiry in latest.values()])

    def _write(self, changes: Sequence[Change]) -> list[Decision]:
        decisions = lazy.pipeline.write(self._engine, self._principal, changes, all_or_none=True)
        return list(map(raise_if_refused, decisions))

    def without_run(self) -> Agent:
        """The handle for an adapter's own look-ups. No model reads those, so they add no origin to a run."""
        return Agent(self._engine, replace(self._principal, run=None))

    def peek(self, namespace: str, id: str) -> StoredMemory | None:
        """The memory with this name, even if it is held.

        Every value is withheld whatever the clearance, so looking a name up discloses nothing.
        """
        with self._engine.reading() as session:
            record = session.find(self._principal, id, namespace)
        return self._view(session, record) if record else None

    def _view(self, session: Session, record: Record) -> StoredMemory:
        runs.give(self._engine, self._principal, [record])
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


F = TypeVar("F", bound=Callable[..., Any])
# A constant, a template such as "invoices/{number}", or a function of the arguments that it names.
Source = str | Callable[..., Any]


class Recipe(TypedDict):
    """How `guard` derives a call from a tool's arguments."""

    action_type: Source
    target_resource: Source
    recipient: Source
    scope: Source
    amount: NotRequired[Source | float | Decimal | None]
    currency: NotRequired[Source | None]
    principal: NotRequired[Source | None]
    ignore: NotRequired[Iterable[str]]
    values: NotRequired[Iterable[str]]


class Agent(Handle):
    """Made by `Store.agent`. It confines a model that calls tools, not hostile Python in the same process."""

    def __init__(self, engine: Engine, principal: Principal, run_id: str | None = None) -> None:
        self._engine = engine
        self._principal = principal
        self.run_id = run_id
        self.keyed = Keyed(engine, principal)

    @property
    def name(self) -> str:
        return self._principal.name

    @property
    def namespace(self) -> str:
        return self._principal.namespace

    @property
    def clearance(self) -> frozenset[str]:
        return self._principal.clearance

    @property
    def reads(self) -> tuple[str, ...]:
        return self._principal.reads

    def within(self, namespace: str) -> Agent:
        """The same agent, confined to a namespace below its own."""
        confined = replace(self._principal, namespace=self._principal.resolve(namespace))
        return Agent(self._engine, confined, self.run_id)

    def start_run(self, id: str | None = None) -> Agent:
        """A handle for one conversation or task. The same id continues it, in any process."""
        run_id = new_id() if id is None else id
        if not isinstance(run_id, str) or not run_id.strip():
            raise InvalidInput("a run's id must be a non-empty string")
        run = runs.run_of(self._engine, self._principal, run_id)
        return Agent(self._engine, replace(self._principal, run=run), run_id)

    def _protecting(self) -> Agent:
        return Agent(self._engine, replace(self._principal, protects=True), self.run_id)

    def saw(self, *origins: str) -> None:
        """Say that this run has read text from outside, before the model gets that text."""
        runs.saw(self._engine, self._principal, self._run, origins)

    @property
    def origins(self) -> Sequence[str]:
        """What this run has read from outside, itself or in the memories that it was given. It only grows."""
        return runs.origins(self._engine, self._run) if self._principal.run else ()

    @property
    def _run(self) -> RunRow:
        if self._principal.run is None:
            raise InvalidInput("this handle has no run, so it tracks nothing; get one from `start_run`")
        return self._principal.run

    def authorize(
        self,
        call: Mapping[str, Any],
        *,
        dry_run: bool = False,
        tool: str | None = None,
        arguments: Mapping[str, Any] | None = None,
    ) -> Authorization:
        """As the host's, with this handle's name and namespace. Prefer `guard`, which derives the call.

        With `tool`, a call that needs approval files a request, and is allowed once when that is approved.
        """
        from memstore.authorize.call import read_call  # slow to import, and reading memories does not need it

        name = self._principal.name
        own = read_call(
            {"agent_id": name, **call} if isinstance(call, Mapping) else call,
            namespace=self._principal.namespace,
        )
        if own.agent_id != name:
            raise PermissionDenied("an agent can ask only about its own calls")
        if tool is None or dry_run:
            return lazy.calls.authorize(self._engine, self._principal, own, dry_run=dry_run)
        attempt = lazy.calls.Attempt(check_name(tool, "`tool`"), own, arguments or {}, [f"{tool} {own.text}"])
        with self._engine.writing(self._principal.claim(own.namespace, calls="one")) as session:
            return lazy.calls.decide_attempt(session, self._principal, attempt).answer

    def guard(self, **recipe: Unpack[Recipe]) -> Callable[[F], F]:
        """Decorate a tool so that it runs only when this agent's call is allowed. See `memstore.guard`."""
        return guard(self, **recipe)

    def reveal(self, id: str, *, namespace: str | None = None) -> StoredMemory:
        """The memory with its values. For any outside the clearance, the host must grant or approve that."""
        principal, name = self._principal, self._principal.name
        home = principal.acting_in(principal.to_read(namespace)[0])
        with self._engine.writing(principal.claim(home, calls="one")) as session:
            record = session.require(principal, id, namespace, to_read=True)
            seen = reading.view(record, gated=True, clearance=principal.clearance)
            attempt = lazy.calls.attempt_to_reveal(principal, record, seen) if seen.withheld else None
            decided = attempt and lazy.calls.decide_attempt(session, principal, attempt)
            if not decided or decided.proceeds:
                runs.give_within(session, principal, [record])
                return reading.reveal(session, name, record)
        raise decided.denial()

    def __repr__(self) -> str:
        return f"Agent({self.name!r}, namespace={self.namespace!r})"


def require_agent(handle: object) -> Agent:
    """A `Store` has the same verbs, and would give a model the host's reach."""
    agent = getattr(handle, "sync", handle)  # an `AsyncAgent` keeps its plain handle there
    if not isinstance(agent, Agent):
        raise InvalidInput(f"this needs an agent handle from `Store.agent`, not {type(handle).__name__}")
    return agent


def guard(
    agent: Agent | Callable[..., Any],
    *,
    action_type: Source,
    target_resource: Source,
    recipient: Source,
    scope: Source,
    amount: Source | float | Decimal | None = None,
    currency: Source | None = None,
    principal: Source | None = None,
    ignore: Iterable[str] = (),
    values: Iterable[str] = (),
) -> Callable[[F], F]:
    """Decorate a sync or async tool.

    A call that is not allowed raises `ApprovalRequired` or `CallBlocked`.
    `agent` is a handle, or a function that returns one for each call from the arguments that it names.
    `ignore` names arguments that a framework supplies, which an approval neither shows nor is bound to.
    `values` names arguments in which a ref becomes its value, if the agent may use that towards `recipient`.
    The value is taken out of what the tool returns or raises.
    """
    recipe = {
        "action_type": action_type,
        "target_resource": target_resource,
        "recipient": recipient,
        "scope": scope,
        "amount": amount,
        "currency": currency,
        "principal": principal,
    }

    return lambda function: lazy.guard.guarded(function, recipe, ignore, values, agent, _caller)


def _caller(handle: object) -> tuple[Engine, Principal]:
    agent = require_agent(handle)
    return agent._engine, agent._principal
