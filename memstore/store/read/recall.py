"""Recall: rank by relevance, look policies up by scope, and withhold."""

from collections.abc import Sequence
from dataclasses import replace

from memstore.actions import recalled_action, strictest
from memstore.admission.decision import Mode
from memstore.classes import by_precedence
from memstore.errors import InvalidInput, StoreCorrupt
from memstore.limits import MAX_QUERY_CHARS
from memstore.namespaces import contains
from memstore.recall.analyzer import query_terms
from memstore.recall.conclusion import LEADERS, conclude, covers_by_wording
from memstore.recall.reranking import candidates, shared_reranker
from memstore.recall.results import Hit, Recall
from memstore.recall.scope import QueryScope
from memstore.record import Record
from memstore.store.core.engine import Engine
from memstore.store.core.indexing import searchable_text
from memstore.store.core.principal import Principal
from memstore.store.core.session import Session
from memstore.store.read.memories import log_disclosures, view


def check_count(number: object, name: str) -> int:
    if not isinstance(number, int) or isinstance(number, bool) or not 0 < number < 2**31:
        raise InvalidInput(f"`{name}` must be a whole number, at least 1")
    return number


def _check_index(is_sound: bool) -> None:
    """A damaged row of the index can point at any memory, also another tenant's."""
    if not is_sound:
        raise StoreCorrupt("the search index is corrupt; `memstore rescan` rebuilds it")


def covering_policies(session: Session, namespace: str, text: str) -> list[Record]:
    """The live policies, in the namespace, below it or above it, that have this text in scope."""
    scope = QueryScope(text)
    filed = session.memories.load(session.index_tables.policies(namespace, scope.keys()))
    covering = []
    for policy in filed:
        is_related = contains(namespace, policy.namespace) or contains(policy.namespace, namespace)
        _check_index(is_related and bool(policy.hold or (policy.is_policy and "governs" in policy.fields)))
        in_scope = [
            version
            for version in session.memories.governing_versions(policy)
            if not version.has_expired(session.now) and scope.is_covered_by(version.fields.get("governs", {}))
        ]
        if in_scope:
            covering.append(_without_content(policy, in_scope) if policy.hold else policy)
    return covering


def _without_content(held: Record, in_scope: Sequence[Record]) -> Record:
    """A held policy still restricts, as its strictest version does, but what it says is not recalled."""
    hint = strictest(recalled_action(version.fields, sensitive=bool(version.classes)) for version in in_scope)
    return replace(held, fields={"text": "[held for review]", "allowed_action_hint": hint.value}, spans=())


def recall(engine: Engine, principal: Principal, query: str, k: int, namespace: str | None) -> Recall:
    if not isinstance(query, str):
        raise InvalidInput(f"the query must be a string, not {type(query).__name__}")
    if len(query) > MAX_QUERY_CHARS:
        raise InvalidInput(f"the query is longer than the limit of {MAX_QUERY_CHARS:,} characters")
    check_count(k, "k")
    scope = principal.resolve_tree(namespace)
    terms = query_terms(query)
    with engine.reading() as session:
        mode = session.mode_for(principal)
        corpus = engine.corpora.corpus(session.index_tables, session.log, scope)
        model = session.configuration.semantic
        if model:
            ranked = candidates(corpus, terms, k, session.now)
        else:
            ranked = corpus.top(terms, max(k, LEADERS), session.now)
        found = session.memories.load([match.doc for match in ranked])
        _check_index(all(record.is_current and contains(scope, record.namespace) for record in found))
        pinned = session.memories.pinned(scope, session.now)
        policies = covering_policies(session, scope, query)
    policies += [r for r in found[:LEADERS] if r.is_policy and covers_by_wording(view(r, gated=True), query)]
    if model:
        # Outside the transaction, which would hold up an erasure for as long as the model runs.
        texts = [searchable_text(record, gated=mode.protective) for record in found]
        ranked = shared_reranker(model).top(query, ranked, texts, k)
        by_doc = {record.doc: record for record in found}
        found = [by_doc[match.doc] for match in ranked]
    ranked, found = ranked[:k], found[:k]

    def answer(*, gated: bool) -> Recall:
        def hits(records: Sequence[Record], scores: Sequence[float]) -> list[Hit]:
            views = (view(record, gated=gated, clearance=principal.clearance) for record in records)
            return list(map(Hit, views, scores or [0.0] * len(records)))

        scores = [match.score for match in ranked]
        return conclude(query, hits(found, scores), hits(pinned, ()), hits(policies, ()), gated=gated)

    result = answer(gated=mode.protective)
    if mode.protective:
        log_disclosures(engine, principal, [*found, *pinned, *policies])
    elif mode is Mode.SHADOW:
        _log_difference(engine, principal, result, answer(gated=True))
    return result


def _log_difference(engine: Engine, principal: Principal, given: Recall, gated: Recall) -> None:
    shown = [*gated.hits, *gated.pinned, *gated.policies]
    classes = by_precedence(name for hit in shown for name in hit.classes)
    if classes or gated.action != given.action:
        detail = {"would_be": gated.action, "would_withhold": sum(hit.withheld for hit in shown)}
        with engine.writing() as session:
            session.log.append("recall", principal.name, outcome=given.action, classes=classes, detail=detail)
