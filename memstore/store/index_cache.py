"""The index as this process has loaded it. The log says what any process has changed since."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

from memstore.model.namespaces import ROOT, contains
from memstore.recall.index import Segment, Shelf, packed, shelve
from memstore.recall.ranking import Corpus
from memstore.recall.vectors import Block, Meanings
from memstore.storage.index import IndexTables, VectorTable
from memstore.storage.log import Head, Log

_MOST_SCOPES = 256
# Catching up on more log entries than this, or on more namespaces, costs more than loading the scope again.
_LONGEST_CATCH_UP = 5000
_MOST_STALE = 500


class _Scope(NamedTuple):
    head: Head
    shelves: list[Shelf]
    corpus: Corpus


class VectorsMissing(Exception):
    """A memory has no vectors yet: it is from an earlier release, or a rescan has rewritten it."""


class CorpusCache:
    """`met` is a reader's clearance. Each clearance has its own view of the index."""

    def __init__(self) -> None:
        self._scopes: OrderedDict[tuple[str, int], _Scope] = OrderedDict()
        self._segments: WeakValueDictionary[tuple[int, int], Segment] = WeakValueDictionary()
        self._blocks: WeakKeyDictionary[Segment, dict[int, Block]] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def corpus(self, tables: IndexTables, log: Log, namespace: str, met: int) -> Corpus:
        """The namespace and those below it, exactly as this transaction sees them."""
        scope = self._scopes.get(key := (namespace, met))
        if scope is None or scope.head != log.head:
            scope = self._refresh(tables, log, namespace, met, scope)
        with self._lock:
            self._scopes[key] = scope
            self._scopes.move_to_end(key)
            if len(self._scopes) > _MOST_SCOPES:
                self._scopes.popitem(last=False)
        return scope.corpus

    def meanings(self, corpus: Corpus, vectors: VectorTable, met: int) -> Meanings | None:
        def block_of(segment: Segment) -> Block:
            blocks = self._blocks.setdefault(segment, {})
            if met not in blocks:
                stored = vectors.load(docs := segment.docs.tolist())
                if len(stored) < len(docs):
                    raise VectorsMissing
                blocks[met] = Block.unpack([stored[doc] for doc in docs], met)
            return blocks[met]

        return corpus.meanings(block_of)

    def _refresh(
        self, tables: IndexTables, log: Log, namespace: str, met: int, known: _Scope | None
    ) -> _Scope:
        stale = None if known is None else _stale_since(known.head, log, namespace)
        if known is None or stale is None:
            shelves = packed(self._load(tables, namespace, met, below=True))
        elif stale:
            kept = filter(None, (shelf.without(stale) for shelf in known.shelves))
            fresh = (shelf for name in stale for shelf in self._load(tables, name, met, below=False))
            shelves = packed([*kept, *fresh])
        else:
            return known._replace(head=log.head)
        return _Scope(log.head, shelves, Corpus(shelves))

    def _load(self, tables: IndexTables, namespace: str, met: int, *, below: bool) -> Iterator[Shelf]:
        segments: dict[str, list[Segment]] = defaultdict(list)
        for place in tables.segments(namespace, below=below):
            segment = self._segments.get((place.stamp, met))
            if segment is None:
                segment = Segment.from_bytes(tables.segment_data(place.stamp)).seen_by(met)
                self._segments[place.stamp, met] = segment
            segments[place.namespace].append(segment)
        return shelve(segments, tables.tails(namespace, below=below), met)


def _stale_since(head: Head, log: Log, namespace: str) -> set[str] | None:
    """What has changed in the namespace or below it. None if it is better to load all of it again."""
    if not 0 < log.head.seq - head.seq <= _LONGEST_CATCH_UP:
        return None
    changed = log.changed_since(head.seq)
    stale = {name for name in changed if name and contains(namespace, name)}
    return None if None in changed or len(stale) > _MOST_STALE else stale


def indexed_docs(tables: IndexTables) -> Iterator[tuple[str, int]]:
    """The namespace and doc of everything in the index, read afresh."""
    for shelf in CorpusCache()._load(tables, ROOT, 0, below=True):
        docs = chain.from_iterable(segment.docs.tolist() for segment in shelf.segments)
        for name, size in shelf.sizes.items():
            yield from ((name, doc) for doc in islice(docs, size))
