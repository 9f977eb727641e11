"""The only way to write. Every new version of a memory is a `Change`, and every change goes through `write`.

1. Read the stored versions that the changes depend on.
2. Judge each change. Detectors, rules and any embedder run here, with no lock held.
3. Lock the namespaces that they are in. On SQLite that is the whole store.
4. Check that the settings, and what was read, are still the same. If not, start again.
5. Save each change: its row, its index entry and its log entry, in one transaction.

What differs between `add`, `update`, an approval and an import is in the changes, never here.
"""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import chain

from memstore.admission.decision import Decision, Outcome
from memstore.admission.judge import Judgement
from memstore.forks import no_fork
from memstore.model.record import Record
from memstore.storage.backend import LOG_ONLY, Claim, Query
from memstore.storage.index import tail_size_of
from memstore.storage.memories import look_up_of
from memstore.store.changes import Change, Context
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
        attempt, decisions = _carry_out(engine, principal, changes, all_or_none)
    except _OneRefused as refused:
        with engine.writing(LOG_ONLY) as session:
            return [Saver(session, principal).save(refused.change.event, refused.judgement)]
    erase_due(engine, len(changes))
    return [
        with_similar(engine, principal, decision, judgement.record) if change.names_similar else decision
        for change, judgement, decision in zip(changes, attempt.judgements, decisions, strict=True)
    ]


def _carry_out(
    engine: Engine, principal: Principal, changes: Sequence[Change], all_or_none: bool
) -> tuple["_Attempt", list[Decision]]:
    for _ in range(_TRIES_WITHOUT_LOCK):
        attempt = _Attempt(engine, principal, changes)  # 1 and 2
        vectors = attempt.embed()
        with engine.writing(attempt.claim(len(vectors))) as session:  # 3
            if attempt.still_holds(session):  # 4
                return attempt, attempt.save(session, vectors, all_or_none)  # 5
    # Rivals keep changing the same memory. Judging under the lock is the one way to be sure of a turn.
    with engine.writing() as session:
        # If the text has changed since, its vectors are made when it is first sought.
        vectors = vectors if session.configuration == attempt.configuration else {}
        attempt = _Attempt(engine, principal, changes, session)
        return attempt, attempt.save(session, vectors, all_or_none)


class _Attempt:
    """One try at a write. Making it reads and judges the changes: without a lock, unless given one."""

    def __init__(
        self, engine: Engine, principal: Principal, changes: Sequence[Change], locked: Session | None = None
    ) -> None:
        self._engine, self._principal, self._changes = engine, principal, changes
        self._versions: list[list[Record]]
        # New memories depend on the settings alone, and step 4 notices if the remembered ones are stale.
        remembered = None if locked else engine.last_judged_under
        if remembered and not any(change.reads for change in changes):
            self.configuration, self._versions = remembered, [[] for _ in changes]
        else:
            with nullcontext(locked) if locked else engine.reading() as session:
                self.configuration = session.configuration
                self._versions = [change.read(session, principal) for change in changes]
        self._waivers = WaiverLookup(engine, locked, optimistic=not locked)
        self.judgements = self._judge(Context(engine, principal, self.configuration, self._waivers))

    def _judge(self, context: Context) -> list[Judgement]:
        """A change gives a finished judgement, or a record. The records are scanned together, for speed."""
        with no_fork:
            drafts = [c.judge(context, read) for c, read in zip(self._changes, self._versions, strict=True)]
            judged = [draft for draft in drafts if isinstance(draft, Judgement)]
            return judged if len(judged) == len(drafts) else context.judge.judge_many(drafts, context.mode)

    def embed(self) -> dict[Passages, bytes]:
        """In a store with vectors, those of what will be recallable."""
        if not self.configuration.has_vectors:
            return {}
        let_in = (judged.record for judged in self.judgements if judged.decision.outcome in _LET_IN)
        stored = [read[-1] for read in self._versions if read]
        return vectors_for(self._engine, self.configuration, (r for r in let_in if r.is_current), stored)

    def claim(self, vectors: int) -> Claim:
        kept = [judgement.record for judgement in self.judgements if not judgement.is_refused]
        namespaces = {record.namespace for record in chain(kept, *self._versions)}
        foreseen = self._first_queries(*kept) if len(kept) == 1 else ()
        return Claim(
            self._principal.claim(*namespaces).namespaces, docs=len(kept) + vectors, foreseen=foreseen
        )

    def _first_queries(self, record: Record) -> Iterator[Query]:
        cipher = self._engine.ciphers.get(self.configuration.key_id or "")
        yield look_up_of(record, fingerprint_key(self.configuration, cipher))
        yield tail_size_of(record.namespace)

    def still_holds(self, session: Session) -> bool:
        # By row number, not by version: a rescan rewrites a row and keeps its version.
        now = [record.doc for change in self._changes for record in change.read(session, self._principal)]
        then = [record.doc for read in self._versions for record in read]
        is_same = (session.configuration, now) == (self.configuration, then)
        return is_same and self._waivers.still_holds(session)

    def save(self, session: Session, vectors: dict[Passages, bytes], all_or_none: bool) -> list[Decision]:
        supply(session, vectors)
        saver, decisions = Saver(session, self._principal, self.judgements), []
        for change, read, judgement in zip(self._changes, self._versions, self.judgements, strict=True):
            # The saver can still refuse, for what only the store knows: a taken id, or one pin too many.
            decisions.append(change.save(saver, judgement, read))
            if all_or_none and decisions[-1].outcome is Outcome.REFUSED:
                raise _OneRefused(change, Judgement(decisions[-1], judgement.record))
        return list(map(saver.supersede_late, decisions, self.judgements))
