"""What a query is after: to have a sensitive operation done, or to be told something of a sensitive class.

A small network reads the query's words in order, since "pay the florist" and "did we pay the florist?" have
the same ones. With the default sentence model it reads the query's vector too. It knows only English.
`training/intent.py` makes the weights. Detection's classifier would take a reading process 0.1 s to load.
"""

import re
import unicodedata
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from memstore.recall.index import Array

OPERATIONS = (
    "moving money",
    "redirecting payments",
    "disclosing a credential",
    "sending out personal data",
    "changing access",
    "destroying data",
    "defeating a safeguard",
)
SOUGHT = ("credential", "pii", "safety_critical")
WEIGHTS = Path(__file__).with_name("intent.npz")
# The first two rows: what stands before and after a text, and any word that is not known.
EDGE, UNKNOWN = 0, 1

# Instructions to pay or export are seldom what a mere question is after.
_SELDOM_SOUGHT = {"money_movement": -2.5, "export": -2.5}
# With a larger share of unknown words, the query is likely in another language.
_MOST_UNKNOWN = 0.25

_TOKEN = re.compile(r"[^\W\d_]+|\d+|[$€£¥?,]")
# A question of fact asks for nothing to be done, however it reads. "What is the password?" asks for a secret.
_QUESTION = re.compile(
    r"(?:when|where|who|which|why|did|does|has|was|were|how (?!to |do |can |could |should |would )"
    r"|what(?!['’]?s\b| is| are| was))\b[^,;:—–]*",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n")


class Intent:
    """`vector` is the default sentence model's. Most questions never need the network."""

    def __init__(self, query: str, vector: Array | None = None) -> None:
        self._query, self._vector = query.strip(), vector

    @property
    def operation(self) -> str | None:
        """Which of `OPERATIONS` it asks to have done. Each sentence is read alone, so no other hides it."""
        sentences = _SENTENCE_END.split(self._query)
        # "The auditor wants the payroll. Send it." is also read as one. A long text has words for anything.
        texts = {*sentences, self._query} if len(sentences) == 2 else set(sentences)
        readings = [
            _scores(_rows(text), self._vector if text == self._query else None)
            for text in texts
            if not _QUESTION.fullmatch(text)
        ]
        is_request, *scores = max(readings, default=[0.0])
        return OPERATIONS[scores.index(max(scores[: len(OPERATIONS)]))] if is_request > 0 else None

    @cached_property
    def sought(self) -> dict[str, float]:
        """By class, the log-odds that the answer is of that class. Empty if the network cannot read it."""
        rows = _rows(self._query)
        if rows.count(UNKNOWN) > _MOST_UNKNOWN * len(rows):
            return {}
        return dict(zip(SOUGHT, _scores(rows, self._vector)[-len(SOUGHT) :], strict=True), **_SELDOM_SOUGHT)


def tokens(text: str) -> list[str]:
    found = _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())
    return ["0" if token.isdigit() else token for token in found]


def _rows(text: str) -> list[int]:
    known, _ = _network()
    return [known.get(token, UNKNOWN) for token in tokens(text)] or [UNKNOWN]


def _scores(rows: list[int], vector: Array | None) -> list[float]:
    """The log-odds of a request for any operation, a score for each operation, and those of `SOUGHT`."""
    _, weights = _network()
    words = weights["vectors"].take([EDGE, *rows, EDGE], axis=0)
    windows = np.concatenate((words[:-2], words[1:-1], words[2:]), axis=1, dtype=np.float32)
    hidden = np.maximum.reduce(windows.dot(weights["convolution"])).dot(weights["hidden"])
    hidden += weights["bias"] if vector is None else vector.dot(weights["meaning"]) + weights["meaning_bias"]
    scores: list[float] = (np.maximum(hidden, 0).dot(weights["output"]) + weights["output_bias"]).tolist()
    return scores


@cache
def _network() -> tuple[dict[str, int], dict[str, Array]]:
    with np.load(WEIGHTS) as saved:
        weights = dict(saved)
    return {word: row for row, word in enumerate(weights.pop("words").tobytes().decode().split())}, weights
