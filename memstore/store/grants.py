"""Issue, delegate, revoke and list grants, set role profiles, and trust issuers. Only the host does these.

Each change is logged with a salted digest of what was saved, so that `verify` notices a row that was
changed by other means, and the log cannot be used to confirm a guessed recipient.
"""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memstore.authorize.call import from_units
from memstore.authorize.decide import Facts, why_dead
from memstore.authorize.grant import Grant, ListedGrant, delegated, read_grant
from memstore.authorize.issuer import Issuer, checked_public_key, id_prefix, verify
from memstore.authorize.role import RoleProfile
from memstore.model.actions import Verdict
from memstore.model.errors import DetectorUnavailable, GrantNotFound, GrantRefused, InvalidInput
from memstore.model.namespaces import check_name
from memstore.model.record import HOST, Record
from memstore.model.times import from_epoch
from memstore.model.validation import Model, validated
from memstore.storage.backend import LOG_ONLY
from memstore.storage.grants import Documents, Kind, M, parse
from memstore.store.engine import Engine
from memstore.store.results import Listing, paged
from memstore.store.session import Session
from memstore.values.withholding import withhold

if TYPE_CHECKING:
    from memstore.admission.judge import Judge
    from memstore.admission.repeats import Value

# The terms of a grant or an issuer that may hold a value, such as a recipient's address.
FREE_TEXT = {
    "action_type",
    "target_resource",
    "recipient",
    "scope",
    "granted_by",
    "satisfies",
    "approved_call",
}
MAX_DELEGATION_DEPTH = 8


def _new_id() -> str:
    return f"grant-{os.urandom(8).hex()}"


def new_grant(**terms: Any) -> Grant:
    return read_grant(terms, id=_new_id())


def issue(session: Session, grant: Grant) -> Grant:
    _log_change(session, "grant", grant, session.grants.insert(grant))
    return grant


def delegate(session: Session, grant_id: str, terms: Mapping[str, Any]) -> Grant:
    parent = require(session, grant_id)
    facts = facts_about(session, [parent])
    if state := why_dead(parent, facts, from_epoch(session.now)):
        raise InvalidInput(f"grant {parent.id} is {state}, so it cannot be delegated")
    if len(facts.lineage(parent)) > MAX_DELEGATION_DEPTH:
        raise InvalidInput(f"a grant can be passed on at most {MAX_DELEGATION_DEPTH} times in a row")
    return issue(session, delegated(parent, _new_id(), terms))


def revoke(session: Session, grant_id: str) -> bool:
    """Its delegates need no change: every decision reads a grant's ancestors."""
    grant = require(session, grant_id)
    was_revoked = why_dead(grant, facts_about(session, [grant]), from_epoch(session.now)) == "revoked"
    if grant.revoked_at is None:
        revoked = grant.model_copy(update={"revoked_at": from_epoch(session.now)})
        _log_change(session, "revoke", revoked, session.grants.revoke(revoked))
    return not was_revoked


def _log_change(session: Session, event: str, grant: Grant, digest: str) -> None:
    detail = {
        "grant_id": grant.id,
        "agent_id": grant.agent_id,
        "parent_id": grant.parent_id,
        "digest": digest,
    }
    if grant.issuer:
        detail["issuer"] = grant.issuer
    session.log.append(event, HOST, outcome=grant.decision, namespace=grant.namespace, detail=detail)


def require(session: Session, grant_id: str) -> Grant:
    if grant := session.grants.get(check_name(grant_id, "a grant's id")):
        return grant
    raise GrantNotFound("no grant has that id")


def facts_about(session: Session, grants: Iterable[Grant], *, to_spend: bool = False) -> Facts:
    """The grants with their ancestors, and what each has spent."""
    known = {grant.id: grant for grant in grants}
    unvisited = list(known.values())
    while unvisited:
        parent_id = unvisited.pop().parent_id
        if parent_id and parent_id not in known and (parent := session.grants.get(parent_id)):
            known[parent.id] = parent
            unvisited.append(parent)
    limited = [grant.id for grant in known.values() if grant.limited]
    if to_spend and limited and session.tx.sharing:
        session.tx.sharing.reserve(limited)
    return Facts(known, {grant_id: session.grants.spent(grant_id) for grant_id in limited})


