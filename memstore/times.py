"""Instants: aware datetimes in the API, ISO 8601 in JSON, epoch seconds in the database."""

from datetime import UTC, date, datetime, timedelta

from memstore.errors import InvalidInput

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def parse_time(value: object, what: str) -> datetime:
    """Read an instant as UTC. A bare date is its midnight in UTC; a time with no zone is ambiguous."""
    try:
        if isinstance(value, str):
            value = date.fromisoformat(value) if len(value) <= 10 else datetime.fromisoformat(value)
        if isinstance(value, datetime):
            if value.utcoffset() is not None:
                return value.astimezone(UTC)
        elif isinstance(value, date):
            return datetime(value.year, value.month, value.day, tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        pass
    raise InvalidInput(f"{what} must be an ISO 8601 time with a zone, such as 2030-01-31T17:00:00Z")


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def from_epoch(seconds: float) -> datetime:
    return EPOCH + timedelta(0, seconds)  # on Windows, `fromtimestamp` refuses a time before 1970


def format_period(seconds: int) -> str:
    """In the largest unit that is exact: `30d`, `12h` or `90s`."""
    unit, size = next(pair for pair in (("d", 86_400), ("h", 3600), ("s", 1)) if seconds % pair[1] == 0)
    return f"{seconds // size}{unit}"
