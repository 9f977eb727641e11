"""The queue's screen, where a reviewer answers the tool calls that wait and the memories that are held."""

from collections import Counter
from contextlib import suppress
from typing import Any

from starlette.responses import Response

from memstore.authorize.call import ApprovalRequest
from memstore.model.errors import InvalidInput, MemoryNotFound, RequestNotFound
from memstore.store.results import HeldMemory
from memstore.web.rendering import count, sentence
from memstore.web.visit import Visit

# A screenful of decisions. Each item is judged again for its card, which is most of the screen's time.
QUEUE_SIZE = 10
_MOST_NAMESPACES = 8
# A call's classes are known only once it is scanned, so a filter looks at this many for one page.
_MOST_SCANNED = 100
_DONE = {"approved": "Approved {}.", "rejected": "Rejected {}.", "waived": "Called {} a false alarm."}


def _calls(visit: Visit) -> tuple[list[ApprovalRequest], str | None]:
    """A page of them, and the cursor of the next."""
    sensitivity, after = visit.params.get("class"), visit.params.get("after")
    depth = _MOST_SCANNED if sensitivity else QUEUE_SIZE
    scanned = visit.store.requests(namespace=visit.namespace, withheld=True, after=after, limit=depth)
    calls = [call for call in scanned if sensitivity in (None, *call.classes)]
    if len(calls) > QUEUE_SIZE:
        return calls[:QUEUE_SIZE], calls[QUEUE_SIZE - 1].cursor
    return calls, scanned.cursor


def _held(visit: Visit) -> tuple[list[HeldMemory], str | None]:
    sensitivity, after = visit.params.get("class"), visit.params.get("after")
    held = visit.store.held(
        namespace=visit.namespace, sensitivity=sensitivity, oldest_first=True, after=after, limit=QUEUE_SIZE
    )
    return held, held.cursor


def _listing(visit: Visit) -> dict[str, Any]:
    kind, waiting = visit.params.get("kind"), visit.store.waiting(namespace=visit.namespace)
    calls, more_calls = ([], None) if kind == "memories" else _calls(visit)
    held, more_held = ([], None) if kind == "calls" else _held(visit)
    namespaces = Counter(waiting["held"]["by_namespace"]) + Counter(waiting["requests"]["by_namespace"])
    return {
        "waiting": waiting,
        "namespaces": namespaces.most_common(_MOST_NAMESPACES),
        "other_namespaces": max(len(namespaces) - _MOST_NAMESPACES, 0),
        "calls": calls,
        "more_calls": more_calls,
        "held": held,
        "more_held": more_held,
        # The commonest first, for the form that answers many.
        "classes": [name for name, _ in Counter(c for one in held for c in one.memory.classes).most_common()],
    }


def queue(visit: Visit) -> Response:
    return visit.page("queue.html", **_listing(visit), shown={})


def show(visit: Visit) -> Response:
    """The queue with one item's values. It is no redirect, so no URL ever leads to them."""
    listing, ticket = _listing(visit), visit.field("item")
    held = next((one for one in listing["held"] if one.ticket == ticket), None)
    exact: object = None
    with suppress(MemoryNotFound, RequestNotFound):
        if held:
            exact = visit.store.reveal(held.id, namespace=held.namespace)
        elif any(call.id == ticket for call in listing["calls"]):
            exact = visit.store.request(ticket)
    if exact is None:
        visit.notify("warning", "That item has been answered or has changed since it was listed.")
        return visit.redirect()
    return visit.page("queue.html", **listing, shown={ticket: exact})


def decide(visit: Visit) -> None:
    answer: Any = visit.field("answer")
    sensitivity = visit.field("class") if answer == "waive" else None
    try:
        if not (items := list(map(str, visit.form.getlist("item")))):
            raise InvalidInput("no item was selected")
        results = visit.store.answer_many(answer, items, sensitivity=sensitivity, reason=visit.reason)
    except InvalidInput as error:
        visit.notify("error", f"Nothing was done: {error}.")
        return
    for outcome, number in Counter(result.outcome for result in results).items():
        if outcome in _DONE:
            visit.notify("done", _DONE[outcome].format(count(number, "item")))
        elif outcome == "stale":
            why = "already answered, changed or expired since the list was made"
            visit.notify("warning", f"Nothing was done to {count(number, 'item')}: {why}.")
    for result in results:
        if result.outcome == "failed":
            visit.notify("error", f"Nothing was done to {result.id or 'an item'}. {sentence(result.message)}")
        elif result.ok and result.message:
            visit.notify("warning", f"The memory {result.id} is {result.message}.")
