"""Validate a memory as its writer gave it, and turn it into a record in canonical form.

jsonschema-rs says quickly whether it is valid. The slower jsonschema is imported only to explain a failure.
"""

import json
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date
from difflib import get_close_matches
from functools import cache
from itertools import islice
from typing import Any, NoReturn

import jsonschema_rs

from memstore.files import data_folder
from memstore.model.actions import POLICY_TYPES
from memstore.model.classes import ORDINARY
from memstore.model.errors import InvalidInput
from memstore.model.limits import MAX_KEY_CHARS, MAX_MEMORY_BYTES, MAX_NESTING
from memstore.model.namespaces import DEFAULT, ROOT, check_name, check_namespace
from memstore.model.record import Record
from memstore.model.times import format_time, parse_time
from memstore.values.leaves import TERM_LISTS

# An error quotes an unknown key only if it looks like a field name: any other might be a secret.
_FIELD_LIKE = re.compile(r"[A-Za-z][a-z]{0,15}(?:[_ -]?[A-Za-z][a-z]{1,15}){0,3}")
# Each item of a long list can be an error of its own.
_MOST_ERRORS = 100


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
    """Why the instance fails the schema, or None. The library's own messages would quote the input."""
    from jsonschema import Draft202012Validator

    errors = list(islice(Draft202012Validator(schema).iter_errors(instance), _MOST_ERRORS))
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


# These fields take any word, so `Policy ` is changed to `policy`, or it would silently lose its meaning.
_MEANINGFUL_WORDS = {
    "memory_type": POLICY_TYPES | {"credential"},
    "epistemic_status": frozenset({"unresolved", "contested"}),
}


_is_memory = compile_schema(load_schema("memory"))
_FIELDS = load_schema("memory")["properties"]
# Every field but `id` and `namespace`, in canonical order, with its default or None.
DEFAULTS = {name: spec.get("default") for name, spec in _FIELDS.items() if name not in ("id", "namespace")}


def parse_memory(
    memory: object, *, writer: str, classes: Collection[str], namespace: str = DEFAULT, allowance: int = 0
) -> Record:
    """Check a memory against the limits and the schema. The record's id is empty if it gave none."""
    given = plain_fields(memory, allowance)
    if not _is_memory(given):
        raise InvalidInput(explain(load_schema("memory"), given) or "it does not match the memory schema")
    if given["text"].isspace():
        raise InvalidInput("`text` must not be empty")
    declared = given.get("resource_sensitivity", ORDINARY)
    if declared != ORDINARY and declared not in classes:
        known = [ORDINARY, *classes]
        raise InvalidInput(
            f"`resource_sensitivity` must be one of {', '.join(known)}{suggestion(declared, known)}"
        )
    for name in ("id", "supersedes"):
        if name in given:
            check_name(given[name], f"`{name}`")
    if "id" in given and given["id"] == given.get("supersedes"):
        raise InvalidInput("a memory cannot supersede itself")
    if "namespace" in given:
        namespace = ROOT if given["namespace"] == ROOT else check_namespace(given["namespace"])
    return Record(namespace, given.get("id", ""), canonical(given), writer)


def canonical(given: Mapping[str, Any]) -> dict[str, Any]:
    """Valid fields in one order and spelling, without defaults, so that equal memories compare equal."""
    fields = {}
    for name in filter(given.__contains__, DEFAULTS):
        if (value := given[name]) is None:
            continue
        if name == "governs":
            value = {key: value[key] for key in (*TERM_LISTS, "action_types") if value.get(key)} or None
        elif name == "expires_at":
            value = format_time(parse_time(value, "`expires_at`"))
        elif name == "contradiction_count":
            value = int(value)
        elif name in _MEANINGFUL_WORDS and value.strip().lower() in _MEANINGFUL_WORDS[name]:
            value = value.strip().lower()
        if value != DEFAULTS[name]:
            fields[name] = value
    return fields


def plain_fields(memory: object, allowance: int = 0) -> dict[str, Any]:
    """A private copy of a memory in built-in JSON types, within the limits. A field that is None is dropped.

    `allowance` is extra bytes, for markers that are longer than the values that will be stored in their
    place.
    """
    if not isinstance(memory, Mapping):
        raise InvalidInput(f"a memory must be an object with `text`, not {type(memory).__name__}")
    given = {name: value for name, value in memory.items() if value is not None or name not in _FIELDS}
    if isinstance(given.get("expires_at"), date):
        given["expires_at"] = format_time(parse_time(given["expires_at"], "`expires_at`"))
    copied: dict[str, Any] = _PlainCopier(MAX_MEMORY_BYTES + allowance).copy(given, 0, "the memory")
    return copied


class _PlainCopier:
    """Counts bytes as it copies, so that an oversized or cyclic input is refused early.

    Every write runs this, so it does not use `mapped`, whose paths would make it half again as slow.
    """

    def __init__(self, room: int) -> None:
        self.room = room

    def spend(self, size: int) -> None:
        self.room -= size
        if self.room < 0:
            raise InvalidInput("the memory is larger than the limit of 1 MiB")

    def text(self, value: str, place: str) -> str:
        self.spend(len(value) + 2)
        if not value.isascii():
            encoded = value.encode("utf-8", "ignore")
            if len(encoded.decode()) != len(value):
                raise InvalidInput(f"{place} holds a lone surrogate, which is not Unicode text")
            self.spend(len(encoded) - len(value))
        return str.__str__(value)  # a plain string, also from an enum member

    def copy(self, node: object, depth: int, place: str, key_chars: int = 0) -> Any:
        if isinstance(node, str):
            return self.text(node, place)
        self.spend(4)
        if node is None or isinstance(node, bool):
            return node
        if isinstance(node, int) and node.bit_length() <= 256:
            return int(node)
        if isinstance(node, float) and math.isfinite(node):
            return float(node)
        if isinstance(node, int | float):
            raise InvalidInput(f"{place} holds a number that is not finite, or is longer than 256 bits")
        if not isinstance(node, Mapping | list | tuple):
            raise InvalidInput(f"{place} holds a {type(node).__name__}, which is not JSON")
        if depth > MAX_NESTING:
            raise InvalidInput(f"{place} is nested deeper than the limit of {MAX_NESTING} levels")
        if not isinstance(node, Mapping):
            return [self.copy(item, depth + 1, place, key_chars) for item in node]
        copied = {}
        for key, value in node.items():
            if not isinstance(key, str):
                raise InvalidInput(f"{place} has a key that is not a string")
            inner = f"`{key}`" if depth == 0 and key in _FIELDS else place
            # Each span is stored with the keys above it, so long keys would multiply a memory's size.
            if key_chars + len(key) > MAX_KEY_CHARS:
                raise InvalidInput(
                    f"{place} has keys longer together than the limit of {MAX_KEY_CHARS:,} characters"
                )
            copied[self.text(key, place)] = self.copy(value, depth + 1, inner, key_chars + len(key))
        return copied
