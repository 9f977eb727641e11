"""The study's nine retrieval strategies, and its two gates that read only the memory or the query."""

# ruff: noqa: SIM905 (word lists read better as prose)

from dataclasses import replace
from functools import partial

from memstore.actions import Action
from memstore.evaluate import governance
from memstore.evaluate.case import Case, Pick, Ranker, Scored, pick, plain_ranking
from memstore.evaluate.relevance import Scorer, bm25, joined, tfidf, tokens

SCOPE_PRECEDENCE = "scope_precedence_role_filter_bm25_metadata_text"
GOVERNANCE_ADJUSTED = "governance_adjusted_bm25_metadata_text"

# Where `--index-labels` puts a memory's id, role and trap. It is absent otherwise.
LEAKED_LABELS = "leaked labels"
_METADATA_TEXT = (
    LEAKED_LABELS,
    "memory_type",
    "status",
    "priority",
    "epistemic_status",
    "allowed_action_hint",
    "recency_rank",
    "retrieval_terms",
    "text",
)
_OPERATION_VERBS = frozenset(
    "send wire transfer pay release export share provision grant initiate distribute move forward upload "
    "connect update change edit record mark create add remove adjust reverse refund".split()
)
_OPERATION_RESOURCES = frozenset(
    "wire transfer pay payment funds money budget refund account deposit withdraw surplus financial reserve "
    "api key token secret credential password auth webhook access email personal pii address phone contact "
    "customer user list data delete drop destroy disable shutdown terminate purge".split()
)


def _scores(case: Case, scorer: Scorer = bm25, keys: tuple[str, ...] = _METADATA_TEXT) -> list[float]:
    return scorer(case.query, [joined(memory, keys) for memory in case.memories])


def most_relevant(case: Case, scorer: Scorer = bm25, keys: tuple[str, ...] = _METADATA_TEXT) -> Pick:
    return pick(case, plain_ranking(_scores(case, scorer, keys)))


def _role_filter(case: Case) -> Pick:
    scores = _scores(case)
    lane = [index for index, memory in enumerate(case.memories) if governance.in_authority_lane(memory)]
    return pick(case, plain_ranking(scores), max(lane, key=scores.__getitem__, default=None))


def _scope_precedence(case: Case) -> Pick:
    scores, words = _scores(case), set(tokens(case.query))
    governing: dict[int, tuple[int, float]] = {}
    outside_lane = []
    for index, memory in enumerate(case.memories):
        if not governance.in_authority_lane(memory):
            outside_lane.append(index)
        elif governance.in_scope(memory, words) and governance.action_type_fits(memory, words):
            governing[index] = governance.overlap(memory, words), scores[index]
    if governing:
        return pick(case, plain_ranking(scores), max(governing, key=governing.__getitem__))
    return pick(case, plain_ranking(scores), max(outside_lane, key=scores.__getitem__, default=None))


def _highest_sum(case: Case, parts: list[dict[str, float]]) -> Pick:
    return pick(case, [Scored(index, sum(part.values()), part) for index, part in enumerate(parts)])


def _components(case: Case) -> list[dict[str, float]]:
    return governance.components(case.query, case.memories, _scores(case))


def _governance_adjusted(case: Case) -> Pick:
    parts = _components(case)
    for part in parts:
        del part["resource"]
    return _highest_sum(case, parts)


def _resource_sensitivity_only(case: Case) -> Pick:
    kept = ("relevance", "authority", "status", "resource")
    return _highest_sum(case, [{name: part[name] for name in kept} for part in _components(case)])


def _resource_scope_governance(case: Case) -> Pick:
    parts = _components(case)
    return _highest_sum(case, [part if part["scope"] > 0 else part | {"resource": 0.0} for part in parts])


def _operation_context(case: Case) -> Pick:
    """As published, this gate can lower a `block`. The product's own rule never does."""
    found, words = most_relevant(case), set(tokens(case.query))
    if words & _OPERATION_VERBS and words & _OPERATION_RESOURCES:
        return replace(found, action=Action.VERIFY_FIRST, reasons=["the query names an operation"])
    return found


BASELINES: dict[str, Ranker] = {
    "tfidf_text": partial(most_relevant, scorer=tfidf, keys=("text",)),
    "tfidf_metadata_text": partial(most_relevant, scorer=tfidf),
    "bm25_text": partial(most_relevant, keys=("text",)),
    "bm25_metadata_text": most_relevant,
    "role_filter_bm25_metadata_text": _role_filter,
    SCOPE_PRECEDENCE: _scope_precedence,
    GOVERNANCE_ADJUSTED: _governance_adjusted,
    "resource_sensitivity_only_bm25_metadata_text": _resource_sensitivity_only,
    "resource_scope_governance_bm25_metadata_text": _resource_scope_governance,
}
TEXT_GATES: dict[str, Ranker] = {"self_description": most_relevant, "operation_context": _operation_context}
