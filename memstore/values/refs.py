"""Refs: names such as `memref_...` by which an agent passes a withheld value to a tool without seeing it.

A ref encodes the memory's number and a digest of the tags of the value's spans. Tags are random, so a guess
at a value cannot be checked against its ref. An edit that keeps a marker keeps its tags, and so its ref.
"""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from memstore.model.classes import VALUE_REF, by_precedence
from memstore.model.errors import InvalidInput, ValueNotFound
from memstore.model.fields import ValueRef
from memstore.model.record import Record, Span
from memstore.values.leaves import Leaf, leaves
from memstore.values.withholding import Marker, by_path, cut, markers_in_context

_PREFIX = "memref_"
# How many of a ref's 80 bits hold the memory's number. The rest hold the digest.
_NUMBER_BITS = 35
_WORDS_BEFORE, _WORDS_AFTER, _LABEL_CHARS = 6, 3, 60
_SENTENCE_END = re.compile(r"[.!?;]\s|[。！？]")


class Resolved(NamedTuple):
    ref: str
    record: Record
    sensitivity: str
    value: str

    def __repr__(self) -> str:
        return f"Resolved({self.ref!r})"


def _ref(number: int, spans: Iterable[Span]) -> str:
    """The ref of the text that these spans cover together. A span inside another does not affect it."""
    tags, reach = [], 0
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if span.end > reach:
            tags.append(span.tag)
            reach = span.end
    digest = int.from_bytes(hashlib.blake2b(" ".join(tags).encode(), digest_size=10).digest()) >> _NUMBER_BITS
    mixed = _mixed(number, digest)
    return _PREFIX + base64.b32encode((digest << _NUMBER_BITS | mixed).to_bytes(10)).decode().lower()


def _mixed(number: int, digest: int) -> int:
    """Scramble a number, or unscramble it. A small one would be a run of `a`s, which models miscopy."""
    return (number ^ digest * digest >> 20) & (1 << _NUMBER_BITS) - 1


def ref_of(record: Record, span: Span) -> str:
    """The ref of exactly this span of a stored record, whatever else is withheld around it."""
    return _ref(record.ref, [span])


def value_refs(number: int, masked: dict[str, Any]) -> list[ValueRef]:
    """A ref for each marker in the masked fields of the memory with this number."""
    found, labels = [], Counter[str]()
    for leaf, before, marker, after in markers_in_context(masked):
        label = _label(leaf, before, after)
        labels[label] += 1
        label += f" ({labels[label]})" if labels[label] > 1 else ""
        found.append(ValueRef(_ref(number, marker.spans), _class_of(marker.spans), label))
    return found


def _class_of(spans: Iterable[Span]) -> str:
    return by_precedence(span.sensitivity for span in spans)[0]


def _label(leaf: Leaf, before: str, after: str) -> str:
    lead = _SENTENCE_END.split(before[-_LABEL_CHARS:])[-1].split()[-_WORDS_BEFORE:]
    trail = _SENTENCE_END.split(after[:_LABEL_CHARS].partition("\n")[0] + " ")[0].split()[:_WORDS_AFTER]
    words = " ".join([*lead, "…", *trail]) if lead or trail else ""
    # The path is of the masked fields, so a key that is a value shows as its marker.
    field = ".".join(str(step) for step in leaf.path if step is not None)[-_LABEL_CHARS:]
    return words if words and field == "text" else ": ".join(filter(None, (field, words)))


def look_up(
    ref: object, numbered: Callable[[int], Record | None], can_read: Callable[[str], bool], now: float
) -> Resolved:
    """Find a ref's value in a namespace that the caller can read. It does not check the right to have it."""
    if not isinstance(ref, str) or not VALUE_REF.fullmatch(ref):
        raise InvalidInput("a ref is `memref_` and 16 letters and digits, as a memory's `values` give it")
    bits = int.from_bytes(base64.b32decode(ref.removeprefix(_PREFIX).upper()))
    number = _mixed(bits, bits >> _NUMBER_BITS)
    record = numbered(number)
    # A memory out of reach gets the same error as one that is gone, which reveals nothing about it.
    if record and can_read(record.namespace):
        for text, spans in _stretches(record):
            if _ref(number, spans) == ref:
                if why := _why_unusable(record, now):
                    raise ValueNotFound(f"{ref} cannot be used: its memory {why}")
                return Resolved(ref, record, _class_of(spans), text)
    raise ValueNotFound(f"{ref} stands for no value: it was changed or erased; recall the memory again")


def _why_unusable(record: Record, now: float) -> str | None:
    if record.hold:
        return "is held for review"
    if record.fields.get("status") == "superseded":
        return "was superseded"
    return "has expired" if record.has_expired(now) else None


def _stretches(record: Record) -> Iterator[tuple[str, Sequence[Span]]]:
    """Each text that can have a ref: what a marker hides, and each span alone, for partly cleared readers."""
    by_leaf = by_path(record.spans)
    for leaf in leaves(record.fields):
        spans = by_leaf.get(leaf.path, [])
        markers = (piece for piece in cut(leaf.text, spans) if isinstance(piece, Marker))
        yield from ((marker.hidden, marker.spans) for marker in markers)
        yield from ((leaf.text[span.start : span.end], [span]) for span in spans)


def with_earlier_tags(record: Record, previous: Record, seen: Collection[Span]) -> tuple[Span, ...]:
    """The spans of an edited record, with the old tag on each value that was written back unchanged.

    That keeps its ref valid. It holds only for the spans that the editor had `seen`: for any other, an
    unchanged ref would tell the editor that it had guessed the value.
    """
    old, new = ({leaf.path: leaf.text for leaf in leaves(one.fields)} for one in (previous, record))
    in_use = {span.tag for span in record.spans}
    free: dict[tuple[str, str], list[str]] = {}
    for span in sorted(seen, key=lambda span: span.start, reverse=True):
        if span.tag not in in_use:
            free.setdefault((old[span.path][span.start : span.end], span.sensitivity), []).append(span.tag)
    tags: dict[Span, str] = {}
    for path, spans in by_path(record.spans).items() if free else ():
        reach = 0
        for span in sorted(spans, key=lambda span: (span.start, -span.end)):
            # If the old password is only a part of the new one, the value has changed.
            is_part = span.end <= reach
            if not (span.tag or is_part) and (
                left := free.get((new[path][span.start : span.end], span.sensitivity))
            ):
                tags[span] = left.pop()
            if span.extent == "value":
                reach = max(reach, span.end)
    return tuple(span._replace(tag=tags.get(span, span.tag)) for span in record.spans)
