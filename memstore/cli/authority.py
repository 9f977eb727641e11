"""grant, delegate, revoke, grants, authorize"""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from memstore.cli.common import (
    by_option,
    cursor_if_cut,
    db_option,
    echo,
    echo_json,
    echo_next_page,
    echo_table,
    format_option,
    namespace_option,
    open_store,
    read_moment,
)
from memstore.model.times import format_time

if TYPE_CHECKING:
    from memstore.authorize.grant import Grant, ListedGrant

Decorator = Callable[[Callable[..., None]], Callable[..., None]]

WHEN = "An ISO 8601 time, or from now: 90s, 30m, 8h, 7d."


def read_expiry(text: str) -> datetime:
    return read_moment(text, "--expires-at", ago=False)


def _together(*options: Decorator) -> Decorator:
    def apply(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _agent_option(*, required: bool) -> Decorator:
    return click.option(
        "--agent", "--agent-id", "agent_id", metavar="NAME", required=required, help="The agent that calls."
    )


def _path_options(*, required: bool) -> Decorator:
    return _together(
        click.option(
            "--resource",
            "--target-resource",
            "target_resource",
            metavar="PATH",
            required=required,
            help="What the call acts on.",
        ),
        click.option(
            "--scope", metavar="PATH", required=required, help="The line of work that the call belongs to."
        ),
    )


_call_options = _together(
    _agent_option(required=True),
    click.option("--action", "--action-type", "action_type", required=True, help="What the call does."),
    _path_options(required=True),
    click.option("--recipient", required=True, help="Who receives the result."),
)


def _limit_options(*, required: bool) -> Decorator:
    return _together(
        click.option("--expires-at", metavar="WHEN", required=required, help=f"{WHEN} Or `never`."),
        click.option("--namespace", metavar="NS", help="Hold only here and below."),
        click.option("--max-amount", metavar="NUMBER", help="The cap on one call."),
        click.option("--max-total", metavar="NUMBER", help="The cap on all calls together."),
        click.option("--currency", help="The currency of the caps."),
        click.option("--max-uses", type=int, metavar="N", help="The cap on the number of calls."),
    )


def grant_terms(flags: dict[str, Any]) -> dict[str, Any]:
    terms = {name: value for name, value in flags.items() if value is not None}
    if "expires_at" in terms:
        terms["expires_at"] = None if terms["expires_at"] == "never" else read_expiry(terms["expires_at"])
    return terms


def report_grant(issued: Grant, output: str) -> None:
    """The id alone, so that a script can keep it."""
    if output == "json":
        echo_json(issued.to_dict())
    else:
        echo(issued.id)


grant_options = _together(
    _call_options,
    click.option("--decision", type=click.Choice(["allow", "verify_first", "block"]), help="Default: allow."),
    _limit_options(required=True),
    click.option("--granted-by", metavar="PRINCIPAL", help="Make it this principal's exception to a role."),
    click.option("--satisfies", metavar="RULE", help="The verification rule that the exception met."),
)


@click.command()
@grant_options
@by_option
@db_option
@format_option
def grant(db: str | None, output: str, **flags: Any) -> None:
    """Decide the calls that match five fields, and print the grant's id. A PATH may end in /*."""
    with open_store(db) as store:
        report_grant(store.grant(**grant_terms(flags)), output)


@click.command()
@click.argument("grant_id", metavar="GRANT")
@_agent_option(required=True)
@_path_options(required=False)
@_limit_options(required=False)
@by_option
@db_option
@format_option
def delegate(grant_id: str, db: str | None, output: str, **flags: Any) -> None:
    """Pass a grant on to another agent, on its own terms or narrower ones."""
    with open_store(db) as store:
        report_grant(store.delegate(grant_id, **grant_terms(flags)), output)


@click.command()
@click.argument("grant_id", metavar="GRANT")
@by_option
@db_option
@format_option
def revoke(grant_id: str, db: str | None, output: str) -> None:
    """End a grant, and all that were delegated from it."""
    with open_store(db) as store:
        store.revoke(grant_id)
    if output == "json":
        echo_json({"revoked": grant_id})
    else:
        echo("revoked", grant_id)


@click.command()
@_agent_option(required=False)
@click.option("--before", metavar="GRANT", help="Only grants older than this one.")
@click.option("--limit", type=int, default=100, help="Default: 100.")
@click.option("--withheld", is_flag=True, help="Withhold the values, and log nothing.")
@by_option
@db_option
@format_option
def grants(db: str | None, output: str, **filters: Any) -> None:
    """List grants, live and dead, newest first. It is logged if one holds a value."""
    with open_store(db, only_reads=True) as store:
        listed = store.grants(**filters)
    if output == "json":
        echo_json({"grants": [each.to_dict() for each in listed], **cursor_if_cut(listed)})
        return
    headings = ["id", "state", "decision", "agent", "action", "resource", "recipient", "scope", "terms"]
    rows = [
        (
            g.id,
            g.state,
            g.decision,
            g.agent_id,
            g.action_type,
            g.target_resource,
            g.recipient,
            g.scope,
            _summary(g),
        )
        for g in listed
    ]
    echo_table(headings, rows)
    echo_next_page("--before", listed.cursor)


def _summary(g: ListedGrant) -> str:
    parts = [
        g.namespace != "/" and f"in {g.namespace}",
        g.expires_at and f"until {format_time(g.expires_at.replace(microsecond=0))}",
        g.max_amount is not None and f"up to {g.max_amount} {g.currency} a call",
        g.max_total is not None and f"{g.total} of {g.max_total} {g.currency} spent",
        g.max_uses and f"used {g.uses} of {g.max_uses}",
        g.granted_by and f"exception by {g.granted_by}",
        g.issuer and f"signed by {g.issuer}",
        g.parent_id and f"from {g.parent_id}",
    ]
    return ", ".join(part for part in parts if isinstance(part, str))


@click.command()
@_call_options
@click.option("--amount", metavar="NUMBER", help="What the call spends.")
@click.option("--currency", help="The currency of the amount.")
@click.option("--principal", help="Who instructed the agent, for its role.")
@click.option("--dry-run", is_flag=True, help="Spend nothing and log nothing.")
@namespace_option
@db_option
@format_option
def authorize(
    principal: str | None, dry_run: bool, namespace: str | None, db: str | None, output: str, **call: Any
) -> None:
    """Decide one call. Exit 1 unless it is allowed."""
    with open_store(db, only_reads=dry_run) as store:
        answer = store.authorize(call, namespace=namespace, principal=principal, dry_run=dry_run)
    if output == "json":
        echo_json(answer.to_dict())
    else:
        echo(answer.decision)
        for reason in answer.reasons:
            echo(" ", reason)
    if not answer.allowed:
        click.get_current_context().exit(1)
