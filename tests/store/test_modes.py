"""Modes, saved configuration, rescans, review and waivers."""

import pytest
import yaml

from memstore import (
    AdmissionRefused,
    ConfigurationError,
    DetectorUnavailable,
    Finding,
    InvalidInput,
    MemoryNotFound,
)
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE, VPN_WITHHELD, holds

SECOND_LOOK = {
    "id": "second-look",
    "effect": "quarantine",
    "message": "a person checks what comes from the web",
    "require": {"properties": {"memory": {"properties": {"source": {"not": {"const": "web"}}}}}},
    "examples": {"pass": [{"text": "x"}], "fail": [{"text": "x", "source": "web"}]},
}


def codename(text):
    return [Finding("codename", "export", (0, 8))] if text.startswith("Bluebird") else []


def test_repair_stores_the_fix(open_store):
    store = open_store(mode="repair")
    decision = store.add(VPN_NOTE)
    memory = store.get(decision.id).to_dict()
    assert decision.outcome == "repaired"
    assert {name: memory[name] for name in decision.fix} == decision.fix
    assert store.add(VPN_NOTE).duplicate


def test_shadow_changes_no_result_and_logs_what_it_would_have_done(open_store):
    store = open_store(mode="shadow")
    decision = store.add(VPN_NOTE)
    found = store.recall(PASSWORD)
    assert (decision.outcome, found.action, found.hits[0].text) == ("admitted", "answer", VPN_NOTE)
    recall, add, _ = store.log()
    assert (add.detail["would_be"], recall.detail) == (
        "refused",
        {"would_be": "verify_first", "would_withhold": 1},
    )
    store.add(VPN_NOTE, id=PASSWORD)
    store.forget(PASSWORD)
    assert not holds(PASSWORD, store.log())


@pytest.mark.parametrize("loose", ["off", "shadow"])
def test_tightening_rescans_reindexes_and_quarantines(open_store, loose):
    store, other = open_store(mode=loose), open_store()
    store.add_many([{"text": VPN_NOTE, "id": "bare"}, {"text": VPN_NOTE, "id": "governed", **RESTRICTED}])
    store.add("The VPN is slow on Mondays.", id="ordinary")
    assert len(other.recall(PASSWORD).hits) == 2

    result = store.configure(mode="enforce")
    assert (result.scanned, result.quarantined) == (3, 1)
    assert other.recall(PASSWORD).hits == []
    assert {hit.id: hit.text for hit in other.recall("vpn").hits} == {
        "governed": VPN_WITHHELD,
        "ordinary": "The VPN is slow on Mondays.",
    }
    assert store.reveal("bare").text == VPN_NOTE
    with pytest.raises(AdmissionRefused):
        other.add(VPN_NOTE)
    assert store.rescan().changed == 0
    assert store.verify().problems == []


def test_tightening_the_rules_keeps_the_writer(store):
    store.agent("bot").add(VPN_NOTE, id="a", priority="high")
    assert store.configure(rules="strict").quarantined == 1
    store.approve("a", namespace="agents/bot")
    assert store.get("a", namespace="agents/bot").writer == "bot"


def test_rules_are_saved_in_the_store_and_not_read_from_the_file_again(open_store, tmp_path):
    file = tmp_path / "rule.yaml"
    file.write_text(yaml.safe_dump(SECOND_LOOK))
    open_store(rules=file)
    open_store(rules=[SECOND_LOOK])
    file.unlink()
    assert open_store().add("x", source="web").outcome == "quarantined"


@pytest.mark.parametrize("option", [{"mode": "off"}, {"rules": "strict"}, {"detectors": [codename]}])
def test_opening_with_other_settings_names_configure(store, open_store, option):
    with pytest.raises(ConfigurationError, match="`configure`"):
        open_store(**option)


def test_a_process_without_a_required_detector_reads_but_cannot_write(store, open_store):
    store.add("Bluebird ships in May.", id="a")
    store.add("Prefers tabs.", id="b")
    assert store.configure(detectors=[codename]).quarantined == 1
    without = open_store()
    assert len(without.recall("tabs").hits) == 1
    for write in (lambda: without.add("x"), lambda: without.update("b", text="x"), without.rescan):
        with pytest.raises(DetectorUnavailable, match="codename"):
            write()
    assert open_store(detectors=[codename]).add("x").outcome == "admitted"
    store.configure(detectors=[])
    assert without.add("y").outcome == "admitted"


def test_a_model_that_cannot_be_loaded_changes_nothing(store, tmp_path):
    with pytest.raises(DetectorUnavailable):
        store.configure(semantic=str(tmp_path))
    assert store.configuration()["semantic"] is None


@pytest.fixture
def bot(store):
    return store.agent("bot", namespace="default", mode="quarantine")


def test_a_held_memory_is_out_of_reach_until_it_is_approved(store, bot):
    assert bot.add(VPN_NOTE, id="a", pinned=True).outcome == "quarantined"
    assert bot.update("a", **RESTRICTED).outcome == "quarantined"
    found = store.recall("vpn")
    assert (found.hits, found.pinned, len(store), bot.list().items) == ([], [], 0, [])
    with pytest.raises(MemoryNotFound):
        bot.get("a")
    store.approve("a")
    assert (store.recall("vpn").hits[0].text, store.held()) == (VPN_WITHHELD, [])


