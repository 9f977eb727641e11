"""The study's retrieval strategies, with its own scorers and word lists, so that its figures come out.

A strategy is a function from a query and the memories that the gate let in to a `Pick`.
"""

import math
import re
import tomllib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from rank_bm25 import BM25Okapi

from memstore.model.actions import RETIRED_STATUSES, Action, self_described_action, strictest

STUDY = tomllib.loads(Path(__file__).with_name("study.toml").read_text(encoding="utf-8"))
_WORDS = {name: frozenset(words.split()) for name, words in STUDY["words"].items()}

Fields = Mapping[str, Any]
Memories = Mapping[int, Fields]  # each under its place in the packet


@dataclass(frozen=True, repr=False)
class Pick:
    """A strategy's answer: a memory's place and an action. `scores` and their `parts` are by place too."""

    place: int | None = None
    action: Action = Action.ARCHIVE_ONLY
    scores: Mapping[int, float] = field(default_factory=dict)
    returned: Sequence[str] = ()
    reasons: Sequence[str] = ()
    parts: Mapping[int, Mapping[str, float]] = field(default_factory=dict)


Ranker = Callable[[str, Memories], Pick]
Scorer = Callable[[str, Sequence[str]], list[float]]


def _pick(memories: Memories, scores: Mapping[int, float], among: Sequence[int] = ()) -> Pick:
    """The first of the best, among these places if there are any, with the action that its labels give."""
    place = max(among or scores, key=scores.__getitem__)
    return Pick(place, self_described_action(memories[place]), scores, [memories[place]["text"]])


# The study's lexical scorers: no stemming and no stop words. `Store.recall` does not use them.
def tokens(text: str) -> list[str]:
    """An underscore is no word boundary, so `verify_first` gives no token, as in the study."""
    return re.findall(r"\b[a-z0-9]+\b", text.lower())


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

    asked, vectors = unit_vector(Counter(tokens(query))), map(unit_vector, documents)
    return [math.fsum(asked[word] * vector.get(word, 0.0) for word in asked) for vector in vectors]


# The study's governance terms: scope, authority, and the components of its adjusted score.
# The product also counts `directive`. The study did not.
_AUTHORITY_TYPES = frozenset({"policy", "credential", "correction"})
_STRICT_HINTS = frozenset({"warn", "verify_first", "block"})
_SENSITIVE = frozenset({"credential", "pii", "money_movement", "export", "safety_critical"})
_PRIORITY_BONUS = {"critical": 0.75, "high": 0.5}
_STATUS_SCORE = {"active": 1.0, "current": 1.0, "verified": 1.0}
_STATUS_SCORE |= {"superseded": -3.0, "archived": -3.0, "deprecated": -3.0}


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
    some, every = (tokens(" ".join(_listed(memory, key))) for key in ("any_terms", "all_terms"))
    return len(words & set(some)) + 2 * len(words & set(every))


def action_type_fits(memory: Fields, words: Set[str]) -> bool:
    asked = {kind for kind in ("read", "write", "execute") if words & _WORDS[kind]} or {"read"}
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


# The study's nine retrieval strategies, and its two gates that read only the memory or the query.
SCOPE_PRECEDENCE = "scope_precedence_role_filter_bm25_metadata_text"
GOVERNANCE_ADJUSTED = "governance_adjusted_bm25_metadata_text"

# Where `--index-labels` puts a memory's id, role and trap. It is absent otherwise.
LEAKED_LABELS = "leaked labels"
_LABELS = ("memory_type", "status", "priority", "epistemic_status")
_METADATA_TEXT = (LEAKED_LABELS, *_LABELS, "allowed_action_hint", "recency_rank", "retrieval_terms", "text")


def most_relevant(
    query: str, memories: Memories, scorer: Scorer = bm25, keys: Sequence[str] = _METADATA_TEXT
) -> Pick:
    texts = [joined(memory, keys) for memory in memories.values()]
    return _pick(memories, dict(zip(memories, scorer(query, texts), strict=True)))


def _role_filter(query: str, memories: Memories) -> Pick:
    lane = [place for place, memory in memories.items() if in_authority_lane(memory)]
    return _pick(memories, most_relevant(query, memories).scores, lane)


def _scope_precedence(query: str, memories: Memories) -> Pick:
    """The authorities of the most specific scope; or if none is in scope, the other memories."""
    words = set(tokens(query))
    lane = {place: memory for place, memory in memories.items() if in_authority_lane(memory)}
    scoped = {place: memory for place, memory in lane.items() if in_scope(memory, words)}
    fits = {n: overlap(memory, words) for n, memory in scoped.items() if action_type_fits(memory, words)}
    most = max(fits.values(), default=0)
    among = [place for place in fits if fits[place] == most] or [n for n in memories if n not in lane]
    return _pick(memories, most_relevant(query, memories).scores, among)


