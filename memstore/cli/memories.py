"""A memory's fields as flags, and back."""

from __future__ import annotations

import json
import shlex
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from memstore.admission.decision import MARKER, SCHEMA, Decision, Outcome
from memstore.cli.common import (
    by_option,
    db_option,
    echo,
    echo_json,
    format_option,
    namespace_option,
    open_or_create,
    open_store,
    rules_option,
    shorten,
    store_location,
    text_or_stdin,
)
from memstore.model.errors import AdmissionRefused, DetectorUnavailable, InvalidInput
from memstore.store.host import Store

if TYPE_CHECKING:
    from memstore.admission.judge import Judge
    from memstore.detect import Finding


Command = TypeVar("Command", bound=Callable[..., Any])

_GOVERNS_FLAGS = {
    "any_terms": "--governs",
    "all_terms": "--governs-all",
    "excluded_terms": "--governs-excluded",
    "action_types": "--governs-action",
}
_FLAGS = {
    "resource_sensitivity": "--sensitivity",
    "allowed_action_hint": "--hint",
    "priority": "--priority",
}
_OPTIONS = (
    click.option("--type", "--memory-type", "memory_type", metavar="WORD", help="context, fact, policy, ..."),
    click.option("--status", metavar="STATUS", help="active, provisional, superseded or archived."),
    click.option("--priority", metavar="LEVEL", help="normal, low, high or critical."),
    click.option(
        "--hint",
        "--allowed-action-hint",
        "allowed_action_hint",
        metavar="ACTION",
        help="answer, verify_first, ...",
    ),
    click.option(
        "--verification-required/--no-verification-required",
        default=None,
        help="It must be verified before it is acted on.",
    ),
    click.option("--epistemic-status", metavar="WORD", help="How settled it is: contested, unresolved, ..."),
    click.option("--contradiction-count", type=int, help="How often it has been contradicted."),
    click.option(
        "--sensitivity",
        "--resource-sensitivity",
        "resource_sensitivity",
        metavar="CLASS",
        help="The declared class.",
    ),
    *(
        click.option(flag, name, multiple=True, metavar="A,B", help=f"governs.{name}. Repeatable.")
        for name, flag in _GOVERNS_FLAGS.items()
    ),
    click.option("--pinned/--no-pinned", default=None, help="Return it with every recall."),
    click.option("--term", "retrieval_terms", multiple=True, help="A retrieval term. Repeatable."),
    click.option("--source", help="Where it came from."),
    click.option("--expires-at", metavar="TIME", help="ISO 8601, with a zone."),
    click.option("--supersedes", metavar="ID", help="The memory that this one replaces."),
    click.option("--metadata", metavar="JSON", help="An object of your own. It is scanned too."),
    click.option("--fields", metavar="JSON", help="Any fields as one object, such as a refusal's fix."),
)


