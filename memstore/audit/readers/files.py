"""Choose the reader for one file or stream."""

import io
import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePath
from typing import Any, BinaryIO

from memstore.audit.entries import WHOLE_SOURCE, Entry, ReadOptions, SourceRecord, Unreadable
from memstore.audit.names import first_named
from memstore.audit.readers import decoding, delimited, json_files, markdown, sqlite_files, yaml_files
from memstore.audit.readers.documents import Documents
from memstore.audit.readers.recognise import BY_SUFFIX, text_format
from memstore.audit.readers.written import keeping_text
from memstore.textfiles import encoding_of

# Each name that `--from` takes, with the kinds of file that it comes in.
FORMATS = {
    "json": ("json", "jsonl"),
    "jsonl": ("jsonl",),
    "yaml": ("yaml",),
    "csv": ("csv",),
    "markdown": ("markdown",),
    "sqlite": ("sqlite",),
    "memstore": ("jsonl", "json", "sqlite"),
    "agno": ("sqlite",),
    "chroma": ("sqlite",),
    "langgraph": ("sqlite",),
    "letta": ("json",),
    "llamaindex": ("sqlite",),
    "mcp-memory": ("jsonl", "json"),
    "mem0": ("json", "jsonl", "sqlite"),
    "openai-agents": ("sqlite",),
}
_STORE_SUFFIXES = {*BY_SUFFIX, ".md", ".db", ".sqlite", ".sqlite3", ".dbm"}
_PACKED = {
    (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "the file is compressed; unpack it first",
    (b"PK\x03\x04",): "the file is a ZIP archive or a workbook; unpack it, or save it as CSV",
    (
        b"\x80\x02",
        b"\x80\x03",
        b"\x80\x04",
        b"\x80\x05",
    ): "the file is a pickle, and is never run; export JSON",
}
_BINARY = "the file is neither text nor SQLite; it may be encrypted or damaged, or need --encoding"
_MEMORY_KEY = re.compile(r'\b(?:text|content|memory|memories|results|observations|agents)\\?"?\s*:')
_HEAD_BYTES = 8192
# A file in a folder that shows no memory within this many entries holds something else.
_PATIENCE = 1000


@dataclass(frozen=True)
class File:
    """What is known of a file before it is opened."""

    name: PurePath
    # None for a pipe.
    path: Path | None = None
    # The user named it, or its name or its folder says that it holds memories.
    asked_for: bool = True
    named: bool = True
    # Prose in it is memory.
    is_notes: bool = False
    in_code_project: bool = False
    modified: float | None = None


class Rewound(io.RawIOBase):
    """A stream with its first bytes put back, which a pipe cannot do by seeking."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def read(stream: BinaryIO, file: File, options: ReadOptions) -> Iterator[Entry]:
    """The entries of a file. There are none if it holds something other than memories."""
    head = stream.read(_HEAD_BYTES)
    rewound = io.BufferedReader(Rewound(head, stream), 1 << 16)
    kinds = FORMATS[options.format] if options.format else None
    if head.startswith(sqlite_files.MAGIC):
        if not kinds or "sqlite" in kinds:
            yield from _read_database(rewound, file, options)
        elif file.named:
            yield Unreadable(WHOLE_SOURCE, f"the file is a SQLite database, not {options.format}")
        return
    encoding = encoding_of(head)
    # --encoding is for the files that do not name their own with a byte-order mark.
    if options.encoding and encoding not in ("utf-8-sig", "utf-16", "utf-32"):
        encoding = options.encoding
    packed = next((cause for marks, cause in _PACKED.items() if head.startswith(marks)), None)
    if packed or decoding.is_binary(decoding.decode(head, encoding), encoding):
        if file.asked_for or _STORE_SUFFIXES.intersection(map(str.lower, file.name.suffixes)):
            yield Unreadable(WHOLE_SOURCE, packed or _BINARY)
        return
    try:
        lines = decoding.lines(decoding.open_text(rewound, encoding))
        yield from keeping_text(lambda kept: _read_text(kept, file, options), lines)
    except decoding.TooLarge:
        limit = f"{decoding.MAX_CHARS:,} characters"
        yield Unreadable(WHOLE_SOURCE, f"a line or a document is past the limit of {limit}; use JSON Lines")


def _read_database(stream: BinaryIO, file: File, options: ReadOptions) -> Iterator[Entry]:
    if file.path:
        yield from sqlite_files.read(file.path, options, asked_for=file.asked_for)
        return
    with tempfile.TemporaryDirectory(prefix="memstore-") as folder:
        piped = Path(folder) / "piped.db"
        with piped.open("wb") as target:
            shutil.copyfileobj(stream, target)
        yield from sqlite_files.read(piped, options, asked_for=True)


def _read_text(rest: Iterator[str], file: File, options: ReadOptions) -> Iterator[Entry]:
    top: list[str] = []
    for line in rest:
        top.append(line)
        if len(top) >= delimited.HEADER_SEARCH_LINES or (len(top) > 1 and sum(map(len, top)) > 1 << 22):
            break
    lines = chain(top, rest)
    suffix = file.name.suffix.lower()
    kind = text_format(top, suffix, options)
    if kind is None and suffix in (".db", ".sqlite", ".sqlite3") and top and not options.format:
        yield Unreadable(WHOLE_SOURCE, "the file is not a SQLite database; it may be encrypted or damaged")
        return
    if kind is None and (file.is_notes or file.named):
        kind = "markdown"
    if options.format and kind not in FORMATS[options.format]:
        kind = FORMATS[options.format][0] if file.named else None

    # A project is full of settings and lock files in dialects of JSON and YAML. They are not broken memories.
    is_setting = (
        file.in_code_project and kind in ("json", "yaml") and not (file.asked_for or options.chosen_keys)
    )
    if is_setting and not _MEMORY_KEY.search("".join(top)):
        return

    documents = Documents(kind or "", options, free_form=file.is_notes)
    entries: Iterator[Entry]
    match kind:
        case "markdown":
            yield from markdown.read(decoding.whole(lines), {"updated_at": file.modified})
            return
        case "sqlite":
            yield Unreadable(WHOLE_SOURCE, "the file is text, not a SQLite database")
            return
        case "jsonl":
            entries = json_files.read_lines(lines, documents)
        case "json":
            entries = _json_or_flow_yaml(decoding.whole(lines), suffix, documents)
        case "yaml":
            entries = yaml_files.read(decoding.whole(lines), documents)
        case "csv":
            entries = delimited.read(lines, options)
        case _:
            return
    yield from entries if file.asked_for else _if_memories(entries, options, suffix in BY_SUFFIX)


def _json_or_flow_yaml(text: str, suffix: str, documents: Documents) -> Iterator[Entry]:
    is_yaml = BY_SUFFIX.get(suffix) == "yaml" and documents.options.format is None
    return yaml_files.read(text, documents) if is_yaml else json_files.read_document(text, documents)


def _if_memories(entries: Iterator[Entry], options: ReadOptions, report_broken: bool) -> Iterator[Entry]:
    held: list[Entry] = []
    for entry in entries:
        held.append(entry)
        if isinstance(entry, SourceRecord):
            key = first_named(entry.fields, options.text_keys)
            found = entry.free_form or (key is not None and isinstance(entry.fields[key], str | list))
        else:
            found = report_broken and isinstance(entry, Unreadable) and entry.cause.startswith("not valid")
        if found:
            yield from chain(held, entries)
        if found or len(held) >= _PATIENCE:
            return
