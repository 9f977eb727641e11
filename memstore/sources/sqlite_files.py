"""Read any SQLite file: first the tables of known tools, then every other table."""

import re
import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from memstore.model.errors import MemstoreError
from memstore.sources import archives, chats, search, stores, transcripts
from memstore.sources.database import Database, Layout, Row, Table, by_row, copy_database
from memstore.sources.decoding import decode, is_binary
from memstore.sources.entries import (
    WHOLE_SOURCE,
    Entry,
    File,
    Location,
    Note,
    NotMemory,
    Passage,
    ReadOptions,
    Searched,
    SourceRecord,
    Unreadable,
    cannot_read,
)
from memstore.sources.fields import (
    IDENTITY_KEYS,
    SIGNS_OF_MEMORY,
    SURE_TEXT_KEYS,
    as_text,
    first_named,
    fold,
    is_blank,
    unwrap_json,
)
from memstore.storage.sqlite import APPLICATION_ID
from memstore.store.export import stored_records
from memstore.store.opening import saved_configuration

MAGIC = b"SQLite format 3\0"
LAYOUTS = (*stores.LAYOUTS, *chats.LAYOUTS)
# A damaged schema reaches Python as any of these. Their messages may quote the file.
_FAILURES = (sqlite3.Error, UnicodeError, MemoryError)
_DAMAGED_TABLE = "the table is damaged, or not laid out as its tool does"
_VECTOR_COLUMN = re.compile("(?i)embed|vec")
_MEMORY_COLUMNS = {*SIGNS_OF_MEMORY, "role"} - {"user_id"}
_MEMORY_TABLE = re.compile(r"(?i)memor|note|fact|observation|chat|conversation|message")


def read(stream: BinaryIO, file: File, options: ReadOptions) -> Iterator[Entry]:
    """A database in which no table holds memories is searched for credentials."""
    with tempfile.TemporaryDirectory(prefix="memstore-") as folder:
        copy = Path(folder, "copy.db")
        try:
            if file.path:
                copy_database(file.path, copy)
            else:
                with copy.open("wb") as target:
                    shutil.copyfileobj(stream, target)
            with closing(sqlite3.connect(copy)) as connection:
                database = Database(connection)
                is_history = file.kind == "history" or not transcripts.TABLES.isdisjoint(database.tables)
                if file.only_search:
                    yield from _search(database, file.only_search)
                elif database.pragma("application_id") == APPLICATION_ID:
                    connection.close()
                    yield from read_memstore(copy)
                elif is_history and options.allows("history") and not (options.tables or options.chosen_keys):
                    yield from _read_history(database)
                else:
                    yield from _read_tables(database, options, file)
        except _FAILURES:
            yield from cannot_read("the SQLite database is damaged or cut short", is_memory=file.is_expected)


def _search(database: Database, reason: str) -> Iterator[Entry]:
    yield NotMemory(reason, searched=True)
    for location, cells, binary in _every_row(database):
        yield from search.in_value(cells, location)
        yield from search.in_bytes(binary.values(), location)


def _read_history(database: Database) -> Iterator[Entry]:
    """A coding agent's database. Its tables change with each release, so they are all read alike."""
    yield Searched(transcripts.FORMAT)
    for location, cells, binary in _every_row(database):
        for column in [column for column, cell in cells.items() if transcripts.is_event(cell)]:
            yield from transcripts.read_event(cells.pop(column), location)
        yield from search.in_value(cells, location, in_chat=True)
        yield from search.in_bytes(binary.values(), location, in_chat=True)
        if any(cell.startswith(archives.ZSTANDARD) for cell in binary.values()):
            yield Unreadable(location, "a compressed cell is damaged, or unpacks past the limit")


def _every_row(database: Database) -> Iterator[tuple[Location, Row, dict[str, bytes]]]:
    tables = (table for table in database.tables.values() if table.columns)
    return ((location, *_cells(row)) for table in tables for location, row in table)


def _read_tables(database: Database, options: ReadOptions, file: File) -> Iterator[Entry]:
    wanted = {name.casefold() for name in options.tables}
    chosen = [table for table in database.tables.values() if not wanted or table.name.casefold() in wanted]
    listing = ", ".join(f"`{name}`" for name in list(database.tables)[:20]) or "none"
    if len(chosen) < len(wanted) and file.asked_for:
        yield Unreadable(WHOLE_SOURCE, f"a table that --table names is not there; its tables are {listing}")

    known = {table: layout for table in chosen if (layout := _layout_of(table, options))}
    covered = {name for table, layout in known.items() for name in (table.name, *layout.companions)}
    others = [table for table in chosen if table.name not in covered and table.columns]
    readers: dict[Table, Callable[[Table], Iterable[Entry]]] = {t: layout.read for t, layout in known.items()}
    readers |= {table: by_row(_chat_row) for table in others if _holds_chat(table, options)}
    others = [table for table in others if table not in readers]
    plain = {t: column for t in others if (column := _text_column(t, options, file, bool(readers)))}
    # A full-text index repeats a table, unless it is all that there is.
    if not wanted and (readers or any(not table.virtual for table in plain)):
        others = [table for table in others if not table.virtual]
    readers |= {table: partial(_read_plain, plain[table]) for table in others if table in plain}
    if not readers and not file.asked_for:
        yield from _search(database, "no table of memories")
        return
    if not readers and chosen and file.named:
        problem = "no column is known to hold memories; use --table and --text-column"
        if not options.allows("sqlite"):
            problem = f"no table has {options.format}'s columns"
        elif options.chosen_keys:
            problem = "no table has the text column that was named"
        yield Unreadable(WHOLE_SOURCE, f"{problem} (its tables are {listing})")

    readers |= {table: partial(_read_plain, None) for table in others if table not in plain}
    for table, reader in readers.items():
        try:
            yield from reader(table)
        except _FAILURES:
            yield Unreadable(Location(table=table.name), _DAMAGED_TABLE)
    if database.pragma("freelist_count"):
        yield Note("free pages were not examined and may hold deleted text; VACUUM clears them")


