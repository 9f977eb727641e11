"""requests, and the host's answers to them"""

import json

import click

from memstore.cli.authority import WHEN, read_expiry, report_grant
from memstore.cli.common import db_option, echo, echo_json, format_option, open_store


@click.group(invoke_without_command=True)
@db_option
@format_option
@click.pass_context
def requests(ctx: click.Context, db: str | None, output: str) -> None:
    """Show the calls that wait for approval, or answer one."""
    if ctx.invoked_subcommand:
        # Options given before the subcommand count as its own.
        ctx.default_map = {
            ctx.invoked_subcommand: {name: value for name, value in ctx.params.items() if value}
        }
    else:
        ctx.invoke(list_requests, db=db, output=output)


@requests.command("list")
@db_option
@format_option
def list_requests(db: str | None, output: str) -> None:
    """Show each pending call exactly, values included. It is logged."""
    with open_store(db) as store:
        pending = store.requests()
    if output == "json":
        echo_json({"requests": [request.to_dict() for request in pending]})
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
    echo(f"{len(pending)} pending")


@requests.command()
@click.argument("request_id", metavar="REQUEST")
@click.option("--expires-at", metavar="WHEN", help=f"{WHEN} Default: 1h.")
@db_option
@format_option
def approve(request_id: str, expires_at: str | None, db: str | None, output: str) -> None:
    """Allow that very call once, and print the grant's id."""
    until = None if expires_at is None else read_expiry(expires_at)
    with open_store(db) as store:
        report_grant(store.approve_request(request_id, expires_at=until), output)


@requests.command()
@click.argument("request_id", metavar="REQUEST")
@db_option
@format_option
def reject(request_id: str, db: str | None, output: str) -> None:
    """Refuse the call. The agent is told so at its next attempt."""
    with open_store(db) as store:
        store.reject_request(request_id)
    if output == "json":
        echo_json({"rejected": request_id})
    else:
        echo("rejected", request_id)
