"""Recognise, create and connect to a store's SQLite file."""

import errno
import os
import re
import sqlite3
import threading
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from memstore.model.errors import (
    InvalidInput,
    NotAStore,
    StorageError,
    StoreCorrupt,
    StoreFull,
    StoreLocked,
    StoreReadOnly,
)
from memstore.storage.backend import Row
from memstore.storage.schema import format_version

APPLICATION_ID = 0x4D454D53  # "MEMS"

# The module raises the second when SQLite's message quotes a damaged schema.
FAILURES = (sqlite3.Error, UnicodeDecodeError)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_TOOBIG, sqlite3.SQLITE_MISMATCH)
# A damaged schema or header that still parses gives only SQLite's generic code.
_DAMAGED_SCHEMA = re.compile("no such (table|column|index)|has no column|unsupported file format")

# Closing any descriptor of a file drops every POSIX lock that the process has on it, SQLite's too.
# So a store's file is opened by hand only to create it, before another thread can connect.
_creating = threading.Lock()


def translate(error: sqlite3.Error | UnicodeDecodeError | OSError, name: object) -> StorageError:
    """The typed error for a failure of SQLite or of the file system."""
    if isinstance(error, OSError):
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return StoreFull(f"{name}: the disk is full")
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            return StoreReadOnly(f"{name}: {error.strerror}")
        if error.errno == errno.ENOENT:
            return StorageError(f"{name}: its folder does not exist")
        return StorageError(f"{name}: {error.strerror}")
    code = getattr(error, "sqlite_errorcode", None)
    if code is None:
        # The module's own errors quote the row that it could not decode.
        return StoreCorrupt(f"{name}: the database is damaged (a row cannot be read); restore a backup")
    if code == sqlite3.SQLITE_IOERR_SHMSIZE or code & 0xFF == sqlite3.SQLITE_FULL:
        return StoreFull(f"{name}: the disk is full; nothing was written")
    if code in (sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMOPEN):
        return StoreFull(f"{name}: the disk refused a write: it is full, over a size limit, or failing")
    match code & 0xFF:
        case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
            return StoreLocked(f"{name}: locked by another connection for longer than the timeout")
        case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
            return StoreReadOnly(f"{name}: the file or its folder is read-only")
        case primary if primary in _DAMAGE or _DAMAGED_SCHEMA.search(str(error)):
            return _corrupt(name)
        case sqlite3.SQLITE_CANTOPEN:
            return StorageError(f"{name}: cannot be opened; check the permissions of the file and its folder")
    return StorageError(f"{name}: {error} ({getattr(error, 'sqlite_errorname', code)})")


def _corrupt(name: object) -> StoreCorrupt:
    return StoreCorrupt(f"{name}: the database is truncated or corrupt; restore a backup")


def is_writable(path: Path) -> bool:
    """A writer also needs the WAL beside the file, or the right to make one."""

    def allowed(place: object) -> bool:
        return os.access(str(place), os.W_OK, effective_ids=os.access in os.supports_effective_ids)

    return allowed(path) and (allowed(path.parent) or allowed(f"{path}-wal"))


def has_log(path: Path) -> bool:
    """Whether a WAL or a journal may hold part of the database."""
    return any(stamp(Path(f"{path}-{log}"))[0] for log in ("wal", "journal"))


def stamp(path: Path) -> tuple[int, int]:
    """The file's size and the time of its last change; zeros if it is not there."""
    try:
        status = path.stat()
    except OSError:
        return 0, 0
    return status.st_size, status.st_mtime_ns


def create_private_file(path: Path) -> bool:
    """Make an empty file that only its owner can read. False if the path is taken."""
    owner = re.fullmatch("(.+)-(?:wal|shm|journal)", path.name)
    if owner and path.with_name(owner[1]).is_file() and not path.exists():
        raise InvalidInput(f"{path}: SQLite would delete it when it opens {owner[1]}; choose another name")
    with _creating:
        try:
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        except FileExistsError:
            return False
    return True


def check_format(connection: sqlite3.Connection, name: object) -> int:
    """The store's format version; 0 for a database with nothing in it."""
    application, version, pages = connection.execute(
        "SELECT * FROM pragma_application_id, pragma_user_version, pragma_page_count"
    ).fetchone()
    if application != APPLICATION_ID and (pages > 1 or application or version):
        raise NotAStore(f"{name}: not a memstore database; `memstore admit --dry-run` audits other stores")
    if version > format_version():
        raise NotAStore(
            f"{name}: written in format {version}, newer than this memstore's {format_version()}; upgrade it"
        )
    return int(version)


def check_untouched(path: Path) -> None:
    """Refuse a foreign, newer or truncated file. Any ordinary open would write to it or beside it."""
    if not path.is_file():
        raise NotAStore(f"{path}: not a memstore database (not a file)")
    size, _ = before = stamp(path)
    if size == 0:
        return
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as connection:
            # Reads the header even of a truncated file, so that a foreign one is still left alone.
            connection.execute("PRAGMA writable_schema = ON")
            ours = connection.execute("PRAGMA application_id").fetchone()[0] == APPLICATION_ID
            if not ours and stamp(path) == before:
                raise NotAStore(
                    f"{path}: not a memstore database; `memstore admit --dry-run` audits other stores"
                )
            # SQLite notices a missing page, but fills the rest of half a page with zeros.
            is_ragged = size % connection.execute("PRAGMA page_size").fetchone()[0]
            if is_ragged and not has_log(path) and stamp(path) == before:
                raise _corrupt(path)
            check_format(connection, path)
    except FAILURES as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
            raise NotAStore(f"{path}: not a memstore database, or its header is corrupt") from None
        # This look takes no lock and may have met a write in progress. The real open will say.


class Connection(sqlite3.Connection):
    """Between BEGIN and COMMIT, a connection is the store's `Transaction`."""

    sharing = None
    run, run_many = sqlite3.Connection.execute, sqlite3.Connection.executemany

    def all(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        return self.execute(sql, params).fetchall()

    def one(self, sql: str, params: Sequence[Any] = ()) -> Row | None:
        row: Row | None = self.execute(sql, params).fetchone()
        return row


def connect(target: str, busy_timeout: float) -> Connection:
    connection = sqlite3.connect(
        target,
        uri=True,
        timeout=busy_timeout,
        isolation_level=None,
        check_same_thread=False,
        factory=Connection,
    )
    try:
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA cell_size_check = ON")
    except BaseException:
        connection.close()
        raise
    return connection
