"""Walk the strings and numbers of a JSON value, and make a copy in which they are changed.

Other libraries' containers, such as tuples, dataclasses and pydantic models, are read as the JSON that they
stand for, and are rebuilt as what they were.
"""

import copy
import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from memstore.model.errors import InvalidInput
from memstore.model.limits import MAX_NESTING
from memstore.model.record import Path as Path

COLLECTIONS = (list, tuple, set, frozenset)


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
