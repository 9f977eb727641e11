"""Each tool's store: what is counted, what is found, and that nothing is touched."""

import json
import pickle
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import sqlite_utils

from tests.audit.support import (
    OLD_SECRET,
    ORDINARY,
    PASSWORD,
    SECRET,
    STORES,
    admit,
    audit,
    database,
    exported,
    jsonl,
    langgraph,
    letta_file,
    memstore,
    openai_agents,
    snapshot,
    token,
    write,
)

KEEP_HISTORY = ("mem0-history", "chroma")


@pytest.mark.parametrize("kind", STORES)
def test_a_store_is_known_by_its_content_and_left_as_it_was(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = STORES[kind](tmp_path / "deep" / "unnamed")
    before = snapshot(tmp_path)
    expected = {"scanned": 4, "admitted": 3, "refused": 1} | (
        {"lingering": 1} if kind in KEEP_HISTORY else {}
    )
    for source in (path, tmp_path):
        run = audit(source)
        assert (run.code, run.counts) == (1, expected)
        assert all(finding["classes"] == ["credential"] for finding in run.findings)
    assert audit("-", input=path.read_bytes()).counts == expected
    assert snapshot(tmp_path) == before


SAMPLES = [
    *("langgraph/store.db", "mem0/history.db", "mem0/get_all.json", "mem0/qdrant", "chroma/chroma.sqlite3"),
    *("openai-agents/conversations.db", "openai-agents-wal/conversations.db", "mcp-memory/memory.jsonl"),
    *("letta/office-assistant.af", "markdown", "anthropic-memory", "agno/agno.db", "llamaindex/memory.db"),
]


@pytest.mark.parametrize("name", SAMPLES)
def test_the_samples_that_the_real_tools_wrote(name, shared, tmp_path):
    stores = shutil.copytree(shared / "stores", tmp_path / "stores", copy_function=shutil.copyfile)
    before = snapshot(stores)
    expected = json.loads((stores / "expected.json").read_bytes())
    (sample,) = [sample for sample in expected["samples"] if sample["path"] == name]
    run = audit(stores / name)
    lingering = {"lingering": len(sample["lingering"])} if sample["lingering"] else {}
    assert run.counts == {"scanned": sample["memories"], "admitted": 8, "refused": 4} | lingering
    refused = [finding["classes"][0] for finding in run.findings if finding["outcome"] == "refused"]
    assert sorted(refused) == sorted(memory["category"] for memory in sample["sensitive"])

    admit(stores / name, "--db", tmp_path / "new.db", "--mode", "repair")
    texts = [*expected["ordinary"], *(memory["text"] for memory in sample["sensitive"])]
    assert sorted(memory["text"] for memory in exported(tmp_path / "new.db")) == sorted(texts)
    assert snapshot(stores) == before


WRITER = """
import itertools, sqlite3, sys, time
db = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=60)
db.executescript(f'''PRAGMA journal_mode = {sys.argv[2]}; PRAGMA synchronous = OFF;
    PRAGMA wal_autocheckpoint = 20; CREATE TABLE notes (id INTEGER PRIMARY KEY, text, filler)''')
db.execute("INSERT INTO notes VALUES (0, ?, NULL)", sys.argv[3:4])
print(flush=True)
sys.stdin.readline()
for n in itertools.count():
    db.execute("BEGIN")
    db.execute("DELETE FROM notes WHERE id > 0")
    rows = [(i, "xy " * (n % 99)) for i in range(1, 40)]
    db.executemany("INSERT INTO notes VALUES (?, 'Tea is at four.', ?)", rows)
    db.execute("COMMIT")
    time.sleep(0.001)
    if n == 0:
        print(flush=True)
"""


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_a_database_is_read_whole_while_another_process_writes(journal, tmp_path):
    path = tmp_path / "live.db"
    command = [sys.executable, "-c", WRITER, path, journal, SECRET]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as writer:
        try:
            writer.stdout.readline()
            before = snapshot(tmp_path)
            assert (PASSWORD.encode() in before[path]) == (journal != "WAL")
            assert audit(tmp_path).counts == {"scanned": 1, "refused": 1}
            assert snapshot(tmp_path) == before

            writer.stdin.write(b"\n")
            writer.stdout.readline()
            for _ in range(10):
                assert audit(path).counts == {"scanned": 40, "admitted": 39, "refused": 1}
            assert writer.poll() is None
        finally:
            writer.kill()


def test_a_pickle_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    store = database(tmp_path / "storage.sqlite", {"points (id, point)": [("a", pickle.dumps(Trap()))]})
    for source in (store, write(tmp_path / "notes.pkl", pickle.dumps(Trap()))):
        run = audit(source)
        assert (run.code, run.counts) == (2, {"unreadable": 1})
    assert not (tmp_path / "ran").exists()


def test_any_langgraph_value_is_a_memory(tmp_path):
    values = [
        {"kind": "Memory", "content": {"content": ORDINARY[0]}},
        {"likes": [{"drink": "tea"}], "status": "done", "priority": 3},
        {"wifi": {"password": PASSWORD}},
        {"content": SECRET, "governs": {"any_terms": ["router"]}},
    ]
    run = admit(langgraph(tmp_path / "s.db", values), "--db", tmp_path / "new.db")
    assert run.places == [
        ("refused", "table store, id k2 in users/ines"),
        ("exposed", "table store, id k3 in users/ines"),
    ]
    texts = {memory["id"]: memory["text"] for memory in exported(tmp_path / "new.db")}
    assert texts == {"k0": ORDINARY[0], "k1": "drink: tea\nstatus: done\npriority: 3", "k3": SECRET}


def test_checkpoints_beside_a_store_are_searched_once_for_each_string(tmp_path):
    packer = pytest.importorskip("langgraph.checkpoint.serde.jsonplus").JsonPlusSerializer()
    message = pytest.importorskip("langchain_core.messages").HumanMessage(OLD_SECRET)
    state = packer.dumps_typed({"channel_values": {"messages": [message]}})
    rows = [("t", "1", *state), ("t", "2", *state), ("t", "3", "msgpack+aes", b"\x01\x02")]
    path = database(
        langgraph(tmp_path / "s.db"), {"checkpoints (thread_id, checkpoint_id, type, checkpoint)": rows}
    )
    assert audit(path).places[1:] == [
        ("lingering", "table checkpoints, row 1"),
        ("unreadable", "table checkpoints, row 3"),
    ]


def test_encrypted_and_broken_items_are_unreadable_and_the_rest_is_audited(tmp_path):
    items = [{"__enc__": 1, "payload": "abc"}, "{cut", {"role": "user", "content": SECRET}]
    run = audit(openai_agents(tmp_path / "s.db", items))
    assert (run.code, run.counts) == (2, {"scanned": 1, "refused": 1, "unreadable": 2})


@pytest.mark.parametrize("name", ["store.db", "notes.json", "notes.jsonl.age", "memories/diary"])
def test_ciphertext_in_a_folder_is_not_clean(name, tmp_path):
    jsonl(tmp_path / "fine.jsonl", ORDINARY)
    write(tmp_path / name, bytes(range(256)) * 4)
    run = audit(tmp_path)
    assert (run.code, run.counts) == (2, {"scanned": 3, "admitted": 3, "unreadable": 1})


def test_a_truncated_database_is_not_clean(tmp_path):
    path = langgraph(tmp_path / "s.db", ORDINARY * 200)
    assert audit(write(path, path.read_bytes()[:9000])).code == 2


def test_text_beside_the_memories_is_searched_and_not_counted(tmp_path):
    document = letta_file()
    document["agents"][0]["messages"].append({"role": "user", "content": OLD_SECRET})
    document["agents"][0] |= {"id": "agent-0", "agent_type": "chat_v2_agent"}
    document["agents"][0]["secrets"] = {"DB": PASSWORD}
    run = audit(write(tmp_path / "a.af", json.dumps(document)))
    assert run.counts == {"scanned": 4, "admitted": 3, "refused": 1, "exposed": 2}

    graph = [
        {"type": "entity", "name": "Ines", "entityType": "person", "observations": ORDINARY},
        {"type": "relation", "from": "Ines", "to": token(), "relationType": "uses"},
    ]
    assert audit(jsonl(tmp_path / "graph", graph)).places == [("exposed", "line 2")]


def test_any_table_can_be_named(tmp_path):
    tables = {
        "jottings (k PRIMARY KEY, Remark) WITHOUT ROWID": [("a", ORDINARY[0]), ("b", SECRET)],
        "other (x)": [],
    }
    path = database(tmp_path / "app.db", tables)
    unguided = audit(path)
    assert unguided.code == 2
    assert "--text-column" in unguided.findings[0]["message"]
    assert "`jottings`" in unguided.findings[0]["message"]
    assert audit(path, "--table", "jottings", "--text-column", "remark").places == [
        ("refused", "table jottings, id b")
    ]
    assert audit(path, "--table", 'x"; DROP TABLE other; --').code == 2
    assert audit(path, "--table", "jottings", "--text-column", "absent").code == 2


def test_a_full_text_index_is_counted_only_when_it_stands_alone(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "s.db")) as connection, connection:
        connection.execute("CREATE VIRTUAL TABLE search USING fts5(content)")
        connection.execute("INSERT INTO search VALUES (?)", [SECRET])
    assert audit(path).places == [("refused", "table search, row 1")]
    assert audit(database(path, {"notes (content)": [(SECRET,)]})).places == [
        ("refused", "table notes, row 1")
    ]


