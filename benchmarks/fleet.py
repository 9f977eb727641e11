"""How writes to one PostgreSQL store grow with its tenants, beside LangGraph's `PostgresStore`.

    python -m benchmarks.fleet

It starts a server of its own, with default settings and fsync on. Each tenant is a process with a namespace
of its own. They reach the server directly, then through a relay that delays each round trip. The rivals
take turns, so that a busy machine slows them alike.
"""

import gc
import multiprocessing
import os
import signal
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection
from unittest import mock

os.environ["LANGSMITH_TRACING"] = "false"
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from langgraph.store.postgres import PostgresStore

from benchmarks.performance import workload
from benchmarks.psycopg_parts import PipelineConnection
from memstore import Store
from tests.postgres.cluster import Cluster
from tests.postgres.relay import Relay

TENANTS, ROUNDS, ROUND_SECONDS, DELAYS_MS = (1, 16), 5, 1.5, (4, 20)
RIVALS = ("memstore `add`", "`PostgresStore.put`", "`add` on psycopg's pipeline", "memstore `authorize`")
CALL = {"action_type": "refund", "target_resource": "orders", "recipient": "customer", "scope": "once"}
PROCESSES = multiprocessing.get_context("fork")


def write_on_request(pipe: Connection, url: str, number: int) -> None:
    name, notes = f"tenant{number}", enumerate(workload.notes(f"{url} {number}"))
    gc.freeze()  # or the collector copies every page that came with the fork, the corpora's too
    with mock.patch("memstore.storage.postgres.transaction.Connection", PipelineConnection):
        on_pipeline = Store(url).agent(name)
    with Store(url) as ours, PostgresStore.from_conn_string(url) as theirs:
        bot = ours.agent(name)
        ours.grant(agent_id=name, **CALL, expires_at=None, max_uses=10**6)
        writes: Sequence[Callable[[int, str], object]] = (
            lambda _, text: bot.add(text),
            lambda key, text: theirs.put(("agents", name), str(key), {"text": text}),
            lambda _, text: on_pipeline.add(text),
            lambda *_: bot.authorize(CALL),
        )
        while True:
            write, count, start = writes[pipe.recv()], 0, time.perf_counter()
            while (spent := time.perf_counter() - start) < ROUND_SECONDS:
                write(*next(notes))
                count += 1
            pipe.send(count / spent)


def relay_until_ended(pipe: Connection, url: str, delay_ms: int) -> None:
    with Relay(f"{url}?application_name=fleet", delay_ms / 1000) as relay:
        pipe.send(relay.url)
        pipe.recv()


@contextmanager
def processes(work: Callable[..., None], arguments: Sequence[tuple]) -> Iterator[list[Connection]]:
    pipes = [PROCESSES.Pipe() for _ in arguments]
    running = [
        PROCESSES.Process(target=work, args=(far, *given), daemon=True)
        for (_, far), given in zip(pipes, arguments, strict=True)
    ]
    for process, (_, far) in zip(running, pipes, strict=True):
        process.start()
        far.close()
    try:
        yield [near for near, _ in pipes]
    finally:
        for process in running:
            process.kill()


def measure(route: str, url: str) -> None:
    with processes(write_on_request, [(url, number) for number in range(max(TENANTS))]) as pipes:

        def rates(tenants: int) -> Iterator[float]:
            for rival in range(len(RIVALS)):
                for pipe in pipes[:tenants]:
                    pipe.send(rival)
                yield sum(pipe.recv() for pipe in pipes[:tenants])

        for _ in range(2):
            list(rates(max(TENANTS)))  # a warm-up
        rounds = [[list(rates(tenants)) for tenants in TENANTS] for _ in range(ROUNDS)]
    for place, tenants in enumerate(TENANTS):
        medians = map(statistics.median, zip(*(each[place] for each in rounds), strict=True))
        print(f"| {route} | {tenants} | {' | '.join(f'{rate:,.0f}' for rate in medians)} |", flush=True)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the server is stopped
    workload.some_notes(1, "read the corpora before the fork")
    with Cluster(durable=True) as cluster:
        url = cluster.url(cluster.new_database())
        # Repair, so that the few notes that look sensitive are written too.
        with Store(url, mode="repair") as store, PostgresStore.from_conn_string(url) as theirs:
            theirs.setup()
            store.add_many([{"text": note} for note in workload.some_notes(500, "load the detectors")])
        print(f"Calls a second. {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, {workload.source()}\n")
        print(f"| Route | Tenants | {' | '.join(RIVALS)} |\n{'| --- ' * (2 + len(RIVALS))}|")
        measure("loopback", url)
        for delay in DELAYS_MS:
            with processes(relay_until_ended, [(url, delay)]) as [relay]:
                measure(f"{delay} ms away", relay.recv())
        with Store(url) as store:
            checked = store.verify()
        print(f"\n`verify` of the {checked.entries:,} entries: {checked.problems or 'clean'}")


if __name__ == "__main__":
    main()
