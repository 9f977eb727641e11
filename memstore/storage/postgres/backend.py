"""The PostgreSQL back end: a store is one schema."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from memstore.forks import no_fork
from memstore.model.errors import NotAStore, StoreReadOnly
from memstore.storage.backend import Claim, Transaction
from memstore.storage.copying import copy_to_file
from memstore.storage.postgres.connection import parse_url, transaction_settings
from memstore.storage.postgres.schema import migrate, missing_guards, saved_format
from memstore.storage.postgres.sharing import LOCK_EVERYTHING, SKIP_USED_DOCS, SharedWrite, problems
from memstore.storage.postgres.transaction import Pool, PostgresTransaction
from memstore.storage.schema import format_version

_BEGIN_READING = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"
# Named, since under a stricter default a snapshot could be older than the lock.
_BEGIN_WRITING = "BEGIN ISOLATION LEVEL READ COMMITTED"


class PostgresBackend:
    keeps_old_pages = False

    def __init__(self, url: str, *, create: bool, timeout: float) -> None:
        self._address = parse_url(url)
        self.name = self._address.name
        self.timeout = timeout
        self._pool = Pool(self._address, timeout)
        self._settings = transaction_settings(self._address, timeout)
        try:
            version = self.format()
            # Format 1 had neither a sequence nor rows to lock.
            self._shares = version > 1
            if not (version or create):
                raise NotAStore(f"{self.name}: no store here; `memstore init` creates one")
            if not version:
                self.migrate()
        except BaseException:
            self.close()
            raise

    def format(self) -> int:
        with self.read() as tx:
            return saved_format(tx, self._address)

    def migrate(self) -> None:
        if self.format() < format_version():
            with self._transaction(writing=True) as tx:
                migrate(tx, self._address)
        self._shares = True

    @contextmanager
    def _transaction(self, *, writing: bool) -> Iterator[PostgresTransaction]:
        with no_fork, self._pool.turn(writing=writing):
            tx = PostgresTransaction(self._pool, self.name)
            tx.run(_BEGIN_WRITING if writing else _BEGIN_READING)
            tx.run(self._settings)
            try:
                yield tx
                if writing:
                    tx.commit()
            finally:
                tx.release()

    def read(self) -> AbstractContextManager[Transaction]:
        return self._transaction(writing=False)

    @contextmanager
    def write(self, claim: Claim | None = None) -> Iterator[Transaction]:
        with self._transaction(writing=True) as tx:
            if claim is None:
                tx.run(LOCK_EVERYTHING)
                yield tx
                if self._shares:
                    tx.run(SKIP_USED_DOCS)
            else:
                tx.sharing = SharedWrite(tx, claim)
                yield tx

    def purge(self, *, wait: bool) -> bool:
        """No later query can read an overwritten row. Its bytes are the server's: see docs/postgres.md."""
        return True

    def compact(self) -> None:
        with self.read() as tx:
            tables = tx.all(
                "SELECT indrelid::regclass::text, indexrelid::regclass::text, pg_has_role(relowner, 'USAGE') "
                "FROM pg_class JOIN pg_index ON indrelid = oid "
                "WHERE relnamespace = ?::text::regnamespace AND indisprimary AND relname <> 'write_lock'",
                (f'"{self._address.schema}"',),
            )
        if not all(owned for *_, owned in tables):
            raise StoreReadOnly(f"{self.name}: only the role that owns the store can compact it")
        for table, index, _ in tables:
            # It rewrites a table as VACUUM FULL does, but inside a transaction, where our settings hold.
            with self._transaction(writing=True) as tx:
                tx.run(f"CLUSTER {table} USING {index}")

    def backup(self, destination: Path) -> None:
        copy_to_file(self, destination)

    def damage(self) -> list[str]:
        with self.read() as tx:
            return [*missing_guards(tx), *(problems(tx) if self._shares else ())]

    def close(self) -> None:
        self._pool.close()
