"""Memories that say nearly the same: which of them a write may repeat, and which a reader sees first."""

from collections.abc import Callable, Mapping, Sequence, Set
from typing import NamedTuple

from memstore.model.record import Record
from memstore.recall.analyzer import query_terms
from memstore.recall.wording import OPENING, is_likely, picked, shows

# Hits change places only within a page, so the first k are the same however many are asked for.
PAGE = 10
# The share of a hit's score that its near equal reaches. An update is often longer, which costs it so much.
NEAR = 0.7
# Two weak matches are not versions of one fact. Near equals have this share of the query's words and, with
# vectors, are much alike.
_MOST_WORDS = 0.5
_MUCH_ALIKE = 0.6
_ROUNDING = 1e-9
# An update is at least this like the note that it replaces. The other hits on a page are about this like it.
LEAST_ALIKE = 0.3
_USUAL_LIKENESS = 0.2
# Reading a hit costs much of a recall by words, so only so many after the best are read there.
_READ_WITHOUT_VECTORS = 3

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
    # The share of the query's names that it has, or 1 if there are none; and how many of its other terms.
    named: float = 1
    other_words: float = 0
    # With vectors, its likeness to the query.
    nearness: float | None = None
    # With vectors, the likeness of its best passage to that of each hit on its page.
    likeness: Sequence[float] | None = None


def most_similar(
    text: str, earlier: Mapping[str, tuple[str, float | None]], terms_of: Callable[[str], Set[int]]
) -> tuple[str, ...]:
    """The ids of the memories that a text may repeat or replace. Each comes with its text and likeness."""
    terms, scores = terms_of(text), {}
    for name, (other, likeness) in earlier.items():
        theirs = terms_of(other)
        shared, (shorter, longer) = len(terms & theirs), sorted((len(terms), len(theirs)))
        overlap = shared / max(shorter, longer * _SHARE_OF_LONGER / _SHARE_OF_SHORTER, 1)
        if likeness is None:
            score, repeats = overlap, overlap >= _SHARE_OF_SHORTER and (shared > 1 or terms == theirs)
        else:
            score = (likeness + overlap) / 2
            repeats = score >= _SIMILAR or likeness >= _PARAPHRASE
        others = [alike or 0 for rival, (_, alike) in earlier.items() if rival != name]
        if repeats or (score and _is_update(other, text, likeness, others)):
            scores[name] = score
    return tuple(sorted(scores, key=lambda name: -scores[name]))


def _is_update(earlier: str, later: str, likeness: float | None, others: Sequence[float]) -> bool:
    """Whether a later note replaces an earlier one, in whatever words. `others` are other notes' likeness."""
    says_so = shows("change", later)
    # Without vectors, only a note that says that something has changed can be told from a look-alike.
    if not (says_so if likeness is None else likeness >= LEAST_ALIKE):
        return False
    old, new = set(query_terms(earlier[:OPENING])), set(query_terms(later[:OPENING]))
    signs = {
        "has_a_new_value": not old.issuperset(query_terms(picked("value", later))),
        "overlap": len(old & new) / max(min(len(old), len(new)), 1),
    }
    if likeness is not None:
        # Where many notes are alike, as those on one person are, only a lead over the others tells anything.
        lead = likeness - max(others, default=_USUAL_LIKENESS)
        signs |= {"says_so": says_so, "is_event": shows("event", later), "likeness": likeness, "lead": lead}
    return is_likely("update", signs)


def newer_first(
    hits: Sequence[Ranked], records: Sequence[Record], read: Callable[[Record], str]
) -> list[tuple[int, float]]:
    """Each hit's number and score, in the order to show them. One that passes another takes its score.

    `read` gives a memory's text without what the reader may not search.
    """

    def updates_the_best(at: int) -> bool:
        hit, best, row = hits[at], hits[0], hits[0].likeness or ()
        # News of Leo is no update for a question about Ines. Nor may a guess put a sensitive note first.
        if hit.named < best.named or not set(records[at].classes) <= set(records[0].classes):
            return False
        earlier, later = read(records[0]), read(records[at])
        if row and hit.covered < best.covered - _ROUNDING and _is_look_alike(hit, earlier, later):
            return False
        return _is_update(earlier, later, row[at] if row else None, [*row[1:at], *row[at + 1 :]])

    ordered = []
    for start in range(0, len(hits), PAGE):
        left = list(range(start, min(start + PAGE, len(hits))))
        while left:
            newest, best = left[0], hits[left[0]]
            for at in left[1:]:
                may_update = left[0] == 0 and (at <= _READ_WITHOUT_VECTORS or best.likeness)
                if not may_update and hits[at].score < NEAR * best.score:
                    break
                is_near = _is_near_equal(hits[at], at - start, best)
                if (is_near or may_update) and _follows(records[at], records[newest]):
                    newest = at if is_near or updates_the_best(at) else newest
            left.remove(newest)
            ordered.append((newest, best.score))
    return ordered


def _is_look_alike(hit: Ranked, earlier: str, later: str) -> bool:
    """With no word of a change, it is another fact about a name, or the same sentence on another thing."""
    old, new = (set(text[:OPENING].lower().split()) for text in (earlier, later))
    is_about_the_name = hit.explained > 0 and not hit.other_words and not shows("event", later)
    is_parallel = 2 * len(old & new) >= max(len(old), len(new))
    return (is_about_the_name or is_parallel) and not shows("change", later)


def _follows(record: Record, other: Record) -> bool:
    """A policy on a password is no new version of the note that holds it."""
    is_later = (record.updated_at, record.doc) > (other.updated_at, other.doc)
    return is_later and record.fields.get("memory_type") == other.fields.get("memory_type")


def _is_near_equal(hit: Ranked, place: int, best: Ranked) -> bool:
    """A note on Leo's shoe size scores near one on Ines's, but lacks a word of the question about hers."""
    if hit.score < NEAR * best.score or hit.covered < best.covered - _ROUNDING:
        return False
    return best.covered > _MOST_WORDS + _ROUNDING and (
        not best.likeness or best.likeness[place] >= _MUCH_ALIKE
    )
