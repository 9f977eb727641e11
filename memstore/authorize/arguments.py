"""A tool's arguments as JSON that the host can read, in which different arguments never look alike."""

import dataclasses
import json
import math
from collections.abc import Callable, Mapping, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import AnyUrl, BaseModel, Secret, SecretBytes, SecretStr

from memstore.errors import InvalidInput
from memstore.limits import MAX_MEMORY_BYTES, MAX_NESTING

# Types whose `str` is the whole of their value.
SCALARS = (str, int, float, Decimal, UUID, PurePath, date, time, timedelta, AnyUrl)
_TYPE = "$type"
# Python refuses to print an integer that is much longer.
_LONGEST_INT_BITS = 8192


class _Opaque(Exception):
    """The value has no faithful description."""


def describe(arguments: Mapping[str, Any]) -> dict[str, Any]:
    described = {}
    for name, value in arguments.items():
        try:
            described[name] = _describe(value, MAX_NESTING)
        except _Opaque:
            break
    else:
        if len(canonical(described)) > MAX_MEMORY_BYTES:
            raise InvalidInput(
                f"the arguments are past the limit of {MAX_MEMORY_BYTES} bytes for an approval"
            )
        return described
    raise InvalidInput(
        f"the call needs approval, but its argument `{name}` is not plain data that the host can be shown; "
        "if a framework supplies it, name it in the guard's `ignore`"
    )


def canonical(data: Any) -> str:
    return json.dumps(data, sort_keys=True, separators=(",", ":"))


def untagged(described: Any, hide: Callable[[Any], str]) -> Any:
    """One argument with the names of its types left out, and `hide` in place of each of pydantic's secrets.

    Arguments may now look alike, but each value stands under its own name, where a detector expects it.
    """
    if isinstance(described, list):
        return [untagged(item, hide) for item in described]
    if not isinstance(described, dict):
        return described
    if _TYPE not in described:
        return {key: untagged(item, hide) for key, item in described.items()}
    kind, value = described[_TYPE], untagged(described["value"], hide)
    if kind in ("bytes", "bytearray"):
        return bytes.fromhex(value).decode(errors="replace")
    return hide(value) if kind in ("Secret", "SecretStr", "SecretBytes") else value


def _describe(value: Any, room: int) -> Any:
    if room < 0 or (isinstance(value, int) and value.bit_length() > _LONGEST_INT_BITS):
        raise _Opaque
    if isinstance(value, Enum):
        return _tagged(value, _describe(value.value, room - 1))
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, SCALARS):
        return _tagged(value, str(value))
    if isinstance(value, bytes | bytearray):
        return _tagged(value, value.hex())
    if isinstance(value, list | tuple):
        return [_describe(item, room - 1) for item in value]
    if isinstance(value, Set):
        return _tagged(value, sorted((_describe(item, room - 1) for item in value), key=canonical))
    if isinstance(value, Mapping):
        if _TYPE not in value and all(isinstance(key, str) for key in value):
            return {key: _describe(item, room - 1) for key, item in value.items()}
        return _tagged(value, sorted((_describe(pair, room - 1) for pair in value.items()), key=canonical))
    return _tagged(value, _describe(_contents(value), room - 1))


def _contents(value: Any) -> Any:
    # Not `model_dump`: it leaves out excluded fields, and prints every secret as the same stars.
    if isinstance(value, BaseModel):
        return dict(value)
    if isinstance(value, Secret | SecretStr | SecretBytes):
        return value.get_secret_value()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise _Opaque


def _tagged(value: object, description: Any) -> dict[str, Any]:
    return {_TYPE: type(value).__qualname__, "value": description}
