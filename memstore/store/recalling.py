"""Recall: rank by relevance, look policies up by scope, withhold, and log what was disclosed.

The same search names the memories that a write may repeat or replace, for its decision's `similar`.
"""

import math
from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple
from weakref import ref

from memstore.admission.decision import Decision, Mode, Outcome
from memstore.admission.options import check_count
from memstore.model.classes import by_precedence
from memstore.model.errors import InvalidInput, MemstoreError
from memstore.model.limits import MAX_QUERY_CHARS
from memstore.model.namespaces import contains, outermost
from memstore.model.record import HOST, Record
from memstore.recall.action import conclude, contenders, odds_sought
from memstore.recall.confidence import caveats, is_confident
from memstore.recall.embedding import DEFAULT_MODEL
from memstore.recall.intent import Intent
from memstore.recall.policies import LEADERS
from memstore.recall.ranking import Question, Searcher
from memstore.recall.results import Hit, Recall
from memstore.recall.similar import PAGE, Ranked, most_similar, newer_first
from memstore.recall.untrusted import interleaved, worth_reading
from memstore.recall.vectors import Calibration, QueryVector, SegmentVectors
from memstore.storage.backend import LOG_ONLY
from memstore.storage.index import check_index
from memstore.store.embeddings import build_missing, calibration, check_size, query_vector
from memstore.store.engine import Engine
from memstore.store.index_cache import VectorsMissing
from memstore.store.indexing import searchable_text
from memstore.store.policies import as_shown_to, policies_of_recall
from memstore.store.reading import Filter, hand_over, view
from memstore.store.session import Principal, Session

_MOST_BUILDS = 5
_MOST_SIMILAR = 5
_MOST_PROPOSALS = 3  # beside one hit


class _Found(NamedTuple):
    record: Record
    # The score to show, which is that of any hit that it passed for being newer.
    score: float
    match: Ranked


def _as_searched(session: Session, principal: Principal, record: Record, *, topics: bool = False) -> str:
    """Its text without what the reader may not search, which must not move a result."""
    hidden = record.spans and session.analyzer.bits.hidden(record.spans, session.cleared_bits(principal))
    return searchable_text(record, hidden, topics=topics)


@dataclass
class _Search:
    """One query in one transaction. `meaning` is its vector, in a store that has vectors."""

    engine: Engine
    session: Session
    principal: Principal
    trees: tuple[str, ...]
    query: str
    meaning: QueryVector | None

    def __post_init__(self) -> None:
        self._cleared = self.session.cleared_bits(self.principal)
        self._text = partial(_as_searched, self.session, self.principal)
        self._question = Question.read(self.query, self.session.analyzer.query_terms)
        self.trusted, self.everything = self.engine.index_cache.searchers(
            self.session, self.trees, self._cleared
        )

    def _ranked(self, searcher: Searcher, depth: int) -> list[Ranked]:
        def texts(docs: list[int]) -> list[str]:
            return list(map(self._text, self.session.memories.load(docs)))

        session, meaning = self.session, self.meaning
        if meaning and (vectors := self.engine.index_cache.vectors(session, searcher, self._cleared)):
            check_size(len(meaning.vector), vectors.size)
            return searcher.top_by_meaning(self._question, meaning, vectors, depth, session.now, texts)
        return searcher.top(self._question, depth, session.now)

    def best(self, searcher: Searcher, k: int, wanted: Filter | None = None) -> list[_Found]:
        """The whole pages that hold the top k, with the newer first among near equals."""
        if wanted:
            return self._filtered(searcher, max(k, PAGE), wanted)
        ranked = self._ranked(searcher, k + -k % PAGE)
        found = self.session.memories.load([match.doc for match in ranked])
        for record in found:
            check_index(record.is_current and any(contains(tree, record.namespace) for tree in self.trees))
            check_index(record.is_trusted or searcher is not self.trusted)
        return [_Found(found[at], score, ranked[at]) for at, score in newer_first(ranked, found, self._text)]

    def _filtered(self, searcher: Searcher, k: int, wanted: Filter) -> list[_Found]:
        """Go deeper for as long as the filter leaves too few."""
        gated, clearance, depth = (
            self.session.mode_for(self.principal).protective,
            self.principal.clearance,
            k,
        )
        while True:
            found = self.best(searcher, depth := depth * 8)
            kept = [one for one in found if wanted.keeps(view(one.record, gated=gated, clearance=clearance))]
            if len(kept) >= k or len(found) < depth:
                return kept

    def with_untrusted(self, trusted: list[_Found], k: int, wanted: Filter) -> list[_Found]:
        """The best k of these trusted hits and the untrusted ones, each followed by its proposed changes."""
        if self.trusted is self.everything:
            return trusted
        best = self.best(self.everything, k, wanted)
        found = {one.match.doc: one for one in (*best, *trusted)}
        standing = self._standing(best, found.keys(), k)
        readable = worth_reading(standing) if self.principal.run else found.keys()
        proposals = {
            one.match.doc: self.session.memories.proposals([one.record], self.session.now, _MOST_PROPOSALS)
            for one in trusted
            if one.match.doc in readable
        }
        placed = {proposal.doc for proposal in chain(*proposals.values())}
        others = [one for one in best if not one.record.is_trusted and not self._is_moot(one.record)]
        unplaced = [one.match.doc for one in others if one.match.doc in readable - placed]
        shown, score = [], math.inf
        for doc in islice(interleaved([one.match.doc for one in trusted], unplaced, standing), k):
            score = min(score, found[doc].score)  # the two lists were scored apart
            records = found[doc].record, *proposals.get(doc, ())
            shown += [_Found(record, score, found[doc].match) for record in records]
        return shown

    def _standing(self, best: list[_Found], docs: Set[int], depth: int) -> dict[int, Ranked]:
        """How these rank among all, if they match there. Under a flood, the trusted ones are far down."""
        standing = {one.match.doc: one.match for one in best}
        while not docs <= standing.keys():
            ranked = self._ranked(self.everything, depth := depth * 8)
            standing |= {match.doc: match for match in ranked if match.doc in docs}
            if len(ranked) < depth:
                break
        return standing

    def _is_moot(self, record: Record) -> bool:
        """A proposed edit copies its memory, and must not be recalled once that is not."""
        if not (record.proposes and record.is_only_proposal):
            return False
        target = self.session.memories.find(record.namespace, record.proposes.id)
        return not (target and target.is_live(self.session.now))


