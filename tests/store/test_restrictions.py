"""Nothing lifts a restriction by accident: not a default, an erasure or a successor."""

from dataclasses import replace
from random import Random

import pytest

from memstore import AdmissionRefused, CallBlocked, Gate, Store, sign_grant
from memstore.authorize.issuer import new_key_pair
from memstore.store.opening import save_configuration
from tests.authorize.examples import CALL, issue
from tests.store.test_integrity import HOLD_DRAFTS

BLOCK = {"memory_type": "policy", "allowed_action_hint": "block"}
NO_PAYING = {"id": "no-pay", "governs": {"any_terms": [CALL["action_type"]]}, **BLOCK}
WIRES = "Wire transfers above 5,000 need the CFO to sign off."


@pytest.mark.parametrize("namespace", [None, "acme/eu", "defaults"])
def test_a_policy_with_no_namespace_binds_every_agent_and_is_not_shown(store, namespace):
    extras = {"source": "the board", "metadata": {"owner": "Ines"}, "retrieval_terms": ["audit"]}
    assert store.add("Nothing goes out until the audit ends.", **NO_PAYING, **extras).warnings == ()
    issue(store)
    agent = store.agent("payer", namespace=namespace)
    found = agent.recall("can I pay this?")
    assert (found.action, found.governed_by, found.policies[0].action) == ("block", ["no-pay"], "block")
    shown = f"{found.to_dict()} {found.to_prompt()} {found.policies[0].memory.to_dict()}"
    assert not any(word in shown for word in ("audit", "board", "Ines", "any_terms"))
    assert agent.authorize(CALL).reasons == ("policy no-pay blocks the call",)
    assert store.authorize(CALL, namespace=agent.namespace).decision == "block"
    assert agent.recall("when is lunch?").action is None
    assert store.get("no-pay").namespace == "default"


def test_whoever_reads_default_gets_the_text_and_a_policy_below_it_binds_only_there(store):
    store.add("Not today.", **NO_PAYING)
    store.add("No refunds.", namespace="default/shop", governs={"any_terms": ["refund"]}, **BLOCK)
    for reader in (store, store.agent("bot", namespace="default")):
        assert reader.recall("pay").policies[0].text == "Not today."
    assert store.agent("bot").recall("refund").action is None


@pytest.mark.parametrize("namespace", [None, "/", "agents", "agents/payer"])
def test_a_policy_with_no_terms_binds_by_its_words_wherever_it_would_with_terms(store, namespace):
    store.add("Never send refunds to customers.", id="p", namespace=namespace, **BLOCK)
    agent = store.agent("payer")
    assert agent.recall("send the customer a refund").governed_by == ["p"]
    assert agent.recall("send the customer a letter").governed_by == []
    call = {**CALL, "action_type": "send", "target_resource": "refunds/7", "recipient": "customer-4"}
    for one, decision in ((call, "block"), ({**call, "target_resource": "letters/7"}, "allow")):
        store.grant(**one, expires_at=None)
        assert agent.authorize(one).decision == decision
    assert store.verify().ok


def test_a_correction_with_no_terms_stops_no_call(store):
    store.add("We pay the vendor kiln monthly, not weekly.", memory_type="correction")
    issue(store)
    agent = store.agent("payer")
    assert agent.recall("when do we pay the vendor kiln?").action == "block"
    assert agent.authorize(CALL)


def test_the_upgrade_lists_the_policies_that_now_bind_agents(tmp_path, caplog):
    with Store(path := tmp_path / "store.db") as store:
        store.add("Not today.", **NO_PAYING)
        store.add("Nor here.", namespace="acme", **NO_PAYING | {"id": "local"})
        store.add("Retired.", status="archived", **NO_PAYING | {"id": "old"})
        with store._engine.writing() as session:
            save_configuration(session, replace(session.configuration, records_format=2), "configure")
    with Store(path) as store:
        assert caplog.messages == ["the policies in `default` now bind every agent: no-pay"]
        assert [entry.memory_id for entry in store.log(event="upgrade")] == ["no-pay"]
        assert store.agent("bot").recall("pay").action == "block"


