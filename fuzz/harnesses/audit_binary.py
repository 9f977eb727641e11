"""The pickle and MessagePack readers, and the audit of damaged archives and SQLite tables of any shape."""

import gzip
import io
import json
import pickle
import sqlite3
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from fuzz.auditing import MADE_BY_TOOLS, audit, in_a_project, sample_stores, zipped
from fuzz.inputs import MEMORIES, decoded, encoded, scratch_file
from memstore.sources import archives
from memstore.sources.database import quoted
from memstore.sources.decoding import from_msgpack, from_pickle
from memstore.sources.fields import as_text
from tests.audit.support import token

_MSGPACK = b"\x83\xa4text\x92\xd9\x01a\xc4\x01b\x01\xcb" + bytes(8) + b"\xc0\xc7\x03\x00\x92\xc3\xff"


def seeds() -> Iterator[bytes]:
    """An archive, raw bytes for the two decoders, or `{"tables": {name: [row, ...]}}`."""
    yield _MSGPACK
    for protocol in range(6):
        yield pickle.dumps([MEMORIES[3], MEMORIES[3], (b"a", frozenset([1]), ValueError(2**70))], protocol)
    yield from (
        encoded({"tables": _tables_of(data)}) for data in sample_stores() if data.startswith(b"SQLite")
    )
    for dump in sorted(MADE_BY_TOOLS.glob("*.sql")):
        with closing(sqlite3.connect(":memory:")) as connection:
            # A dump cannot restore a full-text index, which comes last.
            connection.executescript(dump.read_text(encoding="utf-8").partition("PRAGMA writable_schema")[0])
            yield encoded({"tables": _tables_of(connection.serialize())})
    yield from _archives()
    other = [
        {"name": "deploy", "value": token(), "embedding": _to_json(bytes(16)), "raw": _to_json(_MSGPACK)}
    ]
    for is_guessed in (False, True):
        yield encoded({"tables": {"settings": other, "notes": MEMORIES[:1]}, "in_a_project": is_guessed})
    row = {"thread_id": "t", "checkpoint_ns": "", "checkpoint_id": "1", "type": "msgpack", "metadata": "{}"}
    yield encoded({"tables": {"checkpoints": [{**row, "checkpoint": _to_json(_MSGPACK)}]}})


def _archives() -> Iterator[bytes]:
    note = f"- Deploy with {token()}\n".encode()
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        yield zipped({"memory/café.md": note, "b.jsonl.gz": gzip.compress(b'{"text": "a"}', mtime=0)}, method)
    tar, member = io.BytesIO(), tarfile.TarInfo("memory/café.md")
    member.size = len(note)
    with tarfile.open(fileobj=tar, mode="w") as archive:
        archive.addfile(member, io.BytesIO(note))
    yield tar.getvalue()[:2560]  # the rest is padding
    yield from (gzip.compress(data, mtime=0) for data in (note, tar.getvalue()))


def run(data: bytes) -> None:
    if data.startswith(b"PK"):
        audit(scratch_file("memory.zip", data))
    elif data.startswith(archives.GZIP) or data[257:262] == b"ustar":
        audit(scratch_file("memory.md.gz", data))
    elif not (case := decoded(data, tables=dict)):
        for decode in (from_pickle, from_msgpack):
            try:
                value = decode(data)
            except ValueError:
                continue
            as_text(value)
    elif database := _database(case["tables"]):
        if case.get("in_a_project"):
            audit(*in_a_project("app.db", database))
        else:
            audit(scratch_file("memory.db", database))


def _to_json(cell: Any) -> Any:
    """JSON in a cell is unpacked, so that the mutator reaches inside it."""
    with suppress(ValueError, TypeError):
        if isinstance(value := json.loads(cell), dict | list):
            return value
    return {"blob": cell.decode("latin-1")} if isinstance(cell, bytes) else cell


def _to_cell(value: Any) -> Any:
    if isinstance(value, dict) and isinstance(value.get("blob"), str):
        return value["blob"].encode("latin-1", "ignore")
    return json.dumps(value) if isinstance(value, dict | list) else value


def _tables_of(data: bytes) -> dict[str, list[dict[str, Any]]]:
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.deserialize(data)
        connection.row_factory = sqlite3.Row
        names = [row[0] for row in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        rows = {name: connection.execute(f"SELECT * FROM {quoted(name)}").fetchall()[-3:] for name in names}
    # Neither SQLite's own tables nor one with no row to name its columns can be made again.
    names = [name for name in names if rows[name] and not name.startswith("sqlite_")]
    tables = {name: [{k: _to_json(v) for k, v in dict(row).items()} for row in rows[name]] for name in names}
    assert _database(tables), "this seed would reach no reader"
    return tables


def _database(tables: dict[str, Any]) -> bytes | None:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        try:
            for name, rows in tables.items():
                columns = list(dict.fromkeys(column for row in rows for column in row))
                connection.execute(f"CREATE TABLE {quoted(name)} ({', '.join(map(quoted, columns))})")
                connection.executemany(
                    f"INSERT INTO {quoted(name)} VALUES ({', '.join('?' * len(columns))})",
                    [[_to_cell(row.get(column)) for column in columns] for row in rows],
                )
            return connection.serialize()
        except (sqlite3.Error, ValueError, TypeError, AttributeError, OverflowError):
            return None
