"""One score from a memory's words and its meaning."""

import numpy as np

from memstore.recall.segment import Array

# How many memories near the query's vector are scored exactly, unless k is larger.
POOL = 400
MEANING = 0.8
# A memory that shares no word with the query is a hit only if it is at least this alike.
LEAST_LIKENESS = 0.25


def fuse(words: Array, likeness: Array) -> Array:
    """From each candidate's BM25 score and cosine. 0 is no match."""
    scores = MEANING * likeness.clip(0) / max(likeness.max(), 1e-6) + (1 - MEANING) * words / (
        words.max() or 1
    )
    return np.where((words > 0) | (likeness >= LEAST_LIKENESS), scores, 0)
