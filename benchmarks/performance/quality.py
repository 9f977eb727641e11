"""How much of each question's evidence is among the first hits, on three sets of other people's text."""

import json
import random
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.performance import peers, workload
from memstore import Store

# The ranking was chosen on these two, and on benchmarks/data/assistant.json.
CHOSEN_ON = ("conv-26", "conv-41")
FIELD = workload.CORPORA.parent / "field" / "recall.json"

Build = Callable[[Sequence[str], Path, ExitStack], peers.Search]
# A query, and groups of ids. A group is found if any of its members is.
Question = tuple[str, list[list[str]]]


class Quality(NamedTuple):
    facts: float
    preferences: float
    conversations: float
    # The three conversations that the ranking was not chosen on.
    others: float
    # Those three written in a random order, so that neighbours have nothing to do with each other.
    shuffled: float


def _memstore(texts: Sequence[str], folder: Path, stack: ExitStack, **options: Any) -> peers.Search:
    store = stack.enter_context(Store(folder / "store.db", mode="repair", **options))
    agent = store.agent("assistant", clearance=["pii"])
    agent.add_many({"id": f"note{position}", "text": text} for position, text in enumerate(texts))
    return lambda query: [int(hit.id.removeprefix("note")) for hit in agent.recall(query, peers.K).hits]


SYSTEMS: dict[str, Build] = {
    "rank-bm25": lambda texts, *_: peers.rank_bm25_search(texts),
    "FTS5, stemmed": peers.fts5_search,
    "tantivy, stemmed": lambda texts, *_: peers.tantivy_search(texts),
    "plain cosine, same model": lambda texts, *_: peers.cosine_search(texts),
    "memstore": _memstore,
    "memstore, `semantic=True`": partial(_memstore, semantic=True),
}


def _shares(
    build: Build, scratch: Path, memories: dict[str, str], questions: Sequence[Question], k: int
) -> Iterator[float]:
    ids = list(memories)
    with ExitStack() as stack:
        search = build(list(memories.values()), Path(tempfile.mkdtemp(dir=scratch)), stack)
        for query, groups in questions:
            found = {ids[position] for position in search(query)[:k]}
            yield statistics.mean(not found.isdisjoint(group) for group in groups)


def _field(build: Build, scratch: Path, name: str, k: int) -> float:
    shares: list[float] = []
    for entry in json.loads(FIELD.read_text("utf-8"))[name]:
        questions = [(question["query"], question["evidence"]) for question in entry["questions"]]
        shares += _shares(build, scratch, entry["memories"], questions, k)
    return statistics.mean(shares)


def measure(build: Build, scratch: Path) -> Quality:
    chosen_on, others, shuffled = [], [], []
    for conversation in workload.conversations():
        turns = [(turn["id"], turn["text"]) for turn in conversation["turns"]]
        questions = [(q["query"], [[turn] for turn in set(q["evidence"])]) for q in conversation["questions"]]
        if conversation["conversation"] in CHOSEN_ON:
            chosen_on += _shares(build, scratch, dict(turns), questions, peers.K)
        else:
            others += _shares(build, scratch, dict(turns), questions, peers.K)
            random.Random(0).shuffle(turns)
            shuffled += _shares(build, scratch, dict(turns), questions, peers.K)
    return Quality(
        _field(build, scratch, "facts", peers.K),
        _field(build, scratch, "preferences", 5),
        *map(statistics.mean, (chosen_on + others, others, shuffled)),
    )
