"""A held memory as the terminal shows it, and the prompt that goes through the queue."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from memstore.admission.decision import Outcome
from memstore.cli.common import echo, shorten
from memstore.cli.decisions import echo_decision, echo_grounds
from memstore.errors import AdmissionRefused, InvalidInput, MemoryNotFound, VersionConflict
from memstore.values.leaves import KEYED_VALUE

if TYPE_CHECKING:
    from memstore.store.host import Store
    from memstore.store.results import HeldMemory
    from memstore.stored import StoredMemory

_QUESTION = (
    "[a]pprove, [e]dit the text, [w]aive a class, [r]eject, [v]iew it whole with its values (logged), "
    "[n]ote a reason, [s]kip, [q]uit"
)
_LONGEST_SHOWN = 2000
_ON_APPROVAL = {
    Outcome.ADMITTED: "releases it as it is",
    Outcome.REPAIRED: "releases it with the fix",
    Outcome.QUARANTINED: "leaves it held; edit it or waive the class",
    Outcome.REFUSED: "is refused, since no fix meets the rules; edit it or waive the class",
}


def _echo_content(memory: StoredMemory, label: str = "text", most: int = _LONGEST_SHOWN) -> None:
    echo(f"{label:>7}:", shorten(memory.text, most))
    if memory.metadata:
        # A keyed item's text is only a title.
        name = "content" if memory.memory_type == KEYED_VALUE else "data"
        echo(f"{name:>7}:", shorten(json.dumps(memory.metadata, ensure_ascii=False), most))


def echo_held(held: HeldMemory) -> None:
    memory, approval = held.memory, held.on_approval
    echo(f"{held.id} in {held.namespace}, by {memory.writer}, version {memory.version}")
    _echo_content(memory)
    echo_grounds(held.decision)
    echo(" ticket:", held.ticket)
    if approval:
        other_fix = approval.outcome is Outcome.REPAIRED and approval.fix != held.decision.fix
        echo("approve:", _ON_APPROVAL[approval.outcome], *([json.dumps(approval.fix)] if other_fix else []))
    if held.before:
        echo(f"approve: replaces version {held.before.version}, which rejecting brings back")
        _echo_content(held.before, "before")
    if held.supersedes:
        echo("approve: retires", held.supersedes.id)
        _echo_content(held.supersedes, "retires")


def walk(store: Store, queue: Iterable[HeldMemory]) -> None:
    held = None
    for held in queue:
        echo_held(held)
        try:
            if not _settle(store, held):
                return
        except click.Abort:
            return
        except (MemoryNotFound, VersionConflict):
            echo("it has changed since it was shown; skipped")
    if held is None:
        echo("nothing is held")


def _settle(store: Store, held: HeldMemory) -> bool:
    """Ask until there is an answer that works. False to quit."""
    reason = None
    while True:
        answer = click.prompt(_QUESTION, type=click.Choice(list("aewrvnsq")), default="s", show_choices=False)
        try:
            if answer == "n":
                noted = click.prompt("reason")
                store.attributed(reason=noted)  # one that is too long is refused now
                reason = noted
            elif answer == "v":
                _reveal(store, held, reason)
            else:
                _act(store, held, answer, reason)
                return bool(answer != "q")
        except (AdmissionRefused, InvalidInput) as error:
            echo(error)


def _check_unchanged(store: Store, held: HeldMemory) -> None:
    """A version does not tell a memory from one that was erased and written again while the prompt waited."""
    if held.ticket not in [now.ticket for now in store.held(namespace=held.namespace, id=held.id)]:
        raise VersionConflict("the memory has changed")


def _reveal(store: Store, held: HeldMemory, reason: str | None) -> None:
    _check_unchanged(store, held)
    with store.attributed(reason=reason):
        _echo_content(store.reveal(held.id, namespace=held.namespace), most=sys.maxsize)


def _act(store: Store, held: HeldMemory, answer: str, reason: str | None) -> None:
    if answer in "sq":
        return
    given: dict[str, Any] = {
        "namespace": held.namespace,
        "expected_version": held.memory.version,
        "reason": reason,
    }
    if answer == "e":
        given["text"] = click.prompt("new text")
    elif answer == "w":
        classes = held.memory.classes
        only = classes[0] if len(classes) == 1 else None  # of several, Enter must not pick one
        given["sensitivity"] = click.prompt(f"class ({', '.join(classes)})", default=only)
        given["reason"] = click.prompt("reason", default=reason)
    _check_unchanged(store, held)
    if answer == "r":
        erasure = store.reject(held.id, **given)
        echo("rejected" if erasure.complete else "rejected; the next use of the store finishes erasing it")
    else:
        echo_decision(store.waive(held.id, **given) if answer == "w" else store.approve(held.id, **given))
