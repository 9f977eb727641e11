"""Choose the reader for one file or stream, by its content first and its name second.

A file that the user did not name must also show that it holds memories, since much else has a key called
`text`. Whatever is not memory is still searched for credentials.
"""

import io
import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path, PurePath
from typing import Any, BinaryIO, cast

from memstore.files import encoding_of
from memstore.sources import (
    archives,
    csv_files,
    decoding,
    markdown,
    paths,
    search,
    sqlite_files,
    transcripts,
    yaml_files,
)
from memstore.sources.documents import Documents, read_json, read_json_lines
from memstore.sources.entries import (
    WHOLE_SOURCE,
    Entry,
    File,
    Location,
    Note,
    NotMemory,
    Passage,
    ReadOptions,
    SourceRecord,
    Unreadable,
    cannot_read,
)
from memstore.sources.fields import (
    GENERIC_FORMATS,
    LIST_KEYS,
    SIGNS_OF_MEMORY,
    SURE_TEXT_KEYS,
    as_text,
    first_named,
    fold,
    is_blank,
    unwrap_json,
)

# Each name that `--from` takes, with the kinds of file that it comes in.
FORMATS: dict[str, list[str]] = paths.TABLE["formats"]
MARKDOWN_SUFFIXES = (".md", ".mdc", ".markdown")
BY_SUFFIX = {f".{suffix}": kind for kind, group in paths.TABLE["data_suffixes"].items() for suffix in group}

LANCE = "a LanceDB table is not read; export it as JSON, with its to_pandas() and then to_json()"
_PARQUET = "a Parquet file is not read; export it as JSON Lines, with DuckDB's COPY or pandas' to_json"
_WORKBOOK = "an Excel workbook (xlsx) is not read; save each sheet as CSV"
_NOT_READ = {
    (b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf"): "the file is compressed; unpack it first",
    (archives.ZIP, archives.GZIP): "an archive in an archive or a pipe is not read; unpack it first",
}
_PICKLE = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
_STORE_SUFFIXES = {*BY_SUFFIX, *_DATABASE_SUFFIXES, ".md", ".txt", ".dbm"}
_BINARY = "the file is neither text nor SQLite; it may be encrypted or damaged, or need --encoding"
_NO_MEMORIES = "no memories recognised"
_LFS_POINTER = b"version https://git-lfs."
_MEMORY_KEY = re.compile(
    r'\b(?:text|content|memory|memories|results|observations|agents|blocks|core_memory|mapping|events)\\?"?\s*:'
)
_HEAD_BYTES = 8192
_PIECE_BYTES = 4 << 20

_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:[{\]"]|\[\s*[{"\[])|"\{\s*(?:\\[nrt]\s*)*\\")')
_YAML_KEY = re.compile(r"\s*(?:- +)?([\w-]+):(?:\s|$)")
# A file that shows no memory within this many entries holds something else.
_MOST_ENTRIES_TO_GUESS_FROM = 1000
_TIMES = ("created_at", "timestamp")


