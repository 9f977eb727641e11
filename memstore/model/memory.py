"""The pydantic side: the base of every model, checking input against one, and the model of a memory.

`schemas/memory.schema.json` is generated from `Memory`. A write is checked against that schema, so it does
not load this module.
"""

from difflib import get_close_matches
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from memstore.model.actions import Action
from memstore.model.errors import InvalidInput
from memstore.model.limits import MAX_NAME_CHARS

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARS)]
Word = Annotated[str, Field(min_length=1, max_length=64)]
M = TypeVar("M", bound=BaseModel)


class Model(BaseModel):
    """Refuses unknown keys, and keeps its input out of error messages."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def validated(model: type[M], data: Any, what: str) -> M:
    """The data as a model, or `InvalidInput` in one line that names the place and quotes none of the data."""
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        # A misspelt key also makes the right one missing, and is the more useful of the two to hear of.
        error = min(failure.errors(include_input=False), key=lambda e: e["type"] != "extra_forbidden")
    schema = model.model_json_schema()
    keys = {key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", ())}
    # Any other step of the path is the user's own key, or pydantic's label for one arm of a union.
    steps = [step for step in error["loc"] if isinstance(step, int) or step in keys]
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
    if error["type"] == "extra_forbidden":
        nearest = get_close_matches(str(error["loc"][-1]), keys, n=1)
        cause = f"unknown key; did you mean `{nearest[0]}`?" if nearest else "unknown key"
    else:
        cause = {"missing": "is missing", "model_type": "input should be an object"}.get(
            error["type"], error["msg"]
        )
        cause = cause.removeprefix("Value error, ")
    raise InvalidInput(f"{what}: {f'`{place}`: ' if place else ''}{cause[0].lower()}{cause[1:]}")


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
