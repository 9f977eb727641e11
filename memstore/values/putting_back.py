"""Restore the values behind the markers in an edit, so that read-modify-write destroys none.

`adopt` ties each marker to its value by class and number, wherever the edit has moved it, and `unmask` then
gives the real text. Leaving a marker out deletes its value. Most of this module therefore tells a marker that
was left out on purpose from one that was damaged or renumbered, which is refused.
"""

import html
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple
from urllib.parse import unquote

from memstore.model.classes import MARKER
from memstore.model.record import Span
from memstore.values.leaves import CONTENT_FIELDS, Leaf, Path, leaves, map_leaves
from memstore.values.withholding import Marker, Masked, by_path, markers_in, markers_in_context

# What wrapping, quoting or escaping puts between a marker's words; and the usual misspellings of "withheld".
_GAP = r"(?:\\[nrt]|<br ?/?>|[\W_]){0,24}"
_WITHHELD = r"wh?i?[th]{1,3}(?:[ -]h)?[eoa]?(?:ld|dl|l\b|d\b)"
_HIDING = "withheld|redacted|hidden|masked|censored|concealed|omitted|unchanged"
# What a writer puts where a value is not to be seen: `[secret]`, `<password>`, `REDACTED`, `****`.
_STAND_IN = (
    r"[\[<{【](?P<words>[^\W\d_]{2,24}(?:[\s_:-]{1,3}[^\W\d_]{1,24}){0,3})[\s#_-]{0,3}\d{0,6}[\]>}】](?!\()"
    rf"|\([\w ]{{0,24}}(?:{_HIDING})|\b(?:{_HIDING})(?=[ \d]{{0,4}}(?:[^\w ]|$))"
    r"|[*•]{4,}|(?<![\w*])[*•]{3}(?![\w*])|\bx{4,}\b|\[(?:\.{3}|\*+)\]"
)
_OTHER_NAMES = ("password", "secret", "value")
_WORD = re.compile(r"[^\W\d_]+")
_LEAD_CHARS = 40


class StrayMarker(Exception):
    """A marker, or something like one, stands for no stored value. The message names only the field."""

    def __init__(self, leaf: Leaf, fault: str = "a withheld marker that stands for no stored value") -> None:
        super().__init__(
            f"`{leaf.path[0]}` has {fault}; hand each marker back once, exactly as it was read and with its "
            "number, or leave it out to remove its value"
        )


def refuse_markers(fields: Mapping[str, Any], classes: Collection[str], *, unless_quoted: bool) -> bool:
    """Raise for a marker in a new memory, `unless_quoted` inside a sentence. Return whether one is quoted.

    Only a marker of one of the `classes` counts, so prose such as `[name withheld]` passes.
    """
    marked = [leaf for leaf in leaves(fields) if any(name in classes for name in MARKER.findall(leaf.text))]
    for leaf in marked:
        if not (unless_quoted and any(map(str.isalpha, MARKER.sub("", leaf.text)))):
            raise StrayMarker(leaf)
    return bool(marked)


def mentions_marker(fields: Mapping[str, Any], classes: Collection[str]) -> bool:
    """Whether there is a marker, also one that is wrapped, escaped, capitalised or misspelt."""
    return any(re.search(_damaged(classes), _plain(leaf.text)) for leaf in leaves(fields))


def may_hold_marker(content: object) -> bool:
    """A quick test, which is False only if the content has no marker and nothing like one."""
    return bool(re.search(f"{_WITHHELD}|{_STAND_IN}", _plain(str(content))))


