"""issuer keygen, trust, list, drop and sign; accept"""

from pathlib import Path
from typing import Any

import click

from memstore.cli.authority import grant_options, grant_terms, report_grant
from memstore.cli.common import (
    db_option,
    echo,
    echo_json,
    echo_table,
    format_option,
    guard_output,
    open_store,
    text_or_stdin,
    write_private_file,
)
from memstore.files import read_text
from memstore.model.errors import InvalidInput

_path = click.Path(path_type=Path)
_LARGEST_KEY_FILE = 16_384
_audience_option = click.option(
    "--audience", required=True, help="The name of the store that tokens are for."
)


@click.group()
def issuer() -> None:
    """Trust a service that signs grants elsewhere, or be one."""


@issuer.command()
@click.argument("private_key_file", type=_path, callback=guard_output)
@click.argument("public_key_file", type=_path, callback=guard_output)
def keygen(private_key_file: Path, public_key_file: Path) -> None:
    """Write a new Ed25519 key pair to two new files."""
    from memstore.authorize.issuer import new_key_pair

    if private_key_file == public_key_file or private_key_file.exists() or public_key_file.exists():
        raise InvalidInput("name two files that do not exist yet")
    for file, key in zip((private_key_file, public_key_file), new_key_pair(), strict=True):
        write_private_file(file, key)
    echo(f"wrote {private_key_file}, which signs, and {public_key_file}, which a store trusts")


@issuer.command()
@click.argument("name")
@click.argument("public_key_file", type=_path)
@_audience_option
@click.option(
    "--max-age", type=int, default=300, metavar="SECONDS", help="Refuse an older token. Default: 300."
)
@click.option("--agent", "agent_id", multiple=True, metavar="NAME", help="Only for this agent. Repeatable.")
@click.option("--action", "action_type", multiple=True, help="Only for this action. Repeatable.")
@click.option(
    "--resource", "target_resource", multiple=True, metavar="PATH", help="Only within this. Repeatable."
)
@click.option("--recipient", multiple=True, help="Only towards this recipient. Repeatable.")
@click.option("--scope", multiple=True, metavar="PATH", help="Only within this. Repeatable.")
@click.option(
    "--granted-by", multiple=True, metavar="PRINCIPAL", help="May give this one's exceptions to a role."
)
@click.option("--namespace", metavar="NS", help="Only here and below.")
@click.option("--max-amount", metavar="NUMBER", help="Each grant must cap one call at this or less.")
@click.option("--max-total", metavar="NUMBER", help="Each grant must cap its calls together at this or less.")
@click.option("--currency", help="The currency of the caps.")
@click.option("--max-uses", type=int, metavar="N", help="Each grant must be for so many calls or fewer.")
@click.option("--max-lifetime", type=int, metavar="SECONDS", help="Each grant must expire within this.")
@db_option
@format_option
def trust(name: str, public_key_file: Path, db: str | None, output: str, **flags: Any) -> None:
    """Accept the grants that a key signs, within these limits."""
    given = {flag: value for flag, value in flags.items() if value not in (None, ())}
    with open_store(db) as store:
        trusted = store.trust_issuer(name, read_text(public_key_file, _LARGEST_KEY_FILE), **given)
    if output == "json":
        echo_json(trusted.to_dict())
    else:
        echo("trusted", name)


@issuer.command("list")
@db_option
@format_option
def list_issuers(db: str | None, output: str) -> None:
    """List the trusted issuers. JSON gives their keys too."""
    with open_store(db, only_reads=True) as store:
        trusted = store.issuers()
    if output == "json":
        echo_json({"issuers": [one.to_dict() for one in trusted]})
        return
    rows = []
    for one in trusted:
        limits = one.model_dump(
            mode="json", exclude_defaults=True, exclude={"name", "public_key", "audience"}
        )
        rows.append((one.name, one.audience, ", ".join(f"{name} {value}" for name, value in limits.items())))
    echo_table(["issuer", "audience", "limits"], rows)


@issuer.command()
@click.argument("name")
@db_option
@format_option
def drop(name: str, db: str | None, output: str) -> None:
    """Stop trusting an issuer, and revoke all that it allowed."""
    with open_store(db) as store:
        store.drop_issuer(name)
    if output == "json":
        echo_json({"dropped": name})
    else:
        echo("dropped", name)


@issuer.command()
@click.argument("name")
@click.argument("private_key_file", type=_path)
@_audience_option
@click.option("--valid-for", type=int, default=300, metavar="SECONDS", help="The token's life. Default: 300.")
@grant_options
def sign(name: str, private_key_file: Path, audience: str, valid_for: int, **flags: Any) -> None:
    """Print a token for a grant, as the issuer NAME. It needs no store."""
    from memstore.authorize.issuer import sign_grant

    key = read_text(private_key_file, _LARGEST_KEY_FILE)
    echo(sign_grant(grant_terms(flags), key, issuer=name, audience=audience, valid_for=valid_for))


@click.command()
@click.argument("token")
@db_option
@format_option
def accept(token: str, db: str | None, output: str) -> None:
    """Save the grant in a signed token, and print its id. With - as TOKEN, it is read from standard input."""
    with open_store(db) as store:
        report_grant(store.accept_grant(text_or_stdin(token)), output)


# role set, remove, list, check
_file_argument = click.argument("file", type=click.Path(path_type=Path))


def _done(output: str, message: str, **result: object) -> None:
    if output == "json":
        echo_json(result)
    else:
        echo(message)


@click.group()
def role() -> None:
    """Hold agents to role profiles, which challenge calls that are authorized but outside the role."""


@role.command("set")
@click.argument("agent")
@_file_argument
@db_option
@format_option
def set_role(agent: str, file: Path, db: str | None, output: str) -> None:
    """Save a copy of a YAML or JSON profile as the agent's role. Later edits of the file change nothing."""
    with open_store(db) as store:
        store.set_role(agent, file)
        profile = store.roles()[agent].id
    _done(output, f"{agent} has the role {profile}", agent_id=agent, profile=profile)


@role.command()
@click.argument("agent")
@db_option
@format_option
def remove(agent: str, db: str | None, output: str) -> None:
    """Lift the agent's role."""
    with open_store(db) as store:
        store.set_role(agent, None)
    _done(output, f"{agent} has no role", agent_id=agent, profile=None)


@role.command("list")
@db_option
@format_option
def list_roles(db: str | None, output: str) -> None:
    """List the agents that have a role. JSON gives the whole profiles."""
    with open_store(db, only_reads=True) as store:
        roles = store.roles()
    if output == "json":
        echo_json({"roles": {agent: profile.to_dict() for agent, profile in roles.items()}})
    else:
        echo_table(
            ["agent", "role", "purpose"], [(agent, each.id, each.purpose) for agent, each in roles.items()]
        )


@role.command()
@_file_argument
@format_option
def check(file: Path, output: str) -> None:
    """Check a profile without a store."""
    from memstore.store.grants import read_role

    profile = read_role(file).id
    _done(output, f"{profile} is valid", profile=profile)
