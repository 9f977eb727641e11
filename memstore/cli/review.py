"""The commands for what waits on a person: `review` for held memories, and `requests` for tool calls.

Each lists its queue, and answers one item, several, or all that match. `review` alone asks about one memory
after another.
"""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import click

from memstore.admission.decision import Outcome
from memstore.authorize.call import ApprovalRequest
from memstore.cli import gate, options
from memstore.cli.common import echo, echo_lines, open_store, shorten, show, show_page, store_command, table
from memstore.cli.grants import WHEN, read_expiry, show_grant, withheld_option
from memstore.cli.memories import report_erasure
from memstore.model.actions import Verdict
from memstore.model.errors import AdmissionRefused, InvalidInput, MemoryNotFound, VersionConflict
from memstore.model.fields import StoredMemory
from memstore.model.namespaces import DEFAULT
from memstore.model.origins import abridged
from memstore.store.host import Store
from memstore.store.results import TICKET_PREFIX, Answered, HeldMemory
from memstore.values.leaves import KEYED_VALUE

_after_option = click.option("--after", metavar="CURSOR", help="From the page before.")
_all_option = options.kept_in_context(
    "--all", is_flag=True, help="All that match, in --namespace and below it; / for anywhere."
)


def _pass_options_on(ctx: click.Context, subcommand: str) -> None:
    """Options that were given before a subcommand count as its own."""
    given = {name: value for name, value in ctx.params.items() if value not in (None, "/")}
    ctx.default_map = {subcommand: given}


def _open_to_answer(*only_with_all: str) -> Store:
    """The store, if the command has ids or `--all`. To ignore a filter would answer more than was meant."""
    ctx = click.get_current_context()
    ids, everything, namespace = ctx.params["ids"], ctx.meta["--all"], ctx.params["namespace"]
    if bool(ids) == everything or (everything and namespace is None):
        raise click.UsageError("give one or more ids, or --all with --namespace")
    for option in ctx.command.params:
        if ids and option.opts[0] in only_with_all and ctx.params[str(option.name)] is not None:
            raise click.UsageError(f"{option.opts[0]} goes with --all")
    return open_store()


def _report_answers(answers: Sequence[Answered]) -> None:
    """Exit 1 if any was stale or failed."""
    done = sum(answer.ok for answer in answers)
    rows = [(a.outcome, a.namespace, a.id or a.ticket, a.message) for a in answers]
    lines = [*table(["outcome", "namespace", "id", "note"], rows), f"{done} of {len(answers)} done"]
    show({"answers": answers}, lines if answers else "nothing matches", ok=done == len(answers))


# Held memories
_PAGE = 200
_LONGEST_SHOWN = 2000
_ON_APPROVAL = {
    Outcome.ADMITTED: "releases it as it is",
    Outcome.REPAIRED: "releases it with the fix",
    Outcome.QUARANTINED: "leaves it held; edit it or waive the class",
    Outcome.REFUSED: "is refused, since no fix meets the rules; edit it or waive the class",
}

_class_option = click.option("--class", "sensitivity", metavar="CLASS", help="Only memories of this class.")
_writer_option = click.option("--writer", metavar="NAME", help="Only what this agent, or host, wrote.")
_held_filters = options.together(
    options.tree,
    _class_option,
    _writer_option,
    options.flag("--oldest-first", help="Default: by namespace and id."),
)
_selection = options.together(
    click.argument("ids", metavar="[ID]...", nargs=-1),
    _all_option,
    options.flag("--tickets", help="Each ID is a ticket from `review list`: just what was listed."),
    options.namespace,
    _writer_option,
    options.by_and_reason,
)


@store_command(cls=click.Group, invoke_without_command=True)
@_held_filters
@options.by_and_reason
@click.pass_context
def review(ctx: click.Context, /, **filters: Any) -> None:
    """Go through the quarantined memories one by one. The subcommands do the same for a script."""
    if ctx.invoked_subcommand:
        _pass_options_on(ctx, ctx.invoked_subcommand)
    elif options.wants_json():
        ctx.invoke(list_held, **filters)
    else:
        store = open_store()
        _ask_about_each(store, _all_held(store, **filters))


def _all_held(store: Store, **filters: Any) -> Iterator[HeldMemory]:
    after = None
    while page := store.held(**filters, after=after, limit=_PAGE):
        yield from page
        after = page[-1]


@store_command("list", within=review)
@_held_filters
@_after_option
@click.option("--limit", type=int, default=1000, help="Default: 1000.")
def list_held(**filters: Any) -> None:
    """List what is held and what approving would do, with values withheld."""
    queue = open_store(only_reads=True).held(**filters)
    show_page("held", queue, *map(_held_lines, queue), f"{len(queue)} held")


