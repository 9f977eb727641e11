"""One connection to PostgreSQL, which runs any number of statements in one round trip.

It uses psycopg's `pq` layer and not its cursors. Those cannot give up on a server that has gone silent,
log the errors of a pipeline with the rows that they quote, and cost time while the write lock is held.
"""

import os
import re
import selectors
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from weakref import WeakSet

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus, Format
from psycopg.types.numeric import Int8BinaryDumper

from memstore.storage.backend import Row
from memstore.storage.postgres.errors import translate
from memstore.storage.postgres.session import Statement, connect, server_is_silent, session_settings
from memstore.storage.postgres.url import Address

# After this long without a word, ask whether the server is busy or gone.
QUIET_SECONDS = 3.0
_MOST_PREPARED = 250
# select() cannot watch a descriptor above 1,023, and Windows has no poll().
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
_open_connections: "WeakSet[Connection]" = WeakSet()


def _numbered(sql: str) -> bytes:
    """`?` as `$1`, `$2`, ..., outside quotes."""
    numbers = count(1)
    return re.sub(r"""'[^']*'|"[^"]*"|(\?)""", lambda m: f"${next(numbers)}" if m[1] else m[0], sql).encode()


class Connection:
    """Any failure closes it, which rolls its transaction back and leaves no half-read pipeline."""

    def __init__(self, address: Address, timeout: float) -> None:
        self._address = address
        self._raw = connect(address)
        self._pq = self._raw.pgconn
        self.socket = self._pq.socket
        _open_connections.add(self)
        # By default an int's type depends on its size, and each type would be prepared separately.
        self._raw.adapters.register_dumper(int, Int8BinaryDumper)
        self._adapt = Transformer(self._raw)
        self._prepared: dict[tuple[str, tuple[int, ...] | None], bytes] = {}
        self._unanswered = 0
        self._selector = _Selector()
        self._selector.register(self.socket, selectors.EVENT_READ)
        self._pq.enter_pipeline_mode()
        self.exchange(session_settings(address, timeout))

    @property
    def is_reusable(self) -> bool:
        """The server keeps each prepared statement until the connection ends."""
        return not self._raw.closed and len(self._prepared) < _MOST_PREPARED

    def exchange(self, statements: Sequence[Statement], *, wait: bool = True) -> list[Row]:
        """Run the statements, stopping at the first that fails. Returns the rows of the last.

        With `wait` False, the answer is left for the next exchange to read.
        """
        try:
            self._send(statements)
            return self._receive() if wait else []
        except psycopg.Error as error:
            failure = translate(error, self._address.name)
            self.close()
        except BaseException:
            self.close()
            raise
        raise failure

    def _send(self, statements: Sequence[Statement]) -> None:
        pq, adapt = self._pq, self._adapt
        for sql, params in statements:
            values = adapt.dump_sequence(params, [PyFormat.AUTO] * len(params))
            name = self._prepared.get((sql, adapt.types))
            if name is None:
                name = self._prepared[sql, adapt.types] = b"s%d" % len(self._prepared)
                pq.send_prepare(name, _numbered(sql), adapt.types)
            pq.send_query_prepared(name, values, adapt.formats, Format.BINARY)
        pq.pipeline_sync()
        self._unanswered += 1
        while pq.flush():
            # The server stops reading while its own answers go unread.
            self._wait(selectors.EVENT_READ | selectors.EVENT_WRITE)

    def _receive(self) -> list[Row]:
        pq, last = self._pq, None
        while self._unanswered:
            while pq.is_busy():
                self._wait(selectors.EVENT_READ)
            result = pq.get_result()
            if result is None:  # between two statements
                if self._raw.closed:
                    raise psycopg.OperationalError
            elif result.status == ExecStatus.PIPELINE_SYNC:
                self._unanswered -= 1
            elif result.status == ExecStatus.FATAL_ERROR:
                raise psycopg.errors.error_from_result(result)
            else:
                last = result
        if last is None or not last.ntuples:
            return []
        self._adapt.set_pgresult(last)
        return self._adapt.load_rows(0, last.ntuples, tuple)

    def _wait(self, events: int) -> None:
        self._selector.modify(self.socket, events)
        while not self._selector.select(QUIET_SECONDS):
            if server_is_silent(self._address) and not self._selector.select(0):
                raise psycopg.OperationalError
        self._pq.consume_input()

    def close(self) -> None:
        _open_connections.discard(self)
        self._raw.close()

    def disown(self) -> None:
        """Close a forked child's copy without a word to the server, whose session is the parent's."""
        if not self._raw.closed:
            with suppress(OSError), open(os.devnull, "rb") as nothing:  # noqa: PTH123
                os.dup2(nothing.fileno(), self.socket, inheritable=False)
                self.close()


def _disown_all() -> None:
    # At once, and not on first use: while a child has the socket, a parent that dies keeps the write lock.
    for connection in list(_open_connections):
        connection.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_all)
