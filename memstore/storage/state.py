"""The saved configuration, and the few numbers with which every transaction starts."""

import hashlib
import os
from typing import NamedTuple

from memstore.storage.backend import Row, Transaction
from memstore.storage.log import Head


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
    row = tx.one("SELECT document FROM settings")
    return str(row[0]) if row else ""


def write_settings(tx: Transaction, document: str) -> None:
    tx.run("DELETE FROM settings")
    tx.run(
        "INSERT INTO settings (id, revision, document) VALUES (1, ?, ?)", (revision_of(document), document)
    )


def namespaces_in_use(tx: Transaction) -> set[str]:
    spaces = {space[:-1] for (space,) in tx.all("SELECT DISTINCT space FROM memories")}
    return spaces | {
        name for (name,) in tx.all("SELECT namespace FROM requests UNION SELECT namespace FROM grants")
    }


def note_unpurged(tx: Transaction, seq: int) -> None:
    tx.run("INSERT INTO unpurged (seq) VALUES (?) ON CONFLICT DO NOTHING", (seq,))


def note_purged(tx: Transaction, up_to: int) -> None:
    tx.run("DELETE FROM unpurged WHERE seq >= 0 AND seq <= ?", (up_to,))


def note_compaction_begun(tx: Transaction) -> None:
    """Under a negative number, which no log entry has."""
    note_unpurged(tx, -1 - int.from_bytes(os.urandom(7)))


def unfinished_compactions(tx: Transaction) -> list[Row]:
    return tx.all("SELECT seq FROM unpurged WHERE seq < 0")


def note_compacted(tx: Transaction, compactions: list[Row]) -> None:
    tx.run_many("DELETE FROM unpurged WHERE seq = ?", compactions)
