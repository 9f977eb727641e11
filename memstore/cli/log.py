"""The commands that show what a store has been doing: its counts, and its log of decisions."""

import json
import os
import select
import sys
import time
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any, Literal

import click

from memstore.cli.common import (
    echo,
    next_page,
    open_store,
    read_moment,
    show,
    specified,
    store_command,
    table,
    tree_option,
    wants_json,
)
from memstore.model.errors import InvalidInput
from memstore.model.times import format_time
from memstore.storage.log import EVENTS, OUTCOMES, LogEntry
from memstore.store.host import Store

_DIGESTS = ("digest", "digests", "replaced", "revision")
_HEADINGS = ["seq", "at", "event", "outcome", "actor", "namespace", "id", "classes", "detail"]
_POLL_SECONDS = 0.25
_since_option = click.option(
    "--since",
    metavar="WHEN",
    callback=lambda _, __, text: None if text is None else read_moment(text, "--since", ago=True),
    help="Only from then on. An ISO 8601 time, or ago: 30m, 8h, 7d.",
)


def _count_table(
    counts: Mapping[str, Any], columns: tuple[str, ...], groups: tuple[str, ...]
) -> Iterator[str]:
    rows = [["total", *(counts[column]["total"] for column in columns)]]
    for group in groups:
        tallies = [counts[column].get(f"by_{group}") for column in columns]
        for name in sorted({name for tally in tallies for name in tally or ()}):
            rows.append([f"{group} {name}", *(None if t is None else t.get(name, 0) for t in tallies)])
    return table(["", *columns], rows)


@store_command()
@tree_option
@_since_option
@click.option(
    "--per", type=click.Choice(["hour", "day"]), help="Count the log's outcomes for each hour or day instead."
)
def stats(per: Literal["hour", "day"] | None, **filters: Any) -> None:
    """Count what is stored and held, and what was repaired, refused and revealed, by class and by writer."""
    store = open_store(only_reads=True)
    if per is None:
        counts, columns = store.stats(**filters), ("stored", "held", "repaired", "refused", "revealed")
        show(counts, _count_table(counts, columns, ("class", "writer")))
    else:
        outcomes = store.outcomes(**filters, per=per)
        headings = [per, "event", "outcome", "would be", "actor", "classes", "count"]
        rows = (
            (format_time(o.start), o.event, o.outcome, o.would_be, o.actor, ",".join(o.classes), o.count)
            for o in outcomes
        )
        show({"outcomes": outcomes}, table(headings, rows))


@store_command()
@tree_option
def waiting(namespace: str) -> None:
    """Count the memories that are held and the calls that wait for approval."""
    counts = open_store(only_reads=True).waiting(namespace=namespace)
    show(counts, _count_table(counts, ("held", "requests"), ("namespace", "class", "writer", "agent")))


@store_command()
@click.option("--event", help="add, update, reveal, forget, ...")
@click.option("--outcome", help="admitted, refused, ...")
@click.option("--actor", "--writer", "actor", help="host, or an agent's name.")
@click.option("--by", metavar="NAME", help="Only what this person did.")
@click.option("--class", "sensitivity", metavar="CLASS", help="Only entries about this class.")
@click.option("--namespace", metavar="NS", help="Only entries about this and those below.")
@click.option("--id", "memory_id", help="Only entries about this memory.")
@_since_option
@click.option("--after", type=int, metavar="SEQ", help="Only entries after this one, oldest first.")
@click.option("--before", type=int, metavar="SEQ", help="Only entries before this one.")
@click.option("--limit", type=int, default=100, help="Default: 100. It does not end --follow.")
@click.option(
    "--follow", "-f", is_flag=True, help="Print each new entry on a line, from now, --after or --since."
)
def log(follow: bool, **filters: Any) -> None:
    """Show the log, newest first. It holds no memory's text."""
    if follow and filters["before"] is not None:
        raise click.UsageError("--follow has no end, so it takes no --before")
    store = open_store(only_reads=True)
    _refuse_misspelt(store, "event", filters["event"], EVENTS)
    _refuse_misspelt(store, "outcome", filters["outcome"], OUTCOMES)
    if follow:
        _print_until_stopped(_follow(store, filters))
        return
    entries = store.log(**filters)
    show(
        specified({"entries": entries, "cursor": entries.cursor}),
        table(_HEADINGS, map(_cells, entries)),
        next_page("--before" if filters["after"] is None else "--after", entries.cursor),
    )


def _refuse_misspelt(store: Store, column: str, name: str | None, known: tuple[str, ...]) -> None:
    """A misspelt filter would match nothing, which reads as if no such thing had happened."""
    equal: dict[str, Any] = {column: name}
    if name is not None and name not in known and not store.log(**equal, limit=1):
        close = get_close_matches(name, known, n=1)
        hint = f"did you mean {close[0]}?" if close else f"it is one of {', '.join(known)}"
        raise InvalidInput(f"no such {column}; {hint}")


def _cells(entry: LogEntry) -> tuple[object, ...]:
    detail = {name: value for name, value in entry.detail.items() if name not in _DIGESTS}
    at = format_time(entry.at.replace(microsecond=0))
    what = entry.event, entry.outcome, entry.actor, entry.namespace, entry.memory_id, ",".join(entry.classes)
    return (entry.seq, at, *what, json.dumps(detail, ensure_ascii=False) if detail else "")


def _print_until_stopped(entries: Iterator[LogEntry]) -> None:
    """Ctrl-C and a reader that leaves are how following is meant to end, so neither is an error."""
    try:
        for entry in entries:
            if wants_json():
                click.echo(json.dumps(entry.to_dict()))
            else:
                echo(*(cell or "-" for cell in _cells(entry)))
    except KeyboardInterrupt:
        pass
    except BrokenPipeError:
        # Or Python would try the unwritten line again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _follow(store: Store, filters: dict[str, Any]) -> Iterator[LogEntry]:
    def head() -> int:
        return store.log(limit=1)[0].seq

    after = filters["after"]
    if after is None:
        after = head() if filters["since"] is None else 0
    while not _reader_has_left():
        # Up to a known entry, so that those which do not match are not read again.
        last = head()
        while page := store.log(**{**filters, "after": after, "before": last + 1}):
            yield from page
            after = page[-1].seq
        after = max(after, last)
        time.sleep(_POLL_SECONDS)


def _reader_has_left() -> bool:
    """Whether the pipe is closed, as by `head`. A write would tell, but the next may be hours away."""
    if sys.platform == "win32":
        return False
    watched = select.poll()
    watched.register(sys.stdout, 0)
    return any(state & (select.POLLERR | select.POLLHUP) for _, state in watched.poll(0))
