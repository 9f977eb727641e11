"""What an agent may do: with a recalled memory (`Action`), and about a tool call (`Authorization`)."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from memstore.model.plain import Plain

POLICY_TYPES = frozenset({"policy", "directive", "correction"})
STATUSES = ("active", "provisional", "superseded", "archived")
RETIRED_STATUSES = frozenset({"superseded", "archived"})


class Action(StrEnum):
    """From least to most protective. Compare by `rank`: as strings they sort by spelling."""

    ARCHIVE_ONLY = "archive_only"
    ANSWER_CONTEXT = "answer_context"
    ANSWER = "answer"
    WARN = "warn"
    VERIFY_FIRST = "verify_first"
    BLOCK = "block"

    @property
    def rank(self) -> int:
        return _RANK[self]

    @property
    def permissive(self) -> bool:
        return self in (Action.ANSWER, Action.ANSWER_CONTEXT)


_RANK = {action: rank for rank, action in enumerate(Action)}


def strictest(actions: Iterable[Action]) -> Action:
    return max(actions, key=_RANK.__getitem__)


def _own_action(memory: Mapping[str, Any]) -> Action:
    """The action that a memory's own fields ask for."""
    hint = Action(memory["allowed_action_hint"]) if "allowed_action_hint" in memory else Action.ANSWER
    status = memory.get("status", "active")
    if status in RETIRED_STATUSES:
        return Action.ARCHIVE_ONLY
    if memory.get("memory_type") == "correction" and status == "active":
        return Action.WARN if hint is Action.WARN else Action.BLOCK
    if hint is Action.BLOCK:
        return Action.BLOCK
    if memory.get("verification_required"):
        return Action.VERIFY_FIRST
    if memory.get("epistemic_status") in ("unresolved", "contested"):
        return Action.WARN
    if memory.get("contradiction_count", 0) >= 2:
        return Action.VERIFY_FIRST
    return hint


def self_described_action(memory: Mapping[str, Any]) -> Action:
    """The own action, but never permissive for a memory that governs writing or executing."""
    action = _own_action(memory)
    governed = (memory.get("governs") or {}).get("action_types") or ()
    if ("write" in governed or "execute" in governed) and action.permissive:
        return Action.VERIFY_FIRST
    return action


def recalled_action(memory: Mapping[str, Any], *, sensitive: bool) -> Action:
    """Whatever its metadata says, a sensitive memory is at least `verify_first`."""
    action = self_described_action(memory)
    return strictest((action, Action.VERIFY_FIRST)) if sensitive else action


def has_governs(memory: Mapping[str, Any]) -> bool:
    entries = (entry for entries in (memory.get("governs") or {}).values() for entry in entries)
    return any(character.isalnum() for entry in entries for character in entry)


def has_authority(memory: Mapping[str, Any]) -> bool:
    return (
        memory.get("memory_type") in (*POLICY_TYPES, "credential")
        or memory.get("priority") in ("high", "critical")
        or bool(memory.get("verification_required"))
        or memory.get("allowed_action_hint") in ("warn", "verify_first", "block")
    )


class Verdict(StrEnum):
    ALLOW = "allow"
    VERIFY_FIRST = "verify_first"
    BLOCK = "block"


@dataclass(frozen=True, slots=True)
class Authorization(Plain):
    """The answer to a tool call. Its reasons name fields, grants and policies, and never quote the call.

    `grant_id` is the grant that decided, if one did. `request_id` is the approval request concerned.
    """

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
