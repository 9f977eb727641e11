"""Erase requests and grants, without giving any agent a right that it did not have."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from memstore.actions import Action, recalled_action
from memstore.authorize.decide import why_dead
from memstore.authorize.grant import Grant
from memstore.authorize.verdict import Verdict
from memstore.errors import GrantNotFound, RequestNotFound
from memstore.namespaces import AGENTS, DEFAULT, ancestors, check_name, contains
from memstore.record import HOST, Record
from memstore.retention import period_in
from memstore.storage.requests import RequestRow
from memstore.store.calls import grants
from memstore.store.calls.places import grant_texts, request_holder
from memstore.store.core.session import Session
from memstore.store.results import Place
from memstore.times import from_epoch


@dataclass
class Erased:
    requests: int = 0
    grants: int = 0
    kept: list[Place] = field(default_factory=list)
    # What they said, to look for in what remains.
    texts: list[str] = field(default_factory=list, repr=False)


def forget_request(session: Session, request_id: str) -> Erased:
    row = session.requests.get(check_name(request_id, "a request's id"))
    if row is None:
        raise RequestNotFound("no request has that id; it may have been answered, or have expired")
    return _erase(session, [row], [])


def forget_grant(session: Session, grant_id: str) -> Erased:
    """With its delegates, which name the same recipient. So one of those may be gone when its turn comes."""
    grant = grants.find(session, check_name(grant_id, "a grant's id"))
    if grant is None:
        if session.grants.was_issued(grant_id):
            return Erased()
        raise GrantNotFound("no grant has that id")
    if _restricts(session, grant):
        return Erased(kept=[_place(grant, "it restricts calls, so it stays until it is revoked")])
    _, *parents = grants.facts_about(session, [grant]).lineage(grant)
    erased = _erase(session, [], _with_delegates(session, [grant], grant.namespace))
    erased.kept = [
        _place(parent, "the erased grant came from it, and it has that recipient") for parent in parents
    ]
    return erased


def forget_within(session: Session, namespace: str) -> Erased:
    """A delegate is in its parent's namespace or below it, and what it spent stays spent in any above."""
    inside = list(grants.stored(session.grants.rows(namespace)))
    needed = _still_needed(session, namespace, [grant for grant in inside if _restricts(session, grant)])
    rows = session.requests.within(namespace)
    erased = _erase(session, rows, [grant for grant in inside if grant.id not in needed])
    why = "erasing it would lift a restriction that still matters; revoke it, then erase it"
    erased.kept = [_place(grant, why) for grant in inside if grant.id in needed]
    return erased


def forget_expired(session: Session, namespace: str) -> Erased:
    """Expired requests, and the grants that have been dead for as long as their namespace keeps anything."""
    rows = session.requests.expired(session.now)
    periods, now = session.configuration.retention, from_epoch(session.now)
    due = []
    for grant in grants.stored(
        session.grants.dead_by(grants.microseconds(now), namespace) if periods else ()
    ):
        period = period_in(periods, grant.namespace)
        if (
            period
            and (now - min(filter(None, (grant.expires_at, grant.revoked_at)))).total_seconds() >= period
        ):
            due.append(grant)
    inside = [row for row in rows if contains(namespace, row.namespace)]
    return _erase(session, inside, _with_delegates(session, due, namespace), "expired")


def _with_delegates(session: Session, oldest_first: Sequence[Grant], namespace: str) -> list[Grant]:
    """`namespace` holds all of these grants, and so their delegates."""
    family = {grant.id: grant for grant in oldest_first}
    later = session.grants.later_than(oldest_first[0].id, namespace) if family else ()
    # Parsing takes most of the time, and few grants have a parent.
    for other in grants.stored(row for row in later if '"parent_id"' in (row.document or "")):
        if other.parent_id in family:
            family[other.id] = other
    return list(family.values())


def _still_needed(session: Session, namespace: str, restrictions: Sequence[Grant]) -> set[str]:
    """Those that hold back an outer grant, or that bind a home, which `authorize` obeys in `default` too."""
    now = grants.microseconds(from_epoch(session.now))
    allowed = {
        (grant.agent_id, grant.action_type, grant.recipient)
        for agent_id in {grant.agent_id for grant in restrictions}
        for grant in grants.stored(session.grants.in_force(agent_id, ancestors(namespace), now))
        if grant.decision is Verdict.ALLOW
    }
    return {
        grant.id
        for grant in restrictions
        if (grant.agent_id, grant.action_type, grant.recipient) in allowed
        or contains(AGENTS, grant.namespace)
    }


def blocks_calls(session: Session, memory: Record) -> bool:
    """Whether it is a `block` policy in force, also behind an edit that awaits review."""
    return memory.writer == HOST and any(
        recalled_action(version.fields, sensitive=False) is Action.BLOCK
        and not version.has_expired(session.now)
        for version in session.memories.governing_versions(memory)
    )


class PolicyKeeper:
    """Spares each `block` policy that a surviving grant could meet, and reports it in `erased`.

    The policy's terms cannot rule a grant out, since they also match the name of whatever tool uses it.
    """

    def __init__(self, session: Session, erased: Erased) -> None:
        self._session, self._erased = session, erased

    @cached_property
    def _granted_in(self) -> set[str]:
        session = self._session
        allowing = [
            grant for grant in grants.stored(session.grants.rows()) if grant.decision is Verdict.ALLOW
        ]
        facts, now = grants.facts_about(session, allowing), from_epoch(session.now)
        return {grant.namespace for grant in allowing if not why_dead(grant, facts, now)}

    def keeps(self, memory: Record) -> bool:
        if not blocks_calls(self._session, memory):
            return False
        home = memory.namespace
        # A policy in `default` binds everywhere, and a call in `default` obeys its agent's home too.
        reached_from = {*ancestors(home), *([DEFAULT] if contains(AGENTS, home) else [])}
        if needed := bool(self._granted_in if home == DEFAULT else self._granted_in & reached_from):
            why = "it may be all that stops a grant from outside; revoke that, or forget the policy by its id"
            self._erased.kept.append(Place("policy", memory.name, home, why))
        return needed


def _restricts(session: Session, grant: Grant) -> bool:
    now = grants.microseconds(from_epoch(session.now))
    return grant.decision is not Verdict.ALLOW and grants.filing_of(grant).live_until > now


def _place(grant: Grant, why: str) -> Place:
    return Place("grant", grant.id, grant.namespace, why)


def _erase(
    session: Session, rows: Iterable[RequestRow], doomed: Iterable[Grant], outcome: str = "erased"
) -> Erased:
    erased, requests = Erased(), session.requests
    for row in rows:
        erased.requests += 1
        erased.texts += request_holder(requests, row).texts or ()
        requests.close(row)
        detail = {"request_id": row.id, "agent_id": row.agent_id}
        session.log.append("request", HOST, outcome=outcome, namespace=row.namespace, detail=detail)
    for grant in doomed:
        erased.grants += 1
        erased.texts += grant_texts(dict(grant))
        session.grants.erase(grant.id)
        detail = {"grant_id": grant.id, "agent_id": grant.agent_id}
        session.log.append(
            "forget-grant", HOST, outcome=grant.decision, namespace=grant.namespace, detail=detail
        )
    return erased
