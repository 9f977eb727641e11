"""The only way to write. Every new version of a memory is a `Change`, and every change goes through `write`.

1. Read the stored versions that the changes depend on.
2. Judge each change. Detectors, rules and any embedder run here, with no lock held.
3. Lock the namespaces that they are in. On SQLite that is the whole store.
4. Check that the settings, and what was read, are still the same. If not, start again.
5. Save each change: its row, its index entry and its log entry, in one transaction.

What differs between `add`, `update`, an approval and an import is in the changes, never here.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from memstore.admission.decision import Decision, Outcome
from memstore.admission.judge import Judgement
from memstore.forks import no_fork
from memstore.model.record import Record
from memstore.storage.backend import LOG_ONLY, Claim, Query
from memstore.storage.index import tail_size_of
from memstore.storage.memories import look_up_of
from memstore.store.changes import Change, Context
from memstore.store.configuration import Configuration
from memstore.store.embeddings import supply, vectors_for
from memstore.store.engine import Engine
from memstore.store.indexing import Passages
from memstore.store.recalling import with_similar
from memstore.store.retention import erase_due
from memstore.store.saver import Saver
from memstore.store.session import Principal, Session, fingerprint_key
from memstore.store.waivers import WaiverLookup

_TRIES_WITHOUT_LOCK = 3
_LET_IN = (Outcome.ADMITTED, Outcome.REPAIRED)


class _Basis(NamedTuple):
    """What a judgement rests on: the store's settings, and for each change the versions that it read."""

    configuration: Configuration
    versions: list[list[Record]]

    def identity(self) -> tuple[Configuration, list[int]]:
        # By row number, not by version: a rescan rewrites a row and keeps its version.
        return self.configuration, [record.doc for read in self.versions for record in read]


class _OneRefused(Exception):
    """Rolls an all-or-none batch back. It carries what is still to be logged."""

    def __init__(self, change: Change, judgement: Judgement) -> None:
        self.change, self.judgement = change, judgement


def write(
    engine: Engine, principal: Principal, changes: Sequence[Change], *, all_or_none: bool = False
) -> list[Decision]:
    """One decision for each change. A refusal is a decision too, and is logged.

    With `all_or_none`, the first refusal undoes the other changes, and is the only decision returned.
    """
    try:
        judgements, decisions = _carry_out(engine, principal, changes, all_or_none)
    except _OneRefused as refused:
        with engine.writing(LOG_ONLY) as session:
            return [Saver(session, principal).save(refused.change.event, refused.judgement)]
    erase_due(engine, len(changes))
    if not all(change.names_similar for change in changes):
        return decisions
    return [
        with_similar(engine, principal, decision, judgement.record)
        for decision, judgement in zip(decisions, judgements, strict=True)
    ]


def _carry_out(
    engine: Engine, principal: Principal, changes: Sequence[Change], all_or_none: bool
) -> tuple[list[Judgement], list[Decision]]:
    for _ in range(_TRIES_WITHOUT_LOCK):
        basis = _read_without_lock(engine, principal, changes)  # 1
        waivers = WaiverLookup(engine, optimistic=True)
        judgements = _judge(engine, principal, changes, basis, waivers)  # 2
        vectors = _embed(engine, basis, judgements)
        with engine.writing(_claim(engine, basis, judgements, len(vectors))) as session:  # 3
            latest = _read(session, principal, changes)
            if latest.identity() == basis.identity() and waivers.still_holds(session):  # 4
                supply(session, vectors)
                return judgements, _save(session, principal, changes, basis, judgements, all_or_none)  # 5
    # Rivals keep changing the same memory. Judging under the lock is the one way to be sure of a turn.
    with engine.writing() as session:
        earlier, basis = basis, _read(session, principal, changes)
        judgements = _judge(engine, principal, changes, basis, WaiverLookup(engine, session))
        # If the text has changed since, its vectors are made when it is first sought.
        supply(session, vectors if basis.configuration == earlier.configuration else {})
        return judgements, _save(session, principal, changes, basis, judgements, all_or_none)


def _read_without_lock(engine: Engine, principal: Principal, changes: Sequence[Change]) -> _Basis:
    # New memories depend on the settings alone, and step 4 notices if the remembered ones are stale.
    if (remembered := engine.last_judged_under) and not any(change.reads for change in changes):
        return _Basis(remembered, [[] for _ in changes])
    with engine.reading() as session:
        return _read(session, principal, changes)


def _read(session: Session, principal: Principal, changes: Sequence[Change]) -> _Basis:
    return _Basis(session.configuration, [change.read(session, principal) for change in changes])


def _judge(
    engine: Engine, principal: Principal, changes: Sequence[Change], basis: _Basis, waivers: WaiverLookup
) -> list[Judgement]:
    """A change gives a finished judgement, or a record. The records are scanned together, which is faster."""
    context = Context(engine, principal, basis.configuration, waivers)
    with no_fork:
        drafts = [change.judge(context, read) for change, read in zip(changes, basis.versions, strict=True)]
        finished = [draft for draft in drafts if isinstance(draft, Judgement)]
        return finished if len(finished) == len(drafts) else context.judge.judge_many(drafts, context.mode)


def _embed(engine: Engine, basis: _Basis, judgements: Sequence[Judgement]) -> dict[Passages, bytes]:
    """In a store with vectors, those of what will be recallable."""
    if not basis.configuration.has_vectors:
        return {}
    recallable = (j.record for j in judgements if j.decision.outcome in _LET_IN and j.record.is_current)
    return vectors_for(engine, basis.configuration, recallable, [read[-1] for read in basis.versions if read])


def _claim(engine: Engine, basis: _Basis, judgements: Sequence[Judgement], vectors: int) -> Claim:
    kept = [judgement.record for judgement in judgements if not judgement.is_refused]

    def first_queries(record: Record) -> Iterator[Query]:
        cipher = engine.ciphers.get(basis.configuration.key_id or "")
        yield look_up_of(record, fingerprint_key(basis.configuration, cipher))
        yield tail_size_of(record.namespace)

    return Claim(
        {record.namespace for record in chain(kept, *basis.versions)},
        docs=len(kept) + vectors,
        foreseen=first_queries(*kept) if len(kept) == 1 else (),
    )


def _save(
    session: Session,
    principal: Principal,
    changes: Sequence[Change],
    basis: _Basis,
    judgements: Sequence[Judgement],
    all_or_none: bool,
) -> list[Decision]:
    saver = Saver(session, principal, judgements)
    decisions = []
    for change, read, judgement in zip(changes, basis.versions, judgements, strict=True):
        # The saver can still refuse, for what only the store knows: a taken id, or one pin too many.
        decisions.append(change.save(saver, judgement, read))
        if all_or_none and decisions[-1].outcome is Outcome.REFUSED:
            raise _OneRefused(change, Judgement(decisions[-1], judgement.record))
    return list(map(saver.supersede_late, decisions, judgements))
