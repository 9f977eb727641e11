"""Recall by meaning among 100,000 memories, beside Chroma. Both get the same vectors and embed each query."""

import multiprocessing
import sys
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.performance import peers, workload
from benchmarks.performance.scale import peak_bytes
from benchmarks.performance.stores import FIRST, gated
from benchmarks.performance.timing import Timing, race
from memstore import Store
from memstore.recall.embedding import DEFAULT_MODEL, shared_embedder
from memstore.recall.vectors import SegmentVectors, VectorIndex, pack

SIZE = 100_000
_EMBEDDED = 2000
_BATCH = 5000


class Figures(NamedTuple):
    processor_time: Timing
    # The share of each query's ten nearest vectors that the search does not return as such.
    missed: float
    peak_megabytes: float


class Precomputed:
    """The default model, spared the texts whose vectors are given."""

    def __init__(self, known: Mapping[str, np.ndarray]) -> None:
        self._known = known

    def __call__(self, texts: Sequence[str]) -> list[np.ndarray]:
        embed = shared_embedder(DEFAULT_MODEL).embed
        return [self._known[text] if text in self._known else embed([text])[0] for text in texts]


def _vectors(texts: Sequence[str]) -> np.ndarray:
    """The first are the model's. Each other is one of those, blended with a smaller part of two more."""
    real = shared_embedder(DEFAULT_MODEL).embed(texts[:_EMBEDDED])
    chance, rest = np.random.default_rng(0), len(texts) - len(real)
    blends = sum(share * real[chance.integers(len(real), size=rest)] for share in (1, 0.7, 0.5))
    return np.concatenate([real, blends / np.linalg.norm(blends, axis=1, keepdims=True)])


def _collection(folder: Path) -> Any:
    import chromadb

    client = chromadb.PersistentClient(folder / "chroma", chromadb.Settings(anonymized_telemetry=False))
    return client.get_or_create_collection(
        "notes", configuration={"hnsw": {"space": "cosine"}}, embedding_function=None
    )


def _built(cache: Path) -> Path:
    folder = cache / "-".join([*workload.source().split(), "semantic"])
    if not (folder / "vectors.npy").exists():
        print(f"building {SIZE:,} with vectors", file=sys.stderr)
        texts = workload.some_notes(SIZE, seed="0")
        vectors = _vectors(texts)
        folder.mkdir(exist_ok=True)
        collection, embedder = _collection(folder), Precomputed(dict(zip(texts, vectors, strict=True)))
        with Store(folder / "store.db", mode="off", embedder=embedder) as store:
            for start in range(0, SIZE, _BATCH):
                batch = slice(start, start + _BATCH)
                store.add_many(({"text": text} for text in texts[batch]), namespace=FIRST)
                collection.upsert(list(map(str, range(SIZE)[batch])), vectors[batch], documents=texts[batch])
        np.save(folder / "vectors.npy", vectors)
    return folder


def _memstore(folder: Path) -> Any:
    store = Store(folder / "store.db", embedder=Precomputed({}))
    return partial(gated(store).recall, k=peers.K, namespace=FIRST)


def _chroma(folder: Path) -> Any:
    collection, embed = _collection(folder), Precomputed({})
    return lambda question: collection.query(embed([question]), n_results=peers.K)


def _peak_megabytes(opened: Any, folder: Path) -> float:
    search = opened(folder)
    for question in workload.questions(20):
        search(question)
    return peak_bytes() / 1e6


def _missed(folder: Path, questions: Sequence[str]) -> dict[str, float]:
    vectors, collection = np.load(folder / "vectors.npy"), _collection(folder)
    index = VectorIndex(
        [SegmentVectors.unpack([pack([0] * SIZE, vectors)], 0)._replace(owners=np.arange(SIZE))], [0]
    )
    asked = shared_embedder(DEFAULT_MODEL).embed(questions)
    missed = {"memstore": 0, "Chroma": 0}
    for vector, cosines in zip(asked, asked @ vectors.T, strict=True):
        exact = set(np.argpartition(-cosines, peers.K)[: peers.K].tolist())
        near = index.near(vector, peers.K, None)
        ours = near[np.argsort(-index.nearest_passages(vector, near)[0])[: peers.K]]
        missed["memstore"] += len(exact.difference(ours.tolist()))
        missed["Chroma"] += len(
            exact.difference(map(int, collection.query([vector], n_results=peers.K)["ids"][0]))
        )
    return {name: count / (peers.K * len(questions)) for name, count in missed.items()}


def measure(cache: Path) -> dict[str, Figures]:
    folder, questions = _built(cache), workload.questions(300)
    systems = {"memstore": _memstore, "Chroma": _chroma}
    peaks = {}
    for name, opened in systems.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            peaks[name] = pool.submit(_peak_megabytes, opened, folder).result()
    rivals = {name: opened(folder) for name, opened in systems.items()}
    times, missed = race(rivals, questions, turn=25, clock=time.process_time), _missed(folder, questions)
    return {name: Figures(times[name], missed[name], peaks[name]) for name in systems}
