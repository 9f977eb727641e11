"""The commands that say which tool calls an agent may make: grants, their signed form, and roles."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from memstore.authorize.grant import Grant, ListedGrant
from memstore.cli import options
from memstore.cli.common import echo, open_store, show, show_page, store_command, table
from memstore.cli.options import PATH, guard_output
from memstore.files import read_text, write_private_file
from memstore.model.errors import InvalidInput
from memstore.model.times import format_time
from memstore.store import lazy

WHEN = "An ISO 8601 time, or from now: 90s, 30m, 8h, 7d."
_LARGEST_KEY_FILE = 16_384
read_expiry = partial(options.read_moment, name="--expires-at", ago=False)

# Each of these is required by some commands and not by others.
_agent_option = partial(options.field, "--agent", "agent_id", metavar="NAME", help="The agent that calls.")
_resource_option = partial(
    options.field, "--resource", "target_resource", metavar="PATH", help="What the call acts on."
)
_scope_option = partial(click.option, "--scope", metavar="PATH", help="The call's line of work.")
_expiry_option = partial(click.option, "--expires-at", metavar="WHEN", help=f"{WHEN} Or `never`.")

_call_options = options.together(
    _agent_option(required=True),
    options.field("--action", "action_type", required=True, help="What the call does."),
    _resource_option(required=True),
    _scope_option(required=True),
    click.option("--recipient", required=True, help="Who receives the result."),
)
_limit_options = options.together(
    click.option("--namespace", metavar="NS", help="Hold only here and below."),
    click.option("--max-amount", metavar="NUMBER", help="The cap on one call."),
    click.option("--max-total", metavar="NUMBER", help="The cap on all calls together."),
    click.option("--currency", help="The currency of the caps."),
    click.option("--max-uses", type=int, metavar="N", help="The cap on the number of calls."),
    options.flag("--trusted-only", default=None, help="Serve only a run that is clean."),
)
_grant_options = options.together(
    _call_options,
    click.option("--decision", type=click.Choice(["allow", "verify_first", "block"]), help="Default: allow."),
    _expiry_option(required=True),
    _limit_options,
    click.option("--granted-by", metavar="PRINCIPAL", help="Make it this principal's exception to a role."),
    click.option("--satisfies", metavar="RULE", help="The verification rule that the exception met."),
)

withheld_option = options.flag("--withheld", help="Withhold the values, and log nothing.")


def _terms(flags: dict[str, Any]) -> dict[str, Any]:
    terms = options.specified(flags)
    if "expires_at" in terms:
        terms["expires_at"] = None if terms["expires_at"] == "never" else read_expiry(terms["expires_at"])
    return terms


def show_grant(issued: Grant) -> None:
    """As text it is the id alone, so that a script can keep it."""
    show(issued, issued.id)


@store_command()
@_grant_options
@options.by
def grant(**flags: Any) -> None:
    """Decide the calls that match five fields, and print the grant's id. A PATH may end in /*."""
    show_grant(open_store().grant(**_terms(flags)))


@store_command()
@click.argument("grant_id", metavar="GRANT")
@_agent_option(required=True)
@_resource_option()
@_scope_option()
@_expiry_option()
@_limit_options
@options.by
def delegate(grant_id: str, **flags: Any) -> None:
    """Pass a grant on to another agent, on its own terms or narrower ones."""
    show_grant(open_store().delegate(grant_id, **_terms(flags)))


@store_command()
@click.argument("grant_id", metavar="GRANT")
@options.by
def revoke(grant_id: str) -> None:
    """End a grant, and all that were delegated from it."""
    changed = open_store().revoke(grant_id)
    show({"revoked": grant_id}, f"revoked {grant_id}" if changed else f"{grant_id} was revoked already")


@store_command()
@_agent_option()
@click.option("--before", metavar="GRANT", help="Only grants older than this one.")
@click.option("--limit", type=int, default=100, help="Default: 100.")
@withheld_option
@options.by
def grants(**filters: Any) -> None:
    """List grants, live and dead, newest first. It is logged if one holds a value."""
    listed = open_store(only_reads=True).grants(**filters)
    headings = ["id", "state", "decision", "agent", "action", "resource", "recipient", "scope", "terms"]
    show_page("grants", listed, table(headings, map(_cells, listed)), flag="--before", terse=True)


def _cells(g: ListedGrant) -> tuple[object, ...]:
    call = g.agent_id, g.action_type, g.target_resource, g.recipient, g.scope
    terms = [
        g.namespace != "/" and f"in {g.namespace}",
        g.expires_at and f"until {format_time(g.expires_at.replace(microsecond=0))}",
        g.max_amount is not None and f"up to {g.max_amount} {g.currency} a call",
        g.max_total is not None and f"{g.total} of {g.max_total} {g.currency} spent",
        *(f"{sum} {currency} spent" for currency, sum in g.spent.items() if g.max_total is None),
        f"used {g.uses} of {g.max_uses}" if g.max_uses else g.uses and g.total is None and f"used {g.uses}",
        g.approved_call and f"for {g.approved_call}",
        g.trusted_only and "clean runs only",
        g.granted_by and f"exception by {g.granted_by}",
        g.issuer and f"signed by {g.issuer}",
        g.parent_id and f"from {g.parent_id}",
    ]
    return g.id, g.state, g.decision, *call, ", ".join(term for term in terms if isinstance(term, str))


@store_command()
@_call_options
@click.option("--amount", metavar="NUMBER", help="What the call spends.")
@click.option("--currency", help="The currency of the amount.")
@click.option("--principal", help="Who instructed the agent, for its role.")
@options.flag("--dry-run", help="Spend nothing and log nothing.")
@options.namespace
def authorize(principal: str | None, dry_run: bool, namespace: str | None, **call: Any) -> None:
    """Decide one call. Exit 1 unless it is allowed."""
    store = open_store(only_reads=dry_run)
    answer = store.authorize(call, namespace=namespace, principal=principal, dry_run=dry_run)
    show(answer, answer.decision, (f"  {reason}" for reason in answer.reasons), ok=answer.allowed)


