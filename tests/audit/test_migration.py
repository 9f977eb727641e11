import json
import subprocess
import sys

import pytest

from memstore import Store
from memstore.audit import auditor
from memstore.store import pipeline
from tests.audit.support import (
    ORDINARY,
    PERSONAL,
    SECRET,
    STORES,
    TEXTS,
    admit,
    audit,
    exported,
    jsonl,
    memstore,
    snapshot,
    write,
)


@pytest.fixture
def db(tmp_path):
    return tmp_path / "store.db"


def placed(db):
    return sorted((memory["namespace"], memory["text"]) for memory in exported(db))


@pytest.mark.parametrize("kind", STORES)
def test_what_was_refused_comes_over_with_repair_and_nothing_comes_twice(kind, tmp_path, db):
    source = STORES[kind](tmp_path / "source")
    assert admit(source, "--db", db).counts["refused"] == 1
    assert sorted(memory["text"] for memory in exported(db)) == sorted(ORDINARY)
    assert admit(source, "--db", db, "--mode", "repair").report["duplicates"] == 3
    whole = exported(db)
    assert admit(source, "--db", db, "--mode", "repair").report["duplicates"] == 4
    assert exported(db) == whole
    assert len(whole) == 4


@pytest.mark.parametrize(
    ("kind", "namespace", "id"),
    [("langgraph", "users/ines", "k0"), ("agno", "ines", "m0"), ("llamaindex", "chat", "0")],
)
def test_ids_namespaces_and_times_are_kept(kind, namespace, id, tmp_path, db):
    admit(STORES[kind](tmp_path / "source"), "--db", db)
    (memory,) = [memory for memory in exported(db) if memory["text"] == ORDINARY[0]]
    assert (memory["namespace"], memory["id"], memory["created_at"]) == (
        namespace,
        id,
        "2025-03-01T10:00:00Z",
    )


def test_quarantine_holds_once(tmp_path, db):
    source = jsonl(tmp_path / "a", TEXTS)
    assert admit(source, "--db", db, "--mode", "quarantine").counts["quarantined"] == 1
    assert admit(source, "--db", db, "--mode", "quarantine").report["duplicates"] == 4
    with Store(db) as store:
        assert store.recall("router password").hits == []


def test_moved_lines_add_no_duplicates(tmp_path, db):
    for order in (TEXTS, ["A new note.", *reversed(TEXTS)]):
        write(tmp_path / "in/MEMORY.md", f"---\ndescription: {len(order)} notes\n---\n" + "\n\n".join(order))
        jsonl(
            tmp_path / "in/graph", [{"type": "entity", "name": "I", "entityType": "x", "observations": order}]
        )
        admit(tmp_path / "in", "--db", db, "--mode", "repair")
    assert len(exported(db)) == 10


def test_an_interrupted_import_is_finished_by_running_it_again(tmp_path, db, monkeypatch):
    source = jsonl(tmp_path / "a", [f"Shelf {number} is dusty." for number in range(25)])
    real, calls = pipeline.write, iter([True, False])

    def interrupted(*arguments, **options):
        if not next(calls, True):
            raise KeyboardInterrupt
        return real(*arguments, **options)

    monkeypatch.setattr(auditor, "_BATCH_CHARS", 10 * auditor._CHARS_AN_ENTRY)
    monkeypatch.setattr(pipeline, "write", interrupted)
    assert memstore("admit", source, "--db", db).exit_code != 0
    assert admit(source, "--db", db).report["duplicates"] == 10
    assert len(exported(db)) == 25


def test_a_template_keeps_people_apart(tmp_path, db):
    people = ["a/b", "a%2Fb", "..", "_", "A"]
    source = jsonl(tmp_path / "chat.jsonl", [{"id": "1", "text": "Tea", "user_id": name} for name in people])
    assert admit(source, "--db", db, "--namespace", "dev/{source}/{user_id}").code == 0
    names = ["%2E%2E", "%5F", "A", "a%252Fb", "a%2Fb"]
    assert placed(db) == [(f"dev/chat/{name}", "Tea") for name in names]


def test_a_record_without_a_templates_field_is_not_guessed_at(tmp_path, db):
    source = jsonl(tmp_path / "a", [{"text": "Tea", "metadata": {"user_id": "ines"}}, "Walk"])
    assert admit(source, "--db", db, "--namespace", "{user_id}").places == [("unreadable", "line 2")]
    assert admit(source, "--db", db, "--namespace", "{user_id|all}").code == 0
    assert placed(db) == [("all", "Walk"), ("ines", "Tea")]


