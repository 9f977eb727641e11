"""A memory as a reader gets it."""

from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from typing import Any

from memstore.actions import Action
from memstore.fields import ActionName, GovernsFields, Priority, Status
from memstore.times import format_time


@dataclass(frozen=True, slots=True)
class ValueRef:
    """A name for one withheld value. It says nothing of the value, and gives no right to it."""

    ref: str
    sensitivity: str
    # The words around its marker, to tell it from the memory's other values.
    label: str


@dataclass(frozen=True, slots=True, kw_only=True, repr=False)
class StoredMemory:
    """The writer's fields, with a marker for each withheld value, and what the store added."""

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

    def has_expired(self, now: datetime) -> bool:
        """By its own `expires_at`, or by retention."""
        return any(end is not None and end <= now for end in (self.expires_at, self.retained_until))

    def __repr__(self) -> str:
        # After `reveal`, or through a cleared handle, the text holds a value.
        text = "" if self.classes else f", text={self.text!r}"
        return f"StoredMemory(id={self.id!r}, version={self.version}, classes={self.classes}{text})"

    def to_dict(self) -> dict[str, Any]:
        values = {spec.name: getattr(self, spec.name) for spec in fields(self)}
        times = {name: format_time(value) for name, value in values.items() if isinstance(value, datetime)}
        refs = list(map(asdict, self.values))
        return {**values, **times, "values": refs, "classes": list(self.classes), "action": self.action.value}
