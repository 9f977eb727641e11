"""Find a value, erase memories, requests and grants, and say what still holds the erased values.

A value may be in a memory, and also in a waiting call, a grant, a role profile, an issuer or a waiver, so all
are searched. No erasure may give an agent a right that it did not have: a grant or a policy that still
blocks a call is kept, and is reported in `Erasure.left`.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Any, Literal, NamedTuple

from memstore.admission.repeats import Value
from memstore.authorize.decide import why_dead
from memstore.authorize.grant import Grant
from memstore.model.actions import Action, Verdict, recalled_action
from memstore.model.errors import (
    GrantNotFound,
    InvalidInput,
    PermissionDenied,
    RequestNotFound,
    StorageError,
    StoreCorrupt,
)
from memstore.model.limits import MAX_QUERY_CHARS
from memstore.model.namespaces import AGENTS, DEFAULT, ROOT, ancestors, contains
from memstore.model.record import HOST, Record, period_in
from memstore.model.times import from_epoch
from memstore.storage.backend import LOG_ONLY
from memstore.storage.grants import Documents
from memstore.storage.memories import Selection
from memstore.storage.requests import RequestRow
from memstore.store import approvals, grants, waivers
from memstore.store.attribution import given_reason
from memstore.store.calls import erase_request
from memstore.store.engine import Engine
from memstore.store.reading import view
from memstore.store.results import Erasure, Found, Place
from memstore.store.retention import erase_old_versions
from memstore.store.saver import Saver
from memstore.store.session import Principal, Session
from memstore.values.leaves import leaves, walk
from memstore.values.matcher import Matcher
from memstore.values.views import BARRIER

_OLD_PAGES = Place(
    "pages", "", ROOT, "another reader keeps old pages alive; the next use of the store erases them"
)
_GRANT_TEXT = (*sorted(grants.FREE_TEXT), "currency", "agent_id", "namespace")
_UNREADABLE = (StoreCorrupt, ValueError, LookupError, TypeError, AttributeError)
_SHORTEST_IDENTIFIER = 6
_DIGIT_OR_AT = re.compile(r"[\d@]")


@dataclass(repr=False)
class Erased:
    """What one transaction has erased so far, and what it had to keep."""

    memories: int = 0
    requests: int = 0
    grants: int = 0
    kept: list[Place] = field(default_factory=list)
    # What the erased things said, to look for in what remains.
    texts: set[str] = field(default_factory=set)

    def erase(
        self, session: Session, rows: Iterable[RequestRow], doomed: Iterable[Grant], outcome: str = "erased"
    ) -> None:
        for row in rows:
            self.requests += 1
            self.texts.update(_of_request(session, row).texts or ())
            erase_request(session, row, outcome)
        for grant in doomed:
            self.grants += 1
            self.texts.update(_grant_texts(dict(grant)))
            session.grants.erase(grant.id)
            detail = {"grant_id": grant.id, "agent_id": grant.agent_id}
            session.log.append(
                "forget-grant", HOST, outcome=grant.decision, namespace=grant.namespace, detail=detail
            )

    def keep(self, kept: Iterable[Grant], why: str) -> None:
        self.kept += [Place("grant", grant.id, grant.namespace, why) for grant in kept]

    def report(self, engine: Engine, left: Iterable[Place] = ()) -> Erasure:
        """Call this after the commit: it also has the database drop its old pages."""
        places = {(place.kind, place.namespace, place.id): place for place in (*left, *self.kept)}
        remaining = (*places.values(), *(() if engine.purge(wait=False) else [_OLD_PAGES]))
        return Erasure(self.memories, not remaining, self.requests, self.grants, remaining)


def forget(engine: Engine, principal: Principal, memory_id: str, namespace: str | None) -> Erasure:
    with engine.writing(principal.claim(principal.resolve(namespace))) as session:
        record = session.require(principal, memory_id, namespace)
        allowed = record.is_open_to(principal.name)
        # An agent is not told what is left: it could test a guess at a value, or at a grant's recipient.
        values = _withheld(_versions(session, record)) if principal.is_host else set()
        if allowed:
            proposed = Saver(session, principal).forget(record).id
        else:
            session.note("forget", principal.name, record, outcome="refused")
    if not allowed:
        raise PermissionDenied("an agent cannot forget what the host wrote")
    if proposed:
        why = (
            "this run has read text from outside, so forgetting it is only proposed, for the host to endorse"
        )
        return Erasure(0, False, left=(Place("proposal", proposed, record.namespace, why),))
    left = _left_over(engine, record.namespace, values, values) if values else ()
    return Erased(memories=1).report(engine, left)


def _parted(session: Session, namespace: str) -> tuple[list[Grant], list[Place], set[int]]:
    """The grants that go with a namespace; what must stay of it; and the rows of the policies among that."""
    # A delegate is in its parent's namespace or below it, so it is among these too.
    inside = list(session.grants.within(namespace))
    needed = _still_needed(session, namespace, [grant for grant in inside if _restricts(session, grant)])
    why = "erasing it would lift a restriction that still matters; revoke it, then erase it"
    kept = [Place("grant", grant.id, grant.namespace, why) for grant in inside if grant.id in needed]
    granted_in = cache(lambda: _granted_in(session))
    hosts = chain.from_iterable(session.memories.pages(Selection(namespace, writer=HOST)))
    policies = [r for r in hosts if _blocks_calls(session, r) and _meets_grant(r.namespace, granted_in())]
    why = "it may be all that stops a grant from outside; revoke that, or forget the policy by its id"
    kept += [Place("policy", record.name, record.namespace, why) for record in policies]
    return [grant for grant in inside if grant.id not in needed], kept, {record.doc for record in policies}


def preview_namespace(engine: Engine, namespace: str) -> Erasure:
    with engine.reading() as session:
        doomed, kept, policies = _parted(session, namespace)
        memories = session.memories.count(Selection(namespace)) - len(policies)
        return Erasure(memories, not kept, len(session.requests.within(namespace)), len(doomed), tuple(kept))


def forget_namespace(engine: Engine, namespace: str) -> Erasure:
    _conceal_namespace(engine, namespace)
    erased, values = Erased(), set[str]()
    with engine.writing() as session:
        doomed, erased.kept, policies = _parted(session, namespace)
        # A name that the log does not have yet may hold a value.
        is_named = session.log.has_used(namespace)
        erased.erase(session, session.requests.within(namespace), doomed)
        waivers.forget_within(session, namespace)
        session.runs.blank(namespace)
        for record in (record for record in _memories_in(session, namespace) if record.doc not in policies):
            versions = _versions(session, record)
            values |= _withheld(versions)
            erased.texts.update(leaf.text for version in versions for leaf in leaves(version.fields))
            session.erase(HOST, record)
            erased.memories += 1
        if is_named and (erased.memories or erased.requests or erased.grants):
            detail = {"memories": erased.memories, "requests": erased.requests, "grants": erased.grants}
            session.log.append("forget-namespace", HOST, namespace=namespace, detail=detail)
    return erased.report(engine, _left_over(engine, namespace, values, erased.texts))


def forget_request(engine: Engine, request_id: str) -> Erasure:
    approvals.conceal_by_id(engine, request_id)
    erased = Erased()
    with engine.writing() as session:
        row = session.requests.get(request_id)
        if row is None:
            raise RequestNotFound("no request has that id; it may have been answered, or have expired")
        erased.erase(session, [row], [])
    return erased.report(engine)


def forget_grant(engine: Engine, grant_id: str) -> Erasure:
    """Its delegates go too, since they name the same recipient. Erasing one twice is no error."""
    erased = Erased()
    with engine.writing() as session:
        grant = session.grants.get(grant_id)
        if grant and not grant.bound_to:
            _conceal_text([grant.recipient])
        if grant is None:
            if not session.grants.was_issued(grant_id):
                raise GrantNotFound("no grant has that id")
        elif _restricts(session, grant):
            erased.keep([grant], "it restricts calls, so it stays until it is revoked")
        else:
            _, *parents = grants.facts_about(session, [grant]).lineage(grant)
            erased.keep(parents, "the erased grant came from it, and it has that recipient")
            erased.erase(session, [], _with_delegates(session, [grant], grant.namespace))
    return erased.report(engine)


def forget_expired(engine: Engine, namespace: str) -> Erasure:
    _conceal_namespace(engine, namespace)
    erased = Erased()
    with engine.writing() as session:
        due = session.memories.expired(namespace, session.now)
        # Behind an expired edit that awaits review, a policy's earlier version may still be in force.
        for record in [record for record in due if not _blocks_calls(session, record)]:
            session.erase(HOST, record)
            erased.memories += 1
        erase_old_versions(session, namespace)
        rows = [row for row in session.requests.expired(session.now) if contains(namespace, row.namespace)]
        dead = _with_delegates(session, list(_grants_past_retention(session, namespace)), namespace)
        erased.erase(session, rows, dead, "expired")
    return erased.report(engine)


def _grants_past_retention(session: Session, namespace: str) -> Iterator[Grant]:
    """A grant's retention period starts when it expires or is revoked."""
    periods, now = session.configuration.retention, from_epoch(session.now)
    for grant in session.grants.dead_by(now, namespace) if periods else ():
        ended = min(filter(None, (grant.expires_at, grant.revoked_at)))
        if (period := period_in(periods, grant.namespace)) and (now - ended).total_seconds() >= period:
            yield grant


