"""Read any SQLite file, which may be in use: first the tables of known tools, then every other table.

Opened read-only, SQLite creates `-shm` and `-wal` files beside a database. Opened as immutable, it ignores
the rows in the `-wal`. So only a private copy is ever opened.
"""

import re
import shutil
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

from memstore.model.errors import MemstoreError, StorageError
from memstore.sources import archives, chats, entries, fields, search, stores
from memstore.sources.database import Database, Table, by_row, readable_cells
from memstore.sources.entries import Entry, File, Location, Note, ReadOptions, Unreadable, cannot_read
from memstore.storage.sqlite import APPLICATION_ID
from memstore.store.export import stored_records
from memstore.store.opening import saved_configuration

MAGIC = b"SQLite format 3\0"
LAYOUTS = (*stores.LAYOUTS, *chats.LAYOUTS)
# A damaged schema reaches Python as any of these. Their messages may quote the file.
_FAILURES = (sqlite3.Error, UnicodeError, MemoryError)
_MEMORY_COLUMNS = {*fields.SIGNS_OF_MEMORY, "role"} - {"user_id"}
_MEMORY_TABLE = re.compile(r"(?i)memor|note|fact|observation|chat|conversation|message")

_ATTEMPTS = 40
_CHUNK_BYTES = 1 << 20
_WAL_HEADER_BYTES = 32
# The length and offset of the locks that SQLite's own readers take: https://sqlite.org/walformat.html
_LOG_READ_LOCK = (1, 124)
_SHARED_LOCK = (510, 0x40000002)


def read(stream: BinaryIO, file: File, options: ReadOptions) -> Iterator[Entry]:
    """A database in which no table holds memories is searched for credentials."""
    with tempfile.TemporaryDirectory(prefix="memstore-") as folder:
        copy = Path(folder, "copy.db")
        if file.path:
            _copy(file.path.resolve(), copy)  # The log lies beside the file, not beside a link to it.
        else:
            with copy.open("wb") as target:
                shutil.copyfileobj(stream, target)
        try:
            with closing(sqlite3.connect(copy)) as connection:
                database = Database(connection)
                is_history = file.kind == "history" or not chats.AGENT_TABLES.isdisjoint(database.tables)
                if file.only_search:
                    yield from search.instead(file.only_search, _search(database))
                elif database.pragma("application_id") == APPLICATION_ID:
                    connection.close()
                    yield from read_memstore(copy)
                elif is_history and options.allows("history") and not (options.tables or options.chosen_keys):
                    yield entries.Searched(chats.HISTORY)
                    yield from _search(database, in_chat=True)
                else:
                    yield from _read_tables(database, options, file)
        except _FAILURES:
            yield from cannot_read("the SQLite database is damaged or cut short", is_memory=file.is_expected)


def _search(database: Database, *, in_chat: bool = False) -> Iterator[Entry]:
    """`in_chat` is for a coding agent's. Its tables change with each release, so they are all read alike."""
    for location, row in chain(*(table for table in database.tables.values() if table.columns)):
        cells, binary = readable_cells(row)
        for column in [column for column, cell in cells.items() if in_chat and chats.is_event(cell)]:
            yield from chats.read_event(cells.pop(column), location)
        yield from search.in_value(cells, location, in_chat=in_chat)
        yield from search.in_bytes(binary.values(), location, in_chat=in_chat)
        if in_chat and any(cell.startswith(archives.ZSTANDARD) for cell in binary.values()):
            yield Unreadable(location, "a compressed cell is damaged, or unpacks past the limit")


def _read_tables(database: Database, options: ReadOptions, file: File) -> Iterator[Entry]:
    wanted = {name.casefold() for name in options.tables}
    chosen = [table for table in database.tables.values() if not wanted or table.name.casefold() in wanted]
    listing = ", ".join(f"`{name}`" for name in list(database.tables)[:20]) or "none"
    if len(chosen) < len(wanted) and file.asked_for:
        yield from cannot_read(f"a table that --table names is not there; its tables are {listing}")

    is_spelt_out = wanted and options.chosen_keys and not options.format  # the user named the column
    layouts = [layout for layout in LAYOUTS if options.allows(layout.format) and not is_spelt_out]
    known = {t: fit for t in chosen if (fit := next((one for one in layouts if t.has(*one.columns)), None))}
    covered = {name for table, layout in known.items() for name in (table.name, *layout.companions)}
    others = [table for table in chosen if table.name not in covered and table.columns]
    readers: dict[Table, Callable[[Table], Iterable[Entry]]] = {t: layout.read for t, layout in known.items()}
    readers |= {table: by_row(chats.read_row) for table in others if _holds_chat(table, options)}
    others = [table for table in others if table not in readers]
    plain = {t: column for t in others if (column := _text_column(t, options, file, bool(readers)))}
    # A full-text index repeats a table, unless it is all that there is.
    if not wanted and (readers or any(not table.virtual for table in plain)):
        others = [table for table in others if not table.virtual]
    readers |= {table: partial(_read_plain, plain[table]) for table in others if table in plain}
    if not readers and not file.asked_for:
        yield from search.instead("no table of memories", _search(database))
        return
    if not readers and chosen and file.named:
        problem = "no column is known to hold memories; use --table and --text-column"
        if not options.allows("sqlite"):
            problem = f"no table has {options.format}'s columns"
        elif options.chosen_keys:
            problem = "no table has the text column that was named"
        yield from cannot_read(f"{problem} (its tables are {listing})")

    readers |= {table: partial(_read_plain, None) for table in others if table not in plain}
    for table, reader in readers.items():
        try:
            yield from reader(table)
        except _FAILURES:
            yield Unreadable(Location(table=table.name), "the table is damaged, or has an unknown layout")
    if database.pragma("freelist_count"):
        yield Note("free pages were not examined and may hold deleted text; VACUUM clears them")


