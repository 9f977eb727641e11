"""Other libraries' values as the JSON that the gate reads, and back again with markers put in."""

import copy
import dataclasses
import math
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from memstore.errors import InvalidInput
from memstore.limits import MAX_NESTING

_SEQUENCES = (list, tuple, set, frozenset)


def _is_model(node: object) -> bool:
    """A pydantic model, told without the time that importing pydantic takes."""
    return hasattr(type(node), "__pydantic_validator__")


def _members(node: Any) -> Mapping[Any, Any] | None:
    if isinstance(node, Mapping):
        return node
    if _is_model(node):
        return dict(node)
    if dataclasses.is_dataclass(node) and not isinstance(node, type):
        return {field.name: getattr(node, field.name) for field in dataclasses.fields(node)}
    return None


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
    if isinstance(node, _SEQUENCES):
        return [to_json(item, depth + 1) for item in node]
    if (members := _members(node)) is None:
        raise InvalidInput(f"a {type(node).__name__} cannot be scanned; convert it to JSON data first")
    plain = {str(key): to_json(value, depth + 1) for key, value in members.items()}
    if len(plain) < len(members):
        raise InvalidInput("a value has two keys that read alike as strings")
    return plain


def rebuilt(node: Any, before: Any, after: Any) -> Any:
    """`node`, whose JSON was `before`, changed to match `after`. What did not change is the same object."""
    if before == after:
        return node
    if isinstance(node, Enum) or not isinstance(before, (dict, list)):
        return after
    if (members := _members(node)) is None:
        items = list(map(rebuilt, node, before, after))
        if hasattr(node, "_make"):  # a named tuple
            return node._make(items)
        return next(kind for kind in _SEQUENCES if isinstance(node, kind))(items)
    values = list(map(rebuilt, members.values(), dict(before).values(), after.values()))
    if isinstance(node, Mapping):
        return dict(zip(map(rebuilt, members, before, after), values, strict=True))
    changes = dict(zip(members, values, strict=True))
    if _is_model(node):
        return node.model_copy(update=changes)
    changed = copy.copy(node)
    for name, value in changes.items():
        object.__setattr__(changed, name, value)  # the dataclass may be frozen
    return changed
