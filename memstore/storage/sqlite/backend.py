"""The SQLite back end. It has one connection that writes, and one for each thread that is reading."""

import os
import random
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from memstore.files import replacing
from memstore.forks import no_fork
from memstore.model.errors import InvalidInput, NotAStore, StorageError, StoreFull, StoreLocked, StoreReadOnly
from memstore.storage.backend import Claim, Location
from memstore.storage.schema import format_version, statements_from
from memstore.storage.sqlite import file
from memstore.storage.sqlite.file import FAILURES, Connection, connect, has_log, is_writable, stamp, translate

TYPES = {
    "key": "INTEGER PRIMARY KEY",
    "int": "INTEGER",
    "real": "REAL",
    "text": "TEXT",
    "bytes": "BLOB",
    "clustered": "WITHOUT ROWID",
}
_PURGE_WAIT_SECONDS = 1.0
IN_MEMORY = ":memory:"
# By file, the connections that were in use when this process was forked. Even to close one is unsafe.
_inherited: dict[object, set[Connection]] = {}
# Its own generator, so that waiting for a lock does not disturb a program's seeded `random`.
_jitter = random.SystemRandom()


def _pause() -> None:
    """Short and random. SQLite's own back-off grows to 100 ms and starves a writer."""
    time.sleep(_jitter.uniform(0.0005, 0.004))


