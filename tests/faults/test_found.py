"""Faults that the suite found by chance, each brought about on purpose."""

import os
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path
from random import Random

import pytest

from memstore import InvalidInput, StorageError, Store, StoreCorrupt, StoreFull, StoreLocked
from memstore.storage.sqlite import SQLiteBackend
from memstore.store.engine import Engine
from tests.faults import damage
from tests.faults.children import in_child
from tests.faults.disks import ballast, drop_privileges, small_disk
from tests.faults.workload import Model, perform, plan, traces


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return damage.build(tmp_path_factory.mktemp("sound") / "store.db")


_OTHER_DOC = "(SELECT doc FROM memories WHERE space = 'other/')"


@pytest.mark.parametrize(
    ("harm", "read"),
    [
        (f"UPDATE memories SET doc = {_OTHER_DOC} WHERE id = 'vpn'", lambda s: s.get("vpn")),
        ("UPDATE memories SET doc = 'x' WHERE id = 'vpn'", Store.rescan),
        ("UPDATE memories SET space = 'other/' WHERE pinned", lambda s: s.recall("x", namespace="other")),
        (f"UPDATE past_versions SET doc = {_OTHER_DOC}", lambda s: s.history("edited")),
        ("UPDATE memories SET held = 0, governed = 1", Store.list),
        ("UPDATE memories SET writer = x'00' WHERE id = 'vpn'", Store.stats),
        ("UPDATE index_segments SET last_doc = 'x'", lambda s: s.forget("vpn")),
        ("DELETE FROM past_versions", lambda s: s.history("edited")),
        ("UPDATE index_tail SET doc = 1 WHERE space = 'other/'", lambda s: s.recall("x", namespace="other")),
        ("UPDATE index_tail SET terms = zeroblob(length(terms))", lambda s: s.recall("lunch")),
        ("UPDATE index_segments SET space = 'other/'", lambda s: s.recall("shelf", namespace="other")),
        (f"UPDATE index_policies SET doc = {_OTHER_DOC}", lambda s: s.recall("wire transfer")),
        ("ALTER TABLE memories RENAME COLUMN held TO hele", len),
    ],
)
def test_a_row_that_points_astray_is_an_error(tmp_path, sound, harm, read):
    (tmp_path / "store.db").write_bytes(sound)
    with closing(sqlite3.connect(tmp_path / "store.db")) as connection:
        connection.executescript(harm)
    with Store(tmp_path / "store.db") as store, pytest.raises(StoreCorrupt):
        read(store)


@pytest.mark.parametrize(
    "harm", [lambda data: data[:-1], lambda data: data.replace(b"TABLE contents", b"T\xc1BLE contents")]
)
def test_a_cut_last_page_and_an_undecodable_schema_are_refused(tmp_path, sound, harm):
    (tmp_path / "store.db").write_bytes(harm(sound))
    with pytest.raises(StoreCorrupt):
        Store(tmp_path / "store.db")


def test_the_timeout_is_for_a_stuck_writer_and_not_for_a_queue_that_moves(tmp_path):
    path = tmp_path / "store.db"
    with Store(path, timeout=1) as store, closing(sqlite3.connect(path, check_same_thread=False)) as rival:
        store.add("First.")
        rival.executescript("CREATE TABLE turns (n); BEGIN IMMEDIATE")

        def take_turns():
            for _ in range(30):
                time.sleep(0.05)
                rival.execute("INSERT INTO turns VALUES (1)")
                rival.execute("COMMIT")
                rival.execute("BEGIN IMMEDIATE")
            rival.execute("COMMIT")

        (thread := threading.Thread(target=take_turns)).start()
        try:
            store.add("Second.")
        finally:
            thread.join()
        rival.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreLocked):
            store.add("Third.")
        assert len(store) == 2


@pytest.mark.parametrize("ending", ["-wal", "-shm", "-journal"])
def test_no_store_is_made_where_another_keeps_its_side_file(tmp_path, ending):
    Store(tmp_path / "store.db").close()
    with pytest.raises(InvalidInput, match="another name"):
        Store(tmp_path / f"store.db{ending}")
    Store(tmp_path / f"travel{ending}").close()


