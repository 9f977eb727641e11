"""What other people's keys and labels mean, as `--map` amends it, and how they mark what was deleted.

The labels are in labels.toml, and the keys in sources/fields.toml.
"""

import re
import tomllib
from collections.abc import Collection, Iterable
from datetime import UTC, date, datetime, timedelta
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from memstore.model.actions import POLICY_TYPES
from memstore.model.errors import InvalidInput
from memstore.model.times import format_time, read_time, readings_of
from memstore.sources import fields as common
from memstore.sources.entries import SourceRecord
from memstore.sources.fields import as_time, fold, is_blank, namespace_of, unwrap_json
from memstore.values.leaves import TERM_LISTS, walk


def _by_word(meanings: dict[str, list[str]]) -> dict[str, str]:
    return {word: meaning for meaning, words in meanings.items() for word in words}


_WORDS = tomllib.loads(Path(__file__).with_name("labels.toml").read_text("utf-8"))
GRADES: list[str] = _WORDS["grades"]
_LABELS = {name: {ours: ours for ours in table} | _by_word(table) for name, table in _WORDS["labels"].items()}
_LABELS["resource_sensitivity"] |= {grade: grade for grade in GRADES}
_BOOLEANS = {word: meaning == "true" for word, meaning in _by_word(_WORDS["booleans"]).items()}
_STATUS_IF_SET, _STATUS_IF_FALSE = _by_word(_WORDS["status_if_set"]), _by_word(_WORDS["status_if_false"])

_FIELDS = ("text", *common.IDENTITY_KEYS, *common.GOVERNING_KEYS)
_LABELLED = (*_LABELS, "verification_required", "memory_type", "epistemic_status")

AUTHORITY_TYPES = POLICY_TYPES | {"credential"}
_ACTION_TYPES = ("read", "write", "execute")
# These keys say when a memory stopped, or will stop, being true.
_END_KEYS = ("invalid_at", "invalidated_at", "expired_at", "valid_to", "valid_until")
# A bare date in these is the last day on which it holds.
_LAST_DAY_KEYS = ("expiration_date", "valid_to", "valid_until")
_YEAR_NOT_FIRST = re.compile(r"\s*\d{1,2}[./-] ?\d")
# What exports write for nothing, and Go and MySQL for no time.
_UNSET = re.compile(r"(?i)\s*(?:null|none|nil|nan|nat|n/a|-|\\N|(?:000[01]-0[01]-0[01]|1970-01-01)\b.*)\s*")


