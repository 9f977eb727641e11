"""Decide one call. `block` beats everything, and nothing but a grant allows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from memstore.authorize import paths
from memstore.authorize.call import FIELDS, PATH_FIELDS, Call, to_units
from memstore.authorize.grant import Grant
from memstore.authorize.role import RoleProfile
from memstore.model import namespaces
from memstore.model.actions import Action, Authorization, Verdict

MAX_REASONS = 10


class Spent(NamedTuple):
    """What a grant and its delegates have used. `total` is in the units of `to_units`."""

    uses: int = 0
    total: int = 0


@dataclass(frozen=True)
class Facts:
    """All that a decision depends on. It may include grants that do not match the call, which are ignored."""

    grants: Mapping[str, Grant]  # by id, each with its ancestors
    spent: Mapping[str, Spent] = field(default_factory=dict)
    roles: Mapping[str, RoleProfile] = field(default_factory=dict)  # by agent
    policies: Mapping[str, Action] = field(default_factory=dict)  # those that cover the call, by id
    approval: Grant | None = None  # the host's approval of this very call
    also_in: tuple[str, ...] = ()  # namespaces whose restrictions hold beside those of the call's own
    is_clean: bool = False  # the call comes from a run that has read nothing from outside

    def lineage(self, grant: Grant) -> list[Grant]:
        """The grant, its parent, and so on. If the last still names a parent, that parent is missing."""
        chain = [grant]
        while (parent := self.grants.get(chain[-1].parent_id or "")) and parent not in chain:
            chain.append(parent)
        return chain


def decide(call: Call, facts: Facts, now: datetime) -> Authorization:
    blocking = _restrictions(call, facts, now, Verdict.BLOCK)
    if reasons := [
        *(f"grant {grant.id} blocks the call" for grant in blocking),
        *_policy_reasons(facts, Action.BLOCK, "blocks the call"),
        *(role.prohibits(call, "block") if (role := facts.roles.get(call.agent_id)) else ()),
    ]:
        return _answer(Verdict.BLOCK, reasons, blocking[0] if blocking else None)

    # Everything below can at most ask for verification, and the host's approval is that verification.
    if facts.approval and not why_dead(facts.approval, facts, now):
        return _answer(Verdict.ALLOW, [f"the host approved the call ({facts.approval.id})"], facts.approval)

    if asking := _restrictions(call, facts, now, Verdict.VERIFY_FIRST):
        reasons = [f"grant {grant.id} asks for verification" for grant in asking]
        return _answer(Verdict.VERIFY_FIRST, reasons, asking[0])

    allowing = [g for g in facts.grants.values() if g.decision is Verdict.ALLOW and g.bound_to is None]
    matching = [grant for grant in allowing if not differences(grant, call)]
    for grant in sorted(matching, key=lambda grant: _spending_order(grant, facts)):
        obstacles = list(_obstacles(grant, call, facts, now))
        if not obstacles:
            satisfied = _policy_reasons(facts, Action.VERIFY_FIRST, "is satisfied by the grant")
            return _answer(Verdict.ALLOW, [f"grant {grant.id} allows the call", *satisfied], grant)
        reasons += obstacles

    reasons = reasons or ["no grant matches the call", *_near_misses(call, allowing)]
    asked = _policy_reasons(facts, Action.VERIFY_FIRST, "asks for verification")
    return _answer(Verdict.VERIFY_FIRST, [*reasons, *asked])


def charges(grant: Grant, call: Call, facts: Facts) -> dict[str, Spent]:
    """What will have been spent once the grant allows the call. A delegate spends its ancestors' too."""
    after = {}
    for link in facts.lineage(grant):
        if link.limited:
            uses, total = facts.spent.get(link.id, Spent())
            amount = 0 if link.max_total is None or call.amount is None else to_units(call.amount)
            after[link.id] = Spent(uses + 1, total + amount)
    return after


def differences(grant: Grant, call: Call) -> list[str]:
    """The fields in which the call is not the grant's."""
    covers = paths.permits if grant.decision is Verdict.ALLOW else paths.reaches
    differing = [
        name
        for name in FIELDS
        if not (covers if name in PATH_FIELDS else str.__eq__)(getattr(grant, name), getattr(call, name))
    ]
    return differing if namespaces.contains(grant.namespace, call.namespace) else [*differing, "namespace"]


