"""Erasure reaches requests and grants, says what it left, and gives no agent a right."""

import pytest

from memstore import (
    ApprovalRequired,
    GrantNotFound,
    GrantRefused,
    InvalidInput,
    RequestNotFound,
    StoreCorrupt,
    sign_grant,
)
from memstore.authorize.issuer import new_key_pair
from memstore.storage.cipher import generate_key
from tests.at_rest import bytes_at_rest
from tests.authorize.examples import CALL, issue
from tests.authorize.test_tampering import sql
from tests.samples import RESTRICTED, holds

ADDRESS = "ines.roe@mailhaven.net"
NOTE = f"Her personal e-mail is {ADDRESS}"
TO_HER = {**CALL, "recipient": ADDRESS}


def ask(store, namespace, to="desk", body="Hello."):
    """File a request, and give its id."""

    @store.agent("mailer", namespace=namespace).guard(
        action_type="send", target_resource="mail", recipient="{to}", scope="support"
    )
    def send(to, body):
        raise AssertionError("the tool ran")

    with pytest.raises(ApprovalRequired) as caught:
        send(to, body)
    return caught.value.request_id


def ids(places):
    return {place.id for place in places}


def test_find_lists_every_place_and_each_can_be_erased(store, location):
    store.add(NOTE, id="note", namespace="acme", **RESTRICTED)
    requests = {ask(store, "acme", to=ADDRESS), ask(store, "agents/mailer", body={"cc": [ADDRESS.upper()]})}
    parent = issue(store, recipient=ADDRESS)
    grants = {
        parent.id,
        store.delegate(parent.id, agent_id="clerk").id,
        issue(store, target_resource=f"inbox/{ADDRESS}", namespace="globex").id,
        issue(store, granted_by=ADDRESS).id,
    }
    others = ask(store, "acme"), issue(store).id

    found = store.find(ADDRESS)
    assert [memory.id for memory in found] == ["note"]
    assert ids(found.elsewhere) == requests | grants
    assert not holds(ADDRESS, found.elsewhere)
    for place in found.elsewhere:
        assert {"request": store.forget_request, "grant": store.forget_grant}[place.kind](place.id).complete
    assert store.forget("note", namespace="acme").complete

    assert ADDRESS.encode() not in bytes_at_rest(location).lower()
    assert (ids(store.requests()), ids(store.grants())) == ({others[0]}, {others[1]})
    assert store.verify().problems == []


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("Write to José Müller,\n12 Elm Street.", "josé müller, 12 elm street"),
        ({"+44 7700 900418": True}, "07700-900-418"),
        ([48219377], "48219377"),
        (f"To: {ADDRESS}".encode(), ADDRESS),
    ],
)
def test_find_reads_an_argument_of_any_shape(store, argument, value):
    request = ask(store, "acme", body=argument)
    assert ids(store.find(value).elsewhere) == {request}


def test_find_in_a_tenant_looks_above_it_and_not_beside_it(store):
    above = {issue(store, recipient=ADDRESS, namespace=name).id for name in ("/", "org", "org/acme/eu")}
    issue(store, recipient=ADDRESS, namespace="org/acme2")
    store.set_role("writer", {"id": "notes", "action_types": ["draft"], "recipients": [ADDRESS]})
    assert ids(store.find(ADDRESS, namespace="org/acme").elsewhere) == {*above, "writer"}


def test_a_tenant_goes_with_its_requests_and_grants_and_its_neighbours_stay(store):
    for tenant in ("acme", "acme/eu", "acme2", "acme-x"):
        store.add("Prefers tea.", namespace=tenant)
        ask(store, tenant, to="customer-4")
        issue(store, recipient="customer-4", namespace=tenant, max_uses=2)
        assert store.authorize({**CALL, "recipient": "customer-4"}, namespace=tenant)
    erasure = store.forget_namespace("acme")
    assert (erasure.count, erasure.requests, erasure.grants, erasure.complete) == (2, 2, 2, True)
    assert {(grant.namespace, grant.uses) for grant in store.grants()} == {("acme2", 1), ("acme-x", 1)}
    assert {request.call["namespace"] for request in store.requests()} == {"acme2", "acme-x"}
    assert store.verify().problems == []


