"""Recognise, create and migrate a store's schema in PostgreSQL."""

import zlib

from memstore.model.errors import NotAStore, StoreReadOnly
from memstore.storage.backend import Transaction
from memstore.storage.postgres import sharing
from memstore.storage.postgres.connection import Address
from memstore.storage.schema import format_version, statements_from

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
    if version > format_version():
        raise NotAStore(
            f"{address.name}: written in format {version}, newer than this memstore's {format_version()}; "
            "upgrade it"
        )
    return version


def migrate(tx: Transaction, address: Address) -> None:
    # Advisory, since a new store has no table to lock.
    tx.run(f"SELECT pg_advisory_xact_lock({_LOCK_CLASS}, {zlib.crc32(address.schema.encode()) >> 1})")
    version = saved_format(tx, address)
    if version == format_version():
        return
    if version:
        statements = [sharing.LOCK_EVERYTHING, *statements_from(version, _TYPES)]
    else:
        statements = [*_BOOKKEEPING, *statements_from(0, _TYPES), *_GUARD]
        # IF NOT EXISTS would ask for the right to create schemas even when an administrator has made it.
        if not tx.one("SELECT 1 FROM pg_namespace WHERE nspname = ?", (address.schema,)):
            tx.run(f'CREATE SCHEMA "{address.schema}"')
    if version < 2:
        statements += sharing.SET_UP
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
    return [
        f"the {kind} sensitive_needs_authority was dropped or disabled"
        for kind, present in (("constraint", check), ("trigger", trigger))
        if not present
    ]