def _holds_chat(table: Table, options: ReadOptions) -> bool:
    """LangChain and Pydantic AI leave the table to the user, so it is known by its first row."""
    if not options.chosen_keys and options.format in (None, "langchain", "pydantic-ai"):
        with suppress(*_FAILURES):  # reading the table reports it
            return any(chats.column_of(readable_cells(row)[0]) for _, row in islice(table, 1))
    return False


def _text_column(table: Table, options: ReadOptions, file: File, is_a_tools: bool) -> str | None:
    """The column of a table of no known layout that holds its memories, if it has any."""
    column = fields.first_named(table.columns, options.text_keys) if options.allows("sqlite") else None
    if column is None or options.tables:
        return column
    # A tool's other tables have columns such as `summary` and `data`, and they are not memories.
    is_sure = fields.first_named(table.columns, fields.SURE_TEXT_KEYS) and not table.name.startswith("agno_")
    if is_a_tools and not is_sure:
        return None
    if file.asked_for or options.chosen_keys:
        return column
    if fields.fold(column) in ("data", "value"):  # Every cache and settings file has one of these.
        return None
    # An application's own tables have a `body` or a `message`.
    is_applications = file.in_code_project and not (file.hinted or is_a_tools or options.format)
    has_signs = _MEMORY_TABLE.search(table.name) or fields.first_named(table.columns, _MEMORY_COLUMNS)
    return column if has_signs or not is_applications else None


def _read_plain(text_column: str | None, table: Table) -> Iterator[Entry]:
    """Each row is a memory, or a passage if it has no text."""
    spelt = {column.lower(): column for column in table.columns} if text_column else {}
    key, id_column = table.primary_key, fields.first_named(table.columns, fields.IDENTITY_KEYS["id"])
    for number, (location, row) in enumerate(table):
        if number == 0 and not text_column:
            yield Note(f"table `{table.name}` was only searched for values; --table reads it as memories")
        cells, binary = readable_cells({spelt.get(column, column): cell for column, cell in row.items()})
        if text_column in binary:
            yield Unreadable(location, "the text is binary; it may be encrypted or compressed")
        elif binary:
            yield Note(f"binary cells in table `{table.name}` were only searched for plain tokens")
            yield from search.in_bytes(binary.values(), location)
        if text_column not in cells:
            yield entries.Passage(location, fields.as_text(cells))
            continue
        if isinstance(cells[text_column], int | float):
            cells[text_column] = str(cells[text_column])
        if len(key) == 1 and key[0] != text_column and not id_column:
            cells["id"] = cells.get(key[0])
        yield entries.SourceRecord(location, cells, "sqlite", free_form=True)


def read_memstore(store: Path | str) -> Iterator[Entry]:
    """One of our own databases: a private copy of its file, or its URL."""
    try:
        configuration = saved_configuration(store)
        for number, record in enumerate(stored_records(store), 1):
            location = Location(table="memories", row=number)
            yield entries.SourceRecord(location, record, "memstore", configuration=configuration)
    except MemstoreError as error:
        yield from cannot_read(str(error).replace(f"{store}: ", ""))


def _copy(path: Path, copy: Path) -> None:
    # One handle for all reading, since closing any other would drop the lock.
    with path.open("rb", buffering=0) as database:
        for attempt in range(_ATTEMPTS):
            if _copied_consistently(database, path, copy):
                return
            time.sleep(0.005 * attempt)
            # Outside WAL mode this makes writers wait, so it is only for a file that will not keep still.
            _try_lock(database, _SHARED_LOCK)
    raise StorageError("the database changed during every attempt to copy it; try again")


def _copied_consistently(database: BinaryIO, path: Path, copy: Path) -> bool:
    with ExitStack() as stack:
        with suppress(OSError):  # This stops the log from restarting, and delays no writer.
            _try_lock(stack.enter_context(Path(f"{path}-shm").open("rb")), _LOG_READ_LOCK)
        header = _log_header(path)
        database.seek(0)
        with copy.open("wb") as target:
            shutil.copyfileobj(database, target, _CHUNK_BYTES)
        for suffix in ("-wal", "-journal"):
            Path(f"{copy}{suffix}").unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
        # While the log has not restarted, it holds every page that changed in the file during the copy.
        return header == _log_header(path) and (bool(header) or _same_bytes(database, copy))


def _try_lock(file: BinaryIO, extent: tuple[int, int]) -> None:
    """A lock changes no byte. It only makes a consistent copy likelier, so failing to get it is fine."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB, *extent)


def _log_header(path: Path) -> bytes:
    with suppress(FileNotFoundError), Path(f"{path}-wal").open("rb") as log:
        return log.read(_WAL_HEADER_BYTES)
    return b""


def _same_bytes(database: BinaryIO, copy: Path) -> bool:
    database.seek(0)
    with copy.open("rb") as copied:
        chunks = iter(partial(database.read, _CHUNK_BYTES), b"")
        return all(chunk == copied.read(len(chunk)) for chunk in chunks) and not copied.read(1)
