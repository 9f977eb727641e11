"""rules list, rules test"""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from memstore.cli.common import (
    db_option,
    echo,
    echo_json,
    echo_table,
    format_option,
    rules_option,
    store_location,
)

if TYPE_CHECKING:
    from memstore.admission.rules import Rulebook

paths_argument = click.argument("paths", metavar="[PACK_OR_PATH]...", nargs=-1)


@click.group()
def rules() -> None:
    """List or test admission rules: the ones named, or else the store's, or else the default pack."""


def _rulebook(sources: tuple[str, ...], db: str | None) -> Rulebook:
    from memstore.admission.rule_files import read_rules
    from memstore.admission.rules import Rulebook
    from memstore.store.core.opening import saved_configuration

    location = store_location(db)
    if sources or (db is None and location == "memstore.db" and not Path(location).exists()):
        return Rulebook(*read_rules(sources))
    saved = saved_configuration(location)
    return Rulebook(saved.strict, saved.rules)


@rules.command("list")
@paths_argument
@rules_option
@db_option
@format_option
def list_rules(paths: tuple[str, ...], rules: tuple[str, ...], db: str | None, output: str) -> None:
    """List the rules in force."""
    rows = [
        {
            "id": rule["id"],
            "effect": rule.get("effect", "refuse") if rule.get("require") is not None else "detect",
            "message": rule.get("message", ""),
        }
        for rule in _rulebook(paths + rules, db).documents
    ]
    if output == "json":
        echo_json({"rules": rows})
    else:
        echo_table(["id", "effect", "message"], [list(row.values()) for row in rows])


@rules.command("test")
@paths_argument
@rules_option
@db_option
@format_option
def test_rules(paths: tuple[str, ...], rules: tuple[str, ...], db: str | None, output: str) -> None:
    """Run each rule's examples. Exit 1 if any is wrong."""
    from memstore.admission.examples import run_examples
    from memstore.admission.judge import Judge

    results = list(run_examples(Judge(_rulebook(paths + rules, db))))
    failures = [result for result in results if result.problem]
    if output == "json":
        echo_json({"examples": len(results), "failures": [asdict(failure) for failure in failures]})
    else:
        for failure in failures:
            echo(f"{failure.rule}: example {failure.example}: {failure.problem}")
        echo(f"{len(results) - len(failures)} of {len(results)} examples hold")
    if failures:
        click.get_current_context().exit(1)
