"""check"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from memstore.cli.common import (
    db_option,
    echo,
    echo_json,
    format_option,
    rules_option,
    shorten,
    store_location,
    text_or_stdin,
)
from memstore.cli.decisions import echo_decision
from memstore.cli.fields import field_options, given_fields
from memstore.errors import DetectorUnavailable, InvalidInput

if TYPE_CHECKING:
    from memstore.admission.judge import Judge


@click.command()
@click.argument("text")
@rules_option
@field_options
@db_option
@format_option
def check(text: str, rules: tuple[str, ...], db: str | None, output: str, **flags: Any) -> None:
    """Explain what mode enforce would do with a memory. With - as TEXT, it is read from standard input.

    Nothing is written. The rules are those named, or else the store's, or else the default pack. Exit 1 if
    the memory would not get in.
    """
    from memstore.admission.decision import MARKER, SCHEMA, Mode, Outcome
    from memstore.record import HOST
    from memstore.values.withholding import withhold

    judge = _judge(rules, db)
    memory = given_fields({**flags, "text": text_or_stdin(text)})
    [judgement] = judge.judge_many([judge.draft(memory, Mode.ENFORCE, writer=HOST)], Mode.ENFORCE)
    decision, record = replace(judgement.decision, id=None), judgement.record
    if decision.violations and decision.violations[0].rule in (SCHEMA, MARKER):
        raise InvalidInput(decision.violations[0].message)
    # Only what holds a value is echoed: otherwise it is the input again, and a miss would be printed.
    shown = withhold(record.fields, record.spans)["text"] if record.spans else None
    if output == "json":
        echo_json({**decision.to_dict(), "shown": shown})
    else:
        echo_decision(decision)
        if shown is not None:
            echo("  shown:", shorten(shown, 400))
    if decision.outcome is not Outcome.ADMITTED:
        click.get_current_context().exit(1)


def _judge(rules: tuple[str, ...], db: str | None) -> Judge:
    from memstore.admission.judge import Judge
    from memstore.admission.rule_files import read_rules
    from memstore.admission.rules import Rulebook

    location = store_location(db)
    if rules or (db is None and location == "memstore.db" and not Path(location).exists()):
        return Judge(Rulebook(*read_rules(rules)))

    from memstore.store.core.opening import saved_configuration

    saved = saved_configuration(location)
    if saved.detectors:
        raise DetectorUnavailable(
            f"this store needs detectors that only Python can supply: {', '.join(saved.detectors)}"
        )
    return Judge(Rulebook(saved.strict, saved.rules))
