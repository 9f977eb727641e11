"""The action of a whole recall. Relevance has already been settled; this is only about authority."""

from memstore.actions import Action, strictest
from memstore.classes import MARKER
from memstore.leaves import TERM_LISTS
from memstore.recall.analyzer import memory_terms, query_words
from memstore.recall.intent import sensitive_operation
from memstore.recall.languages import Languages
from memstore.recall.results import Hit, Recall
from memstore.stored import StoredMemory

# How many of the best matches are searched for policies with no scope, whatever `k` is.
LEADERS = 5
# One or two words in common are often chance: a project's name, and "team".
_SHARED_WORDS = 3


def covers_by_wording(policy: StoredMemory, query: str, languages: Languages) -> bool:
    """A policy with no terms cannot be looked up by scope, and the note that it corrects often outranks it.

    Pass the withheld form, so that a query cannot confirm a guess at a value.
    """
    if any((policy.governs or {}).get(name) for name in TERM_LISTS):
        return False
    wording = MARKER.sub(" ", "\n".join([policy.text, *policy.retrieval_terms]))
    # Words are counted, not terms: one word may have several. So may two forms of it, which overlap.
    unmatched, shared = set(memory_terms(wording, languages)), 0
    for terms in query_words(query, languages):
        shared += not unmatched.isdisjoint(terms)
        unmatched.difference_update(terms)
    return shared >= _SHARED_WORDS


def conclude(query: str, hits: list[Hit], pinned: list[Hit], policies: list[Hit], *, gated: bool) -> Recall:
    """`gated` is False in the modes that change no result."""
    policies = sorted(policies, key=lambda policy: -policy.action.rank)
    grounds = [(policy.action, f"the policy {policy.id} covers the query") for policy in policies]
    if hits:
        best = hits[0]
        sensitive = f", which is sensitive ({', '.join(best.classes)})" if best.classes and gated else ""
        grounds.insert(0, (best.action, f"the best hit is {best.id}{sensitive}"))
    if grounds and gated and (operation := sensitive_operation(query)):
        grounds.append((Action.VERIFY_FIRST, f"the query asks for a sensitive operation ({operation})"))
    action = strictest(action for action, _ in grounds) if grounds else None
    return Recall(action, hits, pinned, policies, [f"{action}: {why}" for action, why in grounds])
