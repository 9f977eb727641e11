"""The gate's modes, and its answer to a write."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Literal

from memstore.model.plain import Plain

if TYPE_CHECKING:
    from memstore.detect.finding import Finding

# Ids of the checks that are written in code, not in rule files. No mode repairs or holds what they refuse.
SCHEMA = "schema"
MARKER = "withheld-marker"
VALUE_IN_NAME = "value-in-name"
POLICY_NEEDS_HOST = "policy-needs-host"
CHECK_FAILED = "check-failed"
OUTSIDE_NAMESPACE = "outside-namespace"
ID_COLLISION = "id-collision"
ID_TAKEN = "id-taken"
PINNED_LIMIT = "pinned-limit"
WEAKENS = "weakens-memory"
HOST_OWNED = "host-owned"


class Mode(StrEnum):
    ENFORCE = "enforce"
    REPAIR = "repair"
    QUARANTINE = "quarantine"
    SHADOW = "shadow"
    OFF = "off"

    @property
    def protective(self) -> bool:
        """Whether the gate refuses and withholds. In the other modes it only watches, or does nothing."""
        return self not in ("shadow", "off")


ModeName = Mode | Literal["enforce", "repair", "quarantine", "shadow", "off"]
# The modes that a handle or an import can have for itself.
OwnMode = Mode | Literal["enforce", "repair", "quarantine"]


class Outcome(StrEnum):
    ADMITTED = "admitted"
    REPAIRED = "repaired"
    QUARANTINED = "quarantined"
    REFUSED = "refused"
    # The gate let it in, but an untrusted run cannot make this change. `id` names the proposal.
    PROPOSED = "proposed"


@dataclass(frozen=True, slots=True)
class Violation:
    """A rule that a memory does not meet."""

    rule: str
    message: str


class _Similar:
    """`Decision.similar` may be set to a function, so that its ids are computed only if it is read."""

    def __get__(self, holder: object, _: type) -> tuple[str, ...]:
        ids = () if holder is None else vars(holder)["similar"]
        return ids() if callable(ids) else ids

    def __set__(self, holder: object, ids: tuple[str, ...] | Callable[[], tuple[str, ...]]) -> None:
        vars(holder)["similar"] = ids


@dataclass(frozen=True)
class Decision(Plain):
    """What became of a write, and why. It holds no value, so it is safe to log or to show to a model."""

    outcome: Outcome
    id: str | None = None
    classes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    violations: tuple[Violation, ...] = ()
    warnings: tuple[Violation, ...] = ()
    fix: dict[str, Any] | None = None
    duplicate: bool = False
    # The ids of live memories in its namespace that this one may repeat or replace, most alike first.
    similar: _Similar = _Similar()

    def summary(self) -> str:
        """One line: the outcome, the classes and the rules behind it."""
        classes = f" ({', '.join(self.classes)})" if self.classes else ""
        reasons = "; ".join(f"{violation.message} [{violation.rule}]" for violation in self.violations)
        return f"{self.outcome}{classes}" + (f": {reasons}" if reasons else "")


def refusal(rule: str, message: str) -> Decision:
    return Decision(Outcome.REFUSED, violations=(Violation(rule, message),))
