"""The models from which `schemas/rule.schema.json` and `schemas/memory.schema.json` are generated."""

from typing import Annotated, Any, Literal

from pydantic import Field

from memstore.model.actions import Action
from memstore.model.classes import CLASS_NAME
from memstore.model.validation import Model, Name

Word = Annotated[str, Field(min_length=1, max_length=64)]
RuleId = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$")]
ClassName = Annotated[str, Field(pattern=f"^{CLASS_NAME}$")]
Condition = dict[str, Any] | bool
Memories = Annotated[list[dict[str, Any]], Field(min_length=1)]


class ClassSettings(Model):
    """Defines a class, or tunes the detection of one."""

    description: str = ""
    enabled: bool = Field(default=True, description="False turns detection off. Declaring it still counts.")
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    holds_value: bool = Field(default=False, description="Declaring the class says that there is a value.")


class Pattern(Model):
    id: RuleId
    sensitivity: ClassName = Field(alias="class")
    regex: Annotated[
        str, Field(min_length=1, description="The group `value`, or else the match, is the span.")
    ]
    withhold: bool = True


class Examples(Model):
    """Each is a memory, or `{memory, classes, writer}`."""

    passing: Memories = Field(alias="pass")
    failing: Memories = Field(alias="fail")


class Rule(Model):
    """An admission rule. Its conditions are JSON Schema over `{memory, classes, writer}`."""

    id: RuleId
    effect: Literal["refuse", "quarantine", "warn"] = "refuse"
    when: Condition = True
    require: Condition | None = None
    message: str = ""
    examples: Examples | None = None
    classes: dict[str, ClassSettings] = Field(default={})
    patterns: list[Pattern] = Field(default=[])


class Governs(Model):
    """The queries and operations that a memory has a say over."""

    any_terms: list[str] = Field(default=[], description="In scope if the query has one of these.")
    all_terms: list[str] = Field(default=[], description="In scope only if the query has all of these.")
    excluded_terms: list[str] = Field(default=[], description="Out of scope if the query has one of these.")
    action_types: list[Literal["read", "write", "execute"]] = Field(default=[])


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
    retrieval_terms: list[str] = Field(default=[])
    source: str | None = None
    expires_at: str | None = Field(default=None, description="An ISO 8601 time with a zone.")
    supersedes: Name | None = Field(default=None, description="The id of the memory that this one replaces.")
    metadata: dict[str, Any] = Field(default={})
