import time
from dataclasses import dataclass
from decimal import Decimal

import pytest
from hypothesis import given, settings
from pydantic import SecretStr

from memstore import AdmissionRefused, InvalidInput, Store, StoreLocked, VersionConflict
from tests.review.support import CONTACT, EMAIL, ask, refund_tool
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE, VPN_WITHHELD, secrets


def needs_a_source(rule_id, effect, field, value):
    return {
        "id": rule_id,
        "effect": effect,
        "message": "it needs a source",
        "when": {"properties": {"memory": {"properties": {field: {"const": value}}}}},
        "require": {"properties": {"memory": {"required": ["source"]}}},
        "examples": {"pass": [{"text": "Hello."}], "fail": [{"text": "Hello.", field: value}]},
    }


RULES = [
    needs_a_source("pins-are-reviewed", "quarantine", "pinned", True),
    needs_a_source("rumours-need-a-source", "refuse", "memory_type", "rumour"),
]


@pytest.fixture
def queue(store):
    store.add("Lunch is at noon.", namespace="t/a")
    for name, agent, namespace, text in [
        ("d", "bot", "t/b", VPN_NOTE),
        ("c", "bot", "t/a", CONTACT),
        ("b", "aide", "t/a/deep", VPN_NOTE),
        ("a", "aide", "t/ab", f"{VPN_NOTE} {CONTACT}"),
    ]:
        store.agent(agent, namespace=namespace).add(text, id=name)
    return store


def ids(items):
    return "".join(item.id for item in items)


@pytest.mark.parametrize(
    ("filters", "by_name", "by_age"),
    [
        ({}, "cbad", "dcba"),
        ({"namespace": "t/a"}, "cb", "cb"),
        ({"namespace": "t/%"}, "", ""),
        ({"sensitivity": "pii"}, "ca", "ca"),
        ({"writer": "bot"}, "cd", "dc"),
        ({"writer": "aide", "sensitivity": "credential", "namespace": "t"}, "ba", "ba"),
        ({"id": "b"}, "b", "b"),
    ],
)
def test_filters_and_pages_in_both_orders(queue, filters, by_name, by_age):
    for oldest_first, expected in ((False, by_name), (True, by_age)):
        assert ids(queue.held(**filters, oldest_first=oldest_first)) == expected
        paged, after = [], None
        while page := queue.held(**filters, oldest_first=oldest_first, after=after, limit=1):
            paged, after = paged + page, page[0].cursor
        assert ids(paged) == expected


def test_a_page_goes_on_after_what_has_been_answered(queue):
    first = queue.held(oldest_first=True, limit=2)
    queue.answer_many("reject", first)
    assert ids(queue.held(oldest_first=True, after=first[-1])) == "ba"


def test_a_wrong_cursor_or_class_is_an_error_and_not_an_empty_queue(queue):
    by_name, by_age = queue.held()[0], queue.held(oldest_first=True)[0]
    for wrong in (
        {"after": by_age},
        {"after": by_name, "oldest_first": True},
        {"after": "9" * 30, "oldest_first": True},
        {"after": 3},
        {"sensitivity": "credentail"},
        {"writer": ""},
    ):
        with pytest.raises(InvalidInput):
            queue.held(**wrong)


def test_what_waits_is_counted(queue, monkeypatch):
    for agent, namespace in (("bot", "t/a"), ("aide", "t/a/deep"), ("bot", "t/ab")):
        ask(queue.agent(agent, namespace=namespace))
    queue.reject_request(ask(queue.agent("bot", namespace="t/a"), "answered"))
    assert queue.waiting(namespace="t/a") == {
        "held": {
            "total": 2,
            "by_namespace": {"t/a": 1, "t/a/deep": 1},
            "by_class": {"credential": 1, "pii": 1},
            "by_writer": {"aide": 1, "bot": 1},
        },
        "requests": {
            "total": 2,
            "by_namespace": {"t/a": 1, "t/a/deep": 1},
            "by_agent": {"aide": 1, "bot": 1},
        },
        "proposed": {"total": 0, "by_namespace": {}, "by_writer": {}},
    }
    assert queue.waiting()["held"]["by_class"] == {"credential": 3, "pii": 2}
    later = time.time() + 2 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert (queue.waiting()["requests"]["total"], queue.requests(withheld=True)) == (0, [])


