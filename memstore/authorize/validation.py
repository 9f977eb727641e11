"""Turn the host's input into a model, or into one line that names the place and quotes nothing."""

from difflib import get_close_matches
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, Field, ValidationError
from pydantic_core import ErrorDetails

from memstore.authorize.call import MAX_FIELD_CHARS
from memstore.errors import InvalidInput

M = TypeVar("M", bound=BaseModel)


def _printable(text: str) -> str:
    if not text.strip() or any(char < " " or char == "\x7f" for char in text):
        raise ValueError("must not be blank or hold control characters")
    return text


Text = Annotated[
    str, Field(min_length=1, max_length=MAX_FIELD_CHARS, strict=True), AfterValidator(_printable)
]


def validated(model: type[M], data: Any, what: str) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and is the more useful of the two to hear of.
        first = min(error.errors(include_input=False), key=lambda e: e["type"] != "extra_forbidden")
    raise InvalidInput(f"{what}: {_explain(first, _keys(model))}")


def _explain(error: ErrorDetails, keys: set[str]) -> str:
    place = [str(part) for part in error["loc"] if isinstance(part, int) or part in keys]
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        nearest = get_close_matches(str(error["loc"][-1]), keys, n=1)
        message = f"unknown key; did you mean `{nearest[0]}`?" if nearest else "unknown key"
    message = message[0].lower() + message[1:]
    return f"`{'.'.join(place)}`: {message}" if place else message


def _keys(model: type[BaseModel]) -> set[str]:
    schema = model.model_json_schema()
    return {key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", ())}
