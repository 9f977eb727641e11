"""init, configure, rescan"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from memstore.cli.common import (
    MODES,
    db_option,
    echo,
    echo_json,
    format_option,
    open_store,
    rules_option,
)
from memstore.times import format_period

if TYPE_CHECKING:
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
