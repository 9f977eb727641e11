"""Memories that say nearly the same: which of them a write may repeat, and which a reader sees first."""

from collections.abc import Sequence, Set
from typing import NamedTuple

from memstore.model.record import Record

# Hits change places only within a page, so the first k are the same however many are asked for.
PAGE = 10
# The share of a hit's score that its near equal reaches. An update is often longer, which costs it so much.
NEAR = 0.7
# Two weak matches are not versions of one fact. Near equals have this share of the query's words and, with
# vectors, are somewhat alike; or else they are much alike.
_MOST_WORDS = 0.5
_SOMEWHAT_ALIKE = 0.4
_MUCH_ALIKE = 0.6
_ROUNDING = 1e-9

# A write may repeat a memory that has these shares of the shorter and of the longer one's terms. With
# vectors, the mean of that overlap and their likeness must reach the third number, or likeness the fourth.
_SHARE_OF_SHORTER = 0.5
_SHARE_OF_LONGER = 0.25
_SIMILAR = 0.55
_PARAPHRASE = 0.8


class Ranked(NamedTuple):
    doc: int
    score: float
    # Its score before its neighbours drew it up.
    own_score: float
    # Of the query's terms that any memory has, the share that this one has, by weight.
    covered: float
    # The same of all the query's terms.
    explained: float
    # With vectors, the likeness of its best passage to that of each hit on its page.
    likeness: Sequence[float] | None = None


def similarity(terms: Set[int], others: Set[int], likeness: float | None) -> float:
    """Above 0 if either memory may repeat or replace the other. `likeness` is None without vectors."""
    shared = len(terms & others)
    shorter, longer = sorted((len(terms), len(others)))
    overlap = shared / max(shorter, longer * _SHARE_OF_LONGER / _SHARE_OF_SHORTER, 1)
    if likeness is None:
        return overlap if overlap >= _SHARE_OF_SHORTER and (shared > 1 or terms == others) else 0
    mean = (likeness + overlap) / 2
    return mean if mean >= _SIMILAR or likeness >= _PARAPHRASE else 0


def newer_first(hits: Sequence[Ranked], records: Sequence[Record]) -> list[tuple[int, float]]:
    """Each hit's number and score, in the order to show them. One that passes another takes its score."""
    ordered = []
    for start in range(0, len(hits), PAGE):
        left = list(range(start, min(start + PAGE, len(hits))))
        while left:
            newest, best = left[0], hits[left[0]]
            for at in left[1:]:
                if hits[at].score < NEAR * best.score:
                    break
                if _is_near_equal(hits[at], at - start, best) and _follows(records[at], records[newest]):
                    newest = at
            left.remove(newest)
            ordered.append((newest, best.score))
    return ordered


def _follows(record: Record, other: Record) -> bool:
    """A policy on a password is no new version of the note that holds it."""
    is_later = (record.updated_at, record.doc) > (other.updated_at, other.doc)
    return is_later and record.fields.get("memory_type") == other.fields.get("memory_type")


def _is_near_equal(hit: Ranked, place: int, best: Ranked) -> bool:
    """A note on Leo's shoe size scores near one on Ines's, but lacks a word of the question about hers."""
    if hit.covered < best.covered - _ROUNDING:
        return False
    has_most_words = best.covered > _MOST_WORDS + _ROUNDING
    if best.likeness is None:
        return has_most_words
    return best.likeness[place] >= (_SOMEWHAT_ALIKE if has_most_words else _MUCH_ALIKE)
