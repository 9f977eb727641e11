"""The base of every pydantic model, and validation with errors that quote none of the input."""

from difflib import get_close_matches
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from memstore.model.errors import InvalidInput
from memstore.model.limits import MAX_NAME_CHARS

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARS)]
M = TypeVar("M", bound=BaseModel)
_CAUSES = {"missing": "is missing", "model_type": "input should be an object"}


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
        cause = _CAUSES.get(error["type"], error["msg"]).removeprefix("Value error, ")
    raise InvalidInput(f"{what}: {f'`{place}`: ' if place else ''}{cause[0].lower()}{cause[1:]}")
