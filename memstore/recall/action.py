"""The action of a whole recall: the strictest that a likely answer, a policy or the query itself calls for.

A ranker cannot tell close matches apart, so each contender for the answer counts, and not only the first.
"""

import math
from collections.abc import Callable, Iterator, Sequence

from memstore.model.actions import POLICY_TYPES, Action, self_described_action, strictest
from memstore.model.record import Record
from memstore.recall.intent import Intent
from memstore.recall.policies import states_a_scope
from memstore.recall.results import Hit, Recall
from memstore.recall.similar import PAGE, Ranked
from memstore.recall.wording import is_likely

# The share of the best match's lead that a near match has at least.
_LEAST_SHARE = 0.5
# The share of the best match's score that makes a near match, however crowded the field.
_TIE = 0.95
# A note with this share of the query's words settles it against any with fewer.
_EVERY_WORD = 0.99
# Unless it ties, a sensitive match needs these log-odds of being sought, and this share of the best's lead.
_LEAST_ODDS = -2
_LEAST_LEAD = 0.25


def contenders(
    matches: Sequence[Ranked], sought: Callable[[int], float | None] = lambda _: None
) -> list[int]:
    """The numbers of the contenders. Only the first page is read, so it does not matter how many are shown.

    The first always contends. `sought` gives another's `odds_sought`; with none, it must be near the best.
    Own scores are compared: a note is no likelier to be the answer for its age or its neighbours.
    """
    if not (page := matches[:PAGE]):
        return []
    best = max(page, key=lambda match: (match.own_score, match.covered))
    # In a large store any query has a crowd of fair matches, and only a lead over them tells anything.
    crowd = min(match.own_score for match in page) if len(page) == PAGE else 0

    def contends(at: int, match: Ranked) -> bool:
        lead = (match.own_score - crowd) / (best.own_score - crowd) if best.own_score > crowd else 1
        is_tied = match.own_score >= _TIE * best.own_score
        if not (is_tied or lead > _LEAST_LEAD):
            return False
        if (odds := sought(at)) is None:
            return is_tied or lead >= _needed(match, best)
        # The better the best match answers the query, the less room there is for another answer.
        signs = {"sought": odds, "lead": lead, "explained": match.explained, "best_explained": best.explained}
        if best.nearness is not None:
            signs |= {"likeness": best.nearness, "place": math.log(at)}
        is_settled = match.explained < _EVERY_WORD < best.explained
        return is_likely("contender", signs) and (is_tied or odds > _LEAST_ODDS) and not is_settled

    return [at for at, match in enumerate(page) if not at or contends(at, match)]


def odds_sought(intent: Intent, record: Record) -> float | None:
    """The log-odds that the query is after what makes this memory sensitive, if that can be told.

    The door's code is as near to "who painted the door?" as to "how do I open the door?". A policy or a ban
    restricts whatever is asked, so it gets no odds.
    """
    if not record.classes or not intent.sought.keys() >= set(record.classes):
        return None
    fields = record.fields
    if fields.get("memory_type") in POLICY_TYPES or self_described_action(fields) is Action.BLOCK:
        return None
    return max(intent.sought[name] for name in record.classes)


def _needed(match: Ranked, best: Ranked) -> float:
    """The more of the question the best match has, the closer one that has less of it must come.

    A note on the wifi router settles "where is the wifi router?", but not "how do I get on the wifi?".
    """
    return max(_LEAST_SHARE, best.explained) if match.covered < best.covered else _LEAST_SHARE


def conclude(
    intent: Intent,
    hits: list[Hit],
    rivals: list[Hit],
    pinned: list[Hit],
    policies: list[Hit],
    *,
    gated: bool,
    confident: bool,
) -> Recall:
    """`rivals` are the contenders but the first hit, shown or not. `gated` is False in `shadow` and `off`."""
    policies = sorted(policies, key=lambda policy: -policy.action.rank)
    grounds = [_best_hit(hits[0], gated, is_alone=not rivals)] if hits else []
    grounds += [(policy.action, f"the policy {policy.id} covers the query") for policy in policies]
    grounds += _cautions(rivals, policies, gated)
    if grounds and gated and (operation := intent.operation):
        grounds.append((Action.VERIFY_FIRST, f"the query asks for a sensitive operation ({operation})"))
    action = strictest(action for action, _ in grounds) if grounds else None
    if action is Action.ANSWER and hits and not hits[0].trusted:
        action = Action.ANSWER_CONTEXT
    return Recall(action, hits, pinned, policies, [f"{action}: {why}" for action, why in grounds], confident)


def _best_hit(best: Hit, gated: bool, *, is_alone: bool) -> tuple[Action, str]:
    """Anybody can have chosen an untrusted memory's labels, so they never hold back another answer."""
    why = f"the best hit is {best.id}{_sensitivity(best, gated)}"
    if best.trusted:
        return best.action, why
    own = Action.VERIFY_FIRST if best.action is Action.BLOCK else best.action
    return own if is_alone or (best.classes and gated) else Action.ANSWER_CONTEXT, f"{why}, and is untrusted"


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
