"""The commands for a whole store: to verify, copy and encrypt it, and to see what it has been doing."""

import json
import os
import select
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

import click

from memstore.cli import options
from memstore.cli.common import echo, open_store, show, show_page, store_command, table
from memstore.cli.options import PATH, guard_output
from memstore.files import write_private_file
from memstore.model.errors import InvalidInput
from memstore.model.times import format_time
from memstore.storage.cipher import generate_key
from memstore.storage.log import EVENTS, OUTCOMES, LogEntry
from memstore.store.host import Store


@store_command()
@click.option("--head", help="The head that an earlier verify printed, to find a cut or rewritten log.")
def verify(head: str | None) -> None:
    """Check the log's chain, and the store against the log. Exit 1 on any problem."""
    result = open_store(only_reads=True).verify(head=head)
    show(
        {"ok": result.ok, **asdict(result)},
        (f"problem: {problem}" for problem in result.problems),
        f"{'ok' if result.ok else 'FAILED'}: {result.entries} log entries, {result.memories} memories",
        f"head: {result.head}",
        ok=result.ok,
    )


@store_command()
@click.argument("destination", type=PATH, callback=guard_output)
def backup(destination: Path) -> None:
    """Copy the store, while it is in use, to a new file. The copy holds the values."""
    open_store(only_reads=True).backup(destination)
    show({"backup": str(destination)}, f"backed up to {destination}")


@store_command()
@click.argument("source", metavar="BACKUP", type=PATH)
def restore(source: Path) -> None:
    """Verify a backup and make a new store of it at --db. An existing store is never overwritten."""
    options.refuse_protected(options.store_location())
    with Store.restore(source, options.store_location()) as store:
        show({"memories": len(store)}, f"restored {len(store)} memories")


@click.command()
@click.argument("source")
@click.argument("destination", callback=guard_output)
@options.format
def copy(source: str, destination: str) -> None:
    """Copy a whole store, with its log, to a file or a postgresql:// URL that holds none yet.

    Both ends are verified. Writes made to SOURCE after the copy has begun are not in it.
    """
    result = open_store(source, only_reads=True).copy(destination)
    show(
        {"memories": result.memories, "entries": result.entries, "head": result.head},
        f"copied and verified {result.memories} memories and {result.entries} log entries",
        f"head: {result.head}",
    )


@click.command()
@click.argument("file", type=PATH, callback=guard_output)
@options.format
def keygen(file: Path) -> None:
    """Write a new encryption key to a new file that only you can read."""
    write_private_file(file, generate_key() + "\n")
    show({"key_file": str(file)}, f"wrote {file}; what is encrypted with it cannot be read without it")


@store_command("rotate-key")
@click.argument("new_key_file", type=PATH)
def rotate_key(new_key_file: Path) -> None:
    """Encrypt the memories under a new key, or for the first time.

    The current key, if there is one, comes from MEMSTORE_KEY or MEMSTORE_KEY_FILE.
    """
    count = open_store().rotate_key(new_key_file)
    show({"encrypted": count}, f"{count} memories are under the new key")


# Counts, and the log of decisions
_DIGESTS = ("digest", "digests", "replaced", "revision")
_HEADINGS = ["seq", "at", "event", "outcome", "actor", "namespace", "id", "classes", "detail"]
_POLL_SECONDS = 0.25
_since_option = click.option(
    "--since",
    metavar="WHEN",
    callback=lambda _, __, text: None if text is None else options.read_moment(text, "--since", ago=True),
    help="Only from then on. An ISO 8601 time, or ago: 30m, 8h, 7d.",
)


def _count_table(counts: Mapping[str, Any], columns: Sequence[str], groups: Sequence[str]) -> Iterator[str]:
    rows = [["total", *(counts[column]["total"] for column in columns)]]
    for group in groups:
        tallies = [counts[column].get(f"by_{group}") for column in columns]
        for name in sorted({name for tally in tallies for name in tally or ()}):
            rows.append([f"{group} {name}", *(None if t is None else t.get(name, 0) for t in tallies)])
    return table(["", *columns], rows)


@store_command()
@options.tree
@_since_option
@click.option("--per", type=click.Choice(["hour", "day"]), help="Count the log's outcomes over time instead.")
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
@options.tree
def waiting(namespace: str) -> None:
    """Count the memories that are held, the calls that wait for approval, and the proposed changes."""
    counts = open_store(only_reads=True).waiting(namespace=namespace)
    columns = ("held", "requests", "proposed")
    show(counts, _count_table(counts, columns, ("namespace", "class", "writer", "agent")))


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
@options.flag("--follow", "-f", help="Print each new entry on a line, from now, --after or --since.")
def log(follow: bool, **filters: Any) -> None:
    """Show the log, newest first. It holds no memory's text."""
    if follow and filters["before"] is not None:
        raise click.UsageError("--follow has no end, so it takes no --before")
    store = open_store(only_reads=True)
    # A misspelt filter would match nothing, which reads as if no such thing had happened.
    for column, known in {"event": EVENTS, "outcome": OUTCOMES}.items():
        if (name := filters[column]) not in (None, *known) and not store.log(**{column: name}, limit=1):
            close = get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"it is one of {', '.join(known)}"
            raise InvalidInput(f"no such {column}; {hint}")
    if follow:
        _follow(store, filters)
        return
    entries = store.log(**filters)
    onward = "--before" if filters["after"] is None else "--after"
    show_page("entries", entries, table(_HEADINGS, map(_cells, entries)), flag=onward, terse=True)


def _cells(entry: LogEntry) -> tuple[object, ...]:
    detail = {name: value for name, value in entry.detail.items() if name not in _DIGESTS}
    at = format_time(entry.at.replace(microsecond=0))
    what = entry.event, entry.outcome, entry.actor, entry.namespace, entry.memory_id, ",".join(entry.classes)
    return (entry.seq, at, *what, json.dumps(detail, ensure_ascii=False) if detail else "")


def _follow(store: Store, filters: dict[str, Any]) -> None:
    """Ctrl-C and a reader that leaves are how following is meant to end, so neither is an error."""
    after = filters["after"]
    if after is None:
        after = store.log(limit=1)[0].seq if filters["since"] is None else 0
    try:
        while not _reader_has_left():
            # Up to a known entry, so that those which do not match are not read again.
            last = store.log(limit=1)[0].seq
            while page := store.log(**{**filters, "after": after, "before": last + 1}):
                for entry in page:
                    if options.wants_json():
                        click.echo(json.dumps(entry.to_dict()))
                    else:
                        echo(*(cell or "-" for cell in _cells(entry)))
                after = page[-1].seq
            after = max(after, last)
            time.sleep(_POLL_SECONDS)
    except KeyboardInterrupt:
        pass
    except BrokenPipeError:
        # Or Python would try the unwritten line again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _reader_has_left() -> bool:
    """Whether the pipe is closed, as by `head`. A write would tell, but the next may be hours away."""
    if sys.platform == "win32":
        return False
    watched = select.poll()
    watched.register(sys.stdout, 0)
    return any(state & (select.POLLERR | select.POLLHUP) for _, state in watched.poll(0))
