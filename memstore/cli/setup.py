"""init, configure, rescan"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from memstore.cli.common import (
    MODES,
    db_option,
    echo,
    echo_json,
    echo_table,
    format_option,
    open_store,
    rules_option,
    store_location,
)
from memstore.model.times import format_period

if TYPE_CHECKING:
    from memstore.admission.rules import Rulebook
    from memstore.store.host import Store
    from memstore.store.results import Rescan


def _settings(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option(
            "--languages",
            multiple=True,
            metavar="CODES",
            help="Stem these languages beside English: de,pt. Repeatable.",
        ),
        click.option(
            "--semantic-model", metavar="NAME_OR_FOLDER", help="Require that tier, with this model."
        ),
        click.option("--semantic/--no-semantic", default=None, help="Recall with a sentence model too."),
        rules_option,
        click.option("--mode", type=click.Choice(MODES), help="What the gate does with a memory that fails."),
    ):
        command = option(command)
    return command


def _given(
    mode: str | None,
    rules: tuple[str, ...],
    semantic: bool | None,
    semantic_model: str | None,
    languages: tuple[str, ...],
) -> dict[str, Any]:
    options = {
        "mode": mode,
        "rules": rules or None,
        "semantic": semantic_model or semantic,
        "languages": [code.strip() for codes in languages for code in codes.split(",")] or None,
    }
    return {name: value for name, value in options.items() if value is not None}


def _report(store: Store, result: Rescan | None, output: str) -> None:
    configuration = store.configuration()
    if output == "json":
        echo_json({**configuration, **(asdict(result) if result else {})})
    else:
        periods = [f"{name} {format_period(each)}" for name, each in configuration["retention"].items()]
        for name, value in {**configuration, "retention": periods}.items():
            echo(f"{name}:", (", ".join(value) if isinstance(value, list) else value) or "no")
        if result:
            echo(f"scanned {result.scanned}, changed {result.changed}, quarantined {result.quarantined}")
            for memory in result.lifted:
                echo(f"lifted {', '.join(memory.classes)} from {memory.id} in {memory.namespace}")
    if result and result.quarantined:
        echo("`memstore review` shows what was quarantined", err=True)
        click.get_current_context().exit(1)


@click.command()
@_settings
@db_option
@format_option
def init(db: str | None, output: str, **settings: Any) -> None:
    """Create a store. It is encrypted if MEMSTORE_KEY or MEMSTORE_KEY_FILE is set."""
    with open_store(db, create=True, **_given(**settings)) as store:
        _report(store, None, output)


@click.command()
@_settings
@click.option(
    "--no-detectors", is_flag=True, help="Stop requiring the detectors that were given from Python."
)
@db_option
@format_option
def configure(no_detectors: bool, db: str | None, output: str, **settings: Any) -> None:
    """Show the store's settings, or change them for every process and quarantine what now fails.

    --rules replaces the saved rules; `--rules default` goes back to the default pack alone.
    --languages replaces the saved languages; `--languages en` goes back to English alone.
    """
    changes = {**_given(**settings), **({"detectors": []} if no_detectors else {})}
    with open_store(db, only_reads=not changes) as store:
        _report(store, store.configure(**changes) if changes else None, output)


@click.command()
@click.option(
    "--lift", is_flag=True, help="Also drop the classes, repairs and holds that only an older detector gave."
)
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@db_option
@format_option
def rescan(lift: bool, dry_run: bool, db: str | None, output: str) -> None:
    """Apply today's detectors to what is stored, and rebuild the index. What now fails is quarantined."""
    with open_store(db, only_reads=dry_run) as store:
        result = store.rescan(lift=lift, dry_run=dry_run)
        if dry_run:
            echo("a dry run: this is what a rescan would do, and nothing was changed", err=True)
        _report(store, result, output)


# rules list, rules test
paths_argument = click.argument("paths", metavar="[PACK_OR_PATH]...", nargs=-1)


@click.group()
def rules() -> None:
    """List or test admission rules: the ones named, or else the store's, or else the default pack."""


def _rulebook(sources: tuple[str, ...], db: str | None) -> Rulebook:
    from memstore.admission.rules import Rulebook, read_rules
    from memstore.store.opening import saved_configuration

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
