"""What a baseline knows, what it dismisses, and what it gives away."""

import json
from pathlib import Path

import pytest

from memstore import Store
from tests.audit.support import (
    OLD_PASSWORD,
    OLD_SECRET,
    ORDINARY,
    PASSWORD,
    PERSONAL,
    SECRET,
    admit,
    audit,
    database,
    exported,
    jsonl,
    memstore,
    token,
    write,
)

KEYED = {"MEMSTORE_BASELINE_KEY": "0123456789abcdef-for-tests"}
FILE = Path("baseline.json")
REASON = "An example from the manual"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dismiss(source, place, reason=REASON, **options):
    arguments = ["--baseline", FILE, "--dismiss", place, "--reason", reason]
    return memstore("admit", "--dry-run", source, *arguments, **options)


def lines(source, **options):
    return [finding["line"] for finding in audit(source, "--baseline", FILE, **options).findings]


def rows():
    return json.loads(FILE.read_bytes())["findings"]


def known_sources():
    """Version 0.1.0 wrote the baselines in `released/` from these."""
    write(Path("in/CLAUDE.md"), f"- {ORDINARY[0]}\n- {SECRET}\n\n## {OLD_SECRET}\n")
    owned = {"id": "a", "text": "Tea", "user_id": "ines.costa@fastmail.com"}
    jsonl(Path("in/notes.jsonl"), [SECRET, SECRET, owned, {"text": "Tea", "sensitivity": "critcal"}])
    database(Path("in/notes.db"), {"notes (id, text)": [("b", PERSONAL)]})


@pytest.mark.parametrize(("name", "env"), [("plain", {}), ("keyed", KEYED)])
def test_a_baseline_of_the_first_release_keeps_working(name, env):
    known_sources()
    FILE.write_bytes((Path(__file__).parent / f"released/baseline-{name}.json").read_bytes())
    run = audit("in", "--baseline", FILE, env=env)
    assert (run.code, run.findings, run.report["baselined"]) == (0, [], 7)

    write(Path("in/MEMORY.md"), f"- {SECRET}\n")
    assert lines("in", env=env) == [1]
    assert dismiss("in", "in/MEMORY.md:1", env=env).exit_code == 0
    assert audit("in", "--baseline", FILE, env=env).report["baselined"] == 8


@pytest.mark.parametrize("env", [{}, KEYED])
@pytest.mark.parametrize(
    "memory",
    [f"- {SECRET}", f"- Deploy with {token(1)}", f"```\nA={token(1)}\n", f"- {PERSONAL}"],
    ids=["password", "token", "code", "pii"],
)
def test_a_token_appended_to_a_known_memory_is_new(memory, env):
    path = write(Path("CLAUDE.md"), memory)
    audit(path, "--write-baseline", FILE, env=env)
    assert lines(path, env=env) == []
    write(path, f"{memory} {token(2)}")
    (finding,) = audit(path, "--baseline", FILE, env=env).findings
    assert (finding["line"], finding["column"]) == (memory.count("\n") + 1, len(memory.split("\n")[-1]) + 2)


def test_a_value_replaced_by_another_kind_is_new_and_with_a_key_any_is():
    def is_new(before, after, **options):
        audit(jsonl(Path("a"), [before]), "--write-baseline", FILE, **options)
        return bool(lines(jsonl(Path("a"), [after]), **options))

    assert is_new(SECRET, SECRET.replace(PASSWORD, token()))
    one, other = ({"text": "Router", "password": value} for value in (PASSWORD, OLD_PASSWORD))
    assert is_new(one, other, env=KEYED)


def test_a_baseline_is_the_same_whatever_a_value_that_is_only_known():
    def written(value):
        path = write(Path("CLAUDE.md"), f"- The router password is {value}\n- {OLD_SECRET}\n")
        audit(path, "--write-baseline", FILE)
        assert dismiss(path, "CLAUDE.md:2", f"Nobody uses {OLD_PASSWORD}").exit_code == 0
        return FILE.read_text()

    assert written(PASSWORD) == written("x9-Longer-and-Different-77!")
    assert OLD_PASSWORD not in FILE.read_text()


