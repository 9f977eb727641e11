"""An embedded memory store for AI agents that refuses a sensitive memory unless it is governed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from memstore.errors import (
    AdmissionRefused,
    ApprovalRequired,
    CallBlocked,
    CallDenied,
    ConfigurationError,
    DetectorUnavailable,
    GrantNotFound,
    InvalidInput,
    InvalidMemory,
    MemoryNotFound,
    MemstoreError,
    MissingExtra,
    NotAStore,
    OutcomeUnknown,
    PermissionDenied,
    RequestNotFound,
    StorageError,
    StoreCorrupt,
    StoreFull,
    StoreLocked,
    StoreReadOnly,
    StoreUnreachable,
    VersionConflict,
    WrongKey,
)

if TYPE_CHECKING:
    from memstore.actions import Action
    from memstore.admission.decision import Decision, Mode, Outcome
    from memstore.admission.gate import Gate
    from memstore.authorize.grant import Grant
    from memstore.authorize.request import ApprovalRequest
    from memstore.authorize.role import RoleProfile
    from memstore.authorize.verdict import Authorization, Verdict
    from memstore.detect.finding import Extent, Finding
    from memstore.recall.results import Hit, Recall
    from memstore.store.agent import Agent, guard
    from memstore.store.asynchronous import AsyncAgent, AsyncStore
    from memstore.store.host import Store
    from memstore.stored import StoredMemory

# Loaded on first use, so that `memstore --help` does not wait for NumPy and the detectors.
_LAZY = {
    "Action": "memstore.actions",
    "Agent": "memstore.store.agent",
    "AsyncAgent": "memstore.store.asynchronous",
    "AsyncStore": "memstore.store.asynchronous",
    "ApprovalRequest": "memstore.authorize.request",
    "Authorization": "memstore.authorize.verdict",
    "Decision": "memstore.admission.decision",
    "Extent": "memstore.detect.finding",
    "Finding": "memstore.detect.finding",
    "Gate": "memstore.admission.gate",
    "Grant": "memstore.authorize.grant",
    "Hit": "memstore.recall.results",
    "Mode": "memstore.admission.decision",
    "Outcome": "memstore.admission.decision",
    "Recall": "memstore.recall.results",
    "RoleProfile": "memstore.authorize.role",
    "Store": "memstore.store.host",
    "StoredMemory": "memstore.stored",
    "Verdict": "memstore.authorize.verdict",
    "guard": "memstore.store.agent",
}

__all__ = [
    "Action",
    "AdmissionRefused",
    "Agent",
    "ApprovalRequest",
    "ApprovalRequired",
    "AsyncAgent",
    "AsyncStore",
    "Authorization",
    "CallBlocked",
    "CallDenied",
    "ConfigurationError",
    "Decision",
    "DetectorUnavailable",
    "Extent",
    "Finding",
    "Gate",
    "Grant",
    "GrantNotFound",
    "Hit",
    "InvalidInput",
    "InvalidMemory",
    "MemoryNotFound",
    "MemstoreError",
    "MissingExtra",
    "Mode",
    "NotAStore",
    "Outcome",
    "OutcomeUnknown",
    "PermissionDenied",
    "Recall",
    "RequestNotFound",
    "RoleProfile",
    "StorageError",
    "Store",
    "StoreCorrupt",
    "StoreFull",
    "StoreLocked",
    "StoreReadOnly",
    "StoreUnreachable",
    "StoredMemory",
    "Verdict",
    "VersionConflict",
    "WrongKey",
    "guard",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'memstore' has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)

    def __dir__() -> list[str]:
        return __all__