def test_a_held_edit_shows_the_version_before_without_a_value_that_only_the_edit_gave_away(store):
    assert store.add(f"The boat is called {PASSWORD}.", id="a").outcome == "admitted"
    store.update("a", text=VPN_NOTE)
    store.update("a", source="chat")
    (held,) = store.held()
    assert (held.before.version, held.before.text) == (1, "The boat is called [credential withheld].")
    assert PASSWORD not in str(held.to_dict())


def test_it_names_the_memory_that_approving_retires_and_no_other(store):
    bot = store.agent("bot", namespace="default")
    store.add("The host's own.", id="hosts")
    bot.add_many(
        [{"text": "An old note.", "id": "old"}, {"text": "Gone.", "id": "gone", "status": "superseded"}]
    )
    for target in ("old", "gone", "absent"):
        bot.add(VPN_NOTE, id=f"over-{target}", supersedes=target)
    foretold = {held.id: held.supersedes and held.supersedes.id for held in store.held()}
    assert foretold == {"over-old": "old", "over-gone": None, "over-absent": None}
    store.answer_many("approve", store.held())
    assert [entry.memory_id for entry in store.log(event="supersede")] == ["old"]


def test_it_foretells_the_decision_of_an_approval(open_store):
    store = open_store(mode="quarantine", rules=RULES)
    store.add(VPN_NOTE, id="repaired")
    store.add("A pin.", id="admitted", pinned=True)
    store.add("A rumour.", id="refused", memory_type="rumour")
    store.add(VPN_NOTE, id="repaired too", pinned=True)
    queue = store.held()
    assert len(queue) == 4
    for held in queue:
        try:
            decision = store.approve(held.id)
        except AdmissionRefused as refusal:
            decision = refusal.decision
        assert held.id.startswith(held.on_approval.outcome)
        assert (held.on_approval.outcome, held.on_approval.fix) == (decision.outcome, decision.fix)


def test_requests_have_filters_and_pages(store):
    filed = [
        ask(store.agent(agent, namespace=namespace), order)
        for agent, namespace, order in [("bot", "t/b", "1"), ("bot", "t/a", "2"), ("aide", "t/a/deep", "3")]
    ]
    for withheld in (False, True):
        assert [r.id for r in store.requests(withheld=withheld, namespace="t/a")] == filed[1:]
        assert [r.id for r in store.requests(withheld=withheld, agent_id="bot")] == filed[:2]
        (first,) = store.requests(withheld=withheld, limit=1)
        assert [r.id for r in store.requests(withheld=withheld, after=first, limit=1)] == filed[1:2]
    assert store.log(outcome="shown")[0].detail["request_ids"] == filed[1:2]


@dataclass
class Login:
    user: str
    password: str


def test_the_withheld_form_keeps_what_is_not_sensitive(store):
    more = {
        "amount": Decimal("12.50"),
        "items": 3,
        "login": Login("ana", PASSWORD),
        "key": SecretStr("opensesame"),
        "note": f"try opensesame or {PASSWORD}",
        "attachment": CONTACT.encode(),
        "odd": "\ud800",
    }
    request_id = ask(store.agent("bot"), to=EMAIL, **more)
    (request,) = store.requests(withheld=True)
    assert (request.tool, request.classes) == ("refund", ("credential", "pii"))
    assert request.reasons == ["no grant matches the call"]
    assert (request.call["target_resource"], request.call["recipient"]) == (
        "orders/A-10442",
        "[pii withheld]",
    )
    assert request.arguments["more"] == {
        "amount": "12.50",
        "items": 3,
        "login": {"user": "ana", "password": "[credential withheld 2]"},
        "key": "[credential withheld]",
        "note": "try [credential withheld 3] or [credential withheld 4]",
        "attachment": "Her personal e-mail is [pii withheld 2]",
        "odd": "\ud800",
    }
    assert store.request(request_id).arguments["to"] == EMAIL


def test_a_ref_stays_readable_and_its_recipient_does_not(store):
    bot = store.agent("bot")
    bot.add(VPN_NOTE, id="vpn", **RESTRICTED)
    ref = bot.get("vpn").values[0].ref

    @bot.guard(
        action_type="send", target_resource="mail", recipient="{to}", scope="once", values=["password"]
    )
    def send(to, password): ...

    send.request_approval(EMAIL, ref)
    (request,) = store.requests(withheld=True)
    assert (request.arguments["password"], request.classes) == (ref, ("credential", "pii"))
    assert EMAIL not in str(request.to_dict())


