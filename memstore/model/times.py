"""Instants: aware datetimes in the API, ISO 8601 in JSON, epoch seconds in the database."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import cast

from memstore.model.errors import InvalidInput
from memstore.model.plain import format_time as format_time

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_EPOCH_NUMBER = re.compile(r"\d{9,19}(\.\d+)?", re.ASCII)
_NUMERIC_DATE = re.compile(
    r"(?<![\d:])(\d{1,4})(?:[/-]|[.年년] ?)(\d{1,2})(?:[/-]|[.月월] ?)(\d{1,4})(?![\d:])[.日일]?"
)
# JavaScript writes `GMT+0200 (Central European Summer Time)`. dateutil would take that for two hours west.
_AROUND_OFFSET = re.compile(r"(?:GMT|UTC)(?=[+-]\d)|\([^()]*\)$")
# In hours. Names that stand for several zones, such as CST and IST, are left out.
_ZONES = {"EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2, "JST": 9}
_LONGEST_DATE = 80
DATE_ORDERS = ("dmy", "mdy", "ymd")


class AmbiguousDate(InvalidInput):
    """It stands for several days, as 03/04/2020 does."""


def machine_time(value: object) -> datetime | None:
    """ISO 8601, or seconds to nanoseconds since 1970. Stores write UTC without a zone."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, str):
            text = value.strip().upper().removesuffix(" UTC")
            value = float(text) if _EPOCH_NUMBER.fullmatch(text) else datetime.fromisoformat(text)
        if isinstance(value, datetime):
            return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
        if isinstance(value, int | float) and 1e8 <= value < 1e20:
            while value >= 1e11:
                value /= 1000
            return from_epoch(value)
    return None


def read_time(value: object, orders: Iterable[str] = DATE_ORDERS) -> datetime | None:
    """An instant as another store, a spreadsheet or a person writes it. `orders` settle an ambiguous date."""
    if moment := machine_time(value):
        return moment
    readings = readings_of(str(value)) if isinstance(value, str | int | date) else {}
    moments = {readings[order] for order in orders if order in readings} or set(readings.values())
    if len(moments) > 1:
        raise AmbiguousDate("is a date that reads in more than one way, as 03/04/2020 does")
    return next(iter(moments), None)


def readings_of(text: str) -> dict[str, datetime]:
    """By order of day, month and year, what a whole date would mean in that order."""
    if len(text) > _LONGEST_DATE:
        return {}
    spellings = dict.fromkeys(DATE_ORDERS, text)
    if numbers := _NUMERIC_DATE.search(text):
        # dateutil tries another order when the one that it was given fails, so it gets each as ISO 8601.
        spellings = {}
        for order in DATE_ORDERS:
            year, month, day = (numbers[1 + order.index(part)] for part in "ymd")
            if len(year) in (2, 4) and len(day) <= 2 and 1 <= int(month) <= 12:
                century = "" if len(year) == 4 else "20" if year < "69" else "19"  # as POSIX has it
                spellings[order] = text.replace(numbers[0], f" {century}{year}-{month}-{day} ", 1)
    parsed = {spelling: _whole_date(spelling) for spelling in set(spellings.values())}
    return {order: moment for order, spelling in spellings.items() if (moment := parsed[spelling])}


def _whole_date(text: str) -> datetime | None:
    from dateutil import parser

    def zone(name: str | None, offset: int | None) -> int:
        return offset if offset is not None else 3600 * _ZONES[name] if name else 0

    text = _AROUND_OFFSET.sub("", text.strip())
    with suppress(ValueError, ArithmeticError, KeyError):
        # It fills a missing year, month or day in from the default, which two of them show.
        one, other = (parser.parse(text, default=datetime(n, n, n), tzinfos=zone) for n in (1, 3))
        # Three small numbers with other things between them are in no order that can be told.
        if one == other and re.search(r"[^\W\d]{3}|^\d{4}|\d{4}-\d", text):
            return cast(datetime, one.astimezone(UTC))
    return None


def parse_time(value: object, what: str) -> datetime:
    """Read an instant as UTC. A bare date is its midnight in UTC; a time with no zone is ambiguous."""
    with suppress(ValueError, OverflowError, OSError):
        if isinstance(value, str):
            value = date.fromisoformat(value) if len(value) <= 10 else datetime.fromisoformat(value)
        if isinstance(value, datetime):
            if value.utcoffset() is not None:
                return value.astimezone(UTC)
        elif isinstance(value, date):
            return datetime(value.year, value.month, value.day, tzinfo=UTC)
    raise InvalidInput(f"{what} must be an ISO 8601 time with a zone, such as 2030-01-31T17:00:00Z")


def from_epoch(seconds: float) -> datetime:
    return EPOCH + timedelta(0, seconds)  # on Windows, `fromtimestamp` refuses a time before 1970


def format_period(seconds: int) -> str:
    """In the largest unit that is exact: `30d`, `12h` or `90s`."""
    unit, size = next(pair for pair in (("d", 86_400), ("h", 3600), ("s", 1)) if seconds % pair[1] == 0)
    return f"{seconds // size}{unit}"
