"""Build the statements that every table needs, and notice a row that has gone missing or changed.

SQLite's pages have no checksums, and a checksum in a row cannot show that the row is gone. So a table that
answers depend on has a twin, `<table>_copy`, with the columns that are searched and no memory's text. `Rows`
makes each write in both, and puts each query to both. Only what a query touches is checked, so opening a
store reads nothing more.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any

from memstore.model.errors import StoreCorrupt
from memstore.model.namespaces import ROOT
from memstore.storage.backend import Query, Row, Transaction
from memstore.storage.schema import COPIES

PAGE = 500
_CHECKING = ContextVar("memstore_checking", default=True)


class Sql:
    """A piece of SQL, and the values of its `?` marks. `&` joins two conditions."""

    def __init__(self, text: str, *values: object) -> None:
        self.text, self.values = text, values

    def __and__(self, other: "Sql") -> "Sql":
        return Sql(f"{self.text} AND {other.text}", *self.values, *other.values)


ALL = Sql("1 = 1")


def if_given(condition: str, value: object) -> Sql:
    return ALL if value is None else Sql(condition, value)


def among(column: str, values: Collection[object]) -> Sql:
    return Sql(f"{column} IN ({','.join('?' * len(values)) or 'NULL'})", *values)


def batches(column: str, values: Sequence[object]) -> list[Sql]:
    """As `among`, in parts that are within any database's limit."""
    return [among(column, values[start : start + PAGE]) for start in range(0, len(values), PAGE)]


def space_of(namespace: str) -> str:
    """A namespace as a `space` column holds it. The final slash makes a subtree one range of an index."""
    return namespace + "/"


def subtree(name: str) -> tuple[str, str]:
    """Bounds for `>= ? AND < ?`. No LIKE, so `%` and `_` are plain text."""
    return ("", "\U0010ffff" * 2) if name == ROOT else (name + "/", name + "0")


def within(name: str, column: str = "space") -> Sql:
    """A namespace or an origin, and those below it. The root needs no condition, so any index can serve."""
    if name == ROOT and column != "origin":  # most steps have no origin
        return ALL
    below = Sql(f"{column} >= ? AND {column} < ?", *subtree(name))
    return below if column == "space" else Sql(f"({column} = ? OR ({below.text}))", name, *below.values)


def has_class(sensitivity: str) -> Sql:
    return Sql("replace(',' || classes || ',', ?, '') <> ',' || classes || ','", f",{sensitivity},")


@contextmanager
def unchecked() -> Iterator[None]:
    """Read the tables alone: for `verify`, which names each fault, and for a format that has no copies."""
    token = _CHECKING.set(False)
    try:
        yield
    finally:
        _CHECKING.reset(token)


def mismatch(table: str) -> str:
    remedy = "`memstore rescan` rebuilds the search index" if "index" in table else "restore a backup"
    return f"the table {table} is corrupt: it differs from its copy; {remedy}"


@lru_cache(maxsize=512)
def _on_both(table: str, sql: str) -> str:
    """Both answers in one statement, and so from one snapshot."""
    on_copy = re.sub(rf"\b{table}\b", f"{table}_copy", sql)
    return f"SELECT *, 0 FROM ({sql}) AS a UNION ALL SELECT *, 1 FROM ({on_copy}) AS b"


def query_of(table: str, columns: str, where: Sql, rest: str = "", *, checked: bool) -> Query:
    sql = f"SELECT {columns} FROM {table} WHERE {where.text} {rest}"
    return (table, _on_both(table, sql), where.values * 2) if checked else (table, sql, where.values)


@cache
def _holders(table: str, names: tuple[str, ...]) -> list[tuple[str, Sequence[str], str]]:
    """The table, and its copy if that has any of these columns: each with those it has, and their INSERT."""
    copied = [name for name in names if table in COPIES and name in COPIES[table][1].split()]
    return [
        (holder, own, f"INSERT INTO {holder} ({', '.join(own)}) VALUES ({','.join('?' * len(own))})")
        for holder, own in ((table, names), (f"{table}_copy", copied))
        if own
    ]


class Rows:
    """One table and any copy of it. A query that names a column which the copy lacks cannot be `checked`."""

    def __init__(self, tx: Transaction, table: str) -> None:
        self._tx, self._table = tx, table

    def select(self, columns: str, where: Sql = ALL, rest: str = "", *, checked: bool = True) -> list[Row]:
        """A LIMIT in `rest` needs an order, or the two tables may rightly give different rows."""
        checked = checked and self._table in COPIES and _CHECKING.get()
        found = self._tx.all(*query_of(self._table, columns, where, rest, checked=checked)[1:])
        if not (checked and found):
            return found
        rows, copies = [row[:-1] for row in found if not row[-1]], [row[:-1] for row in found if row[-1]]
        if rows != copies and Counter(rows) != Counter(copies):
            raise StoreCorrupt(mismatch(self._table))
        return rows

    def column(self, name: str, where: Sql = ALL, rest: str = "", *, checked: bool = True) -> list[Any]:
        return [value for (value,) in self.select(name, where, rest, checked=checked)]

    def by_doc(self, column: str, docs: Sequence[int]) -> dict[int, Any]:
        """The column's value for each of these that has a row."""
        return {doc: own for some in batches("doc", docs) for doc, own in self.select(f"doc, {column}", some)}

    def in_order(self, key: str, columns: str, where: Sql = ALL, *, checked: bool = True) -> Iterator[Row]:
        """The key, which is a number, and the columns. It holds only a page at a time."""
        columns, order, rest = f"{key}, {columns}", f"ORDER BY {key} LIMIT {PAGE}", where
        while rows := self.select(columns, rest, order, checked=checked):
            yield from rows
            rest = Sql(f"{key} > ?", rows[-1][0]) & where

    def insert(self, **row: object) -> None:
        # A column that is left out is NULL too, and sqlite3 is slow to bind None.
        given = tuple([name for name, value in row.items() if value is not None])
        for _, names, sql in _holders(self._table, given):
            self._tx.run(sql, [*map(row.get, names)])

    def update(self, where: Sql, /, **changes: object) -> None:
        for table, names, _ in _holders(self._table, tuple(changes)):
            sql = f"UPDATE {table} SET {' = ?, '.join(names)} = ? WHERE {where.text}"
            self._tx.run(sql, [*map(changes.get, names), *where.values])

    def delete(self, where: Sql = ALL) -> None:
        for table in (self._table, f"{self._table}_copy") if self._table in COPIES else [self._table]:
            self._tx.run(f"DELETE FROM {table} WHERE {where.text}", where.values)

    def join_queue(self, where: Sql) -> None:
        """Put a row behind every one that was committed before it, so that a reader who pages misses none."""
        run = self._tx.sharing.after_chain if self._tx.sharing else self._tx.run
        for table, *_ in _holders(self._table, ("queued",)):
            run(f"UPDATE {table} SET queued = (SELECT max(seq) FROM log) WHERE {where.text}", where.values)
