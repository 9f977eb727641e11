"""What of a memory is searched, and keeping the index in step with it inside the same transaction.

Each namespace has a short tail of new entries, one row each, and segments for the rest. A write appends to
the tail, and a full tail is folded into the last segment. The functions that rewrite a segment import NumPy
themselves, since it is slow to load and most commands never need it.
"""

from __future__ import annotations

import re
import struct
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from operator import or_
from typing import TYPE_CHECKING

from memstore.model.namespaces import ROOT
from memstore.model.record import Record, Span
from memstore.recall import analyzer
from memstore.recall.analyzer import ALL_BITS, ClearanceBits
from memstore.recall.policies import Governs, QueryScope, policy_keys, states_a_scope
from memstore.storage.cipher import Cipher
from memstore.storage.index import IndexTables, VectorTable
from memstore.storage.memories import Memories
from memstore.store.configuration import Configuration
from memstore.values.leaves import KEYED_VALUE, Leaf, leaves
from memstore.values.withholding import Marker, by_path, cut

if TYPE_CHECKING:
    from memstore.recall.index import Entry, Segment

TAIL_SIZE = 128
# Untrusted memories are indexed as if they were in a namespace of this name below their own, which no real
# one can have. So the trusted ones can be ranked exactly as they would be if nothing had been planted.
UNTRUSTED = "/\x01"


def indexed_in(record: Record) -> str:
    return record.namespace if record.is_trusted else record.namespace + UNTRUSTED


class Analyzer:
    """Text to the terms of one store's index. An encrypted store keys them, so no dictionary finds them."""

    def __init__(self, configuration: Configuration, cipher: Cipher | None) -> None:
        self._languages, self._cipher = tuple(configuration.languages), cipher
        self.bits = configuration.clearance_bits

    def memory_terms(self, text: str) -> list[int]:
        return self._keyed(analyzer.memory_terms(text, self._languages))

    def query_terms(self, query: str) -> list[int]:
        return self._keyed(analyzer.query_terms(query, self._languages))

    def policy_keys(self, governs: Governs) -> list[int]:
        return self._keyed(policy_keys(governs, self._languages))

    def scope(self, query: str) -> tuple[QueryScope, list[int]]:
        """A query as policies read it, and the keys under which those that may cover it are filed."""
        scope = QueryScope(query, self._languages)
        return scope, self._keyed(scope.keys())

    def _keyed(self, terms: Collection[int]) -> list[int]:
        if self._cipher is None:
            return list(terms)
        return [term & ~ALL_BITS for term in self._cipher.keyed(list(terms))]


# What an embedder reads of one memory: each text, after the clearance bits that it requires.
Passages = tuple[tuple[int, str], ...]

# A vector for more than a few sentences is about none of them.
_PASSAGE_CHARS = 500
_PASSAGE = re.compile(
    rf"\S.{{0,{_PASSAGE_CHARS}}}\Z|\S.{{50,{_PASSAGE_CHARS}}}(?:[.!?](?=\s)|[。！？\n])"
    rf"|\S.{{50,{_PASSAGE_CHARS}}}(?=\s)|\S.{{0,{_PASSAGE_CHARS}}}",
    re.DOTALL,
)


def _searched(record: Record) -> list[Leaf]:
    fields = record.fields
    if record.proposes and record.proposes.change == "forget":
        return []  # it says nothing of its own, and is shown beside its memory
    if fields.get("memory_type") == KEYED_VALUE:
        return [leaf for leaf in leaves(fields) if leaf.path[0] == "metadata"]
    terms = enumerate(fields.get("retrieval_terms", ()))
    return [Leaf(("text",), fields["text"]), *(Leaf(("retrieval_terms", at), term) for at, term in terms)]


def searchable_text(record: Record, hidden: Collection[Span], *, topics: bool = True) -> str:
    """The text and the retrieval terms, or a keyed value's content, less these spans.

    The `topics` of a withheld passage take too long to find for every hit of a recall.
    """
    spans, lines = by_path(hidden) if hidden else {}, []
    for leaf in _searched(record):
        pieces = cut(leaf.text, spans[leaf.path]) if leaf.path in spans else [leaf.text]
        kept = [piece for piece in pieces if topics or isinstance(piece, str)]
        lines.append(" ".join([p if isinstance(p, str) else _harmless_words(leaf, p) for p in kept]))
    return "\n".join(lines)


def _harmless_words(leaf: Leaf, marker: Marker) -> str:
    """A passage that is withheld whole is still found by its topic."""
    from memstore.detect.topics import searchable_words

    exact = [span for span in marker.spans if span.extent == "value"]
    passage = " ".join(piece for piece in cut(marker.hidden, exact) if isinstance(piece, str))
    classes = {span.sensitivity for span in marker.spans if span.extent != "value"}
    if leaf.is_term or not classes:
        return ""
    harmless = [searchable_words(passage, sensitivity) for sensitivity in classes]
    return " ".join(sorted(set(harmless[0]).intersection(*harmless[1:])))


def withheld_text(record: Record, bits: ClearanceBits) -> dict[int, str]:
    """By the bits that they require, the stretches that somebody may be cleared to find."""
    spans, found = by_path(record.spans), defaultdict(list)
    for leaf in _searched(record):
        for piece in cut(leaf.text, spans.get(leaf.path, ())):
            for required, text in _stretches(piece, bits) if isinstance(piece, Marker) else ():
                found[required].append(text)
    return {required: "\n".join(texts) for required, texts in found.items()}