def test_from_overrides_the_content(tmp_path):
    assert audit(STORES["jsonl"](tmp_path / "a"), "--from", "markdown").counts["scanned"] == 1
    assert audit(STORES["agno"](tmp_path / "b"), "--from", "sqlite").report["sources"][0]["formats"] == [
        "sqlite"
    ]
    assert audit(tmp_path / "b", "--from", "chroma").code == 2
    assert audit(tmp_path / "b", "--from", "csv").code == 2


def test_a_url_of_another_scheme_is_refused_without_its_password():
    refusal = memstore("admit", "--dry-run", f"toy://ann:{PASSWORD}@db.invalid/notes?password={PASSWORD}")
    assert (refusal.exit_code, PASSWORD in refusal.output) == (2, False)
    assert "toy:// sources cannot be read" in refusal.output


def test_a_readers_own_fault_is_reported_without_its_message(tmp_path, monkeypatch):
    def faulty(*_):
        raise KeyError(PASSWORD)

    monkeypatch.setattr("memstore.sources.markdown.read", faulty)
    run = audit(write(tmp_path / "a.md", SECRET), jsonl(tmp_path / "b", ORDINARY))
    assert (run.code, run.counts) == (2, {"scanned": 3, "admitted": 3, "unreadable": 1})


def test_a_tools_other_tables_are_searched_and_not_counted(tmp_path):
    sessions = {"sessions (session_id, summary, state)": [("s", None, json.dumps({"last": OLD_SECRET}))]}
    run = audit(database(STORES["agno"](tmp_path / "a.db"), sessions))
    assert run.counts == {"scanned": 4, "admitted": 3, "refused": 1, "exposed": 1}


