"""Find what is sensitive in a memory, and every place where a value of it stands."""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from memstore.admission.rules import CheckFailed
from memstore.admission.withholding import Masked, by_path
from memstore.classes import CLASS_NAME, ORDINARY, by_precedence
from memstore.detect import Extent, Finding, Scanner, find_values, searchable_words, topic_words
from memstore.leaves import Leaf, Path, leaves
from memstore.record import Record, Span, Waiver

# Anything shorter turns up by chance, and withholding it would only show what the value is.
_SHORTEST_REPEAT = 3
_LONGEST_EXCERPT = 200
_WORD = re.compile(r"[^\W_]+")


class Value(NamedTuple):
    """Text that must be withheld wherever it stands."""

    text: str
    sensitivity: str
    kind: Literal["value", "unsure", "declared"]


def values_at(fields: Mapping[str, Any], spans: Iterable[Span]) -> list[Value]:
    texts = {leaf.path: leaf.text for leaf in leaves(fields)}
    return [Value(texts[span.path][span.start : span.end], span.sensitivity, span.kind) for span in spans]


def declared_classes(fields: Mapping[str, Any]) -> set[str]:
    declared = {fields.get("resource_sensitivity", ORDINARY)} - {ORDINARY}
    return declared | {"credential"} if fields.get("memory_type") == "credential" else declared


def waiver_for(sensitivity: str, text: str) -> Waiver:
    return Waiver(sensitivity, hashlib.sha256(text.encode()).hexdigest())


def scan(scanner: Scanner, text: str, *, key: str | None = None, prose: bool = True) -> list[Finding]:
    """Findings that can be relied on, or `CheckFailed`: a user's detector may raise or return anything."""
    try:
        return checked(scanner.scan(text, key=key, prose=prose), text)
    except Exception as error:
        problem = f"a detector raised {type(error).__name__}"
    raise CheckFailed(problem)


def checked(findings: list[Finding], text: str) -> list[Finding]:
    for finding in findings:
        start, end = finding.span
        if not (0 <= start < end <= len(text) and re.fullmatch(CLASS_NAME, finding.sensitivity)):
            raise ValueError("a finding needs a class name and a span inside the text")
    return findings


def detect(
    scanner: Scanner, record: Record, text_findings: list[Finding] | None = None
) -> list[tuple[Leaf, Finding]]:
    """Scan each leaf, less what the host waived. `text_findings` is the text's result from a batch."""
    found = []
    for leaf in leaves(record.fields):
        if isinstance(leaf.value, Masked) and leaf.value.original is not None:
            continue  # an edit left it alone, and it keeps its spans
        if leaf.path == ("text",) and text_findings is not None:
            findings = text_findings
        else:
            findings = scan(scanner, leaf.text, key=leaf.key, prose=_may_be_prose(leaf))
        waived = waived_classes(record.waivers, leaf.text)
        found += [(leaf, finding) for finding in findings if finding.sensitivity not in waived]
    return found


def _may_be_prose(leaf: Leaf) -> bool:
    """The classifier knows sentences. Ids, globs, keys and terms are left to the patterns."""
    if leaf.path == ("text",) or not leaf.text.isascii():
        return True
    return len(leaf.text.split(maxsplit=3)) > (3 if leaf.key is None else 1)


def waived_classes(waivers: Collection[Waiver], text: str) -> set[str]:
    digest = waiver_for("", text).digest if waivers else None
    return {waiver.sensitivity for waiver in waivers if waiver.digest == digest}


def spans_of(found: Iterable[tuple[Leaf, Finding]]) -> list[Span]:
    return [
        Span(leaf.path, *f.span, f.sensitivity, "value" if f.extent == Extent.VALUE else "unsure")
        for leaf, f in found
        if f.extent != Extent.NO_VALUE
    ]


def whole_field_spans(fields: Mapping[str, Any], classes: Collection[str]) -> list[Span]:
    """For a value that was declared and not located: every free field that it could be in."""
    if not classes:
        return []
    return [
        Span(leaf.path, 0, len(leaf.text), sensitivity, "declared")
        for leaf in leaves(fields)
        if leaf.path[0] in ("text", "source", "metadata") and not leaf.is_key and leaf.text
        for sensitivity in classes
    ]