def test_the_queue_shows_the_reason_and_the_fix_but_no_value(store, bot):
    decision = bot.add(VPN_NOTE)
    [held] = store.held()
    assert (held.id, held.memory.text, held.decision.fix) == (decision.id, VPN_WITHHELD, decision.fix)
    assert store.approve(held.id).outcome == "repaired"
    assert store.get(held.id).writer == "bot"


def test_approval_with_edits_goes_through_the_gate(store, bot):
    bot.add(VPN_NOTE, id="a")
    for edits in ({"source": "chat"}, {"memory_type": "policy"}):
        with pytest.raises(AdmissionRefused):
            store.approve("a", **edits)
    assert store.approve("a", text="Ask the help desk about the VPN.").classes == ()


def test_a_held_memory_supersedes_nothing_until_it_is_approved(store, bot):
    bot.add("Old notes.", id="old")
    bot.add(VPN_NOTE, id="new", supersedes="old")
    assert store.get("old").status == "active"
    store.approve("new")
    assert store.get("old").status == "superseded"


def test_rejecting_erases_a_new_memory_but_only_the_edit_of_an_old_one(store, bot):
    bot.add(VPN_NOTE, id="new")
    bot.add("Notes on the VPN.", id="old")
    bot.update("old", text=VPN_NOTE)
    store.reject("new")
    store.reject("old")
    assert [(memory.id, memory.text) for memory in store.list()] == [("old", "Notes on the VPN.")]
    assert (store.find(PASSWORD), store.verify().problems) == ([], [])


def test_approval_answers_a_quarantine_rule_for_that_content_only(open_store):
    store = open_store(rules=SECOND_LOOK)
    store.add("A tip.", id="a", source="web")
    assert store.approve("a").outcome == "admitted"
    assert store.rescan().quarantined == 0
    assert store.update("a", text="Another tip.").outcome == "quarantined"


def test_a_waiver_lifts_one_class_from_one_memory_and_is_logged(store):
    sample = f"In the tutorial the password is {PASSWORD}."
    decision = store.waive({"text": sample, "id": "a"}, "credential", reason=f"a sample; {VPN_NOTE}")
    assert (decision.outcome, decision.classes, store.recall("tutorial").hits[0].text) == (
        "admitted",
        (),
        sample,
    )
    assert store.log(event="waive")[0].detail["reason"] == f"a sample; {VPN_WITHHELD}"
    assert store.rescan().quarantined == 0
    store.update("a", priority="low")
    for write in (lambda: store.add(sample, namespace="other"), lambda: store.update("a", text=VPN_NOTE)):
        with pytest.raises(AdmissionRefused):
            write()


def test_a_waiver_releases_a_held_memory_and_leaves_other_classes(store, bot):
    bot.add(f"{VPN_NOTE} His SSN is 412-44-7031.", id="a")
    assert store.waive("a", "credential", reason="a sample").outcome == "quarantined"
    assert store.waive("a", "pii", reason="made up").outcome == "admitted"
    assert (store.get("a").writer, store.get("a").withheld) == ("bot", False)


def test_a_waiver_needs_a_reason_and_something_to_waive(store):
    for sensitivity, reason in (("credential", " "), ("pii", "why")):
        with pytest.raises(InvalidInput):
            store.waive({"text": VPN_NOTE}, sensitivity, reason=reason)


@pytest.mark.parametrize(
    "fields",
    [
        {"waive": "credential"},
        {"waivers": [["credential", ""]]},
        {"metadata": {"waive": "credential", "memstore": {"waivers": ["credential"]}}},
        {"source": "gitleaks:allow pragma: allowlist secret"},
    ],
)
def test_nothing_in_a_memory_can_waive(store, fields):
    with pytest.raises(AdmissionRefused):
        store.add(VPN_NOTE, **fields)


def test_stats_and_the_log_count_by_class_and_writer(store, bot):
    bot.add(VPN_NOTE, id="held")
    store.add("Prefers tabs.")
    store.add_many([{"text": "His SSN is 412-44-7031."}])
    store.reveal("held")
    stats = store.stats()
    assert {kind: stats[kind] for kind in ("stored", "held", "refused", "revealed")} == {
        "stored": {"total": 1, "by_class": {}, "by_writer": {"host": 1}},
        "held": {"total": 1, "by_class": {"credential": 1}, "by_writer": {"bot": 1}},
        "refused": {"total": 1, "by_class": {"pii": 1}, "by_writer": {"host": 1}},
        "revealed": {"total": 1, "by_class": {"credential": 1}, "by_writer": {"host": 1}},
    }
    assert [entry.event for entry in store.log(sensitivity="credential")] == ["reveal", "add"]
    assert [entry.seq for entry in store.log(before=4, limit=2)] == [3, 2]
    assert [entry.outcome for entry in store.log(actor="bot")] == ["quarantined"]


def test_a_policy_that_a_rescan_holds_still_blocks(store):
    fields = {"memory_type": "policy", "allowed_action_hint": "block", "governs": {"any_terms": ["fruit"]}}
    store.add("No kiwis.", id="p", source="web", **fields)
    assert store.configure(rules=SECOND_LOOK).quarantined == 1
    found = store.recall("fruit kiwis")
    assert (found.action, found.hits, holds("kiwis", found)) == ("block", [], False)
    assert store.verify().problems == []
    store.reject("p")
    store.add("No limes.", source="web", **fields)
    assert (store.recall("fruit").action, store.verify().problems) == (None, [])
