"""Every error that memstore raises. No message holds a memory's text or a value."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from memstore.admission.decision import Decision
    from memstore.model.actions import Authorization


class MemstoreError(Exception):
    """The base of every error."""


class InvalidInput(MemstoreError, ValueError):
    """An argument or a file is malformed, or past a stated limit."""


class UnknownNamespace(InvalidInput):
    """A namespace was never used, and looks like a misspelling of `similar`."""

    def __init__(self, similar: str) -> None:
        super().__init__(similar)
        self.similar = similar

    def __str__(self) -> str:
        return f"no such namespace; did you mean `{self.similar}`? If not, use --force (force=True)"


class AdmissionRefused(MemstoreError):
    """The gate refused a write. `decision` says why, and `decision.fix` how to get it in."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision.summary())
        self.decision = decision

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.decision,)


class InvalidMemory(AdmissionRefused, InvalidInput):
    """A write was refused because it is not a well-formed memory."""


class MemoryNotFound(MemstoreError, LookupError):
    """No memory has that id in that namespace."""


class ValueNotFound(MemoryNotFound):
    """A ref stands for no value that the caller can reach: it was changed, erased, held or has expired."""


class VersionConflict(MemstoreError):
    """The memory changed after the version that the caller read."""


class PermissionDenied(MemstoreError):
    """An agent handle asked for something that its host has not allowed."""


class CallDenied(PermissionDenied):
    """A guarded tool was not run, or a memory not revealed. `authorization` says why."""

    def __init__(self, authorization: Authorization) -> None:
        super().__init__(authorization.summary())
        self.authorization = authorization

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.authorization,)


class ApprovalRequired(CallDenied):
    """The call can be made again once the host has approved the request `request_id`."""

    @property
    def request_id(self) -> str:
        return self.authorization.request_id or ""


class CallBlocked(CallDenied):
    """The call was blocked or rejected, and no request is waiting for the host."""


class GrantRefused(PermissionDenied):
    """A signed grant is forged, stale, meant for another store, or wider than its issuer may give."""


class GrantNotFound(MemstoreError, LookupError):
    """No grant has that id, or no trusted issuer that name."""


class RequestNotFound(MemstoreError, LookupError):
    """No pending approval request has that id."""


class ConfigurationError(MemstoreError):
    """The mode, rules or detectors are invalid, or differ from those saved in the store."""


class DetectorUnavailable(ConfigurationError):
    """A required detector cannot run in this process."""


class EmbeddingFailed(MemstoreError):
    """The embedder raised, or gave something other than one vector for each text. Nothing was written."""


class MissingExtra(MemstoreError, ImportError):
    """An optional dependency is not installed."""

    @classmethod
    def named(cls, extra: str) -> MissingExtra:
        return cls(f"this needs the `{extra}` extra: in a clone of memstore, run pip install '.[{extra}]'")


class WrongKey(MemstoreError):
    """The encryption key is missing, malformed, or not this store's."""


class StorageError(MemstoreError):
    """The database could not do what was asked."""


class NotAStore(StorageError):
    """The file is not a memstore database, or is from a newer format. It was left untouched."""


class StoreLocked(StorageError):
    """Another connection held the write lock for longer than the timeout."""


class StoreFull(StorageError):
    """The disk, or a quota, is full."""


class StoreReadOnly(StorageError):
    """The database may not be written."""


class StoreCorrupt(StorageError):
    """The database is truncated or damaged."""


class StoreUnreachable(StorageError):
    """The database server does not answer."""


class OutcomeUnknown(StorageError):
    """The server went away during a commit, and did not come back in time to say whether it was made."""
