"""`since`, `until` and `where`. They look at a memory as its reader sees it, so never at what is withheld."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from memstore.classes import MARKER
from memstore.errors import InvalidInput
from memstore.stored import StoredMemory
from memstore.times import parse_time


class Filter:
    def __init__(
        self, since: date | str | None, until: date | str | None, where: Mapping[str, Any] | None
    ) -> None:
        self._since = None if since is None else parse_time(since, "`since`")
        self._until = None if until is None else parse_time(until, "`until`")
        if where is not None and not (
            isinstance(where, Mapping) and all(isinstance(key, str) for key in where)
        ):
            raise InvalidInput('`where` must map keys of `metadata` to values, such as {"tags": "family"}')
        self._where = dict(where or {})
        if any(
            isinstance(v, dict) and any(str(key).startswith("$") for key in v) for v in self._where.values()
        ):
            raise InvalidInput("`where` takes no operators: a value must be equal, or a member of a list")

    def __bool__(self) -> bool:
        return bool(self._since or self._until or self._where)

    def keeps(self, memory: StoredMemory) -> bool:
        return (
            (self._since is None or memory.updated_at >= self._since)
            and (self._until is None or memory.updated_at < self._until)
            and all(_matches(memory.metadata, key, wanted) for key, wanted in self._where.items())
        )


def _matches(metadata: Any, key: str, wanted: Any) -> bool:
    """A key that is not there as written is a path, with dots between its steps."""
    if not isinstance(metadata, dict):
        return False
    if key not in metadata:
        outer, dot, inner = key.partition(".")
        return bool(dot) and _matches(metadata.get(outer), inner, wanted)
    value = metadata[key]
    return _equal(value, wanted) or (isinstance(value, list) and any(_equal(item, wanted) for item in value))


def _equal(value: Any, wanted: Any) -> bool:
    if isinstance(value, str) and MARKER.fullmatch(value):
        return False
    wanted = list(wanted) if isinstance(wanted, tuple) else wanted
    return bool(value == wanted) and isinstance(value, bool) == isinstance(
        wanted, bool
    )  # Python holds 1 true