def adopt(edited: Mapping[str, Any], shown: Mapping[str, Any], classes: Collection[str]) -> dict[str, Any]:
    """The edited fields, with each marker tied to the value that it stood for in `shown`."""
    read = {marker.text: (leaf, marker) for leaf, marker in markers_in(shown)}
    unused = set(read)
    # A marker that is stored as plain text stands for itself.
    quoted = Counter(m[0] for leaf in leaves(shown) for m in MARKER.finditer(leaf.text) if m[0] not in read)
    keys: dict[Path, set[str]] = defaultdict(set)
    for leaf in leaves(edited):
        if leaf.is_key:
            keys[leaf.path[:-2]].add(leaf.text)

    def tie(leaf: Leaf) -> Any:
        pieces: list[str | Marker] = []
        done = 0
        for found in MARKER.finditer(leaf.text):
            if found[0] in unused:
                unused.remove(found[0])
                source, marker = read[found[0]]
                if _home(source) != _home(leaf):
                    raise StrayMarker(leaf, "a withheld marker whose value cannot be moved there")
                pieces += [leaf.text[done : found.start()], marker]
                done = found.end()
            elif quoted[found[0]]:
                quoted[found[0]] -= 1
            elif found[0] in read or found[0] in quoted:
                raise StrayMarker(leaf, "a withheld marker that is handed back twice")
            elif found[1] in classes:
                raise StrayMarker(leaf)
        if not pieces:
            return leaf.value
        masked = Masked([*pieces, leaf.text[done:]], _original(source, leaf))
        return _clear_of(masked, keys[leaf.path[:-2]]) if leaf.is_key else masked

    adopted = map_leaves(edited, tie)
    if unused:
        _refuse_stand_ins(edited, shown, unused, classes)
        _refuse_renumbering(edited, shown)
    return adopted


def _home(leaf: Leaf) -> object:
    """A value moves only within one home. In a field that the store acts on, the effect could reveal it."""
    return leaf.is_key if leaf.path[0] in CONTENT_FIELDS else leaf.path[0]


def _original(source: Leaf, leaf: Leaf) -> str | int | float | None:
    """The stored value, if the leaf came back unchanged and in place. A number may also change its key."""
    original = source.value.original if isinstance(source.value, Masked) else None
    is_in_place = source.path[0] == leaf.path[0] and (source.key == leaf.key or not isinstance(original, str))
    return original if is_in_place and source.text == leaf.text else None


def _clear_of(key: Masked, others: set[str]) -> Masked:
    """Pad a withheld key with spaces until it differs from the `others`: a clash would confirm a guess."""
    lead, marker, *rest = key.pieces
    while key.unmasked in others and isinstance(marker, Marker):
        end = len(marker.hidden)
        spans = tuple(span._replace(end=end + 1) if span.end == end else span for span in marker.spans)
        marker = Marker(marker.text, marker.hidden + " ", spans)
        key = Masked([lead, marker, *rest], key.original)
    others.add(key.unmasked)
    return key


class _StandIn(NamedTuple):
    """A marker, or text that may be meant as one."""

    leaf: Leaf
    text: str
    # Its field or key, and the word before it.
    place: tuple[object, ...]
    # True if it counts as a marker anywhere. Otherwise it counts only in the place of a dropped one.
    is_sure: bool


def _refuse_stand_ins(
    edited: Mapping[str, Any], shown: Mapping[str, Any], dropped: Collection[str], classes: Collection[str]
) -> None:
    """Refuse an edit that drops markers and adds something like one: it meant to keep those values."""
    before = list(_stand_ins(shown, classes))
    vacant = {found.place for found in before if found.text in dropped}
    there_before = Counter(found.text for found in before if found.text not in dropped)
    for found in _stand_ins(edited, classes):
        if there_before[found.text]:
            there_before[found.text] -= 1
        elif found.is_sure or found.place in vacant:
            raise StrayMarker(found.leaf, "something like a withheld marker in the place of one")


def _refuse_renumbering(edited: Mapping[str, Any], shown: Mapping[str, Any]) -> None:
    """Refuse an edit that deletes a marker's line and lowers the later numbers, shifting their values."""
    now = list(_marked_lines(edited))
    kept = {line for line, _, _ in now}
    first_seen: dict[tuple[str, str], int] = {}
    removed: dict[str, int] = {}
    for at, (line, text, _) in enumerate(_marked_lines(shown)):
        first_seen.setdefault(line, at)
        if line not in kept:
            removed[text] = at
    for line, text, leaf in now:
        if text in removed and line[1] and removed[text] < first_seen.get(line, 0):
            raise StrayMarker(leaf, "a withheld marker with the number of one whose line was removed")


