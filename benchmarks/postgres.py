"""Batch writes and recall latency on PostgreSQL, beside LangGraph's `PostgresStore`.

    python -m benchmarks.postgres [MEMORIES]

It starts a server of its own, with default settings and fsync on. The rivals take turns, so that a busy
machine slows both alike.
"""

import os
import signal
import sys
import time
from collections.abc import Callable
from itertools import islice

os.environ["LANGSMITH_TRACING"] = "false"

from langgraph.store.base import PutOp
from langgraph.store.postgres import PostgresStore

from benchmarks.performance import workload
from benchmarks.performance.timing import race
from memstore import Store
from tests.postgres.cluster import Cluster

MEMORIES, BATCH, QUERIES, TURN = 100_000, 2000, 220, 20
RIVALS = ("memstore", "PostgresStore")
HOME = ("default",)
# PostgresStore ranks only by embeddings. This is what the server itself offers for ranking by words.
FULL_TEXT_TABLE = """
    CREATE TABLE words AS SELECT value, to_tsvector('english', value ->> 'text') AS terms FROM store;
    CREATE INDEX ON words USING gin (terms)
"""
FULL_TEXT_QUERY = """
    SELECT value FROM words, CAST(replace(plainto_tsquery('english', %s)::text, '&', '|') AS tsquery) AS query
    WHERE terms @@ query ORDER BY ts_rank(terms, query) DESC LIMIT 5
"""


def load(ours: Store, theirs: PostgresStore, memories: int) -> None:
    notes = enumerate(islice(workload.notes("stored"), memories))
    seconds = dict.fromkeys(RIVALS, 0.0)
    while batch := list(islice(notes, BATCH)):
        start = time.perf_counter()
        ours.add_many([{"id": f"n{key}", "text": text} for key, text in batch])
        middle = time.perf_counter()
        theirs.batch([PutOp(HOME, f"n{key}", {"text": text}) for key, text in batch])
        seconds["memstore"] += middle - start
        seconds["PostgresStore"] += time.perf_counter() - middle
    rates = ", ".join(f"{rival} {memories / spent:,.0f}" for rival, spent in seconds.items())
    print(f"\nIn batches of {BATCH:,}, memories a second: {rates}.\n")


def read_times(cluster: Cluster, memories: int) -> None:
    database = cluster.new_database()
    url = cluster.url(database)
    with (
        Store(url, mode="repair") as ours,
        PostgresStore.from_conn_string(url) as theirs,
        cluster.connect(database) as sql,
    ):
        theirs.setup()
        load(ours, theirs, memories)
        sql.execute(FULL_TEXT_TABLE)
        sql.execute("VACUUM ANALYZE")
        keys = {query: f"n{n * memories // QUERIES}" for n, query in enumerate(workload.questions(QUERIES))}
        rivals: dict[str, Callable[[str], object]] = {
            "memstore `recall`, best 5": ours.recall,
            "`PostgresStore.search`, newest 5, unranked": lambda query: theirs.search(
                HOME, query=query, limit=5
            ),
            "PostgreSQL full-text search, best 5": lambda query: sql.execute(
                FULL_TEXT_QUERY, (query,)
            ).fetchall(),
            "memstore `get`": lambda query: ours.get(keys[query]),
            "`PostgresStore.get`": lambda query: theirs.get(HOME, keys[query]),
        }
        print(f"| At {len(ours):,} memories | Median, ms | 95th percentile, ms |\n| --- | --- | --- |")
        for name, timing in race(rivals, list(keys), TURN).items():
            print(f"| {name} | {timing.median:.2f} | {timing.p95:.2f} |")


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the server is stopped
    with Cluster(durable=True) as cluster:
        with cluster.connect("postgres") as server:
            version = server.info.parameter_status("server_version")
        load_average = os.getloadavg()[0]
        print(f"PostgreSQL {version}, {os.cpu_count()} cores, load {load_average:.1f}, {workload.source()}\n")
        read_times(cluster, int(sys.argv[1]) if sys.argv[1:] else MEMORIES)


if __name__ == "__main__":
    main()
