"""Detection, then rules, then the mode: how a well-formed memory gets its decision."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from memstore.actions import POLICY_TYPES
from memstore.admission import decision as ids
from memstore.admission.decision import Decision, Mode, Outcome, Violation
from memstore.admission.editing.markers import hidden_spans
from memstore.admission.fix import restricting_fields
from memstore.admission.inspection import (
    Value,
    checked,
    declared_classes,
    detect,
    placed,
    repeats,
    scan,
    spans_of,
    values_at,
    waived_classes,
    whole_field_spans,
)
from memstore.admission.parsing import canonical
from memstore.admission.rules import CheckFailed, Rule, Rulebook
from memstore.admission.withholding import withhold
from memstore.classes import by_precedence
from memstore.detect import Detector, Extent, Finding, Scanner, find_values
from memstore.leaves import Path
from memstore.record import HOST, IMPORT, Record, Span

# A name is withheld only for a value long enough not to be there by chance.
_SHORTEST_VALUE_IN_NAME = 4


@dataclass(frozen=True, slots=True)
class Inspection:
    """A record with its classes and spans filled in, and the findings behind them."""

    record: Record
    findings: tuple[Finding, ...] = ()
    # Of `id`, `namespace` and `supersedes`, those that hold a value.
    exposed_names: tuple[str, ...] = ()
    failure: str | None = None


@dataclass(frozen=True, slots=True)
class Judgement:
    """A decision, and the record to store if it lets one in."""

    decision: Decision
    record: Record
    # In shadow mode, the outcome that `enforce` would have given.
    would_be: Outcome | None = None
    # If a rule stopped it, the record before any repair.
    as_given: Record | None = None

    def refused(self, rule: str, message: str) -> "Judgement":
        violations = (Violation(rule, message),)
        decision = replace(self.decision, outcome=Outcome.REFUSED, violations=violations, fix=None)
        return replace(self, decision=decision, would_be=None)


class Judge:
    def __init__(
        self, rulebook: Rulebook, detectors: Sequence[Detector] = (), semantic: str | None = None
    ) -> None:
        self.rulebook = rulebook
        self._scanner = Scanner(
            thresholds=rulebook.thresholds,
            disabled=rulebook.disabled,
            patterns=rulebook.patterns,
            detectors=detectors,
            semantic=semantic,
        )
        # Nearly every write names a namespace that was seen a moment ago.
        self._scan_namespace = lru_cache(maxsize=1024)(self._scan_name)

    def judge(self, record: Record, mode: Mode, known: Iterable[Value] = ()) -> Judgement:
        return self.decide(Inspection(record) if mode is Mode.OFF else self.inspect(record, known), mode)

    def judge_many(self, records: Sequence[Record], mode: Mode) -> list[Judgement]:
        texts = [record.fields["text"] for record in records]
        if mode is not Mode.OFF and len(records) > 1:
            # If a detector fails on the batch, one scan each says for which memory.
            with suppress(Exception):
                batch = list(map(checked, self._scanner.scan_many(texts), texts))
                return [
                    self.decide(self.inspect(record, text_findings=findings), mode)
                    for record, findings in zip(records, batch, strict=True)
                ]
        return [self.judge(record, mode) for record in records]

    def withhold(self, text: str) -> str:
        """The text with its values replaced. If a detector fails, nothing of it is shown."""
        inspection = self.inspect(Record("", "", {"text": text}))
        if inspection.failure:
            return "[text withheld]"
        return str(withhold(inspection.record.fields, inspection.record.spans)["text"])

    def inspect(
        self,
        record: Record,
        known: Iterable[Value] = (),
        *,
        untouched: Collection[Path] = (),
        text_findings: list[Finding] | None = None,
    ) -> Inspection:
        """Add to the record's classes and spans. `known` values are sought in all but `untouched` places."""
        try:
            found = detect(self._scanner, record, text_findings)
            in_names = self._name_findings(record)
        except CheckFailed as error:
            return Inspection(record, failure=str(error))
        classes = {*record.classes, *declared_classes(record.fields), *(f.sensitivity for _, f in found)}
        known = list(known)
        if not (classes or in_names or known):
            return Inspection(record)

        # A value that was found before has already been looked for everywhere. To look again would
        # tell an agent which of the guesses that it has added since is right.
        earlier = set(record.spans)
        fresh = [span for span in spans_of(found) if span not in earlier]
        again = (span for span in repeats(record.fields, known) if span.path not in untouched)
        spans = [*record.spans, *fresh, *again]
        whole = whole_field_spans(
            record.fields, self._unlocated(record, [*spans, *hidden_spans(record.fields)])
        )
        fresh += [span for span in whole if span not in earlier]
        values = values_at(record.fields, fresh)
        spans += [*fresh, *repeats(record.fields, values)]
        in_names += self._values_in_names(record, values)
        in_names += [f for f in self._values_in_names(record, known) if (f.field,) not in untouched]
        classes.update((span.sensitivity for span in spans), (finding.sensitivity for finding in in_names))
        return Inspection(
            replace(record, classes=by_precedence(classes), spans=tuple(dict.fromkeys(spans))),
            (*placed(found, spans), *in_names),
            tuple(dict.fromkeys(finding.field for finding in in_names)),
        )

    def _unlocated(self, record: Record, spans: Iterable[Span]) -> Collection[str]:
        if record.is_policy:
            return ()  # its class names its subject
        located = {span.sensitivity for span in spans if span.kind != "declared"}
        return sorted((declared_classes(record.fields) & self.rulebook.value_classes) - located)

    def _scan_name(self, name: str) -> list[Finding]:
        return [f for f in scan(self._scanner, name, prose=False) if f.extent != Extent.NO_VALUE]

    def _name_findings(self, record: Record) -> list[Finding]:
        return [
            replace(finding, field=field)
            for field, name in names_of(record)
            for finding in (self._scan_namespace if field == "namespace" else self._scan_name)(name)
            if finding.sensitivity not in waived_classes(record.waivers, name)
        ]

    def _values_in_names(self, record: Record, values: Iterable[Value]) -> list[Finding]:
        exact = [
            value
            for value in values
            if (value.kind == "value" or value.text == record.fields["text"])
            and len(value.text) >= _SHORTEST_VALUE_IN_NAME
        ]
        texts = [value.text for value in exact]
        return [
            Finding("repeated-value", exact[index].sensitivity, (start, end), field=field)
            for field, name in (names_of(record) if exact else ())
            # The default namespace is nobody's choice, even if somebody's password is `default`.
            if name != "default"
            for start, end, index in find_values(name, texts)
        ]

    def decide(self, inspection: Inspection, mode: Mode) -> Judgement:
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

    def repaired(self, record: Record) -> Record:
        fields = canonical({**record.fields, **restricting_fields(record, self.rulebook)})
        record = replace(record, fields=fields)
        whole = whole_field_spans(fields, self._unlocated(record, record.spans))
        return replace(record, spans=tuple(dict.fromkeys([*record.spans, *whole])))

    def _apply_rules(self, judgement: Judgement, mode: Mode) -> Judgement:
        record = judgement.record
        stopping, warnings = self._broken(record)
        if not stopping:
            return (
                replace(judgement, decision=replace(judgement.decision, warnings=warnings))
                if warnings
                else judgement
            )
        violations = tuple(rule.violation for rule in stopping)
        fix = None
        if record.classes:
            repaired = self.repaired(record)
            still_stopping, repaired_warnings = self._broken(repaired)
            if not still_stopping:
                fix = restricting_fields(record, self.rulebook)
            if mode is Mode.REPAIR:
                record, stopping, warnings = repaired, still_stopping, repaired_warnings
        if not stopping:
            outcome = Outcome.REPAIRED
        elif mode is Mode.QUARANTINE or all(rule.effect == "quarantine" for rule in stopping):
            outcome, record = Outcome.QUARANTINED, replace(record, hold="write")
        else:
            outcome, warnings = Outcome.REFUSED, ()
        decision = replace(
            judgement.decision, outcome=outcome, violations=violations, warnings=warnings, fix=fix
        )
        return Judgement(decision, record, as_given=judgement.record)


def names_of(record: Record) -> list[tuple[str, str]]:
    names = (
        ("id", record.id),
        ("namespace", record.namespace),
        ("supersedes", record.fields.get("supersedes")),
    )
    return [(field, name) for field, name in names if name]