def test_a_disk_with_room_for_the_tables_and_no_more_is_called_full(tmp_path):
    Store(tmp_path / "model.db").close()
    room = (tmp_path / "model.db").stat().st_size + 16_384
    with small_disk(tmp_path) as mounted:
        if not mounted:
            pytest.skip("this user cannot mount a disk")
        with ballast(tmp_path, room), pytest.raises(StoreFull):
            Store(tmp_path / "store.db")
        with Store(tmp_path / "store.db") as store:
            assert store.verify().ok


def fork_inside_a_call(path):
    """`rescan` runs a detector inside its transaction, so a fork there cannot wait for it to end."""
    statuses = []

    def forking_detector(text):
        if text == "fork":
            if (pid := os.fork()) == 0:
                try:
                    Store(path)
                except StorageError as error:
                    os._exit(0 if "forked" in str(error) else 1)
                finally:
                    os._exit(1)
            statuses.append(os.waitpid(pid, 0)[1])
        return []

    with Store(path, detectors=[forking_detector]) as store:
        store.add("fork")
        statuses.clear()  # `add` runs it outside its transaction
        store.rescan()
        return set(statuses), store.verify().problems


def test_a_child_forked_inside_a_call_is_refused_and_the_parent_goes_on(tmp_path):
    assert in_child(fork_inside_a_call, tmp_path / "store.db") == ({0}, [])


FORKS_WHILE_A_THREAD_WORKS = """
import os, signal, sys, threading, time
from memstore import Store

at_work, lock = threading.Event(), threading.Lock()

def dawdle(where):
    if where == sys.argv[2] and not at_work.is_set():
        at_work.set()
        time.sleep(0.3)

class SlowImports:
    def find_spec(self, name, *_):
        dawdle(name)

def detector(text):
    with lock:
        dawdle("a detector")
    return []

sys.meta_path.insert(0, SlowImports())
store = Store(sys.argv[1], detectors=[detector])
threading.Thread(target=store.add, args=["Ines likes tea."]).start()
assert at_work.wait(60)
if os.fork() == 0:
    signal.alarm(30)
    store.add("Omar likes coffee.")
    os._exit(0)
sys.exit(os.wait()[1])
"""


@pytest.mark.parametrize("where", ["memstore.store.saver", "memstore.detect.passages", "a detector"])
def test_a_child_inherits_no_lock_from_another_threads_first_write(tmp_path, where):
    subprocess.run([sys.executable, "-c", FORKS_WHILE_A_THREAD_WORKS, tmp_path / "s.db", where], check=True)


def read_while_the_owner_writes():
    drop_privileges()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "store.db"
        Store(path).close()
        path.chmod(0o400)
        with Store(path) as reader:
            with pytest.raises(StoreLocked, match="try again"), reader._engine.reading():
                path.chmod(0o600)
                with Store(path) as owner:
                    owner.add("long " * 5000)
                path.chmod(0o400)
            return len(reader)


def test_a_read_without_locks_is_thrown_away_if_the_file_changes():
    assert in_child(read_while_the_owner_writes) == 1


def test_a_first_key_leaves_no_plain_secret_even_with_no_compaction(tmp_path, monkeypatch):
    monkeypatch.setattr(Engine, "compact", lambda engine: None)
    with Store(tmp_path / "store.db") as store:
        filling = plan("add_many", Model(), Random(0))
        perform(filling, store, None)
        step = plan("rotate_key", filling.after, Random(0))
        assert traces(tmp_path, step.after) != []
        perform(step, store, None)
        assert traces(tmp_path, step.after) == []


def test_erasure_is_still_real_after_half_a_compaction(tmp_path, monkeypatch):
    def refuse(_):
        raise StoreFull("the disk is full")

    chance = Random(5)
    notes = [
        {"text": "qzxq " + "a" * chance.randrange(600), "namespace": chance.choice("ab")} for _ in range(2000)
    ]
    with Store(tmp_path / "store.db", mode="off") as store:
        store.add_many(notes)
        store.forget_namespace("a")
        with monkeypatch.context() as patch:
            patch.setattr(SQLiteBackend, "compact", refuse)
            with pytest.raises(StoreFull):
                store.compact()
            assert not store.forget(store.add("Soon gone.").id).complete
        assert store.forget_namespace("b").complete
        assert not any(b"qzxq" in file.read_bytes() for file in tmp_path.iterdir())
