"""Recall: rank by relevance, look policies up by scope, and withhold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from memstore.actions import recalled_action, strictest
from memstore.admission.decision import Mode
from memstore.classes import by_precedence
from memstore.errors import InvalidInput, StoreCorrupt
from memstore.limits import MAX_QUERY_CHARS
from memstore.namespaces import contains
from memstore.recall.alike import PAGE, Ranked, newer_first
from memstore.recall.conclusion import LEADERS, conclude, covers_by_wording
from memstore.recall.contenders import contenders
from memstore.recall.results import Hit, Recall
from memstore.recall.yardstick import Probe
from memstore.record import HOST, Record
from memstore.storage.backend import LOG_ONLY
from memstore.store.core.corpora import VectorsMissing
from memstore.store.core.embeddings import build_missing, check_size, query_probe
from memstore.store.core.engine import Engine
from memstore.store.core.principal import Principal
from memstore.store.core.session import Session
from memstore.store.read.filters import Filter
from memstore.store.read.memories import log_disclosures, view

_MOST_BUILDS = 5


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
    if not session.index_tables.has_policies():
        return []  # reading a text as policies do costs a fifth of a recall
    scope, keys = session.lexicon.scope(text)
    filed = session.memories.load(session.index_tables.policies(namespace, keys))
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
                    policies = covering_policies(session, search.scope, query)
                    break
        except VectorsMissing:
            # An index that lists a memory which is not there would lack its vectors for ever.
            _check_index((builds := builds + 1) <= _MOST_BUILDS)
            build_missing(engine, search.scope)
            continue
        # Outside the transaction, which would hold up an erasure for as long as the embedder runs.
        embedded_under = configuration if configuration.has_vectors else None
        search = search._replace(probe=query_probe(engine, configuration, query))
    languages = tuple(configuration.languages)
    # No filter lifts a policy.
    policies += [
        r for r in leaders if r.is_policy and covers_by_wording(view(r, gated=True), query, languages)
    ]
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
