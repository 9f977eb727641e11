"""The commands that send a memory through the gate, and those that set how the gate works.

A refusal reads like a compiler's error: what was found, which rule failed, and the flags that fix it.
"""

import json
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from memstore.admission.decision import MARKER, SCHEMA, Decision, Mode, Outcome
from memstore.admission.rules import Rulebook, read_rules
from memstore.cli import options
from memstore.cli.common import Styled, echo, open_or_create, open_store, shorten, show, store_command, table
from memstore.cli.options import MODES
from memstore.model.errors import AdmissionRefused, DetectorUnavailable, InvalidInput, WrongKey
from memstore.model.record import HOST
from memstore.model.times import format_period
from memstore.store.host import Store
from memstore.store.opening import saved_configuration
from memstore.store.results import Rescan
from memstore.store.waivers import WaiverLookup
from memstore.terminal import printable
from memstore.values.withholding import withhold

_GOVERNS = {
    "any_terms": "--governs",
    "all_terms": "--governs-all",
    "excluded_terms": "--governs-excluded",
    "action_types": "--governs-action",
}
_FLAGS = {"resource_sensitivity": "--sensitivity", "allowed_action_hint": "--hint", "priority": "--priority"}
field_options = options.together(
    options.field("--type", "memory_type", metavar="WORD", help="context, fact, policy, ..."),
    click.option("--status", metavar="STATUS", help="active, provisional, superseded or archived."),
    click.option("--priority", metavar="LEVEL", help="normal, low, high or critical."),
    options.field("--hint", "allowed_action_hint", metavar="ACTION", help="answer, verify_first, ..."),
    click.option(
        "--verification-required/--no-verification-required", default=None, help="It must be verified first."
    ),
    click.option("--epistemic-status", metavar="WORD", help="How settled it is: contested, unresolved, ..."),
    click.option("--contradiction-count", type=int, help="How often it has been contradicted."),
    options.field("--sensitivity", "resource_sensitivity", metavar="CLASS", help="The declared class."),
    *(
        options.repeatable(flag, name, metavar="A,B", help=f"governs.{name}.")
        for name, flag in _GOVERNS.items()
    ),
    click.option("--pinned/--no-pinned", default=None, help="Return it with every recall."),
    options.repeatable("--term", "retrieval_terms", help="A retrieval term."),
    click.option("--source", help="Where it came from."),
    click.option("--expires-at", metavar="TIME", help="ISO 8601, with a zone."),
    click.option("--supersedes", metavar="ID", help="The memory that this one replaces."),
    click.option("--metadata", metavar="JSON", help="An object of your own. It is scanned too."),
    click.option("--fields", metavar="JSON", help="Any fields as one object, such as a refusal's fix."),
)

text_option = click.option("--text", help="The new text, or - for standard input.")


def given_fields(flags: dict[str, Any]) -> dict[str, Any]:
    """The fields that the flags name. A flag wins over the same field in `--fields`."""
    given = options.specified(flags)
    if "text" in given:
        given["text"] = options.text_or_stdin(given["text"])
    fields = _json_object(given.pop("fields"), "--fields") if "fields" in given else {}
    if "metadata" in given:
        given["metadata"] = _json_object(given["metadata"], "--metadata")
    governs = {
        name: [term.strip() for terms in given.pop(name) for term in terms.split(",")]
        for name in _GOVERNS
        if name in given
    }
    return {**fields, **given, **({"governs": governs} if governs else {})}


def given_edits(flags: dict[str, Any]) -> dict[str, Any]:
    """The fields to change. They are passed as keywords, so none may pose as the verb's own argument."""
    fields = given_fields(flags)
    for name in ("id", "namespace", "expected_version"):
        if name in fields:
            raise InvalidInput(f"`{name}` cannot be changed")
    return fields


def _json_object(text: str, flag: str) -> dict[str, Any]:
    from memstore.documents import parse_json

    if not isinstance(parsed := parse_json(text, flag), dict):
        raise InvalidInput(f"{flag}: must be a JSON object")
    return parsed


def _as_flags(fix: Mapping[str, Any]) -> str:
    """A fix as it would be typed."""
    words = [word for name, flag in _FLAGS.items() if name in fix for word in (flag, fix[name])]
    words.append("--verification-required")
    for name, terms in fix.get("governs", {}).items():
        words += [_GOVERNS[name], ",".join(terms)]
    return shlex.join(words)


_MOST_FINDINGS = 10
_COLOURS = {Outcome.QUARANTINED: "yellow", Outcome.REFUSED: "red"}


def _decide(write: Callable[[], Decision]) -> Decision:
    """Run a write. A refusal is a decision like any other, but a malformed memory is an error."""
    try:
        decision = write()
    except AdmissionRefused as refusal:
        decision = refusal.decision
    if decision.violations and decision.violations[0].rule in (SCHEMA, MARKER):
        raise InvalidInput(decision.violations[0].message)
    return decision


def report(write: Callable[[], Decision]) -> None:
    """Run a write and print its decision. Exit 1 if the memory did not get in."""
    decision = _decide(write)
    show(decision, decision_lines(decision), ok=decision.outcome in (Outcome.ADMITTED, Outcome.REPAIRED))


