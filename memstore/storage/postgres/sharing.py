"""Writes that go on side by side.

Locks are always taken in this order, so no two writers deadlock:

1. Rows of `write_lock` for namespaces. A write that needs the whole store locks that table instead.
2. The table `requests`, in one mode by tool calls and in another by what they must not overlap.
3. Rows for the grants that a call may spend.
4. The row for the log.

Unlike an advisory lock, none can be taken by a role that has no rights on the store.
"""

import zlib
from collections.abc import Collection, Iterable, Iterator

from memstore.storage.backend import Claim, Row
from memstore.storage.postgres.transaction import PostgresTransaction

_NAMESPACE_SHARDS, _GRANT_SHARDS = 4096, 1024
_LOG = _NAMESPACE_SHARDS + _GRANT_SHARDS
LOCKS = _LOG + 1
LOCK_EVERYTHING = "LOCK TABLE write_lock IN EXCLUSIVE MODE"
# A write that is alone numbers its rows itself, as on SQLite, and ends with this.
SKIP_USED_DOCS = "SELECT skip_used_docs()"
# Each of these modes excludes the others, and only that of "all" excludes itself.
_CALL_MODES = {"one": "ROW EXCLUSIVE", "all": "SHARE ROW EXCLUSIVE", None: "SHARE"}
_TAKE_TURN = "SELECT take_turn(?::int[], ?)"
_APPEND = "SELECT * FROM append_to_log(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
# These two run as the owner, so that a role which can write memories needs no right on the sequence.
_AS_OWNER = "LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT"
_DOC_NUMBERS = (
    "CREATE SEQUENCE doc_numbers",
    f"""CREATE FUNCTION take_doc() RETURNS bigint {_AS_OWNER} AS $$
    BEGIN RETURN nextval('doc_numbers'); END $$""",
    f"""CREATE FUNCTION skip_used_docs() RETURNS void {_AS_OWNER} AS $$
    BEGIN
        {LOCK_EVERYTHING};
        PERFORM setval('doc_numbers', greatest((SELECT max(doc) FROM contents), last_value)) FROM doc_numbers;
    END $$""",
    SKIP_USED_DOCS,
)
# Functions, since the server keeps their plans, and planning would double the time that the log is held.
SET_UP = (
    "ALTER TABLE write_lock ADD shard int PRIMARY KEY",
    f"INSERT INTO write_lock SELECT generate_series(0, {_LOG})",
    *_DOC_NUMBERS,
    """CREATE FUNCTION take_turn(shards int[], docs bigint) RETURNS SETOF bigint LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM FROM write_lock WHERE shard = ANY (shards) ORDER BY shard FOR UPDATE;
        FOR each IN 1..docs LOOP RETURN NEXT take_doc(); END LOOP;
    END $$""",
    # The text that it hashes is that of `log.chain_hash`.
    f"""CREATE FUNCTION append_to_log(
        bigint, text, text, text, text, text, bigint, text, text, rest bytea, OUT number bigint, OUT link text
    ) LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM FROM write_lock WHERE shard = {_LOG} FOR UPDATE;
        SELECT seq, hash INTO number, link FROM log ORDER BY seq DESC LIMIT 1;
        number := coalesce(number, 0) + 1;
        link := encode(sha256(convert_to(format('["%s",%s', link, number), 'UTF8') || rest), 'hex');
        INSERT INTO log (seq, at, event, outcome, actor, namespace, memory_id, ref, classes, detail, hash)
        VALUES (number, $1, $2, $3, $4, $5, $6, $7, $8, $9, link);
    END $$""",
)


def shard_of(namespace: str) -> int:
    return _hash(namespace) % _NAMESPACE_SHARDS


def _hash(name: str) -> int:
    return zlib.crc32(name.encode(errors="replace"))


class SharedWrite:
    def __init__(self, tx: PostgresTransaction, claim: Claim) -> None:
        self._tx = tx
        self.claim = claim
        # Even with nothing to lock, this waits for a write that has the whole store, and holds one off.
        self._docs = self._take_turn(map(shard_of, claim.namespaces), claim.docs)
        if claim.calls:
            self.wait_for_calls()
        for query in claim.foreseen:
            tx.foresee(query)

    def _take_turn(self, shards: Iterable[int], docs: int) -> list[Row]:
        return self._tx.later(_TAKE_TURN, ["{" + ",".join(map(str, shards)) + "}", docs])

    def doc_numbers(self) -> Iterator[int]:
        """Taken under the lock, so they rise within a namespace, as its index needs."""
        docs = self._docs
        while True:
            yield from (doc for (doc,) in docs)
            docs = self._tx.all(_TAKE_TURN, ["{}", 2 * len(docs) + 2])

    def wait_for_calls(self) -> None:
        self._tx.later(f"LOCK TABLE requests IN {_CALL_MODES[self.claim.calls]} MODE")

    def reserve(self, grant_ids: Collection[str]) -> None:
        self._take_turn((_NAMESPACE_SHARDS + _hash(name) % _GRANT_SHARDS for name in grant_ids), 0)

    def chain(self, entries: Iterable[tuple[Row, bytes]]) -> list[list[Row]]:
        """The lock, the entries and the commit are one message, so the log is held for no round trip."""
        return [self._tx.later(_APPEND, (*columns, hashed)) for columns, hashed in entries]
