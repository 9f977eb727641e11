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
from memstore.storage.backend import Transaction
from memstore.storage.contents import Contents
from memstore.storage.sql import Rows, Sql, among, within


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


@dataclass(frozen=True, slots=True)
class WaivedForms:
    """Says whether a (class, form) pair was waived. It works after its transaction has ended."""

    keys: frozenset[str]
    secret: bytes = field(repr=False)

    def __contains__(self, pair: Any) -> bool:
        return _lookup_key(self.secret, *pair) in self.keys


class Waivers:
    def __init__(self, tx: Transaction, contents: Contents, secret: bytes) -> None:
        self._rows, self._contents, self._secret = Rows(tx, "waivers"), contents, secret

    def in_force(self, namespace: str) -> WaivedForms | None:
        """Those of this namespace and the ones above it, if there are any."""
        keys = self._rows.column("lookup", among("namespace", [*ancestors(namespace), namespace]))
        return WaivedForms(frozenset(keys), self._secret) if keys else None

    def add(self, namespace: str, sensitivity: str, sentence: str, form: str, now: float) -> str | None:
        """Its id, or None if the namespace has it already."""
        data = json.dumps([namespace, sensitivity, sentence, form, now, os.urandom(16).hex()]).encode()
        waiver_id, _, key = self._columns(data)
        if self._rows.select("1", Sql("namespace = ? AND lookup = ?", namespace, key)):
            return None
        self._rows.insert(id=waiver_id, namespace=namespace, lookup=key, doc=self._contents.put(data))
        return waiver_id

    def _columns(self, data: bytes) -> tuple[str, str, str]:
        namespace, sensitivity, _, form, *_ = json.loads(data)
        # A digest of the salted row, so that the log vouches for its content and keeps nothing of it.
        waiver_id = "w-" + hashlib.sha256(data).hexdigest()[:20]
        return waiver_id, namespace, _lookup_key(self._secret, sensitivity, form)

    def ids(self, namespace: str) -> dict[str, str]:
        """In a namespace and below it, oldest first: the id of each, with its own namespace."""
        return dict(self._rows.select("id, namespace", within(namespace, "namespace"), "ORDER BY doc"))

    def get(self, waiver_id: str) -> LearnedWaiver:
        [doc] = self._rows.column("doc", Sql("id = ?", waiver_id))
        namespace, sensitivity, sentence, _, at, _ = json.loads(self._contents.get(doc))
        return LearnedWaiver(waiver_id, namespace, sensitivity, sentence, from_epoch(at))

    def erase(self, waiver_id: str) -> None:
        self._contents.erase(self._rows.column("doc", where := Sql("id = ?", waiver_id)))
        self._rows.delete(where)

    def reseal(self, new: "Waivers") -> None:
        """Move each under another key."""
        for doc in self._rows.column("doc", rest="ORDER BY doc"):
            *_, key = new._columns(data := self._contents.get(doc))
            self._contents.erase([doc])
            self._rows.update(Sql("doc = ?", doc), lookup=key, doc=new._contents.put(data))

    def is_sound(self, logged: set[str]) -> bool:
        """Whether the table holds just the waivers with these ids, each as it was written."""
        rows = self._rows.select("id, namespace, lookup, doc")
        is_intact = all(row[:-1] == self._columns(self._contents.get(row[-1])) for row in rows)
        return is_intact and logged == {row[0] for row in rows}
