"""Put entries through the gate, or into a store. A dry run does this part in several processes."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import cast

from memstore.admission.decision import CHECK_FAILED, SCHEMA, Decision, Outcome, Violation
from memstore.admission.judge import Judgement
from memstore.audit import report
from memstore.audit.baseline import Baseline
from memstore.audit.destinations import Destination, Import
from memstore.audit.findings import Case, Occurrence, Wording, values_in
from memstore.audit.job import Job
from memstore.audit.report import STATISTICAL, ReportRow
from memstore.audit.translation import BrokenRecord, EmptyRecord, Placement, Translation, is_export
from memstore.audit.vocabulary import Vocabulary
from memstore.detect.finding import Extent
from memstore.detect.hidden import find_hidden
from memstore.model.namespaces import check_name
from memstore.model.times import DATE_ORDERS
from memstore.sources.discovery import Source
from memstore.sources.entries import (
    Entry,
    Location,
    Note,
    NotMemory,
    Passage,
    Searched,
    SourceRecord,
    Unreadable,
)
from memstore.sources.fields import BAD_BYTE, GENERIC_FORMATS, SURROGATE, as_text
from memstore.store.configuration import Configuration

# A piece stays under the gate's limit even at four bytes a character.
_PIECE_CHARS, _PIECE_OVERLAP = 200_000, 8_000

_PLAINTEXT = Violation(
    report.PLAINTEXT_CREDENTIAL, "a credential is in plain text, and other tools ignore its governing fields"
)
_OUTSIDE = Violation(report.VALUE_OUTSIDE_MEMORY, "a value stands in text beside the memories")
_LINGERING = Violation(report.LINGERING_VALUE, "a value that was deleted or replaced is still in a history")
_HIDDEN = Violation(report.HIDDEN_TEXT, "it has text that a model reads and an editor does not show")


@dataclass
class Examined:
    """What came of some entries of one source."""

    counts: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)
    found: list[Occurrence | ReportRow] = field(default_factory=list)
    formats: set[str] = field(default_factory=set)
    not_memory: NotMemory | None = None


class Examiner:
    def __init__(self, job: Job, configuration: Configuration, baseline: Baseline | None = None) -> None:
        self._job, self._configuration, self._baseline = job, configuration, baseline
        self._placement = Placement(job.namespace)
        self.destination = (Destination if job.dry_run else Import)(job, configuration)
        judge = self.destination.judge
        maps = [*job.maps, f"text={job.text_column}"] if job.text_column else job.maps
        self.vocabulary = Vocabulary(judge.rulebook.classes, maps)
        self.wording = Wording(judge.inspector, excerpts=job.excerpts)
        # In an import, by source: the orders that fit its dates so far.
        self._date_orders: dict[str, set[str]] = {}

    def __reduce__(self) -> tuple[type["Examiner"], tuple[Job, Configuration]]:
        return Examiner, (self._job, self._configuration)

    def __call__(self, parts: list[tuple[Source, list[Entry]]]) -> list[Examined]:
        return [self._examine(source, entries) for source, entries in parts]

    def check_tenants(self, source: Source) -> None:
        for entry in source.entries():
            if isinstance(entry, SourceRecord):
                with suppress(BrokenRecord):
                    self.destination.check_tenant(Translation(entry, self.vocabulary).memory, source)

    def _examine(self, source: Source, entries: list[Entry]) -> Examined:
        records = [entry for entry in entries if isinstance(entry, SourceRecord)]
        self._source, self._result = source, Examined(formats={record.format for record in records})
        given, so_far = self._job.date_order, self._date_orders.get(source.name, DATE_ORDERS)
        orders = {given} if given else self.vocabulary.date_orders(records, so_far)
        if not self._job.dry_run:  # whose report must not depend on which process got a batch
            self._date_orders[source.name] = orders
        self._settle([case for n, entry in enumerate(entries) for case in self._prepare(n, entry, orders)])
        return self._result

    def _prepare(self, number: int, entry: Entry, orders: Collection[str]) -> Iterator[Case | Unreadable]:
        counts, notes = self._result.counts, self._result.notes
        match entry:
            case SourceRecord():
                try:
                    yield self._case_of(number, entry, orders)
                    return
                except EmptyRecord as empty:
                    notes[str(empty)] += 1
                except BrokenRecord as broken:
                    yield Unreadable(entry.location, str(broken))
                yield from self._pieces(number, Passage(entry.location, as_text(entry.fields)))
            case Passage():
                counts["history"] += entry.lingering
                if BAD_BYTE in entry.text:
                    notes["some text is not valid in the file's encoding; see --encoding"] += 1
                yield from self._pieces(number, entry)
            case Searched():
                counts["history"] += 1
                self._result.formats.add(entry.format)
            case Unreadable():
                yield entry
            case Note():
                notes[entry.message] += 1
            case NotMemory():
                self._result.not_memory = entry

    def _case_of(self, number: int, record: SourceRecord, orders: Collection[str]) -> Case:
        translation = Translation(record, self.vocabulary, orders, as_item=self._job.langgraph_items)
        memory, notes = translation.memory, self._result.notes
        self.destination.check_tenant(memory, self._source)
        memory["namespace"] = self._placement.namespace(memory, record, self._source)
        if record.context and self._needs_context(record.context, memory["text"]):
            memory["text"] = record.context + memory["text"]
        for remark in translation.remarks:
            notes[remark] += 1
        objections = [Violation(report.UNKNOWN_LABEL, problem) for problem in translation.problems]
        for problem in translation.ambiguous:
            if self._job.dry_run:
                notes[f"{problem}; an import may need --date-order"] += 1
            else:
                objections.append(Violation(report.AMBIGUOUS_DATE, problem))
        # A trusted export comes back as it was stored. The first test is quick, and most records fail it.
        may_hide = "\\u" in ascii(memory).lower() and not (self._job.trust_policies and is_export(memory))
        if may_hide and any(find_hidden(as_text(memory))):
            objections.append(_HIDDEN)
        case = Case(self._source, number, record, memory)
        case.objections = tuple(objections) or self.destination.objections(case)
        return case

    def _pieces(self, number: int, passage: Passage) -> Iterator[Case]:
        """A passage as memories that the gate can take, whatever its length and its bytes."""
        text = SURROGATE.sub(" ", passage.text)
        for start in range(0, max(len(text) - _PIECE_OVERLAP, 1), _PIECE_CHARS - _PIECE_OVERLAP):
            piece = text[start : start + _PIECE_CHARS]
            if piece.strip():
                yield Case(self._source, number, passage, {"text": piece, **_id_of(passage)}, offset=start)

    def _needs_context(self, context: str, text: str) -> bool:
        """Whether the text holds a value that shows only below its heading, as in a list of passwords."""
        (together,) = self.destination.check([{"text": context + text}])
        if any(f.extent == Extent.VALUE and f.span[0] >= len(context) for f in together.decision.findings):
            return not values_in(self.destination.check([{"text": text}])[0].decision)
        return False

    def _settle(self, batch: Sequence[Case | Unreadable]) -> None:
        cases = [case for case in batch if isinstance(case, Case)]
        entering = [case for case in cases if case.may_enter]
        if self._baseline and self._baseline.dismisses and self._job.baseline and not self._job.dry_run:
            self._find_dismissals(entering, self._baseline)
        admitted = iter(self.destination.admit(entering) if entering else ())
        checked = iter(self.destination.check([case.memory for case in cases if not case.may_enter]))
        for item in batch:
            if isinstance(item, Unreadable):
                self._unreadable(item.location, item.cause)
            else:
                self._conclude(item, next(admitted if item.may_enter else checked))

    def _find_dismissals(self, cases: list[Case], baseline: Baseline) -> None:
        """Mark those that a dry run would report and the baseline dismisses."""
        judgements = self.destination.check([case.memory for case in cases])
        for case, judgement in zip(cases, judgements, strict=True):
            decision = judgement.decision
            if not decision.findings:
                continue
            if decision.outcome is Outcome.ADMITTED:
                found = self.wording.occurrence(case, judgement, "exposed", [_PLAINTEXT])
            else:
                found = self.wording.occurrence(case, judgement, "refused", decision.violations)
            if match := baseline.take(found.identity, only_dismissed=True):
                case.dismissal = match.known.reason
                self._result.counts["baselined"] += 1
                self._result.notes["a dismissed finding was imported with a waiver"] += 1
                baseline.note(found, found.row, match)

    def _conclude(self, case: Case, judgement: Judgement) -> None:
        entry, decision, counts = case.entry, judgement.decision, self._result.counts
        if failure := next((v for v in decision.violations if v.rule in (SCHEMA, CHECK_FAILED)), None):
            counts[failure.rule] += 1
            self._unreadable(entry.location, failure.message)
            if isinstance(entry, SourceRecord):
                self._settle(list(self._pieces(case.number, Passage(entry.location, as_text(entry.fields)))))
        elif isinstance(entry, Passage) and any(find_hidden(case.memory["text"])):
            self._found(case, judgement, "lingering" if entry.lingering else "exposed", _HIDDEN)
        elif isinstance(entry, Passage) and entry.lingering:
            if values_in(decision):
                self._found(case, judgement, "lingering", _LINGERING)
        elif isinstance(entry, Passage):
            judgement = self._without_classifier_in_settings(case, judgement)
            if values_in(judgement.decision):
                self._found(case, judgement, "exposed", _OUTSIDE)
        else:
            counts["scanned"] += 1
            counts["duplicates"] += decision.duplicate
            for warning in decision.warnings:
                self._result.notes[f"warning: {warning.message} [{warning.rule}]"] += 1
            if case.objections:
                self._found(case, judgement, "refused", *case.objections, *decision.violations)
            elif decision.outcome is not Outcome.ADMITTED:
                self._found(
                    case, judgement, cast(report.Outcome, decision.outcome.value), *decision.violations
                )
            elif decision.findings and self._exposes(case, decision):
                self._found(case, judgement, "exposed", _PLAINTEXT)
            else:
                counts["admitted"] += 1

    def _without_classifier_in_settings(self, case: Case, judgement: Judgement) -> Judgement:
        """The classifier knows sentences, and takes settings such as `id: agent-0` for values.

        So beside the memories, patterns count anywhere and the classifier counts only in sentences.
        """
        values = values_in(judgement.decision)
        if not values or any(found.detector != STATISTICAL for found in values):
            return judgement
        lines = case.memory["text"].split("\n")
        sentences = "\n".join(line for line in lines if len(line.split()) > 3 or not line.isascii())
        if not sentences.strip():
            return replace(judgement, decision=Decision(Outcome.ADMITTED))
        case.memory["text"] = sentences
        return self.destination.check([case.memory])[0]

    def _exposes(self, case: Case, decision: Decision) -> bool:
        """A generic format is how one hands over a governed credential, so an import does not report that."""
        if case.format == "memstore" or (case.format in GENERIC_FORMATS and not self._job.dry_run):
            return False
        return any(found.sensitivity == "credential" for found in values_in(decision))

    def _found(self, case: Case, judgement: Judgement, outcome: report.Outcome, *broken: Violation) -> None:
        self._result.counts[outcome] += 1
        self._result.found.append(self.wording.occurrence(case, judgement, outcome, broken))

    def _unreadable(self, location: Location, cause: str) -> None:
        self._result.counts["unreadable"] += 1
        self._result.found.append(self.wording.unreadable(self._source.name, location, cause))


def _id_of(passage: Passage) -> dict[str, str]:
    try:
        return {"id": check_name(passage.id, "id")}
    except ValueError:
        return {}
