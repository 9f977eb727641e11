"""Do a job: read its sources in order, have their entries judged in batches, and report what comes back.

A large dry run spreads the batches over processes. One process still reads and counts, in order, so the
report is the same however many judge.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import dataclass, field, replace
from typing import TextIO

from memstore.admission.rules import read_rules
from memstore.audit.baseline import Baseline
from memstore.audit.examiner import Examined, Examiner
from memstore.audit.findings import Detection, Occurrence
from memstore.audit.job import Job
from memstore.audit.report import (
    HIDDEN_TEXT,
    SEVERITIES,
    UNKNOWN_LABEL,
    UNREADABLE,
    Audited,
    FileCounts,
    Findings,
    Remark,
    Report,
    ReportRow,
    Severity,
    Summary,
    counted,
)
from memstore.audit.reports import as_data, as_html, as_sarif, as_table
from memstore.audit.workers import in_order
from memstore.files import writing
from memstore.model.errors import InvalidInput
from memstore.sources.discovery import Argument, BadSource, Source, find_sources
from memstore.sources.entries import WHOLE_SOURCE, Entry, Location, NotMemory, Passage, SourceRecord
from memstore.sources.offsets import Lines
from memstore.store.configuration import Configuration
from memstore.store.opening import semantic_model
from memstore.terminal import printable

# Takes the bytes read and the memories judged so far.
Advance = Callable[[int, int], None]

# A batch is full at this many characters. An entry counts for some more, so that at most 500 fit.
_BATCH_CHARS = 500_000
_CHARS_AN_ENTRY = 1000
_WRITERS = {
    "table": as_table.write,
    "json": as_data.write_json,
    "csv": as_data.write_csv,
    "sarif": as_sarif.write,
    "html": as_html.write,
}


@dataclass(slots=True, repr=False)
class _Part:
    """Entries of one source that are judged together."""

    source: Source
    entries: list[Entry] = field(default_factory=list)
    size: int = 0
    bytes_read: int = 0
    is_last: bool = False


class Auditor:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._baseline = Baseline.of(job)
        strict, rules = read_rules(list(job.rules))
        wanted = Configuration(strict=strict, rules=rules, semantic=semantic_model(job.semantic))
        self._examiner = Examiner(job, wanted, self._baseline)
        self._destination, self._wording = self._examiner.destination, self._examiner.wording
        self._failing_classes = job.failing_classes(self._destination.judge.rulebook.classes)
        self._findings = Findings()
        self._counts: Counter[str] = Counter()
        self._notes: Counter[tuple[str, str]] = Counter()
        self._audited: list[Audited] = []
        self._searched: list[Remark] = []
        self._skipped: list[Remark] = []

    def run(self, stdout: TextIO, progress: Callable[[int], AbstractContextManager[Advance]]) -> int:
        """The exit code. If something could not be read, it writes the report and then raises."""
        job, findings = self._job, self._findings
        with closing(self._destination), closing(findings), ExitStack() as files:
            try:
                options = job.read_options(self._examiner.vocabulary.keys.get("text", ""))
                arguments = find_sources(job.sources, options, job.own_files())
            except BadSource as bad:
                raise InvalidInput(f"{self._wording.path(bad.name)}: {bad.problem}") from None
            # Opened first, so that a bad path is found before the work and not after it.
            out = files.enter_context(writing(job.output)) if job.output else stdout
            baseline_out = files.enter_context(writing(job.new_baseline)) if job.new_baseline else None
            self._audit(arguments, progress)
            if baseline_out and job.reason:
                for row in self._baseline.dismiss(job.dismiss, job.reason, self._destination.judge.inspector):
                    values = ", ".join(mark.partition(":")[0] for mark in row.values or ())
                    out.write(printable(f"Dismissed {row.source}, {row.location}: {values}") + "\n")
                self._baseline.write(baseline_out)
                return 0
            if baseline_out:
                self._baseline.renew()
                self._baseline.write(baseline_out)
            report = self._report()
            if job.list_files and job.report_format == "table":
                as_table.write_files(report, out)
            _WRITERS[job.report_format](report, findings, out)
            out.flush()
            if not report.summary.unreadable:
                return int(len(findings) > findings.passing() and not job.write_baseline)
            first = next(finding for finding in findings if finding.outcome == UNREADABLE)
        others = report.summary.unreadable - 1
        more = f" (and {counted(others, 'other')})" if others else ""
        raise InvalidInput(f"{first.place}: {first.message}{more}")

    def _audit(
        self, arguments: list[Argument], progress: Callable[[int], AbstractContextManager[Advance]]
    ) -> None:
        sources = [source for argument in arguments for source in argument.sources]
        if not self._job.dry_run and self._job.namespace is None:
            # Before anything is stored. A pipe has no size, and can be read only once.
            for source in (source for source in sources if source.size):
                self._examiner.check_tenants(source)
        batches = _batches(part for source in sources for part in _parts(source))
        with (
            progress(sum(source.size for source in sources)) as advance,
            closing(in_order(self._examiner, batches, _task_of, self._job.processes)) as judged,
        ):
            parts = (pair for batch, results in judged for pair in zip(batch, results, strict=True))
            for argument in arguments:
                work_before = self._work_done()
                for source in argument.sources:
                    self._take_source(source, parts, advance)
                if self._work_done() == work_before and not (self._job.allow_empty or argument.may_be_empty):
                    cause = "nothing to audit: no memories were found; see --from and --text-column"
                    self._counts["unreadable"] += 1
                    self._findings.add(self._wording.unreadable(argument.name, WHOLE_SOURCE, cause))

    def _work_done(self) -> int:
        return self._counts["scanned"] + self._counts["unreadable"] + self._counts["history"]

    def _take_source(self, source: Source, parts: Iterator[tuple[_Part, Examined]], advance: Advance) -> None:
        """Take the next of `parts`, up to this source's last."""
        scanned, formats = 0, set[str]()
        other: NotMemory | None = None
        for part, examined in parts:
            scanned += examined.counts["scanned"]
            formats |= examined.formats
            other = examined.not_memory or other
            self._counts.update(examined.counts)
            self._notes.update({(source.name, note): count for note, count in examined.notes.items()})
            for found in examined.found:
                if isinstance(found, ReportRow):
                    self._findings.add(found)
                else:  # The entry's region stayed in this process.
                    self._triage(found, getattr(part.entries[found.number], "location", WHOLE_SOURCE))
            advance(self._counts["bytes"] + part.bytes_read, self._counts["scanned"])
            if part.is_last:
                break
        self._counts["bytes"] += source.size
        name = self._wording.path(source.name)
        if other:
            remarks = self._searched if other.searched else self._skipped
            remarks.append(Remark(source=name, message=other.reason))
        else:
            self._audited.append(Audited(source=name, formats=sorted(formats), scanned=scanned))

    def _triage(self, found: Occurrence, location: Location) -> None:
        """Decide whether the baseline hides a finding, which value it points at, and whether it fails."""
        job, baseline = self._job, self._baseline
        match = baseline.take(found.identity)
        is_hidden = bool(job.baseline and match)
        self._counts["baselined"] += is_hidden
        if match and match.known.reason and not match.is_confirmed:
            self._notes[found.row.source, "an old dismissal waives nothing until --dismiss confirms it"] += 1
        if is_hidden and not job.new_baseline:
            return
        new = baseline.new_in(found) if job.baseline else found.detections
        failing = list(filter(self._fails, new))
        # The row points at the worst value that is the reason for it.
        row = found.located(list(dict.fromkeys([*failing, *new, *found.detections])), location)
        if job.new_baseline:
            baseline.note(found, row, match)
        if not is_hidden:
            is_classless = not new and not self._failing_classes and self._is_severe(row.severity)
            # A label that was not understood could be of any class, and so could hidden text.
            fails = bool(failing) or is_classless or UNKNOWN_LABEL in row.rules or HIDDEN_TEXT in row.rules
            self._findings.add(row.model_copy(update={"fails": fails}), found.repeat)

    def _fails(self, found: Detection) -> bool:
        is_chosen = not self._failing_classes or found.sensitivity in self._failing_classes
        return is_chosen and found.confidence >= self._job.min_confidence and self._is_severe(found.severity)

    def _is_severe(self, severity: Severity) -> bool:
        return SEVERITIES.index(severity) >= SEVERITIES.index(self._job.min_severity)

    def _report(self) -> Report:
        self._notes.update({("the store", note): n for note, n in self._destination.notes.items()})
        return Report(
            summary=Summary(**{name: self._counts[name] for name in Summary.model_fields}),
            dry_run=self._job.dry_run,
            mode=self._destination.mode,
            duplicates=self._counts["duplicates"],
            baselined=self._counts["baselined"],
            files=FileCounts(
                memory=len(self._audited), searched=len(self._searched), skipped=len(self._skipped)
            ),
            sources=self._audited,
            searched=self._searched,
            skipped=self._skipped,
            notes=[
                Remark(
                    source=self._wording.path(source), message=self._wording.sentence(message), count=count
                )
                for (source, message), count in self._notes.items()
            ],
            findings=[],
        )


