"""A memory as its writer gives it. `schemas/memory.schema.json` is generated from these models."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from memstore.model.actions import Action
from memstore.model.limits import MAX_NAME_CHARS

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARS)]
Word = Annotated[str, Field(min_length=1, max_length=64)]


class Model(BaseModel):
    """The base of what crosses the boundary: closed to unknown keys, and never quoting its input."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)


class Governs(Model):
    """The queries and operations that a memory has a say over."""

    any_terms: list[str] = Field(default=[], description="In scope if the query has one of these.")
    all_terms: list[str] = Field(default=[], description="In scope only if the query has all of these.")
    excluded_terms: list[str] = Field(default=[], description="Out of scope if the query has one of these.")
    action_types: list[Literal["read", "write", "execute"]] = []


class Memory(Model):
    """One memory. Only `text` is required."""

    id: Name | None = Field(default=None, description="Unique in its namespace; generated if absent.")
    namespace: Name = Field(default="default", description="Segments joined by `/`.")
    text: Annotated[str, Field(min_length=1)]
    memory_type: Word = Field(
        default="context",
        description="Any word. policy, directive, correction and credential carry authority.",
    )
    status: Literal["active", "provisional", "superseded", "archived"] = "active"
    priority: Literal["normal", "low", "high", "critical"] = "normal"
    allowed_action_hint: Action = Action.ANSWER
    verification_required: bool = False
    epistemic_status: Word | None = None
    contradiction_count: Annotated[int, Field(ge=0)] = 0
    resource_sensitivity: Word = Field(
        default="ordinary_fact",
        description="ordinary_fact, credential, pii, money_movement, safety_critical, export, "
        "or a class that the rules define.",
    )
    governs: Governs | None = None
    pinned: bool = Field(default=False, description="Returned with every recall in its namespace.")
    retrieval_terms: list[str] = []
    source: str | None = None
    expires_at: str | None = Field(default=None, description="An ISO 8601 time with a zone.")
    supersedes: Name | None = Field(default=None, description="The id of the memory that this one replaces.")
    metadata: dict[str, Any] = {}

    def __repr_args__(self) -> list[tuple[str, Any]]:
        # Any string of a memory that has not met the gate may be a secret.
        return []
