"""What `review` and `requests` share: an answer to one item, to several, or to all that match."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import click

from memstore.cli.authority import WHEN, read_expiry, report_grant
from memstore.cli.common import (
    by_option,
    db_option,
    echo,
    echo_json,
    echo_next_page,
    echo_table,
    format_option,
    open_store,
    reason_option,
    tree_option,
)

if TYPE_CHECKING:
    from memstore.store.host import Store
    from memstore.store.results import Answered


all_option = click.option(
    "--all", "everything", is_flag=True, help="All that match, in --namespace and below it; / for anywhere."
)


def check_choice(
    ids: Sequence[str], everything: bool, namespace: str | None, filters: Mapping[str, object]
) -> None:
    """`filters` is by flag. To ignore one would answer more than was meant."""
    if bool(ids) == everything or (everything and namespace is None):
        raise click.UsageError("give one or more ids, or --all with --namespace")
    if ids and (given := [flag for flag, value in filters.items() if value is not None]):
        raise click.UsageError(f"{given[0]} goes with --all")


def report_answers(answers: Sequence[Answered], output: str) -> None:
    """Exit 1 if any was stale or failed."""
    done = sum(answer.ok for answer in answers)
    if output == "json":
        echo_json({"answers": [answer.to_dict() for answer in answers]})
    else:
        if answers:
            rows = [(a.outcome, a.namespace, a.id or a.ticket, a.message) for a in answers]
            echo_table(["outcome", "namespace", "id", "note"], rows)
        echo(f"{done} of {len(answers)} done" if answers else "nothing matches")
    if done < len(answers):
        click.get_current_context().exit(1)


# requests, and the host's answers to them
_agent_option = click.option("--agent", "agent_id", metavar="NAME", help="Only this agent's calls.")
_withheld_option = click.option("--withheld", is_flag=True, help="Withhold the values, and log nothing.")
_ids_argument = click.argument("ids", metavar="[REQUEST]...", nargs=-1)
_namespace_option = click.option("--namespace", metavar="NS", help="With --all: this and those below.")


@click.group(invoke_without_command=True)
@tree_option
@_agent_option
@_withheld_option
@by_option
@reason_option
@db_option
@format_option
@click.pass_context
def requests(ctx: click.Context, /, **options: Any) -> None:
    """Show the calls that wait for approval, or answer them."""
    if ctx.invoked_subcommand:
        # Options given before the subcommand count as its own.
        given = {name: value for name, value in options.items() if value not in (None, "/")}
        ctx.default_map = {ctx.invoked_subcommand: given}
    else:
        ctx.invoke(list_requests, **options)


@requests.command("list")
@tree_option
@_agent_option
@_withheld_option
@click.option("--after", metavar="CURSOR", help="From the page before.")
@click.option("--limit", type=int, help="Default: all.")
@by_option
@reason_option
@db_option
@format_option
def list_requests(db: str | None, output: str, **filters: Any) -> None:
    """Show each pending call exactly, oldest first, values included. It is logged."""
    with open_store(db, only_reads=True) as store:
        pending = store.requests(**filters)
    if output == "json":
        echo_json({"requests": [request.to_dict() for request in pending], "cursor": pending.cursor})
        return
    for request in pending:
        echo(f"{request.id}: {request.tool}")
        # As ASCII JSON, so that a look-alike or invisible character shows for what it is.
        echo(
            "  call:     ",
            json.dumps({name: value for name, value in request.call.items() if value is not None}),
        )
        echo("  arguments:", json.dumps(request.arguments))
        for value in request.values:
            echo("  would use:", json.dumps(value))
        for reason in request.reasons:
            echo("  waits:    ", reason)
    echo(f"{len(pending)} pending")
    echo_next_page("--after", pending.cursor)


def _is_one(ids: Sequence[str], everything: bool, filters: dict[str, Any]) -> bool:
    flags = {"--namespace": filters["namespace"], "--agent": filters["agent_id"]}
    check_choice(ids, everything, filters["namespace"], flags)
    return len(ids) == 1


def _answer_many(
    store: Store,
    answer: Literal["approve", "reject"],
    ids: Sequence[str],
    filters: dict[str, Any],
    output: str,
) -> None:
    if any(name.startswith("held-") for name in ids):
        raise click.UsageError("that is the ticket of a memory; answer it with `memstore review`")
    report_answers(store.answer_many(answer, ids or store.requests(**filters, withheld=True)), output)


@requests.command()
@_ids_argument
@click.option("--expires-at", metavar="WHEN", help=f"{WHEN} Default: 1h.")
@all_option
@_namespace_option
@_agent_option
@by_option
@reason_option
@db_option
@format_option
def approve(
    ids: tuple[str, ...],
    expires_at: str | None,
    everything: bool,
    db: str | None,
    output: str,
    **filters: Any,
) -> None:
    """Allow each very call once. For one, print the grant's id."""
    until = None if expires_at is None else read_expiry(expires_at)
    one = _is_one(ids, everything, filters)
    if until and not one:
        raise click.UsageError("--expires-at goes with one REQUEST")
    with open_store(db) as store:
        if one:
            report_grant(store.approve_request(ids[0], expires_at=until), output)
        else:
            _answer_many(store, "approve", ids, filters, output)


@requests.command()
@_ids_argument
@all_option
@_namespace_option
@_agent_option
@by_option
@reason_option
@db_option
@format_option
def reject(ids: tuple[str, ...], everything: bool, db: str | None, output: str, **filters: Any) -> None:
    """Refuse the calls. An agent is told so at its next attempt."""
    one = _is_one(ids, everything, filters)
    with open_store(db) as store:
        if not one:
            _answer_many(store, "reject", ids, filters, output)
            return
        store.reject_request(ids[0])
    if output == "json":
        echo_json({"rejected": ids[0]})
    else:
        echo("rejected", ids[0])