def decision_lines(decision: Decision) -> Iterator[str]:
    words = [click.style(decision.outcome.value, fg=_COLOURS.get(decision.outcome, "green"), bold=True)]
    if decision.id and decision.outcome is not Outcome.REFUSED:
        words.append(printable(decision.id))
    if notes := [*decision.classes, *(["duplicate"] if decision.duplicate else [])]:
        words.append(printable(f"({', '.join(notes)})"))
    yield Styled(" ".join(words))
    yield from explanation_lines(decision)


def explanation_lines(decision: Decision) -> Iterator[str]:
    for found in decision.findings[:_MOST_FINDINGS]:
        where = f"{found.field}, characters {found.span[0] + 1}-{found.span[1]}"
        yield f"  found: {found.sensitivity} in {where} ({found.detector})"
    if len(decision.findings) > _MOST_FINDINGS:
        yield f"  found: and {len(decision.findings) - _MOST_FINDINGS} more"
    detected = {finding.sensitivity for finding in decision.findings}
    if declared := [name for name in decision.classes if name not in detected]:
        yield f"  class: {', '.join(declared)} (declared, or kept from an earlier version)"
    yield from (f"   rule: {violation.rule}: {violation.message}" for violation in decision.violations)
    yield from (f"warning: {warning.rule}: {warning.message}" for warning in decision.warnings)
    if decision.similar:
        yield f"similar: {', '.join(decision.similar)}"
    if decision.fix and decision.outcome is Outcome.REPAIRED:
        yield f"applied: {json.dumps(decision.fix, ensure_ascii=False)}"
    elif decision.fix:
        yield f"    fix: {_as_flags(decision.fix)}"
        yield f" fields: {json.dumps(decision.fix, ensure_ascii=False)}"


@store_command()
@click.argument("text")
@click.option("--id", help="Default: a generated one.")
@click.option("--agent", metavar="NAME", help="Write as this agent, confined, and not as the host.")
@click.option("--waive", "waived", metavar="CLASS", help="Call this class a false alarm. Needs --reason.")
@click.option("--reason", default="", help="Why, for the log.")
@options.by
@field_options
@options.namespace
def add(agent: str | None, waived: str | None, reason: str, **flags: Any) -> None:
    """Write a memory through the gate. With - as TEXT, it is read from standard input."""
    if waived and agent:
        raise click.UsageError("only the host can waive; leave out --agent")
    memory = given_fields(flags)

    def write(store: Store) -> Decision:
        if waived:
            return store.waive(memory, waived, reason=reason)
        writer = store if agent is None else store.agent(agent, namespace=flags["namespace"])
        return writer.add_many([memory])[0]

    store = open_or_create(lambda trial: _decide(lambda: write(trial)))
    report(lambda: write(store))


@store_command()
@options.memory
@text_option
@options.version
@field_options
def update(memory_id: str, expected_version: int | None, namespace: str | None, **flags: Any) -> None:
    """Change the given fields of a memory, through the gate."""
    if not (edits := given_edits(flags)):
        raise click.UsageError("nothing to change; give --text or another field")
    store = open_store()
    report(lambda: store.update(memory_id, namespace=namespace, expected_version=expected_version, **edits))


@store_command()
@options.memory
@click.argument("version", type=int)
@options.by_and_reason
def rollback(memory_id: str, version: int, namespace: str | None) -> None:
    """Make an earlier version the next one, through the gate."""
    report(lambda: open_store().rollback(memory_id, version, namespace=namespace))


@store_command()
@options.memory
@click.argument("sensitivity", metavar="CLASS")
@click.option("--reason", required=True, help="Why, for the log.")
@options.by
@options.version
def waive(memory_id: str, sensitivity: str, **given: Any) -> None:
    """Call one class of a stored or held memory a false alarm."""
    report(lambda: open_store().waive(memory_id, sensitivity, **given))


@store_command()
@click.option("--withdraw", metavar="WAIVER", help="Erase this one, so that its sentence is flagged again.")
@options.tree
@options.by_and_reason
def waivers(withdraw: str | None, namespace: str) -> None:
    """List the sentences that were waived and are admitted again, or withdraw one."""
    if withdraw is not None:
        erasure = open_store().withdraw_waiver(withdraw)
        show(erasure, "withdrawn; `memstore rescan` flags the memories that it let in")
        return
    listed = open_store(only_reads=True).waivers(namespace=namespace)
    rows = [(each.id, each.namespace, each.sensitivity, shorten(each.sentence)) for each in listed]
    show({"waivers": listed}, table(["id", "namespace", "class", "sentence"], rows))


