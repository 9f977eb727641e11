"""Each kind of work, timed beside its peer."""

import os
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.performance import peers, workload
from benchmarks.performance.stores import FIRST, Shape, built, gated, new_store, policy_subject
from benchmarks.performance.timing import Comparison, Timing, race
from memstore import Store

LARGE = Shape(1, 100_000)
LARGEST = Shape(1000, 1000, mode="off")
_BATCH = 100


def writes(cache: Path, scratch: Path, *, every_peer: bool = True) -> Iterator[Comparison]:
    texts = workload.some_notes(2000, seed="writes")
    with ExitStack() as stack:
        rivals = {
            "add": stack.enter_context(new_store(scratch / "store.db")).add,
            "SQLite with FTS5, no gate": peers.fts5_writer(scratch, stack),
            "LangGraph `SqliteStore.put`": peers.langgraph_writer(scratch, stack),
        }
        if every_peer:
            rivals["mem0 `add(infer=False)`"] = peers.mem0_writer(scratch, stack)
        times = race(rivals, texts, turn=_BATCH)
    ours = times.pop("add")
    return (Comparison("`add`", peer, ours, theirs) for peer, theirs in times.items())


def bulk_writes(cache: Path, scratch: Path) -> Iterator[Comparison]:
    texts = workload.some_notes(30 * _BATCH, seed="bulk")
    batches = [texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH)]
    with new_store(scratch / "one.db") as singly, new_store(scratch / "many.db") as in_bulk:
        rivals = {
            "many": lambda batch: in_bulk.add_many({"text": text} for text in batch),
            "one": lambda batch: [singly.add(text) for text in batch],
        }
        many, one = (Timing(*(ms / _BATCH for ms in t)) for t in race(rivals, batches, turn=1).values())
    yield Comparison(f"`add_many` of {_BATCH}, each", "one `add` each", many, one)


def recalls(cache: Path, scratch: Path, *, every_peer: bool = True) -> Iterator[Comparison]:
    texts = workload.some_notes(LARGE.size, seed="0")
    with ExitStack() as stack:
        store = stack.enter_context(Store(built(LARGE, cache)))
        rivals = {"recall": partial(store.recall, k=peers.K, namespace=FIRST)}
        if every_peer:
            rivals["rank-bm25"] = peers.rank_bm25_search(texts)
            rivals["FTS5"] = peers.fts5_search(texts, scratch, stack)
        rivals["tantivy"] = peers.tantivy_search(texts)
        times = race(rivals, workload.questions(300), turn=25)
    ours = times.pop("recall")
    return (Comparison(f"`recall` in {LARGE}", peer, ours, theirs) for peer, theirs in times.items())


def _recall_in_each(cache: Path, shapes: list[Shape], questions: list[str]) -> list[Timing]:
    with ExitStack() as stack:
        stores = {repr(shape): gated(stack.enter_context(Store(built(shape, cache)))) for shape in shapes}
        rivals = {name: partial(store.recall, k=peers.K, namespace=FIRST) for name, store in stores.items()}
        return list(race(rivals, questions, turn=25).values())


def tenants(cache: Path, scratch: Path) -> Iterator[Comparison]:
    among, alone = _recall_in_each(cache, [LARGEST, LARGEST._replace(namespaces=1)], workload.questions(700))
    yield Comparison(f"`recall` in 1,000 of {LARGEST.size:,}", "those 1,000 alone", among, alone)


def policies(cache: Path, scratch: Path) -> Iterator[Comparison]:
    # One of the first ten policies covers each question.
    questions = [f"{text} ({policy_subject(n % 10)})" for n, text in enumerate(workload.questions(700))]
    many, few = _recall_in_each(cache, [Shape(1, 1000, 10_000), Shape(1, 1000, 10)], questions)
    yield Comparison("`recall` with 10,000 policies", "with 10", many, few)


def cold_starts(cache: Path, scratch: Path) -> Iterator[Comparison]:
    memstore = Path(sysconfig.get_path("scripts"), "memstore")
    where = ["--db", built(LARGE, cache), "--namespace", FIRST]
    # An installed package has its bytecode.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    run = partial(subprocess.run, stdout=subprocess.DEVNULL, check=True, env=environment)
    rivals = {
        "python": lambda _: run([sys.executable, "-c", "pass"]),
        "help": lambda _: run([memstore, "--help"]),
        "list": lambda _: run([memstore, "list", *where]),
        "recall": lambda question: run([memstore, "recall", *where, question]),
    }
    times = race(rivals, workload.questions(21), turn=1)
    yield Comparison("`memstore --help`", "starting Python", times["help"], times["python"])
    for verb in ("list", "recall"):
        yield Comparison(f"`memstore {verb}` in {LARGE}", "starting Python", times[verb], times["python"])


COMPARISONS = (writes, bulk_writes, recalls, tenants, policies, cold_starts)
# Only the peers that are hardest to match, which need only the smaller store.
QUICK = (partial(writes, every_peer=False), partial(recalls, every_peer=False), cold_starts)