def _parts(source: Source) -> Iterator[_Part]:
    part, is_empty = _Part(source), True
    kept: Lines | None = None
    for entry in source.entries():
        is_empty = False
        part.entries.append(entry)
        part.size += _size(entry)
        # An entry keeps the text around it in memory, which is not judged and so weighs less.
        region = entry.location.region if isinstance(entry, SourceRecord | Passage) else None
        if region and region.lines is not kept:
            kept = region.lines
            part.size += len(kept.text) // 8
        if part.size >= _BATCH_CHARS:
            yield replace(part, bytes_read=source.bytes_read)
            part = _Part(source)
    if is_empty:
        part.entries.append(NotMemory(source.passed_over))
    yield replace(part, bytes_read=source.size, is_last=True)


def _size(entry: Entry) -> int:
    """About how many characters it has. This runs for every entry, so it leaves out the keys."""
    if isinstance(entry, NotMemory):
        return 0
    size = _CHARS_AN_ENTRY
    pending = [entry.fields if isinstance(entry, SourceRecord) else getattr(entry, "text", "")]
    for node in pending:
        if isinstance(node, str):
            size += len(node)
        elif isinstance(node, dict | list):
            pending += node.values() if isinstance(node, dict) else node
    return size + len(pending)


def _batches(parts: Iterable[_Part]) -> Iterator[list[_Part]]:
    batch: list[_Part] = []
    size = 0
    for part in parts:
        batch.append(part)
        size += part.size
        if size >= _BATCH_CHARS:
            yield batch
            batch, size = [], 0
    yield batch


def _task_of(batch: list[_Part]) -> list[tuple[Source, list[Entry]]]:
    """Without the open file, which cannot go to another process."""
    return [(replace(part.source, read=None, stream=None), part.entries) for part in batch]
