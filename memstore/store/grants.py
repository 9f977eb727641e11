"""Issue, delegate, revoke and list grants, and set role profiles. Only the host does any of these.

Each change is logged with a salted digest of what was saved, so that `verify` notices a row that was
changed by other means, and the log cannot be used to confirm a guessed recipient.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel

from memstore.authorize.call import FIELDS, from_units
from memstore.authorize.decide import Facts, Spent, why_dead
from memstore.authorize.grant import Grant, ListedGrant, delegated, refuse_own_terms
from memstore.authorize.role import RoleProfile
from memstore.model.actions import Verdict
from memstore.model.errors import DetectorUnavailable, GrantNotFound, InvalidInput, StoreCorrupt
from memstore.model.memory import validated
from memstore.model.namespaces import check_name
from memstore.model.record import HOST, Record
from memstore.model.times import EPOCH, from_epoch
from memstore.storage.backend import LOG_ONLY
from memstore.storage.grants import ALREADY, NEVER, Documents, GrantRow, Lookup, readable
from memstore.store.engine import Engine
from memstore.store.results import Listing, paged
from memstore.store.session import Session
from memstore.values.withholding import withhold

if TYPE_CHECKING:
    from memstore.admission.judge import Judge
    from memstore.admission.repeats import Value

# The terms of a grant or an issuer that may hold a value, such as a recipient's address.
FREE_TEXT = {"action_type", "target_resource", "recipient", "scope", "granted_by", "satisfies"}
MAX_DELEGATION_DEPTH = 8

M = TypeVar("M", bound=BaseModel)


def new_id(kind: str) -> str:
    return f"{kind}-{os.urandom(8).hex()}"


def microseconds(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1)


def lookup_of(grant: Grant) -> Lookup:
    live_until = NEVER if grant.expires_at is None else microseconds(grant.expires_at)
    return Lookup(
        grant.id,
        {name: getattr(grant, name) for name in FIELDS},
        grant.namespace,
        ALREADY if grant.revoked_at else live_until,
        allows=grant.decision is Verdict.ALLOW and grant.bound_to is None,
    )


def parse(model: type[M], document: str) -> M:
    """A document that cannot be read might have blocked the call, so this raises and never skips it."""
    try:
        return model.model_validate_json(document)
    except ValueError:
        pass
    raise StoreCorrupt("a saved grant or role profile is corrupt; run `memstore verify`")


def new_grant(terms: Mapping[str, Any], *, bound_to: str | None = None) -> Grant:
    refuse_own_terms(terms)
    return validated(Grant, {**terms, "id": new_id("grant"), "bound_to": bound_to}, "grant")


def issue(session: Session, grant: Grant) -> Grant:
    document = grant.model_dump_json(exclude_defaults=True)
    digest = session.grants.insert(lookup_of(grant), document)
    _log_change(session, "grant", grant, digest)
    return grant


def delegate(session: Session, grant_id: str, terms: Mapping[str, Any]) -> Grant:
    parent = require(session, grant_id)
    facts = facts_about(session, [parent])
    if state := why_dead(parent, facts, from_epoch(session.now)):
        raise InvalidInput(f"grant {parent.id} is {state}, so it cannot be delegated")
    if len(facts.lineage(parent)) > MAX_DELEGATION_DEPTH:
        raise InvalidInput(f"a grant can be passed on at most {MAX_DELEGATION_DEPTH} times in a row")
    return issue(session, delegated(parent, new_id("grant"), terms))


def revoke(session: Session, grant_id: str) -> None:
    """Its delegates need no change: every decision reads a grant's ancestors."""
    grant = require(session, grant_id)
    if grant.revoked_at is None:
        revoked = grant.model_copy(update={"revoked_at": from_epoch(session.now)})
        digest = session.grants.revoke(grant.id, revoked.model_dump_json(exclude_defaults=True))
        _log_change(session, "revoke", revoked, digest)


def _log_change(session: Session, event: str, grant: Grant, digest: str) -> None:
    detail = {
        "grant_id": grant.id,
        "agent_id": grant.agent_id,
        "parent_id": grant.parent_id,
        "digest": digest,
        **({"issuer": grant.issuer} if grant.issuer else {}),
    }
    session.log.append(event, HOST, outcome=grant.decision, namespace=grant.namespace, detail=detail)


def find(session: Session, grant_id: str) -> Grant | None:
    document = session.grants.get(grant_id)
    return None if document is None else parse(Grant, document)


def require(session: Session, grant_id: str) -> Grant:
    if grant := find(session, check_name(grant_id, "a grant's id")):
        return grant
    raise GrantNotFound("no grant has that id")


def stored(rows: Iterable[GrantRow]) -> Iterator[Grant]:
    return (parse(Grant, readable(row.document)) for row in rows if not row.is_erased)


