"""Transactions that make few round trips, and the pool that lends them connections.

A statement that returns nothing is held back, and sent with the next query or the commit. The pool is not
psycopg's, which connects in the background: there a wrong password shows only as a timeout, and the first
call after an outage waits while the pool backs off.
"""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from memstore.forks import Watcher, no_fork
from memstore.model.errors import OutcomeUnknown, StorageError, StoreLocked, StoreUnreachable
from memstore.storage.backend import Query, Row, Sharing
from memstore.storage.postgres.connection import Address, Connection, Statement, transaction_settings

MOST_READERS = MOST_WRITERS = 8
_MOST_WAITING = 1000
_BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"
# Named, since under a stricter default a snapshot could be older than the lock.
_BEGIN_WRITING = "BEGIN ISOLATION LEVEL READ COMMITTED"


class Pool(Watcher):
    """Readers and writers have separate limits, so that writers who wait for a lock cannot starve readers."""

    def __init__(self, address: Address, timeout: float) -> None:
        self.address, self._timeout, self._closed = address, timeout, False
        self._settings = transaction_settings(address, timeout)
        self.after_fork_in_child()
        no_fork.watch(self)

    def after_fork_in_child(self) -> None:
        """Start empty."""
        self._idle: list[Connection] = []
        self._writers, self._readers = threading.Semaphore(MOST_WRITERS), threading.Semaphore(MOST_READERS)

    @contextmanager
    def transaction(self, *, writing: bool) -> Iterator["PostgresTransaction"]:
        if self._closed:
            raise StorageError(f"{self.address.name}: the store is closed")
        with no_fork, ExitStack() as ending:
            places = self._writers if writing else self._readers
            if not places.acquire(timeout=self._timeout):
                raise StoreLocked(f"{self.address.name}: locked by another thread past the timeout")
            ending.callback(places.release)
            ending.callback((tx := PostgresTransaction(self)).release)
            tx.run(_BEGIN_WRITING if writing else _BEGIN_READING)
            tx.run(self._settings)
            yield tx
            if writing:
                tx.commit()

    def take_idle(self) -> Connection | None:
        with suppress(IndexError):
            return self._idle.pop()
        return None

    def give_back(self, connection: Connection) -> None:
        if connection.is_open:
            self._idle.append(connection)
        else:
            connection.close()
        if self._closed:
            self.drop_idle()

    def drop_idle(self) -> None:
        while connection := self.take_idle():
            connection.close()

    def close(self) -> None:
        self._closed = True
        self.drop_idle()


class PostgresTransaction:
    def __init__(self, pool: Pool) -> None:
        self.sharing: Sharing | None = None
        self._pool = pool
        self._waiting: list[tuple[Statement, list[Row]]] = []
        # Asked ahead of time. An answer is kept until this transaction writes to that table.
        self.foreseen: dict[Query, list[Row]] = {}
        self._connection: Connection | None = None
        self._failure: StorageError | None = None
        self._committed = False

    def later(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        """A list that is empty until the next query or the commit, and then has the statement's rows."""
        self._waiting.append(((sql, tuple(params)), []))
        return self._waiting[-1][1]

    def all(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        for query, rows in self.foreseen.items():
            if self._connection and query[1:] == (sql, tuple(params)):
                return rows
        rows = self.later(sql, params)
        self._send()
        return rows

    def run(self, sql: str, params: Sequence[Any] = ()) -> None:
        self.foreseen = {query: rows for query, rows in self.foreseen.items() if query[0] not in sql}
        self.later(sql, params)
        if len(self._waiting) >= _MOST_WAITING:
            self._send()

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        for row in rows:
            self.run(sql, row)

    def _send(self) -> None:
        if self._failure:
            raise self._failure
        waiting, self._waiting = self._waiting, []
        statements = [statement for statement, _ in waiting]
        try:
            results = self._connection.exchange(statements) if self._connection else self._begin(statements)
        except StorageError as error:
            self._failure = error
            raise
        for (_, answer), rows in zip(waiting, results, strict=True):
            answer += rows

    def _begin(self, statements: Sequence[Statement]) -> list[list[Row]]:
        """An idle connection may have died. Nothing is committed yet, so another can start again."""
        self._connection = self._pool.take_idle()
        if self._connection:
            with suppress(StoreUnreachable):
                return self._connection.exchange(statements)
            self._pool.drop_idle()
        self._connection = Connection(self._pool.address)
        return self._connection.exchange(statements)

    def commit(self) -> None:
        if self._connection is None or self._failure:
            self._send()  # COMMIT must never be among what `_begin` may send twice
        with suppress(StoreUnreachable):
            self.all("COMMIT")
            self._committed = True
            return
        raise OutcomeUnknown(
            f"{self._pool.address.name}: the connection was lost during the commit, so the write may or may "
            "not have been made; look before you repeat it"
        )

    def release(self) -> None:
        if self._connection:
            if self._connection.is_open and not self._committed:
                self._connection.roll_back()
            self._pool.give_back(self._connection)
