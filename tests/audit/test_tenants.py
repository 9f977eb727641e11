"""An import does not mix the memories of several tenants unless it is told to."""

import pytest

from tests.audit.support import admit, exported, jsonl, memstore


@pytest.fixture
def db(tmp_path):
    return tmp_path / "new.db"


def two(key, **fields):
    return [{"text": "Likes tea.", key: "acme", **fields}, {"text": "Likes jam.", key: "globex", **fields}]


def namespaces(db):
    return sorted(memory["namespace"] for memory in exported(db))


@pytest.mark.parametrize(
    ("key", "rows", "home"),
    [
        ("tenant_id", two("tenantId"), "default"),
        ("owner", two("owner"), "default"),
        ("org_id", two("org_id", user_id="1"), "1"),
        (
            "customer_id",
            [{"text": "Tea", "metadata": {"customer_id": n}} for n in ("acme", "globex")],
            "default",
        ),
    ],
)
def test_it_stops_before_it_writes_and_its_advice_works(key, rows, home, tmp_path, db):
    sources = [jsonl(tmp_path / f"{n}.jsonl", [row]) for n, row in enumerate(rows)]
    result, template = memstore("admit", *sources, "--db", db), f"{{{key}}}/{{namespace}}"
    assert (result.exit_code, f"--namespace '{template}'" in result.stderr, db.exists()) == (2, True, False)
    assert admit(*sources, "--db", db, "--namespace", template).code == 0
    assert namespaces(db) == [f"acme/{home}", f"globex/{home}"]


def test_it_stops_for_standard_input_and_for_a_tenant_of_an_earlier_run(tmp_path, db):
    text = jsonl(tmp_path / "both", two("tenant_id")).read_text()
    assert memstore("admit", "-", "--db", db, input=text).exit_code == 2
    first, second = (jsonl(tmp_path / row["tenant_id"], [row]) for row in two("tenant_id"))
    assert [memstore("admit", path, "--db", db).exit_code for path in (first, first, second)] == [0, 0, 2]
    assert namespaces(db) == ["default"]


@pytest.mark.parametrize("rows", [two("session_id"), two("customer_id", user_id="ines")])
def test_one_owners_sessions_and_customers_stay_together(rows, tmp_path, db):
    assert admit(jsonl(tmp_path / "a", rows), "--db", db).counts["admitted"] == 2


def test_what_was_mixed_before_does_not_come_in_twice_in_silence(tmp_path, db):
    source = jsonl(tmp_path / "a", two("tenant_id"))
    for _ in range(2):
        run = admit(source, "--db", db, "--namespace", "{namespace}")
        assert (namespaces(db), "left a copy" in str(run.report["notes"])) == (["default"] * 2, False)
    assert "an earlier import" in memstore("admit", source, "--db", db).stderr
    (note,) = admit(source, "--db", db, "--namespace", "{tenant_id}").report["notes"]
    assert ("left a copy in `default`" in note["message"], note["count"]) == (True, 2)
