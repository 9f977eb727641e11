"""Rewrite stored versions in place, keeping their numbers: to withhold more or less, or under another key."""

from typing import Any

from memstore.record import Record
from memstore.store.core.session import Session


class Amendment:
    """The rewrites of one memory, with the digests that its log entry needs."""

    def __init__(self, source: Session, target: Session | None = None) -> None:
        self._source = source
        self._target = target or source
        self.digests: dict[int, str] = {}
        # So that `verify` still finds a row that was tampered with before it was rewritten.
        self._replaced: dict[int, str] = {}

    def past(self, record: Record) -> None:
        self._replaced[record.version] = self._source.memories.digest(record)
        self.digests[record.version] = self._target.memories.rewrite_past(record).digest

    def current(self, record: Record, *, ungated: bool) -> Record:
        self._replaced[record.version] = self._source.memories.digest(record)
        record, self.digests[record.version] = self._target.memories.rewrite(record, ungated=ungated)
        return record

    def detail(self) -> dict[str, Any]:
        return {"digests": self.digests, "replaced": self._replaced}
