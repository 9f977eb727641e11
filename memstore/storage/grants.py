"""Grants, roles and issuers, which only the host writes, and what grants have spent, which only grows.

A grant is found by a hash of its five fields, so a look-up does not depend on how many others there are.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from memstore.errors import StoreCorrupt
from memstore.storage.backend import Row, Transaction, batches

# For each field of a call, in order, the spellings that a grant could have.
Spellings = Mapping[str, Iterable[str]]

NEVER, ALREADY = 2**63 - 1, -(2**63)
_FIELDS = ("agent_id", "action_type", "target_resource", "recipient", "scope")
_NEAR_KEYS = tuple(f"without_{name}" for name in _FIELDS)
_DERIVED = ("id", "agent_id", "namespace", "live_until", "match_key", *_NEAR_KEYS)
_PAGE = 2000
# Padded, totals sort as numbers do, and no back end has an exact type that is wide enough.
_TOTAL_DIGITS = 40


class Filing(NamedTuple):
    """What a grant is looked up by."""

    id: str
    fields: Mapping[str, str]
    namespace: str
    live_until: int  # in microseconds
    allows: bool

    def columns(self) -> Row:
        near = (_key({**self.fields, name: ""}.values()) if self.allows else None for name in _FIELDS)
        identity = (self.id, self.fields["agent_id"], self.namespace)
        return (*identity, self.live_until, _key(self.fields.values()), *near)


def digest_of(salt: str, *content: object) -> str:
    """For the log, which must not be able to confirm a guessed recipient or amount."""
    return hashlib.sha256(json.dumps([salt, *content], default=repr).encode()).hexdigest()


def _key(values: Iterable[str]) -> int:
    data = "\0".join(values).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), signed=True)


class Grants:
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx

    def insert(self, filing: Filing, document: str, seq: int) -> str:
        """Save a new grant, and return its digest."""
        salt = os.urandom(16).hex()
        row = (seq, salt, document, *filing.columns())
        marks = ",".join("?" * len(row))
        self._tx.run(f"INSERT INTO grants (seq, salt, document, {', '.join(_DERIVED)}) VALUES ({marks})", row)
        return digest_of(salt, document)

    def revoke(self, grant_id: str, document: str) -> str:
        self._tx.run(
            "UPDATE grants SET document = ?, live_until = ? WHERE id = ?", (document, ALREADY, grant_id)
        )
        return digest_of(self._salt(grant_id), document)

    def get(self, grant_id: str) -> str | None:
        row = self._tx.one("SELECT document FROM grants WHERE id = ?", (grant_id,))
        return row[0] if row else None

    def with_prefix(self, prefix: str) -> list[str]:
        sql = "SELECT document FROM grants WHERE id > ? AND id < ? ORDER BY seq"
        return [document for (document,) in self._tx.all(sql, (prefix, prefix + "~"))]

    def matching(self, spellings: Spellings, namespaces: Sequence[str], now: int) -> list[str]:
        return self._find("match_key", spellings, namespaces, " AND live_until > ?", now)

    def near_misses(self, spellings: Spellings, namespaces: Sequence[str], now: int) -> list[str]:
        """One example of each way to miss: by time, by namespace, and by each field."""
        found = self._find("match_key", spellings, namespaces, " AND live_until <= ? LIMIT 1", now)
        found += self._find("match_key", spellings, (), " LIMIT 1")
        for name, column in zip(_FIELDS, _NEAR_KEYS, strict=True):
            found += self._find(
                column, {**spellings, name: [""]}, namespaces, " AND live_until > ? LIMIT 1", now
            )
        return found

    def _find(
        self, column: str, spellings: Spellings, namespaces: Sequence[str], tail: str, *rest: int
    ) -> list[str]:
        within = f" AND namespace IN ({','.join('?' * len(namespaces))})" if namespaces else ""
        return [
            document
            for marks, keys in batches([_key(values) for values in product(*spellings.values())])
            for (document,) in self._tx.all(
                f"SELECT document FROM grants WHERE {column} IN ({marks}){within}{tail}",
                (*keys, *namespaces, *rest),
            )
        ]

    def newest(self, agent_id: str | None, before: str | None, limit: int) -> list[str]:
        conditions: dict[str, Any] = {
            "agent_id = ?": agent_id,
            "seq < (SELECT seq FROM grants WHERE id = ?)": before,
        }
        given = {condition: value for condition, value in conditions.items() if value is not None}
        where = f"WHERE {' AND '.join(given)}" if given else ""
        sql = f"SELECT document FROM grants {where} ORDER BY seq DESC LIMIT {int(limit)}"
        return [document for (document,) in self._tx.all(sql, list(given.values()))]

    def spent(self, grant_id: str) -> tuple[int, int]:
        """(uses, total). Each is a maximum, so no row that is added can give anything back."""
        uses, total = self._tx.all(
            "SELECT (SELECT max(uses) FROM grant_uses WHERE grant_id = ?), "
            "(SELECT max(total) FROM grant_uses WHERE grant_id = ?)",
            (grant_id, grant_id),
        )[0]
        if uses is None:
            return 0, 0
        if not (isinstance(uses, int) and uses > 0 and _is_total(total)):
            raise StoreCorrupt(f"what grant {grant_id} has spent is corrupt; restore a backup")
        return uses, int(total)

    def spend(self, grant_id: str, uses: int, total: int) -> str:
        """Record a grant's new running figures, and return their digest."""
        self._tx.run(
            "INSERT INTO grant_uses (grant_id, uses, total) VALUES (?, ?, ?)",
            (grant_id, uses, str(total).zfill(_TOTAL_DIGITS)),
        )
        return digest_of(self._salt(grant_id), uses, total)

    def _salt(self, grant_id: str) -> str:
        row = self._tx.one("SELECT salt FROM grants WHERE id = ?", (grant_id,))
        if row is None:
            raise StoreCorrupt("a saved grant is corrupt; run `memstore verify`")
        return str(row[0])

    def raw_rows(self) -> Iterator[tuple[int, str, str, Row]]:
        """(seq, salt, document, the columns that `Filing` derives)"""
        columns = ", ".join(("seq", "salt", "document", *_DERIVED))
        sql = f"SELECT {columns} FROM grants WHERE seq > ? ORDER BY seq LIMIT {_PAGE}"
        after = ALREADY
        while rows := self._tx.all(sql, (after,)):
            for after, salt, document, *derived in rows:
                yield after, salt, document, tuple(derived)