def reseal(old: Session, new: Session) -> None:
    """Encrypt every grant under the key of `new`."""
    for row in old.grants.rows():
        if not row.is_erased:
            lookup = lookup_of(parse(Grant, document := readable(row.document)))
            # Writing new look-up columns would hide from `verify` that the old ones were changed.
            if old.grants.columns(lookup) != row.columns:
                raise StoreCorrupt(f"grant {row.id} was changed around the API; run `memstore verify`")
            old.grants.reseal(lookup, document, new.grants)


def facts_about(session: Session, grants: Iterable[Grant], *, to_spend: bool = False) -> Facts:
    """The grants with their ancestors, and what each has spent."""
    known = {grant.id: grant for grant in grants}
    unvisited = list(known.values())
    while unvisited:
        parent_id = unvisited.pop().parent_id
        if parent_id and parent_id not in known and (parent := find(session, parent_id)):
            known[parent.id] = parent
            unvisited.append(parent)
    limited = [grant.id for grant in known.values() if grant.limited]
    if to_spend and limited and session.tx.sharing:
        session.tx.sharing.reserve(limited)
    return Facts(known, {grant_id: Spent(*session.grants.spent(grant_id)) for grant_id in limited})


def in_force(session: Session, agent_id: str, namespaces: list[str]) -> Iterator[Grant]:
    """The agent's grants in exactly these namespaces that are neither revoked nor expired."""
    return stored(session.grants.in_force(agent_id, namespaces, microseconds(from_epoch(session.now))))


def listing(
    engine: Engine, agent_id: str | None, before: str | None, limit: int, withheld: bool
) -> Listing[ListedGrant, str]:
    with engine.reading() as session:
        page = paged(partial(_newest, session, agent_id, before), limit, lambda grant: grant.id)
        if before and not page:  # only now, since paging goes on after a grant that has been erased
            require(session, before)
    if not withheld:
        log_shown(engine, "grants", {grant.id: grant for grant in page})
        return page
    for at, grant in enumerate(page):
        record = scanned(engine.judge(engine.configuration), grant.model_dump(include=FREE_TEXT), "a grant")
        page[at] = grant.model_copy(update=withhold(record.fields, record.spans)["metadata"])
    return page


def _newest(session: Session, agent_id: str | None, before: str | None, limit: int) -> list[ListedGrant]:
    grants = [parse(Grant, document) for document in session.grants.newest(agent_id, before, limit)]
    facts, now = facts_about(session, grants), from_epoch(session.now)
    return [
        ListedGrant(
            **dict(grant),
            state=why_dead(grant, facts, now) or "live",
            uses=facts.spent[grant.id].uses if grant.limited else None,
            total=None if grant.max_total is None else from_units(facts.spent[grant.id].total),
        )
        for grant in grants
    ]


def log_shown(engine: Engine, kind: str, shown: Mapping[str, BaseModel]) -> None:
    """Before the host gets these grants, roles or issuers, log the names of any that hold a value."""

    def may_hold_value(terms: BaseModel) -> bool:
        with suppress(DetectorUnavailable):
            fields = terms.model_dump(mode="json", include=None if kind == "roles" else FREE_TEXT)
            return bool(scanned(engine.judge(engine.configuration), fields, kind).spans)
        return True

    if names := [name for name, terms in shown.items() if may_hold_value(terms)]:
        with engine.writing(LOG_ONLY) as session:
            session.log.append("disclose", HOST, detail={kind: names})


def scanned(judge: "Judge", data: dict[str, Any], what: str, known: Sequence["Value"] = ()) -> Record:
    """Run the detectors on data that is no memory. The record has it as `metadata`, with its spans."""
    inspection = judge.inspector.inspect(Record("", "", {"text": "-", "metadata": data}), known)
    if inspection.failure:
        raise DetectorUnavailable(f"{inspection.failure}, so the values in {what} cannot be withheld")
    return inspection.record


def read_role(source: object) -> RoleProfile:
    if isinstance(source, str | os.PathLike):
        from memstore.documents import read_document

        return validated(RoleProfile, read_document(Path(source).expanduser()), os.fspath(source))
    return validated(RoleProfile, source, "role profile")


def set_role(session: Session, agent_id: str, profile: RoleProfile | None) -> None:
    digest = Documents(session.tx, "role").set(agent_id, profile.model_dump_json() if profile else None)
    detail = {"agent_id": agent_id, "profile": profile.id if profile else None, "digest": digest}
    session.log.append("role", HOST, outcome="set" if profile else "removed", detail=detail)


def role_of(session: Session, agent_id: str) -> RoleProfile | None:
    document = Documents(session.tx, "role").get(agent_id)
    return None if document is None else _parse_role(document)


def roles(engine: Engine) -> dict[str, RoleProfile]:
    with engine.reading() as session:
        found = {
            agent: parse(RoleProfile, text) for agent, _, text in Documents(session.tx, "role").raw_rows()
        }
    log_shown(engine, "roles", found)
    return found


@lru_cache(maxsize=256)
def _parse_role(document: str) -> RoleProfile:
    return parse(RoleProfile, document)