def test_one_false_alarm_is_dismissed_and_keeps_its_reason():
    path = write(Path("CLAUDE.md"), f"- {PERSONAL}\n- {SECRET}\n")
    assert dismiss(path, "CLAUDE.md:2").stdout == "Dismissed CLAUDE.md, line 2: credential/password\n"
    (row,) = rows()
    del row["fingerprints"]
    assert row == {
        "source": "CLAUDE.md",
        "location": "line 2",
        "reason": REASON,
        "values": ["credential/password"],
    }
    write(path, f"- Tea\n\n- {PERSONAL}\n- {SECRET}\n")
    assert lines(path) == [3]

    run = audit(path, "--write-baseline", FILE)
    assert (len(run.findings), [row.get("reason") for row in rows()]) == (2, [None, REASON])
    dismiss(path, run.findings[0]["fingerprint"], "A made-up number")
    assert [row["reason"] for row in rows()] == [REASON, "A made-up number"]


def test_a_dismissal_covers_the_repeats_of_its_row():
    path = database(Path("a.db"), {"notes (id, text)": [("x", SECRET), ("y", SECRET), ("z", OLD_SECRET)]})
    assert dismiss(path, "a.db: table notes, id y").exit_code == 0
    assert [finding["id"] for finding in audit(path, "--baseline", FILE).findings] == ["z"]


def test_of_two_findings_that_look_alike_only_the_named_one_is_dismissed():
    twin = SECRET.replace(PASSWORD, OLD_PASSWORD)
    path = write(Path("a.md"), f"- {twin}\n- {SECRET}\n")
    assert "names 2 findings" in dismiss(path, audit(path).findings[0]["fingerprint"]).stderr
    dismiss(path, "a.md:2")
    assert lines(path) == [1]

    FILE.unlink()
    dismiss(write(path, f"- {SECRET}\n"), "a.md:1")
    assert len(lines(write(path, f"- {twin}\n- {SECRET}\n"))) == 1
    dismiss(path, "a.md:2")
    assert lines(path) == [1]


def test_a_dismissal_that_is_incomplete_changes_nothing():
    path = write(Path("a.md"), SECRET)
    audit(path, "--write-baseline", FILE)
    before = FILE.read_bytes()
    results = [dismiss(path, "a.md:9"), dismiss(path, PASSWORD), dismiss(path, "a.md:1", " ")]
    results += [memstore("admit", "--dry-run", path, "--dismiss", "a.md:1", "--reason", REASON)]
    assert [(result.exit_code, PASSWORD in result.output) for result in results] == [(2, False)] * 4
    assert FILE.read_bytes() == before


def test_a_baseline_in_the_audited_folder_is_no_finding():
    known_sources()
    audit("in", "--write-baseline", FILE)
    dismiss("in", "in/CLAUDE.md:2")
    before = audit("in")
    FILE.rename("in/memstore-baseline.json")
    assert audit("in").counts == before.counts


@pytest.mark.parametrize("ids", [False, True])
@pytest.mark.parametrize("earlier_mode", [None, "enforce", "repair", "quarantine"])
def test_a_dismissal_becomes_a_logged_waiver(earlier_mode, ids):
    records = [{"text": text, "created_at": "2020-01-02T03:04:05Z"} for text in (SECRET, PERSONAL)]
    path = jsonl(
        Path("a.jsonl"), [record | {"id": f"m{n}"} for n, record in enumerate(records)] if ids else records
    )
    audit(path, "--write-baseline", FILE)
    dismiss(path, "a.jsonl:1")
    if earlier_mode:
        admit(path, "--db", "new.db", "--mode", earlier_mode)
    for _ in range(2):
        run = admit(path, "--db", "new.db", "--baseline", FILE)
        assert (run.code, run.counts["admitted"], run.counts["refused"]) == (0, 1, 1)

    (memory,) = (memory for memory in exported("new.db") if memory["text"] == SECRET)
    assert (memory["updated_at"][:10], "governs" in memory) == ("2020-01-02", False)
    with Store("new.db") as store:
        assert PASSWORD in store.agent("aide", namespace="default").recall("router").to_prompt()
    assert memstore("log", "--db", "new.db", "--format=json").stdout.count(REASON) == 1
    assert memstore("verify", "--db", "new.db").exit_code == 0
    assert [f["classes"] for f in audit("new.db").findings if "credential" in f["classes"]] == []


def test_a_waiver_is_not_given_to_a_memory_that_has_gained_a_value():
    path = jsonl(Path("a.jsonl"), [SECRET])
    dismiss(path, "a.jsonl:1")
    jsonl(path, [f"{SECRET} {token()}"])
    run = admit(path, "--db", "new.db", "--baseline", FILE)
    assert (run.code, run.findings[0]["detector"], exported("new.db")) == (1, "github-token", [])
