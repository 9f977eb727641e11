"""What other people's labels mean: the value of one field, the `--map` option, and marks of deletion.

The words are in labels.toml.
"""

import re
import tomllib
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from memstore.model.actions import POLICY_TYPES
from memstore.model.errors import InvalidInput
from memstore.model.times import format_time, read_time
from memstore.sources.fields import (
    GOVERNING_KEYS,
    IDENTITY_KEYS,
    as_time,
    fold,
    is_blank,
    namespace_of,
    unwrap_json,
)
from memstore.values.leaves import TERM_LISTS


def _by_word(meanings: dict[str, list[str]]) -> dict[str, str]:
    return {word: meaning for meaning, words in meanings.items() for word in words}


_WORDS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
GRADES: list[str] = _WORDS["grades"]
_LABELS = {name: {ours: ours for ours in table} | _by_word(table) for name, table in _WORDS["labels"].items()}
_LABELS["resource_sensitivity"] |= {grade: grade for grade in GRADES}
_BOOLEANS = {word: meaning == "true" for word, meaning in _by_word(_WORDS["booleans"]).items()}
_STATUS_IF_SET, _STATUS_IF_FALSE = _by_word(_WORDS["status_if_set"]), _by_word(_WORDS["status_if_false"])

FIELDS = ("text", *IDENTITY_KEYS, *GOVERNING_KEYS)
_LABELLED = (*_LABELS, "verification_required", "memory_type", "epistemic_status")

AUTHORITY_TYPES = POLICY_TYPES | {"credential"}
_ACTION_TYPES = ("read", "write", "execute")
# These keys say when a memory stopped, or will stop, being true.
END_KEYS = ("invalid_at", "invalidated_at", "expired_at", "valid_to", "valid_until")
# A bare date in these is the last day on which it holds.
LAST_DAY_KEYS = ("expiration_date", "valid_to", "valid_until")
# What exports write for nothing, and Go and MySQL for no time.
_UNSET = re.compile(r"(?i)\s*(?:null|none|nil|nan|nat|n/a|-|\\N|(?:000[01]-0[01]-0[01]|1970-01-01)\b.*)\s*")


@dataclass
class FieldMap:
    """The `--map` option: which key holds a field, and what a label means."""

    # An empty key says that no key holds the field.
    keys: dict[str, str] = field(default_factory=dict)
    labels: dict[tuple[str, str], str] = field(default_factory=dict)

    @classmethod
    def parse(cls, rules: Iterable[str]) -> "FieldMap":
        """Each rule is `FIELD=KEY` or `FIELD:LABEL=MEANING`."""
        mapping = cls()
        for rule in rules:
            left, equals, right = (part.strip() for part in rule.partition("="))
            name, colon, label = left.partition(":")
            if equals and colon and fold(name) in _LABELLED and right:
                mapping.labels[fold(name), fold(label)] = right
            elif equals and not colon and fold(left) in FIELDS:
                mapping.keys[fold(left)] = right
            else:
                raise InvalidInput(
                    f"--map takes FIELD=KEY or FIELD:LABEL=MEANING; the fields are {', '.join(FIELDS)}"
                )
        if mapping.keys.get("text") == "":
            raise InvalidInput("--map text= needs the key that holds the text")
        return mapping


class UnknownLabel(Exception):
    """The value means nothing for its field. The message, if any, is the nearest label that would."""


