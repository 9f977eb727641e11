"""recall, get, reveal, list"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import click

from memstore.cli.common import (
    by_option,
    db_option,
    echo,
    echo_json,
    echo_next_page,
    echo_table,
    format_option,
    namespace_option,
    open_store,
    reason_option,
    shorten,
    tree_option,
)

if TYPE_CHECKING:
    from memstore.model.fields import StoredMemory


def _conditions(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    conditions = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key and equals) or key in conditions:
            raise click.BadParameter("give KEY=VALUE, and each key once")
        try:
            conditions[key] = json.loads(value)
        except (ValueError, RecursionError):
            conditions[key] = value
    return conditions


def _filter_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option(
            "--where",
            multiple=True,
            metavar="KEY=VALUE",
            callback=_conditions,
            help="Only if this metadata key is or holds the value (JSON, or else text). Repeatable.",
        ),
        click.option("--until", metavar="TIME", help="Only if last changed before this date or time."),
        click.option("--since", metavar="TIME", help="Only if last changed at or after this date or time."),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("query")
@click.option("-k", "--k", "k", type=int, default=5, help="How many hits. Default: 5.")
@click.option("--agent", metavar="NAME", help="Recall as this agent.")
@click.option(
    "--clearance",
    multiple=True,
    metavar="CLASS",
    help="With --agent: show this class's values, or one kind's: pii:contact.",
)
@click.option("--namespace", metavar="NS", help="This and those below; / for all. Default: default.")
@_filter_options
@db_option
@format_option
def recall(
    query: str,
    k: int,
    agent: str | None,
    clearance: tuple[str, ...],
    namespace: str | None,
    db: str | None,
    output: str,
    **filters: Any,
) -> None:
    """Find the memories that are relevant to QUERY, and say what may be done with them."""
    if clearance and agent is None:
        raise click.UsageError("--clearance goes with --agent")
    with open_store(db, only_reads=True) as store:
        if agent is None:
            found = store.recall(query, k, namespace=namespace, **filters)
        else:
            found = store.agent(agent, namespace=namespace, clearance=clearance).recall(query, k, **filters)
    if output == "json":
        echo_json(found.to_dict())
        return
    echo("action:", found.action or "none (nothing found)")
    for reason in found.reasons:
        echo("  " + reason)
    rows = [
        *((f"{hit.score:.2f}", hit) for hit in found.hits),
        *(("pinned", hit) for hit in found.pinned),
        *(("policy", hit) for hit in found.policies),
    ]
    if rows:
        echo_table(
            ["score", "action", "namespace", "id", "date", "text"],
            [
                (
                    why,
                    hit.action,
                    hit.namespace,
                    hit.id,
                    str(hit.memory.updated_at.date()),
                    shorten(hit.text, 400),
                )
                for why, hit in rows
            ],
        )


def _echo_memory(memory: StoredMemory, output: str) -> None:
    if output == "json":
        echo_json(memory.to_dict())
        return
    for name, value in memory.to_dict().items():
        if name == "values":
            for one in memory.values:
                echo("value:", one.ref, f"({one.sensitivity})", one.label)
        elif value:
            echo(f"{name}:", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def echo_memories(memories: Iterable[StoredMemory]) -> None:
    echo_table(
        ["namespace", "id", "status", "writer", "classes", "text"],
        [
            (
                m.namespace,
                m.id,
                "held" if m.held else m.status,
                m.writer,
                ",".join(m.classes),
                shorten(m.text),
            )
            for m in memories
        ],
    )


@click.command()
@click.argument("memory_id", metavar="ID")
@namespace_option
@db_option
@format_option
def get(memory_id: str, namespace: str | None, db: str | None, output: str) -> None:
    """Show a memory, with its values withheld."""
    with open_store(db, only_reads=True) as store:
        _echo_memory(store.get(memory_id, namespace=namespace), output)


@click.command()
@click.argument("memory_id", metavar="ID")
@namespace_option
@by_option
@reason_option
@db_option
@format_option
def reveal(memory_id: str, namespace: str | None, db: str | None, output: str) -> None:
    """Show a memory with its values. It is logged."""
    with open_store(db, only_reads=True) as store:
        _echo_memory(store.reveal(memory_id, namespace=namespace), output)


@click.command("list")
@click.option("--status", help="active, provisional, superseded or archived.")
@click.option("--type", "memory_type", help="Only this type: context, fact, policy, ...")
@click.option("--class", "sensitivity", metavar="CLASS", help="Only memories of this class.")
@click.option("--writer", help="host, import, or an agent's name.")
@click.option("--limit", type=int, default=100, help="Default: 100.")
@click.option("--cursor", help="From the page before.")
@_filter_options
@tree_option
@db_option
@format_option
def list_memories(db: str | None, output: str, **filters: Any) -> None:
    """List memories by namespace and id, with values withheld."""
    with open_store(db, only_reads=True) as store:
        page = store.list(**filters)
    if output == "json":
        echo_json({"memories": [memory.to_dict() for memory in page], "cursor": page.cursor})
        return
    echo_memories(page)
    echo_next_page("--cursor", page.cursor)
