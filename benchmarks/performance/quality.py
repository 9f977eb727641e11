"""Mean recall@10 of the evidence turns for LoCoMo's questions, with one memory for each turn."""

import random
import statistics
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

from benchmarks.performance import peers, workload
from benchmarks.performance.timing import Timing
from memstore import Store

# Every weight in memstore's ranking was chosen on these two. The others are held out.
CHOSEN_ON = ("conv-26", "conv-41")

Build = Callable[[Sequence[str], Path, ExitStack], peers.Search]


class Quality(NamedTuple):
    chosen_on: float
    held_out: float
    everything: float
    # Held out, and written in a random order, so that neighbours have nothing to do with each other.
    shuffled: float
    time: Timing


def _memstore(texts: Sequence[str], folder: Path, stack: ExitStack, **options: Any) -> peers.Search:
    store = stack.enter_context(Store(folder / "store.db", **options))
    store.add_many({"id": f"turn{position}", "text": text} for position, text in enumerate(texts))
    return lambda query: [int(hit.id.removeprefix("turn")) for hit in store.recall(query, peers.K).hits]


_semantic = partial(_memstore, mode="repair", semantic=True)

SYSTEMS: dict[str, Build] = {
    "rank-bm25": lambda texts, *_: peers.rank_bm25_search(texts),
    "FTS5, stemmed": peers.fts5_search,
    "tantivy, stemmed": lambda texts, *_: peers.tantivy_search(texts),
    "memstore, gate off": partial(_memstore, mode="off"),
    "memstore": partial(_memstore, mode="repair"),
    "memstore, `semantic=True`": _semantic,
}


def _ask(build: Build, conversation: dict, scratch: Path, *, shuffle: bool) -> list[tuple[float, float]]:
    """For each question, the share of its evidence that is found, and the time that it took."""
    turns = list(conversation["turns"])
    if shuffle:
        random.Random(0).shuffle(turns)
    results = []
    with ExitStack() as stack:
        search = build([turn["text"] for turn in turns], Path(tempfile.mkdtemp(dir=scratch)), stack)
        for question in conversation["questions"]:
            start = perf_counter()
            positions = search(question["query"])
            time = (perf_counter() - start) * 1000
            evidence, found = set(question["evidence"]), {turns[position]["id"] for position in positions}
            results.append((len(evidence & found) / len(evidence), time))
    return results


def measure(build: Build, scratch: Path) -> Quality:
    chosen_on, held_out, shuffled = [], [], []
    for conversation in workload.conversations():
        if conversation["conversation"] in CHOSEN_ON:
            chosen_on += _ask(build, conversation, scratch, shuffle=False)
        else:
            held_out += _ask(build, conversation, scratch, shuffle=False)
            shuffled += _ask(build, conversation, scratch, shuffle=True)
    everything = chosen_on + held_out
    means = (
        statistics.mean(share for share, _ in part) for part in (chosen_on, held_out, everything, shuffled)
    )
    return Quality(*means, Timing.of([time for _, time in everything]))
