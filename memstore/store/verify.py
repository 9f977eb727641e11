"""Check that a store is whole, and copy or restore one that is.

The log is a hash chain, and each entry has the digest of what it saved. So replaying the log says what every
table should hold, and any row that differs was changed by something other than memstore.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import Any

from memstore.authorize.grant import Grant
from memstore.model.errors import InvalidInput, StoreCorrupt
from memstore.model.record import Record, with_deadline
from memstore.storage.backend import Location, Transaction
from memstore.storage.grants import ERASED, Documents, parse, salted_digest
from memstore.storage.locations import copy_store, open_backend
from memstore.storage.log import Head, chain_hash, parse_entry
from memstore.storage.memories import decode, derived_columns, digest_of
from memstore.storage.schema import COPIES
from memstore.storage.sql import mismatch, space_of, unchecked
from memstore.store.engine import Callables, Engine
from memstore.store.index_cache import indexed_docs
from memstore.store.indexing import indexed_in
from memstore.store.opening import OlderStore
from memstore.store.results import Verification
from memstore.store.session import Session

_MOST_PROBLEMS = 1000
_REF_COLUMN = 7
# For each event that logs a digest: the kind of thing that it changed, and the key that names it.
_CHANGES = {
    **dict.fromkeys(("grant", "revoke", "forget-grant"), ("grant", "grant_id")),
    "role": ("role", "agent_id"),
    "issuer": ("issuer", "issuer"),
}


def verify(engine: Engine, saved_head: str | None) -> Verification:
    anchor = None if saved_head is None else _parse_head(saved_head)
    problems = [f"the database is damaged: {message}" for message in engine.backend.damage()]
    with engine.reading() as session, unchecked():
        check = _Check(session)
        problems += islice(found := check.run(anchor), _MOST_PROBLEMS)
        if next(found, None):
            problems.append(f"there are more: the check stopped after {_MOST_PROBLEMS:,} problems")
        # The other checks say more about a fault in a table, so this adds only faults in the copies.
        problems = problems or list(map(mismatch, _unlike_their_copies(session.tx)))
    # Upgrading a copy has added entries that the store itself does not have.
    head = engine.copied_head if isinstance(engine, OlderStore) else session.log.head
    return Verification(problems, str(head), check.entries - session.log.head.seq + head.seq, check.memories)


def _unlike_their_copies(tx: Transaction) -> Iterator[str]:
    for name, (_, columns) in COPIES.items():
        one, other = (f"SELECT {', '.join(columns.split())} FROM {table}" for table in (name, f"{name}_copy"))
        if tx.all(f"{one} EXCEPT {other} LIMIT 1") or tx.all(f"{other} EXCEPT {one} LIMIT 1"):
            yield name


def _parse_head(text: str) -> Head:
    match = re.fullmatch(r"([0-9]{1,18}):([0-9a-f]{64})", text.strip()) if isinstance(text, str) else None
    if match is None:
        raise InvalidInput("`head` must be what an earlier `verify` gave: a number, a colon and a hash")
    return Head(int(match[1]), match[2])


class _Check:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.entries = self.memories = 0
        # By memory, then by version: the digests that the log has.
        self._logged: dict[int, dict[int, str]] = {}
        # What the log last said of each grant, each grant's spending, each role and each issuer.
        self._last: dict[str, dict[str, str | None]] = defaultdict(dict)
        self._waivers: set[str] = set()
        self._searchable: set[tuple[str, int]] = set()
        self._policy_rows: set[tuple[int, str, int]] = set()

    def run(self, anchor: Head | None) -> Iterator[str]:
        yield from self._log(anchor)
        yield from self._memories()
        try:
            yield from self._index()
            yield from _grant_problems(self._session, self._last)
            if not self._session.waivers.is_sound(self._waivers):
                yield "a waiver was inserted, changed or removed around the API"
            if self._session.runs.has_gaps():
                yield "part of what a run has read was removed around the API"
        except StoreCorrupt as error:
            yield str(error)

    def _log(self, anchor: Head | None) -> Iterator[str]:
        previous, revision = Head(0, ""), None
        for row in self._session.log.raw_rows():
            head = Head(row[0], row[-1])
            self.entries += 1
            intact = not any(isinstance(value, bytes) for value in (*row, previous.hash))
            if head.seq != previous.seq + 1:
                yield f"log entries {previous.seq + 1} to {head.seq - 1} were removed"
            elif not intact or chain_hash(previous.hash, row[:-1]) != head.hash:
                yield f"log entry {head.seq} was edited"
            if anchor and anchor.seq == head.seq and anchor != head:
                yield f"the log was rewritten at or before entry {head.seq}: it does not match the saved head"
            previous = head
            try:
                detail = (entry := parse_entry(row)).detail
                with suppress(LookupError, TypeError, ValueError):  # an edited entry is reported above
                    self._note_digests(entry.event, detail)
                revision = detail.get("revision", revision) if row[_REF_COLUMN] == 0 else revision
                if "waiver_id" in detail:  # it is logged once as it is learned, and once as it is erased
                    self._waivers ^= {detail["waiver_id"]}
                if ref := row[_REF_COLUMN]:
                    yield from self._replay(ref, detail)
            except (StoreCorrupt, ValueError, AttributeError):
                yield f"log entry {head.seq} cannot be read"
        if anchor and anchor.seq > previous.seq:
            yield f"the log's tail was cut: it ends at entry {previous.seq}, before the saved head"
        if revision != self._session.state.revision:
            yield "the mode, rules or detectors were changed without `configure`"

    def _note_digests(self, event: str, detail: dict[str, Any]) -> None:
        if event == "authorize":
            self._last["spent"].update(detail.get("spent", {}))
        elif event in _CHANGES:
            kind, key = _CHANGES[event]
            self._last[kind][detail[key]] = ERASED if event == "forget-grant" else detail["digest"]

    def _replay(self, ref: int, detail: dict[str, Any]) -> Iterator[str]:
        versions = self._logged.pop(ref, {})
        if any(versions.get(int(number)) != digest for number, digest in detail.get("replaced", {}).items()):
            yield f"memory number {ref} was changed around the gate, and rewritten since"
        versions.update((int(number), digest) for number, digest in detail.get("digests", {}).items())
        if not detail.get("erased"):
            self._logged[ref] = {number: digest for number, digest in versions.items() if digest}

    def _read(self, doc: int, digest: str | None) -> Record | None:
        """The record in a row, if it has the digest that was logged."""
        try:
            data = self._session.contents.get(doc)
            periods = self._session.configuration.retention
            return with_deadline(periods, decode(data, doc)) if digest_of(data) == digest else None
        except StoreCorrupt:
            return None

    def _memories(self) -> Iterator[str]:
        for ref, row in self._session.memories.raw_rows():
            self.memories += 1
            if not (logged := self._logged.get(ref)):
                yield f"memory number {ref} was inserted around the gate"
                continue
            record = self._read(doc := row["doc"], logged.pop(max(logged)))
            if record is None or row != row | derived_columns(record):
                yield f"memory number {ref} was changed around the gate, or is damaged"
                continue
            if record.is_current:
                self._searchable.add((indexed_in(record), doc))
            with suppress(StoreCorrupt):  # a damaged past version is reported below
                keys = self._session.index.policy_keys(record)
                self._policy_rows.update((key, space_of(record.namespace), doc) for key in keys)
        for ref, version, doc in self._session.memories.raw_past_rows():
            if self._read(doc, self._logged.get(ref, {}).pop(version, None)) is None:
                yield f"version {version} of memory number {ref} was changed or inserted around the gate"
        for ref, missing in self._logged.items():
            if missing:
                yield f"memory number {ref}, or a past version of it, was removed without `forget`"

    def _index(self) -> Iterator[str]:
        tables = self._session.index_tables
        indexed = set(indexed_docs(tables))
        if indexed != self._searchable or set(tables.policy_rows()) != self._policy_rows:
            yield "the search index does not list exactly the current memories; `memstore rescan` rebuilds it"
        if list(self._session.vectors.strays()):
            yield "a vector is damaged, or belongs to no current memory; `memstore rescan` rebuilds it"


def _grant_problems(session: Session, last: dict[str, dict[str, str | None]]) -> Iterator[str]:
    table = session.grants
    for row in table.rows():
        logged = last["grant"].pop(row.id, None)
        grant = parse(Grant, row.document) if row.document and logged == row.digest else None
        if logged is None:
            yield f"grant number {row.seq} was inserted around the API"
        elif row.is_erased:
            if logged != ERASED:
                yield f"grant {row.id} was removed around the API"
        elif grant is None or table.columns(grant) != row.columns:
            yield f"grant {row.id} was changed around the API"
        elif grant.limited:
            digest = table.spending_digest(grant.id, *table.spent(grant.id))
            if digest != last["spent"].get(grant.id, table.spending_digest(grant.id, 0, 0)):
                yield f"what grant {grant.id} has spent was changed around the API"
        table.calls(row.id)  # it raises if one of them is damaged
    for grant_id in last["grant"]:
        yield f"grant {grant_id} was removed around the API"
    for kind in ("role", "issuer"):
        what = "the role profile of" if kind == "role" else "the issuer"
        for name, salt, document in Documents(session.tx, kind).raw_rows():
            if last[kind].pop(name, None) != salted_digest(salt, document):
                yield f"{what} {name!r} was changed or inserted around the API"
        for name in filter(last[kind].get, last[kind]):
            yield f"{what} {name!r} was removed around the API"


def restore(backup: Engine, destination: Location, verb: str = "restored") -> Verification:
    """Copy a store to a new one in the current format, if it is sound."""
    original = verify(backup, None)
    if original.problems:
        raise StoreCorrupt(f"{backup.backend.name}: not {verb}: {original.problems[0]}")
    copy_store((backup.copy if isinstance(backup, OlderStore) else backup).backend, destination)
    return original


def copy(engine: Engine, destination: Location) -> Verification:
    original = restore(engine, destination, "copied")
    with closing(open_backend(destination, create=False, timeout=engine.backend.timeout)) as backend:
        result = verify(Engine(backend, Callables(), *engine.ciphers.values()), original.head)
    if result.problems:
        raise StoreCorrupt(f"{backend.name}: the copy is damaged, so remove it: {result.problems[0]}")
    return result
