"""A framework's pause and the store's approval request, kept as one thing."""

from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from memstore.errors import CallDenied, InvalidInput, RequestNotFound, ValueNotFound
from memstore.store.host import Store
from memstore.store.results import Waiting

# What a model is told, in place of ending its run.
TOLD = (CallDenied, ValueNotFound)

_MOST_REMEMBERED = 10_000


class Approvals:
    """Answers requests as the host, on the word of whoever resumes the framework's run."""

    def __init__(self, store: Store) -> None:
        self._store = getattr(store, "sync", store)
        if not isinstance(self._store, Store):
            raise InvalidInput("approvals are recorded by the host, so this needs the Store, not an agent")
        # By the framework's id for a call. A refused call is never run, so only this ties it to its request.
        self._paused: OrderedDict[str, str] = OrderedDict()

    @staticmethod
    def check(function: Callable[..., Any]) -> None:
        if not hasattr(function, "request_approval"):
            raise InvalidInput("this needs a function that `guard` has decorated")

    def waiting(self, function: Any, call_id: str | None, /, *args: Any, **kwargs: Any) -> Waiting | None:
        """The request that this call must pause for, if any. A blocked one says so when it is made."""
        try:
            waiting: Waiting | None = function.request_approval(*args, **kwargs)
        except ValueNotFound:
            return None
        if waiting and call_id:
            self._paused[call_id] = waiting.request_id
            if len(self._paused) > _MOST_REMEMBERED:
                self._paused.popitem(last=False)
        return waiting

    def answer(self, request_id: str, *, approved: bool, call_id: str | None = None) -> None:
        self._paused.pop(call_id or "", None)
        with suppress(RequestNotFound):  # somebody answered it in the store first, and that stands
            (self._store.approve_request if approved else self._store.reject_request)(request_id)

    def reject_where(self, was_refused: Callable[[str], bool]) -> None:
        for call_id, request_id in list(self._paused.items()):
            if was_refused(call_id):
                self.answer(request_id, approved=False, call_id=call_id)

    @staticmethod
    def not_run(error: Exception) -> str:
        return f"Not run. {error}"
