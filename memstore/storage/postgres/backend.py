"""The PostgreSQL back end: a store is one schema, and writers take turns under one lock."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from memstore.errors import NotAStore, OutcomeUnknown, StorageError, StoreReadOnly, StoreUnreachable
from memstore.storage.backend import Row, Transaction
from memstore.storage.copying import copy_to_file
from memstore.storage.postgres.connection import Connection
from memstore.storage.postgres.pool import Pool
from memstore.storage.postgres.schema import (
    TAKE_WRITE_LOCK,
    migrate,
    missing_guards,
    saved_format,
)
from memstore.storage.postgres.session import Statement
from memstore.storage.postgres.url import parse_url
from memstore.storage.schema import format_version

_BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"
# Named, since under a stricter default a snapshot could be older than the lock.
_BEGIN_WRITING = "BEGIN ISOLATION LEVEL READ COMMITTED"
_MOST_WAITING = 1000


class _Transaction:
    """A statement that returns nothing waits, and travels with the next query or with the commit."""

    def __init__(self, pool: Pool, name: str, opening: Sequence[str]) -> None:
        self._pool = pool
        self._name = name
        self._waiting: list[Statement] = [(sql, ()) for sql in opening]
        self._connection: Connection | None = None
        self._failure: StorageError | None = None
        self._committed = False

    def all(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        self._waiting.append((sql, params))
        return self._send()

    def one(self, sql: str, params: Sequence[Any] = ()) -> Row | None:
        return next(iter(self.all(sql, params)), None)

    def run(self, sql: str, params: Sequence[Any] = ()) -> None:
        self._waiting.append((sql, tuple(params)))
        if len(self._waiting) >= _MOST_WAITING:
            self._send()

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        for row in rows:
            self.run(sql, row)

    def _send(self) -> list[Row]:
        if self._failure:
            raise self._failure
        statements, self._waiting = self._waiting, []
        try:
            return self._connection.exchange(statements) if self._connection else self._begin(statements)
        except StorageError as error:
            self._failure = error
            raise

    def _begin(self, statements: Sequence[Statement]) -> list[Row]:
        """An idle connection may have died. Nothing is committed yet, so another can start again."""
        self._connection = self._pool.take_idle()
        if self._connection:
            with suppress(StoreUnreachable):
                return self._connection.exchange(statements)
            self._pool.drop_idle()
        self._connection = self._pool.connect()
        return self._connection.exchange(statements)

    def commit(self) -> None:
        if self._connection is None or self._failure:
            self._send()  # COMMIT must never be among what `_begin` may send twice
        with suppress(StoreUnreachable):
            self.all("COMMIT")
            self._committed = True
            return
        raise OutcomeUnknown(
            f"{self._name}: the connection was lost during the commit, so the write may or may not have "
            "been made; look before you repeat it"
        )

    def release(self) -> None:
        if self._connection:
            if not (self._committed or self._failure):
                with suppress(StorageError):
                    self._connection.exchange([("ROLLBACK", ())], wait=False)
            self._pool.give_back(self._connection)


class PostgresBackend:
    def __init__(self, url: str, *, create: bool, timeout: float, as_it_is: bool = False) -> None:
        self._address = parse_url(url)
        self.name = self._address.name
        self.timeout = timeout
        self._pool = Pool(self._address, timeout)
        try:
            self._prepare(create, as_it_is)
        except BaseException:
            self.close()
            raise

    def _prepare(self, create: bool, as_it_is: bool) -> None:
        with self.read() as tx:
            version = saved_format(tx, self._address)
        if version == 0 and not create:
            raise NotAStore(f"{self.name}: no store here; `memstore init` creates one")
        if version < format_version() and not as_it_is:
            with self._transaction(_BEGIN_WRITING, writing=True) as tx:
                migrate(tx, self._address)

    @contextmanager
    def _transaction(self, *opening: str, writing: bool) -> Iterator[Transaction]:
        with self._pool.turn(writing=writing):
            tx = _Transaction(self._pool, self.name, opening)
            try:
                yield tx
                if writing:
                    tx.commit()
            finally:
                tx.release()

    def read(self) -> AbstractContextManager[Transaction]:
        return self._transaction(_BEGIN_READING, writing=False)

    def write(self) -> AbstractContextManager[Transaction]:
        return self._transaction(_BEGIN_WRITING, TAKE_WRITE_LOCK, writing=True)

    def purge(self, *, wait: bool) -> bool:
        """No later query can read an overwritten row. Its bytes are the server's: see docs/postgres.md."""
        return True

    def compact(self) -> None:
        with self._pool.turn(writing=True), closing(self._pool.connect()) as connection:
            sql = (
                "SELECT oid::regclass::text, pg_has_role(relowner, 'USAGE') FROM pg_class "
                "WHERE relnamespace = ?::text::regnamespace AND relkind = 'r' AND relnatts > 0"
            )
            tables = connection.exchange([(sql, (f'"{self._address.schema}"',))])
            # For anyone else VACUUM does nothing, and says so only in a warning.
            if not all(owned for _, owned in tables):
                raise StoreReadOnly(f"{self.name}: only the role that owns the store can compact it")
            for table, _ in tables:
                connection.exchange([(f"VACUUM FULL {table}", ())])

    def backup(self, destination: Path) -> None:
        copy_to_file(self, destination)

    def damage(self) -> list[str]:
        with self.read() as tx:
            return missing_guards(tx)

    def close(self) -> None:
        self._pool.close()
