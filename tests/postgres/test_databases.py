"""Databases that are shared, oddly set up, or from another version."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from memstore import NotAStore, StorageError, Store, StoreReadOnly
from memstore.model.limits import MAX_NAME_BYTES
from memstore.storage import schema
from tests.authorize.examples import issue


def schema_of(url):
    return url.rpartition("schema=")[2]


def test_another_applications_tables_are_left_alone(cluster):
    database = cluster.new_database()
    with cluster.connect(database) as admin:
        admin.execute("CREATE TABLE memories (theirs text); INSERT INTO memories VALUES ('kept')")
        with Store(cluster.url(database)) as store:
            store.add("Ines likes tea.")
            store.compact()
        with pytest.raises(NotAStore, match="not memstore's"):
            Store(f"{cluster.url(database)}?schema=public")
        assert admin.execute("SELECT * FROM memories").fetchall() == [("kept",)]
        assert admin.execute("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").fetchone() == (1,)


def test_opening_without_create_makes_nothing(url, postgres_admin):
    with pytest.raises(NotAStore, match="no store here"):
        Store(url, create=False)
    assert postgres_admin.execute("SELECT to_regnamespace(%s)", (schema_of(url),)).fetchone() == (None,)


def open_at_once(url):
    with ThreadPoolExecutor(6) as threads:
        for store in list(threads.map(Store, [url] * 6)):
            store.close()


def test_racing_clients_create_and_migrate_a_store_once(url, postgres_admin, monkeypatch):
    open_at_once(url)
    later = ("CREATE TABLE later (n {key})", "INSERT INTO later VALUES (1)")
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, later))
        open_at_once(url)
        with Store(url) as store:
            # A new format brings the records up to date too, which only the first client may do.
            assert [entry.event for entry in store.log()] == ["reindex", "init"]
    assert postgres_admin.execute(f"SELECT * FROM {schema_of(url)}.later").fetchall() == [(1,)]
    with pytest.raises(NotAStore, match="newer"):
        Store(url)


def test_a_failed_migration_leaves_the_old_format(url, monkeypatch):
    Store(url).close()
    with monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", (*schema.MIGRATIONS, ("DROP TABLE log", "DROP TABLE absent")))
        with pytest.raises(StorageError):
            Store(url)
    with Store(url) as store:
        assert store.verify().ok


def test_an_encoding_that_would_lose_names_is_refused(cluster):
    with pytest.raises(StorageError, match="LATIN1"):
        Store(cluster.url(cluster.new_database("ENCODING 'LATIN1'")))
    with Store(cluster.url(cluster.new_database("ENCODING 'SQL_ASCII'"))) as store:
        store.add("Tea at four.", id="차", namespace="팀/🍵")
        assert store.recall("tea", namespace="/").hits[0].id == "차"
        assert store.verify().ok


def test_a_servers_defaults_do_not_weaken_the_store(cluster):
    database = cluster.new_database()
    with cluster.connect(database) as admin:
        for setting in ("synchronous_commit = off", "default_transaction_isolation = serializable"):
            admin.execute(f"ALTER DATABASE {database} SET {setting}")
    with Store(cluster.url(database)) as store, store._engine.backend.write() as tx:
        assert tx.all("SHOW synchronous_commit") == [("on",)]
        assert tx.all("SHOW transaction_isolation") == [("read committed",)]


def test_a_read_only_server_recalls_and_refuses_writes(url):
    with Store(url) as store:
        store.add("Ines likes tea.")
    with Store(f"{url}&options=-c%20default_transaction_read_only%3Don") as store:
        assert store.recall("tea").hits
        with pytest.raises(StoreReadOnly):
            store.add("Ines likes coffee.")


def test_the_longest_names_fit_the_indexes(url):
    chance = random.Random(0)
    one, other = (
        "".join(chr(chance.randrange(0x20000, 0x2A000)) for _ in range(MAX_NAME_BYTES // 4)) for _ in "ab"
    )
    with Store(url) as store:
        store.add("Ask first.", id=one, namespace=other, memory_type="policy", governs={"any_terms": ["tea"]})
        issue(store, agent_id=one, namespace=other)
        assert store.add_many([{"text": "Too long.", "id": one + "x"}])[0].outcome == "refused"
        assert store.verify().ok


def test_compact_leaves_no_forgotten_text_in_the_tables_files(cluster):
    database = cluster.new_database()

    def in_files():
        with cluster.connect(database) as admin:
            admin.execute("CHECKPOINT")
            (oid,) = admin.execute("SELECT oid FROM pg_database WHERE datname = %s", (database,)).fetchone()
        return any(b"zqcanary" in file.read_bytes() for file in cluster.folder.glob(f"data/base/{oid}/*"))

    with Store(cluster.url(database)) as store:
        added = store.add("A note on zqcanary.")
        assert in_files()
        store.forget(added.id)
        assert store.compact().complete
    assert not in_files()