def _prepare_file(name: str, create: bool) -> Path:
    path = Path(name).expanduser().resolve()
    if not create and not (path.exists() and path.stat().st_size):
        raise NotAStore(f"{name}: no store here; `memstore init` creates one")
    if not (create and file.create_private_file(path)):
        file.check_untouched(path)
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
                is_private = temporary or self.name == IN_MEMORY
                self._path = None if is_private else _prepare_file(self.name, create)
        except OSError as error:
            raise translate(error, self.name) from None
        self._wanted = 0
        self._closed = False
        self._write_lock = threading.Lock()
        self._last_progress = time.monotonic()
        self._idle_writer: list[Connection] = []
        self._idle_readers: list[Connection] = []
        self._in_use: set[Connection] = set()
        no_fork.watch(self)
        try:
            # Only a new store is written to here, so that a read-only one can be opened.
            if not self.format():
                self.migrate(version)
        except BaseException:
            self.close()
            raise

    def format(self) -> int:
        with self.read() as connection:
            return file.check_format(connection, self.name)

    def migrate(self, version: int = 0) -> None:
        self._wanted = version or format_version()
        if self.format() < self._wanted:
            with self._writer() as connection:
                self._migrate(connection)

    def _migrate(self, connection: Connection) -> None:
        if file.check_format(connection, self.name) < self._wanted:
            # A new store is made before WAL is on, so that the main file itself says what it is.
            connection.execute("BEGIN IMMEDIATE")
            if (version := file.check_format(connection, self.name)) < self._wanted:
                for statement in statements_from(version, TYPES, self._wanted):
                    connection.execute(statement)
                connection.execute(f"PRAGMA application_id = {file.APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {self._wanted}")
            connection.execute("COMMIT")

    def purge(self, *, wait: bool) -> bool:
        deadline = time.monotonic() + (_PURGE_WAIT_SECONDS if wait else 0)
        with self._writer() as connection:
            # With a timeout the checkpoint keeps new writers out while it waits for readers to finish.
            connection.execute(f"PRAGMA busy_timeout = {100 if wait else 0}")
            try:
                while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                    if time.monotonic() >= deadline:
                        return False
                    _pause()
            finally:
                connection.execute("PRAGMA busy_timeout = 0")
        return True

    def compact(self) -> None:
        with self._writer() as connection:
            self._retry_while_busy(connection, "VACUUM")

    def backup(self, destination: Path) -> None:
        try:
            if destination.exists() or Path(f"{destination}-wal").exists():
                raise InvalidInput(f"{destination}: already exists, or its -wal file does; choose a new name")
            with replacing(destination) as unfinished, self.read() as source:
                file.create_private_file(unfinished)
                _copy(source, unfinished, destination)
        except OSError as error:
            raise translate(error, destination) from None

    def damage(self) -> list[str]:
        with self.read() as tx:
            return [message for (message,) in tx.all("PRAGMA integrity_check(20)") if message != "ok"]

    def write(self, claim: Claim | None = None) -> AbstractContextManager[Connection]:
        return self._writer("BEGIN IMMEDIATE")

    @contextmanager
    def _writer(self, begin: str = "") -> Iterator[Connection]:
        """The writing connection. With `begin`, it is in a transaction, which ends with the block."""
        lock, since = self._write_lock, time.monotonic()
        while not (lock.acquire(blocking=False) or lock.acquire(timeout=self._seconds_left(since))):
            if not self._seconds_left(since):
                raise StoreLocked(f"{self.name}: locked by another thread for longer than the timeout")
        try:
            with no_fork:
                connection = self._take(self._idle_writer) or self._new_writer()
                self._in_use.add(connection)
                try:
                    if begin:
                        self._retry_while_busy(connection, begin)
                    yield connection
                    if begin:
                        connection.execute("COMMIT")
                    self._last_progress = time.monotonic()
                finally:
                    self._give_back(connection, self._idle_writer)
        except FAILURES as error:
            raise translate(error, self.name) from None
        finally:
            lock.release()

    def _retry_while_busy(self, connection: Connection, sql: str) -> None:
        """Run a statement that needs the write lock, which another process may have."""
        since, seen = time.monotonic(), None
        while True:
            try:
                connection.execute(sql).fetchall()
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or not self._seconds_left(since):
                    raise
            with suppress(sqlite3.OperationalError):
                # It changes with each commit of another connection.
                version = connection.execute("PRAGMA data_version").fetchall()
                if seen not in (None, version):
                    self._last_progress = time.monotonic()
                seen = version
            _pause()

    def _seconds_left(self, since: float) -> float:
        """The timeout is for one writer that is stuck, not for a queue that moves."""
        return max(0.0, max(since, self._last_progress) + self.timeout - time.monotonic())

    @contextmanager
    def read(self) -> Iterator[Connection]:
        if self._path is None:
            with self._writer("BEGIN") as only:
                yield only
            return
        try:
            with no_fork:
                connection = self._take(self._idle_readers) or self._new_reader(self._path)
                if connection is None:
                    with self._without_locks(self._path) as connection:
                        yield connection
                    return
                self._in_use.add(connection)
                try:
                    connection.execute("BEGIN")
                    yield connection
                finally:
                    self._give_back(connection, self._idle_readers)
        except FAILURES as error:
            raise translate(error, self.name) from None

    def _take(self, idle: list[Connection]) -> Connection | None:
        if self._closed:
            raise StorageError(f"{self.name}: the store is closed")
        if (self._path or self) in _inherited:
            raise StorageError(
                f"{self.name}: this process was forked in the middle of a call to the store, and cannot "
                "use it safely; start it with `spawn` or `forkserver`"
            )
        try:
            return idle.pop()
        except IndexError:
            return None

    def _give_back(self, connection: Connection, idle: list[Connection]) -> None:
        if connection.in_transaction:
            with suppress(sqlite3.Error):
                connection.rollback()
        self._in_use.discard(connection)
        idle.append(connection)
        if self._closed:
            _close_all(idle)

    def _new_writer(self) -> Connection:
        if self._path and not is_writable(self._path):
            raise StoreReadOnly(f"{self.name}: the file or its folder is read-only")
        private = IN_MEMORY if self.name == IN_MEMORY else ""  # an empty name may spill to the disk
        connection = connect(f"{self._path.as_uri()}?mode=rw" if self._path else private, self.timeout)
        try:
            self._migrate(connection)
            connection.execute("PRAGMA busy_timeout = 0")
            self._retry_while_busy(connection, "PRAGMA journal_mode = WAL")
            # They may know the file as it was before. On a full disk they would say that it has no tables.
            _close_all(self._idle_readers)
        except BaseException:
            connection.close()
            raise
        return connection

    def _new_reader(self, path: Path) -> Connection | None:
        """None if the files that SQLite shares locks through cannot be made, and the main file has it all.

        Beside a read-only store it would make them read-only, and they would outlast a `chmod` of the store.
        """
        if not (is_writable(path) or has_log(path)):
            return None
        try:
            return connect(f"{path.as_uri()}?mode=rw", self.timeout)
        except sqlite3.Error as error:
            if isinstance(translate(error, path), StoreFull) and not has_log(path):
                return None
            raise

    @contextmanager
    def _without_locks(self, path: Path) -> Iterator[Connection]:
        """Somebody who may write can still do so, and then what was read is thrown away."""
        before = None if has_log(path) else stamp(path)
        try:
            with closing(connect(f"{path.as_uri()}?immutable=1", 0)) as connection:
                yield connection
        finally:
            if stamp(path) != before:
                raise StoreLocked(f"{self.name}: it was written while being read without locks; try again")

    def before_fork(self) -> None:
        if self._path:
            _close_all(self._idle_readers)
            _close_all(self._idle_writer)

    def after_fork_in_child(self) -> None:
        self._write_lock = threading.Lock()
        if self._in_use:
            _inherited.setdefault(self._path or self, set()).update(self._in_use)

    def close(self) -> None:
        self._closed = True
        with self._write_lock, no_fork:
            _close_all(self._idle_readers)
            _close_all(self._idle_writer)


def _copy(source: Connection, path: Path, name: Path) -> None:
    try:
        with closing(sqlite3.connect(path)) as copy:
            source.backup(copy)
    except sqlite3.Error as error:
        # It is the copy's disk that can be full. Damage is the source's.
        if isinstance(failure := translate(error, name), StoreFull):
            raise failure from None
        raise


def _close_all(idle: list[Connection]) -> None:
    with suppress(IndexError):  # another thread may take the last one
        while True:
            idle.pop().close()
