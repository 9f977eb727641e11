"""`verify` reads everything, so it runs when asked, beside the requests, and its last result is kept."""

import threading
from datetime import UTC, datetime
from typing import NamedTuple

from memstore.errors import MemstoreError
from memstore.store.host import Store
from memstore.store.results import Verification
from memstore.web.origins import log_failure

# Long enough for a small store's result to be on the next screen.
_WAIT_SECONDS = 3


class Check(NamedTuple):
    """One run of `verify`: its result, or why there is none."""

    by: str
    at: datetime
    result: Verification | None = None
    failure: str = "it stopped with an error"


class Verifier:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._thread: threading.Thread | None = None
        # That of the last sound run, so that the next one also finds a log that has been cut since.
        self._head: str | None = None
        self.last: Check | None = None

    @property
    def is_running(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    def run(self, by: str) -> None:
        with self._lock:
            if not (self._thread and self.is_running):
                self._thread = threading.Thread(target=self._check, args=[by], daemon=True)
                self._thread.start()
        self._thread.join(_WAIT_SECONDS)

    def _check(self, by: str) -> None:
        check = Check(by, datetime.now(UTC))
        try:
            check = check._replace(result=self._store.verify(head=self._head))
        except MemstoreError as error:
            check = check._replace(failure=str(error))
        except Exception as error:
            log_failure(error)
        self._head = check.result.head if check.result else self._head
        self.last = check
