"""Connect to a PostgreSQL server, check that it will do, and set a transaction up."""

import os
from collections.abc import Sequence
from typing import Any

import psycopg

from memstore.errors import StorageError
from memstore.storage.postgres.errors import translate_connecting
from memstore.storage.postgres.url import Address

Statement = tuple[str, Sequence[Any]]

_CONNECT_SECONDS = "3"
# With these, either side notices in about 20 seconds that the other's host has vanished.
_KEEPALIVES = {"keepalives_idle": "5", "keepalives_interval": "5", "keepalives_count": "3"}
_SETTINGS = {
    **{f"tcp_{name}": value for name, value in _KEEPALIVES.items()},
    # Every query is written for an index. Left to statistics gathered while a table was small, the
    # server scans all of it for each row of a large import.
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "plan_cache_mode": "force_generic_plan",
    "jit": "off",
}
# Whatever the server's default, an acknowledged write is on disk. Any other setting is kept.
_DURABLE = (
    "CASE current_setting('synchronous_commit') WHEN 'off' "
    "THEN set_config('synchronous_commit', 'on', true) END"
)


def dial(address: Address) -> psycopg.Connection[Any]:
    options: dict[str, Any] = {
        **_KEEPALIVES,
        "fallback_application_name": "memstore",
        "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_SECONDS),
        **address.options,
        "client_encoding": "UTF8",
    }
    return psycopg.connect(autocommit=True, prepare_threshold=None, **options)


def connect(address: Address) -> psycopg.Connection[Any]:
    try:
        connection = dial(address)
    except (psycopg.Error, UnicodeError) as error:
        failure: StorageError = translate_connecting(error, address.name)
    else:
        if not (objection := _objection(connection.info)):
            return connection
        connection.close()
        failure = StorageError(f"{address.name}: {objection}")
    raise failure


def _objection(server: psycopg.ConnectionInfo) -> str | None:
    if server.server_version < 15_00_00:
        return "memstore needs PostgreSQL 15 or later"
    # SQL_ASCII converts nothing, so UTF-8 passes through it whole.
    if (encoding := server.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
        return f"the database's encoding, {encoding}, cannot hold every name; make one with ENCODING 'UTF8'"
    return None


def server_is_silent(address: Address) -> bool:
    """A server that is only busy, or is making us wait for a lock, still answers a new connection."""
    try:
        dial(address).close()
    except psycopg.Error as error:
        return isinstance(error, psycopg.errors.ConnectionTimeout)
    return False


def transaction_settings(address: Address, timeout: float) -> str:
    """Made anew in each transaction: behind a pooler, the next one may run in anybody's session."""
    settings = {
        **_SETTINGS,
        "search_path": f'"{address.schema}", pg_temp',
        "lock_timeout": str(max(1, round(timeout * 1000))),  # 0 would mean for ever
    }
    calls = (f"set_config('{name}', '{value}', true)" for name, value in settings.items())
    return f"SELECT {', '.join(calls)}, {_DURABLE}"
