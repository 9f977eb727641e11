"""The verbs that answer a screen's questions agree with what then happens."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from memstore import ApprovalRequired, InvalidInput, UnknownNamespace

SECRET, CONTACT = "The VPN password is plum7Kettle.", "Ana's e-mail is ana.reis@mailbox.org."
PAY = {"action_type": "pay", "target_resource": "bills/7", "recipient": "bank", "scope": "bills"}


@pytest.fixture
def store(open_store):
    return open_store(mode="quarantine")


def payer(agent, **recipe):
    @agent.guard(**PAY, amount="{amount}", currency="{currency}", **recipe)
    def pay(amount, currency="EUR", note=""):
        return True

    def try_to_pay(*arguments):
        with suppress(ApprovalRequired):
            return pay(*arguments)

    return try_to_pay


def test_the_queue_lists_what_matches_and_refuses_a_misspelling(store):
    bot = store.agent("bot", namespace="tenants/loom")
    bot.add_many([{"text": SECRET, "id": "vpn"}, {"text": CONTACT, "id": "ana"}])
    payer(bot)(5, "EUR", CONTACT)
    [call], [vpn, ana] = store.requests(), (held.ticket for held in store.held(oldest_first=True))

    def tickets(**filters):
        return [item.ticket for item in store.queue(**filters)]

    assert tickets() == tickets(namespace="tenants", writer="bot") == [call.id, vpn, ana]
    assert tickets(sensitivity="pii") == [call.id, ana] and tickets(kind="memories") == [vpn, ana]
    assert tickets(writer="crm") == tickets(namespace="elsewhere") == []
    for filters, problem in (
        ({"namespace": "tenants/lom"}, "tenants/loom"),
        ({"sensitivity": "pi"}, "one of"),
    ):
        with pytest.raises(InvalidInput, match=problem):
            store.queue(**filters)


def test_in_a_batch_each_item_is_answered_once_and_a_stale_one_stops_no_other(store):
    store.add_many([{"text": CONTACT, "id": name} for name in "abc"])
    store.add(SECRET, id="d", supersedes="c")
    a, b, c, d = store.held()
    store.update("b", priority="low")
    answers = store.answer_many("approve", [d, a, a, b, c])
    assert [answer.outcome for answer in answers] == ["approved", "approved", "stale", "stale", "approved"]
    assert [store.get(name).version for name in "ad"] == [2, 2] and store.get("c").status == "superseded"
    assert store.verify().ok


@pytest.mark.parametrize("mode", ["quarantine", "shadow"])
@pytest.mark.parametrize(
    "fields", [{}, {"status": "archived"}, {"expires_at": datetime.now(UTC) - timedelta(hours=1)}]
)
def test_what_a_held_memory_would_be_once_approved_is_what_it_becomes(store, mode, fields):
    store.add(SECRET, id="vpn", **fields)
    store.configure(mode=mode)
    [held] = store.held()
    store.approve("vpn")
    assert held.once_approved == store.viewer.standing("vpn")
    hits = store.agent("bot", namespace="default").recall("vpn").hits
    assert [hit.action for hit in hits] == ([] if fields else [held.once_approved.action])


def test_a_request_whose_value_or_memory_has_gone_would_be_blocked(store):
    bot = store.agent("bot", mode="repair")
    bot.add(SECRET, id="vpn")
    payer(bot, values=["note"])(5, "EUR", bot.get("vpn").values[0].ref)
    with pytest.raises(ApprovalRequired):
        bot.reveal("vpn")
    assert [request.answer_now.decision for request in store.requests()] == ["verify_first"] * 2
    bot.forget("vpn")
    assert [request.answer_now.decision for request in store.requests()] == ["block"] * 2


def test_every_grant_counts_its_own_and_its_delegates_calls_by_currency(store):
    parent = store.grant(agent_id="bot", expires_at=None, **PAY)
    child = store.delegate(parent.id, agent_id="aide", max_uses=5)
    for name, *arguments in (("bot", 1.1), ("bot", 1.1), ("aide", 3, "USD"), ("bot", 2, CONTACT)):
        assert payer(store.agent(name))(*arguments)
    store.authorize({**PAY, "agent_id": "bot", "amount": 9, "currency": "EUR"}, dry_run=True)
    assert [(grant.uses, grant.spent) for grant in store.grants()] == [
        (1, {"USD": 3}),
        (4, {"EUR": Decimal("2.2"), "USD": 3, "": 2}),
    ]
    assert [store.revoke(grant.id) for grant in (parent, parent, child)] == [True, False, False]


def test_the_preview_of_an_erasure_is_what_it_does_and_changes_nothing(store):
    bot = store.agent("bot", namespace="tenants/loom/ana")
    bot.add_many([{"text": "Prefers tabs."}, {"text": SECRET}])
    payer(bot)(5)
    store.grant(agent_id="bot", expires_at=None, **PAY)
    for decision in ("allow", "block"):
        store.grant(agent_id="bot", expires_at=None, namespace="tenants/loom", decision=decision, **PAY)
    policy = {"memory_type": "policy", "allowed_action_hint": "block", "governs": {"any_terms": ["bills"]}}
    store.add("Hands off the bills.", namespace="tenants/loom", **policy)
    head = store.log()[0]
    preview = store.forget_namespace("tenants/loom", dry_run=True)
    with pytest.raises(UnknownNamespace):
        store.forget_namespace("tenants/lom", dry_run=True)
    assert store.log()[0] == head
    assert (preview.count, preview.requests, preview.grants, len(preview.left)) == (2, 1, 1, 2)
    assert preview == store.forget_namespace("tenants/loom")


def test_an_erasure_does_not_log_a_name_that_the_log_was_spared(open_store):
    store = open_store(mode="shadow")
    store.add("Prefers tabs.", namespace="users/ana.reis@mailbox.org")
    assert store.forget_namespace("users/ana.reis@mailbox.org").count == 1
    assert "mailbox" not in str(store.log())