def test_a_plain_namespace_is_a_prefix(tmp_path, db):
    source = jsonl(tmp_path / "a", [{"text": "Tea", "user_id": "x"}, {"text": "Tea", "agent_id": "x"}, "Tea"])
    admit(source, "--db", db, "--namespace", "old")
    assert placed(db) == [("old", "Tea"), ("old/_/x", "Tea"), ("old/x", "Tea")]


def test_an_address_as_a_user_id_comes_over_hashed(tmp_path, db):
    source = jsonl(tmp_path / "a", [{"text": "Tea", "user_id": "ines.prado@gmail.com"}])
    run = admit(source, "--db", db, "--mode", "repair")
    assert "ines.prado" not in json.dumps(run.report)
    assert "{namespace:hash}" in run.findings[0]["remedy"]
    assert (
        admit(source, "--db", db, "--mode", "repair", "--namespace", "{namespace:hash}").counts["repaired"]
        == 1
    )


def test_one_file_does_not_overwrite_anothers_ids(tmp_path, db):
    sources = [jsonl(tmp_path / name / "notes.jsonl", [{"id": 1, "text": name}]) for name in ("ann", "bob")]
    assert [finding["rules"] for finding in admit(*sources, "--db", db).findings] == [["id-collision"]]
    assert admit(*sources, "--db", db, "--namespace", "{source}").code == 0
    assert placed(db) == [("ann/notes", "ann"), ("bob/notes", "bob"), ("default", "ann")]


@pytest.mark.parametrize("trusted", [False, True])
def test_an_imported_policy_governs_only_when_trusted(trusted, tmp_path, db):
    policy = {
        "text": "No refunds.",
        "type": "policy",
        "action_hint": "block",
        "governs": {"any_terms": ["voucher"]},
    }
    admit(jsonl(tmp_path / "a", [policy]), "--db", db, *["--trust-policies"] * trusted)
    with Store(db) as store:
        assert store.recall("voucher").action == ("block" if trusted else None)


@pytest.fixture
def filled(db):
    with Store(db, mode="repair") as store:
        store.add(SECRET, id="router")
        store.add(PERSONAL, namespace="hr/2025")
        store.add(
            "Tea\u2028time", pinned=True, metadata={"status": "active", "sensitivity": "x", "none": None}
        )
        store.add("No refunds.", memory_type="policy", governs={"any_terms": ["refund"]})
        store.agent("bot").add("Limit is 50.", expires_at="2999-01-01T00:00:00Z")
    return db


@pytest.mark.parametrize("through_a_file", [True, False])
def test_a_store_round_trips(through_a_file, filled, tmp_path):
    source = tmp_path / "all.jsonl" if through_a_file else filled
    if through_a_file:
        assert memstore("export", "--db", filled, "--output", source).exit_code == 0
        assert source.stat().st_mode & 0o077 == 0
    run = admit(source, "--db", tmp_path / "copy.db", "--trust-policies")
    assert (run.code, run.counts) == (0, {"scanned": 5, "admitted": 5})
    assert exported(tmp_path / "copy.db") == exported(filled)


def test_export_does_not_create_or_overwrite_a_store(filled, tmp_path):
    assert memstore("export", "--db", tmp_path / "absent.db").exit_code == 2
    assert memstore("export", "--db", filled, "--output", filled).exit_code == 2
    assert len(exported(filled)) == 5
    assert not (tmp_path / "absent.db").exists()


def test_a_dry_run_shows_what_new_rules_would_refuse(filled, tmp_path):
    rule = {
        "id": "agents-give-a-source",
        "when": {"properties": {"writer": {"not": {"enum": ["host", "import"]}}}},
        "require": {"properties": {"memory": {"required": ["source"]}}},
        "message": "say where it came from",
        "examples": {"pass": [{"text": "a", "source": "b"}], "fail": [{"text": "a"}]},
    }
    rules = write(tmp_path / "rule.json", json.dumps(rule))
    before = snapshot(tmp_path)
    assert audit(filled).counts == {"scanned": 5, "admitted": 5}
    assert [finding["rules"] for finding in audit(filled, "--rules", rules).findings] == [
        ["agents-give-a-source"]
    ]
    assert snapshot(tmp_path) == before


