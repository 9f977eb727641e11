"""How time, file size and memory grow with a store."""

import multiprocessing
import os
import re
import resource
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.performance import peers, workload
from benchmarks.performance.speed import LARGE, LARGEST
from benchmarks.performance.stores import FIRST, TREE, Shape, built, gated
from benchmarks.performance.timing import Timing, elapsed
from memstore import Store

SHAPES = (Shape(1, 10_000), LARGE, Shape(5000, 20, mode="off"), LARGEST)


class Figures(NamedTuple):
    first_recall: float
    recall: Timing
    recall_after_write: Timing
    add: Timing
    forget: Timing
    file_megabytes: float
    peak_megabytes: float


def measure(shape: Shape, cache: Path, scratch: Path) -> Figures:
    """On a copy, since it writes, and in a new process, since it measures memory."""
    copy = Path(shutil.copy(built(shape, cache), scratch))
    os.sync()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, copy).result()


def _measure(path: Path) -> Figures:
    file_megabytes = path.stat().st_size / 1e6
    first, *questions = workload.questions(601)
    texts = workload.some_notes(700, seed="scale")
    with Store(path) as store:
        recall = partial(gated(store).recall, k=peers.K, namespace=TREE)
        add = partial(gated(store).add, namespace=FIRST)
        first_recall = elapsed(recall, first)
        recalls = [elapsed(recall, question) for question in questions[:400]]
        adds = [elapsed(add, text) for text in texts[:500]]
        after_writes = []
        for text, question in zip(texts[500:], questions[400:], strict=True):
            add(text)
            after_writes.append(elapsed(recall, question))
        oldest = store.list(namespace=FIRST, limit=40)
        forgets = [elapsed(partial(store.forget, namespace=FIRST), memory.id) for memory in oldest]
    timings = map(Timing.of, (recalls, after_writes, adds, forgets))
    return Figures(first_recall, *timings, file_megabytes, peak_bytes() / 1e6)


def peak_bytes() -> int:
    if sys.platform == "linux":  # where `ru_maxrss` is inherited from the parent
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