class Rewound(io.RawIOBase):
    """A stream with its first bytes put back, which a pipe cannot do by seeking."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        if offset or whence:
            raise io.UnsupportedOperation("it can only start again")
        self._head = io.BytesIO()
        return self._rest.seek(0)

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def read(stream: BinaryIO, file: File, options: ReadOptions) -> Iterator[Entry]:
    head = stream.read(_HEAD_BYTES)
    try:
        if head.startswith(archives.GZIP):
            file = replace(file, name=PurePath(file.name.name.removesuffix(".gz")), path=None)
            stream = cast(BinaryIO, archives.Gunzipped(Rewound(head, stream), file.size))
            head = stream.read(_HEAD_BYTES)
        yield from _read(head, stream, file, options)
    except archives.PastLimit:
        yield from cannot_read(archives.PAST_LIMIT, is_memory=file.is_expected)
    except decoding.TooLarge:
        limit = f"{decoding.MAX_CHARS:,} characters"
        cause = f"a line or a document is past the limit of {limit}; use JSON Lines"
        yield from cannot_read(cause, is_memory=file.is_expected)
    except archives.FAILURES:
        yield from cannot_read(archives.DAMAGED, is_memory=file.is_expected)


def _read(head: bytes, stream: BinaryIO, file: File, options: ReadOptions) -> Iterator[Entry]:
    rewound = io.BufferedReader(Rewound(head, stream), 1 << 16)
    if head.startswith(sqlite_files.MAGIC):
        yield from _read_database(rewound, file, options)
        return
    if head.startswith(_LFS_POINTER):
        yield from cannot_read(
            "only Git LFS's pointer is here; fetch the file with git lfs pull", is_memory=file.named
        )
        return
    encoding = encoding_of(head)
    # --encoding is for the files that do not name their own with a byte-order mark.
    if options.encoding and encoding not in ("utf-8-sig", "utf-16", "utf-32"):
        encoding = options.encoding
    signs = (*_PICKLE, b"PAR1\x15", *chain(*_NOT_READ))
    if (
        head.startswith(signs)
        or archives.is_tar(head)
        or decoding.is_binary(decoding.decode(head, encoding), encoding)
    ):
        yield from _read_binary(head, rewound, file)
        return
    lines = decoding.lines(rewound, encoding)
    if not file.only_search:
        entries = _read_text(lines, file, options)
        if first := next(entries, None):
            yield from chain([first], entries)
        if first or file.named:
            return
        stream.seek(0)
        lines = decoding.lines(io.BufferedReader(Rewound(b"", stream)), encoding)
    yield NotMemory(file.only_search or _NO_MEMORIES, searched=True)
    yield from search.in_lines(lines)


def _read_binary(head: bytes, stream: BinaryIO, file: File) -> Iterator[Entry]:
    suffixes = {suffix.lower() for suffix in file.name.suffixes}
    if head.startswith(b"PAR1") or (head.startswith(archives.ZIP) and suffixes & {".xlsx", ".xlsm"}):
        cause = _PARQUET if head.startswith(b"PAR1") else _WORKBOOK
        yield from cannot_read(cause, is_memory=file.asked_for)
    elif packed := next((cause for signs, cause in _NOT_READ.items() if head.startswith(signs)), None):
        is_store = file.is_expected and not _STORE_SUFFIXES.isdisjoint(suffixes)
        yield from cannot_read(packed, is_memory=file.asked_for or is_store)
    elif archives.is_tar(head):
        yield NotMemory("a tar archive; unpack it to read it as memory", searched=True)
        yield from _search_tar(stream)
    else:
        is_pickle = head.startswith(_PICKLE)
        is_note = file.is_notes and not suffixes
        if file.named or is_note or (file.is_expected and not _STORE_SUFFIXES.isdisjoint(suffixes)):
            cause = "the file is a pickle, and is never run; export JSON" if is_pickle else _BINARY
            yield Unreadable(WHOLE_SOURCE, cause)
        elif is_pickle or file.asked_for or file.name.name.endswith(("-wal", ".dat", ".log")):
            yield NotMemory("binary; only the plain text in it was searched", searched=True)
        else:
            yield NotMemory("binary")
            return
        yield from _search_bytes(stream, WHOLE_SOURCE)


def _search_bytes(stream: BinaryIO, location: Location) -> Iterator[Entry]:
    while piece := stream.read(_PIECE_BYTES):
        yield from search.in_bytes(piece + stream.readline(_PIECE_BYTES), location)


def _search_tar(stream: BinaryIO) -> Iterator[Entry]:
    for number, (name, member) in enumerate(archives.tar_members(stream), 1):
        if not paths.reason_not_to_read(name.rpartition("/")[2]):
            yield from _search_bytes(member, Location(part=f"file {number}"))


def _read_database(stream: BinaryIO, file: File, options: ReadOptions) -> Iterator[Entry]:
    if options.format and "sqlite" not in FORMATS[options.format]:
        if file.named:
            yield Unreadable(WHOLE_SOURCE, f"the file is a SQLite database, not {options.format}")
            return
        file = replace(file, only_search=f"not {options.format}")
    if file.path:
        yield from sqlite_files.read(file.path, options, file)
        return
    with tempfile.TemporaryDirectory(prefix="memstore-") as folder:
        piped = Path(folder) / "piped.db"
        with piped.open("wb") as target:
            shutil.copyfileobj(stream, target)
        yield from sqlite_files.read(piped, options, file)


def _kind(top: list[str], file: File, options: ReadOptions) -> str | None:
    suffix = file.name.suffix.lower()
    kind = text_format(top, suffix, options)
    if not options.format and BY_SUFFIX.get(suffix) not in ("json", "jsonl", "csv"):
        # To a model, a rule file is prose, even where it is laid out as JSON or YAML.
        kind = {"notes": "markdown", "history": "history"}.get(file.kind or "", kind)
    if kind is None and options.format == "history" and file.kind == "history":
        kind = "history"
    if kind is None and (file.is_notes or file.named):
        kind = "markdown"
    if options.format and kind not in FORMATS[options.format]:
        kind = FORMATS[options.format][0] if file.named else None
    if file.asked_for or options.chosen_keys:
        return kind
    # A project is full of settings in dialects of JSON and YAML. They are not broken memories.
    return None if kind in ("json", "yaml") and not _MEMORY_KEY.search("".join(top)) else kind


def _read_text(rest: Iterator[str], file: File, options: ReadOptions) -> Iterator[Entry]:
    """There are no entries if it holds something other than memories."""
    top: list[str] = []
    for line in rest:
        top.append(line)
        if len(top) >= csv_files.HEADER_SEARCH_LINES or (len(top) > 1 and sum(map(len, top)) > 1 << 22):
            break
    lines = chain(top, rest)
    suffix = file.name.suffix.lower()
    is_odd = (
        suffix in _DATABASE_SUFFIXES and top and not (options.format or text_format(top, suffix, options))
    )
    if is_odd and file.is_expected:
        yield Unreadable(WHOLE_SOURCE, "the file is not a SQLite database; it may be encrypted or damaged")
        yield from search.in_lines(lines)
        return
    kind = _kind(top, file, options)
    free_form = not file.named and (file.is_notes or file.kind == "store")
    documents = Documents(kind or "", options, free_form, is_history=file.kind == "history")
    entries: Iterator[Entry]
    match kind:
        case "markdown":
            yield from markdown.read(decoding.whole(lines), {"updated_at": file.modified})
            return
        case "history":
            yield from transcripts.read_text(lines, file.name.name, {"updated_at": file.modified})
            return
        case "sqlite":
            yield Unreadable(WHOLE_SOURCE, "the file is text, not a SQLite database")
            return
        case "jsonl":
            entries = read_json_lines(lines, documents)
        case "json" if BY_SUFFIX.get(suffix) != "yaml" or options.format:
            entries = read_json(decoding.whole(lines), documents)
        case "yaml" | "json":  # YAML in flow style looks like JSON
            entries = yaml_files.read(decoding.whole(lines), documents)
        case "csv" if file.named or csv_files.find_header(top, options):
            entries = csv_files.read(lines, options)
        case "csv" if file.asked_for:
            entries = csv_files.as_passages(lines)
        case _:
            return
    if not file.asked_for:
        is_plain = not file.in_code_project or file.hinted or bool(options.format or options.chosen_keys)
        report_broken = not file.in_code_project and suffix in BY_SUFFIX
        entries = _if_memories(entries, options, any_text=is_plain, report_broken=report_broken)
    yield from entries if file.named else _without_misfits(entries, options)


def text_format(top: list[str], suffix: str, options: ReadOptions) -> str | None:
    """`json`, `jsonl`, `yaml` or `csv` by the first lines, or None. The suffix only settles a doubt."""
    lines = [line for line in top if line.strip()]
    if suffix not in MARKDOWN_SUFFIXES:
        lines = [line for line in lines if not line.startswith(("```", "//"))]
    if not lines:
        return None
    if _is_json_lines(lines) and (suffix not in MARKDOWN_SUFFIXES or lines[0].startswith("{")):
        return "jsonl"
    if _JSON_START.match("".join(line[:200] for line in lines[:4])):
        return "json"
    if suffix in MARKDOWN_SUFFIXES:
        return None
    if BY_SUFFIX.get(suffix) in ("yaml", "csv"):
        other = "csv" if BY_SUFFIX[suffix] == "yaml" else "yaml"
        is_yaml = _is_yaml(lines, options)
        fits = is_yaml if other == "yaml" else not is_yaml and csv_files.looks_like_table(top, options)
        return other if fits else BY_SUFFIX[suffix]
    if _is_yaml(lines, options):
        return "yaml"
    return "csv" if csv_files.looks_like_table(top, options) else BY_SUFFIX.get(suffix)


def _is_json_lines(lines: list[str]) -> bool:
    if len(lines) < 2 or lines[0].rstrip().endswith(("[", "{")):
        return False
    if lines[0].lstrip().startswith("[") and isinstance(unwrap_json(lines[0]), str):
        return False
    starts = sum(line.startswith("{") for line in lines)
    if lines[0].startswith("{") and not isinstance(unwrap_json(lines[0]), str):
        return not any(line.rstrip() == "{" for line in lines)
    return starts > len(lines) / 2 or (starts == 1 and len(lines) == 2 and lines[1].startswith('{"'))


def _is_yaml(lines: list[str], options: ReadOptions) -> bool:
    keys = [_YAML_KEY.match(line) for line in lines]
    outer = (
        key for key, line in zip(keys, lines, strict=True) if not line.startswith((" ", "\t", "#", "---"))
    )
    # In lower case only: `Note: call Ann` is prose.
    named = (key[1] for key in keys if key and key[1].islower())
    return all(outer) and any(fold(name) in options.text_keys or name in LIST_KEYS for name in named)


def _if_memories(
    entries: Iterator[Entry], options: ReadOptions, *, any_text: bool, report_broken: bool
) -> Iterator[Entry]:
    """All of the entries or none. Without `any_text`, a record needs more than a text to be a memory."""
    held: list[Entry] = []
    for entry in entries:
        held.append(entry)
        found = False
        if isinstance(entry, SourceRecord):
            found = _has_text(entry, options) and (any_text or _is_memory(entry))
        elif isinstance(entry, Unreadable) and entry.cause.startswith(("not valid", "the JSON", "the YAML")):
            if not report_broken:
                return
            found = True
        if found:
            yield from chain(held, entries)
        if found or len(held) >= _MOST_ENTRIES_TO_GUESS_FROM:
            return


def _without_misfits(entries: Iterator[Entry], options: ReadOptions) -> Iterator[Entry]:
    """A record of another shape, beside the memories, is searched for values and is not called broken."""
    for entry in entries:
        if isinstance(entry, SourceRecord) and not _fits(entry, options):
            yield Note("a record with no text was only searched for values; --map text=KEY names its text")
            yield Passage(entry.location, as_text(entry.fields))
        else:
            yield entry


def _fits(record: SourceRecord, options: ReadOptions) -> bool:
    if "text" in record.fields:
        return _has_text(record, options) or is_blank(record.fields["text"])
    return _has_text(record, options) or first_named(record.fields, options.text_keys) is not None


def _has_text(record: SourceRecord, options: ReadOptions) -> bool:
    if record.free_form or record.format not in GENERIC_FORMATS:
        return True
    key = first_named(record.fields, options.text_keys)
    return key is not None and isinstance(record.fields[key], str if key == "text" else str | list)


def _is_memory(record: SourceRecord) -> bool:
    if record.format not in GENERIC_FORMATS or first_named(record.fields, SIGNS_OF_MEMORY):
        return True
    if record.location.part.startswith(("memories", "facts")):
        return True
    is_log = record.format == "jsonl" or first_named(record.fields, _TIMES) is not None
    return is_log and first_named(record.fields, SURE_TEXT_KEYS) is not None
