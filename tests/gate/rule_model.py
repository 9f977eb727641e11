"""A rule file. `schemas/rule.schema.json` is generated from these models."""

from typing import Annotated, Any, Literal

from pydantic import Field

from memstore.model.classes import CLASS_NAME
from memstore.model.memory import Model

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
