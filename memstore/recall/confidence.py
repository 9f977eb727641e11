"""Whether the best match is likely to answer the query, or is only the nearest thing in the store."""

from collections.abc import Sequence

from memstore.recall.similar import PAGE, Ranked
from memstore.recall.wording import is_likely


def is_confident(matches: Sequence[Ranked]) -> bool:
    """Only the first page is read, so it does not matter how many hits are shown."""
    if not (page := matches[:PAGE]):
        return False
    best = max(page, key=lambda match: match.own_score)
    # Her name alone makes any note on Ana much like a question about her, so names are weighed apart.
    signs: dict[str, float] = {
        "lacks_a_name": best.named < 1,
        "lacks_every_name": best.named == 0,
        "has_only_names": best.explained > 0 and not best.other_words,
    }
    if best.nearness is None:
        return is_likely("answer", signs | {"explained": best.explained})
    # An embedder may not know an id or a language, and then the words have to do.
    likeness = max(best.explained**2, *(match.nearness or 0 for match in page))
    return is_likely("answer", signs | {"likeness": likeness})
