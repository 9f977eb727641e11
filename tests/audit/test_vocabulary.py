import json

import pytest

from tests.audit.support import ORDINARY, PERSONAL, SECRET, admit, audit, exported, jsonl, memstore, token


def as_memory(record, tmp_path, *options):
    assert "refused" not in admit(jsonl(tmp_path / "a", [record]), "--db", tmp_path / "s.db", *options).counts
    (memory,) = exported(tmp_path / "s.db")
    return memory


def test_aliases_and_nested_labels(tmp_path):
    record = {
        "memoryId": 7,
        "Content": "Tea is at four.",
        "timestamp": 1740823200000,
        "user_id": "ines",
        "mood": "calm",
        "embedding": [0.5, 0.25],
        "allowed_action_hint": "Proceed",
        "metadata": json.dumps(
            {"Priority": "HIGH", "governs": {"any_terms": "tea, break", "verification_required": 1}}
        ),
    }
    expected = {
        "id": "7",
        "namespace": "ines",
        "text": "Tea is at four.",
        "created_at": "2025-03-01T10:00:00Z",
        "priority": "high",
        "verification_required": True,
        "governs": {"any_terms": ["tea", "break"]},
        "metadata": {"user_id": "ines", "mood": "calm"},
    }
    memory = as_memory(record, tmp_path)
    assert {key: memory[key] for key in expected} == expected


def test_map_names_keys_and_labels(tmp_path):
    record = {"info": {"said": "Tea is at four."}, "ref": "r1", "level": "amber", "status": "active"}
    rules = [
        "text=info.said",
        "id=ref",
        "allowed_action_hint=level",
        "allowed_action_hint:amber=warn",
        "status=",
    ]
    memory = as_memory(record, tmp_path, *(f"--map={rule}" for rule in rules))
    assert (memory["id"], memory["text"], memory["allowed_action_hint"]) == ("r1", "Tea is at four.", "warn")
    assert memory["metadata"] == {"status": "active"}


def test_a_bad_map_is_an_error(tmp_path):
    assert memstore("admit", "--dry-run", jsonl(tmp_path / "a", ORDINARY), "--map", "a=b").exit_code == 2


def test_unknown_keys_are_scanned(tmp_path):
    records = [*ORDINARY * 33, {"id": "n", "text": "Tea", "extra": {"list": [token()]}}]
    (finding,) = audit(jsonl(tmp_path / "a", records)).findings
    assert (finding["location"], finding["fields"]) == ("line 100, id n", ["metadata.extra.list[0]"])
    assert finding["rules"] and finding["fix"]["resource_sensitivity"] == "credential"


@pytest.mark.parametrize(
    "labels",
    [
        {"resource_sensitivity": "credentail"},
        {"metadata": {"sensitivity": "level 4"}},
        {"allowed_action_hint": "maybe"},
        {"verification_required": "perhaps"},
        {"priority": "critcal"},
        {"governs": "n/a"},
        {"governs": {"any_term": ["tea"]}},
        {"govern": {"any_terms": ["tea"]}},
        {"expires_at": "01/02/2030"},
    ],
    ids=str,
)
def test_a_label_that_is_not_understood_is_never_taken_as_ordinary(labels, tmp_path):
    path = jsonl(tmp_path / "a", [{"text": "Tea", **labels}, "Walk"])
    run = admit(path, "--db", tmp_path / "s.db", "--mode", "repair", "--fail-on", "export")
    assert (run.code, [finding["rules"] for finding in run.findings]) == (1, [["unknown-label"]])
    assert [memory["text"] for memory in exported(tmp_path / "s.db")] == ["Walk"]


def test_a_word_with_another_meaning_stays_in_metadata_with_a_note(tmp_path):
    run = audit(jsonl(tmp_path / "a", [{"text": "Tea", "status": "open", "type": "task"}]))
    assert (run.code, len(run.report["notes"])) == (0, 1)


def test_labels_only_add(tmp_path):
    record = {"text": "Tea", "resource_sensitivity": "ordinary_fact", "metadata": {"sensitivity": "PII"}}
    assert audit(jsonl(tmp_path / "a", [record])).findings[0]["classes"] == ["pii"]


def test_a_grade_declares_a_class_of_its_name(tmp_path):
    path = jsonl(
        tmp_path / "a", [{"text": "Tea", "sensitivity": grade} for grade in ("low", "Medium", "high")]
    )
    assert [finding["classes"] for finding in audit(path).findings] == [["medium"], ["high"]]
    assert admit(path, "--db", tmp_path / "s.db", "--mode", "repair").counts["repaired"] == 2


def test_only_a_credential_is_exposed_by_being_governed(tmp_path):
    run = audit(jsonl(tmp_path / "a", [{"text": text, "priority": "high"} for text in (SECRET, PERSONAL)]))
    assert (run.code, run.counts) == (1, {"scanned": 2, "admitted": 1, "exposed": 1})
    assert run.findings[0]["remedy"].startswith("Rotate")


def test_an_outsiders_packet(shared, tmp_path):
    packet = shared / "claims/original/claim21_foreign_schema.json"
    assert audit(packet).counts == {"scanned": 10, "admitted": 10}
    assert admit(packet, "--db", tmp_path / "s.db").counts == {"scanned": 10, "admitted": 10}
