"""What a query is after: to have a sensitive operation done, or to be told something of a sensitive class.

A small network reads the query's words in order, since "pay the florist" and "did we pay the florist?" have
the same ones. With the default sentence model it reads the query's vector too. It knows only English.
`training/intent.py` makes the weights. Detection's classifier would take a reading process 0.1 s to load.
"""

import re
import unicodedata
from functools import cache
from pathlib import Path
from typing import NamedTuple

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


class Intent(NamedTuple):
    # One of `OPERATIONS`, if the query asks to have it done.
    operation: str | None
    # By class, the log-odds that the answer is of that class. Empty for a query that the network cannot read.
    sought: dict[str, float]


def tokens(text: str) -> list[str]:
    found = _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())
    return ["0" if token.isdigit() else token for token in found]


def read_intent(query: str, vector: Array | None = None) -> Intent:
    """`vector` is the default sentence model's. Each sentence is also read alone, so no other can hide it."""
    rows = _rows(query)
    whole, sentences = _scores(rows, vector), _SENTENCE_END.split(query.strip())
    # "The auditor wants the payroll. Send it." is read as one. A long text has words for any operation.
    readings = {query.strip(): whole} if len(sentences) <= 2 else {}
    for sentence in set(sentences) - readings.keys():
        readings[sentence] = _scores(_rows(sentence), None)
    requests = [scores for text, scores in readings.items() if not _QUESTION.fullmatch(text)]
    is_request, *scores = max(requests, default=[0])
    operation = OPERATIONS[scores.index(max(scores[: len(OPERATIONS)]))] if is_request > 0 else None
    if rows.count(UNKNOWN) > _MOST_UNKNOWN * len(rows):
        return Intent(operation, {})
    return Intent(operation, dict(zip(SOUGHT, whole[-len(SOUGHT) :], strict=True), **_SELDOM_SOUGHT))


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
