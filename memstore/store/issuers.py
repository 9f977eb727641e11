"""Grants that another service signs: trust its key, accept its tokens, and stop trusting it."""

import hashlib
from collections.abc import Mapping
from typing import Any

from memstore.authorize.grant import Grant
from memstore.authorize.issuer import Issuer, checked_public_key, verify
from memstore.model.actions import Verdict
from memstore.model.errors import GrantNotFound, GrantRefused
from memstore.model.memory import validated
from memstore.model.namespaces import check_name
from memstore.model.record import HOST
from memstore.storage.grants import Documents
from memstore.store import grants
from memstore.store.engine import Engine
from memstore.store.session import Session


def trust(engine: Engine, public_key_pem: str | bytes, terms: Mapping[str, Any]) -> Issuer:
    issuer = validated(Issuer, {**terms, "public_key": checked_public_key(public_key_pem)}, "issuer")
    with engine.writing() as session:
        _save(session, issuer.name, issuer)
    return issuer


def drop(session: Session, name: str) -> None:
    """What it allowed is revoked. What it restricted stays so, until the host revokes that too."""
    if Documents(session.tx, "issuer").get(check_name(name, "an issuer's name")) is None:
        raise GrantNotFound("no trusted issuer has that name")
    _save(session, name, None)
    for document in session.grants.with_prefix(_id_prefix(name)):
        if (grant := grants.parse(Grant, document)).issuer == name and grant.decision is Verdict.ALLOW:
            grants.revoke(session, grant.id)


def _save(session: Session, name: str, issuer: Issuer | None) -> None:
    digest = Documents(session.tx, "issuer").set(name, issuer.model_dump_json() if issuer else None)
    outcome = "trusted" if issuer else "dropped"
    session.log.append("issuer", HOST, outcome=outcome, detail={"issuer": name, "digest": digest})


def listing(engine: Engine) -> list[Issuer]:
    with engine.reading() as session:
        found = [grants.parse(Issuer, text) for _, _, text in Documents(session.tx, "issuer").raw_rows()]
    grants.log_shown(engine, "issuers", {issuer.name: issuer for issuer in found})
    return found


def accept(engine: Engine, token: str) -> Grant:
    with engine.writing() as session:
        try:
            return _accept(session, token)
        except GrantRefused as error:
            refusal = error
            session.log.append("accept", HOST, outcome="refused", detail={"reason": str(error)})
    raise refusal  # after the commit, or its log entry would be rolled back


def _accept(session: Session, token: str) -> Grant:
    def issuer_named(name: str) -> Issuer | None:
        document = Documents(session.tx, "issuer").get(name)
        return None if document is None else grants.parse(Issuer, document)

    issuer, jti, terms = verify(token, issuer_named, session.now)
    # One token is always one grant, whose id outlasts even its erasure. So what it has spent stays spent.
    grant = terms.model_copy(update={"id": _id_prefix(issuer) + _digest(jti, 10), "issuer": issuer})
    known = grants.find(session, grant.id)
    if known and known.model_copy(update={"revoked_at": None}) != grant:
        raise GrantRefused("its issuer has already used the token's `jti` for other terms")
    if not known and session.grants.was_issued(grant.id):
        raise GrantRefused("the token's grant was erased")
    return known or grants.issue(session, grant)


def _id_prefix(issuer: str) -> str:
    return f"grant-{_digest(issuer, 4)}-"


def _digest(text: str, size: int) -> str:
    return hashlib.blake2b(text.encode(), digest_size=size).hexdigest()
