"""An agent's confined handle."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, TypeVar, Unpack

from memstore.authorize.call import read_call
from memstore.errors import InvalidInput, PermissionDenied
from memstore.storage.backend import Claim
from memstore.store import lazy
from memstore.store.core.engine import Engine
from memstore.store.core.principal import Principal
from memstore.store.handle import Handle
from memstore.store.keyed import Keyed
from memstore.store.read import memories
from memstore.stored import StoredMemory

if TYPE_CHECKING:
    from memstore.authorize.verdict import Authorization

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

    def __init__(self, engine: Engine, principal: Principal) -> None:
        self._engine = engine
        self._principal = principal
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

    def authorize(self, call: Mapping[str, Any], *, dry_run: bool = False) -> Authorization:
        """As the host's, with this handle's name and namespace. Prefer `guard`, which derives the call."""
        name = self._principal.name
        own = read_call(
            {"agent_id": name, **call} if isinstance(call, Mapping) else call,
            namespace=self._principal.namespace,
        )
        if own.agent_id != name:
            raise PermissionDenied("an agent can ask only about its own calls")
        return lazy.authorize.authorize(self._engine, name, own, dry_run=dry_run, now=None)

    def guard(self, **recipe: Unpack[Recipe]) -> Callable[[F], F]:
        """Decorate a tool so that it runs only when this agent's call is allowed. See `memstore.guard`."""
        return guard(self, **recipe)

    def reveal(self, id: str, *, namespace: str | None = None) -> StoredMemory:
        """The memory with its values. For any outside the clearance, the host must grant or approve that."""
        principal, name = self._principal, self._principal.name
        with self._engine.writing(Claim([principal.resolve(namespace)], calls="one")) as session:
            record = session.require(principal, id, namespace, held=False)
            seen = memories.view(record, gated=True, clearance=principal.clearance)
            if not seen.withheld:
                return memories.reveal(session, name, record)
            fields = {"action_type": "read", "target_resource": lazy.approvals.resource_of(record)}
            call = read_call(
                {"agent_id": name, **fields, "recipient": name, "scope": "reveal"}, namespace=record.namespace
            )
            # A memory that is forgotten and added again has the same id and version, but another number.
            attempt = lazy.approvals.Attempt(
                "reveal", call, {"id": record.id, "version": record.version, "number": record.ref}
            )
            clearing = lazy.approvals.clear(
                session, principal, attempt, about=[seen.text, " ".join(seen.retrieval_terms)]
            )
            if clearing.proceeds:
                return memories.reveal(session, name, record)
        raise clearing.denial()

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
