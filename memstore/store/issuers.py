"""Grants that another service signs: trust its key, accept its tokens, and stop trusting it."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from memstore.authorize.grant import Grant
from memstore.authorize.issuer import Issuer, checked_public_key, id_prefix, verify
from memstore.model.actions import Verdict
from memstore.model.errors import GrantNotFound, GrantRefused
from memstore.model.namespaces import check_name
from memstore.model.record import HOST
from memstore.model.validation import validated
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
    if Documents(session.tx, "issuer").get(Issuer, check_name(name, "an issuer's name")) is None:
        raise GrantNotFound("no trusted issuer has that name")
    _save(session, name, None)
    for grant in session.grants.with_prefix(id_prefix(name)):
        if grant.issuer == name and grant.decision is Verdict.ALLOW:
            grants.revoke(session, grant.id)


def _save(session: Session, name: str, issuer: Issuer | None) -> None:
    digest = Documents(session.tx, "issuer").set(name, issuer)
    outcome = "trusted" if issuer else "dropped"
    session.log.append("issuer", HOST, outcome=outcome, detail={"issuer": name, "digest": digest})


def listing(engine: Engine) -> list[Issuer]:
    return list(grants.documents(engine, "issuer", Issuer).values())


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
    return known or grants.issue(session, grant)
