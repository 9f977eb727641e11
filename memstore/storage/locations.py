"""A store's location is a path or a URL. Open the back end there, or copy a store to it.

A copy is made row for row, so that its log, its digests and its ciphertext stay valid.
"""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from memstore.files import replacing
from memstore.model.errors import InvalidInput, MissingExtra, StorageError
from memstore.storage.backend import DEFAULT_TIMEOUT, Backend, Location, Row, Transaction
from memstore.storage.schema import statements_from
from memstore.storage.sqlite import TYPES, SQLiteBackend, translate

# Another scheme, a URL that went through `Path`, or libpq's keywords. As a file's name it would be printed.
_MEANT_FOR_A_SERVER = re.compile(r"://|\bpostgres(ql)?(\+\w+)?:/|(^|\s)(host|dbname|password)\s*=")
# A row can be a megabyte or more.
_PAGE = 200


def is_url(location: Location) -> bool:
    """True for a server's URL and False for a file's path. Anything else is refused, and not repeated."""
    text = os.fspath(location) if isinstance(location, str | os.PathLike) else None
    if isinstance(text, str) and text and "\0" not in text:
        if text.startswith(("postgresql://", "postgres://")):
            return True
        if not _MEANT_FOR_A_SERVER.search(text):
            return False
    raise InvalidInput("a store's location must be a file path, or a postgresql:// URL as a string")


def open_backend(location: Location, *, create: bool, timeout: float) -> Backend:
    if is_url(location):
        try:
            from memstore.storage.postgres import PostgresBackend
        except ImportError:
            raise MissingExtra.named("postgres") from None
        return PostgresBackend(str(location), create=create, timeout=timeout)
    return SQLiteBackend(location, create=create, timeout=timeout)


class Table(NamedTuple):
    name: str
    columns: tuple[str, ...]
    key: tuple[str, ...]


def tables(version: int | None = None) -> list[Table]:
    """Every table of the format, in order of creation. Read off a real database, so none can be missed."""
    with closing(sqlite3.connect(":memory:")) as model:
        for statement in statements_from(0, TYPES, version):
            model.execute(statement)
        found = []
        for (name,) in model.execute("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid"):
            info = model.execute("SELECT pk, name FROM pragma_table_info(?) ORDER BY cid", [name]).fetchall()
            key = tuple(column for place, column in sorted(info) if place)
            found.append(Table(name, tuple(column for _, column in info), key))
        return found


def pages(tx: Transaction, table: Table) -> Iterator[list[Row]]:
    key = ", ".join(table.key)
    select, order = f"SELECT {', '.join(table.columns)} FROM {table.name}", f"ORDER BY {key} LIMIT {_PAGE}"
    after = f"WHERE ({key}) > ({', '.join('?' * len(table.key))})"
    rows = tx.all(f"{select} {order}")
    while rows:
        yield rows
        last = [rows[-1][table.columns.index(name)] for name in table.key]
        rows = tx.all(f"{select} {after} {order}", last)


def copy_store(source: Backend, destination: Location) -> None:
    """One snapshot in the same format, whole or not at all, to a place that holds no store."""
    if is_url(destination):
        with closing(open_backend(destination, create=True, timeout=DEFAULT_TIMEOUT)) as target:
            return copy_rows(source, target)
    path = Path(destination).expanduser()
    try:
        _check_free(path)
        with replacing(path) as unfinished:
            if isinstance(source, SQLiteBackend):
                return source.backup(unfinished, path)
            new = SQLiteBackend(unfinished, create=True, timeout=DEFAULT_TIMEOUT, version=source.format())
            with closing(new):
                copy_rows(source, new)
                # Closing would empty the -wal file too, but says nothing if the disk is full.
                if not new.purge(wait=True):
                    raise StorageError(f"{path}: another program held the unfinished copy open")
            _check_free(path)
    except OSError as error:
        raise translate(error, path) from None


def temporary_copy(source: Backend) -> Backend:
    """A snapshot in the current format's tables, which is gone once it is closed."""
    copy = SQLiteBackend(source.name, create=True, timeout=0, version=source.format(), temporary=True)
    copy_rows(source, copy)
    copy.migrate()
    return copy


def _check_free(path: Path) -> None:
    if path.is_dir():
        raise InvalidInput(f"{path}: is a folder; name a new file")
    if path.exists() or Path(f"{path}-wal").exists():
        raise InvalidInput(f"{path}: already exists, or its -wal file does; choose a new name")


def copy_rows(source: Backend, target: Backend) -> None:
    every_table = tables(source.format())
    with source.read() as old, target.write() as new:
        if any(new.all(f"SELECT 1 FROM {table.name} LIMIT 1") for table in every_table):
            raise InvalidInput(f"{target.name}: already holds a store; choose another place")
        for table in every_table:
            marks = ", ".join("?" * len(table.columns))
            for rows in pages(old, table):
                new.run_many(f"INSERT INTO {table.name} ({', '.join(table.columns)}) VALUES ({marks})", rows)
            if any(sent != stored for sent, stored in zip_longest(pages(old, table), pages(new, table))):
                raise StorageError(f"{target.name}: {table.name} did not copy exactly; nothing was kept")
