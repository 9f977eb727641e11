"""Visit and copy JSON values, and list the leaves of a memory: each string or number that a writer chose.

`walk` reads a value, and `mapped` copies one with changes. Everything else here is built on `mapped`. Tuples,
dataclasses and pydantic models are first converted by `to_json`, and `rebuilt` converts the result back.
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
# The fields that hold what a memory says. The others tell the store how to treat it.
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
# Under a plural key, as in `{"tokens": {"billing": ...}}`, only a value of this shape is taken to be a token.
_LONG_TOKEN = re.compile(r"(?=(?:.{0,16}?[A-Za-z]\d){2})[\w+/=.-]{16,400}")
_FREE_TEXT_FIELDS = frozenset({*CONTENT_FIELDS, "memory_type", "epistemic_status"})
_NOT_LEAVES = (dict, list, bool, type(None))


def walk(root: Any) -> Iterator[tuple[Any, Any, bool]]:
    """Yield (nearest key above, node, whether the node is that key's own value) for each node, in order.

    It does not recurse, so it is safe on a file of any depth.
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
    """A copy with each node and key replaced by `change(path, it)`, a container before its contents."""
    node = change(path, node)
    if isinstance(node, dict):
        return {
            change((*path, key, None), key): mapped(value, change, (*path, key))
            for key, value in node.items()
        }
    if isinstance(node, list):
        return [mapped(item, change, (*path, index)) for index, item in enumerate(node)]
    return node


class Leaf(NamedTuple):
    """A string or a key in a memory, or a number in its `metadata`, since a PIN is often saved as one."""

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
        if self.path[0] == "metadata" and not self.is_key:
            for step in reversed(self.path):
                if isinstance(step, str):
                    return step
        return None


def names_beside(fields: Mapping[str, Any], leaf: Leaf) -> list[str]:
    """Other names for a metadata value whose own key says nothing, to give the detectors as its key.

    They come from `{"name": NAME, "value": ...}`, from `[NAME, ...]` in a list of pairs, or from a plural
    key.
    """
    *above, last = leaf.path
    if above[:1] != ["metadata"] or leaf.is_key:
        return []
    if not (last == 1 or _VALUE_KEY.fullmatch(str(last))):
        in_group = str(above[-1]).endswith("s") and not str(last).lower().endswith(("id", "name", "type"))
        return [str(above[-1])] if in_group and _LONG_TOKEN.fullmatch(leaf.text) else []
    record: Any = fields
    for step in above:
        record = record[step]
    if isinstance(record, list):  # a lower-case word is more often an ordinary item than a name
        is_pair = len(record) == 2 and isinstance(above[-1], int)
        names = record[:1] if is_pair and not re.fullmatch("[a-z]+", str(record[0])) else []
    else:
        names = [above[-1], *(name for key, name in record.items() if _NAME_KEY.fullmatch(key))]
    return [name for name in names if isinstance(name, str)]


def map_leaves(fields: Mapping[str, Any], change: Callable[[Leaf], Any]) -> dict[str, Any]:
    """A copy of the fields with each leaf replaced by `change(leaf)`."""

    def at_leaf(path: Path, node: Any) -> Any:
        return node if isinstance(node, _NOT_LEAVES) else change(Leaf(path, node))

    changed = dict(fields)
    for name, value in fields.items():
        if name in _FREE_TEXT_FIELDS:
            changed[name] = mapped(value, at_leaf, (name,))
        elif name == "governs":
            changed[name] = {
                key: mapped(items, at_leaf, (name, key)) if key in TERM_LISTS else list(items)
                for key, items in value.items()
            }
    return changed


def leaves(fields: Mapping[str, Any]) -> list[Leaf]:
    if len(fields) == 1 and "text" in fields:  # the usual memory needs no walk
        return [Leaf(("text",), fields["text"])]
    found: list[Leaf] = []
    map_leaves(fields, found.append)
    return found


def members(node: Any) -> Mapping[Any, Any] | None:
    """The named members of a mapping, a dataclass or a pydantic model. Importing pydantic would be slow."""
    if isinstance(node, Mapping):
        return node
    if dataclasses.is_dataclass(node) and not isinstance(node, type):
        return {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
    return dict(node) if hasattr(type(node), "__pydantic_validator__") else None


def remade(node: Any, items: Iterable[Any]) -> Any:
    """A container like `node` with other items. They are (name, value) pairs unless it is a collection."""
    if isinstance(node, COLLECTIONS):
        make = getattr(node, "_make", None) or next(kind for kind in COLLECTIONS if isinstance(node, kind))
        return make(items)
    if isinstance(node, Mapping):
        return dict(items)
    twin = copy.copy(node)
    for name, value in items:
        object.__setattr__(twin, name, value)  # it may be frozen
    return twin


def to_json(node: object) -> Any:
    """A copy in JSON types. An object of an unknown type is an error, since it would pass unscanned."""
    return mapped(node, _as_json_type)


def _as_json_type(path: Path, node: object) -> Any:
    if len(path) > MAX_NESTING and path[-1] is not None:
        raise InvalidInput(f"a value is nested deeper than the limit of {MAX_NESTING} levels")
    if isinstance(node, Enum):
        return _as_json_type(path, node.value)
    if isinstance(node, float):
        return float(node) if math.isfinite(node) else None
    if node is None or isinstance(node, str | int):
        return node
    if isinstance(node, date | time | timedelta | UUID | Decimal | PurePath):
        return str(node)
    if isinstance(node, COLLECTIONS):
        return list(node)
    if (named := members(node)) is None:
        raise InvalidInput(f"a {type(node).__name__} cannot be scanned; convert it to JSON data first")
    plain = {str(key): value for key, value in named.items()}
    if len(plain) < len(named):
        raise InvalidInput("a value has two keys that read alike as strings")
    return plain


def rebuilt(node: Any, before: Any, after: Any) -> Any:
    """Undo `to_json`: `node`, whose JSON was `before`, changed to match `after`. The rest is shared."""
    if before == after:
        return node
    if isinstance(node, Enum) or not isinstance(before, (dict, list)):
        return after
    if (named := members(node)) is None:
        return remade(node, map(rebuilt, node, before, after))
    keys = map(rebuilt, named, before, after) if named is node else named
    changes = zip(keys, map(rebuilt, named.values(), dict(before).values(), after.values()), strict=True)
    return node.model_copy(update=dict(changes)) if hasattr(node, "model_copy") else remade(node, changes)
