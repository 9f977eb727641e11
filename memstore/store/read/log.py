"""Queries of the log."""

from collections.abc import Mapping

from memstore.errors import InvalidInput
from memstore.namespaces import check_name
from memstore.storage.log import LogEntry, LogQuery
from memstore.store.core.engine import Engine
from memstore.store.read.recall import check_count
from memstore.times import parse_time


def entries(
    engine: Engine,
    names: Mapping[str, str | None],
    *,
    after: int | None,
    before: int | None,
    since: object,
    limit: int,
) -> list[LogEntry]:
    if after is not None and (
        not isinstance(after, int) or isinstance(after, bool) or not 0 <= after < 2**63
    ):
        raise InvalidInput("`after` must be an entry's `seq`, or 0 for the start of the log")
    equal = {name: str(check_name(value, f"`{name}`")) for name, value in names.items() if value is not None}
    query = LogQuery(
        by=equal.pop("by", None),
        would_be=equal.pop("would_be", None),
        sensitivity=equal.pop("sensitivity", None),
        equal=equal,
        after=after,
        before=None if before is None else check_count(before, "before"),
        since=None if since is None else parse_time(since, "`since`"),
    )
    with engine.reading() as session:
        return session.log.select(query, check_count(limit, "limit"))
