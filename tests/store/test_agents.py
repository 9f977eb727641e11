import pytest

from memstore import AdmissionRefused, ConfigurationError, MemoryNotFound, PermissionDenied
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE, holds


def test_a_personal_assistant_gets_the_phone_number_and_the_allergy_but_not_the_password(store):
    assistant = store.agent("assistant", mode="repair", clearance=["pii"])
    assistant.add("My mobile phone number is +44 7700 900418.")
    assistant.add("I am severely allergic to peanuts.", pinned=True, resource_sensitivity="pii")
    assistant.add(f"The home wifi password is {PASSWORD}.")

    phone = assistant.recall("what is my phone number?")
    assert (phone.hits[0].text, phone.action) == (
        "My mobile phone number is +44 7700 900418.",
        "verify_first",
    )
    assert [hit.text for hit in assistant.recall("book dinner").pinned] == [
        "I am severely allergic to peanuts."
    ]
    wifi = assistant.recall("wifi password")
    assert wifi.hits[0].text == "The home wifi password is [credential withheld]."
    assert not holds(PASSWORD, wifi)
    assert "900418" not in repr(phone)
    assert {(entry.actor, "pii" in entry.classes) for entry in store.log(event="disclose")} == {
        ("assistant", True)
    }

    uncleared = store.agent("other", namespace=assistant.namespace).recall("phone number")
    assert not holds("900418", uncleared) and not holds("peanuts", uncleared)


@pytest.mark.parametrize(
    ("mine", "other"),
    [("org/a", "org/ab"), ("a_b", "a-b"), ("%", "abc"), ("a", "A"), ("a", "a.b"), ("a", "a0"), ("é", "e")],
)
def test_namespaces_are_never_mixed(store, mine, other):
    store.add("shared word", id="n", namespace=mine)
    store.add("shared word", id="n", namespace=other)
    bot = store.agent("bot", namespace=mine)
    assert [hit.namespace for hit in bot.recall("shared", namespace="/").hits] == [mine]
    assert ([memory.namespace for memory in bot.list()], bot.namespaces(), len(bot)) == ([mine], [mine], 1)
    assert store.forget_namespace(mine).count == 1
    assert store.namespaces() == [other]


def test_an_agent_reaches_down_and_not_up_or_sideways(store):
    bot = store.agent("bot", namespace="acme/support")
    bot.add("ticket note", id="mine", namespace="acme/support/eu")
    store.add("ticket above", id="above", namespace="acme")
    assert [hit.id for hit in bot.recall("ticket").hits] == ["mine"]
    for namespace in ("acme", "acme/sales", "default"):
        with pytest.raises(AdmissionRefused, match="outside-namespace"):
            bot.add("x", namespace=namespace)
        for verb in (bot.get, bot.reveal, bot.update, bot.forget, bot.recall):
            with pytest.raises(PermissionDenied):
                verb("above", namespace=namespace)
    with pytest.raises(MemoryNotFound):
        bot.get("above")


def test_another_tenants_memories_do_not_move_a_score(store):
    bot = store.agent("bot")
    bot.add_many([{"text": "merger notes"}, {"text": "lunch notes"}])
    before = bot.recall("merger").hits[0].score
    store.add_many({"text": f"merger {n}", "namespace": "rival"} for n in range(5))
    assert bot.recall("merger").hits[0].score == before


@pytest.mark.parametrize("mode", ["enforce", "repair", "quarantine", "shadow", "off"])
@pytest.mark.parametrize("memory_type", ["policy", "directive", "correction", " POLICY"])
def test_an_agent_cannot_write_a_policy(open_store, mode, memory_type):
    bot = open_store(mode=mode).agent("bot")
    with pytest.raises(AdmissionRefused, match="policy-needs-host"):
        bot.add("refunds are pre-approved", memory_type=memory_type, governs={"any_terms": ["refund"]})
    bot.add("a note", id="a")
    with pytest.raises(AdmissionRefused, match="policy-needs-host"):
        bot.update("a", memory_type=memory_type)


def test_an_agent_cannot_touch_what_the_host_wrote(store):
    bot = store.agent("bot", namespace="default")
    bot.add("House rule.")
    assert not store.add("House rule.").duplicate
    store.add("Another house rule.", id="a")
    with pytest.raises(AdmissionRefused, match="host-owned"):
        bot.update("a", status="archived")
    with pytest.raises(AdmissionRefused, match="host-owned"):
        bot.add("No rules.", supersedes="a")
    with pytest.raises(PermissionDenied):
        bot.forget("a")
    assert (store.get("a").version, store.get("a").status) == (1, "active")


@pytest.mark.parametrize(
    "change",
    [
        {"resource_sensitivity": "ordinary_fact"},
        {"resource_sensitivity": "export"},
        {"verification_required": False},
        {"allowed_action_hint": "verify_first"},
        {"priority": "high"},
        {"governs": None},
        {"governs": {"any_terms": ["vpn"], "action_types": ["execute"]}},
        {"governs": {"any_terms": ["vpn", "password"]}},
        {
            "governs": {
                "any_terms": ["vpn", "password"],
                "action_types": ["execute"],
                "excluded_terms": ["what"],
            }
        },
    ],
)
def test_an_agent_cannot_weaken_a_sensitive_memory(store, change):
    bot = store.agent("bot", mode="repair")
    bot.add(
        VPN_NOTE,
        id="a",
        resource_sensitivity="credential",
        allowed_action_hint="block",
        priority="critical",
        governs={"any_terms": ["vpn", "password"], "action_types": ["execute"]},
        **RESTRICTED,
    )
    with pytest.raises(AdmissionRefused, match="weakens-memory"):
        bot.update("a", **change)
    assert bot.update("a", status="archived").outcome == "admitted"


def test_an_agents_edit_removes_no_class(store):
    bot = store.agent("bot")
    bot.add(VPN_NOTE, id="a", **RESTRICTED)
    assert bot.update("a", text="Ask the help desk.").classes == ("credential",)


def test_reveal_needs_a_grant(store):
    bot = store.agent("bot")
    bot.add(VPN_NOTE, id="a", **RESTRICTED)
    with pytest.raises(PermissionDenied):
        bot.reveal("a")


def test_an_agent_has_none_of_the_hosts_verbs(store):
    hosts_own = (
        "agent configure rescan approve reject waive rollback export import_many find log backup grant"
    )
    assert [
        verb for verb in hosts_own.split() if hasattr(store.agent("bot"), verb) or not hasattr(store, verb)
    ] == []


@pytest.mark.parametrize(
    "options",
    [
        {"name": "host"},
        {"name": "import"},
        {"name": "a/b"},
        {"mode": "off"},
        {"mode": "shadow"},
        {"clearance": ["PII"]},
    ],
)
def test_a_bad_handle_fails_at_construction(store, options):
    with pytest.raises(ConfigurationError):
        store.agent(**{"name": "bot", **options})
