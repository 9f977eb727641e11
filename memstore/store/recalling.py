"""Recall: rank by relevance, look policies up by scope, and withhold."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from weakref import ref

from memstore.admission.decision import Decision, Mode, Outcome
from memstore.model.actions import recalled_action, strictest
from memstore.model.classes import by_precedence
from memstore.model.errors import InvalidInput, MemstoreError, StoreCorrupt
from memstore.model.limits import MAX_QUERY_CHARS
from memstore.model.namespaces import DEFAULT, ancestors, contains
from memstore.model.record import HOST, Record
from memstore.recall.action import (
    LEADERS,
    SHARED_WORDS,
    conclude,
    contenders,
    covers_by_wording,
    states_a_scope,
)
from memstore.recall.results import Hit, Recall
from memstore.recall.similar import PAGE, Ranked, newer_first, similarity
from memstore.recall.vectors import Block, Probe, Yardstick
from memstore.storage.backend import LOG_ONLY
from memstore.store.embeddings import build_missing, check_size, query_probe, yardstick
from memstore.store.engine import Engine
from memstore.store.index_cache import VectorsMissing
from memstore.store.indexing import searchable_text
from memstore.store.reading import Filter, log_disclosures, view
from memstore.store.session import Principal, Session

_MOST_BUILDS = 5


def check_count(number: object, name: str) -> int:
    if not isinstance(number, int) or isinstance(number, bool) or not 0 < number < 2**31:
        raise InvalidInput(f"`{name}` must be a whole number, at least 1")
    return number


def _check_index(is_sound: bool) -> None:
    """A damaged row of the index can point at any memory, also another tenant's."""
    if not is_sound:
        raise StoreCorrupt("the search index is corrupt; `memstore rescan` rebuilds it")


def covering_policies(
    session: Session, namespace: str, text: str, leaders: Sequence[Record] | None = None
) -> list[Record]:
    """The live policies that have this text in scope: in the namespace, below it, above it or in `default`.

    `default` is where a policy lands when the host names no namespace, so it binds all of them.
    A recall passes its `leaders`. A policy with no terms that was ranked with them must be among them.
    A tool call passes none.
    """
    if not session.index_tables.has_policies():
        return []  # reading a text as policies do costs a fifth of a recall
    scope, keys = session.lexicon.scope(text)
    words, outer = {~term for term in session.lexicon.query_terms(text)}, {*ancestors(namespace), DEFAULT}
    docs, shared = set[int](), Counter[int]()
    for term, space, doc in session.index_tables.policies(namespace, outer, [*keys, *words]):
        if term not in words:
            docs.add(doc)
        elif leaders is None or not contains(namespace, space[:-1]) or any(r.doc == doc for r in leaders):
            shared[doc] += 1
    docs.update(doc for doc, count in shared.items() if count >= SHARED_WORDS)

    def covers(version: Record) -> bool:
        if states_a_scope(governs := version.fields.get("governs", {})):
            return scope.is_covered_by(governs)
        if leaders is None and version.fields["memory_type"] == "correction":
            return False  # it is about a fact, and words in common are no reason to stop a call
        languages = tuple(session.configuration.languages)
        return covers_by_wording(searchable_text(version, version.spans), text, languages)

    covering = []
    for policy in session.memories.load(sorted(docs)):
        binds = policy.namespace in outer or contains(namespace, policy.namespace)
        _check_index(binds and bool(policy.hold or policy.is_policy))
        versions = session.memories.governing_versions(policy)
        if in_scope := [v for v in versions if not v.has_expired(session.now) and covers(v)]:
            covering.append(
                _without_content(policy, "[held for review]", in_scope) if policy.hold else policy
            )
    return covering


def _without_content(policy: Record, text: str, versions: Sequence[Record]) -> Record:
    """A policy that restricts as the strictest of these versions does, and shows nothing that it says."""
    hint = strictest(recalled_action(version.fields, sensitive=bool(version.classes)) for version in versions)
    return replace(policy, id=policy.name, fields={"text": text, "allowed_action_hint": hint.value}, spans=())


def _as_shown_to(principal: Principal, policy: Record) -> Record:
    """A policy in `default` binds agents that the host may not have meant to read it."""
    if principal.is_host or policy.namespace != DEFAULT or contains(DEFAULT, principal.namespace):
        return policy
    return _without_content(policy, "[a policy of the host's]", [policy])


