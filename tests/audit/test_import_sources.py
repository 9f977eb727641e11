"""An import overwrites nothing of another source, and reads dates as people write them."""

import json
import uuid
from datetime import UTC, datetime

import pytest

from memstore import Store
from tests.audit.support import admit, audit, exported, write

NOTES = {"1": "Ann likes tea.", "2": "Ann lives in Porto.", "3": "Ann cycles."}
OTHERS = {"1": "The retro is on Friday.", "4": "Deploys are on Tuesday."}
EDITED = NOTES | {"1": "Ann likes coffee."}


def lines(texts, **fields):
    return "".join(json.dumps({"id": id, "text": text, **fields}) + "\n" for id, text in texts.items())


def texts(location):
    return {memory["id"]: memory["text"] for memory in exported(location)}


def rules(run):
    return [rule for finding in run.findings for rule in finding["rules"]]


@pytest.fixture
def bring(location, tmp_path):
    def bring_(name, texts, *flags, **fields):
        if name == "-":
            return admit("-", "--db", location, *flags, input=lines(texts, **fields))
        return admit(write(tmp_path / name, lines(texts, **fields)), "--db", location, *flags)

    return bring_


@pytest.mark.parametrize(
    ("first", "second"), [("a.jsonl", "b.jsonl"), ("a/x.jsonl", "b/x.jsonl"), ("-", "-")]
)
def test_an_unrelated_source_overwrites_nothing(bring, location, first, second):
    bring(first, NOTES, updated_at="2021-01-01")
    for day in ("2020-01-01", "2022-01-01"):
        run = bring(second, OTHERS, updated_at=day)
        assert (run.code, rules(run)) == (1, ["id-collision"])
    assert texts(location) == OTHERS | NOTES
    assert bring(second, OTHERS, "--replace").code == 0
    assert texts(location) == NOTES | OTHERS


@pytest.mark.parametrize(
    ("name", "second"),
    [("a.jsonl", {"1": "Cats purr.", "2": "Owls hoot."}), ("b.jsonl", {"1": "Cats purr.", "3": NOTES["3"]})],
    ids=["saved in the same place", "with one row in common"],
)
def test_nor_does_one_that_could_pass_for_the_first(bring, location, name, second):
    bring("a.jsonl", NOTES)
    assert set(rules(bring(name, second))) == {"id-collision"}
    assert texts(location) == NOTES


def test_calls_that_name_no_source_are_told_apart_by_their_rows(store):
    def bring(*texts):
        rows = [{"id": str(number), "text": text} for number, text in enumerate(texts, 1)]
        return [decision.outcome for decision in store.import_many(rows)]

    assert bring("Ann likes tea.") == bring("Ann likes coffee.") == ["admitted"]
    assert bring("The retro is on Friday.", "Bo cycles.") == ["refused", "admitted"]
    assert store.get("1").text == "Ann likes coffee."
    assert bring("No hot drinks.", "Bo cycles.") == ["admitted", "admitted"]


def test_a_source_updates_its_own_wherever_it_is_run_from_or_moved_to(bring, location, tmp_path, monkeypatch):
    bring("a.jsonl", {"1": "Tea."})
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "a.jsonl", lines({"1": "Coffee."}))
    assert admit("a.jsonl", "--db", location).code == 0
    assert bring("moved.jsonl", {"1": "Coffee."}).report["duplicates"] == 1
    assert bring("moved.jsonl", NOTES).code == bring("moved/again.jsonl", EDITED).code == 0
    assert texts(location) == EDITED
    assert bring("-", EDITED | {"3": "Ann runs."}).code == 0
    assert texts(location)["3"] == "Ann runs."


def test_a_uuid_is_one_memory_in_any_file(bring, location):
    id = str(uuid.uuid4())
    assert bring("monday.jsonl", {id: "Tea."}).code == bring("tuesday.jsonl", {id: "Coffee."}).code == 0
    assert texts(location) == {id: "Coffee."}