def repeats(fields: Mapping[str, Any], values: Iterable[Value]) -> list[Span]:
    """Wherever a value stands again, whole, or as an excerpt that fills a short field."""
    wanted = [value for value in dict.fromkeys(values) if len(value.text.strip()) >= _SHORTEST_REPEAT]
    if not wanted:
        return []
    all_leaves = leaves(fields)
    haystacks = [leaf.text for leaf in all_leaves]
    # One search for each class, or a password inside an address would show to a reader cleared for those.
    by_class: dict[str, dict[str, list[Value]]] = {}
    for value in wanted:
        by_class.setdefault(value.sensitivity, {}).setdefault(value.text, []).append(value)
    spans = []
    for by_text in by_class.values():
        texts = list(by_text)
        spans += [
            Span(all_leaves[leaf].path, start, end, value.sensitivity, value.kind)
            for leaf, start, end, index in _find_in_each(haystacks, texts)
            for value in by_text[texts[index]]
        ]
    return spans + _excerpts(all_leaves, wanted)


def with_values(record: Record, values: Iterable[Value]) -> Record:
    """The record with these values withheld too, but for any class that the host waived in it."""
    waived = {waiver.sensitivity for waiver in record.waivers}
    found = repeats(record.fields, (value for value in values if value.sensitivity not in waived))
    spans = tuple(dict.fromkeys([*record.spans, *found]))
    classes = by_precedence([*record.classes, *(span.sensitivity for span in spans)])
    return replace(record, spans=spans, classes=classes)


def _excerpts(all_leaves: Sequence[Leaf], values: Sequence[Value]) -> list[Span]:
    """A retrieval term taken from a passphrase, say, or a field that repeats part of a withheld sentence."""
    short: dict[str, list[Leaf]] = {}
    for leaf in all_leaves:
        if (
            leaf.path != ("text",)
            and not leaf.is_key
            and _SHORTEST_REPEAT <= len(leaf.text) <= _LONGEST_EXCERPT
        ):
            short.setdefault(leaf.text, []).append(leaf)
    texts = list(short)
    harmless: dict[int, set[str]] = {}
    exposed: dict[tuple[str, str, bool], Value] = {}
    for at, _, _, index in _find_in_each([value.text for value in values], texts):
        value = values[at]
        if at not in harmless:
            exact = value.kind == "value"
            words = topic_words(value.text) if exact else searchable_words(value.text, value.sensitivity)
            harmless[at] = {part for word in words for part in _WORD.findall(word.lower())}
        if not harmless[at].issuperset(_WORD.findall(texts[index].lower())):
            exposed[texts[index], value.sensitivity, value.kind == "value"] = value
    return [
        Span(leaf.path, 0, len(text), sensitivity, value.kind)
        for (text, sensitivity, exact), value in exposed.items()
        for leaf in short[text]
        if leaf.is_term or not exact
    ]


def _find_in_each(haystacks: Sequence[str], needles: Sequence[str]) -> list[tuple[int, int, int, int]]:
    """(haystack, start, end, needle) for each match, in one pass however many there are of either."""
    if not needles:
        return []
    separator = "\n\0\n"
    found = []
    at, offset = 0, 0
    for start, end, needle in sorted(find_values(separator.join(haystacks), needles)):
        while start >= offset + len(haystacks[at]) + len(separator):
            offset += len(haystacks[at]) + len(separator)
            at += 1
        if start - offset < (stop := min(end - offset, len(haystacks[at]))):
            found.append((at, start - offset, stop, needle))
    return found


def placed(found: Iterable[tuple[Leaf, Finding]], spans: Iterable[Span]) -> tuple[Finding, ...]:
    """The findings with their fields named, leaving out any metadata key that holds a value."""
    withheld = by_path(spans)
    return tuple(replace(finding, field=_field_name(leaf.path, withheld)) for leaf, finding in found)


def _field_name(path: Path, withheld: Collection[Path]) -> str:
    name = str(path[0])
    for depth, step in enumerate(path[1:], start=2):
        if isinstance(step, int):
            name += f"[{step}]"
        elif step is not None:
            name += ".<key>" if (*path[:depth], None) in withheld or len(step) > 64 else f".{step}"
    return name