def compact(engine: Engine) -> Erasure:
    purged = engine.compact()
    return Erasure(0, purged, left=() if purged else (_OLD_PAGES,))


def find_value(engine: Engine, value: str, namespace: str) -> Found:
    """Values are in no index, so this reads every version of every memory."""
    if not isinstance(value, str) or not value.strip() or len(value) > MAX_QUERY_CHARS:
        raise InvalidInput(f"the value must be a non-empty string of at most {MAX_QUERY_CHARS:,} characters")
    _conceal_text([value])  # it is somebody's value, whether or not a detector knows it
    matcher = Matcher([value.strip()])

    def holds(record: Record) -> bool:
        texts = [record.id, record.namespace, *(leaf.text for leaf in leaves(record.fields))]
        return any(matcher.find_in(texts))

    with engine.reading() as session:
        found = [
            record
            for record in _memories_in(session, namespace)
            if holds(record) or any(map(holds, session.memories.past_versions(record)))
        ]
        # Also above the namespace, since a grant there holds here too.
        related = [data for data in _outside_memories(session) if _is_related(data.namespace, namespace)]
        elsewhere = tuple(data.place("it holds the value") for data in _holding(related, [value]))
    with engine.writing(LOG_ONLY) as session:
        session.log.append("find", HOST, detail={"found": len(found), "elsewhere": len(elsewhere)})
    return Found([view(record, gated=True) for record in found], elsewhere)


