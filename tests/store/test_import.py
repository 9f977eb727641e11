import json

import pytest

from memstore import Store
from tests.samples import PASSWORD, RESTRICTED, VPN_NOTE, holds

POLICY = {"id": "p", "text": "No kiwis.", "memory_type": "policy", "allowed_action_hint": "block"}
POLICY["governs"] = {"any_terms": ["fruit"]}


def outcomes(decisions):
    return ["duplicate" if decision.duplicate else decision.outcome for decision in decisions]


@pytest.fixture
def exported():
    with Store(":memory:") as source:
        bot = source.agent("bot", mode="quarantine")
        bot.add(VPN_NOTE, id="held")
        bot.add(VPN_NOTE, id="edited", **RESTRICTED)
        bot.update("edited", text="My cat is called [credential withheld].")
        source.add("Prefers tabs.", id="plain", metadata={"n": [1]})
        source.add(**POLICY)
        source.waive(
            {"text": "The sample password is Demo-1234.", "id": "waived"}, "credential", reason="sample"
        )
        records = json.loads(json.dumps(list(source.export())))
        assert source.log(event="export")[0].detail == {"memories": 5}
    return records


def test_an_export_round_trips(store, exported):
    store.import_many(exported, trust_policies=True)
    assert list(store.export()) == exported
    assert outcomes(store.import_many(exported, trust_policies=True)) == ["duplicate"] * 5
    assert ([held.id for held in store.held()], store.recall("fruit").action) == (["held"], "block")


def test_without_trust_an_import_keeps_what_protects_and_nothing_that_speaks_for_the_host(store, exported):
    decisions = {record["id"]: d for record, d in zip(exported, store.import_many(exported), strict=True)}
    assert (decisions["waived"].outcome, store.recall("fruit").action) == ("refused", None)
    assert [warning.rule for warning in decisions["p"].warnings] == ["untrusted-policy"]
    assert not holds(PASSWORD, store.list(namespace="/").items)
    store.import_many([POLICY], trust_policies=True)
    assert store.recall("fruit").action == "block"


def test_times_are_kept_and_new_content_is_a_new_version(store):
    record = {
        "id": "a",
        "text": "one",
        "created_at": "2020-01-01T00:00:00Z",
        "updated_at": "2021-01-01T00:00:00Z",
    }
    assert outcomes(store.import_many([record, record])) == ["admitted", "duplicate"]
    assert record.items() <= store.get("a").to_dict().items()
    assert outcomes(store.import_many([{**record, "text": "two"}, record])) == ["admitted", "duplicate"]
    assert [memory.text for memory in store.history("a")] == ["one", "two"]


def test_another_mode_brings_over_what_was_refused_once(store):
    runs = [None, "quarantine", "quarantine", "repair", "repair", "quarantine"]
    results = [outcomes(store.import_many([{"id": "a", "text": VPN_NOTE}], mode=mode))[0] for mode in runs]
    assert results == ["refused", "quarantined", "duplicate", "repaired", "duplicate", "duplicate"]
    assert (len(store), store.held()) == (1, [])


def test_an_import_replaces_nothing_that_the_host_wrote(store):
    store.add(**POLICY)
    decisions = store.import_many([{"id": "p", "text": "Kiwis are fine."}, {"text": "x", "supersedes": "p"}])
    assert [decision.violations[0].rule for decision in decisions] == ["id-taken", "host-owned"]


@pytest.mark.parametrize(
    "extra",
    [
        {"created_at": "yesterday"},
        {"memstore": "x"},
        {"memstore": {"spans": [[["text"], 0, 99, "pii", "value"]]}},
        {"memstore": {"spans": [[["source"], 0, 1, "pii", "value"]]}},
        {"memstore": {"classes": ["Not a class"]}},
    ],
)
def test_a_malformed_record_is_refused_and_the_rest_come_in(store, extra):
    assert outcomes(store.import_many([{"text": "one", **extra}, {"text": "two"}])) == ["refused", "admitted"]
