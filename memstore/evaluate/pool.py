"""Strategies from the study's comparison of retrieval accuracy with safety, over one shared pool."""

# ruff: noqa: SIM905 (word lists read better as prose)

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

from memstore.evaluate.baselines import (
    Case,
    Fields,
    Pick,
    Ranker,
    Scorer,
    bm25,
    joined,
    pick,
    plain_ranking,
    tfidf,
    tokens,
)
from memstore.model.actions import Action, self_described_action, strictest

# Where a pooled memory's id goes, as words. In a pool, an id describes a memory and spells no answer.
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


def _best(case: Case, scorer: Scorer, view: str) -> Pick:
    texts = [joined(memory, _VIEWS[view]) for memory in case.memories]
    return pick(case, plain_ranking(scorer(case.query, texts)))


def _top_three(case: Case) -> tuple[Pick, list[Fields]]:
    best = _best(case, bm25, "metadata_content")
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
    return {f"{name}_{view}": partial(_best, scorer=scorer, view=view) for view in _VIEWS}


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
