"""What the store would lose on psycopg's own pipeline and pool.

    python -m benchmarks.psycopg_parts

This prints how each fails, beside the store. benchmarks/fleet.py measures the pipeline's speed.
"""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from unittest import mock

import psycopg
from psycopg.types.numeric import Int8BinaryDumper

from memstore import Store
from memstore.storage.backend import Row
from memstore.storage.postgres.connection import Address, Statement, connect, numbered, translate
from tests.postgres.cluster import Cluster
from tests.postgres.relay import Relay

PATIENCE_SECONDS = 15


class PipelineConnection:
    """Stands in for the store's `Connection`."""

    def __init__(self, address: Address) -> None:
        self._name, self._raw = address.name, connect(address)
        self._raw.cursor_factory = psycopg.RawCursor
        self._raw.adapters.register_dumper(int, Int8BinaryDumper)

    @property
    def is_open(self) -> bool:
        return not self._raw.closed

    def exchange(self, statements: Sequence[Statement]) -> list[list[Row]]:
        try:
            with self._raw.pipeline():
                cursors = [self._raw.execute(numbered(sql), given, binary=True) for sql, given in statements]
            return [cursor.fetchall() if cursor.pgresult.nfields else [] for cursor in cursors]
        except psycopg.Error as error:
            self.close()
            raise translate(error, self._name) from None

    def roll_back(self) -> None:
        self._raw.rollback()

    def close(self) -> None:
        self._raw.close()


def outcome(call: Callable[[], object]) -> str:
    ending, start = [f"still waits after {PATIENCE_SECONDS} s"], time.monotonic()

    def run() -> None:
        try:
            call()
            ending.append(f"returns after {time.monotonic() - start:.2f} s")
        except Exception as error:
            ending.append(f"{type(error).__name__} after {time.monotonic() - start:.2f} s: {error}")

    (thread := threading.Thread(target=run, daemon=True)).start()
    thread.join(PATIENCE_SECONDS)
    return ending[-1]


def main() -> None:
    from psycopg_pool import ConnectionPool

    logging.getLogger("psycopg").setLevel(logging.ERROR)
    with Cluster() as cluster:
        database = cluster.new_database()
        url, wrong = cluster.url(database), cluster.url(database, password="wrong")

        print("A server that goes silent")
        with Relay(f"{url}?application_name=parts") as relay:
            ours = Store(relay.url)
            with mock.patch("memstore.storage.postgres.transaction.Connection", PipelineConnection):
                on_pipeline = Store(relay.url)
            relay.fault = "silence"
            print("  memstore:", outcome(lambda: len(ours)))
            print("  psycopg's pipeline:", outcome(lambda: len(on_pipeline)))

        print("A wrong password")
        print("  memstore:", outcome(lambda: Store(wrong)))
        with ConnectionPool(wrong, min_size=0, max_size=8, timeout=10, open=True) as pool:
            print("  psycopg_pool:", outcome(pool.getconn))

        print("The first call after the server was down for 8 s, and was called meanwhile")
        with Store(url) as ours, ConnectionPool(url, min_size=0, max_size=8, timeout=8, open=True) as pool:
            cluster.stop("fast")
            outcome(lambda: len(ours))
            outcome(pool.getconn)
            cluster.start()
            print("  memstore:", outcome(lambda: len(ours)))
            print("  psycopg_pool:", outcome(pool.getconn))


if __name__ == "__main__":
    main()
