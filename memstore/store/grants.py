"""Issue, revoke and read grants and role profiles. Each change is logged with a digest for `verify`."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from memstore.authorize.call import FIELDS, from_units
from memstore.authorize.decide import Facts, Spent, why_dead
from memstore.authorize.grant import Grant, ListedGrant, delegated, refuse_own_terms
from memstore.authorize.role import RoleProfile
from memstore.model.actions import Verdict
from memstore.model.errors import GrantNotFound, InvalidInput, StoreCorrupt
from memstore.model.memory import validated
from memstore.model.namespaces import check_name
from memstore.model.record import HOST
from memstore.model.times import EPOCH, from_epoch
from memstore.storage.grants import (
    ALREADY,
    ERASED,
    NEVER,
    Filing,
    GrantRow,
    digest_of,
    issuer_table,
    readable,
    role_table,
)
from memstore.storage.log import parse_entry
from memstore.store.session import Session

MAX_DELEGATION_DEPTH = 8

M = TypeVar("M", bound=BaseModel)


def new_id(kind: str) -> str:
    return f"{kind}-{os.urandom(8).hex()}"


def microseconds(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1)


def filing_of(grant: Grant) -> Filing:
    live_until = NEVER if grant.expires_at is None else microseconds(grant.expires_at)
    return Filing(
        grant.id,
        {name: getattr(grant, name) for name in FIELDS},
        grant.namespace,
        ALREADY if grant.revoked_at else live_until,
        allows=grant.decision is Verdict.ALLOW and grant.bound_to is None,
    )


def parse(model: type[M], document: str) -> M:
    """What cannot be read might have been a block, so it stops the call."""
    try:
        return model.model_validate_json(document)
    except ValueError:
        pass
    raise StoreCorrupt("a saved grant or role profile is corrupt; run `memstore verify`")


def hosts_grant(terms: Mapping[str, Any]) -> Grant:
    refuse_own_terms(terms)
    return new_grant(terms)


def new_grant(terms: Mapping[str, Any]) -> Grant:
    return validated(Grant, {**terms, "id": new_id("grant")}, "grant")


def issue(session: Session, grant: Grant) -> Grant:
    document = grant.model_dump_json(exclude_defaults=True)
    digest = session.grants.insert(filing_of(grant), document)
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
    for row in old.grants.rows():
        if not row.is_erased:
            filing = filing_of(parse(Grant, document := readable(row.document)))
            # New keys would hide from `verify` that the old ones were changed.
            if old.grants.columns(filing) != row.columns:
                raise StoreCorrupt(f"grant {row.id} was changed around the API; run `memstore verify`")
            old.grants.reseal(filing, document, new.grants)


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


def listing(session: Session, agent_id: str | None, before: str | None, limit: int) -> list[ListedGrant]:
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


def read_role(source: object) -> RoleProfile:
    if isinstance(source, str | os.PathLike):
        from memstore.documents import read_document

        return validated(RoleProfile, read_document(Path(source).expanduser()), os.fspath(source))
    return validated(RoleProfile, source, "role profile")


def set_role(session: Session, agent_id: str, profile: RoleProfile | None) -> None:
    digest = role_table(session.tx).set(agent_id, profile.model_dump_json() if profile else None)
    detail = {"agent_id": agent_id, "profile": profile.id if profile else None, "digest": digest}
    session.log.append("role", HOST, outcome="set" if profile else "removed", detail=detail)


def role_of(session: Session, agent_id: str) -> RoleProfile | None:
    document = role_table(session.tx).get(agent_id)
    return None if document is None else _parse_role(document)


def roles(session: Session) -> dict[str, RoleProfile]:
    return {
        agent_id: parse(RoleProfile, document) for agent_id, _, document in role_table(session.tx).raw_rows()
    }


@lru_cache(maxsize=256)
def _parse_role(document: str) -> RoleProfile:
    return parse(RoleProfile, document)


_EVENT_COLUMN = 2
_NAMED_BY = {"role": "agent_id", "issuer": "issuer"}


def problems(session: Session) -> Iterator[str]:
    grants, spending, named = _last_digests(session)
    table = session.grants
    for row in table.rows():
        logged = grants.pop(row.id, None)
        if logged is None:
            yield f"grant number {row.seq} was inserted around the API"
        elif row.is_erased:
            if logged != ERASED:
                yield f"grant {row.id} was removed around the API"
        elif (
            logged != row.digest
            or row.document is None
            or table.columns(filing_of(grant := parse(Grant, row.document))) != row.columns
        ):
            yield f"grant {row.id} was changed around the API"
        elif grant.limited and table.spending_digest(grant.id, *table.spent(grant.id)) != spending.get(
            grant.id, table.spending_digest(grant.id, 0, 0)
        ):
            yield f"what grant {grant.id} has spent was changed around the API"
    for grant_id in grants:
        yield f"grant {grant_id} was removed around the API"
    for event, what, documents in (
        ("role", "the role profile of", role_table(session.tx)),
        ("issuer", "the issuer", issuer_table(session.tx)),
    ):
        for name, salt, document in documents.raw_rows():
            if named[event].pop(name, None) != digest_of(salt, document):
                yield f"{what} {name!r} was changed or inserted around the API"
        yield from (
            f"{what} {name!r} was removed around the API" for name, digest in named[event].items() if digest
        )


def _last_digests(
    session: Session,
) -> tuple[dict[str, str], dict[str, str], dict[str, dict[str, str | None]]]:
    grants: dict[str, str] = {}
    spending: dict[str, str] = {}
    named: dict[str, dict[str, str | None]] = {event: {} for event in _NAMED_BY}
    for row in session.log.raw_rows():
        event = row[_EVENT_COLUMN]
        # An entry that was edited is reported by the check of the chain.
        with suppress(StoreCorrupt, LookupError, TypeError, ValueError):
            if event in ("grant", "revoke"):
                detail = parse_entry(row).detail
                grants[detail["grant_id"]] = detail["digest"]
            elif event == "forget-grant":
                grants[parse_entry(row).detail["grant_id"]] = ERASED
            elif event == "authorize":
                spending.update(parse_entry(row).detail.get("spent", {}))
            elif event in named:
                detail = parse_entry(row).detail
                named[event][detail[_NAMED_BY[event]]] = detail["digest"]
    return grants, spending, named
