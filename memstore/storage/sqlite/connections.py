"""A store's SQLite connections: one that writes, and one for each thread that is reading."""

import random
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from memstore.forks import no_fork
from memstore.model.errors import StorageError, StoreFull, StoreLocked, StoreReadOnly
from memstore.storage.sqlite.file import FAILURES, connect, has_log, is_writable, stamp, translate

IN_MEMORY = ":memory:"
# By file, the connections that were in use when this process was forked. Even to close one is unsafe.
_inherited: dict[object, set[sqlite3.Connection]] = {}
# Its own generator, so that waiting for a lock does not disturb a program's seeded `random`.
_jitter = random.SystemRandom()


def pause() -> None:
    """Short and random. SQLite's own back-off grows to 100 ms and starves a writer."""
    time.sleep(_jitter.uniform(0.0005, 0.004))


class Connections:
    """With no path, the database is a private one. `prepare` is run on each new writing connection."""

    def __init__(
        self, name: str, path: Path | None, timeout: float, prepare: Callable[[sqlite3.Connection], None]
    ) -> None:
        self._name, self._path, self._timeout, self._prepare = name, path, timeout, prepare
        self._closed = False
        self._write_lock = threading.Lock()
        self._last_progress = time.monotonic()
        self._idle_writer: list[sqlite3.Connection] = []
        self._idle_readers: list[sqlite3.Connection] = []
        self._in_use: set[sqlite3.Connection] = set()
        no_fork.watch(self)

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        lock, since = self._write_lock, time.monotonic()
        while not lock.acquire(timeout=self._patience(since)):
            if not self._patience(since):
                raise StoreLocked(f"{self._name}: locked by another thread for longer than the timeout")
        try:
            with no_fork:
                connection = self._take(self._idle_writer) or self._new_writer()
                self._in_use.add(connection)
                try:
                    yield connection
                    self._last_progress = time.monotonic()
                finally:
                    self._give_back(connection, self._idle_writer)
        except FAILURES as error:
            raise translate(error, self._name) from None
        finally:
            lock.release()

    def insist(self, connection: sqlite3.Connection, sql: str) -> None:
        """Run a statement that needs the write lock, which another process may have."""
        since, seen = time.monotonic(), None
        while True:
            try:
                connection.execute(sql).fetchall()
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or not self._patience(since):
                    raise
            with suppress(sqlite3.OperationalError):
                # It changes with each commit of another connection.
                version = connection.execute("PRAGMA data_version").fetchall()
                if seen not in (None, version):
                    self._last_progress = time.monotonic()
                seen = version
            pause()

    def _patience(self, since: float) -> float:
        """Seconds left to wait. The timeout is for one writer that is stuck, not for a queue that moves."""
        return max(0.0, max(since, self._last_progress) + self._timeout - time.monotonic())

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        if self._path is None:
            with self.writing() as only:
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
                    yield connection
                finally:
                    self._give_back(connection, self._idle_readers)
        except FAILURES as error:
            raise translate(error, self._name) from None

    def _take(self, idle: list[sqlite3.Connection]) -> sqlite3.Connection | None:
        if self._closed:
            raise StorageError(f"{self._name}: the store is closed")
        if (self._path or self) in _inherited:
            raise StorageError(
                f"{self._name}: this process was forked in the middle of a call to the store, and cannot "
                "use it safely; start it with `spawn` or `forkserver`"
            )
        try:
            return idle.pop()
        except IndexError:
            return None

    def _give_back(self, connection: sqlite3.Connection, idle: list[sqlite3.Connection]) -> None:
        with suppress(sqlite3.Error):
            connection.rollback()
        self._in_use.discard(connection)
        idle.append(connection)
        if self._closed:
            _close_all(idle)

    def _new_writer(self) -> sqlite3.Connection:
        if self._path and not is_writable(self._path):
            raise StoreReadOnly(f"{self._name}: the file or its folder is read-only")
        private = IN_MEMORY if self._name == IN_MEMORY else ""  # an empty name may spill to the disk
        connection = connect(f"{self._path.as_uri()}?mode=rw" if self._path else private, self._timeout)
        try:
            self._prepare(connection)
            connection.execute("PRAGMA busy_timeout = 0")
            self.insist(connection, "PRAGMA journal_mode = WAL")
            # They may know the file as it was before. On a full disk they would say that it has no tables.
            _close_all(self._idle_readers)
        except BaseException:
            connection.close()
            raise
        return connection

    def _new_reader(self, path: Path) -> sqlite3.Connection | None:
        """None if the files that SQLite shares locks through cannot be made, and the main file has it all.

        Beside a read-only store it would make them read-only, and they would outlast a `chmod` of the store.
        """
        if not (is_writable(path) or has_log(path)):
            return None
        try:
            return connect(f"{path.as_uri()}?mode=rw", self._timeout)
        except sqlite3.Error as error:
            if isinstance(translate(error, path), StoreFull) and not has_log(path):
                return None
            raise

    @contextmanager
    def _without_locks(self, path: Path) -> Iterator[sqlite3.Connection]:
        """Somebody who may write can still do so, and then what was read is thrown away."""
        before = None if has_log(path) else stamp(path)
        try:
            with closing(connect(f"{path.as_uri()}?immutable=1", 0)) as connection:
                yield connection
        finally:
            if stamp(path) != before:
                raise StoreLocked(f"{self._name}: it was written while being read without locks; try again")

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


def _close_all(idle: list[sqlite3.Connection]) -> None:
    with suppress(IndexError):  # another thread may take the last one
        while True:
            idle.pop().close()
