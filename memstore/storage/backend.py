"""What the store needs from a database."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, NamedTuple, Protocol

Row = tuple[Any, ...]
# The one table that it reads, its SQL and its values.
Query = tuple[str, str, Row]
# Where a held memory or a request stands in its queue: its `queued`, and its row of `contents`.
Position = tuple[int, int]
Location = str | os.PathLike[str]

DEFAULT_TIMEOUT = 15.0


class Claim(NamedTuple):
    """The part of a store that a write needs to itself. One that claims nothing only adds to the log."""

    # Their memories and their index, and with `calls` their requests.
    namespaces: Collection[str] = ()
    # It decides tool calls, so meanwhile no memory is erased and no policy changes. "one" goes on beside
    # other calls, and reserves the grants that it spends. "all" has every request and grant to itself.
    calls: Literal["one", "all"] | None = None
    # Hints that save round trips: how many rows of `contents` it will add, and what it will ask first.
    docs: int = 0
    foreseen: Iterable[Query] = ()


LOG_ONLY, ONE_CALL, ALL_CALLS = Claim(), Claim(calls="one"), Claim(calls="all")


class Sharing(Protocol):
    """What a write leaves to the database when others go on beside it."""

    claim: Claim

    def doc_numbers(self) -> Iterator[int]:
        """Unused numbers for rows of `contents`, rising."""

    def wait_for_calls(self) -> None:
        """Have the commit wait for the writes that claim `calls`."""

    def reserve(self, grant_ids: Collection[str]) -> None:
        """Keep others from spending these. Only once for each call, or two calls could deadlock."""

    def after_chain(self, sql: str, params: Row) -> None:
        """Run a statement once the log is locked, and so in the order in which writes commit."""

    def chain(self, entries: Sequence[Row]) -> list[Row]:
        """Add log entries at the commit, after which the list holds the (seq, hash) of each.

        An entry is its other columns, and then the end of the text that is hashed: all that follows `seq`.
        """


class Transaction(Protocol):
    """Runs portable SQL with `?` placeholders."""

    # None in a read, and in a write that is the only one.
    sharing: Sharing | None

    def all(self, sql: str, params: Sequence[Any] = ()) -> list[Row]: ...

    def run(self, sql: str, params: Sequence[Any] = (), /) -> object: ...

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]], /) -> object: ...


class Backend(Protocol):
    """Safe across threads. Every failure is a `StorageError`."""

    # The location, fit to print.
    name: str
    # How many seconds a write waits for another.
    timeout: float
    # Whether an erasure needs a `purge` to finish it.
    keeps_old_pages: bool

    def format(self) -> int:
        """The format version of its tables. Opening a store leaves that as it is."""

    def migrate(self) -> None:
        """Bring the tables to the current format, after which no older release can open them."""

    def read(self) -> AbstractContextManager[Transaction]:
        """One consistent snapshot."""

    def write(self, claim: Claim | None = None) -> AbstractContextManager[Transaction]:
        """The only writer of what it claims, by default everything; durable if it ends without an error.

        After any error but `OutcomeUnknown`, nothing was written. A statement's error may come late:
        from a later call, or from the commit.
        """

    def purge(self, *, wait: bool) -> bool:
        """Drop the database's own copies of overwritten data. False if a reader still needs them."""

    def compact(self) -> None:
        """Rewrite the database without its free space."""

    def damage(self) -> list[str]:
        """What the database's own integrity check finds."""

    def close(self) -> None: ...
