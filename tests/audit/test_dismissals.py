"""A dismissal is for the value that was seen."""

import hashlib
import json
from pathlib import Path

import pytest

from memstore import Store
from tests.audit.support import OLD_PASSWORD, PASSWORD, SECRET, admit, audit, exported, jsonl, write
from tests.audit.test_baseline import FILE, KEYED, dismiss, lines, rows

SAMPLE = SECRET.replace(PASSWORD, OLD_PASSWORD)
SHED = "To get into the shed, turn the dials to {}."
# Each is what was dismissed, and what it became.
CHANGES = {
    "password": (SAMPLE, SECRET),
    "field": ({"text": "Router", "password": OLD_PASSWORD}, {"text": "Router", "password": PASSWORD}),
    "beside": (SAMPLE, f"{SAMPLE} {PASSWORD}"),
    "short, beside": (SAMPLE, f"{SAMPLE} 5521"),
    "beside, in a field": ({"text": SAMPLE, "then": "ask"}, {"text": SAMPLE, "then": PASSWORD}),
    "beside, as a number": ({"text": SAMPLE, "then": 0}, {"text": SAMPLE, "then": 5521}),
    "beside, as a key": ({"text": SAMPLE, "then": "ask"}, {"text": SAMPLE, PASSWORD: "ask"}),
    "in the source": ({"text": SAMPLE, "source": "manual"}, {"text": SAMPLE, "source": PASSWORD}),
    "in a term": ({"text": SAMPLE}, {"text": SAMPLE, "retrieval_terms": [PASSWORD]}),
    "passage": (SHED.format(1234), SHED.format(5521)),
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("env", [{}, KEYED], ids=["plain", "keyed"])
@pytest.mark.parametrize(("before", "after"), CHANGES.values(), ids=CHANGES)
def test_a_changed_value_is_new_and_is_not_waived(before, after, env):
    def source(memory):
        fields = {"text": memory} if isinstance(memory, str) else memory
        return jsonl(Path("a.jsonl"), [{"id": "a", **fields}])

    assert dismiss(source(before), "a.jsonl:1", env=env).exit_code == 0
    assert admit("a.jsonl", "--db", "new.db", "--baseline", FILE, env=env).counts["admitted"] == 1
    assert lines(source(after), env=env) == [1]
    assert admit("a.jsonl", "--db", "new.db", "--baseline", FILE, env=env).counts["refused"] == 1

    audit("a.jsonl", "--write-baseline", FILE, env=env)
    assert [row.get("reason") for row in rows()] == [None]
    admit("a.jsonl", "--db", "new.db", "--baseline", FILE, "--mode", "repair", env=env)
    assert "5521" in json.dumps(exported("new.db"))
    with Store("new.db") as store:
        assert store.get("a").classes == ("credential",)


def test_a_changed_value_beside_the_memories_is_new():
    path = write(Path("CLAUDE.md"), f"- Tea\n\n## {SAMPLE}\n")
    dismiss(path, "CLAUDE.md:3")
    assert (lines(path), lines(write(path, f"- Tea\n\n## {SECRET}\n"))) == ([], [3])


def test_a_look_alike_above_it_does_not_take_the_dismissal():
    dismiss(write(Path("a.md"), f"- {SAMPLE}\n"), "a.md:1")
    path = write(Path("a.md"), f"- {SECRET}\r\n- {SAMPLE}\r\n")
    assert lines(path) == [1]
    audit(path, "--write-baseline", FILE)
    admit(path, "--db", "new.db", "--baseline", FILE)
    assert [memory["text"] for memory in exported("new.db")] == [SAMPLE]


def test_an_older_dismissal_waives_nothing_until_it_is_confirmed():
    path = jsonl(Path("a.jsonl"), [SAMPLE])
    FILE.write_bytes((Path(__file__).parent / "released/baseline-dismissed.json").read_bytes())
    assert audit(path, "--baseline", FILE, "--write-baseline", FILE).findings == []
    run = admit(path, "--db", "new.db", "--baseline", FILE)
    assert (exported("new.db"), "--dismiss confirms" in run.report["notes"][0]["message"]) == ([], True)
    dismiss(path, "a.jsonl:1")
    admit(path, "--db", "new.db", "--baseline", FILE)
    assert (len(exported("new.db")), len(rows())) == (1, 1)


def test_two_baselines_hash_one_value_differently():
    def keys():
        FILE.unlink(missing_ok=True)
        dismiss(write(Path("a.md"), SAMPLE), "a.md:1")
        return rows()[0]["fingerprints"]

    assert keys() != keys()


def test_the_slow_hashes_do_not_grow_with_the_audit(monkeypatch):
    repeats = [f"{SAMPLE}\nSeen {n} times." for n in range(60)]
    dismiss(jsonl(Path("a.jsonl"), repeats), "a.jsonl:1")
    dismiss(jsonl(Path("b.jsonl"), [SAMPLE]), "b.jsonl:1")
    jsonl(Path("b.jsonl"), [f"{SECRET}{n}" for n in range(60)])
    calls, scrypt = [], hashlib.scrypt
    monkeypatch.setattr(hashlib, "scrypt", lambda *args, **kw: calls.append(1) or scrypt(*args, **kw))
    assert (lines("a.jsonl"), len(calls)) == ([], 1)
    assert (len(lines("b.jsonl")), len(calls)) == (60, 21)
