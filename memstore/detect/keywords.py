"""One pass over a text finds every listed word, so that most patterns never run."""

from bisect import bisect_left
from collections.abc import Hashable, Mapping, Sequence
from typing import Generic, TypeVar

from ahocorasick_rs import AhoCorasick, Implementation

from memstore.detect.normalise import Normalised, Span, fold

Group = TypeVar("Group", bound=Hashable)


def listed(words: str) -> list[str]:
    """The entries of a comma-separated list."""
    return [entry for part in words.split(",") if (entry := " ".join(part.split()))]


class Keywords(Generic[Group]):
    """Groups of words and phrases, each given as one comma-separated string.

    An entry matches whole words, unless `*` leaves an end open. Digits, underscores and a change to a
    capital end a word, so `password` is found in `DB_PASSWORD` and `dbPassword`. Korean and Japanese
    entries match anywhere.
    """

    def __init__(self, groups: Mapping[Group, str]) -> None:
        entries: dict[str, list[tuple[Group, bool, bool]]] = {}
        for group, words in groups.items():
            for entry in listed(fold(words)):
                word = entry.strip("*")
                for spelling in {word, word.replace(" ", "_"), word.replace(" ", "-")}:
                    entries.setdefault(spelling, []).append((group, _latin(entry[0]), _latin(entry[-1])))
        self._uses = list(entries.values())
        self._automaton = AhoCorasick(list(entries), implementation=Implementation.ContiguousNFA)

    def find(self, view: Normalised) -> dict[Group, list[Span]]:
        """The spans of each group that occurs, in order of their ends."""
        found: dict[Group, list[Span]] = {}
        text = view.cased
        for index, start, end in self._automaton.find_matches_as_indexes(view.lower, overlapping=True):
            for group, closed_start, closed_end in self._uses[index]:
                if not (
                    (closed_start and _inside_word(text, start)) or (closed_end and _inside_word(text, end))
                ):
                    found.setdefault(group, []).append((start, end))
        return found


def _latin(char: str) -> bool:
    return "a" <= char <= "z"


def _inside_word(text: str, position: int) -> bool:
    pair = text[position - 1 : position + 1] if position else ""
    return len(pair) == 2 and pair.isalpha() and pair.isascii() and not pair[0] >= "a" > pair[1]


def near(spans: Sequence[Span], start: int, end: int, before: int, after: int) -> bool:
    """Whether one of the spans, sorted by end, ends within reach before or after `start:end`."""
    index = bisect_left(spans, start - before, key=lambda span: span[1])
    return index < len(spans) and spans[index][0] <= end + after
