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

_VIRTUAL = re.compile(r"\s*create\s+virtual\s", re.IGNORECASE)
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
        self._connection = sqlite3.connect(private_copy)
        self._connection.text_factory = decode

    def close(self) -> None:
        self._connection.close()

    def pragma(self, name: str) -> Any:
        return self._connection.execute(f"PRAGMA {name}").fetchone()[0]

    def tables(self) -> dict[str, Table]:
        """Views are left out: they hold nothing of their own, and one could run for ever."""
        self._connection.execute("PRAGMA trusted_schema = OFF")
        listed = self._connection.execute(
            "SELECT CAST(name AS TEXT), coalesce(CAST(sql AS TEXT), '') FROM sqlite_master"
            " WHERE type = 'table' AND name NOT LIKE 'sqlite!_%' ESCAPE '!'"
        ).fetchall()
        virtual = {name for name, sql in listed if _VIRTUAL.match(sql)}
        shadows = [re.compile(re.escape(name) + _SHADOW) for name in virtual]
        return {
            name: self._describe(name, name in virtual)
            for name, _ in listed
            if not any(shadow.fullmatch(name) for shadow in shadows)
        }

    def _describe(self, name: str, virtual: bool) -> Table:
        try:
            columns = self._connection.execute(f"PRAGMA table_info({quoted(name)})").fetchall()
        except sqlite3.OperationalError:
            columns = []  # It needs an extension that is not loaded.
        key = tuple(column[1] for column in columns if column[5])
        return Table(name, tuple(column[1] for column in columns), key, virtual)

    def query(self, sql: str, *parameters: object) -> Iterator[Row]:
        cursor = self._connection.execute(sql, parameters)
        names = [column[0].lower() for column in cursor.description]
        return (dict(zip(names, row, strict=True)) for row in cursor)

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
