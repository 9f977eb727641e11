"""Memories written one after another tend to share a subject: "Which team?", "The Wolves!"."""

import numpy as np

from memstore.recall.segment import Array

# A match closes this share of its gap to the best match within this many memories of it.
PULL = 0.4
REACH = 2


def best_in_context(docs: Array, places: Array, scores: Array, k: int) -> tuple[Array, Array]:
    """The numbers and scores of the top k matches, once each is drawn towards its best neighbour.

    `places` rise, by one from a live memory to the next and by more than REACH between namespaces.
    No match reaches the neighbour that draws it, so the best is the best by itself. Ties go to the later doc.
    """
    best = scores.copy()
    for step in range(1, REACH + 1):
        within = places[step:] - places[:-step] <= REACH
        np.maximum(best[step:], scores[:-step] * within, out=best[step:])
        np.maximum(best[:-step], scores[step:] * within, out=best[:-step])
    pulled = scores + PULL * (best - scores)
    order = np.lexsort((docs, pulled))[::-1][:k]
    return order, pulled[order]
