"""The saved configuration, the numbers that every transaction starts with, and unfinished erasures."""

import hashlib
import os
from contextlib import suppress
from typing import NamedTuple

from memstore.model.errors import StorageError, StoreReadOnly
from memstore.storage.backend import Backend, Transaction
from memstore.storage.log import Head
from memstore.storage.sql import Rows


class State(NamedTuple):
    head: Head
    last_doc: int
    # Changes with the configuration. None in a store that has just been made.
    revision: str | None
    # The log's head at the last erasure whose old pages may still exist.
    unpurged: int | None


def read_state(tx: Transaction) -> State:
    if tx.sharing:
        # The database chains its entries and numbers its rows, and plans each part of this anew.
        seq, revision = tx.all("SELECT (SELECT max(seq) FROM log), (SELECT revision FROM settings)")[0]
        return State(Head(seq or 0, ""), 0, revision, None)
    seq, digest, last_doc, revision, unpurged = tx.all(
        "SELECT (SELECT max(seq) FROM log), (SELECT hash FROM log ORDER BY seq DESC LIMIT 1), "
        "(SELECT max(doc) FROM contents), (SELECT revision FROM settings), "
        "(SELECT max(seq) FROM unpurged WHERE seq >= 0)"
    )[0]
    return State(Head(seq or 0, digest or ""), last_doc or 0, revision, unpurged)


def revision_of(document: str) -> str:
    return hashlib.sha256(document.encode()).hexdigest()


def read_settings(tx: Transaction) -> str:
    return str(tx.all("SELECT coalesce(max(document), '') FROM settings")[0][0])


def write_settings(tx: Transaction, document: str) -> None:
    tx.run("DELETE FROM settings")
    Rows(tx, "settings").insert(id=1, revision=revision_of(document), document=document)


def namespaces_in_use(tx: Transaction) -> set[str]:
    others = "SELECT namespace || '/' FROM requests UNION SELECT namespace || '/' FROM grants"
    return {space[:-1] for (space,) in tx.all(f"SELECT DISTINCT space FROM memories UNION {others}")}


def note_unpurged(tx: Transaction, seq: int) -> None:
    tx.run("INSERT INTO unpurged (seq) VALUES (?) ON CONFLICT DO NOTHING", (seq,))


def note_compaction_begun(tx: Transaction) -> None:
    """Under a negative number, which no log entry has."""
    note_unpurged(tx, -1 - int.from_bytes(os.urandom(7)))


def finish_compaction(backend: Backend) -> None:
    """Dropping erased rows moves live ones, and until the rewrite their stale copies escape erasure."""
    with backend.read() as tx:
        begun = tx.all("SELECT seq FROM unpurged WHERE seq < 0")
    if begun:
        backend.compact()
        with backend.write() as tx:
            tx.run_many("DELETE FROM unpurged WHERE seq = ?", begun)


def finish_erasures(backend: Backend, *, wait: bool) -> bool:
    """True if none is left unfinished. It must not fail the write that it follows: a later call retries."""
    with suppress(StorageError):
        with backend.read() as tx:
            unpurged = read_state(tx).unpurged
        if unpurged is None:
            return True
        with suppress(StoreReadOnly):  # on PostgreSQL only the owner compacts, and no row has moved
            finish_compaction(backend)
        if backend.purge(wait=wait):
            with backend.write() as tx:
                tx.run("DELETE FROM unpurged WHERE seq >= 0 AND seq <= ?", (unpurged,))
            return True
    return False
