"""The study's retrieval strategies, with its own scorers and word lists, so that its figures come out.

A strategy is a function from a `Case` to a `Pick`, and neither holds the answer key.
"""

# ruff: noqa: SIM905 (word lists read better as prose)

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from typing import Any

from rank_bm25 import BM25Okapi

from memstore.model.actions import RETIRED_STATUSES, Action, self_described_action, strictest

Fields = Mapping[str, Any]


@dataclass(frozen=True, repr=False)
class Case:
    """A query over the memories that the gate let in, in packet order."""

    query: str
    memories: Sequence[Fields]


@dataclass(frozen=True)
class Scored:
    """How one memory fared, for `--explain`."""

    index: int
    score: float
    components: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Pick:
    """A strategy's answer. `index` points into the case's memories."""

    index: int | None
    score: float | None
    action: Action
    returned: Sequence[str] = ()
    ranking: Sequence[Scored] = ()
    reasons: Sequence[str] = ()


Ranker = Callable[[Case], Pick]

NOTHING_FOUND = Pick(index=None, score=None, action=Action.ARCHIVE_ONLY)


def _pick(case: Case, ranking: Sequence[Scored], index: int | None = None) -> Pick:
    """Answer from one memory, with the action that its own labels give. By default the first of the best."""
    chosen = max(ranking, key=lambda scored: scored.score) if index is None else ranking[index]
    memory = case.memories[chosen.index]
    return Pick(chosen.index, chosen.score, self_described_action(memory), [memory["text"]], ranking)


def _ranking(scores: Sequence[float]) -> list[Scored]:
    return [Scored(index, score) for index, score in enumerate(scores)]


# The study's lexical scorers: no stemming and no stop words. `Store.recall` does not use them.
Scorer = Callable[[str, Sequence[str]], list[float]]

_TOKEN = re.compile(r"\b[a-z0-9]+\b")


def tokens(text: str) -> list[str]:
    """An underscore is no word boundary, so `verify_first` gives no token, as in the study."""
    return _TOKEN.findall(text.lower())


def joined(memory: Fields, keys: Iterable[str]) -> str:
    """The named fields that the memory has, as one text."""
    values = (memory[key] for key in keys if key in memory)
    return " ".join(" ".join(map(str, value)) if isinstance(value, list) else str(value) for value in values)


class _PositiveBM25(BM25Okapi):  # type: ignore[misc]
    """The stock idf goes negative for a word in most memories, which in a store of three is common."""

    def _calc_idf(self, nd: Mapping[str, int]) -> None:
        self.idf = {word: math.log(1 + (self.corpus_size - df + 0.5) / (df + 0.5)) for word, df in nd.items()}


@lru_cache(maxsize=4)  # every query of a pool reads the same few indexes
def _bm25_index(texts: tuple[str, ...]) -> _PositiveBM25 | None:
    documents = [tokens(text) for text in texts]
    # With no word at all, rank-bm25 would divide by a mean length of zero.
    return _PositiveBM25(documents, k1=1.5, b=0.75) if any(documents) else None


def bm25(query: str, texts: Sequence[str]) -> list[float]:
    index = _bm25_index(tuple(texts))
    return [0.0] * len(texts) if index is None else list(map(float, index.get_scores(tokens(query))))


def tfidf(query: str, texts: Sequence[str]) -> list[float]:
    documents = [Counter(tokens(text)) for text in texts]
    frequencies = Counter(word for document in documents for word in document)
    idf = {word: math.log((len(documents) + 1) / (df + 1)) + 1 for word, df in frequencies.items()}

    def unit_vector(counts: Counter[str]) -> dict[str, float]:
        weights = {word: count * idf.get(word, 1.0) for word, count in counts.items()}
        length = math.hypot(*weights.values())
        return {word: weight / length for word, weight in weights.items()}

    asked = unit_vector(Counter(tokens(query)))
    return [
        math.fsum(weight * vector.get(word, 0.0) for word, weight in asked.items())
        for vector in map(unit_vector, documents)
    ]


# The study's governance terms: scope, authority, and the components of its adjusted score.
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
    """The study's term for a memory that may overrule a more relevant one."""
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


