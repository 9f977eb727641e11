"""Decide on a memory: inspect it, check it against the rules, and apply the store's mode to the result.

`draft` parses a new memory, `judge` inspects it, and `decide` gives the outcome.
`run_examples` tests the rules themselves.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

from memstore.admission import decision as ids
from memstore.admission.decision import Decision, Mode, Outcome, Violation, refusal
from memstore.admission.fix import restricting_fields, without_classes
from memstore.admission.inspection import Inspection, Inspector
from memstore.admission.parsing import canonical, parse_memory
from memstore.admission.repeats import Value
from memstore.admission.rules import CheckFailed, Rule, Rulebook
from memstore.admission.waivers import Learned
from memstore.detect.finding import Detector
from memstore.model.actions import POLICY_TYPES
from memstore.model.errors import InvalidInput
from memstore.model.namespaces import DEFAULT, ROOT
from memstore.model.record import HOST, IMPORT, Record, distinct
from memstore.values.putting_back import StrayMarker, refuse_markers

# `repairs` tries every subset of a memory's classes, so their number is capped.
_MOST_WAIVED = 5
_QUOTES_MARKER = Violation(
    ids.MARKER, "a withheld marker was stored as plain text; it stands for no value, and none was copied"
)


@dataclass(slots=True)
class Judgement:
    """A decision, and the record to store if it lets one in."""

    decision: Decision
    record: Record
    # In shadow mode, the outcome that `enforce` would have given.
    would_be: Outcome | None = None
    # If a rule stopped it, the record before any repair.
    as_given: Record | None = None
    # The record as it would be without learned waivers, to recognise a duplicate stored before them.
    unwaived: Record | None = None
    # Extra fields for its log entry.
    detail: Mapping[str, Any] | None = None

    @classmethod
    def refusing(cls, rule: str, message: str, record: Record | None = None) -> "Judgement":
        """A refusal that was made before any scan. Without `record`, its log entry names no memory."""
        return cls(refusal(rule, message), record or Record("", "", {"text": ""}, anonymous=True))

    @property
    def is_refused(self) -> bool:
        return self.decision.outcome is Outcome.REFUSED

    def refused(self, rule: str, message: str) -> "Judgement":
        violations = (Violation(rule, message),)
        decision = replace(self.decision, outcome=Outcome.REFUSED, violations=violations, fix=None)
        return replace(self, decision=decision, would_be=None)

    def warned(self, *warnings: Violation) -> "Judgement":
        return replace(self, decision=replace(self.decision, warnings=self.decision.warnings + warnings))


# A parsed record that is yet to be judged, or the judgement if parsing already settled it.
Draft = Record | Judgement


class Judge:
    # Whether the writer has asked, in advance, for any fix to be applied.
    protects = False

    def __init__(self, rulebook: Rulebook, detectors: Sequence[Detector] = ()) -> None:
        self.rulebook = rulebook
        self.inspector = Inspector(rulebook, detectors)

    def consulting(self, learned: Learned | None) -> "Judge":
        """A copy of this judge that does not flag the sentences that the host has waived before."""
        twin = copy(self)
        twin.inspector = copy(self.inspector)
        twin.inspector.learned = learned
        return twin

    def draft(
        self, memory: object, mode: Mode, *, writer: str, namespace: str = DEFAULT, may_quote: bool = True
    ) -> Draft:
        """Parse a new memory. A marker in it is refused, except in `repair` if a sentence quotes it."""
        classes = self.rulebook.classes
        try:
            record = parse_memory(memory, writer=writer, classes=classes, namespace=namespace)
            quotes = mode.protective and refuse_markers(
                record.fields, classes, unless_quoted=may_quote and mode is Mode.REPAIR
            )
        except InvalidInput as error:
            return Judgement.refusing(ids.SCHEMA, str(error))
        except StrayMarker as error:
            return Judgement.refusing(ids.MARKER, str(error))
        return self.judge(record, mode).warned(_QUOTES_MARKER) if quotes else record

    def judge(self, draft: Draft, mode: Mode, known: Iterable[Value] = ()) -> Judgement:
        if isinstance(draft, Judgement):
            return draft
        inspection = Inspection(draft) if mode is Mode.OFF else self.inspector.inspect(draft, known)
        return self.decide(inspection, mode)

    def judge_many(self, drafts: Sequence[Draft], mode: Mode) -> list[Judgement]:
        """What `judge` gives for each, in less time."""
        records = [draft for draft in drafts if isinstance(draft, Record)]
        found = iter(map(Inspection, records) if mode is Mode.OFF else self.inspector.inspect_many(records))
        return [self.decide(next(found), mode) if isinstance(d, Record) else d for d in drafts]

    def decide(self, inspection: Inspection, mode: Mode) -> Judgement:
        """Apply the rules and the mode. A record with a `hold` stays in quarantine until it is reviewed."""
        judgement = self._decide(inspection, mode)
        if inspection.unwaived:
            judgement = replace(judgement, unwaived=inspection.unwaived)
        if inspection.record.hold and not judgement.is_refused:
            return replace(judgement, decision=replace(judgement.decision, outcome=Outcome.QUARANTINED))
        return judgement

    def _decide(self, inspection: Inspection, mode: Mode) -> Judgement:
        record = inspection.record
        anonymous = bool(inspection.exposed_names or inspection.failure)
        safe_id = None if anonymous and mode.protective else record.id or None
        decision = Decision(Outcome.ADMITTED, safe_id, record.classes, inspection.findings)
        if anonymous != record.anonymous and mode is not Mode.OFF:
            record = replace(record, anonymous=anonymous)
        judgement = Judgement(decision, record)
        if inspection.failure:
            return judgement.refused(ids.CHECK_FAILED, f"{inspection.failure}, so the write is refused")
        if record.writer not in (HOST, IMPORT) and record.fields.get("memory_type") in POLICY_TYPES:
            return judgement.refused(
                ids.POLICY_NEEDS_HOST, "only the host writes a policy, a directive or a correction"
            )
        if record.namespace == ROOT and not record.is_policy:
            return judgement.refused(ids.SCHEMA, "the namespace `/` holds only the host's policies")
        if mode is Mode.OFF:
            return judgement
        try:
            if inspection.exposed_names:
                names = " and ".join(f"`{name}`" for name in inspection.exposed_names)
                judged = judgement.refused(ids.VALUE_IN_NAME, f"a value in {names} cannot be withheld")
            else:
                judged = self._apply_rules(judgement, mode if mode.protective else Mode.ENFORCE)
        except CheckFailed as error:
            return judgement.refused(ids.CHECK_FAILED, f"{error}, so the write is refused")
        if mode is Mode.SHADOW:
            admitted = replace(judged.decision, outcome=Outcome.ADMITTED)
            return Judgement(admitted, record, would_be=judged.decision.outcome)
        return judged

    def _broken(self, record: Record) -> tuple[list[Rule], tuple[Violation, ...]]:
        """The rules that stop a record, and the warnings that it draws."""
        broken = self.rulebook.broken_by(record)
        stopping = [
            rule
            for rule in broken
            if rule.effect == "refuse"
            or (rule.effect == "quarantine" and rule.id not in record.approved_rules)
        ]
        return stopping, tuple(rule.violation for rule in broken if rule.effect == "warn")

    def repaired(self, record: Record, fix: dict[str, Any] | None = None) -> Record:
        """The record with its fix applied. `repair` keeps what the writer gave, so that it can be undone."""
        fields = canonical({**record.fields, **(fix or restricting_fields(record, self.rulebook))})
        given = {name: record.fields.get(name) for name in fields if fields[name] != record.fields.get(name)}
        record = replace(record, fields=fields, repair={**given, **(record.repair or {})})
        whole = self.inspector.declared_spans(record, record.spans)
        return replace(record, spans=distinct([*record.spans, *whole]))

    def repairs(self, given: Record) -> list[Record]:
        """Each form that a repair of this record may now have, since the host can waive classes later."""
        classes = given.classes[:_MOST_WAIVED]
        waived = (gone for size in range(len(classes)) for gone in combinations(classes, size))
        return [self.repaired(without_classes(given, gone) if gone else given) for gone in waived]

    def _apply_rules(self, judgement: Judgement, mode: Mode) -> Judgement:
        record = judgement.record
        stopping, warnings = self._broken(record)
        if not stopping:
            return judgement.warned(*warnings) if warnings else judgement
        violations = tuple(rule.violation for rule in stopping)
        fix = None
        if record.classes:
            restricting = restricting_fields(record, self.rulebook)
            repaired = self.repaired(record, restricting)
            still_stopping, repaired_warnings = self._broken(repaired)
            if not still_stopping:
                fix = restricting
            if fix and self.protects and mode is Mode.ENFORCE and any(r.effect == "refuse" for r in stopping):
                return Judgement(judgement.decision, repaired, as_given=record).warned(*repaired_warnings)
            if mode is Mode.REPAIR:
                record, stopping, warnings = repaired, still_stopping, repaired_warnings
        if not stopping:
            outcome = Outcome.REPAIRED
        elif mode is Mode.QUARANTINE or all(rule.effect == "quarantine" for rule in stopping):
            outcome = Outcome.QUARANTINED
        else:
            outcome, warnings = Outcome.REFUSED, ()
        decision = replace(
            judgement.decision, outcome=outcome, violations=violations, warnings=warnings, fix=fix
        )
        return Judgement(decision, record, as_given=judgement.record)


class ExampleResult(NamedTuple):
    rule: str
    example: str
    problem: str | None


def run_examples(judge: Judge) -> Iterator[ExampleResult]:
    """Check each rule in force against the `pass` and `fail` examples in its own file."""
    for document in judge.rulebook.documents:
        for kind, examples in (document.get("examples") or {}).items():
            for number, example in enumerate(examples, start=1):
                try:
                    result = "fail" if _fails(judge, document, example) else "pass"
                    problem = None if result == kind else f"it should {kind}, but it does not"
                except (InvalidInput, CheckFailed) as error:
                    problem = str(error)
                yield ExampleResult(document["id"], f"{kind} {number}", problem)


def _fails(judge: Judge, document: Mapping[str, Any], example: Mapping[str, Any]) -> bool:
    given: Mapping[str, Any] = example if "memory" in example else {"memory": example}
    record = parse_memory(given["memory"], writer=given.get("writer", HOST), classes=judge.rulebook.classes)
    if "classes" in given:
        if not isinstance(given["classes"], list):
            raise InvalidInput("`classes` must be a list")
        record = replace(record, classes=tuple(given["classes"]))
    else:
        record = judge.inspector.inspect(record).record
    if document.get("require") is not None:
        return any(rule.id == document["id"] for rule in judge.rulebook.broken_by(record))
    # A file with no `require` only defines detection. Its `fail` examples are those that it detects.
    named = {*document.get("classes", ()), *(pattern["class"] for pattern in document.get("patterns", ()))}
    return not named.isdisjoint(record.classes)