def test_answered_requests_go_too(store):
    store.approve_request(ask(store, "acme", to=ADDRESS))
    store.reject_request(ask(store, "acme"))
    erasure = store.forget_namespace("acme")
    assert (erasure.requests, erasure.grants, erasure.complete) == (2, 1, True)
    assert ask(store, "acme", to=ADDRESS)


def test_what_names_the_tenants_customer_outside_it_is_left_and_said(store):
    store.add(NOTE, id="a", namespace="org/acme", **RESTRICTED)
    store.update("a", namespace="org/acme", text="The account is customer-17, a subscriber.")
    ask(store, "org/acme", to="customer-23")
    left = {
        issue(store, recipient=ADDRESS).id,
        issue(store, recipient="customer-17", namespace="org").id,
        issue(store, recipient="customer-23").id,
        ask(store, "agents/mailer", body=f"Dear {ADDRESS}"),
    }
    for unrelated in ("customer-1", "subscriber"):
        issue(store, recipient=unrelated)
    erasure = store.forget_namespace("org/acme")
    assert (erasure.complete, ids(erasure.left)) == (False, left)
    assert not holds(ADDRESS, erasure, store.log())
    assert store.authorize(TO_HER)


def test_forgetting_a_memory_says_that_a_request_holds_its_value(store):
    store.add(NOTE, id="a", **RESTRICTED)
    store.add("Prefers tea.", id="b")
    request = ask(store, "acme", body=f"Send it to {ADDRESS}.")
    assert store.forget("b").complete
    erasure = store.forget("a")
    assert (erasure.count, erasure.complete, ids(erasure.left)) == (1, False, {request})
    assert store.request(request)


def test_an_agent_cannot_test_a_guess_by_forgetting(store):
    issue(store, recipient=ADDRESS)
    bot = store.agent("bot")
    assert bot.forget(bot.add(NOTE, **RESTRICTED).id).complete


def test_erasing_a_delegate_refills_no_budget(store):
    parent = issue(store, recipient=ADDRESS, max_uses=2)
    for erase in (lambda _: store.forget_namespace("acme"), store.forget_grant):
        child = store.delegate(parent.id, agent_id="clerk", namespace="acme")
        assert store.authorize({**TO_HER, "agent_id": "clerk"}, namespace="acme")
        erasure = erase(child.id)
        assert (erasure.grants, erasure.complete, ids(erasure.left)) == (1, False, {parent.id})
    assert not store.authorize(TO_HER)
    assert store.verify().problems == []


def test_delegates_go_with_their_grant(store):
    parent = issue(store, max_uses=5)
    store.delegate(store.delegate(parent.id, agent_id="clerk").id, agent_id="intern", namespace="acme")
    assert store.authorize({**CALL, "agent_id": "intern"}, namespace="acme")
    assert (store.forget_grant(parent.id).grants, store.grants()) == (3, [])
    assert not store.authorize({**CALL, "agent_id": "intern"}, namespace="acme")
    with pytest.raises(GrantNotFound):
        store.revoke(parent.id)
    assert store.verify().problems == []


@pytest.mark.parametrize("decision", ["block", "verify_first"])
def test_a_restriction_that_holds_an_outer_grant_back_stays_until_it_is_revoked(store, decision):
    issue(store)
    needed = issue(store, decision=decision, namespace="acme")
    issue(store, decision=decision, namespace="acme", recipient="vendor:loom")
    for erasure in (store.forget_namespace("acme"), store.forget_grant(needed.id)):
        assert (erasure.complete, ids(erasure.left)) == (False, {needed.id})
        assert store.authorize(CALL, namespace="acme").decision == decision
    store.revoke(needed.id)
    assert store.forget_namespace("acme").complete
    assert len(store.grants()) == 1


def test_clearing_an_agents_home_lifts_none_of_its_blocks(store):
    issue(store, namespace="default")
    block = issue(store, decision="block", namespace="agents/payer")
    assert ids(store.forget_namespace("agents/payer").left) == {block.id}
    assert store.authorize(CALL).decision == "block"