def test_a_store_that_has_not_kept_its_sources(bring, store, location):
    # As an earlier release left them: no source, and a date that it could not read.
    unread = {"updated_at": "25/11/2020"}
    store.import_many({"id": id, "text": text, "metadata": unread} for id, text in NOTES.items())
    with store._engine.backend.write() as tx:
        tx.run("UPDATE memories SET source = NULL")
    assert rules(bring("b.jsonl", OTHERS)) == ["id-collision"]
    assert bring("a.jsonl", EDITED, **unread).code == 0
    assert texts(location) == OTHERS | EDITED
    assert store.get("2").updated_at == datetime(2020, 11, 25, tzinfo=UTC)


def test_the_api_tells_sources_apart_by_name_or_by_when_a_memory_was_made(store):
    def outcome(id, text, made=None, **options):
        (decision,) = store.import_many([{"id": id, "text": text, "created_at": made}], **options)
        return decision.violations[0].rule if decision.violations else decision.outcome

    assert outcome("1", "Tea.", source="crm") == outcome("1", "Coffee.", source="crm") == "admitted"
    assert outcome("1", "Jam.", source="wiki") == outcome("1", "Jam.") == "id-collision"
    assert outcome("2", "Tea.", "Nov 25, 2020") == outcome("2", "Coffee.", "2020/11/25") == "admitted"
    assert outcome("2", "Jam.", "2021-01-01") == "id-collision"
    assert outcome("3", "Jam.", "03/04/2020") == "schema"
    assert [memory.text for memory in store.list()] == ["Coffee.", "Coffee."]
    assert outcome("1", "Jam.", source="wiki", replace=True) == "admitted"


DAYS = [
    "25/11/2020",
    "2020/11/25",
    "Nov 25, 2020",
    "11/25/20",
    "25.11.2020",
    "25-Nov-20",
    "2020年11月25日",
    20201125,
]
TIMES = ["11/25/2020 2:30 PM", "Wed, 25 Nov 2020 14:30:00 GMT", "Wed Nov 25 06:30:00 PST 2020"]
TIMES += ["Wed Nov 25 2020 16:30:00 GMT+0200 (Eastern European Time)"]


def test_every_unambiguous_date_is_read(tmp_path):
    rows = [{"id": f"{n:02}", "text": "Tea.", "updated_at": time} for n, time in enumerate(DAYS + TIMES)]
    run = admit(write(tmp_path / "a.json", json.dumps(rows)), "--db", db := tmp_path / "store.db")
    assert (run.code, run.report["notes"]) == (0, [])
    expected = ["2020-11-25T00:00:00Z"] * len(DAYS) + ["2020-11-25T14:30:00Z"] * len(TIMES)
    assert [memory["updated_at"] for memory in exported(db)] == expected


@pytest.mark.parametrize("key", ["updated_at", "created", "valid_until"])
def test_an_ambiguous_date_gets_a_message_and_is_not_guessed(tmp_path, key):
    source, db = write(tmp_path / "a.csv", f"id,text,{key}\n1,Tea.,03/04/2040\n"), tmp_path / "store.db"
    run = admit(source, "--db", db)
    assert (run.code, rules(run), db.exists()) == (1, ["ambiguous-date"], False)
    assert "--date-order" in run.findings[0]["remedy"]
    run = audit(source)
    assert run.code == 0 and "--date-order" in run.report["notes"][0]["message"]
    assert admit(source, "--db", db, "--date-order", "mdy").code == 0
    assert "2040-03-0" in json.dumps(exported(db))


@pytest.mark.parametrize(("other", "month"), [("25/11/2020", 4), ("11/25/2020", 3)])
def test_a_files_other_dates_settle_the_order(tmp_path, other, month):
    rows = f"id,text,updated_at,expiration_date\n1,Tea.,03/04/2020,01/01/2040\n2,Jam.,{other},\n"
    db = tmp_path / "store.db"
    assert admit(write(tmp_path / "a.csv", rows), "--db", db).code == 0
    with Store(db) as store:
        tea = store.get("1")
    assert (tea.updated_at.month, tea.expires_at) == (month, datetime(2040, 1, 2, tzinfo=UTC))