def why_dead(grant: Grant, facts: Facts, now: datetime) -> str | None:
    """`revoked`, `expired` or `used up`, if the grant or one that it descends from is."""
    lineage = facts.lineage(grant)
    if lineage[-1].parent_id is not None or any(link.revoked_at for link in lineage):
        return "revoked"
    if any(link.expires_at is not None and link.expires_at <= now for link in lineage):
        return "expired"
    if any(link.max_uses and facts.spent.get(link.id, Spent()).uses >= link.max_uses for link in lineage):
        return "used up"
    return None


def _restrictions(call: Call, facts: Facts, now: datetime, decision: Verdict) -> list[Grant]:
    calls = [call, *(replace(call, namespace=name) for name in facts.also_in)]
    return [
        grant
        for _, grant in sorted(facts.grants.items())
        if grant.decision is decision
        and any(not differences(grant, one) for one in calls)
        and not why_dead(grant, facts, now)
    ]


def _obstacles(grant: Grant, call: Call, facts: Facts, now: datetime) -> Iterator[str]:
    """Why a grant that matches the call does not allow it."""
    if state := why_dead(grant, facts, now):
        yield f"grant {grant.id} is {state}" + (" (expires_at)" if state == "expired" else "")
        return
    for link in facts.lineage(grant):
        if link.trusted_only and not facts.is_clean:
            yield f"grant {link.id} serves only a run that has read nothing from outside (trusted_only)"
        if excess := _excess(link, call, facts.spent.get(link.id, Spent())):
            yield f"grant {link.id} {excess}"
        # Whatever stops the holder of a grant stops its delegates, or delegating would be a way round.
        holders_call = replace(call, agent_id=link.agent_id)
        if role := facts.roles.get(link.agent_id):
            yield from role.prohibits(holders_call, "block") + role.challenges(holders_call, link)
        if link is not grant:
            for decision in (Verdict.BLOCK, Verdict.VERIFY_FIRST):
                for restriction in _restrictions(holders_call, facts, now, decision):
                    yield f"grant {restriction.id} restricts the agent that {grant.id} was delegated from"


def _excess(grant: Grant, call: Call, spent: Spent) -> str | None:
    if grant.currency is None:
        return None
    if call.amount is None:
        return "is capped, and the call has no valid amount"
    if call.currency != grant.currency:
        return "is capped in a currency that is not the call's"
    if grant.max_amount is not None and call.amount > grant.max_amount:
        return "caps the amount of one call (max_amount)"
    if grant.max_total is not None and spent.total + to_units(call.amount) > to_units(grant.max_total):
        return "has less than the amount left (max_total)"
    return None


def _near_misses(call: Call, allowing: list[Grant]) -> list[str]:
    nearest: dict[str, str] = {}
    for grant in sorted(allowing, key=lambda grant: grant.id):
        if len(differing := differences(grant, call)) == 1:
            nearest.setdefault(differing[0], grant.id)
    return [f"grant {grant_id} differs in {name}" for name, grant_id in sorted(nearest.items())]


def _spending_order(grant: Grant, facts: Facts) -> tuple[object, ...]:
    """What costs nothing first, then what expires soonest.

    Ties go by terms before ids, so that the order of issue cannot change what is left for later calls.
    """
    lineage = facts.lineage(grant)
    return (
        any(link.limited for link in lineage),
        grant.expires_at.timestamp() if grant.expires_at else float("inf"),
        [link.model_dump_json(exclude={"id", "parent_id"}) for link in lineage],
        [facts.spent.get(link.id, Spent()) for link in lineage],
        grant.id,
    )


def _policy_reasons(facts: Facts, action: Action, effect: str) -> list[str]:
    return [f"policy {name} {effect}" for name, own in sorted(facts.policies.items()) if own is action]


def _answer(decision: Verdict, reasons: list[str], grant: Grant | None = None) -> Authorization:
    return Authorization(decision, tuple(dict.fromkeys(reasons))[:MAX_REASONS], grant.id if grant else None)
