import pytest

from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE

NOTES = {
    "rack": "The spare switch is in rack-07.",
    "cpp": "The engine is written in C++.",
    "c": "The driver is written in C.",
    "owner": "Label it owner:ops when unsure.",
    "due": "The report is due on Friday.",
    "korean": "금요일에는 배포를 금지한다",
    "japanese": "会議は火曜日に東京で行います",
    "chinese": "她养了一只猫",
    "french": "Le café ouvre à midi.",
    "acronym": "Ask IT about new laptops.",
    "hyphen": "The Wi-Fi is weak upstairs.",
    "stem": "We are painting the fences.",
}


@pytest.fixture
def notes(open_store):
    store = open_store(mode="off")
    store.add_many({"id": name, "text": text} for name, text in NOTES.items())
    return store


def test_awkward_queries_find_their_note_and_never_raise(notes):
    expected = {
        "rack-07": "rack",
        "C++": "cpp",
        "owner:ops": "owner",
        "what's due?": "due",
        "배포": "korean",
        "東京の会議": "japanese",
        "猫": "chinese",
        "CAFE": "french",
        "IT": "acronym",
        "wifi": "hyphen",
        "painted fence": "stem",
        "ｆｅｎｃｅ": "stem",
        **dict.fromkeys(['"', "NEAR(", "", "*", "\0", "\ud800", "is it the", "%", "x" * 10_000]),
    }
    found = {query: next((hit.id for hit in notes.recall(query).hits), None) for query in expected}
    assert found == expected


def test_nothing_found_is_no_action(store):
    found = store.recall("anything")
    assert (found.action, found.hits, found.governed_by) == (None, [], [])


def test_only_live_memories_are_ranked(store):
    store.add_many(
        {"text": "the limit", "id": status, "status": status} for status in ("provisional", "archived")
    )
    store.add("the limit", id="superseded", status="superseded")
    assert [hit.id for hit in store.recall("limit").hits] == ["provisional"]


def test_a_value_is_not_searchable(store):
    store.add(VPN_NOTE, retrieval_terms=[PASSWORD, "tunnel"], **RESTRICTED)
    assert [len(store.recall(query).hits) for query in (PASSWORD, "withheld", "tunnel")] == [0, 0, 1]


def policy(store, action="block", **fields):
    governs = {name: fields.pop(name) for name in list(fields) if name.endswith(("_terms", "_types"))}
    return store.add(
        "House rule.", memory_type="policy", allowed_action_hint=action, governs=governs, **fields
    )


def test_one_blocking_policy_among_five_thousand_better_notes(store):
    store.add_many({"text": f"Warehouse pallet note {n}."} for n in range(5000))
    blocking = policy(store, any_terms=["pallet"])
    found = store.recall("warehouse pallet")
    assert (found.action, found.governed_by) == ("block", [blocking.id])
    assert [hit.action for hit in found.hits] == ["answer"] * 5


@pytest.mark.parametrize(
    ("governs", "covered", "uncovered"),
    [
        ({"any_terms": ["refund"]}, "Any REFUNDS today?", "any funds"),
        ({"any_terms": ["change of address"]}, "changes of address", "address of change"),
        (
            {"any_terms": ["end of the fiscal year"]},
            "the end of the fiscal year",
            "end of the fiscal quarter",
        ),
        ({"all_terms": ["red", "button"]}, "the button that is red", "the red lever"),
        ({"any_terms": ["a1", "b2"], "all_terms": ["rack"]}, "rack b2", "rack c3"),
        ({"any_terms": ["router"], "excluded_terms": ["where"]}, "reset the router", "where is the router"),
        ({"any_terms": ["ledger"], "action_types": ["execute"]}, "show the ledger", "run it"),
        ({"any_terms": ["wifi"]}, "the Wi-Fi", "the fi wi"),
        ({"any_terms": ["배포"]}, "오늘 배포를 할까", "배가 포항에 있다"),
        ({"any_terms": ["vpn", " "]}, "vpn", " "),
    ],
)
def test_a_policy_covers_by_scope_even_with_no_hit(store, governs, covered, uncovered):
    policy(store, **governs)
    assert (store.recall(covered).action, store.recall(uncovered).action) == ("block", None)


def test_a_policy_raises_the_action_and_never_lowers_it(store):
    store.add("The gate opens at six.", allowed_action_hint="block")
    store.add("The shop opens at nine.")
    policy(store, "warn", any_terms=["gate", "shop"])
    assert (store.recall("gate").action, store.recall("shop").action) == ("block", "warn")


def test_any_other_memory_governs_only_itself(store):
    store.add(VPN_NOTE, allowed_action_hint="block", governs={"any_terms": ["office"]}, pinned=True)
    store.add("The office opens at nine.")
    found = store.recall("office hours")
    assert (found.action, found.governed_by) == ("answer", [])


def test_an_agent_obeys_the_policies_above_and_below_but_not_beside(store):
    for namespace in ("acme", "acme/support/eu", "acme/sales", "acme/support2"):
        policy(store, id=namespace, namespace=namespace, any_terms=["refund"])
    assert store.agent("bot", namespace="acme/support").recall("refund").governed_by == [
        "acme",
        "acme/support/eu",
    ]


def test_only_the_superseding_memory_is_recalled_or_governs(store):
    governs = {"any_terms": ["limit"]}
    store.add("limit 500", id="old", memory_type="policy", allowed_action_hint="block", governs=governs)
    store.add(
        "limit 50",
        id="new",
        memory_type="policy",
        allowed_action_hint="warn",
        governs=governs,
        supersedes="old",
    )
    found = store.recall("limit")
    assert ([hit.text for hit in found.hits], found.governed_by, found.action) == (
        ["limit 50"],
        ["new"],
        "warn",
    )


def test_a_policy_stops_governing_when_it_expires_changes_or_is_forgotten(store):
    policy(store, any_terms=["alpha"], expires_at="2001-01-01")
    policy(store, id="changed", any_terms=["beta"])
    policy(store, id="forgotten", any_terms=["gamma"])
    store.update("changed", governs={"any_terms": ["delta"]})
    store.forget("forgotten")
    assert [store.recall(word).action for word in ("alpha", "beta", "gamma", "delta")] == [
        None,
        None,
        None,
        "block",
    ]


def test_the_next_recall_sees_another_connections_writes(open_store):
    reader, writer = open_store(), open_store()
    seen = []
    for write in (
        lambda: writer.add("kiwi", id="a"),
        lambda: writer.update("a", text="lime"),
        lambda: writer.forget("a"),
    ):
        reader.recall("kiwi lime")
        write()
        seen.append([hit.text for hit in reader.recall("kiwi lime").hits])
    assert seen == [["kiwi"], ["lime"], []]
