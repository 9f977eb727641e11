"""How one version of a memory is stored: as JSON in `contents`, and as columns to find it by."""

import hashlib
import json
import unicodedata
from typing import Any

from memstore.model.actions import has_authority, has_governs
from memstore.model.errors import StoreCorrupt
from memstore.model.record import Record, Span, Waiver, with_tags
from memstore.storage.backend import Row, space_of

_encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_decode_json = json.JSONDecoder().raw_decode
_sorted_json = json.JSONEncoder(sort_keys=True).encode
_UNLESS_EMPTY = ("classes", "spans", "waivers", "approved_rules", "hold", "repair", "retired_by", "anonymous")
# Copies of what the record says, for the database to filter on. `verify` compares the two.
DERIVED = "space, id, version, writer, held, status, classes, governed, pinned, expires_at"


def encode(record: Record) -> bytes:
    body: dict[str, Any] = {
        "namespace": record.namespace,
        "id": record.id,
        "fields": record.fields,
        "writer": record.writer,
        "version": record.version,
        "created_at": record.created_at,
        "updated_at": record.updated_at,
        "salt": record.salt,
        "ref": record.ref,
    }
    for name in _UNLESS_EMPTY:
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
