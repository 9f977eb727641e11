"""Grants, roles and issuers, which only the host writes, and what grants have spent, which only grows.

A grant is found by a hash of its five fields, so a look-up does not depend on how many others there are.
Its terms and the salt of their digest are in `contents`, to be sealed and erased. An agent's process can
write there, so they count only if they have the digest in the grant's row. An erased grant keeps that row,
with no terms and no keys, so that its id is never issued again.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import product
from typing import Any, Literal, NamedTuple, TypeVar, cast

from memstore.authorize.call import FIELDS, Call, currency_code, to_units
from memstore.authorize.decide import Spent
from memstore.authorize.grant import APPROVAL_PREFIX, Grant
from memstore.model.actions import Verdict
from memstore.model.errors import StoreCorrupt
from memstore.model.times import EPOCH
from memstore.model.validation import Model
from memstore.storage.backend import Row, Transaction, batches, within
from memstore.storage.cipher import Cipher
from memstore.storage.contents import Contents
from memstore.storage.mirror import Mirror

# For each field of a call, in order, the spellings that a grant could have.
Spellings = Mapping[str, Iterable[str]]
# SQL to add to a condition, and its values.
Clause = tuple[str, Sequence[Any]]
M = TypeVar("M", bound=Model)
Kind = Literal["role", "issuer"]

NEVER, ALREADY = 2**63 - 1, -(2**63)
_NEAR_KEYS = tuple(f"without_{name}" for name in FIELDS)
_KEYS = ("match_key", *_NEAR_KEYS)
_DERIVED = ("id", "agent_id", "namespace", "live_until", *_KEYS)
_SET_KEYS = ", ".join(f"{column} = ?" for column in _KEYS)
_NO_KEYS = (0, *(None for _ in _NEAR_KEYS))
# In one statement, since on a server each is a round trip.
_TERMS = "id, digest, doc, (SELECT body FROM contents WHERE contents.doc = grants.doc)"
_SALT_CHARS = 32
# What an erased grant has in place of a digest.
ERASED = ""
_PAGE = 2000
_to_json = json.JSONEncoder(default=repr).encode
# Padded, totals sort as numbers do, and no back end has an exact type that is wide enough.
_TOTAL_DIGITS = 40
_CORRUPT = "a saved grant or role profile is corrupt; run `memstore verify`"


class GrantRow(NamedTuple):
    """A grant as it is stored, for the readers that must get past a damaged one."""

    seq: int
    id: str
    namespace: str
    digest: str | None
    # None if it is erased, or does not match the digest.
    document: str | None
    # The columns that it is looked up by; see `Grants.columns`.
    columns: Row

    @property
    def is_erased(self) -> bool:
        return self.digest == ERASED and self.columns[3:] == (ALREADY, *_NO_KEYS)


def parse(model: type[M], document: str | None) -> M:
    """A document that cannot be read might have blocked the call, so this raises and never skips it."""
    with suppress(ValueError):
        return model.model_validate_json(document or "")
    raise StoreCorrupt(_CORRUPT)


def _parsed(rows: Iterable[GrantRow]) -> Iterator[Grant]:
    return (parse(Grant, row.document) for row in rows if not row.is_erased)


def _microseconds(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1)


def salted_digest(salt: str, *content: object) -> str:
    """For the log, which must not be able to confirm a guessed recipient or amount."""
    return hashlib.sha256(_to_json([salt, *content]).encode()).hexdigest()


def _key(values: Iterable[str]) -> int:
    data = "\0".join(values).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), signed=True)


class Grants:
    def __init__(self, tx: Transaction, contents: Contents, cipher: Cipher | None) -> None:
        self._tx, self._contents, self._cipher = tx, contents, cipher
        self._grants, self._uses = Mirror(tx, "grants"), Mirror(tx, "grant_uses")
        # Of the grants that were read, by id.
        self._salts: dict[str, str] = {}

    def columns(self, grant: Grant) -> Row:
        fields = {name: getattr(grant, name) for name in FIELDS}
        allows = grant.decision is Verdict.ALLOW and grant.bound_to is None
        near = (_key({**fields, name: ""}.values()) if allows else None for name in FIELDS)
        keys = self._keyed([_key(fields.values()), *near])
        expiry = NEVER if grant.expires_at is None else _microseconds(grant.expires_at)
        return (grant.id, grant.agent_id, grant.namespace, ALREADY if grant.revoked_at else expiry, *keys)

    def _keyed(self, keys: Sequence[int | None]) -> Sequence[int | None]:
        """A bare hash would confirm a guessed recipient."""
        if self._cipher is None:
            return keys
        keyed = iter(self._cipher.keyed([key for key in keys if key is not None]))
        return [None if key is None else next(keyed) for key in keys]

    def _put(self, salt: str, document: str) -> tuple[int, str]:
        return self._contents.put((salt + document).encode()), salted_digest(salt, document)

    def _open(self, grant_id: str, digest: str, doc: int, body: object) -> str | None:
        with suppress(StoreCorrupt, UnicodeError):
            text = self._contents.open(doc, body).decode()
            salt, document = text[:_SALT_CHARS], text[_SALT_CHARS:]
            if salted_digest(salt, document) == digest:
                self._salts[grant_id] = salt
                return document
        return None

    def _select(self, condition: str, params: Sequence[Any], *, checked: bool = True) -> list[Grant]:
        rows = (self._grants if checked else self._tx).all(
            f"SELECT {_TERMS} FROM grants WHERE {condition}", params
        )
        return [parse(Grant, self._open(*row)) for row in rows]

    def insert(self, grant: Grant) -> str:
        """Save a new grant, and return its digest."""
        doc, digest = self._put(
            os.urandom(_SALT_CHARS // 2).hex(), grant.model_dump_json(exclude_defaults=True)
        )
        row = (doc, digest, *self.columns(grant))
        self._grants.run(
            f"INSERT INTO grants (seq, salt, document, doc, digest, {', '.join(_DERIVED)}) "
            f"VALUES ((SELECT coalesce(max(seq), 0) + 1 FROM grants), '', '', {','.join('?' * len(row))})",
            row,
        )
        return digest

    def revoke(self, revoked: Grant) -> str:
        self._erase_terms(revoked.id, purge=False)
        doc, digest = self._put(self._salts[revoked.id], revoked.model_dump_json(exclude_defaults=True))
        sql = "UPDATE grants SET doc = ?, digest = ?, live_until = ? WHERE id = ?"
        self._grants.run(sql, (doc, digest, ALREADY, revoked.id))
        return digest

    def erase(self, grant_id: str) -> None:
        self._erase_terms(grant_id)
        sql = f"UPDATE grants SET doc = NULL, digest = ?, live_until = ?, {_SET_KEYS} WHERE id = ?"
        self._grants.run(sql, (ERASED, ALREADY, *_NO_KEYS, grant_id))
        self._uses.run("DELETE FROM grant_uses WHERE grant_id = ?", (grant_id,))
        self._tx.run("DELETE FROM grant_calls WHERE grant_id = ?", (grant_id,))

    def _erase_terms(self, grant_id: str, *, purge: bool = True) -> None:
        docs = [doc for (doc,) in self._grants.all("SELECT doc FROM grants WHERE id = ?", (grant_id,))]
        self._contents.erase(docs, purge=purge)

    def reseal(self, into: "Grants") -> None:
        """Move every grant under another key. Its digest stays the one that the log has."""
        for row in (row for row in self.rows() if not row.is_erased):
            grant = parse(Grant, row.document)
            # Writing new look-up columns would hide from `verify` that the old ones were changed.
            if self.columns(grant) != row.columns:
                raise StoreCorrupt(f"grant {row.id} was changed around the API; run `memstore verify`")
            self._erase_terms(row.id)
            doc, _ = into._put(self._salts[row.id], str(row.document))
            keys = into.columns(grant)[-len(_KEYS) :]
            self._grants.run(f"UPDATE grants SET doc = ?, {_SET_KEYS} WHERE id = ?", (doc, *keys, row.id))

    def move_to_contents(self) -> bool:
        """For format 1, whose rows held their terms. They move unread, so `verify` finds what it found."""
        after = ALREADY
        sql = f"SELECT seq, salt, document, {', '.join(_KEYS)} FROM grants WHERE seq > ? AND digest IS NULL"
        while rows := self._tx.all(f"{sql} ORDER BY seq LIMIT {_PAGE}", (after,)):
            for after, salt, document, *keys in rows:
                hashes = [key if key is None or isinstance(key, int) else 0 for key in keys]
                self._grants.run(
                    f"UPDATE grants SET salt = '', document = '', doc = ?, digest = ?, {_SET_KEYS} "
                    "WHERE seq = ?",
                    (*self._put(str(salt), str(document)), *self._keyed(hashes), after),
                )
        return after != ALREADY

    def get(self, grant_id: str) -> Grant | None:
        return next(iter(self._select("id = ? AND digest <> ?", (grant_id, ERASED))), None)

    def was_issued(self, grant_id: str) -> bool:
        """True also once it is erased."""
        return bool(self._grants.all("SELECT 1 FROM grants WHERE id = ?", (grant_id,)))

    def with_prefix(self, prefix: str) -> list[Grant]:
        return self._select("id > ? AND id < ? AND digest <> ? ORDER BY seq", (prefix, prefix + "~", ERASED))

    def matching(self, spellings: Spellings, namespaces: Sequence[str], now: datetime) -> list[Grant]:
        return self._find("match_key", spellings, _live_in(namespaces, now), checked=True)

    def near_misses(self, spellings: Spellings, namespaces: Sequence[str], now: datetime) -> list[Grant]:
        """One example of each way to miss: by time, by namespace, and by each field. They decide nothing."""
        found = self._find("match_key", spellings, _live_in(namespaces, now, "<="))
        found += self._find("match_key", spellings, ("", []))
        for name, column in zip(FIELDS, _NEAR_KEYS, strict=True):
            found += self._find(column, {**spellings, name: [""]}, _live_in(namespaces, now))
        return found

    def _find(self, column: str, spellings: Spellings, also: Clause, *, checked: bool = False) -> list[Grant]:
        """Unchecked, it asks for one example, which the table's copy need not agree on."""
        (condition, params), limit = also, "" if checked else " LIMIT 1"
        found = []
        for marks, keys in batches(self._keyed([_key(values) for values in product(*spellings.values())])):
            found += self._select(
                f"{column} IN ({marks}){condition}{limit}", (*keys, *params), checked=checked
            )
        return found

    def newest(
        self, agent_id: str | None, approvals: bool | None, before: str | None, limit: int
    ) -> list[Grant]:
        conditions = {"agent_id = ?": agent_id, "seq < (SELECT seq FROM grants WHERE id = ?)": before}
        if approvals is not None:
            conditions["id LIKE ?" if approvals else "id NOT LIKE ?"] = f"{APPROVAL_PREFIX}%"
        given = {condition: value for condition, value in conditions.items() if value is not None}
        where = " AND ".join(["digest <> ?", *given])
        return self._select(f"{where} ORDER BY seq DESC LIMIT {int(limit)}", [ERASED, *given.values()])

    def spent(self, grant_id: str) -> Spent:
        """Each figure is a maximum, so no row that is added can give anything back."""
        [(uses, total)] = self._uses.all(
            "SELECT (SELECT max(uses) FROM grant_uses WHERE grant_id = ?), "
            "(SELECT max(total) FROM grant_uses WHERE grant_id = ?)",
            (grant_id, grant_id),
        )
        if uses is None:
            return Spent()
        is_total = isinstance(total, str) and len(total) == _TOTAL_DIGITS and total.isdecimal()
        if not (isinstance(uses, int) and uses > 0 and is_total):
            raise StoreCorrupt(f"what grant {grant_id} has spent is corrupt; restore a backup")
        return Spent(uses, int(total))

    def spend(self, grant_id: str, uses: int, total: int) -> str:
        """Record a grant's new running figures, and return their digest."""
        self._uses.run(
            "INSERT INTO grant_uses (grant_id, uses, total) VALUES (?, ?, ?)",
            (grant_id, uses, str(total).zfill(_TOTAL_DIGITS)),
        )
        return self.spending_digest(grant_id, uses, total)

    def note_call(self, grants: Iterable[Grant], call: Call) -> None:
        """Only a listing reads these rows, so calls under one grant need not take turns to add one."""
        amount = "" if call.amount is None else str(to_units(call.amount))
        row = currency_code(call.currency), amount, os.urandom(8).hex()
        sql = "INSERT INTO grant_calls (grant_id, currency, amount, nonce) VALUES (?, ?, ?, ?)"
        self._tx.run_many(sql, [(grant.id, *row) for grant in grants if grant.max_total is None])

    def calls(self, grant_id: str) -> list[Row]:
        """(currency, amount in units or "", count) of those that `note_call` has seen."""
        sql = "SELECT currency, amount, count(*) FROM grant_calls WHERE grant_id = ? GROUP BY 1, 2"
        return self._tx.all(sql, (grant_id,))

    def spending_digest(self, grant_id: str, uses: int, total: int) -> str:
        """For a grant that this transaction has read."""
        if grant_id not in self._salts:
            raise StoreCorrupt(_CORRUPT)
        return salted_digest(self._salts[grant_id], uses, total)

    def within(self, namespace: str) -> Iterator[Grant]:
        """Of a namespace and those below it, oldest first."""
        return _parsed(self.rows(*within(namespace)))

    def delegates_after(self, grant_id: str, namespace: str) -> Iterator[Grant]:
        tree, names = within(namespace)
        later = self.rows(f"{tree} AND seq > (SELECT seq FROM grants WHERE id = ?)", [*names, grant_id])
        # Parsing takes most of the time, and few grants have a parent.
        return _parsed(row for row in later if '"parent_id"' in (row.document or ""))

    def dead_by(self, now: datetime, namespace: str) -> Iterator[Grant]:
        """Revoked, or expired by then, and not erased."""
        tree, names = within(namespace)
        dead = " AND live_until <= ? AND digest <> ?"
        return _parsed(self.rows(tree + dead, [*names, _microseconds(now), ERASED]))

    def in_force(self, agent_id: str, namespaces: Sequence[str], now: datetime) -> Iterator[Grant]:
        """The agent's grants in exactly these namespaces that are neither revoked nor expired."""
        live, params = _live_in(namespaces, now)
        return _parsed(self.rows(f" AND agent_id = ?{live}", [agent_id, *params]))

    def rows(self, condition: str = "", params: Sequence[Any] = ()) -> Iterator[GrantRow]:
        """Oldest first, erased ones too."""
        sql = f"SELECT seq, namespace, {_TERMS}, {', '.join(_DERIVED)} FROM grants WHERE seq > ?{condition}"
        after = ALREADY
        while rows := self._grants.all(f"{sql} ORDER BY seq LIMIT {_PAGE}", (after, *params)):
            for after, namespace, grant_id, digest, doc, body, *derived in rows:
                document = self._open(grant_id, digest, doc, body)
                yield GrantRow(after, str(grant_id), str(namespace), digest, document, tuple(derived))


