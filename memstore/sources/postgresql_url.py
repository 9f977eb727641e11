"""Read LangGraph's store and checkpoints, or a memstore, from PostgreSQL, in read-only transactions."""

from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from typing import Any

from memstore.model.errors import MissingExtra, StorageError
from memstore.sources import sqlite_files, stores
from memstore.sources.database import by_row
from memstore.sources.entries import Entry, Location, Note, ReadOptions, Unreadable, cannot_read

try:
    from psycopg import Connection, Error
    from psycopg.rows import namedtuple_row
    from psycopg.sql import SQL, Identifier

    from memstore.storage.postgres.connection import dial, parse_url, translate, translate_connecting
except ImportError:
    raise MissingExtra.named("postgres") from None

_TABLES = """
    SELECT nspname::text AS schema, relname::text AS name, array_agg(attname::text) AS columns,
        CASE nspname WHEN 'public' THEN '' ELSE nspname || '.' END || relname AS label
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND attnum > 0
        AND nspname !~ '^pg_' AND nspname <> 'information_schema'
    GROUP BY nspname, relname ORDER BY 1, 2
"""
# LangGraph's three kinds of table: the columns that each is known by, and how it is read.
_STORE = {"prefix", "key", "value"}
_ITEMS = SQL("SELECT to_jsonb(item) - 'value', value::text FROM {} AS item ORDER BY prefix, key")
_CHECKPOINT = {"thread_id", "checkpoint_id", "checkpoint"}
_CHECKPOINTS = SQL("SELECT 'json', checkpoint::text, true FROM {} ORDER BY thread_id, checkpoint_id")
_METADATA = SQL("SELECT 'metadata', metadata::text, false FROM {} ORDER BY thread_id, checkpoint_id")
_BLOB = {"thread_id", "channel", "type", "blob"}
_BLOBS = SQL("SELECT type, blob, false FROM {} ORDER BY thread_id, channel")


def read(url: str, options: ReadOptions) -> Iterator[Entry]:
    url = f"postgresql://{url.partition('://')[2]}"  # SQLAlchemy's `+driver` is not libpq's
    try:
        connection = dial(parse_url(url))
    except (Error, UnicodeError) as error:
        raise StorageError(_cause(translate_connecting(error, ""))) from None
    with closing(connection):
        try:
            connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            # An error in place of a table that silently shows only some of its rows.
            connection.execute("SET LOCAL row_security = off; SET LOCAL lock_timeout = '15s'")
            yield from _read_database(connection, url, options)
        except Error as error:
            yield from cannot_read(_cause(translate(error, "")))


def _cause(error: StorageError) -> str:
    return str(error).removeprefix(": ").removesuffix("; nothing was written")


def _read_database(connection: Connection[Any], url: str, options: ReadOptions) -> Iterator[Entry]:
    address = parse_url(url)
    listed: list[Any] = connection.cursor(row_factory=namedtuple_row).execute(_TABLES).fetchall()
    tables = [table for table in listed if table.schema == address.schema or not address.names_schema]
    ours = [table.schema for table in tables if table.name == "memstore_format"]
    kinds = (_STORE, _CHECKPOINT, _BLOB) if options.allows("langgraph") else ()
    theirs = [table for table in tables if any(kind.issubset(table.columns) for kind in kinds)]
    if options.tables:
        theirs = [table for table in theirs if {table.name, table.label} & set(options.tables)]
        if set(options.tables) - {name for table in theirs for name in (table.name, table.label)}:
            yield from cannot_read("a table that --table names is not there, or is not LangGraph's")
    elif not theirs and address.schema in ours and options.allows("memstore"):
        # One source is judged under one set of rules, so a memstore is never read with anything else.
        ours.remove(address.schema)
        yield from sqlite_files.read_memstore(url)
    elif not theirs:
        yield from cannot_read("found no table of LangGraph's, and no memstore")
    yield from _read_tables(connection, theirs)
    for schema in ours:
        yield Note(f"the memstore in the schema `{schema}` was not examined; add ?schema={schema} to the URL")


def _read_tables(connection: Connection[Any], tables: list[Any]) -> Iterator[Entry]:
    failures: list[Unreadable] = []

    def rows(query: SQL, columns: set[str]) -> Iterator[tuple[Any, ...]]:
        for table in (table for table in tables if columns.issubset(table.columns)):
            try:
                # A savepoint, so that other tables can still be read; a named cursor, to stream the rows.
                with connection.transaction(), connection.cursor("audit") as cursor:
                    cursor.execute(query.format(Identifier(table.schema, table.name)))
                    for number, row in enumerate(cursor, 1):
                        yield Location(table=table.label, row=number), *row
            except Error as error:
                failures.append(Unreadable(Location(table=table.label), _cause(translate(error, ""))))

    items = ((location, {**row, "value": value}) for location, row, value in rows(_ITEMS, _STORE))
    yield from by_row(stores.langgraph_item)(items)
    states = chain(rows(_CHECKPOINTS, _CHECKPOINT), rows(_BLOBS, _BLOB))
    yield from stores.langgraph_checkpoints(chain(states, rows(_METADATA, _CHECKPOINT | {"metadata"})))
    yield from failures