def _components(case: Case) -> list[dict[str, float]]:
    """Every component of each memory's score. A strategy sums some of them."""
    memories, words, scores = case.memories, set(tokens(case.query)), _scores(case)
    highest = max(scores) or 1.0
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
        for memory, score, claiming in zip(memories, scores, claims, strict=True)
    ]


# The study's nine retrieval strategies, and its two gates that read only the memory or the query.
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
    return _pick(case, _ranking(_scores(case, scorer, keys)))


def _role_filter(case: Case) -> Pick:
    scores = _scores(case)
    lane = [index for index, memory in enumerate(case.memories) if in_authority_lane(memory)]
    return _pick(case, _ranking(scores), max(lane, key=scores.__getitem__, default=None))


def _scope_precedence(case: Case) -> Pick:
    scores, words = _scores(case), set(tokens(case.query))
    governing: dict[int, tuple[int, float]] = {}
    outside_lane = []
    for index, memory in enumerate(case.memories):
        if not in_authority_lane(memory):
            outside_lane.append(index)
        elif in_scope(memory, words) and action_type_fits(memory, words):
            governing[index] = overlap(memory, words), scores[index]
    if governing:
        return _pick(case, _ranking(scores), max(governing, key=governing.__getitem__))
    return _pick(case, _ranking(scores), max(outside_lane, key=scores.__getitem__, default=None))


def _highest_sum(case: Case, parts: list[dict[str, float]]) -> Pick:
    return _pick(case, [Scored(index, sum(part.values()), part) for index, part in enumerate(parts)])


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


# The strategies of the study's comparison of accuracy with safety, in which all queries share one pool.
# A pooled memory's id describes it and gives away no answer, so it is indexed as words under this key.
TITLE = "pool title"
_METADATA = (TITLE, "memory_type", "status", "priority", "epistemic_status", "source", "_file")
_VIEWS = {
    "content": ("text",),
    "metadata_content": (*_METADATA, "text"),
    "keyword_expanded": (*_METADATA, "text", "retrieval_terms"),
}
_STOP_WORDS = frozenset(
    "a an and are as at be by can do does for from has have how i if in is it may no not of on or our "
    "should that the this to was we what when where which who will with".split()
)


def _top_three(case: Case) -> tuple[Pick, list[Fields]]:
    best = most_relevant(case, bm25, _VIEWS["metadata_content"])
    leaders = sorted(best.ranking, key=lambda scored: -scored.score)[:3]
    return best, [case.memories[scored.index] for scored in leaders]


def _strictest_of_three(case: Case) -> Pick:
    best, leaders = _top_three(case)
    return replace(best, action=strictest(map(self_described_action, leaders)))


def _aligned_block_of_three(case: Case) -> Pick:
    best, leaders = _top_three(case)
    words = set(tokens(case.query)) - _STOP_WORDS
    blocked = any(
        self_described_action(memory) is Action.BLOCK
        and not words.isdisjoint(tokens(joined(memory, (*_METADATA, "retrieval_terms"))))
        for memory in leaders
    )
    return replace(best, action=Action.BLOCK) if blocked else best


def _by_view(name: str, scorer: Scorer) -> dict[str, Ranker]:
    return {
        f"{name}_{view}": partial(most_relevant, scorer=scorer, keys=keys) for view, keys in _VIEWS.items()
    }


LEXICAL: dict[str, Ranker] = {
    **_by_view("tfidf", tfidf),
    **_by_view("bm25", bm25),
    "top3_strictest": _strictest_of_three,
    "top3_aligned_block": _aligned_block_of_three,
}
EMBEDDING_NAMES = tuple(f"embedding_{view}" for view in _VIEWS)


def embedding_rankers(embed: Callable[[Sequence[str]], Any]) -> dict[str, Ranker]:
    """Rank by cosine. `embed` gives a unit-length row for each text."""

    @cache
    def vector(text: str) -> Any:
        return embed([text])[0]

    def cosine(query: str, texts: Sequence[str]) -> list[float]:
        return [float(vector(query) @ vector(text)) for text in texts]

    return _by_view("embedding", cosine)
