"""Walk the strings and numbers of a JSON value or a memory, and make a copy in which they are changed.

`walk` visits a value and `mapped` copies one. `leaves` and `map_leaves` do so for the fields of a memory in
which a writer can put text. Other libraries' containers, such as tuples, dataclasses and pydantic models, go
through `to_json`, and `rebuilt` turns the result back into what they were.
"""

import copy
import dataclasses
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any, NamedTuple
from uuid import UUID

from memstore.model.errors import InvalidInput
from memstore.model.limits import MAX_NESTING
from memstore.model.record import Path as Path

COLLECTIONS = (list, tuple, set, frozenset)
# What a memory says, as against how it is to be treated.
CONTENT_FIELDS = ("text", "source", "metadata", "retrieval_terms")
TERM_LISTS = ("any_terms", "all_terms", "excluded_terms")
# The `memory_type` of a key-value store's item: its content is its `metadata`, and its text only a title.
KEYED_VALUE = "keyed_value"
# The keys of a record that holds a name beside its value, as `{"key": "DB_PASSWORD", "value": ...}` does.
_NAME_KEY = re.compile(
    r"(?i)(?:parameter|option|field|env|attribute|setting)?_?(?:name|key|label|field|variable|id|type)"
)
_VALUE_KEY = re.compile(
    r"(?i)(?:parameter|option|field|env|attribute|setting|string|default|current)?_?(?:value|val|default)"
)
# In a group, as in `{"tokens": {"billing": ...}}`, only such a value is surely one of them.
_LONG_TOKEN = re.compile(r"(?=(?:.{0,16}?[A-Za-z]\d){2})[\w+/=.-]{16,400}")
_FREE_FIELDS = frozenset({*CONTENT_FIELDS, "memory_type", "epistemic_status"})


def walk(root: Any) -> Iterator[tuple[Any, Any, bool]]:
    """Each node in order, with the nearest key above it, and whether it stands directly under that key.

    It does not recurse, so any depth is safe.
    """
    pending = [("", root, False)]
    while pending:
        yield (step := pending.pop())
        key, node, _ = step
        if isinstance(node, dict):
            pending += [(name, child, True) for name, child in reversed(node.items())]
        elif isinstance(node, list | tuple):
            pending += [(key, child, False) for child in reversed(node)]


def mapped(node: Any, change: Callable[[Path, Any], Any], path: Path = ()) -> Any:
    """A copy with each key, string and number replaced by `change(path, it)`."""
    if isinstance(node, dict):
        return {
            change((*path, key, None), key): mapped(value, change, (*path, key))
            for key, value in node.items()
        }
    if isinstance(node, list):
        return [mapped(item, change, (*path, index)) for index, item in enumerate(node)]
    return node if node is None or isinstance(node, bool) else change(path, node)


class Leaf(NamedTuple):
    """A string, or a number in `metadata`: a PIN is often saved as one."""

    path: Path
    value: str | int | float

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else repr(self.value)

    @property
    def is_key(self) -> bool:
        return self.path[-1] is None

    @property
    def is_term(self) -> bool:
        return self.path[0] in ("retrieval_terms", "governs")

    @property
    def key(self) -> str | None:
        """The nearest metadata key above this value."""
        if self.is_key or self.path[0] != "metadata":
            return None
        return next(step for step in reversed(self.path) if isinstance(step, str))


def names_beside(fields: Mapping[str, Any], leaf: Leaf) -> list[str]:
    """What names a value in metadata whose own key does not: a name in its record or pair, or its group."""
    *above, last = leaf.path
    if above[:1] != ["metadata"] or leaf.is_key:
        return []
    if not (last == 1 or _VALUE_KEY.fullmatch(str(last))):
        in_group = str(above[-1]).endswith("s") and not str(last).lower().endswith(("id", "name", "type"))
        return [str(above[-1])] if in_group and _LONG_TOKEN.fullmatch(leaf.text) else []
    record: Any = fields
    for step in above:
        record = record[step]
    if isinstance(record, list):  # a plain word is more often the first of two names
        is_pair = (
            len(record) == 2 and isinstance(above[-1], int) and not re.fullmatch("[a-z]+", str(record[0]))
        )
        names = record[:1] if is_pair else []
    else:
        names = [above[-1], *(name for key, name in record.items() if _NAME_KEY.fullmatch(key))]
    return [name for name in names if isinstance(name, str)]


