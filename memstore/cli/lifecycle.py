"""forget, find, history, rollback"""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from memstore.cli.common import (
    db_option,
    echo,
    echo_json,
    echo_table,
    format_option,
    namespace_option,
    open_store,
    shorten,
    text_or_stdin,
    tree_option,
)
from memstore.cli.decisions import report
from memstore.cli.reading import echo_memories
from memstore.times import format_time

if TYPE_CHECKING:
    from memstore.store.results import Erasure


def report_erasure(erasure: Erasure, done: str, output: str) -> None:
    """Exit 2 if it is unfinished, so that a script does not take it for done."""
    if output == "json":
        echo_json(asdict(erasure))
    else:
        echo(done)
    if not erasure.complete:
        echo(
            "unfinished: another reader keeps old pages alive; the next use of the store erases them",
            err=True,
        )
        click.get_current_context().exit(2)


@click.command()
@click.argument("memory_id", metavar="[ID]", required=False)
@click.option("--all", "everything", is_flag=True, help="Everything in --namespace and below it.")
@click.option("--expired", is_flag=True, help="What has expired, in --namespace or anywhere.")
@namespace_option
@db_option
@format_option
def forget(
    memory_id: str | None, everything: bool, expired: bool, namespace: str | None, db: str | None, output: str
) -> None:
    """Erase a memory with all its versions."""
    if (memory_id is not None) + everything + expired != 1 or (everything and namespace is None):
        raise click.UsageError("give one of an ID, --all with --namespace, or --expired")
    with open_store(db) as store:
        if memory_id is not None:
            erasure = store.forget(memory_id, namespace=namespace)
        elif expired:
            erasure = store.forget_expired(namespace="/" if namespace is None else namespace)
        else:
            erasure = store.forget_namespace(str(namespace))
    report_erasure(erasure, f"erased {erasure.count}", output)


@click.command()
@click.argument("value")
@tree_option
@db_option
@format_option
def find(value: str, namespace: str, db: str | None, output: str) -> None:
    """List the memories that hold VALUE in any version. With -, it is read from standard input."""
    with open_store(db) as store:
        memories = store.find(text_or_stdin(value), namespace=namespace)
    if output == "json":
        echo_json({"memories": [memory.to_dict() for memory in memories]})
    else:
        echo_memories(memories)


@click.command()
@click.argument("memory_id", metavar="ID")
@namespace_option
@db_option
@format_option
def history(memory_id: str, namespace: str | None, db: str | None, output: str) -> None:
    """Show every version of a memory, with values withheld."""
    with open_store(db) as store:
        versions = store.history(memory_id, namespace=namespace)
    if output == "json":
        echo_json({"versions": [version.to_dict() for version in versions]})
        return
    echo_table(
        ["version", "at", "writer", "status", "text"],
        [
            (v.version, format_time(v.updated_at), v.writer, "held" if v.held else v.status, shorten(v.text))
            for v in versions
        ],
    )


@click.command()
@click.argument("memory_id", metavar="ID")
@click.argument("version", type=int)
@namespace_option
@db_option
@format_option
def rollback(memory_id: str, version: int, namespace: str | None, db: str | None, output: str) -> None:
    """Make an earlier version the next one, through the gate."""
    with open_store(db) as store:
        report(lambda: store.rollback(memory_id, version, namespace=namespace), output)
