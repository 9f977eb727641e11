"""Look for values in what tool calls leave behind: requests, grants, role profiles and issuers."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from memstore.authorize.decide import why_dead
from memstore.authorize.grant import Grant
from memstore.model.actions import Action, Verdict, recalled_action
from memstore.model.errors import GrantNotFound, RequestNotFound, StoreCorrupt
from memstore.model.namespaces import AGENTS, DEFAULT, ROOT, ancestors, check_name, contains
from memstore.model.record import HOST, Record, period_in
from memstore.model.times import from_epoch
from memstore.storage.grants import GrantRow, issuer_table, role_table
from memstore.storage.requests import RequestRow, Requests
from memstore.store import grants
from memstore.store.results import Place
from memstore.store.session import Session
from memstore.values.matcher import Matcher
from memstore.values.views import BARRIER
from memstore.values.walk import walk

_FREE_TEXT = ("action_type", "target_resource", "recipient", "scope", "currency", "granted_by", "satisfies")
_NAMES = ("agent_id", "namespace")
_SHORTEST_IDENTIFIER = 6
_DIGIT_OR_AT = re.compile(r"[\d@]")


class Holder(NamedTuple):
    kind: Literal["request", "grant", "role", "issuer", "waiver"]
    id: str
    namespace: str
    # None if it cannot be read, and so may hold anything.
    texts: list[str] | None
    # Those of its texts that may name a customer: its recipient, and a request's arguments.
    subjects: Collection[str] = ()

    def place(self, why: str) -> Place:
        unreadable = "it cannot be read; run `memstore verify`"
        return Place(self.kind, self.id, self.namespace, unreadable if self.texts is None else why)


def _strings(root: Any) -> Iterator[str]:
    """Keys and numbers too: either can be an address or a PIN."""
    for _, node, _ in walk(root):
        if isinstance(node, dict):
            yield from node
            if node.get("$type") in ("bytes", "bytearray"):
                yield bytes.fromhex(node["value"]).decode(errors="replace")
        elif not isinstance(node, list | bool | None):
            yield str(node)


def request_holder(requests: Requests, row: RequestRow) -> Holder:
    holder = Holder("request", row.id, row.namespace, [])
    if row.call_doc is None:  # it was answered
        return holder
    try:
        shown = json.loads(requests.call(row))
        subjects = [shown["call"]["recipient"], *_strings(list(shown["arguments"].values()))]
        texts = [*_strings([shown["tool"], *shown["call"].values(), shown["arguments"]])]
    except (StoreCorrupt, ValueError, LookupError, TypeError, AttributeError):
        return holder._replace(texts=None)
    return holder._replace(texts=texts, subjects=subjects)


def grant_texts(terms: Mapping[str, Any]) -> list[str]:
    """An approval has none: it names only its request."""
    return (
        [] if terms.get("bound_to") else [terms[name] for name in (*_FREE_TEXT, *_NAMES) if terms.get(name)]
    )


def _grant_holder(row: GrantRow) -> Holder:
    try:
        texts = grant_texts(terms := json.loads(row.document or ""))
        return Holder("grant", row.id, row.namespace, texts, texts and [terms["recipient"]])
    except (ValueError, LookupError, AttributeError):
        return Holder("grant", row.id, row.namespace, None)


def _texts_of(document: str) -> list[str] | None:
    try:
        return [*_strings([*json.loads(document).values()])]
    except (ValueError, TypeError, AttributeError):
        return None


def _holders(session: Session) -> Iterator[Holder]:
    requests = session.requests
    yield from (request_holder(requests, row) for row in requests.within(ROOT))
    for row in session.grants.rows():
        if not row.is_erased:
            yield _grant_holder(row)
    for name, _, document in role_table(session.tx).raw_rows():
        yield Holder("role", name, ROOT, _texts_of(document))
    for name, _, document in issuer_table(session.tx).raw_rows():
        yield Holder("issuer", name, ROOT, _texts_of(document))
    for waiver_id, namespace in session.waivers.ids(ROOT).items():
        try:
            yield Holder("waiver", waiver_id, namespace, [session.waivers.get(waiver_id).sentence])
        except StoreCorrupt:
            yield Holder("waiver", waiver_id, namespace, None)


def _holding(holders: list[Holder], values: Collection[str]) -> list[Holder]:
    texts = list({text for holder in holders for text in holder.texts or ()})
    hits = {texts[at] for at, *_ in Matcher(list(values)).find_in(texts)} if texts else set()
    return [holder for holder in holders if holder.texts is None or not hits.isdisjoint(holder.texts)]


def holding(session: Session, value: str, namespace: str) -> tuple[Place, ...]:
    """In the namespace and below it; and above it, since a grant there holds here too."""
    holders = [holder for holder in _holders(session) if _is_related(holder.namespace, namespace)]
    return tuple(holder.place("it holds the value") for holder in _holding(holders, [value]))


def left_over(session: Session, namespace: str, values: Collection[str], texts: Iterable[str]) -> list[Place]:
    """After an erasure in a namespace: what still holds one of its values, or names someone in its texts.

    Two tenants may each have a `customer-4`, so a name counts only where it can be this namespace's.
    """
    holders = list(_holders(session))
    left = {
        holder[:2]: holder.place("it holds a value that was erased") for holder in _holding(holders, values)
    }
    named: dict[str, list[Holder]] = defaultdict(list)
    for holder in holders:
        if _is_related(holder.namespace, namespace) or contains(AGENTS, holder.namespace):
            for subject in filter(_is_identifier, holder.subjects):
                named[subject].append(holder)
    subjects, text = list(named), BARRIER.join(texts) if named else ""
    for start, end, at in Matcher(subjects).find(text):
        if not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
            for holder in named.pop(subjects[at], ()):
                left.setdefault(holder[:2], holder.place("it names someone or something that was erased"))
    return list(left.values())


def _is_related(one: str, other: str) -> bool:
    return contains(one, other) or contains(other, one)


def _is_identifier(text: str) -> bool:
    """An address or a customer's number, and not a word such as `subscribers` that any tenant may use."""
    return len(text) >= _SHORTEST_IDENTIFIER and bool(_DIGIT_OR_AT.search(text))


# Erase requests and grants, without giving any agent a right that it did not have.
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
