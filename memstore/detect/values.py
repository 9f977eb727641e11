"""Find a known value again, however it is cased or spelt."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

from memstore.detect.normalise import Normalised, fold

_SHORT = 6
_MOST_MATCHES = 1_000_000


def find_values(text: str, values: Sequence[str]) -> list[tuple[int, int, int]]:
    """(start, end, index into `values`) of each occurrence, in order.

    Case, width, accents and invisible characters are ignored. A value of under six characters counts only
    as a whole word, or a PIN would be found in every longer number. Occurrences may overlap; but where the
    input is so large that they could number millions, only the first and longest of each tangle is given.
    """
    view = Normalised(text)
    indexes: dict[str, list[int]] = {}
    for index, value in enumerate(values):
        if 0 < len(folded := fold(value)) <= len(view.lower):
            indexes.setdefault(folded, []).append(index)
    if not indexes:
        return []
    # At one position there ends at most one needle of each length.
    at_worst = len(view.lower) * len(set(map(len, indexes))) * max(map(len, indexes.values()))
    every = at_worst <= _MOST_MATCHES
    found = _occurrences(view.lower, [value for value in indexes if len(value) >= _SHORT], overlapping=every)
    short = _occurrences(view.lower, [value for value in indexes if len(value) < _SHORT], overlapping=True)
    found += [span for span in short if _whole_word(view.lower, *span)]
    return sorted(
        (*view.original(start, end), index)
        for start, end in found
        for index in indexes[view.lower[start:end]][: None if every else 1]
    )


def is_common_word(value: str) -> bool:
    """Whether it is one everyday word, such as `welcome` or `postgres`.

    Where a password is one, its other occurrences are chance, and withholding them would show what it is.
    """
    return value.isalpha() and (value.islower() or value.istitle()) and fold(value) in _common_words()


@cache
def _common_words() -> frozenset[str]:
    """Written by `training.common_words`."""
    return frozenset(files(__package__).joinpath("common_words.txt").read_text("ascii").split())


def _occurrences(text: str, needles: list[str], *, overlapping: bool) -> list[tuple[int, int]]:
    if len(needles) <= 8:  # a few searches cost less than building an automaton
        needles = [needle for needle in needles if needle in text]
    if not needles:
        return []
    kind = MatchKind.Standard if overlapping else MatchKind.LeftmostLongest
    automaton = AhoCorasick(needles, matchkind=kind, implementation=Implementation.NoncontiguousNFA)
    return [
        (start, end) for _, start, end in automaton.find_matches_as_indexes(text, overlapping=overlapping)
    ]


def _whole_word(text: str, start: int, end: int) -> bool:
    before, after = text[max(start - 1, 0) : start], text[end : end + 1]
    return not (_joined(before, text[start]) or _joined(after, text[end - 1]))


def _joined(neighbour: str, edge: str) -> bool:
    # Korean and Japanese put no space after a value, so only ASCII continues a word.
    return (neighbour + edge).isascii() and neighbour.isalnum() and edge.isalnum()
