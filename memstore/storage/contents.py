"""The one table that holds text, in rows that can really be erased.

`secure_delete` zeroes a deleted row, but not the stale copies that SQLite leaves in a page when it
rebalances the tree. Rows that are only appended, and erased by overwriting them with as many zeros,
never move, so they leave no copy. `drop_erased` and a VACUUM give the space back.
"""

import zlib
from collections.abc import Sequence
from itertools import count

from memstore.model.errors import StoreCorrupt
from memstore.storage.backend import Transaction
from memstore.storage.cipher import Cipher
from memstore.storage.sql import Rows

_PLAIN, _SEALED, _ERASED = b"p", b"s", b"\0"
_CHECKSUM_BYTES = 4


class Contents:
    def __init__(self, tx: Transaction, cipher: Cipher | None, last_doc: int) -> None:
        self._tx, self._rows, self._cipher = tx, Rows(tx, "contents"), cipher
        # Row numbers only grow, and none is used twice.
        self.unused_docs = tx.sharing.doc_numbers() if tx.sharing else count(last_doc + 1)
        self.erased_any = False

    def put(self, data: bytes, doc: int = 0) -> int:
        """Add a row, and return its number. A caller that needs that sooner takes it from `unused_docs`."""
        doc = doc or next(self.unused_docs)
        # Ordinary memories too: one may turn out sensitive later, or hold what no detector found.
        if self._cipher:
            body = _SEALED + self._cipher.seal(data, b"%d" % doc)
        else:
            # SQLite has no checksums, and a flipped bit in a span would show a value.
            body = _PLAIN + zlib.crc32(data).to_bytes(_CHECKSUM_BYTES) + data
        self._tx.run("INSERT INTO contents (doc, body) VALUES (?, ?)", (doc, body))
        return doc

    def get(self, doc: int) -> bytes:
        return self.get_many([doc])[0]

    def get_many(self, docs: Sequence[int]) -> list[bytes]:
        bodies = self._rows.by_doc("body", docs)
        return [self.open(doc, bodies.get(doc)) for doc in docs]

    def open(self, doc: int, body: object) -> bytes:
        """The data in a row's body, for a caller that fetched it along with a row of its own."""
        if isinstance(body, bytes):
            if body[:1] == _SEALED and self._cipher:
                return self._cipher.open(body[1:], b"%d" % doc)
            checksum, data = body[1 : 1 + _CHECKSUM_BYTES], body[1 + _CHECKSUM_BYTES :]
            is_plain = body[:1] == _PLAIN and not self._cipher
            if is_plain and checksum == zlib.crc32(data).to_bytes(_CHECKSUM_BYTES):
                return data
        raise StoreCorrupt(f"row {doc} of the contents is missing or corrupt; run `memstore verify`")

    def erase(self, docs: Sequence[int], *, purge: bool = True) -> None:
        """Without `purge`, the database's log may keep the old pages until another erasure empties it."""
        for doc, size in self._rows.by_doc("length(body)", docs).items():
            self._tx.run("UPDATE contents SET body = ? WHERE doc = ?", (bytes(size), doc))
            self.erased_any |= purge

    def drop_erased(self) -> None:
        """Remove erased rows, but for the last row of all, which keeps its number from being used again."""
        sql = "DELETE FROM contents WHERE doc < (SELECT max(doc) FROM contents) AND substr(body, 1, 1) = ?"
        self._tx.run(sql, (_ERASED,))
