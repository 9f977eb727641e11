"""The PostgreSQL back end, for a store that agents on several machines share. A store is one schema.

It runs the same SQL as SQLite does, so this package holds only what a server adds: connections that fail
(`connection`), round trips that cost time (`transaction`), and writers that run side by side (`sharing`).
This module puts these behind the `Backend` interface, and creates and migrates the schema.
"""

import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from memstore.model.errors import NotAStore, StoreReadOnly
from memstore.storage.backend import Claim, Transaction
from memstore.storage.postgres.connection import Address, parse_url
from memstore.storage.postgres.sharing import LOCK_EVERYTHING, SET_UP, SKIP_USED_DOCS, SharedWrite, problems
from memstore.storage.postgres.transaction import Pool
from memstore.storage.schema import format_version, known_format, statements_from

_TYPES = {
    "key": "bigint PRIMARY KEY",
    "int": "bigint",
    "real": "double precision",
    # Byte order, as in SQLite: a subtree of namespaces is a range only in that order.
    "text": 'text COLLATE "C"',
    "bytes": "bytea",
    "clustered": "",
}
_LOCK_CLASS = 0x4D454D53  # "MEMS"
_BOOKKEEPING = (
    "CREATE TABLE memstore_format (version bigint NOT NULL)",
    "INSERT INTO memstore_format VALUES (0)",
    "CREATE TABLE write_lock ()",
)
# The table's CHECK takes `ungated` on trust. This asks the saved mode, which an agent's role cannot write.
# The document is matched as text, since PostgreSQL's JSON refuses a \u0000 anywhere in a rule.
_GUARD = (
    """CREATE FUNCTION refuse_ungoverned() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
    BEGIN
        IF NOT EXISTS (SELECT FROM settings WHERE document ~ '^[{]"mode": *"(shadow|off)"') THEN
            RAISE check_violation USING
                MESSAGE = 'a sensitive memory needs governs or an authority signal',
                CONSTRAINT = 'sensitive_needs_authority';
        END IF;
        RETURN NEW;
    END $$""",
    """CREATE TRIGGER sensitive_needs_authority BEFORE INSERT OR UPDATE ON memories FOR EACH ROW
    WHEN (NEW.classes <> '' AND NEW.governed <> 1 AND NEW.held <> 1) EXECUTE FUNCTION refuse_ungoverned()""",
)


def saved_format(tx: Transaction, address: Address) -> int:
    """The store's format version; 0 for a schema that is absent or has nothing in it."""
    relations = tx.all(
        "SELECT relname::text, has_schema_privilege(n.oid, 'USAGE') "
        "FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = ?",
        (address.schema,),
    )
    if not relations:
        return 0
    if ("memstore_format", False) in relations:
        raise StoreReadOnly(f"{address.name}: this database role may not use the schema {address.schema}")
    if ("memstore_format", True) not in relations:
        raise NotAStore(
            f"{address.name}: the schema {address.schema} holds tables that are not memstore's; "
            "name another with ?schema=NAME"
        )
    version = int(tx.all("SELECT coalesce(max(version), 0) FROM memstore_format")[0][0])
    return known_format(version, address.name)


def migrate(tx: Transaction, address: Address) -> None:
    # Advisory, since a new store has no table to lock.
    tx.run(f"SELECT pg_advisory_xact_lock({_LOCK_CLASS}, {zlib.crc32(address.schema.encode()) >> 1})")
    version = saved_format(tx, address)
    if version == format_version():
        return
    if version:
        statements = [LOCK_EVERYTHING, *statements_from(version, _TYPES)]
    else:
        statements = [*_BOOKKEEPING, *statements_from(0, _TYPES), *_GUARD]
        # IF NOT EXISTS would ask for the right to create schemas even when an administrator has made it.
        if not tx.all("SELECT 1 FROM pg_namespace WHERE nspname = ?", (address.schema,)):
            tx.run(f'CREATE SCHEMA "{address.schema}"')
    if version < 2:
        statements += SET_UP
    # A publication refuses to update a table that has no key. Every other table has one.
    statements.append("ALTER TABLE memstore_format REPLICA IDENTITY FULL")
    for statement in statements:
        tx.run(statement)
    tx.run("UPDATE memstore_format SET version = ?", (format_version(),))


def missing_guards(tx: Transaction) -> list[str]:
    check, trigger = tx.all(
        "SELECT EXISTS (SELECT FROM pg_constraint WHERE conrelid = 'memories'::regclass AND conname = name), "
        "EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'memories'::regclass AND tgname = name "
        "AND tgenabled IN ('O', 'A')) FROM (VALUES ('sensitive_needs_authority')) AS guard (name)"
    )[0]
    missing = (kind for kind, present in (("constraint", check), ("trigger", trigger)) if not present)
    return [f"the {kind} sensitive_needs_authority was dropped or disabled" for kind in missing]


class PostgresBackend:
    keeps_old_pages = False

    def __init__(self, url: str, *, create: bool, timeout: float) -> None:
        self._address = parse_url(url)
        self.name, self.timeout, self._pool = self._address.name, timeout, Pool(self._address, timeout)
        try:
            # Format 1 had neither a sequence nor rows to lock.
            self._shares = (version := self.format()) > 1
            if not version:
                if not create:
                    raise NotAStore(f"{self.name}: no store here; `memstore init` creates one")
                self.migrate()
        except BaseException:
            self.close()
            raise

    def format(self) -> int:
        with self.read() as tx:
            return saved_format(tx, self._address)

    def migrate(self) -> None:
        if self.format() < format_version():
            with self._pool.transaction(writing=True) as tx:
                migrate(tx, self._address)
        self._shares = True

    def read(self) -> AbstractContextManager[Transaction]:
        return self._pool.transaction(writing=False)

    @contextmanager
    def write(self, claim: Claim | None = None) -> Iterator[Transaction]:
        with self._pool.transaction(writing=True) as tx:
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
            with self._pool.transaction(writing=True) as tx:
                tx.run(f"CLUSTER {table} USING {index}")

    def damage(self) -> list[str]:
        with self.read() as tx:
            return [*missing_guards(tx), *(problems(tx) if self._shares else ())]

    def close(self) -> None:
        self._pool.close()
