"""The index as this process has loaded it. The log says what any process has changed since."""

import threading
from collections import OrderedDict, defaultdict
from itertools import groupby
from typing import NamedTuple
from weakref import WeakValueDictionary

from memstore.namespaces import contains
from memstore.recall.ranking import Corpus
from memstore.recall.segment import Entry, Segment
from memstore.storage.index import IndexTables
from memstore.storage.log import Head, Log

_MOST_SCOPES = 256
# Reading more of the log than this to catch up costs more than listing the scope again.
_LONGEST_CATCH_UP = 5000


class _Scope(NamedTuple):
    head: Head
    segments: dict[str, list[Segment]]
    corpus: Corpus


class CorpusCache:
    def __init__(self) -> None:
        self._scopes: OrderedDict[str, _Scope] = OrderedDict()
        self._segments: WeakValueDictionary[int, Segment] = WeakValueDictionary()
        self._lock = threading.Lock()

    def corpus(self, tables: IndexTables, log: Log, namespace: str) -> Corpus:
        """The namespace and those below it, exactly as this transaction sees them."""
        scope = self._scopes.get(namespace)
        if scope is None or scope.head != log.head:
            scope = self._refresh(tables, log, namespace, scope)
        with self._lock:
            self._scopes[namespace] = scope
            self._scopes.move_to_end(namespace)
            if len(self._scopes) > _MOST_SCOPES:
                self._scopes.popitem(last=False)
        return scope.corpus

    def _refresh(self, tables: IndexTables, log: Log, namespace: str, known: _Scope | None) -> _Scope:
        changed: set[str | None] = {None}
        if known and 0 < log.head.seq - known.head.seq <= _LONGEST_CATCH_UP:
            changed = log.changed_since(known.head.seq)
        if known is None or None in changed:
            segments = self.load(tables, namespace, below=True)
        else:
            stale = {name for name in changed if name and contains(namespace, name)}
            if not stale:
                return known._replace(head=log.head)
            segments = {name: parts for name, parts in known.segments.items() if name not in stale}
            for name in stale:
                segments |= self.load(tables, name, below=False)
        return _Scope(log.head, segments, Corpus([part for parts in segments.values() for part in parts]))

    def load(self, tables: IndexTables, namespace: str, *, below: bool) -> dict[str, list[Segment]]:
        segments: dict[str, list[Segment]] = defaultdict(list)
        for place in tables.segments(namespace, below=below):
            segment = self._segments.get(place.stamp)
            if segment is None:
                segment = self._segments[place.stamp] = Segment.from_bytes(tables.segment_data(place.stamp))
            segments[place.namespace].append(segment)
        for name, rows in groupby(tables.tail(namespace, below=below), key=lambda row: row[0]):
            segments[name].append(Segment.build([Entry(*row[1:]) for row in rows]))
        return dict(segments)