def _live_in(namespaces: Sequence[str], now: datetime, comparison: str = ">") -> Clause:
    marks = ",".join("?" * len(namespaces))
    return f" AND namespace IN ({marks}) AND live_until {comparison} ?", [*namespaces, _microseconds(now)]


# Every tool call reads its agent's role.
_parse_cached = lru_cache(maxsize=256)(parse)


class Documents:
    """The role profiles or the issuers: JSON documents that the host saves, each under a name."""

    def __init__(self, tx: Transaction, kind: Kind) -> None:
        self._table, self._key = f"{kind}s", "agent_id" if kind == "role" else "name"
        self._rows = Mirror(tx, self._table)

    def get(self, model: type[M], name: str) -> M | None:
        rows = self._rows.all(f"SELECT document FROM {self._table} WHERE {self._key} = ?", (name,))
        return cast(M, _parse_cached(model, rows[0][0])) if rows else None

    def set(self, name: str, terms: Model | None) -> str | None:
        """Replace or remove one, and return its digest."""
        self._rows.run(f"DELETE FROM {self._table} WHERE {self._key} = ?", (name,))
        if terms is None:
            return None
        salt, document = os.urandom(16).hex(), terms.model_dump_json()
        sql = f"INSERT INTO {self._table} ({self._key}, salt, document) VALUES (?, ?, ?)"
        self._rows.run(sql, (name, salt, document))
        return salted_digest(salt, document)

    def raw_rows(self) -> list[Row]:
        """(name, salt, document)"""
        return self._rows.all(f"SELECT {self._key}, salt, document FROM {self._table} ORDER BY {self._key}")
