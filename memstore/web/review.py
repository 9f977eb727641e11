"""The queue's screen, where a reviewer answers the tool calls that wait and the memories that are held.

The list, its counts and the offer to answer all that match are cut from one reading of the queue, so they
agree. An offer is a list of tickets, and so reaches nothing that arrives or changes after it was made.
"""

import operator
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from starlette.responses import Response

from memstore.model.errors import InvalidInput, MemoryNotFound, RequestNotFound
from memstore.model.namespaces import ROOT, contains, with_ancestors
from memstore.store.results import TICKET_PREFIX, Answered, HeldMemory, Queued
from memstore.web.rendering import count, sentence
from memstore.web.sessions import MOST_LARGE, keep_recent
from memstore.web.visit import ENVELOPE, Context, Visit, own_path

# A screenful of decisions. Each item is judged again for its card, which is most of the screen's time.
QUEUE_SIZE = 10
_MOST_NAMESPACES = 12
_MOST_NAMED = 3
_FACETS = ("kind", "class", "namespace")
_GROUP = operator.attrgetter("is_call", "classes", "namespace")


def _narrowed(visit: Visit, items: Sequence[Queued]) -> tuple[list[Queued], dict[str, Counter[str | None]]]:
    """Those that match; and for each filter, how many would with each of its values, or with None."""
    counts: dict[str, Counter[str | None]] = {facet: Counter() for facet in _FACETS}
    wanted, matching = list(map(visit.params.get, _FACETS)), set()
    for group, number in Counter(map(_GROUP, items)).items():
        is_call, classes, home = group
        choices = [None, "calls" if is_call else "memories"], [None, *classes], [None, *with_ancestors(home)]
        passes = list(map(operator.contains, choices, wanted))
        for facet, own, is_passed in zip(_FACETS, choices, passes, strict=True):
            if passes.count(False) == (0 if is_passed else 1):  # it passes the other filters
                for choice in own:
                    counts[facet][choice] += number
        if all(passes):
            matching.add(group)
    return [one for one in items if _GROUP(one) in matching], counts


def queue(visit: Visit) -> Context:
    matching, counts = _narrowed(visit, visit.store.queue())
    waiting = [one.ticket for one in matching if one.is_call]
    calls, call_pages = visit.numbered(waiting, QUEUE_SIZE, "calls")
    held, held_pages = visit.numbered([one.ticket for one in matching if not one.is_call], QUEUE_SIZE, "held")
    offer = {one.ticket: not one.is_call or one.ticket in calls for one in matching}
    # An offer that was ticked stays so, and does not grow by what has arrived since.
    if taken := visit.session.offers.get(visit.field("offer"), {}):
        offer = {ticket: may_approve for ticket, may_approve in offer.items() if ticket in taken}
    keep_recent(visit.session.offers, key := visit.session.fingerprint(offer), offer, MOST_LARGE)
    if not matching and visit.params:  # the store says if a name is misspelt
        try:
            kind: Any = visit.params.get("kind")
            visit.store.queue(kind=kind, namespace=visit.namespace, sensitivity=visit.params.get("class"))
        except InvalidInput as error:
            visit.notify("error", sentence(str(error)))
    below = [n for n, _ in counts["namespace"].most_common() if n and contains(visit.namespace, n)]
    return {
        "counts": counts,
        "namespaces": sorted({*with_ancestors(visit.namespace), *below[:_MOST_NAMESPACES]} - {ROOT}),
        "calls": visit.viewer.queued(calls),
        "call_pages": call_pages,
        "held": visit.viewer.queued(held),
        "held_pages": held_pages,
        "matches": len(matching),
        "offer": {"key": key, "tickets": offer, "is_taken": bool(taken and offer)},
        "classes": sorted({name for one in matching if not one.is_call for name in one.classes}),
    }


def show(visit: Visit) -> Response:
    """The queue again, with the values of the item that was asked for, if one was."""
    if not (ticket := visit.field("show")):
        return visit.again()
    with suppress(MemoryNotFound, RequestNotFound):
        for item in visit.viewer.queued([ticket]):
            if isinstance(item, HeldMemory):
                return visit.again(shown={ticket: visit.store.reveal(item.id, namespace=item.namespace)})
            return visit.again(shown={ticket: visit.store.request(ticket)})
    visit.notify("warning", "That item has been answered or has changed since it was listed.")
    return visit.again()


