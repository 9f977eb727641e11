"""The commands for what agents have read from outside: list it, trust what came of it, or undo that."""

from dataclasses import astuple
from typing import Any

import click

from memstore.cli import options
from memstore.cli.common import open_store, show, show_page, store_command, table
from memstore.cli.gate import report


@store_command()
@click.argument("under", metavar="[ORIGIN]", required=False)
@click.option("--after", metavar="ORIGIN", help="From the page before.")
@click.option("--limit", type=int, default=100, help="Default: 100.")
@options.tree
def origins(**filters: Any) -> None:
    """List what runs have read from outside, or ORIGIN and those below it, and what came of each."""
    page = open_store(only_reads=True).origins(**filters)
    show_page("origins", page, table(["origin", "runs", "memories"], map(astuple, page)))


@store_command()
@options.memory
@options.version
@options.by_and_reason
def endorse(memory_id: str, **given: Any) -> None:
    """Trust an untrusted memory. If it is a proposed change, make that change. It is logged."""
    report(lambda: open_store().endorse(memory_id, **given))


@store_command()
@click.option("--run", help="All that this run did.")
@click.option("--origin", help="All that was done after reading this origin, or one below it.")
@options.flag("--dry-run", help="Say what would go back, and change nothing.")
@options.tree
@options.by_and_reason
def undo(dry_run: bool, **chosen: Any) -> None:
    """Take back what was added, edited or superseded. `rollback ID VERSION` reverses a line of the result.

    Exit 1 if nothing came of it, as when its name is misspelt.
    """
    undone = open_store(only_reads=dry_run).undo(**chosen, dry_run=dry_run)
    back, left = undone.taken_back, undone.left
    done = f"{'would take' if dry_run else 'took'} back {len(back)}"
    show(
        undone,
        table(["id", "namespace", "version", "effect"], map(astuple, back)) if back else None,
        (f"left: {place.kind} {place.id} in {place.namespace}: {place.why}" for place in left),
        f"{done}, and left {len(left)}" if left else done,
        ok=bool(back or left),
    )
