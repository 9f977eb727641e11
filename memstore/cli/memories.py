"""The commands that show stored memories, and those that erase them. None goes through the gate."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import astuple
from datetime import timedelta
from typing import Any

import click

from memstore.cli import options
from memstore.cli.common import echo, open_store, shorten, show, show_page, store_command, table
from memstore.model.fields import StoredMemory
from memstore.model.origins import abridged
from memstore.model.times import format_period, format_time
from memstore.store.results import Erasure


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


_filter_options = options.together(
    click.option("--since", metavar="TIME", help="Only if last changed at or after this date or time."),
    click.option("--until", metavar="TIME", help="Only if last changed before this date or time."),
    options.repeatable(
        "--where",
        metavar="KEY=VALUE",
        callback=_conditions,
        help="Only if this metadata key is or holds the value (JSON, or else text).",
    ),
)


@store_command()
@click.argument("query")
@click.option("-k", "--k", "k", type=int, default=5, help="How many hits. Default: 5.")
@click.option("--agent", metavar="NAME", help="Recall as this agent.")
@options.repeatable(
    "--clearance", metavar="CLASS", help="With --agent: a class to show, or a kind: pii:contact."
)
@options.repeatable("--reads", metavar="NS", help="With --agent: also search this namespace.")
@click.option("--namespace", metavar="NS", help="This and those below; / for all. Default: default.")
@options.flag("--trusted-only", help="Leave out what rests on text from outside.")
@_filter_options
def recall(agent: str | None, namespace: str | None, **asked: Any) -> None:
    """Find the memories that are relevant to QUERY, and say what may be done with them."""
    limits = {name: given for name in ("clearance", "reads") if (given := asked.pop(name))}
    if limits and agent is None:
        raise click.UsageError(f"--{min(limits)} goes with --agent")
    store = open_store(only_reads=True)
    if agent is None:
        found = store.recall(namespace=namespace, **asked)
    else:
        found = store.agent(agent, namespace=namespace, **limits).recall(**asked)
    hits = [
        *((f"{hit.score:.2f}", hit) for hit in found.hits),
        *(("pinned", hit) for hit in found.pinned),
        *(("policy", hit) for hit in found.policies),
    ]
    rows = [
        (why, hit.action, hit.namespace, hit.id, hit.memory.updated_at.date(), _text(hit.memory, 400))
        for why, hit in hits
    ]
    show(
        found,
        f"action: {found.action or 'none (nothing found)'}",
        (f"  {reason}" for reason in found.reasons),
        found.caveats,
        table(["score", "action", "namespace", "id", "date", "text"], rows) if rows else None,
    )


def _fields(memory: StoredMemory) -> Iterator[str]:
    for name, value in memory.to_dict().items():
        if name == "values":
            yield from (f"value: {one.ref} ({one.sensitivity}) {one.label}" for one in memory.values)
        elif value or name == "trusted":
            yield f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"


def _status(memory: StoredMemory) -> str:
    return "held" if memory.held else memory.status


def _text(memory: StoredMemory, length: int = 100) -> str:
    marks = [] if memory.trusted else [f"untrusted: {', '.join(abridged(memory.origins, 3))}"]
    if proposes := memory.proposes:  # its text does not show that it would archive or expire the memory
        also = [f"{name}={value}" for name, value in (proposes.fields or {}).items()]
        marks.append(", ".join([f"proposes to {proposes.change} {proposes.id}", *also]))
    return "".join(f"({mark}) " for mark in marks) + shorten(memory.text, length)


def _memory_table(memories: Iterable[StoredMemory]) -> Iterator[str]:
    rows = ((m.namespace, m.id, _status(m), m.writer, ",".join(m.classes), _text(m)) for m in memories)
    return table(["namespace", "id", "status", "writer", "classes", "text"], rows)


@store_command()
@options.memory
def get(memory_id: str, namespace: str | None) -> None:
    """Show a memory, with its values withheld."""
    memory = open_store(only_reads=True).get(memory_id, namespace=namespace)
    show(memory, _fields(memory))


@store_command()
@options.memory
@options.by_and_reason
def reveal(memory_id: str, namespace: str | None) -> None:
    """Show a memory with its values. It is logged."""
    memory = open_store(only_reads=True).reveal(memory_id, namespace=namespace)
    show(memory, _fields(memory))


@store_command("list")
@click.option("--status", help="active, provisional, superseded or archived.")
@click.option("--type", "memory_type", help="Only this type: context, fact, policy, ...")
@click.option("--class", "sensitivity", metavar="CLASS", help="Only memories of this class.")
@click.option("--writer", help="host, import, or an agent's name.")
@click.option("--run", help="Only what this run wrote.")
@click.option("--origin", help="Only what has this origin, or one below it.")
@options.flag("--proposed", default=None, help="Only proposed changes.")
@click.option("--limit", type=int, default=100, help="Default: 100.")
@click.option("--cursor", help="From the page before.")
@_filter_options
@options.tree
def list_memories(**filters: Any) -> None:
    """List memories by namespace and id, with values withheld."""
    page = open_store(only_reads=True).list(**filters)
    show_page("memories", page, _memory_table(page), flag="--cursor")


@store_command()
@options.memory
def history(memory_id: str, namespace: str | None) -> None:
    """Show every version of a memory, with values withheld."""
    versions = open_store(only_reads=True).history(memory_id, namespace=namespace)
    rows = ((v.version, format_time(v.updated_at), v.writer, _status(v), _text(v)) for v in versions)
    show({"versions": versions}, table(["version", "at", "writer", "status", "text"], rows))


@store_command()
@click.argument("value")
@options.tree
@options.by_and_reason
def find(value: str, namespace: str) -> None:
    """List the memories that hold VALUE in any version, and the requests and grants that do.

    With -, VALUE is read from standard input.
    """
    found = open_store(only_reads=True).find(options.text_or_stdin(value), namespace=namespace)
    memories, elsewhere = list(found), found.elsewhere
    show(
        {"memories": memories, "elsewhere": elsewhere},
        _memory_table(memories) if memories or not elsewhere else None,
        "" if memories and elsewhere else None,
        table(["kind", "id", "namespace", "why"], map(astuple, elsewhere)) if elsewhere else None,
    )


# Erasure
_force_option = options.flag("--force", help="Go ahead with an unknown namespace that resembles a known one.")


def report_erasure(erasure: Erasure, done: str) -> None:
    """Exit 2 if it is unfinished, so that a script does not take it for done."""
    show(erasure, done)
    for place in erasure.left:
        what = f"{place.kind} {place.id} in {place.namespace} is left: " if place.id else ""
        echo(f"unfinished: {what}{place.why}", err=True)
    if not erasure.complete:
        sys.exit(2)


@store_command()
@click.argument("memory_id", metavar="[ID]", required=False)
@options.flag("--all", "everything", help="Everything in --namespace and below it.")
@options.flag("--expired", help="What has expired or is past retention, in --namespace or anywhere.")
@click.option("--request", metavar="REQUEST", help="A request for approval, with its arguments.")
@click.option("--grant", metavar="GRANT", help="A grant, with its delegates.")
@options.namespace
@_force_option
@options.by_and_reason
def forget(everything: bool, expired: bool, namespace: str | None, force: bool, **ids: str | None) -> None:
    """Erase a memory with all its versions. Exit 2 if a copy of what was erased is left."""
    named = options.specified(ids)
    if len(named) + everything + expired != 1 or (everything and namespace is None):
        raise click.UsageError("give one of an ID, --all with --namespace, --expired, --request or --grant")
    store = open_store()
    if "memory_id" in named:
        erasure = store.forget(named["memory_id"], namespace=namespace)
    elif "request" in named:
        erasure = store.forget_request(named["request"])
    elif "grant" in named:
        erasure = store.forget_grant(named["grant"])
    else:
        erase = store.forget_expired if expired else store.forget_namespace
        erasure = erase(namespace="/" if namespace is None else namespace, force=force)
    counts = {"memories": erasure.count, "requests": erasure.requests, "grants": erasure.grants}
    each = ", ".join(f"{name}: {count}" for name, count in counts.items())
    done = f"erased {sum(counts.values())}" + (f" ({each})" if erasure.requests or erasure.grants else "")
    report_erasure(erasure, done)


def _read_period(text: str) -> timedelta | None:
    """Minutes are not accepted: somebody who meant months by `6m` would lose the whole namespace."""
    if span := re.fullmatch("([1-9][0-9]{0,5})([hd])", text):
        return timedelta(hours=int(span[1]) * (24 if span[2] == "d" else 1))
    if text == "none":
        return None
    raise click.UsageError("PERIOD must be days or hours, such as 30d or 12h, or `none`")


@store_command()
@click.argument("namespace", required=False)
@click.argument("period", required=False)
@_force_option
@options.by_and_reason
def retention(namespace: str | None, period: str | None, force: bool) -> None:
    """List the retention periods, or set that of NAMESPACE and those below it: 30d, 12h or none.

    It counts from a memory's last change. Later writes erase what was written under it. What was there
    before is only hidden, until `forget --expired`.
    """
    if namespace is not None and period is None:
        raise click.UsageError("give a NAMESPACE with a PERIOD, or neither to list them")
    wanted = None if period is None else _read_period(period)
    store = open_store(only_reads=namespace is None)
    past = 0 if namespace is None else store.set_retention(namespace, wanted, force=force)
    periods = store.configuration()["retention"]
    rows = [(name, format_period(each)) for name, each in periods.items()]
    show({"retention": periods}, table(["namespace", "period"], rows) if rows else "no retention periods")
    if past:
        echo(f"memories past retention: {past}; `memstore forget --expired` erases them", err=True)


@store_command()
def compact() -> None:
    """Rewrite the database, to give back the space of erased memories."""
    report_erasure(open_store().compact(), "compacted")
