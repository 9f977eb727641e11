"""The sentences that waivers have taught. Only the host writes this table.

A row holds a keyed hash to look the sentence up by. The sentence itself is in `contents`, so it is sealed and
erased as a memory's text is. The table needs no second copy: if a row is lost, a note is flagged again.
"""

import hashlib
import json
import os
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from memstore.model.namespaces import ancestors
from memstore.model.plain import Plain
from memstore.model.times import from_epoch
from memstore.storage.backend import Transaction, within
from memstore.storage.contents import Contents


@dataclass(frozen=True, slots=True)
class LearnedWaiver(Plain):
    """A sentence that is no longer flagged with one class, in a namespace and below it."""

    id: str
    namespace: str
    sensitivity: str
    sentence: str = field(repr=False)
    created_at: datetime


def _lookup_key(secret: bytes, sensitivity: str, form: str) -> str:
    return hashlib.blake2b(f"{sensitivity} {form}".encode(), key=secret[:64], digest_size=16).hexdigest()


def _id_of(data: bytes) -> str:
    """A digest of the salted row, so that the log vouches for its content and keeps nothing of it."""
    return "w-" + hashlib.sha256(data).hexdigest()[:20]


@dataclass(frozen=True, slots=True)
class WaivedForms:
    """Says whether a (class, form) pair was waived. It works after its transaction has ended."""

    keys: frozenset[str]
    secret: bytes = field(repr=False)

    def __contains__(self, pair: Any) -> bool:
        return _lookup_key(self.secret, *pair) in self.keys


class Waivers:
    def __init__(self, tx: Transaction, contents: Contents, secret: bytes) -> None:
        self._tx, self._contents, self._secret = tx, contents, secret

    def in_force(self, namespace: str) -> WaivedForms | None:
        """Those of this namespace and the ones above it, if there are any."""
        names = [*ancestors(namespace), namespace]
        sql = f"SELECT lookup FROM waivers WHERE namespace IN ({','.join('?' * len(names))})"
        keys = frozenset(key for (key,) in self._tx.all(sql, names))
        return WaivedForms(keys, self._secret) if keys else None

    def add(self, namespace: str, sensitivity: str, sentence: str, form: str, now: float) -> str | None:
        """Its id, or None if the namespace has it already."""
        key = _lookup_key(self._secret, sensitivity, form)
        if self._tx.one("SELECT 1 FROM waivers WHERE namespace = ? AND lookup = ?", (namespace, key)):
            return None
        data = json.dumps([namespace, sensitivity, sentence, form, now, os.urandom(16).hex()]).encode()
        self._insert(data)
        return _id_of(data)

    def _insert(self, data: bytes) -> None:
        row = (*self._columns(data), self._contents.put(data))
        self._tx.run("INSERT INTO waivers (id, namespace, lookup, doc) VALUES (?, ?, ?, ?)", row)

    def _columns(self, data: bytes) -> tuple[str, str, str]:
        namespace, sensitivity, _, form, *_ = json.loads(data)
        return _id_of(data), namespace, _lookup_key(self._secret, sensitivity, form)

    def ids(self, namespace: str) -> dict[str, str]:
        """In a namespace and below it, oldest first: the id of each, with its own namespace."""
        condition, values = within(namespace)
        rows = self._tx.all(
            f"SELECT id, namespace FROM waivers WHERE doc > 0{condition} ORDER BY doc", values
        )
        return dict(rows)

    def _doc(self, waiver_id: str) -> int:
        return int(self._tx.all("SELECT doc FROM waivers WHERE id = ?", (waiver_id,))[0][0])

    def get(self, waiver_id: str) -> LearnedWaiver:
        namespace, sensitivity, sentence, _, at, _ = json.loads(self._contents.get(self._doc(waiver_id)))
        return LearnedWaiver(waiver_id, namespace, sensitivity, sentence, from_epoch(at))

    def erase(self, waiver_id: str) -> None:
        self._contents.erase([self._doc(waiver_id)])
        self._tx.run("DELETE FROM waivers WHERE id = ?", (waiver_id,))

    def reseal(self, new: "Waivers") -> None:
        """Move each under another key."""
        for waiver_id, doc in self._tx.all("SELECT id, doc FROM waivers ORDER BY doc"):
            data = self._contents.get(doc)
            self.erase(waiver_id)
            new._insert(data)

    def is_sound(self, logged: set[str]) -> bool:
        """Whether the table holds just the waivers with these ids, each as it was written."""
        rows = self._tx.all("SELECT id, namespace, lookup, doc FROM waivers")
        return logged == {row[0] for row in rows} and all(
            tuple(columns) == self._columns(self._contents.get(doc)) for *columns, doc in rows
        )
