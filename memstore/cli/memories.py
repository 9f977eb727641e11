"""add, update, waive"""

from typing import Any

import click

from memstore.admission.decision import Decision
from memstore.cli.common import (
    by_option,
    db_option,
    format_option,
    namespace_option,
    open_or_create,
    open_store,
    text_or_stdin,
)
from memstore.cli.decisions import decide, report
from memstore.cli.fields import as_changes, field_options, given_fields
from memstore.store.host import Store

version_option = click.option(
    "--expected-version", type=int, help="Fail if the memory is at another version."
)


@click.command()
@click.argument("text")
@click.option("--id", "memory_id", help="Default: a generated one.")
@click.option("--agent", metavar="NAME", help="Write as this agent, confined, and not as the host.")
@click.option(
    "--waive", "waived", metavar="CLASS", help="Call this detected class a false alarm. Needs --reason."
)
@click.option("--reason", default="", help="Why, for the log.")
@by_option
@field_options
@namespace_option
@db_option
@format_option
def add(
    text: str,
    memory_id: str | None,
    agent: str | None,
    waived: str | None,
    reason: str,
    namespace: str | None,
    db: str | None,
    output: str,
    **flags: Any,
) -> None:
    """Write a memory through the gate. With - as TEXT, it is read from standard input."""
    if waived and agent:
        raise click.UsageError("only the host can waive; leave out --agent")
    memory = given_fields({**flags, "text": text_or_stdin(text), "id": memory_id, "namespace": namespace})

    def write(store: Store) -> Decision:
        if waived:
            return store.waive(memory, waived, reason=reason)
        writer = store if agent is None else store.agent(agent, namespace=namespace)
        return writer.add_many([memory])[0]

    with open_or_create(db, lambda trial: decide(lambda: write(trial))) as store:
        report(lambda: write(store), output)


@click.command()
@click.argument("memory_id", metavar="ID")
@click.option("--text", help="The new text, or - for standard input.")
@version_option
@field_options
@namespace_option
@db_option
@format_option
def update(
    memory_id: str,
    text: str | None,
    expected_version: int | None,
    namespace: str | None,
    db: str | None,
    output: str,
    **flags: Any,
) -> None:
    """Change the given fields of a memory, through the gate."""
    changes = as_changes(given_fields({**flags, "text": text and text_or_stdin(text)}))
    if not changes:
        raise click.UsageError("nothing to change; give --text or another field")
    with open_store(db) as store:
        report(
            lambda: store.update(
                memory_id, namespace=namespace, expected_version=expected_version, **changes
            ),
            output,
        )


@click.command()
@click.argument("memory_id", metavar="ID")
@click.argument("sensitivity", metavar="CLASS")
@click.option("--reason", required=True, help="Why, for the log.")
@by_option
@version_option
@namespace_option
@db_option
@format_option
def waive(memory_id: str, sensitivity: str, db: str | None, output: str, **given: Any) -> None:
    """Call one class of a stored or held memory a false alarm."""
    with open_store(db) as store:
        report(lambda: store.waive(memory_id, sensitivity, **given), output)
