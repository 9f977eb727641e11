"""The hash-chained log. An entry holds names, classes and digests: never a memory's text."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from memstore.errors import StoreCorrupt
from memstore.storage.backend import Row, Transaction
from memstore.times import format_time, from_epoch

_COLUMNS = "seq, at, event, outcome, actor, namespace, memory_id, ref, classes, detail, hash"
_PAGE = 2000
_to_json = json.JSONEncoder(separators=(",", ":")).encode

# As an entry's `ref`: the change may have touched any memory.
EVERY_MEMORY = 0


class Head(NamedTuple):
    """The last entry of a log. Saved elsewhere, it shows a tail that was cut off later."""

    seq: int
    hash: str

    def __str__(self) -> str:
        return f"{self.seq}:{self.hash}"


@dataclass(frozen=True, slots=True)
class LogEntry:
    seq: int
    at: datetime
    event: str
    outcome: str | None
    actor: str
    namespace: str | None
    memory_id: str | None
    classes: tuple[str, ...]
    detail: dict[str, Any]
    hash: str

    def to_dict(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in self.__slots__}
        return {**values, "at": format_time(self.at), "classes": list(self.classes)}


def chain_hash(previous: str, row: Sequence[Any]) -> str:
    """`row` is every column but the hash, as stored."""
    return hashlib.sha256(_to_json([previous, *row]).encode()).hexdigest()


def holds_entry(tx: Transaction, head: Head) -> bool:
    return tx.one("SELECT 1 FROM log WHERE seq = ? AND hash = ?", head) is not None


def parse_entry(row: Row) -> LogEntry:
    seq, at, event, outcome, actor, namespace, memory_id, _, classes, detail, digest = row
    try:
        names = tuple(classes.split(",")) if classes else ()
        moment = from_epoch(at / 1e6)
        return LogEntry(
            seq, moment, event, outcome, actor, namespace, memory_id, names, dict(json.loads(detail)), digest
        )
    except (ValueError, TypeError, AttributeError, OverflowError, OSError):
        raise StoreCorrupt(f"log entry {seq} is corrupt; run `memstore verify`") from None


class Log:
    def __init__(self, tx: Transaction, head: Head, now: float) -> None:
        self._tx = tx
        self._at = round(now * 1e6)
        self.head = head

    def append(
        self,
        event: str,
        actor: str,
        *,
        outcome: str | None = None,
        namespace: str | None = None,
        memory_id: str | None = None,
        ref: int | None = None,
        classes: Sequence[str] = (),
        detail: Mapping[str, Any] | None = None,
    ) -> int:
        """Add an entry and return its number. `ref` is given only when that memory changed."""
        seq = self.head.seq + 1
        outcome = outcome and str(outcome)
        row = (
            seq,
            self._at,
            event,
            outcome,
            actor,
            namespace,
            memory_id,
            ref,
            ",".join(classes),
            _to_json(detail or {}),
        )
        self.head = Head(seq, chain_hash(self.head.hash, row))
        self._tx.run(f"INSERT INTO log ({_COLUMNS}) VALUES (?,?,?,?,?,?,?,?,?,?,?)", (*row, self.head.hash))
        return seq

    def changed_since(self, seq: int) -> set[str | None]:
        """The namespaces whose memories changed after that entry. None stands for any."""
        rows = self._tx.all("SELECT DISTINCT namespace FROM log WHERE seq > ? AND ref IS NOT NULL", (seq,))
        return {namespace for (namespace,) in rows}

    def newest(
        self, equal: Mapping[str, str], sensitivity: str | None, before: int | None, limit: int
    ) -> list[LogEntry]:
        """Newest first. The keys of `equal` are column names."""
        condition = "".join(f" AND {column} = ?" for column in equal)
        params: list[Any] = [self.head.seq + 1 if before is None else before, *equal.values()]
        if sensitivity is not None:
            condition += " AND replace(',' || classes || ',', ?, '') <> ',' || classes || ','"
            params.append(f",{sensitivity},")
        sql = f"SELECT {_COLUMNS} FROM log WHERE seq < ?{condition} ORDER BY seq DESC LIMIT {int(limit)}"
        return [parse_entry(row) for row in self._tx.all(sql, params)]

    def changes(self, *, event: str, outcome: str) -> Iterator[tuple[int, LogEntry]]:
        """The entries that changed a memory and have this event or this outcome, each with its `ref`."""
        sql = f"SELECT ref, {_COLUMNS} FROM log WHERE ref > 0 AND (event = ? OR outcome = ?) ORDER BY seq"
        return ((ref, parse_entry(tuple(row))) for ref, *row in self._tx.all(sql, (event, outcome)))

    def raw_rows(self) -> Iterator[Row]:
        after = -(2**63)
        while rows := self._tx.all(
            f"SELECT {_COLUMNS} FROM log WHERE seq > ? ORDER BY seq LIMIT {_PAGE}", (after,)
        ):
            yield from rows
            after = rows[-1][0]

    def tally(self) -> list[Row]:
        """(event, outcome, actor, classes, count)"""
        return self._tx.all(
            "SELECT event, outcome, actor, classes, count(*) FROM log GROUP BY event, outcome, actor, classes"
        )
