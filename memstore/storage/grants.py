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
from datetime import datetime
from functools import lru_cache
from itertools import product
from typing import Any, Literal, NamedTuple, TypeVar, cast

from memstore.authorize.call import FIELDS, Call, currency_code, to_units
from memstore.authorize.decide import Spent
from memstore.authorize.grant import APPROVAL_PREFIX, Grant
from memstore.model.actions import Verdict
from memstore.model.errors import StoreCorrupt
from memstore.model.validation import Model
from memstore.storage.backend import Row, Transaction
from memstore.storage.cipher import Cipher
from memstore.storage.contents import Contents
from memstore.storage.log import microseconds
from memstore.storage.sql import ALL, Rows, Sql, among, batches, if_given, within

# For each field of a call, in order, the spellings that a grant could have.
Spellings = Mapping[str, Iterable[str]]
M = TypeVar("M", bound=Model)
Kind = Literal["role", "issuer"]

NEVER, ALREADY = 2**63 - 1, -(2**63)
_NEAR_KEYS = tuple(f"without_{name}" for name in FIELDS)
_KEYS = ("match_key", *_NEAR_KEYS)
_DERIVED = ("id", "agent_id", "namespace", "live_until", *_KEYS)
_NO_KEYS = (0, *(None for _ in _NEAR_KEYS))
# In one statement, since on a server each is a round trip.
_TERMS = "id, digest, doc, (SELECT body FROM contents WHERE contents.doc = grants.doc)"
_SALT_CHARS = 32
# What an erased grant has in place of a digest.
ERASED = ""
_KEPT = Sql("digest <> ?", ERASED)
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


def salted_digest(salt: str, *content: object) -> str:
    """For the log, which must not be able to confirm a guessed recipient or amount."""
    return hashlib.sha256(_to_json([salt, *content]).encode()).hexdigest()


def _key_columns(keys: Sequence[int | None]) -> dict[str, int | None]:
    return dict(zip(_KEYS, keys, strict=True))


def _key(values: Iterable[str]) -> int:
    data = "\0".join(values).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), signed=True)


