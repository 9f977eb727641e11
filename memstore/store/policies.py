"""Find the policies that cover a query or a tool call. They are looked up by scope, and never ranked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from memstore.model.actions import recalled_action, strictest
from memstore.model.namespaces import DEFAULT, ancestors, contains
from memstore.model.record import Record
from memstore.recall.policies import SHARED_WORDS, covers_by_wording, states_a_scope
from memstore.storage.index import check_index
from memstore.store.indexing import searchable_text
from memstore.store.session import Principal, Session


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
    scope, keys = session.analyzer.scope(text)
    words, outer = {~term for term in session.analyzer.query_terms(text)}, {*ancestors(namespace), DEFAULT}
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
        check_index(binds and bool(policy.hold or policy.is_policy))
        versions = session.memories.governing_versions(policy)
        if in_scope := [v for v in versions if not v.has_expired(session.now) and covers(v)]:
            covering.append(
                _without_content(policy, "[held for review]", in_scope) if policy.hold else policy
            )
    return covering


def policies_of_recall(
    session: Session, principal: Principal, searched: Sequence[str], query: str, leaders: Sequence[Record]
) -> list[Record]:
    """To search only one of an agent's namespaces lifts no policy of the others."""
    found = {}
    for name in (principal.acting_in(searched[0]), *principal.reads):
        for policy in covering_policies(session, name, query, leaders if name in searched else None):
            found[policy.doc] = policy
    return list(found.values())


def _without_content(policy: Record, text: str, versions: Sequence[Record]) -> Record:
    """A policy that restricts as the strictest of these versions does, and shows nothing that it says."""
    hint = strictest(recalled_action(version.fields, sensitive=bool(version.classes)) for version in versions)
    return replace(policy, id=policy.name, fields={"text": text, "allowed_action_hint": hint.value}, spans=())


def as_shown_to(principal: Principal, policy: Record) -> Record:
    """A policy in `default`, or above one of `reads`, binds agents that were not given it to read."""
    if principal.can_read(policy.namespace) or contains(policy.namespace, principal.namespace):
        return policy
    return _without_content(policy, "[a policy of the host's]", [policy])
