"""The hash-chained log. An entry holds names, classes and digests: never a memory's text."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import reduce
from itertools import starmap
from typing import Any, NamedTuple

from memstore.model.errors import StoreCorrupt
from memstore.model.plain import Plain
from memstore.model.times import EPOCH, from_epoch
from memstore.storage.backend import Row, Sharing, Transaction
from memstore.storage.sql import Rows, Sql, has_class, if_given, within

_COLUMNS = "seq, at, event, outcome, actor, namespace, memory_id, ref, classes, detail, hash"
_INSERT = f"INSERT INTO log ({_COLUMNS}) VALUES (?,?,?,?,?,?,?,?,?,?,?)"
_FURTHEST_HOUR = 10**7  # from 1970; a date cannot be made of much more
_to_json = json.JSONEncoder(separators=(",", ":")).encode

# As an entry's `ref`: the change may have touched any memory.
EVERY_MEMORY = 0

# What today's code logs, to tell a misspelt filter from one that matches nothing.
EVENTS = (
    *("add", "update", "import", "rollback", "supersede", "forget", "approve", "reject", "waive"),
    *("reveal", "resolve", "disclose", "use", "recall", "preview", "find", "export"),
    *("authorize", "action", "request", "grant", "revoke", "forget-grant", "role", "issuer", "accept"),
    *("init", "configure", "retention", "rescan", "lift", "rotate-key", "upgrade", "waiver"),
    *("forget-namespace", "saw", "propose", "endorse", "undo"),
)
OUTCOMES = (
    *("admitted", "repaired", "quarantined", "refused", "duplicate", "revealed", "erased"),
    *("allow", "answer", "answer_context", "archive_only", "warn", "verify_first", "block"),
    *("returned", "raised", "shown", "approved", "rejected", "expired"),
    *("set", "removed", "restarted", "trusted", "dropped", "proposed"),
)

# `by` and `reason`, which each entry of this thread or task gains as strings. See store/attribution.py.
ATTRIBUTION: ContextVar[Mapping[str, object] | None] = ContextVar("memstore_attribution", default=None)
_STOPPED = ("refused", "quarantined")


class Head(NamedTuple):
    """The last entry of a log. Saved elsewhere, it shows a tail that was cut off later."""

    seq: int
    hash: str

    def __str__(self) -> str:
        return f"{self.seq}:{self.hash}"


@dataclass(frozen=True, slots=True)
class LogEntry(Plain):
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

    @property
    def awaits_review(self) -> bool:
        """Whether it tells of a memory that was held, or of a call that has just begun to wait."""
        return self.outcome == "quarantined" or self.detail.get("filed") is True

    @property
    def would_be(self) -> str | None:
        """For a write that `shadow` let in and `enforce` would not have: `refused` or `quarantined`."""
        return outcome if (outcome := self.detail.get("would_be")) in _STOPPED else None


Changes = dict[tuple[int, int], LogEntry]


class Kind(NamedTuple):
    """What entries are counted by."""

    event: str
    outcome: str | None
    would_be: str | None
    actor: str
    classes: str


def _condition(name: str, value: Any) -> Sql:
    """For one of the filters that `Store.log` takes."""
    match name:
        case "namespace":
            return within(value, name)
        case "sensitivity":
            return has_class(value)
        case "since" | "until":
            return Sql("at >= ?" if name == "since" else "at < ?", microseconds(value))
        case "after" | "before":
            return Sql("seq > ?" if name == "after" else "seq < ?", value)
        case "by":
            start = _to_json({"by": value})[:-1]
            # The first part is as the partial index has it.
            return Sql(f"""substr(detail, 3, 3) = 'by"' AND substr(detail, 1, {len(start)}) = ?""", start)
        case "would_be":
            return Sql("replace(detail, ?, '') <> detail", f'"would_be":{_to_json(value)}')
        case "has":  # a key of `detail`. A quote inside a string is escaped, so no reason can look like one.
            return Sql("replace(detail, ?, '') <> detail", f'"{value}":')
    return Sql(f"{name} = ?", value)


def microseconds(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1)


def chain_hash(previous: str, row: Sequence[Any]) -> str:
    """`row` is every column but the hash, as stored."""
    return hashlib.sha256(_to_json([previous, *row]).encode()).hexdigest()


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


def _linked_entry(previous: str, row: Row) -> LogEntry:
    """Its hash shows a change to it, and the loss of the entry before it."""
    with suppress(TypeError):
        if chain_hash(previous, row[:-1]) == row[-1]:
            return parse_entry(row)
    raise StoreCorrupt(f"log entry {row[0]}, or the one before it, is corrupt; run `memstore verify`")


class Log:
    def __init__(self, tx: Transaction, head: Head, now: float) -> None:
        self._tx, self._rows, self._at, self.head = tx, Rows(tx, "log"), round(now * 1e6), head
        # Each entry of this transaction, without its `seq` and `hash`; and those two, once they are known.
        self.entries: list[Row] = []
        self._links: list[Row] = []

    @property
    def appended(self) -> list[Row]:
        """This transaction's entries as whole rows, once it is committed."""
        pairs = zip(self.entries, self._links, strict=True)
        return [(seq, *entry, digest) for entry, (seq, digest) in pairs]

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
        """Add an entry, and return its place in `appended`. `ref` is given only when that memory changed."""
        if given := ATTRIBUTION.get():  # `by` comes first, which is how SQL finds it with no JSON functions
            who = {name: str(given[name]) for name in ("by", "reason") if name in given}
            detail = {**who, **(detail or {})}
        what = (self._at, event, outcome and str(outcome), actor, namespace, memory_id, ref)
        self.append_row((*what, ",".join(classes), _to_json(detail or {})))
        return len(self.entries) - 1

    def append_row(self, entry: Row) -> None:
        self.entries.append(entry)
        if not self._tx.sharing:
            row = (self.head.seq + 1, *entry)
            self.head = Head(row[0], chain_hash(self.head.hash, row))
            self._links.append(self.head)
            self._tx.run(_INSERT, (*row, self.head.hash))

    def holds(self, head: Head) -> bool:
        return bool(self._rows.select("1", Sql("seq = ? AND hash = ?", *head)))

    def reads(self) -> list[Row]:
        """This transaction's entries, less those of a changed memory or of a request that was swept away."""
        return [entry for entry in self.entries if entry[6] is None and entry[2] != "expired"]

    def has_used(self, namespace: str) -> bool:
        """Whether anything was ever stored, set or erased there or below."""
        used = Sql("(ref IS NOT NULL OR event IN ('retention', 'grant', 'request'))")
        return bool(self._rows.select("1", used & within(namespace, "namespace"), "LIMIT 1"))

    def chain_at_commit(self, sharing: Sharing) -> None:
        """Beside other writers, only the database knows what entry these will follow."""
        if self.entries:
            self._links = sharing.chain([(*entry, f",{_to_json(entry)[1:]}") for entry in self.entries])

    def was_committed(self, later: Transaction, after: int) -> bool:
        """Whether a later transaction finds these entries, which then have their numbers."""
        rows = Rows(later, "log").select(_COLUMNS, Sql("seq > ? AND at = ?", after, self._at), "ORDER BY seq")
        for start in range(len(rows)):
            found = rows[start : start + len(self.entries)]
            if [row[1:-1] for row in found] == self.entries:
                self._links = [(row[0], row[-1]) for row in found]
                return True
        return False

    def changed_since(self, seq: int) -> set[str | None]:
        """The namespaces whose memories changed after that entry. None stands for any."""
        rows = self._rows.select("namespace, count(ref), count(*)", Sql("seq > ?", seq), "GROUP BY namespace")
        if sum(entries for *_, entries in rows) != self.head.seq - seq:
            return {None}  # a lost entry could have been about any
        return {namespace for namespace, changes, _ in rows if changes}

    def select(self, filters: Mapping[str, Any], limit: int) -> list[LogEntry]:
        """Newest first. With `after`, oldest first, so that a reader who pages forward misses none."""
        where = reduce(Sql.__and__, starmap(_condition, {"before": self.head.seq + 1, **filters}.items()))
        order = f"ORDER BY seq {'ASC' if 'after' in filters else 'DESC'} LIMIT {limit:d}"
        previous = "coalesce((SELECT hash FROM log earlier WHERE earlier.seq = log.seq - 1), '')"
        rows = self._rows.select(f"{previous}, {_COLUMNS}", where, order)
        return [_linked_entry(row[0], row[1:]) for row in rows]

    def versions(self, ref: int) -> dict[int, LogEntry]:
        """For each version of a memory, the entry that saved it, and not one that rewrote or erased it."""
        entries = self.select({"ref": ref, "after": 0}, 2**30)
        saved = [(each, each.detail.get("digests", {})) for each in entries if "replaced" not in each.detail]
        return {int(n): entry for entry, digests in saved for n, digest in digests.items() if digest}

    def changes(self, column: str, value: str) -> Changes:
        """By `ref` and version, the entries with this event or outcome that saved one."""
        rows = self._rows.select(f"ref, {_COLUMNS}", Sql(f"ref > 0 AND {column} = ?", value), "ORDER BY seq")
        entries = [(row[0], parse_entry(row[1:])) for row in rows]
        return {(ref, int(n)): entry for ref, entry in entries for n in entry.detail.get("digests", ())}

    def raw_rows(self) -> Iterator[Row]:
        return self._rows.in_order("seq", _COLUMNS.removeprefix("seq, "))

    def tally(
        self, namespace: str, *, after: int = 0, since: datetime | None = None
    ) -> list[tuple[int, Kind, int]]:
        """(hours since 1970, kind, count) of the entries about a namespace and those below it."""
        # A quote inside a string is escaped, so no reason can look like this.
        would_be = "".join(f""" WHEN detail LIKE '%"would_be":"{one}"%' THEN '{one}'""" for one in _STOPPED)
        columns = f"at / 3600000000, event, outcome, CASE{would_be} END, actor, classes, count(*)"
        where = Sql("seq > ?", after) & within(namespace, "namespace")
        where &= if_given("at >= ?", since and microseconds(since))
        rows = self._rows.select(columns, where, "GROUP BY 1, 2, 3, 4, 5, 6")
        for hour, event, outcome, _, actor, classes, _ in rows:
            names_are_text = all(isinstance(name, str) for name in (event, outcome or "", actor, classes))
            if not (names_are_text and isinstance(hour, int) and abs(hour) < _FURTHEST_HOUR):
                raise StoreCorrupt("a row of the log is corrupt; run `memstore verify`")
        return [(row[0], Kind(*row[1:-1]), row[-1]) for row in rows]
