"""Find a known value again, however it is cased or spelt."""

from collections.abc import Sequence

from ahocorasick_rs import AhoCorasick, Implementation, MatchKind

from memstore.detect.normalise import Normalised, fold

_SHORT = 6


def find_values(text: str, values: Sequence[str]) -> list[tuple[int, int, int]]:
    """(start, end, index into `values`) of each occurrence, in order; of two that overlap, the first and longest.

    Case, width, accents and invisible characters are ignored. A value of under six characters counts only
    as a whole word, or a PIN would be found in every longer number.
    """
    view = Normalised(text)
    index_of: dict[str, int] = {}
    for index, value in enumerate(values):
        if 0 < len(folded := fold(value)) <= len(view.lower):
            index_of.setdefault(folded, index)
    long = [value for value in index_of if len(value) >= _SHORT]
    short = [value for value in index_of if len(value) < _SHORT]
    found = _occurrences(view.lower, long, overlapping=False)
    found += [
        hit for hit in _occurrences(view.lower, short, overlapping=True) if _whole_word(view.lower, *hit)
    ]
    kept, reached = [], 0
    for start, end in sorted(found, key=lambda hit: (hit[0], -hit[1])):
        if start >= reached:
            kept.append((*view.original(start, end), index_of[view.lower[start:end]]))
            reached = end
    return kept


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
