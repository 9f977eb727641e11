"""A database whose changes are published, as for logical replication or change data capture."""

from datetime import timedelta

from memstore import Store
from tests.authorize.examples import issue


def test_a_store_is_made_and_changed_under_a_publication_of_all_tables(cluster):
    database = cluster.new_database()
    with cluster.connect(database) as admin:
        admin.execute("CREATE PUBLICATION everything FOR ALL TABLES")
        with Store(cluster.url(database)) as store:
            store.add("Ines likes tea.", id="tea", namespace="acme")
            store.update("tea", namespace="acme", text="Ines likes rooibos.")
            store.revoke(issue(store, namespace="acme").id)
            store.set_retention("acme", timedelta(days=1))
            assert store.forget_namespace("acme").complete and store.compact().complete
            assert store.verify().problems == []
        # The server checks a table before it looks for rows, so this covers those that later formats add.
        tables = admin.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'memstore'").fetchall()
        assert len(tables) > 10
        for (table,) in tables:
            admin.execute(f"DELETE FROM memstore.{table} WHERE false")