class Labels:
    def __init__(self, mapping: FieldMap, classes: Collection[str]) -> None:
        self._mapped = mapping.labels
        self._known = _LABELS | {
            "resource_sensitivity": _LABELS["resource_sensitivity"] | {name: name for name in classes}
        }

    def interpret(self, field: str, value: Any, date_orders: Collection[str]) -> Any:
        if self._mapped and isinstance(value, str | int | float):
            value = self._mapped.get((field, fold(str(value))), value)
        if field in self._known:
            return self._label(field, value)
        match field:
            case "verification_required" | "pinned":
                meaning: Any = (
                    _BOOLEANS.get(fold(str(value))) if isinstance(value, str | int | float) else None
                )
            case "created_at" | "updated_at" | "expires_at":
                meaning = as_time(value, date_orders)
            case "contradiction_count":
                digits = re.fullmatch(r"\s*([0-9]{1,9})(\.0*)?\s*", str(value))
                meaning = int(digits[1]) if digits else None
            case "retrieval_terms":
                meaning = _terms(value)
            case "governs":
                meaning = _governs(unwrap_json(value))
            case "namespace" if isinstance(value, list):
                meaning = namespace_of(value)
            case "memory_type" | "epistemic_status":
                meaning = _word(value)
            case _:
                is_number = isinstance(value, int | float) and not isinstance(value, bool)
                meaning = str(value) if is_number else value if isinstance(value, str) else None
        if meaning is None:
            raise UnknownLabel
        return meaning

    def _label(self, field: str, value: Any) -> str:
        if isinstance(value, list) and len(value) == 1:
            value = value[0]
        known = self._known[field]
        label = fold(str(value)) if isinstance(value, str | int | float) else ""
        if label in known:
            return known[label]
        near = get_close_matches(label[:64], sorted(set(known.values())), n=1, cutoff=0.75)
        raise UnknownLabel(*near)


def _word(value: Any) -> str | None:
    if not isinstance(value, str) or len(value) > 64:
        return None
    return fold(value) if fold(value) in (*AUTHORITY_TYPES, "unresolved", "contested") else value.strip()


def _terms(value: Any) -> list[str] | None:
    value = unwrap_json(value)
    if isinstance(value, str):
        return [term.strip() for term in re.split(r"[,;|\n]", value) if term.strip()]
    if isinstance(value, list) and all(isinstance(term, str | int | float) for term in value):
        return [str(term) for term in value]
    return None


def _governs(value: Any) -> dict[str, list[str]] | None:
    """Only an object or a list: were any word in this cell a term, `none` or `n/a` would admit a secret."""
    if isinstance(value, list):
        value = {"any_terms": value}
    if not isinstance(value, dict):
        return None
    governs = {}
    for key, given in value.items():
        if is_blank(given):
            continue
        name, terms = fold(key), _terms(given)
        if terms is None or name in governs or name not in (*TERM_LISTS, "action_types"):
            return None
        if name == "action_types" and not set(terms := [fold(term) for term in terms]) <= set(_ACTION_TYPES):
            return None
        governs[name] = terms
    return governs


def end_of_day(value: Any, date_orders: Collection[str]) -> Any:
    """For a bare date, the midnight in UTC that ends it. Anything else stays as it is."""
    is_bare = isinstance(value, str) and not re.search(r":|\d{9}|\dT\d", value)
    if is_bare and (day := read_time(value, date_orders)) and day.date() < date.max:
        return format_time(day + timedelta(days=1))
    return value


def mark_if_dead(
    memory: dict[str, Any], fields: dict[str, Any], metadata: dict[str, Any], date_orders: Collection[str]
) -> None:
    """Set the memory's `status` or `expires_at` by the marks in its record, which stay in its metadata.

    Other stores keep what was deleted or replaced, and mark it. An import must not bring it back to life.
    """
    for holder in (fields, metadata):
        for key, value in holder.items():
            name = fold(key)
            status = None
            if name in _STATUS_IF_SET and _is_set(value):
                status = _STATUS_IF_SET[name]
            elif name in _STATUS_IF_FALSE and holder is fields and _BOOLEANS.get(fold(str(value))) is False:
                status = _STATUS_IF_FALSE[name]
            elif name == "state" and holder is fields:
                status = _LABELS["status"].get(fold(str(value)))
            elif name in END_KEYS and _is_set(value):
                end = end_of_day(value, date_orders) if name in LAST_DAY_KEYS else value
                status = _end(memory, as_time(end, date_orders), name)
            if status in ("superseded", "archived") and memory.get("status") != "archived":
                memory["status"] = status


def _is_set(value: Any) -> bool:
    return not (is_blank(value) or _UNSET.fullmatch(str(value)) or _BOOLEANS.get(fold(str(value))) is False)


def _end(memory: dict[str, Any], time: str | None, name: str) -> str | None:
    if time is None:  # `valid_until: further notice` ends nothing
        return None if name in LAST_DAY_KEYS else "archived"
    if datetime.fromisoformat(time) <= datetime.now(UTC):
        return "archived"
    memory["expires_at"] = min(time, memory.get("expires_at") or time)
    return None
