"""An agent can carry a signed grant, and cannot forge it, widen it or use it twice."""

import json
import random
import time
from contextlib import suppress

import pytest
from click.testing import CliRunner

from memstore import GrantNotFound, GrantRefused, InvalidInput, Store
from memstore.cli import cli
from tests.authorize.examples import CALL

jwt = pytest.importorskip("jwt")
from memstore.authorize.issuer import new_key_pair, sign_grant  # noqa: E402

PRIVATE, PUBLIC = new_key_pair()
OTHER_PRIVATE, _ = new_key_pair()
TERMS = {**CALL, "max_uses": 1}


def token(terms=TERMS, key=PRIVATE, algorithm="EdDSA", age=0, **claims):
    """As another service would make it, with PyJWT alone."""
    now = time.time() - age
    whole = {"iss": "desk", "aud": "prod", "jti": "1", "iat": now, "exp": now + 900, "grant": terms, **claims}
    return jwt.encode({name: value for name, value in whole.items() if value is not None}, key, algorithm)


@pytest.fixture
def store(store):
    store.trust_issuer("desk", PUBLIC, audience="prod")
    return store


def test_a_token_again_restores_no_spent_use_and_no_revoked_grant(store):
    signed = sign_grant({**TERMS, "max_uses": 2}, PRIVATE, issuer="desk", audience="prod")
    grant = store.accept_grant(signed)
    assert (grant.issuer, store.authorize(CALL).decision) == ("desk", "allow")
    assert store.accept_grant(signed) == grant
    assert store.grants()[0].uses == 1
    store.revoke(grant.id)
    assert store.accept_grant(signed).revoked_at
    assert (len(store.grants()), store.authorize(CALL).decision, store.verify().problems) == (
        1,
        "verify_first",
        [],
    )


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda: token(iss="stranger"), "not one that the host trusts"),
        (lambda: token(iss="de\0sk"), "not one that the host trusts"),
        (lambda: token(aud="staging"), "another audience"),
        (lambda: token(age=301), "max_age"),
        (lambda: token(age=-120), "future"),
        (lambda: token(nbf=time.time() + 120), "future"),
        (lambda: token(exp=time.time() - 1), "expired"),
        (lambda: token(iat=float("nan")), "iat"),
        (lambda: token(key=OTHER_PRIVATE), "signature"),
        (lambda: token(key=None, algorithm="none"), "signature"),
        (lambda: token(key="".join(PUBLIC.splitlines()[1:-1]), algorithm="HS256"), "signature"),
        (lambda: token(jti=None), "jti"),
        (lambda: token(exp=None), "exp"),
        (lambda: token(terms=None), "terms"),
        (lambda: token({**TERMS, "bound_to": "x"}), "set by the store"),
        (lambda: token({**TERMS, "max_use": 1}), "max_uses"),
        (lambda: token({**TERMS, "granted_by": "the director"}), "granted_by"),
        (lambda: "zqcanary", "well-formed"),
    ],
)
def test_a_token_that_is_not_right_is_refused_and_logged(store, make, why):
    with pytest.raises(GrantRefused, match=why):
        store.accept_grant(make())
    assert (store.grants(), store.log(event="accept")[0].outcome) == ([], "refused")
    assert "zqcanary" not in str(store.log())


def test_one_jti_is_one_grant(store):
    store.accept_grant(token())
    with pytest.raises(GrantRefused, match="jti"):
        store.accept_grant(token({**TERMS, "max_uses": 5}))


LIMITS = {
    "agent_id": [CALL["agent_id"], "intern"],
    "action_type": CALL["action_type"],
    "target_resource": "invoices/*",
    "namespace": "acme",
    "max_amount": 100,
    "currency": "EUR",
    "max_uses": 3,
    "max_lifetime": 3600,
}
WITHIN = {
    **TERMS,
    "target_resource": "invoices/2026/*",
    "namespace": "acme/eu",
    "max_total": 99.5,
    "currency": "EUR",
}


