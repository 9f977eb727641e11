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
    from memstore.store.host import Store, Viewer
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

# Loaded on first use, so that `memstore --help` does not wait for NumPy and the detectors.
_LAZY = {
    "admission.decision": ("Decision", "Mode", "Outcome", "Violation"),
    "admission.gate": ("Gate",),
    "authorize.call": ("ApprovalRequest",),
    "authorize.grant": ("Grant", "ListedGrant"),
    "authorize.issuer": ("Issuer", "sign_grant"),
    "authorize.role": ("RoleProfile",),
    "detect.finding": ("Extent", "Finding"),
    "model.actions": ("Action", "Authorization", "Verdict"),
    "model.fields": ("EditedFields", "GovernsFields", "NewFields", "Put", "StoredMemory", "ValueRef"),
    "recall.results": ("Hit", "Recall"),
    "storage.log": ("LogEntry",),
    "storage.waivers": ("LearnedWaiver",),
    "store.agent": ("Agent", "Keyed", "guard"),
    "store.asynchronous": ("AsyncAgent", "AsyncStore"),
    "store.host": ("Store", "Viewer"),
    "store.results": (
        "Answered",
        "Erasure",
        "Found",
        "HeldMemory",
        "Lifted",
        "Listing",
        "OutcomeCount",
        "Page",
        "Place",
        "Rescan",
        "Verification",
        "Waiting",
    ),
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
        for module, names in _LAZY.items():
            if name in names:
                return getattr(import_module(f"memstore.{module}"), name)
        raise AttributeError(f"module 'memstore' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