def _memories_in(session: Session, namespace: str) -> Iterator[Record]:
    return chain.from_iterable(session.memories.pages(Selection(namespace)))


def _conceal_namespace(engine: Engine, namespace: str) -> None:
    """Take the namespace's values out of the caller's reason, with no lock held.

    This comes first, or the first log entry's reason could quote a value of the last memory to be erased.
    """
    if given_reason():
        with engine.reading() as session:
            session.conceal(_memories_in(session, namespace))
            approvals.conceal(session, session.requests.within(namespace))
            _conceal_text(g.recipient for g in session.grants.within(namespace) if not g.bound_to)


def _conceal_text(values: Iterable[str]) -> None:
    if reason := given_reason():
        reason.conceal([Value(value, "pii", "value") for value in values])


def _with_delegates(session: Session, oldest_first: Sequence[Grant], namespace: str) -> list[Grant]:
    """`namespace` holds all of these grants, and so their delegates."""
    family = {grant.id: grant for grant in oldest_first}
    for other in session.grants.delegates_after(oldest_first[0].id, namespace) if family else ():
        if other.parent_id in family:
            family[other.id] = other
    return list(family.values())


def _still_needed(session: Session, namespace: str, restrictions: Sequence[Grant]) -> set[str]:
    """Those that limit a grant from above, or are in an agent's home, which binds `default` too."""
    allowed = {
        (grant.agent_id, grant.action_type, grant.recipient)
        for agent_id in {grant.agent_id for grant in restrictions}
        for grant in session.grants.in_force(agent_id, ancestors(namespace), from_epoch(session.now))
        if grant.decision is Verdict.ALLOW
    }
    return {
        grant.id
        for grant in restrictions
        if (grant.agent_id, grant.action_type, grant.recipient) in allowed
        or contains(AGENTS, grant.namespace)
    }


def _blocks_calls(session: Session, memory: Record) -> bool:
    """Whether it is a `block` policy in force, also behind an edit that awaits review."""
    return memory.writer == HOST and any(
        recalled_action(version.fields, sensitive=False) is Action.BLOCK
        and not version.has_expired(session.now)
        for version in session.memories.governing_versions(memory)
    )


def _granted_in(session: Session) -> set[str]:
    """The namespaces that have a live grant which allows."""
    allowing = [grant for grant in session.grants.within(ROOT) if grant.decision is Verdict.ALLOW]
    facts, now = grants.facts_about(session, allowing), from_epoch(session.now)
    return {grant.namespace for grant in allowing if not why_dead(grant, facts, now)}


def _meets_grant(namespace: str, granted_in: set[str]) -> bool:
    """Whether a policy in this namespace could be what stops a call that a grant allows.

    The policy's terms cannot rule a grant out, since they also match the name of whatever tool uses it.
    """
    # A policy in `default` binds everywhere, and a call in `default` obeys its agent's home too.
    reached_from = {*ancestors(namespace), *([DEFAULT] if contains(AGENTS, namespace) else [])}
    return bool(granted_in if namespace == DEFAULT else granted_in & reached_from)


