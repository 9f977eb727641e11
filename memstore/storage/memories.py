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
from memstore.storage import sql
from memstore.storage.backend import Position, Query, Row, Transaction
from memstore.storage.contents import Contents
from memstore.storage.schema import COPIES
from memstore.storage.sql import ALL, PAGE, Rows, Sql, if_given, space_of, within

_encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_decode_json = json.JSONDecoder().raw_decode
_sorted_json = json.JSONEncoder(sort_keys=True).encode
_ALWAYS = ("namespace", "id", "fields", "writer", "version", "created_at", "updated_at", "salt", "ref")
_UNLESS_EMPTY = ("classes", "spans", "waivers", "approved_rules", "hold", "repair", "retired_by", "anonymous")
_IF_FROM_A_RUN = ("run", "step", "trail", "endorsed", "proposes")
_UNEXPIRED = "(expires_at IS NULL OR expires_at > ?)"
CURRENT = "held = 0 AND status NOT IN ('superseded', 'archived')"
_LIVE = f"{CURRENT} AND {_UNEXPIRED}"
_NAMESPACE = "substr(space, 1, length(space) - 1)"
_FOUND = "doc, space, id, version, held"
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


def derived_columns(record: Record) -> dict[str, object]:
    """Copies of what the record says, for the database to filter on. `verify` compares the two."""
    fields = record.fields
    return {
        "space": space_of(record.namespace),
        "id": record.id,
        "version": record.version,
        "writer": record.writer,
        "held": int(record.hold is not None),
        "status": fields.get("status", "active"),
        "classes": ",".join(record.classes),
        "governed": int(has_governs(fields) or has_authority(fields)),
        "pinned": int("pinned" in fields and record.is_current),
        "expires_at": record.expires_at,
        "run": record.run,
        "trail": record.trail.step or None,
        "proposes": record.proposes and record.proposes.id,
    }


def fingerprint(record: Record, key: bytes) -> int:
    """The same for a memory and its duplicates. Without the key, it cannot confirm a guess."""
    # Proposals to forget all have one text, and each would otherwise be compared with all the others.
    target = [record.proposes.id] if record.proposes and record.is_only_proposal else []
    content = _sorted_json([record.namespace, normal_fields(record), *target]).encode()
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


def _named(namespace: str, memory_id: str) -> Sql:
    return Sql("space = ? AND id = ?", space_of(namespace), memory_id)


def _version(record: Record) -> Sql:
    return Sql("ref = ? AND version = ?", record.ref, record.version)


# With the digest of its salted content, which goes in the log and proves nothing once the salt is erased.
Saved = tuple[Record, str]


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
    steps: Sql | None = None
    is_proposal: bool | None = None
    live_at: float | None = None

    def where(self) -> Sql:
        where = within(self.namespace) & if_given(_LIVE, self.live_at)
        for column in ("status", "writer", "id", "run"):
            where &= if_given(f"{column} = ?", getattr(self, column))
        if self.held is not None:
            where &= Sql(f"held = {int(self.held)}")  # spelt out, or no partial index would apply
        if self.sensitivity is not None:  # the first part is as the partial index has it
            where &= (Sql("classes <> ''") if self.held is False else ALL) & sql.has_class(self.sensitivity)
        if self.is_proposal is not None:
            where &= Sql("proposes IS NOT NULL" if self.is_proposal else "proposes IS NULL")
        return where & Sql(f"trail IN ({self.steps.text})", *self.steps.values) if self.steps else where