def _layout_of(table: Table, options: ReadOptions) -> Layout | None:
    if options.tables and options.chosen_keys and options.format is None:
        return None
    fitting = (layout for layout in LAYOUTS if options.allows(layout.format) and table.has(*layout.columns))
    return next(fitting, None)


def _holds_chat(table: Table, options: ReadOptions) -> bool:
    """LangChain and Pydantic AI leave the table to the user, so it is known by its first row."""
    if not options.chosen_keys and options.format in (None, "langchain", "pydantic-ai"):
        with suppress(*_FAILURES):  # reading the table reports it
            return any(chats.column_of(_cells(row)[0]) for _, row in islice(table, 1))
    return False


def _chat_row(row: Row, location: Location) -> Iterator[Entry]:
    return chats.read_row(_cells(row)[0], location)


def _text_column(table: Table, options: ReadOptions, file: File, is_a_tools: bool) -> str | None:
    """The column of a table of no known layout that holds its memories, if it has any."""
    column = first_named(table.columns, options.text_keys) if options.allows("sqlite") else None
    if column is None or options.tables:
        return column
    # A tool's other tables have columns such as `summary` and `data`, and they are not memories.
    if is_a_tools and (table.name.startswith("agno_") or not first_named(table.columns, SURE_TEXT_KEYS)):
        return None
    if file.asked_for or options.chosen_keys:
        return column
    if fold(column) in ("data", "value"):  # Every cache and settings file has one of these.
        return None
    # An application's own tables have a `body` or a `message`.
    is_applications = file.in_code_project and not (file.hinted or is_a_tools or options.format)
    has_signs = _MEMORY_TABLE.search(table.name) or first_named(table.columns, _MEMORY_COLUMNS)
    return column if has_signs or not is_applications else None


def _read_plain(text_column: str | None, table: Table) -> Iterator[Entry]:
    """Each row is a memory, or a passage if it has no text."""
    spelt = {column.lower(): column for column in table.columns} if text_column else {}
    key = table.primary_key
    key_is_id = (
        len(key) == 1 and key[0] != text_column and not first_named(spelt.values(), IDENTITY_KEYS["id"])
    )
    for number, (location, row) in enumerate(table):
        if number == 0 and not text_column:
            yield Note(f"table `{table.name}` was only searched for values; --table reads it as memories")
        fields, binary = _cells({spelt.get(column, column): cell for column, cell in row.items()})
        if text_column in binary:
            yield Unreadable(location, "the text is binary; it may be encrypted or compressed")
        elif binary:
            yield Note(f"binary cells in table `{table.name}` were only searched for plain tokens")
            yield from search.in_bytes(binary.values(), location)
        if text_column not in fields:
            yield Passage(location, as_text(fields))
            continue
        if isinstance(fields[text_column], int | float):
            fields[text_column] = str(fields[text_column])
        if key_is_id:
            fields["id"] = fields.get(key[0])
        yield SourceRecord(location, fields, "sqlite", free_form=True)


def _cells(row: Row) -> tuple[Row, dict[str, bytes]]:
    """The cells that are text, numbers or JSON, and the binary ones other than vectors."""
    cells, binary = {}, {}
    for column, cell in row.items():
        if isinstance(cell, bytes):
            if _VECTOR_COLUMN.search(column):
                continue
            data = archives.decompressed(cell)
            if is_binary(cell := decode(data)) or data.startswith(archives.COMPRESSED):
                binary[column] = data
                continue
        # Some tools encode their JSON twice.
        if not is_blank(cell := unwrap_json(unwrap_json(cell, '"'))):
            cells[column] = cell
    return cells, binary


def read_memstore(store: Path | str) -> Iterator[Entry]:
    """One of our own databases: a private copy of its file, or its URL."""
    try:
        configuration = saved_configuration(store)
        for number, fields in enumerate(stored_records(store), 1):
            location = Location(table="memories", row=number)
            yield SourceRecord(location, fields, "memstore", configuration=configuration)
    except MemstoreError as error:
        yield Unreadable(WHOLE_SOURCE, str(error).replace(f"{store}: ", ""))
