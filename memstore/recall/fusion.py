"""One score from a memory's words and its meaning."""

import numpy as np

from memstore.recall.segment import Array
from memstore.recall.yardstick import Probe

# Meaning alone finds something only if the nearest memory is at least this alike.
LEAST_LIKENESS = 0.25
# The others that it finds then reach these shares of the nearest one's likeness, and of what that one needed.
_SHARE_OF_BEST = 0.5
_SHARE_OF_LEAST = 0.75
# An embedder of a few dimensions can reach any likeness by chance, and its synonyms should still be found.
_SURE = 0.9


def fuse(words: Array, likeness: Array, probe: Probe, memories: int) -> Array:
    """Each candidate's score, or 0 if it is no match. `words` is the share of the query's weight that it has.

    Words count for as much as the query is put in the terms of some memory, which shows in either measure.
    "When did Ana sell the boat?" is, and the exact words pick among many memories that are alike.
    "What should I cook?" is not, and a word in common is then mostly chance.
    """
    best_words, best_likeness = float(words.max()), float(likeness.max())
    trust = min(max(best_words, best_likeness), 1) ** 2
    scores = likeness + trust * words / (best_words or 1)
    # A query that shares a word is about the store. Any other must show that its nearest is no accident.
    needed = max(LEAST_LIKENESS, min(probe.by_chance(1 if best_words else memories), _SURE))
    is_alike = (best_likeness >= needed) & (
        likeness >= max(_SHARE_OF_BEST * best_likeness, _SHARE_OF_LEAST * needed)
    )
    return np.where((words > 0) | is_alike, scores, 0)
