"""Copy a store row for row, so that its log, its digests and its ciphertext stay valid."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from memstore.files import replacing
from memstore.model.errors import InvalidInput, StorageError
from memstore.storage.backend import DEFAULT_TIMEOUT, Backend, Row, Transaction
from memstore.storage.schema import statements_from
from memstore.storage.sqlite.backend import TYPES, SQLiteBackend
from memstore.storage.sqlite.file import translate

# A row can be a megabyte or more.
_PAGE = 200


class Table(NamedTuple):
    name: str
    columns: tuple[str, ...]
    key: tuple[str, ...]


def tables(version: int | None = None) -> list[Table]:
    """Every table of the format, in order of creation. Read off a real database, so none can be missed."""
    with closing(sqlite3.connect(":memory:")) as model:
        for statement in statements_from(0, TYPES, version):
            model.execute(statement)

        def column(sql: str, *params: str) -> tuple[str, ...]:
            return tuple(name for (name,) in model.execute(sql, params))

        return [
            Table(
                name,
                column("SELECT name FROM pragma_table_info(?) ORDER BY cid", name),
                column("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", name),
            )
            for name in column("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid")
        ]


def pages(tx: Transaction, table: Table) -> Iterator[list[Row]]:
    key = ", ".join(table.key)
    select, order = f"SELECT {', '.join(table.columns)} FROM {table.name}", f"ORDER BY {key} LIMIT {_PAGE}"
    after = f"WHERE ({key}) > ({', '.join('?' * len(table.key))})"
    rows = tx.all(f"{select} {order}")
    while rows:
        yield rows
        last = [rows[-1][table.columns.index(name)] for name in table.key]
        rows = tx.all(f"{select} {after} {order}", last)


def copy_to_file(source: Backend, destination: Path) -> None:
    try:
        _check_free(destination)
        with replacing(destination) as unfinished:
            target = SQLiteBackend(unfinished, create=True, timeout=DEFAULT_TIMEOUT, version=source.format())
            with closing(target):
                copy_rows(source, target)
                # Closing would empty the -wal file too, but says nothing if the disk is full.
                if not target.purge(wait=True):
                    raise StorageError(f"{destination}: another program held the unfinished copy open")
            _check_free(destination)
    except OSError as error:
        raise translate(error, destination) from None


def temporary_copy(source: Backend) -> Backend:
    """A snapshot in the current format's tables, which is gone once it is closed."""
    copy = SQLiteBackend(source.name, create=True, timeout=0, version=source.format(), temporary=True)
    copy_rows(source, copy)
    copy.migrate()
    return copy


def _check_free(path: Path) -> None:
    if path.exists() or Path(f"{path}-wal").exists():
        raise InvalidInput(f"{path}: already exists, or its -wal file does; choose a new name")


def copy_rows(source: Backend, target: Backend) -> None:
    every_table = tables(source.format())
    with source.read() as old, target.write() as new:
        if any(new.one(f"SELECT 1 FROM {table.name} LIMIT 1") for table in every_table):
            raise InvalidInput(f"{target.name}: already holds a store; choose another place")
        for table in every_table:
            marks = ", ".join("?" * len(table.columns))
            sent, stored = hashlib.sha256(), hashlib.sha256()
            for rows in pages(old, table):
                new.run_many(f"INSERT INTO {table.name} ({', '.join(table.columns)}) VALUES ({marks})", rows)
                sent.update(repr(rows).encode())
            for rows in pages(new, table):
                stored.update(repr(rows).encode())
            if sent.digest() != stored.digest():
                raise StorageError(
                    f"{target.name}: the table {table.name} did not copy exactly; nothing was kept"
                )
