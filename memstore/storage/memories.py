"""Memories and their past versions. Each is JSON in `contents`, and a row of columns to find it by."""

import hashlib
import json
import math
import os
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from memstore.model.actions import has_authority, has_governs
from memstore.model.errors import StoreCorrupt
from memstore.model.namespaces import ROOT
from memstore.model.origins import LATEST, Proposal, Trail
from memstore.model.record import Record, Span, Waiver, with_deadline, with_tags
from memstore.storage.backend import (
    Position,
    Query,
    Row,
    Transaction,
    batches,
    has_class,
    join_queue,
    space_of,
    subtree,
)
from memstore.storage.contents import Contents
from memstore.storage.mirror import Mirror, on_both
from memstore.storage.runs import Steps

_encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_decode_json = json.JSONDecoder().raw_decode
_sorted_json = json.JSONEncoder(sort_keys=True).encode
_ALWAYS = ("namespace", "id", "fields", "writer", "version", "created_at", "updated_at", "salt", "ref")
_UNLESS_EMPTY = ("classes", "spans", "waivers", "approved_rules", "hold", "repair", "retired_by", "anonymous")
_IF_FROM_A_RUN = ("run", "step", "trail", "endorsed", "proposes")
# Copies of what the record says, for the database to filter on. `verify` compares the two.
_DERIVED = (
    "space, id, version, writer, held, status, classes, governed, pinned, expires_at, run, trail, proposes"
)
_LIVE = "held = 0 AND status NOT IN ('superseded', 'archived') AND (expires_at IS NULL OR expires_at > ?)"

_PAGE = 500
_VERSION_TABLES = ("memories", "past_versions")
_FIND = "SELECT doc, space, id, version, held FROM memories WHERE "
_BY_ID, _BY_VERSION, _BY_FINGERPRINT = "space = ? AND id = ?", "ref = ? AND version = ?", "fingerprint = ?"
_COPIED = f"{_DERIVED}, doc"
_MARKS = ", ".join("?" for _ in _COPIED.split())
_INSERT = f"INSERT INTO memories ({_COPIED}, fingerprint, ungated, ref) VALUES ({_MARKS}, ?, ?, ?)"
_INSERT_COPY = f"INSERT INTO memories_copy ({_COPIED}) VALUES ({_MARKS})"
_UPDATE = (
    f"UPDATE memories SET {_COPIED.replace(',', ' = ?,')} = ?, fingerprint = ?, ungated = ?, queued = 0 "
    "WHERE ref = ?"
)
_ASTRAY = "a memory's row does not match its contents; run `memstore verify`"


def encode(record: Record) -> bytes:
    body = {name: getattr(record, name) for name in _ALWAYS}
    for name in _UNLESS_EMPTY + _IF_FROM_A_RUN if record.trail.step else _UNLESS_EMPTY:
        if value := getattr(record, name):
            body[name] = value
    return _encode_json(body).encode()


def decode(data: bytes, doc: int) -> Record:
    try:
        body, _ = _decode_json(data.decode())
        if "classes" in body:
            body["classes"] = tuple(body["classes"])
            body["spans"] = with_tags(
                (Span(tuple(path), *rest) for path, *rest in body.get("spans", ())), body["salt"]
            )
        if "waivers" in body:
            body["waivers"] = tuple(Waiver(*waiver) for waiver in body["waivers"])
        if "approved_rules" in body:
            body["approved_rules"] = tuple(body["approved_rules"])
        if "trail" in body:
            body["trail"] = Trail(body["trail"][0], tuple(body["trail"][1]))
            body["proposes"] = Proposal(*body["proposes"]) if "proposes" in body else None
        return Record(**body, doc=doc)
    except (ValueError, TypeError, KeyError):
        pass
    raise StoreCorrupt(f"row {doc} of the contents is not a memory; run `memstore verify`")


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def derived_columns(record: Record) -> Row:
    fields = record.fields
    return (
        space_of(record.namespace),
        record.id,
        record.version,
        record.writer,
        int(record.hold is not None),
        fields.get("status", "active"),
        ",".join(record.classes),
        int(has_governs(fields) or has_authority(fields)),
        int("pinned" in fields and record.is_current),
        record.expires_at,
        record.run,
        record.trail.step or None,
        record.proposes and record.proposes.id,
    )