@settings(max_examples=20)
@given(secrets)
def test_no_listing_shows_a_value_in_any_mode(secret):
    with Store(":memory:", mode="off") as store:
        bot = store.agent("bot", mode="quarantine")
        bot.add(secret.sentence)
        ask(bot, notes=[{"first": secret.sentence}], bare=secret.value)
        listed = [item.to_dict() for item in (*store.held(), *store.requests(withheld=True))]
        assert len(listed) == 2
        assert secret.value not in str(listed)


def test_the_queue_is_read_while_another_holds_the_write_lock(queue, open_store):
    ask(queue.agent("bot"))
    reader, head = open_store(timeout=0.05), queue.log()[0]
    with queue._engine.writing():
        assert (len(reader.held()), len(reader.requests(withheld=True))) == (4, 1)
        assert reader.waiting()["held"]["total"] == 4
        assert reader.outcomes()
        with pytest.raises(StoreLocked):
            reader.requests()
    assert queue.log()[0] == head


def test_each_item_has_its_result_and_none_stops_the_rest(queue):
    ran, bot = [], queue.agent("bot")
    requests = [ask(bot, order) for order in ("1", "2")]
    listed = queue.held(oldest_first=True)
    queue.reject("d", namespace="t/b")
    queue.update("c", namespace="t/a", source="chat")
    queue.reject_request(requests[0])
    items = [*listed, listed[-1].ticket, "held-x", *queue.requests(withheld=True), *requests]
    answers = queue.answer_many("approve", items)
    assert [answer.outcome for answer in answers] == [
        *("stale", "stale", "approved", "approved", "stale", "stale"),
        *("approved", "stale", "stale"),
    ]
    assert [answer.id for answer in answers[:4]] == list("dcba")
    assert ids(queue.held()) == "c"
    refund_tool(bot, ran)("2")
    assert ran == ["2"]


def test_a_repeated_answer_changes_nothing(queue):
    listed = [*queue.held(sensitivity="pii"), ask(queue.agent("bot"))]
    waived = queue.answer_many("waive", listed, sensitivity="pii", reason="a shared inbox")
    assert [(answer.outcome, answer.message[:10]) for answer in waived] == [
        ("waived", ""),
        ("waived", "still held"),
        ("failed", "a call can"),
    ]
    head = queue.log()[0]
    for answer in ("approve", "reject"):
        assert [answer.outcome for answer in queue.answer_many(answer, listed[:2])] == ["stale", "stale"]
    with pytest.raises(VersionConflict):
        queue.waive("a", "credential", namespace="t/ab", reason="a sample", expected_version=1)
    assert queue.log()[0] == head


def test_a_ticket_does_not_fit_a_new_memory_with_the_same_id_and_version(store):
    store.add(CONTACT, id="a")
    (seen,) = store.held()
    store.reject("a")
    store.add(VPN_NOTE, id="a")
    assert store.answer_many("approve", [seen.ticket])[0].outcome == "stale"
    assert store.held()[0].memory.text == VPN_WITHHELD


def test_a_refusal_is_a_result(open_store):
    store = open_store(mode="quarantine", rules=RULES)
    store.add_many([{"text": "A rumour.", "id": "a", "memory_type": "rumour"}, {"text": VPN_NOTE, "id": "b"}])
    failed, approved = store.answer_many("approve", store.held())
    assert (failed.ok, approved.ok) == (False, True)
    assert "rumours-need-a-source" in failed.message


def test_a_locked_store_is_waited_for_once(queue, open_store):
    other = open_store(timeout=0.05)
    with queue._engine.writing():
        answers = other.answer_many("approve", other.held())
    assert [(a.outcome, a.message.startswith("not tried")) for a in answers] == [
        ("failed", False),
        *3 * [("failed", True)],
    ]


@pytest.mark.parametrize(
    ("answer", "items", "more"),
    [
        ("aprove", [], {}),
        ("waive", [], {"reason": "a sample"}),
        ("waive", [], {"sensitivity": "pii"}),
        ("approve", [], {"sensitivity": "pii"}),
        ("approve", "held-2", {}),
        ("approve", ["held-2", None], {}),
    ],
)
def test_a_malformed_batch_changes_nothing(queue, answer, items, more):
    with pytest.raises(InvalidInput):
        queue.answer_many(answer, items, **more)
    assert len(queue.held()) == 4