def field_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def given_fields(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that the flags name. A flag wins over the same field in `--fields`."""
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    fields = _json_object(given.pop("fields"), "--fields") if "fields" in given else {}
    if "metadata" in given:
        given["metadata"] = _json_object(given["metadata"], "--metadata")
    governs = {
        name: [term.strip() for terms in given.pop(name) for term in terms.split(",")]
        for name in _GOVERNS_FLAGS
        if name in given
    }
    return {**fields, **given, **({"governs": governs} if governs else {})}


def as_changes(fields: dict[str, Any]) -> dict[str, Any]:
    """Fields to pass as keywords beside an id, without colliding with the verb's own arguments."""
    for name in ("id", "namespace", "expected_version"):
        if name in fields:
            raise InvalidInput(f"`{name}` cannot be changed")
    return fields


def _json_object(text: str, flag: str) -> dict[str, Any]:
    try:
        parsed = json.loads(text)
    except json.JSONDecodeError as error:
        raise InvalidInput(f"{flag}: not valid JSON at character {error.pos + 1}: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InvalidInput(f"{flag}: nested too deeply, or holds too long a number") from None
    if not isinstance(parsed, dict):
        raise InvalidInput(f"{flag}: must be a JSON object")
    return parsed


def as_flags(fix: Mapping[str, Any]) -> str:
    """A fix as it would be typed."""
    words = [word for name, flag in _FLAGS.items() if name in fix for word in (flag, fix[name])]
    words.append("--verification-required")
    for name, terms in fix.get("governs", {}).items():
        words += [_GOVERNS_FLAGS[name], ",".join(terms)]
    return shlex.join(words)


# Print a decision. A refusal reads like a compiler's error: what was found, which rule, and the fix.
_MOST_FINDINGS = 10
_COLOURS = {
    Outcome.ADMITTED: "green",
    Outcome.REPAIRED: "green",
    Outcome.QUARANTINED: "yellow",
    Outcome.REFUSED: "red",
}


def decide(write: Callable[[], Decision]) -> Decision:
    """Run a write. A refusal is a decision like any other, but a malformed memory is an error."""
    try:
        decision = write()
    except AdmissionRefused as refusal:
        decision = refusal.decision
    if decision.violations and decision.violations[0].rule in (SCHEMA, MARKER):
        raise InvalidInput(decision.violations[0].message)
    return decision


def report(write: Callable[[], Decision], output: str) -> None:
    """Run a write and print its decision. Exit 1 if the memory did not get in."""
    decision = decide(write)
    if output == "json":
        echo_json(decision.to_dict())
    else:
        echo_decision(decision)
    if decision.outcome in (Outcome.REFUSED, Outcome.QUARANTINED):
        click.get_current_context().exit(1)


def echo_decision(decision: Decision) -> None:
    click.secho(decision.outcome.value, fg=_COLOURS[decision.outcome], bold=True, nl=False)
    stored_as = [decision.id] if decision.id and decision.outcome is not Outcome.REFUSED else []
    notes = [*decision.classes, *(["duplicate"] if decision.duplicate else [])]
    echo("", *stored_as, *([f"({', '.join(notes)})"] if notes else []))
    echo_grounds(decision)


def echo_grounds(decision: Decision) -> None:
    for finding in decision.findings[:_MOST_FINDINGS]:
        echo("  found:", _describe(finding))
    if len(decision.findings) > _MOST_FINDINGS:
        echo(f"  found: and {len(decision.findings) - _MOST_FINDINGS} more")
    detected = {finding.sensitivity for finding in decision.findings}
    if declared := [name for name in decision.classes if name not in detected]:
        echo("  class:", ", ".join(declared), "(declared, or kept from an earlier version)")
    for violation in decision.violations:
        echo(f"   rule: {violation.rule}: {violation.message}")
    for warning in decision.warnings:
        echo(f"warning: {warning.rule}: {warning.message}")
    if decision.similar:
        echo("similar:", ", ".join(decision.similar))
    if decision.fix and decision.outcome is Outcome.REPAIRED:
        echo("applied:", json.dumps(decision.fix, ensure_ascii=False))
    elif decision.fix:
        echo("    fix:", as_flags(decision.fix))
        echo(" fields:", json.dumps(decision.fix, ensure_ascii=False))


def _describe(finding: Finding) -> str:
    start, end = finding.span
    return f"{finding.sensitivity} in {finding.field}, characters {start + 1}-{end} ({finding.detector})"


# add, update, waive
version_option = click.option(
    "--expected-version", type=int, help="Fail if the memory is at another version."
)


@click.command()
@click.argument("text")
@click.option("--id", "memory_id", help="Default: a generated one.")
@click.option("--agent", metavar="NAME", help="Write as this agent, confined, and not as the host.")
@click.option(
    "--waive", "waived", metavar="CLASS", help="Call this detected class a false alarm. Needs --reason."
)
@click.option("--reason", default="", help="Why, for the log.")
@by_option
@field_options
@namespace_option
@db_option
@format_option
def add(
    text: str,
    memory_id: str | None,
    agent: str | None,
    waived: str | None,
    reason: str,
    namespace: str | None,
    db: str | None,
    output: str,
    **flags: Any,
) -> None:
    """Write a memory through the gate. With - as TEXT, it is read from standard input."""
    if waived and agent:
        raise click.UsageError("only the host can waive; leave out --agent")
    memory = given_fields({**flags, "text": text_or_stdin(text), "id": memory_id, "namespace": namespace})

    def write(store: Store) -> Decision:
        if waived:
            return store.waive(memory, waived, reason=reason)
        writer = store if agent is None else store.agent(agent, namespace=namespace)
        return writer.add_many([memory])[0]

    with open_or_create(db, lambda trial: decide(lambda: write(trial))) as store:
        report(lambda: write(store), output)


@click.command()
@click.argument("memory_id", metavar="ID")
@click.option("--text", help="The new text, or - for standard input.")
@version_option
@field_options
@namespace_option
@db_option
@format_option
def update(
    memory_id: str,
    text: str | None,
    expected_version: int | None,
    namespace: str | None,
    db: str | None,
    output: str,
    **flags: Any,
) -> None:
    """Change the given fields of a memory, through the gate."""
    changes = as_changes(given_fields({**flags, "text": text and text_or_stdin(text)}))
    if not changes:
        raise click.UsageError("nothing to change; give --text or another field")
    with open_store(db) as store:
        report(
            lambda: store.update(
                memory_id, namespace=namespace, expected_version=expected_version, **changes
            ),
            output,
        )


@click.command()
@click.argument("memory_id", metavar="ID")
@click.argument("sensitivity", metavar="CLASS")
@click.option("--reason", required=True, help="Why, for the log.")
@by_option
@version_option
@namespace_option
@db_option
@format_option
def waive(memory_id: str, sensitivity: str, db: str | None, output: str, **given: Any) -> None:
    """Call one class of a stored or held memory a false alarm."""
    with open_store(db) as store:
        report(lambda: store.waive(memory_id, sensitivity, **given), output)


# check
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
    from memstore.model.record import HOST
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
    from memstore.admission.rules import Rulebook, read_rules

    location = store_location(db)
    if rules or (db is None and location == "memstore.db" and not Path(location).exists()):
        return Judge(Rulebook(*read_rules(rules)))

    from memstore.store.opening import saved_configuration

    saved = saved_configuration(location)
    if saved.detectors:
        raise DetectorUnavailable(
            f"this store needs detectors that only Python can supply: {', '.join(saved.detectors)}"
        )
    return Judge(Rulebook(saved.strict, saved.rules))
