"""Put entries through the gate. A dry run does this part in several processes; `importer` adds a store."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, cast

from memstore.admission.decision import CHECK_FAILED, SCHEMA, Decision, Mode, Outcome, Violation
from memstore.admission.judge import Judge, Judgement
from memstore.admission.rules import Document, Rulebook
from memstore.audit import report
from memstore.audit.findings import Case, Occurrence, Wording, values_in
from memstore.audit.job import Job
from memstore.audit.report import STATISTICAL, ReportRow
from memstore.audit.translation import BrokenRecord, EmptyRecord, Translation, is_export, namespace_for
from memstore.audit.vocabulary import GRADES, Vocabulary
from memstore.detect.finding import Extent
from memstore.detect.hidden import find_hidden
from memstore.model.namespaces import check_name
from memstore.model.times import DATE_ORDERS
from memstore.sources.discovery import Source
from memstore.sources.entries import Entry, Note, Passage, Searched, SourceRecord, Unreadable
from memstore.sources.fields import BAD_BYTE, GENERIC_FORMATS, SURROGATE, as_text
from memstore.store.configuration import Configuration
from memstore.store.importing import draft_import

# A piece stays under the gate's limit even at four bytes a character.
_PIECE_CHARS, _PIECE_OVERLAP = 200_000, 8_000

GRADES_RULE: Document = {"id": "imported-grades", "classes": {grade: {} for grade in GRADES}}
PLAINTEXT = Violation(
    "plaintext-credential", "a credential is in plain text, and other tools ignore its governing fields"
)
_OUTSIDE = Violation("value-outside-memory", "a value stands in text beside the memories")
_LINGERING = Violation("lingering-value", "a value that was deleted or replaced is still in a history")
_HIDDEN = Violation(report.HIDDEN_TEXT, "it has text that a model reads and an editor does not show")


@dataclass(slots=True, repr=False)
class Part:
    """Entries of one source that are judged together."""

    source: Source
    entries: list[Entry] = field(default_factory=list)
    size: int = 0
    bytes_read: int = 0
    is_last: bool = False


@dataclass
class Examined:
    """What came of a part."""

    counts: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)
    found: list[Occurrence | ReportRow] = field(default_factory=list)


def _judge_under(*configurations: Configuration) -> Judge:
    """The rules of all, with a later one replacing an earlier one of the same id."""
    rules = {rule["id"]: rule for one in configurations for rule in (GRADES_RULE, *one.rules)}
    return Judge(Rulebook(any(one.strict for one in configurations), list(rules.values())))


class Examiner:
    def __init__(self, job: Job, configuration: Configuration) -> None:
        self._job, self._configuration = job, configuration
        self.judge, self.mode = _judge_under(configuration), Mode(job.mode or configuration.mode)
        maps = [*job.maps, f"text={job.text_column}"] if job.text_column else job.maps
        self.vocabulary = Vocabulary(self.judge.rulebook.classes, maps, job.langgraph_items)
        self.wording = Wording(self.judge.inspector, excerpts=job.excerpts)
        # About the store that is imported to, and not about one source.
        self.notes: Counter[str] = Counter()
        # In an import, by source: the orders that fit its dates so far.
        self._date_orders: dict[str, set[str]] = {}
        self._for_store: tuple[Configuration, Judge] | None = None

    def __reduce__(self) -> tuple[type["Examiner"], tuple[Job, Configuration]]:
        return Examiner, (self._job, self._configuration)

    def __call__(self, batch: list[Part]) -> list[Examined]:
        return [self._examine(part.source, part.entries) for part in batch]

    def _examine(self, source: Source, entries: list[Entry]) -> Examined:
        self._source, self._result, given = source, Examined(), self._job.date_order
        so_far = self._date_orders.get(source.name, DATE_ORDERS)
        records = (entry for entry in entries if isinstance(entry, SourceRecord))
        orders = {given} if given else self.vocabulary.date_orders(records, so_far)
        if not self._job.dry_run:  # whose report must not depend on which process got a batch
            self._date_orders[source.name] = orders
        self._settle([case for n, entry in enumerate(entries) for case in self._prepare(n, entry, orders)])
        return self._result

    def _place(self, memory: dict[str, Any], record: SourceRecord) -> None:
        memory["namespace"] = namespace_for(memory, record, self._source, self._job.namespace)

    def _objections(self, case: Case) -> tuple[Violation, ...]:
        """Reasons to refuse the memory that only an import can know."""
        return ()

    def _admit(self, cases: list[Case]) -> list[Judgement]:
        """As an import decides, less what only the store knows: duplicates, taken ids and the cap on pins."""
        judge, trusted = self.judge, self._job.trust_policies
        # A memstore database is judged with its own rules, writers and waivers, and the new rules on top.
        if saved := getattr(cases[0].entry, "configuration", None):
            if self._for_store is None or self._for_store[0] != saved:
                self._for_store = saved, _judge_under(saved, self._configuration)
            judge, trusted = self._for_store[1], True
        return judge.judge_many([draft_import(c.memory, judge, self.mode, trusted) for c in cases], self.mode)

    def _check(self, memories: list[dict[str, Any]]) -> list[Judgement]:
        """Judge in the mode `enforce`, and store nothing."""
        drafts = [draft_import(memory, self.judge, Mode.ENFORCE, False) for memory in memories]
        return self.judge.judge_many(drafts, Mode.ENFORCE)

    def _prepare(self, number: int, entry: Entry, orders: Collection[str]) -> Iterator[Case | Unreadable]:
        counts, notes = self._result.counts, self._result.notes
        match entry:
            case SourceRecord():
                try:
                    yield self._case_of(number, entry, orders)
                except EmptyRecord as empty:
                    notes[str(empty)] += 1
                    yield from self._pieces(number, entry)
                except BrokenRecord as broken:
                    yield Unreadable(entry.location, str(broken))
                    yield from self._pieces(number, entry)
            case Passage():
                counts["history"] += entry.lingering
                if BAD_BYTE in entry.text:
                    notes["some text is not valid in the file's encoding; see --encoding"] += 1
                yield from self._pieces(number, entry)
            case Searched():
                counts["history"] += 1
            case Unreadable():
                yield entry
            case Note():
                notes[entry.message] += 1

    def _case_of(self, number: int, record: SourceRecord, orders: Collection[str]) -> Case:
        translation = Translation(record, self.vocabulary, orders)
        memory, notes = translation.memory, self._result.notes
        self._place(memory, record)
        if record.context and self._needs_context(record.context, memory["text"]):
            memory["text"] = record.context + memory["text"]
        notes.update(translation.remarks)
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
        case.objections = tuple(objections) or self._objections(case)
        return case

    def _pieces(self, number: int, entry: Passage | SourceRecord) -> Iterator[Case]:
        """Its text as memories that the gate can take, whatever its length and its bytes."""
        passage = entry if isinstance(entry, Passage) else Passage(entry.location, as_text(entry.fields))
        text, named = SURROGATE.sub(" ", passage.text), {}
        with suppress(ValueError):
            named = {"id": check_name(passage.id, "id")}
        for start in range(0, max(len(text) - _PIECE_OVERLAP, 1), _PIECE_CHARS - _PIECE_OVERLAP):
            piece = text[start : start + _PIECE_CHARS]
            if piece.strip():
                yield Case(self._source, number, passage, {"text": piece, **named}, offset=start)

    def _needs_context(self, context: str, text: str) -> bool:
        """Whether the text holds a value that shows only below its heading, as in a list of passwords."""
        (together,) = self._check([{"text": context + text}])
        if any(f.extent == Extent.VALUE and f.span[0] >= len(context) for f in together.decision.findings):
            return not values_in(self._check([{"text": text}])[0].decision)
        return False

    def _settle(self, batch: Sequence[Case | Unreadable]) -> None:
        result, cases = self._result, [case for case in batch if isinstance(case, Case)]
        entering = [case for case in cases if case.may_enter]
        admitted = iter(self._admit(entering) if entering else ())
        checked = iter(self._check([case.memory for case in cases if not case.may_enter]))
        for item in batch:
            if isinstance(item, Unreadable):
                result.counts["unreadable"] += 1
                result.found.append(self.wording.unreadable(self._source.name, item.location, item.cause))
            else:
                self._conclude(item, next(admitted if item.may_enter else checked))

    def _conclude(self, case: Case, judgement: Judgement) -> None:
        entry, decision, counts = case.entry, judgement.decision, self._result.counts
        if failure := next((v for v in decision.violations if v.rule in (SCHEMA, CHECK_FAILED)), None):
            counts[failure.rule] += 1
            pieces = self._pieces(case.number, entry) if isinstance(entry, SourceRecord) else ()
            self._settle([Unreadable(entry.location, failure.message), *pieces])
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
                outcome = cast(report.Outcome, decision.outcome.value)
                self._found(case, judgement, outcome, *decision.violations)
            elif decision.findings and self._exposes(case, decision):
                self._found(case, judgement, "exposed", PLAINTEXT)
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
        return self._check([case.memory])[0]

    def _exposes(self, case: Case, decision: Decision) -> bool:
        """A generic format is how one hands over a governed credential, so an import does not report that."""
        if case.format == "memstore" or (case.format in GENERIC_FORMATS and not self._job.dry_run):
            return False
        return any(found.sensitivity == "credential" for found in values_in(decision))

    def _found(self, case: Case, judgement: Judgement, outcome: report.Outcome, *broken: Violation) -> None:
        self._result.counts[outcome] += 1
        self._result.found.append(self.wording.occurrence(case, judgement, outcome, *broken))