def map_leaves(fields: Mapping[str, Any], change: Callable[[Leaf], Any]) -> dict[str, Any]:
    """A copy of the fields with each leaf replaced by `change(leaf)`."""

    def visit(node: Any, path: Path) -> Any:
        return mapped(node, lambda at, value: change(Leaf(at, value)), path)

    changed = dict(fields)
    for name, value in fields.items():
        if name in _FREE_FIELDS:
            changed[name] = visit(value, (name,))
        elif name == "governs":
            changed[name] = {
                key: visit(items, (name, key)) if key in TERM_LISTS else list(items)
                for key, items in value.items()
            }
    return changed


def leaves(fields: Mapping[str, Any]) -> list[Leaf]:
    if len(fields) == 1 and "text" in fields:  # most memories, and at a tenth of the cost
        return [Leaf(("text",), fields["text"])]
    found: list[Leaf] = []
    map_leaves(fields, found.append)
    return found


def members(node: Any) -> Mapping[Any, Any] | None:
    """Of a mapping, a dataclass or a pydantic model, which is told without the time of importing pydantic."""
    if isinstance(node, Mapping):
        return node
    if dataclasses.is_dataclass(node) and not isinstance(node, type):
        return {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
    return dict(node) if hasattr(type(node), "__pydantic_validator__") else None


def remade(node: Any, items: Iterable[Any]) -> Any:
    """A container of the same kind, with other items. For one with `members`, those are pairs."""
    if isinstance(node, COLLECTIONS):
        make = getattr(node, "_make", None) or next(kind for kind in COLLECTIONS if isinstance(node, kind))
        return make(items)
    if isinstance(node, Mapping):
        return dict(items)
    twin = copy.copy(node)
    for name, value in items:
        object.__setattr__(twin, name, value)  # it may be frozen
    return twin


def to_json(node: object, depth: int = 0) -> Any:
    """What cannot be looked into is an error, since it would pass unscanned."""
    if depth > MAX_NESTING:
        raise InvalidInput(f"a value is nested deeper than the limit of {MAX_NESTING} levels")
    if isinstance(node, Enum):
        return to_json(node.value, depth + 1)
    if isinstance(node, float):
        return float(node) if math.isfinite(node) else None
    if node is None or isinstance(node, str | int):
        return node
    if isinstance(node, date | time | timedelta | UUID | Decimal | PurePath):
        return str(node)
    if isinstance(node, COLLECTIONS):
        return [to_json(item, depth + 1) for item in node]
    if (named := members(node)) is None:
        raise InvalidInput(f"a {type(node).__name__} cannot be scanned; convert it to JSON data first")
    plain = {str(key): to_json(value, depth + 1) for key, value in named.items()}
    if len(plain) < len(named):
        raise InvalidInput("a value has two keys that read alike as strings")
    return plain


def rebuilt(node: Any, before: Any, after: Any) -> Any:
    """`node`, whose JSON was `before`, changed to match `after`. What did not change is the same object."""
    if before == after:
        return node
    if isinstance(node, Enum) or not isinstance(before, (dict, list)):
        return after
    if (named := members(node)) is None:
        return remade(node, map(rebuilt, node, before, after))
    keys = map(rebuilt, named, before, after) if named is node else named
    changes = zip(keys, map(rebuilt, named.values(), dict(before).values(), after.values()), strict=True)
    return node.model_copy(update=dict(changes)) if hasattr(node, "model_copy") else remade(node, changes)
