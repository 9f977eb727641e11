"""Interpret the value of one field, as other people write it."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

from memstore.actions import POLICY_TYPES
from memstore.audit.field_map import FieldMap
from memstore.audit.names import BOOLEANS, LABELS, fold
from memstore.audit.values import as_time, is_blank, namespace_of, unwrap_json
from memstore.values.leaves import TERM_LISTS

AUTHORITY_TYPES = POLICY_TYPES | {"credential"}
_ACTION_TYPES = ("read", "write", "execute")


class UnknownLabel(Exception):
    """The value means nothing for its field. The message, if any, is the nearest label that would."""


class Labels:
    def __init__(self, mapping: FieldMap, classes: Collection[str]) -> None:
        self._mapped = mapping.labels
        self._known = LABELS | {
            "resource_sensitivity": LABELS["resource_sensitivity"] | {name: name for name in classes}
        }

    def interpret(self, field: str, value: Any, date_orders: Collection[str]) -> Any:
        if self._mapped and isinstance(value, str | int | float):
            value = self._mapped.get((field, fold(str(value))), value)
        if field in self._known:
            return self._label(field, value)
        match field:
            case "verification_required" | "pinned":
                meaning: Any = (
                    BOOLEANS.get(fold(str(value))) if isinstance(value, str | int | float) else None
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
