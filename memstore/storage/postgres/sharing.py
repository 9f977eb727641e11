"""Let writers that claim different namespaces run at the same time, and still keep one log in one order.

Locks are always taken in this order, so no two writers deadlock:

1. Rows of `write_lock` for namespaces. A write that needs the whole store locks that table instead.
2. The table `requests`, in one mode by tool calls and in another by what they must not overlap.
3. Rows for the grants that a call may spend.
4. The row for the log.

Unlike an advisory lock, none can be taken by a role that has no rights on the store.
"""

import json
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence

from memstore.storage.backend import Claim, Row, Transaction
from memstore.storage.postgres.transaction import PostgresTransaction

_NAMESPACE_SHARDS, _GRANT_SHARDS = 4096, 1024
_LOG = _NAMESPACE_SHARDS + _GRANT_SHARDS
LOCK_EVERYTHING = "LOCK TABLE write_lock IN EXCLUSIVE MODE"
# A write that is alone numbers its rows itself, as on SQLite, and ends with this.
SKIP_USED_DOCS = "SELECT skip_used_docs()"
# Each of these modes excludes the others, and only that of "all" excludes itself.
_CALL_MODES = {"one": "ROW EXCLUSIVE", "all": "SHARE ROW EXCLUSIVE", None: "SHARE"}
_TAKE_TURN = "SELECT take_turn(?::int[], ?)"
_to_json = json.JSONEncoder(ensure_ascii=False).encode
# These run as the owner, so that a role which can write memories needs no right on the sequence. In this
# form their names are bound when they are made, so no search path can mislead them.
_DOC_NUMBERS = (
    "CREATE SEQUENCE doc_numbers MINVALUE 0",
    "SELECT nextval('doc_numbers')",
    "CREATE FUNCTION take_doc() RETURNS bigint SECURITY DEFINER RETURN nextval('doc_numbers')",
    """CREATE FUNCTION docs_to_skip() RETURNS bigint SECURITY DEFINER
    RETURN (SELECT max(doc) FROM contents WHERE doc > (SELECT last_value FROM doc_numbers))""",
    """CREATE FUNCTION skip_used_docs() RETURNS bigint SECURITY DEFINER
    RETURN setval('doc_numbers', docs_to_skip())""",
    SKIP_USED_DOCS,
)
# Functions, since the server keeps their plans, and so plans nothing while the log is held.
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
    f"""CREATE FUNCTION append_to_log(entries json) RETURNS TABLE (number bigint, link text)
    LANGUAGE plpgsql AS $$
    DECLARE e jsonb;
    BEGIN
        PERFORM FROM write_lock WHERE shard = {_LOG} FOR UPDATE;
        SELECT seq, hash INTO number, link FROM log ORDER BY seq DESC LIMIT 1;
        FOR e IN SELECT value::jsonb FROM json_array_elements(entries) LOOP
            number := coalesce(number, 0) + 1;
            link := encode(sha256(convert_to(format('["%s",%s%s', link, number, e->>9), 'UTF8')), 'hex');
            INSERT INTO log (seq, at, event, outcome, actor, namespace, memory_id, ref, classes, detail, hash)
            VALUES (number, (e->>0)::bigint, e->>1, e->>2, e->>3, e->>4, e->>5, (e->>6)::bigint, e->>7, e->>8,
                link);
            RETURN NEXT;
        END LOOP;
    END $$""",
)


def shard_of(name: str, shards: int = _NAMESPACE_SHARDS) -> int:
    return zlib.crc32(name.encode(errors="replace")) % shards


class SharedWrite:
    def __init__(self, tx: PostgresTransaction, claim: Claim) -> None:
        self._tx, self.claim = tx, claim
        self._last: list[tuple[str, Row]] = []
        # Even with nothing to lock, this waits for a write that has the whole store, and holds one off.
        self._docs = self._take_turn(map(shard_of, claim.namespaces), claim.docs)
        if claim.calls:
            self.wait_for_calls()
        tx.foreseen = {query: tx.later(*query[1:]) for query in claim.foreseen}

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
        self._take_turn((_NAMESPACE_SHARDS + shard_of(name, _GRANT_SHARDS) for name in grant_ids), 0)

    def after_chain(self, sql: str, params: Row) -> None:
        self._last.append((sql, params))

    def chain(self, entries: Sequence[Row]) -> list[Row]:
        """In one statement, which travels with the commit: the log is locked only once all have arrived."""
        links = self._tx.later("SELECT * FROM append_to_log(?::json)", [_to_json(entries)])
        for statement in self._last:
            self._tx.later(*statement)
        return links


def problems(tx: Transaction) -> Iterator[str]:
    [(locks, behind)] = tx.all(
        f"SELECT count(*), docs_to_skip() FROM write_lock WHERE shard BETWEEN 0 AND {_LOG}"
    )
    if locks != _LOG + 1:
        yield "rows of write_lock were changed or removed, so writers may not take turns"
    if behind:
        yield "the sequence doc_numbers is behind the store's rows; `memstore rescan` moves it on"
