"""What a caller passes, as types that a checker can hold the caller to. Tests hold them to the schema."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, Literal, NamedTuple, TypedDict

from memstore.actions import Action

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


class IssuerLimits(TypedDict, total=False):
    """The widest terms that an issuer may give. A list is of alternatives."""

    agent_id: Sequence[str]
    action_type: Sequence[str]
    target_resource: Sequence[str]
    recipient: Sequence[str]
    scope: Sequence[str]
    granted_by: Sequence[str]
    namespace: str
    max_amount: float | str | Decimal
    max_total: float | str | Decimal
    currency: str
    max_uses: int
    max_lifetime: int


class Put(NamedTuple):
    """For `Keyed.put`: add a memory, or replace these fields of the one with its id. None forgets it."""

    namespace: str
    id: str
    fields: EditedFields | None
    # 0 if the memory must not exist yet.
    expected_version: int | None = None
    # The caller's own namespace and id, if they had to be escaped: that must not hide a value.
    unescaped: tuple[str, str] | None = None
