"""Read any SQLite file: first the tables of known tools, then every other table."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from memstore.model.errors import MemstoreError
from memstore.sources import chats, search, stores
from memstore.sources.database import Database, KeepsChanging, Layout, Row, Table, private_copy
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
from memstore.storage.sqlite.file import APPLICATION_ID
from memstore.store.export import stored_records
from memstore.store.opening import saved_configuration

MAGIC = b"SQLite format 3\0"
LAYOUTS = (*stores.LAYOUTS, *chats.LAYOUTS)
# A damaged schema reaches Python as any of these. Their messages may quote the file.
_FAILURES = (sqlite3.Error, UnicodeError, MemoryError)
_VECTOR_COLUMNS = ("embed", "vec")
_MEMORY_TABLE = re.compile(r"(?i)memor|note|fact|observation|chat|conversation|message")


def read(path: Path, options: ReadOptions, file: File) -> Iterator[Entry]:
    """A database in which no table holds memories is searched for credentials."""
    try:
        with private_copy(path) as copy:
            with closing(Database(copy)) as database:
                is_ours = database.pragma("application_id") == APPLICATION_ID and not file.only_search
                if file.only_search:
                    yield from _search(database, file.only_search)
                elif not is_ours:
                    yield from _read_tables(database, options, file)
            if is_ours:
                yield from read_memstore(copy)
    except KeepsChanging:
        yield Unreadable(WHOLE_SOURCE, "the database changed during every attempt to copy it; try again")
    except _FAILURES:
        cause = "the SQLite database is damaged or cut short"
        yield from cannot_read(cause, is_memory=file.is_expected)


def _search(database: Database, reason: str) -> Iterator[Entry]:
    tables = database.tables()
    yield NotMemory(reason, searched=True)
    for table in tables.values():
        for location, row in database.rows(table) if table.columns else ():
            yield from search.in_value(_cells(row)[0], location)
            yield from _search_binary(row, location)


def _search_binary(row: Row, location: Location) -> Iterator[Entry]:
    """Pickle, MessagePack and SQLite's JSONB all keep their strings as they are."""
    for column, cell in row.items():
        if isinstance(cell, bytes) and not _is_vector(column) and is_binary(decode(cell)):
            yield from search.in_bytes(cell, location)


def _is_vector(column: str) -> bool:
    return any(word in column for word in _VECTOR_COLUMNS)


def _read_tables(database: Database, options: ReadOptions, file: File) -> Iterator[Entry]:
    tables, asked_for = database.tables(), file.asked_for
    wanted = {name.casefold() for name in options.tables}
    chosen = [table for table in tables.values() if not wanted or table.name.casefold() in wanted]
    listing = ", ".join(f"`{name}`" for name in list(tables)[:20]) or "none"
    if wanted and len(chosen) < len(wanted) and asked_for:
        yield Unreadable(WHOLE_SOURCE, f"a table that --table names is not there; its tables are {listing}")

    known = [(table, layout) for table in chosen if (layout := _layout_of(table, options))]
    covered = {name for table, layout in known for name in (table.name, *layout.companions)}
    others = [table for table in chosen if table.name not in covered]
    conversations = [table for table in others if _holds_chat(database, table, options)]
    known += [(table, _CHAT) for table in conversations]
    others = [table for table in others if table not in conversations]
    plain = [table for table in others if options.allows("sqlite") and _text_column(table, options)]
    if known and not wanted:
        # A tool's other tables have columns such as `summary` and `data`, and they are not memories.
        plain = [
            t for t in plain if first_named(t.columns, SURE_TEXT_KEYS) and not t.name.startswith("agno_")
        ]
    if not (asked_for or wanted or options.chosen_keys):
        # Every cache and settings file has a column called `data` or `value`.
        plain = [
            table for table in plain if fold(_text_column(table, options) or "") not in ("data", "value")
        ]
        if file.in_code_project and not (file.hinted or known or options.format):
            # An application's own tables have a `body` or a `message`.
            plain = [table for table in plain if _is_memory_table(table)]
    # A full-text index repeats a table, unless it is all that there is.
    if not wanted and (known or any(not table.virtual for table in plain)):
        plain = [table for table in plain if not table.virtual]
        others = [table for table in others if not table.virtual]
    if not known and not plain:
        if not asked_for:
            yield from _search(database, "no table of memories")
            return
        if chosen and file.named:
            problem = f"no table has {options.format}'s columns" if not options.allows("sqlite") else ""
            if options.chosen_keys and not problem:
                problem = "no table has the text column that was named"
            advice = problem or "no column is known to hold memories; use --table and --text-column"
            yield Unreadable(WHOLE_SOURCE, f"{advice} (its tables are {listing})")

    for table, layout in known:
        yield from _guarded(table, layout.read(database, table, tables))
    for table in plain:
        yield from _guarded(table, _read_records(database, table, options))
    for table in others:
        if table not in plain and table.columns:
            yield from _guarded(table, _read_passages(database, table))
    if database.pragma("freelist_count"):
        yield Note("free pages were not examined and may hold deleted text; VACUUM clears them")


