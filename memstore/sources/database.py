"""The tables, rows and cells of somebody else's SQLite database."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from memstore.sources.archives import COMPRESSED, decompressed
from memstore.sources.decoding import decode, is_binary
from memstore.sources.entries import Entry, Location, broken
from memstore.sources.fields import JSON, is_blank, unwrap_json

Row = dict[str, Any]
Rows = Iterable[tuple[Location, Row]]

# What FTS, R-tree and sqlite-vec append to a virtual table's name for its own tables.
_SHADOW = r"_(data|idx|content|docsize|config|segments|segdir|stat|node|parent|rowids?|info|\w*chunks\d*)"
_VECTOR_COLUMN = re.compile("(?i)embed|vec")


class Table:
    def __init__(self, database: "Database", table: Any) -> None:
        self.database, self.name, self.virtual = database, table.name, bool(table.virtual_table_using)
        try:
            described = table.columns
        except sqlite3.OperationalError:
            described = []  # It needs an extension that is not loaded.
        self.columns = [column.name for column in described]
        self.primary_key = [column.name for column in described if column.is_pk]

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
            listed = [Table(self, table) for table in self._db.tables if table.name[:7] != "sqlite_"]
            shadows = [re.compile(re.escape(table.name) + _SHADOW) for table in listed if table.virtual]
        except TypeError:
            raise sqlite3.DatabaseError("the schema is not text") from None
        self.tables = {t.name: t for t in listed if not any(shadow.fullmatch(t.name) for shadow in shadows)}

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


def readable_cells(row: Row) -> tuple[Row, dict[str, bytes]]:
    """The cells that are text, numbers or JSON, and the binary ones other than vectors."""
    cells, binary = {}, {}
    for column, cell in row.items():
        if isinstance(cell, bytes):
            if _VECTOR_COLUMN.search(column):
                continue
            data = decompressed(cell)
            if is_binary(cell := decode(data)) or data.startswith(COMPRESSED):
                binary[column] = data
                continue
        # Some tools encode their JSON twice.
        if not is_blank(cell := unwrap_json(unwrap_json(cell, '"'))):
            cells[column] = cell
    return cells, binary
