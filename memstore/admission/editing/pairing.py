"""Match what an edit hands back to what was read, where several things look alike.

The words beside each are the only evidence. Where they leave a doubt there is no match: a swap is silent,
and an error is not.
"""

import re
import unicodedata
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from itertools import groupby
from typing import NamedTuple

Words = frozenset[str]

_WORD = re.compile(r"[^\W_]+")
_TOKEN = re.compile(r"[^\W_]+|\S")
_HEADING = re.compile(r"^(?=#{1,6} )", re.MULTILINE)
_LIST_NUMBER = re.compile(r"^\s*\d{1,3}[.)] ")


class Place(NamedTuple):
    """Where a marker, or a list item that holds one, stands. Only those of one `kind` can match."""

    kind: Hashable
    # Its whole line or item, if no other marker shares that.
    own: str | None
    # Back to the last marker and the last heading; and on to the next marker or the end of the paragraph.
    before: str
    after: str
    # Descriptions, each of which settles a match if it fits just one place in either text.
    anchors: Sequence[Hashable] = ()


def _words(text: str, word: re.Pattern[str] = _WORD) -> list[str]:
    return word.findall(unicodedata.normalize("NFKC", text).casefold())


def anchors(text: str, markers: Sequence[tuple[int, int]]) -> dict[int, list[Hashable]]:
    """By where each marker starts: its line, with what places that line. No label reaches past a heading."""
    found: dict[int, list[Hashable]] = {}
    waiting, offset = deque(markers), 0
    for section in _HEADING.split(text):
        lines: list[tuple[str, list[tuple[int, str]]]] = []
        for line in section.splitlines(keepends=True):
            offset += len(line)
            lines.append((line, []))
            while waiting and waiting[0][0] < offset:
                start, end = waiting.popleft()
                lines[-1][1].append((start, text[start:end]))
        heading = _digest(lines[0][0]) if _HEADING.match(section) else None
        counts = Counter(marker for _, marked in lines for _, marker in marked)
        runs = [list(run) for _, run in groupby(lines, lambda line: bool(line[1]))]
        # The last stands for both ends of the section.
        prose = [*(_digest("".join(line for line, marked in run if not marked)) for run in runs), _digest("")]
        for at, run in enumerate(runs):
            for line, marked in run:
                own = _digest(line) if marked else None
                for number, (start, marker) in enumerate(marked):
                    found[start] = [(own, number, heading, prose[at - 1], prose[at + 1])]
                    if heading is not None and counts[marker] == 1:
                        found[start].append((own, number, heading))
                    if len(marked) > 1:
                        found[start].append((own, number))
    return found


def _digest(passage: str) -> int:
    """A list item's number is left out, since it changes when others come and go."""
    return hash(tuple(_words(_LIST_NUMBER.sub("", passage))))


def keeps_order(old: str, new: str) -> bool:
    """Whether the words that stand once in each text stand in the same order, so that nothing was moved."""
    old_once, new_once = (
        [word for word, count in Counter(_words(text)).items() if count == 1] for text in (old, new)
    )
    common = set(old_once) & set(new_once)
    return [word for word in old_once if word in common] == [word for word in new_once if word in common]


def pair(new: Sequence[Place], old: Sequence[Place], *, in_order: bool) -> list[int] | None:
    """The number of the old place for each new one, or None. Position counts only if `in_order`."""
    # 1. What the edit left as it was, wherever it stands now.
    partners = _anchored(new, old)

    def match(key: Callable[[Place], Hashable], *, by_position: bool) -> dict[int, int]:
        """Settle the places that share a key with no other, or with as many in the other text."""
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (places, taken) in enumerate(((new, set(partners)), (old, set(partners.values())))):
            for number, place in enumerate(places):
                if number not in taken and (value := key(place)) is not None:
                    groups[place.kind, value][side].append(number)
        even = (g for g in groups.values() if len(g[0]) == len(g[1]) and (by_position or len(g[0]) == 1))
        found = {n: o for group in even for n, o in zip(*group, strict=True)}
        partners.update(found)
        return found

    # 2. By the words of its own line, less those that the edit added or removed.
    kept = set().union(*map(_around, new)) & set().union(*map(_around, old))
    labelled = match(lambda place: _own(place) & kept or None, by_position=False)

    # 3. By surroundings that are unchanged. A word between two markers labels the second, unless the last
    # marker has words after it too: then it may be either's, and both sides must be unchanged.
    taken = set(partners.values())
    may_follow = any(_words(p.after) for p in [p for number, p in enumerate(old) if number not in taken][-1:])
    match(
        lambda p: (*_words(p.before, _TOKEN), 0, *_words(p.after * may_follow, _TOKEN)), by_position=in_order
    )

    # 4. By position, if none of the rest was moved or removed.
    guessed = match(lambda _: True, by_position=in_order)
    if len(partners) < len(new) or _passes_a_word_on([(new[n], old[o]) for n, o in guessed.items()]):
        return None

    changes = [(_own(new[n]), _own(old[o])) for n, o in labelled.items()]
    changes += [(_around(new[n]), _around(old[o])) for n, o in guessed.items()]
    dropped = [_around(old[number]) for number in set(range(len(old))) - set(partners.values())]
    return None if _may_be_swapped(changes, dropped, kept) else [partners[n] for n in range(len(new))]


def _anchored(new: Sequence[Place], old: Sequence[Place]) -> dict[int, int]:
    fits: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, places in enumerate((new, old)):
        for number, place in enumerate(places):
            for anchor in place.anchors:
                fits[place.kind, anchor][side].append(number)
    return {ours[0]: theirs[0] for ours, theirs in fits.values() if len(ours) == len(theirs) == 1}


def _own(place: Place) -> Words:
    return frozenset(_words(place.own or ""))


def _around(place: Place) -> Words:
    return frozenset(_words(f"{place.before} {place.after}"))


def _passes_a_word_on(pairs: Sequence[tuple[Place, Place]]) -> bool:
    """Whether one marker lost a word that another gained on the same side."""
    for side in ("before", "after"):
        words = [[set(_words(getattr(place, side))) for place in pair] for pair in pairs]
        if set().union(*(new - old for new, old in words)) & set().union(*(old - new for new, old in words)):
            return True
    return False


def _may_be_swapped(changes: Sequence[tuple[Words, Words]], dropped: Sequence[Words], kept: set[str]) -> bool:
    """Whether a label moved to another marker, or the labels that told two apart are both gone."""
    replacements = [(new - old, old - new) for new, old in changes if new - old and old - new]
    if any(gained & kept and lost & kept for gained, lost in replacements):
        return True
    gone = {lost - kept for _, lost in replacements} - {frozenset()}
    return len(gone) > 1 or any(not lost <= words for lost in gone for words in dropped)
