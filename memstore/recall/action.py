"""The action of a whole recall: the strictest that a likely answer, a policy or the query itself calls for.

A ranker cannot tell close matches apart, so each contender for the answer counts, and not only the first.
"""

from collections.abc import Iterator, Sequence

from memstore.model.actions import POLICY_TYPES, Action, strictest
from memstore.recall.intent import sensitive_operation
from memstore.recall.policies import states_a_scope
from memstore.recall.results import Hit, Recall
from memstore.recall.similar import PAGE, Ranked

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
