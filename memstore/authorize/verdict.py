"""The answer to a call. It names fields, grants and policies, and never repeats the call."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Verdict(StrEnum):
    ALLOW = "allow"
    VERIFY_FIRST = "verify_first"
    BLOCK = "block"


@dataclass(frozen=True, slots=True)
class Authorization:
    """`grant_id` is the grant that decided, if one did. `request_id` is the approval request concerned."""

    decision: Verdict
    reasons: tuple[str, ...]
    grant_id: str | None = None
    request_id: str | None = None

    @property
    def allowed(self) -> bool:
        return self.decision is Verdict.ALLOW

    def __bool__(self) -> bool:
        # Otherwise `if store.authorize(call):` would let every call through.
        return self.allowed

    def summary(self) -> str:
        waiting = self.request_id and self.decision is Verdict.VERIFY_FIRST
        next_step = f"; try again once the host has approved {self.request_id}" if waiting else ""
        return f"{self.decision}: {'; '.join(self.reasons)}{next_step}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "decision": self.decision.value,
            "reasons": list(self.reasons),
            "grant_id": self.grant_id,
            "request_id": self.request_id,
        }
