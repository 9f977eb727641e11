"""Behind PgBouncer in transaction mode, where each transaction may run in anybody's session."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg
import pytest

from memstore import Store
from tests.audit.support import SECRET
from tests.authorize.examples import CALL, issue
from tests.postgres import pooler

SCHEMAS = ("north", "south")
# PgBouncer sets the application's name itself.
SESSION_STATE = """
    SELECT name, setting FROM pg_settings WHERE source = 'session' AND name <> 'application_name'
    UNION ALL SELECT name, statement FROM pg_prepared_statements
    UNION ALL SELECT locktype, mode FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
"""


@pytest.fixture
def pgbouncer(cluster):
    if not pooler.program():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PgBouncer is not installed")
    return partial(pooler.pgbouncer, cluster, cluster.new_database())


@pytest.mark.parametrize("sessions", [1, 3])
def test_two_schemas_never_see_each_others_rows(pgbouncer, sessions):
    with pgbouncer(sessions=sessions) as url, ThreadPoolExecutor(8) as threads:
        stores = {name: Store(f"{url}?schema={name}", mode="repair", timeout=120) for name in SCHEMAS}

        def write_and_recall(number):
            name = SCHEMAS[number % 2]
            bot = stores[name].agent(f"bot{number % 3}")
            bot.add(f"Tea from the {name}.", id=f"{name}{number}")
            bot.add(f"Coffee from the {name}. " + "Long. " * 2000, id=f"{name}-long{number}")
            assert {hit.text for hit in bot.recall("tea", k=50).hits} == {f"Tea from the {name}."}

        list(threads.map(write_and_recall, range(40)))
        for name, store in stores.items():
            with store:
                assert [record["id"].startswith(name) for record in store.export()] == [True] * 40
                assert store.verify().problems == []


def test_no_verb_needs_a_session_or_leaves_anything_in_one(pgbouncer, tmp_path):
    with pgbouncer(sessions=1) as url, psycopg.connect(url, autocommit=True) as neighbour:
        neighbour.execute("SET search_path = south")
        with Store(f"{url}?schema=south") as south, Store(f"{url}?schema=north", mode="repair") as north:
            untouched = south.verify().head
            secret = north.add(SECRET)
            north.update(north.add("Ines likes tea.").id, text="Ines likes coffee.")
            issue(north, max_uses=1)
            assert [store.authorize(CALL, dry_run=True).allowed for store in (north, south)] == [True, False]
            assert [north.authorize(CALL).allowed for _ in range(2)] == [True, False]
            assert north.forget(secret.id).complete and north.compact().complete
            north.configure(mode="enforce")
            north.backup(tmp_path / "north.db")
            assert [hit.text for hit in north.recall("coffee").hits] == ["Ines likes coffee."]
            assert north.verify().ok and south.verify().head == untouched
            assert neighbour.execute(SESSION_STATE).fetchall() == [("search_path", "south")]
