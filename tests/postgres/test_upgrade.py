"""A schema as the first release left it is migrated in place."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from psycopg.sql import SQL, Identifier

from memstore import Store
from memstore.storage import postgres
from memstore.storage.schema import MIGRATIONS
from tests.authorize.examples import CALL
from tests.formats.freeze import FOLDER, KEYS, observe
from tests.formats.test_frozen import as_of
from tests.store.test_canaries import canary, tenants_in


def load_as_released(server, file):
    server.execute("CREATE SCHEMA memstore; SET search_path = memstore")
    tables = [statement.format_map(postgres._TYPES) for statement in MIGRATIONS[0]]
    for statement in (*postgres._BOOKKEEPING, *tables, *postgres._GUARD):
        server.execute(statement)
    server.execute("UPDATE memstore_format SET version = 1")
    with closing(sqlite3.connect(file)) as source:
        for (table,) in source.execute("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid"):
            with server.cursor().copy(SQL("COPY {} FROM STDIN").format(Identifier(table))) as copy:
                for row in source.execute(f"SELECT * FROM {table}"):
                    copy.write_row(row)


@pytest.mark.parametrize("name", KEYS)
def test_it_opens_whole_and_its_saved_head_still_checks(cluster, name, tmp_path):
    frozen, database = json.loads((FOLDER / f"1-{name}.json").read_text()), cluster.new_database()
    with cluster.connect(database) as server:
        load_as_released(server, shutil.copy(FOLDER / f"1-{name}.db", tmp_path))
    with Store(cluster.url(database), key=KEYS[name]) as store:
        assert as_of(frozen["holds"], observe(store)) == frozen["holds"]
        added = store.add("Ines likes rooibos.")
        assert store.recall("rooibos").hits[0].id == added.id
        assert store.verify(head=frozen["head"]).problems == []


@pytest.mark.parametrize("name", KEYS)
def test_its_grants_leave_their_table_and_can_be_erased(cluster, name, tmp_path):
    head, database = json.loads((FOLDER / "1-tenants.json").read_text())[name], cluster.new_database()
    file_of_grants = "SELECT pg_relation_filenode('grants')"
    with cluster.connect(database) as server:
        load_as_released(server, shutil.copy(FOLDER / f"1-tenants-{name}.db", tmp_path))
        before = server.execute(file_of_grants).fetchone()
        Store(url := cluster.url(database), key=KEYS[name]).close()
        assert server.execute(file_of_grants).fetchone() != before
    with Store(url, key=KEYS[name]) as store:
        assert store.forget_namespace("acme").complete
        assert tenants_in(url) == ({"acme2", "globex"} if name == "plain" else set())
        call = {**CALL, "recipient": canary("globex")}
        assert [store.authorize(call, namespace="globex").allowed for _ in range(2)] == [True, False]
        assert store.verify(head=head).problems == []
