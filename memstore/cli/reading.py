"""The commands that show memories, and change none."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import astuple
from typing import TYPE_CHECKING, Any

import click

from memstore.cli.common import (
    by_and_reason,
    id_argument,
    namespace_option,
    next_page,
    open_store,
    options,
    shorten,
    show,
    store_command,
    table,
    text_or_stdin,
    tree_option,
)
from memstore.model.times import format_time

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


_filter_options = options(
    click.option("--since", metavar="TIME", help="Only if last changed at or after this date or time."),
    click.option("--until", metavar="TIME", help="Only if last changed before this date or time."),
    click.option(
        "--where",
        multiple=True,
        metavar="KEY=VALUE",
        callback=_conditions,
        help="Only if this metadata key is or holds the value (JSON, or else text). Repeatable.",
    ),
)


@store_command()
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
def recall(agent: str | None, clearance: tuple[str, ...], namespace: str | None, **asked: Any) -> None:
    """Find the memories that are relevant to QUERY, and say what may be done with them."""
    if clearance and agent is None:
        raise click.UsageError("--clearance goes with --agent")
    store = open_store(only_reads=True)
    if agent is None:
        found = store.recall(namespace=namespace, **asked)
    else:
        found = store.agent(agent, namespace=namespace, clearance=clearance).recall(**asked)
    hits = [
        *((f"{hit.score:.2f}", hit) for hit in found.hits),
        *(("pinned", hit) for hit in found.pinned),
        *(("policy", hit) for hit in found.policies),
    ]
    rows = [
        (why, hit.action, hit.namespace, hit.id, hit.memory.updated_at.date(), shorten(hit.text, 400))
        for why, hit in hits
    ]
    show(
        found,
        f"action: {found.action or 'none (nothing found)'}",
        (f"  {reason}" for reason in found.reasons),
        table(["score", "action", "namespace", "id", "date", "text"], rows) if rows else None,
    )


def _fields(memory: StoredMemory) -> Iterator[str]:
    for name, value in memory.to_dict().items():
        if name == "values":
            yield from (f"value: {one.ref} ({one.sensitivity}) {one.label}" for one in memory.values)
        elif value:
            yield f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"


def _status(memory: StoredMemory) -> str:
    return "held" if memory.held else memory.status


def _memory_table(memories: Iterable[StoredMemory]) -> Iterator[str]:
    rows = ((m.namespace, m.id, _status(m), m.writer, ",".join(m.classes), shorten(m.text)) for m in memories)
    return table(["namespace", "id", "status", "writer", "classes", "text"], rows)


@store_command()
@id_argument
@namespace_option
def get(memory_id: str, namespace: str | None) -> None:
    """Show a memory, with its values withheld."""
    memory = open_store(only_reads=True).get(memory_id, namespace=namespace)
    show(memory, _fields(memory))


@store_command()
@id_argument
@namespace_option
@by_and_reason
def reveal(memory_id: str, namespace: str | None) -> None:
    """Show a memory with its values. It is logged."""
    memory = open_store(only_reads=True).reveal(memory_id, namespace=namespace)
    show(memory, _fields(memory))


@store_command("list")
@click.option("--status", help="active, provisional, superseded or archived.")
@click.option("--type", "memory_type", help="Only this type: context, fact, policy, ...")
@click.option("--class", "sensitivity", metavar="CLASS", help="Only memories of this class.")
@click.option("--writer", help="host, import, or an agent's name.")
@click.option("--limit", type=int, default=100, help="Default: 100.")
@click.option("--cursor", help="From the page before.")
@_filter_options
@tree_option
def list_memories(**filters: Any) -> None:
    """List memories by namespace and id, with values withheld."""
    page = open_store(only_reads=True).list(**filters)
    show(
        {"memories": page.items, "cursor": page.cursor},
        _memory_table(page),
        next_page("--cursor", page.cursor),
    )


@store_command()
@id_argument
@namespace_option
def history(memory_id: str, namespace: str | None) -> None:
    """Show every version of a memory, with values withheld."""
    versions = open_store(only_reads=True).history(memory_id, namespace=namespace)
    rows = ((v.version, format_time(v.updated_at), v.writer, _status(v), shorten(v.text)) for v in versions)
    show({"versions": versions}, table(["version", "at", "writer", "status", "text"], rows))


@store_command()
@click.argument("value")
@tree_option
@by_and_reason
def find(value: str, namespace: str) -> None:
    """List the memories that hold VALUE in any version, and the requests and grants that do.

    With -, VALUE is read from standard input.
    """
    found = open_store(only_reads=True).find(text_or_stdin(value), namespace=namespace)
    memories, elsewhere = list(found), found.elsewhere
    show(
        {"memories": memories, "elsewhere": elsewhere},
        _memory_table(memories) if memories or not elsewhere else None,
        "" if memories and elsewhere else None,
        table(["kind", "id", "namespace", "why"], map(astuple, elsewhere)) if elsewhere else None,
    )
