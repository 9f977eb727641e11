"""The live memories that a write may repeat or replace. It is a hint: nothing is ever merged on it."""

from contextlib import suppress
from dataclasses import replace

from memstore.admission.decision import Decision, Outcome
from memstore.errors import StorageError
from memstore.recall.alike import is_similar
from memstore.recall.vectors import Block
from memstore.record import Record
from memstore.store.core.corpora import VectorsMissing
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
    with suppress(StorageError), engine.reading() as session:
        return [
            replace(decision, similar=found)
            if decision.id
            and decision.outcome is not Outcome.REFUSED
            and (found := _similar(engine, session, principal, record.namespace, decision.id))
            else decision
            for decision, record in zip(decisions, records, strict=True)
        ]
    return decisions


def _similar(
    engine: Engine, session: Session, principal: Principal, namespace: str, memory_id: str
) -> tuple[str, ...]:
    """Both sides are read as the writer may read them, so the hint confirms no guess at a value."""
    written = session.memories.find(namespace, memory_id)
    if written is None or not written.is_current:
        return ()
    met = session.met_by(principal)

    def terms_of(record: Record) -> list[int]:
        return session.lexicon.query_terms(searchable_text(record, session.needs.hidden(record.spans, met)))

    terms = terms_of(written)
    corpus = engine.corpora.corpus(session.index_tables, session.log, namespace, met)
    docs = [match.doc for match in corpus.top(terms, _MOST_SIMILAR + 1, session.now)]
    likeness: dict[int, float] = {}
    with suppress(VectorsMissing):  # the next recall builds them
        if session.configuration.has_vectors and (
            meanings := engine.corpora.meanings(corpus, session.vectors, met)
        ):
            # Its last passage is from the fullest reading that the writer has.
            for vector in Block.unpack([session.vectors.load([written.doc])[written.doc]], met).unit_rows()[
                -1:
            ]:
                docs = [
                    m.doc
                    for m in corpus.top_by_meaning(terms, vector, meanings, _MOST_SIMILAR + 1, session.now)
                ]
                for doc, data in session.vectors.load(docs).items():
                    likeness[doc] = float((Block.unpack([data], met).unit_rows() @ vector).max(initial=0))
    others = session.memories.load([doc for doc in docs if doc != written.doc])
    return tuple(
        other.id
        for other in others
        # Only a memory of the same namespace can be superseded.
        if other.namespace == namespace and is_similar(terms, terms_of(other), likeness.get(other.doc, 0))
    )[:_MOST_SIMILAR]