def _held_lines(held: HeldMemory) -> Iterator[str]:
    memory, approval = held.memory, held.on_approval
    yield f"{held.id} in {held.namespace}, by {memory.writer}, version {memory.version}"
    yield from _content_lines(memory)
    yield from gate.explanation_lines(held.decision)
    yield f" ticket: {held.ticket}"
    if approval:
        other_fix = approval.outcome is Outcome.REPAIRED and approval.fix != held.decision.fix
        yield f"approve: {_ON_APPROVAL[approval.outcome]}" + f" {json.dumps(approval.fix)}" * other_fix
    if held.once_approved and held.once_approved.state not in ("live", "held"):
        yield f"approve: no agent will recall it, since it is {held.once_approved.state}"
    if held.before:
        yield f"approve: replaces version {held.before.version}, which rejecting brings back"
        yield from _content_lines(held.before, "before")
    if held.supersedes:
        yield f"approve: retires {held.supersedes.id}"
        yield from _content_lines(held.supersedes, "retires")


def _content_lines(memory: StoredMemory, label: str = "text", most: int = _LONGEST_SHOWN) -> Iterator[str]:
    yield f"{label:>7}: {shorten(memory.text, most)}"
    if memory.metadata:
        # An item of a key-value adapter keeps its content in the metadata. Its text is only a title.
        name = "content" if memory.memory_type == KEYED_VALUE else "data"
        yield f"{name:>7}: {shorten(json.dumps(memory.metadata, ensure_ascii=False), most)}"


def _answer_held(store: Store, answer: Any, ids: Sequence[str], tickets: bool, **filters: Any) -> None:
    waiver = {"sensitivity": filters["sensitivity"]} if answer == "waive" else {}
    if not ids:
        queue = store.queue(kind="memories", **filters)
        answers = store.answer_many(answer, [one.ticket for one in queue], **waiver)
    elif tickets:
        if not all(ticket.startswith(TICKET_PREFIX) for ticket in ids):
            raise click.UsageError("a ticket looks like held-17; `review list` prints them")
        answers = store.answer_many(answer, ids, **waiver)
    else:
        home = DEFAULT if filters["namespace"] is None else filters["namespace"]
        found = {h.id: h for name in ids for h in store.held(namespace=home, id=name) if h.namespace == home}
        answers = store.answer_many(answer, [found[name] for name in ids if name in found], **waiver)
        for at, name in enumerate(ids):
            if name not in found:  # it is not printed, since it may be a value that was pasted by mistake
                answers.insert(at, Answered("", None, home, "stale", f"argument {at + 1} is not held here"))
    _report_answers(answers)


@store_command(within=review)
@gate.text_option
@options.version
@gate.field_options
@_class_option
@_selection
def approve(ids: tuple[str, ...], expected_version: int | None, tickets: bool, **flags: Any) -> None:
    """Release held memories through the gate: each with its fix, or one with these edits."""
    filters = {name: flags.pop(name) for name in ("namespace", "sensitivity", "writer")}
    edits, store = gate.given_edits(flags), _open_to_answer("--class", "--writer")
    if len(ids) == 1 and not tickets:
        which: dict[str, Any] = {"namespace": filters["namespace"], "expected_version": expected_version}
        gate.report(lambda: store.approve(ids[0], **which, **edits))
    elif edits or expected_version is not None:
        raise click.UsageError("edits and --expected-version go with one ID")
    else:
        _answer_held(store, "approve", ids, tickets, **filters)


@store_command(within=review)
@options.version
@_class_option
@_selection
def reject(ids: tuple[str, ...], expected_version: int | None, tickets: bool, **filters: Any) -> None:
    """Erase held memories. If an edit was held, only the edit goes."""
    store = _open_to_answer("--class", "--writer")
    if len(ids) == 1 and not tickets:
        erasure = store.reject(ids[0], namespace=filters["namespace"], expected_version=expected_version)
        report_erasure(erasure, "rejected")
    elif expected_version is not None:
        raise click.UsageError("--expected-version goes with one ID")
    else:
        _answer_held(store, "reject", ids, tickets, **filters)


@store_command(within=review)
@click.option("--class", "sensitivity", metavar="CLASS", required=True, help="The class to waive.")
@_selection
def waive(**selection: Any) -> None:
    """Call one class a false alarm in held memories. It needs --reason."""
    _answer_held(_open_to_answer("--writer"), "waive", **selection)


# The prompt of `memstore review`
_QUESTION = (
    "[a]pprove, [e]dit the text, [w]aive a class, [r]eject, [v]iew it whole with its values (logged), "
    "[n]ote a reason, [s]kip, [q]uit"
)


def _ask_about_each(store: Store, queue: Iterable[HeldMemory]) -> None:
    held = None
    with suppress(click.Abort):
        for held in queue:
            echo_lines(_held_lines(held))
            try:
                _ask_until_answered(store, held)
            except (MemoryNotFound, VersionConflict):
                echo("it has changed since it was shown; skipped")
    if held is None:
        echo("nothing is held")