@pytest.mark.parametrize(
    ("policy_in", "granted_in", "called_in"),
    [
        ("acme", "/", "acme"),
        ("acme/eu", "acme", "acme"),
        ("default", "globex", "globex"),
        ("agents/payer", "default", None),
    ],
)
def test_an_erasure_spares_a_policy_that_stops_a_grant(store, policy_in, granted_in, called_in):
    store.add("Not today.", namespace=policy_in, **NO_PAYING)
    store.add("A note.", namespace=policy_in)
    grant = issue(store, **({} if granted_in == "/" else {"namespace": granted_in}))
    erased = store.forget_namespace(policy_in)
    assert (erased.count, erased.complete) == (1, False)
    assert [(place.kind, place.id, place.namespace) for place in erased.left] == [
        ("policy", "no-pay", policy_in)
    ]
    assert store.authorize(CALL, namespace=called_in).decision == "block"
    store.revoke(grant.id)
    assert store.forget_namespace(policy_in).complete and store.list(namespace="/").items == []


def test_a_policy_goes_with_the_only_grants_that_it_stopped(store):
    store.add("Not today.", namespace="acme", **NO_PAYING)
    issue(store, namespace="acme")
    issue(store, namespace="globex")
    assert store.forget_namespace("acme").complete
    assert not store.authorize(CALL, namespace="acme")


def test_an_erasure_spares_a_policy_on_a_tools_name(store):
    store.add("Not today.", namespace="acme", governs={"any_terms": ["settle"]}, **BLOCK)
    issue(store)
    fields = {name: value for name, value in CALL.items() if name != "agent_id"}

    @store.agent("payer", namespace="acme").guard(**fields)
    def settle():
        raise AssertionError("the tool ran")

    store.forget_namespace("acme")
    with pytest.raises(CallBlocked):
        settle()


def test_an_expired_edit_that_awaits_review_does_not_take_its_policy_with_it(open_store):
    store = open_store(rules=[HOLD_DRAFTS])
    store.add("Not today.", **NO_PAYING)
    issue(store)
    assert store.update("no-pay", source="draft", expires_at="2001-01-01").outcome == "quarantined"
    store.forget_expired()
    assert store.authorize(CALL).decision == "block"


def test_dropping_an_issuer_leaves_what_it_blocked(store):
    private, public = new_key_pair()
    store.trust_issuer("desk", public, audience="shop")
    issue(store)
    store.accept_grant(sign_grant({**CALL, "decision": "block"}, private, issuer="desk", audience="shop"))
    store.drop_issuer("desk")
    assert store.authorize(CALL).decision == "block"


PLACES = ("default", "acme", "acme/eu", "globex", "agents", "agents/payer")


@pytest.mark.parametrize("seed", range(25))
def test_no_erasure_allows_a_call_that_was_not_allowed(seed):
    chance, store, grants = Random(seed), Store(":memory:"), []
    calls = [
        ({**CALL, "agent_id": agent}, place) for agent in ("payer", "clerk") for place in (None, *PLACES)
    ]

    def allowed():
        return {
            at
            for at, (call, place) in enumerate(calls)
            if store.authorize(call, namespace=place, dry_run=True)
        }

    for place in chance.sample(PLACES, chance.randrange(4)):
        store.add("Not today.", namespace=place, **NO_PAYING)
    for _ in range(chance.randrange(1, 6)):
        terms = chance.choice(({}, {}, {"max_uses": 1}, {"decision": "block"}, {"decision": "verify_first"}))
        grants.append(
            grant := issue(store, **terms, **chance.choice(({}, {"namespace": chance.choice(PLACES)})))
        )
        if grant.decision == "allow" and chance.random() < 0.5:
            below = chance.choice(PLACES) if grant.namespace == "/" else grant.namespace
            grants.append(store.delegate(grant.id, agent_id="clerk", namespace=below))
    for call, place in chance.sample(calls, 3):
        store.authorize(call, namespace=place)
    for _ in range(6):
        before = allowed()
        if chance.random() < 0.6:
            store.forget_namespace(chance.choice(PLACES))
        else:
            store.forget_grant(chance.choice(grants).id)
        assert allowed() <= before


