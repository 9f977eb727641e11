"""No listing shows a value without a log entry, and no class is waived that was not chosen."""

import pytest
from click.testing import CliRunner

from memstore import InvalidInput, Store
from memstore.cli import cli
from tests.authorize.examples import CALL
from tests.samples import PASSWORD, VPN_NOTE, holds

ADDRESS = "ana.reis@mailbox.org"


def grant_to(store, recipient):
    terms = {name: CALL[name] for name in ("agent_id", "action_type", "target_resource", "scope")}
    return store.grant(**terms, recipient=recipient, expires_at=None)


def disclosed(store):
    return [entry.detail for entry in store.log(event="disclose")]


def test_listing_grants_logs_those_that_hold_a_value_or_withholds_it(store):
    grant_to(store, "billing-team")
    assert (len(store.grants()), disclosed(store)) == (1, [])
    grant = grant_to(store, ADDRESS)
    assert [one.recipient for one in store.grants(withheld=True)] == ["[pii withheld]", "billing-team"]
    assert disclosed(store) == []
    assert (store.grants()[0].recipient, disclosed(store)) == (ADDRESS, [{"grants": [grant.id]}])
    assert not holds(ADDRESS, store.log())


def test_a_delegate_that_shows_its_parents_recipient_is_logged(store):
    grant = store.delegate(grant_to(store, ADDRESS).id, agent_id="helper")
    assert (grant.recipient, disclosed(store)) == (ADDRESS, [{"grants": [grant.id]}])


def test_listing_roles_and_issuers_logs_those_that_hold_a_value(store):
    ed25519 = pytest.importorskip("cryptography.hazmat.primitives.asymmetric.ed25519")
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    key = ed25519.Ed25519PrivateKey.generate().public_key()
    pem = key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    store.trust_issuer("desk", pem, audience="shop", recipient=[ADDRESS])
    store.set_role("mailer", {"id": "mail", "action_types": ["send"], "recipients": [ADDRESS]})
    assert (store.roles()["mailer"].recipients, store.issuers()[0].recipient) == ((ADDRESS,), (ADDRESS,))
    assert disclosed(store) == [{"issuers": ["desk"]}, {"roles": ["mailer"]}]


@pytest.mark.parametrize("flags", [[], ["--format", "json"], ["--withheld"]])
def test_the_grants_command_withholds_or_logs(tmp_path, flags):
    with Store(db := str(tmp_path / "a.db")) as store:
        grant_to(store, ADDRESS)
        result = CliRunner().invoke(cli, ["grants", "--db", db, *flags])
        is_shown = "--withheld" not in flags
        assert (result.exit_code, ADDRESS in result.output, len(disclosed(store))) == (0, is_shown, is_shown)


def test_neither_the_prompt_nor_answer_many_picks_a_class_to_waive(tmp_path):
    with Store(db := str(tmp_path / "a.db"), mode="quarantine") as store:
        store.add(f"{VPN_NOTE} Her e-mail is {ADDRESS}", id="a")
        for sensitivity in (None, ""):
            with pytest.raises(InvalidInput, match="class"):
                store.answer_many("waive", store.held(), sensitivity=sensitivity, reason="Ours.")
        CliRunner().invoke(cli, ["review", "--db", db], input="w\n\npii\nOurs.\n")
        assert store.get("a").classes == ("credential",)
        assert not holds(PASSWORD, store.get("a"))