class Grants:
    def __init__(self, tx: Transaction, contents: Contents, cipher: Cipher | None) -> None:
        self._contents, self._cipher, self._grants = contents, cipher, Rows(tx, "grants")
        self._uses, self._calls = Rows(tx, "grant_uses"), Rows(tx, "grant_calls")
        # Of the grants that were read, by id.
        self._salts: dict[str, str] = {}

    def columns(self, grant: Grant) -> Row:
        fields = {name: getattr(grant, name) for name in FIELDS}
        allows = grant.decision is Verdict.ALLOW and grant.bound_to is None
        near = (_key({**fields, name: ""}.values()) if allows else None for name in FIELDS)
        keys = self._keyed([_key(fields.values()), *near])
        expiry = NEVER if grant.expires_at is None else microseconds(grant.expires_at)
        return (grant.id, grant.agent_id, grant.namespace, ALREADY if grant.revoked_at else expiry, *keys)

    def _keyed(self, keys: Sequence[int | None]) -> Sequence[int | None]:
        """A bare hash would confirm a guessed recipient."""
        if self._cipher is None:
            return keys
        keyed = iter(self._cipher.keyed([key for key in keys if key is not None]))
        return [None if key is None else next(keyed) for key in keys]

    def _put(self, salt: str, document: str) -> dict[str, Any]:
        """Save a grant's terms, and return the columns that lead to them."""
        doc, digest = self._contents.put((salt + document).encode()), salted_digest(salt, document)
        return {"doc": doc, "digest": digest, "salt": "", "document": ""}

    def _open(self, grant_id: str, digest: str, doc: int, body: object) -> str | None:
        with suppress(StoreCorrupt, UnicodeError):
            text = self._contents.open(doc, body).decode()
            salt, document = text[:_SALT_CHARS], text[_SALT_CHARS:]
            if salted_digest(salt, document) == digest:
                self._salts[grant_id] = salt
                return document
        return None

    def _select(self, where: Sql, rest: str = "", *, checked: bool = True) -> list[Grant]:
        rows = self._grants.select(_TERMS, where, rest, checked=checked)
        return [parse(Grant, self._open(*row)) for row in rows]

    def insert(self, grant: Grant) -> str:
        """Save a new grant, and return its digest."""
        [seq] = self._grants.column("coalesce(max(seq), 0) + 1")
        terms = self._put(os.urandom(_SALT_CHARS // 2).hex(), grant.model_dump_json(exclude_defaults=True))
        self._grants.insert(seq=seq, **terms, **dict(zip(_DERIVED, self.columns(grant), strict=True)))
        return str(terms["digest"])

    def revoke(self, revoked: Grant) -> str:
        self._contents.erase(self._grants.column("doc", where := Sql("id = ?", revoked.id)), purge=False)
        terms = self._put(self._salts[revoked.id], revoked.model_dump_json(exclude_defaults=True))
        self._grants.update(where, **terms, live_until=ALREADY)
        return str(terms["digest"])

    def erase(self, grant_id: str) -> None:
        self._contents.erase(self._grants.column("doc", where := Sql("id = ?", grant_id)))
        self._grants.update(where, doc=None, digest=ERASED, live_until=ALREADY, **_key_columns(_NO_KEYS))
        for rows in (self._uses, self._calls):
            rows.delete(Sql("grant_id = ?", grant_id))

    def reseal(self, into: "Grants") -> None:
        """Move every grant under another key. Its digest stays the one that the log has."""
        for row in (row for row in self.rows() if not row.is_erased):
            # Writing new look-up columns would hide from `verify` that the old ones were changed.
            if self.columns(grant := parse(Grant, row.document)) != row.columns:
                raise StoreCorrupt(f"grant {row.id} was changed around the API; run `memstore verify`")
            self._contents.erase(self._grants.column("doc", where := Sql("id = ?", row.id)))
            keys = _key_columns(into.columns(grant)[-len(_KEYS) :])
            self._grants.update(where, **into._put(self._salts[row.id], str(row.document)), **keys)

    def move_to_contents(self) -> bool:
        """For format 1, whose rows held their terms. They move unread, so `verify` finds what it found."""
        rows = self._grants.select(f"seq, salt, document, {', '.join(_KEYS)}", Sql("digest IS NULL"))
        for seq, salt, document, *hashes in rows:
            keys = _key_columns(self._keyed([h if h is None or isinstance(h, int) else 0 for h in hashes]))
            self._grants.update(Sql("seq = ?", seq), **self._put(str(salt), str(document)), **keys)
        return bool(rows)

    def get(self, grant_id: str) -> Grant | None:
        return next(iter(self._select(Sql("id = ?", grant_id) & _KEPT)), None)

    def was_issued(self, grant_id: str) -> bool:
        """True also once it is erased."""
        return bool(self._grants.select("1", Sql("id = ?", grant_id)))

    def with_prefix(self, prefix: str) -> list[Grant]:
        return self._select(Sql("id > ? AND id < ?", prefix, prefix + "~") & _KEPT, "ORDER BY seq")

    def matching(self, spellings: Spellings, namespaces: Sequence[str], now: datetime) -> list[Grant]:
        return self._find("match_key", spellings, _live_in(namespaces, now), checked=True)

    def near_misses(self, spellings: Spellings, namespaces: Sequence[str], now: datetime) -> list[Grant]:
        """One example of each way to miss: by time, by namespace, and by each field. They decide nothing."""
        found = self._find("match_key", spellings, _live_in(namespaces, now, "<="))
        found += self._find("match_key", spellings, ALL)
        for name, column in zip(FIELDS, _NEAR_KEYS, strict=True):
            found += self._find(column, {**spellings, name: [""]}, _live_in(namespaces, now))
        return found

    def _find(self, column: str, spellings: Spellings, also: Sql, *, checked: bool = False) -> list[Grant]:
        """Unchecked, it asks for one example, which the table's copy need not agree on."""
        parts = batches(column, self._keyed([_key(values) for values in product(*spellings.values())]))
        limit = "" if checked else "LIMIT 1"
        return [grant for some in parts for grant in self._select(some & also, limit, checked=checked)]

    def newest(self, agent_id: str | None, approvals: bool | None, before: str | None, n: int) -> list[Grant]:
        where = _KEPT & if_given("agent_id = ?", agent_id)
        where &= if_given("seq < (SELECT seq FROM grants WHERE id = ?)", before)
        if approvals is not None:
            where &= Sql("id LIKE ?" if approvals else "id NOT LIKE ?", f"{APPROVAL_PREFIX}%")
        return self._select(where, f"ORDER BY seq DESC LIMIT {n:d}")

    def spent(self, grant_id: str) -> Spent:
        """Each figure is a maximum, so no row that is added can give anything back."""
        most = "(SELECT max({}) FROM grant_uses u WHERE u.grant_id = grant_uses.grant_id)".format
        rows = self._uses.select(f"{most('uses')}, {most('total')}", Sql("grant_id = ?", grant_id), "LIMIT 1")
        if not rows:
            return Spent()
        [(uses, total)] = rows
        is_total = isinstance(total, str) and len(total) == _TOTAL_DIGITS and total.isdecimal()
        if not (isinstance(uses, int) and uses > 0 and is_total):
            raise StoreCorrupt(f"what grant {grant_id} has spent is corrupt; restore a backup")
        return Spent(uses, int(total))

    def spend(self, grant_id: str, uses: int, total: int) -> str:
        """Record a grant's new running figures, and return their digest."""
        self._uses.insert(grant_id=grant_id, uses=uses, total=str(total).zfill(_TOTAL_DIGITS))
        return self.spending_digest(grant_id, uses, total)

    def note_call(self, grants: Iterable[Grant], call: Call) -> None:
        """Only a listing reads these rows, so calls under one grant need not take turns to add one."""
        amount = "" if call.amount is None else str(to_units(call.amount))
        currency, nonce = currency_code(call.currency), os.urandom(8).hex()
        for grant in (grant for grant in grants if grant.max_total is None):
            self._calls.insert(grant_id=grant.id, currency=currency, amount=amount, nonce=nonce)

    def calls(self, grant_id: str) -> list[Row]:
        """(currency, amount in units or "", count) of those that `note_call` has seen."""
        where = Sql("grant_id = ?", grant_id)
        rows = self._calls.select("currency, amount, count(*)", where, "GROUP BY 1, 2")
        for currency, amount, _ in rows:
            if not (isinstance(currency, str) and isinstance(amount, str) and (amount or "0").isdecimal()):
                raise StoreCorrupt(f"what grant {grant_id} has spent is corrupt; restore a backup")
        return rows

    def spending_digest(self, grant_id: str, uses: int, total: int) -> str:
        """For a grant that this transaction has read."""
        if grant_id not in self._salts:
            raise StoreCorrupt(_CORRUPT)
        return salted_digest(self._salts[grant_id], uses, total)

    def within(self, namespace: str, also: Sql = ALL, holding: str = "") -> Iterator[Grant]:
        """Of a namespace and those below it, oldest first. Those not `holding` some text are not parsed."""
        rows = (row for row in self.rows(within(namespace, "namespace") & also) if not row.is_erased)
        return (parse(Grant, row.document) for row in rows if holding in (row.document or ""))

    def delegates_after(self, grant_id: str, namespace: str) -> Iterator[Grant]:
        later = Sql("seq > (SELECT seq FROM grants WHERE id = ?)", grant_id)
        return self.within(namespace, later, '"parent_id"')  # parsing takes most of the time

    def dead_by(self, now: datetime, namespace: str) -> Iterator[Grant]:
        """Revoked, or expired by then, and not erased."""
        return self.within(namespace, Sql("live_until <= ?", microseconds(now)) & _KEPT)

    def in_force(self, agent_id: str, namespaces: Sequence[str], now: datetime) -> list[Grant]:
        """The agent's grants in exactly these namespaces that are neither revoked nor expired."""
        return self._select(Sql("agent_id = ?", agent_id) & _live_in(namespaces, now), "ORDER BY seq")

    def rows(self, where: Sql = ALL) -> Iterator[GrantRow]:
        """Oldest first, erased ones too."""
        rows = self._grants.in_order("seq", f"namespace, {_TERMS}, {', '.join(_DERIVED)}", where)
        for seq, namespace, grant_id, digest, doc, body, *derived in rows:
            document = self._open(grant_id, digest, doc, body)
            yield GrantRow(seq, str(grant_id), str(namespace), digest, document, tuple(derived))


def _live_in(namespaces: Sequence[str], now: datetime, comparison: str = ">") -> Sql:
    return among("namespace", namespaces) & Sql(f"live_until {comparison} ?", microseconds(now))


# Every tool call reads its agent's role.
_parse_cached = lru_cache(maxsize=256)(parse)


class Documents:
    """The role profiles or the issuers: JSON documents that the host saves, each under a name."""

    def __init__(self, tx: Transaction, kind: Kind) -> None:
        self._rows, self._key = Rows(tx, f"{kind}s"), "agent_id" if kind == "role" else "name"

    def get(self, model: type[M], name: str) -> M | None:
        found = self._rows.column("document", Sql(f"{self._key} = ?", name))
        return cast(M, _parse_cached(model, found[0])) if found else None

    def set(self, name: str, terms: Model | None) -> str | None:
        """Replace or remove one, and return its digest."""
        self._rows.delete(Sql(f"{self._key} = ?", name))
        if terms is None:
            return None
        salt, document = os.urandom(16).hex(), terms.model_dump_json()
        self._rows.insert(**{self._key: name}, salt=salt, document=document)
        return salted_digest(salt, document)

    def raw_rows(self) -> list[Row]:
        """(name, salt, document)"""
        return self._rows.select(f"{self._key}, salt, document", rest=f"ORDER BY {self._key}")
