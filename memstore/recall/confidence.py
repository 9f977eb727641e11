"""Whether the best match is likely to answer the query, or is only the nearest thing in the store."""

from collections.abc import Sequence

from memstore.recall.intent import Intent
from memstore.recall.results import Recall
from memstore.recall.similar import PAGE, Ranked
from memstore.recall.wording import is_likely

UNSURE = "No memory found is likely to answer this. Unless one plainly does, say that you do not know."
NOT_CLEARED = (
    "Personal data that this reader is not cleared for is neither shown nor searched. "
    "The host can give an agent a `clearance`."
)
WORDS_ONLY = (
    "Only shared words were matched, so other words may find more. "
    "The host can turn on `semantic` to match by meaning."
)
# The matches after the nearest that may be answers too. The next one shows how near the rest come.
_RUNNERS_UP = 3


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
        "explained": best.explained,
    }
    if best.nearness is not None:
        # An answer stands out from the next few notes, while those that only share its subject are level.
        nearest, *others = sorted((match.nearness or 0 for match in page), reverse=True)
        rest = max(others[_RUNNERS_UP:], default=nearest / 2)  # one that is less near is no match
        signs |= {"lead": nearest - rest, "has_no_word": not best.explained}
        # An embedder may not know an id or a language, and then the words have to do.
        signs["likeness"] = max(best.explained**2, nearest)
    return is_likely("answer", signs)


def caveats(found: Recall, intent: Intent, *, hides_pii: bool, has_vectors: bool) -> list[str]:
    """They follow from the query, the settings and what the reader was given, so they confirm no value."""
    has_marker = any(value.sensitivity == "pii" for hit in found.hits for value in hit.values)
    may_have_missed = hides_pii and not found.confident and intent.sought.get("pii", 0) > 0
    due = {
        UNSURE: found.hits and not found.confident,
        NOT_CLEARED: has_marker or may_have_missed,
        WORDS_ONLY: not (found.confident or has_vectors),
    }
    return [caveat for caveat, is_due in due.items() if is_due]
