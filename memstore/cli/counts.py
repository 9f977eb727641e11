"""stats, waiting"""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

import click

from memstore.cli.common import (
    db_option,
    echo_json,
    echo_table,
    format_option,
    open_store,
    since_option,
    tree_option,
)
from memstore.times import format_time


def _echo_counts(counts: Mapping[str, Any], columns: tuple[str, ...], groups: tuple[str, ...]) -> None:
    rows = [["total", *(counts[column]["total"] for column in columns)]]
    for group in groups:
        tallies = [counts[column].get(f"by_{group}") for column in columns]
        for name in sorted({name for tally in tallies for name in tally or ()}):
            rows.append([f"{group} {name}", *(None if t is None else t.get(name, 0) for t in tallies)])
    echo_table(["", *columns], rows)


@click.command()
@tree_option
@since_option
@click.option(
    "--per", type=click.Choice(["hour", "day"]), help="Count the log's outcomes for each hour or day instead."
)
@db_option
@format_option
def stats(
    namespace: str, since: datetime | None, per: Literal["hour", "day"] | None, db: str | None, output: str
) -> None:
    """Count what is stored and held, and what was repaired, refused and revealed, by class and by writer."""
    with open_store(db, only_reads=True) as store:
        if per is None:
            counts = store.stats(namespace=namespace, since=since)
        else:
            outcomes = store.outcomes(namespace=namespace, since=since, per=per)
            counts = {"outcomes": [outcome.to_dict() for outcome in outcomes]}
    if output == "json":
        echo_json(counts)
    elif per is None:
        _echo_counts(counts, ("stored", "held", "repaired", "refused", "revealed"), ("class", "writer"))
    else:
        echo_table(
            [per, "event", "outcome", "would be", "actor", "classes", "count"],
            [
                (format_time(o.start), o.event, o.outcome, o.would_be, o.actor, ",".join(o.classes), o.count)
                for o in outcomes
            ],
        )


@click.command()
@tree_option
@db_option
@format_option
def waiting(namespace: str, db: str | None, output: str) -> None:
    """Count the memories that are held and the calls that wait for approval."""
    with open_store(db, only_reads=True) as store:
        counts = store.waiting(namespace=namespace)
    if output == "json":
        echo_json(counts)
    else:
        _echo_counts(counts, ("held", "requests"), ("namespace", "class", "writer", "agent"))
