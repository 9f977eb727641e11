"""forget, find, retention, history, rollback"""

from __future__ import annotations

import re
from dataclasses import asdict, astuple
from datetime import timedelta
from typing import TYPE_CHECKING

import click

from memstore.cli.common import (
    by_option,
    db_option,
    echo,
    echo_json,
    echo_table,
    force_option,
    format_option,
    namespace_option,
    open_store,
    reason_option,
    shorten,
    text_or_stdin,
    tree_option,
)
from memstore.cli.memories import report
from memstore.cli.reading import echo_memories
from memstore.model.times import format_period, format_time

if TYPE_CHECKING:
    from memstore.store.results import Erasure


def report_erasure(erasure: Erasure, done: str, output: str) -> None:
    """Exit 2 if it is unfinished, so that a script does not take it for done."""
    if output == "json":
        echo_json(asdict(erasure))
    else:
        echo(done)
    for place in erasure.left:
        what = f"{place.kind} {place.id} in {place.namespace} is left: " if place.id else ""
        echo(f"unfinished: {what}{place.why}", err=True)
    if not erasure.complete:
        click.get_current_context().exit(2)


@click.command()
@click.argument("memory_id", metavar="[ID]", required=False)
@click.option("--all", "everything", is_flag=True, help="Everything in --namespace and below it.")
@click.option(
    "--expired", is_flag=True, help="What has expired or is past retention, in --namespace or anywhere."
)
@click.option("--request", metavar="REQUEST", help="A request for approval, with its arguments.")
@click.option("--grant", metavar="GRANT", help="A grant, with its delegates.")
@namespace_option
@force_option
@by_option
@reason_option
@db_option
@format_option
def forget(
    memory_id: str | None,
    everything: bool,
    expired: bool,
    request: str | None,
    grant: str | None,
    namespace: str | None,
    force: bool,
    db: str | None,
    output: str,
) -> None:
    """Erase a memory with all its versions. Exit 2 if a copy of what was erased is left."""
    named = sum(name is not None for name in (memory_id, request, grant))
    if named + everything + expired != 1 or (everything and namespace is None):
        raise click.UsageError("give one of an ID, --all with --namespace, --expired, --request or --grant")
    with open_store(db) as store:
        if memory_id is not None:
            erasure = store.forget(memory_id, namespace=namespace)
        elif request is not None:
            erasure = store.forget_request(request)
        elif grant is not None:
            erasure = store.forget_grant(grant)
        elif expired:
            erasure = store.forget_expired(namespace="/" if namespace is None else namespace, force=force)
        else:
            erasure = store.forget_namespace(str(namespace), force=force)
    counts = {"memories": erasure.count, "requests": erasure.requests, "grants": erasure.grants}
    each = ", ".join(f"{name}: {count}" for name, count in counts.items())
    done = f"erased {sum(counts.values())}" + (f" ({each})" if erasure.requests or erasure.grants else "")
    report_erasure(erasure, done, output)


@click.command()
@click.argument("value")
@tree_option
@by_option
@reason_option
@db_option
@format_option
def find(value: str, namespace: str, db: str | None, output: str) -> None:
    """List the memories that hold VALUE in any version, and the requests and grants that do.

    With -, VALUE is read from standard input.
    """
    with open_store(db, only_reads=True) as store:
        found = store.find(text_or_stdin(value), namespace=namespace)
    if output == "json":
        memories = [memory.to_dict() for memory in found]
        echo_json({"memories": memories, "elsewhere": list(map(asdict, found.elsewhere))})
        return
    if len(found) or not found:
        echo_memories(found)
    if len(found) and found.elsewhere:
        echo()
    if found.elsewhere:
        echo_table(["kind", "id", "namespace", "why"], map(astuple, found.elsewhere))


def _read_period(text: str) -> timedelta | None:
    """No minutes: whoever takes `6m` for months would lose all of the namespace."""
    if span := re.fullmatch("([1-9][0-9]{0,5})([hd])", text):
        return timedelta(hours=int(span[1]) * (24 if span[2] == "d" else 1))
    if text == "none":
        return None
    raise click.UsageError("PERIOD must be days or hours, such as 30d or 12h, or `none`")


@click.command()
@click.argument("namespace", required=False)
@click.argument("period", required=False)
@force_option
@by_option
@reason_option
@db_option
@format_option
def retention(namespace: str | None, period: str | None, force: bool, db: str | None, output: str) -> None:
    """List the retention periods, or set that of NAMESPACE and those below it: 30d, 12h or none.

    It counts from a memory's last change. Later writes erase what was written under it. What was there
    before is only hidden, until `forget --expired`.
    """
    if namespace is not None and period is None:
        raise click.UsageError("give a NAMESPACE with a PERIOD, or neither to list them")
    wanted = None if period is None else _read_period(period)
    with open_store(db, only_reads=namespace is None) as store:
        past = 0 if namespace is None else store.set_retention(namespace, wanted, force=force)
        periods = store.configuration()["retention"]
    if output == "json":
        echo_json({"retention": periods})
    elif periods:
        echo_table(["namespace", "period"], ((name, format_period(each)) for name, each in periods.items()))
    else:
        echo("no retention periods")
    if past:
        echo(f"memories past retention: {past}; `memstore forget --expired` erases them", err=True)


@click.command()
@click.argument("memory_id", metavar="ID")
@namespace_option
@db_option
@format_option
def history(memory_id: str, namespace: str | None, db: str | None, output: str) -> None:
    """Show every version of a memory, with values withheld."""
    with open_store(db, only_reads=True) as store:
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
@by_option
@reason_option
@db_option
@format_option
def rollback(memory_id: str, version: int, namespace: str | None, db: str | None, output: str) -> None:
    """Make an earlier version the next one, through the gate."""
    with open_store(db) as store:
        report(lambda: store.rollback(memory_id, version, namespace=namespace), output)
