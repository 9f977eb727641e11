"""Connect to PostgreSQL, run a batch of statements in one round trip, and turn failures into our errors.

A connection leaves nothing in the server's session, not even a prepared statement, so it works behind a
pooler. It uses psycopg's `pq` layer, since psycopg's own pipeline waits for ever on a server that has gone
silent, and sends each statement by itself.
"""

import os
import re
import selectors
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import ExecStatus, Format
from psycopg.types.numeric import Int8BinaryDumper

from memstore.forks import Watcher, no_fork
from memstore.model import errors
from memstore.storage.backend import Row

DEFAULT_SCHEMA = "memstore"


@dataclass(frozen=True, slots=True)
class Address:
    """A store's URL, split into the `options` that connect and a `name` that is safe to print."""

    # Built from the parts that are known to be harmless, so no spelling of a password gets in.
    name: str
    schema: str
    names_schema: bool
    options: dict[str, str] = field(repr=False)


def parse_url(url: str) -> Address:
    """A libpq URL, with one parameter of our own: `schema`."""
    # libpq would take the rest of such a password for the host or the database, and print it.
    if not re.fullmatch(r"[a-z]+://(?:[^@/?]*@)?[^@]*", url):
        raise errors.InvalidInput("in a URL's user, password or options, write @ as %40, / as %2F, ? as %3F")
    base, _, query = url.partition("?")
    parameters = [pair for pair in query.split("&") if pair]
    schemas = [unquote(pair.removeprefix("schema=")) for pair in parameters if pair.startswith("schema=")]
    others = "&".join(pair for pair in parameters if not pair.startswith("schema="))
    options = None
    with suppress(psycopg.Error, UnicodeError):  # its message quotes the URL
        options = {key: str(value) for key, value in conninfo_to_dict(f"{base}?{others}").items()}
    if options is None or not re.fullmatch(r"[0-9]{0,5}(,[0-9]{0,5})*", options.get("port", "")):
        raise errors.InvalidInput(
            "the URL is malformed or has an unknown parameter; "
            "the form is postgresql://USER:PASSWORD@HOST:PORT/DATABASE?schema=NAME"
        )
    if len(schemas) > 1 or not all(re.fullmatch(r"(?!pg_)[a-z_][a-z0-9_]{0,62}", name) for name in schemas):
        raise errors.InvalidInput(
            "a URL names one `schema`: up to 63 of a-z, 0-9 and `_`, not starting with a digit or `pg_`"
        )
    user = f"{options['user']}@" if "user" in options else ""
    port = f":{options['port']}" if "port" in options else ""
    name = f"postgresql://{user}{options.get('host', '')}{port}/{options.get('dbname', '')}"
    if schemas:
        return Address(f"{name}?schema={schemas[0]}", schemas[0], True, options)
    return Address(name, DEFAULT_SCHEMA, False, options)


_CORRUPT = (errors.StoreCorrupt, "the database is damaged; restore a backup")
_ALTERED = (errors.StoreCorrupt, "one of the store's tables was dropped or altered; restore a backup")
_BY_SQLSTATE: dict[str, tuple[type[errors.StorageError], str]] = {
    "25006": (errors.StoreReadOnly, "the server is read-only, or is a standby"),
    "40P01": (errors.StoreLocked, "deadlocked with another connection; nothing was written"),
    "42501": (errors.StoreReadOnly, "this database role lacks the privilege for that; nothing was written"),
    "42703": _ALTERED,
    "42P01": _ALTERED,
    "53100": (errors.StoreFull, "the server's disk is full; nothing was written"),
    "55P03": (errors.StoreLocked, "locked by another connection for longer than the timeout"),
    "57014": (errors.StorageError, "the server cancelled a statement (see its statement_timeout)"),
    "XX001": _CORRUPT,
    "XX002": _CORRUPT,
}


def translate(error: psycopg.Error, name: str) -> errors.StorageError:
    """Raise the result outside the `except` block, so that psycopg's error is not its context.

    The server's messages quote rows and parameters, and psycopg's errors carry the password.
    """
    if error.sqlstate is None and isinstance(error, psycopg.DataError | psycopg.ProgrammingError):
        return errors.StorageError(f"{name}: PostgreSQL cannot hold a value, such as a name with a NUL")
    # Only a plain ERROR leaves the session alive, and so proves that nothing after it was run.
    if error.sqlstate is None or error.diag.severity_nonlocalized != "ERROR":
        return errors.StoreUnreachable(f"{name}: the connection to the server was lost; nothing was written")
    if known := _BY_SQLSTATE.get(error.sqlstate or ""):
        return known[0](f"{name}: {known[1]}")
    if constraint := error.diag.constraint_name:
        return errors.StorageError(f"{name}: the constraint {constraint} refused a row; nothing was written")
    return errors.StorageError(
        f"{name}: the database refused a statement ({type(error).__name__}, {error.sqlstate})"
    )


