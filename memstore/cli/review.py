"""review, and its scriptable forms"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from memstore.cli.common import (
    db_option,
    echo,
    echo_json,
    format_option,
    namespace_option,
    open_store,
    shorten,
    text_or_stdin,
    tree_option,
)
from memstore.cli.decisions import echo_decision, echo_grounds, report
from memstore.cli.fields import as_changes, field_options, given_fields
from memstore.cli.lifecycle import report_erasure
from memstore.cli.memories import version_option
from memstore.errors import AdmissionRefused, InvalidInput, MemoryNotFound, VersionConflict

if TYPE_CHECKING:
    from memstore.store.host import Store
    from memstore.store.results import HeldMemory

_QUESTION = "[a]pprove with the fix, [e]dit the text, [w]aive a class, [r]eject, [s]kip, [q]uit"


@click.group(invoke_without_command=True)
@tree_option
@db_option
@format_option
@click.pass_context
def review(ctx: click.Context, namespace: str, db: str | None, output: str) -> None:
    """Go through the quarantined memories one by one. The subcommands do the same for a script."""
    if ctx.invoked_subcommand:
        # Options given before the subcommand count as its own.
        given = {name: value for name, value in ctx.params.items() if value not in (None, "/")}
        ctx.default_map = {ctx.invoked_subcommand: given}
    elif output == "json":
        ctx.invoke(list_held, namespace=namespace, db=db, output=output)
    else:
        with open_store(db) as store:
            _walk(store, store.held(namespace=namespace))


def _echo_held(held: HeldMemory) -> None:
    echo(f"{held.id} in {held.namespace}, by {held.memory.writer}, version {held.memory.version}")
    echo("   text:", shorten(held.memory.text, 2000))
    echo_grounds(held.decision)


def _walk(store: Store, queue: list[HeldMemory]) -> None:
    if not queue:
        echo("nothing is held")
    for held in queue:
        _echo_held(held)
        while True:
            try:
                answer = click.prompt(
                    _QUESTION, type=click.Choice(list("aewrsq")), default="s", show_choices=False
                )
                if answer == "q":
                    return
                _act(store, held, answer)
            except click.Abort:
                return
            except (AdmissionRefused, InvalidInput) as error:
                echo(error)
                continue
            except (MemoryNotFound, VersionConflict):
                echo("it has changed since it was shown; skipped")
            break


def _act(store: Store, held: HeldMemory, answer: str) -> None:
    where: dict[str, Any] = {"namespace": held.namespace, "expected_version": held.memory.version}
    if answer == "a":
        echo_decision(store.approve(held.id, **where))
    elif answer == "e":
        echo_decision(store.approve(held.id, text=click.prompt("new text"), **where))
    elif answer == "w":
        sensitivity = click.prompt("class", default=next(iter(held.memory.classes), None))
        echo_decision(
            store.waive(held.id, sensitivity, reason=click.prompt("reason"), namespace=held.namespace)
        )
    elif answer == "r":
        erasure = store.reject(held.id, **where)
        echo("rejected" if erasure.complete else "rejected; the next use of the store finishes erasing it")


@review.command("list")
@click.option("--limit", type=int, default=1000, help="Default: 1000.")
@tree_option
@db_option
@format_option
def list_held(limit: int, namespace: str, db: str | None, output: str) -> None:
    """List what is held, with values withheld."""
    with open_store(db) as store:
        queue = store.held(namespace=namespace, limit=limit)
    if output == "json":
        echo_json(
            {"held": [{**held.memory.to_dict(), "decision": held.decision.to_dict()} for held in queue]}
        )
        return
    for held in queue:
        _echo_held(held)
    echo(f"{len(queue)} held")


@review.command()
@click.argument("memory_id", metavar="ID")
@click.option("--text", help="The new text, or - for standard input.")
@version_option
@field_options
@namespace_option
@db_option
@format_option
def approve(
    memory_id: str,
    text: str | None,
    expected_version: int | None,
    namespace: str | None,
    db: str | None,
    output: str,
    **flags: Any,
) -> None:
    """Release a held memory through the gate: with these edits, or with its fix if there are none."""
    edits = as_changes(given_fields({**flags, "text": text and text_or_stdin(text)}))
    with open_store(db) as store:
        report(
            lambda: store.approve(memory_id, namespace=namespace, expected_version=expected_version, **edits),
            output,
        )


@review.command()
@click.argument("memory_id", metavar="ID")
@version_option
@namespace_option
@db_option
@format_option
def reject(
    memory_id: str, expected_version: int | None, namespace: str | None, db: str | None, output: str
) -> None:
    """Erase a held memory. If an edit was held, only the edit goes."""
    with open_store(db) as store:
        erasure = store.reject(memory_id, namespace=namespace, expected_version=expected_version)
    report_erasure(erasure, "rejected", output)
