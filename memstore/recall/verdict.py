"""The action of a whole recall. Relevance has already been settled; this is only about authority."""

from memstore.actions import Action, strictest
from memstore.recall.intent import sensitive_operation
from memstore.recall.results import Hit, Recall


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
