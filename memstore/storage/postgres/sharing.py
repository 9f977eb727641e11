"""Writes that go on side by side.

Each row of `write_lock` is a lock: one for each shard of the namespaces, one for tool calls, and one for the
log. They are always taken in that order, so no two writers deadlock. A write that needs the whole store locks
the table, which waits for all of them. Unlike an advisory lock, none can be taken by a role that has no
rights on the store.
"""

import zlib
from collections.abc import Iterable, Iterator

from memstore.storage.backend import Claim, Row
from memstore.storage.postgres.transaction import PostgresTransaction

SHARDS = 4096
_CALLS, _LOG = SHARDS, SHARDS + 1
LOCKS = _LOG + 1
LOCK_EVERYTHING = "LOCK TABLE write_lock IN EXCLUSIVE MODE"
# A write that is alone numbers its rows itself, as on SQLite, and ends with this.
SKIP_USED_DOCS = "SELECT skip_used_docs()"
_LOCK = "SELECT FROM write_lock WHERE shard = ANY (?::int[]) ORDER BY shard FOR UPDATE"
_TAKE_DOCS = "SELECT take_docs(?)"
# The text that is hashed is that of `log.chain_hash`.
_CHAIN = """
    INSERT INTO log (seq, at, event, outcome, actor, namespace, memory_id, ref, classes, detail, hash)
    SELECT last + 1, ?, ?, ?, ?, ?, ?, ?, ?, ?, encode(sha256(
        convert_to('["' || coalesce((SELECT hash FROM log WHERE seq = last), '') || '",' || last + 1, 'UTF8')
        || ?), 'hex')
    FROM coalesce((SELECT seq FROM log ORDER BY seq DESC LIMIT 1), 0) AS last
    RETURNING seq, hash
"""
# They run as the owner, so that a role which can write memories needs no right on the sequence.
_AS_OWNER = "LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT"
SET_UP = (
    "ALTER TABLE write_lock ADD shard int PRIMARY KEY",
    f"INSERT INTO write_lock SELECT generate_series(0, {_LOG})",
    "CREATE SEQUENCE doc_numbers",
    f"""CREATE FUNCTION take_docs(wanted bigint) RETURNS SETOF bigint {_AS_OWNER} AS $$
    BEGIN RETURN QUERY SELECT nextval('doc_numbers') FROM generate_series(1, wanted); END $$""",
    f"""CREATE FUNCTION skip_used_docs() RETURNS void {_AS_OWNER} AS $$
    BEGIN
        LOCK TABLE write_lock IN EXCLUSIVE MODE;
        PERFORM setval('doc_numbers', greatest((SELECT max(doc) FROM contents), last_value)) FROM doc_numbers;
    END $$""",
    SKIP_USED_DOCS,
)


def shard_of(namespace: str) -> int:
    return zlib.crc32(namespace.encode(errors="replace")) % SHARDS


class SharedWrite:
    def __init__(self, tx: PostgresTransaction, claim: Claim) -> None:
        self._tx = tx
        self.claim = claim
        # Even with nothing to lock, this waits for a write that has the whole store, and holds one off.
        self._lock([*map(shard_of, claim.namespaces), *[_CALLS] * claim.calls])
        self._docs = tx.later(_TAKE_DOCS, [claim.docs]) if claim.docs else []
        for query in claim.foreseen:
            tx.foresee(query)

    def _lock(self, shards: Iterable[int]) -> None:
        self._tx.later(_LOCK, ["{" + ",".join(map(str, set(shards))) + "}"])

    def doc_numbers(self) -> Iterator[int]:
        """Taken under the lock, so they rise within a namespace, as its index needs."""
        docs = self._docs
        while True:
            yield from (doc for (doc,) in docs)
            docs = self._tx.all(_TAKE_DOCS, [2 * len(docs) + 2])

    def wait_for_calls(self) -> None:
        self._lock([_CALLS])

    def chain(self, entries: Iterable[tuple[Row, bytes]]) -> list[list[Row]]:
        """The lock, the entries and the commit are one message, so the log is held for no round trip."""
        self._lock([_LOG])
        return [self._tx.later(_CHAIN, (*columns, hashed)) for columns, hashed in entries]
