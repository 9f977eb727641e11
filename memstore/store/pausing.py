"""For an agent framework's adapter: a key for each call of a guarded tool, and answers by that key.

A framework may repeat a call whenever its run is resumed, in any process. So nothing is kept here. The
wrapper derives the same key each time, and the store knows whether that call waits, ran or was rejected.
"""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from memstore.model.errors import CallDenied, InvalidInput, RequestNotFound, ValueNotFound
from memstore.storage.backend import ALL_CALLS
from memstore.store.attribution import Setting
from memstore.store.calls import (
    ALREADY_MADE,
    Ask,
    current_ask,
    current_conversation,
    erase_expired_requests,
    erase_request,
)
from memstore.store.host import Store

__all__ = ["TOLD", "Approvals", "Ask", "Setting", "asking", "call_key", "not_run", "require_guarded"]
__all__ += ["current_ask", "current_conversation"]

# The errors that an adapter passes to the model as the tool's result, so that the run goes on.
TOLD = (CallDenied, ValueNotFound)


def require_guarded(*functions: Callable[..., Any]) -> None:
    if not all(hasattr(function, "request_approval") for function in functions):
        raise InvalidInput("this needs a function that `guard` has decorated")


def call_key(*parts: object) -> str:
    """32 hex digits, from the conversation and whatever tells one of its calls from the others."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def asking(ask: Ask) -> Setting:
    """Inside, a guarded function's call is this one."""
    return Setting(current_ask, ask)


def not_run(error: Exception) -> str:
    if isinstance(error, CallDenied) and ALREADY_MADE in error.authorization.reasons:
        return "Not run again. This call was already started once, and its result was not kept."
    return f"Not run. {error}"


class Approvals:
    """Saves, as the host's answer, the decision that a paused run is resumed with."""

    def __init__(self, store: Store) -> None:
        self._store = getattr(store, "sync", store)
        if not isinstance(self._store, Store):
            raise InvalidInput("approvals are recorded by the host, so this needs the Store, not an agent")
        self._engine = self._store._engine

    def approve(self, request_id: str) -> None:
        with suppress(RequestNotFound):  # it has expired or has been answered, which the call finds out
            self._store.approve_request(request_id)

    def reject(self, key: str) -> None:
        """Unless the call has run. Its request may have expired, or been approved."""
        with self._engine.writing(ALL_CALLS) as session:
            erase_expired_requests(session)
            for row in session.requests.with_key(key):
                erase_request(session, row, "rejected")
            if not session.requests.outcome(key):
                session.requests.settle(key, "rejected")

    def is_waiting(self, key: str) -> bool:
        with self._engine.reading() as session:
            return any(row.expires_at > session.now for row in session.requests.with_key(key))

    def known_key(self, start: str) -> str | None:
        with self._engine.reading() as session:
            return session.requests.known_key(start)

    def reopen(self, key: str) -> None:
        """The function itself paused the run, and must be entered again. A grant can allow that."""
        with self._engine.writing(ALL_CALLS) as session:
            if session.requests.outcome(key) == "granted":
                session.requests.settle(key, None)
