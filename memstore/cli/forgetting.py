"""The commands that erase memories, now or after a time, and give back their space."""

import re
import sys
from datetime import timedelta

import click

from memstore.cli.common import by_and_reason, echo, namespace_option, open_store, show, store_command, table
from memstore.model.times import format_period
from memstore.store.results import Erasure

_force_option = click.option(
    "--force", is_flag=True, help="Go ahead with an unknown namespace that resembles a known one."
)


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
@click.option("--all", "everything", is_flag=True, help="Everything in --namespace and below it.")
@click.option(
    "--expired", is_flag=True, help="What has expired or is past retention, in --namespace or anywhere."
)
@click.option("--request", metavar="REQUEST", help="A request for approval, with its arguments.")
@click.option("--grant", metavar="GRANT", help="A grant, with its delegates.")
@namespace_option
@_force_option
@by_and_reason
def forget(
    memory_id: str | None,
    everything: bool,
    expired: bool,
    request: str | None,
    grant: str | None,
    namespace: str | None,
    force: bool,
) -> None:
    """Erase a memory with all its versions. Exit 2 if a copy of what was erased is left."""
    named = sum(name is not None for name in (memory_id, request, grant))
    if named + everything + expired != 1 or (everything and namespace is None):
        raise click.UsageError("give one of an ID, --all with --namespace, --expired, --request or --grant")
    store = open_store()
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
@by_and_reason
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
