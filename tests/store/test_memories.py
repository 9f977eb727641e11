"""add, get, update, forget and list, as the host."""

from datetime import UTC, datetime, timedelta, timezone

import pytest

from memstore import (
    AdmissionRefused,
    InvalidInput,
    InvalidMemory,
    MemoryNotFound,
    StorageError,
    VersionConflict,
)
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE, VPN_WITHHELD, holds


def test_refuse_fix_recall_reveal(store):
    with pytest.raises(AdmissionRefused) as refusal:
        store.add(VPN_NOTE)
    assert len(store) == 0
    stored = store.add(VPN_NOTE, **refusal.value.decision.fix)
    found = store.recall("vpn password?")
    assert (found.action, [(hit.id, hit.text, hit.withheld) for hit in found.hits]) == (
        "verify_first",
        [(stored.id, VPN_WITHHELD, True)],
    )
    assert store.get(stored.id).text == VPN_WITHHELD
    assert store.reveal(stored.id).text == VPN_NOTE
    assert PASSWORD not in repr(store.reveal(stored.id))
    assert [(entry.event, entry.outcome) for entry in reversed(store.log())] == [
        ("init", None),
        ("add", "refused"),
        ("add", "admitted"),
        ("reveal", "revealed"),
        ("reveal", "revealed"),
    ]


def test_every_field_comes_back_from_another_connection(open_store):
    fields = {
        "id": "n/1",
        "namespace": "team/ops",
        "memory_type": "Runbook",
        "status": "provisional",
        "priority": "low",
        "allowed_action_hint": "warn",
        "verification_required": True,
        "epistemic_status": "reported",
        "contradiction_count": 1,
        "governs": {"any_terms": ["deploy"], "action_types": ["write"]},
        "pinned": True,
        "retrieval_terms": ["release"],
        "source": "wiki",
        "expires_at": "2999-01-01T00:00:00Z",
        "metadata": {"z": [1, 1.0, True, None, {"": ""}], "a": 2**70},
    }
    open_store().add("Deploys run on Tuesdays.", **fields)
    stored = open_store().get("n/1", namespace="team/ops").to_dict()
    assert repr({name: stored[name] for name in fields}) == repr(fields)
    assert (stored["writer"], stored["version"], stored["classes"]) == ("host", 1, [])


@pytest.mark.parametrize(
    "text", ["family 👨\u200d👩\u200d👧 photo", "a\0b", "one\u2028two", " x\r\n", "'); DROP TABLE log; --"]
)
def test_text_is_returned_unchanged(store, text):
    assert store.get(store.add(text).id).text == text


def test_what_a_caller_changes_afterwards_is_not_stored(store):
    metadata = {"tags": ["a"]}
    stored = store.add("Tagged note.", metadata=metadata)
    metadata["tags"].append("b")
    store.get(stored.id).metadata["tags"].append("c")
    assert store.get(stored.id).metadata == {"tags": ["a"]}


def test_the_same_memory_twice_is_one(store):
    first, second = store.add("prefers tabs"), store.add("prefers tabs")
    assert (first.duplicate, second.duplicate, second.id, len(store)) == (False, True, first.id, 1)
    different = [
        {"namespace": "other"},
        {"priority": "high"},
        {"metadata": {"n": 1}},
        {"metadata": {"n": True}},
    ]
    assert [store.add("prefers tabs", **fields).duplicate for fields in different] == [False] * 4


def test_an_id_is_unique_in_its_namespace(store):
    store.add("one", id="a")
    assert store.add("one", id="a").duplicate
    store.add("two", id="a", namespace="other")
    with pytest.raises(AdmissionRefused, match="id-taken"):
        store.add("three", id="a")
    assert store.get("a").text == "one"


def test_add_many_gives_one_decision_for_each_record(store):
    records = [{"text": "one"}, {"text": VPN_NOTE}, {"txt": "typo"}, 7, {"text": "one"}]
    decisions = store.add_many(iter(records))
    assert [(decision.outcome, decision.duplicate) for decision in decisions] == [
        ("admitted", False),
        *[("refused", False)] * 3,
        ("admitted", True),
    ]
    assert (len(store), len(store.log(event="add"))) == (1, 5)


def test_a_batch_whose_source_fails_writes_nothing(store):
    def records():
        yield {"text": "one"}
        raise OSError

    with pytest.raises(OSError):
        store.add_many(records())
    assert len(store) == 0


def test_a_typo_is_an_error_that_suggests_the_key(store):
    with pytest.raises(InvalidMemory, match="did you mean `governs`"):
        store.add(VPN_NOTE, govern={"any_terms": ["vpn"]})


def test_update_replaces_the_given_fields_and_none_resets_one(store):
    store.add("Builds run nightly.", id="a", source="wiki", priority="low")
    store.update("a", text="Builds run hourly.", source=None)
    memory = store.get("a")
    assert (memory.text, memory.source, memory.priority, memory.version) == (
        "Builds run hourly.",
        None,
        "low",
        2,
    )
    assert (store.recall("nightly").hits, len(store.recall("hourly").hits)) == ([], 1)


def test_update_goes_through_the_gate(store):
    store.add("Notes on the VPN.", id="a")
    store.add(VPN_NOTE, id="b", **RESTRICTED)
    for memory_id, change in (("a", {"text": VPN_NOTE}), ("b", {"verification_required": False})):
        with pytest.raises(AdmissionRefused, match="sensitive-needs-authority"):
            store.update(memory_id, **change)
        assert store.get(memory_id).version == 1