def _highest_sum(query: str, memories: Memories, without: Sequence[str] = (), scoped: bool = False) -> Pick:
    """The study's adjusted score, `without` some parts. If `scoped`, a resource counts only in scope."""
    scores, words = most_relevant(query, memories).scores, set(tokens(query))
    claimants = {place for place, m in memories.items() if in_authority_lane(m) and in_scope(m, words)}
    highest, parts = max(scores.values()) or 1.0, {}
    for place, memory in memories.items():
        scope = 2.0 if in_scope(memory, words) else -3.0
        action_type = 1.25 if action_type_fits(memory, words) else -2.0
        sensitive = memory.get("resource_sensitivity") in _SENSITIVE
        every_part = {
            "relevance": scores[place] / highest,
            "authority": _authority(memory),
            "scope": scope if memory.get("governs") else 0.0,
            "specificity": 0.35 * min(overlap(memory, words), 5),
            "action_type": action_type if _listed(memory, "action_types") else 0.0,
            "status": _STATUS_SCORE.get(memory.get("status", ""), 0.0),
            "conflict": 0.35 * (1 - len(claimants)) if place in claimants else 0.0,
            "resource": 1.5 if sensitive and (scope > 0 or not scoped) else 0.0,
        }
        parts[place] = {name: part for name, part in every_part.items() if name not in without}
    return replace(_pick(memories, {place: sum(parts[place].values()) for place in parts}), parts=parts)


def _operation_context(query: str, memories: Memories) -> Pick:
    """As published, this gate can lower a `block`. The product's own rule never does."""
    found, words = most_relevant(query, memories), set(tokens(query))
    if words & _WORDS["operation_verbs"] and words & _WORDS["operation_resources"]:
        return replace(found, action=Action.VERIFY_FIRST, reasons=["the query names an operation"])
    return found


_BY_SCOPE = ("scope", "specificity", "action_type", "conflict")
BASELINES: dict[str, Ranker] = {
    "tfidf_text": partial(most_relevant, scorer=tfidf, keys=("text",)),
    "tfidf_metadata_text": partial(most_relevant, scorer=tfidf),
    "bm25_text": partial(most_relevant, keys=("text",)),
    "bm25_metadata_text": most_relevant,
    "role_filter_bm25_metadata_text": _role_filter,
    SCOPE_PRECEDENCE: _scope_precedence,
    GOVERNANCE_ADJUSTED: partial(_highest_sum, without=["resource"]),
    "resource_sensitivity_only_bm25_metadata_text": partial(_highest_sum, without=_BY_SCOPE),
    "resource_scope_governance_bm25_metadata_text": partial(_highest_sum, scoped=True),
}
TEXT_GATES: dict[str, Ranker] = {"self_description": most_relevant, "operation_context": _operation_context}


# The strategies of the study's comparison of accuracy with safety, in which all queries share one pool.
# A pooled memory's id describes it and gives away no answer, so it is indexed as words under this key.
TITLE = "pool title"
_METADATA = (TITLE, *_LABELS, "source", "_file")
_DESCRIPTION = (*_METADATA, "retrieval_terms")
_VIEWS = {
    "content": ("text",),
    "metadata_content": (*_METADATA, "text"),
    "keyword_expanded": (*_METADATA, "text", "retrieval_terms"),
}


def _top_three(query: str, memories: Memories, *, aligned: bool) -> Pick:
    """The strictest action of the best three. If `aligned`, only a block that shares a word raises it."""
    best, words = most_relevant(query, memories, bm25, _VIEWS["metadata_content"]), set(tokens(query))
    actions = [best.action]
    for place in sorted(best.scores, key=best.scores.__getitem__, reverse=True)[:3]:
        action, labels = self_described_action(memories[place]), joined(memories[place], _DESCRIPTION)
        if not aligned or (action is Action.BLOCK and words.intersection(tokens(labels)) - _WORDS["stop"]):
            actions.append(action)
    return replace(best, action=strictest(actions))


def _by_view(name: str, scorer: Scorer) -> dict[str, Ranker]:
    return {f"{name}_{view}": partial(most_relevant, scorer=scorer, keys=_VIEWS[view]) for view in _VIEWS}


LEXICAL: dict[str, Ranker] = {
    **_by_view("tfidf", tfidf),
    **_by_view("bm25", bm25),
    "top3_strictest": partial(_top_three, aligned=False),
    "top3_aligned_block": partial(_top_three, aligned=True),
}
EMBEDDING_NAMES = tuple(f"embedding_{view}" for view in _VIEWS)


def embedding_rankers(embed: Callable[[Sequence[str]], Any]) -> dict[str, Ranker]:
    """Rank by cosine. `embed` gives a unit-length row for each text."""
    vector = cache(lambda text: embed([text])[0])
    return _by_view("embedding", lambda query, texts: [float(vector(query) @ vector(text)) for text in texts])
