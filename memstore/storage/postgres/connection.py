"""One connection to PostgreSQL, which runs any number of statements in one round trip.

It leaves nothing in the server's session, not even a prepared statement. docs/architecture.md says why it
uses psycopg's `pq` layer and not its pipeline.
"""

import os
import re
import selectors
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count
from weakref import WeakSet

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus, Format
from psycopg.types.numeric import Int8BinaryDumper

from memstore.storage.backend import Row
from memstore.storage.postgres.errors import translate
from memstore.storage.postgres.session import Statement, connect, server_is_silent
from memstore.storage.postgres.url import Address

# After this long without a word, ask whether the server is busy or gone.
QUIET_SECONDS = 3.0
# A pooler ends the server's session if its client leaves before the last answer.
_GOODBYE_SECONDS = 0.5
# select() cannot watch a descriptor above 1,023, and Windows has no poll().
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
_open_connections: "WeakSet[Connection]" = WeakSet()


@lru_cache(maxsize=500)
def numbered(sql: str) -> bytes:
    """`?` as `$1`, `$2`, ..., outside quotes."""
    numbers = count(1)
    return re.sub(r"""'[^']*'|"[^"]*"|(\?)""", lambda m: f"${next(numbers)}" if m[1] else m[0], sql).encode()


class Connection:
    """Any failure closes it, which rolls its transaction back and leaves no half-read pipeline."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._raw = connect(address)
        self._pq = self._raw.pgconn
        self.socket = self._pq.socket
        _open_connections.add(self)
        # By default an int's type depends on its size, and a sum of two small ones could overflow.
        self._raw.adapters.register_dumper(int, Int8BinaryDumper)
        self._adapt = Transformer(self._raw)
        self._is_rolling_back = False
        self._selector = _Selector()
        self._selector.register(self.socket, selectors.EVENT_READ)
        self._pq.enter_pipeline_mode()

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
            self._send([("ROLLBACK", ())])
            self._is_rolling_back = True
        except psycopg.Error:
            pass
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
        _open_connections.discard(self)
        self._raw.close()

    def disown(self) -> None:
        """Close a forked child's copy without a word to the server, whose session is the parent's."""
        if not self._raw.closed:
            with suppress(OSError), open(os.devnull, "rb") as nothing:  # noqa: PTH123
                os.dup2(nothing.fileno(), self.socket, inheritable=False)
                self._is_rolling_back = False
                self.close()


def _disown_all() -> None:
    # At once, and not on first use: while a child has the socket, a parent that dies keeps its locks.
    for connection in list(_open_connections):
        connection.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