class Vocabulary:
    def __init__(self, classes: Collection[str], maps: Iterable[str] = (), keeps_items: bool = False) -> None:
        """Each of `maps` is `FIELD=KEY` or `FIELD:LABEL=MEANING`."""
        # Whether a record is kept as an item of a `GatedStore`, with none of it read as a label.
        self.keeps_items = keeps_items
        # By field, the key that the user named. An empty one says that no key holds the field.
        self.keys: dict[str, str] = {}
        self._mapped: dict[tuple[str, str], str] = {}
        for rule in maps:
            left, equals, right = (part.strip() for part in rule.partition("="))
            name, colon, label = left.partition(":")
            if equals and colon and fold(name) in _LABELLED and right:
                self._mapped[fold(name), fold(label)] = right
            elif equals and not colon and fold(left) in _FIELDS:
                self.keys[fold(left)] = right
            else:
                fields = ", ".join(_FIELDS)
                raise InvalidInput(f"--map takes FIELD=KEY or FIELD:LABEL=MEANING; the fields are {fields}")
        if self.keys.get("text") == "":
            raise InvalidInput("--map text= needs the key that holds the text")
        # The field that a key names: anywhere in a record, and at its top.
        keys = _by_word(common.GOVERNING_KEYS) | _by_word(common.IDENTITY_KEYS)
        self.outer = {key: name for key, name in keys.items() if name not in self.keys}
        self.inner = {key: name for key, name in self.outer.items() if name in common.GOVERNING_KEYS}
        named = self.outer | {fold(key.rpartition(".")[2]): name for name, key in self.keys.items()}
        self._date_keys = {*_END_KEYS, *(key for key, name in named.items() if name.endswith("_at"))}
        sensitivities = _LABELS["resource_sensitivity"] | {name: name for name in classes}
        self._known = _LABELS | {"resource_sensitivity": sensitivities}

    def date_orders(self, records: Iterable[SourceRecord], so_far: Collection[str]) -> set[str]:
        """The orders that fit every date: beside 25/11/2020, a file's 03/04/2020 is in April."""
        orders = set(so_far)
        for key, value, _ in walk([record.fields for record in records]):
            if isinstance(value, str) and _YEAR_NOT_FIRST.match(value) and fold(str(key)) in self._date_keys:
                orders.intersection_update(readings_of(value) or orders)
        return orders

    def interpret(self, field: str, key: str, value: Any, date_orders: Collection[str]) -> Any:
        """What the value under this key means for the field; or None."""
        value = _end_of_day(key, value, date_orders)
        if self._mapped and isinstance(value, str | int | float):
            value = self._mapped.get((field, _folded(value)), value)
        if field in self._known:
            return self._known[field].get(_label(value))
        match field:
            case "verification_required" | "pinned":
                return _BOOLEANS.get(_folded(value))
            case "created_at" | "updated_at" | "expires_at":
                return as_time(value, date_orders)
            case "contradiction_count":
                digits = re.fullmatch(r"\s*([0-9]{1,9})(\.0*)?\s*", str(value))
                return int(digits[1]) if digits else None
            case "retrieval_terms":
                return _terms(value)
            case "governs":
                return _governs(unwrap_json(value))
            case "namespace" if isinstance(value, list):
                return namespace_of(value)
            case "memory_type" | "epistemic_status":
                return _word(value)
        return str(value) if isinstance(value, str | int | float) and not isinstance(value, bool) else None

    def nearest(self, field: str, value: Any) -> list[str]:
        """The label, if any, of which a value that means nothing may be a misspelling."""
        label = _label(self._mapped.get((field, _folded(value)), value))[:64]
        return get_close_matches(label, sorted(set(self._known.get(field, {}).values())), n=1, cutoff=0.75)


def _label(value: Any) -> str:
    return _folded(value[0] if isinstance(value, list) and len(value) == 1 else value)


def _folded(value: Any) -> str:
    return fold(str(value)) if isinstance(value, str | int | float) else ""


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


def _end_of_day(key: str, value: Any, date_orders: Collection[str]) -> Any:
    """For a last day with no time, the midnight in UTC that ends it. Anything else stays as it is."""
    is_bare = key in _LAST_DAY_KEYS and isinstance(value, str) and not re.search(r":|\d{9}|\dT\d", value)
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
            name, status = fold(key), None
            if name in _STATUS_IF_SET and _is_set(value):
                status = _STATUS_IF_SET[name]
            elif name in _STATUS_IF_FALSE and holder is fields and _BOOLEANS.get(_folded(value)) is False:
                status = _STATUS_IF_FALSE[name]
            elif name == "state" and holder is fields:
                status = _LABELS["status"].get(_folded(value))
            elif name in _END_KEYS and _is_set(value):
                status = _end(memory, as_time(_end_of_day(name, value, date_orders), date_orders), name)
            if status in ("superseded", "archived") and memory.get("status") != "archived":
                memory["status"] = status


def _is_set(value: Any) -> bool:
    return not (is_blank(value) or _UNSET.fullmatch(str(value)) or _BOOLEANS.get(_folded(value)) is False)


def _end(memory: dict[str, Any], time: str | None, name: str) -> str | None:
    if time is None:  # `valid_until: further notice` ends nothing
        return None if name in _LAST_DAY_KEYS else "archived"
    if datetime.fromisoformat(time) <= datetime.now(UTC):
        return "archived"
    memory["expires_at"] = min(time, memory.get("expires_at") or time)
    return None