@store_command()
@click.argument("text")
@options.rules
@field_options
def check(rules: tuple[str, ...], **flags: Any) -> None:
    """Explain what mode enforce would do with a memory. With - as TEXT, it is read from standard input.

    Nothing is written. The rules are those named, or else the store's, or else the default pack. Exit 1 if
    the memory would not get in.
    """
    from memstore.admission.judge import Judge

    rulebook, detectors = rules_in_force(rules)
    if detectors:
        raise DetectorUnavailable(
            f"this store needs detectors that only Python can supply: {', '.join(detectors)}"
        )
    judge = Judge(rulebook)
    if not rules and has_store():
        with suppress(WrongKey):  # the rules of an encrypted store can be read without its key, but no waiver
            judge = judge.consulting(WaiverLookup(open_store(only_reads=True)._engine))
    judgement = judge.judge(judge.draft(given_fields(flags), Mode.ENFORCE, writer=HOST), Mode.ENFORCE)
    decision, record = _decide(lambda: replace(judgement.decision, id=None)), judgement.record
    # A text with no span is not printed: that would repeat the input, with any value that was missed.
    shown = withhold(record.fields, record.spans)["text"] if record.spans else None
    last_line = None if shown is None else f"  shown: {shorten(shown, 400)}"
    ok = decision.outcome is Outcome.ADMITTED
    show({**decision.to_dict(), "shown": shown}, decision_lines(decision), last_line, ok=ok)


# The gate's settings: its mode, rules and detectors
_setting_options = options.together(
    click.option("--mode", type=click.Choice(MODES), help="What the gate does with a memory that fails."),
    options.rules,
    click.option("--semantic/--no-semantic", default=None, help="Recall with a sentence model too."),
    click.option("--semantic-model", metavar="NAME_OR_FOLDER", help="Require that tier, with this model."),
    options.repeatable("--languages", metavar="CODES", help="Stem these beside English: de,pt."),
)


def _settings(semantic_model: str | None, languages: tuple[str, ...], **flags: Any) -> dict[str, Any]:
    codes = [code.strip() for listed in languages for code in listed.split(",")]
    semantic = semantic_model or flags["semantic"]
    return options.specified({**flags, "semantic": semantic, "languages": codes or None})


def _show_settings(store: Store, result: Rescan | None) -> None:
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
    _show_settings(open_store(create=True, **_settings(**flags)), None)


@store_command()
@_setting_options
@options.flag("--no-detectors", help="Stop requiring the detectors that were given from Python.")
def configure(no_detectors: bool, **flags: Any) -> None:
    """Show the store's settings, or change them for every process and quarantine what now fails.

    --rules replaces the saved rules; `--rules default` goes back to the default pack alone.
    --languages replaces the saved languages; `--languages en` goes back to English alone.
    """
    changes = {**_settings(**flags), **({"detectors": []} if no_detectors else {})}
    store = open_store(only_reads=not changes)
    _show_settings(store, store.configure(**changes) if changes else None)


@store_command()
@options.flag("--lift", help="Also drop the classes, repairs and holds that only an older detector gave.")
@options.flag("--dry-run", help="Say what would change, and change nothing.")
def rescan(lift: bool, dry_run: bool) -> None:
    """Apply today's detectors to what is stored, and rebuild the index. What now fails is quarantined."""
    store = open_store(only_reads=dry_run)
    result = store.rescan(lift=lift, dry_run=dry_run)
    if dry_run:
        echo("a dry run: this is what a rescan would do, and nothing was changed", err=True)
    _show_settings(store, result)


def has_store() -> bool:
    """False if the user named no store, and the default file does not exist."""
    named = options.given("--db") is not None or options.store_location() != "memstore.db"
    return named or Path("memstore.db").exists()


def rules_in_force(sources: tuple[str, ...]) -> tuple[Rulebook, Sequence[str]]:
    """The rules named, or else the store's, or else the default pack; and the detectors that they go with."""
    if sources or not has_store():
        return Rulebook(*read_rules(sources)), ()
    saved = saved_configuration(options.store_location())
    return Rulebook(saved.strict, saved.rules), saved.detectors


_rule_sources = options.together(
    click.argument("paths", metavar="[PACK_OR_PATH]...", nargs=-1), options.rules
)


@click.group()
def rules() -> None:
    """List or test admission rules: the ones named, or else the store's, or else the default pack."""


@store_command("list", within=rules)
@_rule_sources
def list_rules(paths: tuple[str, ...], rules: tuple[str, ...]) -> None:
    """List the rules in force."""
    columns, rows = ("id", "effect", "message"), []
    for rule in rules_in_force(paths + rules)[0].documents:
        effect = "detect" if rule.get("require") is None else rule.get("effect", "refuse")
        rows.append((rule["id"], effect, rule.get("message", "")))
    show({"rules": [dict(zip(columns, row, strict=True)) for row in rows]}, table(columns, rows))


@store_command("test", within=rules)
@_rule_sources
def test_rules(paths: tuple[str, ...], rules: tuple[str, ...]) -> None:
    """Run each rule's examples. Exit 1 if any is wrong."""
    from memstore.admission.judge import Judge, run_examples

    rulebook, _ = rules_in_force(paths + rules)
    results = list(run_examples(Judge(rulebook)))
    failures = [result for result in results if result.problem]
    show(
        {"examples": len(results), "failures": failures},
        (f"{failure.rule}: example {failure.example}: {failure.problem}" for failure in failures),
        f"{len(results) - len(failures)} of {len(results)} examples hold",
        ok=not failures,
    )
