"""Approval requests that are still open. An agent's process can write these rows, so they allow nothing.

The call and the salt of its digest are in `contents`. The call is erased when the host answers, and the
salt when the agent has had the answer. After that the digest cannot confirm a guessed argument.

A call that comes through an agent framework has a key, which is the same each time that its run is resumed.
`settled_calls` keeps the keys of those that were made or rejected. A key is a hash, and names nobody.
"""

import hashlib
import hmac
import json
import math
import os
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from memstore.authorize.call import Call
from memstore.model.origins import Trail
from memstore.storage.backend import Position, Row, Transaction
from memstore.storage.contents import Contents
from memstore.storage.sql import ALL, Rows, Sql, among, if_given, within

Status = Literal["pending", "approved", "rejected"]
Outcome = Literal["granted", "approved", "rejected"]


class RequestRow(NamedTuple):
    id: str
    agent_id: str
    namespace: str
    status: Status
    created_at: float
    expires_at: float
    digest: str
    salt_doc: int
    call_doc: int | None
    grant_id: str | None
    reasons: str
    call_key: str | None
    run: str | None
    step: str
    origins: str
    queued: int

    @property
    def trail(self) -> Trail:
        return Trail(self.step, tuple(json.loads(self.origins)))

    @property
    def cursor(self) -> str:
        return f"{self.queued}.{self.salt_doc}"


def _digest(salt: bytes, call_hash: bytes) -> str:
    return hmac.new(salt, call_hash, "sha256").hexdigest()


def _pending(namespace: str, now: float) -> Sql:
    return Sql("status = 'pending' AND expires_at > ?", now) & within(namespace, "namespace")


class Requests:
    def __init__(self, tx: Transaction, contents: Contents) -> None:
        self._contents, self._rows, self._settled = contents, Rows(tx, "requests"), Rows(tx, "settled_calls")

    def file(
        self,
        call: Call,
        shown: bytes,
        key: str | None,
        reasons: Sequence[str],
        times: tuple[float, float],
        run: str | None,
        trail: Trail,
    ) -> str:
        """Save a pending request, and return its id. `shown` is what the host will read, between `times`."""
        salt, request_id = os.urandom(16), f"request-{os.urandom(8).hex()}"
        digest = _digest(salt, hashlib.sha256(shown).digest())
        docs = self._contents.put(salt), self._contents.put(shown)
        whose, why = (call.agent_id, call.namespace), json.dumps(list(reasons))
        read = run, trail.step, json.dumps(trail.origins)
        start = request_id, *whose, "pending", *times
        self._rows.insert(**RequestRow._make((*start, digest, *docs, None, why, key, *read, 0))._asdict())
        self._rows.join_queue(Sql("id = ?", request_id))
        return request_id

    def _select(self, where: Sql, rest: str = "") -> list[RequestRow]:
        rows = self._rows.select(", ".join(RequestRow._fields), where, rest)
        return sorted(map(RequestRow._make, rows), key=lambda row: (row.queued, row.salt_doc))

    def get(self, request_id: str) -> RequestRow | None:
        return next(iter(self._select(Sql("id = ?", request_id))), None)

    def of_agent(self, agent_id: str, namespace: str) -> list[RequestRow]:
        return self._select(Sql("agent_id = ? AND namespace = ?", agent_id, namespace))

    def with_key(self, key: str) -> list[RequestRow]:
        return self._select(Sql("call_key = ?", key))

    def within(self, namespace: str) -> list[RequestRow]:
        """Of a namespace and those below it, whatever their status."""
        return self._select(within(namespace, "namespace"))

    def expired(self, now: float, namespaces: Collection[str] | None = None) -> list[RequestRow]:
        only = ALL if namespaces is None else among("namespace", namespaces)
        return self._select(Sql("expires_at <= ?", now) & only)

    def pending(
        self, now: float, tree: str, agent_id: str | None, after: Position, limit: int
    ) -> list[RequestRow]:
        """Of a namespace and those below it, oldest first."""
        where = _pending(tree, now) & if_given("agent_id = ?", agent_id)
        later = Sql("(queued, salt_doc) > (?, ?)", *after)
        return self._select(where & later, f"ORDER BY queued, salt_doc LIMIT {limit:d}")

    def tally(self, namespace: str, now: float) -> list[Row]:
        """Of the pending ones."""
        return self._rows.select("namespace, agent_id, count(*)", _pending(namespace, now), "GROUP BY 1, 2")

    def first_expiry(self) -> float:
        return self._rows.column("min(expires_at)")[0] or math.inf

    def known_key(self, start: str) -> str | None:
        """A key that starts so: of a call that has a request, or else of one that is settled."""
        where = Sql("call_key >= ? AND call_key < ?", start, start + "g")  # keys are hex
        found = (rows.column("call_key", where, "ORDER BY 1 LIMIT 1") for rows in (self._rows, self._settled))
        return next((key for keys in found for key in keys), None)

    def outcome(self, key: str) -> Outcome | None:
        return next(iter(self._settled.column("outcome", Sql("call_key = ?", key))), None)

    def settle(self, key: str, outcome: Outcome | None) -> None:
        """Record how the call ended, or with None that it has not."""
        self._settled.delete(Sql("call_key = ?", key))
        if outcome:
            self._settled.insert(call_key=key, outcome=outcome)

    def for_call(self, rows: list[RequestRow], call: bytes) -> RequestRow | None:
        """The one among `rows` whose digest is this call's."""
        call_hash = hashlib.sha256(call).digest()
        pairs = zip(rows, self._contents.get_many([row.salt_doc for row in rows]), strict=True)
        return next((row for row, salt in pairs if _digest(salt, call_hash) == row.digest), None)

    def call(self, row: RequestRow) -> bytes:
        return self._contents.get(row.call_doc or 0)

    def answer(self, row: RequestRow, status: Status, until: float, grant: str | None) -> None:
        self._contents.erase([row.call_doc or 0])
        where = Sql("id = ?", row.id)
        self._rows.update(where, status=status, expires_at=until, call_doc=None, grant_id=grant)

    def shorten(self, namespace: str, seconds: int) -> None:
        """Let those that are pending there or below wait no longer than this."""
        for row in self._select(_pending(namespace, 0) & Sql("expires_at > created_at + ?", seconds)):
            self._rows.update(Sql("id = ?", row.id), expires_at=row.created_at + seconds)

    def close(self, row: RequestRow) -> None:
        self._contents.erase([doc for doc in (row.salt_doc, row.call_doc) if doc])
        self._rows.delete(Sql("id = ?", row.id))

    def reseal(self, into: Contents) -> None:
        """Move every request's contents to rows under another key."""
        for row in self._select(ALL):
            old = {name: doc for name in ("salt_doc", "call_doc") if (doc := getattr(row, name))}
            new = {name: into.put(self._contents.get(doc)) for name, doc in old.items()}
            self._contents.erase(list(old.values()))
            self._rows.update(Sql("id = ?", row.id), **new)