def test_a_dry_run_knows_a_stores_own_classes(db):
    with Store(db, rules={"id": "ours", "classes": {"legal": {}}}) as store:
        store.add("The lease ends in May.", resource_sensitivity="legal", priority="high")
    assert audit(db).counts == {"scanned": 1, "admitted": 1}


def test_a_store_inside_the_folder_is_not_its_own_source(tmp_path, db):
    jsonl(tmp_path / "a.jsonl", ORDINARY)
    for _ in range(2):
        assert admit(tmp_path, "--db", db).counts == {"scanned": 3, "admitted": 3}
    assert memstore("admit", db, "--db", db).exit_code == 2


def test_an_import_of_nothing_creates_no_store(tmp_path, db):
    assert admit(write(tmp_path / "a.json", "{cut"), "--db", db).code == 2
    assert not db.exists()


def test_help_does_not_load_the_readers():
    code = "import sys, memstore.cli.admit; print([*{'yaml', 'pydantic', 'numpy'} & set(sys.modules)])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def test_an_encrypted_store_is_unreadable_without_its_key(db):
    key = "ab" * 32
    with Store(db, key=key, mode="repair") as store:
        store.add(SECRET)
    assert audit(db).counts == {"unreadable": 1}
    assert audit(db, env={"MEMSTORE_KEY": key}).counts == {"scanned": 1, "admitted": 1}


@pytest.mark.parametrize("texts", [("Tea", "Jam"), ("Tea", "Tea")])
def test_one_tenant_does_not_overwrite_anothers_ids(texts, tmp_path, db):
    rows = [{"id": 1, "text": text, "tenantId": name} for text, name in zip(texts, "ab", strict=True)]
    source = jsonl(tmp_path / "a", rows)
    run = admit(source, "--db", db, "--namespace", "{namespace}")
    assert [finding["rules"] for finding in run.findings] == [["id-collision"]]
    assert "--namespace '{tenant_id}'" in run.report["notes"][0]["message"]
    run = admit(source, "--db", db, "--namespace", "{tenant_id}")
    assert (run.code, ["left a copy" in note["message"] for note in run.report["notes"]]) == (0, [True])
    assert placed(db) == [("a", texts[0]), ("b", texts[1]), ("default", "Tea")]


@pytest.mark.parametrize("modes", [("quarantine", "repair"), ("repair", "quarantine")])
@pytest.mark.parametrize("name", [{}, {"id": "router"}])
def test_a_second_run_in_another_mode_adds_no_duplicate(modes, name, tmp_path, db):
    source = jsonl(tmp_path / "a", [{"text": SECRET, **name}])
    for mode in modes * 2:
        admit(source, "--db", db, "--mode", mode)
    with Store(db) as store:
        assert [hit.memory.verification_required for hit in store.recall("router password").hits] == [True]
    assert len(exported(db)) == 1


def test_trusting_policies_in_a_second_run_adds_no_duplicate(tmp_path, db):
    policy = {"text": "No.", "type": "policy", "action_hint": "block", "governs": {"any_terms": ["voucher"]}}
    source = jsonl(tmp_path / "a", [policy])
    for trusted in (False, True, True, False):
        admit(source, "--db", db, *["--trust-policies"] * trusted)
    assert len(exported(db)) == 1
    with Store(db) as store:
        assert store.recall("voucher").action == "block"


def test_a_later_return_to_earlier_content_is_a_new_version(tmp_path, db):
    texts = ["limit 50", "limit 500", "limit 50"]
    rows = [{"id": "x", "text": text, "updated_at": f"2025-03-0{day}"} for day, text in enumerate(texts, 1)]
    source = jsonl(tmp_path / "a", rows)
    assert [admit(source, "--db", db).report["duplicates"] for _ in range(2)] == [0, 3]
    assert placed(db) == [("default", "limit 50")]


def test_one_user_does_not_overwrite_another_in_a_namespace_that_they_share(tmp_path, db):
    rows = [{"id": 1, "text": name, "namespace": "chat", "user_id": name} for name in ("ann", "bob")]
    assert admit(jsonl(tmp_path / "a", rows), "--db", db).places == [("refused", "line 2, id 1")]
    assert placed(db) == [("chat", "ann")]
