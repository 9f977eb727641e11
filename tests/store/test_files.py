"""The SQLite file: its permissions, locks, format version, and backups. tests/faults breaks it in earnest."""

import sqlite3
import stat
import threading
from contextlib import closing

import pytest

from memstore import InvalidInput, NotAStore, StorageError, Store, StoreLocked
from memstore.storage import schema
from memstore.store import configuration, opening
from tests.samples import RESTRICTED, VPN_NOTE


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


@pytest.mark.parametrize("exists", [False, True])
def test_only_the_owner_can_read_any_of_the_files(tmp_path, exists):
    path = tmp_path / "an odd name?#%20.db"
    if exists:
        path.touch(0o644)
    with Store(path) as store:
        store.add("note")
        store.backup(tmp_path / "backup.db")
        modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()}
    assert modes == dict.fromkeys([path.name, f"{path.name}-wal", f"{path.name}-shm", "backup.db"], 0o600)


def newer(path):
    Store(path).close()
    run_sql(path, "PRAGMA user_version = 999")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_text("shopping list\n" * 100), "not a memstore database"),
        (lambda path: path.write_text("x"), "not a memstore database"),
        (lambda path: run_sql(path, "CREATE TABLE memories (text)"), "not a memstore database"),
        (
            lambda path: run_sql(path, "PRAGMA journal_mode = WAL; CREATE TABLE t (x)"),
            "not a memstore database",
        ),
        (newer, "format 999"),
    ],
)
def test_a_foreign_or_newer_file_is_left_untouched(tmp_path, make, message):
    make(tmp_path / "file")
    before = contents(tmp_path)
    with pytest.raises(NotAStore, match=message):
        Store(tmp_path / "file")
    assert contents(tmp_path) == before


def test_a_bad_path_or_option_creates_nothing(tmp_path):
    with pytest.raises(StorageError, match="folder does not exist"):
        Store(tmp_path / "absent" / "store.db")
    with pytest.raises(NotAStore):
        Store(tmp_path)
    with pytest.raises(NotAStore, match="memstore init"):
        Store(tmp_path / "store.db", create=False)
    assert contents(tmp_path) == {}


def test_a_write_waits_for_a_lock_and_then_gives_up_with_a_typed_error(tmp_path):
    path = tmp_path / "store.db"
    with Store(path) as patient, Store(path, timeout=0.1) as hasty:
        blocker = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        blocker.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreLocked):
            hasty.add("never")
        assert hasty.recall("never").hits == []
        threading.Timer(1, blocker.close).start()
        patient.add("eventually")
        assert [memory.text for memory in hasty.list()] == ["eventually"]


def test_a_migration_runs_once_and_a_failed_one_changes_nothing(tmp_path, monkeypatch):
    path = tmp_path / "store.db"
    with Store(path) as store:
        store.add("kept", id="a")
    released = schema.MIGRATIONS
    step = "ALTER TABLE memories ADD COLUMN colour {text}"
    monkeypatch.setattr(schema, "MIGRATIONS", (*released, (step, "NOT SQL")))
    with pytest.raises(StorageError):
        Store(path)
    monkeypatch.setattr(schema, "MIGRATIONS", (*released, (step,)))
    for _ in range(2):
        with Store(path) as store:
            assert store.get("a").text == "kept"
    monkeypatch.setattr(schema, "MIGRATIONS", released)
    with pytest.raises(NotAStore, match="upgrade"):
        Store(path)


def test_an_index_of_another_version_is_rebuilt_on_opening(tmp_path, monkeypatch):
    with Store(tmp_path / "store.db") as store:
        store.add("kept")
    run_sql(tmp_path / "store.db", "DELETE FROM index_tail")
    monkeypatch.setattr(opening, "INDEX_VERSION", configuration.INDEX_VERSION + 1)
    with Store(tmp_path / "store.db") as store:
        assert (len(store.recall("kept").hits), store.verify().problems) == (1, [])


def test_a_backup_taken_during_writes_restores_whole(store, tmp_path, new_location):
    store.add(VPN_NOTE, id="a", **RESTRICTED)
    writer = threading.Thread(
        target=lambda: [store.add_many({"text": f"{n} {m}"} for m in "ab") for n in range(50)]
    )
    writer.start()
    store.backup(tmp_path / "backup.db")
    writer.join()
    before = (tmp_path / "backup.db").read_bytes()
    with Store.restore(tmp_path / "backup.db", new_location()) as restored:
        assert (restored.reveal("a").text, len(restored) % 2, restored.verify().problems) == (VPN_NOTE, 1, [])
    assert (tmp_path / "backup.db").read_bytes() == before


def test_neither_backup_nor_restore_overwrites(store, location, tmp_path):
    store.backup(tmp_path / "backup.db")
    store.add("later")
    for overwrite in (
        lambda: store.backup(tmp_path / "backup.db"),
        lambda: Store.restore(tmp_path / "backup.db", location),
    ):
        with pytest.raises(InvalidInput, match="already"):
            overwrite()
    assert len(store) == 1