def fingerprint(record: Record, key: bytes) -> int:
    """The same for a memory and its duplicates. Without the key, it cannot confirm a guess."""
    content = _sorted_json([record.namespace, normal_fields(record)]).encode()
    return int.from_bytes(hashlib.blake2b(content, key=key, digest_size=8).digest(), signed=True)


def comparable(record: Record) -> str:
    """The fields as JSON, since Python holds 1, 1.0 and True equal."""
    return _sorted_json(normal_fields(record))


def normal_fields(record: Record) -> dict[str, Any]:
    """Texts that differ only in line ends, outer spaces or how an accent is encoded count as the same."""
    lines = unicodedata.normalize("NFC", record.fields["text"]).strip().splitlines()
    return {**record.fields, "text": "\n".join(map(str.rstrip, lines))}


def same_fields(one: Record, other: Record) -> bool:
    return comparable(one) == comparable(other)


class Saved(NamedTuple):
    record: Record
    # Of the salted content. It goes in the log, and proves nothing once the salt is erased.
    digest: str


class Selection(NamedTuple):
    """Filters on a namespace and those below it. None matches anything."""

    namespace: str
    held: bool | None = None
    status: str | None = None
    writer: str | None = None
    sensitivity: str | None = None
    id: str | None = None
    run: str | None = None
    # Only those whose trail ends at one of these steps.
    steps: Steps | None = None
    is_proposal: bool | None = None
    live_at: float | None = None

    def narrowing(self) -> tuple[str, list[Any]]:
        """SQL to add to a condition, and its values, for all but the namespace."""
        condition, params = has_class(self.sensitivity)
        if self.sensitivity is not None and self.held is False:
            condition += " AND classes <> ''"  # as the partial index has it
        if self.held is not None:
            condition += f" AND held = {int(self.held)}"  # spelt out, or no partial index would apply
        for column in ("status", "writer", "id", "run"):
            if (value := getattr(self, column)) is not None:
                condition += f" AND {column} = ?"
                params.append(value)
        if self.is_proposal is not None:
            condition += " AND proposes IS NOT NULL" if self.is_proposal else " AND proposes IS NULL"
        if self.live_at is not None:
            condition += f" AND {_LIVE}"
            params.append(self.live_at)
        if self.steps:
            condition += f" AND trail IN ({self.steps[0]})"
            params += self.steps[1]
        return condition, params