@pytest.mark.parametrize(
    "wider",
    [
        {"agent_id": "boss"},
        {"action_type": "delete"},
        {"target_resource": "*"},
        {"target_resource": "invoices-old/1"},
        {"namespace": "/"},
        {"namespace": "acme2"},
        {"max_total": 100.01},
        {"max_total": None, "currency": None},
        {"currency": "BTC"},
        {"max_uses": None},
        {"expires_at": None},
        {"expires_at": "2999-01-01"},
    ],
)
def test_terms_wider_than_the_host_allowed_the_issuer_are_refused(store, wider):
    store.trust_issuer("desk", PUBLIC, audience="prod", **LIMITS)
    with pytest.raises(GrantRefused, match="wider"):
        store.accept_grant(token({**WITHIN, **wider}))
    assert store.accept_grant(token(WITHIN)).namespace == "acme/eu"


def test_dropping_an_issuer_ends_its_grants_and_no_other(store):
    store.trust_issuer("other", PUBLIC, audience="prod")
    signed = token()
    store.delegate(store.accept_grant(signed).id, agent_id="intern")
    store.accept_grant(token({**TERMS, "agent_id": "aide"}, iss="other"))
    store.drop_issuer("desk")
    with pytest.raises(GrantRefused, match="trusts"):
        store.accept_grant(signed)
    with pytest.raises(GrantNotFound):
        store.drop_issuer("desk")
    store.trust_issuer("desk", PUBLIC, audience="prod")
    store.accept_grant(signed)
    assert [grant.state for grant in store.grants()] == ["live", "revoked", "revoked"]
    assert store.verify().problems == []


def test_verify_finds_an_issuer_that_was_changed_around_the_api(store):
    with store._engine.backend.write() as tx:
        tx.run("UPDATE issuers SET document = replace(document, 'prod', 'test')")
    assert store.verify().problems == ["the issuer 'desk' was changed or inserted around the API"]


@pytest.mark.parametrize("key", [PRIVATE, "not a key", None], ids=["private", "text", "none"])
def test_only_a_public_key_is_trusted(store, key):
    with pytest.raises(InvalidInput, match="public key"):
        store.trust_issuer("other", key, audience="prod")


def test_changing_any_byte_of_a_token_never_gives_another_grant():
    signed, rng = token({**TERMS, "expires_at": None}), random.Random(0)
    with Store(":memory:") as store:
        store.trust_issuer("desk", PUBLIC, audience="prod")
        for at, char in enumerate(signed):
            for other in (chr(ord(char) ^ 1), chr(rng.randrange(256)), ""):
                with suppress(GrantRefused):
                    store.accept_grant(signed[:at] + other + signed[at + 1 :])
        assert len(store.log(event="accept", limit=10_000)) > 2.9 * len(signed)
        grant = store.accept_grant(signed)
        assert ([listed.id for listed in store.grants()], grant.max_uses) == ([grant.id], 1)


def test_the_commands_take_a_grant_from_its_key_to_its_use(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call = "--agent bot --action refund --resource orders/17 --recipient ann --scope support"

    def run(command, **options):
        return CliRunner().invoke(cli, command.split(), catch_exceptions=False, **options)

    for command in (
        "init",
        "issuer keygen desk.pem desk.pub",
        "issuer trust desk desk.pub --audience prod --action refund",
    ):
        assert run(command).exit_code == 0
    signed = run(f"issuer sign desk desk.pem --audience prod {call} --expires-at 1h --max-uses 1").stdout
    assert [run("accept -", input=text).exit_code for text in (signed, signed[:-9])] == [0, 1]
    assert [run(f"authorize {call}").exit_code for _ in range(2)] == [0, 1]
    assert json.loads(run("issuer list --format json").stdout)["issuers"][0]["action_type"] == ["refund"]
    assert ("refund" in run("issuer list").stdout, run("export -o desk.pem").exit_code) == (True, 2)
    assert run("issuer drop desk").exit_code == 0
