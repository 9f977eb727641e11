"""A PostgreSQL database: LangGraph's `PostgresStore`, or a memstore. Every transaction is read-only."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

from memstore.audit.entries import WHOLE_SOURCE, Entry, Note, Place, ReadOptions, Unreadable
from memstore.audit.readers import langgraph, own_store
from memstore.errors import MissingExtra, StorageError
from memstore.storage.schema import format_version

try:
    import psycopg
    from psycopg.sql import SQL, Identifier

    from memstore.storage.postgres_errors import translate, translate_connecting
    from memstore.storage.postgres_session import dial
    from memstore.storage.postgres_url import Address, parse_url
except ImportError:
    raise MissingExtra.named("postgres") from None

_TABLES = """
    SELECT nspname::text, relname::text, array_agg(attname::text)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND attnum > 0
        AND nspname !~ '^pg_' AND nspname <> 'information_schema'
    GROUP BY 1, 2 ORDER BY 1, 2
"""
_ROWS = SQL("SELECT to_jsonb(item) - 'value', value::text FROM {} AS item ORDER BY prefix, key")


class _Table(NamedTuple):
    schema: str
    name: str
    columns: list[str]

    def __str__(self) -> str:
        return self.name if self.schema == "public" else f"{self.schema}.{self.name}"

    def has(self, *columns: str) -> bool:
        return set(columns) <= set(self.columns)


def read(url: str, options: ReadOptions) -> Iterator[Entry]:
    url = f"postgresql://{url.partition('://')[2]}"  # SQLAlchemy's `+driver` is not libpq's
    address = parse_url(url)
    try:
        connection = dial(address)
    except (psycopg.Error, UnicodeError) as error:
        yield Unreadable(WHOLE_SOURCE, _cause(translate_connecting(error, "")))
        return
    with closing(connection):
        try:
            connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            # An error in place of a table that silently shows only some of its rows.
            connection.execute("SET LOCAL row_security = off; SET LOCAL lock_timeout = '15s'")
            yield from _read_database(connection, url, address, options)
        except psycopg.Error as error:
            yield Unreadable(WHOLE_SOURCE, _cause(translate(error, "")))


def _cause(error: StorageError) -> str:
    return str(error).removeprefix(": ").removesuffix("; nothing was written")


def _read_database(
    connection: psycopg.Connection[Any], url: str, address: Address, options: ReadOptions
) -> Iterator[Entry]:
    tables = [_Table(*row) for row in connection.execute(_TABLES)]
    if address.names_schema:
        tables = [table for table in tables if table.schema == address.schema]
    stores = [t for t in tables if t.has("prefix", "key", "value") and options.allows("langgraph")]
    ours = [table.schema for table in tables if table.name == "memstore_format"]
    if options.tables:
        stores = [table for table in stores if {table.name, str(table)} & set(options.tables)]
        if set(options.tables) - {name for table in stores for name in (table.name, str(table))}:
            yield Unreadable(WHOLE_SOURCE, "a table that --table names is not there, or is not LangGraph's")
    elif not stores and address.schema in ours and options.allows("memstore"):
        # One source is judged under one set of rules, so a memstore is never read with anything else.
        ours.remove(address.schema)
        yield from _read_own(connection, url, address)
    elif not stores:
        yield Unreadable(WHOLE_SOURCE, "found no table of LangGraph's PostgresStore, and no memstore")
    for table in stores:
        yield from _read_store(connection, table)
    for schema in ours:
        yield Note(f"the memstore in the schema `{schema}` was not examined; add ?schema={schema} to the URL")
    if any(table.has("thread_id", "checkpoint_id") for table in tables):
        yield Note("LangGraph's checkpoints in this database were not examined, and may hold values")


def _read_own(connection: psycopg.Connection[Any], url: str, address: Address) -> Iterator[Entry]:
    query = SQL("SELECT max(version) < %s FROM {}").format(Identifier(address.schema, "memstore_format"))
    if connection.execute(query, (format_version(),)).fetchone() == (True,):
        yield Unreadable(WHOLE_SOURCE, "the store is in an older format, and an audit never migrates one")
    else:
        yield from own_store.read(url)


def _read_store(connection: psycopg.Connection[Any], table: _Table) -> Iterator[Entry]:
    try:
        # A savepoint, so that the other tables can still be read; a named cursor, so that rows are streamed.
        with connection.transaction(), connection.cursor("audit") as cursor:
            cursor.itersize = 500
            cursor.execute(_ROWS.format(Identifier(table.schema, table.name)))
            for number, (row, value) in enumerate(cursor, 1):
                yield from langgraph.store_entries(
                    {**row, "value": value}, Place(table=str(table), row=number)
                )
    except psycopg.Error as error:
        yield Unreadable(Place(table=str(table)), _cause(translate(error, "")))
