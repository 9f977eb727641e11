"""Tables and rows of somebody else's SQLite database."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memstore.audit.entries import Entry, Place, Unreadable
from memstore.audit.readers.decoding import decode
from memstore.audit.values import JSON

Row = dict[str, Any]

# What FTS, R-tree and sqlite-vec append to a virtual table's name for its own tables.
_SHADOW = (
    r"_(data|idx|content|docsize|config|segments|segdir|stat|node|parent|rowids?|info|auxiliary|\w*chunks\d*)"
)


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[str, ...]
    primary_key: tuple[str, ...]
    virtual: bool

    def has(self, *columns: str) -> bool:
        return set(columns) <= {column.lower() for column in self.columns}


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self, private_copy: Path) -> None:
        import sqlite_utils  # Here, since it imports pandas wherever that is installed.

        connection = sqlite3.connect(private_copy)
        connection.text_factory = decode
        connection.execute("PRAGMA trusted_schema = OFF")
        self._db = sqlite_utils.Database(connection, execute_plugins=False, recursive_triggers=False)

    def close(self) -> None:
        self._db.close()

    def pragma(self, name: str) -> Any:
        return self._db.execute(f"PRAGMA {name}").fetchone()[0]

    def tables(self) -> dict[str, Table]:
        """Views are left out: they hold nothing of their own, and one could run for ever."""
        try:
            listed = [self._describe(name) for name in self._db.table_names() if name[:7] != "sqlite_"]
            shadows = [re.compile(re.escape(table.name) + _SHADOW) for table in listed if table.virtual]
        except TypeError:
            raise sqlite3.DatabaseError("the schema is not text") from None
        return {table.name: table for table in listed if not any(s.fullmatch(table.name) for s in shadows)}

    def _describe(self, name: str) -> Table:
        table = self._db.table(name)
        try:
            columns = table.columns
        except sqlite3.OperationalError:
            columns = []  # It needs an extension that is not loaded.
        key = tuple(column.name for column in columns if column.is_pk)
        return Table(name, tuple(column.name for column in columns), key, bool(table.virtual_table_using))

    def query(self, sql: str) -> Iterator[Row]:
        return ({name.lower(): cell for name, cell in row.items()} for row in self._db.query(sql))

    def rows(self, table: Table) -> Iterator[tuple[Place, Row]]:
        """Every row in the order of writing, under lower-case column names."""
        try:
            rows = self.query(f"SELECT _rowid_ AS ' row', * FROM {quoted(table.name)} ORDER BY 1")
        except sqlite3.OperationalError:  # WITHOUT ROWID
            rows = self.query(f"SELECT * FROM {quoted(table.name)}")
        for position, row in enumerate(rows, 1):
            number = row.pop(" row", None)
            yield Place(table=table.name, row=number if isinstance(number, int) else position), row


@dataclass(frozen=True)
class Layout:
    """How one tool keeps its memories. It is recognised by columns, since users choose table names."""

    format: str
    columns: tuple[str, ...]
    read: Callable[[Database, Table, dict[str, Table]], Iterator[Entry]]
    # The tool's other tables, which `read` covers or which hold no text of the user's.
    companions: tuple[str, ...] = ()


def cell_text(cell: object) -> str:
    return decode(cell) if isinstance(cell, bytes) else "" if cell is None else str(cell)


def json_cell(cell: object, place: Place, column: str) -> Any:
    """A cell's JSON, held as text or as bytes, or `Unreadable`."""
    if isinstance(cell, dict | list):
        return cell
    try:
        return JSON.decode(cell_text(cell))
    except (ValueError, RecursionError):
        return Unreadable(place, f"`{column}` is not valid JSON; it may be encrypted or cut short")