class Memories:
    def __init__(
        self,
        tx: Transaction,
        contents: Contents,
        fingerprint_key: bytes,
        origins_behind: Callable[[str], tuple[str, ...]],
    ) -> None:
        self._tx, self._origins_behind = tx, origins_behind
        self._rows, self._past = Mirror(tx, "memories"), Mirror(tx, "past_versions")
        self._contents = contents
        self._fingerprint_key = fingerprint_key
        # (namespace, id) pairs and fingerprints that no row has. See `look_ahead`.
        self._absent: set[tuple[str, str] | int] = set()
        # The fingerprint of each record that was looked up, by its namespace and the identity of its fields.
        self._looked_up: dict[tuple[str, int], tuple[Record, int]] = {}
        self.retention: Mapping[str, int] = {}

    def load(self, docs: Sequence[int]) -> list[Record]:
        records = list(map(decode, self._contents.get_many(docs), docs))
        for record in records:
            if len(record.trail.origins) > LATEST:
                record.origins_behind = self._origins_behind
        return [with_deadline(self.retention, record) for record in records] if self.retention else records

    def _load_where(self, condition: str, params: Sequence[Any], *, checked: bool = True) -> list[Record]:
        """The copy has no `ref` and no `fingerprint`, so a look-up by those cannot be `checked`."""
        rows = (self._rows if checked else self._tx).all(_FIND + condition, params)
        if not rows:
            return []
        records = self.load([row[0] for row in rows])
        # Only the contents have checksums, so a damaged row here could point at any of them.
        named = [(r.doc, space_of(r.namespace), r.id, r.version, int(r.hold is not None)) for r in records]
        if named != rows:
            raise StoreCorrupt(_ASTRAY)
        return records

    def look_ahead(self, records: Sequence[Record]) -> None:
        """Learn at once which of a batch are new. On a server, a look-up is a round trip under the lock."""
        for _, named in batches([record for record in records if record.id]):
            # With `id IN (...)`, PostgreSQL may scan the whole namespace.
            sql = (
                f"SELECT column1, column2 FROM (VALUES {','.join(['(?, ?)'] * len(named))}) AS wanted "
                "WHERE (SELECT 1 FROM memories WHERE space = column1 AND id = column2) IS NULL"
            )
            rows = self._rows.all(sql, [part for r in named for part in (space_of(r.namespace), r.id)])
            self._absent.update((space[:-1], memory_id) for space, memory_id in rows)
        for marks, batch in batches([self._fingerprint(record) for record in records if not record.id]):
            rows = self._tx.all(f"SELECT fingerprint FROM memories WHERE fingerprint IN ({marks})", batch)
            self._absent |= set(batch) - {row[0] for row in rows}

    def find(self, namespace: str, memory_id: str) -> Record | None:
        if (namespace, memory_id) in self._absent:
            return None
        return next(iter(self._load_where(_BY_ID, (space_of(namespace), memory_id))), None)

    def numbered(self, ref: int) -> Record | None:
        return next((r for r in self._load_where("ref = ?", (ref,), checked=False) if r.ref == ref), None)

    def with_same_fields(self, record: Record) -> list[Record]:
        if (wanted := self._fingerprint(record)) in self._absent:
            return []
        found = self._load_where(_BY_FINGERPRINT, (wanted,), checked=False)
        return [r for r in found if r.namespace == record.namespace and same_fields(r, record)]

    def pinned(self, namespace: str, now: float) -> list[Record]:
        condition = "pinned = 1 AND space = ? AND (expires_at IS NULL OR expires_at > ?)"
        return sorted(self._load_where(condition, (space_of(namespace), now)), key=lambda record: record.ref)

    def proposals(
        self, targets: Sequence[Record], now: float | None = None, most: int = 2**30
    ) -> list[Record]:
        """The changes proposed for these memories, each one's latest first. With `now`, the live ones."""
        live, moment = ("", []) if now is None else (f" AND {_LIVE}", [now])
        proposed: set[Row] = set()
        for marks, ids in batches([target.id for target in targets]):
            sql = f"SELECT DISTINCT proposes, space FROM memories WHERE proposes IN ({marks})"
            proposed.update(self._rows.all(sql, ids))
        names = [name for t in targets if (name := (t.id, space_of(t.namespace))) in proposed]
        condition = f"proposes = ? AND space = ?{live} ORDER BY doc DESC LIMIT {int(most)}"
        return [proposal for name in names for proposal in self._load_where(condition, [*name, *moment])]

    def expired(self, namespace: str, now: float) -> list[Record]:
        return self._load_where("space >= ? AND space < ? AND expires_at <= ?", (*subtree(namespace), now))

    def page(self, selection: Selection, after: tuple[str, str] | None, limit: int = _PAGE) -> list[Record]:
        """In order of namespace and id, starting after that (namespace, id)."""
        low, high = subtree(selection.namespace)
        start = max((space_of(after[0]), after[1]), (low, "")) if after else (low, "")
        narrowing, params = selection.narrowing()
        condition = f"(space, id) > (?, ?) AND space < ?{narrowing} ORDER BY space, id LIMIT {int(limit)}"
        return self._load_where(condition, [*start, high, *params])

    def queue(self, selection: Selection, after: Position, limit: int) -> list[tuple[str, Record]]:
        """Held memories in the order that they were committed, each with its position as a cursor."""
        (narrowing, params), (tree, bounds) = selection.narrowing(), _in_tree(selection.namespace)
        condition = f"(queued, doc) > (?, ?){narrowing}{tree} ORDER BY queued, doc LIMIT {int(limit)}"
        values = [*after, *params, *bounds]
        rows = self._rows.all(f"SELECT queued, doc FROM memories WHERE {condition}", values)
        records = self._load_where(condition, values)
        return [(f"{queued}.{doc}", record) for (queued, doc), record in zip(rows, records, strict=True)]

    def all_held(self, selection: Selection) -> list[Row]:
        """(doc, namespace, classes) of each, in the order of `queue`."""
        (narrowing, params), (tree, bounds) = selection.narrowing(), _in_tree(selection.namespace)
        sql = f"SELECT queued, doc, space, classes FROM memories WHERE 1 = 1{narrowing}{tree}"
        rows = sorted(self._rows.all(sql, [*params, *bounds]))
        return [(doc, space[:-1], classes) for _, doc, space, classes in rows]

    def source_of(self, record: Record) -> str | None:
        source: str | None = self._tx.all("SELECT source FROM memories WHERE ref = ?", (record.ref,))[0][0]
        return source

    def set_source(self, record: Record, source: str) -> None:
        sql = f"UPDATE memories SET source = ? WHERE {_BY_ID} AND coalesce(source, '') <> ?"
        self._tx.run(sql, (source, space_of(record.namespace), record.id, source))

    def held_in_row(self, doc: int) -> Record | None:
        return next(iter(self._load_where("held = 1 AND doc = ?", (doc,))), None)

    def pages(
        self, selection: Selection, after: tuple[str, str] | None = None, size: int = _PAGE
    ) -> Iterator[list[Record]]:
        while page := self.page(selection, after, size):
            yield page
            after = page[-1].namespace, page[-1].id

    def pages_by_age(self, namespace: str = ROOT, *, edited: bool = False) -> Iterator[list[Record]]:
        """Every memory, or every `edited` one, as the index orders them. Later rows are left out."""
        narrowing = " AND version > 1" if edited else ""
        tree, bounds = _in_tree(namespace)
        rows = self._rows.all(f"SELECT doc FROM memories WHERE 1 = 1{tree}{narrowing} ORDER BY doc", bounds)
        return (self.load(docs) for _, docs in batches([doc for (doc,) in rows]))

    def past_versions(self, record: Record) -> list[Record]:
        """Oldest first."""
        past = self.load(self._past_docs(record))
        if (past[0] if past else record).version != 1 or any(other.ref != record.ref for other in past):
            raise StoreCorrupt(_ASTRAY)
        return past

    def versions(self, record: Record) -> list[Record]:
        """Oldest first, and this one last."""
        return [*self.past_versions(record), record]

    def governing_versions(self, record: Record) -> list[Record]:
        """The versions of a policy that are in force.

        While an edit awaits review, the version before it restricts too, or a held edit could lift a block.
        """
        if record.hold == "write" or record.retired_by:
            return []
        return [v for v in self.versions_in_review(record) if v.is_policy and not v.is_retired]

    def versions_in_review(self, record: Record) -> list[Record]:
        """Newest first: this version and, if an edit is held, those back to the one that it would replace."""
        versions = [record]
        for past in reversed(self.past_versions(record)) if record.hold in ("edit", "rescan") else ():
            if past.hold is None and versions[-1].hold == "rescan":
                break  # the rescan held the version that was in force
            versions.append(past)
            if past.hold is None:
                break
        return versions

    def _past_docs(self, record: Record) -> list[int]:
        if record.version == 1:
            return []
        rows = self._past.all("SELECT doc FROM past_versions WHERE ref = ? ORDER BY version", (record.ref,))
        return [doc for (doc,) in rows]

    def digest(self, record: Record) -> str:
        """Of the row that the record was read from."""
        return digest_of(self._contents.get(record.doc))

    def count(self, selection: Selection) -> int:
        (narrowing, params), (tree, bounds) = selection.narrowing(), _in_tree(selection.namespace)
        sql = f"SELECT count(*) FROM memories WHERE 1 = 1{narrowing}{tree}"
        return int(self._rows.all(sql, [*params, *bounds])[0][0])

    def tally_proposed(self, namespace: str, now: float) -> list[Row]:
        """(namespace, writer, count) of the live proposals whose memory is there."""
        target = "SELECT 1 FROM memories target WHERE target.space = own.space AND target.id = own.proposes"
        return self._rows.all(
            "SELECT substr(space, 1, length(space) - 1), writer, count(*) FROM memories own "
            # Put so that the index of proposals serves, and not that of every memory in the namespace.
            f"WHERE proposes > '' AND {_LIVE} AND space || '' >= ? AND space || '' < ? "
            f"AND EXISTS ({target} AND {_LIVE}) GROUP BY 1, 2",
            (now, *subtree(namespace), now),
        )

    def namespaces(self, namespace: str) -> list[str]:
        sql = "SELECT DISTINCT space FROM memories WHERE space >= ? AND space < ? AND held = 0"
        return sorted(space[:-1] for (space,) in self._rows.all(sql, subtree(namespace)))

    def tally(self, namespace: str) -> list[Row]:
        """(held, writer, classes, count)"""
        tree, bounds = _in_tree(namespace)
        sql = f"SELECT held, writer, classes, count(*) FROM memories WHERE 1 = 1{tree} GROUP BY 1, 2, 3"
        return self._rows.all(sql, bounds)

    def tally_held(self, namespace: str) -> list[Row]:
        """(namespace, writer, classes, count)"""
        return self._rows.all(
            "SELECT substr(space, 1, length(space) - 1), writer, classes, count(*) FROM memories "
            "WHERE held = 1 AND space >= ? AND space < ? GROUP BY space, writer, classes",
            subtree(namespace),
        )

    def insert(self, record: Record, *, ungated: bool) -> Saved:
        return self._write(_INSERT, record, None, ungated)

    def advance(self, previous: Record, record: Record, *, ungated: bool) -> Saved:
        """Save a new version, and keep the previous one as history."""
        sql = "INSERT INTO past_versions ({0}) SELECT {0} FROM memories WHERE ref = ?"
        self._tx.run(sql.format("ref, version, doc, erase_at"), (previous.ref,))
        sql = "INSERT INTO past_versions_copy (ref, version, doc) VALUES (?, ?, ?)"
        self._tx.run(sql, (previous.ref, previous.version, previous.doc))
        return self._write(_UPDATE, record, previous.ref, ungated)

    def rewrite(self, record: Record, *, ungated: bool) -> Saved:
        """Replace the current version, keeping nothing of the row that held it."""
        self._contents.erase([record.doc])
        return self._write(_UPDATE, record, record.ref, ungated)

    def rewrite_past(self, record: Record) -> Saved:
        self._contents.erase([record.doc])
        saved = self._put(record, record.ref)
        sql = f"UPDATE past_versions SET doc = ? WHERE {_BY_VERSION}"
        self._past.run(sql, (saved.record.doc, record.ref, record.version))
        return saved

    def erase_past(self, record: Record) -> None:
        self._contents.erase([record.doc])
        self._past.run(f"DELETE FROM past_versions WHERE {_BY_VERSION}", (record.ref, record.version))

    def erase(self, record: Record) -> None:
        """Remove a memory with all its versions."""
        self._contents.erase([*self._past_docs(record), record.doc])
        self._past.run("DELETE FROM past_versions WHERE ref = ?", (record.ref,))
        self._rows.run(f"DELETE FROM memories WHERE {_BY_ID}", (space_of(record.namespace), record.id))

    def refresh_expiries(self, records: Sequence[Record]) -> None:
        """After a change of retention."""
        rows = [(record.expires_at, space_of(record.namespace), record.id) for record in records]
        self._rows.run_many(f"UPDATE memories SET expires_at = ? WHERE {_BY_ID}", rows)

    def erase_at(self, version: Record, moment: float | None) -> None:
        """Say when later writes are to erase a version. None leaves that to `forget_expired`."""
        for table in _VERSION_TABLES:
            sql = f"UPDATE {table} SET erase_at = ? WHERE {_BY_VERSION}"
            self._tx.run(sql, (moment, version.ref, version.version))

    def postpone_erasure(self, versions: Sequence[Record]) -> None:
        """A longer period, or none, spares these versions. A shorter one erases them no sooner."""
        rows = [(v.retained_until, v.ref, v.version, v.retained_until or math.inf) for v in versions]
        for table in _VERSION_TABLES:
            sql = f"UPDATE {table} SET erase_at = ? WHERE {_BY_VERSION} AND erase_at < ?"
            self._tx.run_many(sql, rows)

    def cancel_erasures(self) -> None:
        for table in _VERSION_TABLES:
            self._tx.run(f"UPDATE {table} SET erase_at = NULL WHERE erase_at IS NOT NULL")

    def next_to_erase(self, limit: int) -> list[Row]:
        """(erase_at, namespace, doc), soonest first. A held memory's past stays, for its review."""
        select = "SELECT v.erase_at, substr(space, 1, length(space) - 1), v.doc FROM"
        soonest = f"v.erase_at IS NOT NULL ORDER BY v.erase_at LIMIT {int(limit)}"
        current = self._tx.all(f"{select} memories v WHERE {soonest}")
        past = self._tx.all(
            f"{select} past_versions v JOIN memories USING (ref) WHERE held = 0 AND {soonest}"
        )
        return sorted(current + past)[:limit]

    def refresh_fingerprint(self, record: Record) -> None:
        """For a row from format 1, which took the text as it was written."""
        if normal_fields(record) != record.fields:
            sql = "UPDATE memories SET fingerprint = ? WHERE ref = ?"
            self._tx.run(sql, (fingerprint(record, self._fingerprint_key), record.ref))

    def _put(self, record: Record, ref: int | None) -> Saved:
        """A new memory, which has no `ref`, takes the number of its first row."""
        doc = next(self._contents.unused_docs)
        record = replace(record, ref=ref or doc, salt=os.urandom(16).hex(), doc=doc)
        data = encode(with_deadline(self.retention, record))
        self._contents.put(data, doc)
        return Saved(record, digest_of(data))

    def _write(self, sql: str, record: Record, ref: int | None, ungated: bool) -> Saved:
        saved = self._put(record, ref)
        content = self._fingerprint(record)
        del self._looked_up[record.namespace, id(record.fields)]
        self._absent -= {(record.namespace, record.id), content}
        row = (*derived_columns(saved.record), saved.record.doc)
        self._tx.run(sql, (*row, content, int(ungated), saved.record.ref))
        if ref:
            self._tx.run(f"DELETE FROM memories_copy WHERE {_BY_ID}", row[:2])
        self._tx.run(_INSERT_COPY, row)
        for table in ("memories", "memories_copy") if record.hold else ():
            join_queue(self._tx, table, _BY_ID, *row[:2])
        return saved

    def _fingerprint(self, record: Record) -> int:
        """Worked out once for a look-up and the write that follows it."""
        if (key := (record.namespace, id(record.fields))) not in self._looked_up:
            self._looked_up[key] = (record, fingerprint(record, self._fingerprint_key))
        return self._looked_up[key][1]

    def raw_rows(self) -> Iterator[tuple[int, int, Row]]:
        """(ref, doc, derived columns) of each memory, as the table has them."""
        after = -(2**63)
        sql = f"SELECT ref, doc, {_DERIVED} FROM memories WHERE ref > ? ORDER BY ref LIMIT {_PAGE}"
        while rows := self._tx.all(sql, (after,)):
            yield from ((row[0], row[1], tuple(row[2:])) for row in rows)
            after = rows[-1][0]

    def raw_past_rows(self) -> list[Row]:
        """(ref, version, doc) of each past version."""
        return self._tx.all("SELECT ref, version, doc FROM past_versions")


def _in_tree(namespace: str) -> tuple[str, tuple[str, ...]]:
    """SQL to add to a condition, and its values. The root needs none, so any index can serve."""
    return ("", ()) if namespace == ROOT else (" AND space >= ? AND space < ?", subtree(namespace))


def look_up_of(record: Record, fingerprint_key: bytes) -> Query:
    """What `find`, or for a memory with no id `with_same_fields`, asks first."""
    if record.id:
        name = (space_of(record.namespace), record.id)
        return Query("memories", on_both("memories", _FIND + _BY_ID), name * 2)
    return Query("memories", _FIND + _BY_FINGERPRINT, (fingerprint(record, fingerprint_key),))