def translate_connecting(error: psycopg.Error | UnicodeError, name: str) -> errors.StoreUnreachable:
    """Before there is a session, a message has no row to quote, and only its text tells the cause."""
    if isinstance(error, UnicodeError):
        return errors.StoreUnreachable(f"{name}: cannot connect: the host's name is malformed")
    reason = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()
    return errors.StoreUnreachable(f"{name}: cannot connect: {reason}")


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
    # With these it reads all the steps of runs again for each one that it follows.
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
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
        failure: errors.StorageError = translate_connecting(error, address.name)
    else:
        if not (problem := _why_unfit(connection.info)):
            return connection
        connection.close()
        failure = errors.StorageError(f"{address.name}: {problem}")
    raise failure


def _why_unfit(server: psycopg.ConnectionInfo) -> str | None:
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


# After this long with no answer, ask whether the server is busy or gone.
QUIET_SECONDS = 3.0
# A pooler ends the server's session if its client leaves before the last answer.
_GOODBYE_SECONDS = 0.5
# select() cannot watch a descriptor above 1,023, and Windows has no poll().
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


@lru_cache(maxsize=500)
def numbered(sql: str) -> bytes:
    """`?` as `$1`, `$2`, ..., outside quotes."""
    numbers = count(1)
    return re.sub(r"""'[^']*'|"[^"]*"|(\?)""", lambda m: f"${next(numbers)}" if m[1] else m[0], sql).encode()


class Connection(Watcher):
    """Any failure closes it, which rolls its transaction back and leaves no half-read pipeline."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._raw = connect(address)
        self._pq = self._raw.pgconn
        self.socket = self._pq.socket
        # By default an int's type depends on its size, and a sum of two small ones could overflow.
        self._raw.adapters.register_dumper(int, Int8BinaryDumper)
        self._adapt = Transformer(self._raw)
        self._is_rolling_back = False
        self._selector = _Selector()
        self._selector.register(self.socket, selectors.EVENT_READ)
        self._pq.enter_pipeline_mode()
        no_fork.watch(self)

    @property
    def is_open(self) -> bool:
        return not self._raw.closed

    def exchange(self, statements: Sequence[Statement]) -> list[list[Row]]:
        """Run the statements, stopping at the first that fails. Returns the rows of each."""
        try:
            if self._is_rolling_back:
                # First, or a pooler could give the session away at that answer, with our next in it.
                self._is_rolling_back = False
                self._receive()
            self._send(statements)
            return self._receive()
        except psycopg.Error as error:
            failure = translate(error, self._address.name)
            self.close()
        except BaseException:
            self.close()
            raise
        raise failure

    def roll_back(self) -> None:
        """The answer is left for the next exchange to read, so that a reader does not wait for it."""
        try:
            with suppress(psycopg.Error):
                self._send([("ROLLBACK", ())])
                self._is_rolling_back = True
        finally:
            if not self._is_rolling_back:
                self.close()

    def _send(self, statements: Sequence[Statement]) -> None:
        pq, adapt = self._pq, self._adapt
        for sql, params in statements:
            values = adapt.dump_sequence(params, [PyFormat.AUTO] * len(params))
            pq.send_query_params(numbered(sql), values, adapt.types, adapt.formats, Format.BINARY)
        pq.pipeline_sync()
        while pq.flush():
            # The server stops reading while its own answers go unread.
            self._wait(selectors.EVENT_READ | selectors.EVENT_WRITE)

    def _receive(self) -> list[list[Row]]:
        pq, answers = self._pq, list[list[Row]]()
        while True:
            while pq.is_busy():
                self._wait(selectors.EVENT_READ)
            result = pq.get_result()
            if result is None:  # between two statements
                if self._raw.closed:
                    raise psycopg.OperationalError
            elif result.status == ExecStatus.PIPELINE_SYNC:
                return answers
            elif result.status == ExecStatus.FATAL_ERROR:
                raise psycopg.errors.error_from_result(result)
            elif result.ntuples:
                self._adapt.set_pgresult(result)
                answers.append(self._adapt.load_rows(0, result.ntuples, tuple))
            else:
                answers.append([])

    def _wait(self, events: int) -> None:
        self._selector.modify(self.socket, events)
        while not self._selector.select(QUIET_SECONDS):
            if server_is_silent(self._address) and not self._selector.select(0):
                raise psycopg.OperationalError
        self._pq.consume_input()

    def close(self) -> None:
        if self._is_rolling_back and self.is_open:
            self._selector.select(_GOODBYE_SECONDS)
        self._raw.close()

    def after_fork_in_child(self) -> None:
        """Close the child's copy without telling the server, since the session is the parent's."""
        # At once, and not on first use: while a child has the socket, a parent that dies keeps its locks.
        if not self._raw.closed:
            with suppress(OSError), open(os.devnull, "rb") as nothing:  # noqa: PTH123
                os.dup2(nothing.fileno(), self.socket, inheritable=False)
                self._is_rolling_back = False
                self.close()