def is_misnumbered(
    edited: Mapping[str, Any], shown: Mapping[str, Any], earlier: Callable[[], Mapping[str, Any]]
) -> bool:
    """Whether an edit seems to use the marker numbers of the `earlier` version, and so would swap values.

    That happens when two edits are made from one read, and the first adds a value that renumbers the markers.
    """
    now = {marker.spans[0].tag: (place, marker.text) for place, marker in _places(shown)}
    found = ((place, now.get(marker.spans[0].tag)) for place, marker in _places(edited))
    moved = {(place, was[1]) for place, was in found if was and was[0] != place}
    return bool(moved) and any(
        (place, marker.text) in moved and (kept := now.get(marker.spans[0].tag)) and kept[1] != marker.text
        for place, marker in _places(earlier())
    )


def _places(masked: Mapping[str, Any]) -> Iterator[tuple[tuple[Path, str], Marker]]:
    """Each marker, with its leaf's path and what stands before it on its line."""
    for leaf, before, marker, _ in markers_in_context(masked):
        yield (leaf.path, before.rpartition("\n")[2]), marker


def _marked_lines(fields: Mapping[str, Any]) -> Iterator[tuple[tuple[str, str], str, Leaf]]:
    """For each marker: its class and the words on its line, its text, and its leaf."""
    for leaf in leaves(fields):
        for line in leaf.text.lower().splitlines():
            words = " ".join(_WORD.findall(MARKER.sub("", line)))
            yield from (((found[1], words), found[0], leaf) for found in MARKER.finditer(line))


def _stand_ins(fields: Mapping[str, Any], classes: Collection[str]) -> Iterator[_StandIn]:
    pattern = re.compile(f"{MARKER.pattern}|(?P<damaged>{_damaged([*classes, *_OTHER_NAMES])})|{_STAND_IN}")
    telling = [*_HIDING.split("|"), *classes]
    for leaf in leaves(fields):
        for found in pattern.finditer(text := _plain(leaf.text)):
            words = _WORD.findall(found["words"] or "")
            is_sure = any(
                (found[1], found["damaged"], *(get_close_matches(w, telling, 1, 0.8) for w in words))
            )
            line = text[max(found.start() - _LEAD_CHARS, 0) : found.start()].rpartition("\n")[2]
            yield _StandIn(leaf, found[0], (leaf.key or leaf.path[0], *_WORD.findall(line)[-1:]), is_sure)


def _damaged(classes: Collection[str]) -> str:
    return f"(?:{'|'.join(classes).replace('_', _GAP)}){_GAP}{_WITHHELD}"


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", html.unescape(unquote(text))).lower()


def unmask(fields: Mapping[str, Any], spans: Iterable[Span]) -> tuple[dict[str, Any], list[Span]]:
    """The real fields behind adopted ones, and their spans: those behind markers, and the given new ones."""

    def real(leaf: Leaf) -> Any:
        if not isinstance(leaf.value, Masked):
            return leaf.value
        return leaf.value.original if isinstance(leaf.value.original, int | float) else leaf.value.unmasked

    restored = map_leaves(fields, real)
    new_spans = by_path(spans)
    moved: list[Span] = []
    for shown, leaf in zip(leaves(fields), leaves(restored), strict=True):
        own = new_spans.get(shown.path, [])
        if isinstance(shown.value, Masked):
            own = _through_markers(shown.value, own)
        moved += [
            span._replace(path=leaf.path, end=min(span.end, len(leaf.text)))
            for span in own
            if span.start < len(leaf.text)
        ]
    return restored, moved


def _through_markers(masked: Masked, spans: Iterable[Span]) -> list[Span]:
    """Move spans from the masked text to the real one. A span that touches a marker covers all its value."""
    starts: list[int] = []
    ends: list[int] = []
    moved: list[Span] = []
    at = 0
    for piece in masked.pieces:
        if isinstance(piece, Marker):
            moved += [span._replace(start=span.start + at, end=span.end + at) for span in piece.spans]
            starts += [at] * len(piece.text)
            at += len(piece.hidden)
            ends += [at] * len(piece.text)
        else:
            starts += range(at, at + len(piece))
            ends += range(at + 1, at + len(piece) + 1)
            at += len(piece)
    return moved + [span._replace(start=starts[span.start], end=ends[span.end - 1]) for span in spans]