# Grants that another service signs
_audience_option = click.option("--audience", required=True, help="The store that tokens are for, by name.")


@click.group()
def issuer() -> None:
    """Trust a service that signs grants elsewhere, or be one."""


@issuer.command()
@click.argument("private_key_file", type=PATH, callback=guard_output)
@click.argument("public_key_file", type=PATH, callback=guard_output)
def keygen(private_key_file: Path, public_key_file: Path) -> None:
    """Write a new Ed25519 key pair to two new files."""
    from memstore.authorize.issuer import new_key_pair

    if private_key_file == public_key_file or private_key_file.exists() or public_key_file.exists():
        raise InvalidInput("name two files that do not exist yet")
    for file, key in zip((private_key_file, public_key_file), new_key_pair(), strict=True):
        write_private_file(file, key)
    echo(f"wrote {private_key_file}, which signs, and {public_key_file}, which a store trusts")


@store_command(within=issuer)
@click.argument("name")
@click.argument("public_key_file", type=PATH)
@_audience_option
@click.option("--max-age", default=300, metavar="SECONDS", help="Refuse an older token. Default: 300.")
@options.repeatable("--agent", "agent_id", metavar="NAME", help="Only for this agent.")
@options.repeatable("--action", "action_type", help="Only for this action.")
@options.repeatable("--resource", "target_resource", metavar="PATH", help="Only within this.")
@options.repeatable("--recipient", help="Only towards this recipient.")
@options.repeatable("--scope", metavar="PATH", help="Only within this.")
@options.repeatable("--granted-by", metavar="PRINCIPAL", help="May give this one's exceptions to a role.")
@click.option("--namespace", metavar="NS", help="Only here and below.")
@click.option("--max-amount", metavar="NUMBER", help="Each grant must cap one call at this or less.")
@click.option("--max-total", metavar="NUMBER", help="Each grant must cap its calls together at this or less.")
@click.option("--currency", help="The currency of the caps.")
@click.option("--max-uses", type=int, metavar="N", help="Each grant must be for so many calls or fewer.")
@click.option("--max-lifetime", type=int, metavar="SECONDS", help="Each grant must expire within this.")
def trust(name: str, public_key_file: Path, **flags: Any) -> None:
    """Accept the grants that a key signs, within these limits."""
    key = read_text(public_key_file, _LARGEST_KEY_FILE)
    show(open_store().trust_issuer(name, key, **options.specified(flags)), f"trusted {name}")


@store_command("list", within=issuer)
def list_issuers() -> None:
    """List the trusted issuers. JSON gives their keys too."""
    trusted, rows = open_store(only_reads=True).issuers(), []
    for one in trusted:
        limits = one.model_dump(mode="json", exclude_defaults=True, exclude={"public_key"})
        who = limits.pop("name"), limits.pop("audience")
        rows.append((*who, ", ".join(f"{name} {value}" for name, value in limits.items())))
    show({"issuers": trusted}, table(["issuer", "audience", "limits"], rows))


@store_command(within=issuer)
@click.argument("name")
def drop(name: str) -> None:
    """Stop trusting an issuer, and revoke all that it allowed."""
    open_store().drop_issuer(name)
    show({"dropped": name}, f"dropped {name}")


@issuer.command()
@click.argument("name")
@click.argument("private_key_file", type=PATH)
@_audience_option
@click.option("--valid-for", type=int, default=300, metavar="SECONDS", help="The token's life. Default: 300.")
@_grant_options
def sign(name: str, private_key_file: Path, audience: str, valid_for: int, **flags: Any) -> None:
    """Print a token for a grant, as the issuer NAME. It needs no store."""
    from memstore.authorize.issuer import sign_grant

    key = read_text(private_key_file, _LARGEST_KEY_FILE)
    echo(sign_grant(_terms(flags), key, issuer=name, audience=audience, valid_for=valid_for))


@store_command()
@click.argument("token")
def accept(token: str) -> None:
    """Save the grant in a signed token, and print its id. With - as TOKEN, it is read from standard input."""
    show_grant(open_store().accept_grant(options.text_or_stdin(token)))


# Roles
@click.group()
def role() -> None:
    """Hold agents to role profiles, which challenge calls that are authorized but outside the role."""


@store_command("set", within=role)
@click.argument("agent")
@click.argument("file", type=PATH)
def set_role(agent: str, file: Path) -> None:
    """Save a copy of a YAML or JSON profile as the agent's role. Later edits of the file change nothing."""
    store = open_store()
    store.set_role(agent, file)
    profile = store.roles()[agent].id
    show({"agent_id": agent, "profile": profile}, f"{agent} has the role {profile}")


@store_command(within=role)
@click.argument("agent")
def remove(agent: str) -> None:
    """Lift the agent's role."""
    open_store().set_role(agent, None)
    show({"agent_id": agent, "profile": None}, f"{agent} has no role")


@store_command("list", within=role)
def list_roles() -> None:
    """List the agents that have a role. JSON gives the whole profiles."""
    roles = open_store(only_reads=True).roles()
    rows = ((agent, profile.id, profile.purpose) for agent, profile in roles.items())
    show({"roles": roles}, table(["agent", "role", "purpose"], rows))


@role.command()
@click.argument("file", type=PATH)
@options.format
def check(file: Path) -> None:
    """Check a profile without a store."""
    profile = lazy.grants.read_role(file).id
    show({"profile": profile}, f"{profile} is valid")
