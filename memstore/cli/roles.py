"""role set, remove, list, check"""

from pathlib import Path

import click

from memstore.cli.common import db_option, echo, echo_json, echo_table, format_option, open_store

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
    from memstore.store.calls.grants import read_role

    profile = read_role(file).id
    _done(output, f"{profile} is valid", profile=profile)
