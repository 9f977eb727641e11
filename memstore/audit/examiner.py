"""Put entries through the gate, or into a store. A dry run does this part in several processes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, cast

from memstore.admission.decision import CHECK_FAILED, SCHEMA, Decision, Outcome, Violation
from memstore.admission.judge import Judgement
from memstore.audit import report
from memstore.audit.baseline import Baseline, Fingerprints, Match
from memstore.audit.destinations import Destination
from memstore.audit.findings import Occurrence, Wording, holds_value
from memstore.audit.report import STATISTICAL, ReportRow
from memstore.audit.vocabulary import BrokenRecord, EmptyRecord, Placement, Vocabulary
from memstore.detect import Extent
from memstore.model.namespaces import check_name
from memstore.model.times import DATE_ORDERS
from memstore.sources.discovery import Source
from memstore.sources.entries import Entry, Note, Passage, SourceRecord, Unreadable
from memstore.sources.fields import BAD_BYTE, GENERIC_FORMATS, SURROGATE, as_text

# A piece stays under the gate's limit even at four bytes a character.
_PIECE_CHARS, _PIECE_OVERLAP = 200_000, 8_000

_PLAINTEXT = Violation(
    report.PLAINTEXT_CREDENTIAL, "a credential is in plain text, and other tools ignore its governing fields"
)
_OUTSIDE = Violation(report.VALUE_OUTSIDE_MEMORY, "a value stands in text beside the memories")
_LINGERING = Violation(report.LINGERING_VALUE, "a value that was deleted or replaced is still in a history")


# Some entries of one source.
Part = tuple[Source, list[Entry]]


@dataclass
class Examined:
    """The counts, notes and findings of one `Part`. An occurrence comes with its entry's index."""

    counts: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)
    found: list[tuple[int, Occurrence] | ReportRow] = field(default_factory=list)
    waived: list[tuple[Occurrence, Match]] = field(default_factory=list)


@dataclass(slots=True, repr=False)
class _Case:
    """An entry on its way to the gate. `objections` stop it whatever the gate says."""

    number: int
    entry: SourceRecord | Passage
    memory: dict[str, Any]
    objections: tuple[Violation, ...] = ()
    # Where it starts in its passage, if that is judged in pieces.
    offset: int = 0

    @property
    def may_enter(self) -> bool:
        return isinstance(self.entry, SourceRecord) and not self.objections


@dataclass
class Examiner:
    destination: Destination
    vocabulary: Vocabulary
    placement: Placement
    fingerprints: Fingerprints
    excerpts: bool = False
    # In an import, the baseline whose dismissals become waivers.
    waivers: Baseline | None = None
    date_order: str | None = None

    def __post_init__(self) -> None:
        self.wording = Wording(self.destination.judge, self.fingerprints, excerpts=self.excerpts)
        # In an import, by source: the orders that fit its dates so far.
        self.date_orders: dict[str, set[str]] = {}

    def __reduce__(self) -> tuple[type["Examiner"], tuple[object, ...]]:
        parts = self.destination, self.vocabulary, self.placement, self.fingerprints
        return Examiner, (*parts, self.excerpts, None, self.date_order)

    def __call__(self, parts: list[Part]) -> list[Examined]:
        return [_Examination(self, source).run(entries) for source, entries in parts]


