"""The SQLite back end."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from memstore.files import replacing
from memstore.forks import no_fork
from memstore.model.errors import InvalidInput, NotAStore, StoreFull
from memstore.storage.backend import Claim, Location, Row, Transaction
from memstore.storage.schema import format_version, statements_from
from memstore.storage.sqlite.connections import IN_MEMORY, Connections, pause
from memstore.storage.sqlite.file import (
    APPLICATION_ID,
    check_format,
    check_untouched,
    create_private_file,
    translate,
)

TYPES = {
    "key": "INTEGER PRIMARY KEY",
    "int": "INTEGER",
    "real": "REAL",
    "text": "TEXT",
    "bytes": "BLOB",
    "clustered": "WITHOUT ROWID",
}
_PURGE_WAIT_SECONDS = 1.0


class _Transaction:
    sharing = None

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


def _prepare_file(name: str, create: bool) -> Path:
    path = Path(name).expanduser().resolve()
    if not create and not (path.exists() and path.stat().st_size):
        raise NotAStore(f"{name}: no store here; `memstore init` creates one")
    if not (create and create_private_file(path)):
        check_untouched(path)
        if path.stat().st_size == 0:
            path.chmod(0o600)
    return path


class SQLiteBackend:
    """A new store is made in the format `version`, by default the current one.

    A `temporary` one is only called by its location. SQLite keeps it in a file that has no name, so that
    not even a crash leaves it behind.
    """

    keeps_old_pages = True

    def __init__(
        self, location: Location, *, create: bool, timeout: float, version: int = 0, temporary: bool = False
    ) -> None:
        self.name = os.fspath(location)
        self.timeout = timeout
        try:
            with no_fork:
                path = None if temporary or self.name == IN_MEMORY else _prepare_file(self.name, create)
        except OSError as error:
            raise translate(error, self.name) from None
        self._wanted = 0
        self._connections = Connections(self.name, path, timeout, self._migrate)
        try:
            # Only a new store is written to here, so that a read-only one can be opened.
            if not self.format():
                self.migrate(version)
        except BaseException:
            self.close()
            raise

    def format(self) -> int:
        with self._connections.reading() as connection:
            return check_format(connection, self.name)

    def migrate(self, version: int = 0) -> None:
        self._wanted = version or format_version()
        if self.format() < self._wanted:
            with self._connections.writing() as connection:
                self._migrate(connection)

    def _migrate(self, connection: sqlite3.Connection) -> None:
        if check_format(connection, self.name) < self._wanted:
            # A new store is made before WAL is on, so that the main file itself says what it is.
            connection.execute("BEGIN IMMEDIATE")
            if (version := check_format(connection, self.name)) < self._wanted:
                for statement in statements_from(version, TYPES, self._wanted):
                    connection.execute(statement)
                connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {self._wanted}")
            connection.execute("COMMIT")

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self._connections.reading() as connection:
            connection.execute("BEGIN")
            yield _Transaction(connection)

    @contextmanager
    def write(self, claim: Claim | None = None) -> Iterator[Transaction]:
        with self._connections.writing() as connection:
            self._connections.insist(connection, "BEGIN IMMEDIATE")
            yield _Transaction(connection)
            connection.execute("COMMIT")

    def purge(self, *, wait: bool) -> bool:
        deadline = time.monotonic() + (_PURGE_WAIT_SECONDS if wait else 0)
        with self._connections.writing() as connection:
            # With a timeout the checkpoint keeps new writers out while it waits for readers to finish.
            connection.execute(f"PRAGMA busy_timeout = {100 if wait else 0}")
            try:
                while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    if time.monotonic() >= deadline:
                        return False
                    pause()
            finally:
                connection.execute("PRAGMA busy_timeout = 0")
        return True

    def compact(self) -> None:
        with self._connections.writing() as connection:
            self._connections.insist(connection, "VACUUM")

    def backup(self, destination: Path) -> None:
        try:
            if destination.exists() or Path(f"{destination}-wal").exists():
                raise InvalidInput(f"{destination}: already exists, or its -wal file does; choose a new name")
            with replacing(destination) as unfinished, self._connections.reading() as source:
                create_private_file(unfinished)
                _copy(source, unfinished, destination)
        except OSError as error:
            raise translate(error, destination) from None

    def damage(self) -> list[str]:
        with self.read() as tx:
            return [message for (message,) in tx.all("PRAGMA integrity_check(20)") if message != "ok"]

    def close(self) -> None:
        self._connections.close()


def _copy(source: sqlite3.Connection, path: Path, name: Path) -> None:
    try:
        with closing(sqlite3.connect(path)) as copy:
            source.backup(copy)
    except sqlite3.Error as error:
        # It is the copy's disk that can be full. Damage is the source's.
        if isinstance(failure := translate(error, name), StoreFull):
            raise failure from None
        raise