def test_a_stale_update_fails_instead_of_overwriting(store):
    store.add("one", id="a")
    store.update("a", text="two", expected_version=1)
    with pytest.raises(VersionConflict, match="version 2, not 1"):
        store.update("a", text="three", expected_version=1)
    assert store.get("a").text == "two"


def test_history_and_rollback(store):
    bot = store.agent("bot", namespace="default")
    bot.add("The limit is 500.", id="a")
    store.update("a", text="The limit is 50.")
    store.rollback("a", 1)
    assert [(m.version, m.text, m.writer) for m in store.history("a")] == [
        (1, "The limit is 500.", "bot"),
        (2, "The limit is 50.", "host"),
        (3, "The limit is 500.", "bot"),
    ]
    with pytest.raises(MemoryNotFound):
        store.rollback("a", 9)


def test_rollback_goes_through_the_gate(open_store):
    store = open_store(mode="off")
    store.add(VPN_NOTE, id="a")
    store.update("a", text="Ask the help desk.")
    store.configure(mode="enforce")
    with pytest.raises(AdmissionRefused):
        store.rollback("a", 1)
    assert not holds(PASSWORD, store.history("a"))


def test_history_withholds_what_was_only_declared_later(store):
    store.add("quince harbour lantern", id="a")
    store.update("a", resource_sensitivity="credential", **RESTRICTED)
    assert not holds("quince", store.history("a"))
    with pytest.raises(AdmissionRefused):
        store.rollback("a", 1)


def test_expiry(store):
    past = datetime.now(timezone(timedelta(hours=9))) - timedelta(seconds=1)
    store.add("old offer", id="old", expires_at=past, pinned=True)
    store.add("new offer", id="new", expires_at="2999-01-01")
    found = store.recall("offer")
    assert ([hit.id for hit in found.hits], found.pinned) == (["new"], [])
    assert store.get("new").expires_at == datetime(2999, 1, 1, tzinfo=UTC)
    assert (store.forget_expired().count, len(store)) == (1, 1)


def test_superseding_works_in_either_order_of_a_batch_and_warns_of_a_missing_target(store):
    late, _ = store.add_many([{"text": "limit 50", "supersedes": "old"}, {"text": "limit 500", "id": "old"}])
    assert (late.warnings, store.get("old").status) == ((), "superseded")
    assert [warning.rule for warning in store.add("x", supersedes="typo").warnings] == ["nothing-superseded"]


def test_pinned_memories_are_capped(store):
    decisions = store.add_many({"text": f"pin {n}", "id": f"p{n}", "pinned": True} for n in range(21))
    assert [decision.violations[0].rule for decision in decisions if decision.violations] == ["pinned-limit"]
    store.update("p0", text="still pinned")
    store.add("replacement", pinned=True, supersedes="p1")
    assert len(store.recall("anything").pinned) == 20


def test_listing_filters_and_pages(store):
    store.add_many({"text": f"note {n}", "id": f"n{n}", "namespace": "ab"[n % 2]} for n in range(7))
    store.agent("bot", namespace="a/b").add(
        VPN_NOTE, id="v", memory_type="fact", status="archived", **RESTRICTED
    )
    pages, cursor = [], None
    while not pages or cursor:
        page = store.list(namespace="/", limit=4, cursor=cursor)
        pages, cursor = [*pages, [memory.id for memory in page]], page.cursor
    assert pages == [["n0", "n2", "n4", "n6"], ["v", "n1", "n3", "n5"]]
    for one in (
        {"status": "archived"},
        {"memory_type": "fact"},
        {"sensitivity": "credential"},
        {"writer": "bot"},
    ):
        assert [memory.text for memory in store.list(namespace="a", limit=1, **one)] == [VPN_WITHHELD]
    assert store.namespaces() == ["a", "a/b", "b"]


@pytest.mark.parametrize(
    "call",
    [
        lambda store: store.recall("x" * 10_001),
        lambda store: store.recall(None),
        lambda store: store.recall("x", k=0),
        lambda store: store.recall("x", namespace=""),
        lambda store: store.get(None),
        lambda store: store.get("a\0"),
        lambda store: store.add_many({"text": "x"}),
        lambda store: store.list(cursor="nonsense"),
        lambda store: store.forget_namespace("/"),
        lambda store: store.verify(head="nonsense"),
        lambda store: store.find(" "),
    ],
)
def test_bad_arguments_are_typed_errors(store, call):
    with pytest.raises(InvalidInput):
        call(store)


@pytest.mark.parametrize("verb", ["get", "reveal", "update", "forget", "history", "approve", "reject"])
def test_an_unknown_id_is_not_found(store, verb):
    with pytest.raises(MemoryNotFound):
        getattr(store, verb)("absent")


def test_a_closed_store_says_so(store):
    store.close()
    with pytest.raises(StorageError, match="closed"):
        store.add("late")


def test_two_memories_that_supersede_each_other_are_not_both_retired(store):
    store.add_many([{"text": "a", "id": "a", "supersedes": "b"}, {"text": "b", "id": "b", "supersedes": "a"}])
    assert [memory.id for memory in store.list(status="active")] == ["b"]


def test_agents_cannot_use_up_the_hosts_pins(store):
    store.agent("bot", namespace="default").add_many({"text": f"pin {n}", "pinned": True} for n in range(25))
    store.add("The host's pin.", pinned=True)
    assert len(store.recall("anything").pinned) == 21
