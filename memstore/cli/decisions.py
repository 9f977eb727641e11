"""Print a decision. A refusal reads like a compiler's error: what was found, which rule, and the fix."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from memstore.admission.decision import MARKER, SCHEMA, Decision, Outcome
from memstore.cli.common import echo, echo_json
from memstore.cli.fields import as_flags
from memstore.errors import AdmissionRefused, InvalidInput

if TYPE_CHECKING:
    from memstore.detect import Finding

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
