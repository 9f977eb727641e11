"""A store in one SQLite file: how the file is recognised and made, and `Backend` on it.

There is one connection that writes, and one for each thread that is reading.
"""

import errno
import os
import random
import re
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from memstore.forks import Watcher, no_fork
from memstore.model import errors
from memstore.storage.backend import Claim, Location, Row, Sharing
from memstore.storage.schema import format_version, known_format, statements_from

APPLICATION_ID = 0x4D454D53  # "MEMS"
_FOREIGN = "not a memstore database; `memstore admit --dry-run` audits other stores"
_CORRUPT = "the database is truncated or corrupt; restore a backup"

# The module raises the second when SQLite's message quotes a damaged schema.
_FAILURES = (sqlite3.Error, UnicodeDecodeError)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_TOOBIG, sqlite3.SQLITE_MISMATCH)
# A damaged schema or header that still parses gives only SQLite's generic code.
_DAMAGED_SCHEMA = re.compile("no such (table|column|index)|has no column|unsupported file format")

# Closing any descriptor of a file drops every POSIX lock that the process has on it, SQLite's too.
# So a store's file is opened by hand only to create it, before another thread can connect.
_creating = threading.Lock()


def translate(error: sqlite3.Error | UnicodeDecodeError | OSError, name: object) -> errors.StorageError:
    """The typed error for a failure of SQLite or of the file system."""
    if isinstance(error, OSError):
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return errors.StoreFull(f"{name}: the disk is full")
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            return errors.StoreReadOnly(f"{name}: {error.strerror}")
        cause = "its folder does not exist" if error.errno == errno.ENOENT else error.strerror
        return errors.StorageError(f"{name}: {cause}")
    code = getattr(error, "sqlite_errorcode", None)
    if code is None:
        # The module's own errors quote the row that it could not decode.
        return errors.StoreCorrupt(f"{name}: the database is damaged (an unreadable row); restore a backup")
    if code == sqlite3.SQLITE_IOERR_SHMSIZE or code & 0xFF == sqlite3.SQLITE_FULL:
        return errors.StoreFull(f"{name}: the disk is full; nothing was written")
    if code in (sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMOPEN):
        return errors.StoreFull(f"{name}: the disk refused a write: it is full, over a limit, or failing")
    match code & 0xFF:
        case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
            return errors.StoreLocked(f"{name}: locked by another connection for longer than the timeout")
        case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
            return errors.StoreReadOnly(f"{name}: the file or its folder is read-only")
        case primary if primary in _DAMAGE or _DAMAGED_SCHEMA.search(str(error)):
            return errors.StoreCorrupt(f"{name}: {_CORRUPT}")
        case sqlite3.SQLITE_CANTOPEN:
            return errors.StorageError(f"{name}: cannot be opened; check its permissions and its folder's")
    return errors.StorageError(f"{name}: {error} ({getattr(error, 'sqlite_errorname', code)})")


def is_writable(path: Path) -> bool:
    """A writer also needs the WAL beside the file, or the right to make one."""
    allowed = partial(os.access, mode=os.W_OK, effective_ids=os.access in os.supports_effective_ids)
    return allowed(path) and (allowed(path.parent) or allowed(f"{path}-wal"))


def has_log(path: Path) -> bool:
    """Whether a WAL or a journal may hold part of the database."""
    return any(stamp(Path(f"{path}-{log}"))[0] for log in ("wal", "journal"))


def stamp(path: Path) -> tuple[int, int]:
    """The file's size and the time of its last change; zeros if it is not there."""
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return 0, 0


def create_private_file(path: Path) -> bool:
    """Make an empty file that only its owner can read. False if the path is taken."""
    owner = re.fullmatch("(.+)-(?:wal|shm|journal)", path.name)
    if owner and path.with_name(owner[1]).is_file() and not path.exists():
        raise errors.InvalidInput(f"{path}: SQLite would delete it on opening {owner[1]}; pick another name")
    with _creating, suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
        return True
    return False


def check_format(connection: sqlite3.Connection, name: object) -> int:
    """The store's format version; 0 for a database with nothing in it."""
    application, version, pages = connection.execute(
        "SELECT * FROM pragma_application_id, pragma_user_version, pragma_page_count"
    ).fetchone()
    if application != APPLICATION_ID and (pages > 1 or application or version):
        raise errors.NotAStore(f"{name}: {_FOREIGN}")
    return known_format(version, name)


def check_untouched(path: Path) -> None:
    """Refuse a foreign, newer or truncated file. Any ordinary open would write to it or beside it."""
    if not path.is_file():
        raise errors.NotAStore(f"{path}: not a memstore database (not a file)")
    size, _ = before = stamp(path)
    if size == 0:
        return
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as connection:
            # Reads the header even of a truncated file, so that a foreign one is still left alone.
            connection.execute("PRAGMA writable_schema = ON")
            ours = connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
            if not ours and stamp(path) == before:
                raise errors.NotAStore(f"{path}: {_FOREIGN}")
            # SQLite notices a missing page, but fills the rest of half a page with zeros.
            is_ragged = size % connection.execute("PRAGMA page_size").fetchone()[0]
            if is_ragged and not has_log(path) and stamp(path) == before:
                raise errors.StoreCorrupt(f"{path}: {_CORRUPT}")
            check_format(connection, path)
    except _FAILURES as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
            raise errors.NotAStore(f"{path}: not a memstore database, or its header is corrupt") from None
        # This look takes no lock and may have met a write in progress. The real open will say.