def _is_memory_table(table: Table) -> bool:
    signs = [sign for sign in (*SIGNS_OF_MEMORY, "role") if sign != "user_id"]
    return bool(_MEMORY_TABLE.search(table.name) or first_named(table.columns, signs))


def _layout_of(table: Table, options: ReadOptions) -> Layout | None:
    if options.tables and options.chosen_keys and options.format is None:
        return None
    fitting = (layout for layout in LAYOUTS if options.allows(layout.format) and table.has(*layout.columns))
    return next(fitting, None)


def _holds_chat(database: Database, table: Table, options: ReadOptions) -> bool:
    """LangChain and Pydantic AI leave the table to the user, so it is known by its first row."""
    if options.chosen_keys or options.format not in (None, "langchain", "pydantic-ai") or not table.columns:
        return False
    with suppress(*_FAILURES):  # reading the table reports it
        return any(
            chats.in_row(_cells(row)[0], location) for location, row in islice(database.rows(table), 1)
        )
    return False


def _read_chat(database: Database, table: Table, _: dict[str, Table]) -> Iterator[Entry]:
    for location, row in database.rows(table):
        cells = _cells(row)[0]
        yield from chats.in_row(cells, location) or [Passage(location, as_text(cells))]


_CHAT = Layout("langchain", (), _read_chat)


def _text_column(table: Table, options: ReadOptions) -> str | None:
    return first_named(table.columns, options.text_keys)


def _guarded(table: Table, entries: Iterator[Entry]) -> Iterator[Entry]:
    try:
        yield from entries
    except _FAILURES:
        yield Unreadable(Location(table=table.name), "the table is damaged, or not laid out as its tool does")


def _read_records(database: Database, table: Table, options: ReadOptions) -> Iterator[Entry]:
    has_id = first_named(table.columns, IDENTITY_KEYS["id"]) is not None
    spelt = {column.lower(): column for column in table.columns}
    text_column = _text_column(table, options)
    for location, row in database.rows(table):
        cells, binary = _cells(row)
        fields = {spelt.get(column, column): cell for column, cell in cells.items()}
        if text_column in (spelt.get(column) for column in binary):
            yield Unreadable(location, "the text is binary; it may be encrypted or compressed")
        elif binary:
            yield Note(f"binary cells in table `{table.name}` were only searched for plain tokens")
            yield from _search_binary(row, location)
        if text_column not in fields:
            yield Passage(location, as_text(fields))
            continue
        if isinstance(fields[text_column], int | float):
            fields[text_column] = str(fields[text_column])
        if not has_id and len(table.primary_key) == 1 and table.primary_key[0] != text_column:
            fields["id"] = fields.get(table.primary_key[0])
        yield SourceRecord(location, fields, "sqlite", free_form=True)


def _read_passages(database: Database, table: Table) -> Iterator[Entry]:
    for number, (location, row) in enumerate(database.rows(table)):
        if number == 0:
            yield Note(f"table `{table.name}` was only searched for values; --table reads it as memories")
        cells, binary = _cells(row)
        if binary:
            yield Note(f"binary cells in table `{table.name}` were only searched for plain tokens")
            yield from _search_binary(row, location)
        yield Passage(location, as_text(cells))


def _cells(row: Row) -> tuple[dict[str, Any], list[str]]:
    """The cells that are text, numbers or JSON, and the columns of the binary ones other than vectors."""
    cells, binary = {}, []
    for column, cell in row.items():
        if isinstance(cell, bytes):
            if _is_vector(column):
                continue
            if is_binary(cell := decode(cell)):
                binary.append(column)
                continue
        # Some tools encode their JSON twice.
        cell = unwrap_json(unwrap_json(cell, '"'))
        if not is_blank(cell):
            cells[column] = cell
    return cells, binary


def read_memstore(store: Path | str) -> Iterator[Entry]:
    """One of our own databases: a private copy of its file, or its URL."""
    try:
        configuration = saved_configuration(store)
        for number, fields in enumerate(stored_records(store), 1):
            yield SourceRecord(
                Location(table="memories", row=number), fields, "memstore", configuration=configuration
            )
    except MemstoreError as error:
        yield Unreadable(WHOLE_SOURCE, str(error).replace(f"{store}: ", ""))
