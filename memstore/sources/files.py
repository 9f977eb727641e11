"""Choose the reader for one file or stream, by its content first and its name second.

A file that the user did not name must also show that it holds memories, since much else has a key called
`text`. Whatever is not memory is still searched for credentials.
"""

import io
import re
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, tee
from pathlib import PurePath
from typing import IO, Any, BinaryIO

from memstore.files import encoding_of
from memstore.sources import archives, decoding, entries, fields, markdown, paths, search, sqlite_files
from memstore.sources.chats import read_transcript
from memstore.sources.csv_files import HEADER_LINES, as_passages, find_header, looks_like_table, read_csv
from memstore.sources.documents import Documents, read_json, read_json_lines, read_yaml
from memstore.sources.entries import Entry, File, Location, ReadOptions, SourceRecord, cannot_read
from memstore.sources.fields import first_named, fold, unwrap_json

# Each name that `--from` takes, with the kinds of file that it comes in.
FORMATS: dict[str, list[str]] = paths.TABLE["formats"]
MARKDOWN_SUFFIXES = (".md", ".mdc", ".markdown")
BY_SUFFIX = {f".{suffix}": kind for kind, group in paths.TABLE["data_suffixes"].items() for suffix in group}

# bzip2, xz, 7z, RAR, LZ4 and Snappy.
_OTHER_PACKING = (b"BZh", b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!\x1a", b"\x04\x22M\x18", b"\xff\x06\0\0sN")
_NOT_READ: dict[bytes | tuple[bytes, ...], str] = {
    b"PAR1\x15": "a Parquet file is not read; export it as JSON Lines, with DuckDB's COPY or pandas' to_json",
    b"version https://git-lfs.": "only Git LFS's pointer is here; fetch the file with git lfs pull",
    archives.ZIP: "a zip is read only as a file called .zip, and xlsx is not; unpack it, or save it as CSV",
    _OTHER_PACKING + archives.COMPRESSED: "it is compressed twice, or in a way that is not read; unpack it",
}
_PICKLE = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")
_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3")
_STORE_SUFFIXES = {*BY_SUFFIX, *_DATABASE_SUFFIXES, ".md", ".txt", ".dbm", ".vscdb", ".history"}
_STORE_SUFFIXES |= {".zip", ".tar", ".7z", ".rar", ".bz2", ".xz", ".lz4"}  # which may hold one
_BINARY = "the file is neither text nor SQLite; it may be encrypted or damaged, or need --encoding"
_MEMORY_KEY = re.compile(
    r'\b(?:text|content|memory|memories|results|observations|agents|blocks|core_memory|mapping|events)\\?"?\s*:'
)
_HEAD_BYTES = 8192
_PIECE_BYTES = 4 << 20

_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*(?:[{\]"]|\[\s*[{"\[])|"\{\s*(?:\\[nrt]\s*)*\\")')
_YAML_KEY = re.compile(r"\s*(?:- +)?([\w-]+):(?:\s|$)")
# A file that shows no memory within this many entries holds something else.
_MOST_ENTRIES_TO_GUESS_FROM = 1000
_BAD_SYNTAX = ("not valid", "the JSON", "the YAML")


class _Peekable(io.BufferedReader):
    """Shows the first bytes of any stream without using them up, even a pipe's."""

    def __init__(self, stream: Any) -> None:
        super().__init__(stream, _HEAD_BYTES)
        self.head = self.peek()

    def close(self) -> None:
        """The stream stays open for its owner, and for a second reading."""


def read(stream: BinaryIO, file: File, options: ReadOptions) -> Iterator[Entry]:
    try:
        content = _Peekable(stream)
        if content.head.startswith(archives.COMPRESSED):
            file = replace(file, name=PurePath(paths.unpacked_name(file.name.name)), path=None)
            content = _Peekable(archives.Decompressed(content, content.head, file.size))
        yield from _read(content, file, options)
    except archives.PastLimit as limit:
        yield from cannot_read(str(limit), is_memory=file.is_expected)
    except archives.FAILURES:
        yield from cannot_read(archives.DAMAGED, is_memory=file.may_be_memory)


def _read(stream: _Peekable, file: File, options: ReadOptions) -> Iterable[Entry]:
    head, encoding = stream.head, encoding_of(stream.head)
    # --encoding is for the files that do not name their own with a byte-order mark.
    if options.encoding and encoding not in ("utf-8-sig", "utf-16", "utf-32"):
        encoding = options.encoding
    if head.startswith(sqlite_files.MAGIC):
        if options.format and "sqlite" not in FORMATS[options.format]:
            if file.named:
                return cannot_read(f"the file is a SQLite database, not {options.format}")
            file = replace(file, only_search=f"not {options.format}")
        return sqlite_files.read(stream, file, options)
    suffixes = {suffix.lower() for suffix in file.name.suffixes}
    in_chat = file.kind == "history" and not file.named  # Agents also save the images that their tools fetch.
    is_store = (file.asked_for and not in_chat) or (file.is_expected and bool(_STORE_SUFFIXES & suffixes))
    for signs, cause in _NOT_READ.items():
        if head.startswith(signs):
            return cannot_read(cause, is_memory=is_store or file.hinted)
    if head[257:262] == b"ustar":
        return search.instead("a tar archive", _search_tar(stream, file))
    is_pickle = head.startswith(_PICKLE)
    if not (is_pickle or decoding.is_binary(decoding.decode(head, encoding), encoding)):
        return _read_or_search(stream, encoding, file, options)
    if is_store or (is_pickle and file.hinted):
        cause = "the file is a pickle, and is never run; export JSON" if is_pickle else _BINARY
        return chain(cannot_read(cause), _search_bytes(stream, in_chat))
    if is_pickle or in_chat or file.name.name.endswith(("-wal", ".dat", ".log")):
        return search.instead("binary; only its plain text was searched", _search_bytes(stream, in_chat))
    return [entries.NotMemory("binary")]


def _search_bytes(stream: IO[bytes], in_chat: bool = False, part: str = "") -> Iterator[Entry]:
    pieces = iter(lambda: stream.read(_PIECE_BYTES) + stream.readline(_PIECE_BYTES), b"")
    return search.in_bytes(pieces, Location(part=part), in_chat=in_chat)


def _search_tar(stream: BinaryIO, file: File) -> Iterator[Entry]:
    has_memory, is_known = False, re.compile(paths.hook_pattern()).search
    # Left to itself, tarfile takes a damaged header, or the end of the first of two archives, for the end.
    with tarfile.open(fileobj=stream, mode="r|", ignore_zeros=True) as archive:
        # A sparse member could stand for any number of zeros.
        for number, member in enumerate((one for one in archive if one.isfile() and not one.issparse()), 1):
            is_read = not paths.reason_not_to_read(member.name.rpartition("/")[2])
            if is_read and (content := archive.extractfile(member)):
                has_memory = has_memory or file.is_expected or bool(is_known(member.name))
                yield from _search_bytes(content, part=f"file {number}")
    if has_memory and file.may_be_memory:
        yield from cannot_read("a tar archive is only searched for tokens; unpack it first")


def _read_or_search(stream: BinaryIO, encoding: str, file: File, options: ReadOptions) -> Iterable[Entry]:
    if not file.only_search:
        found = iter(_read_text(decoding.lines(stream, encoding), file, options))
        if (first := list(islice(found, 1))) or file.named:
            return chain(first, found)
        stream.seek(0)
    reason = file.only_search or "no memories recognised"
    return search.instead(reason, search.in_lines(decoding.lines(stream, encoding)))


def _kind(top: list[str], file: File, options: ReadOptions) -> str | None:
    suffix = file.name.suffix.lower()
    kind = text_format(top, suffix, options)
    # To a model, a rule file is prose, even where it is laid out as JSON or YAML.
    if file.kind == "notes" and not options.format and BY_SUFFIX.get(suffix) not in ("json", "jsonl", "csv"):
        kind = "markdown"
    # So is a tool's saved output. A transcript that was put aside has a date after its suffix.
    if file.kind == "history" and options.allows("history") and ".json" not in "".join(file.name.suffixes):
        kind = "history"
    if kind is None and (file.is_notes or file.named):
        kind = "markdown"
    if options.format and kind not in FORMATS[options.format]:
        kind = FORMATS[options.format][0] if file.named else None
    if file.asked_for or options.chosen_keys:
        return kind
    # A project is full of settings in dialects of JSON and YAML. They are not broken memories.
    return None if kind in ("json", "yaml") and not _MEMORY_KEY.search("".join(top)) else kind


def _read_text(rest: Iterator[str], file: File, options: ReadOptions) -> Iterable[Entry]:
    """There are no entries if it holds something other than memories."""
    top = list(islice(rest, 2))
    while len(top) < HEADER_LINES and sum(map(len, top)) <= _PIECE_BYTES and (more := [*islice(rest, 1)]):
        top += more
    lines, suffix = chain(top, rest), file.name.suffix.lower()
    is_database = suffix in _DATABASE_SUFFIXES and file.is_expected
    if is_database and top and not (options.format or text_format(top, suffix, options)):
        cause = "the file is not a SQLite database; it may be encrypted or damaged"
        return chain(cannot_read(cause), search.in_lines(lines))
    kind = _kind(top, file, options)
    free_form = not file.named and (file.is_notes or file.kind == "store")
    documents = Documents(kind or "", options, free_form, is_history=file.kind == "history")
    match kind:
        case "markdown":
            return markdown.read(decoding.whole(lines), {"updated_at": file.modified})
        case "history":
            return read_transcript(lines, file.name.name, {"updated_at": file.modified})
        case "sqlite":
            return cannot_read("the file is text, not a SQLite database")
        case "jsonl":
            found = read_json_lines(lines, documents)
        case "json" if BY_SUFFIX.get(suffix) != "yaml" or options.format:
            found = read_json(decoding.whole(lines), documents)
        case "yaml" | "json":  # YAML in flow style looks like JSON
            found = read_yaml(decoding.whole(lines), documents)
        case "csv" if file.named or find_header(top, options):
            found = read_csv(lines, options)
        case "csv" if file.asked_for:
            found = as_passages(lines)
        case _:
            return []
    if not file.asked_for:
        found = _if_memories(found, file, options)
    return found if file.named else _without_misfits(found, options)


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
    if _is_yaml(lines, options):
        return "yaml"
    return "csv" if looks_like_table(top, options) else BY_SUFFIX.get(suffix)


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
    outer = (_YAML_KEY.match(line) for line in lines if not line.startswith((" ", "\t", "#", "---")))
    # In lower case only: `Note: call Ann` is prose.
    named = (key[1] for key in map(_YAML_KEY.match, lines) if key and key[1].islower())
    return all(outer) and any(fold(name) in options.text_keys or name in fields.LIST_KEYS for name in named)


def _if_memories(found: Iterator[Entry], file: File, options: ReadOptions) -> Iterator[Entry]:
    """All of the entries or none. In a code project, a record needs more than a text to be a memory."""
    any_text = not file.in_code_project or file.hinted or bool(options.format or options.chosen_keys)
    found, ahead = tee(found)
    for entry in islice(ahead, _MOST_ENTRIES_TO_GUESS_FROM):
        is_broken = isinstance(entry, entries.Unreadable) and entry.cause.startswith(_BAD_SYNTAX)
        if is_broken and file.name.suffix.lower() not in BY_SUFFIX:
            break
        # A project has templates and dialects, so there a broken file must still show a memory.
        if isinstance(entry, entries.Searched) or (is_broken and not file.in_code_project):
            return found
        if isinstance(entry, SourceRecord) and _has_text(entry, options) and (any_text or _is_memory(entry)):
            return found
    return iter(())


def _without_misfits(found: Iterator[Entry], options: ReadOptions) -> Iterator[Entry]:
    """A record of another shape, beside the memories, is searched for values and is not called broken."""
    for entry in found:
        if isinstance(entry, SourceRecord) and not _has_text(entry, options):
            has_key = first_named(entry.fields, options.text_keys) is not None
            if not (fields.is_blank(entry.fields["text"]) if "text" in entry.fields else has_key):
                yield entries.Note("a record with no text was only searched; --map text=KEY names its text")
                entry = entries.Passage(entry.location, fields.as_text(entry.fields))
        yield entry


def _has_text(record: SourceRecord, options: ReadOptions) -> bool:
    if record.free_form or record.format not in fields.GENERIC_FORMATS:
        return True
    key = first_named(record.fields, options.text_keys)
    return key is not None and isinstance(record.fields[key], str if key == "text" else str | list)


def _is_memory(record: SourceRecord) -> bool:
    if record.format not in fields.GENERIC_FORMATS or first_named(record.fields, fields.SIGNS_OF_MEMORY):
        return True
    is_log = record.format == "jsonl" or first_named(record.fields, ("created_at", "timestamp"))
    is_listed = record.location.part.startswith(("memories", "facts"))
    return is_listed or bool(is_log and first_named(record.fields, fields.SURE_TEXT_KEYS))