class Connection(sqlite3.Connection):
    """Between BEGIN and COMMIT, a connection is the store's `Transaction`."""

    sharing: Sharing | None = None
    run, run_many = sqlite3.Connection.execute, sqlite3.Connection.executemany

    def all(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        return self.execute(sql, params).fetchall()


def connect(target: str, timeout: float) -> Connection:
    connection = sqlite3.connect(
        target, timeout=timeout, isolation_level=None, check_same_thread=False, factory=Connection, uri=True
    )
    try:
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA cell_size_check = ON")
    except BaseException:
        connection.close()
        raise
    return connection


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
# Short and random. SQLite's own back-off grows to 100 ms and starves a writer.
_PAUSE_SECONDS = (0.0005, 0.004)


def _prepare_file(name: str, create: bool) -> Path:
    path = Path(name).expanduser().resolve()
    if not create and not (path.exists() and path.stat().st_size):
        raise errors.NotAStore(f"{name}: no store here; `memstore init` creates one")
    if not (create and create_private_file(path)):
        check_untouched(path)
        if path.stat().st_size == 0:
            path.chmod(0o600)
    return path


class SQLiteBackend(Watcher):
    """A new store is made in the format `version`, by default the current one.

    A `temporary` one is only called by its location. SQLite keeps it in a file that has no name, so that
    not even a crash leaves it behind.
    """

    keeps_old_pages = True

    def __init__(
        self, location: Location, *, create: bool, timeout: float, version: int = 0, temporary: bool = False
    ) -> None:
        self.name, self.timeout = os.fspath(location), timeout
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
            return check_format(connection, self.name)

    def migrate(self, version: int = 0) -> None:
        self._wanted = version or format_version()
        if self.format() < self._wanted:
            with self._writer() as connection:
                self._migrate(connection)

    def _migrate(self, connection: Connection) -> None:
        if check_format(connection, self.name) < self._wanted:
            # A new store is made before WAL is on, so that the main file itself says what it is.
            connection.execute("BEGIN IMMEDIATE")
            if (version := check_format(connection, self.name)) < self._wanted:
                for statement in statements_from(version, TYPES, self._wanted):
                    connection.execute(statement)
                connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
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
                    time.sleep(_jitter.uniform(*_PAUSE_SECONDS))
            finally:
                connection.execute("PRAGMA busy_timeout = 0")
        return True

    def compact(self) -> None:
        with self._writer() as connection:
            self._retry_while_busy(connection, "VACUUM")

    def backup(self, path: Path, name: Path) -> None:
        """Write one snapshot, page by page, to a new file that is to be called `name`."""
        create_private_file(path)
        with self.read() as source:
            try:
                with closing(sqlite3.connect(path)) as copy:
                    source.backup(copy)
            except sqlite3.Error as error:
                # It is the copy's disk that can be full. Damage is the source's.
                if isinstance(failure := translate(error, name), errors.StoreFull):
                    raise failure from None
                raise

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
                raise errors.StoreLocked(f"{self.name}: locked by another thread for longer than the timeout")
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
        except _FAILURES as error:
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
            time.sleep(_jitter.uniform(*_PAUSE_SECONDS))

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
        except _FAILURES as error:
            raise translate(error, self.name) from None

    def _take(self, idle: list[Connection]) -> Connection | None:
        if self._closed:
            raise errors.StorageError(f"{self.name}: the store is closed")
        if (self._path or self) in _inherited:
            raise errors.StorageError(
                f"{self.name}: this process was forked in the middle of a call to the store, and cannot "
                "use it safely; start it with `spawn` or `forkserver`"
            )
        with suppress(IndexError):
            return idle.pop()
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
            raise errors.StoreReadOnly(f"{self.name}: the file or its folder is read-only")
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
            if isinstance(translate(error, path), errors.StoreFull) and not has_log(path):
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
                raise errors.StoreLocked(f"{self.name}: it changed while being read without locks; try again")

    def before_fork(self) -> None:
        if self._path:
            _close_all(self._idle_readers, self._idle_writer)

    def after_fork_in_child(self) -> None:
        self._write_lock = threading.Lock()
        if self._in_use:
            _inherited.setdefault(self._path or self, set()).update(self._in_use)

    def close(self) -> None:
        self._closed = True
        with self._write_lock, no_fork:
            _close_all(self._idle_readers, self._idle_writer)


def _close_all(*pools: list[Connection]) -> None:
    for idle in pools:
        with suppress(IndexError):  # another thread may take the last one
            while True:
                idle.pop().close()
