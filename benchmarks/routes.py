"""A request to the JSON routes beside the same call in process, and what one server and two can answer.

    python -m benchmarks.routes

The servers are `memstore mcp --transport http` on loopback. The client is `http.client`, with one connection
to each. PostgreSQL is a server of its own, with default settings and fsync on.
"""

import os
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

from benchmarks.performance import workload
from benchmarks.performance.timing import race
from memstore import Store
from tests.integrations.serving import connect, post, servers
from tests.postgres.cluster import Cluster

MEMORIES, CALLS, TURN = 10_000, 420, 20
CLIENTS, SECONDS, ROUNDS = 16, 2, 3


def latency(folder: Path) -> None:
    """Each side has a store of its own with the same notes, so that neither write is a duplicate."""
    notes = [{"id": f"n{n}", "text": text} for n, text in enumerate(workload.some_notes(MEMORIES, "stored"))]
    with Store(folder / "served.db", mode="repair") as served:
        served.agent("bot").add_many(notes)
        served.backup(folder / "direct.db")
    calls = {
        "get": [{"id": f"n{n}"} for n in range(CALLS)],
        "recall": [{"query": query} for query in workload.questions(CALLS)],
        "remember": [{"text": text} for text in workload.some_notes(CALLS, "new")],
    }
    print("| Median, ms | In process | A request | More |\n| --- | --- | --- | --- |")
    with Store(folder / "direct.db") as store, servers(folder / "served.db") as (server,):
        connection, handle = connect(server), store.agent("bot")
        for name, arguments in calls.items():
            verb = getattr(handle, "add" if name == "remember" else name)
            rivals = {
                # As a dict, since a decision's `similar` is looked up only when it is read.
                "handle": lambda given, verb=verb: verb(**given).to_dict(),
                "request": lambda given, name=name: succeed(connection, name, given),
            }
            direct, request = (timing.median for timing in race(rivals, arguments, TURN).values())
            print(f"| `{name}` | {direct:.2f} | {request:.2f} | {request - direct:.2f} |")


def succeed(*request) -> None:
    status, answer = post(*request)
    if status != 200:
        raise RuntimeError(answer)


def rate(started: list, name: str, turn: int) -> float:
    """Each client has a namespace of its own, and asks the servers in turn."""

    def client(number: int) -> int:
        connections, done = cycle([connect(server) for server in started]), 0
        home = {"Memstore-Namespace": f"agents/bot/user{number}"}
        texts = workload.notes(f"{len(started)} {turn} {number}") if name == "remember" else cycle(questions)
        while time.perf_counter() < end:
            succeed(next(connections), name, {"text" if name == "remember" else "query": next(texts)}, home)
            done += 1
        return done

    questions, start = workload.questions(CALLS), time.perf_counter()
    end = start + SECONDS
    with ThreadPoolExecutor(CLIENTS) as pool:
        return sum(pool.map(client, range(CLIENTS))) / (time.perf_counter() - start)


def throughput(url: str) -> None:
    print(f"\n| Requests a second, {CLIENTS} clients | One server | Two |\n| --- | --- | --- |")
    with Store(url, mode="repair") as store, servers(url, count=2) as started:
        for number in range(CLIENTS):
            user = store.agent("bot", namespace=f"agents/bot/user{number}")
            user.add_many({"text": text} for text in workload.some_notes(200, f"user {number}"))
        for name in ("recall", "remember"):
            rate(started, name, -1)  # a warm-up
            rates = [[rate(started[:count], name, turn) for count in (1, 2)] for turn in range(ROUNDS)]
            one, two = (sorted(column)[ROUNDS // 2] for column in zip(*rates, strict=True))
            print(f"| `{name}` | {one:,.0f} | {two:,.0f} |")


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the servers are stopped
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, {workload.source()}\n")
    with tempfile.TemporaryDirectory() as folder:
        latency(Path(folder))
    with Cluster(durable=True) as cluster:
        throughput(cluster.url(cluster.new_database()))


if __name__ == "__main__":
    main()
