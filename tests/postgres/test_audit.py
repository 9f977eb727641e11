"""`memstore admit` on a PostgreSQL database."""

import pytest
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.store.postgres import PostgresStore

from memstore import Store
from tests.at_rest import bytes_at_rest
from tests.audit.support import OLD_PASSWORD, OLD_SECRET, ORDINARY, SECRET, TEXTS, admit, audit, exported


@pytest.fixture
def database(cluster):
    name = cluster.new_database()
    with PostgresStore.from_conn_string(cluster.url(name)) as theirs:
        theirs.setup()
        for number, text in enumerate(TEXTS):
            theirs.put(("users", "ines"), f"k{number}", {"content": text})
    return name


def test_a_dry_run_finds_the_secret_and_starts_no_write(cluster, database):
    with cluster.connect(database) as admin:
        # Any write, even one that is rolled back, takes a transaction id.
        next_id = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text"
        before = admin.execute(next_id).fetchone()
        run = audit(cluster.url(database).replace("postgresql", "postgresql+psycopg"))
        assert admin.execute(next_id).fetchone() == before
    assert (run.code, run.counts) == (1, {"scanned": 4, "admitted": 3, "refused": 1})
    assert run.findings[0]["classes"] == ["credential"]
    assert cluster.password not in str(run.report)


@pytest.mark.parametrize(
    "state", [OLD_SECRET, [{"role": "user", "content": OLD_SECRET}]], ids=["row", "blob"]
)
def test_a_value_that_only_a_checkpoint_holds_is_lingering(cluster, database, state):
    with PostgresSaver.from_conn_string(cluster.url(database)) as saver:
        saver.setup()
        checkpoint = {
            **empty_checkpoint(),
            "channel_values": {"said": state},
            "channel_versions": {"said": "1"},
        }
        saver.put({"configurable": {"thread_id": "t", "checkpoint_ns": ""}}, checkpoint, {}, {"said": "1"})
    assert audit(cluster.url(database)).counts == {"scanned": 4, "admitted": 3, "refused": 1, "lingering": 1}


def test_a_malformed_url_is_not_repeated(cluster):
    assert audit(f"postgresql://127.0.0.1:{cluster.port}/postgres?password=x@{OLD_PASSWORD}").code == 2


def test_it_imports_into_a_store_in_the_same_database(cluster, database):
    url = cluster.url(database)
    for _ in range(2):
        assert admit(url, "--db", url).counts["scanned"] == 4
    assert [(memory["namespace"], memory["text"]) for memory in exported(url)] == [
        ("users/ines", text) for text in ORDINARY
    ]


def test_rows_that_a_role_cannot_see_are_not_passed_as_clean(cluster, database):
    with cluster.connect(database) as admin:
        admin.execute(
            f"CREATE ROLE auditor LOGIN PASSWORD '{cluster.password}';"
            "CREATE TABLE \"visible; too\" AS SELECT * FROM store WHERE key = 'k0';"
            "ALTER TABLE store ENABLE ROW LEVEL SECURITY;"
            "GRANT SELECT ON ALL TABLES IN SCHEMA public TO auditor"
        )
    run = audit(cluster.url(database, "auditor"))
    assert (run.code, run.counts["admitted"], run.counts["unreadable"]) == (2, 1, 1)
    assert audit(cluster.url(database, "auditor"), "--table", "visible; too").code == 0
    assert audit(cluster.url(database), "--table", "absent").code == 2


def test_a_memstore_is_audited_and_unchanged(url):
    with Store(url, mode="off") as store:
        store.add_many([{"text": text} for text in (*ORDINARY, SECRET)])
    before = bytes_at_rest(url)
    assert audit(url).counts == {"scanned": 4, "admitted": 3, "refused": 1}
    assert bytes_at_rest(url) == before


def test_a_place_with_no_memories_is_an_error_and_stays_empty(url, postgres_admin):
    assert audit(url).code == 2
    assert postgres_admin.execute("SELECT to_regnamespace(%s)", (url.rpartition("=")[2],)).fetchone() == (
        None,
    )
