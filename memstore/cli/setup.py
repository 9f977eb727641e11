"""The commands that create a store and set how its gate works: the mode, the rules and the detectors."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from memstore.cli.common import (
    MODES,
    echo,
    has_store,
    open_store,
    options,
    rules_option,
    show,
    specified,
    store_command,
    store_location,
    table,
)
from memstore.model.times import format_period
from memstore.store.opening import saved_configuration

if TYPE_CHECKING:
    from memstore.admission.rules import Rulebook
    from memstore.store.host import Store
    from memstore.store.results import Rescan

_setting_options = options(
    click.option("--mode", type=click.Choice(MODES), help="What the gate does with a memory that fails."),
    rules_option,
    click.option("--semantic/--no-semantic", default=None, help="Recall with a sentence model too."),
    click.option("--semantic-model", metavar="NAME_OR_FOLDER", help="Require that tier, with this model."),
    click.option(
        "--languages",
        multiple=True,
        metavar="CODES",
        help="Stem these languages beside English: de,pt. Repeatable.",
    ),
)


def _settings(semantic_model: str | None, languages: tuple[str, ...], **flags: Any) -> dict[str, Any]:
    codes = [code.strip() for listed in languages for code in listed.split(",")]
    return specified({**flags, "semantic": semantic_model or flags["semantic"], "languages": codes or None})


def _report(store: Store, result: Rescan | None) -> None:
    configuration = store.configuration()
    periods = [f"{name} {format_period(each)}" for name, each in configuration["retention"].items()]
    lines = [
        f"{name}: {(', '.join(value) if isinstance(value, list) else value) or 'no'}"
        for name, value in {**configuration, "retention": periods}.items()
    ]
    if result:
        lines.append(f"scanned {result.scanned}, changed {result.changed}, quarantined {result.quarantined}")
        lines += [f"lifted {', '.join(m.classes)} from {m.id} in {m.namespace}" for m in result.lifted]
    show({**configuration, **(asdict(result) if result else {})}, lines)
    if result and result.quarantined:
        echo("`memstore review` shows what was quarantined", err=True)
        sys.exit(1)


@store_command()
@_setting_options
def init(**flags: Any) -> None:
    """Create a store. It is encrypted if MEMSTORE_KEY or MEMSTORE_KEY_FILE is set."""
    _report(open_store(create=True, **_settings(**flags)), None)


@store_command()
@_setting_options
@click.option(
    "--no-detectors", is_flag=True, help="Stop requiring the detectors that were given from Python."
)
def configure(no_detectors: bool, **flags: Any) -> None:
    """Show the store's settings, or change them for every process and quarantine what now fails.

    --rules replaces the saved rules; `--rules default` goes back to the default pack alone.
    --languages replaces the saved languages; `--languages en` goes back to English alone.
    """
    changes = {**_settings(**flags), **({"detectors": []} if no_detectors else {})}
    store = open_store(only_reads=not changes)
    _report(store, store.configure(**changes) if changes else None)


@store_command()
@click.option(
    "--lift", is_flag=True, help="Also drop the classes, repairs and holds that only an older detector gave."
)
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
def rescan(lift: bool, dry_run: bool) -> None:
    """Apply today's detectors to what is stored, and rebuild the index. What now fails is quarantined."""
    store = open_store(only_reads=dry_run)
    result = store.rescan(lift=lift, dry_run=dry_run)
    if dry_run:
        echo("a dry run: this is what a rescan would do, and nothing was changed", err=True)
    _report(store, result)


def rules_in_force(sources: tuple[str, ...]) -> tuple[Rulebook, Sequence[str]]:
    """The rules named, or else the store's, or else the default pack; and the detectors that they go with."""
    from memstore.admission.rules import Rulebook, read_rules

    if sources or not has_store():
        return Rulebook(*read_rules(sources)), ()
    saved = saved_configuration(store_location())
    return Rulebook(saved.strict, saved.rules), saved.detectors


_rule_sources = options(click.argument("paths", metavar="[PACK_OR_PATH]...", nargs=-1), rules_option)


@click.group()
def rules() -> None:
    """List or test admission rules: the ones named, or else the store's, or else the default pack."""


@store_command("list", within=rules)
@_rule_sources
def list_rules(paths: tuple[str, ...], rules: tuple[str, ...]) -> None:
    """List the rules in force."""
    rulebook, _ = rules_in_force(paths + rules)
    rows = [
        {
            "id": rule["id"],
            "effect": rule.get("effect", "refuse") if rule.get("require") is not None else "detect",
            "message": rule.get("message", ""),
        }
        for rule in rulebook.documents
    ]
    show({"rules": rows}, table(["id", "effect", "message"], (list(row.values()) for row in rows)))


@store_command("test", within=rules)
@_rule_sources
def test_rules(paths: tuple[str, ...], rules: tuple[str, ...]) -> None:
    """Run each rule's examples. Exit 1 if any is wrong."""
    from memstore.admission.examples import run_examples
    from memstore.admission.judge import Judge

    rulebook, _ = rules_in_force(paths + rules)
    results = list(run_examples(Judge(rulebook)))
    failures = [result for result in results if result.problem]
    show(
        {"examples": len(results), "failures": failures},
        (f"{failure.rule}: example {failure.example}: {failure.problem}" for failure in failures),
        f"{len(results) - len(failures)} of {len(results)} examples hold",
    )
    if failures:
        sys.exit(1)
