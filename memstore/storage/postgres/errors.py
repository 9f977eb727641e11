"""The typed error for each failure of PostgreSQL.

The server's messages quote rows and parameters, and psycopg's errors carry the connection, password and
all. So none is passed on, and what is returned here is raised outside the `except` block.
"""

import psycopg

from memstore.errors import (
    StorageError,
    StoreCorrupt,
    StoreFull,
    StoreLocked,
    StoreReadOnly,
    StoreUnreachable,
)

_CORRUPT = (StoreCorrupt, "the database is damaged; restore a backup")
_ALTERED = (StoreCorrupt, "one of the store's tables was dropped or altered; restore a backup")
_BY_SQLSTATE: dict[str, tuple[type[StorageError], str]] = {
    "25006": (StoreReadOnly, "the server is read-only, or is a standby"),
    "40P01": (StoreLocked, "deadlocked with another connection; nothing was written"),
    "42501": (StoreReadOnly, "this database role lacks the privilege for that; nothing was written"),
    "42703": _ALTERED,
    "42P01": _ALTERED,
    "53100": (StoreFull, "the server's disk is full; nothing was written"),
    "55P03": (StoreLocked, "locked by another connection for longer than the timeout"),
    "57014": (StorageError, "the server cancelled a statement (see its statement_timeout)"),
    "XX001": _CORRUPT,
    "XX002": _CORRUPT,
}


def translate(error: psycopg.Error, name: str) -> StorageError:
    if error.sqlstate is None and isinstance(error, psycopg.DataError | psycopg.ProgrammingError):
        return StorageError(f"{name}: PostgreSQL cannot hold one of the values, such as a name with a NUL")
    # Only a plain ERROR leaves the session alive, and so proves that nothing after it was run.
    if error.sqlstate is None or error.diag.severity_nonlocalized != "ERROR":
        return StoreUnreachable(f"{name}: the connection to the server was lost; nothing was written")
    if known := _BY_SQLSTATE.get(error.sqlstate or ""):
        return known[0](f"{name}: {known[1]}")
    if constraint := error.diag.constraint_name:
        return StorageError(f"{name}: the constraint {constraint} refused a row; nothing was written")
    return StorageError(
        f"{name}: the database refused a statement ({type(error).__name__}, {error.sqlstate})"
    )


def translate_connecting(error: psycopg.Error | UnicodeError, name: str) -> StoreUnreachable:
    """Before there is a session, a message has no row to quote, and only its text tells the cause."""
    if isinstance(error, UnicodeError):
        return StoreUnreachable(f"{name}: cannot connect: the host's name is malformed")
    reason = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()
    return StoreUnreachable(f"{name}: cannot connect: {reason}")
