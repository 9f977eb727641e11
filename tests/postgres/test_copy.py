"""Copies, backups and restores between the back ends."""

import json
import re
import sqlite3
from contextlib import closing

import pytest

from memstore import ApprovalRequired, InvalidInput, NotAStore, StorageError, Store, StoreCorrupt
from memstore.authorize.issuer import new_key_pair
from memstore.storage import locations, schema
from memstore.storage.locations import open_backend
from tests.audit.support import SECRET, memstore
from tests.authorize.examples import CALL, issue
from tests.formats.freeze import embedder

KEY = bytes(range(32))


def rows_of(location):
    """Read with none of the code under test."""
    names = re.findall(r"CREATE TABLE (\w+)", " ".join(sum(schema.MIGRATIONS, ())))
    with closing(open_backend(location, create=False, timeout=5)) as backend, backend.read() as tx:
        return {name: sorted(tx.all(f"SELECT * FROM {name}"), key=repr) for name in names}


def fill(store):
    bot = store.agent("payer", mode="repair")
    # More than a page of rows in each of two namespaces that sort differently by bytes and by language.
    for namespace in ("Zoo", "ärzte"):
        store.add_many([{"text": f"Note {n} on tea."} for n in range(230)], namespace=namespace)
    store.add("Ask first.", memory_type="policy", governs={"any_terms": ["tea"]}, expires_at="2099-01-01")
    bot.add(SECRET, id="router")
    bot.update("router", source="chat")
    store.agent("reader").start_run("first").saw("web/example.org")
    bot.forget(bot.add("To be forgotten.").id)
    store.waive({"text": "The demo password is Tr0ub4dor-x91."}, "credential", reason="a sample")
    issue(store, max_uses=1)
    assert bot.authorize(CALL).allowed
    store.set_role("clerk", {"id": "clerk", "action_types": ["read"]})
    with pytest.raises(ApprovalRequired):
        bot.guard(action_type="send", target_resource="mail", recipient="ines", scope="news")(lambda: None)()


@pytest.fixture
def file(tmp_path):
    with Store(tmp_path / "source.db") as store:
        store.add("Ines likes tea.")
    return tmp_path / "source.db"


def test_a_store_is_the_same_after_every_kind_of_copy(tmp_path, new_postgres_location):
    first = tmp_path / "first.db"
    with Store(first, key=KEY, embedder=embedder) as store:
        fill(store)
        store.trust_issuer("desk", new_key_pair()[1], audience="shop")
        head = store.verify().head
    original = rows_of(first)
    assert {name for name, rows in original.items() if not rows} == {
        "unpurged",
        "settled_calls",
        "settled_calls_copy",
    }
    source = first
    for place in (
        new_postgres_location(),
        new_postgres_location(),
        tmp_path / "back.db",
        tmp_path / "last.db",
    ):
        with Store(source, key=KEY) as store:
            assert store.copy(place).head == head
        assert rows_of(place) == original
        source = place
    assert source.stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in tmp_path.iterdir()) == ["back.db", "first.db", "last.db"]


def test_a_copy_carries_on_where_the_original_was(tmp_path, url):
    with Store(tmp_path / "first.db", key=KEY) as store:
        fill(store)
        head = store.copy(url).head
    with Store(url, key=KEY) as store:
        assert store.reveal("router", namespace="agents/payer").text == SECRET
        assert not store.agent("payer").authorize(CALL).allowed
        store.add("After the move.")
        assert store.verify(head=head).ok


@pytest.mark.parametrize("tighten", [False, True])
def test_what_shadow_mode_let_in_is_copied(tmp_path, url, tighten):
    with Store(tmp_path / "first.db", mode="shadow") as store:
        store.add(SECRET)
        if tighten:
            store.configure(mode="enforce")
        assert store.copy(url).memories == 1


def test_no_store_is_overwritten(file, url):
    with Store(url) as theirs, Store(file) as ours:
        before = rows_of(url), rows_of(file)
        for source, destination in ((ours, url), (theirs, file), (theirs, url)):
            with pytest.raises(InvalidInput, match="already"):
                source.copy(destination)
    assert (rows_of(url), rows_of(file)) == before


def test_a_tampered_store_is_not_copied(file, url):
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("UPDATE log SET actor = 'someone' WHERE seq = 2")
    with Store(file) as store, pytest.raises(StoreCorrupt, match="not copied"):
        store.copy(url)
    with pytest.raises(NotAStore):
        Store(url, create=False)


def test_a_copy_that_fails_midway_leaves_no_store_and_can_be_repeated(file, url, tmp_path, monkeypatch):
    def fails(source, destination):
        every_table = [*locations.tables(), locations.Table("settings", ("absent",), ("absent",))]
        with monkeypatch.context() as patch, Store(source) as store, pytest.raises(StorageError):
            patch.setattr(locations, "tables", lambda version: every_table)
            store.copy(destination)
        with pytest.raises(NotAStore):
            Store(destination, create=False)
        with Store(source) as store:
            assert store.copy(destination).memories == 1

    fails(file, url)
    fails(url, tmp_path / "back.db")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["back.db", "source.db"]


def test_a_backup_is_one_snapshot_of_a_store_in_use(url, tmp_path, monkeypatch):
    pages = locations.pages
    with Store(url) as store:

        def pages_between_writes(tx, table):
            store.add(f"Written before {table.name}.", id=f"n{len(store)}")
            return pages(tx, table)

        monkeypatch.setattr(locations, "pages", pages_between_writes)
        store.backup(tmp_path / "backup.db")
    with Store(tmp_path / "backup.db") as backup:
        assert backup.verify().ok


def test_the_commands(file, tmp_path, new_postgres_location):
    first, second, backup = new_postgres_location(), new_postgres_location(), tmp_path / "backup.db"
    assert json.loads(memstore("copy", file, first, "--format", "json").stdout)["memories"] == 1
    assert memstore("copy", file, first).exit_code == 2
    assert memstore("backup", backup, "--db", first).exit_code == 0
    assert memstore("restore", backup, "--db", second).exit_code == 0
    assert rows_of(second) == rows_of(file)
