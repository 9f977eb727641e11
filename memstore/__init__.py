"""An embedded memory store for AI agents that refuses a sensitive memory unless it is governed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from memstore.model.errors import (
    AdmissionRefused,
    ApprovalRequired,
    CallBlocked,
    CallDenied,
    ConfigurationError,
    DetectorUnavailable,
    EmbeddingFailed,
    GrantNotFound,
    GrantRefused,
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
    UnknownNamespace,
    ValueNotFound,
    VersionConflict,
    WrongKey,
)

if TYPE_CHECKING:
    from memstore.admission.decision import Decision, Mode, Outcome, Violation
    from memstore.admission.gate import Gate
    from memstore.authorize.call import ApprovalRequest
    from memstore.authorize.grant import Grant, ListedGrant
    from memstore.authorize.issuer import Issuer, sign_grant
    from memstore.authorize.role import RoleProfile
    from memstore.detect.finding import Extent, Finding
    from memstore.model.actions import Action, Authorization, Verdict
    from memstore.model.fields import EditedFields, GovernsFields, NewFields, Put, StoredMemory, ValueRef
    from memstore.recall.results import Hit, Recall
    from memstore.storage.log import LogEntry
    from memstore.storage.waivers import LearnedWaiver
    from memstore.store.agent import Agent, Keyed, guard
    from memstore.store.asynchronous import AsyncAgent, AsyncStore
    from memstore.store.host import Store
    from memstore.store.results import (
        Answered,
        Erasure,
        Found,
        HeldMemory,
        Lifted,
        Listing,
        OutcomeCount,
        Page,
        Place,
        Rescan,
        Verification,
        Waiting,
    )
    from memstore.store.viewer import Viewer

# Loaded on first use, so that `memstore --help` does not wait for NumPy and the detectors.
_LAZY = {
    "Action": "memstore.model.actions",
    "Agent": "memstore.store.agent",
    "Answered": "memstore.store.results",
    "ApprovalRequest": "memstore.authorize.call",
    "AsyncAgent": "memstore.store.asynchronous",
    "AsyncStore": "memstore.store.asynchronous",
    "Authorization": "memstore.model.actions",
    "Decision": "memstore.admission.decision",
    "EditedFields": "memstore.model.fields",
    "Erasure": "memstore.store.results",
    "Found": "memstore.store.results",
    "Listing": "memstore.store.results",
    "Extent": "memstore.detect.finding",
    "Finding": "memstore.detect.finding",
    "Gate": "memstore.admission.gate",
    "GovernsFields": "memstore.model.fields",
    "Grant": "memstore.authorize.grant",
    "HeldMemory": "memstore.store.results",
    "Hit": "memstore.recall.results",
    "Issuer": "memstore.authorize.issuer",
    "Keyed": "memstore.store.agent",
    "LearnedWaiver": "memstore.storage.waivers",
    "Lifted": "memstore.store.results",
    "ListedGrant": "memstore.authorize.grant",
    "LogEntry": "memstore.storage.log",
    "Mode": "memstore.admission.decision",
    "NewFields": "memstore.model.fields",
    "Outcome": "memstore.admission.decision",
    "OutcomeCount": "memstore.store.results",
    "Page": "memstore.store.results",
    "Place": "memstore.store.results",
    "Put": "memstore.model.fields",
    "Recall": "memstore.recall.results",
    "Rescan": "memstore.store.results",
    "RoleProfile": "memstore.authorize.role",
    "Store": "memstore.store.host",
    "StoredMemory": "memstore.model.fields",
    "ValueRef": "memstore.model.fields",
    "Verdict": "memstore.model.actions",
    "Verification": "memstore.store.results",
    "Viewer": "memstore.store.viewer",
    "Violation": "memstore.admission.decision",
    "Waiting": "memstore.store.results",
    "guard": "memstore.store.agent",
    "sign_grant": "memstore.authorize.issuer",
}

__all__ = [
    "Action",
    "AdmissionRefused",
    "Agent",
    "Answered",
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
    "EditedFields",
    "EmbeddingFailed",
    "Erasure",
    "Extent",
    "Finding",
    "Found",
    "Gate",
    "GovernsFields",
    "Grant",
    "GrantNotFound",
    "GrantRefused",
    "HeldMemory",
    "Hit",
    "InvalidInput",
    "InvalidMemory",
    "Issuer",
    "Keyed",
    "LearnedWaiver",
    "Lifted",
    "ListedGrant",
    "Listing",
    "LogEntry",
    "MemoryNotFound",
    "MemstoreError",
    "MissingExtra",
    "Mode",
    "NewFields",
    "NotAStore",
    "Outcome",
    "OutcomeCount",
    "OutcomeUnknown",
    "Page",
    "PermissionDenied",
    "Place",
    "Put",
    "Recall",
    "RequestNotFound",
    "Rescan",
    "RoleProfile",
    "StorageError",
    "Store",
    "StoreCorrupt",
    "StoreFull",
    "StoreLocked",
    "StoreReadOnly",
    "StoreUnreachable",
    "StoredMemory",
    "UnknownNamespace",
    "ValueNotFound",
    "ValueRef",
    "Verdict",
    "Verification",
    "VersionConflict",
    "Viewer",
    "Violation",
    "Waiting",
    "WrongKey",
    "guard",
    "sign_grant",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'memstore' has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)

    def __dir__() -> list[str]:
        return __all__
