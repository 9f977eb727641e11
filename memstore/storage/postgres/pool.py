"""A bounded pool of connections.

psycopg_pool connects in background threads. There a refused connection or a wrong password is a log line
and, much later, a timeout, and the threads do not survive a fork. Here the caller connects.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from memstore.errors import StorageError, StoreLocked
from memstore.storage.postgres.connection import Connection
from memstore.storage.postgres.url import Address

MOST_READERS = 8


class Pool:
    """Threads queue here to write, so that those who wait neither hold a connection nor starve readers."""

    def __init__(self, address: Address, timeout: float) -> None:
        self._address = address
        self._timeout = timeout
        self._closed = False
        self._start_process()

    def _start_process(self) -> None:
        self._idle: list[Connection] = []
        self._writer = threading.Semaphore(1)
        self._readers = threading.Semaphore(MOST_READERS)
        self._pid = os.getpid()

    @contextmanager
    def turn(self, *, writing: bool) -> Iterator[None]:
        """The right to hold one connection."""
        if self._closed:
            raise StorageError(f"{self._address.name}: the store is closed")
        if self._pid != os.getpid():
            self._start_process()
        places = self._writer if writing else self._readers
        if not places.acquire(timeout=self._timeout):
            raise StoreLocked(f"{self._address.name}: locked by another thread for longer than the timeout")
        try:
            yield
        finally:
            places.release()

    def take_idle(self) -> Connection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def connect(self) -> Connection:
        return Connection(self._address, self._timeout)

    def give_back(self, connection: Connection) -> None:
        if not connection.is_reusable:
            connection.close()
            return
        self._idle.append(connection)
        if self._closed:
            self.drop_idle()

    def drop_idle(self) -> None:
        while connection := self.take_idle():
            connection.close()

    def close(self) -> None:
        self._closed = True
        self.drop_idle()
