"""A held memory as the terminal shows it, and the prompt that goes through the queue."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

import click

from memstore.admission.decision import Outcome
from memstore.cli.approvals import all_option, check_choice, report_answers
from memstore.cli.common import (
    by_option,
    db_option,
    echo,
    echo_json,
    echo_next_page,
    format_option,
    namespace_option,
    open_store,
    reason_option,
    shorten,
    text_or_stdin,
    tree_option,
)
from memstore.cli.lifecycle import report_erasure
from memstore.cli.memories import (
    as_changes,
    echo_decision,
    echo_grounds,
    field_options,
    given_fields,
    report,
    version_option,
)
from memstore.model.errors import AdmissionRefused, InvalidInput, MemoryNotFound, VersionConflict
from memstore.model.namespaces import DEFAULT
from memstore.store.results import Answered, HeldMemory
from memstore.values.leaves import KEYED_VALUE

if TYPE_CHECKING:
    from memstore.model.fields import StoredMemory
    from memstore.store.host import Store
    from memstore.store.results import HeldMemory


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


# review, and its scriptable forms
_PAGE = 200

_class_option = click.option("--class", "sensitivity", metavar="CLASS", help="Only memories of this class.")
_writer_option = click.option("--writer", metavar="NAME", help="Only what this agent, or host, wrote.")
_order_option = click.option("--oldest-first", is_flag=True, help="Default: by namespace and id.")
_ids_argument = click.argument("ids", metavar="[ID]...", nargs=-1)
_tickets_option = click.option(
    "--tickets", is_flag=True, help="Each ID is a ticket from `review list`, and names just what was listed."
)


@click.group(invoke_without_command=True)
@tree_option
@_class_option
@_writer_option
@_order_option
@by_option
@reason_option
@db_option
@format_option
@click.pass_context
def review(ctx: click.Context, /, db: str | None, output: str, **filters: Any) -> None:
    """Go through the quarantined memories one by one. The subcommands do the same for a script."""
    if ctx.invoked_subcommand:
        # Options given before the subcommand count as its own.
        given = {name: value for name, value in ctx.params.items() if value not in (None, "/")}
        ctx.default_map = {ctx.invoked_subcommand: given}
    elif output == "json":
        ctx.invoke(list_held, db=db, output=output, **filters)
    else:
        with open_store(db) as store:
            walk(store, _all_held(store, **filters))


def _all_held(store: Store, **filters: Any) -> Iterator[HeldMemory]:
    after = None
    while page := store.held(**filters, after=after, limit=_PAGE):
        yield from page
        after = page[-1]


@review.command("list")
@tree_option
@_class_option
@_writer_option
@_order_option
@click.option("--after", metavar="CURSOR", help="From the page before.")
@click.option("--limit", type=int, default=1000, help="Default: 1000.")
@db_option
@format_option
def list_held(db: str | None, output: str, **filters: Any) -> None:
    """List what is held and what approving would do, with values withheld."""
    with open_store(db, only_reads=True) as store:
        queue = store.held(**filters)
    if output == "json":
        echo_json({"held": [held.to_dict() for held in queue], "cursor": queue.cursor})
        return
    for held in queue:
        echo_held(held)
    echo(f"{len(queue)} held")
    echo_next_page("--after", queue.cursor)


def _answer_many(
    store: Store,
    answer: Literal["approve", "reject", "waive"],
    ids: Sequence[str],
    tickets: bool,
    filters: dict[str, Any],
    **waiver: Any,
) -> list[Answered]:
    if not ids:
        return store.answer_many(answer, [held.ticket for held in _all_held(store, **filters)], **waiver)
    if tickets:
        if not all(ticket.startswith("held-") for ticket in ids):
            raise click.UsageError("a ticket looks like held-17; `review list` prints them")
        return store.answer_many(answer, ids, **waiver)
    home = DEFAULT if filters["namespace"] is None else filters["namespace"]
    found = {h.id: h for name in ids for h in store.held(namespace=home, id=name) if h.namespace == home}
    answers = iter(store.answer_many(answer, [found[name] for name in ids if name in found], **waiver))
    # An id that names nothing is not repeated, since it may be anything.
    return [
        next(answers)
        if name in found
        else Answered("", None, home, "stale", f"argument {at} is not held here")
        for at, name in enumerate(ids, start=1)
    ]


def _is_one(ids: Sequence[str], everything: bool, tickets: bool, filters: dict[str, Any]) -> bool:
    flags = {"--class": filters["sensitivity"], "--writer": filters["writer"]}
    check_choice(ids, everything, filters["namespace"], flags)
    return len(ids) == 1 and not tickets


@review.command()
@_ids_argument
@click.option("--text", help="The new text, or - for standard input.")
@version_option
@field_options
@all_option
@_tickets_option
@namespace_option
@_class_option
@_writer_option
@by_option
@reason_option
@db_option
@format_option
def approve(
    ids: tuple[str, ...],
    text: str | None,
    expected_version: int | None,
    everything: bool,
    tickets: bool,
    db: str | None,
    output: str,
    **flags: Any,
) -> None:
    """Release held memories through the gate: each with its fix, or one with these edits."""
    filters = {name: flags.pop(name) for name in ("namespace", "sensitivity", "writer")}
    edits = as_changes(given_fields({**flags, "text": text and text_or_stdin(text)}))
    one = _is_one(ids, everything, tickets, filters)
    if not one and (edits or expected_version is not None):
        raise click.UsageError("edits and --expected-version go with one ID")
    with open_store(db) as store:
        if one:
            where: dict[str, Any] = {"namespace": filters["namespace"], "expected_version": expected_version}
            report(lambda: store.approve(ids[0], **where, **edits), output)
        else:
            report_answers(_answer_many(store, "approve", ids, tickets, filters), output)


@review.command()
@_ids_argument
@version_option
@all_option
@_tickets_option
@namespace_option
@_class_option
@_writer_option
@by_option
@reason_option
@db_option
@format_option
def reject(
    ids: tuple[str, ...],
    expected_version: int | None,
    everything: bool,
    tickets: bool,
    db: str | None,
    output: str,
    **filters: Any,
) -> None:
    """Erase held memories. If an edit was held, only the edit goes."""
    one = _is_one(ids, everything, tickets, filters)
    if not one and expected_version is not None:
        raise click.UsageError("--expected-version goes with one ID")
    with open_store(db) as store:
        if one:
            erasure = store.reject(ids[0], namespace=filters["namespace"], expected_version=expected_version)
            report_erasure(erasure, "rejected", output)
        else:
            report_answers(_answer_many(store, "reject", ids, tickets, filters), output)


@review.command()
@_ids_argument
@click.option("--class", "sensitivity", metavar="CLASS", required=True, help="The class to waive.")
@all_option
@_tickets_option
@namespace_option
@_writer_option
@by_option
@reason_option
@db_option
@format_option
def waive(
    ids: tuple[str, ...], everything: bool, tickets: bool, db: str | None, output: str, **filters: Any
) -> None:
    """Call one class a false alarm in held memories. It needs --reason."""
    check_choice(ids, everything, filters["namespace"], {"--writer": filters["writer"]})
    with open_store(db) as store:
        answers = _answer_many(store, "waive", ids, tickets, filters, sensitivity=filters["sensitivity"])
    report_answers(answers, output)
