"""A bounded pool, in which the caller connects. docs/architecture.md says why it is not psycopg's."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from memstore.errors import StorageError, StoreLocked
from memstore.storage.postgres.connection import Connection
from memstore.storage.postgres.url import Address

MOST_READERS = MOST_WRITERS = 8


class Pool:
    """Readers and writers have places of their own, so that those who wait for a lock starve no reader."""

    def __init__(self, address: Address, timeout: float) -> None:
        self._address = address
        self._timeout = timeout
        self._closed = False
        self._start_process()

    def _start_process(self) -> None:
        self._idle: list[Connection] = []
        self._writers = threading.Semaphore(MOST_WRITERS)
        self._readers = threading.Semaphore(MOST_READERS)
        self._pid = os.getpid()

    @contextmanager
    def turn(self, *, writing: bool) -> Iterator[None]:
        """The right to hold one connection."""
        if self._closed:
            raise StorageError(f"{self._address.name}: the store is closed")
        if self._pid != os.getpid():
            self._start_process()
        places = self._writers if writing else self._readers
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
        return Connection(self._address)

    def give_back(self, connection: Connection) -> None:
        if not connection.is_open:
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