class Memories:
    def __init__(
        self,
        tx: Transaction,
        contents: Contents,
        key: bytes,
        origins_behind: Callable[[str], tuple[str, ...]],
    ) -> None:
        self._tx, self._contents, self._key, self._origins_behind = tx, contents, key, origins_behind
        self._rows, self._past = Rows(tx, "memories"), Rows(tx, "past_versions")
        # (space, id) pairs and fingerprints that no row has. See `look_ahead`.
        self._absent: set[object] = set()
        self._looked_up: tuple[Record, int] | None = None
        self.retention: Mapping[str, int] = {}

    def load(self, docs: Sequence[int]) -> list[Record]:
        records = list(map(decode, self._contents.get_many(docs), docs))
        for record in records:
            if len(record.trail.origins) > LATEST:
                record.origins_behind = self._origins_behind
        return [with_deadline(self.retention, record) for record in records] if self.retention else records

    def _load_where(self, where: Sql, rest: str = "", *, checked: bool = True) -> list[Record]:
        rows = self._rows.select(_FOUND, where, rest, checked=checked)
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
        named = [(space_of(record.namespace), record.id) for record in records if record.id]
        for start in range(0, len(named), PAGE):
            some = named[start : start + PAGE]
            # With `id IN (...)`, PostgreSQL may scan the whole namespace.
            lacks = "(SELECT 1 FROM {} WHERE space = column1 AND id = column2) IS NULL".format
            wanted = f"SELECT * FROM (VALUES {','.join(['(?, ?)'] * len(some))}) AS wanted"
            query = f"{wanted} WHERE {lacks('memories')} AND {lacks('memories_copy')}"
            self._absent.update(self._tx.all(query, [part for name in some for part in name]))
        for where in sql.batches("fingerprint", [fingerprint(r, self._key) for r in records if not r.id]):
            self._absent |= set(where.values) - set(self._rows.column("fingerprint", where, checked=False))

    def find(self, namespace: str, memory_id: str) -> Record | None:
        where = _named(namespace, memory_id)
        return None if where.values in self._absent else next(iter(self._load_where(where)), None)

    def numbered(self, ref: int) -> Record | None:
        return next((r for r in self._load_where(Sql("ref = ?", ref), checked=False) if r.ref == ref), None)

    def held_in_row(self, doc: int) -> Record | None:
        return next(iter(self._load_where(Sql("held = 1 AND doc = ?", doc))), None)

    def with_same_fields(self, record: Record) -> list[Record]:
        if (wanted := fingerprint(record, self._key)) in self._absent:
            return []
        self._looked_up = record, wanted
        found = self._load_where(Sql("fingerprint = ?", wanted), checked=False)
        return [r for r in found if r.namespace == record.namespace and same_fields(r, record)]

    def pinned(self, namespace: str, now: float) -> list[Record]:
        where = Sql(f"pinned = 1 AND space = ? AND {_UNEXPIRED}", space_of(namespace), now)
        return sorted(self._load_where(where), key=lambda record: record.ref)

    def proposals(self, of: Sequence[Record], now: float | None = None, most: int = 2**30) -> list[Record]:
        """The changes proposed for these memories, each one's latest first. With `now`, the live ones."""
        parts = sql.batches("proposes", [target.id for target in of])
        proposed = {row for where in parts for row in self._rows.select("DISTINCT proposes, space", where)}
        names = [name for target in of if (name := (target.id, space_of(target.namespace))) in proposed]
        each = (Sql("proposes = ? AND space = ?", *name) & if_given(_LIVE, now) for name in names)
        return [one for where in each for one in self._load_where(where, f"ORDER BY doc DESC LIMIT {most:d}")]

    def expired(self, namespace: str, now: float) -> list[Record]:
        return self._load_where(within(namespace) & Sql("expires_at <= ?", now))

    def page(self, selection: Selection, after: tuple[str, str] | None, limit: int = PAGE) -> list[Record]:
        """In order of namespace and id, starting after that (namespace, id)."""
        low, high = sql.subtree(selection.namespace)
        start = max((space_of(after[0]), after[1]), (low, "")) if after else (low, "")
        where = Sql("(space, id) > (?, ?) AND space < ?", *start, high)
        narrowing = selection._replace(namespace=ROOT).where()  # or its lower bound might be the one used
        return self._load_where(where & narrowing, f"ORDER BY space, id LIMIT {limit:d}")

    def pages(
        self, selection: Selection, after: tuple[str, str] | None = None, size: int = PAGE
    ) -> Iterator[list[Record]]:
        while page := self.page(selection, after, size):
            yield page
            after = page[-1].namespace, page[-1].id

    def pages_by_age(self, namespace: str = ROOT, *, edited: bool = False) -> Iterator[list[Record]]:
        """Every memory, or every `edited` one, as the index orders them. Later rows are left out."""
        where = within(namespace) & (Sql("version > 1") if edited else ALL)
        docs = self._rows.column("doc", where, "ORDER BY doc")
        return (self.load(docs[start : start + PAGE]) for start in range(0, len(docs), PAGE))

    def queue(self, selection: Selection, after: Position, limit: int) -> list[tuple[str, Record]]:
        """Held memories in the order that they were committed, each with its position as a cursor."""
        where = Sql("(queued, doc) > (?, ?)", *after) & selection.where()
        places = self._rows.column("queued", where, order := f"ORDER BY queued, doc LIMIT {limit:d}")
        return [(f"{at}.{r.doc}", r) for at, r in zip(places, self._load_where(where, order), strict=True)]

    def all_held(self, selection: Selection) -> list[Row]:
        """(doc, namespace, classes) of each, in the order of `queue`."""
        rows = self._rows.select(f"queued, doc, {_NAMESPACE}, classes", selection.where(), "ORDER BY 1, 2")
        return [row[1:] for row in sorted(rows)]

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
        where = Sql("ref = ?", record.ref)
        return self._past.column("doc", where, "ORDER BY version") if record.version > 1 else []

    def digest(self, record: Record) -> str:
        """Of the row that the record was read from."""
        return digest_of(self._contents.get(record.doc))

    def count(self, selection: Selection) -> int:
        return int(self._rows.column("count(*)", selection.where())[0])

    def tally(self, selection: Selection) -> list[Row]:
        """(namespace, writer, classes, count)"""
        columns = f"{_NAMESPACE}, writer, classes, count(*)"
        return self._rows.select(columns, selection.where(), "GROUP BY space, writer, classes")

    def tally_proposed(self, namespace: str, now: float) -> list[Row]:
        """(namespace, writer, count) of the live proposals whose memory is there."""
        target = "SELECT 1 FROM memories t WHERE t.space = memories.space AND t.id = memories.proposes"
        # Put so that the index of proposals serves, and not that of every memory in the namespace.
        where = Sql("proposes > '' AND space || '' >= ? AND space || '' < ?", *sql.subtree(namespace))
        where &= Sql(f"{_LIVE} AND EXISTS ({target} AND {_LIVE})", now, now)
        return self._rows.select(f"{_NAMESPACE}, writer, count(*)", where, "GROUP BY 1, 2")

    def namespaces(self, namespace: str) -> list[str]:
        spaces = self._rows.column("DISTINCT space", Selection(namespace, held=False).where())
        return sorted(space[:-1] for space in spaces)

    def source_of(self, record: Record) -> str:
        return self._rows.column("source", _version(record), checked=False)[0] or ""

    def set_source(self, record: Record, source: str) -> None:
        differs = Sql("coalesce(source, '') <> ?", source)
        self._rows.update(_named(record.namespace, record.id) & differs, source=source)

    def save(self, record: Record, previous: Record | None, *, ungated: bool) -> Saved:
        """Save a new version, and keep any previous one as history. The record is given its row in place."""
        if previous:
            move = "INSERT INTO {0} ({1}) SELECT {1} FROM memories WHERE ref = ?".format
            self._tx.run(move("past_versions", "ref, version, doc, erase_at"), [previous.ref])
            self._tx.run(move("past_versions_copy", "ref, version, doc"), [previous.ref])
        return self._write(record, previous.ref if previous else None, ungated)

    def rewrite(self, record: Record, *, ungated: bool, is_past: bool = False) -> Saved:
        """Replace a version, keeping nothing of the row that held it."""
        self._contents.erase([record.doc])
        if not is_past:
            return self._write(replace(record), record.ref, ungated)
        record, digest = self._put(replace(record), record.ref)
        self._past.update(_version(record), doc=record.doc)
        return record, digest

    def _put(self, record: Record, ref: int | None) -> Saved:
        """A new memory, which has no `ref`, takes the number of its first row."""
        record.doc, record.salt = next(self._contents.unused_docs), os.urandom(16).hex()
        record.ref = ref or record.doc
        self._contents.put(data := encode(with_deadline(self.retention, record)), record.doc)
        return record, digest_of(data)

    def _write(self, record: Record, ref: int | None, ungated: bool) -> Saved:
        record, digest = self._put(record, ref)
        where, last = _named(record.namespace, record.id), self._looked_up
        # A new memory was looked up by its fingerprint a moment ago.
        content = last[1] if last and last[0].fields is record.fields else fingerprint(record, self._key)
        self._absent -= {where.values, content}
        row = derived_columns(record)
        row.update(doc=record.doc, fingerprint=content, ungated=int(ungated), queued=0)
        if ref:
            self._rows.update(where, **row)
        else:
            self._rows.insert(**row, ref=record.ref)
        if record.hold:
            self._rows.join_queue(where)
        return record, digest

    def erase_past(self, record: Record) -> None:
        self._contents.erase([record.doc])
        self._past.delete(_version(record))

    def erase(self, record: Record) -> None:
        """Remove a memory with all its versions."""
        self._contents.erase([*self._past_docs(record), record.doc])
        self._past.delete(Sql("ref = ?", record.ref))
        self._rows.delete(_named(record.namespace, record.id))

    def erase_at(self, version: Record, moment: float | None, also: Sql = ALL) -> None:
        """Say when later writes are to erase a version. None leaves that to `forget_expired`."""
        for rows in (self._rows, self._past):
            rows.update(_version(version) & also, erase_at=moment)

    def move_deadlines(self, record: Record) -> None:
        """After a change of retention. A longer period, or none, spares it; a shorter erases it no sooner."""
        self._rows.update(_named(record.namespace, record.id), expires_at=record.expires_at)
        for each in self.versions(record):
            self.erase_at(each, each.retained_until, Sql("erase_at < ?", each.retained_until or math.inf))

    def cancel_erasures(self) -> None:
        for rows in (self._rows, self._past):
            rows.update(Sql("erase_at IS NOT NULL"), erase_at=None)

    def next_to_erase(self, limit: int) -> list[Row]:
        """(erase_at, namespace, doc), soonest first. A held memory's past stays, for its review."""
        select = f"SELECT v.erase_at, {_NAMESPACE}, v.doc FROM"
        soonest = f"v.erase_at IS NOT NULL ORDER BY v.erase_at LIMIT {limit:d}"
        past = f"{select} past_versions v JOIN memories USING (ref) WHERE held = 0 AND {soonest}"
        return sorted(self._tx.all(f"{select} memories v WHERE {soonest}") + self._tx.all(past))[:limit]

    def refresh_fingerprint(self, record: Record) -> None:
        """For a row from format 1, which took the text as it was written."""
        if normal_fields(record) != record.fields:
            self._rows.update(_version(record), fingerprint=fingerprint(record, self._key))

    def raw_rows(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """The `ref` and the searched columns of each memory, as the table has them."""
        names = COPIES["memories"][1].split()
        for ref, *row in self._rows.in_order("ref", ", ".join(names), checked=False):
            yield ref, dict(zip(names, row, strict=True))

    def raw_past_rows(self) -> list[Row]:
        return self._past.select("ref, version, doc", checked=False)


def look_up_of(record: Record, key: bytes) -> Query:
    """What `find`, or for a memory with no id `with_same_fields`, asks first."""
    if record.id:
        return sql.query_of("memories", _FOUND, _named(record.namespace, record.id), checked=True)
    return sql.query_of("memories", _FOUND, Sql("fingerprint = ?", fingerprint(record, key)), checked=False)
