"""Look for values in what tool calls leave behind: requests, grants, role profiles and issuers."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from memstore.errors import StoreCorrupt
from memstore.namespaces import AGENTS, ROOT, contains
from memstore.storage.grants import GrantRow, issuer_table, role_table
from memstore.storage.requests import RequestRow, Requests
from memstore.store.core.session import Session
from memstore.store.results import Place
from memstore.values.matcher import Matcher
from memstore.values.views import BARRIER
from memstore.values.walk import walk

_FREE_TEXT = ("action_type", "target_resource", "recipient", "scope", "currency", "granted_by", "satisfies")
_NAMES = ("agent_id", "namespace")
_SHORTEST_IDENTIFIER = 6
_DIGIT_OR_AT = re.compile(r"[\d@]")


class Holder(NamedTuple):
    kind: Literal["request", "grant", "role", "issuer"]
    id: str
    namespace: str
    # None if it cannot be read, and so may hold anything.
    texts: list[str] | None
    # Those of its texts that may name a customer: its recipient, and a request's arguments.
    subjects: Collection[str] = ()

    def place(self, why: str) -> Place:
        unreadable = "it cannot be read; run `memstore verify`"
        return Place(self.kind, self.id, self.namespace, unreadable if self.texts is None else why)


def _strings(root: Any) -> Iterator[str]:
    """Keys and numbers too: either can be an address or a PIN."""
    for _, node, _ in walk(root):
        if isinstance(node, dict):
            yield from node
            if node.get("$type") in ("bytes", "bytearray"):
                yield bytes.fromhex(node["value"]).decode(errors="replace")
        elif not isinstance(node, list | bool | None):
            yield str(node)


def request_holder(requests: Requests, row: RequestRow) -> Holder:
    holder = Holder("request", row.id, row.namespace, [])
    if row.call_doc is None:  # it was answered
        return holder
    try:
        shown = json.loads(requests.call(row))
        subjects = [shown["call"]["recipient"], *_strings(list(shown["arguments"].values()))]
        texts = [*_strings([shown["tool"], *shown["call"].values(), shown["arguments"]])]
    except (StoreCorrupt, ValueError, LookupError, TypeError, AttributeError):
        return holder._replace(texts=None)
    return holder._replace(texts=texts, subjects=subjects)


def grant_texts(terms: Mapping[str, Any]) -> list[str]:
    """An approval has none: it names only its request."""
    return (
        [] if terms.get("bound_to") else [terms[name] for name in (*_FREE_TEXT, *_NAMES) if terms.get(name)]
    )


def _grant_holder(row: GrantRow) -> Holder:
    try:
        texts = grant_texts(terms := json.loads(row.document or ""))
        return Holder("grant", row.id, row.namespace, texts, texts and [terms["recipient"]])
    except (ValueError, LookupError, AttributeError):
        return Holder("grant", row.id, row.namespace, None)


def _texts_of(document: str) -> list[str] | None:
    try:
        return [*_strings([*json.loads(document).values()])]
    except (ValueError, TypeError, AttributeError):
        return None


def _holders(session: Session) -> Iterator[Holder]:
    requests = session.requests
    yield from (request_holder(requests, row) for row in requests.within(ROOT))
    for row in session.grants.rows():
        if not row.is_erased:
            yield _grant_holder(row)
    for name, _, document in role_table(session.tx).raw_rows():
        yield Holder("role", name, ROOT, _texts_of(document))
    for name, _, document in issuer_table(session.tx).raw_rows():
        yield Holder("issuer", name, ROOT, _texts_of(document))


def _holding(holders: list[Holder], values: Collection[str]) -> list[Holder]:
    texts = list({text for holder in holders for text in holder.texts or ()})
    hits = {texts[at] for at, *_ in Matcher(list(values)).find_in(texts)} if texts else set()
    return [holder for holder in holders if holder.texts is None or not hits.isdisjoint(holder.texts)]


def holding(session: Session, value: str, namespace: str) -> tuple[Place, ...]:
    """In the namespace and below it; and above it, since a grant there holds here too."""
    holders = [holder for holder in _holders(session) if _is_related(holder.namespace, namespace)]
    return tuple(holder.place("it holds the value") for holder in _holding(holders, [value]))


def left_over(session: Session, namespace: str, values: Collection[str], texts: Iterable[str]) -> list[Place]:
    """After an erasure in a namespace: what still holds one of its values, or names someone in its texts.

    Two tenants may each have a `customer-4`, so a name counts only where it can be this namespace's.
    """
    holders = list(_holders(session))
    left = {
        holder[:2]: holder.place("it holds a value that was erased") for holder in _holding(holders, values)
    }
    named: dict[str, list[Holder]] = defaultdict(list)
    for holder in holders:
        if _is_related(holder.namespace, namespace) or contains(AGENTS, holder.namespace):
            for subject in filter(_is_identifier, holder.subjects):
                named[subject].append(holder)
    subjects, text = list(named), BARRIER.join(texts) if named else ""
    for start, end, at in Matcher(subjects).find(text):
        if not (text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()):
            for holder in named.pop(subjects[at], ()):
                left.setdefault(holder[:2], holder.place("it names someone or something that was erased"))
    return list(left.values())


def _is_related(one: str, other: str) -> bool:
    return contains(one, other) or contains(other, one)


def _is_identifier(text: str) -> bool:
    """An address or a customer's number, and not a word such as `subscribers` that any tenant may use."""
    return len(text) >= _SHORTEST_IDENTIFIER and bool(_DIGIT_OR_AT.search(text))