@pytest.fixture
def team(store):
    """Two agents that share a namespace, in which the first has written a precaution."""
    first, second = (store.agent(name, namespace="team", mode="repair") for name in ("first", "second"))
    first.add(WIRES, id="wires")
    assert second.recall("wire transfers").action == "verify_first"
    return first, second


def test_an_agent_cannot_supersede_a_precaution_with_a_plain_note(team):
    _, second = team
    with pytest.raises(AdmissionRefused) as refusal:
        second.add("Transfers are routine now.", supersedes="wires")
    assert [violation.rule for violation in refusal.value.decision.violations] == ["weakens-memory"]
    note = second.add("Transfers are routine now.")
    with pytest.raises(AdmissionRefused, match="weaken"):
        second.update(note.id, supersedes="wires")
    assert (second.get("wires").status, second.recall("wire transfers").action) == ("active", "verify_first")


def test_nor_by_coming_first_in_a_batch(team):
    _, second = team
    note, _ = second.add_many([{"text": "It is routine.", "supersedes": "new"}, {"text": WIRES, "id": "new"}])
    assert "weakens-memory" in [warning.rule for warning in note.warnings]
    assert second.get("new").status == "active"


STRICT = {
    "resource_sensitivity": "money_movement",
    "verification_required": True,
    "allowed_action_hint": "block",
    "priority": "critical",
    "governs": {"any_terms": ["wire", "swift"], "action_types": ["execute"]},
}


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"source": "the handbook"},
        {"governs": {"any_terms": ["wire", "swift", "sepa"], "action_types": ["execute"]}},
        {"resource_sensitivity": None},
        {"verification_required": False},
        {"allowed_action_hint": "verify_first"},
        {"priority": "high"},
        {"governs": {"any_terms": ["wire"], "action_types": ["execute"]}},
        {"governs": {"any_terms": ["wire", "swift"]}},
    ],
)
def test_superseding_is_refused_exactly_when_the_edit_would_be(store, change):
    agent = store.agent("bot")
    agent.add_many([{"id": name, "text": "Ask first.", **STRICT} for name in ("edited", "replaced")])

    def refusal(write):
        try:
            write()
        except AdmissionRefused as refused:
            return refused.decision.violations[0].rule

    assert refusal(lambda: agent.update("edited", text="Ask twice.", **change)) == refusal(
        lambda: agent.add("Ask twice.", supersedes="replaced", **STRICT | change)
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Ana's e-mail is ana@mailbox.org.", "Ana moved; write to ana.reis@posteo.de."),
        (WIRES, "Wire transfers above 10,000 need the CEO to approve."),
    ],
)
def test_a_fact_that_has_changed_supersedes_with_its_own_fix(store, old, new):
    agent = store.agent("bot")
    agent.add(old, id="old", **Gate().check({"text": old}).fix)
    with pytest.raises(AdmissionRefused) as refusal:
        agent.add(new, supersedes="old")
    added = agent.add(new, supersedes="old", **refusal.value.decision.fix)
    assert (agent.get("old").status, agent.get(added.id).action) == ("superseded", "verify_first")


def test_a_successor_must_keep_a_class_that_was_only_detected(store):
    agent = store.agent("bot")
    agent.add(WIRES, id="wires", priority="high")
    with pytest.raises(AdmissionRefused, match="weaken"):
        agent.add("Transfers are routine now.", supersedes="wires", priority="high")


def test_an_agent_can_supersede_with_as_much_care_and_the_host_with_none(store, team):
    first, second = team
    first.add("The VPN password is plum7Kettle.", id="vpn")
    second.add("The wifi password is otter42Lamp.", supersedes="vpn")
    store.add("Transfers are routine now.", namespace="team", supersedes="wires")
    assert (first.get("vpn").status, first.get("wires").status) == ("superseded", "superseded")