def _is_total(total: object) -> bool:
    return isinstance(total, str) and len(total) == _TOTAL_DIGITS and total.isdecimal()


class Documents:
    """A table of the host's documents, each under a name."""

    def __init__(self, tx: Transaction, table: str, key: str) -> None:
        self._tx, self._table, self._key = tx, table, key

    def get(self, name: str) -> str | None:
        row = self._tx.one(f"SELECT document FROM {self._table} WHERE {self._key} = ?", (name,))
        return row[0] if row else None

    def set(self, name: str, document: str | None) -> str | None:
        """Replace or remove one, and return its digest."""
        self._tx.run(f"DELETE FROM {self._table} WHERE {self._key} = ?", (name,))
        if document is None:
            return None
        salt = os.urandom(16).hex()
        sql = f"INSERT INTO {self._table} ({self._key}, salt, document) VALUES (?, ?, ?)"
        self._tx.run(sql, (name, salt, document))
        return digest_of(salt, document)

    def raw_rows(self) -> list[Row]:
        """(name, salt, document)"""
        return self._tx.all(f"SELECT {self._key}, salt, document FROM {self._table} ORDER BY {self._key}")


def role_table(tx: Transaction) -> Documents:
    return Documents(tx, "roles", "agent_id")


def issuer_table(tx: Transaction) -> Documents:
    return Documents(tx, "issuers", "name")
