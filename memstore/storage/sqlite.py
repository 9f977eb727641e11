"""The SQLite back end: one writing connection, and a reading one for each thread that is reading."""

import os
import random
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from memstore.errors import InvalidInput, NotAStore, StorageError, StoreLocked
from memstore.storage.backend import Location, Row, Transaction
from memstore.storage.schema import format_version, statements_from
from memstore.storage.sqlite_file import (
    APPLICATION_ID,
    check_format,
    check_untouched,
    connect,
    create_private_file,
    translate,
)

IN_MEMORY = ":memory:"
TYPES = {
    "key": "INTEGER PRIMARY KEY",
    "int": "INTEGER",
    "real": "REAL",
    "text": "TEXT",
    "bytes": "BLOB",
    "clustered": "WITHOUT ROWID",
}
_PURGE_WAIT_SECONDS = 1.0
# Its own generator, so that waiting for a lock does not disturb a program's seeded `random`.
_jitter = random.SystemRandom()


class _Transaction:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def all(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        return self._connection.execute(sql, params).fetchall()

    def one(self, sql: str, params: Sequence[Any] = ()) -> Row | None:
        row: Row | None = self._connection.execute(sql, params).fetchone()
        return row

    def run(self, sql: str, params: Sequence[Any] = ()) -> None:
        self._connection.execute(sql, params)

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._connection.executemany(sql, rows)


class SQLiteBackend:
    def __init__(self, location: Location, *, create: bool, timeout: float) -> None:
        self.name = os.fspath(location)
        self._timeout = timeout
        self._in_memory = self.name == IN_MEMORY
        self._closed = False
        self._inherited: list[object] = []
        self._start_process()
        try:
            self._target = IN_MEMORY if self._in_memory else self._prepare_file(create)
            self._migrate()
        except (sqlite3.Error, OSError) as error:
            self.close()
            raise translate(error, self.name) from None
        except BaseException:
            self.close()
            raise

    def _start_process(self) -> None:
        self._pid = os.getpid()
        self._write_lock = threading.Lock()
        self._writer: sqlite3.Connection | None = None
        self._readers: list[sqlite3.Connection] = []

    def _check_open(self) -> None:
        if self._closed:
            raise StorageError(f"{self.name}: the store is closed")
        if self._pid != os.getpid() and not self._in_memory:
            # A connection must not cross a fork, not even to be closed.
            self._inherited += [self._writer, self._readers]
            self._start_process()

    def _prepare_file(self, create: bool) -> str:
        path = Path(self.name).expanduser().resolve()
        if not create and not (path.exists() and path.stat().st_size):
            raise NotAStore(f"{self.name}: no store here; `memstore init` creates one")
        if not (create and create_private_file(path)):
            check_untouched(path)
            if path.stat().st_size == 0:
                path.chmod(0o600)
        return f"{path.as_uri()}?mode=rw"

    def _migrate(self) -> None:
        with self._writing_connection() as connection:
            connection.execute(f"PRAGMA busy_timeout = {int(self._timeout * 1000)}")
            if check_format(connection, self.name) < format_version():
                # A new store is made before WAL is on, so that the main file itself says what it is.
                connection.execute("BEGIN IMMEDIATE")
                for statement in statements_from(check_format(connection, self.name), TYPES):
                    connection.execute(statement)
                connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {format_version()}")
                connection.execute("COMMIT")
            connection.execute("PRAGMA busy_timeout = 0")
            self._insist(connection, "PRAGMA journal_mode = WAL")

    def _insist(self, connection: sqlite3.Connection, sql: str) -> None:
        """Retry at short random intervals. SQLite's own back-off grows to 100 ms and starves a writer."""
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                connection.execute(sql).fetchall()
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() >= deadline:
                    raise
            time.sleep(_jitter.uniform(0.0005, 0.004))

    @contextmanager
    def _writing_connection(self) -> Iterator[sqlite3.Connection]:
        self._check_open()
        if not self._write_lock.acquire(timeout=self._timeout):
            raise StoreLocked(f"{self.name}: locked by another thread for longer than the timeout")
        try:
            self._check_open()
            if self._writer is None:
                self._writer = connect(self._target, self._timeout)
                self._writer.execute("PRAGMA busy_timeout = 0")
            yield self._writer
        except sqlite3.Error as error:
            raise translate(error, self.name) from None
        finally:
            if self._writer is not None and self._writer.in_transaction:
                with suppress(sqlite3.Error):
                    self._writer.execute("ROLLBACK")
            self._write_lock.release()

    @contextmanager
    def _reading_connection(self) -> Iterator[sqlite3.Connection]:
        if self._in_memory:
            with self._writing_connection() as only:
                yield only
            return
        self._check_open()
        try:
            try:
                connection = self._readers.pop()
            except IndexError:
                connection = connect(self._target, self._timeout)
            try:
                yield connection
            finally:
                connection.rollback()
                if self._closed:
                    connection.close()
                else:
                    self._readers.append(connection)
        except sqlite3.Error as error:
            raise translate(error, self.name) from None

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self._reading_connection() as connection:
            connection.execute("BEGIN")
            yield _Transaction(connection)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self._writing_connection() as connection:
            self._insist(connection, "BEGIN IMMEDIATE")
            yield _Transaction(connection)
            connection.execute("COMMIT")

    def purge(self, *, wait: bool) -> bool:
        deadline = time.monotonic() + (_PURGE_WAIT_SECONDS if wait else 0)
        with self._writing_connection() as connection:
            # With a timeout the checkpoint keeps new writers out while it waits for readers to finish.
            connection.execute(f"PRAGMA busy_timeout = {100 if wait else 0}")
            try:
                while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    if time.monotonic() >= deadline:
                        return False
                    time.sleep(_jitter.uniform(0.0005, 0.004))
            finally:
                connection.execute("PRAGMA busy_timeout = 0")
        return True

    def compact(self) -> None:
        with self._writing_connection() as connection:
            self._insist(connection, "VACUUM")

    def backup(self, destination: Path) -> None:
        # Written under another name, so that a file with the final name is always whole.
        partial = destination.with_name(f"{destination.name}.{os.urandom(4).hex()}.partial")
        try:
            if destination.exists() or Path(f"{destination}-wal").exists():
                raise InvalidInput(f"{destination}: already exists, or its -wal file does; choose a new name")
            create_private_file(partial)
            with self._reading_connection() as source, closing(sqlite3.connect(partial)) as copy:
                source.backup(copy)
            partial.rename(destination)
        except OSError as error:
            raise translate(error, destination) from None
        finally:
            with suppress(OSError):
                partial.unlink()

    def damage(self) -> list[str]:
        with self.read() as tx:
            return [message for (message,) in tx.all("PRAGMA integrity_check(20)") if message != "ok"]

    def close(self) -> None:
        if self._closed:
            return
        self._check_open()
        self._closed = True
        while self._readers:
            self._readers.pop().close()
        with self._write_lock:
            if self._writer is not None:
                self._writer.close()
                self._writer = None
