"""Memories that say nearly the same: which of them a write may repeat, and which a reader sees first."""

from collections.abc import Collection, Sequence
from itertools import takewhile

# The share of the better score within which two hits are near equals.
NEAR = 0.95
_MOST_RIVALS = 20
_SHARED_TERMS = 0.5
_LIKENESS = 0.75


def is_similar(terms: Collection[int], others: Collection[int], likeness: float) -> bool:
    """`likeness` is the cosine of the two memories, or 0 in a store with no vectors."""
    shared = len(set(terms).intersection(others))
    return likeness >= _LIKENESS or (shared > 1 and 2 * shared >= _SHARED_TERMS * (len(terms) + len(others)))


def newer_first(scores: Sequence[float], times: Sequence[float]) -> list[tuple[int, float]]:
    """Each hit's number and score, in the order to show them. One that passes another takes its score."""
    left = list(range(len(scores)))
    ordered = []
    while left:
        best = scores[left[0]]
        near = takewhile(lambda hit: scores[hit] >= NEAR * best, left[:_MOST_RIVALS])  # noqa: B023
        left.remove(newest := max(near, key=times.__getitem__))
        ordered.append((newest, best))
    return ordered
