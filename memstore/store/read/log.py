"""Queries of the log."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from memstore.errors import InvalidInput
from memstore.namespaces import ROOT, check_name
from memstore.storage.log import Log, LogEntry, LogQuery
from memstore.storage.state import read_state
from memstore.store.core.engine import Engine
from memstore.store.read.recall import check_count
from memstore.store.results import Listing, paged
from memstore.times import parse_time


@contextmanager
def reading_log(engine: Engine) -> Iterator[Log]:
    """The log is the same in every format, so that of an older store is read where it is."""
    with engine.backend.read() as tx:
        yield Log(tx, read_state(tx).head, 0)


def entries(
    engine: Engine,
    names: Mapping[str, str | None],
    *,
    after: int | None,
    before: int | None,
    since: object,
    limit: int,
) -> Listing[LogEntry, int]:
    if after is not None and (
        not isinstance(after, int) or isinstance(after, bool) or not 0 <= after < 2**63
    ):
        raise InvalidInput("`after` must be an entry's `seq`, or 0 for the start of the log")
    equal = {name: str(check_name(value, f"`{name}`")) for name, value in names.items() if value is not None}
    limit = check_count(limit, "limit")
    query = LogQuery(
        namespace=equal.pop("namespace", ROOT),
        by=equal.pop("by", None),
        would_be=equal.pop("would_be", None),
        sensitivity=equal.pop("sensitivity", None),
        equal=equal,
        after=after,
        before=None if before is None else check_count(before, "before"),
        since=None if since is None else parse_time(since, "`since`"),
    )
    with reading_log(engine) as log:
        return paged(partial(log.select, query), limit, lambda entry: entry.seq)