def recall(
    engine: Engine,
    principal: Principal,
    query: str,
    k: int,
    namespace: str | None,
    wanted: Filter,
    *,
    trusted_only: bool = False,
    preview: bool = False,
) -> Recall:
    """With `preview`, the host is asking what this principal would get."""
    if not isinstance(query, str):
        raise InvalidInput(f"the query must be a string, not {type(query).__name__}")
    if len(query) > MAX_QUERY_CHARS:
        raise InvalidInput(f"the query is longer than the limit of {MAX_QUERY_CHARS:,} characters")
    check_count(k, "k")
    searched = principal.to_read(namespace)
    trees, meaning, embedded_under, builds = outermost(searched), None, None, 0
    while True:
        try:
            with engine.reading() as session:
                configuration, mode = session.configuration, session.mode_for(principal)
                if embedded_under == (configuration if configuration.has_vectors else None):
                    search = _Search(engine, session, principal, trees, query, meaning)
                    found = search.best(search.trusted, k)
                    leaders = [one.record for one in found[:LEADERS]]
                    found = search.best(search.trusted, k, wanted) if wanted else found
                    shown = found[:k] if trusted_only else search.with_untrusted(found[:k], k, wanted)
                    pinned = [pin for name in searched for pin in session.memories.pinned(name, session.now)]
                    pinned = [pin for pin in pinned if pin.is_trusted or not trusted_only]
                    # No filter lifts a policy.
                    policies = policies_of_recall(session, principal, searched, query, leaders)
                    break
        except VectorsMissing:
            # An index that lists a memory which is not there would lack its vectors for ever.
            check_index((builds := builds + 1) <= _MOST_BUILDS)
            for tree in trees:
                build_missing(engine, tree)
            continue
        # Outside the transaction, which would hold up an erasure for as long as the embedder runs.
        embedded_under = configuration if configuration.has_vectors else None
        meaning = query_vector(engine, configuration, query)
    policies = [as_shown_to(principal, policy) for policy in policies]
    is_default_model = configuration.semantic == DEFAULT_MODEL
    intent = Intent(query, meaning.vector if meaning and is_default_model else None)
    matches = [one.match for one in found]
    # It is about the hit that is shown first, which may not be among the trusted.
    confident = is_confident(matches if not shown or shown[0].record.is_trusted else [shown[0].match])

    def answer(*, gated: bool) -> Recall:
        def hit(record: Record, score: float = 0.0) -> Hit:
            return Hit(view(record, gated=gated, clearance=principal.clearance), score)

        hits = [hit(one.record, one.score) for one in shown]
        # Only trusted memories contend. The best of them counts even if an untrusted one is shown before it.
        places = contenders(matches, lambda at: odds_sought(intent, found[at].record) if gated else None)
        viewed = {one.record.doc: seen for one, seen in zip(shown, hits, strict=True)}
        others = (found[at].record for at in places if found[at].record is not shown[0].record)
        rivals = [viewed.get(record.doc) or hit(record) for record in others]
        pins, rules = list(map(hit, pinned)), list(map(hit, policies))
        return conclude(intent, hits, rivals, pins, rules, gated=gated, confident=confident)

    result = answer(gated=mode.protective)
    if shown or search.trusted:
        hides_pii = mode.protective and "pii" not in principal.clearance
        result.caveats.extend(
            caveats(result, intent, hides_pii=hides_pii, has_vectors=configuration.has_vectors)
        )
    records = [*(one.record for one in shown), *pinned, *policies]
    if preview:
        return _previewed(engine, principal, result, records)
    hand_over(engine, principal, records, gated=mode.protective)
    if mode is Mode.SHADOW:
        _log_difference(engine, principal, result, answer(gated=True))
    return result


