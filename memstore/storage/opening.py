"""From a location to its back end."""

import os
import re

from memstore.model.errors import InvalidInput, MissingExtra
from memstore.storage.backend import Backend, Location

# Another scheme, a URL that went through `Path`, or libpq's keywords. As a file's name it would be printed.
_MEANT_FOR_A_SERVER = re.compile(r"://|\bpostgres(ql)?(\+\w+)?:/|(^|\s)(host|dbname|password)\s*=")


def is_url(location: Location) -> bool:
    """True for a server's URL and False for a file's path. Anything else is refused, and not repeated."""
    text = os.fspath(location) if isinstance(location, str | os.PathLike) else None
    if isinstance(text, str) and text and "\0" not in text:
        if text.startswith(("postgresql://", "postgres://")):
            return True
        if not _MEANT_FOR_A_SERVER.search(text):
            return False
    raise InvalidInput("a store's location must be a file path, or a postgresql:// URL as a string")


def open_backend(location: Location, *, create: bool, timeout: float) -> Backend:
    if is_url(location):
        try:
            from memstore.storage.postgres.backend import PostgresBackend
        except ImportError:
            raise MissingExtra.named("postgres") from None
        return PostgresBackend(str(location), create=create, timeout=timeout)
    from memstore.storage.sqlite.backend import SQLiteBackend

    return SQLiteBackend(location, create=create, timeout=timeout)