def _stretches(marker: Marker, bits: ClearanceBits) -> Iterator[tuple[int, str]]:
    """Spans can lie inside each other, as a phone number does in a passage about an illness."""
    opening = sorted(marker.spans, key=lambda span: -span.start)
    over: list[Span] = []
    for start, end in pairwise(sorted({edge for span in marker.spans for edge in (span.start, span.end)})):
        over = [span for span in over if span.end > start]
        while opening and opening[-1].start == start:
            over.append(opening.pop())
        if required := bits.required_by(over):
            yield required, marker.hidden[start:end]


def passages(record: Record, bits: ClearanceBits) -> Passages:
    """The memory as anyone reads it; then as a reader does who is cleared for each part, or for all.

    Each reading is cut by itself, so what one reader's vectors are made of depends on nothing hidden from it.
    """
    readings = {0, *withheld_text(record, bits)} if record.spans else {0}
    readings.add(reduce(or_, readings))
    found: list[tuple[int, str]] = []
    for cleared in sorted(readings):
        known = {text for required, text in found if not required & ~cleared}
        text = searchable_text(record, bits.hidden(record.spans, cleared))
        cuts = dict.fromkeys(passage.strip() for passage in _PASSAGE.findall(text))
        found += [(cleared, passage) for passage in cuts if passage not in known]
    return tuple(found)


class IndexWriter:
    """Collects a transaction's changes, so that a batch rewrites each segment once."""

    def __init__(
        self, tables: IndexTables, memories: Memories, terms: Analyzer, vectors: VectorTable | None
    ) -> None:
        self._tables, self._memories, self._analyzer, self._vectors = tables, memories, terms, vectors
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
            self._added[indexed_in(record)][record.doc] = (record.doc, record.expires_at, packed)
            data = self.embedded.get(passages(record, self._analyzer.bits)) if self.embedded else None
            if data and self._vectors:
                self._vectors.add(record.doc, data)
        if keys := self.policy_keys(record):
            self._tables.add_policy(record.namespace, record.doc, keys)
            self.touched_policy = True

    def _terms(self, record: Record, gated: bool) -> list[int]:
        hidden = record.spans if gated else ()
        terms = self._analyzer.memory_terms(searchable_text(record, hidden))
        for required, text in withheld_text(record, self._analyzer.bits).items() if hidden else ():
            terms += [term | required for term in self._analyzer.memory_terms(text)]
        return terms

    def policy_keys(self, record: Record) -> set[int]:
        """What a memory is filed under as a policy. For any other there is nothing."""
        versions = self._memories.governing_versions(record) if record.hold or record.is_policy else ()
        keys: set[int] = set()
        for version in versions:
            if states_a_scope(governs := version.fields.get("governs", {})):
                keys.update(self._analyzer.policy_keys(governs))
            else:  # under its words, inverted so that none is taken for a term
                words = self._analyzer.memory_terms(searchable_text(version, version.spans))
                keys.update(~term for term in words)
        return keys

    def remove(self, record: Record) -> None:
        self.touched_policy |= bool(record.is_policy or record.hold)
        if record.is_current or record.hold:
            self._added[indexed_in(record)].pop(record.doc, None)
            self._removed[indexed_in(record)].add(record.doc)
        if self._vectors and record.is_current:
            self._vectors.remove([record.doc])

    def rebuild(self, namespace: str = ROOT, *, gated: bool) -> Iterator[list[Record]]:
        """Index a namespace and those below it afresh, one page of memories for each step."""
        self._tables.clear(namespace)
        for page in self._memories.pages_by_age(namespace):
            for record in page:
                self.add(record, gated=gated)
            self.flush()
            yield page

    def flush(self) -> None:
        for namespace, docs in self._removed.items():
            self._remove(namespace, sorted(docs))
        for namespace, entries in self._added.items():
            self._append(namespace, sorted(entries.values()))
        self._added.clear()
        self._removed.clear()

    def _load(self, stamp: int) -> Segment:
        from memstore.recall.index import Segment

        return Segment.from_bytes(self._tables.segment_data(stamp))

    def _save(self, namespace: str, segment: Segment) -> None:
        if len(segment):
            first, last = int(segment.docs[0]), int(segment.docs[-1])
            self._tables.add_segment(namespace, first, last, segment.to_bytes())

    def _remove(self, namespace: str, docs: Sequence[int]) -> None:
        self._tables.remove_docs(namespace, docs)
        for info in self._tables.segments(namespace):
            if inside := docs[bisect_left(docs, info.first_doc) : bisect_left(docs, info.last_doc + 1)]:
                self._save(namespace, self._load(info.stamp).without(inside))
                self._tables.drop_segment(info.stamp)

    def _append(self, namespace: str, entries: list[Entry]) -> None:
        if len(entries) + self._tables.tail_size(namespace) < TAIL_SIZE:
            self._tables.extend_tail(namespace, entries)
            return
        from memstore.recall.index import MAX_DOCS, Segment

        entries = [*self._tables.tails(namespace).get(namespace, ()), *entries]
        self._tables.clear_tail(namespace)
        for info in self._tables.segments(namespace)[-1:]:
            if not (last := self._load(info.stamp)).is_full:
                room = MAX_DOCS - len(last)
                self._tables.drop_segment(info.stamp)
                self._save(namespace, Segment.join([last, Segment.build(entries[:room])]))
                entries = entries[room:]
        for start in range(0, len(entries), MAX_DOCS):
            self._save(namespace, Segment.build(entries[start : start + MAX_DOCS]))
