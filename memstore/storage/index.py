"""The tables of the search index: hashes of words, segments as opaque bytes, and each memory's vectors."""

import os
import struct
import zlib
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby, permutations
from operator import itemgetter
from typing import NamedTuple, cast

from memstore.model.errors import StoreCorrupt
from memstore.model.namespaces import ROOT
from memstore.storage.backend import Query, Row, Transaction, batches, space_of, subtree
from memstore.storage.contents import Contents
from memstore.storage.mirror import Mirror

_CHECKSUM_BYTES = 4
_INFO = "stamp, space, first_doc, last_doc"
_pack_numbers = struct.Struct("<qd").pack


class SegmentInfo(NamedTuple):
    # Random, and new whenever the segment is rewritten, so that a process can cache by it.
    stamp: int
    namespace: str
    first_doc: int
    last_doc: int


def check_index(is_sound: bool) -> None:
    """A damaged row of the index can point at any memory, also another tenant's."""
    if not is_sound:
        raise StoreCorrupt("the search index is corrupt; `memstore rescan` rebuilds it")


def _range(namespace: str, below: bool) -> tuple[str, tuple[str, ...]]:
    if below:
        return "space >= ? AND space < ?", subtree(namespace)
    return "space = ?", (space_of(namespace),)


def _checksum(doc: int, expires_at: float | None, terms: bytes) -> bytes:
    """SQLite has none, and a flipped bit in `doc` would recall a memory of another namespace."""
    return zlib.crc32(terms, zlib.crc32(_pack_numbers(doc, expires_at or 0))).to_bytes(_CHECKSUM_BYTES)


def _checked_entry(row: Row) -> Row:
    _, doc, expires_at, data = row
    try:
        terms = data[_CHECKSUM_BYTES:]
        is_sound = data[:_CHECKSUM_BYTES] == _checksum(doc, expires_at, terms)
    except (TypeError, struct.error):
        is_sound = False
    check_index(is_sound)
    return doc, expires_at, terms


def _namespace_of(space: str) -> str:
    check_index(isinstance(space, str) and space.endswith("/"))
    return space[:-1]


def tail_size_of(namespace: str) -> Query:
    """The copy is counted, since its rows are short. `tails` compares the two when it reads them."""
    return Query("index_tail", "SELECT count(*) FROM index_tail_copy WHERE space = ?", (space_of(namespace),))


class IndexTables:
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._tail, self._segments = Mirror(tx, "index_tail"), Mirror(tx, "index_segments")
        self._policies = Mirror(tx, "index_policies")

    def tails(self, namespace: str, *, below: bool = False) -> dict[str, list[Row]]:
        """By namespace, (doc, expires_at, terms) of what is not yet in a segment."""
        condition, params = _range(namespace, below)
        # Each row has a checksum, so it is enough to know that all are there.
        self._tail.all(f"SELECT space, count(*) FROM index_tail WHERE {condition} GROUP BY space", params)
        sql = f"SELECT space, doc, expires_at, terms FROM index_tail WHERE {condition} ORDER BY space, doc"
        spaces = groupby(self._tx.all(sql, params), key=itemgetter(0))
        return {_namespace_of(space): list(map(_checked_entry, rows)) for space, rows in spaces}

    def tail_size(self, namespace: str) -> int:
        query = tail_size_of(namespace)
        return int(self._tx.all(query.sql, query.params)[0][0])

    def extend_tail(self, namespace: str, entries: Sequence[Row]) -> None:
        space = space_of(namespace)
        self._tx.run_many(
            "INSERT INTO index_tail (space, doc, expires_at, terms) VALUES (?, ?, ?, ?)",
            [(space, doc, expiry, _checksum(doc, expiry, terms) + terms) for doc, expiry, terms in entries],
        )
        self._tx.run_many(
            "INSERT INTO index_tail_copy (space, doc) VALUES (?, ?)", [(space, entry[0]) for entry in entries]
        )

    def clear_tail(self, namespace: str) -> None:
        self._tail.run("DELETE FROM index_tail WHERE space = ?", (space_of(namespace),))

    def remove_docs(self, namespace: str, docs: Sequence[int]) -> None:
        """From the tail and the policies. Segments have to be rewritten."""
        for marks, batch in batches(docs):
            self._tail.run(
                f"DELETE FROM index_tail WHERE space = ? AND doc IN ({marks})", (space_of(namespace), *batch)
            )
            self._policies.run(f"DELETE FROM index_policies WHERE doc IN ({marks})", batch)

    def segments(self, namespace: str, *, below: bool = False) -> list[SegmentInfo]:
        condition, params = _range(namespace, below)
        sql = f"SELECT {_INFO} FROM index_segments WHERE {condition} ORDER BY space, first_doc"
        rows = self._segments.all(sql, params)
        check_index(all(isinstance(first, int) and isinstance(last, int) for _, _, first, last in rows))
        return [SegmentInfo(stamp, _namespace_of(space), first, last) for stamp, space, first, last in rows]

    def segment_data(self, stamp: int) -> bytes:
        rows = self._tx.all("SELECT data FROM index_segments WHERE stamp = ?", (stamp,))
        check_index(bool(rows))
        return cast(bytes, rows[0][0])

    def add_segment(self, namespace: str, first_doc: int, last_doc: int, data: bytes) -> None:
        info = (int.from_bytes(os.urandom(8), signed=True), space_of(namespace), first_doc, last_doc)
        self._tx.run(f"INSERT INTO index_segments ({_INFO}, data) VALUES (?, ?, ?, ?, ?)", (*info, data))
        self._tx.run(f"INSERT INTO index_segments_copy ({_INFO}) VALUES (?, ?, ?, ?)", info)

    def drop_segment(self, stamp: int) -> None:
        self._segments.run("DELETE FROM index_segments WHERE stamp = ?", (stamp,))

    def add_policy(self, namespace: str, doc: int, terms: Iterable[int]) -> None:
        self._policies.run_many(
            "INSERT INTO index_policies (term, space, doc) VALUES (?, ?, ?)",
            [(term, space_of(namespace), doc) for term in terms],
        )

    def has_policies(self) -> bool:
        return bool(self._policies.all("SELECT 1 FROM index_policies LIMIT 1"))

    def policies(self, namespace: str, others: Collection[str], terms: Sequence[int]) -> list[Row]:
        """(term, space, doc) under these terms: in the namespace, below it, or in `others`."""
        above = list(map(space_of, others))
        rows: list[Row] = []
        for marks, batch in batches(terms):
            select = f"SELECT term, space, doc FROM index_policies WHERE term IN ({marks}) AND "
            sql = f"{select}space >= ? AND space < ? UNION {select}space IN ({','.join('?' * len(above))})"
            rows += self._policies.all(sql, [*batch, *subtree(namespace), *batch, *above])
        return rows

    def policy_rows(self) -> list[Row]:
        """(term, space, doc)"""
        return self._tx.all("SELECT term, space, doc FROM index_policies")

    def clear(self, namespace: str = ROOT) -> None:
        """A namespace and those below it. Clearing all takes damaged rows too."""
        condition, params = ("1 = 1", ()) if namespace == ROOT else _range(namespace, below=True)
        for table in ("index_tail", "index_segments", "index_policies"):
            Mirror(self._tx, table).run(f"DELETE FROM {table} WHERE {condition}", params)


