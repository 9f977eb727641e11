"""The keys and values of other people's records: what a key means, and a value as text or as a namespace.

The lists of keys are in fields.toml.
"""

import json
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from memstore.model.times import DATE_ORDERS, format_time, read_time
from memstore.values.leaves import walk

_KEYS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
SURE_TEXT_KEYS: tuple[str, ...] = tuple(_KEYS["sure_text"])
TEXT_KEYS: tuple[str, ...] = (*SURE_TEXT_KEYS, *_KEYS["other_text"])
LIST_KEYS = frozenset(_KEYS["lists"])
METADATA_KEYS = frozenset(_KEYS["metadata"])
HEADER_KEYS = frozenset(_KEYS["header"])
BOOKKEEPING_KEYS = HEADER_KEYS.union(_KEYS["bookkeeping"])
OWNER_KEYS: list[str] = _KEYS["owner"]
ORGANISATION_KEYS, SESSION_KEYS = frozenset(_KEYS["organisation"]), frozenset(_KEYS["session"])
TENANT_KEYS = ORGANISATION_KEYS | SESSION_KEYS | frozenset(_KEYS["holder"])
SIGNS_OF_MEMORY: list[str] = OWNER_KEYS + _KEYS["signs_of_memory"]
IDENTITY_KEYS: dict[str, list[str]] = _KEYS["identity"]
GOVERNING_KEYS: dict[str, list[str]] = _KEYS["governing"]
# The formats that say nothing of who wrote a record, or why.
GENERIC_FORMATS = ("json", "jsonl", "yaml", "csv")

_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]|ID$)")
_SEPARATORS = re.compile(r"[\W_]+")
_LONGEST_NAME = 200

# Stands for bytes that the encoding does not allow. No valid text holds it.
BAD_BYTE = "\udcff"
SURROGATE = re.compile("[\ud800-\udfff]")
_RESERVED = re.compile(r"[%/\x00-\x1f\x7f]|^[\s._]+$")


def fold(name: str) -> str:
    """One spelling for `Memory ID`, `memoryId` and `memory-id`."""
    return _fold(name) if len(name) <= _LONGEST_NAME else name


@lru_cache(maxsize=4096)
def _fold(name: str) -> str:
    spaced = _CAMEL_HUMP.sub("_", unicodedata.normalize("NFKC", name))
    return _SEPARATORS.sub("_", spaced.casefold()).strip("_")


def first_named(names: Iterable[str], wanted: Iterable[str]) -> str | None:
    """The name, as it is spelt, that folds to the earliest of `wanted`."""
    spelt = {fold(name): name for name in reversed(list(names))}
    return next((spelt[name] for name in wanted if name in spelt), None)


def is_blank(value: object) -> bool:
    return not value.strip() if isinstance(value, str) else value is None or value in ([], {})


def without(fields: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in keys}


def keep_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A dict in which a repeated key is renamed, so that a later value cannot hide an earlier one."""
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        for number, (key, value) in enumerate(pairs, 1):
            if value is not mapping[key]:
                mapping[f"{key} ({number})"] = value
    return mapping


# NaN and Infinity are not JSON, but Python writes them.
JSON = json.JSONDecoder(object_pairs_hook=keep_repeats, parse_constant=str, strict=False)


def unwrap_json(value: Any, openers: str = "{[") -> Any:
    """What a string holds, if it is JSON that begins with one of `openers`. Otherwise the value itself."""
    if isinstance(value, str) and value.lstrip().startswith(tuple(openers)):
        try:
            return JSON.decode(value)
        except (ValueError, RecursionError):
            pass
    return value


def leaves(value: Any) -> Iterator[tuple[str, Any]]:
    """Each scalar with the key nearest above it, in order; and each key that no scalar stands for."""
    for key, item, is_member in walk(value):
        blank = is_blank(item)
        if is_member and (blank or isinstance(item, dict)) and not is_blank(key):
            yield from leaves(key)
        if not (blank or isinstance(item, dict | list | tuple)):
            yield str(key), item


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def as_text(value: Any) -> str:
    """Any value as `key: value` lines. The key is often all that shows a value to be a password."""
    return "\n".join(f"{key}: {item}" if key else str(item) for key, item in leaves(value))


def as_time(value: object, orders: Iterable[str] = DATE_ORDERS) -> str | None:
    moment = read_time(value, orders)
    return format_time(moment) if moment else None


def segment(value: object) -> str:
    """A value as one namespace segment. Different values give different segments; a missing one gives `_`."""
    if value is None or value == "":
        return "_"
    return _RESERVED.sub(lambda match: "".join(f"%{byte:02X}" for byte in match[0].encode()), str(value))


def namespace_of(labels: Iterable[object]) -> str | None:
    """Labels as a namespace. A gap stays, so that an agent called `ann` is not the user `ann`."""
    segments = [segment(label) for label in labels]
    while segments and segments[-1] == "_":
        segments.pop()
    return "/".join(segments) or None
