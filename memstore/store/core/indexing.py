"""Keep the search index in step with the memories, inside the same transaction.

Each namespace has a short tail of new entries, one row each, and segments for the rest. A write
appends to the tail; a full tail is folded into the last segment.
"""

import struct
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence

from memstore.recall.conclusion import states_a_scope
from memstore.recall.needs import Needs
from memstore.recall.segment import MAX_DOCS, Entry, Segment
from memstore.record import Record
from memstore.storage.index import IndexTables
from memstore.storage.memories import Memories
from memstore.storage.vectors import VectorTable
from memstore.store.core.lexicon import Lexicon
from memstore.store.core.searchable import Passages, passages, searchable_text, withheld_text

TAIL_SIZE = 128


class IndexWriter:
    """Collects a transaction's changes, so that a batch rewrites each segment once."""

    def __init__(
        self,
        tables: IndexTables,
        memories: Memories,
        lexicon: Lexicon,
        needs: Needs,
        vectors: VectorTable | None,
    ) -> None:
        self._tables, self._memories, self._lexicon, self._needs = tables, memories, lexicon, needs
        self._vectors = vectors
        self._added: dict[str, dict[int, Entry]] = defaultdict(dict)
        self._removed: dict[str, set[int]] = defaultdict(set)
        # Vectors made before the lock was taken. A memory with none here gets them when it is sought.
        self.embedded: Mapping[Passages, bytes] = {}
        self.touched_policy = False

    def add(self, record: Record, *, gated: bool) -> None:
        if record.is_current:
            # Sorted, so that the order of its words is not on disk.
            terms = sorted(self._terms(record, gated))
            packed = struct.pack(f"<{len(terms)}q", *terms)
            self._added[record.namespace][record.doc] = (record.doc, record.expires_at, packed)
            if self._vectors and self.embedded and (data := self.embedded.get(passages(record, self._needs))):
                self._vectors.add(record.doc, data)
        if keys := self.policy_keys(record):
            self._tables.add_policy(record.namespace, record.doc, keys)
            self.touched_policy = True

    def _terms(self, record: Record, gated: bool) -> list[int]:
        hidden = record.spans if gated else ()
        terms = self._lexicon.memory_terms(searchable_text(record, hidden))
        for need, text in withheld_text(record, self._needs).items() if hidden else ():
            terms += [term | need for term in self._lexicon.memory_terms(text)]
        return terms

    def policy_keys(self, record: Record) -> set[int]:
        """What a memory is filed under as a policy. For any other there is nothing."""
        versions = self._memories.governing_versions(record) if record.hold or record.is_policy else ()
        keys: set[int] = set()
        for version in versions:
            if states_a_scope(governs := version.fields.get("governs", {})):
                keys.update(self._lexicon.policy_keys(governs))
            else:  # under its words, inverted so that none is taken for a term
                keys.update(
                    ~term for term in self._lexicon.memory_terms(searchable_text(version, version.spans))
                )
        return keys

    def remove(self, record: Record) -> None:
        self.touched_policy |= bool(record.is_policy or record.hold)
        if record.is_current or record.hold:
            self._added[record.namespace].pop(record.doc, None)
            self._removed[record.namespace].add(record.doc)
        if self._vectors and record.is_current:
            self._vectors.remove([record.doc])

    def flush(self) -> None:
        for namespace, docs in self._removed.items():
            self._remove(namespace, sorted(docs))
        for namespace, entries in self._added.items():
            self._append(namespace, sorted(entries.values()))
        self._added.clear()
        self._removed.clear()

    def _load(self, stamp: int) -> Segment:
        return Segment.from_bytes(self._tables.segment_data(stamp))

    def _save(self, namespace: str, segment: Segment) -> None:
        if len(segment):
            self._tables.add_segment(
                namespace, int(segment.docs[0]), int(segment.docs[-1]), segment.to_bytes()
            )

    def _remove(self, namespace: str, docs: Sequence[int]) -> None:
        self._tables.remove_docs(namespace, docs)
        for place in self._tables.segments(namespace):
            inside = docs[bisect_left(docs, place.first_doc) : bisect_left(docs, place.last_doc + 1)]
            if inside:
                segment = self._load(place.stamp).without(inside)
                self._tables.drop_segment(place.stamp)
                self._save(namespace, segment)

    def _append(self, namespace: str, entries: list[Entry]) -> None:
        if len(entries) + self._tables.tail_size(namespace) < TAIL_SIZE:
            self._tables.extend_tail(namespace, entries)
            return
        entries = [*self._tables.tails(namespace).get(namespace, ()), *entries]
        self._tables.clear_tail(namespace)
        for place in self._tables.segments(namespace)[-1:]:
            last = self._load(place.stamp)
            if not last.is_full:
                room = MAX_DOCS - len(last)
                self._tables.drop_segment(place.stamp)
                self._save(namespace, Segment.join([last, Segment.build(entries[:room])]))
                entries = entries[room:]
        for start in range(0, len(entries), MAX_DOCS):
            self._save(namespace, Segment.build(entries[start : start + MAX_DOCS]))