def _previewed(engine: Engine, principal: Principal, result: Recall, records: Sequence[Record]) -> Recall:
    """It discloses nothing, but is logged: a query under a clearance can confirm a guess at a value."""
    detail = {"agent_id": principal.name, "clearance": sorted(principal.clearance)}
    with engine.writing(LOG_ONLY) as session:
        session.log.append("preview", HOST, namespace=principal.namespace, detail=detail)
    views = {(record.namespace, record.id): view(record, gated=True) for record in records}

    def hidden(hits: Sequence[Hit]) -> list[Hit]:
        return [
            Hit(replace(views[hit.namespace, hit.id], action=hit.action, withheld=hit.withheld), hit.score)
            for hit in hits
        ]

    return replace(
        result, hits=hidden(result.hits), pinned=hidden(result.pinned), policies=hidden(result.policies)
    )


def _log_difference(engine: Engine, principal: Principal, given: Recall, gated: Recall) -> None:
    shown = [*gated.hits, *gated.pinned, *gated.policies]
    classes = by_precedence(name for hit in shown for name in hit.classes)
    if classes or gated.action != given.action:
        detail = {"would_be": gated.action, "would_withhold": sum(hit.withheld for hit in shown)}
        with engine.writing(LOG_ONLY) as session:
            session.log.append("recall", principal.name, outcome=given.action, classes=classes, detail=detail)


@dataclass(eq=False)
class _Similar:
    """The live memories that a write may repeat or replace. It is a hint: nothing is ever merged on it.

    It is looked up when first read, since that takes longer than the write and most callers never ask.
    """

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
                measured = calibration(self.engine, configuration)
        with suppress(MemstoreError), self.engine.reading() as session:
            return self._search(session, measured)
        return ()

    def _search(self, session: Session, measured: Calibration | None) -> tuple[str, ...]:
        """Both sides are read as the writer may read them, so the hint confirms no guess at a value."""
        written = session.memories.find(self.namespace, self.memory_id)
        if written is None or not written.is_current:
            return ()
        cache, analyzer = self.engine.index_cache, session.analyzer
        cleared = session.cleared_bits(self.principal)
        text, meaning = _as_searched(session, self.principal, written, topics=True), None
        # A writer chooses its ids, so a clean run is not given even those of the untrusted.
        trusted, everything = cache.searchers(session, (self.namespace,), cleared)
        searcher = trusted if self.principal.run and written.is_trusted else everything
        with suppress(VectorsMissing):  # the next recall builds them
            measured = measured if session.configuration.has_vectors else None
            if measured and (vectors := cache.vectors(session, searcher, cleared)):
                stored = session.vectors.load([written.doc])[written.doc]
                own = SegmentVectors.unpack([stored], cleared).unit_rows()
                if len(own) and vectors.size == measured.size:
                    # Its last passage is from the fullest reading that the writer has.
                    meaning = (measured.scaled(own[-1]), vectors)
        likeness, common = searcher.resembling(
            analyzer.query_terms(text), meaning, _MOST_SIMILAR + 1, session.now
        )
        earlier = {
            other.id: (_as_searched(session, self.principal, other, topics=True), likeness[other.doc])
            for other in session.memories.load([doc for doc in likeness if doc != written.doc])
            # Only an earlier memory of the same namespace can be superseded.
            if other.namespace == self.namespace and other.created_at <= written.updated_at
        }
        return most_similar(text, earlier, lambda note: set(analyzer.query_terms(note)) - common)[
            :_MOST_SIMILAR
        ]


def with_similar(engine: Engine, principal: Principal, decision: Decision, record: Record) -> Decision:
    if not decision.id or decision.outcome is Outcome.REFUSED:
        return decision
    hint = _Similar(engine, principal, record.namespace, decision.id)
    engine.before_closing.append(ref(hint))
    return replace(decision, similar=hint)
