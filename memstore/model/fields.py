"""The types of the public API: what a caller passes, and the memory that it gets back.

They are plain typed dicts and dataclasses, so a read loads no pydantic. Tests hold them to the schema.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Literal, NamedTuple, TypedDict

from memstore.model.actions import Action
from memstore.model.origins import Proposal
from memstore.model.plain import Plain

Status = Literal["active", "provisional", "superseded", "archived"]
Priority = Literal["normal", "low", "high", "critical"]
ActionName = Literal["archive_only", "answer_context", "answer", "warn", "verify_first", "block"]
# One vector for each text: lists of numbers, or an array.
Embed = Callable[[list[str]], Any]


class GovernsFields(TypedDict, total=False):
    any_terms: Sequence[str]
    all_terms: Sequence[str]
    excluded_terms: Sequence[str]
    action_types: Sequence[Literal["read", "write", "execute"]]


class _Fields(TypedDict, total=False):
    memory_type: str | None
    status: Status | None
    priority: Priority | None
    allowed_action_hint: Action | ActionName | None
    verification_required: bool | None
    epistemic_status: str | None
    contradiction_count: int | None
    resource_sensitivity: str | None
    governs: GovernsFields | None
    pinned: bool | None
    retrieval_terms: Sequence[str] | None
    source: str | None
    expires_at: date | str | None
    supersedes: str | None
    metadata: Mapping[str, Any] | None


class NewFields(_Fields, total=False):
    """What `add` takes beside the text."""

    id: str | None
    namespace: str | None


class EditedFields(_Fields, total=False):
    """What `update` and `approve` take. None resets a field."""

    text: str


class Put(NamedTuple):
    """For `Keyed.put`: add a memory, or replace these fields of the one with its id. None forgets it."""

    namespace: str
    id: str
    fields: EditedFields | None
    # 0 if the memory must not exist yet.
    expected_version: int | None = None
    # The caller's own namespace and id, if they had to be escaped: that must not hide a value.
    unescaped: tuple[str, str] | None = None


@dataclass(frozen=True, slots=True)
class ValueRef:
    """A name for one withheld value. It says nothing of the value, and gives no right to it."""

    ref: str
    sensitivity: str
    # The words around its marker, to tell it from the memory's other values.
    label: str


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class StoredMemory(Plain):
    """A memory as a reader gets it: its fields, a marker for each withheld value, and what the store adds."""

    id: str
    namespace: str
    text: str
    memory_type: str = "context"
    status: Status = "active"
    priority: Priority = "normal"
    allowed_action_hint: ActionName = "answer"
    verification_required: bool = False
    epistemic_status: str | None = None
    contradiction_count: int = 0
    resource_sensitivity: str = "ordinary_fact"
    governs: GovernsFields | None = None
    pinned: bool = False
    retrieval_terms: list[str] = field(default_factory=list)
    source: str | None = None
    expires_at: datetime | None = None
    supersedes: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)

    classes: tuple[str, ...]
    action: Action
    withheld: bool
    # One for each marker, in order: those in the text come first.
    values: list[ValueRef] = field(default_factory=list)
    held: bool
    writer: str
    version: int
    created_at: datetime
    updated_at: datetime
    # When its namespace's retention period ends it, unless it is changed before.
    retained_until: datetime | None = None
    # The run that wrote this version, and what was read from outside before it or an earlier one was written.
    run: str | None = None
    origins: Sequence[str] = ()
    # It has no origins, or the host has endorsed it.
    trusted: bool = True
    # If it is a change to another memory that waits for the host to endorse it.
    proposes: Proposal | None = None
    # The host has taken it back, so an adapter shows it as absent.
    undone: bool = False

    def has_expired(self, now: datetime) -> bool:
        """By its own `expires_at`, or by retention."""
        return any(end is not None and end <= now for end in (self.expires_at, self.retained_until))

    def __repr__(self) -> str:
        # After `reveal`, or through a cleared handle, the text holds a value.
        text = "" if self.classes else f", text={self.text!r}"
        return f"StoredMemory(id={self.id!r}, version={self.version}, classes={self.classes}{text})"
