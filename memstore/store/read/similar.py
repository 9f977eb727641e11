"""The live memories that a write may repeat or replace. It is a hint: nothing is ever merged on it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from weakref import ref

from memstore.admission.decision import Decision, Outcome
from memstore.errors import MemstoreError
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

_MOST_SIMILAR = 5


@dataclass(eq=False)
class _Hint:
    """Looked up when it is first read, since that takes longer than the write and most callers never ask."""

    engine: Engine
    principal: Principal
    namespace: str
    memory_id: str
    ids: tuple[str, ...] | None = None

    def __call__(self) -> tuple[str, ...]:
        if self.ids is None:
            self.ids = self._look_up()
        return self.ids

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self(),)

    def _look_up(self) -> tuple[str, ...]:
        """The write has been made, so a failure here costs only the hint."""
        measured = None
        with suppress(MemstoreError):
            if (configuration := self.engine.configuration).has_vectors:
                measured = yardstick(self.engine, configuration)
        with suppress(MemstoreError), self.engine.reading() as session:
            return _similar(self.engine, session, self.principal, self.namespace, self.memory_id, measured)
        return ()


def with_similar(engine: Engine, principal: Principal, decision: Decision, record: Record) -> Decision:
    if not decision.id or decision.outcome is Outcome.REFUSED:
        return decision
    hint = _Hint(engine, principal, record.namespace, decision.id)
    engine.before_closing.append(ref(hint))
    return replace(decision, similar=hint)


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
        # Only an earlier memory of the same namespace can be superseded.
        if other.namespace == namespace and other.created_at <= written.updated_at
    }
    return tuple(sorted(filter(scores.get, scores), key=lambda name: -scores[name])[:_MOST_SIMILAR])
