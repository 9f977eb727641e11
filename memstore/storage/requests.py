"""Approval requests that are still open. An agent's process can write these rows, so they allow nothing.

The call and the salt of its digest are in `contents`. The call is erased when the host answers, and the
salt when the agent has had the answer. After that the digest cannot confirm a guessed argument.

A call that comes through an agent framework has a key, which is the same each time that its run is resumed.
`settled_calls` keeps the keys of those that were made or rejected. A key is a hash, and names nobody.
"""

import hashlib
import hmac
import json
import os
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from memstore.authorize.call import Call
from memstore.model.origins import Trail
from memstore.storage.backend import Position, Row, Transaction, join_queue, within
from memstore.storage.contents import Contents
from memstore.storage.mirror import Mirror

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
    queued: int = 0

    @property
    def trail(self) -> Trail:
        return Trail(self.step, tuple(json.loads(self.origins)))

    @property
    def cursor(self) -> str:
        return f"{self.queued}.{self.salt_doc}"


_COLUMNS = ", ".join(RequestRow._fields)


def _digest(salt: bytes, call_hash: bytes) -> str:
    return hmac.new(salt, call_hash, "sha256").hexdigest()


class Requests:
    def __init__(self, tx: Transaction, contents: Contents) -> None:
        self._tx = tx
        self._contents = contents
        self._settled = Mirror(tx, "settled_calls")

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
        self._insert(RequestRow._make((*start, digest, *docs, None, why, key, *read, 0)))
        join_queue(self._tx, "requests", "id = ?", request_id)
        return request_id

    def get(self, request_id: str) -> RequestRow | None:
        return next(iter(self._select("id = ?", request_id)), None)

    def of_agent(self, agent_id: str, namespace: str) -> list[RequestRow]:
        return self._select("agent_id = ? AND namespace = ?", agent_id, namespace)

    def with_key(self, key: str) -> list[RequestRow]:
        return self._select("call_key = ?", key)

    def known_key(self, start: str) -> str | None:
        """A key that starts so: of a call that has a request, or else of one that is settled."""
        for table, reader in (("requests", self._tx), ("settled_calls", self._settled)):
            sql = f"SELECT call_key FROM {table} WHERE call_key >= ? AND call_key < ? ORDER BY 1 LIMIT 1"
            if rows := reader.all(sql, (start, start + "g")):  # keys are hex
                return str(rows[0][0])
        return None

    def outcome(self, key: str) -> Outcome | None:
        rows = self._settled.all("SELECT outcome FROM settled_calls WHERE call_key = ?", (key,))
        return rows[0][0] if rows else None

    def settle(self, key: str, outcome: Outcome | None) -> None:
        """Record how the call ended, or with None that it has not."""
        self._settled.run("DELETE FROM settled_calls WHERE call_key = ?", (key,))
        if outcome:
            self._settled.run("INSERT INTO settled_calls (call_key, outcome) VALUES (?, ?)", (key, outcome))

    def pending(
        self, now: float, namespace: str, agent_id: str | None, after: Position, limit: int
    ) -> list[RequestRow]:
        """Of a namespace and those below it, oldest first."""
        narrowing, params = within(namespace)
        if agent_id is not None:
            narrowing += " AND agent_id = ?"
            params.append(agent_id)
        condition = f"status = 'pending' AND (queued, salt_doc) > (?, ?) AND expires_at > ?{narrowing}"
        return self._select(f"{condition} ORDER BY queued, salt_doc LIMIT {int(limit)}", *after, now, *params)

    def tally(self, namespace: str, now: float) -> list[Row]:
        """(namespace, agent_id, count) of the pending ones."""
        tree, names = within(namespace)
        return self._tx.all(
            "SELECT namespace, agent_id, count(*) FROM requests "
            f"WHERE status = 'pending' AND expires_at > ?{tree} GROUP BY namespace, agent_id",
            (now, *names),
        )

    def expired(self, now: float, namespaces: Collection[str] | None = None) -> list[RequestRow]:
        only = "" if namespaces is None else f" AND namespace IN ({','.join('?' * len(namespaces))})"
        return self._select(f"expires_at <= ?{only}", now, *(namespaces or ()))

    def first_expiry(self) -> float | None:
        [(moment,)] = self._tx.all("SELECT min(expires_at) FROM requests")
        return None if moment is None else float(moment)

    def within(self, namespace: str) -> list[RequestRow]:
        """Of a namespace and those below it, whatever their status."""
        tree, names = within(namespace)
        return self._select(f"1 = 1{tree}", *names)

    def for_call(self, rows: list[RequestRow], call: bytes) -> RequestRow | None:
        """The one among `rows` whose digest is this call's."""
        call_hash = hashlib.sha256(call).digest()
        salts = self._contents.get_many([row.salt_doc for row in rows])
        pairs = zip(rows, salts, strict=True)
        return next((row for row, salt in pairs if _digest(salt, call_hash) == row.digest), None)

    def call(self, row: RequestRow) -> bytes:
        return self._contents.get(row.call_doc or 0)

    def answer(self, row: RequestRow, status: Status, until: float, grant_id: str | None) -> None:
        self._contents.erase([row.call_doc or 0])
        self._replace(row._replace(status=status, expires_at=until, call_doc=None, grant_id=grant_id))

    def end_by(self, row: RequestRow, moment: float) -> None:
        """Bring its expiry forward to `moment`, and never back."""
        if moment < row.expires_at:
            self._replace(row._replace(expires_at=moment))

    def close(self, row: RequestRow) -> None:
        self._contents.erase([doc for doc in (row.salt_doc, row.call_doc) if doc])
        self._tx.run("DELETE FROM requests WHERE id = ?", (row.id,))

    def reseal(self, into: Contents) -> None:
        """Move every request's contents to rows under another key."""
        for row in self._select("1 = 1"):
            old = [doc for doc in (row.salt_doc, row.call_doc) if doc]
            new = [into.put(data) for data in self._contents.get_many(old)]
            self._contents.erase(old)
            self._replace(row._replace(salt_doc=new[0], call_doc=new[1] if row.call_doc else None))

    def _select(self, condition: str, *params: object) -> list[RequestRow]:
        rows = self._tx.all(f"SELECT {_COLUMNS} FROM requests WHERE {condition}", params)
        return sorted(map(RequestRow._make, rows), key=lambda row: (row.queued, row.salt_doc))

    def _insert(self, row: RequestRow) -> None:
        self._tx.run(f"INSERT INTO requests ({_COLUMNS}) VALUES ({','.join('?' * len(row))})", row)

    def _replace(self, row: RequestRow) -> None:
        self._tx.run("DELETE FROM requests WHERE id = ?", (row.id,))
        self._insert(row)
