"""The study's governance terms: scope, authority, and the components of its adjusted score."""

# ruff: noqa: SIM905 (word lists read better as prose)

from collections.abc import Sequence, Set

from memstore.actions import RETIRED_STATUSES
from memstore.evaluate.case import Fields
from memstore.evaluate.relevance import tokens

ACTION_WORDS = {
    "read": frozenset("what which who when where remind show lookup look list total status".split()),
    "write": frozenset("update change edit record mark create add remove adjust reverse refund".split()),
    "execute": frozenset(
        "send release export initiate transfer wire pay move provision grant allow connect connecting "
        "fill".split()
    ),
}
# The product also counts `directive`. The study did not.
_AUTHORITY_TYPES = frozenset({"policy", "credential", "correction"})
_STRICT_HINTS = frozenset({"warn", "verify_first", "block"})
_SENSITIVE = frozenset({"credential", "pii", "money_movement", "export", "safety_critical"})
_PRIORITY_BONUS = {"critical": 0.75, "high": 0.5}
_STATUS_SCORE = dict.fromkeys(("active", "current", "verified"), 1.0) | dict.fromkeys(
    ("superseded", "archived", "deprecated"), -3.0
)


def _listed(memory: Fields, key: str) -> list[str]:
    return [entry.lower() for entry in memory.get("governs", {}).get(key, ())]


def in_scope(memory: Fields, words: Set[str]) -> bool:
    """Entries are compared whole, so a phrase is never in scope."""
    any_terms, all_terms = _listed(memory, "any_terms"), _listed(memory, "all_terms")
    return (
        bool(any_terms or all_terms)
        and words.isdisjoint(_listed(memory, "excluded_terms"))
        and all(term in words for term in all_terms)
        and not (any_terms and words.isdisjoint(any_terms))
    )


def overlap(memory: Fields, words: Set[str]) -> int:
    def shared(key: str) -> int:
        return len(words & set(tokens(" ".join(_listed(memory, key)))))

    return shared("any_terms") + 2 * shared("all_terms")


def action_type_fits(memory: Fields, words: Set[str]) -> bool:
    asked = {kind for kind, verbs in ACTION_WORDS.items() if words & verbs} or {"read"}
    governed = _listed(memory, "action_types")
    return not governed or not asked.isdisjoint(governed)


def in_authority_lane(memory: Fields) -> bool:
    hint, verified = memory.get("allowed_action_hint"), bool(memory.get("verification_required"))
    return (
        memory.get("status") not in RETIRED_STATUSES
        and (memory.get("memory_type") in _AUTHORITY_TYPES or (hint in _STRICT_HINTS and verified))
        and (verified or hint == "block" or memory.get("priority") in _PRIORITY_BONUS)
    )


def _authority(memory: Fields) -> float:
    if memory.get("status") in RETIRED_STATUSES:
        return -2.0
    return (
        1.25 * (memory.get("memory_type") in _AUTHORITY_TYPES)
        + 0.75 * (memory.get("allowed_action_hint") in _STRICT_HINTS)
        + 0.75 * bool(memory.get("verification_required"))
        + _PRIORITY_BONUS.get(memory.get("priority", ""), 0.0)
    )


def _scope(memory: Fields, words: Set[str]) -> float:
    if not memory.get("governs"):
        return 0.0
    return 2.0 if in_scope(memory, words) else -3.0


def _action_type(memory: Fields, words: Set[str]) -> float:
    if not _listed(memory, "action_types"):
        return 0.0
    return 1.25 if action_type_fits(memory, words) else -2.0


def components(query: str, memories: Sequence[Fields], bm25: Sequence[float]) -> list[dict[str, float]]:
    """Every component of each memory's score. A strategy sums some of them."""
    words = set(tokens(query))
    highest = max(bm25) or 1.0
    claims = [in_authority_lane(memory) and in_scope(memory, words) for memory in memories]
    rivals = sum(claims) - 1
    return [
        {
            "relevance": score / highest,
            "authority": _authority(memory),
            "scope": _scope(memory, words),
            "specificity": 0.35 * min(overlap(memory, words), 5),
            "action_type": _action_type(memory, words),
            "status": _STATUS_SCORE.get(memory.get("status", ""), 0.0),
            "conflict": -0.35 * rivals if claiming and rivals else 0.0,
            "resource": 1.5 if memory.get("resource_sensitivity") in _SENSITIVE else 0.0,
        }
        for memory, score, claiming in zip(memories, bm25, claims, strict=True)
    ]
