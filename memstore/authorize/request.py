"""A call that waits for the host."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from memstore.times import format_time


@dataclass(frozen=True, slots=True, repr=False)
class ApprovalRequest:
    """`call` and `arguments` are exactly what the agent asked for, values and all, unless
    they were listed with `withheld`.
    """

    id: str
    tool: str
    call: dict[str, Any]
    arguments: dict[str, Any]
    created_at: datetime
    expires_at: datetime
    # For each ref among the arguments: `ref`, `sensitivity`, `memory` and `recipient`. Never the value.
    values: list[dict[str, str]] = field(default_factory=list)
    # Why it waits.
    reasons: list[str] = field(default_factory=list)
    # Of the values that were withheld from it, or that it would use. Empty in the exact form.
    classes: tuple[str, ...] = ()
    # Pass it as `after` for the next page.
    cursor: str = ""

    def __repr__(self) -> str:
        return f"ApprovalRequest(id={self.id!r}, tool={self.tool!r})"

    def to_dict(self) -> dict[str, Any]:
        parts = {name: getattr(self, name) for name in self.__slots__}
        return {
            **parts,
            "classes": list(self.classes),
            "created_at": format_time(self.created_at),
            "expires_at": format_time(self.expires_at),
        }
