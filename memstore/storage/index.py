"""The tables of the search index: hashes of words, segments as opaque bytes, and each memory's vectors."""

import os
import struct
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby, permutations
from operator import itemgetter
from typing import NamedTuple

from memstore.model.errors import StoreCorrupt
from memstore.storage.backend import Query, Row, Transaction
from memstore.storage.contents import Contents
from memstore.storage.memories import CURRENT
from memstore.storage.sql import ALL, Rows, Sql, among, batches, query_of, space_of, within

_CHECKSUM_BYTES = 4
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


def _range(namespace: str, below: bool = False) -> Sql:
    return within(namespace) if below else Sql("space = ?", space_of(namespace))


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
    return "index_tail", *query_of("index_tail_copy", "count(*)", _range(namespace), checked=False)[1:]


class IndexTables:
    def __init__(self, tx: Transaction) -> None:
        self._tx, self._policies = tx, Rows(tx, "index_policies")
        self._tail, self._segments = Rows(tx, "index_tail"), Rows(tx, "index_segments")

    def tails(self, namespace: str, *, below: bool = False) -> dict[str, list[Row]]:
        """By namespace, (doc, expires_at, terms) of what is not yet in a segment."""
        # Each row has a checksum, so it is enough to know that all are there.
        self._tail.select("space, count(*)", where := _range(namespace, below), "GROUP BY space")
        rows = self._tail.select("space, doc, expires_at, terms", where, "ORDER BY space, doc", checked=False)
        spaces = groupby(rows, key=itemgetter(0))
        return {_namespace_of(space): list(map(_checked_entry, own)) for space, own in spaces}

    def tail_size(self, namespace: str) -> int:
        return int(self._tx.all(*tail_size_of(namespace)[1:])[0][0])

    def extend_tail(self, namespace: str, entries: Sequence[Row]) -> None:
        for doc, expiry, terms in entries:
            checked = _checksum(doc, expiry, terms) + terms
            self._tail.insert(space=space_of(namespace), doc=doc, expires_at=expiry, terms=checked)

    def clear_tail(self, namespace: str) -> None:
        self._tail.delete(_range(namespace))

    def remove_docs(self, namespace: str, docs: Sequence[int]) -> None:
        """From the tail and the policies. Segments have to be rewritten."""
        for some in batches("doc", docs):
            self._tail.delete(_range(namespace) & some)
            self._policies.delete(some)

    def segments(self, namespace: str, *, below: bool = False) -> list[SegmentInfo]:
        columns = "stamp, space, first_doc, last_doc"
        rows = self._segments.select(columns, _range(namespace, below), "ORDER BY space, first_doc")
        check_index(all(isinstance(first, int) and isinstance(last, int) for _, _, first, last in rows))
        return [SegmentInfo(stamp, _namespace_of(space), first, last) for stamp, space, first, last in rows]

    def segment_data(self, stamp: int) -> bytes:
        found: list[bytes] = self._segments.column("data", Sql("stamp = ?", stamp), checked=False)
        check_index(bool(found))
        return found[0]

    def add_segment(self, namespace: str, first_doc: int, last_doc: int, data: bytes) -> None:
        stamp, space = int.from_bytes(os.urandom(8), signed=True), space_of(namespace)
        self._segments.insert(stamp=stamp, space=space, first_doc=first_doc, last_doc=last_doc, data=data)

    def drop_segment(self, stamp: int) -> None:
        self._segments.delete(Sql("stamp = ?", stamp))

    def add_policy(self, namespace: str, doc: int, terms: Iterable[int]) -> None:
        for term in terms:
            self._policies.insert(term=term, space=space_of(namespace), doc=doc)

    def has_policies(self) -> bool:
        return bool(self._policies.select("1", ALL, "LIMIT 1"))

    def policies(self, namespace: str, others: Collection[str], terms: Sequence[int]) -> list[Row]:
        """(term, space, doc) under these terms: in the namespace, below it, or in `others`."""
        rows, select = [], "SELECT term, space, doc FROM index_policies WHERE"
        for some in batches("term", terms):
            # With OR, the database would read the policies that every other tenant has under a term.
            own, outer = some & within(namespace), some & among("space", list(map(space_of, others)))
            where = Sql(f"{own.text} UNION {select} {outer.text}", *own.values, *outer.values)
            rows += self._policies.select("term, space, doc", where)
        return rows

    def policy_rows(self) -> list[Row]:
        return self._policies.select("term, space, doc", checked=False)

    def clear(self, namespace: str) -> None:
        """A namespace and those below it. Clearing all takes damaged rows too."""
        for rows in (self._tail, self._segments, self._policies):
            rows.delete(within(namespace))


_LACKING = Sql(f"{CURRENT} AND NOT EXISTS (SELECT 1 FROM index_vectors v WHERE v.doc = memories.doc)")


class VectorTable:
    """Text can be guessed back from a vector, so they are kept in `contents`: sealed, and erasable."""

    def __init__(self, tx: Transaction, contents: Contents) -> None:
        self._tx, self._contents, self._table = tx, contents, Rows(tx, "index_vectors")
        self._of_memories = partial(Rows(tx, "memories").column, checked=False)

    def add(self, doc: int, data: bytes) -> None:
        self._table.insert(doc=doc, vectors_doc=self._contents.put(data))

    def load(self, docs: Sequence[int]) -> dict[int, bytes]:
        """Of those that have any."""
        rows = self._table.by_doc("vectors_doc", docs)
        return dict(zip(rows, self._contents.get_many(list(rows.values())), strict=True))

    def sample(self) -> list[bytes]:
        """One memory's, if there are any."""
        return self._contents.get_many(self._table.column("vectors_doc", ALL, "LIMIT 1", checked=False))

    def remove(self, docs: Sequence[int]) -> None:
        """Their text is either still stored, as a past version, or erased with them, which purges."""
        for some in batches("doc", docs):
            self._contents.erase(self._table.column("vectors_doc", some), purge=False)
            self._table.delete(some)

    def missing(self, namespace: str) -> list[int]:
        """The `ref` of each current memory, in the namespace and below it, that has none."""
        return self._of_memories("ref", within(namespace) & _LACKING, "ORDER BY doc")

    def lacking(self, refs: Sequence[int]) -> list[int]:
        """The `doc` of each of these memories that is still current and still has none."""
        return self._of_memories("doc", among("ref", refs) & _LACKING)

    def sweep(self, *, sensitive: bool = False, everything: bool = False) -> None:
        """Remove those that are damaged or no current memory's, and if asked, more."""
        for one, other in permutations(("index_vectors", "index_vectors_copy")):
            twin = f"SELECT 1 FROM {other} o WHERE o.doc = {one}.doc AND o.vectors_doc = {one}.vectors_doc"
            self._tx.run(f"DELETE FROM {one} WHERE NOT EXISTS ({twin})")
        self.remove([*self.strays("1 = 0" if everything else "classes = ''" if sensitive else "1 = 1")])

    def strays(self, condition: str = "1 = 1") -> Iterator[int]:
        """The docs whose vectors are damaged, or that are no current memory which meets the condition."""
        kept = set(self._of_memories("doc", Sql(f"{CURRENT} AND {condition}")))
        for doc, row in self._table.select("doc, vectors_doc", checked=False):
            with suppress(StoreCorrupt):
                if doc in kept and self._contents.get(row):
                    continue
            yield doc