class _Examination:
    def __init__(self, examiner: Examiner, source: Source) -> None:
        self._examiner, self._source = examiner, source
        self._destination, self._wording = examiner.destination, examiner.wording
        self._result = Examined()
        self._counts, self._notes = self._result.counts, self._result.notes

    def run(self, entries: list[Entry]) -> Examined:
        examiner, name = self._examiner, self._source.name
        records = (entry for entry in entries if isinstance(entry, SourceRecord))
        so_far = examiner.date_orders.get(name, DATE_ORDERS)
        given = examiner.date_order
        self._date_orders = {given} if given else examiner.vocabulary.date_orders(records, so_far)
        if not self._destination.dry_run:  # whose report must not depend on which process got a batch
            examiner.date_orders[name] = self._date_orders
        self._settle([case for number, entry in enumerate(entries) for case in self._prepare(number, entry)])
        return self._result

    def _prepare(self, number: int, entry: Entry) -> Iterator[_Case | Unreadable]:
        if isinstance(entry, Note):
            self._notes[entry.message] += 1
        elif isinstance(entry, Unreadable):
            yield entry
        elif isinstance(entry, Passage):
            self._counts["history"] += entry.lingering
            if BAD_BYTE in entry.text:
                self._notes["some text is not valid in the file's encoding; see --encoding"] += 1
            yield from _pieces(number, entry)
        elif isinstance(entry, SourceRecord):
            try:
                translation = self._examiner.vocabulary.translate(entry, self._date_orders)
                memory = translation.memory
                memory["namespace"] = self._examiner.placement.namespace(memory, entry, self._source)
            except BrokenRecord as broken:
                is_empty = isinstance(broken, EmptyRecord)
                self._counts["textless"] += is_empty
                yield from self._prepare(
                    number, Note(str(broken)) if is_empty else Unreadable(entry.location, str(broken))
                )
                yield from _pieces(number, Passage(entry.location, as_text(entry.fields)))
                return
            if entry.context and self._needs_context(entry.context, memory["text"]):
                memory["text"] = entry.context + memory["text"]
            self._notes.update(translation.remarks)
            objections = tuple(Violation(report.UNKNOWN_LABEL, problem) for problem in translation.problems)
            if self._destination.dry_run:
                self._notes.update(
                    f"{problem}; an import may need --date-order" for problem in translation.ambiguous
                )
            else:
                objections += tuple(
                    Violation(report.AMBIGUOUS_DATE, problem) for problem in translation.ambiguous
                )
            objections = objections or self._destination.objections(memory, entry, self._source)
            yield _Case(number, entry, memory, objections)

    def _needs_context(self, context: str, text: str) -> bool:
        """Whether the text holds a value that shows only below its heading, as in a list of passwords."""
        together = self._check({"text": context + text}).decision
        return any(
            found.extent == Extent.VALUE and found.span[0] >= len(context) for found in together.findings
        ) and not holds_value(self._check({"text": text}).decision)

    def _check(self, memory: dict[str, Any]) -> Judgement:
        return self._destination.check([memory])[0]

    def _settle(self, batch: list[_Case | Unreadable]) -> None:
        cases = [case for case in batch if isinstance(case, _Case)]
        entering = [case for case in cases if case.may_enter]
        records = [case.entry for case in entering if isinstance(case.entry, SourceRecord)]
        memories = [case.memory for case in entering]
        admitted = iter(
            self._destination.admit(memories, records, self._source, dict(self._dismissed(entering)))
        )
        checked = iter(self._destination.check([case.memory for case in cases if not case.may_enter]))
        for item in batch:
            if isinstance(item, Unreadable):
                self._unreadable(item)
            else:
                self._conclude(item, next(admitted if item.may_enter else checked))

    def _dismissed(self, cases: list[_Case]) -> Iterator[tuple[int, str]]:
        """Those that a dry run would report and the baseline dismisses, each with the reason."""
        if (baseline := self._examiner.waivers) is None:
            return
        judgements = self._destination.check([case.memory for case in cases])
        for index, (case, judgement) in enumerate(zip(cases, judgements, strict=True)):
            decision = judgement.decision
            if decision.findings:
                if decision.outcome is Outcome.ADMITTED:
                    found = self._occurrence(case, judgement, "exposed", (_PLAINTEXT,))
                else:
                    found = self._occurrence(case, judgement, "refused", decision.violations)
                if (match := baseline.take(found.identity, only_dismissed=True)) and match.known.reason:
                    self._result.waived.append((found, match))
                    yield index, match.known.reason

    def _conclude(self, case: _Case, judgement: Judgement) -> None:
        entry, decision = case.entry, judgement.decision
        if failure := next((v for v in decision.violations if v.rule in (SCHEMA, CHECK_FAILED)), None):
            self._unreadable(Unreadable(entry.location, failure.message))
            if isinstance(entry, SourceRecord):
                self._settle(list(_pieces(case.number, Passage(entry.location, as_text(entry.fields)))))
        elif isinstance(entry, Passage):
            if not entry.lingering:
                judgement = self._without_classifier_in_settings(case, judgement)
            if holds_value(judgement.decision):
                outcome: report.Outcome = "lingering" if entry.lingering else "exposed"
                self._found(case, judgement, outcome, (_LINGERING if entry.lingering else _OUTSIDE,))
        else:
            self._counts["scanned"] += 1
            self._counts["duplicates"] += decision.duplicate
            for warning in decision.warnings:
                self._notes[f"warning: {warning.message} [{warning.rule}]"] += 1
            if case.objections:
                self._found(case, judgement, "refused", (*case.objections, *decision.violations))
            elif decision.outcome is not Outcome.ADMITTED:
                self._found(
                    case, judgement, cast(report.Outcome, decision.outcome.value), decision.violations
                )
            elif holds_value(decision, "credential") and self._exposes(entry):
                self._found(case, judgement, "exposed", (_PLAINTEXT,))
            else:
                self._counts["admitted"] += 1

    def _without_classifier_in_settings(self, case: _Case, judgement: Judgement) -> Judgement:
        """The classifier knows sentences, and takes settings such as `id: agent-0` for values.

        So beside the memories, patterns count anywhere and the classifier counts only in sentences.
        """
        values = [found for found in judgement.decision.findings if found.extent != Extent.NO_VALUE]
        if not values or any(found.detector != STATISTICAL for found in values):
            return judgement
        lines = case.memory["text"].split("\n")
        sentences = "\n".join(line for line in lines if len(line.split()) > 3 or not line.isascii())
        if not sentences.strip():
            return replace(judgement, decision=Decision(Outcome.ADMITTED))
        case.memory["text"] = sentences
        return self._check(case.memory)

    def _exposes(self, record: SourceRecord) -> bool:
        """A generic format is how one hands over a governed credential, so an import does not report that."""
        is_handover = record.format in GENERIC_FORMATS and not self._destination.dry_run
        return record.format != "memstore" and not is_handover

    def _found(
        self, case: _Case, judgement: Judgement, outcome: report.Outcome, violations: tuple[Violation, ...]
    ) -> None:
        self._counts[outcome] += 1
        self._result.found.append((case.number, self._occurrence(case, judgement, outcome, violations)))

    def _occurrence(
        self, case: _Case, judgement: Judgement, outcome: report.Outcome, violations: tuple[Violation, ...]
    ) -> Occurrence:
        one = self._wording.occurrence(self._source, case.entry, case.memory, judgement, outcome, violations)
        return replace(one, offset=case.offset)

    def _unreadable(self, entry: Unreadable) -> None:
        self._counts["unreadable"] += 1
        self._result.found.append(self._wording.unreadable(self._source, entry.location, entry.cause))


def _pieces(number: int, passage: Passage) -> Iterator[_Case]:
    """A passage as memories that the gate can take, whatever its length and its bytes."""
    text = SURROGATE.sub(" ", passage.text)
    for start in range(0, len(text), _PIECE_CHARS - _PIECE_OVERLAP):
        piece = text[start : start + _PIECE_CHARS]
        if piece.strip():
            yield _Case(number, passage, {"text": piece, **_id_of(passage)}, offset=start)
        if start + _PIECE_CHARS >= len(text):
            return


def _id_of(passage: Passage) -> dict[str, str]:
    try:
        return {"id": check_name(passage.id, "id")}
    except ValueError:
        return {}
