"""Grants and tool calls, on the host's handle and on an agent's.

The modules behind them load pydantic, so they are imported on first use.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TypeVar, cast

from memstore.authorize.call import read_call
from memstore.errors import InvalidInput, PermissionDenied
from memstore.namespaces import ROOT, check_name
from memstore.storage.requests import Requests
from memstore.store.core.session import Session
from memstore.store.handle import Handle
from memstore.store.read import memories as reading
from memstore.store.read.memories import view
from memstore.store.read.recall import check_count
from memstore.stored import StoredMemory
from memstore.times import parse_time

if TYPE_CHECKING:
    from memstore.authorize.grant import Grant, ListedGrant
    from memstore.authorize.request import ApprovalRequest
    from memstore.authorize.role import RoleProfile
    from memstore.authorize.verdict import Authorization
    from memstore.store.agent import Agent

F = TypeVar("F", bound=Callable[..., Any])
Amount = float | str | Decimal
Time = datetime | str


class HostAuthority(Handle):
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
        **terms: Amount | None,
    ) -> Grant:
        """Decide the calls that match five fields, until `expires_at` (None for never).

        Further terms: the caps `max_amount` and `max_total` with their `currency`; `max_uses`; and, for an
        exception to a role, `granted_by` and `satisfies`.
        """
        from memstore.store.calls import grants as granting

        if own := {"id", "parent_id", "bound_to", "revoked_at"}.intersection(terms):
            raise InvalidInput(f"grant: `{min(own)}` is set by the store")
        grant = granting.new_grant(
            {
                "agent_id": agent_id,
                "action_type": action_type,
                "target_resource": target_resource,
                "recipient": recipient,
                "scope": scope,
                "expires_at": expires_at,
                "decision": decision,
                "namespace": namespace,
                **terms,
            }
        )
        with self._engine.writing() as session:
            return granting.issue(session, grant)

    def delegate(self, /, id: str, *, agent_id: str, **narrower: Any) -> Grant:
        """Pass a grant on to another agent, on its own terms or narrower ones. The two share its budget."""
        from memstore.store.calls import grants as granting

        with self._engine.writing() as session:
            return granting.delegate(session, id, {"agent_id": agent_id, **narrower})

    def revoke(self, id: str) -> None:
        """End a grant, and all that were delegated from it, for every process at once."""
        from memstore.store.calls import grants as granting

        with self._engine.writing() as session:
            granting.revoke(session, id)

    def grants(
        self, *, agent_id: str | None = None, before: str | None = None, limit: int = 100
    ) -> list[ListedGrant]:
        """Live and dead, newest first, with `state`, `uses` and `total`. `before` is a grant's id."""
        from memstore.store.calls import grants as granting

        with self._engine.reading() as session:
            return granting.listing(
                session,
                None if agent_id is None else check_name(agent_id, "`agent_id`"),
                None if before is None else granting.require(session, before).id,
                check_count(limit, "limit"),
            )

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
        from memstore.store.calls.authorize import authorize

        # Ignoring the call's own would skip that namespace's blocks and policies.
        named = call.get("namespace") if isinstance(call, Mapping) else None
        if None not in (named, namespace) and named != namespace:
            raise InvalidInput("the call names one namespace and `namespace` another")
        where = self._principal.resolve(named if namespace is None else namespace)
        return authorize(
            self._engine,
            self._principal.name,
            read_call(call, namespace=where, principal=principal),
            dry_run=dry_run,
            now=None if now is None else parse_time(now, "`now`"),
        )

    def set_role(
        self, agent_id: str, profile: RoleProfile | Mapping[str, Any] | str | os.PathLike[str] | None
    ) -> None:
        """Hold an agent to a copy of a profile, or of a YAML or JSON file of one. None lifts its role."""
        from memstore.store.calls import grants as granting

        checked = None if profile is None else granting.read_role(profile)
        with self._engine.writing() as session:
            granting.set_role(session, check_name(agent_id, "`agent_id`"), checked)

    def roles(self) -> dict[str, RoleProfile]:
        """By agent."""
        from memstore.store.calls import grants as granting

        with self._engine.reading() as session:
            return granting.roles(session)

    def requests(self) -> list[ApprovalRequest]:
        """The calls that wait for approval, oldest first, values and all."""
        from memstore.store.calls import approvals

        with self._engine.writing() as session:
            return approvals.show(session, None)

    def request(self, id: str) -> ApprovalRequest:
        """One call that waits for approval, or `RequestNotFound`."""
        from memstore.store.calls import approvals

        with self._engine.writing() as session:
            return approvals.show(session, check_name(id, "a request's id"))[0]

    def approve_request(self, id: str, *, expires_at: Time | None = None) -> Grant:
        """Allow that very call once, by default within an hour."""
        from memstore.store.calls import approvals

        until = None if expires_at is None else parse_time(expires_at, "`expires_at`")
        with self._engine.writing() as session:
            return approvals.approve(session, id, until)

    def reject_request(self, id: str) -> None:
        """The agent's next attempt at that call raises `CallBlocked`."""
        from memstore.store.calls import approvals

        with self._engine.writing() as session:
            approvals.reject(session, id)


class AgentAuthority(Handle):
    def authorize(self, call: Mapping[str, Any], *, dry_run: bool = False) -> Authorization:
        """As the host's, with this handle's name and namespace. Prefer `guard`, which derives the call."""
        from memstore.store.calls.authorize import authorize

        name = self._principal.name
        own = read_call(
            {"agent_id": name, **call} if isinstance(call, Mapping) else call,
            namespace=self._principal.namespace,
        )
        if own.agent_id != name:
            raise PermissionDenied("an agent can ask only about its own calls")
        return authorize(self._engine, name, own, dry_run=dry_run, now=None)

    def guard(self, **recipe: Any) -> Callable[[F], F]:
        """Decorate a tool so that it runs only when this agent's call is allowed. See `memstore.guard`."""
        from memstore.store.calls.guard import guard

        return guard(cast("Agent", self), **recipe)

    def reveal(self, id: str, *, namespace: str | None = None) -> StoredMemory:
        """The memory with its values. For any outside the clearance, the host must grant or approve that."""
        from memstore.store.calls.approvals import Attempt, clear

        principal, name = self._principal, self._principal.name
        with self._engine.writing() as session:
            record = session.require(principal, id, namespace, held=False)
            seen = view(record, gated=True, clearance=principal.clearance)
            if not seen.withheld:
                return reading.reveal(session, name, record)
            fields = {"action_type": "read", "target_resource": f"memory/{record.namespace}/{record.id}"}
            call = read_call(
                {"agent_id": name, **fields, "recipient": name, "scope": "reveal"}, namespace=record.namespace
            )
            # A memory that is forgotten and added again has the same id and version, but another number.
            attempt = Attempt(
                "reveal", call, {"id": record.id, "version": record.version, "number": record.ref}
            )
            clearing = clear(session, principal, attempt, about=[seen.text, " ".join(seen.retrieval_terms)])
            if clearing.proceeds:
                return reading.reveal(session, name, record)
        raise clearing.denial()


def reseal_requests(old: Session, new: Session) -> None:
    """During a key rotation: rewrite what is in `contents` and is not a memory."""
    Requests(old.tx, old.contents).reseal(new.contents)


def authority_problems(session: Session) -> Iterator[str]:
    """For `verify`: grants and profiles that the log does not vouch for."""
    from memstore.store.calls.grants import problems

    return problems(session)
