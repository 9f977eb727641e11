"""Read the tables and rows of somebody else's SQLite database, which may be in use, without touching it.

Opened read-only, SQLite creates `-shm` and `-wal` files beside a database. Opened as immutable, it ignores
the rows in the `-wal`. So only a private copy is ever opened.
"""

import re
import shutil
import sqlite3
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from memstore.model.errors import StorageError
from memstore.sources.decoding import decode
from memstore.sources.entries import Entry, Location, broken
from memstore.sources.fields import JSON

Row = dict[str, Any]
Rows = Iterable[tuple[Location, Row]]

# What FTS, R-tree and sqlite-vec append to a virtual table's name for its own tables.
_SHADOW = r"_(data|idx|content|docsize|config|segments|segdir|stat|node|parent|rowids?|info|\w*chunks\d*)"

_ATTEMPTS = 40
_CHUNK_BYTES = 1 << 20
_WAL_HEADER_BYTES = 32
# The length and offset of the locks that SQLite's own readers take: https://sqlite.org/walformat.html
_LOG_READ_LOCK = (1, 124)
_SHARED_LOCK = (510, 0x40000002)


@dataclass(frozen=True)
class Table:
    database: "Database"
    name: str
    columns: tuple[str, ...]
    primary_key: tuple[str, ...]
    virtual: bool

    def has(self, *columns: str) -> bool:
        return set(columns) <= {column.lower() for column in self.columns}

    def __iter__(self) -> Iterator[tuple[Location, Row]]:
        """Every row in the order of writing, under lower-case column names."""
        try:
            rows = self.database.query(f"SELECT _rowid_ AS ' row', * FROM {quoted(self.name)} ORDER BY 1")
        except sqlite3.OperationalError:  # WITHOUT ROWID
            rows = self.database.query(f"SELECT * FROM {quoted(self.name)}")
        for position, row in enumerate(rows, 1):
            number = row.pop(" row", None)
            yield Location(table=self.name, row=number if isinstance(number, int) else position), row


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self, connection: sqlite3.Connection) -> None:
        import sqlite_utils  # Here, since it imports pandas wherever that is installed.

        connection.text_factory = decode
        self._db = sqlite_utils.Database(connection, execute_plugins=False, recursive_triggers=False)
        try:
            # Views are left out: they hold nothing of their own, and one could run for ever.
            listed = [self._describe(name) for name in self._db.table_names() if name[:7] != "sqlite_"]
            shadows = [re.compile(re.escape(table.name) + _SHADOW) for table in listed if table.virtual]
        except TypeError:
            raise sqlite3.DatabaseError("the schema is not text") from None
        self.tables = {t.name: t for t in listed if not any(shadow.fullmatch(t.name) for shadow in shadows)}

    def _describe(self, name: str) -> Table:
        table = self._db.table(name)
        try:
            columns = table.columns
        except sqlite3.OperationalError:
            columns = []  # It needs an extension that is not loaded.
        names, key = tuple(c.name for c in columns), tuple(c.name for c in columns if c.is_pk)
        return Table(self, name, names, key, bool(table.virtual_table_using))

    def pragma(self, name: str) -> Any:
        return self._db.execute(f"PRAGMA {name}").fetchone()[0]

    def query(self, sql: str) -> Iterator[Row]:
        return ({name.lower(): cell for name, cell in row.items()} for row in self._db.query(sql))


class Layout(NamedTuple):
    """How one tool keeps its memories. It is recognised by columns, since users choose table names."""

    format: str
    columns: tuple[str, ...]
    read: Callable[[Table], Iterable[Entry]]
    # The tool's other tables, which `read` covers or which hold no text of the user's.
    companions: tuple[str, ...] = ()


class BadCell(Exception):
    """Its arguments are the cause, and the cell's text."""


def by_row(read: Callable[[Row, Location], Iterable[Entry]]) -> Callable[[Rows], Iterator[Entry]]:
    """The reader of a table whose rows stand alone. A row with a `BadCell` is reported and searched."""

    def read_rows(rows: Rows) -> Iterator[Entry]:
        for location, row in rows:
            try:
                yield from read(row, location)
            except BadCell as bad:
                yield from broken(location, *bad.args)

    return read_rows


def cell_text(cell: object) -> str:
    return decode(cell) if isinstance(cell, bytes) else "" if cell is None else str(cell)


def json_cell(row: Row, column: str, expected: Any = object) -> Any:
    """A cell's JSON, held as text or as bytes. `expected` is `dict` if it must be an object."""
    cell = row[column]
    try:
        value = cell if isinstance(cell, dict | list) else JSON.decode(cell_text(cell))
    except (ValueError, RecursionError):
        cause = f"`{column}` is not valid JSON; it may be encrypted or cut short"
        raise BadCell(cause, cell_text(cell)) from None
    if not isinstance(value, expected):
        raise BadCell(f"`{column}` is not a JSON object", cell_text(cell))
    return value


def copy_database(path: Path, copy: Path) -> None:
    path = path.resolve()  # The log lies beside the file, not beside a link to it.
    # One handle for all reading, since closing any other would drop the lock.
    with path.open("rb", buffering=0) as database:
        for attempt in range(_ATTEMPTS):
            if _copied_consistently(database, path, copy):
                return
            time.sleep(0.005 * attempt)
            # Outside WAL mode this makes writers wait, so it is only for a file that will not keep still.
            _try_lock(database, _SHARED_LOCK)
    raise StorageError("the database changed during every attempt to copy it; try again")


def _copied_consistently(database: BinaryIO, path: Path, copy: Path) -> bool:
    with ExitStack() as stack:
        with suppress(OSError):  # This stops the log from restarting, and delays no writer.
            _try_lock(stack.enter_context(Path(f"{path}-shm").open("rb")), _LOG_READ_LOCK)
        header = _log_header(path)
        database.seek(0)
        with copy.open("wb") as target:
            shutil.copyfileobj(database, target, _CHUNK_BYTES)
        for suffix in ("-wal", "-journal"):
            Path(f"{copy}{suffix}").unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
        # While the log has not restarted, it holds every page that changed in the file during the copy.
        return header == _log_header(path) and (bool(header) or _same_bytes(database, copy))


def _try_lock(file: BinaryIO, extent: tuple[int, int]) -> None:
    """A lock changes no byte. It only makes a consistent copy likelier, so failing to get it is fine."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, *extent)


def _log_header(path: Path) -> bytes:
    with suppress(FileNotFoundError), Path(f"{path}-wal").open("rb") as log:
        return log.read(_WAL_HEADER_BYTES)
    return b""


def _same_bytes(database: BinaryIO, copy: Path) -> bool:
    database.seek(0)
    with copy.open("rb") as copied:
        while chunk := database.read(_CHUNK_BYTES):
            if chunk != copied.read(len(chunk)):
                return False
        return not copied.read(1)
