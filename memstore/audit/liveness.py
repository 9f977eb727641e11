"""Other stores keep what was deleted or replaced, and mark it. An import must not bring it back to life."""

import re
from collections.abc import Collection
from datetime import UTC, date, datetime, timedelta
from typing import Any

from memstore.audit.names import BOOLEANS, LABELS, fold
from memstore.audit.values import as_time, is_blank
from memstore.times import format_time, read_time

# A record in which one of these is set, to true, a time or an id, has that status.
_MARKS = {
    **dict.fromkeys(("superseded", "superseded_by", "superseded_by_id", "superseded_at"), "superseded"),
    **dict.fromkeys(("is_superseded", "replaced_by", "replaced_by_id", "merged_into"), "superseded"),
    **dict.fromkeys(("deleted", "is_deleted", "deleted_at", "deleted_on", "soft_deleted"), "archived"),
    **dict.fromkeys(("archived", "is_archived", "archived_at", "removed_at", "tombstone"), "archived"),
    **dict.fromkeys(("forgotten", "is_forgotten", "forgotten_at", "retracted_at", "revoked_at"), "archived"),
}
# And one in which one of these is false. In metadata they usually describe something else.
_FLAGS = {
    "active": "archived",
    "is_active": "archived",
    "is_latest": "superseded",
    "is_current": "superseded",
}
# When it stopped, or will stop, being true.
END_KEYS = ("invalid_at", "invalidated_at", "expired_at", "valid_to", "valid_until")
# A bare date in these is the last day on which it holds.
LAST_DAY_KEYS = ("expiration_date", "valid_to", "valid_until")
# What exports write for nothing, and Go and MySQL for no time.
_UNSET = re.compile(r"(?i)\s*(?:null|none|nil|nan|nat|n/a|-|\\N|(?:000[01]-0[01]-0[01]|1970-01-01)\b.*)\s*")


def end_of_day(value: Any, date_orders: Collection[str]) -> Any:
    """For a bare date, the midnight in UTC that ends it. Anything else stays as it is."""
    is_bare = isinstance(value, str) and not re.search(r":|\d{9}|\dT\d", value)
    if is_bare and (day := read_time(value, date_orders)) and day.date() < date.max:
        return format_time(day + timedelta(days=1))
    return value


def mark_if_dead(
    memory: dict[str, Any], fields: dict[str, Any], metadata: dict[str, Any], date_orders: Collection[str]
) -> None:
    """Set the memory's `status` or `expires_at` by the marks in its record, which stay in its metadata."""
    for holder in (fields, metadata):
        for key, value in holder.items():
            name = fold(key)
            status = None
            if name in _MARKS and _is_set(value):
                status = _MARKS[name]
            elif name in _FLAGS and holder is fields and BOOLEANS.get(fold(str(value))) is False:
                status = _FLAGS[name]
            elif name == "state" and holder is fields:
                status = LABELS["status"].get(fold(str(value)))
            elif name in END_KEYS and _is_set(value):
                end = end_of_day(value, date_orders) if name in LAST_DAY_KEYS else value
                status = _end(memory, as_time(end, date_orders), name)
            if status in ("superseded", "archived") and memory.get("status") != "archived":
                memory["status"] = status


def _is_set(value: Any) -> bool:
    return not (is_blank(value) or _UNSET.fullmatch(str(value)) or BOOLEANS.get(fold(str(value))) is False)


def _end(memory: dict[str, Any], time: str | None, name: str) -> str | None:
    if time is None:  # `valid_until: further notice` ends nothing
        return None if name in LAST_DAY_KEYS else "archived"
    if datetime.fromisoformat(time) <= datetime.now(UTC):
        return "archived"
    memory["expires_at"] = min(time, memory.get("expires_at") or time)
    return None