class _Search(NamedTuple):
    principal: Principal
    scope: str
    query: str
    # The query's, in a store that has vectors.
    probe: Probe | None


class _Found(NamedTuple):
    record: Record
    # The score to show, which is that of any hit that it passed for being newer.
    score: float
    match: Ranked


def _best(engine: Engine, session: Session, search: _Search, k: int) -> list[_Found]:
    """The whole pages that hold the top k, with the newer first among near equals."""
    met, terms = session.met_by(search.principal), session.lexicon.query_terms(search.query)
    corpus = engine.corpora.corpus(session.index_tables, session.log, search.scope, met)
    depth = k + -k % PAGE
    if search.probe is not None and (meanings := engine.corpora.meanings(corpus, session.vectors, met)):
        check_size(len(search.probe.vector), meanings.size)
        ranked = corpus.top_by_meaning(terms, search.probe, meanings, depth, session.now)
    else:
        ranked = corpus.top(terms, depth, session.now)
    found = session.memories.load([match.doc for match in ranked])
    _check_index(all(record.is_current and contains(search.scope, record.namespace) for record in found))
    order = newer_first(ranked, found)
    return [_Found(found[at], score, ranked[at]) for at, score in order]


def _filtered(engine: Engine, session: Session, search: _Search, k: int, wanted: Filter) -> list[_Found]:
    """As `_best`, going deeper for as long as the filter leaves too few."""
    gated, clearance, depth = session.mode_for(search.principal).protective, search.principal.clearance, k
    while True:
        depth *= 8
        found = _best(engine, session, search, depth)
        kept = [one for one in found if wanted.keeps(view(one.record, gated=gated, clearance=clearance))]
        if len(kept) >= k or len(found) < depth:
            return kept


def recall(
    engine: Engine,
    principal: Principal,
    query: str,
    k: int,
    namespace: str | None,
    wanted: Filter,
    *,
    preview: bool = False,
) -> Recall:
    """With `preview`, the host is asking what this principal would get."""
    if not isinstance(query, str):
        raise InvalidInput(f"the query must be a string, not {type(query).__name__}")
    if len(query) > MAX_QUERY_CHARS:
        raise InvalidInput(f"the query is longer than the limit of {MAX_QUERY_CHARS:,} characters")
    check_count(k, "k")
    search, embedded_under = _Search(principal, principal.resolve_tree(namespace), query, None), None
    builds = 0
    while True:
        try:
            with engine.reading() as session:
                configuration, mode = session.configuration, session.mode_for(principal)
                if embedded_under == (configuration if configuration.has_vectors else None):
                    found = _best(engine, session, search, k)
                    leaders = [one.record for one in found[:LEADERS]]
                    if wanted:
                        found = _filtered(engine, session, search, max(k, PAGE), wanted)
                    pinned = session.memories.pinned(search.scope, session.now)
                    # No filter lifts a policy.
                    policies = covering_policies(session, search.scope, query, leaders)
                    break
        except VectorsMissing:
            # An index that lists a memory which is not there would lack its vectors for ever.
            _check_index((builds := builds + 1) <= _MOST_BUILDS)
            build_missing(engine, search.scope)
            continue
        # Outside the transaction, which would hold up an erasure for as long as the embedder runs.
        embedded_under = configuration if configuration.has_vectors else None
        search = search._replace(probe=query_probe(engine, configuration, query))
    policies = [_as_shown_to(principal, policy) for policy in policies]
    shown = found[:k]
    contending = [at for at in contenders([one.match for one in found]) if at]

    def answer(*, gated: bool) -> Recall:
        def hit(record: Record, score: float = 0.0) -> Hit:
            return Hit(view(record, gated=gated, clearance=principal.clearance), score)

        hits = [hit(one.record, one.score) for one in shown]
        rivals = [hits[at] if at < k else hit(found[at].record) for at in contending]
        return conclude(query, hits, rivals, list(map(hit, pinned)), list(map(hit, policies)), gated=gated)

    result = answer(gated=mode.protective)
    records = [*(one.record for one in shown), *pinned, *policies]
    if preview:
        return _previewed(engine, principal, result, records)
    if mode.protective:
        log_disclosures(engine, principal, records)
    elif mode is Mode.SHADOW:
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


# The live memories that a write may repeat or replace. It is a hint: nothing is ever merged on it.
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
