"""Which matches may be the answer. A ranker cannot tell close ones apart, so each has a say in the action."""

from collections.abc import Iterator, Mapping, Sequence

from memstore.model.actions import POLICY_TYPES, Action, strictest
from memstore.recall.analyzer import memory_terms, query_words
from memstore.recall.intent import sensitive_operation
from memstore.recall.languages import Languages
from memstore.recall.results import Hit, Recall
from memstore.recall.similar import PAGE, Ranked
from memstore.values.leaves import TERM_LISTS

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


# The action of a whole recall. Relevance has already been settled; this is only about authority.
# How many of the best matches are searched for policies with no scope, whatever `k` is.
LEADERS = 5
# One or two words in common are often chance: a project's name, and "team".
SHARED_WORDS = 3


def states_a_scope(governs: Mapping[str, object] | None) -> bool:
    return any((governs or {}).get(name) for name in TERM_LISTS)


def covers_by_wording(wording: str, query: str, languages: Languages) -> bool:
    """For a policy with no terms. Pass its text less its values, so that a query cannot confirm a guess."""
    # Words are counted, not terms: one word may have several. So may two forms of it, which overlap.
    unmatched, shared = set(memory_terms(wording, languages)), 0
    for terms in query_words(query, languages):
        shared += not unmatched.isdisjoint(terms)
        unmatched.difference_update(terms)
    return shared >= SHARED_WORDS


def conclude(
    query: str, hits: list[Hit], rivals: list[Hit], pinned: list[Hit], policies: list[Hit], *, gated: bool
) -> Recall:
    """`rivals` are the contenders but the first hit, shown or not. `gated` is False in `shadow` and `off`."""
    policies = sorted(policies, key=lambda policy: -policy.action.rank)
    grounds = [(best.action, f"the best hit is {best.id}{_sensitivity(best, gated)}") for best in hits[:1]]
    grounds += [(policy.action, f"the policy {policy.id} covers the query") for policy in policies]
    grounds += _cautions(rivals, policies, gated)
    if grounds and gated and (operation := sensitive_operation(query)):
        grounds.append((Action.VERIFY_FIRST, f"the query asks for a sensitive operation ({operation})"))
    action = strictest(action for action, _ in grounds) if grounds else None
    return Recall(action, hits, pinned, policies, [f"{action}: {why}" for action, why in grounds])


def _cautions(rivals: list[Hit], policies: list[Hit], gated: bool) -> Iterator[tuple[Action, str]]:
    """A rival counts as it would have in first place, since which of them came first is partly chance."""
    covering = {(policy.namespace, policy.id) for policy in policies}
    for rival in rivals:
        action = rival.action
        if rival.memory.memory_type in POLICY_TYPES and states_a_scope(rival.memory.governs):
            # Its scope says where it rules. Elsewhere only the values in it call for care.
            action = Action.VERIFY_FIRST if rival.classes and gated else Action.ANSWER
        if action.rank >= Action.WARN.rank and (rival.namespace, rival.id) not in covering:
            yield action, f"a contender for the answer is {rival.id}{_sensitivity(rival, gated)}"


def _sensitivity(hit: Hit, gated: bool) -> str:
    return f", which is sensitive ({', '.join(hit.classes)})" if hit.classes and gated else ""