class _Choice(NamedTuple):
    """What a form asks for. A card's button and fields end in its ticket, and the selection's in nothing."""

    answer: Any
    suffix: str
    sensitivity: str | None
    tickets: list[str]
    # How many calls of an offer were on another page, and so are not approved.
    passed_over: int


def _choice(visit: Visit) -> _Choice:
    answer, colon, ticket = visit.field("answer").partition(":")
    offer = {} if ticket or not visit.field("offer") else visit.session.offers.get(visit.field("offer"))
    if offer is None:
        raise InvalidInput("that offer has lapsed, so choose again")
    if not (chosen := offer | dict.fromkeys([ticket] if ticket else visit.fields("item"), True)):
        raise InvalidInput("no item was selected")
    sensitivity = visit.field(f"class{colon}{ticket}") if answer == "waive" else None
    tickets = [one for one, may_approve in chosen.items() if may_approve or answer != "approve"]
    return _Choice(answer, colon + ticket, sensitivity, tickets, len(chosen) - len(tickets))


def _needs_confirming(visit: Visit, choice: _Choice) -> bool:
    if choice.sensitivity == "credential":
        return not visit.field("release")
    if visit.field("confirmed"):
        return False
    if choice.suffix:  # of one card's answers, only this erases
        return choice.answer == "reject" and choice.tickets[0].startswith(TICKET_PREFIX)
    return choice.answer != "approve" or bool(visit.field("offer"))


def confirm(visit: Visit) -> Context | Response:
    """Say what the answer would do to those of the chosen items that still wait."""
    if not visit.form:
        return visit.redirect("/")
    choice, back = _choice(visit), own_path(visit.field("back"))
    chosen = set(choice.tickets)
    if not (items := [one for one in visit.store.queue() if one.ticket in chosen]):
        visit.notify("warning", "What you chose has been answered or has changed since it was listed.")
        return visit.again(at=back)
    memories = [one for one in items if not one.is_call]
    return {
        "choice": choice,
        "back": back,
        "carried": [pair for pair in visit.form.multi_items() if pair[0] not in ENVELOPE],
        "calls": len(items) - len(memories),
        "memories": len(memories),
        "classes": Counter(name for one in memories for name in one.classes),
        "namespaces": sorted({one.namespace for one in items}),
    }


def decide(visit: Visit) -> Response:
    choice = _choice(visit)
    with visit.with_reason(f"reason{choice.suffix}"):
        if _needs_confirming(visit, choice):
            # A missing reason or class is reported now, and not after the confirmation.
            visit.store.answer_many(choice.answer, [], sensitivity=choice.sensitivity)
            return visit.again(at="/confirm")
        results = visit.store.answer_many(choice.answer, choice.tickets, sensitivity=choice.sensitivity)
    _report(visit, choice, results)
    is_spent = visit.has_acted and not choice.suffix
    return visit.again(without=("item", "offer", "reason", "class") if is_spent else ())


def _report(visit: Visit, choice: _Choice, results: Sequence[Answered]) -> None:
    if done := [result for result in results if result.ok]:
        items, held = count(len(done), "item"), sum(one.ticket.startswith(TICKET_PREFIX) for one in done)
        erased = f" What was held in {count(held, 'memory')} is erased for good." if held else ""
        words = {
            "approve": f"Approved {items}.",
            "reject": f"Rejected {items}.{erased}",
            "waive": f"Called {items} a false alarm. That drops the class {choice.sensitivity}.",
        }
        visit.notify("done", words[choice.answer])
    if unseen := choice.passed_over:
        visit.notify("warning", f"Nothing was done to {count(unseen, 'call')} that you had not been shown.")
    remarks: dict[tuple[str, str], list[str]] = defaultdict(list)
    for result in (result for result in results if result.message):
        remarks[result.outcome, result.message].append(result.id or "an item")
    for (outcome, message), names in remarks.items():
        others = len(names) - _MOST_NAMED
        which = ", ".join(names[:_MOST_NAMED]) + f" and {others:,} more" * (others > 0)
        if outcome == "stale":
            why = "already answered, changed or expired since the list was made"
            visit.notify("warning", f"Nothing was done to {count(len(names), 'item')}: {why}.")
        elif outcome == "failed":
            visit.notify("error", f"Nothing was done to {which}: {message}.")
        else:
            visit.notify("warning", f"For {which}: {message}.")
