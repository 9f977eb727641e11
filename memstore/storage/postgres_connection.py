"""One connection to PostgreSQL, which runs any number of statements in one round trip."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.types.numeric import Int8BinaryDumper

from memstore.errors import StorageError
from memstore.storage.backend import Row
from memstore.storage.postgres_errors import translate, translate_connecting
from memstore.storage.postgres_url import Address

Statement = tuple[str, Sequence[Any]]

# A URL may override these. With them, a host that vanishes is noticed in about 20 seconds.
_CLIENT_DEFAULTS = {
    "fallback_application_name": "memstore",
    "keepalives_idle": "5",
    "keepalives_interval": "5",
    "keepalives_count": "3",
}
_CONNECT_SECONDS = "3"
_SESSION = {
    # The same from the server's side, so that a client that vanishes gives up the write lock.
    "tcp_keepalives_idle": "5",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
    # Every query is written for an index. Left to statistics, a plan made while a table was small
    # scans all of it for each row of a large import.
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "plan_cache_mode": "force_generic_plan",
    "jit": "off",
}
# Whatever the server's default, an acknowledged write is on disk. A stronger setting is kept.
_DURABLE = (
    "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
)


@lru_cache(maxsize=512)
def _numbered(sql: str) -> bytes:
    """`?` as `$1`, `$2`, ..., outside quotes."""
    numbers = count(1)
    return re.sub(r"""'[^']*'|"[^"]*"|(\?)""", lambda m: f"${next(numbers)}" if m[1] else m[0], sql).encode()


def connect(address: Address) -> psycopg.Connection[Row]:
    options: dict[str, Any] = {
        **_CLIENT_DEFAULTS,
        "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", _CONNECT_SECONDS),
        **address.options,
        "client_encoding": "UTF8",
    }
    try:
        return psycopg.connect(autocommit=True, cursor_factory=psycopg.RawCursor, **options)
    except (psycopg.Error, UnicodeError) as error:
        failure = translate_connecting(error, address.name)
    raise failure


class Connection:
    def __init__(self, address: Address, timeout: float) -> None:
        self._name = address.name
        self._raw = connect(address)
        # By default an int's type depends on its size, and each type is prepared separately.
        self._raw.adapters.register_dumper(int, Int8BinaryDumper)
        settings = {
            **_SESSION,
            "search_path": f'"{address.schema}", pg_temp',
            "lock_timeout": str(max(1, round(timeout * 1000))),  # 0 would mean for ever
        }
        try:
            self._check_server()
            self.exchange(
                [*(("SELECT set_config(?, ?, false)", pair) for pair in settings.items()), (_DURABLE, ())]
            )
        except BaseException:
            self.close()
            raise

    def _check_server(self) -> None:
        if self._raw.info.server_version < 15_00_00:
            raise StorageError(f"{self._name}: memstore needs PostgreSQL 15 or later")
        # SQL_ASCII converts nothing, so UTF-8 passes through it whole.
        if (encoding := self._raw.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
            raise StorageError(
                f"{self._name}: the database's encoding is {encoding}, which cannot hold every name; "
                "use one made with ENCODING 'UTF8'"
            )

    @property
    def is_idle(self) -> bool:
        return self._raw.pgconn.transaction_status == TransactionStatus.IDLE

    def exchange(self, statements: Sequence[Statement]) -> list[Row]:
        """Run the statements, stopping at the first that fails. Returns the rows of the last."""
        errors: list[psycopg.Error] = []
        cursor = self._raw.cursor(binary=True)
        try:
            if len(statements) == 1:
                cursor.execute(_numbered(statements[0][0]), statements[0][1])
            else:
                with self._raw.pipeline():
                    try:
                        for sql, params in statements:
                            cursor.execute(_numbered(sql), params)
                    except psycopg.Error as error:
                        errors.append(error)
            if not errors:
                return cursor.fetchall() if cursor.rownumber is not None else []
        except psycopg.Error as error:
            errors.append(error)
        raise translate(errors[0], self._name, connection_lost=self._raw.closed)

    def roll_back(self) -> None:
        if not self.is_idle:
            # Past psycopg, which forgets its prepared statements when it sees a rollback.
            with suppress(psycopg.Error):
                self._raw.pgconn.exec_(b"ROLLBACK")

    def close(self) -> None:
        self._raw.close()
