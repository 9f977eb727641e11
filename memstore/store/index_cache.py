"""The index as this process has loaded it. The log says what any process has changed since."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

from memstore.model.namespaces import ROOT, contains
from memstore.recall.index import Partition, Segment, merged, partitioned
from memstore.recall.ranking import Searcher
from memstore.recall.vectors import SegmentVectors, VectorIndex
from memstore.storage.index import IndexTables
from memstore.storage.log import Head, Log
from memstore.store.indexing import UNTRUSTED
from memstore.store.session import Session

_MOST_SCOPES = 256
# Each reader of a shared namespace has arrays of its own over it. This bounds their memories together.
_MOST_REPEATED = 1_000_000
# Catching up on more log entries than this, or on more namespaces, costs more than loading the scope again.
_LONGEST_CATCH_UP = 5000
_MOST_STALE = 500

# Namespaces, each with those below it. None is below another.
Trees = tuple[str, ...]


class Searchers(NamedTuple):
    trusted: Searcher
    # The very same one, if nothing is untrusted.
    everything: Searcher


def _searchers(partitions: list[Partition]) -> Searchers:
    everything = Searcher(partitions)
    untrusted = {name for partition in partitions for name in partition.sizes if name.endswith(UNTRUSTED)}
    if not untrusted:
        return Searchers(everything, everything)
    trusted = [kept for partition in partitions if (kept := partition.without(untrusted))]
    return Searchers(Searcher(trusted), everything)


class _Scope(NamedTuple):
    head: Head
    partitions: list[Partition]
    searchers: Searchers
    repeated: int


class VectorsMissing(Exception):
    """A memory has no vectors yet: it is from an earlier release, or a rescan has rewritten it."""


class IndexCache:
    """`cleared` is a reader's clearance bits. Each clearance has its own view of the index."""

    def __init__(self) -> None:
        self._scopes: OrderedDict[tuple[Trees, int], _Scope] = OrderedDict()
        self._segments: WeakValueDictionary[tuple[int, int], Segment] = WeakValueDictionary()
        self._vectors: WeakKeyDictionary[Segment, dict[int, SegmentVectors]] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def searchers(self, session: Session, trees: Trees, cleared: int) -> Searchers:
        """The trees as one index, exactly as this transaction sees them."""
        scope = self._scopes.get(key := (trees, cleared))
        if scope is None or scope.head != session.log.head:
            scope = self._refresh(session, trees, cleared, scope)
        with self._lock:
            self._scopes[key] = scope
            self._scopes.move_to_end(key)
            others = (known.repeated for known in self._scopes.values() if known is not scope)
            repeated = sum(others) if scope.repeated else 0
            while len(self._scopes) > _MOST_SCOPES or repeated > _MOST_REPEATED:
                repeated -= self._scopes.popitem(last=False)[1].repeated
        return scope.searchers

    def vectors(self, session: Session, searcher: Searcher, cleared: int) -> VectorIndex | None:
        def of_segment(segment: Segment) -> SegmentVectors:
            loaded = self._vectors.setdefault(segment, {})
            if cleared not in loaded:
                stored = session.vectors.load(docs := segment.docs.tolist())
                if len(stored) < len(docs):
                    raise VectorsMissing
                loaded[cleared] = SegmentVectors.unpack([stored[doc] for doc in docs], cleared)
            return loaded[cleared]

        return searcher.vectors(of_segment)

    def _refresh(self, session: Session, trees: Trees, cleared: int, known: _Scope | None) -> _Scope:
        tables, log = session.index_tables, session.log
        stale = None if known is None else _stale_since(known.head, log, trees)
        if known is None or stale is None:
            partitions = merged(chain(*(self._load(tables, tree, cleared, below=True) for tree in trees)))
        elif stale:
            kept = filter(None, (partition.without(stale) for partition in known.partitions))
            fresh = (self._load(tables, name, cleared, below=False) for name in stale)
            partitions = merged(chain(kept, *fresh))
        else:
            return known._replace(head=log.head)
        repeated = sum(partition.size for partition in partitions) if len(trees) > 1 else 0
        return _Scope(log.head, partitions, _searchers(partitions), repeated)

    def _load(self, tables: IndexTables, namespace: str, cleared: int, *, below: bool) -> Iterator[Partition]:
        segments: dict[str, list[Segment]] = defaultdict(list)
        for info in tables.segments(namespace, below=below):
            segment = self._segments.get((info.stamp, cleared))
            if segment is None:
                segment = Segment.from_bytes(tables.segment_data(info.stamp)).seen_by(cleared)
                self._segments[info.stamp, cleared] = segment
            segments[info.namespace].append(segment)
        return partitioned(segments, tables.tails(namespace, below=below), cleared)


def _stale_since(head: Head, log: Log, trees: Trees) -> set[str] | None:
    """What has changed in the trees. None if it is better to load all of them again."""
    if not 0 < log.head.seq - head.seq <= _LONGEST_CATCH_UP:
        return None
    changed = log.changed_since(head.seq)
    stale = {name for name in changed for tree in trees if name and contains(tree, name)}
    if None in changed or len(stale) > _MOST_STALE:
        return None
    return stale | {name + UNTRUSTED for name in stale}


def indexed_docs(tables: IndexTables) -> Iterator[tuple[str, int]]:
    """The namespace and doc of everything in the index, read afresh."""
    for partition in IndexCache()._load(tables, ROOT, 0, below=True):
        docs = chain.from_iterable(segment.docs.tolist() for segment in partition.segments)
        for name, size in partition.sizes.items():
            yield from ((name, doc) for doc in islice(docs, size))
