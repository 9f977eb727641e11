"""Make vectors. An embedder may be slow or far away, so it never runs while the store is locked."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from memstore.model.errors import EmbeddingFailed
from memstore.model.fields import Embed
from memstore.model.record import Record
from memstore.recall.index import Array
from memstore.recall.vectors import UNRELATED, Calibration, QueryVector, pack, size_of
from memstore.store.configuration import Configuration
from memstore.store.engine import Engine, embedder_for
from memstore.store.indexing import Passages, passages
from memstore.store.session import Session

# Within what hosted embedders take in one request.
_TEXTS_PER_CALL = 64
_MEMORIES_PER_COMMIT = 256


def embed(embedder: Embed, texts: Sequence[str]) -> Array:
    """One unit vector for each text. An embedder's own error may quote a text, so only its type is told."""
    problem = "did not give one vector of finite numbers, all of one size, for each text"
    try:
        starts = range(0, len(texts), _TEXTS_PER_CALL)
        rows = [row for start in starts for row in embedder(list(texts[start : start + _TEXTS_PER_CALL]))]
    except Exception as error:
        problem = f"raised {type(error).__name__}"
    else:
        with suppress(TypeError, ValueError):
            vectors = np.array(rows, np.float32)
            if vectors.ndim == 2 and len(rows) == len(texts) and vectors.size and np.isfinite(vectors).all():
                unit: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
                return unit
    raise EmbeddingFailed(f"the embedder {problem}; nothing was written")


def calibration(engine: Engine, configuration: Configuration) -> Calibration:
    """Measured once for each embedder that an engine is given."""
    embedder = embedder_for(configuration, engine.callables)
    if (known := engine.calibration) is None or known[0] != embedder:
        known = engine.calibration = (embedder, Calibration(embed(embedder, UNRELATED)))
    return known[1]


def query_vector(engine: Engine, configuration: Configuration, query: str) -> QueryVector | None:
    """None for a query with no word in it, which is like nothing."""
    if not (configuration.has_vectors and any(map(str.isalnum, query))):
        return None
    measured = calibration(engine, configuration)
    [vector] = embed(embedder_for(configuration, engine.callables), [query.encode(errors="replace").decode()])
    check_size(len(vector), measured.size)
    return measured.scaled(vector)


def vectors_for(
    engine: Engine, configuration: Configuration, records: Iterable[Record], earlier: Sequence[Record] = ()
) -> dict[Passages, bytes]:
    """The records' vectors, by their passages. Those of `earlier` versions with the same text are reused."""
    if not configuration.has_vectors:
        return {}
    clearances = configuration.clearance_bits
    wanted = {passages(record, clearances) for record in records}
    found: dict[Passages, bytes] = {}
    if same := {r.doc: texts for r in earlier if (texts := passages(r, clearances)) in wanted}:
        with engine.reading() as session:
            found = {same[doc]: data for doc, data in session.vectors.load(list(same)).items()}
    if not (wanted := wanted - found.keys()):
        return found
    # Each clearance has its own calls, since a model's last bits can depend on what else is in its batch.
    by_bits: dict[int, set[str]] = defaultdict(set)
    for bits, text in (passage for texts in wanted for passage in texts):
        by_bits[bits].add(text)
    embedder = embedder_for(configuration, engine.callables)
    vectors: dict[tuple[int, str], Array] = {}
    # A memory that is withheld whole has no passage, but is stored with the size that the others have.
    for bits, distinct in (by_bits or {0: {"memory"}}).items():
        ordered = sorted(distinct)
        vectors.update(zip(((bits, text) for text in ordered), embed(embedder, ordered), strict=True))
    if len(sizes := {len(vector) for vector in vectors.values()}) > 1:
        raise EmbeddingFailed("the embedder gave vectors of several sizes; nothing was written")
    [size] = sizes
    for own in wanted:
        found[own] = pack([bits for bits, _ in own], np.array([vectors[p] for p in own]).reshape(-1, size))
    return found


def supply(session: Session, vectors: dict[Passages, bytes]) -> None:
    """Give a write transaction the vectors of what it is about to save."""
    for sample in session.vectors.sample() if vectors else ():
        check_size(size_of(next(iter(vectors.values()))), size_of(sample))
    session.index.embedded = vectors


def check_size(given: int, stored: int) -> None:
    if given != stored:
        raise EmbeddingFailed(
            f"the embedder gave {given} numbers for a text, and the store's vectors have {stored}; "
            "pass it to `configure` to build them again"
        )


def build_missing(engine: Engine, namespace: str) -> None:
    """Give vectors to the current memories that lack them. Other writers go on meanwhile."""
    from rich.console import Console
    from rich.progress import track

    with engine.reading() as session:
        refs = session.vectors.missing(namespace) if session.configuration.has_vectors else []
    starts = range(0, len(refs), _MEMORIES_PER_COMMIT)
    quiet = len(starts) < 2 or not (sys.stderr and sys.stderr.isatty())
    title = f"Building vectors for {len(refs):,} memories"
    for start in track(starts, title, console=Console(stderr=True), disable=quiet):
        page = refs[start : start + _MEMORIES_PER_COMMIT]
        with engine.reading() as session:
            records = session.memories.load(session.vectors.lacking(page))
        vectors = vectors_for(engine, configuration := session.configuration, records)
        with engine.writing() as session:
            if session.configuration != configuration or not configuration.has_vectors:
                return  # whoever changed it builds them
            supply(session, vectors)
            lacking = set(session.vectors.lacking(page))
            for record in records:
                if record.doc in lacking:
                    session.vectors.add(record.doc, vectors[passages(record, configuration.clearance_bits)])
