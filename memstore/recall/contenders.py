"""Which matches may be the answer. A ranker cannot tell close ones apart, so each has a say in the action."""

from collections.abc import Sequence

from memstore.recall.alike import PAGE, Ranked

# The share of the best match's lead that a contender has at least.
_LEAST_SHARE = 0.5
# The share of the best match's score that makes a contender, however crowded the field.
_TIE = 0.95


def contenders(matches: Sequence[Ranked]) -> list[int]:
    """The numbers of the contenders. Only the first page is read, so it does not matter how many are shown.

    Own scores are compared: a note is no likelier to be the answer for its age or its neighbours.
    """
    page = matches[:PAGE]
    if not page:
        return []
    best = max(page, key=lambda match: (match.own_score, match.covered))
    # In a large store any query has a crowd of fair matches, and only a lead over them tells anything.
    crowd = min(match.own_score for match in page) if len(page) == PAGE else 0
    return [
        at
        for at, match in enumerate(page)
        if match.own_score >= _TIE * best.own_score
        or match.own_score - crowd >= _needed(match, best) * (best.own_score - crowd)
    ]


def _needed(match: Ranked, best: Ranked) -> float:
    """The more of the question the best match has, the closer one that has less of it must come.

    A note on the wifi router settles "where is the wifi router?", but not "how do I get on the wifi?".
    """
    return max(_LEAST_SHARE, best.explained) if match.covered < best.covered else _LEAST_SHARE