_CURRENT = "held = 0 AND status NOT IN ('superseded', 'archived')"
_LACKING = f"{_CURRENT} AND NOT EXISTS (SELECT 1 FROM index_vectors WHERE index_vectors.doc = memories.doc)"


class VectorTable:
    """Text can be guessed back from a vector, so they are kept in `contents`: sealed, and erasable."""

    def __init__(self, tx: Transaction, contents: Contents) -> None:
        self._tx, self._contents, self._table = tx, contents, Mirror(tx, "index_vectors")

    def add(self, doc: int, data: bytes) -> None:
        row = (doc, self._contents.put(data))
        self._table.run("INSERT INTO index_vectors (doc, vectors_doc) VALUES (?, ?)", row)

    def _rows(self, docs: Sequence[int]) -> dict[int, int]:
        sql = "SELECT doc, vectors_doc FROM index_vectors WHERE doc IN ({})"
        return dict(row for marks, some in batches(docs) for row in self._table.all(sql.format(marks), some))

    def load(self, docs: Sequence[int]) -> dict[int, bytes]:
        """Of those that have any."""
        rows = self._rows(docs)
        return dict(zip(rows, self._contents.get_many(list(rows.values())), strict=True))

    def sample(self) -> bytes | None:
        row = self._tx.one("SELECT vectors_doc FROM index_vectors LIMIT 1")
        return self._contents.get(row[0]) if row else None

    def remove(self, docs: Sequence[int]) -> None:
        """Their text is either still stored, as a past version, or erased with them, which purges."""
        self._contents.erase(list(self._rows(docs).values()), purge=False)
        for marks, batch in batches(docs):
            self._table.run(f"DELETE FROM index_vectors WHERE doc IN ({marks})", batch)

    def missing(self, namespace: str) -> list[int]:
        """The `ref` of each current memory, in the namespace and below it, that has none."""
        sql = f"SELECT ref FROM memories WHERE space >= ? AND space < ? AND {_LACKING} ORDER BY doc"
        return [ref for (ref,) in self._tx.all(sql, subtree(namespace))]

    def lacking(self, refs: Sequence[int]) -> list[int]:
        """The `doc` of each of these memories that is still current and still has none."""
        sql = "SELECT doc FROM memories WHERE ref IN ({}) AND " + _LACKING
        return [doc for marks, batch in batches(refs) for (doc,) in self._tx.all(sql.format(marks), batch)]

    def sweep(self, *, sensitive: bool = False, everything: bool = False) -> None:
        """Remove those that are damaged or no current memory's, and if asked, more."""
        for one, other in permutations(("index_vectors", "index_vectors_copy")):
            twin = f"SELECT 1 FROM {other} o WHERE o.doc = {one}.doc AND o.vectors_doc = {one}.vectors_doc"
            self._tx.run(f"DELETE FROM {one} WHERE NOT EXISTS ({twin})")
        self.remove(self.strays("1 = 0" if everything else "classes = ''" if sensitive else "1 = 1"))

    def strays(self, condition: str = "1 = 1") -> list[int]:
        """The docs whose vectors are damaged, or that are no current memory which meets the condition."""
        kept = {doc for (doc,) in self._tx.all(f"SELECT doc FROM memories WHERE {_CURRENT} AND {condition}")}
        rows = self._tx.all("SELECT doc, vectors_doc FROM index_vectors")
        return [doc for doc, row in rows if doc not in kept or not self._is_readable(row)]

    def _is_readable(self, row: int) -> bool:
        try:
            return bool(self._contents.get(row))
        except StoreCorrupt:
            return False
