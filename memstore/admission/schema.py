"""JSON Schema: jsonschema-rs for a quick yes or no, jsonschema to explain a no."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from functools import cache
from typing import Any, NoReturn

import jsonschema_rs

from memstore.resources import data_folder

# Only a key that looks like a misspelt field name is repeated: any other might be a secret.
_FIELD_LIKE = re.compile(r"[A-Za-z][a-z]{0,15}(?:[_ -]?[A-Za-z][a-z]{1,15}){0,3}")


@cache
def load_schema(name: str) -> dict[str, Any]:
    schema: dict[str, Any] = json.loads((data_folder("schemas") / f"{name}.schema.json").read_bytes())
    return schema


def _refuse_to_fetch(uri: str) -> NoReturn:
    raise LookupError("remote references are never fetched")


def compile_schema(schema: Any) -> Callable[[Any], bool]:
    return jsonschema_rs.Draft202012Validator(schema, retriever=_refuse_to_fetch).is_valid


def suggestion(word: object, known: Iterable[str]) -> str:
    near = get_close_matches(str(word)[:64].strip().lower(), list(known), n=1)
    return f"; did you mean `{near[0]}`?" if near else ""


def explain(schema: Mapping[str, Any], instance: Any) -> str | None:
    """The first failure in our own words, since the library's messages quote the input."""
    from jsonschema import Draft202012Validator

    errors = list(Draft202012Validator(schema).iter_errors(instance))
    if not errors:
        return None
    # A misspelt key explains a missing one, so it is reported first.
    error: Any = min(errors, key=lambda error: error.validator != "additionalProperties")
    while error.validator == "anyOf":
        error = max(error.context, key=lambda branch: (len(branch.path), branch.validator != "type"))
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error.absolute_path)
    place = place.lstrip(".")
    subject = f"`{place}`" if place else "it"
    wanted = error.validator_value
    match error.validator:
        case "additionalProperties":
            known = error.schema["properties"]
            key = next(key for key in error.instance if key not in known)
            name = f" `{key}`" if len(key) <= 32 and _FIELD_LIKE.fullmatch(key) else ""
            advice = suggestion(key, known) or f"; the keys are {', '.join(known)}"
            return f"unknown key{name}{f' in {subject}' if place else ''}{advice}"
        case "required":
            missing = next(key for key in wanted if key not in error.instance)
            return f"`{place}{'.' if place else ''}{missing}` is required"
        case "enum":
            return f"{subject} must be one of {', '.join(wanted)}{suggestion(error.instance, wanted)}"
        case "type":
            return f"{subject} must be {'an' if wanted[0] in 'aeiou' else 'a'} {wanted}"
        case "minLength" | "minItems":
            return f"{subject} must not be empty"
        case "maxLength":
            return f"{subject} is longer than the limit of {wanted} characters"
        case _:
            return f"{subject} must satisfy {error.validator} {wanted}"
