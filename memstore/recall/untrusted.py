"""Where untrusted matches go among the trusted ones, which are ranked by themselves and keep their order."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence

from memstore.recall.similar import NEAR, Ranked

# A run takes on the origins of whatever it is given. If it were given every faint match, each conversation
# would soon be untrusted. So it gets an untrusted memory only if that has this share of the best score.
_WORTH_READING = 0.6
_MOST_WORDS = 0.5


def worth_reading(standing: Mapping[int, Ranked]) -> set[int]:
    least = _WORTH_READING * max((match.own_score for match in standing.values()), default=0)
    return {doc for doc, match in standing.items() if match.own_score >= least}


def interleaved(
    trusted: Sequence[int], untrusted: Sequence[int], standing: Mapping[int, Ranked]
) -> Iterator[int]:
    """Two lists of docs as one. `standing` has each match as it ranks among all, to compare them by.

    An untrusted match goes first only if it is clearly better, and never twice in a row. However many there
    are, and however they are stuffed with a query's words, every other place is left to the trusted.
    """
    others = deque(untrusted)
    for doc in trusted:
        if others and _is_clearly_better(standing[others[0]], standing.get(doc)):
            yield others.popleft()
        yield doc
    yield from others


def _is_clearly_better(untrusted: Ranked, trusted: Ranked | None) -> bool:
    if trusted is None:
        return True
    has_its_words = trusted.covered >= untrusted.covered and trusted.covered > _MOST_WORDS
    return trusted.own_score < NEAR * untrusted.own_score and not has_its_words
