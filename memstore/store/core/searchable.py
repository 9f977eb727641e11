"""What a query can match in a memory, and what a reader must be cleared for to match it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import reduce
from itertools import pairwise
from operator import or_

from memstore.recall.needs import Needs
from memstore.record import Record, Span
from memstore.values.leaves import KEYED_VALUE, Leaf, leaves
from memstore.values.withholding import Marker, by_path, cut

# What an embedder reads of one memory: each text with its need.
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
    if fields.get("memory_type") == KEYED_VALUE:
        return [leaf for leaf in leaves(fields) if leaf.path[0] == "metadata"]
    terms = enumerate(fields.get("retrieval_terms", ()))
    return [Leaf(("text",), fields["text"]), *(Leaf(("retrieval_terms", at), term) for at, term in terms)]


def searchable_text(record: Record, hidden: Collection[Span]) -> str:
    """The text and the retrieval terms, or a keyed value's content, less these spans."""
    spans = by_path(hidden)
    return "\n".join(
        " ".join(
            piece if isinstance(piece, str) else "" if leaf.is_term else _harmless_words(piece)
            for piece in cut(leaf.text, spans[leaf.path])
        )
        if leaf.path in spans
        else leaf.text
        for leaf in _searched(record)
    )


def _harmless_words(marker: Marker) -> str:
    """A passage that is withheld whole is still found by its topic."""
    from memstore.detect import searchable_words

    exact = [span for span in marker.spans if span.extent == "value"]
    passage = " ".join(piece for piece in cut(marker.hidden, exact) if isinstance(piece, str))
    classes = {span.sensitivity for span in marker.spans if span.extent != "value"}
    if not classes:
        return ""
    harmless = [searchable_words(passage, sensitivity) for sensitivity in classes]
    return " ".join(sorted(set(harmless[0]).intersection(*harmless[1:])))


def withheld_text(record: Record, needs: Needs) -> dict[int, str]:
    """By need, the stretches that somebody may be cleared to find."""
    spans, found = by_path(record.spans), defaultdict(list)
    for leaf in _searched(record):
        for piece in cut(leaf.text, spans.get(leaf.path, ())):
            for need, text in _stretches(piece, needs) if isinstance(piece, Marker) else ():
                found[need].append(text)
    return {need: "\n".join(texts) for need, texts in found.items()}


def _stretches(marker: Marker, needs: Needs) -> Iterator[tuple[int, str]]:
    """Spans can lie inside each other, as a phone number does in a passage about an illness."""
    opening = sorted(marker.spans, key=lambda span: -span.start)
    over: list[Span] = []
    for start, end in pairwise(sorted({edge for span in marker.spans for edge in (span.start, span.end)})):
        over = [span for span in over if span.end > start]
        while opening and opening[-1].start == start:
            over.append(opening.pop())
        if need := needs.of(over):
            yield need, marker.hidden[start:end]


def passages(record: Record, needs: Needs) -> Passages:
    """The memory as anyone reads it; then as a reader does who meets each of its needs, or all of them.

    Each reading is cut by itself, so what one reader's vectors are made of depends on nothing hidden from it.
    """
    readings = {0, *withheld_text(record, needs)} if record.spans else {0}
    readings.add(reduce(or_, readings))
    found: list[tuple[int, str]] = []
    for met in sorted(readings):
        known = {text for need, text in found if not need & ~met}
        text = searchable_text(record, needs.hidden(record.spans, met))
        cuts = dict.fromkeys(passage.strip() for passage in _PASSAGE.findall(text))
        found += [(met, passage) for passage in cuts if passage not in known]
    return tuple(found)