def _ask_until_answered(store: Store, held: HeldMemory) -> None:
    reason, choices = None, click.Choice(list("aewrvnsq"))
    while (answer := click.prompt(_QUESTION, type=choices, default="s", show_choices=False)) != "s":
        if answer == "q":
            raise click.Abort
        try:
            if answer == "n":
                noted = click.prompt("reason")
                store.attributed(reason=noted)  # one that is too long is refused now
                reason = noted
            else:
                _act(store, held, answer, reason)
                if answer != "v":
                    return
        except (AdmissionRefused, InvalidInput) as error:
            echo(error)


def _act(store: Store, held: HeldMemory, answer: str, reason: str | None) -> None:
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
    # By ticket: a memory that was erased and written again while the prompt waited has the same version.
    if held.ticket not in [now.ticket for now in store.held(namespace=held.namespace, id=held.id)]:
        raise VersionConflict("the memory has changed")
    if answer == "v":
        with store.attributed(reason=reason):
            echo_lines(_content_lines(store.reveal(held.id, namespace=held.namespace), most=sys.maxsize))
    elif answer == "r":
        erasure = store.reject(held.id, **given)
        echo("rejected" if erasure.complete else "rejected; the next use of the store finishes erasing it")
    else:
        decision = store.waive(held.id, **given) if answer == "w" else store.approve(held.id, **given)
        echo_lines(gate.decision_lines(decision))


# Tool calls that wait for approval
_agent_option = click.option("--agent", "agent_id", metavar="NAME", help="Only this agent's calls.")
_request_filters = options.together(options.tree, _agent_option, withheld_option)
_request_selection = options.together(
    click.argument("ids", metavar="[REQUEST]...", nargs=-1),
    _all_option,
    click.option("--namespace", metavar="NS", help="With --all: this and those below."),
    _agent_option,
    options.by_and_reason,
)


@store_command(cls=click.Group, invoke_without_command=True)
@_request_filters
@options.by_and_reason
@click.pass_context
def requests(ctx: click.Context, /, **filters: Any) -> None:
    """Show the calls that wait for approval, or answer them."""
    if ctx.invoked_subcommand:
        _pass_options_on(ctx, ctx.invoked_subcommand)
    else:
        ctx.invoke(list_requests, **filters)


@store_command("list", within=requests)
@_request_filters
@_after_option
@click.option("--limit", type=int, help="Default: all.")
@options.by_and_reason
def list_requests(**filters: Any) -> None:
    """Show each pending call exactly, oldest first, values included. It is logged."""
    pending = open_store(only_reads=True).requests(**filters)
    show_page("requests", pending, *map(_request_lines, pending), f"{len(pending)} pending")


def _request_lines(request: ApprovalRequest) -> Iterator[str]:
    yield f"{request.id}: {request.tool}"
    call = {name: value for name, value in request.call.items() if value is not None}
    # As ASCII JSON, so that a look-alike or invisible character shows for what it is.
    yield f"  call:      {json.dumps(call)}"
    yield f"  arguments: {json.dumps(request.arguments)}"
    yield from (f"  would use: {json.dumps(value)}" for value in request.values)
    if request.origins:
        yield f"  had read:  {json.dumps(abridged(request.origins))}, in the run {request.run}"
    yield from (f"  waits:     {reason}" for reason in request.reasons)
    if request.answer_now and request.answer_now.decision is not Verdict.VERIFY_FIRST:
        yield f"  now:       {request.answer_now.summary()}"


def _answer_requests(store: Store, answer: Any, ids: Sequence[str], agent_id: Any, **filters: Any) -> None:
    if any(name.startswith(TICKET_PREFIX) for name in ids):
        raise click.UsageError("that is the ticket of a memory; answer it with `memstore review`")
    ids = ids or [one.ticket for one in store.queue(kind="calls", writer=agent_id, **filters)]
    _report_answers(store.answer_many(answer, ids))


@store_command("approve", within=requests)
@click.option("--expires-at", metavar="WHEN", help=f"{WHEN} Default: 1h.")
@_request_selection
def approve_requests(ids: tuple[str, ...], expires_at: str | None, **filters: Any) -> None:
    """Allow each of these exact calls once. For one, print the grant's id."""
    until = None if expires_at is None else read_expiry(expires_at)
    store = _open_to_answer("--namespace", "--agent")
    if len(ids) == 1:
        show_grant(store.approve_request(ids[0], expires_at=until))
    elif until:
        raise click.UsageError("--expires-at goes with one REQUEST")
    else:
        _answer_requests(store, "approve", ids, **filters)


@store_command("reject", within=requests)
@_request_selection
def reject_requests(ids: tuple[str, ...], **filters: Any) -> None:
    """Refuse the calls. An agent is told so at its next attempt."""
    store = _open_to_answer("--namespace", "--agent")
    if len(ids) == 1:
        store.reject_request(ids[0])
        show({"rejected": ids[0]}, f"rejected {ids[0]}")
    else:
        _answer_requests(store, "reject", ids, **filters)
