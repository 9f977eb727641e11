"""Notice a row that has gone missing or changed, by asking a second copy of it.

SQLite's pages have no checksums, and a checksum in a row cannot show that the row is gone. So a table that
answers depend on has a twin, `<table>_copy`, with the columns that are searched and no memory's text. Each
write goes to both, and each query is put to both. Only what a query touches is checked, so opening a store
reads nothing more.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

from memstore.model.errors import StoreCorrupt
from memstore.storage.backend import Row, Transaction

_CHECKING = ContextVar("memstore_checking", default=True)


@contextmanager
def unchecked() -> Iterator[None]:
    """Read the tables alone: for `verify`, which names each fault, and for a format that has no copies."""
    token = _CHECKING.set(False)
    try:
        yield
    finally:
        _CHECKING.reset(token)


@lru_cache(maxsize=512)
def _on_copy(table: str, sql: str) -> str:
    return re.sub(rf"\b{table}\b", f"{table}_copy", sql)


@lru_cache(maxsize=512)
def on_both(table: str, sql: str) -> str:
    """Both answers in one statement, and so from one snapshot. It takes the query's parameters twice."""
    return f"SELECT *, 0 FROM ({sql}) AS a UNION ALL SELECT *, 1 FROM ({_on_copy(table, sql)}) AS b"


def mismatch(table: str) -> str:
    remedy = (
        "`memstore rescan` rebuilds the search index" if table.startswith("index") else "restore a backup"
    )
    return f"the table {table} is corrupt: it differs from its copy; {remedy}"


class Mirror:
    """One table and its copy. A statement may name only the columns that both have."""

    def __init__(self, tx: Transaction, table: str) -> None:
        self._tx, self._table = tx, table

    def all(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        """A query with a LIMIT needs an order, or the two may rightly give different rows."""
        if not _CHECKING.get():
            return self._tx.all(sql, params)
        answers: tuple[list[Row], list[Row]] = ([], [])
        for row in self._tx.all(on_both(self._table, sql), (*params, *params)):
            answers[row[-1]].append(row[:-1])
        rows, copies = answers
        if rows != copies and Counter(rows) != Counter(copies):
            raise StoreCorrupt(mismatch(self._table))
        return rows

    def run(self, sql: str, params: Sequence[Any] = ()) -> None:
        self.run_many(sql, [params])

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        rows = list(rows)
        self._tx.run_many(sql, rows)
        self._tx.run_many(_on_copy(self._table, sql), rows)
