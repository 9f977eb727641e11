"""Find out what became of a commit whose acknowledgement was lost."""

import time
from contextlib import suppress

from memstore.errors import OutcomeUnknown, StorageError, StoreUnreachable
from memstore.storage.backend import Backend
from memstore.storage.log import Head, holds_entry
from memstore.store.session import Session

_RETRY_SECONDS = 0.1


def settle(backend: Backend, session: Session, unknown: OutcomeUnknown) -> None:
    """Return if the session's commit was made, and otherwise raise what is known of it."""
    logged = session.log.head != session.state.head
    committed = _was_committed(backend, session.log.head) if logged else None
    if committed is None:
        raise unknown
    if not committed:
        raise StoreUnreachable(f"{backend.name}: the connection was lost; nothing was written") from None


def _was_committed(backend: Backend, last_entry: Head) -> bool | None:
    """Whether the log has the transaction's last entry. None if the server cannot say within the timeout.

    It asks under the write lock, so a commit that was still on its way has ended by then. The server's own
    transaction ids would not do: after a crash, one that never reached the disk is given out again.
    """
    deadline = time.monotonic() + backend.timeout
    while True:
        with suppress(StorageError), backend.write() as tx:
            return holds_entry(tx, last_entry)
        if time.monotonic() >= deadline:
            return None
        time.sleep(_RETRY_SECONDS)
