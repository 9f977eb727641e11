"""An embedded memory store for AI agents that refuses a sensitive memory unless it is governed."""

from importlib import import_module
from itertools import chain
from typing import TYPE_CHECKING, Any

from memstore.model.errors import AdmissionRefused as AdmissionRefused
from memstore.model.errors import ApprovalRequired as ApprovalRequired
from memstore.model.errors import CallBlocked as CallBlocked
from memstore.model.errors import CallDenied as CallDenied
from memstore.model.errors import ConfigurationError as ConfigurationError
from memstore.model.errors import DetectorUnavailable as DetectorUnavailable
from memstore.model.errors import EmbeddingFailed as EmbeddingFailed
from memstore.model.errors import GrantNotFound as GrantNotFound
from memstore.model.errors import GrantRefused as GrantRefused
from memstore.model.errors import InvalidInput as InvalidInput
from memstore.model.errors import InvalidMemory as InvalidMemory
from memstore.model.errors import MemoryNotFound as MemoryNotFound
from memstore.model.errors import MemstoreError as MemstoreError
from memstore.model.errors import MissingExtra as MissingExtra
from memstore.model.errors import NotAStore as NotAStore
from memstore.model.errors import OutcomeUnknown as OutcomeUnknown
from memstore.model.errors import PermissionDenied as PermissionDenied
from memstore.model.errors import RequestNotFound as RequestNotFound
from memstore.model.errors import StorageError as StorageError
from memstore.model.errors import StoreCorrupt as StoreCorrupt
from memstore.model.errors import StoreFull as StoreFull
from memstore.model.errors import StoreLocked as StoreLocked
from memstore.model.errors import StoreReadOnly as StoreReadOnly
from memstore.model.errors import StoreUnreachable as StoreUnreachable
from memstore.model.errors import UnknownNamespace as UnknownNamespace
from memstore.model.errors import ValueNotFound as ValueNotFound
from memstore.model.errors import VersionConflict as VersionConflict
from memstore.model.errors import WrongKey as WrongKey

if TYPE_CHECKING:
    from memstore.admission.decision import Decision as Decision
    from memstore.admission.decision import Mode as Mode
    from memstore.admission.decision import Outcome as Outcome
    from memstore.admission.decision import Violation as Violation
    from memstore.admission.gate import Gate as Gate
    from memstore.authorize.call import ApprovalRequest as ApprovalRequest
    from memstore.authorize.grant import Grant as Grant
    from memstore.authorize.grant import ListedGrant as ListedGrant
    from memstore.authorize.issuer import Issuer as Issuer
    from memstore.authorize.issuer import sign_grant as sign_grant
    from memstore.authorize.role import RoleProfile as RoleProfile
    from memstore.detect.finding import Extent as Extent
    from memstore.detect.finding import Finding as Finding
    from memstore.model.actions import Action as Action
    from memstore.model.actions import Authorization as Authorization
    from memstore.model.actions import Verdict as Verdict
    from memstore.model.fields import EditedFields as EditedFields
    from memstore.model.fields import GovernsFields as GovernsFields
    from memstore.model.fields import NewFields as NewFields
    from memstore.model.fields import Put as Put
    from memstore.model.fields import StoredMemory as StoredMemory
    from memstore.model.fields import ValueRef as ValueRef
    from memstore.recall.results import Hit as Hit
    from memstore.recall.results import Recall as Recall
    from memstore.storage.log import LogEntry as LogEntry
    from memstore.storage.waivers import LearnedWaiver as LearnedWaiver
    from memstore.store.agent import Agent as Agent
    from memstore.store.agent import Keyed as Keyed
    from memstore.store.agent import guard as guard
    from memstore.store.asynchronous import AsyncAgent as AsyncAgent
    from memstore.store.asynchronous import AsyncStore as AsyncStore
    from memstore.store.host import Store as Store
    from memstore.store.host import Viewer as Viewer
    from memstore.store.results import Answered as Answered
    from memstore.store.results import Erasure as Erasure
    from memstore.store.results import Found as Found
    from memstore.store.results import HeldMemory as HeldMemory
    from memstore.store.results import Lifted as Lifted
    from memstore.store.results import Listing as Listing
    from memstore.store.results import OutcomeCount as OutcomeCount
    from memstore.store.results import Page as Page
    from memstore.store.results import Place as Place
    from memstore.store.results import Rescan as Rescan
    from memstore.store.results import Verification as Verification
    from memstore.store.results import Waiting as Waiting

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

if not TYPE_CHECKING:
    _ERRORS = [
        name
        for name, value in list(globals().items())
        if isinstance(value, type) and issubclass(value, MemstoreError)
    ]
    __all__ = sorted(chain(_ERRORS, *_LAZY.values()))

    def __getattr__(name: str) -> Any:
        for module, names in _LAZY.items():
            if name in names:
                return getattr(import_module(f"memstore.{module}"), name)
        raise AttributeError(f"module 'memstore' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
