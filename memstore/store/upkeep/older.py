"""Read a store that an earlier release wrote, and leave it in its format.

An upgrade locks that release's processes out, which no command should do just by looking. So a temporary
copy is upgraded and read. A read that must be logged, such as an export, is logged in the store itself:
the log is the same in every format.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property

from memstore.storage.backend import Claim
from memstore.storage.copying import temporary_copy
from memstore.storage.log import Head, Log
from memstore.storage.schema import format_version
from memstore.storage.state import read_state
from memstore.store.core.engine import Engine
from memstore.store.core.session import Session
from memstore.store.upkeep.upgrade import is_current, upgrade


def as_it_is(engine: Engine) -> Engine:
    """For a caller that only reads: any change that it made to an older store would be lost."""
    is_older = engine.backend.format() < format_version() or not is_current(engine.configuration)
    return OlderStore(engine) if is_older else engine


def upgraded(engine: Engine) -> Engine:
    return engine.copy if isinstance(engine, OlderStore) else engine


class OlderStore(Engine):
    """Its `backend` is the store itself, and its sessions are on the copy."""

    copied_head: Head

    def __init__(self, opened: Engine) -> None:
        vars(self).update(vars(opened))

    @cached_property
    def copy(self) -> Engine:
        """Made on first use, since a backup and a query of the log need none."""
        copy = Engine(temporary_copy(self.backend), None, self.callables)
        copy.ciphers = self.ciphers
        with copy.reading() as session:
            self.copied_head = session.log.head
        upgrade(copy)
        return copy

    def reading(self) -> AbstractContextManager[Session]:  # type: ignore[override]
        return self.copy.reading()

    @contextmanager
    def writing(self, claim: Claim | None = None) -> Iterator[Session]:
        with self.copy.writing(claim) as session:
            yield session
        if reads := session.log.reads():
            with self.backend.write() as tx:
                log = Log(tx, read_state(tx).head, session.now)
                for entry in reads:
                    log.append_row(entry)

    def close(self) -> None:
        if "copy" in vars(self):
            self.copy.backend.close()
        self.backend.close()
