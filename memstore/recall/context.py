"""Memories written one after another tend to share a subject: "Which team?", "The Wolves!"."""

from collections.abc import Iterable
from typing import NamedTuple

# A match closes this share of its gap to the best match within this many memories of it.
PULL = 0.4
REACH = 2


class Match(NamedTuple):
    doc: int
    # Consecutive for the live memories of one namespace. Namespaces are more than REACH apart.
    place: int
    score: float


def best_in_context(matches: Iterable[Match], k: int) -> list[Match]:
    """The top k, once each match is drawn towards its best neighbour. Ties go to the earlier memory.

    None reaches the neighbour that draws it. So the best hit, which sets a recall's action, is the best
    on its own words, wherever it was written.
    """
    by_place = {match.place: match for match in matches}
    ranked = []
    for doc, place, score in by_place.values():
        best = score
        for near in range(place - REACH, place + REACH + 1):
            if near in by_place and by_place[near].score > best:
                best = by_place[near].score
        ranked.append((-(score + PULL * (best - score)), doc, place))
    return [Match(doc, place, -negated) for negated, doc, place in sorted(ranked)[:k]]
