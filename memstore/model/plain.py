"""The JSON form of a result, as the commands print it and the adapters send it."""

from dataclasses import fields, is_dataclass
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum
from typing import Any


class Plain:
    """Gives a dataclass `to_dict`, which has a key for each of its fields."""

    __slots__ = ()

    def to_dict(self) -> dict[str, Any]:
        return _fields_of(self)


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def _fields_of(result: Any) -> dict[str, Any]:
    return {field.name: _as_json(getattr(result, field.name)) for field in fields(result)}


def _as_json(value: object) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, datetime):
        return format_time(value)
    if isinstance(value, Decimal):
        return str(value)
    if hasattr(value, "to_json"):
        return value.to_json()
    if isinstance(value, list | tuple):
        return list(map(_as_json, value))
    return _fields_of(value) if is_dataclass(value) else value