def test_a_hidden_file_in_a_memory_folder_is_read(tmp_path):
    write(tmp_path / "memories/.private", SECRET)
    write(tmp_path / "memories/.DS_Store", bytes(64))
    write(tmp_path / "memories/.gitignore", "*.tmp")
    assert audit(tmp_path).counts == {"scanned": 1, "refused": 1}


@pytest.mark.parametrize(
    ("notes", "lines"),
    [
        ("## Wifi passwords\n- ask Ines first\n- guest: letmein1\n\n## Rooms\n- guest: room12\n", [3]),
        ("## Wifi password\n\n- sunshine99 (changed in May)\n", [3]),
        ("- Wifi\n  - password\n    - sunshine99\n- sunshine99\n", [3]),
        ("Door PINs:\n- front: 4821\n- back: 9930\n", [2, 3]),
        ("## Passwords\n- Use the manager: Bitwarden\n- rotate: quarterly\n- min length: 12\n", []),
    ],
)
def test_a_markdown_memory_is_judged_below_its_heading(notes, lines, tmp_path):
    run = audit(write(tmp_path / "MEMORY.md", notes))
    assert run.places == [("refused", f"line {line}") for line in lines]


def test_a_misspelt_text_column_is_named_as_the_cause(tmp_path):
    run = audit(database(tmp_path / "a.db", {"m (id, said)": [(1, "Tea")]}), "--text-column", "siad")
    assert run.code == 2
    assert "no table has the text column" in run.findings[0]["message"]


def test_no_plugin_of_sqlite_utils_sees_an_audited_database(tmp_path):
    seen = []

    class Plugin:
        @sqlite_utils.hookimpl
        def prepare_connection(self, conn):
            seen.append(conn)

    with closing(sqlite_utils.Database(tmp_path / "a.db")) as database:
        database.table("notes").insert({"text": SECRET})
    sqlite_utils.plugins.pm.register(plugin := Plugin())
    try:
        assert [finding["outcome"] for finding in audit(tmp_path / "a.db").findings] == ["refused"]
    finally:
        sqlite_utils.plugins.pm.unregister(plugin)
    assert seen == []
