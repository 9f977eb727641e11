"""What `review` and `requests` share: an answer to one item, to several, or to all that match."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import click

from memstore.cli.common import echo, echo_json, echo_table

if TYPE_CHECKING:
    from memstore.store.results import Answered

all_option = click.option(
    "--all", "everything", is_flag=True, help="All that match, in --namespace and below it; / for anywhere."
)


def check_choice(
    ids: Sequence[str], everything: bool, namespace: str | None, filters: Mapping[str, object]
) -> None:
    """`filters` is by flag. To ignore one would answer more than was meant."""
    if bool(ids) == everything or (everything and namespace is None):
        raise click.UsageError("give one or more ids, or --all with --namespace")
    if ids and (given := [flag for flag, value in filters.items() if value is not None]):
        raise click.UsageError(f"{given[0]} goes with --all")


def report_answers(answers: Sequence[Answered], output: str) -> None:
    """Exit 1 if any was stale or failed."""
    done = sum(answer.ok for answer in answers)
    if output == "json":
        echo_json({"answers": [answer.to_dict() for answer in answers]})
    else:
        if answers:
            rows = [(a.outcome, a.namespace, a.id or a.ticket, a.message) for a in answers]
            echo_table(["outcome", "namespace", "id", "note"], rows)
        echo(f"{done} of {len(answers)} done" if answers else "nothing matches")
    if done < len(answers):
        click.get_current_context().exit(1)