def listing(
    engine: Engine,
    agent_id: str | None,
    approvals: bool | None,
    before: str | None,
    limit: int,
    withheld: bool,
) -> Listing[ListedGrant, str]:
    with engine.reading() as session:
        found = paged(
            partial(session.grants.newest, agent_id, approvals, before), limit, lambda last: last.id
        )
        facts = facts_about(session, found)
        page = Listing((_listed(session, grant, facts) for grant in found), found.cursor)
        if before and not page:  # only now, since paging goes on after a grant that has been erased
            require(session, before)
    if not withheld:
        log_shown(engine, "grants", {grant.id: grant for grant in page})
        return page
    for at, grant in enumerate(page):
        record = scanned(engine.judge(engine.configuration), grant.model_dump(include=FREE_TEXT), "a grant")
        page[at] = grant.model_copy(update=withhold(record.fields, record.spans)["metadata"])
    return page


def _listed(session: Session, grant: Grant, facts: Facts) -> ListedGrant:
    calls, counted, units = session.grants.calls(grant.id), facts.spent.get(grant.id), Counter[str]()
    for currency, amount, count in calls:
        units.update({currency: int(amount) * count} if amount else {})
    total = from_units(counted.total) if counted and grant.max_total is not None else None
    return ListedGrant(
        **dict(grant),
        state=why_dead(grant, facts, from_epoch(session.now)) or "live",
        uses=counted.uses if counted else sum(count for *_, count in calls) or None,
        total=total,
        spent={str(grant.currency): total} if total else {name: from_units(n) for name, n in units.items()},
    )


def log_shown(engine: Engine, kind: str, shown: Mapping[str, Model]) -> None:
    """Before the host gets these grants, roles or issuers, log the names of any that hold a value."""

    def may_hold_value(terms: Model) -> bool:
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
    digest = Documents(session.tx, "role").set(agent_id, profile)
    detail = {"agent_id": agent_id, "profile": profile.id if profile else None, "digest": digest}
    session.log.append("role", HOST, outcome="set" if profile else "removed", detail=detail)


def documents(engine: Engine, kind: Kind, model: type[M]) -> dict[str, M]:
    """All the roles or all the issuers, by name."""
    with engine.reading() as session:
        found = {name: parse(model, text) for name, _, text in Documents(session.tx, kind).raw_rows()}
    log_shown(engine, f"{kind}s", found)
    return found


def roles(engine: Engine) -> dict[str, RoleProfile]:
    return documents(engine, "role", RoleProfile)


def trust_issuer(engine: Engine, public_key_pem: str | bytes, terms: Mapping[str, Any]) -> Issuer:
    issuer = validated(Issuer, {**terms, "public_key": checked_public_key(public_key_pem)}, "issuer")
    with engine.writing() as session:
        _save_issuer(session, issuer.name, issuer)
    return issuer


def drop_issuer(session: Session, name: str) -> None:
    """What it allowed is revoked. What it restricted stays so, until the host revokes that too."""
    if Documents(session.tx, "issuer").get(Issuer, check_name(name, "an issuer's name")) is None:
        raise GrantNotFound("no trusted issuer has that name")
    _save_issuer(session, name, None)
    for grant in session.grants.with_prefix(id_prefix(name)):
        if grant.issuer == name and grant.decision is Verdict.ALLOW:
            revoke(session, grant.id)


def _save_issuer(session: Session, name: str, issuer: Issuer | None) -> None:
    digest = Documents(session.tx, "issuer").set(name, issuer)
    outcome = "trusted" if issuer else "dropped"
    session.log.append("issuer", HOST, outcome=outcome, detail={"issuer": name, "digest": digest})


def issuers(engine: Engine) -> list[Issuer]:
    return list(documents(engine, "issuer", Issuer).values())


def accept(engine: Engine, token: str) -> Grant:
    with engine.writing() as session:
        try:
            return _accept(session, token)
        except GrantRefused as error:
            refusal = error
            session.log.append("accept", HOST, outcome="refused", detail={"reason": str(error)})
    raise refusal  # after the commit, or its log entry would be rolled back


def _accept(session: Session, token: str) -> Grant:
    grant = verify(token, partial(Documents(session.tx, "issuer").get, Issuer), session.now)
    known = session.grants.get(grant.id)
    if known and known.model_copy(update={"revoked_at": None}) != grant:
        raise GrantRefused("its issuer has already used the token's `jti` for other terms")
    if not known and session.grants.was_issued(grant.id):
        raise GrantRefused("the token's grant was erased")
    return known or issue(session, grant)
