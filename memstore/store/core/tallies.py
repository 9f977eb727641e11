"""The log counted by the hour. It is only appended to, so a process counts each entry once."""

from collections import Counter
from collections.abc import Mapping

from memstore.storage.backend import Backend
from memstore.storage.log import Head, Kind, Log, holds_entry
from memstore.storage.state import read_state

_MOST_NAMESPACES = 64

Hours = Mapping[int, Counter[Kind]]


class Tallies:
    """Nothing that is kept is ever changed, only replaced, so threads need no lock."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[Head, Hours]] = {}

    def by_hour(self, namespace: str, backend: Backend) -> Hours:
        """By hours since 1970. An entry may be older than the one before it, so any hour can still grow."""
        # Taken before the snapshot, which is then no older than it.
        counted, hours = self._kept.get(namespace, (Head(0, ""), {}))
        with backend.read() as tx:
            head = read_state(tx).head
            if not holds_entry(tx, counted):  # the database has gone back, as after a failover
                counted, hours = Head(0, ""), {}
            rows = Log(tx, head, 0).tally(namespace, after=counted.seq)
        grown = {hour: Counter(hours.get(hour, ())) for hour in {hour for hour, _, _ in rows}}
        for hour, kind, count in rows:
            grown[hour][kind] += count
        hours = {**hours, **grown}
        others = [item for item in self._kept.items() if item[0] != namespace]
        self._kept = dict([*others[1 - _MOST_NAMESPACES :], (namespace, (head, hours))])
        return hours