def _restricts(session: Session, grant: Grant) -> bool:
    has_expired = grant.expires_at is not None and grant.expires_at <= from_epoch(session.now)
    return grant.decision is not Verdict.ALLOW and not grant.revoked_at and not has_expired


def _versions(session: Session, record: Record) -> list[Record]:
    """A past version that cannot be read must not stand in the way of its erasure."""
    with suppress(StoreCorrupt):
        return session.memories.versions(record)
    return [record]


def _withheld(versions: Iterable[Record]) -> set[str]:
    values = set()
    for version in (version for version in versions if version.spans):
        texts = {leaf.path: leaf.text for leaf in leaves(version.fields)}
        values |= {texts[span.path][span.start : span.end] for span in version.spans}
    return values


class _Searchable(NamedTuple):
    """The text of one request, grant, role profile, issuer or waiver."""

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


def _of_request(session: Session, row: RequestRow) -> _Searchable:
    data = _Searchable("request", row.id, row.namespace, [])
    if row.call_doc is None:  # it was answered
        return data
    try:
        shown = json.loads(session.requests.call(row))
        subjects = [shown["call"]["recipient"], *_strings(list(shown["arguments"].values()))]
        texts = [*_strings([shown["tool"], *shown["call"].values(), shown["arguments"]])]
    except _UNREADABLE:
        return data._replace(texts=None)
    return data._replace(texts=texts, subjects=subjects)


def _grant_texts(terms: Mapping[str, Any]) -> list[str]:
    """An approval has none: it names only its request."""
    return [] if terms.get("bound_to") else [terms[name] for name in _GRANT_TEXT if terms.get(name)]


def _outside_memories(session: Session) -> Iterator[_Searchable]:
    yield from (_of_request(session, row) for row in session.requests.within(ROOT))
    for row in (row for row in session.grants.rows() if not row.is_erased):
        try:
            texts = _grant_texts(terms := json.loads(row.document or ""))
            yield _Searchable("grant", row.id, row.namespace, texts, texts and [terms["recipient"]])
        except _UNREADABLE:
            yield _Searchable("grant", row.id, row.namespace, None)
    for kind in ("role", "issuer"):
        for name, _, document in Documents(session.tx, kind).raw_rows():
            try:
                yield _Searchable(kind, name, ROOT, [*_strings([*json.loads(document).values()])])
            except _UNREADABLE:
                yield _Searchable(kind, name, ROOT, None)
    for waiver_id, namespace in session.waivers.ids(ROOT).items():
        try:
            yield _Searchable("waiver", waiver_id, namespace, [session.waivers.get(waiver_id).sentence])
        except StoreCorrupt:
            yield _Searchable("waiver", waiver_id, namespace, None)


def _holding(stored: list[_Searchable], values: Collection[str]) -> list[_Searchable]:
    texts = list({text for data in stored for text in data.texts or ()})
    hits = {texts[at] for at, *_ in Matcher(list(values)).find_in(texts)} if texts else set()
    return [data for data in stored if data.texts is None or not hits.isdisjoint(data.texts)]


def _left_over(engine: Engine, namespace: str, values: set[str], texts: Iterable[str]) -> list[Place]:
    """After an erasure in a namespace: what still holds one of its values, or names someone in its texts.

    It runs after the commit, so that it holds up no writer. Two tenants may each have a `customer-4`, so a
    name counts only where it can be this namespace's.
    """
    try:
        with engine.reading() as session:
            stored = list(_outside_memories(session))
    except StorageError:  # raising it would say that nothing was erased
        return [Place("unchecked", "", ROOT, "requests and grants could not be searched; use `find`")]
    left = {data[:2]: data.place("it holds a value that was erased") for data in _holding(stored, values)}
    named: dict[str, list[_Searchable]] = defaultdict(list)
    for data in stored:
        if _is_related(data.namespace, namespace) or contains(AGENTS, data.namespace):
            for subject in filter(_is_identifier, data.subjects):
                named[subject].append(data)
    subjects, text = list(named), BARRIER.join(texts) if named else ""
    for start, end, at in Matcher(subjects).find(text):
        if not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
            for data in named.pop(subjects[at], ()):
                left.setdefault(data[:2], data.place("it names someone or something that was erased"))
    return list(left.values())


def _is_related(one: str, other: str) -> bool:
    return contains(one, other) or contains(other, one)


def _is_identifier(text: str) -> bool:
    """An address or a customer's number, and not a word such as `subscribers` that any tenant may use."""
    return len(text) >= _SHORTEST_IDENTIFIER and bool(_DIGIT_OR_AT.search(text))
