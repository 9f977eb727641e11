"""Keep the search index in step with the memories, inside the same transaction.

Each namespace has a short tail of new entries, one row each, and segments for the rest. A write
appends to the tail; a full tail is folded into the last segment.
"""

import struct
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from memstore.admission.withholding import Hole, by_path, cut
from memstore.leaves import KEYED_VALUE, leaves
from memstore.recall.analyzer import memory_terms
from memstore.recall.scope import policy_keys
from memstore.recall.segment import MAX_DOCS, Entry, Segment
from memstore.record import Record
from memstore.storage.index import IndexTables
from memstore.storage.memories import Memories

TAIL_SIZE = 128


def searchable_text(record: Record, *, gated: bool) -> str:
    """The withheld form of the text and the retrieval terms: all that a query can ever match."""
    fields = record.fields
    if fields.get("memory_type") == KEYED_VALUE:
        return _searchable_value(record, gated=gated)
    terms = fields.get("retrieval_terms", ())
    if not (gated and record.spans):
        return "\n".join([fields["text"], *terms])
    spans = by_path(record.spans)
    pieces = cut(fields["text"], spans.get(("text",), ()))
    parts = [_harmless_words(piece) if isinstance(piece, Hole) else piece for piece in pieces]
    for index, term in enumerate(terms):
        parts += [p for p in cut(term, spans.get(("retrieval_terms", index), ())) if isinstance(p, str)]
    return "\n".join(parts)


def _searchable_value(record: Record, *, gated: bool) -> str:
    spans = by_path(record.spans if gated else ())
    return "\n".join(
        _harmless_words(piece) if isinstance(piece, Hole) else piece
        for leaf in leaves(record.fields)
        if leaf.path[0] == "metadata"
        for piece in cut(leaf.text, spans.get(leaf.path, ()))
    )


def _harmless_words(hole: Hole) -> str:
    """A passage that is withheld whole is still found by its topic."""
    from memstore.detect import searchable_words

    exact = [span for span in hole.spans if span.kind == "value"]
    passage = " ".join(piece for piece in cut(hole.hidden, exact) if isinstance(piece, str))
    classes = {span.sensitivity for span in hole.spans if span.kind != "value"}
    if not classes:
        return ""
    harmless = [searchable_words(passage, sensitivity) for sensitivity in classes]
    return " ".join(sorted(set(harmless[0]).intersection(*harmless[1:])))


def policy_keys_of(memories: Memories, record: Record) -> set[int]:
    """What a memory is filed under as a policy. For any other there is nothing."""
    versions = memories.governing_versions(record) if record.hold or record.is_policy else ()
    return {key for version in versions for key in policy_keys(version.fields.get("governs", {}))}


class IndexWriter:
    """Collects a transaction's changes, so that a batch rewrites each segment once."""

    def __init__(self, tables: IndexTables, memories: Memories) -> None:
        self._tables, self._memories = tables, memories
        self._added: dict[str, dict[int, Entry]] = defaultdict(dict)
        self._removed: dict[str, set[int]] = defaultdict(set)

    def add(self, record: Record, *, gated: bool) -> None:
        if record.is_current:
            terms = memory_terms(searchable_text(record, gated=gated))
            packed = struct.pack(f"<{len(terms)}q", *terms)
            self._added[record.namespace][record.doc] = (record.doc, record.expires_at, packed)
        if keys := policy_keys_of(self._memories, record):
            self._tables.add_policy(record.namespace, record.doc, keys)

    def remove(self, record: Record) -> None:
        if record.is_current or record.hold:
            self._added[record.namespace].pop(record.doc, None)
            self._removed[record.namespace].add(record.doc)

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
