"""The live memories that a write may repeat or replace. It is a hint: nothing is ever merged on it."""

from contextlib import suppress
from dataclasses import replace

from memstore.admission.decision import Decision, Outcome
from memstore.errors import ConfigurationError, EmbeddingFailed, StorageError
from memstore.recall.alike import similarity
from memstore.recall.vectors import Block
from memstore.recall.yardstick import Yardstick
from memstore.record import Record
from memstore.store.core.corpora import VectorsMissing
from memstore.store.core.embeddings import yardstick
from memstore.store.core.engine import Engine
from memstore.store.core.principal import Principal
from memstore.store.core.searchable import searchable_text
from memstore.store.core.session import Session

# A larger batch is a bulk load, for which a search each would double the time.
MOST_WRITES = 100
_MOST_SIMILAR = 5


def with_similar(
    engine: Engine, principal: Principal, decisions: list[Decision], records: list[Record]
) -> list[Decision]:
    """It follows the commit, so a failure here costs the hint and not the write."""
    measured = None
    with suppress(ConfigurationError, EmbeddingFailed):
        if (configuration := engine.configuration).has_vectors:
            measured = yardstick(engine, configuration)
    with suppress(StorageError), engine.reading() as session:
        return [
            replace(decision, similar=found)
            if decision.id
            and decision.outcome is not Outcome.REFUSED
            and (found := _similar(engine, session, principal, record.namespace, decision.id, measured))
            else decision
            for decision, record in zip(decisions, records, strict=True)
        ]
    return decisions


def _similar(
    engine: Engine,
    session: Session,
    principal: Principal,
    namespace: str,
    memory_id: str,
    measured: Yardstick | None,
) -> tuple[str, ...]:
    """Both sides are read as the writer may read them, so the hint confirms no guess at a value."""
    written = session.memories.find(namespace, memory_id)
    if written is None or not written.is_current:
        return ()
    met = session.met_by(principal)

    def terms_of(record: Record) -> list[int]:
        return session.lexicon.query_terms(searchable_text(record, session.needs.hidden(record.spans, met)))

    terms, meaning = terms_of(written), None
    corpus = engine.corpora.corpus(session.index_tables, session.log, namespace, met)
    with suppress(VectorsMissing):  # the next recall builds them
        if (
            measured
            and session.configuration.has_vectors
            and (meanings := engine.corpora.meanings(corpus, session.vectors, met))
        ):
            own = Block.unpack([session.vectors.load([written.doc])[written.doc]], met).unit_rows()
            if len(own) and meanings.size == measured.size:
                # Its last passage is from the fullest reading that the writer has.
                meaning = (measured.probe(own[-1]), meanings)
    likeness, common = corpus.resembling(terms, meaning, _MOST_SIMILAR + 1, session.now)
    scores = {
        other.id: similarity(set(terms) - common, set(terms_of(other)) - common, likeness[other.doc])
        for other in session.memories.load([doc for doc in likeness if doc != written.doc])
        # Only a memory of the same namespace can be superseded.
        if other.namespace == namespace
    }
    return tuple(sorted(filter(scores.get, scores), key=lambda name: -scores[name])[:_MOST_SIMILAR])