def test_a_token_is_not_accepted_again_once_its_grant_is_erased(store):
    private_key, public_key = new_key_pair()
    store.trust_issuer("desk", public_key, audience="shop")
    terms = {**TO_HER, "namespace": "acme", "max_uses": 1}
    token = sign_grant(terms, private_key, issuer="desk", audience="shop")
    store.accept_grant(token)
    assert store.authorize(TO_HER, namespace="acme")
    assert store.forget_namespace("acme").complete
    store.compact()
    store.rotate_key(generate_key())
    with pytest.raises(GrantRefused, match="erased"):
        store.accept_grant(token)
    store.drop_issuer("desk")
    assert store.verify().problems == []


def test_the_reason_for_an_erasure_does_not_keep_the_recipient(store):
    grant = issue(store, recipient="customer-17")
    issue(store, recipient="customer-23", namespace="acme")
    with store.attributed(reason="customer-17 asked"):
        store.forget_grant(grant.id)
    with store.attributed(reason="customer-23 asked"):
        store.forget_namespace("acme")
    assert [entry.detail["reason"] for entry in store.log(event="forget-grant")] == [
        "[pii withheld] asked"
    ] * 2


def test_an_unknown_id_is_an_error(store):
    with pytest.raises(GrantNotFound):
        store.forget_grant("grant-0")
    with pytest.raises(RequestNotFound):
        store.forget_request("request-0")
    with pytest.raises(InvalidInput):
        store.forget_grant(None)


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("DELETE FROM grants WHERE digest = ''", "was removed"),
        ("UPDATE grants SET live_until = 0 WHERE digest = ''", "was changed"),
        (
            "UPDATE grants SET doc = NULL, digest = '', match_key = 0, "
            "live_until = (SELECT min(live_until) FROM grants)",
            "was removed",
        ),
    ],
)
def test_verify_tells_an_erasure_from_a_removal_around_the_api(store, statement, problem):
    store.forget_grant(issue(store).id)
    issue(store, decision="block")
    sql(store, statement)
    (found,) = store.verify().problems
    assert problem in found


@pytest.mark.parametrize("attack", ["reword", "swap", "zero", "remove"])
def test_whoever_writes_only_the_contents_cannot_lift_a_block(store, attack):
    allow, block = issue(store), issue(store, decision="block")
    with store._engine.writing() as session:
        docs = dict(session.tx.all("SELECT id, doc FROM grants"))
        terms = session.contents.get(docs[allow.id if attack == "swap" else block.id])
        forged = session.contents.put(terms.replace(b'"block"', b'"allow"'))
    doc = docs[block.id]
    if attack == "remove":
        sql(store, "DELETE FROM contents WHERE doc = ?", doc)
    elif attack == "zero":
        sql(store, "UPDATE contents SET body = ? WHERE doc = ?", bytes(9), doc)
    else:
        sql(
            store,
            "UPDATE contents SET body = (SELECT body FROM contents WHERE doc = ?) WHERE doc = ?",
            forged,
            doc,
        )
    for verb in (lambda: store.authorize(CALL), lambda: store.rotate_key(generate_key())):
        with pytest.raises(StoreCorrupt):
            verb()
    assert store.verify().problems == [f"grant {block.id} was changed around the API"]
    assert ids(store.find("anything").elsewhere) == {block.id}


@pytest.mark.parametrize("first_key", [None, generate_key()], ids=["plain", "encrypted"])
def test_a_new_key_reseals_grants_and_requests(open_store, location, first_key):
    store = open_store(key=first_key)
    issue(store, recipient=ADDRESS, max_uses=2)
    issue(store, recipient=ADDRESS, decision="block", namespace="acme")
    request = ask(store, "acme", body=ADDRESS)
    assert store.authorize(TO_HER)
    head = store.verify().head

    def keys():
        with store._engine.reading() as session:
            return set(session.tx.all("SELECT match_key FROM grants"))

    before = keys()
    store.rotate_key(generate_key())
    assert before.isdisjoint(keys())
    assert ADDRESS.encode() not in bytes_at_rest(location)
    assert store.request(request).arguments["body"] == ADDRESS
    assert store.authorize(TO_HER, namespace="acme").decision == "block"
    assert "differs in recipient" in store.authorize(CALL).reasons[1]
    assert [store.authorize(TO_HER).allowed for _ in range(2)] == [True, False]
    assert store.verify(head=head).problems == []
