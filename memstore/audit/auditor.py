"""Put what the readers find through the gate, or into a store, and keep count."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, cast

from memstore.admission.decision import CHECK_FAILED, SCHEMA, Decision, Outcome, Violation
from memstore.audit import report
from memstore.audit.baseline import Baseline
from memstore.audit.destinations import Destination
from memstore.audit.entries import WHOLE_SOURCE, Entry, Note, NotMemory, Passage, SourceRecord, Unreadable
from memstore.audit.findings import Wording, holds_value
from memstore.audit.placement import Placement
from memstore.audit.report import Audited, FileCounts, Findings, Remark, Report, ReportRow, Summary
from memstore.audit.sources import Argument, Source
from memstore.audit.values import BAD_BYTE, as_text
from memstore.audit.vocabulary import BrokenRecord, EmptyRecord, Vocabulary
from memstore.detect import Extent
from memstore.namespaces import check_name

_BATCH_ENTRIES = 500
_BATCH_CHARS = 4 << 20
# A piece stays under the gate's limit even at four bytes a character.
_PIECE_CHARS, _PIECE_OVERLAP = 200_000, 8_000
_SURROGATE = re.compile("[\ud800-\udfff]")
# Handing a governed credential over is what these are for, so an import from them does not call it exposed.
_INTERCHANGE = ("json", "jsonl", "yaml", "csv")

_STATISTICAL = ("classifier", "semantic")

_PLAINTEXT = Violation(
    report.PLAINTEXT_CREDENTIAL, "a credential is in plain text, and other tools ignore its governing fields"
)
_OUTSIDE = Violation(report.VALUE_OUTSIDE_MEMORY, "a value stands in text beside the memories")
_LINGERING = Violation(report.LINGERING_VALUE, "a value that was deleted or replaced is still in a history")


@dataclass(slots=True, repr=False)
class _Case:
    """An entry on its way to the gate. `objections` stop it whatever the gate says."""

    entry: SourceRecord | Passage
    memory: dict[str, Any]
    objections: tuple[Violation, ...] = ()
    decision: Decision | None = None

    @property
    def may_enter(self) -> bool:
        return isinstance(self.entry, SourceRecord) and not self.objections


@dataclass
class Auditor:
    destination: Destination
    vocabulary: Vocabulary
    placement: Placement
    wording: Wording
    findings: Findings
    # The findings to leave out, and the baseline to add every finding to.
    known: Baseline | None = None
    seen: Baseline | None = None
    # The classes whose findings fail the run; None for all.
    fail_on: frozenset[str] | None = None
    # Called with the bytes read and the memories judged so far.
    progress: Callable[[int, int], None] = lambda _bytes, _memories: None

    failed: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._audited: list[Audited] = []
        self._searched: list[Remark] = []
        self._skipped: list[Remark] = []
        self._notes: Counter[tuple[str, str]] = Counter()
        self._bytes_done = 0

    def run(self, arguments: Iterable[Argument], *, allow_empty: bool = False) -> Report:
        for argument in arguments:
            before = self._work_done()
            for source in argument.sources:
                self._audit(source)
                self._bytes_done += source.size
            if self._work_done() == before and not (allow_empty or argument.may_be_empty):
                cause = "nothing to audit: no memories were found; see --from and --text-column"
                self._unreadable(Source(argument.name, "", ""), Unreadable(WHOLE_SOURCE, cause))
        self._notes.update({("the store", note): n for note, n in self.destination.notes.items()})
        return Report(
            summary=Summary(**{name: self._counts[name] for name in Summary.model_fields}),
            dry_run=self.destination.dry_run,
            mode=self.destination.mode,
            duplicates=self._counts["duplicates"],
            baselined=self._counts["baselined"],
            files=FileCounts(
                memory=len(self._audited), searched=len(self._searched), skipped=len(self._skipped)
            ),
            sources=self._audited,
            searched=self._searched,
            skipped=self._skipped,
            notes=[
                Remark(source=self.wording.path(source), message=self.wording.sentence(message), count=count)
                for (source, message), count in self._notes.items()
            ],
            findings=[],
        )

    def _work_done(self) -> int:
        return sum(self._counts[name] for name in ("scanned", "unreadable", "exposed", "history", "textless"))

    def _audit(self, source: Source) -> None:
        scanned_before, formats, any_entry = self._counts["scanned"], set(), False
        other: NotMemory | None = None
        batch: list[_Case | Unreadable] = []
        size = 0
        for entry in source.entries():
            if isinstance(entry, NotMemory):
                other = entry
                continue
            any_entry = True
            if isinstance(entry, SourceRecord):
                formats.add(entry.format)
            for case in self._prepare(entry, source):
                batch.append(case)
                size += len(case.memory["text"]) if isinstance(case, _Case) else 0
            if len(batch) >= _BATCH_ENTRIES or size >= _BATCH_CHARS:
                self._settle(batch, source)
                batch, size = [], 0
        self._settle(batch, source)
        name = self.wording.path(source.name)
        if other:
            (self._searched if other.searched else self._skipped).append(
                Remark(source=name, message=other.reason)
            )
        elif any_entry:
            scanned = self._counts["scanned"] - scanned_before
            self._audited.append(Audited(source=name, formats=sorted(formats), scanned=scanned))
        else:
            self._skipped.append(Remark(source=name, message=source.passed_over))

    def _prepare(self, entry: Entry, source: Source) -> Iterator[_Case | Unreadable]:
        if isinstance(entry, Note):
            self._notes[source.name, entry.message] += 1
        elif isinstance(entry, Unreadable):
            yield entry
        elif isinstance(entry, Passage):
            self._counts["history"] += entry.lingering
            if BAD_BYTE in entry.text:
                self._notes[source.name, "some text is not valid in the file's encoding; see --encoding"] += 1
            yield from _pieces(entry)
        elif isinstance(entry, SourceRecord):
            try:
                translation = self.vocabulary.translate(entry)
                memory = translation.memory
                memory["namespace"] = self.placement.namespace(memory, entry, source)
            except BrokenRecord as broken:
                is_empty = isinstance(broken, EmptyRecord)
                self._counts["textless"] += is_empty
                yield from self._prepare(
                    Note(str(broken)) if is_empty else Unreadable(entry.place, str(broken)), source
                )
                yield from _pieces(Passage(entry.place, as_text(entry.fields)))
                return
            if entry.context and self._needs_context(entry.context, memory["text"]):
                memory["text"] = entry.context + memory["text"]
            for remark in translation.remarks:
                self._notes[source.name, remark] += 1
            objections = tuple(Violation(report.UNKNOWN_LABEL, problem) for problem in translation.problems)
            yield _Case(entry, memory, objections or self.destination.objections(memory, entry, source))

    def _needs_context(self, context: str, text: str) -> bool:
        """Whether the text holds a value that shows only below its heading, as in a list of passwords."""
        (together,) = self.destination.check([{"text": context + text}])
        return any(
            found.extent == Extent.VALUE and found.span[0] >= len(context) for found in together.findings
        ) and not holds_value(self.destination.check([{"text": text}])[0])

    def _settle(self, batch: list[_Case | Unreadable], source: Source) -> None:
        cases = [case for case in batch if isinstance(case, _Case)]
        entering = [case for case in cases if case.may_enter]
        others = [case for case in cases if not case.may_enter]
        records = [case.entry for case in entering if isinstance(case.entry, SourceRecord)]
        decisions = self.destination.admit([case.memory for case in entering], records)
        decisions += self.destination.check([case.memory for case in others])
        for case, decision in zip([*entering, *others], decisions, strict=True):
            case.decision = decision
        for item in batch:
            if isinstance(item, Unreadable):
                self._unreadable(source, item)
            elif item.decision is not None:
                self._conclude(item, item.decision, source)
        self.progress(self._bytes_done + source.bytes_read, self._counts["scanned"])

    def _conclude(self, case: _Case, decision: Decision, source: Source) -> None:
        entry = case.entry
        if failure := next((v for v in decision.violations if v.rule in (SCHEMA, CHECK_FAILED)), None):
            self._unreadable(source, Unreadable(entry.place, failure.message))
            if isinstance(entry, SourceRecord):
                self._settle(list(_pieces(Passage(entry.place, as_text(entry.fields)))), source)
        elif isinstance(entry, Passage):
            if not entry.lingering:
                decision = self._second_look(case, decision)
            if holds_value(decision):
                outcome: report.Outcome = "lingering" if entry.lingering else "exposed"
                self._found(case, decision, source, outcome, (_LINGERING if entry.lingering else _OUTSIDE,))
        else:
            self._counts["scanned"] += 1
            self._counts["duplicates"] += decision.duplicate
            for warning in decision.warnings:
                self._notes[source.name, f"warning: {warning.message} [{warning.rule}]"] += 1
            if case.objections:
                self._found(case, decision, source, "refused", (*case.objections, *decision.violations))
            elif decision.outcome is not Outcome.ADMITTED:
                self._found(
                    case, decision, source, cast(report.Outcome, decision.outcome.value), decision.violations
                )
            elif holds_value(decision, "credential") and self._exposes(entry):
                self._found(case, decision, source, "exposed", (_PLAINTEXT,))
            else:
                self._counts["admitted"] += 1

    def _second_look(self, case: _Case, decision: Decision) -> Decision:
        """The classifier knows sentences, and takes settings such as `id: agent-0` for values.

        So beside the memories, patterns count anywhere and the classifier counts only in sentences.
        """
        values = [found for found in decision.findings if found.extent != Extent.NO_VALUE]
        if not values or any(found.detector not in _STATISTICAL for found in values):
            return decision
        lines = case.memory["text"].split("\n")
        sentences = "\n".join(line for line in lines if len(line.split()) > 3 or not line.isascii())
        if not sentences.strip():
            return Decision(Outcome.ADMITTED)
        case.memory["text"] = sentences
        return self.destination.check([case.memory])[0]

    def _exposes(self, record: SourceRecord) -> bool:
        return record.format != "memstore" and (self.destination.dry_run or record.format not in _INTERCHANGE)

    def _found(
        self,
        case: _Case,
        decision: Decision,
        source: Source,
        outcome: report.Outcome,
        violations: tuple[Violation, ...],
    ) -> None:
        self._counts[outcome] += 1
        in_plaintext = not (isinstance(case.entry, SourceRecord) and case.entry.format == "memstore")
        finding = self.wording.finding(
            source, case.entry.place, case.memory, decision, outcome, violations, in_plaintext=in_plaintext
        )
        if self.seen is not None and finding.fingerprint:
            self.seen.add(finding.fingerprint)
        if self.known is not None and finding.fingerprint and self.known.take(finding.fingerprint):
            self._counts["baselined"] += 1
        else:
            self.findings.add(finding)
            self.failed = self.failed or self._fails(finding)

    def _fails(self, finding: ReportRow) -> bool:
        # A label that was not understood could be of any class.
        if self.fail_on is None or report.UNKNOWN_LABEL in finding.rules:
            return True
        return not self.fail_on.isdisjoint(finding.classes)

    def _unreadable(self, source: Source, entry: Unreadable) -> None:
        self._counts["unreadable"] += 1
        self.findings.add(self.wording.unreadable(source, entry.place, entry.cause))


def _pieces(passage: Passage) -> Iterator[_Case]:
    """A passage as memories that the gate can take, whatever its length and its bytes."""
    text = _SURROGATE.sub(" ", passage.text)
    for start in range(0, len(text), _PIECE_CHARS - _PIECE_OVERLAP):
        piece = text[start : start + _PIECE_CHARS]
        if piece.strip():
            yield _Case(passage, {"text": piece, **_id_of(passage)})
        if start + _PIECE_CHARS >= len(text):
            return


def _id_of(passage: Passage) -> dict[str, str]:
    try:
        return {"id": check_name(passage.id, "id")}
    except ValueError:
        return {}
