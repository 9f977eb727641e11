"""The commands for what agents have read from outside: list it, trust what came of it, or undo that."""

from dataclasses import astuple
from typing import Any

import click

from memstore.cli.common import (
    by_and_reason,
    id_argument,
    namespace_option,
    next_page,
    open_store,
    show,
    store_command,
    table,
    tree_option,
)
from memstore.cli.gate import report, version_option


@store_command()
@click.argument("under", metavar="[ORIGIN]", required=False)
@click.option("--after", metavar="ORIGIN", help="From the page before.")
@click.option("--limit", type=int, default=100, help="Default: 100.")
@tree_option
def origins(**filters: Any) -> None:
    """List what runs have read from outside, or ORIGIN and those below it, and what came of each."""
    page = open_store(only_reads=True).origins(**filters)
    rows = table(["origin", "runs", "memories"], map(astuple, page))
    show({"origins": page, "cursor": page.cursor}, rows, next_page("--after", page.cursor))


@store_command()
@id_argument
@version_option
@namespace_option
@by_and_reason
def endorse(memory_id: str, **given: Any) -> None:
    """Trust an untrusted memory. If it is a proposed change, make that change. It is logged."""
    report(lambda: open_store().endorse(memory_id, **given))


@store_command()
@click.option("--run", help="All that this run did.")
@click.option("--origin", help="All that was done after reading this origin, or one below it.")
@click.option("--dry-run", is_flag=True, help="Say what would go back, and change nothing.")
@tree_option
@by_and_reason
def undo(dry_run: bool, **chosen: Any) -> None:
    """Take back what was added, edited or superseded. `rollback ID VERSION` reverses a line of the result.

    Exit 1 if nothing came of it, as when its name is misspelt.
    """
    undone = open_store(only_reads=dry_run).undo(**chosen, dry_run=dry_run)
    back, left = undone.taken_back, undone.left
    show(
        undone,
        table(["id", "namespace", "version", "effect"], map(astuple, back)) if back else None,
        (f"left: {place.kind} {place.id} in {place.namespace}: {place.why}" for place in left),
        f"{'would take' if dry_run else 'took'} back {len(back)}"
        + (f", and left {len(left)}" if left else ""),
        ok=bool(back or left),
    )
