"""Each current memory's vectors, as opaque bytes.

Text can be guessed back from a vector, so they are rows of `contents`: sealed, and erased in place.
"""

from collections.abc import Sequence
from itertools import permutations

from memstore.errors import StoreCorrupt
from memstore.storage.backend import Transaction, batches, subtree
from memstore.storage.contents import Contents
from memstore.storage.mirror import Mirror

_CURRENT = "held = 0 AND status NOT IN ('superseded', 'archived')"
_LACKING = f"{_CURRENT} AND NOT EXISTS (SELECT 1 FROM index_vectors WHERE index_vectors.doc = memories.doc)"


class VectorTable:
    def __init__(self, tx: Transaction, contents: Contents) -> None:
        self._tx, self._contents, self._table = tx, contents, Mirror(tx, "index_vectors")

    def add(self, doc: int, data: bytes) -> None:
        self._table.run(
            "INSERT INTO index_vectors (doc, vectors_doc) VALUES (?, ?)", (doc, self._contents.put(data))
        )

    def _rows(self, docs: Sequence[int]) -> dict[int, int]:
        sql = "SELECT doc, vectors_doc FROM index_vectors WHERE doc IN ({})"
        return {
            doc: row
            for marks, batch in batches(docs)
            for doc, row in self._table.all(sql.format(marks), batch)
        }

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
        kept = f"SELECT doc FROM memories WHERE {_CURRENT}" + (" AND classes = ''" if sensitive else "")
        wanted = set() if everything else {doc for (doc,) in self._tx.all(kept)}
        rows = self._tx.all("SELECT doc, vectors_doc FROM index_vectors")
        self.remove([doc for doc, row in rows if doc not in wanted or not self._is_readable(row)])

    def is_sound(self) -> bool:
        current = {doc for (doc,) in self._tx.all(f"SELECT doc FROM memories WHERE {_CURRENT}")}
        rows = self._tx.all("SELECT doc, vectors_doc FROM index_vectors")
        return all(doc in current and self._is_readable(row) for doc, row in rows)

    def _is_readable(self, row: int) -> bool:
        try:
            return bool(self._contents.get(row))
        except StoreCorrupt:
            return False
