"""Find the copies of a known value, in one memory or in all of its versions, to withhold them too."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from memstore.detect.keywords import is_common_word
from memstore.detect.topics import searchable_words, topic_words
from memstore.model.classes import by_precedence
from memstore.model.record import Record, Span, distinct
from memstore.values.leaves import Leaf, leaves
from memstore.values.matcher import Matcher
from memstore.values.normalise import fold
from memstore.values.withholding import by_path

# Anything shorter turns up by chance, and withholding it would only show what the value is.
_SHORTEST_REPEAT = 3
_LONGEST_EXCERPT = 200
_WORD = re.compile(r"[^\W_]+")


class Value(NamedTuple):
    """Text that must be withheld wherever it stands."""

    text: str
    sensitivity: str
    extent: Literal["value", "unsure", "declared"]
    kind: str = ""


def values_at(fields: Mapping[str, Any], spans: Iterable[Span]) -> list[Value]:
    texts = {leaf.path: leaf.text for leaf in leaves(fields)}
    return [
        Value(texts[span.path][span.start : span.end], span.sensitivity, span.extent, span.kind)
        for span in spans
    ]


def values_in(versions: Iterable[Record]) -> list[Value]:
    """The values of all these versions, since one may have been recognised or declared in only one."""
    found = (value for one in versions if one.spans for value in values_at(one.fields, one.spans))
    return list(dict.fromkeys(found))


def repeats(fields: Mapping[str, Any], values: Iterable[Value]) -> list[Span]:
    """A span for each copy of a value, and for each short field that is an excerpt of one."""
    values = list(values)
    return [span for _, span in _repeats(leaves(fields), values)] if values else []


def missed_copies(record: Record, first: Record, located: Iterable[Span]) -> list[Span]:
    """For a rescan: copies of the values of a memory's `first` version, in spellings that were unknown then.

    Only fields that have not changed since are searched. An agent may have put a guess in any other, and
    would see from the new marker that it was right.
    """
    known = {span._replace(tag="") for span in first.spans if span.sensitivity in record.classes}
    original, before, now = set(leaves(first.fields)), by_path(first.spans), by_path(record.spans)
    unchanged = (leaf for leaf in leaves(record.fields) if leaf in original)
    same = [leaf for leaf in unchanged if before.get(leaf.path) == now.get(leaf.path)]
    return [span for _, span in _repeats(same, values_at(first.fields, filter(known.__contains__, located)))]


def with_values(records: Sequence[Record], values: Iterable[Value]) -> list[Record]:
    """Each record with these values withheld too, except those of a class that the host waived in it."""
    owned = [(owner, leaf) for owner, record in enumerate(records) for leaf in leaves(record.fields)]
    found: list[list[Span]] = [[] for _ in records]
    for at, span in _repeats([leaf for _, leaf in owned], values):
        found[owned[at][0]].append(span)
    marked = []
    for record, more in zip(records, found, strict=True):
        waived = {waiver.sensitivity for waiver in record.waivers}
        spans = distinct([*record.spans, *(s for s in more if s.sensitivity not in waived)])
        classes = by_precedence([*record.classes, *(span.sensitivity for span in spans)])
        marked.append(replace(record, spans=spans, classes=classes))
    return marked


def _repeats(all_leaves: Sequence[Leaf], values: Iterable[Value]) -> Iterator[tuple[int, Span]]:
    """Each span, with the index of its leaf."""
    wanted = [value for value in dict.fromkeys(values) if len(value.text.strip()) >= _SHORTEST_REPEAT]
    haystacks = [leaf.text for leaf in all_leaves]
    # Each class is searched alone, so that a password inside an address keeps a span of its own.
    by_class: dict[tuple[str, str], dict[str, list[Value]]] = {}
    for value in wanted:
        by_class.setdefault((value.sensitivity, value.kind), {}).setdefault(value.text, []).append(value)
    for by_text in by_class.values():
        texts = list(by_text)
        for at, start, end, index in Matcher(texts).find_in(haystacks):
            # An everyday word is the value only where it fills a field. In a sentence it is there by chance.
            found, text = haystacks[at][start:end], texts[index]
            by_chance = is_common_word(text) and fold(found) == fold(text)
            if not by_chance or found == haystacks[at].strip():
                for value in by_text[text]:
                    yield at, Span(all_leaves[at].path, start, end, *value[1:])
    yield from _excerpts(all_leaves, wanted)


def _excerpts(all_leaves: Sequence[Leaf], values: Sequence[Value]) -> Iterator[tuple[int, Span]]:
    """Short fields that repeat a part of a value, such as a retrieval term taken from a passphrase."""
    short: dict[str, list[int]] = {}
    for at, leaf in enumerate(all_leaves):
        is_field = leaf.path != ("text",) and not leaf.is_key
        if is_field and _SHORTEST_REPEAT <= len(leaf.text) <= _LONGEST_EXCERPT:
            short.setdefault(leaf.text, []).append(at)
    texts = list(short)
    # For each value, the words that only tell its topic, which a field may repeat.
    harmless: dict[int, set[str]] = {}
    exposed: dict[tuple[str, str, str, bool], Value] = {}
    for at, _, _, index in Matcher(texts).find_in([value.text for value in values]) if texts else ():
        value = values[at]
        if at not in harmless:
            exact = value.extent == "value"
            words = topic_words(value.text) if exact else searchable_words(value.text, value.sensitivity)
            harmless[at] = {part for word in words for part in _WORD.findall(word.lower())}
        if not harmless[at].issuperset(_WORD.findall(texts[index].lower())):
            exposed[texts[index], value.sensitivity, value.kind, value.extent == "value"] = value
    for (text, *_, exact), value in exposed.items():
        for at in short[text]:
            if all_leaves[at].is_term or not exact:
                yield at, Span(all_leaves[at].path, 0, len(text), *value[1:])
